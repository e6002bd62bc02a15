import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import loeve
from loeve.sklearn import FPCA, BandedCovariance, PLSRegression, QuadroClassifier
from support.compare import assert_close
from support.simulation import GRID, simulate

ESTIMATORS = [FPCA(), PLSRegression(), BandedCovariance(), QuadroClassifier()]


@pytest.mark.filterwarnings("ignore::UserWarning")  # about the checks' sorted and repeated rows
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learns_checks(estimator):
    results = estimator_checks.check_estimator(estimator, on_skip=None, on_fail=None)
    assert not [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"]
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_fpca_in_a_search_over_a_pipeline():
    sample, rng, t = simulate(3, 150, 1), np.random.default_rng(0), GRID[::5]
    X = np.where(rng.random((150, 20)) < 0.5, np.nan, sample.curves_at(t) + rng.normal(0, 0.1, (150, 20)))
    X[1:, 0] = np.nan  # so that some folds lack the first time
    pipeline = make_pipeline(FPCA(time=t), LinearRegression()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"fpca__n_components": [1, 3]}, cv=3, error_score="raise").fit(
        X, sample.scores[:, 2]
    )
    best = search.best_estimator_
    assert search.best_score_ > 0.9 and best[1].feature_names_in_.tolist() == ["pc1", "pc2", "pc3"]
    curves = loeve.Curves.from_grid(X, t)
    assert_close(best[0].transform(X), loeve.fpca(curves, n_components=3, domain=t[[0, -1]]).scores(curves).values)
    assert_close(best[0].inverse_transform(best[0].transform(X))[:, 1:], sample.curves_at(t)[:, 1:], 0.2)


def test_the_matrix_estimators_give_loeves_results_with_the_features_names():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 5)), columns=list("abcde"))
    y = X["b"] + rng.normal(0, 0.1, 120)
    regression = GridSearchCV(PLSRegression(), {"scale": [False]}).fit(X, y).best_estimator_
    assert_close(regression.coef_, loeve.pls(X, y).coef)
    assert regression.result_.feature_names == tuple("abcde")

    classifier = GridSearchCV(QuadroClassifier(), {"shrink": [True, False]}, cv=2).fit(
        X, np.where(X["c"].abs() > 0.7, "far", "near")
    )
    assert next(iter(classifier.best_estimator_.terms_)) == "c^2"

    banded = GridSearchCV(BandedCovariance(), {"bandwidth": [0, 4]}).fit(X).best_estimator_
    assert banded.score(X) == pytest.approx(multivariate_normal(banded.location_, banded.covariance_).logpdf(X).mean())
    assert_close(banded.precision_ @ banded.covariance_, np.eye(5))


def test_a_masked_cell_is_a_missing_one():
    rng = np.random.default_rng(0)
    X, is_absent = rng.normal(size=(80, 10)).cumsum(axis=1) + 10, rng.random((80, 10)) < 0.4
    masked, with_nan = np.ma.array(np.where(is_absent, 0, X), mask=is_absent), np.where(is_absent, np.nan, X)
    found, expected = (loeve.sklearn.FPCA(2).fit(each).transform(each) for each in (masked, with_nan))
    assert np.array_equal(found, expected)
    with pytest.raises(ValueError, match="NaN"):
        loeve.sklearn.PLSRegression().fit(masked, X[:, 0])


@pytest.mark.parametrize("as_name", [float, str])
def test_column_names_that_are_numbers_are_the_times(as_name):
    ages, X = [1, 1.5, 2, 5, 10, 18], np.random.default_rng(0).normal(size=(40, 6)).cumsum(axis=1)
    found = loeve.sklearn.FPCA().fit(pd.DataFrame(X, columns=list(map(as_name, ages))))
    assert np.array_equal(found.components_, loeve.sklearn.FPCA(time=ages).fit(X).components_)
