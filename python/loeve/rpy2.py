"""loeve in the R that rpy2 embeds. Every loeve function takes rpy2's objects as they are, without this module."""

from functools import cache
from typing import Any

from rpy2 import rinterface, robjects

import loeve

from ._base.foreign import as_data
from ._engine import INSTALLED_FOLDER
from ._r import wire
from ._r.arguments import as_scalar, to_python
from ._r.bridge import answer
from ._r.results import to_vector

__all__ = ["register", "to_r"]


def register() -> None:
    """Attach the R package's functions in the embedded R, as ``library(loeve)`` would. It needs no reticulate."""
    _package()["attach_embedded"]()


def to_r(result: Any) -> Any:
    """Return any result of loeve as the R list or data frame that the R package would give."""
    return robjects.default_converter.rpy2py(_package()["from_integers"](_integers(wire.write(to_vector(result)))))


def _integers(data: bytes | bytearray) -> Any:
    """rpy2 copies R's integers as a block, but its raw vectors a byte at a time."""
    return rinterface.IntSexpVector.from_memoryview(memoryview(bytearray(data + bytes(-len(data) % 4))).cast("i"))


@rinterface.rternalize
def _send(request: Any) -> Any:
    return _integers(answer(request.memoryview()))


@cache
def _package() -> Any:
    """Return the R package's functions, from the sources that are installed beside the core."""
    base = rinterface.baseenv
    folder = INSTALLED_FOLDER / "r"
    package = base["new.env"](parent=rinterface.globalenv)
    for source in sorted(folder.glob("R/*.R")):
        base["sys.source"](str(source), package)
    package["embed"](_send, loeve.__version__, str(folder))
    return package


def from_r(value: Any) -> Any:
    """Return one of rpy2's objects as loeve reads it."""
    if isinstance(value, rinterface.SexpClosure):
        return lambda times: as_data(rinterface.SexpClosure.__call__(value, to_r(times)))
    return to_python(wire.read(_package()["to_integers"](value).memoryview()))


def option_from_r(value: Any) -> Any:
    return as_scalar(from_r(value))
