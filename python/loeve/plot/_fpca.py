"""Plots of an FPCA."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from .._checks import whole_number
from .._data.columns import items
from .._data.curves import Curves, as_curves
from .._fpca.bootstrap import Bootstrap
from .._fpca.result import FPCA
from .._messages import InputError
from .._multivariate.result import MultivariateFPCA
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
    zero_line,
)

_MOST_FUNCTIONS, _MOST_BARS = 4, 10
_PLAIN_RESIDUAL = 5


def overview(fit: FPCA | MultivariateFPCA, curves: Curves | None = None, *, covariates: Any = None) -> Any:
    """Return a figure of the mean, the components and the covariance. With `curves` it shows the data too."""
    if isinstance(fit, MultivariateFPCA):
        return _markers(fit)
    names = checked(fit, FPCA)._names
    figure, axes = pyplot.subplots(
        2, 2 + (curves is not None), figsize=(8 + 4 * (curves is not None), 7), layout="constrained"
    )
    titles = ["Mean", "Components", "Variance explained", "Covariance"]
    if curves is not None:
        _data.curves(curves, ax=axes[0, 0])
        scores(fit, curves, covariates=covariates, ax=axes[0, 2]).set_title("Scores")
        residuals(fit, curves, covariates=covariates, ax=axes[1, 2]).set_title("Residuals")
    drawings: list[Any] = [mean, eigenfunctions, scree, covariance]
    for draw, ax, title in zip(drawings, axes[:, :2].ravel(), titles, strict=True):
        draw(fit, ax=ax).set_title(title)
    figure.suptitle(f"{names.value} of {fit.n_subjects} subjects", parse_math=False)
    return figure


def mean(fit: FPCA | Bootstrap, *, derivative: int = 0, simultaneous: bool = False, ax: Axes | None = None) -> Axes:
    """Draw the mean curve or its derivative. Given `fit.bootstrap(curves)` in place of the fit, it has a band."""
    clock, t, x = _span(fit if isinstance(fit, Bootstrap) else checked(fit, FPCA))
    ax = clock.axes(ax, _value_label(fit, derivative))
    if isinstance(fit, Bootstrap):
        found = fit.mean(t, derivative=derivative, simultaneous=simultaneous)
        band(ax, x, found.value, found.lower, found.upper)
    else:
        ax.plot(x, fit.mean(t, derivative=derivative), color="black", linewidth=2)
    return ax


def eigenfunctions(
    fit: FPCA | Bootstrap | MultivariateFPCA, name: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the first four components, with bands if given a bootstrap. With several markers, `name` says whose."""
    clock, t, x = _span(fit, name)
    ax = clock.axes(ax, name or "eigenfunction")
    if isinstance(fit, Bootstrap):
        found = fit.eigenfunctions(t)
        columns = zip(found.value.T, found.lower.T, found.upper.T, COLOURS[:_MOST_FUNCTIONS], strict=False)
        lines = [band(ax, x, *column) for column in columns]
        labels = [f"pc{k + 1}" for k in range(len(lines))]
    else:
        values = fit.eigenfunctions(t) if isinstance(fit, FPCA) else fit.eigenfunctions(t, str(name))
        lines = [ax.plot(x, y, color=colour)[0] for y, colour in zip(values.T, COLOURS[:_MOST_FUNCTIONS], strict=False)]
        labels = [_component_label(fit, k) for k in range(len(lines))]
    zero_line(ax)
    legend(ax, lines, labels)
    return ax


def modes(fit: FPCA | MultivariateFPCA, component: int = 1, name: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the mean, plus and minus two standard deviations of a component. Components count from 1."""
    (clock, t, x), k = _span(fit, name), _component(fit, component)
    marker = () if isinstance(fit, FPCA) else (str(name),)
    centre, step = fit.mean(t, *marker), 2 * np.sqrt(fit.eigenvalues[k]) * fit.eigenfunctions(t, *marker)[:, k]
    ax = clock.axes(ax, fit._names.value if isinstance(fit, FPCA) else str(name))
    styles = (1, RED, "--"), (0, "black", "-"), (-1, BLUE, ":")
    lines = [ax.plot(x, centre + sign * step, color=colour, linestyle=style)[0] for sign, colour, style in styles]
    legend(ax, lines, ["+2 sd", "mean", "\N{MINUS SIGN}2 sd"], _component_label(fit, k))
    return ax


def scree(fit: FPCA | MultivariateFPCA, *, ax: Axes | None = None) -> Axes:
    """Draw the share of the variance that each of the first ten components explains."""
    ax, shares = prepared(ax, "component", "% of the variance"), 100 * fit.variance_explained[:_MOST_BARS]
    ax.bar_label(ax.bar(range(1, len(shares) + 1), shares, color=BLUE), fmt="%.1f", fontsize="small")
    ax.set_xticks(range(1, len(shares) + 1))
    return ax


def covariance(fit: FPCA, *, correlation: bool = False, ax: Axes | None = None) -> Axes:
    """Draw the curves' covariance, or their correlation, at each pair of times."""
    clock, t, x = _span(checked(fit, FPCA))
    surface, ax = fit.covariance(t), clock.square(ax)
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
    if isinstance(fit, FPCA):
        values, subjects = fit.scores(curves, covariates=covariates).values, curves
    else:
        values, subjects = checked(fit, MultivariateFPCA).scores(curves).values, fit._visits(curves, None)[0]
    title, levels, group = groups(by, subjects)
    members = [(group == place, COLOURS[place]) for place in range(max(len(levels), 1))]
    if fit.n_components == 1:
        ax, edges = prepared(ax, _component_label(fit, 0), "subjects"), np.histogram_bin_edges(values, 25).tolist()
        marks: list[Any] = [ax.hist(values[own, 0], edges, color=colour, alpha=0.6)[2] for own, colour in members]
    else:
        first, second = (_component(fit, k) for k in components)
        ax = prepared(ax, _component_label(fit, first), _component_label(fit, second))
        marks = [_dots(ax, values[own, first], values[own, second], colour, len(values)) for own, colour in members]
    if levels:
        legend(ax, marks, levels, title)
    return ax


def subjects(
    fit: FPCA,
    curves: Curves,
    ids: Any = None,
    *,
    covariates: Any = None,
    level: float = 0.95,
    noise: bool = False,
    simultaneous: bool = False,
    derivative: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw up to eight subjects' visits and predicted curves. The default is the first three."""
    chosen = as_curves(curves).select(curves.ids[:3] if ids is None else ids)
    if len(chosen) > len(COLOURS):
        raise InputError(f"A plot can tell {len(COLOURS)} subjects apart, and there are {len(chosen)}.")
    (clock, t, x), lines = _span(checked(fit, FPCA)), []
    options: dict[str, Any] = {"level": level, "noise": noise, "simultaneous": simultaneous, "derivative": derivative}
    found, ax = fit.predict(chosen, t, covariates=covariates, **options), clock.axes(ax, _value_label(fit, derivative))
    rows = chosen._rows
    for place, colour in enumerate(COLOURS[: len(chosen)]):
        lines.append(band(ax, x, found.value[place], found.lower[place], found.upper[place], colour))
        if not derivative:
            own = rows.subject == place
            ax.scatter(Clock(chosen._axis, "").places(rows.time[own]), rows.value[own], s=14, color=colour, zorder=3)
    legend(ax, lines, items(chosen.ids), ", ".join(fit._names.ids))
    return ax


def residuals(fit: FPCA, curves: Curves, *, covariates: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the leave-one-out residuals over time. About 95% should lie between the dashed lines."""
    found, clock = checked(fit, FPCA).residuals(curves, covariates=covariates), _span(fit)[0]
    ax, x = clock.axes(ax, "residual (sd)"), clock.places(clock.axis.read(found.time, "time").values)
    is_far = np.abs(found.value) > _PLAIN_RESIDUAL
    _dots(ax, x[~is_far], found.value[~is_far], BLUE, len(x))
    _dots(ax, x[is_far], found.value[is_far], RED, 1)
    if np.abs(found.value).max(initial=0) > 4 * _PLAIN_RESIDUAL:
        ax.set_yscale("symlog", linthresh=_PLAIN_RESIDUAL, linscale=2)
    zero_line(ax)
    for edge in (-1.96, 1.96):
        ax.axhline(edge, color=GREY, linewidth=0.8, linestyle="--")
    return ax


def effect(fit: FPCA, name: str, *, level: float = 0.95, simultaneous: bool = False, ax: Axes | None = None) -> Axes:
    """Draw a covariate's effect over time with its band, or each level's against the first."""
    (clock, t, x), terms = _span(checked(fit, FPCA)), fit._known_effects.terms_of(name)
    if len(terms) > len(COLOURS):
        raise InputError(f"{name!r} has too many levels for one plot. Draw one at a time, such as {terms[0]!r}.")
    bands = [fit.effect(term, t, level=level, simultaneous=simultaneous) for term in terms]
    ax = clock.axes(ax, f"effect of {terms[0] if len(terms) == 1 else name} on {fit._names.value}")
    lines = [band(ax, x, each.value, each.lower, each.upper, c) for each, c in zip(bands, COLOURS, strict=False)]
    zero_line(ax)
    if len(terms) > 1:
        legend(ax, lines, terms)
    return ax


def _markers(fit: MultivariateFPCA) -> Any:
    n_rows = len(fit.names) // 2 + 1
    figure, axes = pyplot.subplots(n_rows, 2, figsize=(9, 3.3 * n_rows), layout="constrained")
    scree(fit, ax=axes.flat[0])
    for name, ax in zip(fit.names, axes.flat[1:], strict=False):
        eigenfunctions(fit, name, ax=ax)
    axes.flat[-1].set_visible(len(fit.names) % 2 == 1)
    return figure


def _span(fit: FPCA | Bootstrap | MultivariateFPCA, name: str | None = None) -> tuple[Clock, Any, Any]:
    if isinstance(fit, MultivariateFPCA):
        domain, label = fit._marker(name).domain, fit._marker(name).names.time
    else:
        domain, label = (fit if isinstance(fit, Bootstrap) else checked(fit, FPCA))._domain, fit._names.time
    clock = Clock(domain.axis, label)
    return clock, *clock.span(domain, 401)


def _value_label(fit: FPCA | Bootstrap, derivative: int) -> str:
    unit = fit._names.time if fit._domain.axis.kind == "number" else "day"
    return fit._names.value + (f" per {unit}" + "\N{SUPERSCRIPT TWO}" * (derivative == 2)) * bool(derivative)


def _component(fit: Any, number: int) -> int:
    if whole_number(number, "component") > fit.n_components:
        raise InputError(f"There is no component {number}. The fit keeps {fit.n_components}.")
    return number - 1


def _component_label(fit: FPCA | MultivariateFPCA, k: int) -> str:
    return f"pc{k + 1} ({fit.variance_explained[k]:.0%})"


def _dots(ax: Axes, x: Any, y: Any, colour: str, n: int) -> Any:
    alpha = float(np.clip(20 / np.sqrt(n + 1), 0.05, 0.8))
    return ax.scatter(x, y, s=12, color=colour, alpha=alpha, linewidths=0, rasterized=n > MANY_POINTS)
