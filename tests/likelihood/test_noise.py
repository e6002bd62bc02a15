"""Outliers, and noise that changes with time or level."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loeve
from loeve import Curves
from support import real_data
from support.compare import assert_close
from support.simulation import GRID, contaminate, simulate, true_mean


def fit_to(sample, value=None, **options):
    return loeve.fpca(
        Curves(sample.id, sample.time, sample.value if value is None else value), domain=(0, 1), **options
    )


@pytest.mark.parametrize(("share", "size"), [(0.02, 5), (0.02, 100), (0.02, 1e12), (0.15, 100)])
def test_wild_values_lose_their_weight(share, size):
    sample = simulate(4, 200, 10)
    dirty, is_wild = contaminate(sample.value, share, size, np.random.default_rng(1))
    with pytest.warns(UserWarning, match=r"has \d+ wild values: subject"):
        fit = fit_to(sample, dirty)
    assert fit.robust and "The fit is robust" in fit.summary()
    errors = [sample.covariance_error(each.covariance(GRID)) for each in (fit, fit_to(sample))]
    assert errors[0] < 1.5 * errors[1]

    order, curves = np.lexsort((sample.time, sample.id)), Curves(sample.id, sample.time, dirty)
    weights = fit.weights(curves)
    assert np.array_equal(weights.time, sample.time[order])
    assert np.mean((weights.value < 0.01) == is_wild[order]) > 0.995
    assert np.quantile(np.abs(fit.predict(curves, GRID).value - sample.curves_at(GRID)), 0.99) < 0.6


def test_the_choice_can_be_forced():
    sample = simulate(2, 100, 8)
    dirty = sample.value + 300 * (np.arange(800) == 5)
    assert fit_to(sample, dirty, robust=True).noise_variance < 0.02
    plain = fit_to(sample, dirty, robust=False)
    assert plain.eigenvalues[0] > 10 and not plain.robust
    assert (plain.weights(Curves(sample.id, sample.time, dirty)).value == 1).all()
    with pytest.raises(ValueError, match='"auto", True or False'):
        fit_to(sample, robust="yes")


def test_clean_data_are_left_alone():
    sample = simulate(4, 200, 10)
    default, plain, robust = (fit_to(sample, robust=choice) for choice in ("auto", False, True))
    assert np.array_equal(default.covariance(GRID), plain.covariance(GRID))
    assert_close(robust.covariance(GRID), plain.covariance(GRID), 0.01)
    assert (default.robust, robust.robust, default.notes) == (False, True, ())


@given(row=st.integers(0, 479), size=st.floats(2.5, 20), sign=st.sampled_from([-1, 1]))
def test_one_typing_error_anywhere_is_as_if_left_out(row, size, sign):
    sample, is_wild = simulate(2, 80, 6), np.arange(480) == row
    with pytest.warns(UserWarning, match=f"subject {row // 6} has"):
        fit = fit_to(sample, np.where(is_wild, sign * 10**size, sample.value))
    assert_close(fit.covariance(GRID), fit_to(sample, np.where(is_wild, np.nan, sample.value)).covariance(GRID), 0.03)


@pytest.mark.parametrize("noise", [0.02, 1])
@pytest.mark.parametrize("share", [1 / 20000, 0.02])
def test_wild_cells_on_a_dense_grid(noise, share):
    rng, sample = np.random.default_rng(0), simulate(4, 200, 1)
    values = sample.curves_at(GRID) + noise * rng.normal(size=(200, 100))
    clean = loeve.fpca(Curves.from_grid(values, GRID))
    with pytest.warns(UserWarning, match="wild value"):
        fit = loeve.fpca(Curves.from_grid(contaminate(values.ravel(), share, 100, rng)[0].reshape(200, 100), GRID))
    assert_close(fit.covariance(GRID), clean.covariance(GRID), 0.03)
    assert fit.noise_variance == pytest.approx(noise**2, rel=0.1)


def test_covariates_and_several_markers_are_robust_too():
    sample, arm = simulate(2, 200, 6), {i: i % 2 for i in range(200)}
    value = sample.value + sample.id % 2
    dirty = contaminate(value, 0.01, 100, np.random.default_rng(0))[0]
    with pytest.warns(UserWarning, match="wild"):
        fit = fit_to(sample, dirty, covariates={"arm": arm})
    assert_close(
        fit.effect("arm", GRID).value, fit_to(sample, value, covariates={"arm": arm}).effect("arm", GRID).value, 0.05
    )

    other = Curves(sample.id, sample.time, value + np.random.default_rng(1).normal(0, 0.3, len(value)))
    clean, wild = ({"a": other, "b": Curves(sample.id, sample.time, each)} for each in (value, dirty))
    with pytest.warns(UserWarning, match="'b' has 12 wild"):
        joint = loeve.multivariate_fpca(wild)
    expected = loeve.multivariate_fpca(clean).predict(clean, GRID)["a"].value
    assert np.quantile(np.abs(joint.predict(wild, GRID)["a"].value - expected), 0.99) < 0.1


@pytest.mark.parametrize("on_grid", [False, True])
def test_noise_that_grows_a_hundredfold(on_grid):
    def noisy(n, seed):
        sample, rng = simulate(2, n, 100 if on_grid else 10, 0, seed), np.random.default_rng(seed)
        time = np.tile(GRID, n) if on_grid else sample.time
        value = sample.curves_at(GRID).ravel() if on_grid else sample.value
        return sample, Curves(sample.id, time, value + 0.05 * 10**time * rng.normal(size=len(time)))

    fit, (new, curves) = loeve.fpca(noisy(300, 0)[1], domain=(0, 1)), noisy(1000, 1)
    np.testing.assert_allclose(
        fit.noise_variance_at([0.1, 0.5, 0.9]), 0.0025 * 100 ** np.array([0.1, 0.5, 0.9]), rtol=0.3
    )
    assert "noise varies with time" in fit.summary()
    band = fit.predict(curves, GRID, noise=True)
    future = new.curves_at(GRID) + 0.05 * 10**GRID * np.random.default_rng(2).normal(size=(1000, 100))
    covered = (band.lower < future) & (future < band.upper)
    assert 0.92 < covered[:, :25].mean() < 0.97 and 0.92 < covered[:, 75:].mean() < 0.97


@pytest.mark.filterwarnings("ignore:.*wild value")
def test_skewed_values_get_bands_that_follow_the_level_and_a_note():
    curves = Curves(*real_data.load("PBC bilirubin"))
    fit = loeve.fpca(curves)
    assert 'family="lognormal"' in fit.summary()
    low, high = fit.predict(Curves([0, 1], [300, 300], [0.6, 12]), 600, noise=True).sd[:, 0]
    assert high > 3 * low
    assert "logarithms" not in loeve.fpca(Curves(*real_data.load("PBC platelets"))).summary()


def test_a_leave_one_out_residual_is_that_of_a_prediction_without_the_row(fit, curves):
    ids, time, value = curves.select([3]).to_dict().values()
    for row, residual in enumerate(fit.residuals(curves.select([3])).value):
        others = Curves(ids, time, np.where(np.arange(len(ids)) == row, np.nan, value))
        band = fit.predict(others, time[row], noise=True)
        assert residual == pytest.approx((value[row] - band.value[0, 0]) / band.sd[0, 0])


@pytest.mark.parametrize("rate", [0.02, 0.1, 1])
@pytest.mark.parametrize("robust", ["auto", True])
def test_rare_counts_are_not_outliers(rate, robust):
    sample = simulate(2, 300, 8, 0)
    counts = np.random.default_rng(0).poisson(rate * np.exp(sample.value - true_mean(sample.time)))
    assert fit_to(sample, counts, robust=robust).mean(GRID).mean() == pytest.approx(counts.mean(), rel=0.25)


DESIGNS = {"sparse": (200, 6, False), "common": (200, 5, True), "small": (15, 5, False), "dense": (60, 60, True)}


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("share", [0, 0.05, 0.2])
@pytest.mark.parametrize("seed", range(3))
def test_codes_for_missing_values_alone_and_in_runs(design, share, seed):
    (n, m, is_common), rng = design, np.random.default_rng(seed)
    ids, time = (
        np.repeat(np.arange(n), m),
        np.tile(np.arange(m) / m, n) if is_common else np.sort(rng.random((n, m))).ravel(),
    )
    value = 10 + rng.normal(size=n)[ids] + rng.normal(size=n)[ids] * time + rng.normal(0, 0.3, n * m)
    is_code = (rng.random(n * m) < share) | ((ids == 3) & (np.arange(n * m) % m > m / 3) & (np.arange(n * m) % m < 30))
    with pytest.warns(UserWarning, match=f"has {is_code.sum()} wild"):
        fit = loeve.fpca(Curves(ids, time, np.where(is_code, (999, -99, 999)[seed], value)), domain=(0, time.max()))
    expected = loeve.fpca(Curves(ids, time, np.where(is_code, np.nan, value)), domain=(0, time.max()))
    assert fit.eigenvalues[0] == pytest.approx(expected.eigenvalues[0], rel=0.1)
    assert fit.noise_variance < 0.2


def test_a_rare_real_peak_in_spectra_is_kept():
    rng = np.random.default_rng(0)
    values = simulate(4, 100, 1).curves_at(GRID) + rng.normal(0, 0.01, (100, 100))
    values[:3] += 100 * np.exp(-(((GRID - 0.5) / 0.06) ** 2))
    assert loeve.fpca(Curves.from_grid(values, GRID)).eigenvalues[0] > 20


@pytest.mark.parametrize("column", ["age", "futime", "status", "trt"])
def test_values_that_never_change_within_a_subject(column):
    pbc = loeve.datasets.pbc()
    fit = loeve.fpca(Curves.from_frame(pbc, id="id", time="day", value=column), family="gaussian")
    assert fit.covariance([0, 3000])[0, 1] == pytest.approx(np.var(pbc[column][pbc["day"] == 0]), rel=0.05)
    assert "no noise" in fit.summary()
