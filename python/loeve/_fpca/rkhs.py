"""Wong and Zhang's covariance estimator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import Floats, flag, positive
from .._data.curves import Curves
from .._data.numbers import finite_vector
from .._engine import engine
from .._folds import N_FOLDS
from .._local.binned import bin_lags, require_several_lags
from .._messages import InputError, InputTypeError, Option
from .._progress import Progress
from .._spectral import trace_share
from .._spline import Splines
from .folds import require_folds, subject_folds
from .likelihood import calibrate
from .model import Model
from .result import FPCA
from .screen import warn_of_far_rows
from .training import Estimate, Training
from .unsmoothable import stand_in

_PENALTY_NAMES = {1.0: "trace", 0.0: "Hilbert-Schmidt"}
# Times the median subject's rows. Otherwise the pooled mean would follow one densely measured subject's curve.
_HEAVIEST_SUBJECT = 5
_MEAN_INTERVALS = 88
_COVARIANCE_INTERVALS = 22
_GIVEN_MEAN_POINTS = 1025


def fpca_rkhs(
    curves: Curves,
    *,
    penalty: str | float = "trace",
    psd: bool = True,
    strength: float | None = None,
    mean: Callable[[Any], Any] | None = None,
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> FPCA:
    """Estimate the covariance with a spectral penalty in a reproducing kernel Hilbert space.

    With time on [0, 1] and residuals r from the mean, the covariance C minimises::

        mean_i  mean_{j != k} (r_ij r_ik - C(t_ij, t_ik))^2  +  strength * (s * trace_norm + (1 - s) / 2 * hs_norm^2)

    where the norms are those of C as an operator on the Sobolev space of order 2.

    Parameters
    ----------
    penalty
        The share s: "trace" is 1, which gives a low rank, and "hs" (Hilbert-Schmidt) is 0. When `strength` is tuned,
        a share in between applies to residuals of unit variance, so that the values' unit does not matter.
    psd
        Whether C must be positive semidefinite.
    strength
        For values in their own unit. The default is chosen by five-fold cross-validation over whole curves.
    mean
        The mean, if it is known: a function of an array of times. The default is a smoothing spline, tuned by GCV.
    n_components, variance_explained, domain, n_threads, progress
        As in `fpca`.

    Returns
    -------
    FPCA
        Its `tuning` holds the path: ``strength``, ``validation_error`` and ``chosen``. Its `details` hold
        ``strength``, ``trace_share``, ``rank``, ``loss``, ``objective`` and ``optimality``.

    References
    ----------
    Wong and Zhang (2019). Nonparametric operator-regularized covariance function estimation for functional data.
    Computational Statistics and Data Analysis 131, 131-144.

    Examples
    --------
    >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="albumin")
    >>> loeve.fpca_rkhs(curves, strength=1e-4).details["rank"]
    2.0
    """
    training = Training(curves, n_components, variance_explained, domain, n_threads)
    share, psd = trace_share(penalty), flag(psd, "psd")
    strength = None if strength is None else positive(strength, "strength")
    with Progress("fpca_rkhs", progress) as bar:
        other = stand_in(training) if strength is None and mean is None else None
        return training.result(other or estimate_rkhs(training, share, psd, strength, mean, bar))


def estimate_rkhs(
    training: Training,
    share: float,
    psd: bool,
    strength: float | None,
    mean: Any,
    progress: Progress,
    mean_penalty: float | None = None,
) -> Estimate:
    curves = training.curves
    if strength is None:
        require_folds(curves._rows, "Give ", Option("strength"), "= to fit without it.")
    options: dict[str, Any] = {"psd": psd, "knows_mean": mean is not None}
    if mean is None:
        mean_splines, mean_coefficients, options["mean_penalty"] = _smoothed_mean(training, mean_penalty)
        fitted = mean_splines.values(training.domain.to_unit(curves._rows.time), mean_coefficients)
    else:
        mean_splines, mean_coefficients, fitted = _given(mean, training)
    residuals = replace(curves._rows, value=curves._rows.value - fitted)
    part = training.residual_part(residuals)
    argument, scale = part.column.argument, part.column.standardisation[1]
    if not training.is_resample:
        warn_of_far_rows(training.part(), curves._names.value, residuals.value)
    if np.diff(residuals.offsets).max() == 2:  # three visits give two lags
        require_several_lags(bin_lags(argument))

    # The core sees residuals of unit variance: there the loss is smaller by scale^4, and the trace by scale^2.
    if strength is None:
        folds, n_folds, trace, frobenius = subject_folds(residuals, training.domain), N_FOLDS, share, 1 - share
    else:
        folds, n_folds = np.zeros(len(curves), np.int64), 1
        trace, frobenius = strength * share / scale**2, strength * (1 - share)
    splines = Splines.for_times(training.census, _COVARIANCE_INTERVALS)
    weights = {"trace": trace, "frobenius": frobenius, "semidefinite": psd}
    fit = engine.rkhs_fit(argument, splines.argument, folds, n_folds, weights, progress.update, training.n_threads)

    values, functions = splines.eigenpairs(fit["covariance"])
    kept = np.sort(np.argsort(-np.abs(values))[: fit["rank"]])
    if not (values[kept] > 0).any():
        cause = "Lower strength=, or leave it out." if strength else "The subjects do not differ by more than noise."
        raise InputError(f"The estimated covariance is zero. {cause}")
    model = Model(splines, np.zeros(splines.size), splines, values[kept], functions[:, kept], 0 * fit["covariance"], 0)
    model = calibrate(model, part, training.census).finished(0, scale)

    in_own_unit = trace * scale**2 + frobenius
    path = np.array(fit["path_strengths"])
    return Estimate(
        f"RKHS, {_PENALTY_NAMES.get(share, 'mixed')} penalty" + ", semidefinite" * psd,
        replace(model, mean_splines=mean_splines, mean=mean_coefficients),
        {
            "strength": in_own_unit * path,
            "validation_error": np.array(fit["path_errors"]) * scale**4,
            "chosen": path == fit["strength"],
        },
        fit["converged"],
        fit["n_iterations"],
        details={
            "strength": in_own_unit * fit["strength"],
            "trace_share": trace * scale**2 / in_own_unit,
            "rank": float(fit["rank"]),
            "loss": fit["loss"] * scale**4,
            "objective": fit["objective"] * scale**4,
            "optimality": fit["optimality"],
        },
        options=options,
    )


def _smoothed_mean(training: Training, log_penalty: float | None) -> tuple[Splines, Floats, float]:
    splines, (centre, scale) = Splines.for_times(training.census, _MEAN_INTERVALS), training.standardisation
    counts = np.diff(training.curves._rows.offsets)
    most_rows = _HEAVIEST_SUBJECT * np.median(counts[counts > 0])
    found = engine.smooth_by_gcv(training.argument, splines.argument, most_rows, log_penalty, training.n_threads)
    return splines, centre + scale * found["coefficients"], found["log_penalty"]


def _given(mean: Callable[[Any], Any], training: Training) -> tuple[Splines, Floats, Floats]:
    if not callable(mean):
        raise InputTypeError(Option("mean"), " must be a function of an array of times.")

    def at(times: Floats) -> Floats:
        values = mean(training.domain.axis.restore(times))
        values = finite_vector(np.full(len(times), values) if np.ndim(values) == 0 else values, "The given mean")
        if len(values) != len(times):
            raise InputError(f"mean returned {len(values)} values for {len(times)} times.")
        return values

    u = np.linspace(0, 1, _GIVEN_MEAN_POINTS)
    splines, times = Splines.through(u), np.linspace(training.domain.start, training.domain.end, len(u))
    return splines, splines.fit(u, at(times)), at(training.curves._rows.time)
