"""What all streams share: a state that threads replace in turn, and a file that shows no subject's rows."""

import os
import threading
from typing import Any, Generic, Self, TypeVar

from .._base.checks import flag
from .._base.messages import Api, InputError, Message
from .._base.saveable import Saveable

State = TypeVar("State")
FEWEST_SUBJECTS = 5  # behind any saved number
EXACT_INSTEAD = Message("For a checkpoint that is as private as the data, use ", Api.SAVE_EXACT, ".")


class Stream(Saveable, Generic[State]):
    _state: State
    _lock: threading.Lock

    def __new__(cls, *_: Any, **__: Any) -> Self:
        stream = super().__new__(cls)
        stream._lock = threading.Lock()
        return stream

    def save(self, path: str | os.PathLike[str], *, exact: bool = False) -> None:
        """Write this to a file that `loeve.load` reads, and from which no row can be read.

        With `exact`, the file has the whole state instead, and must be guarded like the data.
        """
        Saveable.save(self if flag(exact, "exact") else self._protected(), path)

    def _protected(self) -> Self:
        raise NotImplementedError

    @classmethod
    def _with(cls, state: State) -> Self:
        stream = cls.__new__(cls)
        stream._state = state  # noqa: SLF001
        return stream


def state_of(stream: Stream[State]) -> State:
    return stream._state  # noqa: SLF001


def stream_with(kind: type[Stream[State]], state: State) -> Stream[State]:
    """A stream's constructor makes an empty one."""
    return kind._with(state)  # noqa: SLF001


def protected(stream: Stream[State]) -> Stream[State]:
    """Return what `save` writes."""
    return stream._protected()  # noqa: SLF001


def require_enough(count: int, what: str) -> None:
    if 0 < count < FEWEST_SUBJECTS:
        raise InputError(
            f"The stream needs {FEWEST_SUBJECTS} {what} to be saved without showing their values, and has {count}. ",
            EXACT_INSTEAD,
        )
