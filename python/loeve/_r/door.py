"""Lets every public function take the R objects that rpy2 hands over. Without rpy2 it costs one lookup a call."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any


def _taking_r(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*unnamed: Any, **named: Any) -> Any:
        if "rpy2.rinterface" in sys.modules and any(map(holds_r, (*unnamed, *named.values()))):
            from ..rpy2 import _converted

            unnamed, named = _converted(function, unnamed, named)
        return function(*unnamed, **named)

    return call


def holds_r(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(holds_r, value.values()))
    if isinstance(value, list | tuple):
        return any(map(holds_r, value[:2]))
    return isinstance(value, sys.modules["rpy2.rinterface"].Sexp)


def open_to_r(namespace: dict[str, Any]) -> None:
    """Wrap the functions, and the classes' methods, that a module's ``__all__`` lists."""
    for name in namespace["__all__"]:
        if inspect.isfunction(item := namespace[name]):
            namespace[name] = _taking_r(item)
            namespace[name].__module__ = namespace["__name__"]  # where pickle will look for it
        for key, member in list(vars(item).items()) if inspect.isclass(item) else ():
            if isinstance(member, classmethod):
                setattr(item, key, classmethod(_taking_r(member.__func__)))
            elif inspect.isfunction(member) and (key in ("__init__", "__matmul__") or not key.startswith("_")):
                setattr(item, key, _taking_r(member))
