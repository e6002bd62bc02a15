"""Functional principal components between and within subjects."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.checks import Floats, Integers, checked_robust
from .._base.messages import InputError, collected_warnings
from .._base.progress import Progress
from .._data.curve_data import CurveData
from .._data.curves import Curves, nested_data_of
from .._estimation.training import Training
from .._fits.driver import Selection, fit
from .._fits.fit import model_of
from .._fits.fpca import FPCA
from .._likelihood.estimator import Likelihood
from .._model.effects import Errors
from .messages import Messages
from .result import MultilevelFPCA
from .split import Split, taken_as_exact

MAX_SCORES = 30
_NEGLIGIBLE = 1e-4  # of the whole variance
_LEAST_INFORMATION = 1  # about a score's variance, in curves that show it whole
_FEWEST_SUBJECTS = 3


def multilevel_fpca(
    curves: Curves,
    *,
    family: str = "auto",
    covariates: Any = None,
    sample_weight: Any = None,
    period: Any = None,
    robust: bool | str = "auto",
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> MultilevelFPCA:
    """Estimate the components between and within subjects who each have several curves, such as days or trials.

    Curve j of subject i is ``mu(t) + U_i(t) + V_ij(t) + noise``, for independent Gaussian processes U and V.

    Parameters
    ----------
    curves
        With ``curve=``. Subjects may have any number of curves, sparse or dense.
    covariates
        As in `fpca`. A table with the id column gives the subjects', one that has the curve column too the curves',
        and one that also has the time column the rows'.
    n_components, variance_explained
        For each level.
    family, sample_weight, period, robust, domain, n_threads, progress
        As in `fpca`.

    References
    ----------
    Di, Crainiceanu, Caffo and Punjabi (2009). Multilevel functional principal component analysis. Annals of Applied
    Statistics 3, 458-488.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> person, hours = np.arange(200) // 5, np.arange(24)
    >>> values = rng.normal(size=(40, 1))[person] + rng.normal(size=(200, 1)) * hours / 12 + rng.normal(size=(200, 24))
    >>> days = loeve.Curves.from_grid(values, hours, ids=person, curve=np.arange(200) % 5)
    >>> loeve.multilevel_fpca(days).icc([0, 23]).round(1)
    array([1. , 0.2])
    """
    data = nested_data_of(curves).with_data()
    selection = Selection(n_components, variance_explained)
    training = Training.of(data, domain, n_threads)
    counts = _counts(data)
    training = training.as_curves().modelled(family, covariates, sample_weight, period)
    estimator = Likelihood(checked_robust(robust), is_weighted=not training.is_simple_sample)
    whole = fit(FPCA, training, estimator, Selection(None, 1), Progress("multilevel_fpca", progress), estimator.robust)

    model = taken_as_exact(model_of(whole))
    eigenvalues = model.joint.eigenvalues
    count = min(int(np.count_nonzero(eigenvalues > _NEGLIGIBLE * eigenvalues.sum())), MAX_SCORES)
    with collected_warnings():  # of rows that the fit has named
        messages = Messages.of(model, data, covariates, count, n_threads)
    is_shown = counts.sum() * messages.revealed**2 > _LEAST_INFORMATION
    messages = messages.leading(int(np.flatnonzero(np.r_[True, is_shown[1:]])[-1]) + 1)
    found = messages.fitted(_subject_weights(training, data), 1 + _n_between_terms(training, data))
    split = Split(whole, **found["levels"], n_subjects=len(counts))
    if not training.design.n_terms and training.is_simple_sample:
        split = replace(split, whole=_with_mean_errors(split, counts))
    kept = tuple(
        min(selection.count(own.marker().process), own.joint.rank) for own in (split.between_model, split.within_model)
    )
    return MultilevelFPCA(whole.converged and found["converged"], split, kept)


def _counts(curves: CurveData) -> Integers:
    """Return each subject's number of curves."""
    counts = curves.owners.counts()
    if counts.max() < 2:
        raise InputError("No subject has two curves with data, so nothing tells the levels apart. Use fpca.")
    if len(counts) < _FEWEST_SUBJECTS:
        raise InputError(f"There are {len(counts)} subjects, and two levels need {_FEWEST_SUBJECTS}.")
    return counts


def _subject_weights(training: Training, curves: CurveData) -> Floats:
    weights = training.markers_in_memory[0].sample_weights
    return np.ones(len(curves.owners.ids)) if weights is None else curves.owners.averages(weights[:, None])[:, 0]


def _n_between_terms(training: Training, curves: CurveData) -> float:
    """Each term counts by the share of its variance that lies between subjects."""
    terms = training.markers_in_memory[0].covariates
    if terms is None:
        return 0
    averages = curves.owners.averages(terms)[curves.owners.of_curves]
    return float(np.sum(averages.var(axis=0) / terms.var(axis=0)))


def _with_mean_errors(split: Split, counts: Integers) -> FPCA:
    """The mean's errors took the curves as independent. Each pair of one subject's adds the covariance between."""
    model = model_of(split.whole)
    marker = model.marker()
    assert marker.errors
    between = split.between_model.marker().process
    root = marker.process.mean_splines.carried(between.loadings, between.splines)
    added = counts @ (counts - 1) / counts.sum() ** 2 * root @ root.T
    errors = Errors(marker.errors.covariance + added[None, :, None], np.array([split.n_subjects - 1.0]))
    return replace(split.whole, _model=replace(model, markers=(replace(marker, errors=errors),)))
