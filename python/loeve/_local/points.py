"""The x and y of a regression. One coordinate may be dates or durations, which count in days."""

from typing import Any

import numpy as np

from .._base.checks import Floats, Integers, positive
from .._base.foreign import as_data, as_option
from .._base.messages import InputError, Option
from .._data.columns import Column, is_single, read_cells, read_column
from .._data.far_cells import refuse_far_outcome
from .._data.numbers import as_matrix, as_numbers, finite_matrix, finite_vector
from .._data.times import TimeAxis, read_times

_MOST_EXAMINED = 21  # far values
_SHARED = 0.25


def is_matrix(data: Any) -> bool:
    data = as_data(data)
    if is_single(data) or isinstance(data, Column):
        return False
    return len(data.shape) > 1 if hasattr(data, "shape") else any(np.ndim(row) for row in list(data)[:1])


def as_points(data: Any, label: str, n_dimensions: int | None = None, axis: TimeAxis | None = None) -> Floats:
    """Return an n x d matrix. A vector is n points on a line, or one point if d is known to be more."""
    if is_matrix(data) and (axis is None or axis.kind == "number"):
        return _with_coordinates(finite_matrix(data, label), label, n_dimensions)
    if axis is not None and axis.kind != "number":
        return axis.read(data, label).values[:, None]
    points = finite_vector([data] if is_single(data) else data, label)[:, None]
    return _with_coordinates(points if n_dimensions in (None, 1) else points.T, label, n_dimensions)


def read_xy(
    x: Any, y: Any, n_dimensions: int | None = None, axis: TimeAxis | None = None
) -> tuple[Floats, Floats, TimeAxis]:
    """Return n x d points and their values, with NaN in missing cells, and the axis: that which is given, or x's."""
    if is_matrix(x):
        points = as_matrix(x, "x")
        own_axis = TimeAxis()
    else:
        times = read_times(read_cells(x, "x"), axis)
        points = times.values[:, None]
        own_axis = times.axis
        points = points if n_dimensions in (None, 1) else points.T
    if axis is not None and not np.isnan(points).all():
        axis.check_same_kind(own_axis, "x")
    values = as_numbers(read_column(y, "y"))
    if len(_with_coordinates(points, "x", n_dimensions)) != len(values):
        raise InputError(f"x has {len(points)} rows, but y has {len(values)}.")
    return points, values, axis or own_axis


def complete_rows(points: Floats, values: Floats) -> tuple[Floats, Floats]:
    is_complete = ~(np.isnan(points).any(axis=1) | np.isnan(values))
    return (points, values) if is_complete.all() else (points[is_complete], values[is_complete])


def refuse_far_values(points: Floats, values: Floats) -> None:
    """A far value is borne out if the nearest point has gone a good part of the way too, as on a peak."""

    def have_neighbours(places: Integers) -> bool:
        scaled = points / (np.nanmax(points, axis=0) - np.nanmin(points, axis=0)).clip(np.finfo(float).tiny)
        distances = values - np.nanmedian(values)
        shares = []
        for place in places[:_MOST_EXAMINED]:
            apart = np.nan_to_num(np.sum((scaled - scaled[place]) ** 2, axis=1) + 0 * values, nan=np.inf)
            apart[place] = np.inf
            shares.append(distances[apart.argmin()] / distances[place])
        return bool(np.median(shares) > _SHARED or np.isnan(points[places]).any(axis=1).all())

    refuse_far_outcome("y", values, have_neighbours)


def _with_coordinates(points: Floats, label: str, n_dimensions: int | None) -> Floats:
    if points.shape[1] not in ((n_dimensions,) if n_dimensions else (1, 2, 3)):
        raise InputError(f"{label} must have {n_dimensions or '1 to 3'} coordinates, but has {points.shape[1]}.")
    return points


def per_axis(bandwidth: Any, n_dimensions: int, axis: TimeAxis | None = None) -> Floats:
    bandwidth = as_option(bandwidth)
    given = [bandwidth] if is_single(bandwidth) else list(bandwidth)
    widths = np.array([positive((axis or TimeAxis()).span(width), "bandwidth") for width in given])
    if len(widths) not in (1, n_dimensions):
        raise InputError(
            Option("bandwidth"), f" must be one number, or one for each of the {n_dimensions} coordinates."
        )
    return np.resize(widths, n_dimensions)
