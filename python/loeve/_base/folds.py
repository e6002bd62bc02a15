"""Folds for cross-validation."""

import numpy as np

from .checks import Integers

N_FOLDS = 5


def dealt(order: Integers, n_folds: int = N_FOLDS) -> Integers:
    """Return each item's fold, when they are dealt like cards in this order.

    Each method orders by the data, so that neither labels nor the rows' order can affect a fit.
    """
    folds = np.empty(len(order), np.int64)
    folds[order] = np.arange(len(order)) % n_folds
    return folds
