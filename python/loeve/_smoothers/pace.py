"""FPCA by local linear smoothing of the rows and of their products: PACE."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from .._base.checks import Floats, Integers, checked_robust, flag, one_of
from .._base.folds import N_FOLDS
from .._base.messages import Option
from .._base.progress import Progress
from .._data.curves import Curves, data_of
from .._engine import engine
from .._engine.types import CurvesArgument
from .._estimation.estimator import Estimate, Estimator
from .._estimation.training import MarkerInMemory, Training
from .._fits.driver import Selection, fit
from .._fits.fpca import FPCA
from .._local.binned import PAIR_NODES, PairBins, RowBins, bin_lags, noise_from_lags, require_several_lags
from .._model.splines import Splines
from .calibration import MeanResiduals
from .folds import require_folds, subject_folds
from .surface import Smoothing, SmoothingOptions, interpolating_covariance, interpolating_mean
from .unsmoothable import fallback_estimate
from .visit_bias import has_visit_bias

MOST_EXACT_ROWS = 200_000
# Gaussian moments are analytic, so quintics through this many nodes a bandwidth give them to rounding.
_GAUSSIAN_NODES = 48
# Binning is accurate only for windows that span several nodes.
_LEAST_BINNED_BANDWIDTH = 8 / PAIR_NODES
_ROUNDING = 1e-10  # of the residuals' variance


def fpca_local_linear(
    curves: Curves,
    *,
    mean_bandwidth: Any = None,
    covariance_bandwidth: Any = None,
    kernel: str = "epanechnikov",
    n_grid: int = 101,
    weights: str = "auto",
    binned: bool | None = None,
    robust: bool | str = "auto",
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> FPCA:
    """Estimate the mean by a local line through the rows, and the covariance by a local plane through their products.

    Parameters
    ----------
    mean_bandwidth
        In the times' unit. The default, or "cv", is chosen by five-fold cross-validation over whole curves.
    covariance_bandwidth
        Likewise, but the default is 0.6 of what "cv" chooses and at most a quarter of the domain, since a wider
        window flattens the later components.
    kernel
        "epanechnikov" or "gaussian".
    n_grid
        The number of even times at which the covariance is smoothed. Cubic splines join them.
    weights
        "observation" gives each row, and each pair of a subject's rows, the same weight. "subject" gives it to
        each subject. "auto" is the first, unless a few subjects would hold most of the pairs, or how often a
        subject is seen depends on its values.
    binned
        Whether to bin the data linearly first. The default does so past 200,000 rows.
    robust
        Whether rows that are plainly wrong are set aside, as in `fpca`. "auto" does so with a warning.
    n_components, variance_explained, domain, n_threads, progress
        As in `fpca`.

    Returns
    -------
    FPCA
        Its `details` hold ``mean_bandwidth`` and ``covariance_bandwidth``. Its `tuning` holds the bandwidths that
        were tried, with each one's ``validation_error`` above the least and its ``weight`` in the choice.

    References
    ----------
    Yao, Müller and Wang (2005). Functional data analysis for sparse longitudinal data. JASA 100, 577-590.

    Examples
    --------
    >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="albumin")
    >>> loeve.fpca_local_linear(curves, mean_bandwidth=700).mean([0, 1000]).round(2)
    array([3.53, 3.39])
    """
    selection = Selection(n_components, variance_explained)
    training = Training.of(curves, domain, n_threads)
    data = data_of(curves)
    options = SmoothingOptions.checked(data.axis, mean_bandwidth, covariance_bandwidth, kernel, n_grid)
    weights = one_of(weights, "weights", ("auto", "observation", "subject"))
    by_subject = None if weights == "auto" else weights == "subject"
    estimator = Pace(options, by_subject, None if binned is None else flag(binned, "binned"))
    return fit(FPCA, training, estimator, selection, Progress("fpca_local_linear", progress), checked_robust(robust))


@dataclass(frozen=True)
class Pace(Estimator):
    options: SmoothingOptions
    by_subject: bool | None = False  # None is "auto"
    binned: bool | None = None

    def estimate(self, training: Training, progress: Progress) -> list[Estimate]:
        other = None if self.options.has_bandwidth else fallback_estimate(training)
        return [other or _Run(self, training.markers_in_memory[0]).estimate(progress)]


class _Run:
    """One fit. The mean is smoothed for standardised values, and the covariance for standardised residuals."""

    def __init__(self, settings: Pace, marker: MarkerInMemory) -> None:
        self._settings = settings
        self._marker = marker
        self._rows = marker.curves.rows
        self._by_subject = bool(settings.by_subject)
        if settings.by_subject is None:
            self._by_subject = _few_hold_the_pairs(np.diff(self._rows.offsets)) or has_visit_bias(marker)
        self._smoothing = Smoothing(marker.domain, settings.options)
        if self._smoothing.is_tuned:
            require_folds(
                self._rows, "Give ", Option("mean_bandwidth"), "= and covariance_bandwidth= to fit without it."
            )
        centred = replace(self._rows, value=self._rows.value - marker.standardisation[0])
        self._folds = subject_folds(centred, marker.domain)

    def estimate(self, progress: Progress) -> Estimate:
        marker = self._marker
        smoothing = self._smoothing
        by_subject = self._by_subject
        centre, sd = marker.standardisation
        fitted, mean = self._mean()
        progress.update(0.3)

        residuals = MeanResiduals(marker, sd * fitted, centre)
        lags = bin_lags(residuals.argument, by_subject, marker.n_threads)
        require_several_lags(lags)
        covariance = self._covariance(residuals.argument, progress)
        progress.update(0.8)

        noise = noise_from_lags(lags)
        mean_splines, mean = interpolating_mean(mean)
        splines, eigenpairs = interpolating_covariance(covariance)
        process = residuals.process(
            mean_splines, centre + sd * mean, splines, eigenpairs, noise if noise > _ROUNDING else 0
        )
        return Estimate(
            "local linear smoothing",
            process,
            smoothing.tuning,
            details=smoothing.details,
            tuned=Pace(smoothing.tuned, by_subject),  # since a subject's copies would fall into several folds
        )

    def _mean(self) -> tuple[Floats, Floats]:
        """Return the mean at each row's time, and at even nodes."""
        marker = self._marker
        smoothing = self._smoothing
        by_subject = self._by_subject
        bins = cache(lambda: RowBins.of(marker.argument, self._folds, N_FOLDS, by_subject))
        smoothing.choose("mean", lambda gaussian: bins().tune(gaussian, marker.data_range.n_observations))
        u = marker.domain.to_unit(self._rows.time)
        nodes = np.linspace(0, 1, 4 * smoothing.n_grid - 3)
        if self._is_binned("mean"):
            mean = smoothing.smooth("mean", lambda width: bins().moments(nodes, width, smoothing.gaussian), nodes)
            splines = Splines.through(nodes)
            return splines.values(u, splines.fit(nodes, mean)), mean
        centre, sd = marker.standardisation
        counts = np.diff(self._rows.offsets)
        weights = np.repeat(1 / counts.clip(1), counts) if by_subject else np.ones(len(u))
        return _exact_mean(smoothing, u, (self._rows.value - centre) / sd, weights, nodes, marker.n_threads)

    def _covariance(self, residuals: CurvesArgument, progress: Progress) -> Floats:
        smoothing = self._smoothing
        by_subject = self._by_subject
        n_threads = self._marker.n_threads
        bins = cache(lambda: PairBins.of(residuals, self._folds, N_FOLDS, n_threads, by_subject))
        smoothing.choose("covariance", lambda gaussian: bins().tune(gaussian))
        progress.update(0.6)
        is_binned = self._is_binned("covariance")

        def moments(width: float) -> Floats:
            if is_binned:
                return bins().moments(smoothing.n_grid, width, smoothing.gaussian)
            return engine.pair_sums(residuals, smoothing.n_grid, width, smoothing.gaussian, 1, by_subject, n_threads)

        return smoothing.smooth("covariance", moments)

    def _is_binned(self, name: str) -> bool:
        if self._settings.binned is not None:
            return self._settings.binned
        is_large = self._marker.data_range.n_observations > MOST_EXACT_ROWS
        return is_large and self._smoothing.bandwidths[name] > _LEAST_BINNED_BANDWIDTH


def _few_hold_the_pairs(counts: Integers) -> bool:
    """Whether equal weights for all pairs would leave, in effect, under a fifth of the subjects."""
    pairs = (counts * (counts - 1.0))[counts > 1]
    return bool(pairs.sum() ** 2 / (pairs @ pairs) < len(pairs) / 5)


def _exact_mean(
    smoothing: Smoothing, u: Floats, y: Floats, weight: Floats, nodes: Floats, n_threads: int
) -> tuple[Floats, Floats]:
    """Return the local linear mean at each row's time, and at the nodes."""
    times, place = np.unique(np.r_[u, nodes], return_inverse=True)
    totals: Any = np.stack(
        [np.bincount(place[: len(u)], column, len(times)) for column in (weight, weight * y)], axis=1
    )
    seen = times[totals[:, 0] > 0]
    totals = totals[totals[:, 0] > 0]

    def moments(width: float) -> Floats:
        if not smoothing.gaussian:
            return engine.running_sums(seen, totals, times, width)
        n_fine = int(_GAUSSIAN_NODES / np.clip(width, 1e-9, 1))
        at = np.linspace(0, 1, n_fine) if 4 * n_fine < len(times) else times
        sums = engine.point_sums(seen[:, None], totals, at[:, None], width, True, 1, False, n_threads)
        if at is times:
            return sums
        if sums[:, 0].min() < 1e-3 * sums[:, 0].max():  # a spline cannot follow the kernel's tails into a gap
            return engine.point_sums(seen[:, None], totals, times[:, None], width, True, 1, False, n_threads)
        splines = Splines.through(at, 5)
        return splines.values(times, splines.fit(at, sums))

    mean = smoothing.smooth("mean", moments, times)
    return mean[place[: len(u)]], mean[place[len(u) :]]
