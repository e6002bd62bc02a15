import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loeve import Curves


def table(curves):
    rows = curves._data.rows
    return list(zip(curves.ids[rows.subject].tolist(), rows.time.tolist(), rows.value.tolist(), strict=True))


FRAMES = {
    "dict": dict,
    "pandas": lambda columns: pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in columns.items()}),
    "pandas nullable": lambda columns: pd.DataFrame({name: pd.array(cells) for name, cells in columns.items()}),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-3, 3), st.floats(-9, 9)), min_size=1))
def test_rows_are_sorted_by_id_time_and_value(rows):
    assert table(Curves(*zip(*rows, strict=True))) == sorted(rows)


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_large_ids_stay_distinct_beside_empty_rows(frame):
    big = 2**60
    columns = {"who": [big + 1, big, None, big], "t": [1, 2, None, None], "y": [1.5, 2.5, None, 3.0]}
    curves = Curves.from_frame(frame(columns), id="who", time="t", value="y")
    assert table(curves) == [(big, 2, 2.5), (big + 1, 1, 1.5)]
    assert curves.n_dropped == 2


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize(
    ("times", "kind"),
    [
        ([dt.date(2020, 2, 28), dt.date(2020, 3, 1), None], "date"),
        (["2020-02-28", "2020-03-01", ""], "date"),
        ([dt.datetime(2020, 2, 28), dt.datetime(2020, 3, 1), None], "date"),
        ([dt.datetime(2020, 2, 28, tzinfo=dt.UTC), dt.datetime(2020, 3, 1, tzinfo=dt.UTC), None], "instant"),
        (["2020-02-28T01:00+01:00", "2020-03-01T00:00Z", None], "instant"),
        ([dt.timedelta(0), dt.timedelta(hours=48), None], "duration"),
    ],
)
def test_a_day_is_the_unit_of_dates_and_durations(frame, times, kind):
    curves = Curves.from_frame(frame({"i": ["a"] * 3, "t": times, "y": [1, 2, 3]}), id="i", time="t", value="y")
    assert table(curves) == [("a", 0, 1), ("a", 2, 2)]
    assert (curves._data.axis.kind, curves.n_dropped) == (kind, 1)


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 3],
        [1, pd.NA, Decimal(3)],
        ["1", " ", "3.0"],
        np.array(["1", "NA", "3"]),
        np.ma.array([1, 99, 3], mask=[0, 1, 0]),
        np.array([1, np.nan, 3], np.float32),
        pd.Series([1, None, 3], dtype="category"),
    ],
)
def test_missing_values_are_dropped_and_counted(values):
    curves = Curves([7, 8, 7], [0, 1, 2], values)
    assert table(curves) == [(7, 0, 1), (7, 2, 3)]
    assert (curves.ids.tolist(), curves.n_dropped, curves.n_observations) == ([7, 8], 1, 2)


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        (([1, None], [0, 1], [1, 2]), ValueError, "id is missing in row 1"),
        (([1.0, np.nan], [0, 1], [1, 2]), ValueError, "id is missing in row 1"),
        ((["a", " "], [0, 1], [1, 2]), ValueError, "id is missing in row 1"),
        (([1, 2], [0, 1], [1, -np.inf]), ValueError, "value has -inf in row 1"),
        (([1, 2], [np.inf, 1], [1, 2]), ValueError, "time has inf in row 0"),
        (([1, 2], [0, 1], [1]), ValueError, "time has 2, value has 1"),
        (([1, 2], [0, 1], ["1", "1,5"]), ValueError, "'1,5' in row 1"),
        (([1, 2], [0, 1], pd.Series([None, "<LOD"])), ValueError, "'<LOD' in row 1"),
        (([1, 2], [0, 1], ["1_0", "2"]), ValueError, "'1_0' in row 0"),
        (([1, 2], ["03/04/2026", "04/04/2026"], [1, 2]), ValueError, "'03/04/2026' in row 0"),
        (([1, 2], ["2026-04-03", "2026-02-30"], [1, 2]), ValueError, "'2026-02-30' in row 1"),
        (([1, 2], ["2026-04-03", "5"], [1, 2]), ValueError, "'5' in row 1"),
        (([1, 2], ["2026-04-03", "2026-04-04T00:00Z"], [1, 2]), ValueError, "without a time zone"),
        (([1, 2], [0, 1], np.array([1j, 2])), TypeError, "complex"),
        (([1, 2], [0, 1], np.ones((2, 2))), ValueError, "one column"),
        ((np.array([2.0**53, 1]), [0, 1], [1, 2]), ValueError, "round to the same"),
        (([[1], [2]], [0, 1], [1, 2]), TypeError, "single numbers or text"),
        (("id", "time", "value"), TypeError, "not a str"),
    ],
)
def test_bad_columns_are_named(columns, error, message):
    with pytest.raises(error, match=message):
        Curves(*columns)


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_an_unknown_column_suggests_the_closest(frame):
    with pytest.raises(ValueError, match="no column 'albumen'. Did you mean 'Albumin'"):
        Curves.from_frame(frame({"id": [1], "day": [0], "Albumin": [3.0]}), id="id", time="day", value="albumen")


def test_lookalike_ids_are_kept_apart_with_a_warning():
    with pytest.warns(UserWarning, match="'P01' and 'p01 '") as caught:
        assert len(Curves(["P01", "p01 ", "P02"], [0, 1, 2], [1, 2, 3])) == 3
    assert caught[0].filename == __file__


def test_ids_of_mixed_types_and_initials_are_kept():
    with pytest.warns(UserWarning, match="has the text 'NA'"):
        assert Curves([10, "NA", 2], [0, 0, 0], [1, 2, 3]).ids.tolist() == [2, 10, "NA"]


def test_lists_and_grids_keep_their_order():
    expected = [("b", 0, 2), ("b", 1, 1), ("a", 1, 3)]
    assert table(Curves.from_lists([[1, 0], [1], []], [[1, 2], [3], []], ids=["b", "a", "c"])) == expected
    assert table(Curves.from_grid([[1, 2], [3, None]], [1, 0], ids=["b", "a"])) == expected
    assert table(Curves.from_grid([[1, 2]], [5, 5])) == [(0, 5, 1), (0, 5, 2)]


def test_dates_in_lists_share_one_axis():
    curves = Curves.from_lists([["2020-01-03"], [], ["2020-01-01"]], [[1], [], [2]])
    assert curves._data.axis.restore(curves._data.rows.time).tolist() == [dt.date(2020, 1, 3), dt.date(2020, 1, 1)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Curves.from_lists([[0, 1]], [[1]]), "Subject 0 has 2 times but 1 values"),
        (lambda: Curves.from_lists([[0]], [[1], [2]]), "times for 1 subjects"),
        (lambda: Curves.from_lists([[0], [0]], [[1], [2]], ids=["a", "a"]), "'a' more than once"),
        (lambda: Curves.from_grid(np.ones((3, 2)), [0, 1, 2]), "transposed"),
        (lambda: Curves.from_grid([[1, 2], [3]], [0, 1]), "rows of equal length"),
        (lambda: Curves.from_grid(np.array([[1, np.inf]]), [0, 1]), "Column 1 of values has inf in row 0"),
        (lambda: Curves.from_grid([[1, 2]], [0, 1], ids=[1, 2]), "2 ids for 1 subjects"),
    ],
)
def test_bad_lists_and_grids_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    "curves",
    [
        Curves([1, 1, 2, 3], [0, 2, 1, 2], [1, 2, 3, 4]),
        Curves.from_grid([[1, None, 2], [None, 3, None], [None, None, 4]], [0, 1, 2], ids=[1, 2, 3]),
    ],
)
def test_select_and_between(curves):
    assert table(curves.select([3, 1])) == [(3, 2, 4), (1, 0, 1), (1, 2, 2)]
    assert table(curves.between(0, 1)) == table(curves.between(end=1)) == [(1, 0, 1), (2, 1, 3)]
    assert curves.between(0, 1).ids.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="no subject '1'. Their ids look like 1"):
        curves.select(["1"])
    with pytest.raises(TypeError, match="not a mask"):
        curves.select(curves.ids > 1)
    with pytest.raises(TypeError, match="must be numbers"):
        curves.between("2020-01-01")


def test_later_changes_to_the_input_do_not_reach_the_curves():
    ids, time, value, matrix = np.array([1, 2]), np.zeros(2), np.ones(2), np.ones((1, 2))
    curves, grid = Curves(ids, time, value), Curves.from_grid(matrix, [0, 1])
    for array in (ids, time, value, matrix):
        array += 5
    assert table(curves) == [(1, 0, 1), (2, 0, 1)]
    assert table(grid) == [(0, 0, 1), (0, 1, 1)]


def test_a_frames_index_gives_a_grids_ids():
    assert table(Curves.from_grid(pd.DataFrame([[1.0], [2.0]], index=[1, 0]), [5])) == [(1, 5, 1), (0, 5, 2)]
