"""What a fit reports of its iteration."""

import re

import numpy as np
import pytest

import loeve
from loeve._base import progress
from loeve._engine import engine
from support import real_data
from support.simulation import simulate

pytestmark = pytest.mark.filterwarnings("ignore::loeve.DataWarning")


def with_outliers():
    sample = simulate(4, 300, 8)
    return loeve.Curves(sample.id, sample.time, sample.value + 4 * (np.arange(len(sample.id)) % 200 == 0))


def two_markers():
    return {name: loeve.Curves(*simulate(2, 100, 6, seed=seed).columns) for seed, name in enumerate("ab")}


def on_a_grid():
    t = np.linspace(0, 1, 60)
    values = simulate(2, 40, 1).curves_at(t) + np.random.default_rng(0).normal(0, 0.3, (40, 60))
    return loeve.Curves.from_grid(values, t)


FITS = {
    "outliers": lambda: loeve.fpca(with_outliers()),
    "two markers": lambda: loeve.multivariate_fpca(two_markers()),
    "a grid": lambda: loeve.fpca(on_a_grid()),
}


@pytest.mark.parametrize("case", FITS)
def test_n_iterations_counts_every_pass(case, monkeypatch):
    passes = []
    for name in ("likelihood_sums", "leave_one_out"):
        one_pass = getattr(engine, name)
        monkeypatch.setattr(engine, name, lambda *arguments, run=one_pass: passes.append(1) or run(*arguments))
    fit = FITS[case]()
    assert fit.converged and fit.n_iterations == len(passes) <= 25


def test_the_progress_bar_never_goes_back(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0)
    fit = loeve.fpca(with_outliers(), progress=True)
    shares = [int(share) for share in re.findall(r"(\d+)%", capsys.readouterr().err)]
    assert len(shares) == fit.n_iterations
    assert shares == sorted(shares)


def test_real_data_converge_in_a_few_passes():
    fits = [loeve.fpca(loeve.Curves(*real_data.load(name))) for name in real_data.DESIGN_SETS | real_data.OTHER_SETS]
    assert all(fit.converged for fit in fits)
    assert np.quantile([fit.n_iterations for fit in fits], 0.9) <= 25


def test_steps_that_lower_the_objective_are_given_up_and_the_fit_says_that_it_stalled(monkeypatch):
    curves, one_pass, n_passes = loeve.Curves(*simulate(2, 100, 8).columns), engine.likelihood_sums, []

    def worse_after_the_third(*arguments):
        n_passes.append(1)
        sums = one_pass(*arguments)
        return sums | {"deviance": sums["deviance"] + 1e9 * (len(n_passes) > 3)}

    monkeypatch.setattr(engine, "likelihood_sums", worse_after_the_third)
    fit = loeve.fpca(curves, robust=False)
    assert not fit.converged and "NOT CONVERGED" in fit.summary() and "no step" in fit.summary()
    assert (np.diff(fit.tuning["step_length"][2:]) < 0).all() and fit.tuning["step_length"][-1] == 0
    assert fit.noise_variance == pytest.approx(0.01, rel=0.5)
