"""R's own serialisation, version 2 in native byte order, for vectors and lists.

Raw bytes are the one thing that every version of reticulate and rpy2 passes unharmed.
"""

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._messages import InputError

_SYMBOL, _PAIR, _CHARS, _LOGICAL, _INTEGER, _DOUBLE, _TEXT, _LIST, _RAW = 1, 2, 9, 10, 13, 14, 16, 19, 24
_NULL, _REFERENCE = 254, 255
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _IS_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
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
        self._data, self._place, self._symbols = memoryview(data).cast("B"), len(_HEADER), list[str]()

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
            if (size := self._integer()) < 0:
                return None
            text = str(self._take(size), "utf-8", "surrogateescape")  # which is refused if that column is read
            return text if flags & _IS_UTF8 or text.isascii() else _Unmarked(text)
        if (length := self._integer()) < 0:
            raise InputError("A vector from R may have at most 2^31 - 1 entries.")
        if dtype := _DTYPES.get(name := _NAMES[code]):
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
    _write(vector, parts := [_HEADER])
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
