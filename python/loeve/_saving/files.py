"""A saved file: an uncompressed `.npz` of arrays, with a JSON header that holds all else."""

import io
import json
import os
import zipfile
from typing import Any, BinaryIO

import numpy as np

from .._base.messages import InputError
from .._base.saveable import Saveable
from .destination import write_bytes
from .migrations import migrated
from .plain import from_plain, to_plain
from .schema import FORMAT_VERSION

_HEADER = "loeve.json"


def to_bytes(saveable: Saveable) -> bytes:
    arrays: dict[str, Any] = {}

    def set_aside(array: Any) -> dict[str, str]:
        name = f"array{len(arrays)}"
        arrays[name] = array
        return {"array": name}

    header = json.dumps({"version": FORMAT_VERSION} | to_plain(saveable), default=set_aside)
    arrays[_HEADER] = np.frombuffer(header.encode(), np.uint8)
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def from_bytes(data: Any, name: str) -> Any:
    return _read(io.BytesIO(data), name)


def save(saveable: Saveable, path: str | os.PathLike[str]) -> None:
    write_bytes(path, to_bytes(saveable))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a fit that its ``save`` method wrote, in this release or an earlier one. No code in the file runs.

    Raises
    ------
    ValueError
        If the file is not loeve's, is damaged, or was written by a newer release.
    """
    with open(path, "rb") as file:
        return _read(file if file.seekable() else io.BytesIO(file.read()), repr(os.fspath(path)))


def _read(file: BinaryIO, name: str) -> Any:
    is_archive = b"PK\x03\x04".startswith(file.read(4))
    file.seek(0)
    try:
        plain = _read_archive(file) if is_archive else None
        if plain is not None and plain["version"] <= FORMAT_VERSION:
            return from_plain(migrated(plain), Saveable)
    # What a damaged archive raises is not documented, and varies with where the damage is.
    except Exception as error:
        raise InputError(f"{name} is cut short or damaged ({error}). Copy it again, or refit.") from error
    if plain is None:
        raise InputError(f"{name} was not saved by loeve.")
    raise InputError(f"{name} was saved by a newer loeve (format {plain['version']}). Upgrade loeve to read it.")


def _read_archive(file: BinaryIO) -> dict[str, Any] | None:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        # We never compress, and a compressed member could expand without limit.
        members = zipfile.ZipFile(file).infolist()
        if _HEADER not in archive or any(member.compress_type != zipfile.ZIP_STORED for member in members):
            return None
        return json.loads(
            archive[_HEADER].tobytes(),
            object_hook=lambda entry: archive[entry["array"]] if list(entry) == ["array"] else entry,
        )
