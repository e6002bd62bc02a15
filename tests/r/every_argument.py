"""Run by test_routes.py: every argument of every public function may be one of rpy2's objects."""

import dataclasses
import inspect
import warnings

import numpy as np
import pytest
from rpy2 import robjects

import loeve
from loeve import Curves

warnings.simplefilter("ignore", loeve.DataWarning)


def in_r(value):
    if isinstance(value, dict) and isinstance(next(iter(value.values())), np.ndarray):
        return robjects.DataFrame({name: in_r(column) for name, column in value.items()})
    if isinstance(value, dict):
        return {name: in_r(item) for name, item in value.items()} if "a" in value else robjects.r["list"](**value)
    if isinstance(value, tuple) and isinstance(value[0], np.ndarray):
        return robjects.r["list"](*map(in_r, value))
    if not isinstance(value, np.ndarray | list | tuple | str | float | int):
        return value
    array = np.asarray(value)
    kind = {"b": robjects.BoolVector, "U": robjects.StrVector}.get(array.dtype.kind, robjects.FloatVector)
    vector = kind(array.ravel("F").tolist())
    return robjects.r["matrix"](vector, len(array)) if array.ndim == 2 else vector


def cells(result):
    """Return all that is public in a result, as one flat list."""
    if isinstance(result, Curves):
        return cells(result.to_dict())
    if dataclasses.is_dataclass(result):
        names = [field.name for field in dataclasses.fields(result) if not field.name.startswith("_")]
        return [repr(result), *cells({name: getattr(result, name) for name in names})]
    if isinstance(result, dict):
        return [cell for name, item in result.items() for cell in (name, *cells(item))]
    return np.ravel(result).tolist()


TRIED = set()


def both(function, *unnamed, **named):
    """Return the function's result, once R's arguments are seen to give the same."""
    TRIED.add(getattr(function, "__func__", function))
    expected = function(*unnamed, **named)
    found = function(*map(in_r, unnamed), **{name: in_r(value) for name, value in named.items()})
    close = [
        pytest.approx(cell, rel=1e-9, nan_ok=True) if isinstance(cell, float) else cell for cell in cells(expected)
    ]
    assert cells(found) == close, function.__qualname__
    return expected


rng = np.random.default_rng(0)
ids, time, t = np.arange(60.0).repeat(5), np.r_[0, 1, rng.random(298)], [0.2, 0.7]
table = {"id": ids, "t": time, "y": rng.normal(size=60).repeat(5) * (1 + time) + rng.normal(0, 0.2, 300)}
own = {"id": ids[::5], "x": rng.normal(size=60)}
X = rng.normal(size=(60, 4)).cumsum(axis=1)
y = X[:, 0] + rng.normal(size=60)
band = {"level": 0.8, "simultaneous": True, "derivative": 1}
common = {"n_threads": 1, "progress": False}

curves = both(Curves.from_frame, table, id="id", time="t", value="y")
both(Curves, *table.values())
both(Curves.from_grid, X, [1.0, 2, 3, 4], ids=ids[::5])
both(Curves.from_lists, (time[:2], time[2:5]), (y[:2], y[2:5]), ids=["a", "b"])
both(curves.select, [3, 4])
both(curves.between, 0.2, 0.7)

fit = both(loeve.fpca, curves, covariates=own, robust=True, n_components=1, domain=(0, 1), **common)
both(loeve.fpca, curves, robust="auto", variance_explained=0.5)
both(loeve.fpca_rkhs, curves, penalty="hs", psd=False, strength=1e-3)
both(
    loeve.fpca_local_linear,
    curves,
    mean_bandwidth=0.3,
    covariance_bandwidth="cv",
    kernel="gaussian",
    n_grid=21,
    weights="subject",
    binned=True,
)
markers = {"a": curves, "b": Curves(ids, time, table["y"] + rng.normal(size=300))}
joint = both(loeve.multivariate_fpca, markers, covariates=own, domain=(0, 1))
for each, data, name in ((fit, curves, ()), (joint, markers, ("b",))):
    both(each.mean, t, *name, covariates={"x": 1.5}, derivative=1)
    both(each.eigenfunctions, t, *name, derivative=1)
    both(each.noise_variance_at, t, *name)
    both(each.effect, "x", t, *name, **band)
    both(each.test, "x", *name)
    for method in (each.covariance, each.raw_covariance):
        both(method, t, t, *([("a", "b")] if name else []))
    for method in (each.scores, each.residuals, each.weights, each.set_aside, each.log_likelihood):
        both(method, data, covariates=own, n_threads=1)
    both(each.predict, data, t, covariates=own, n_components=1, noise=False, **band)
    both(each.predict_at, data, [3, 4], t, *name, covariates=own, **band)
    both(each.sample, 2, t, covariates={"x": 1.5}, noise=True, seed=1)
    boot = both(each.bootstrap, data, covariates=own, level=0.8, n_resamples=10, seed=1, **common)
    for method in (boot.mean, boot.eigenfunctions):
        both(method, t, *name, simultaneous=True, derivative=1)

grades = both(loeve.fpca, Curves(ids, time, table["y"].clip(-1, 1).round()), family="ordinal")
both(grades.probabilities, t, Curves([1], [0.5], [0]))
both(grades.mean, t, scale="latent")
both(Curves, *table.values(), below=-1.0, above=table["y"] > 1)
both(Curves.from_frame, table | {"n": ids + 1}, id="id", time="t", value="y", exposure="n")

both(fit.average_effect, "x", 0.2, 0.7, level=0.8)
both(fit.mean_band, t, {"x": 1.5}, **band)
both(fit.centiles, t, [3, 97], {"x": 1.5})
both(fit.z_scores, curves, covariates=own)
both(fit.sample, 2, t, given=curves.select([1]), covariates={"x": 1.5}, seed=1)
both(loeve.fpca, curves, sample_weight={"id": ids[::5], "w": 1 + ids[::5]}, period=1.0)
days = both(Curves.from_frame, table | {"day": np.arange(300) % 2}, id="id", time="t", value="y", curve="day")
both(both(loeve.multilevel_fpca, days, covariates=own, n_components=1).predict, days, t, covariates=own, of="new")

regression = both(
    loeve.functional_regression, curves, {"id": ids[::5], "y": y}, covariates=own, method="pls", n_components=1
)
both(regression.slope, t)
both(regression.slope_band, t, "y", level=0.8, simultaneous=True)
both(regression.predict, curves, own, level=0.8)
both(loeve.minimax_rate, alpha=2, beta=2)
both(loeve.minimax_lower_bound, 100, alpha=2, beta=2, radius=4, noise_sd=0.5)

online = both(loeve.OnlineFPCA, (0, 1), n_candidates=2, design="dense", pilot_blocks=1, check_ids=False).update(curves)
both(online.fit, n_components=1)
both(online.mean_interval, t, level=0.8)
both(online.covariance_interval, t, t, level=0.8)
both(both(loeve.FPCASketch, (0, 1)).update(curves).fit, mean_bandwidth=0.3, kernel="gaussian", n_grid=21)
points = both(loeve.OnlineLocalLinear, (0, 1), n_candidates=2)
both(lambda x, y: loeve.OnlineLocalLinear([[-9, 9], [-9, 9]]).update(x, y).estimate(x), X[:, :2], y)
both(points.update(time, table["y"]).estimate, t, level=0.8)
both(loeve.online_efficiency_bound, 5, 2)
both(loeve.local_linear, X[:, :2], y, X[:2, :2], bandwidth=[2, 3], kernel="gaussian", binned=False)
both(loeve.local_linear, time, table["y"], 0.5, bandwidth=0.3)

both(loeve.pls, X, y, max_components=3, select="one_se", folds="loo", scale=True, sample_weight=1 + rng.random(60))
both(loeve.pls, X, y, folds=3, groups=np.arange(60) // 5)
both(loeve.pls, X, y, dependence="auto", series=np.arange(60) // 30, time=np.arange(60))
both(loeve.pls, X, X[:, :2] ** 3, dependence=np.eye(60), n_components=2)
pls = loeve.pls(X, y, dependence=both(loeve.ARIMA, [0.5, 0.1], 1, 0.2))
both(pls.predict, X, n_components=1)
both(pls.transform, X)
both(pls.forecast, X[:2], (X, y))
both(pls.diagnose, X, level=0.8)
banded = both(loeve.banded_covariance, X, weights="band", loss="operator", alpha=1, positive_definite=False)
banded = both(loeve.banded_covariance, X, select="cv")
for method in (banded.solve, banded.__matmul__):
    both(method, X[0])
    both(method, X.T)
quadro = both(loeve.quadro, X, y > 0, moments="t", kurtosis=0.5, max_terms=9, shrink=False, scale=False)
both(loeve.quadro, X, np.where(y > 0, "up", "down"), strength=0.1)
both(quadro.predict, X)
both(quadro.decision_function, X)
both(loeve.robust_covariance, X)

both(loeve.core.kendall_tau, X)
both(loeve.core.krylov_pls, X, y, 2, form="gram")
both(loeve.core.kernel_sums, X[:, 0], y, t, bandwidth=0.5, degree=2, weights=1 + rng.random(60))
both(loeve.core.spectral_prox, X.T @ X, 9, penalty=0.5, psd=False)
both(loeve.core.apg, np.eye(3), np.eye(2), 0.1, penalty="hs", tolerance=1e-6, max_iterations=50)

functions = [getattr(module, name) for module in (loeve, loeve.core) for name in module.__all__]
assert {each for each in functions if inspect.isfunction(each)} - TRIED == {loeve.cpu_variant, loeve.load}
