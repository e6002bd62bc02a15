"""`save` writes where `open` would, and nowhere else."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import loeve

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these are POSIX's permissions and pipes")


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_a_read_only_file_is_refused_and_a_file_in_a_read_only_folder_is_written(tmp_path):
    script = """
import os, numpy as np, pytest, loeve
fit = loeve.robust_covariance(np.random.default_rng(0).normal(size=(30, 2)))
fit.save(os.devnull)  # which imports all that saving needs
if os.getuid() == 0:
    os.setuid(65534)  # since root may write anything
with pytest.raises(PermissionError, match="final"):
    fit.save("final")
fit.save("open")
"""
    for name, permissions in {"final": 0o444, "open": 0o666}.items():
        (tmp_path / name).write_text("keep me")
        (tmp_path / name).chmod(permissions)
    for permissions in (0o555, 0o777):
        (tmp_path / "open").write_text("old")
        tmp_path.chmod(permissions)
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
        assert (tmp_path / "final").read_text() == "keep me"
        assert loeve.load(tmp_path / "open").covariance.shape == (2, 2)
    assert {path.name for path in tmp_path.iterdir()} == {"final", "open"}


@pytest.mark.parametrize("permissions", [0o600, 0o640, 0o666])
def test_the_draft_is_never_more_readable_than_the_target(fit, tmp_path, monkeypatch, permissions):
    path, seen, real_open, real_fsync = tmp_path / "fit", [], os.open, os.fsync
    path.write_text("old")
    path.chmod(permissions)
    monkeypatch.setattr(os, "open", lambda *given: (seen.append(mode(opened := real_open(*given))), opened)[1])
    monkeypatch.setattr(os, "fsync", lambda descriptor: (seen.append(mode(descriptor)), real_fsync(descriptor)))
    fit.save(path)
    assert len(seen) == 3 and not any(each & ~permissions for each in seen)
    assert mode(path) == permissions


def test_a_new_file_has_the_permissions_that_open_gives(fit, tmp_path):
    fit.save(tmp_path / "fit")
    (tmp_path / "plain").write_text("")
    assert mode(tmp_path / "fit") == mode(tmp_path / "plain")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_stays_a_link(fit, tmp_path, link):
    (tmp_path / "fit").write_bytes(bytes(10**6))
    link(tmp_path / "fit", tmp_path / "link")
    fit.save(tmp_path / "link")
    assert (tmp_path / "link").samefile(tmp_path / "fit")
    assert np.array_equal(loeve.load(tmp_path / "fit").eigenvalues, fit.eigenvalues)


def test_a_pipe_carries_the_file(fit, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(loeve.load, pipe)
        fit.save(pipe)
    assert pipe.is_fifo() and np.array_equal(reading.result().eigenvalues, fit.eigenvalues)


def test_an_error_names_the_users_path(fit, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/fit'"):
        fit.save(tmp_path / "absent" / "fit")
    with pytest.raises(IsADirectoryError):
        fit.save(tmp_path)
