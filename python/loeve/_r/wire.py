"""R's own serialisation, version 2 in native byte order, for vectors and lists.

Raw bytes are the one thing that every version of reticulate and rpy2 passes unharmed.
"""

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.messages import InputError

_SYMBOL = 1
_PAIR = 2
_CHARS = 9
_LOGICAL = 10
_INTEGER = 13
_DOUBLE = 14
_TEXT = 16
_LIST = 19
_RAW = 24
_NULL = 254
_REFERENCE = 255
_IS_OBJECT = 1 << 8
_HAS_ATTRIBUTES = 1 << 9
_HAS_TAG = 1 << 10
_IS_UTF8 = 1 << 15
_TYPES = {"logical": _LOGICAL, "integer": _INTEGER, "double": _DOUBLE, "text": _TEXT, "list": _LIST, "raw": _RAW}
_NAMES = {code: name for name, code in _TYPES.items()}
_DTYPES = {"logical": np.int32, "integer": np.int32, "double": np.float64, "raw": np.uint8}
_HEADER = b"B\n" + struct.pack("3i", 2, 0x40000, 0x20300)
NA_INTEGER = -(2**31)


@dataclass(frozen=True)
class Vector:
    type: str
    items: Any  # an array, or a list of str or of vectors, in which None is NA or NULL
    attributes: dict[str, "Vector"] = field(default_factory=dict)

    def get(self, name: str) -> Any:
        return self.attributes[name].items if name in self.attributes else None


class _Unmarked(str):
    """UTF-8 that R holds as bare bytes, as it does in the C locale. Only so does it equal the user's text again."""


class _Reader:
    def __init__(self, data: Any) -> None:
        self._data = memoryview(data).cast("B")
        self._place = len(_HEADER)
        self._symbols = list[str]()

    def item(self) -> Any:
        flags = self._integer()
        code = flags & 255
        if code == _NULL:
            return None
        if code == _REFERENCE:
            return self._symbols[(flags >> 8) - 1]
        if code == _SYMBOL:
            self._symbols.append(self.item())
            return self._symbols[-1]
        if code == _PAIR:
            return {self.item(): self.item()} | (self.item() or {})
        if code == _CHARS:
            size = self._integer()
            if size < 0:
                return None
            text = str(self._take(size), "utf-8", "surrogateescape")  # which is refused if that column is read
            return text if flags & _IS_UTF8 or text.isascii() else _Unmarked(text)
        length = self._integer()
        if length < 0:
            raise InputError("A vector from R may have at most 2^31 - 1 entries.")
        name = _NAMES[code]
        dtype = _DTYPES.get(name)
        if dtype:
            items: Any = np.frombuffer(self._take(length * np.dtype(dtype).itemsize), dtype).copy()  # which aligns it
        else:
            items = [self.item() for _ in range(length)]
        return Vector(name, items, self.item() if flags & _HAS_ATTRIBUTES else {})

    def _take(self, size: int) -> memoryview:
        self._place += size
        return self._data[self._place - size : self._place]

    def _integer(self) -> int:
        return struct.unpack("i", self._take(4))[0]


def read(data: Any) -> Vector | None:
    return _Reader(data).item()


def write(vector: Vector | None) -> bytes:
    parts = [_HEADER]
    _write(vector, parts)
    return b"".join(parts)


def _chars(text: str | None) -> bytes:
    if text is None:
        return struct.pack("2i", _CHARS, -1)
    encoded = text.replace("\0", "").encode(errors="surrogateescape" if isinstance(text, _Unmarked) else "replace")
    return struct.pack("2i", _CHARS | (0 if isinstance(text, _Unmarked) else _IS_UTF8), len(encoded)) + encoded


def _write(vector: Vector | None, parts: list[bytes]) -> None:
    if vector is None:
        return parts.append(struct.pack("i", _NULL))
    flags = (
        _TYPES[vector.type] | _HAS_ATTRIBUTES * bool(vector.attributes) | _IS_OBJECT * ("class" in vector.attributes)
    )
    parts.append(struct.pack("2i", flags, len(vector.items)))
    if vector.type == "list":
        for item in vector.items:
            _write(item, parts)
    elif vector.type == "text":
        parts += map({text: _chars(text) for text in set(vector.items)}.__getitem__, vector.items)
    else:
        parts.append(np.asarray(vector.items, _DTYPES[vector.type]).tobytes())
    for name, value in vector.attributes.items():
        parts += struct.pack("2i", _PAIR | _HAS_TAG, _SYMBOL), _chars(name)
        _write(value, parts)
    if vector.attributes:
        _write(None, parts)
