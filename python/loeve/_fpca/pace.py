"""FPCA by local linear smoothing of the rows and of their products: PACE."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from .._checks import Floats, Integers, flag, one_of
from .._data.curves import Curves
from .._engine import engine
from .._folds import N_FOLDS
from .._local.binned import PAIR_NODES, PairBins, RowBins, bin_lags, noise_from_lags, require_several_lags
from .._messages import Option
from .._progress import Progress
from .._spline import Splines
from .folds import require_folds, subject_folds
from .likelihood import calibrate
from .result import FPCA
from .screen import warn_of_far_rows
from .surface import Smoothing, surface_model
from .training import Estimate, Training
from .unsmoothable import stand_in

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
        each subject. "auto" is the first, unless a few subjects would hold most of the pairs.
    binned
        Whether to bin the data linearly first. The default does so past 200,000 rows.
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
    training = Training(curves, n_components, variance_explained, domain, n_threads)
    smoothing = Smoothing(training.domain, mean_bandwidth, covariance_bandwidth, kernel, n_grid)
    one_of(weights, "weights", ("auto", "observation", "subject"))
    by_subject = weights == "subject" or (weights == "auto" and _few_hold_the_pairs(np.diff(curves._rows.offsets)))
    binned = None if binned is None else flag(binned, "binned")
    with Progress("fpca_local_linear", progress) as bar:
        other = None if smoothing.bandwidths else stand_in(training)
        return training.result(other or estimate_local_linear(training, smoothing, by_subject, binned, bar))


def estimate_local_linear(
    training: Training, smoothing: Smoothing, by_subject: bool, binned: bool | None, progress: Progress
) -> Estimate:
    curves, rows, threads, n_grid = training.curves, training.curves._rows, training.n_threads, smoothing.n_grid
    is_large = curves.n_observations > MOST_EXACT_ROWS if binned is None else binned
    if smoothing.is_tuned:
        require_folds(rows, "Give ", Option("mean_bandwidth"), "= and covariance_bandwidth= to fit without it.")

    def is_binned(name: str) -> bool:
        return is_large and (binned or smoothing.bandwidths[name] > _LEAST_BINNED_BANDWIDTH)

    centre, spread = training.standardisation
    folds = subject_folds(replace(rows, value=rows.value - centre), training.domain)
    row_bins = cache(lambda: RowBins.of(training.argument, folds, N_FOLDS, by_subject))
    smoothing.choose("mean", lambda gaussian: row_bins().tune(gaussian, curves.n_observations))
    u, nodes = training.domain.to_unit(rows.time), np.linspace(0, 1, 4 * n_grid - 3)
    if is_binned("mean"):
        mean = smoothing.smooth("mean", lambda width: row_bins().moments(nodes, width, smoothing.gaussian), nodes)
        splines = Splines.through(nodes)
        fitted = splines.values(u, splines.fit(nodes, mean))
    else:
        counts = np.diff(rows.offsets)
        weight = np.repeat(1 / counts.clip(1), counts) if by_subject else np.ones(len(u))
        fitted, mean = _exact_mean(smoothing, u, (rows.value - centre) / spread, weight, nodes, threads)
    progress.update(0.3)

    residuals = replace(rows, value=rows.value - centre - spread * fitted)
    part = training.residual_part(residuals)
    argument, scale = part.column.argument, part.column.standardisation[1]
    if not training.is_resample:
        warn_of_far_rows(training.part(), curves._names.value, residuals.value)
    lags = bin_lags(argument, by_subject, threads)
    require_several_lags(lags)
    pair_bins = cache(lambda: PairBins.of(argument, folds, N_FOLDS, threads, by_subject))
    smoothing.choose("covariance", lambda gaussian: pair_bins().tune(gaussian))
    progress.update(0.6)
    covariance = smoothing.smooth(
        "covariance",
        (lambda width: pair_bins().moments(n_grid, width, smoothing.gaussian))
        if is_binned("covariance")
        else (lambda width: engine.pair_sums(argument, n_grid, width, smoothing.gaussian, 1, by_subject, threads)),
    )
    progress.update(0.8)
    noise = noise_from_lags(lags)
    model = surface_model(mean * spread / scale, covariance, noise, training.extent.n_subjects)
    model = calibrate(model, part, training.census, noise if noise > _ROUNDING else 0)
    options = smoothing.options | {"by_subject": by_subject}
    model = model.finished(centre, scale)
    return Estimate("local linear smoothing", model, smoothing.tuning, details=smoothing.details, options=options)


def _few_hold_the_pairs(counts: Integers) -> bool:
    """Whether equal weights for all pairs would leave, in effect, under a fifth of the subjects."""
    pairs = (counts * (counts - 1.0))[counts > 1]
    return bool(pairs.sum() ** 2 / (pairs @ pairs) < len(pairs) / 5)


def _exact_mean(
    smoothing: Smoothing, u: Floats, y: Floats, weight: Floats, nodes: Floats, n_threads: int
) -> tuple[Floats, Floats]:
    """Return the local linear mean at each row's time, and at the nodes."""
    times, place = np.unique(np.r_[u, nodes], return_inverse=True)
    totals = np.stack([np.bincount(place[: len(u)], column, len(times)) for column in (weight, weight * y)], axis=1)
    seen, totals = times[totals[:, 0] > 0], totals[totals[:, 0] > 0]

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
