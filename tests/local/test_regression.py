import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loeve
from support import local_twin
from support.compare import assert_close


def surface(x):
    return np.sin(4 * x[:, 0]) + x.sum(axis=1) ** 2


def scattered(n, d, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, d))
    return x, surface(x) + 0.3 * rng.normal(size=n), rng.uniform(0.1, 0.9, (15, d))


@given(
    seed=st.integers(0, 2**32),
    d=st.integers(1, 3),
    degree=st.integers(0, 3),
    kernel=st.sampled_from(["epanechnikov", "gaussian"]),
)
def test_kernel_sums_equal_the_twins(seed, d, degree, kernel):
    x, y, at = scattered(700, d, seed)
    sums = loeve.core.kernel_sums(x, y, at, 0.4, degree=degree, kernel=kernel, weights=y**2)
    expected = local_twin.point_sums(x, np.c_[y**2, y**3], at, 0.4, kernel == "gaussian", degree)
    k = len(sums.powers)
    assert np.array_equal(sums.powers, local_twin.monomials(d, degree))
    assert_close(sums.moment, expected[:, -k:], 1e-12)
    assert_close(sums.gram[:, 0], expected[:, :k], 1e-12)
    assert_close(
        np.linalg.solve(sums.gram, sums.moment[..., None])[..., 0],
        local_twin.solve_local(expected, d, degree)["coefficients"],
    )


@pytest.mark.parametrize("kernel", ["epanechnikov", "gaussian"])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_fit_equals_brute_force_in_any_units(d, kernel):
    x, y, at = scattered(500, d)
    widths, units = np.linspace(0.3, 0.5, d), 10.0 ** np.arange(d)
    expected, smoother = local_twin.weighted_plane(x, y, 1, at, widths, kernel == "gaussian")
    fit = loeve.local_linear(5 + x * units, y, 5 + at * units, bandwidth=widths * units, kernel=kernel)
    assert_close(fit.value, expected, 1e-10)
    flat = loeve.local_linear(x, y - surface(x), at, bandwidth=widths, kernel=kernel)
    assert_close(flat.sd, 0.3 * np.linalg.norm(smoother, axis=1), 0.2)


@pytest.mark.parametrize(("d", "n", "tolerance"), [(1, 300, 0.06), (1, 30000, 0.008), (2, 3000, 0.05), (3, 5000, 0.08)])
def test_the_default_bandwidth_fits_well(d, n, tolerance):
    x, y, at = scattered(n, d)
    fit = loeve.local_linear(x, y, at)
    assert np.sqrt(np.mean((fit.value - surface(at)) ** 2)) < 1.5 * tolerance
    assert_close(loeve.local_linear(x[::-1], 1e9 + y[::-1], at).value - 1e9, fit.value)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_binned_is_close_to_exact(d):
    x, y, at = scattered(60000, d)
    exact, binned = (loeve.local_linear(x, y, at, bandwidth=0.25, binned=choice) for choice in (False, True))
    assert not np.array_equal(exact.value, binned.value)
    assert_close(binned.value, exact.value, 2e-3)
    assert_close(binned.sd, exact.sd, 0.05)


def test_a_gap_is_bridged_by_default_and_refused_with_a_bandwidth_that_cannot():
    x, y, _ = scattered(600, 1)
    seen, at = np.abs(x[:, 0] - 0.5) > 0.2, np.linspace(0, 1, 41)
    fit = loeve.local_linear(x[seen], y[seen], at)
    assert np.abs(fit.value - surface(at[:, None])).max() < 0.6
    assert np.isfinite(fit.sd).all()
    with pytest.raises(ValueError, match=r"too small at 0\.[45]") as caught:
        loeve.local_linear(x[seen], y[seen], at, bandwidth=0.05)
    enough = float(re.search(r"bandwidth=(\S+) would", str(caught.value))[1])
    assert np.isfinite(loeve.local_linear(x[seen], y[seen], at, bandwidth=enough).sd).all()


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1, 2, 3], [1, 2], {}, "3 rows, but y has 2"),
        (np.array([1, 2, np.inf]), np.ones(3), {}, "x has inf in row 2"),
        ([1, 1, 1], [1, 2, 3], {}, "constant"),
        ([1, 2], [1, 2], {}, "at least 3"),
        (np.ones((9, 4)), np.ones(9), {}, "1 to 3 coordinates"),
        ([1, 2, 3], [1, 2, 3], {"bandwidth": -1}, "positive"),
        ([1, 2, 3], [1, 2, 3], {"kernel": "box"}, "epanechnikov"),
    ],
)
def test_bad_input(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        loeve.local_linear(x, y, [1], **options)


def test_a_far_tail_does_not_set_the_bandwidth():
    x, y, at = scattered(2000, 1)
    x[0] = 9999
    assert np.abs(loeve.local_linear(x, y, at).value - surface(at)).max() < 0.1


def test_dates_and_missing_values_are_taken_as_in_curves():
    rng, start = np.random.default_rng(0), np.datetime64("2024-01-01")
    days = np.r_[0, 300, rng.integers(0, 300, 198)]
    y = np.sin(days / 50) + rng.normal(0, 0.1, 200)
    dates, values, at = [*(start + days).astype(str), "", "2024-02-01"], [*y, 1.0, None], start + np.array([10, 200])

    fit = loeve.local_linear(dates, values, at)
    assert fit.n_dropped == 2 and np.array_equal(fit.at, at)
    assert_close(fit.value, loeve.local_linear(days, y, [10, 200]).value)
    given = loeve.local_linear(dates, values, at, bandwidth=np.timedelta64(3, "W"))
    assert_close(given.value, loeve.local_linear(days, y, [10, 200], bandwidth=21).value)

    stream = loeve.OnlineLocalLinear((start, start + 300)).update(dates, values)
    assert stream.n_dropped == 2
    assert_close(stream.estimate(at).value, loeve.OnlineLocalLinear((0, 300)).update(days, y).estimate([10, 200]).value)
