"""Ids, times and levels of every type go in through each front end, and join back to the data."""

import datetime as dt
import uuid
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loeve
from loeve import Curves
from loeve._data.columns import objects
from loeve._data.ids import keys
from support.compare import assert_close

NAMES = {"id": "id", "time": "time", "value": "value"}
MOMENTS = st.datetimes(dt.datetime(1971, 1, 1), dt.datetime(2037, 1, 1))
TEXT = st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=5)
# The cells of each type, and Arrow's name for it.
TYPES = {
    "int8": (st.integers(-128, 127), pa.int8()),
    "int64": (st.integers(-(2**63), 2**63 - 1), pa.int64()),
    "uint64": (st.integers(2**64 - 99, 2**64 - 1), pa.uint64()),
    "float32": (st.integers(-999, 999).map(lambda n: n / 8), pa.float32()),
    "float": (st.floats(-1e9, 1e9), pa.float64()),
    "bool": (st.booleans(), pa.bool_()),
    "text": (TEXT, pa.string()),
    "padded digits": (st.integers(0, 99).map("{:04}".format), pa.large_string()),
    "category": (TEXT, pa.dictionary(pa.int32(), pa.string())),
    "decimal": (st.integers(0, 10**20).map(lambda n: Decimal(n) / 100), pa.decimal128(25, 2)),
    "date": (MOMENTS.map(dt.datetime.date), pa.date32()),
    "nanoseconds": (st.integers(17 * 10**17, 17 * 10**17 + 99), pa.timestamp("ns")),
    "timestamp": (MOMENTS, pa.timestamp("us")),
    "zoned": (MOMENTS, pa.timestamp("us", "Europe/Paris")),
    "duration": (st.timedeltas(dt.timedelta(-99), dt.timedelta(99)), pa.duration("us")),
}
FRONT_ENDS = {
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "lazy polars": lambda table: pl.from_arrow(table).lazy(),
    "pandas": pa.Table.to_pandas,
    "pandas arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}
every_type = pytest.mark.parametrize("kind", TYPES)
pytestmark = pytest.mark.filterwarnings("ignore:.*(kept apart|kept like any other text)")


def draw_cells(data, kind, **sizes):
    cells, dtype = TYPES[kind]
    return pa.array(data.draw(st.lists(cells, unique=True, **sizes)), dtype)


def draw_table(data, kind):
    """Each subject has two rows, and the value of both is its number."""
    ids = draw_cells(data, kind, min_size=2, max_size=6)
    subject = np.array(data.draw(st.permutations([*range(len(ids))] * 2)))
    return pa.table({"id": ids.take(subject), "time": np.linspace(0, 1, len(subject)), "value": 1.0 * subject})


def joined(found, frame, on):
    """Return the columns of the library's own join, once the keys are seen to have the same type."""
    if isinstance(frame, pa.Table):
        assert found.select(on).schema.types == frame.select(on).schema.types
        return found.join(frame, on, join_type="inner", right_suffix="_right").to_pandas()
    if isinstance(frame, pd.DataFrame):
        assert found[on].dtypes.equals(frame[on].dtypes)
        return found.assign(all=1).merge(frame.assign(all=1), on=[*on, "all"])  # pandas fails on a lone Arrow timestamp
    frame = frame.lazy().collect()
    assert found.select(on).schema == frame.select(on).schema
    return found.join(frame, on=on).to_pandas()


def assert_scores_belong(fit, both, n_rows):
    expected = fit.scores(Curves(both["value"], both["time"], both["value"])).values[:, 0]
    assert len(both) == n_rows
    assert_close(both["pc1"], expected[both["value"].astype(int)])


@every_type
@given(data=st.data())
@settings(max_examples=6)
def test_scores_join_to_their_ids(fit, kind, data):
    table = draw_table(data, kind)
    for frame in (convert(table) for convert in FRONT_ENDS.values()):
        curves = Curves.from_frame(frame, **NAMES)
        assert_scores_belong(fit, joined(fit.scores(curves).to_native(), frame, ["id"]), len(table))
        assert len(curves.select(curves.ids[:1])) == 1


@every_type
@given(data=st.data())
@settings(max_examples=3)
def test_scores_join_to_their_ids_on_dask(fit, kind, data):
    table = draw_table(data, kind).to_pandas()
    # Dask would turn every column of objects into text.
    with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
        found = loeve.dask.scores(fit, dd.from_pandas(table, npartitions=3)).compute()
    assert_scores_belong(fit, joined(found, table, ["id"]), len(table))


@every_type
@given(data=st.data())
@settings(max_examples=3)
def test_several_id_columns_come_back_as_columns(kind, data):
    table = draw_table(data, kind)
    table = pa.concat_tables(table.append_column("site", [[site] * len(table)]) for site in ("north", "south"))
    table = table.unify_dictionaries().combine_chunks()
    for frame in (convert(table) for convert in FRONT_ENDS.values()):
        curves = Curves.from_frame(frame, **NAMES | {"id": ["site", "id"]})
        assert len(curves) == len(table) / 2
        assert len(joined(curves.to_native(), frame, ["site", "id", "time"])) == len(table)


@pytest.mark.parametrize("kind", ["int8", "float32", "float", "date", "timestamp", "zoned", "duration", "written"])
@given(data=st.data())
@settings(max_examples=4)
def test_rows_join_to_their_times(kind, data):
    times = draw_cells(data, "date" if kind == "written" else kind, min_size=2, max_size=6)
    times = pa.array([f"{date:%d %b %Y}" for date in times.to_pylist()]) if kind == "written" else times
    value = np.arange(len(times)) + 0.5
    table = pa.table({"id": [1] * len(times), "time": times, "value": value, "y": value})
    for frame in (convert(table) for convert in FRONT_ENDS.values()):
        both = joined(Curves.from_frame(frame, **NAMES | {"value": "y"}).to_native(), frame, ["id", "time"])
        assert len(both) == len(table) and (both.filter(like="y").iloc[:, 0] == both["value"]).all()


@pytest.mark.parametrize(
    "ids",
    [[10**30, 10**30 + 1], [1, "a"], [(1, "a"), (1, "b")], [b"\xff", b"\xfe"], [uuid.UUID(int=1), uuid.UUID(int=2)]],
    ids=repr,
)
def test_pythons_own_objects_are_ids(fit, ids):
    frame = pd.DataFrame({"id": pd.Series(ids * 2, dtype=object), "time": [0, 0.2, 0.4, 0.6], "value": [0.0, 1] * 2})
    assert_scores_belong(fit, joined(fit.scores(Curves.from_frame(frame, **NAMES)).to_frame(), frame, ["id"]), 4)


def test_a_timestamp_is_one_id_in_any_unit():
    days = pd.date_range("2024-01-02", periods=3)
    curves = Curves(days.as_unit("ns"), [0, 0, 0], [1, 2, 3])
    for id in (days[1], days.as_unit("s")[1], dt.datetime(2024, 1, 3), np.datetime64("2024-01-03")):
        assert curves.select([id]).to_dict()["value"].tolist() == [2]


@pytest.mark.parametrize(
    ("ids", "message"), [(["M\udcfcller", "a"], "not valid text"), ([7, "7"], "both 7 and the text '7'")]
)
def test_ids_that_could_be_misread_are_refused(ids, message):
    with pytest.raises(loeve.InputError, match=message):
        Curves(ids, [0, 1], [1, 2])


@pytest.mark.parametrize("kind", ["int8", "int64", "float", "text", "padded digits", "date", "timestamp", "zoned"])
@given(data=st.data())
@settings(max_examples=2)
def test_a_factors_levels_keep_their_type_and_order(sample, curves, tmp_path_factory, kind, data):
    levels, codes = draw_cells(data, kind, min_size=3, max_size=3), (sample.id + 1) % 3
    table = pa.table(
        dict(zip(NAMES, sample.columns, strict=True)) | {"arm": pa.DictionaryArray.from_arrays(codes, levels)}
    )
    expected = loeve.fpca(curves, covariates={"id": sample.id, "arm": np.array(list("abc"))[codes]})
    categories = pd.Categorical.from_codes(codes, levels.to_pandas())
    frames = [table, table.to_pandas().assign(arm=categories), FRONT_ENDS["pandas arrow"](table)]
    if pa.types.is_string(levels.type):
        frames.append(pl.from_arrow(table).cast({"arm": pl.Enum(levels.to_pylist())}))
    fits = [
        loeve.fpca(curves, covariates=frame[["id", "arm"]] if hasattr(frame, "iloc") else frame.select(["id", "arm"]))
        for frame in frames
    ]
    with dask.config.set(scheduler="sync"):
        fits.append(loeve.dask.fpca(dd.from_pandas(frames[1], npartitions=2), **NAMES, covariates=["arm"]))
    fits[0].save(path := tmp_path_factory.mktemp("fit") / "fit")
    for fit in (*fits, loeve.load(path)):
        assert keys(objects(fit.levels["arm"])) == keys(objects(levels.to_pylist()))
        found = fit.mean([0.5], covariates={"arm": levels.to_pylist()})
        assert_close(found, expected.mean([0.5], covariates={"arm": list("abc")}))
