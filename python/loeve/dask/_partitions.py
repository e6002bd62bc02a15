"""Shards that live on Dask's workers, and sums over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from .._base.checks import Floats, Integers
from .._data.ranked import Ranked, kept_ranks
from .._estimation.shards import Shard, Total

try:
    import dask
    from dask.sizeof import sizeof as sizeof
except ImportError:
    raise ImportError('loeve.dask needs Dask. Install loeve with the extra "[dask]".') from None

_FAN_IN = 16
_BITS = 8  # of a float, that one pass finds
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

    def ranked(self, function: Callable[..., Floats], *arguments: Any) -> Ranked:
        """Find them exactly, a few bits a pass, from counts alone."""
        keys = self.map(_sorted_keys, function, arguments)
        n = keys.total(len)
        ranks = kept_ranks(n)
        found = np.zeros(len(ranks), np.uint64)
        digits = np.arange(1, 2**_BITS, dtype=np.uint64)
        for shift in range(64 - _BITS, -1, -_BITS):
            prefixes, which = np.unique(found, return_inverse=True)
            n_below = keys.total(_count_below, prefixes, digits << np.uint64(shift))[which]
            found += np.sum(n_below <= ranks[:, None], axis=1).astype(np.uint64) << np.uint64(shift)
        return Ranked(n, np.where(found & _SIGN, found ^ _SIGN, ~found).view(float))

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


def _sorted_keys(shard: Shard, function: Callable[..., Floats], arguments: tuple[Any, ...]) -> Any:
    """Return whole numbers that sort as the floats do."""
    raw = np.ascontiguousarray(function(shard, *arguments)).view(np.uint64)
    return np.sort(np.where(raw & _SIGN, ~raw, raw | _SIGN))


def _count_below(keys: Any, prefixes: Any, digits: Any) -> Integers:
    return np.searchsorted(keys, prefixes[:, None] + digits)


@sizeof.register(Shard)
def _size_of_shard(shard: Shard) -> int:
    """Workers spill to disk by this."""
    rows = (marker.rows for marker in shard.markers)
    arrays = [array for own in rows for array in (own.offsets, own.time, own.value, *own.columns.values())]
    return sum(map(sizeof, (shard.ids, shard.covariates, *arrays)))
