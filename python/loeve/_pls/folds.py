"""The folds that cross-validate PLS."""

from typing import Any

import numpy as np

from .._base.checks import Integers, whole_number
from .._base.messages import InputError, Option
from .data import Data
from .dependence import Runs, row_labels
from .rows import Fold

_FORWARD_BLOCKS = 10


def make_folds(folds: Any, groups: Any, data: Data, runs: Runs, is_dependent: bool) -> list[Fold]:
    n = data.n
    if isinstance(folds, str) and folds not in ("loo", "forward"):
        raise InputError(
            Option("folds"), f' must be a number, "loo", "forward", labels or (train, test) pairs, not {folds!r}.'
        )
    if hasattr(folds, "get_n_splits"):
        return _own_folds(folds.split(data.x, data.y[:, 0], groups), n)
    if not np.isscalar(folds) and folds is not None:
        if groups is not None:
            raise InputError("Give either your own folds or groups, not both.")
        return _own_folds(folds, n)

    # Rows are dealt in units: each group, or each row. Dependent ones go in the order of time. Independent ones go in
    # the order of y, which spreads its range over the folds and makes the order of the rows irrelevant.
    is_in_time = is_dependent or folds == "forward"
    order = runs.in_order(np.arange(n)) if is_in_time else _by_response(data)
    if data.weights is not None:
        order = order[data.weights[order] > 0]
    unit = np.arange(len(order))
    if groups is not None:
        _, first, group = np.unique(row_labels(groups, "groups", n)[order], return_index=True, return_inverse=True)
        unit = np.argsort(np.argsort(first))[group]
    n_units = int(unit.max()) + 1
    wanted = n_units if folds == "loo" else _FORWARD_BLOCKS if folds == "forward" else whole_number(folds, "folds", 2)
    count = min(wanted, n_units)
    if count < 2 or data.n_used < 3:
        raise InputError(
            "Cross-validation needs three rows and two groups or more. Give ",
            Option("n_components"),
            "= to fit without it.",
        )
    blocks = _split(order, unit * count // n_units if is_in_time else unit % count)
    if folds == "forward":
        return [Fold(blocks[k], np.concatenate(blocks[:k])) for k in range(count // 3 or 1, count)]
    return [Fold(block) for block in blocks]


def _by_response(data: Data) -> Integers:
    y = data.y[:, 0]
    order = np.argsort(y)
    if (np.diff(y[order]) == 0).any():
        with np.errstate(all="ignore"):
            order = np.lexsort((data.x.sum(axis=1, dtype=float), y))
    return order


def _split(rows: Integers, labels: Integers) -> list[Integers]:
    compact = labels.astype(np.min_scalar_type(labels.max()))  # small integers sort in linear time
    return [
        np.sort(block)
        for block in np.split(rows[np.argsort(compact, kind="stable")], np.cumsum(np.bincount(labels))[:-1])
    ]


def _own_folds(folds: Any, n: int) -> list[Fold]:
    items = folds if hasattr(folds, "shape") else list(folds)
    if hasattr(folds, "shape") or not (items and isinstance(items[0], tuple | list)):
        labels = row_labels(items, "folds", n)
        if not labels.any():
            raise InputError(Option("folds"), " has only one label, so no row is left to train on.")
        return [Fold(block) for block in _split(np.arange(n), labels)]
    pairs = [[np.asarray(rows) for rows in pair] for pair in items]
    for pair in pairs:
        if len(pair) != 2 or any(
            r.ndim != 1 or r.dtype.kind not in "iu" or not len(r) or r.min() < 0 or r.max() >= n for r in pair
        ):
            raise InputError(f"Each fold must be a pair (train, test) of the numbers of some of the {n} rows.")
    own = [(np.unique(test), np.unique(train)) for train, test in pairs]
    return [
        Fold(test, None if np.array_equal(np.setdiff1d(np.arange(n), test), train) else train) for test, train in own
    ]
