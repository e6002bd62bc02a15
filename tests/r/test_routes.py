"""R gets Python's numbers, through reticulate and through rpy2."""

import re
from pathlib import Path

import numpy as np
import pytest

import loeve
from loeve import Curves
from support.compare import assert_close
from support.simulation import simulate

HERE, T = Path(__file__).parent, [0.2, 0.7]
ROOT = HERE.parent.parent
pytestmark = pytest.mark.xdist_group("r")
both_routes = pytest.mark.parametrize("route", ["by_reticulate", "by_rpy2"])


def in_python(visits, x, y):
    ids, time, value, other, age, outcome = visits.T
    curves, ages = Curves(ids, time, value), {"id": ids, "age": age}
    early, late = curves.select(curves.ids[:30]), curves.select(curves.ids[30:])
    adjusted, grid = loeve.fpca(curves, covariates=ages), Curves.from_grid(x, [1, 2, 3, 4, 5])
    markers = {"value": curves, "other": Curves(ids, time, other)}

    def upper(fit, **options):
        return fit.predict(curves, T, **options).upper.ravel()

    regression = loeve.functional_regression(curves, {"id": ids, "y": outcome}, covariates=ages)
    return {
        "fpca": upper(loeve.fpca(curves)),
        "robust": loeve.fpca(curves, robust=True).weights(curves).value,
        "covariates": np.r_[
            upper(adjusted, covariates=ages), adjusted.effect("age", T).lower, adjusted.test("age").p_value
        ],
        "grid": loeve.fpca(grid).scores(grid).values[:, 0],
        "bootstrap": loeve.fpca(curves).bootstrap(curves, n_resamples=10).mean(T).upper,
        "rkhs": upper(loeve.fpca_rkhs(curves, mean=lambda t: 2 * t)),
        "pace": upper(loeve.fpca_local_linear(curves, mean_bandwidth=0.3, kernel="gaussian")),
        "markers": [each.upper for each in loeve.multivariate_fpca(markers).predict(markers, T).values()],
        "online": upper(loeve.OnlineFPCA((0, 1)).update(early).update(late).fit()),
        "sketch": upper(loeve.FPCASketch((0, 1)).update(early).merge(loeve.FPCASketch((0, 1)).update(late)).fit()),
        "regression": regression.predict(curves, ages).upper,
        "bound": loeve.minimax_lower_bound(100, alpha=2, beta=2, radius=4, noise_sd=0.5),
        "local": loeve.local_linear(x[:, 0], y, T).sd,
        "online_local": loeve.OnlineLocalLinear((-9, 9)).update(x[:, 0], y).estimate(T).upper,
        "pls": np.r_[loeve.pls(x, y).predict(x), loeve.pls(x, y, dependence=loeve.ARIMA(0.5)).forecast(x[:2], (x, y))],
        "banded": loeve.banded_covariance(x).solve(x[0]),
        "robust_covariance": loeve.robust_covariance(x).covariance,
        "quadro": loeve.quadro(x, y > 0).decision_function(x),
        "fdapace": loeve.fpca(curves, n_components=2).eigenvalues,
    }


@both_routes
def test_every_estimator_gives_pythons_numbers(route, request, tmp_path):
    sample, rng = simulate(2, 60, 8), np.random.default_rng(0)
    own = np.c_[rng.normal(size=60), sample.scores[:, 0] + rng.normal(0, 0.1, 60)][sample.id]
    visits = np.c_[*sample.columns, sample.value + rng.normal(0, 0.3, 480), own]
    x = rng.normal(size=(80, 6))
    x, y = x[:, 1:] + 0.5 * x[:, :-1], x[:, 1] + rng.normal(0, 0.3, 80)
    for name, array in {"visits": visits, "x": x, "y": y}.items():
        array.tofile(tmp_path / name)
    request.getfixturevalue(route)((HERE / "cases.R").read_text())
    expected = in_python(visits, x, y)
    assert {path.stem for path in tmp_path.glob("*.out")} == expected.keys()
    for name, numbers in expected.items():
        assert_close(np.fromfile(tmp_path / f"{name}.out"), np.ravel(numbers), 1e-12)


@both_routes
@pytest.mark.parametrize("sample", sorted((ROOT / "tests" / "saved").glob("*.rds")), ids=lambda path: path.stem)
def test_the_fits_that_each_release_saved_answer_as_they_did(route, sample, request, tmp_path):
    (tmp_path / "sample.rds").symlink_to(sample)
    request.getfixturevalue(route)(
        f"""{(HERE / "saved.R").read_text()}
        saved <- readRDS("sample.rds")
        found <- suppressWarnings(answers(saved$fits))
        errors <- mapply(function(x, y) max(abs(x - y)) / max(abs(y)), found, saved$answers)
        stopifnot(identical(lengths(found), lengths(saved$answers)))
        streams <- suppressWarnings(lapply(saved$fits[c("online", "sketch")], function(old) fit(update(old, later))))
        writeBin(c(max(errors), sapply(streams, `[[`, "n_subjects")), "found")"""
    )
    error, *n_subjects = np.fromfile(tmp_path / "found")
    assert error < 1e-9 and n_subjects == [90, 90]


def test_r_cmd_check_finds_nothing(checked):
    log = (checked / "00check.log").read_text()
    assert "Status: OK" in log, log


def test_the_packages_tests_pass_in_the_embedded_r(by_rpy2, tmp_path):
    (tmp_path / "tests").symlink_to(ROOT / "r" / "tests" / "testthat")
    by_rpy2('Sys.setenv(TESTTHAT_EDITION = 3); write(length(testthat::test_dir("tests")), "count")')
    assert int((tmp_path / "count").read_text()) > 15


@pytest.mark.parametrize("script", ["with_rpy2.py", "every_argument.py"])
def test_python_functions_take_rs_objects(beside_rpy2, script):
    assert beside_rpy2("-W", "error::UserWarning:loeve", HERE / script).returncode == 0


def test_the_docs_r_examples_run(by_reticulate, tmp_path):
    pages = (ROOT / "README.md", ROOT / "docs" / "r.md")
    blocks = [code for page in pages for code in re.findall(r"^```r\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)]
    by_reticulate("\n".join(code for code in blocks if "install_loeve" not in code))
    assert (tmp_path / "Rplots.pdf").exists()


def test_the_docs_rpy2_example_runs(beside_rpy2):
    (code,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / "r.md").read_text("utf-8"), re.S | re.M)
    assert beside_rpy2("-c", code).returncode == 0


def test_fdapaces_smoothing_is_reproduced(by_reticulate, tmp_path):
    folder = ROOT / "tests" / "reference" / "pace"
    (tmp_path / "data.csv").write_text((folder / "data.csv").read_text())
    by_reticulate(
        'inputs <- with(read.csv("data.csv"), MakeFPCAInputs(id, t, y))\n'
        "found <- FPCA(inputs$Ly, inputs$Lt, list(userBwMu = 0.06, nRegGrid = 21, methodSelectK = 2))\n"
        'writeBin(with(found, c(mu, phi, smoothedCov)), "found")'
    )
    found, grid = (
        np.fromfile(tmp_path / "found").reshape(-1, 21),
        np.loadtxt(folder / "gauss_grid.csv", delimiter=",", skiprows=1),
    )
    assert_close(found[0], grid[:, 1], 1e-5)
    assert_close(found[3:], np.loadtxt(folder / "gauss_smoothed_cov.csv", delimiter=","))
    assert (np.sum(found[1:3] * grid[:, 2:4].T, axis=1) / 21 > 0.8).all()


def test_the_versions_agree():
    assert f"Version: {loeve.__version__}\n" in (ROOT / "r" / "DESCRIPTION").read_text()
