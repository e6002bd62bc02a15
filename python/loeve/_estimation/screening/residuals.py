"""Rows with their residuals from a rough mean, and their displacements from their neighbours."""

import numpy as np

from ..._base.checks import Floats, Integers
from ..._data.domain import Domain
from ..._data.ranked import Ranked, Spread
from ..._model.screening import Limits, displacements, follows_own_row
from ..._model.splines import Splines
from ..shards import Shard, Shards
from .company import Company, count_by_bin

_FENCE = 8  # interquartile ranges. The rough mean goes without the values beyond.
_MOST_INTERVALS = 22
_ROWS_PER_INTERVAL = 40
_FLATNESS = 1e-3  # a penalty on the rough mean's slopes, in rows, which holds it where there are none


def rough_mean(shards: Shards, domain: Domain, times: Ranked, spread: Spread) -> Limits:
    """Return least-squares splines, with knots halfway between even spacing and the times' quantiles."""
    shares = np.linspace(0, 1, min(times.n // _ROWS_PER_INTERVAL + 2, _MOST_INTERVALS) + 1)
    breaks = (shares + domain.to_unit(times.quantiles(shares))) / 2
    splines = Splines(np.r_[np.zeros(4), breaks[1:-1], np.ones(4)], 3)
    products = shards.total(_spline_products, splines, spread)
    slopes = np.diff(np.eye(splines.size), axis=0)
    mean = np.linalg.solve(products[:-1, :-1] + _FLATNESS * slopes.T @ slopes, products[:-1, -1])
    return Limits(splines, spread.centre + spread.iqr * mean)


def _spline_products(shard: Shard, splines: Splines, spread: Spread) -> Floats:
    is_near = np.abs(shard.marker.rows.value - spread.centre) <= _FENCE * spread.iqr
    shard = shard if is_near.all() else shard.where(is_near)
    return shard.standardised((spread.centre, spread.iqr)).start_sums(0, splines.knots, False)["all"]


def with_residuals(shard: Shard, limits: Limits, skips_ties: bool) -> Shard:
    """With `skips_ties`, a value that a neighbour shares has no size. Or any that is not 0 could be far from most."""
    rows = shard.marker.rows
    shard = shard.carrying(residual=limits.residuals(rows, shard.marker.domain).value)
    if not skips_ties:
        return shard
    is_tied = follows_own_row(rows) & (np.diff(rows.value, prepend=np.nan) == 0)
    is_tied[:-1] |= is_tied[1:]
    return shard.carrying(is_untied=~is_tied)


def with_displacements(shard: Shard) -> Shard:
    return shard.carrying(displacement=displacements(shard.marker.rows.showing("residual"), shard.n_threads))


def sizes_of(shard: Shard, column: str) -> Floats:
    columns = shard.marker.rows.columns
    return np.abs(columns[column][columns.get("is_untied", slice(None))])


def step_sizes(shard: Shard) -> Floats:
    rows = shard.marker.rows
    return np.abs(np.diff(rows.columns["residual"])[follows_own_row(rows)[1:]])


def company_of(shard: Shard, column: str, lowest: float, highest: float = np.inf) -> Company:
    """Of the rows whose size in that column lies between the bounds."""
    rows = shard.marker.rows
    sizes = np.abs(rows.columns[column])
    places = np.flatnonzero((sizes > lowest) & (sizes <= highest))
    u = shard.marker.domain.to_unit(rows.time[places])
    return Company.of(rows.showing("residual"), places, rows.columns[column][places], u)


def rows_by_bin(shard: Shard) -> Integers:
    return count_by_bin(shard.marker.domain.to_unit(shard.marker.rows.time))
