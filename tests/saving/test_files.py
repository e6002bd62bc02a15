import dataclasses
import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import loeve
from loeve._data.storage import Rows
from loeve._saving import files, migrations, schema
from loeve._smoothers.rkhs import Rkhs
from support.compare import assert_close
from support.saved import ANSWERS, SAVED, patients, saved_names


def test_a_fit_comes_back_whole(sample, tmp_path):
    start = np.datetime64("2024-01-01")
    curves = loeve.Curves(sample.id, start + (365 * sample.time).astype(int), sample.value)
    fit = loeve.fpca(curves)
    fit.save(tmp_path / "fit")
    for back in (loeve.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert (back.summary(), back.domain) == (fit.summary(), fit.domain)
        assert np.array_equal(back.tuning["evidence"], fit.tuning["evidence"])
        assert np.array_equal(back.predict(curves, "2024-06-01").upper, fit.predict(curves, "2024-06-01").upper)
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]


ARCHIVES = sorted(SAVED.glob("*.zip"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_the_samples_of_every_format_open_and_can_be_saved_again(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    for name, expected in json.loads(archive.with_suffix(".json").read_text()).items():
        result = loeve.load(tmp_path / name)
        assert_close(np.ravel(ANSWERS[name](result)), expected, 1e-9)
        assert_close(np.ravel(ANSWERS[name](pickle.loads(pickle.dumps(result)))), expected, 1e-9)


@pytest.mark.filterwarnings("ignore::loeve.DataWarning")
@pytest.mark.parametrize("archive", ["format1", "format2", "format3"])
def test_an_old_stream_goes_on_updating(archive, tmp_path):
    shutil.unpack_archive(SAVED / f"{archive}.zip", tmp_path)
    later, t = patients(ids=range(61, 313)), [0, 500, 1000]
    whole = loeve.fpca_local_linear(patients(ids=range(1, 313)))  # which, like a stream, ignores dropout
    for name in ("fpca_sketch", "online_fpca"):
        old = loeve.load(tmp_path / name)
        n_before = old.fit().n_subjects
        old.update(later).save(tmp_path / "again")
        fit = loeve.load(tmp_path / "again").fit()
        assert fit.n_subjects == n_before + 252
        assert_close(fit.mean(t), whole.mean(t), 0.03)
    stream = loeve.load(tmp_path / "online_local_linear").update(*list(later.to_dict().values())[1:])
    assert_close(stream.estimate(t).value, whole.mean(t), 0.05)


def test_every_kind_and_format_has_a_sample():
    assert {f"format{version + 1}" for version in range(schema.FORMAT_VERSION)} <= {path.stem for path in ARCHIVES}
    names = json.loads((SAVED / f"format{schema.FORMAT_VERSION}.json").read_text()).keys()
    assert names == ANSWERS.keys()
    assert {name.split(".")[0] for name in names} == schema.KINDS.keys()
    assert len(migrations.STEPS) == schema.FORMAT_VERSION - 1


def test_no_saved_name_or_type_changes_without_a_new_format():
    """A new kind of result, or a new estimator, changes no old file."""
    saved = (SAVED / f"format{schema.FORMAT_VERSION}.txt").read_text().splitlines()
    kinds = {line.split(".")[0] for line in saved}
    assert [line for line in saved_names() if line.split(".")[0] in kinds] == saved


def test_the_schema_leaves_out_no_field():
    for record, attributes in schema.RECORDS.items():
        unsaved = {field.name for field in dataclasses.fields(record)} - set(attributes.values())
        assert unsaved == {Rows: {"columns"}, Rkhs: {"mean"}}.get(record, set())  # which a saved one does not have


def test_a_failed_save_leaves_the_old_file(fit, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    (tmp_path / "fit").write_text("old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit.save(tmp_path / "fit")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.999])
def test_a_file_that_is_cut_short(fit, tmp_path, share):
    fit.save(tmp_path / "fit")
    whole = (tmp_path / "fit").read_bytes()
    (tmp_path / "fit").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(ValueError, match="cut short"):
        loeve.load(tmp_path / "fit")


def test_foreign_files(tmp_path):
    np.savez(tmp_path / "other.npz", x=np.arange(3))
    (tmp_path / "other.pickle").write_bytes(pickle.dumps([1]))
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="not saved by loeve"):
            loeve.load(path)


def test_a_newer_format(fit, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(files, "FORMAT_VERSION", 99)
        fit.save(tmp_path / "fit")
    with pytest.raises(ValueError, match="newer loeve"):
        loeve.load(tmp_path / "fit")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_code_in_a_file_runs(tmp_path):
    header = json.dumps({"version": 1, "kind": "fpca", "fields": {"array": "x"}}).encode()
    members = {"loeve.json": np.frombuffer(header, np.uint8), "x": np.array([Touch(tmp_path / "ran")])}
    np.savez(tmp_path / "fit.npz", **members)
    with pytest.raises(ValueError, match="damaged"):
        loeve.load(tmp_path / "fit.npz")
    assert not (tmp_path / "ran").exists()
