"""What a fit reports of its iteration."""

import re

import numpy as np
import pytest

import loeve
from loeve._base import progress
from loeve._engine import engine
from loeve._likelihood import iteration
from support import real_data
from support.simulation import simulate

pytestmark = pytest.mark.filterwarnings("ignore::loeve.DataWarning")


def with_outliers():
    """These take a fit that is thrown away, a restart, and rounds of new weights."""
    sample = simulate(4, 300, 8)
    return loeve.Curves(sample.id, sample.time, sample.value + 4 * (np.arange(len(sample.id)) % 200 == 0))


def two_markers():
    return {name: loeve.Curves(*simulate(2, 100, 6, seed=seed).columns) for seed, name in enumerate("ab")}


def with_a_pilot(monkeypatch):
    monkeypatch.setattr(iteration, "_PILOT_SUBJECTS", 250)
    return loeve.fpca(loeve.Curves(*simulate(2, 2000, 6).columns))


def on_a_grid():
    t = np.linspace(0, 1, 60)
    values = simulate(2, 40, 1).curves_at(t) + np.random.default_rng(0).normal(0, 0.3, (40, 60))
    return loeve.Curves.from_grid(values, t)


FITS = {
    "outliers": lambda _: loeve.fpca(with_outliers()),
    "two markers": lambda _: loeve.multivariate_fpca(two_markers()),
    "a pilot": with_a_pilot,
    "a grid": lambda _: loeve.fpca(on_a_grid()),
}


@pytest.mark.parametrize("case", FITS)
def test_n_iterations_counts_every_pass(case, monkeypatch):
    passes, one_pass = [], engine.likelihood_sums
    monkeypatch.setattr(engine, "likelihood_sums", lambda *arguments: passes.append(1) or one_pass(*arguments))
    fit = FITS[case](monkeypatch)
    assert fit.n_iterations == len(passes) > fit.tuning["n_iterations"].sum()


def test_the_progress_bar_never_goes_back(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0)
    fit = loeve.fpca(with_outliers(), progress=True)
    shares = [int(share) for share in re.findall(r"(\d+)%", capsys.readouterr().err)]
    assert len(shares) == fit.n_iterations
    assert shares == sorted(shares)


def test_a_fit_that_stalls_has_not_converged_and_says_why():
    fits = [loeve.fpca(loeve.Curves(*real_data.load(name))) for name in real_data.OTHER_SETS]
    assert {fit.converged for fit in fits} == {True, False}
    for fit in fits:
        assert not np.any(fit.tuning["converged"] & fit.tuning["stalled"])
        assert fit.converged == ("no longer improved" not in fit.summary()) == ("NOT CONVERGED" not in fit.summary())


def test_a_trial_of_more_components_ends_when_they_are_dropped():
    sample = simulate(2, 2000, 6, noise_variance=0)
    noise = 0.2 * np.random.default_rng(0).standard_t(3, len(sample.id))
    fit = loeve.fpca(loeve.Curves(sample.id, sample.time, sample.value + noise), robust=False)
    assert fit.tuning["rank"][-1] <= fit.tuning["rank"][0]
    assert not any(fit.tuning[column][-1] for column in ("converged", "stalled", "chosen"))
    assert fit.tuning["n_iterations"][-1] < fit.tuning["n_iterations"][0]
    assert fit.converged
