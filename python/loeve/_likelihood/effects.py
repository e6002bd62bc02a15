"""The covariates' effects, with errors and tests that hold whether or not the subjects share one covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import Floats, Integers
from .._engine.types import EffectEquations, ProcessArgument
from .._model.distributions import chi_squared_mixture_tail
from .._model.effects import Design, Effects, EffectTest, Errors, scaled_inverse
from .._model.splines import Splines
from .iteration import LikelihoodFit
from .sandwich import MarkerModel, Sandwich, sandwich

# The test looks along this many functions, from the constant on, and gives the k-th the weight 1 / k.
_TESTED_FUNCTIONS = 10
# A function that the smoother ones explain to within this share is not seen at these times.
_UNSEEN = 1e-6
_MANY_DF = 150  # with fewer, a test takes its variance under the null
_CARRIERS_PER_DIRECTION = 0.1  # at which the sandwich's shape and the model's count alike
# The covariance was fitted to the same residuals, which costs them about so many subjects' degrees of freedom.
_SPENT_ON_COVARIANCE = 4
_FEW_SUBJECTS = 30
_PRECISION_IN_DOUBT = 4  # the factor by which an effect's variance may fall short of the model's by chance
_LEAST_PRIOR = 1e-6  # share


class MarkerEffects(NamedTuple):
    effects: Effects | None
    errors: Errors
    # On the core's scale.
    mean: Floats
    uncertainty: Floats  # which the effects add to a prediction's


class Contrast(NamedTuple):
    """Weighted scores, which are independent under the model, and whose squares add up to a test's statistic."""

    name: str
    weights: Floats  # their variances under the model
    values: Floats
    of_score: Floats  # what makes them of the marker's whole score
    under_null: Floats  # the estimates without this effect


@dataclass(frozen=True, eq=False)
class _Solution:
    """Of one marker's equations."""

    equations: EffectEquations
    design: Design
    of_an_event: float  # about the variance of the score of one subject's rare event; 0 unless values are discrete
    test_ridge: float  # a variance that a test adds to the model's, for each of an effect's coordinates

    @cached_property
    def posterior(self) -> Floats:
        return scaled_inverse(self.equations["information"] + self.equations["prior"])

    @cached_property
    def estimates(self) -> Floats:
        origin = self.equations["origin"]
        return origin + self.posterior @ (self.equations["score"] - self.equations["prior"] @ origin)

    def coefficients(self, estimates: Floats) -> Floats:
        """Return those of the splines, with a column for the mean and one for each term."""
        coordinates = estimates.reshape(self.design.n_terms + 1, -1).T.copy()
        coordinates[:, 0] -= self.equations["coupled"]
        return self.equations["functions"] @ coordinates

    def meat(self, sums: Sandwich | None, fit: LikelihoodFit) -> Floats:
        """Return the score's covariance. A subject that leaves no residual is taken to vary as the model says."""
        if sums is None:
            return self.equations["information"]
        influence = self.equations["influence"]
        q = self.equations["functions"].shape[1]
        of_one = self.equations["information"][:q, :q] / fit.study["n_subjects"]
        inflation = 1 + _SPENT_ON_COVARIANCE / fit.study["n_subjects"]
        meat = inflation * influence @ sums.meat @ influence.T + np.kron(sums.lone_products, of_one)
        # A group without events has no residuals either, so half an event is added, as Jeffreys' prior would.
        return meat + self.of_an_event / 2 * np.kron(self.design.products, np.eye(q))

    def smoothed_for(self, meat: Floats) -> "_Solution":
        """A comparison within subjects is more exact than one of independent curves, and needs less smoothing."""
        q = self.equations["functions"].shape[1]
        constants = self.posterior[::q]
        actual, modelled = (np.sum(constants @ each * constants, 1) for each in (meat, self.equations["information"]))
        shares = np.clip(_PRECISION_IN_DOUBT * actual / modelled, _LEAST_PRIOR, 1)
        roots = np.repeat(np.sqrt(shares), q)
        equations = self.equations.copy()
        equations["prior"] = self.equations["prior"] * np.outer(roots, roots)
        return replace(self, equations=equations)

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """One for each covariate, and then for each level of a factor."""
        places = np.arange(len(self.estimates)).reshape(self.design.n_terms + 1, -1)[1:]
        contrasts = []
        for covariate in self.design.covariates:
            own, places = np.split(places, [len(covariate.terms)])
            singles = zip(covariate.terms, own[:, None], strict=True) if covariate.levels else ()
            contrasts += [self._contrast(name, group) for name, group in [(covariate.name, own), *singles]]
        return contrasts

    def _contrast(self, name: str, group: Integers) -> Contrast:
        """Take the score with the other effects integrated out, and without this one's prior."""
        tested = group.T.ravel()  # all terms' constants, then their lines, and so on
        size = min(_TESTED_FUNCTIONS * len(group), len(tested))
        block = self.posterior[np.ix_(tested, tested)]
        solved = np.linalg.solve(block, np.c_[self.estimates[tested], self.posterior[tested]])
        under_null = self.estimates - self.posterior[:, tested] @ solved[:, 0]
        solved = solved[:size]
        information = solved[:, 1:] @ self.equations["information"][:, tested[:size]]
        damping = np.linalg.inv(np.eye(size) + self.test_ridge * information)
        information = damping @ information
        # Gram-Schmidt
        table = np.c_[information, damping @ solved]
        weights = []
        rows = []
        for j in range(size):
            if table[j, j] > _UNSEEN * information[j, j] > 0:
                weights.append(1 / (j // len(group) + 1))
                rows.append(table[j, size:] * np.sqrt(weights[-1] / table[j, j]))
                table -= np.outer(table[:, j], table[j] / table[j, j])
        whitened = np.reshape(rows, (len(rows), solved.shape[1]))
        return Contrast(name, np.array(weights), whitened[:, 0], whitened[:, 1:], under_null)


def effects_of(fit: LikelihoodFit, has_errors: bool) -> list[MarkerEffects]:
    """The mean of a simple sample has the model's errors, which cost no pass."""
    variances = [np.mean(marker["components"] ** 2, axis=0).sum() for marker in fit.result["markers"]]
    solutions = [
        _Solution(
            marker["effects"],
            fit.design,
            start.family.is_discrete / (1 + variance),
            variance * _ridge_per_variance(fit),
        )
        for marker, start, variance in zip(fit.result["markers"], fit.starts, variances, strict=True)
    ]
    sums = None
    if has_errors and (fit.design.n_terms or not fit.is_simple_sample):
        sums = _sandwich_at(fit, solutions, [own.estimates for own in solutions], slice(None))
    if sums and fit.n_independent < fit.study["n_subjects"]:
        solutions = [each.smoothed_for(each.meat(sums, fit)) for each in solutions]
        sums = _sandwich_at(fit, solutions, [own.estimates for own in solutions], slice(None))
    meats = [each.meat(sums, fit) for each in solutions]
    all_fourths: Any = () if sums is None else sums.fourths.reshape(len(solutions), -1).T
    tests = [_tests(fit, solutions, meats, fourths, place) for place, fourths in enumerate(all_fourths)]
    return [
        _with_errors(solution, meats[place], [own[place] for own in tests], fit, place)
        for place, solution in enumerate(solutions)
    ]


def _ridge_per_variance(fit: LikelihoodFit) -> float:
    """Many curves of a few subjects have a covariance that is much those subjects' own. Scores that were whitened by it
    would seem too large in the directions in which they happen to differ little, as in Hotelling's test."""
    n_curves = fit.study["n_subjects"]
    return (1 - fit.n_independent / n_curves) * _FEW_SUBJECTS / fit.n_independent / n_curves


def _tests(
    fit: LikelihoodFit, solutions: list[_Solution], meats: list[Floats], fourths: Floats, place: int
) -> list[tuple[EffectTest, float]]:
    """Return each marker's test of one contrast."""
    tests = [_test(*each, place, fit) for each in zip(solutions, meats, fourths, strict=True)]
    if min(df for _, df in tests) >= _MANY_DF:
        return tests
    # A rough effect fits much of a few subjects' noise, so their variance is taken under the null.
    under_null = [each.contrasts[place].under_null for each in solutions]
    sums = _sandwich_at(fit, solutions, under_null, slice(place, place + 1))
    null_meats = [each.meat(sums, fit) for each in solutions]
    return [_test(*each, place, fit) for each in zip(solutions, null_meats, sums.fourths, strict=True)]


def _sandwich_at(fit: LikelihoodFit, solutions: list[_Solution], estimates: list[Floats], tested: slice) -> Sandwich:
    """Take the residuals from these estimates of each marker."""
    models = [_marker_model(fit, place, own, estimates[place]) for place, own in enumerate(solutions)]
    contrasts = [each.of_score @ own.equations["influence"] for own in solutions for each in own.contrasts[tested]]
    fit.passes.add_one()
    return sandwich(fit.shards, models, contrasts)


def _marker_model(fit: LikelihoodFit, place: int, solution: _Solution, estimates: Floats) -> MarkerModel:
    model = fit.result["model"]["markers"][place]
    splines = Splines(model["knots"], 3)
    components = fit.result["markers"][place]["components"]
    noise = Splines(model["noise_knots"], 1).argument, model["log_noise"]
    process = ProcessArgument(
        splines.argument,
        solution.coefficients(estimates),
        splines.argument,
        components,
        model["markov"],
        *noise,
        model["family"],
    )
    return MarkerModel(process, model["tails"], splines, solution.equations["functions"])


def _with_errors(
    solution: _Solution, meat: Floats, tests: Sequence[tuple[EffectTest, float]], fit: LikelihoodFit, place: int
) -> MarkerEffects:
    design = solution.design
    functions = solution.equations["functions"]
    information = solution.equations["information"]
    p = design.n_terms + 1
    q = functions.shape[1]
    dfs = {test.name: df for test, df in tests}
    terms = [term for covariate in design.covariates for term in covariate.terms]

    # The posterior adds the whole prior's allowance for bias to the sampling variance. The prior was widened on
    # purpose, so half of that is enough.
    posterior = solution.posterior
    errors = posterior @ (meat - information / 2) @ posterior + posterior / 2
    blocks = functions @ errors.reshape(p, q, p, q).swapaxes(1, 2) @ functions.T
    per_unit = fit.standardisation(place)[1] / np.r_[1, design.scale]
    coefficients = solution.coefficients(solution.estimates)
    effects = Effects(
        design.covariates, design.centre, (coefficients * per_unit)[:, 1:], tuple(own for own, _ in tests)
    )
    df = np.array([_most_df(fit), *(dfs.get(term, _most_df(fit)) for term in terms)])
    return MarkerEffects(
        effects if terms else None,
        Errors(np.einsum("abij,a,b->aibj", blocks, per_unit, per_unit), df),
        coefficients[:, 0],
        np.einsum("abij,ab->ij", blocks[1:, 1:], design.products[1:, 1:]),
    )


def _most_df(fit: LikelihoodFit) -> float:
    return max(fit.n_independent - (fit.design.n_terms - fit.design.n_changing) - 1, 1.0)


def _test(
    solution: _Solution, meat: Floats, fourths: float, place: int, fit: LikelihoodFit
) -> tuple[EffectTest, float]:
    """Return the test, and the degrees of freedom of one direction's variance.

    The statistic is the sum of squares over its estimated mean, as Brunner, Dette and Munk's (1997) is. Its numerator
    is a weighted sum of chi-squares, and its denominator a chi-square with Satterthwaite's degrees of freedom.
    """
    contrast = solution.contrasts[place]
    weights = contrast.weights
    n = fit.study["n_subjects"]
    most_df = _most_df(fit)
    excess = meat - solution.equations["information"]
    covariance = np.diag(weights) + contrast.of_score @ excess @ contrast.of_score.T
    if solution.test_ridge:
        covariance = contrast.of_score @ meat @ contrast.of_score.T
    total = np.trace(covariance)
    if not total > 0:
        return EffectTest(contrast.name, 0.0, 1.0), most_df
    # Few subjects show the covariance's size but not its shape, which is then the model's.
    n_carriers = total**2 / max(fourths * (1 + _SPENT_ON_COVARIANCE / n) ** 2, total**2 / most_df)
    own_share = n_carriers / (n_carriers + _CARRIERS_PER_DIRECTION * len(weights))
    shape = own_share * covariance / total + (1 - own_share) * np.diag(weights) / weights.sum()
    shares = np.linalg.eigvalsh(shape).clip(0)
    n_directions = 1 / np.sum(shares**2)
    df = float(np.clip(((n_directions + 2) * n_carriers - 2) / n_directions, 1, most_df))
    statistic = float(contrast.values @ contrast.values / total)
    pooled = df * n_directions
    tail = chi_squared_mixture_tail(np.r_[shares, -statistic / pooled], np.r_[np.ones(len(shares)), pooled])
    return EffectTest(contrast.name, statistic, tail), df
