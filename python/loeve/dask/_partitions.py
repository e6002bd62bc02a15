"""Shards that live on Dask's workers, and sums over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._estimation.shards import Shard, Total, ranks_at

try:
    import dask
    from dask.sizeof import sizeof as sizeof
except ImportError:
    raise ImportError('loeve.dask needs Dask. Install loeve with the extra "[dask]".') from None

_FAN_IN = 16
_DIGITS = (13, 13, 13, 13, 12)  # bits of a float, from the highest
_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True)
class Partitions:
    """Each partition's object, as a `dask.delayed`. A worker's loss costs only the time to make its objects again."""

    objects: tuple[Any, ...]

    @staticmethod
    def of(frame: Any) -> "Partitions":
        return Partitions(tuple(frame.to_delayed()))

    def total(self, function: Callable[..., Total], *arguments: Any) -> Total:
        terms = self._lazy(function, arguments)
        while len(terms) > 1:
            groups = (terms[first : first + _FAN_IN] for first in range(0, len(terms), _FAN_IN))
            terms = tuple(dask.delayed(_sum)(*group) for group in groups)
        return terms[0].compute()

    def each(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
        return dask.compute(*self._lazy(function, arguments))

    def map(self, function: Callable[..., Any], *arguments: Any) -> "Partitions":
        mapped = self._lazy(function, arguments)
        is_costless = function is Shard.standardised  # so its results are not worth keeping
        return Partitions(mapped if is_costless else dask.persist(*mapped))

    def beside(self, others: Sequence["Partitions"]) -> "Partitions":
        groups = zip(self.objects, *(other.objects for other in others), strict=True)
        return Partitions(tuple(dask.delayed(Shard.beside, pure=False)(*group) for group in groups))

    def quantiles(self, shares: Sequence[float]) -> Floats:
        """Find them exactly, a few bits a pass, from counts alone."""
        bits_found = np.zeros(len(shares), np.uint64)
        ranks = None
        known = 0
        for bits in _DIGITS:
            prefixes, which = np.unique(bits_found, return_inverse=True)
            totals = np.cumsum(self.total(_count_digits, prefixes, known, bits), axis=1)[which]
            ranks = np.array(ranks_at(shares, totals[0, -1])) if ranks is None else ranks
            is_below = totals <= ranks[:, None]
            ranks -= np.max(totals * is_below, axis=1)
            bits_found = (bits_found << np.uint64(bits)) + is_below.sum(axis=1).astype(np.uint64)
            known = known + bits
        return np.where(bits_found & _SIGN, bits_found ^ _SIGN, ~bits_found).view(float)

    def _lazy(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        # One task holds the arguments, so that each worker fetches them once. A partial keeps them in one piece.
        shared = dask.delayed(partial(_bound, function, arguments), pure=False)()
        return tuple(dask.delayed(_apply, pure=False)(shared, each) for each in self.objects)


def _bound(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return function, arguments


def _apply(call: tuple[Any, ...], each: Any) -> Any:
    return call[0](each, *call[1])


def _sum(*terms: Any) -> Any:
    return reduce(_add, terms)


def _add(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        return {name: _add(first[name], second[name]) for name in first}
    if isinstance(first, list):
        return [_add(*pair) for pair in zip(first, second, strict=True)]
    if isinstance(first, set):
        return first | second
    return first.merge(second) if hasattr(first, "merge") else first + second


def _count_digits(shard: Shard, prefixes: Any, known: int, bits: int) -> Any:
    raw = np.ascontiguousarray(shard.screened).view(np.uint64)
    keys = np.where(raw & _SIGN, ~raw, raw | _SIGN) >> np.uint64(64 - known - bits)  # which sort as the floats do
    heads = keys >> np.uint64(bits)
    digits = (keys & np.uint64(2**bits - 1)).astype(np.int64)
    return np.array([np.bincount(digits[heads == prefix], minlength=2**bits) for prefix in prefixes])


@sizeof.register(Shard)
def _size_of_shard(shard: Shard) -> int:
    """Workers spill to disk by this."""
    rows = (marker.rows for marker in shard.markers)
    arrays = [array for own in rows for array in (own.offsets, own.time, own.value, *own.columns.values())]
    return sum(map(sizeof, (shard.ids, shard.covariates, *arrays)))
