"""Plots of the regressions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._base.messages import InputError
from .._data.numbers import finite_vector
from .._fits.fit import model_of
from .._outcomes.result import FunctionalRegression
from .._pls.result import PLS
from ._axes import BLUE, COLOURS, MANY_POINTS, band, checked, legend, prepared, span, zero_line
from ._fpca import component_place

_MOST_NAMED_FEATURES = 25


def slope(
    fit: FunctionalRegression,
    name: str | None = None,
    *,
    level: float = 0.95,
    simultaneous: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw a functional regression's slope with its band. With several curves, `name` says whose."""
    marker = model_of(checked(fit, FunctionalRegression).fpca).marker(name)
    clock, t, x = span(marker)
    estimate = fit.slope_band(t, name, level=level, simultaneous=simultaneous)
    ax = clock.axes(ax, f"slope of {fit.outcome} on {marker.name}")
    band(ax, x, estimate.value, estimate.lower, estimate.upper)
    zero_line(ax)
    return ax


def pls_scores(
    fit: PLS, X: Any, y: Any = None, components: tuple[int, int] = (1, 2), *, ax: Axes | None = None
) -> Axes:
    """Draw the rows' scores on two components, coloured by `y`. One component is drawn against `y`."""
    values = checked(fit, PLS).transform(X)
    response = None if y is None else finite_vector(y, "y")
    label = str(getattr(y, "name", None) or "y")
    if response is not None and len(response) != len(values):
        raise InputError(f"X has {len(values)} rows, but y has {len(response)}.")
    style: dict[str, Any] = {"s": 16, "linewidths": 0, "rasterized": len(values) > MANY_POINTS}
    if fit.n_components == 1:
        ax = prepared(ax, _label(fit, 0), "row" if response is None else label)
        ax.scatter(values[:, 0], np.arange(len(values)) if response is None else response, color=BLUE, **style)
        return ax
    first, second = (component_place(fit, k) for k in components)
    ax = prepared(ax, _label(fit, first), _label(fit, second))
    dots = ax.scatter(values[:, first], values[:, second], c=BLUE if response is None else response, **style)
    if response is not None:
        ax.figure.colorbar(dots, ax=ax).set_label(label, parse_math=False)
    return ax


def loadings(fit: PLS, at: Any = None, *, n_components: int = 3, ax: Axes | None = None) -> Axes:
    """Draw the leading components' loadings. `at` places the features, such as at their wavelengths."""
    p = len(checked(fit, PLS).x_mean)
    count = min(n_components, fit.n_components, len(COLOURS))
    component_place(fit, max(count, 1))
    x = np.arange(p) if at is None else finite_vector(at, "at")
    if len(x) != p:
        raise InputError(f"at has {len(x)} places for {p} features.")
    ax = prepared(ax, str(getattr(at, "name", None) or "feature"), "loading")
    is_few = p <= _MOST_NAMED_FEATURES
    lines = [
        ax.plot(x, fit.x_loadings[:, k], "o-" if is_few else "-", color=COLOURS[k], markersize=4)[0]
        for k in range(count)
    ]
    if is_few and at is None and fit.feature_names:
        ax.set_xticks(x, fit.feature_names, rotation=45, ha="right", parse_math=False)
    zero_line(ax)
    legend(ax, lines, [_label(fit, k) for k in range(count)])
    return ax


def _label(fit: PLS, k: int) -> str:
    return f"component {k + 1} ({fit.y_variance_explained[k]:.0%} of y)"
