"""Wong and Zhang's covariance estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._base.checks import Floats, checked_robust, flag, positive
from .._base.folds import N_FOLDS
from .._base.foreign import as_data
from .._base.messages import InputError, InputTypeError, Option
from .._base.progress import Progress
from .._data.curves import Curves
from .._data.numbers import finite_vector
from .._engine import engine
from .._engine.types import RkhsFit, SpectralPenalty
from .._estimation.estimator import Estimate, Estimator, Refit
from .._estimation.training import MarkerInMemory, Training
from .._fits.driver import Selection, fit
from .._fits.fpca import FPCA
from .._local.binned import bin_lags, require_several_lags
from .._model.model import Model
from .._model.splines import Splines
from .calibration import MeanResiduals
from .folds import require_folds, subject_folds
from .spectral import trace_share
from .unsmoothable import fallback_estimate
from .visit_bias import has_visit_bias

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
    robust: bool | str = "auto",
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
    robust
        Whether rows that are plainly wrong are set aside, as in `fpca`. "auto" does so with a warning.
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
    selection = Selection(n_components, variance_explained)
    training = Training.of(curves, domain, n_threads)
    strength = None if strength is None else positive(strength, "strength")
    estimator = Rkhs(trace_share(penalty), flag(psd, "psd"), strength, knows_mean=mean is not None, mean=as_data(mean))
    return fit(FPCA, training, estimator, selection, Progress("fpca_rkhs", progress), checked_robust(robust))


@dataclass(frozen=True)
class Rkhs(Estimator):
    trace_share: float
    psd: bool
    strength: float | None
    knows_mean: bool
    mean_penalty: float | None = None  # its logarithm, or None for GCV
    mean: Any = None  # the known one, as a function. It is not saved, since the fit has it

    def estimate(self, training: Training, progress: Progress) -> list[Estimate]:
        other = fallback_estimate(training) if self.strength is None and not self.knows_mean else None
        return [other or self._estimate(training.markers_in_memory[0], progress)]

    def refitter(self, training: Training, model: Model) -> Refit:
        mean = partial(model.marker().mean, covariates=None, derivative=0) if self.knows_mean else None
        return Estimator.refitter(replace(self, mean=mean), training, model)

    def _estimate(self, marker: MarkerInMemory, progress: Progress) -> Estimate:
        rows = marker.curves.rows
        if self.strength is None:
            require_folds(rows, "Give ", Option("strength"), "= to fit without it.")
        mean_penalty = None
        if self.knows_mean:
            mean_splines, mean, fitted = _given(self.mean, marker)
        else:
            mean_splines, mean, mean_penalty = _smoothed_mean(marker, self.mean_penalty)
            fitted = mean_splines.values(marker.domain.to_unit(rows.time), mean)
        residuals = MeanResiduals(marker, fitted)
        scale = residuals.scale
        if np.diff(rows.offsets).max() == 2:  # three visits give two lags
            require_several_lags(bin_lags(residuals.argument))

        if self.strength is None:
            folds = subject_folds(residuals.rows, marker.domain)
            n_folds = N_FOLDS
        else:
            folds = np.zeros(len(marker.curves), np.int64)
            n_folds = 1
        penalty = self._penalty(scale)
        splines = Splines.for_times(marker.visit_times, _COVARIANCE_INTERVALS)
        solution = engine.rkhs_fit(
            residuals.argument, splines.argument, folds, n_folds, penalty, progress.update, marker.n_threads
        )
        process = residuals.process(mean_splines, mean, splines, self._eigenpairs(solution, splines))

        in_own_unit = penalty["trace"] * scale**2 + penalty["frobenius"]
        strength = in_own_unit * solution["strength"]
        share = penalty["trace"] * scale**2 / in_own_unit
        path = np.array(solution["path_strengths"])
        return Estimate(
            f"RKHS, {_PENALTY_NAMES.get(self.trace_share, 'mixed')} penalty" + ", semidefinite" * self.psd,
            process,
            {
                "strength": in_own_unit * path,
                "validation_error": np.array(solution["path_errors"]) * scale**4,
                "chosen": path == solution["strength"],
            },
            solution["converged"],
            solution["n_iterations"],
            details={
                "strength": strength,
                "trace_share": share,
                "rank": float(solution["rank"]),
                "loss": solution["loss"] * scale**4,
                "objective": solution["objective"] * scale**4,
                "optimality": solution["optimality"],
            },
            # A refit is not tuned again, since a subject's copies would fall into several folds.
            tuned=Rkhs(share, self.psd, strength, self.knows_mean, mean_penalty),
        )

    def _penalty(self, scale: float) -> SpectralPenalty:
        """The core sees residuals of unit variance: there the loss is smaller by scale^4, and the trace by scale^2."""
        share = self.trace_share
        if self.strength is None:
            return SpectralPenalty(trace=share, frobenius=1 - share, semidefinite=self.psd)
        trace = self.strength * share / scale**2
        return SpectralPenalty(trace=trace, frobenius=self.strength * (1 - share), semidefinite=self.psd)

    def _eigenpairs(self, solution: RkhsFit, splines: Splines) -> tuple[Floats, Floats]:
        values, functions = splines.eigenpairs(solution["covariance"])
        kept = np.sort(np.argsort(-np.abs(values))[: solution["rank"]])
        if not (values[kept] > 0).any():
            is_given = self.strength is not None
            cause = (
                "Lower strength=, or leave it out." if is_given else "The subjects do not differ by more than noise."
            )
            raise InputError(f"The estimated covariance is zero. {cause}")
        return values[kept], functions[:, kept]


def _smoothed_mean(marker: MarkerInMemory, log_penalty: float | None) -> tuple[Splines, Floats, float]:
    splines = Splines.for_times(marker.visit_times, _MEAN_INTERVALS)
    centre, scale = marker.standardisation
    counts = np.diff(marker.curves.rows.offsets)
    most_rows = (
        counts[counts > 0].min() if has_visit_bias(marker) else _HEAVIEST_SUBJECT * np.median(counts[counts > 0])
    )
    smooth = engine.smooth_by_gcv(marker.argument, splines.argument, most_rows, log_penalty, marker.n_threads)
    return splines, centre + scale * smooth["coefficients"], smooth["log_penalty"]


def _given(mean: Callable[[Any], Any], marker: MarkerInMemory) -> tuple[Splines, Floats, Floats]:
    if not callable(mean):
        raise InputTypeError(Option("mean"), " must be a function of an array of times.")

    def at(times: Floats) -> Floats:
        values = mean(marker.domain.axis.restore(times))
        values = finite_vector(np.full(len(times), values) if np.ndim(values) == 0 else values, "The given mean")
        if len(values) != len(times):
            raise InputError(f"mean returned {len(values)} values for {len(times)} times.")
        return values

    u = np.linspace(0, 1, _GIVEN_MEAN_POINTS)
    splines = Splines.through(u)
    times = np.linspace(marker.domain.start, marker.domain.end, len(u))
    return splines, splines.fit(u, at(times)), at(marker.curves.rows.time)
