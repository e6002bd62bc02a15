"""Plots of a fit with several curves for each subject."""

from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes

from .._multilevel.result import MultilevelFPCA, split_of
from ._axes import COLOURS, band, legend, span, zero_line

_MOST_COMPONENTS = 4


def icc(fit: MultilevelFPCA, *, ax: Axes | None = None) -> Axes:
    """Draw the share of the curves' variance that lies between subjects, over time."""
    clock, t, x = span(split_of(fit).model.marker())
    ax = clock.axes(ax, "share between subjects")
    ax.plot(x, fit.icc(t), color=COLOURS[0], linewidth=2)
    ax.set_ylim(0, 1.02)
    return ax


def overview_of_levels(fit: MultilevelFPCA) -> Any:
    marker = split_of(fit).model.marker()
    clock, t, x = span(marker)
    figure, axes = pyplot.subplots(2, 2, figsize=(9, 7), layout="constrained")
    mean = fit.mean_band(t)
    band(clock.axes(axes[0, 0], marker.name), x, mean.value, mean.lower, mean.upper)
    axes[0, 0].set_title("Mean")
    icc(fit, ax=axes[0, 1]).set_title("Intraclass correlation")
    for ax, level, title in zip(axes[1], (fit.between, fit.within), ("Between", "Within"), strict=True):
        functions = level.eigenfunctions(t).T[:_MOST_COMPONENTS]
        clock.axes(ax, "eigenfunction").set_title(f"{title} subjects")
        lines = [ax.plot(x, function, color=colour)[0] for function, colour in zip(functions, COLOURS, strict=False)]
        legend(ax, lines, [f"pc{k + 1} ({level.variance_explained[k]:.0%})" for k in range(len(lines))])
        zero_line(ax)
    figure.suptitle(f"{marker.name}: {fit.n_curves} curves of {fit.n_subjects} subjects", parse_math=False)
    return figure
