"""Run by test_routes.py: loeve's Python functions take R's objects as rpy2 hands them over."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from rpy2.robjects import r

import loeve
from loeve import Curves

r("""
set.seed(1)
d <- data.frame(id = factor(rep(1:40, each = 5), 0:50), day = c(0L, 300L, sample(300, 198, TRUE)))
d$y <- replace(as.integer(100 * rnorm(41)[d$id] + 20 * rnorm(200)), 5, NA)
d$date <- as.Date("2024-01-01") + d$day
d$moment <- as.POSIXct("2024-01-01", tz = "Asia/Tokyo") + 86400 * d$day
d$arm <- factor(c("z", "a")[1 + as.integer(d$id) %% 2], c("z", "a"))
x <- matrix(rnorm(120), 40, dimnames = list(NULL, c("a", "b", "c")))
""")
ids, days = list(r("as.character(d$id)")), np.array(r("d$day"))
values, x = np.array(r("as.double(d$y)")), np.array(r("x"))
curves = Curves(ids, days, values)
expected = loeve.fpca(curves, n_components=1)

for time, at in (("day", "10"), ("date", 'as.Date("2024-01-11")'), ("moment", "d$moment[1] + 864000")):
    found = Curves.from_frame(r("tibble::as_tibble(d)"), id=r('"id"'), time=time, value="y")
    fit = loeve.fpca(found, n_components=r("1"), robust=r("FALSE"), domain=r("NULL"))
    assert (fit.n_dropped, found.ids.tolist()) == (1, curves.ids.tolist())
    assert_allclose(fit.predict(found, r(at)).upper, expected.predict(curves, 10).upper, 1e-12)
assert_allclose(loeve.fpca(Curves(r("d$id"), r("d$day"), r("d$y")), n_components=1).eigenvalues, expected.eigenvalues)
assert Curves.from_lists(r("split(d$day, d$id)[2:3]"), r("unname(split(d$y, d$id)[2:3])")).n_dropped == 1
assert Curves.from_lists(r("split(d$day, d$id)[2:3]"), [r("1:5"), r("6:10")]).n_observations == 10
assert Curves(r('"a"'), r("1"), r("2")).select(r('"a"')).n_observations == 1
assert Curves.from_grid(r("replace(x, 1, NA)"), r("1:3")).n_observations == 119
assert "arm[a]" in loeve.fpca(curves, covariates=r('d[c("id", "arm")]')).summary()
assert_allclose(loeve.fpca_rkhs(curves, mean=r("function(t) t / 100")).mean(50), 0.5)

for matrix in ("x", "as.data.frame(x)", "unname(x)"):
    fit = loeve.pls(r(matrix), r("x[, 1]^3"), folds=r("5"))
    assert_allclose(fit.predict(r(matrix)), loeve.pls(x, x[:, 0] ** 3, folds=5).predict(x), 1e-12)
    assert_allclose(loeve.banded_covariance(r(matrix)) @ r("1:3"), loeve.banded_covariance(x) @ [1, 2, 3], 1e-12)
    assert_allclose(loeve.core.kendall_tau(r(matrix)), loeve.core.kendall_tau(x))
    assert_allclose(
        loeve.local_linear(r(matrix), r("x[, 1]^3"), x[:2]).value, loeve.local_linear(x, x[:, 0] ** 3, x[:2]).value
    )
assert loeve.quadro(r("x"), r('factor(x[, "b"] > 0, labels = c("low", "high"))')).classes == ("high", "low")

loeve.rpy2.register()
r.assign("fit", loeve.rpy2.to_r(expected))
r.assign("found", loeve.rpy2.to_r(expected.scores(curves)))
assert_allclose(r("c(fit$eigenvalues, mean(fit, 10))"), np.r_[expected.eigenvalues, expected.mean(10)])
assert list(r("names(found)")) == ["id", "pc1"]
assert loeve.FPCASketch((0, 300)).update(curves).merge(r("FPCASketch(c(0, 300))")).fit().n_subjects == 40

# Ids and classed columns mean in Python what they mean in R.
r("""
Sys.setenv(TZ = "UTC")
d$big <- bit64::as.integer64("9007199254740993") + as.integer(d$id)
d$born <- as.POSIXct("2024-01-02", tz = "Europe/Paris") + 86400 * as.integer(d$id)
d$coded <- haven::labelled_spss(replace(d$y, 5, -999L), na_values = -999L)
d$period <- lubridate::seconds_to_period(86400 * d$day)
d$scaled <- scale(d$y, FALSE, FALSE)
d$odd <- structure(d$y, class = "odd")
d$latin <- replace(as.character(d$id), 1:5, "M\\xfcller")
""")
for id, time, value in (("big", "period", "coded"), ("born", "day", "scaled")):
    found = Curves.from_frame(r("d"), id=id, time=time, value=value)
    assert_allclose(loeve.fpca(found, n_components=1).eigenvalues, expected.eigenvalues)
    r.assign("found", loeve.rpy2.to_r(loeve.fpca(found).scores(found)))
    assert r(f"identical(found${id}, d${id}[5 * 1:40])")[0]
with pytest.raises(loeve.InputTypeError, match="'odd' has the class odd"):
    Curves.from_frame(r("d"), id="id", time="day", value="odd")
with pytest.raises(loeve.InputError, match="not valid text"):
    Curves.from_frame(r("d"), id="latin", time="day", value="y")
