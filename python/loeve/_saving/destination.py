"""Writes where `open` would, and keeps the old file until the new one is whole wherever that can be done."""

import os
import secrets
import shutil
import stat
from pathlib import Path


def write_bytes(path: str | os.PathLike[str], data: bytes) -> None:
    try:
        # Opening without truncating asks the system for its verdict, and changes nothing.
        descriptor = os.open(path, os.O_WRONLY | getattr(os, "O_BINARY", 0))
    except FileNotFoundError:
        _replace(path, data, None)
        return
    with open(descriptor, "wb") as file:
        old = os.fstat(descriptor)
        # A new file could not stand in for a pipe, a device, or a file that has other names too.
        if not stat.S_ISREG(old.st_mode) or old.st_nlink != 1:
            file.write(data)
            if stat.S_ISREG(old.st_mode):
                file.truncate()
            return
    try:
        _replace(path, data, old)
    except PermissionError:  # to make a file in that folder, or to give it to that owner
        Path(path).write_bytes(data)


def _replace(path: str | os.PathLike[str], data: bytes, old: os.stat_result | None) -> None:
    target = Path(path).resolve()
    draft = target.with_name(f".loeve-{secrets.token_hex(8)}.tmp")
    mode = 0o666 if old is None else old.st_mode & 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old is not None:
                if hasattr(os, "chown"):
                    os.chown(draft, old.st_uid, old.st_gid)
                shutil.copystat(target, draft)  # with any access control list
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
