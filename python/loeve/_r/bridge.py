"""The one way in from R, by reticulate or rpy2: a serialised call, answered by its value, warnings and error."""

import warnings
from dataclasses import replace
from typing import Any

import loeve

from .._fpca.criteria import deviances
from .._tuning import tuning_of
from . import wire
from .arguments import call, to_python
from .results import in_r_terms, to_vector


def _keep(fit: loeve.FPCA, n_components: int) -> loeve.FPCA:
    return replace(fit, n_components=n_components)


_FUNCTIONS: dict[str, Any] = {
    "keep": _keep,
    "visits": lambda curves: curves,
    "deviances": deviances,
    "tuning": tuning_of,
}


def answer(request: Any) -> bytearray:
    """The request lists the R package's version, a function's name, the fit whose method it is, and the arguments."""
    value, error = None, None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            version, name, owner, arguments = wire.read(request).items  # type: ignore[union-attr]
            if version.items[0] != loeve.__version__:
                raise ValueError(
                    f"The R package is version {version.items[0]}, but its Python side is {loeve.__version__}. "
                    "Run install_loeve() again."
                )
            name = name.items[0]
            function = getattr(to_python(owner), name) if owner else _FUNCTIONS.get(name) or getattr(loeve, name)
            value = to_vector(call(function, arguments))
        except (ValueError, TypeError, OSError) as refusal:
            error = in_r_terms(str(refusal))
        except Exception as fault:  # which rpy2 would turn into NULL
            error = f"{type(fault).__name__}: {fault}"
    messages = [in_r_terms(str(warning.message)) for warning in caught]
    return bytearray(wire.write(to_vector({"value": value, "warnings": messages, "error": error})))  # R's raw
