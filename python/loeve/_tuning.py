"""The curves that each estimator's tuning traced, in one form for the plots."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._base.checks import Floats
from ._base.messages import InputError
from ._pls.result import PLS


@dataclass(frozen=True)
class Trace:
    label: str
    x: Floats
    y: Floats
    chosen: float  # a value of x, or NaN if the choice lies on another trace


@dataclass(frozen=True)
class Tuning:
    x_label: str
    y_label: str
    is_logarithmic: bool
    traces: tuple[Trace, ...]


# The columns of `tuning` that are drawn, with their labels and whether the setting spans orders of magnitude.
_AXES = {
    ("strength", "validation_error"): ("strength", "cross-validated error", True),
    ("bandwidth", "validation_error"): ("bandwidth (share of the range)", "cross-validated error", True),
    ("bandwidth", "risk"): ("bandwidth", "risk above the least", False),
    ("n_splines", "unexplained_variance"): ("splines", "unexplained variance", True),
    ("setting", "criterion"): ("components", "criterion", False),
}


def tuning_of(fit: Any) -> Tuning:
    table = getattr(fit, "tuning", None)
    if isinstance(fit, PLS):
        errors, label = (
            (fit.rmse, "training error") if fit.criterion is None else (fit.criterion, "cross-validated error")
        )
        sizes = np.arange(len(errors), dtype=float)
        return Tuning(
            "components",
            label,
            False,
            (Trace("", sizes, errors.reshape(len(sizes), -1).mean(axis=1), fit.n_components),),
        )
    if not table:
        raise InputError(f"Nothing was tuned in this {type(fit).__name__}, so there is no curve to draw.")
    if "is_covariance" in table:
        traces = []
        for name, own in (("mean", ~table["is_covariance"]), ("covariance", table["is_covariance"])):
            if own.any():
                errors = table["validation_error"][own]
                traces.append(
                    Trace(name, table["bandwidth"][own], errors / (errors.max() or 1), fit.details[f"{name}_bandwidth"])
                )
        return Tuning("bandwidth", "cross-validated error (scaled)", True, tuple(traces))
    if "evidence" in table:
        # A step that was given up may have lost far more than all the others gained.
        evidence = np.maximum(table["evidence"], table["evidence"][0]) - table["evidence"].max()
        trace = Trace("", np.arange(1.0, len(evidence) + 1), evidence, table["chosen"].argmax() + 1)
        return Tuning("model tried", "evidence, less the best", False, (trace,))
    if "share" in table:
        best = table["chosen"].argmax()
        same = table["t_weighted"] == table["t_weighted"][best]
        traces = [
            _trace(f"linear weight {weight:g}", table, "share", "criterion", same & (table["linear_weight"] == weight))
            for weight in np.unique(table["linear_weight"])
        ]
        return Tuning("share of the strongest penalty", "cross-validated error", True, tuple(traces))
    x, y = next(pair for pair in _AXES if set(pair) <= set(table))
    labels = ("ridge penalty", "criterion", True) if getattr(fit, "method", "") == "ridge" else _AXES[x, y]
    if "chosen" not in table:
        return Tuning(*labels, (Trace("", table[x] * 1.0, table[y], fit.bandwidth),))
    return Tuning(*labels, (_trace("", table, x, y, slice(None)),))


def _trace(label: str, table: dict[str, Any], x: str, y: str, own: Any) -> Trace:
    chosen = table[x][own][table["chosen"][own]]
    return Trace(label, table[x][own] * 1.0, table[y][own], float(chosen[0]) if len(chosen) else np.nan)
