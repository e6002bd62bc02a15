"""A sample of subjects that is drawn by a hash of their data, so that neither ids, units nor partitions affect it."""

from dataclasses import replace

import numpy as np

from .._base.checks import Integers
from .._estimation.shards import Shard


def _chosen(shard: Shard, share: float) -> Integers:
    keys = np.zeros(len(shard.ids))
    has_data = np.zeros(len(shard.ids), bool)
    for marker in shard.markers:
        rows = marker.rows
        centre, scale = marker.standardisation
        own = np.flatnonzero(np.diff(rows.offsets))
        has_data[own] = True
        for places, factor in ((rows.offsets[own], 997), (rows.offsets[own + 1] - 1, 571)):
            sizes = np.minimum(np.abs(rows.value[places] - centre) / scale, 1e3)
            keys[own] += factor * (sizes + np.e * marker.domain.to_unit(rows.time[places]))
    return np.flatnonzero(has_data & (keys % 1 < share))


def n_drawn(shard: Shard, share: float) -> int:
    return len(_chosen(shard, share))


def drawn(shard: Shard, share: float) -> Shard:
    sample = shard.subjects(_chosen(shard, share))
    return replace(sample, ids=np.zeros(len(sample.ids), bool), keeps_rows=True)
