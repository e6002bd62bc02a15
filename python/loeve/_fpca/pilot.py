"""A sample of subjects that is drawn by a hash of their data, so that neither ids, units nor partitions affect it."""

from dataclasses import replace

import numpy as np

from .._checks import Integers
from .parts import Part


def _chosen(part: Part, share: float) -> Integers:
    keys, has_data = np.zeros(len(part.ids)), np.zeros(len(part.ids), bool)
    for column in part.columns:
        rows, (centre, scale) = column.rows, column.standardisation
        own = np.flatnonzero(np.diff(rows.offsets))
        has_data[own] = True
        for places, factor in ((rows.offsets[own], 997), (rows.offsets[own + 1] - 1, 571)):
            sizes = np.minimum(np.abs(rows.value[places] - centre) / scale, 1e3)
            keys[own] += factor * (sizes + np.e * column.domain.to_unit(rows.time[places]))
    return np.flatnonzero(has_data & (keys % 1 < share))


def n_drawn(part: Part, share: float) -> int:
    return len(_chosen(part, share))


def drawn(part: Part, share: float) -> Part:
    sample = part.subjects(_chosen(part, share))
    return replace(sample, ids=np.zeros(len(sample.ids), bool), keeps_rows=True)
