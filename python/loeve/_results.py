"""What all results share: read-only arrays, and tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


class Frozen:
    """A base for frozen dataclasses that freezes their arrays too."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            for part in value.values() if isinstance(value, dict) else [value]:
                if isinstance(part, np.ndarray):
                    read_only(part)


class Table(Frozen):
    """A result that can be laid out in columns."""

    def to_dict(self) -> Columns:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """Return `to_dict` as a pandas frame."""
        return data_frame(self.to_dict())


class Text(str):
    """Text that shows as itself at a prompt or in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def named_columns(columns: Iterable[tuple[str, NDArray[Any]]]) -> Columns:
    """Make a table. A name that is taken gets an underscore, since a user's column may be called "lower"."""
    table: Columns = {}
    for name, column in columns:
        while name in table:
            name += "_"
        table[name] = column
    return table


def data_frame(columns: Columns) -> Any:
    try:
        import pandas
    except ImportError:
        raise ImportError("to_frame() needs pandas. Install it, or use to_dict() for the same columns.") from None
    return pandas.DataFrame(columns)
