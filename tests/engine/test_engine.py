"""The compiled core: its variants, its threads, and its refusal of arguments that could crash it."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.interpolate import BSpline

import loeve
from loeve._engine import engine, usable_variants
from loeve._model.splines import Splines
from support import families, levels
from support.compare import assert_close
from support.simulation import GRID, simulate


def fit_and_predict(n_threads):
    curves = loeve.Curves(*simulate(n=1500, m=(1, 8)).columns)
    return loeve.fpca(curves, n_threads=n_threads).predict(curves, GRID, n_threads=n_threads).upper


def test_threads_change_no_bit():
    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(result, fit_and_predict(1)) for result in pool.map(fit_and_predict, [1, 2, 5]))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_survive_fork():
    before = fit_and_predict(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(fit_and_predict, [2]).get(120), before)


@pytest.mark.parametrize("variant", usable_variants())
def test_every_variant_gives_the_same_fit(variant):
    script = (
        "import loeve; c = loeve.Curves.from_frame(loeve.datasets.pbc(), id='id', time='day', value='platelet');"
        "print(loeve.cpu_variant(), *loeve.fpca(c).eigenvalues)"
    )
    name, *values = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"LOEVE_CPU": variant}
    ).split()
    curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="platelet")
    assert name.decode() == variant
    assert_close(np.array(values, float), loeve.fpca(curves).eigenvalues, 1e-8)


@pytest.fixture
def ctrl_c_enabled():
    """A background job starts with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_stops_a_fit_that_has_released_the_gil(ctrl_c_enabled, monkeypatch):
    curves, passes, original = loeve.Curves(*simulate(n=100_000).columns), [], engine.likelihood_sums

    def interrupted_pass(*arguments):
        if arguments[1]["included_share"] < 1:  # too short
            return original(*arguments)
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        return passes.append(original(*arguments))

    monkeypatch.setattr(engine, "likelihood_sums", interrupted_pass)
    with pytest.raises(KeyboardInterrupt):
        loeve.fpca(curves, n_threads=1)
    assert not passes


def test_the_progress_bar_is_drawn_when_asked_and_then_erased(curves, capsys):
    loeve.fpca(curves)
    assert capsys.readouterr().err == ""
    loeve.fpca(curves, progress=True)
    drawn = capsys.readouterr().err
    assert "fpca [" in drawn
    assert drawn.endswith(" \r")


@pytest.mark.parametrize("degree", [1, 3, 4])
@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_splines_equal_scipys(degree, derivative):
    knots = np.r_[np.zeros(degree + 1), 0.1, 0.35, 0.4, 0.9, np.ones(degree + 1)]
    coefficients, u = np.random.default_rng(0).normal(size=(5 + degree, 2)), np.linspace(0, 1, 38)
    expected = BSpline(knots, coefficients, degree)(u, derivative)
    assert_close(Splines(knots, degree).values(u, coefficients, derivative), expected, 1e-12)


def corruptions(value):
    """Copies of a nested argument with one part of the wrong size or content."""
    if isinstance(value, np.ndarray):
        yield from (value[:-1], value[..., :-1], value[:0], np.concatenate([value, value]), -value - 1, value[::-1])
        yield value * 10**6
        if value.dtype.kind == "f":
            yield np.full_like(value, np.nan)
    elif isinstance(value, dict):
        yield from (value | {name: bad} for name, item in value.items() for bad in corruptions(item))
    elif isinstance(value, tuple | list):
        yield from ((*value[:i], bad, *value[i + 1 :]) for i, item in enumerate(value) for bad in corruptions(item))
    elif isinstance(value, int | float):
        yield from (type(value)(-1), type(value)(0), value + 7)
    elif callable(value):
        for which in range(0, 80, 3):
            yield lambda *arguments, which=which: [*corruptions(value(*arguments)), *[{}] * 80][which]


def exercise_everything():
    curves = loeve.Curves(*simulate(rank=2, n=12, m=(1, 30)).columns)
    fit = loeve.fpca(curves)
    fit.scores(curves), fit.residuals(curves), fit.predict_at(curves, [1, 2], [0.5, 0.6]), fit.mean(0.5)
    loeve.fpca(curves, covariates=dict(enumerate(range(12))), robust=True).predict(
        curves, 0.5, covariates=dict(enumerate(range(12)))
    )
    fit.log_likelihood(curves), fit.covariance(0.5), fit.sample(2, [0.4, 0.5])
    fit.scores(loeve.Curves.from_frame({"i": [1], "t": [0.5], "y": [0]}, id="i", time="t", value="y"))
    loeve.multivariate_fpca({"a": curves}, covariates=dict(enumerate(range(12))))
    fit.bootstrap(curves, n_resamples=10)
    loeve.fpca(families.simulate("ordinal", 12, 4).curves, family="ordinal").mean(0.5)
    nested = levels.simulate(5, (1, 4), 20, 6).curves
    loeve.multilevel_fpca(nested).between.scores(nested)
    rows = curves.to_dict()
    doses = {"id": rows["id"], "time": rows["time"], "dose": np.cos(99 * rows["time"]), "age": rows["id"]}
    loeve.fpca(curves, covariates=doses, sample_weight=dict(enumerate(range(1, 13))), period=1)
    loeve.fpca_local_linear(curves, n_grid=5), loeve.fpca_rkhs(curves, strength=1e-3)
    loeve.local_linear(np.arange(300), np.arange(300) % 7, [5], bandwidth=99, binned=True)
    loeve.core.kernel_sums([1, 2], [3, 4], [1], 2), loeve.core.apg(np.eye(3), np.eye(2), 0.1, max_iterations=9)
    loeve.core.spectral_prox(np.eye(2), 0.1)
    marks = engine.mark_rows(curves._data.rows.argument, np.arange(12), 9)
    engine.mark_pairs(curves._data.rows.argument, np.arange(12), 9)
    engine.pool_nodes(np.arange(9.0)[:, None], np.ones(9), marks, 5)
    x = np.random.default_rng(0).normal(size=(12, 4))
    for form in ("direct", "gram", "dual"):
        loeve.core.krylov_pls(x, x[:, :2], 3, form=form)
    loeve.pls(x, x[:, 0], dependence="auto")
    loeve.quadro(x, np.arange(12) % 2, moments="catoni"), loeve.quadro(x, np.arange(12) % 2, strength=0.5)
    banded = loeve.banded_covariance(x, bandwidth=2)
    banded.solve(banded @ x.T)
    loeve.pls(x, x[:, 0], dependence=loeve.ARIMA([0.5, 0.2], 1, 0.3)).forecast(x, (x, x[:, 0]))
    loeve.fpca(loeve.Curves.from_grid(np.random.default_rng(0).normal(size=(4, 50)).cumsum(1), np.arange(50)))


@np.errstate(all="ignore")  # corrupted sums make an iteration diverge, and corrupting its next sums then overflows
def test_no_call_can_crash_the_core(monkeypatch):
    """Records one real call of every function, and repeats it with each argument corrupted."""
    functions = {name: getattr(engine, name) for name in dir(engine) if not name.startswith("_")}
    calls = {"widest_variant": ()}

    def recorded(name):
        def call(*arguments):
            calls[name] = arguments
            return functions[name](*arguments)

        return call

    with monkeypatch.context() as patch:
        for name in functions:
            patch.setattr(engine, name, recorded(name))
        exercise_everything()
    assert calls.keys() == functions.keys()

    refused = 0
    for name, arguments in calls.items():
        for corrupted in corruptions(arguments):
            try:
                functions[name](*corrupted)
            except (ValueError, TypeError, KeyError, RuntimeError):
                refused += 1
    assert refused > 10 * len(calls)
