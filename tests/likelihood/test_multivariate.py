import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loeve
from loeve import Curves
from support.compare import assert_close
from support.simulation import GRID, cosine_mean, simulate_markers

T = np.linspace(0, 1, 6)


def as_markers(columns):
    return {name: Curves(*own) for name, own in columns.items()}


@pytest.fixture(scope="module")
def columns():
    return simulate_markers(np.random.default_rng(0))[0]


@pytest.fixture(scope="module")
def fit(columns):
    return loeve.multivariate_fpca(as_markers(columns), domain=(0, 1))


def test_one_marker_gives_the_plain_fit(columns):
    curves = Curves(*columns["a"])
    plain, joint = loeve.fpca(curves, domain=(0, 1)), loeve.multivariate_fpca({"a": curves}, domain=(0, 1))
    assert_close(joint.predict({"a": curves}, T, noise=True)["a"].upper, plain.predict(curves, T, noise=True).upper)
    assert_close(joint.eigenvalues * joint.spread["a"] ** 2, plain.eigenvalues)


def test_the_truth_is_recovered_and_a_withheld_marker_is_predicted():
    columns, loadings, _ = simulate_markers(np.random.default_rng(1), 1500)
    fit = loeve.multivariate_fpca(as_markers(columns), domain=(0, 1))
    assert_close(fit.covariance(T, T, ("b", "c")), loadings["b"](T) @ loadings["c"](T).T, 0.1)
    assert_close(list(fit.noise_variance.values()), [0.01, 0.09, 0.04], 0.06)

    new, _, scores = simulate_markers(np.random.default_rng(2), 1000)
    band = fit.predict(as_markers({"a": new["a"], "b": new["b"]}), GRID)["c"]
    deviations = scores @ loadings["c"](GRID).T
    truth = cosine_mean(GRID) + deviations
    assert np.mean((band.value - truth) ** 2) < 0.4 * np.mean(deviations**2)
    assert 0.93 < np.mean((band.lower < truth) & (truth < band.upper)) < 0.98


def test_components_are_orthonormal_and_rebuild_the_predictions(columns):
    markers, t = as_markers(columns), (np.arange(2000) + 0.5) / 2000
    fit = loeve.multivariate_fpca(markers, domain=(0, 1), variance_explained=1)
    functions = [fit.eigenfunctions(t, name)[:, :4] / fit.spread[name] for name in fit.names]
    assert_close(sum(f.T @ f for f in functions) / len(t), np.eye(4), 1e-4)
    root = fit.eigenfunctions(T, "b") * np.sqrt(fit.eigenvalues)
    assert_close(root @ root.T, fit.covariance(T, T, "b"), 1e-3)  # which has the residual process's finest detail too
    rebuilt = fit.mean(T, "b") + fit.scores(markers).values @ fit.eigenfunctions(T, "b").T
    assert_close(rebuilt, fit.predict(markers, {"b": T})["b"].value, 1e-3)
    assert_close(fit.predict_at(markers, 5, T, "c").sd, fit.predict(markers, T)["c"].sd[5])


@given(unit=st.floats(1e-6, 1e6), origin=st.floats(-1e3, 1e3), day=st.floats(1e-2, 1e4))
def test_one_markers_units_change_nothing_else(columns, fit, unit, origin, day):
    ids, time, value = columns["b"]
    markers = as_markers(columns | {"b": (ids, day * time, unit * (origin + value))})
    other = loeve.multivariate_fpca(markers, domain={"a": (0, 1), "b": (0, day), "c": (0, 1)})
    assert_close(other.eigenvalues, fit.eigenvalues)
    assert_close(other.scores(markers).values, fit.scores(as_markers(columns)).values)
    assert_close(other.eigenfunctions(T, "c"), fit.eigenfunctions(T, "c"))
    assert_close(other.covariance(T, day * T, ("a", "b")) / unit, fit.covariance(T, T, ("a", "b")))


def test_markers_keep_their_own_kinds_of_time_and_their_names(columns):
    ids, time, value = columns["b"]
    table = {"who": ids, "date": np.datetime64("2024-01-01") + (365 * time).astype(int), "weight": value}
    markers = {"a": Curves(*columns["a"]), "b": Curves.from_frame(table, id="who", time="date", value="weight")}
    fit = loeve.multivariate_fpca(markers)
    frame = fit.predict({"a": markers["a"]}, {"b": "2024-06-01"})["b"].to_frame()
    assert list(frame) == ["who", "date", "weight", "lower", "upper", "sd"]
    assert frame["who"].tolist() == list(range(150))
    assert "date from 2024-01" in fit.summary()


def test_threads_change_no_bit():
    markers = as_markers(simulate_markers(np.random.default_rng(3), 600)[0])
    assert np.array_equal(*(loeve.multivariate_fpca(markers, n_threads=n).eigenvalues for n in (1, 3)))


def test_regression_on_several_curves(tmp_path):
    rng = np.random.default_rng(4)
    columns, loadings, scores = simulate_markers(rng, 800)
    signal = scores @ (loadings["a"](GRID).mean(0) - 2 * GRID @ loadings["c"](GRID) / 100)
    ids, time, value = columns["c"]
    markers = as_markers(columns | {"c": (ids, 10 * time, 1000 * value)})
    outcome = dict(enumerate(3 + signal + 0.1 * rng.normal(size=800)))
    fit = loeve.functional_regression(markers, outcome, domain={"a": (0, 1), "b": (0, 1), "c": (0, 10)})

    # The markers share their scores, so only the slopes' joint effect is determined.
    rebuilt = fit.intercept
    for name, (day, unit) in {"a": (1, 1), "b": (1, 1), "c": (10, 1000)}.items():
        rebuilt += (
            unit * (cosine_mean(GRID) + scores @ loadings[name](GRID).T) @ fit.slope(day * GRID, name) * day / 100
        )
    assert np.mean((rebuilt - 3 - signal) ** 2) < 0.02 * signal.var()
    band, truth = fit.predict(markers), np.array(list(outcome.values()))
    assert 0.92 < np.mean((band.lower < truth) & (truth < band.upper)) < 0.98
    assert fit.predict({"b": markers["b"]}).sd.mean() > band.sd.mean()

    fit.save(tmp_path / "fit")
    back = loeve.load(tmp_path / "fit")
    assert (back.summary(), back.fpca.summary()) == (fit.summary(), fit.fpca.summary())
    assert np.array_equal(back.slope_band(T, "c").upper, fit.slope_band(T, "c").upper)
    with pytest.raises(ValueError, match="one of 'a', 'b', 'c', not None"):
        fit.slope(T)


def test_bad_input_names_the_marker(columns, fit):
    markers, (ids, time, value) = as_markers(columns), columns["b"]
    for message, ask in {
        "Marker 'b': Every value is 0": lambda: loeve.multivariate_fpca(markers | {"b": Curves(ids, time, 0 * value)}),
        "both 'b' and another": lambda: loeve.multivariate_fpca(markers | {"b": Curves(ids + 0.5, time, value)}),
        "domain names 'z'": lambda: loeve.multivariate_fpca(markers, domain={"z": (0, 1)}),
        "one of 'a', 'b', 'c', not 'z'": lambda: fit.scores({"z": markers["a"]}),
        "For 'a', t = 2 is outside": lambda: fit.predict(markers, 2),
        "dict of Curves": lambda: fit.scores(markers["a"]),
        "pair of names": lambda: fit.covariance(T, T, ("a", "b", "c")),
    }.items():
        with pytest.raises((ValueError, TypeError), match=message):
            ask()


@pytest.mark.parametrize("seed", range(4))
def test_a_marker_of_few_subjects_does_not_upset_the_others(seed):
    columns = simulate_markers(np.random.default_rng(seed), 120)[0]
    whole = loeve.multivariate_fpca(as_markers(columns), domain=(0, 1))
    columns["c"] = tuple(column[columns["c"][0] < 16] for column in columns["c"])
    fit = loeve.multivariate_fpca(as_markers(columns), domain=(0, 1))
    assert fit.converged
    assert_close(fit.covariance(T, T, ("a", "b")), whole.covariance(T, T, ("a", "b")), 0.3)
