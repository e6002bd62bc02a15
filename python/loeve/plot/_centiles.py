"""A growth chart."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._base.messages import InputError
from .._data.curves import Curves
from .._fits.fit import model_of
from .._fits.fpca import FPCA
from .._model.reference_ranges import as_shares
from . import _data
from ._axes import checked, span


def centiles(
    fit: FPCA,
    q: Any = (3, 10, 25, 50, 75, 90, 97),
    curves: Curves | None = None,
    *,
    covariates: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the centiles of one measurement, for one setting of any covariates, over the visits of `curves`."""
    marker = model_of(checked(fit, FPCA)).marker()
    clock, t, x = span(marker)
    lines = fit.centiles(t, q, covariates)
    if lines.size != len(t) * lines.shape[-1]:
        raise InputError("A plot of centiles takes one setting of the covariates.")
    ax = clock.axes(ax if curves is None else _data.curves(curves, ax=ax), marker.name)
    for share, line in zip(as_shares(q), lines.reshape(len(t), -1).T, strict=True):
        ax.plot(x, line, color="black", linewidth=1.6 if np.isclose(share, 0.5) else 0.7)
        ax.annotate(f"{100 * share:g}", (x[-1], line[-1]), (2, 0), textcoords="offset points", va="center", fontsize=7)
    return ax
