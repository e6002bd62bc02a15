"""What the plots share: axes, colours, times, and labels in which the user's text stays text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from matplotlib import dates, pyplot
from matplotlib.axes import Axes

from .._base.checks import Floats
from .._base.messages import InputError, InputTypeError
from .._data.curve_data import CurveData
from .._data.domain import Domain
from .._data.per_subject import Factor, only, per_subject
from .._data.times import TimeAxis
from .._data.zones import zone_of
from .._fits.bootstrap import MarkerDraws
from .._model.model import Marker

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
BLUE = COLOURS[0]
RED = COLOURS[1]
GREY = "#777777"
MANY_POINTS = 3000  # past which a vector file would be large
Fit = TypeVar("Fit")


def checked(fit: Any, kind: type[Fit]) -> Fit:
    if not isinstance(fit, kind):
        raise InputTypeError(f"This plot takes a {kind.__name__}, not a {type(fit).__name__}.")
    return fit


def prepared(ax: Axes | None, x: str, y: str) -> Axes:
    if ax is None:
        ax = pyplot.subplots(figsize=(5.5, 3.8), layout="constrained")[1]
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any], title: str | None = None) -> None:
    # The labels are set afterwards, since matplotlib would skip one that starts with an underscore.
    box = ax.legend(
        handles,
        ["label"] * len(handles),
        title=title,
        fontsize="small",
        title_fontsize="small",
        framealpha=0.85,
        edgecolor="none",
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=str(label), parse_math=False)
    box.get_title().set_parse_math(False)


def zero_line(ax: Axes) -> None:
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)


def band(ax: Axes, x: Any, value: Floats, lower: Floats, upper: Floats, colour: str = BLUE) -> Any:
    ax.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0)
    return ax.plot(x, value, color=colour)[0]


@dataclass(frozen=True)
class Clock:
    """Places times on an axis."""

    axis: TimeAxis
    name: str

    @property
    def label(self) -> str:
        return self.name + " (days)" * (self.axis.kind == "duration")

    def places(self, times: Floats) -> Floats:
        is_dated = self.axis.kind in ("date", "instant")
        return times + dates.date2num(np.datetime64(self.axis.origin, "D")) if is_dated else times

    def span(self, domain: Domain, count: int = 201) -> tuple[Any, Floats]:
        """Return even times in the user's kind, and their places."""
        times = np.linspace(domain.shown[0], domain.shown[1], count)
        return self.axis.restore(times), self.places(times)

    def mark(self, *axes: Any) -> None:
        for axis in axes if self.axis.kind in ("date", "instant") else ():
            zone = zone_of(self.axis.zone)
            axis.axis_date(zone)
            locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)
            axis.set_major_locator(locator)
            locator.intervald[dates.DAILY] = [1, 7, 14]  # others would put the 29th or 31st beside the 1st
            axis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))

    def axes(self, ax: Axes | None, y: str) -> Axes:
        ax = prepared(ax, self.label, y)
        self.mark(ax.xaxis)
        return ax

    def square(self, ax: Axes | None) -> Axes:
        ax = prepared(ax, self.label, self.label)
        self.mark(ax.xaxis, ax.yaxis)
        return ax


def span(marker: Marker | MarkerDraws) -> tuple[Clock, Any, Any]:
    """Return the marker's clock, and even times on its domain with their places."""
    clock = Clock(marker.domain.axis, marker.names.time)
    return clock, *clock.span(marker.domain, 401)


def groups(by: Any, curves: CurveData) -> tuple[str | None, list[str], Any]:
    """Return the grouping's name, its levels, and each subject's place among them."""
    if by is None:
        return None, [], np.zeros(len(curves), int)
    named = per_subject(by, curves, "by")
    values = only(named, "by")
    if isinstance(values, Factor):
        levels = [str(level) for level in values.levels]
        places = values.codes
    else:
        distinct, places = np.unique(values, return_inverse=True)
        levels = [f"{level:g}" for level in distinct]
    if len(levels) > len(COLOURS):
        raise InputError(f"by has {len(levels)} different values, and a plot can tell {len(COLOURS)} apart.")
    name = next(iter(named))
    return None if name == "by" else name, levels, places
