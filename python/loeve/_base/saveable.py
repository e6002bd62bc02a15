"""The base of every result that can be saved."""

import os
from typing import Any


class Saveable:
    """Each subclass has a record in `_saving/schema.py`, which imports them all. So the methods here import late."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this to a file that `loeve.load` reads. An old file is replaced only once the new one is whole."""
        from .._saving.files import save

        save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the file, so that it too outlives changes to the classes."""
        import loeve

        from .._saving.files import to_bytes

        return loeve._unpickled, (to_bytes(self),)  # noqa: SLF001 (pickles must name it)
