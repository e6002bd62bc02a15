"""Picks the compiled module that suits this CPU."""

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

_VARIANTS = ("baseline", "avx2", "avx512")


def usable_variants() -> list[str]:
    """Return the variants that were built and that this CPU can run, the fastest last."""
    widest = import_module("loeve._engine_baseline").widest_variant()
    return [name for name in _VARIANTS[: _VARIANTS.index(widest) + 1] if find_spec(f"loeve._engine_{name}")]


_variant = os.environ.get("LOEVE_CPU") or usable_variants()[-1]
if _variant not in usable_variants():
    raise ImportError(f"LOEVE_CPU is {_variant!r}, but this build and CPU can run only {usable_variants()}.")

_module = import_module(f"loeve._engine_{_variant}")
INSTALLED_FOLDER = Path(str(_module.__file__)).parent
if TYPE_CHECKING:
    from . import compiled

    engine = compiled
else:
    engine = _module


def cpu_variant() -> str:
    """Return the build of the core that is in use: "baseline", "avx2" or "avx512".

    It is the fastest that the CPU can run, unless the environment variable ``LOEVE_CPU`` named another at import.
    """
    return _variant
