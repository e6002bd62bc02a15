"""One 999 in a covariate or an outcome is refused by name, unless the predictors bear it out."""

import numpy as np
import pytest

import loeve
from loeve import Curves
from support import dirt

RNG = np.random.default_rng(0)
ROWS, TRUTH = dirt.clean_curves(RNG)
CURVES = Curves(*ROWS)
AGE = RNG.normal(50, 10, 300)
OUTCOME = 2 * TRUTH.reshape(300, 6).mean(axis=1) + 0.5 * RNG.normal(size=300)
X = RNG.normal(size=(300, 3)) @ RNG.normal(size=(3, 30)) + 0.3 * RNG.normal(size=(300, 30))


def by_id(values):
    return dict(enumerate(values))


FITS = {
    "covariate": (
        AGE,
        lambda z, **k: loeve.fpca(CURVES, covariates={"age": by_id(z)}, **k),
        "'age' is 999 for subject 3",
    ),
    "outcome": (OUTCOME, lambda z, **k: loeve.functional_regression(CURVES, by_id(z), **k), "'y' is 999 for subject 3"),
    "regression's covariate": (
        AGE,
        lambda z, **k: loeve.functional_regression(CURVES, by_id(OUTCOME), covariates={"age": by_id(z)}, **k),
        "'age' is 999 for subject 3",
    ),
    "pls": (X[:, :5].sum(axis=1), lambda z, **k: loeve.pls(X, z, dependence=loeve.ARIMA(), **k), "y is 999 in row 3"),
    "local": (ROWS.value, lambda z, **k: loeve.local_linear(ROWS.time, z, [0.5], **k), "y is 999 in row 3"),
    "online": (ROWS.value, lambda z, **k: loeve.OnlineLocalLinear((0, 1)).update(ROWS.time, z, **k), "in row 3"),
}


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("count", [1, 12, 80])
def test_a_code_is_refused_unless_it_is_trusted(name, count):
    values, fit, message = FITS[name]
    dirty = values.copy()
    dirty[3 : 3 + count] = 999
    with pytest.raises(loeve.InputError, match=f"{message}.*robust=False"):
        fit(dirty)
    assert type(fit(dirty, robust=False)) is type(fit(values))


@pytest.mark.parametrize("name", FITS)
def test_a_long_tail_is_taken(name):
    values, fit, _ = FITS[name]
    assert fit(np.exp(1.5 * np.random.default_rng(1).normal(size=len(values)))) is not None


def test_a_far_response_of_far_features_is_taken():
    far = X * np.where(np.arange(300) == 3, 100, 1)[:, None]
    assert loeve.pls(far, far[:, :5].sum(axis=1)).predict(far[3:4])[0] == pytest.approx(far[3, :5].sum(), rel=0.01)


def test_a_narrow_peak_is_smoothed():
    x = np.linspace(0, 1, 1001)
    y = 1000 * (np.abs(x - 0.5) < 0.005) + np.random.default_rng(0).normal(size=1001)
    assert loeve.local_linear(x, y, [0.5], bandwidth=0.003).value[0] == pytest.approx(1000, rel=0.01)


def test_a_negative_code_near_a_covariates_range_is_refused_and_a_dose_of_zero_is_not():
    weeks = np.round(np.random.default_rng(0).normal(39, 2, 300))
    with pytest.raises(loeve.InputError, match="'weeks' is -9 for subject 0"):
        loeve.fpca(CURVES, covariates={"weeks": by_id(np.r_[[-9] * 5, weeks[5:]])})
    assert loeve.fpca(CURVES, covariates={"dose": by_id(np.r_[[0] * 100, 100 + weeks[100:]])}).converged


def test_a_subject_may_be_called_id():
    states = np.array(["id", *map(str, range(299))])
    fit = loeve.fpca(Curves(states[ROWS.id], *ROWS[1:]), covariates={"age": dict(zip(states, AGE, strict=True))})
    assert fit.test("age").p_value == pytest.approx(
        loeve.fpca(CURVES, covariates={"age": by_id(AGE)}).test("age").p_value
    )
