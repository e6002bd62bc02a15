import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import loeve
from loeve import _saving
from support.compare import assert_close
from support.saved import ANSWERS, SAVED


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


@pytest.mark.parametrize("version", range(1, _saving.FORMAT_VERSION + 1))
def test_the_samples_of_every_format_still_open(version, tmp_path):
    shutil.unpack_archive(SAVED / f"format{version}.zip", tmp_path)
    for name, expected in json.loads((SAVED / f"format{version}.json").read_text()).items():
        assert_close(np.ravel(ANSWERS[name](loeve.load(tmp_path / name))), expected)


def test_every_kind_has_a_sample():
    names = {name for path in SAVED.glob("*.json") for name in json.loads(path.read_text())}
    assert names == ANSWERS.keys()
    assert {name.split(".")[0] for name in names} == _saving.Saveable._kinds.keys()


def test_a_failed_save_leaves_the_old_file(fit, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    (tmp_path / "fit").write_text("old")
    monkeypatch.setattr(np, "savez", interrupt)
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
        patch.setattr(_saving, "FORMAT_VERSION", 99)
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
