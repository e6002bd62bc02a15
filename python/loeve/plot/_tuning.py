"""The plot of any fit's tuning."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._tuning import tuning_of
from ._axes import COLOURS, legend, prepared


def tuning(fit: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how each setting that any estimator tried fared, with a dashed line at the one that it took."""
    curves = tuning_of(fit)
    lines = []
    ax = prepared(ax, curves.x_label, curves.y_label)
    for trace, colour in zip(curves.traces, COLOURS, strict=False):
        lines += ax.plot(trace.x, trace.y, "o-", color=colour, markersize=3, linewidth=1)
        if not np.isnan(trace.chosen):
            ax.axvline(trace.chosen, color=colour, linestyle="--", linewidth=0.8)
    if curves.is_logarithmic:
        ax.set_xscale("log")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(lines) > 1:
        legend(ax, lines, [trace.label for trace in curves.traces])
    return ax
