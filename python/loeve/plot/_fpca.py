"""Plots of an FPCA."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from .._base.checks import whole_number
from .._base.messages import InputError
from .._data.columns import items
from .._data.curve_data import CurveData
from .._data.curves import data_of
from .._data.ids import find_subjects
from .._data.markers import align
from .._fits.bootstrap import Bootstrap, MarkerDraws, draws_of
from .._fits.fit import model_of
from .._fits.fpca import FPCA
from .._fits.multivariate import MultivariateFPCA
from .._model.contrasts import effect_band
from .._model.family import Family
from .._model.model import Marker, Model
from .._model.posterior import BandOptions
from .._model.response import expected
from .._model.screening import Reason
from .._model.subjects import Subjects
from .._multilevel.result import MultilevelFPCA, split_of
from . import _data
from ._axes import (
    BLUE,
    COLOURS,
    GREY,
    MANY_POINTS,
    RED,
    Clock,
    band,
    checked,
    groups,
    legend,
    prepared,
    span,
    zero_line,
)
from ._multilevel import overview_of_levels

_MOST_FUNCTIONS = 4
_MOST_BARS = 10
_PLAIN_RESIDUAL = 5


def overview(fit: FPCA | MultivariateFPCA | MultilevelFPCA, curves: Any = None, *, covariates: Any = None) -> Any:
    """Return a figure of the mean, the components and the covariance. With `curves` it shows the data too."""
    if isinstance(fit, MultilevelFPCA):
        return overview_of_levels(fit)
    if _model(fit).is_joint:
        return _overview_of_markers(fit, curves, covariates)
    n_columns = 2 if curves is None else 3
    figure, axes = pyplot.subplots(2, n_columns, figsize=(4 * n_columns, 7), layout="constrained")
    has_link = _model(fit).marker().process.family.has_link
    titles = ["Mean", "Latent components" if has_link else "Components", "Variance explained"]
    titles.append("Latent covariance" if has_link else "Covariance")
    if curves is not None:
        _draw_data(fit, None, data_of(curves), axes[0, 0])
        scores(fit, curves, covariates=covariates, ax=axes[0, 2]).set_title("Scores")
        residuals(fit, curves, covariates=covariates, ax=axes[1, 2]).set_title("Residuals")
    drawings: list[Any] = [mean, eigenfunctions, scree, covariance]
    for draw, ax, title in zip(drawings, axes[:, :2].ravel(), titles, strict=True):
        draw(fit, ax=ax).set_title(title)
    figure.suptitle(f"{_model(fit).names[0]} of {fit.n_subjects} subjects", parse_math=False)
    return figure


def mean(
    fit: FPCA | MultivariateFPCA | Bootstrap,
    name: str | None = None,
    *,
    derivative: int = 0,
    simultaneous: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean curve or its derivative. Given `fit.bootstrap(curves)` in place of the fit, it has a band.

    In this plot and the others, `name` says which of several markers to draw.
    """
    marker = draws_of(fit, name) if isinstance(fit, Bootstrap) else _model(fit).marker(name)
    clock, t, x = span(marker)
    ax = clock.axes(ax, _value_label(marker, derivative))
    scale = "latent" if derivative else "data"
    if isinstance(fit, Bootstrap):
        curve = fit.mean(t, name, derivative=derivative, simultaneous=simultaneous, scale=scale)
        band(ax, x, curve.value, curve.lower, curve.upper)
    else:
        ax.plot(x, _model(fit).marker(name).mean(t, None, derivative, scale), color="black", linewidth=2)
    if not derivative:
        _show_range(ax, _family(marker))
    return ax


def eigenfunctions(
    fit: FPCA | MultivariateFPCA | Bootstrap, name: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the first four components, with bands if given a bootstrap."""
    clock, t, x = span(draws_of(fit, name) if isinstance(fit, Bootstrap) else _model(fit).marker(name))
    ax = clock.axes(ax, name or "eigenfunction")
    if isinstance(fit, Bootstrap):
        bands = fit.eigenfunctions(t, name)
        columns = zip(bands.value.T, bands.lower.T, bands.upper.T, COLOURS[:_MOST_FUNCTIONS], strict=False)
        lines = [band(ax, x, *column) for column in columns]
        labels = [f"pc{k + 1}" for k in range(len(lines))]
    else:
        model = _model(fit)
        values = model.eigenfunctions(model.marker(name), t, min(fit.n_components, _MOST_FUNCTIONS), 0)
        lines = [ax.plot(x, y, color=colour)[0] for y, colour in zip(values.T, COLOURS, strict=False)]
        labels = [_component_label(fit, k) for k in range(len(lines))]
    zero_line(ax)
    legend(ax, lines, labels)
    return ax


def modes(fit: FPCA | MultivariateFPCA, component: int = 1, name: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the mean, plus and minus two standard deviations of a component. Components count from 1."""
    model = _model(fit)
    marker = model.marker(name)
    clock, t, x = span(marker)
    k = component_place(fit, component)
    centre = marker.latent_mean(t, None, 0)
    family = marker.process.family
    noise = marker.process.latent_noise_at(marker.domain.unit_times(t))
    step = 2 * np.sqrt(fit.eigenvalues[k]) * model.eigenfunctions(marker, t, k + 1, 0)[:, k]
    ax = clock.axes(ax, _value_label(marker, 0))
    styles = (1, RED, "--"), (0, "black", "-"), (-1, BLUE, ":")
    lines = [
        ax.plot(x, expected(family, centre + sign * step, noise), color=colour, linestyle=style)[0]
        for sign, colour, style in styles
    ]
    _show_range(ax, family)
    legend(
        ax, lines, ["+2 sd", "median" if family.has_link else "mean", "\N{MINUS SIGN}2 sd"], _component_label(fit, k)
    )
    return ax


def scree(fit: FPCA | MultivariateFPCA, *, ax: Axes | None = None) -> Axes:
    """Draw the share of the variance that each of the first ten components explains."""
    ax = prepared(ax, "component", "% of the variance")
    shares = 100 * fit.variance_explained[:_MOST_BARS]
    ax.bar_label(ax.bar(range(1, len(shares) + 1), shares, color=BLUE), fmt="%.1f", fontsize="small")
    ax.set_xticks(range(1, len(shares) + 1))
    return ax


def covariance(
    fit: FPCA | MultivariateFPCA, name: str | None = None, *, correlation: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw the curves' covariance, or their correlation, at each pair of times."""
    model = _model(fit)
    marker = model.marker(name)
    clock, t, x = span(marker)
    surface = model.covariance(marker, t, marker, None, is_raw=False)
    ax = clock.square(ax)
    if correlation:
        sd = np.sqrt(surface.diagonal().clip(1e-12 * surface.max()))
        surface = surface / np.outer(sd, sd)
    limit = np.abs(surface).max()
    colours: dict[str, Any] = (
        {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit} if surface.min() < 0 else {"cmap": "Reds"}
    )
    mesh = ax.pcolormesh(x, x, surface, rasterized=True, **colours)
    ax.contour(x, x, surface, 6, colors="black", linewidths=0.4, alpha=0.5)
    ax.figure.colorbar(mesh, ax=ax, label="correlation" if correlation else "covariance")
    return ax


def scores(
    fit: FPCA | MultivariateFPCA,
    curves: Any,
    components: tuple[int, int] = (1, 2),
    *,
    covariates: Any = None,
    by: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each subject's scores on two components, or a histogram if the fit has one. `by` is as in `curves`."""
    given = Subjects(_model(fit), curves, covariates, None)
    values = given.scores(fit.n_components).values
    title, levels, group = groups(by, given.listed)
    members = [(group == place, COLOURS[place]) for place in range(max(len(levels), 1))]
    if fit.n_components == 1:
        ax = prepared(ax, _component_label(fit, 0), "subjects")
        edges = np.histogram_bin_edges(values, 25).tolist()
        marks: list[Any] = [ax.hist(values[own, 0], edges, color=colour, alpha=0.6)[2] for own, colour in members]
    else:
        first, second = (component_place(fit, k) for k in components)
        ax = prepared(ax, _component_label(fit, first), _component_label(fit, second))
        marks = [_dots(ax, values[own, first], values[own, second], colour, len(values)) for own, colour in members]
    if levels:
        legend(ax, marks, levels, title)
    return ax


def subjects(
    fit: FPCA | MultivariateFPCA,
    curves: Any,
    ids: Any = None,
    name: str | None = None,
    *,
    covariates: Any = None,
    level: float = 0.95,
    noise: bool = False,
    simultaneous: bool = False,
    derivative: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw up to eight subjects' visits and predicted curves. The default is the first three."""
    model = _model(fit)
    place = model.place(name)
    marker = model.markers[place]
    given = model.curves_by_name(curves)
    everyone = next(iter(given.values())).ids
    wanted = np.arange(min(len(everyone), 3)) if ids is None else find_subjects(everyone, ids, "ids")
    if len(wanted) > len(COLOURS):
        raise InputError(f"A plot can tell {len(COLOURS)} subjects apart, and there are {len(wanted)}.")
    chosen = {own: data.take(wanted) for own, data in given.items()}
    clock, t, x = span(marker)
    options = BandOptions.checked(level, noise, derivative, simultaneous, "latent" if derivative else "data")
    predicted = Subjects(model, chosen if model.is_joint else chosen[marker.name], covariates, None).predict(
        place, t, options, None
    )
    ax = clock.axes(ax, _value_label(marker, derivative))
    colours = np.array(COLOURS[: len(wanted)])
    lines = [
        band(ax, x, *each) for each in zip(predicted.value, predicted.lower, predicted.upper, colours, strict=True)
    ]
    if not derivative and marker.name in chosen:
        visits = marker.domain.shown_curves(chosen[marker.name])
        places = Clock(visits.axis, "").places(visits.rows.time)
        _data.mark_visits(ax, places, visits.rows, s=16, colours=colours[visits.rows.subject], zorder=3)
    if not derivative:
        _show_range(ax, marker.process.family)
    legend(ax, lines, items(predicted.ids), ", ".join(marker.names.ids))
    return ax


def residuals(
    fit: FPCA | MultivariateFPCA,
    curves: Any,
    name: str | None = None,
    *,
    covariates: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the leave-one-out residuals over time. About 95% should lie between the dashed lines."""
    marker = _model(fit).marker(name)
    by_marker = Subjects(_model(fit), curves, covariates, None).residuals()
    if marker.name not in by_marker:
        raise InputError(f"There are no curves of {marker.name!r}, so it has no residuals.")
    errors = by_marker[marker.name]
    clock = span(marker)[0]
    ax = clock.axes(ax, "residual (sd)")
    x = clock.places(clock.axis.read(errors.time, "time").values)
    is_far = np.abs(errors.value) > _PLAIN_RESIDUAL
    _dots(ax, x[~is_far], errors.value[~is_far], BLUE, len(x))
    _dots(ax, x[is_far], errors.value[is_far], RED, 1)
    if np.abs(errors.value).max(initial=0) > 4 * _PLAIN_RESIDUAL:
        ax.set_yscale("symlog", linthresh=_PLAIN_RESIDUAL, linscale=2)
    zero_line(ax)
    for edge in (-1.96, 1.96):
        ax.axhline(edge, color=GREY, linewidth=0.8, linestyle="--")
    return ax


def effect(
    fit: FPCA | MultivariateFPCA | MultilevelFPCA,
    name: str,
    marker: str | None = None,
    *,
    level: float = 0.95,
    simultaneous: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw a covariate's effect over time with its band, or each level's against the first, on one of any markers."""
    own = _model(split_of(fit).whole if isinstance(fit, MultilevelFPCA) else fit).marker(marker)
    clock, t, x = span(own)
    terms = own.known_effects.terms_of(name)
    if len(terms) > len(COLOURS):
        raise InputError(f"{name!r} has too many levels for one plot. Draw one at a time, such as {terms[0]!r}.")
    bands = [effect_band(own, term, t, None, level, simultaneous, 0) for term in terms]
    ratio = own.process.family.ratio
    label = terms[0] if len(terms) == 1 else name
    ax = clock.axes(ax, f"{ratio} of {own.name} for {label}" if ratio else f"effect of {label} on {own.name}")
    curves = (np.array([each.value, each.lower, each.upper]) for each in bands)
    shown = (np.exp(each) if ratio else each for each in curves)
    lines = [band(ax, x, value, lower, upper, c) for (value, lower, upper), c in zip(shown, COLOURS, strict=False)]
    if ratio:
        ax.set_yscale("log")
        ax.axhline(1, color=GREY, linewidth=0.8, zorder=0)
    else:
        zero_line(ax)
    if len(terms) > 1:
        legend(ax, lines, terms)
    return ax


def _draw_data(fit: FPCA | MultivariateFPCA, name: str | None, curves: CurveData, ax: Axes) -> None:
    """The rows that the screening sets aside would dwarf the others. Lines between a few categories show nothing."""
    marker = _model(fit).marker(name)
    curves = marker.domain.shown_curves(curves.read_as(marker.domain.axis))
    kept: Any = curves.with_rows(marker.reasons(curves) == Reason.NONE)
    is_categorical = marker.process.family.name in ("binomial", "ordinal") and not marker.process.family.has_sizes
    if is_categorical:
        _data.binned_means(kept, ax)
    else:
        _data.curves(kept, ax=ax)


def _family(marker: Marker | MarkerDraws) -> Family:
    return marker.process.family if isinstance(marker, Marker) else marker.family


def _show_range(ax: Axes, family: Family) -> None:
    if family.name == "binomial":
        ax.set_ylim(-0.04, 1.04)
    elif family.name == "lognormal":
        ax.set_yscale("log")
    elif family.name == "ordinal" and len(family.levels) <= _MOST_BARS:
        labels = [own if isinstance(own, str) else f"{own:g}" for own in family.categories]
        ax.set_yticks(family.levels, labels, parse_math=False)
        margin = 0.04 * np.ptp(family.levels)
        ax.set_ylim(family.levels[0] - margin, family.levels[-1] + margin)


def categories(
    fit: FPCA | MultivariateFPCA, name: str | None = None, *, covariates: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the share of subjects in each category of an ordinal fit. `covariates` is one setting, as in `FPCA.mean`."""
    marker = _model(fit).marker(name)
    clock, t, x = span(marker)
    shares = marker.mean_probabilities(t, covariates)
    if shares.size != len(t) * shares.shape[-1]:
        raise InputError("A plot of the categories takes one setting of the covariates.")
    ax = clock.axes(ax, "share of subjects")
    colours = pyplot.get_cmap("Blues")(np.linspace(0.2, 0.9, shares.shape[-1]))
    areas = ax.stackplot(x, shares.reshape(len(t), -1).T, colors=colours)
    ax.margins(0)
    labels = [own if isinstance(own, str) else f"{own:g}" for own in marker.process.family.categories]
    legend(ax, areas[::-1], labels[::-1], marker.name)
    return ax


def _overview_of_markers(fit: Any, curves: Any, covariates: Any) -> Any:
    """Without data it has each marker's components. With them, each marker gets a row."""
    if curves is None:
        n_rows = len(fit.names) // 2 + 1
        figure, axes = pyplot.subplots(n_rows, 2, figsize=(9, 3.3 * n_rows), layout="constrained")
        scree(fit, ax=axes.flat[0])
        for name, ax in zip(fit.names, axes.flat[1:], strict=False):
            eigenfunctions(fit, name, ax=ax)
        axes.flat[-1].set_visible(len(fit.names) % 2 == 1)
        return figure

    given = align(curves)
    n_rows = len(given) + 1
    figure, axes = pyplot.subplots(n_rows, 3, figsize=(12, 3 * n_rows), layout="constrained")
    for name, row in zip(given, axes[:-1], strict=True):
        _draw_data(fit, name, given[name], row[0])
        mean(fit, name, ax=row[0])
        eigenfunctions(fit, name, ax=row[1])
        residuals(fit, given, name, covariates=covariates, ax=row[2])
    for ax, title in zip(axes[0], ["Mean", "Components", "Residuals"], strict=True):
        ax.set_title(title)
    scree(fit, ax=axes[-1, 0])
    scores(fit, given, covariates=covariates, ax=axes[-1, 1])
    axes[-1, 2].set_visible(False)
    return figure


def _model(fit: Any) -> Model:
    return model_of(fit if isinstance(fit, MultivariateFPCA) else checked(fit, FPCA))


def _value_label(marker: Marker | MarkerDraws, derivative: int) -> str:
    family = _family(marker)
    if not derivative:
        prefix = {"binomial": "probability of ", "poisson": "rate of " * family.has_sizes}.get(family.name, "")
        return prefix + marker.name
    unit = marker.names.time if marker.domain.axis.kind == "number" else "day"
    return f"{'latent ' * family.has_link}{marker.name} per {unit}" + "\N{SUPERSCRIPT TWO}" * (derivative == 2)


def component_place(fit: Any, number: int) -> int:
    number = whole_number(number, "component")
    if number > fit.n_components:
        raise InputError(f"There is no component {number}. The fit keeps {fit.n_components}.")
    return number - 1


def _component_label(fit: FPCA | MultivariateFPCA, k: int) -> str:
    return f"pc{k + 1} ({fit.variance_explained[k]:.0%})"


def _dots(ax: Axes, x: Any, y: Any, colour: str, n: int) -> Any:
    alpha = float(np.clip(20 / np.sqrt(n + 1), 0.05, 0.8))
    return ax.scatter(x, y, s=12, color=colour, alpha=alpha, linewidths=0, rasterized=n > MANY_POINTS)
