"""Regression of a number on a curve."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.checks import Floats, checked_robust, one_of, whole_number
from .._base.foreign import as_option
from .._base.messages import ColumnName, InputError, InputTypeError, Message, Option, Value, collected_warnings
from .._data.covariates import learn_covariates, numbers_among
from .._data.curve_data import CurveData
from .._data.curves import Curves, data_of
from .._data.far_cells import far_cells, refuse_cell
from .._data.markers import align, by_marker
from .._data.per_subject import Factor, Values, only, per_subject
from .._data.ranked import Ranked
from .._data.storage import Rows
from .._estimation.bounds import bounded_gaussian
from .._fits.fit import model_of
from .._likelihood.fpca import fpca
from .._likelihood.multivariate import multivariate_fpca
from .._model.family import Family
from .._model.intervals import Coefficient
from .._model.posterior import Posterior
from .._model.process import JointProcess
from .._model.subjects import Subjects
from .generalised import Generalised
from .result import FunctionalRegression
from .scores import ScorePrior, posterior_scores
from .slope_test import slope_test
from .slopes import Slopes, Weighted

MAX_COMPONENTS = 40
_WIDE_COUNTS = 0.5  # a coefficient of variation
_SUBJECTS_PER_COMPONENT = 4
# A score of which the visits reveal less than this share only echoes the others.
_LEAST_REVEALED = 0.02
# The outcome's own noise is at least this share of the residual variance.
_LEAST_NOISE = 0.01
# A component with less of the first one's variance is no direction of the curves, and so none of the slope.
_NEGLIGIBLE = 1e-3


def functional_regression(
    curves: Curves | Mapping[str, Curves],
    y: Any,
    *,
    family: str = "auto",
    covariates: Any = None,
    method: str = "truncation",
    n_components: int | None = None,
    curve_family: str | Mapping[str, str] = "auto",
    robust: bool | str = "auto",
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> FunctionalRegression:
    """Regress an outcome on each subject's noise-free curve, however sparsely that was seen, and on covariates.

    The outcome is regressed on the expected principal component scores, with more weight on subjects whose curves
    are better known.

    Parameters
    ----------
    curves
        One set of curves, or a dict of several by name. Those are fitted by `multivariate_fpca`, and each gets a slope.
    y, covariates
        One value for each subject, matched by id: a dict by id, a pandas Series or frame indexed by id, or a table
        with the curves' id column. `covariates` may also be a dict of those by name. Text is a factor. Bare arrays
        are taken only for curves from `from_grid` or `from_lists`.
    family
        The outcome's: "gaussian", "binomial" (logistic regression) or "poisson" (with overdispersion). "auto" is
        binomial for booleans and 0/1, and otherwise Gaussian. A binomial outcome may be a factor of two levels.
    method
        "truncation" keeps the leading components, as many as BIC prefers. "ridge" penalises the slope's L2 norm, by
        BIC too. "pls" takes the directions that covary with the outcome, as many as cross-validation prefers, or
        for the other families BIC.
    n_components
        A given number, for "truncation" or "pls".
    curve_family
        The `family` of the fit to the curves. The slope is that of its latent curves. For a Poisson outcome,
        "auto" is also Poisson for curves of counts.
    robust, domain, n_threads, progress
        For the fit to the curves, as in `fpca`. Unless `robust` is False, an outcome or a covariate that lies far from
        all the others is refused.

    References
    ----------
    Hall and Horowitz (2007). Methodology and convergence rates for functional linear regression. Annals of
    Statistics 35, 70-91.

    Examples
    --------
    >>> rng, t = np.random.default_rng(0), np.linspace(0, 1, 50)
    >>> values = rng.normal(size=(40, 1)) + rng.normal(size=(40, 1)) * t
    >>> fit = loeve.functional_regression(loeve.Curves.from_grid(values, t), 3 * values.mean(axis=1))
    >>> fit.slope([0.2, 0.7]).round(3)
    array([3., 3.])
    """
    method = one_of(method, "method", ("truncation", "ridge", "pls"))
    n_components = None if n_components is None else whole_number(n_components, "n_components")
    if n_components and method == "ridge":
        raise InputError(Option("n_components"), ' does not apply to method="ridge", which uses them all.')
    aligned: Any = align(curves) if isinstance(curves, Mapping) else data_of(curves)
    subjects = next(iter(aligned.values())) if isinstance(curves, Mapping) else aligned
    named = per_subject(y, subjects, "y")
    name = next(iter(named))
    outcome, outcome_family = _read_outcome(only(named, "y"), name, subjects, family)
    coding, known = learn_covariates(covariates, subjects)
    terms = ["intercept", *(term for covariate in coding for term in covariate.terms)]
    n = len(subjects)
    if len(set(terms)) < len(terms):
        raise InputError(f"The coefficients' names {terms} repeat. Rename a covariate.")
    if n < len(terms) + _SUBJECTS_PER_COMPONENT:
        raise InputError(f"There are {n} subjects, and this regression needs {len(terms) + _SUBJECTS_PER_COMPONENT}.")
    if np.ptp(outcome) == 0:
        raise InputError("y is the same for every subject. There is no variation to explain.")

    if checked_robust(robust) is not False:
        if outcome_family.name != "binomial":
            _refuse_far_cells(subjects, name, outcome, np.log1p(outcome) if outcome_family.has_link else outcome)
        for place, covariate in numbers_among(coding).items():
            _refuse_far_cells(subjects, covariate, known[:, place], known[:, place])

    options: dict[str, Any] = {"robust": robust, "domain": domain, "n_threads": n_threads, "progress": progress}
    options["family"] = _for_counts(aligned, curve_family) if outcome_family.has_log_link else curve_family
    components = multivariate_fpca(aligned, **options) if isinstance(curves, Mapping) else fpca(aligned, **options)
    with collected_warnings():  # of mistyped times, which the fit has named
        posterior = Subjects(model_of(components), aligned, None, n_threads).posterior
    means, covariances = _useful_scores(posterior, n - len(terms), n_components)
    covariate_means = known.mean(axis=0)
    prior = None
    known = known - covariate_means
    fixed = np.c_[np.ones(n), known]
    scores = means
    if coding:
        prior = ScorePrior.learn(posterior.joint, means, covariances, known)
        means, covariances = prior.update(means, covariances, known)

    eigenvalues = posterior.joint.eigenvalues
    n_further = max(int(np.count_nonzero(eigenvalues > _NEGLIGIBLE * eigenvalues[0])) - means.shape[1], 0)

    if outcome_family.has_link:
        problem = Generalised(outcome_family, outcome, fixed, means, covariances)
        solution, optimum = problem.chosen(method, n_components, n_further)
        estimates, covariance, noise = optimum.estimates, optimum.covariance, optimum.noise
        test = slope_test(fixed, scores, *problem.null_residuals())
    else:
        solution, estimates, covariance, noise = _least_squares(
            fixed, means, covariances, outcome, method, n_components, n_further
        )
        test = slope_test(fixed, scores, outcome - outcome.mean(), np.ones(n))
    df = n - len(terms) - solution.df
    # The reported intercept is for raw covariates and curves, not centred ones.
    contrasts = np.eye(len(terms), len(estimates))
    contrasts[0, 1:] = -np.r_[covariate_means, _mean_scores(posterior.joint, means.shape[1])]
    variances = np.sum(contrasts @ covariance * contrasts, axis=1)
    rows = zip(terms, contrasts @ estimates, variances, strict=True)
    return FunctionalRegression(
        coefficients={term: Coefficient.of(value, variance, df) for term, value, variance in rows},
        method=method,
        n_components=solution.n_components,
        noise_variance=float(noise),
        tuning=solution.tuning,
        fpca=components,
        outcome=name,
        _family=outcome_family,
        _test=test,
        _covariates=coding,
        _covariate_means=covariate_means,
        _prior=prior,
        _estimates=estimates,
        _covariance=covariance,
        _slope_error=solution.error,
        _df=df,
    )


def _for_counts(curves: CurveData | dict[str, CurveData], asked: Any) -> Any:
    """An expected count that grew exponentially with raw counts would be absurd. So "auto" takes those in logs too."""
    if isinstance(curves, dict):
        by_name = by_marker(asked, curves, "curve_family")
        return {name: _for_counts(own, by_name.get(name, "auto")) for name, own in curves.items()}
    values = curves.rows.value
    is_plain = as_option(asked) == "auto" and not curves.rows.qualifiers and curves.categories is None
    are_counts = values.min(initial=1) >= 0 and values.max(initial=0) > 1 and np.all(values == np.round(values))
    return "poisson" if is_plain and are_counts and values.std() > _WIDE_COUNTS * values.mean() else asked


def _read_outcome(values: Values, name: str, subjects: CurveData, asked: Any) -> tuple[Floats, Family]:
    asked = one_of(asked, "family", ("auto", "gaussian", "binomial", "poisson"))
    if isinstance(values, Factor):
        if asked != "binomial" or len(values.levels) != 2:
            remedy = Message(" For two categories, pass ", Option("family"), "=", Value("binomial"), ".")
            raise InputTypeError(
                "y must be numbers, but has text or categories such as ", Value(values.levels[0]), ".", remedy
            )
        values = values.codes.astype(float)
    if asked == "auto":
        asked = "binomial" if np.isin(values, [0, 1]).all() else "gaussian"
    if asked == "gaussian":
        return values, bounded_gaussian(Ranked.of(values), values.min(initial=np.inf), values.max(initial=-np.inf))
    family = Family(asked)
    for place in np.flatnonzero(~family.can_hold(Rows(np.arange(len(values) + 1), values, values)))[:1]:
        raise family.impossible(name, subjects.ids.shown(place), values[place])
    return values, family


def _least_squares(
    fixed: Floats, means: Floats, covariances: Floats, y: Floats, method: str, asked: int | None, n_further: int
) -> tuple[Slopes, Floats, Floats, float]:
    """Return the slopes, all the estimates, their covariance, and the noise variance.

    It fits once more, with each subject weighted by the inverse of its residual variance.
    """
    n, n_fixed = fixed.shape
    centred = y - y.mean()
    variances = np.ones(n)
    for _ in range(2):
        problem = Weighted(fixed, means, centred, variances)
        solution = problem.ridge(n_further) if method == "ridge" else problem.nested(method, asked, n_further)
        estimates = problem.with_fixed(solution.slopes)
        squares = (centred - np.c_[fixed, means] @ estimates) ** 2 * n / (n - n_fixed - solution.df)
        unknown = covariances @ solution.slopes @ solution.slopes
        least = max(_LEAST_NOISE * squares.mean(), 1e-24 * centred.var())
        noise = max(float(np.average(squares - unknown, weights=variances**-2)), least)
        variances = np.broadcast_to(noise + unknown, n) / np.mean(noise + unknown)
    estimates[0] += y.mean()
    return solution, estimates, problem.covariance(solution), noise


def _refuse_far_cells(subjects: CurveData, name: str, values: Floats, on_own_scale: Floats) -> None:
    places = far_cells(on_own_scale)
    if len(places):
        where = Message(" for subject ", subjects.ids.shown(places[0]))
        refuse_cell(ColumnName(name), values[places[0]], where, len(places))


def _useful_scores(posterior: Posterior, n_free: int, asked: int | None) -> tuple[Floats, Floats]:
    most = min(posterior.joint.rank, n_free - 1)
    if asked and asked > most:
        raise InputError(Option("n_components"), f" is {asked}, but these curves allow only {most}.")
    count = max(min(most, MAX_COMPONENTS, max(n_free // _SUBJECTS_PER_COMPONENT, 2)), asked or 1)
    means, covariances = posterior_scores(posterior, count)
    # What each score adds to the earlier ones, beside its variance. A component that is smaller than the fit's
    # own error along it has no direction to speak of, and would give a wild slope.
    variances = posterior.joint.score_covariance(count).diagonal()
    revealed = np.linalg.qr(means - means.mean(axis=0))[1].diagonal() ** 2 / len(means)
    is_useless = (revealed < _LEAST_REVEALED * variances) | (variances > 2 * posterior.joint.eigenvalues[:count])
    count = max(int(np.argmax(np.r_[is_useless, True])), asked or 1)
    return means[:, :count], covariances[:, :count, :count]


def _mean_scores(joint: JointProcess, count: int) -> Floats:
    """Return the mean's inner product with each eigenfunction, by a Gauss rule that is exact between the knots."""
    nodes, weights = np.polynomial.legendre.leggauss(4)
    integrals = []
    for process, unit in zip(joint.processes, joint.units, strict=True):
        breaks = np.unique(np.r_[process.splines.knots, process.mean_splines.knots])
        half = np.diff(breaks)[:, None] / 2
        u = (breaks[:-1, None] + half * (1 + nodes)).ravel()
        integrals.append((half * weights).ravel() * process.mean_at(u) @ process.functions(u, count) / unit**2)
    return np.mean(integrals, axis=0)
