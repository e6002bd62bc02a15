"""Every layout of a table gives the result of the plain one."""

import os
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import loeve
from loeve import Curves
from support.compare import assert_close

NAMES = {"id": "id", "time": "t", "value": "y"}
GRID = np.random.default_rng(0).normal(size=(40, 12)).cumsum(axis=1)
TABLE = pd.DataFrame(
    {"id": [f"s{i:02}" for i in range(40) for _ in range(12)], "t": [*range(12)] * 40, "y": GRID.ravel()}
)
INDEXED = TABLE.set_index(["id", "t"])
CUBE = INDEXED["y"].to_xarray()
LISTS = pa.table(TABLE).group_by("id", use_threads=False).aggregate([("t", "list"), ("y", "list")]).sort_by("id")
TWO_IDS = TABLE.assign(site=TABLE["id"].str[1], patient=TABLE["id"].str[2].astype(int))

LAYOUTS = {
    "MultiIndex": lambda: Curves.from_frame(INDEXED, **NAMES),
    "MultiIndex Series": lambda: Curves.from_frame(INDEXED["y"], **NAMES),
    "lazy Polars": lambda: Curves.from_frame(pl.from_pandas(TABLE).lazy(), **NAMES),
    "Dask": lambda: Curves.from_frame(dd.from_pandas(TABLE, npartitions=2), **NAMES),
    "record batch": lambda: Curves.from_frame(pa.RecordBatch.from_pandas(TABLE), **NAMES),
    "structured array": lambda: Curves.from_frame(TABLE.to_records(), **NAMES),
    "xarray Dataset": lambda: Curves.from_frame(INDEXED.to_xarray(), **NAMES),
    "xarray DataArray": lambda: Curves.from_frame(CUBE, **NAMES),
    "xarray grid": lambda: Curves.from_grid(CUBE, CUBE["t"], ids=CUBE["id"]),
    "two id columns": lambda: Curves.from_frame(TWO_IDS, **NAMES | {"id": ["site", "patient"]}),
    "MultiIndex grid": lambda: Curves.from_grid(
        TWO_IDS.pivot(index=["site", "patient"], columns="t", values="y"), range(12)
    ),
    "struct of ids": lambda: Curves(pl.from_pandas(TWO_IDS[["site", "patient"]]).to_struct(), TABLE["t"], TABLE["y"]),
    "Int128": lambda: Curves(pl.Series(TABLE.index // 12, dtype=pl.Int128), TABLE["t"], TABLE["y"]),
    "string_view": lambda: Curves(pa.array(TABLE["id"].tolist(), pa.string_view()), TABLE["t"], TABLE["y"]),
    "list columns": lambda: Curves.from_lists(LISTS["t_list"], LISTS["y_list"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_has_the_plain_tables_rows(layout):
    rows = LAYOUTS[layout]()._data.rows
    assert np.array_equal([rows.subject, rows.time, rows.value], [TABLE.index // 12, TABLE["t"], TABLE["y"]])


def test_covariates_in_a_multiindex_a_lazy_frame_or_under_two_ids():
    table, curves = TWO_IDS.assign(x=TWO_IDS["patient"] % 2), Curves.from_frame(TABLE, **NAMES)
    expected = loeve.fpca(curves, covariates=table[["id", "x"]]).effect("x", [3]).upper
    for fit in (
        loeve.fpca(curves, covariates=table.set_index(["id", "t"])[["x"]]),
        loeve.fpca(curves, covariates=pl.from_pandas(table[["id", "x"]]).lazy()),
        loeve.fpca(LAYOUTS["two id columns"](), covariates=table[["site", "patient", "x"]][::-1]),
    ):
        assert_close(fit.effect("x", [3]).upper, expected)


@pytest.mark.parametrize("first_id", [0, 1])
def test_row_numbers_are_not_taken_for_ids(first_id):
    table = TABLE.assign(id=TABLE.index // 12 + first_id, x=TABLE.index // 12 % 3)
    curves, subjects = Curves.from_frame(table, **NAMES), table.drop_duplicates("id").sample(frac=1, random_state=0)
    for rows in (table, table.sample(frac=1, random_state=0), subjects):
        for covariates in (rows[["x"]], rows["x"], {"x": rows["x"]}):
            with pytest.raises(loeve.InputError, match="may only number its rows"):
                loeve.fpca(curves, covariates=covariates)
    by_id = pd.Series(subjects["x"].to_numpy(), subjects["id"].to_numpy(), name="x")
    assert (
        loeve.fpca(curves, covariates=by_id).summary() == loeve.fpca(curves, covariates=subjects[["id", "x"]]).summary()
    )


def test_covariates_that_cannot_be_matched_say_why():
    with pytest.raises(loeve.InputError, match="Its ids look like 0, but the curves' look like 's00'"):
        loeve.fpca(Curves.from_frame(TABLE, **NAMES), covariates={"id": range(40), "x": GRID[:, 0]})
    with pytest.raises(loeve.InputError, match="'site' is an id column"):
        loeve.dask.fpca(dd.from_pandas(TWO_IDS), **NAMES | {"id": ["site", "patient"]}, covariates=["site"])


def test_an_arrow_dictionary_of_timestamps_keeps_its_zone():
    noon = pd.DatetimeIndex(["2024-01-01 12:00"], tz="Europe/Paris")
    assert Curves([1], pa.array(noon).dictionary_encode(), [1]).to_dict()["time"].tolist() == list(noon)


@pytest.mark.parametrize("estimator", [loeve.fpca, loeve.fpca_rkhs, loeve.fpca_local_linear])
@pytest.mark.parametrize("empty", [[0], [0, 1, 2], [11]])
def test_a_grid_with_empty_columns_at_an_end_is_the_domain(estimator, empty):
    values = np.where(np.isin(range(12), empty), np.nan, GRID)
    fit = estimator(curves := Curves.from_grid(values, range(12)))
    assert (fit.domain, fit.n_dropped) == ((0, 11), 40 * len(empty))
    assert f"{40 * len(empty)} dropped" in fit.summary()
    predicted = fit.predict(curves, range(12))
    assert np.mean((predicted.lower < GRID) & (predicted.upper > GRID), axis=0)[empty].min() > 0.5


def test_a_fit_with_a_zone_opens_on_a_machine_without_the_zone_database(tmp_path):
    moments = pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(TABLE["t"], "D")
    fit = loeve.fpca(Curves(TABLE["id"], moments, TABLE["y"]))
    fit.save(tmp_path / "fit")
    script = (
        "import sys; sys.modules['tzdata'] = None; import loeve; fit = loeve.load('fit'); "
        "print(fit.mean('2024-01-05T00:00+01:00')[0], fit.domain[0].isoformat(), fit.summary())"
    )
    settings = os.environ | {"PYTHONTZPATH": ""}
    mean, start, *_ = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=settings, text=True
    ).split()
    assert (float(mean), pd.Timestamp(start)) == (fit.mean(moments[4])[0], moments[0])
