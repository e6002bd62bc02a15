"""What all results share: read-only arrays."""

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


class Text(str):
    """Text that shows as itself at a prompt or in a notebook."""

    def __repr__(self) -> str:
        return str(self)
