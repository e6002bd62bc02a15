import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot

import loeve
from loeve import Curves, plot
from support.compare import assert_close
from support.simulation import GRID, simulate, simulate_markers

HOSTILE = r"_cost $\frac{$ in $"  # a hidden legend entry, and broken mathematics


@pytest.fixture(autouse=True)
def drawn():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d,
        lambda d: np.datetime64("2020-01-01") + d,
        lambda d: pd.to_timedelta(d, "D"),
        lambda d: pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(d, "D"),
    ],
)
def test_every_plot_of_curves_shows_the_users_names_and_times(sample, convert):
    table = {"who": [f"{HOSTILE}{i}" for i in sample.id], f"t{HOSTILE}": convert((400 * sample.time).astype(int))}
    curves = Curves.from_frame(table | {HOSTILE: sample.value}, id="who", time=f"t{HOSTILE}", value=HOSTILE)
    arm = {f"arm{HOSTILE}": {id: f"{HOSTILE}{k % 3}" for k, id in enumerate(curves.ids)}}
    fit, regression = (
        loeve.fpca(curves, covariates=arm),
        loeve.functional_regression(curves, dict(zip(curves.ids, range(80), strict=True))),
    )
    boot = fit.bootstrap(curves, covariates=arm, n_resamples=10)
    axes = [
        plot.curves(curves, by=arm),
        plot.design(curves),
        plot.mean(boot, derivative=1),
        plot.eigenfunctions(boot),
        plot.modes(fit, 2),
        plot.covariance(fit, correlation=True),
        plot.subjects(fit, curves, covariates=arm),
        plot.residuals(fit, curves, covariates=arm),
        plot.effect(fit, f"arm{HOSTILE}"),
        plot.slope(regression),
    ]
    is_dated = curves._data.axis.kind in ("date", "instant")
    for ax in axes:
        assert ax.get_xlabel().startswith(f"t{HOSTILE}")
        assert np.mean(ax.get_xlim()) == pytest.approx(200 + is_dated * dates.datestr2num("2020-01-01"), abs=5)
        assert isinstance(ax.xaxis.get_major_formatter(), dates.ConciseDateFormatter) == is_dated
    assert axes[0].get_legend().get_texts()[0].get_text() == f"{HOSTILE}0"
    assert len(fit.plot(curves, covariates=arm).axes) == 7
    plot.scores(fit, curves, covariates=arm, by=arm)


def test_plots_draw_the_fits_numbers_on_the_given_axes(fit, curves):
    ax = pyplot.subplots()[1]
    assert plot.mean(fit, ax=ax) is ax
    x, y = ax.lines[0].get_data()
    assert_close(y, fit.mean(x))
    assert_close(
        plot.modes(fit, 2).lines[0].get_ydata() - y, 2 * fit.eigenvalues[1] ** 0.5 * fit.eigenfunctions(x)[:, 1]
    )
    assert_close(plot.subjects(fit, curves, [7]).lines[0].get_ydata(), fit.predict(curves.select(7), x).value[0])
    assert_close(plot.scores(fit, curves, (3, 1)).collections[0].get_offsets(), fit.scores(curves).values[:, [2, 0]])
    counts = np.diff(curves._data.rows.offsets)
    assert plot.design(curves).collections[0].get_array().sum() == counts @ (counts - 1)
    with pytest.raises(ValueError, match="no component 9"):
        plot.modes(fit, 9)
    with pytest.raises(TypeError, match="takes a FPCA"):
        plot.covariance(curves)


def test_one_component_and_several_markers(curves):
    assert len(loeve.fpca(curves, n_components=1).plot(curves).axes) == 7
    markers = {name: Curves(*columns) for name, columns in simulate_markers(np.random.default_rng(0))[0].items()}
    fit = loeve.multivariate_fpca(markers)
    assert [ax.get_ylabel() for ax in fit.plot().axes[1:]] == ["a", "b", "c"]
    assert plot.modes(fit, 1, "b").get_ylabel() == "b"
    assert len(plot.scores(fit, markers).collections[0].get_offsets()) == 150


def test_every_plot_of_an_fpca_draws_one_of_several_markers():
    markers = {name: Curves(*columns) for name, columns in simulate_markers(np.random.default_rng(0))[0].items()}
    arm = {"arm": {id: "xy"[id % 2] for id in range(150)}}
    fit = loeve.multivariate_fpca(markers, covariates=arm)
    x, y = plot.mean(fit, "b").lines[0].get_data()
    assert_close(y, fit.mean(x, "b"))
    assert_close(plot.mean(fit.bootstrap(markers, covariates=arm, n_resamples=10), "b").lines[0].get_ydata(), y)
    assert_close(plot.effect(fit, "arm", "b").lines[0].get_ydata(), fit.effect("arm", x, "b").value)
    assert_close(plot.covariance(fit, "b").collections[0].get_array(), fit.covariance(x, x, "b"))
    drawn = plot.subjects(fit, markers, [7], "b", covariates=arm).lines[0].get_ydata()
    assert_close(drawn, fit.predict(markers, {"b": x}, covariates=arm)["b"].value[7])
    drawn = plot.residuals(fit, markers, "b", covariates=arm).collections[0].get_offsets()[:, 1]
    assert_close(drawn, fit.residuals(markers, covariates=arm)["b"].value)
    assert [ax.get_ylabel() for ax in fit.plot(markers, covariates=arm).axes[:9:3]] == ["a", "b", "c"]


@pytest.mark.parametrize("count", [1, 3])
def test_pls(count):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", HOSTILE, "c"])
    fit = loeve.pls(X, y := (X["a"] + X["c"] ** 3).rename(HOSTILE), n_components=count)
    assert_close(plot.pls_scores(fit, X, y).collections[0].get_offsets()[:, 0], fit.transform(X)[:, 0])
    assert_close(plot.loadings(fit).lines[0].get_ydata(), fit.x_loadings[:, 0])


def test_every_tuning_curve_marks_the_choice(curves):
    rng, y = np.random.default_rng(0), dict(enumerate(simulate(3, 80, (1, 9), 0.04).scores[:, 0]))
    X = rng.normal(size=(100, 30)).cumsum(axis=1)
    choices = [
        (fit := loeve.fpca(curves), fit.tuning["chosen"].argmax() + 1),
        (
            fit := loeve.fpca(Curves.from_grid(rng.normal(size=(200, 100)).cumsum(axis=1).cumsum(axis=1), GRID)),
            fit.tuning["n_splines"][fit.tuning["chosen"]][0],
        ),
        (fit := loeve.fpca_rkhs(curves), fit.details["strength"]),
        (fit := loeve.fpca_local_linear(curves), fit.details["mean_bandwidth"]),
        (fit := loeve.functional_regression(curves, y), fit.n_components),
        (fit := loeve.pls(X, X[:, 3] + rng.normal(size=100)), fit.n_components),
        (fit := loeve.banded_covariance(np.diff(X)), fit.bandwidth),
        (fit := loeve.quadro(X, X[:, 0] > 0), fit.tuning["share"][fit.tuning["chosen"]][0]),
        (fit := loeve.local_linear(X[:, 0], X[:, 1], [0]), fit.tuning["bandwidth"][fit.tuning["chosen"]][0]),
    ]
    for fit, chosen in choices:
        marks = [line.get_xdata()[0] for line in plot.tuning(fit).lines if line.get_linestyle() == "--"]
        assert marks[0] == pytest.approx(chosen)
    with pytest.raises(ValueError, match="Nothing was tuned"):
        plot.tuning(loeve.banded_covariance(X, bandwidth=1))
