"""Every fit as one plain dict of arrays, numbers and text, and that dict as a file."""

import dataclasses
import functools
import json
import os
import secrets
import types
import typing
import zipfile
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

FORMAT_VERSION = 2
_HEADER = "loeve.json"
_hints: Any = functools.cache(typing.get_type_hints)


class Saveable:
    """A base for dataclasses that `load` can bring back. Subclasses give the name that files know them by."""

    _kinds: ClassVar[dict[str, type]] = {}
    _kind: ClassVar[str]

    def __init_subclass__(cls, *, kind: str) -> None:
        cls._kind = kind
        Saveable._kinds[kind] = cls

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this to a file that `loeve.load` reads. An old file is replaced only once the new one is whole."""
        target = Path(path).resolve()
        draft = target.with_name(f".loeve-{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as file:
                write_file(self, file)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            draft.unlink(missing_ok=True)


def write_file(saveable: Saveable, file: typing.BinaryIO) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: Any) -> dict[str, str]:
        arrays[name := f"array{len(arrays)}"] = array
        return {"array": name}

    plain = {"version": FORMAT_VERSION, "kind": saveable._kind, "fields": _flatten(saveable)}
    arrays[_HEADER] = np.frombuffer(json.dumps(plain, default=set_aside).encode(), np.uint8)
    np.savez(file, **arrays)


def _flatten(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _flatten(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, tuple):
        return [_flatten(item) for item in value]
    if isinstance(value, dict):
        return {name: _flatten(item) for name, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def _rebuild(value: Any, hint: Any) -> Any:
    """Build a value of the hinted type, or raise if the plain value is not one."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is Any and isinstance(value, str | int | float):
        return value
    if origin in (types.UnionType, typing.Union):
        if value is None and types.NoneType in arguments:
            return None
        # Of several dataclasses, the fields' names tell which was saved.
        fitting = (a for a in arguments if dataclasses.is_dataclass(a) and set(value) <= set(a.__dataclass_fields__))
        return _rebuild(value, next(fitting, arguments[0]))
    if dataclasses.is_dataclass(origin):
        hints = _hints(origin)
        members = {name: _rebuild(item, hints[name]) for name, item in value.items()}
        if hint.__dataclass_params__.init:
            return hint(**members)
        stream = hint.__new__(hint)  # whose constructor makes an empty one
        vars(stream).update({field.name: members[field.name] for field in dataclasses.fields(hint)})
        return stream
    if origin is tuple:
        return tuple(_rebuild(item, arguments[0]) for item in value)
    if origin is dict:
        return {name: _rebuild(item, arguments[1]) for name, item in value.items()}
    if origin is float and isinstance(value, int):
        return float(value)
    if not isinstance(value, origin) or (origin is np.ndarray and value.dtype.kind not in "biuf"):
        raise TypeError(f"found {type(value).__name__} in place of {origin.__name__}")
    return value


def load(path: str | os.PathLike[str]) -> Any:
    """Read a fit that its ``save`` method wrote, in this release or an earlier one. No code in the file runs.

    Raises
    ------
    ValueError
        If the file is not loeve's, is damaged, or was written by a newer release.
    """
    with open(path, "rb") as file:
        return read_file(file, repr(os.fspath(path)))


def read_file(file: typing.BinaryIO, name: str) -> Any:
    is_archive = b"PK\x03\x04".startswith(file.read(4))
    file.seek(0)
    try:
        plain = _read(file) if is_archive else None
        if plain is not None and plain["version"] <= FORMAT_VERSION and plain["kind"] in Saveable._kinds:
            return _rebuild(plain["fields"], Saveable._kinds[plain["kind"]])
    # What a damaged archive raises is not documented, and varies with where the damage is.
    except Exception as error:
        raise ValueError(f"{name} is cut short or damaged ({error}). Copy it again, or refit.") from error
    if plain is None:
        raise ValueError(f"{name} was not saved by loeve.")
    raise ValueError(f"{name} was saved by a newer loeve (format {plain['version']}). Upgrade loeve to read it.")


def _read(file: typing.BinaryIO) -> dict[str, Any] | None:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        # We never compress, and a compressed member could expand without limit.
        members = zipfile.ZipFile(file).infolist()
        if _HEADER not in archive or any(member.compress_type != zipfile.ZIP_STORED for member in members):
            return None
        return json.loads(
            archive[_HEADER].tobytes(),
            object_hook=lambda entry: archive[entry["array"]] if list(entry) == ["array"] else entry,
        )
