"""Plots of the data themselves."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.lines import Line2D

from .._base.checks import whole_number
from .._base.messages import InputError
from .._data.curve_data import CurveData
from .._data.curves import Curves, any_data_of
from .._data.storage import Rows
from ._axes import COLOURS, MANY_POINTS, Clock, groups, legend

_DESIGN_BINS = 40
_MEAN_BINS = 25
_SUBJECTS_AT_ONCE = 50_000
_MOST_MARKED_VISITS = 30


def curves(curves: Curves, *, by: Any = None, max_subjects: int = 200, ax: Axes | None = None) -> Axes:
    """Draw each subject's visits, joined by lines.

    Parameters
    ----------
    by
        A group for each subject, matched by id as covariates are. It sets the colour.
    max_subjects
        Of more subjects than this, an evenly spaced sample is drawn.
    """
    data = any_data_of(curves)
    clock = Clock(data.axis, data.names.time)
    title, levels, group = groups(by, data)
    chosen = np.flatnonzero(data.has_data)
    chosen = chosen[
        np.linspace(0, len(chosen) - 1, min(len(chosen), whole_number(max_subjects, "max_subjects"))).astype(int)
    ]
    rows = data.take(chosen).rows
    colours = np.array(COLOURS)[group[chosen]]
    ax = clock.axes(ax, data.names.value)
    points = np.c_[clock.places(rows.time), rows.per_unit]
    style: dict[str, Any] = {
        "alpha": np.clip(4 / np.sqrt(len(chosen) + 1), 0.15, 0.9),
        "rasterized": len(points) > MANY_POINTS,
    }
    ax.add_collection(LineCollection(np.split(points, rows.offsets[1:-1]), colors=colours, linewidths=0.7, **style))
    marked = np.diff(rows.offsets)[rows.subject] <= _MOST_MARKED_VISITS
    mark_visits(ax, points[marked, 0], rows.where(marked), s=4, colours=colours[rows.subject[marked]], **style)
    ax.autoscale_view()
    if levels:
        legend(ax, [Line2D([], [], color=colour) for colour in COLOURS[: len(levels)]], levels, title)
    return ax


def mark_visits(ax: Axes, x: Any, rows: Rows, s: float, colours: Any, **style: Any) -> None:
    """A censored value is a triangle that points to where the true one lies."""
    sides = rows.columns.get("side", np.zeros(len(x)))
    for side in np.unique(sides) if len(sides) else [0]:
        own = sides == side
        size = 3 * s if side else s
        ax.scatter(x[own], rows.per_unit[own], size, colours[own], marker="vo^"[int(side) + 1], linewidths=0, **style)


def binned_means(data: CurveData, ax: Axes) -> None:
    """Draw the values' means in bins of time that have about as many rows each."""
    rows = data.rows
    edges = np.quantile(rows.time, np.linspace(0, 1, _MEAN_BINS + 1)[1:-1]) if len(rows.time) else rows.time
    bins = np.unique(np.searchsorted(edges, rows.time), return_inverse=True)[1]
    times, means = (np.bincount(bins, column) / np.bincount(bins) for column in (rows.time, rows.value))
    ax.scatter(Clock(data.axis, "").places(times), means, s=20, color=COLOURS[0], linewidths=0)


def design(curves: Curves, *, ax: Axes | None = None) -> Axes:
    """Draw how many pairs of one subject's visits there are at each pair of times."""
    data = any_data_of(curves)
    rows = data.rows
    clock = Clock(data.axis, data.names.time)
    if not len(rows.time) or not np.ptp(rows.time):
        raise InputError("The curves need visits at two times or more.")
    edges = np.linspace(rows.time.min(), rows.time.max(), _DESIGN_BINS + 1)
    pairs = np.zeros((_DESIGN_BINS,) * 2)
    for first in range(0, len(curves), _SUBJECTS_AT_ONCE):
        own = rows.of(np.arange(first, min(first + _SUBJECTS_AT_ONCE, len(curves))))
        cells = own.subject * _DESIGN_BINS + np.searchsorted(edges[1:-1], own.time)
        counts = np.bincount(cells, minlength=(len(own.offsets) - 1) * _DESIGN_BINS).reshape(-1, _DESIGN_BINS) * 1.0
        pairs += counts.T @ counts - np.diag(counts.sum(axis=0))
    ax = clock.square(ax)
    places = clock.places(edges)
    mesh = ax.pcolormesh(
        places, places, np.ma.masked_equal(pairs, 0), norm=LogNorm(1, max(pairs.max(), 10)), rasterized=True
    )
    ax.figure.colorbar(mesh, ax=ax, label="pairs of visits")
    return ax
