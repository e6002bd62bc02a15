"""Dates and clock times as people write them. A column is read only if all of it has one reading."""

import datetime as dt
import re
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.messages import Api, Value
from .columns import Column, is_missing

MONTH_FIRST, DAY_FIRST, YEAR_FIRST = ORDERS = ("month first", "day first", "year first")
# strptime's format for each shape of a date, in which Y is four digits, n one or two, and b a word.
_FORMATS = {
    "Ynn": "%Y %m %d",
    "Ybn": "%Y %b %d",
    "nbY": "%d %b %Y",
    "nbn": "%d %b %y",
    "bnY": "%b %d %Y",
    "bnn": "%b %d %y",
    "bY": "%b %Y",
    "Yb": "%Y %b",
    "Yn": "%Y %m",
    "nY": "%m %Y",
}
_FORMATS_BY_ORDER = {
    MONTH_FIRST: _FORMATS | {"nnY": "%m %d %Y", "nnn": "%m %d %y"},
    DAY_FIRST: _FORMATS | {"nnY": "%d %m %Y", "nnn": "%d %m %y"},
    YEAR_FIRST: _FORMATS | {"nnn": "%y %m %d"},
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{8}T")
_FIELD = re.compile(r"[0-9]+|[^\W\d]+")
_MONTH = re.compile(r"\d{4}[-/]\d\d|\d\d?[-/]\d{4}")  # and not 2024,5 or the quarter 2024-1
_PADDED = re.compile(r"\d\d[-/]\d\d[-/]\d\d")  # as dates that start with a two-digit year always are
_DAYS = re.compile(r"(-?\d+) days?")
_CLOCK = re.compile(
    r"(?P<date>.*?)[ T,+]*(?<![\d:.])(?P<hours>\d+)(?P<rest>:\d\d(?P<seconds>:\d\d(\.\d+)?)?) ?"
    r"(?P<half>[AaPp][Mm])? ?(?P<zone>Z|UTC|GMT|[-+]\d\d:?(\d\d)?)?"
)
_MOST_YEARS_APART = 50  # of two-digit years, which strptime puts between 1969 and 2068

# Whole numbers with this many digits may be yyyymm, yyyymmdd, or that with hours, minutes and seconds.
_DIGITS = (6, 8, 10, 12, 14)
_YEARS = range(1900, 2200)
_SAMPLED_NUMBERS = 200
# By chance, 4% of eight-digit numbers are dates, and 12% of six-digit ones. At this share the others are typing errors.
_MOSTLY_DATES = 0.8


def looks_written(cell: Any) -> bool:
    if not isinstance(cell, str):
        return False
    date = _date_part(cell)
    return bool(_CLOCK.fullmatch(cell.strip()) or _DAYS.fullmatch(date) or _shape(date) in _FORMATS_BY_ORDER[DAY_FIRST])


def date_parts(cells: list[Any]) -> set[str]:
    """Return the distinct dates of written cells, without their clocks, unless they are ISO dates."""
    texts = (cell.strip() for cell in cells if isinstance(cell, str) and not is_missing(cell))
    return {_date_part(text) for text in texts if not _ISO_DATE.match(text)}


def parse_written(column: Column) -> list[Any]:
    """Return a column's distinct cells with datetimes and timedeltas in place of text."""
    cells = column.cells.tolist()
    dates = _read_dates(column, date_parts(cells) | column.other_dates)
    parsed = []
    for index, cell in enumerate(cells):
        try:
            parsed.append(_parse(cell.strip(), dates) if isinstance(cell, str) and not is_missing(cell) else cell)
        except _UnknownUnit:
            column.refuse(index, "which could be hours or minutes. Write hours, minutes and seconds, as in 0:25:30.")
        except (ValueError, OverflowError):
            parsed.append(cell)  # which is refused as no date
    return parsed


class _UnknownUnit(Exception):
    pass


def _date_part(text: str) -> str:
    clock = _CLOCK.fullmatch(text.strip())
    return clock["date"] if clock else text.strip()


def _shape(date: str) -> str:
    fields = _FIELD.findall(date)
    shape = "".join({1: "n", 2: "n", 4: "Y"}.get(len(field), "?") if field.isdigit() else "b" for field in fields)
    return "?" if shape in ("Yn", "nY") and not _MONTH.fullmatch(date) else shape


def _read_dates(column: Column, texts: set[str]) -> dict[str, dt.datetime | None]:
    """Return each date under the one order of day, month and year that reads the most of them."""

    @cache
    def parsed(text: str, layout: str | None) -> dt.datetime | None:
        fields = [field if field.isdigit() else field[:3] for field in _FIELD.findall(text)]
        try:
            return dt.datetime.strptime(" ".join(fields), layout) if layout else None
        except ValueError:
            return None

    def refuse(text: str, *problem: Any) -> None:
        cells = column.cells.tolist()
        index = next(i for i, cell in enumerate(cells) if isinstance(cell, str) and _date_part(cell) == text)
        column.refuse(index, *problem, " Convert the column first, with ", Api.PARSE_DATES, ".")

    shapes = {text: _shape(text) for text in sorted(texts)}
    short_years = [text for text, shape in shapes.items() if "Y" not in shape]
    orders = ORDERS if all(map(_PADDED.fullmatch, short_years)) else (MONTH_FIRST, DAY_FIRST)
    readings = [{text: parsed(text, _FORMATS_BY_ORDER[order].get(shapes[text])) for text in shapes} for order in orders]
    counts = [sum(map(bool, reading.values())) for reading in readings]
    best, *rivals = (reading for reading, count in zip(readings, counts, strict=True) if count == max(counts))
    for text, date in best.items():
        if date is None and any(reading[text] for reading in readings):
            refuse(text, "whose day and month are in another order than in other rows.")
    for text, date in best.items():
        for rival in rivals:
            if date and rival[text] and rival[text] != date:
                refuse(text, "which could be ", Value(date), " or ", Value(rival[text]), ". No row shows which.")
    years = {text: date.year for text, date in best.items() if date and "Y" not in shapes[text]}
    if years and max(years.values()) - min(years.values()) > _MOST_YEARS_APART:
        refuse(max(years, key=years.__getitem__), "whose century is not known.")
    return best


def _parse(text: str, dates: dict[str, dt.datetime | None]) -> dt.datetime | dt.timedelta:
    clock = _CLOCK.fullmatch(text)
    if _ISO_DATE.match(text):
        try:
            return dt.datetime.fromisoformat(text)
        except ValueError:
            if clock is None:
                raise
    date = clock["date"] if clock else text
    since_midnight, zone = _parse_clock(clock) if clock else (dt.timedelta(), None)
    days = _DAYS.fullmatch(date)
    if clock and date in ("", "-") and zone is None:
        return -since_midnight if date else since_midnight
    if days and zone is None:
        return dt.timedelta(int(days[1])) + since_midnight
    midnight = dt.datetime.fromisoformat(date) if _ISO_DATE.match(date) else dates[date]
    if midnight is None or since_midnight > dt.timedelta(1):
        raise ValueError(text)
    return (midnight + since_midnight).replace(tzinfo=zone)


def _parse_clock(clock: re.Match[str]) -> tuple[dt.timedelta, dt.tzinfo | None]:
    """The hours may pass 24, as a stopwatch's do."""
    hours = int(clock["hours"])
    if hours > 24 and not clock["seconds"]:
        raise _UnknownUnit
    if clock["half"]:
        hours = dt.datetime.strptime(f"{hours} {clock['half']}", "%I %p").hour
    zone = "Z" if clock["zone"] in ("UTC", "GMT") else clock["zone"] or ""
    rest = dt.time.fromisoformat(f"00{clock['rest']}{zone}")
    span = dt.timedelta(hours=hours, minutes=rest.minute, seconds=rest.second, microseconds=rest.microsecond)
    return span, rest.tzinfo


def date_digits(numbers: Floats) -> int:
    """Return how many digits the numbers have if they are dates, such as 20221231, and else 0."""
    sample = numbers[:: len(numbers) // _SAMPLED_NUMBERS + 1]
    sample = sample[np.isfinite(sample)]
    if not len(sample):
        sample = numbers[np.isfinite(numbers)]
    n_digits = len(f"{np.median(sample):.0f}") if len(sample) else 0
    if n_digits not in _DIGITS or np.mean(np.isnat(_from_digits(sample, n_digits))) > 1 - _MOSTLY_DATES:
        return 0
    return n_digits


def parse_digits(column: Column, numbers: Floats) -> NDArray[Any] | None:
    """Return such numbers as datetime64 for each row, or None if they are plain numbers."""
    n_digits = date_digits(numbers)
    if not n_digits:
        return None
    distinct, places = np.unique(numbers, return_inverse=True)
    moments = _from_digits(distinct, n_digits)
    is_no_date = np.isnat(moments) & ~np.isnan(distinct)
    if is_no_date.any():
        row = int(np.argmax(is_no_date[places]))
        example = Value(int(distinct[~np.isnat(moments)][0]))
        problem = "which is no date, among dates such as ", example, ". Correct it, or if they are all plain numbers, "
        column.refuse(row if column.codes is None else column.codes[row], *problem, "subtract the least from each.")
    return moments[places]


def _from_digits(numbers: Floats, n_digits: int) -> NDArray[Any]:
    """Return NaT for a number that is no date."""
    is_whole = (numbers % 1 == 0) & (np.abs(numbers) < 10.0**n_digits)
    digits = np.where(is_whole, numbers, 0).astype(np.int64) * 10 ** (14 - n_digits) + 10**6 * (n_digits == 6)
    days, clock = np.divmod(digits, 10**6)
    hours = clock // 10**4
    minutes = clock // 100 % 100
    seconds = clock % 100
    distinct, places = np.unique(days, return_inverse=True)
    midnights = np.array([_day(day) for day in distinct.tolist()], "M8[s]")[places]
    moments = midnights + (3600 * hours + 60 * minutes + seconds).astype("m8[s]")
    is_clock = (hours < 24) & (minutes < 60) & (seconds < 60) | (clock == 24 * 10**4)
    return np.where(is_clock, moments, np.datetime64("NaT"))


def _day(digits: int) -> dt.date | None:
    try:
        return dt.date.fromisoformat(str(digits)) if digits // 10**4 in _YEARS else None
    except ValueError:
        return None
