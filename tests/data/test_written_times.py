"""Times as people write them are read where there is one reading, and refused where there are two."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loeve
from loeve import Curves


def read(times):
    """Each row is a subject of its own, so the rows keep their order."""
    return Curves(np.arange(len(times)), times, np.ones(len(times))).to_dict()["time"]


DAYS = np.array(["2020-01-22", "2024-11-02"], "M8[D]")


@pytest.mark.parametrize(
    "times",
    [
        [20200122, 20241102],
        [20200122.0, 20241102.0],
        ["20200122", "20241102"],
        ["2020/01/22", "2024/11/02"],
        ["2020.1.22", "2024.11.2"],
        ["22 Jan 2020", "2 Nov 2024"],
        ["22JAN2020", "02NOV2024"],
        ["22-Jan-20", "02-Nov-24"],
        ["January 22, 2020", "November 2, 2024"],
        ["1/22/20", "11/2/24"],
        ["01/22/2020", "11/02/2024"],
        ["22/01/2020", "02/11/2024"],
        ["22.01.2020", " 02.11.2024 "],
        ["1/22/2020 12:00 AM", "11/2/2024 0:00"],
        pd.PeriodIndex(DAYS, freq="D"),
    ],
    ids=lambda times: repr(times[0]),
)
def test_dates(times):
    assert np.array_equal(read(times), DAYS)


@given(
    st.lists(st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)), min_size=1),
    st.sampled_from(["%Y%m%d", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%m/%d/%Y", "%d.%m.%Y"]),
)
def test_any_dates_in_any_layout(dates, layout):
    dates = [*dates, dt.date(2020, 1, 22)]  # which shows the order of day and month
    assert read([date.strftime(layout) for date in dates]).tolist() == dates


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        (["0:14:16", "26:00:00.5"], [856, 93600.5]),
        (["09:30", "1:15 PM"], [34200, 47700]),
        (["1 days 00:00:01", "2 days"], [86401, 172800]),
        ([dt.time(0, 14, 16), dt.time(23, 59)], [856, 86340]),
    ],
)
def test_clocks_and_times_of_day_are_durations(times, seconds):
    assert (read(times) / np.timedelta64(1, "s")).tolist() == seconds


def test_a_month_is_its_first_day():
    months = pd.period_range("2024-01", periods=3, freq="M")
    for times in (months, months.astype(str), ["Jan 2024", "Feb 2024", "Mar 2024"], [202401, 202402, 202403]):
        assert Curves([1, 1, 1], times, [1, 2, 3])._data.rows.time.tolist() == [0, 31, 60]


def test_three_centuries_of_nanoseconds_do_not_wrap_around():
    times = np.array(["1700-01-01", "2008-01-01"], "M8[ns]")
    assert np.array_equal(read(times), times)
    assert Curves([1, 1], times, [1, 2])._data.rows.time[1] == (dt.date(2008, 1, 1) - dt.date(1700, 1, 1)).days


@pytest.mark.parametrize(
    "times", [np.arange(20_200_000, 20_210_000, 7), 1_700_000_000 + 3601 * np.arange(99), np.arange(1990, 2020)]
)
def test_numbers_that_are_no_dates_stay_numbers(times):
    assert read(times).dtype == times.dtype and np.array_equal(read(times), times)


@pytest.mark.parametrize(
    ("times", "row", "message"),
    [
        (["03/04/2026", "05/04/2026"], 0, "could be 2026-03-04 or 2026-04-03"),
        (["01/22/2020", "01/23/2020", "22/01/2020"], 2, "another order than in other rows"),
        (["1/22/20", "1/22/21", "5/30/68", "5/30/69"], 2, "century is not known"),
        (["0:14", "45:10"], 1, "could be hours or minutes"),
        (["2 Nov 2024", "31 Nov 2024"], 1, "not a date"),
        ([20221201, 20221202, 20221203, 20221204, 20221205, 20221232], 5, "no date, among dates such as 20221201"),
    ],
)
def test_two_readings_or_none_are_refused(times, row, message):
    with pytest.raises(loeve.InputError, match=message) as caught:
        read(times)
    assert (caught.value.row, caught.value.column) == (row, "time")


def test_a_fit_to_digits_is_the_fit_to_their_dates(sample):
    dates = np.datetime64("2022-10-01") + (200 * sample.time).astype(int)
    digits = pd.DatetimeIndex(dates).strftime("%Y%m%d").astype(int).to_numpy()
    by_digits, by_dates = (loeve.fpca(Curves(sample.id, times, sample.value)) for times in (digits, dates))
    assert np.array_equal(by_digits.mean([20221231, 20230101]), by_dates.mean(["2022-12-31", "2023-01-01"]))
