"""Recognises the R objects that rpy2 hands over, wherever data or an option is read."""

import sys
from importlib import import_module
from typing import Any


def is_from_r(value: Any) -> bool:
    rinterface = sys.modules.get("rpy2.rinterface")
    return rinterface is not None and isinstance(value, rinterface.Sexp)


def as_data(value: Any) -> Any:
    """Return R's vector, matrix, list or table as Python's, and anything else as it is."""
    return import_module("loeve.rpy2").from_r(value) if is_from_r(value) else value


def as_option(value: Any) -> Any:
    """The same, but a vector of length 1 is its one value, since R has no scalars."""
    return import_module("loeve.rpy2").option_from_r(value) if is_from_r(value) else value
