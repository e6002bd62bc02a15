"""On a real cluster of worker processes, on loopback."""

import os
import signal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

import loeve
from loeve import Curves
from loeve._data.storage import Rows
from loeve._estimation.shards import MarkerRows, Shard, values_of
from loeve.dask._partitions import Partitions
from support import designs, families
from support.compare import assert_close
from support.simulation import GRID, contaminate, simulate, simulate_markers

pytestmark = [pytest.mark.xdist_group("dask"), pytest.mark.filterwarnings("ignore::ResourceWarning")]
NAMES = {"id": "id", "time": "time", "value": "value"}


def start_cluster(**options):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    return LocalCluster(n_workers=2, threads_per_worker=1, **loopback, **options)


@pytest.fixture(scope="module")
def client():
    with start_cluster() as cluster, Client(cluster) as client:
        yield client


def table_of(sample):
    return pd.DataFrame(dict(zip(NAMES, sample.columns, strict=True)))


@pytest.fixture(scope="module")
def table():
    return table_of(simulate(3, 600, (1, 9)))


def from_parquet(table, folder, n_partitions):
    dd.from_pandas(table.reset_index(drop=True), npartitions=n_partitions).to_parquet(folder, write_index=False)
    return dd.read_parquet(folder)


def assert_same(fit, local, t=GRID):
    assert_close(fit.mean(t), local.mean(t))
    assert_close(fit.covariance(t), local.covariance(t))
    assert_close(fit.noise_variance_at(t), local.noise_variance_at(t))
    assert fit.summary() == local.summary()


@pytest.mark.parametrize(("order", "n_partitions"), [("id", 1), ("id", 3), ("time", 4), ("value", 20)])
def test_the_fit_is_the_local_one_however_the_rows_lie(client, table, tmp_path, order, n_partitions):
    fit = loeve.dask.fpca(from_parquet(table.sort_values(order), tmp_path, n_partitions), **NAMES)
    assert_same(fit, loeve.fpca(Curves.from_frame(table, **NAMES)))


def test_every_option_with_dates_text_gaps_and_outliers(client, table, tmp_path):
    rng, days = np.random.default_rng(0), pd.to_timedelta((400 * table["time"]).round(), "D")
    value = table["value"] + table["id"] % 3 + rng.normal(size=len(table)) * table["time"] ** 2
    table = table.assign(value=contaminate(value.to_numpy(), 0.005, 30, rng)[0], time=pd.Timestamp("2024-01-01") + days)
    table = table.assign(
        id="P" + table["id"].astype(str), arm=np.array(list("abc"))[table["id"] % 3], age=table["id"] % 50
    )
    table.loc[::97, "value"] = np.nan
    frame, curves = from_parquet(table.sort_values("time"), tmp_path, 3), Curves.from_frame(table, **NAMES)
    options, t = {"n_components": 2, "domain": ("2023-12-25", "2025-03-01")}, ["2024-02-01", "2024-12-01"]
    with pytest.warns(UserWarning, match="wild") as caught:
        fit = loeve.dask.fpca(frame, **NAMES, covariates=["arm", "age"], **options)
        local = loeve.fpca(curves, covariates=table[["id", "arm", "age"]], **options)
    assert str(caught[0].message) == str(caught[1].message) and "varies with time" in fit.summary()
    assert_same(fit, local, t)
    assert_close(fit.effect("arm[c]", t).upper, local.effect("arm[c]", t).upper)

    lazy = loeve.dask.scores(fit, frame), loeve.dask.predict(fit, frame, t, noise=True)
    expected = fit.scores(curves, covariates=table), fit.predict(curves, t, covariates=table, noise=True)
    for found, wanted in zip(lazy, expected, strict=True):
        assert isinstance(found, dd.DataFrame)
        found = found.compute().sort_values("id", kind="stable", ignore_index=True)
        pd.testing.assert_frame_equal(found, wanted.to_frame(), check_dtype=False)


def test_a_large_fit_starts_from_the_same_sample(client, tmp_path):
    table = pd.DataFrame(dict(zip(NAMES, simulate(2, 8000, 4).columns, strict=True)))
    fit = loeve.dask.fpca(from_parquet(table.sort_values("time"), tmp_path, 3), **NAMES)
    assert fit.tuning["evidence"][0] < fit.tuning["evidence"][-1] / 3
    assert_same(fit, loeve.fpca(Curves.from_frame(table, **NAMES)))


def test_a_weekly_cycle_is_found(client, tmp_path):
    rng, ids, days = np.random.default_rng(0), np.repeat(np.arange(100), 182), np.tile(np.arange(182.0), 100)
    value = rng.normal(size=100)[ids] + 2 * (days % 7 >= 5) + rng.normal(0, 0.3, len(ids))
    fit = loeve.dask.fpca(from_parquet(pd.DataFrame({"id": ids, "time": days, "value": value}), tmp_path, 2), **NAMES)
    assert np.diff(fit.mean([94, 96]))[0] == pytest.approx(2, rel=0.1)


def test_ids_as_categories_or_in_the_index_and_times_with_a_zone(client, table):
    moments = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta((400 * table["time"]).round(), "D")
    frame = dd.from_pandas(table := table.assign(time=moments), npartitions=2)
    fit = loeve.fpca(curves := Curves.from_frame(table, **NAMES))
    for variant in (frame.set_index("id"), frame.set_index("id", drop=False), frame.astype({"id": "category"})):
        lazy = loeve.dask.predict(fit, variant, moments[:1])
        found = lazy.compute()
        assert found.dtypes.astype(str).equals(lazy.dtypes.astype(str))  # Dask may not know the categories
        assert_close(found.sort_values("id")["value"], fit.predict(curves, moments[:1]).value[:, 0])


def test_sketches_merge_over_partitions(client, table, tmp_path):
    merged = loeve.dask.sketch(from_parquet(table.sort_values("time"), tmp_path, 3), **NAMES, domain=(0, 1))
    assert_same(merged.fit(), loeve.FPCASketch((0, 1)).update(Curves.from_frame(table, **NAMES)).fit())


def test_a_worker_is_killed_midway(table, tmp_path, monkeypatch):
    total, calls = Partitions.total, []

    def killing(self, function, *arguments):
        calls.append(function)
        if function is Shard.pass_sums and calls.count(function) == 3:
            holder = max((held := client.has_what()), key=lambda worker: len(held[worker]))
            os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
        return total(self, function, *arguments)

    monkeypatch.setattr(Partitions, "total", killing)
    with start_cluster(silence_logs=50) as cluster, Client(cluster) as client:
        before = set(client.run(os.getpid).values())
        fit = loeve.dask.fpca(from_parquet(table.sort_values("time"), tmp_path, 6), **NAMES)
        assert before - set(client.run(os.getpid).values())
    assert_same(fit, loeve.fpca(Curves.from_frame(table, **NAMES)))


def test_faults_reach_the_client_as_they_would_locally(client, table):
    def fit(table, **options):
        return loeve.dask.fpca(dd.from_pandas(table, npartitions=3), **NAMES | options)

    with pytest.raises(ValueError, match="Did you mean 'time'"):
        fit(table, time="Time")
    with pytest.raises(ValueError, match="'value' has inf, which is infinite"):
        fit(table.assign(value=table["value"].mask(table.index == 9, np.inf)))
    with pytest.raises(ValueError, match="Only one subject"):
        fit(table.assign(id=1))
    with pytest.raises(ValueError, match="no rows"):
        fit(table.assign(value=np.nan))
    with pytest.raises(ValueError, match="'b' is collinear"):
        fit(table.assign(a=table["id"], b=2 * table["id"] + 1), covariates=["a", "b"])
    with pytest.raises(ValueError, match="'time' in covariates varies within"):
        fit(table, covariates="time")
    with pytest.warns(UserWarning, match="both 'P1' and 'p1 '"):
        fit(table.assign(id=("P" + table["id"].astype(str)).replace("P2", "p1 ")))
    with pytest.raises(TypeError, match="use loeve.fpca"):
        loeve.dask.fpca(table, **NAMES)


@given(st.lists(st.floats(-1e60, 1e60) | st.sampled_from([0.0, 1.0]), min_size=2, max_size=50))
def test_quantiles_from_counts_are_exact(values):
    def part(own):
        return Shard.of(np.zeros(1), MarkerRows(Rows(np.array([0, len(own)]), own, own), None), 1)

    values = np.array(values)
    parts = Partitions(tuple(dask.delayed(part)(own) for own in np.array_split(values, 2)))
    with dask.config.set(scheduler="sync"):
        assert np.array_equal(parts.ranked(values_of).values, np.sort(values))


@pytest.mark.parametrize(("method", "n_partitions"), [("disk", 1), ("disk", 3), ("tasks", 2), ("tasks", 5)])
@pytest.mark.parametrize("dtype", ["category", pd.CategoricalDtype([30, 10, 20])], ids=["unknown", "declared"])
def test_a_category_is_a_factor_with_one_baseline_however_it_is_partitioned(table, method, n_partitions, dtype):
    table = table[table["id"] < 90].assign(site=lambda rows: np.array([30, 10, 20])[rows["id"] // 30])
    table = table.assign(value=table["value"] + 2 * (table["site"] == 20))
    local = loeve.fpca(Curves.from_frame(table, **NAMES), covariates=table[["id", "site"]].astype({"site": dtype}))
    with dask.config.set({"scheduler": "sync", "dataframe.shuffle.method": method}):
        frame = dd.from_pandas(table, npartitions=n_partitions).astype({"site": dtype})
        fit = loeve.dask.fpca(frame, **NAMES, covariates=["site"])
    assert fit.summary() == local.summary() and fit.test("site").p_value < 1e-6
    assert_close(fit.effect("site[20]", [0.5]).value, local.effect("site[20]", [0.5]).value)


@pytest.mark.parametrize("variant", ["timestamps", "floats", "categories", "two columns", "written dates"])
def test_a_subject_is_one_whatever_its_partitions_make_of_its_cells(table, variant):
    """Only the first partition has nothing but midnights, integers, or days that could be months."""
    rows, names = table[table["id"] < 60].sort_values("time"), NAMES
    is_first = (rows["id"] % 2 == 0) & (rows["time"] < 0.35)
    if variant == "timestamps":
        rows = rows.assign(id=pd.Timestamp("2024-01-01") + rows["id"] * pd.Timedelta("12h"))
    if variant == "two columns":
        rows, names = rows.assign(site=rows["id"] % 7, id=rows["id"] // 7), NAMES | {"id": ["site", "id"]}
    if variant == "written dates":
        rows = rows.assign(time=[f"{1 + int(30 * time)}/1/2024" for time in rows["time"]])
    first, rest = rows[is_first], rows[~is_first].astype({"id": float} if variant in ("floats", "categories") else {})
    frame = dd.from_delayed([dask.delayed(first), dask.delayed(rest)], meta=first[:0], verify_meta=False)
    frame = frame.astype({"id": "category"}) if variant == "categories" else frame
    with dask.config.set({"scheduler": "sync", "dataframe.shuffle.method": "tasks"}):
        found = loeve.dask.fpca(frame, **names)
        assert len(loeve.dask.scores(found, frame).compute()) == 60
    assert_close(found.eigenvalues, loeve.fpca(Curves.from_frame(rows, **names)).eigenvalues)


def test_several_markers_give_the_local_fit(client, tmp_path):
    """One marker is seen in only a few subjects, so some partitions lack it."""
    columns = simulate_markers(np.random.default_rng(0), 120)[0]
    table = pd.concat(pd.DataFrame({"id": ids, "time": t, name: y}) for name, (ids, t, y) in columns.items())
    table = table.assign(arm=np.array(["x", "y"])[table["id"] % 2], c=table["c"].where(table["id"] < 16))
    table = table.assign(b=table["b"] + (table["arm"] == "y")).reset_index(drop=True)
    table.loc[table["a"].first_valid_index(), "a"] = 99
    frame = from_parquet(table.sort_values("time"), tmp_path, 12)
    markers = {name: Curves.from_frame(table, **NAMES | {"value": name}) for name in "abc"}
    with pytest.warns(UserWarning, match="'a' has 1 wild"):
        fit = loeve.dask.multivariate_fpca(frame, **NAMES | {"value": list("abc")}, covariates=["arm"])
        local = loeve.multivariate_fpca(markers, covariates=table[["id", "arm"]])
    t = [0.3, 0.6]
    assert fit.summary() == local.summary()
    assert_close(fit.covariance(t, t, ("a", "c")), local.covariance(t, t, ("a", "c")))
    assert_close(fit.effect("arm", t, "b").upper, local.effect("arm", t, "b").upper)

    lazy = loeve.dask.scores(fit, frame), loeve.dask.predict(fit, frame.drop(columns=["b", "c"]), t)["c"]
    expected = fit.scores(markers, covariates=table), fit.predict({"a": markers["a"]}, t, covariates=table)["c"]
    for found, wanted in zip(lazy, expected, strict=True):
        pd.testing.assert_frame_equal(
            found.compute().sort_values("id", kind="stable", ignore_index=True), wanted.to_frame()
        )


@pytest.mark.parametrize("kind", families.KINDS)
def test_a_family_gives_the_local_fit(client, kind):
    study = families.simulate(kind, 300, 6, effect=0.5)
    columns = {"id": study.id, "time": study.time, "value": study.value, "arm": study.arm[study.id]}
    frame = dd.from_pandas(pd.DataFrame(columns | study.options).sort_values("time", ignore_index=True), npartitions=3)
    options = {name: name for name in study.options} | {"family": study.family, "domain": (0, 1)}
    fit = loeve.dask.fpca(frame, **NAMES, **options, covariates=["arm"])
    local = study.fit(covariates=study.covariates)
    assert_same(fit, local)
    predicted = loeve.dask.predict(fit, frame, [0.5]).compute().sort_values("id")
    assert_close(predicted["upper"], local.predict(study.curves, [0.5], covariates=study.covariates).upper[:, 0], 1e-4)


def test_changing_covariates_weights_and_a_period_give_the_local_fit(client):
    table = designs.dosed(300, 6)
    table = table.assign(time=table["time"] + table["id"] % 3, weight=1 + table["id"] % 4)
    frame = dd.from_pandas(table.sort_values("time", ignore_index=True), npartitions=3)
    fit = loeve.dask.fpca(frame, **NAMES, covariates=["dose", "arm"], sample_weight="weight", period=1)
    curves = Curves.from_frame(table, **NAMES)
    covariates = table[["id", "time", "dose", "arm"]]
    local = loeve.fpca(curves, covariates=covariates, sample_weight=table[["id", "weight"]], period=1)
    assert_same(fit, local)
    predicted = loeve.dask.predict(fit, frame, [1.5]).compute().sort_values("id")
    assert_close(predicted["upper"], local.predict(curves, [1.5], covariates=covariates).upper[:, 0], 1e-4)
