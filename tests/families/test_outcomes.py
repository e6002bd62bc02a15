"""Logistic and Poisson outcomes, and the test of a slope."""

import numpy as np
import pytest
from scipy import special, stats

import loeve
from support.compare import coverage
from support.families import GRID, simulate


def outcome(family, link, seed=0):
    rng = np.random.default_rng([20, seed])
    return {
        "gaussian": link + rng.normal(size=len(link)),
        "binomial": rng.random(len(link)) < special.expit(link),
        "poisson": rng.poisson(np.exp(link) * rng.gamma(5, 0.2, len(link))),
    }[family]


def regression(study, y, **options):
    return loeve.functional_regression(study.curves, dict(enumerate(y)), domain=(0, 1), **options)


@pytest.mark.parametrize("method", ["truncation", "ridge", "pls"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_two_visits_do_not_flatten_the_slope(family, method, tmp_path):
    study = simulate("gaussian", 4000, 2)
    y = outcome(family, 0.8 * study.scores[:, 0] + 0.5 * study.arm)
    fit = regression(study, y, family=family, method=method, covariates=study.covariates)
    assert fit.slope(GRID).mean() == pytest.approx(0.8, rel=0.12)
    assert fit.coefficients["arm"].value == pytest.approx(0.5, abs=0.15)
    assert fit.test().p_value < 1e-6 and " ratio " in fit.summary()
    predicted = fit.predict(study.curves, study.covariates)
    assert predicted.value.mean() == pytest.approx(y.mean(), rel=0.03) and predicted.lower.min() >= 0
    assert predicted.upper.max() <= 1 if family == "binomial" else coverage(predicted, y) > 0.95
    fit.save(tmp_path / "fit")
    assert loeve.load(tmp_path / "fit").summary() == fit.summary()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_p_values_are_uniform_without_a_slope(family):
    study = simulate("gaussian", 100, 5)
    outcomes = (outcome(family, study.arm, seed) for seed in range(60))
    fits = (regression(study, y, family=family, covariates=study.covariates, robust=False) for y in outcomes)
    assert stats.kstest([fit.test().p_value for fit in fits], "uniform").pvalue > 0.01


def test_complete_separation_gives_a_finite_fit():
    study = simulate("gaussian", 80, 40)
    y = study.scores[:, 0] > 0
    fit = regression(study, y)
    assert fit.family == "binomial" and 3 < fit.slope(GRID).mean() < 20
    assert np.mean((fit.predict(study.curves).value > 0.5) == y) > 0.93


def test_the_curves_have_a_family_of_their_own():
    study = simulate("counts", 600, 8)
    fit = regression(study, outcome("gaussian", study.scores[:, 0]), curve_family="poisson")
    assert fit.slope(GRID).mean() == pytest.approx(1, rel=0.15)


def test_an_outcome_that_the_family_cannot_hold_is_named():
    with pytest.raises(loeve.InputError, match="is 1.5 for subject 3"):
        regression(simulate("gaussian", 40, 5), np.where(np.arange(40) == 3, 1.5, 1), family="poisson")


def test_a_count_is_predicted_from_earlier_counts_in_proportion():
    study = simulate("counts", 500, 8, size=2)
    y = outcome("poisson", 1 + study.scores[:, 0])
    assert regression(study, y, family="poisson").predict(study.curves).value.max() < 3 * y.max()
