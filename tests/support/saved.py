"""The saved samples of every format: how they are made, and what is asked of them."""

import types
import typing
from pathlib import Path

import numpy as np

import loeve

SAVED = Path(__file__).parent.parent / "saved"
PATIENT, ROW = loeve.Curves([1, 1], [0, 400], [3.5, 3.0]), [[0.5, -1, 2]]
SCANS = loeve.Curves([1, 1, 1], [0, 400, 0], [3.5, 3.0, 3.2], curve=[1, 1, 2])
DAYS = np.array(["2000-01-01T12:00Z", "2001-06-01T00:00Z"], object)
WIDTHS = {"mean_bandwidth": 2000, "covariance_bandwidth": 5000}
# The answers that a sample gave when it was saved are beside it.
ANSWERS = {
    "fpca": lambda fit: fit.predict(PATIENT, [0, 1000]).upper,
    "fpca_sketch": lambda sketch: sketch.fit(**WIDTHS).covariance([0, 1000]),
    "online_fpca": lambda stream: stream.mean_interval([0, 1000]).value,
    "online_local_linear": lambda stream: stream.estimate([0, 1000]).value,
    "local_linear": lambda fit: fit.sd,
    "pls": lambda fit: fit.forecast(ROW, (ROW, [1.0])),
    "functional_regression": lambda fit: with_sd(fit.predict(PATIENT, {"sex": {1: "f"}})),
    "banded_covariance": lambda fit: fit.solve(ROW[0]),
    "quadro": lambda fit: fit.decision_function(ROW),
    "robust_covariance": lambda fit: fit.covariance,
    "multivariate_fpca": lambda fit: fit.predict({"albumin": PATIENT}, [0, 1000])["bili"].upper,
    "fpca.covariates": lambda fit: fit.predict(PATIENT, [0, 1000], covariates={"sex": {1: "f"}}).upper,
    "fpca.robust": lambda fit: fit.predict(PATIENT, [0, 1000], noise=True).upper,
    "fpca.zoned": lambda fit: fit.predict(loeve.Curves([1, 1], DAYS, [3.5, 3.0]), DAYS).upper,
    "fpca.rkhs": lambda fit: fit.predict(PATIENT, [0, 1000]).upper,
    "fpca.pace": lambda fit: fit.predict(PATIENT, [0, 1000]).upper,
    "online_fpca.few_times": lambda stream: stream.fit().covariance([0, 1000]),
    "multivariate_fpca.robust": lambda fit: fit.predict({"albumin": PATIENT}, [0, 1000])["bili"].upper,
    "bootstrap": lambda boot: with_sd(boot.mean([0, 1000])),
    "functional_regression.markers": lambda fit: with_sd(fit.predict({"albumin": PATIENT})),
    "multivariate_fpca.families": lambda fit: [
        band.upper for band in fit.predict({"bili": PATIENT}, [0, 1000], noise=True).values()
    ],
    "multilevel_fpca": lambda fit: fit.predict(SCANS, [0, 1000]).upper,
    "fpca.design": lambda fit: [*fit.mean_band([0, 300], {"edema": 1}).upper, fit.average_effect("edema").p_value],
    "bootstrap.apply": lambda boot: boot.apply(lambda fit: fit.effect("sex", 9).value).upper,
    "functional_regression.logistic": lambda fit: [*fit.predict(PATIENT).upper, fit.test().p_value],
}


def with_sd(intervals):
    """For t intervals, whose ends 0.2.0 computed to only six digits."""
    return np.r_[intervals.value, intervals.sd]


def patients(value="albumin", ids=range(1, 61)):
    return loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value=value).select(list(ids))


def saved_names():
    """Return the path and type of everything that a file can hold. No name of a class or an attribute is in them."""
    from loeve._saving.schema import ESTIMATORS, KINDS, RECORDS

    def described(path, hint):
        origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
        if origin in (types.UnionType, typing.Union):
            return [line for each in arguments for line in described(path, each)]
        if origin in (tuple, dict):
            return described(f"{path}[]", arguments[origin is dict])
        if origin in KINDS.values() and "." in path:
            return [f"{path}: {kind}" for kind, record in KINDS.items() if record is origin]
        if origin not in RECORDS:
            return [f"{path}: {origin.__name__}"]
        hints = typing.get_type_hints(origin)
        return [line for name, own in RECORDS[origin].items() for line in described(f"{path}.{name}", hints[own])]

    return sorted(line for kind, record in (KINDS | ESTIMATORS).items() for line in described(kind, record))


def make_samples():
    """Return a result for each of the `ANSWERS`, made by the release that is imported."""
    pbc = loeve.datasets.pbc()
    albumin, markers = patients(), {name: patients(name) for name in ("albumin", "bili")}
    sex, age = ({"id": pbc["id"], name: pbc[name]} for name in ("sex", "age"))
    ids, day, value = albumin.to_dict().values()
    moments = [f"{moment}Z" for moment in np.datetime64("2000-01-01T00:00") + day.astype("m8[D]")]
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3))
    y = x[:, 0] + rng.normal(size=60)
    return {
        "fpca": loeve.fpca(albumin),
        "fpca_sketch": loeve.FPCASketch((0, 5200)).update(albumin),
        "online_fpca": loeve.OnlineFPCA((0, 5200), n_candidates=1).update(albumin),
        "online_local_linear": loeve.OnlineLocalLinear((0, 5200), n_candidates=2).update(day, value),
        "local_linear": loeve.local_linear(day, value, [0, 1000]),
        "pls": loeve.pls(x, y, dependence=loeve.ARIMA(0.5)),
        "functional_regression": loeve.functional_regression(albumin, age, covariates=sex),
        "banded_covariance": loeve.banded_covariance(x, bandwidth=1),
        "quadro": loeve.quadro(x, y > 0),
        "robust_covariance": loeve.robust_covariance(x),
        "multivariate_fpca": loeve.multivariate_fpca(markers, robust=False),
        "fpca.covariates": loeve.fpca(albumin, covariates=sex),
        "fpca.robust": loeve.fpca(markers["bili"], robust=True),
        "fpca.zoned": loeve.fpca(loeve.Curves(ids, moments, value)),
        "fpca.rkhs": loeve.fpca_rkhs(albumin),
        "fpca.pace": loeve.fpca_local_linear(albumin, n_grid=21),
        "online_fpca.few_times": loeve.OnlineFPCA((0, 1000), n_candidates=1).update(
            loeve.Curves.from_grid(x.cumsum(axis=1), [0, 400, 1000])
        ),
        "multivariate_fpca.robust": loeve.multivariate_fpca(markers, robust=True),
        "bootstrap": loeve.fpca(albumin).bootstrap(albumin, n_resamples=10),
        "functional_regression.markers": loeve.functional_regression(markers, age),
        "multivariate_fpca.families": loeve.multivariate_fpca(
            {name: patients(name) for name in ("bili", "hepato", "stage", "platelet")},
            family={"bili": "lognormal", "stage": "ordinal", "platelet": "poisson"},
        ),
        "multilevel_fpca": loeve.multilevel_fpca(loeve.Curves(ids // 3, day, value, curve=ids % 3)),
        "fpca.design": loeve.fpca(
            albumin, covariates={name: pbc[name] for name in ("id", "day", "edema")}, sample_weight=age, period=365
        ),
        "bootstrap.apply": loeve.fpca(albumin, covariates=sex).bootstrap(albumin, covariates=sex, n_resamples=10),
        "functional_regression.logistic": loeve.functional_regression(albumin, age | {"age": pbc["age"] > 50}),
    }
