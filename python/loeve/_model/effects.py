"""The covariates' effects on the mean curve, and the tests of no effect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.foreign import as_option
from .._base.frozen import Frozen
from .._base.messages import InputError, Option
from .._data.covariates import Covariate, learn_covariates
from .._data.curve_data import CurveData
from .._engine.types import EffectEquations
from .distributions import chi_squared_mixture_tail
from .splines import Splines

MAX_TERMS = 50
# The test looks along this many functions, from the constant on, and gives the k-th the weight 1 / k.
_TESTED_FUNCTIONS = 10
# A function that the smoother ones explain to within this share is not seen at these times.
_UNSEEN = 1e-6
_SPARE_SUBJECTS = 3


@dataclass(frozen=True)
class EffectTest:
    """The test that a covariate has no effect at any time.

    Attributes
    ----------
    name : str
    statistic : float
        About 1 where there is no effect.
    p_value : float
    """

    name: str
    statistic: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Effects(Frozen):
    covariates: tuple[Covariate, ...]
    centre: Floats  # the terms' means in training, at which the model's own mean holds
    coefficients: Floats  # of the mean's splines, a column for each term
    covariances: Floats  # one for each term
    df: float
    tests: tuple[EffectTest, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        q = len(self.coefficients)
        p = len(self.terms)
        if (self.centre.shape, self.coefficients.shape, self.covariances.shape) != ((p,), (q, p), (p, q, q)):
            raise ValueError("the effects' parts have shapes that do not agree")

    @property
    def terms(self) -> list[str]:
        return [term for covariate in self.covariates for term in covariate.terms]

    def place(self, name: str) -> int:
        """Return the column of a term, or of a covariate that has only one."""
        name = as_option(name)
        terms = self.terms_of(name)
        if len(terms) > 1:
            raise InputError(f"{name!r} has an effect for each level but its first. Ask for one of {terms}.")
        if terms[0] not in self.terms:
            raise InputError(f"The fit has no covariate {name!r}. Its effects are {self.terms}.")
        return self.terms.index(terms[0])

    def test(self, name: str) -> EffectTest:
        name = as_option(name)
        tests = {test.name: test for test in self.tests}
        return tests[name if name in tests else self.terms[self.place(name)]]

    def table(self, splines: Splines) -> list[str]:
        averages = dict(zip(self.terms, splines.integrals @ self.coefficients, strict=True))
        tests = [test for test in self.tests if test.name in averages or len(self.terms_of(test.name)) > 1]
        width = max(len("covariate"), *(len(test.name) for test in tests))
        lines = [f"{'covariate':{width}}  effect averaged over time  p-value of no effect"]
        for test in tests:
            average = f"{averages[test.name]:.4g}" if test.name in averages else ""
            lines.append(f"{test.name:{width}}  {average:>25}  {test.p_value:20.2g}")
        return lines

    def terms_of(self, name: str) -> list[str]:
        return next((covariate.terms for covariate in self.covariates if covariate.name == name), [name])


class Design:
    """The training subjects' covariates, which the core takes centred and scaled."""

    def __init__(self, covariates: tuple[Covariate, ...], n: int, centre: Floats, covariance: Floats) -> None:
        self.covariates = covariates
        self._centre = centre
        self.n_terms = len(centre)
        if not 0 < self.n_terms <= MAX_TERMS:
            raise InputError(
                Option("covariates"),
                f" has {self.n_terms} terms, counting each level of a factor but its first. "
                f"The limit is 1 to {MAX_TERMS}.",
            )
        if n < self.n_terms + _SPARE_SUBJECTS:
            raise InputError(f"There are {n} subjects, and these covariates need {self.n_terms + _SPARE_SUBJECTS}.")
        self._scale = np.sqrt(covariance.diagonal())
        self._correlation = covariance / np.outer(self._scale, self._scale)

    @staticmethod
    def learn(
        data: Any, curves: CurveData, has_data: NDArray[np.bool_], wanted: list[str] | None
    ) -> tuple["Design", Floats]:
        """Return the design and its matrix."""
        covariates, terms = learn_covariates(data, curves, has_data, wanted)
        centre = terms.mean(axis=0)
        centred = terms - centre
        design = Design(covariates, len(terms), centre, centred.T @ centred / len(terms))
        return design, design.matrix(terms, has_data)

    def matrix(self, terms: Floats, has_data: NDArray[np.bool_]) -> Floats:
        """`terms` has a row for each subject with data."""
        matrix = np.zeros((len(has_data), self.n_terms))
        matrix[has_data] = (terms - self._centre) / self._scale
        return matrix

    def per_scaled_term(self, effects: Effects) -> Floats:
        return effects.coefficients * self._scale

    def effects(self, equations: EffectEquations, unit: float, n_subjects: float) -> tuple[Effects, Floats, Floats]:
        """Solve the core's equations, which are for values over `unit`.

        Returns the effects, and on the core's scale the mean and what the effects add to a prediction's uncertainty.
        """
        functions = equations["functions"]
        information = equations["information"]
        prior = equations["prior"]
        q = functions.shape[1]
        p = len(self._scale)
        posterior = scaled_inverse(information + prior)
        estimates = equations["origin"] + posterior @ (equations["score"] - prior @ equations["origin"])
        df = n_subjects - p - 1

        places = np.arange(q, (p + 1) * q).reshape(p, q)
        tests = []
        for covariate in self.covariates:
            own = places[: len(covariate.terms)]
            places = places[len(covariate.terms) :]
            singles = zip(covariate.terms, own[:, None], strict=True) if covariate.levels else ()
            for name, group in [(covariate.name, own), *singles]:
                tested = group.T.ravel()  # all terms' constants, then their lines, and so on
                block = posterior[np.ix_(tested, tested)]
                # With the other effects integrated out, and without this one's prior.
                solved = np.linalg.solve(block, np.c_[estimates[tested], posterior[tested] @ information[:, tested]])
                tests.append(_test(name, solved[:, 0], solved[:, 1:], len(group), df))

        # The posterior adds the whole prior's allowance for bias to the sampling variance. The prior was widened on
        # purpose, so half of that is enough.
        errors = (posterior + posterior @ information @ posterior) / 2
        blocks = errors.reshape(p + 1, q, p + 1, q)[1:, :, 1:]
        coefficients = functions @ estimates.reshape(p + 1, q).T
        per_unit = unit / self._scale
        covariances = functions @ np.einsum("aiaj,a->aij", blocks, per_unit**2) @ functions.T
        typical = np.einsum("aibj,ab->ij", blocks, self._correlation)
        effects = Effects(
            self.covariates, self._centre, coefficients[:, 1:] * per_unit, covariances, float(df), tuple(tests)
        )
        return effects, coefficients[:, 0], functions @ typical @ functions.T


def scaled_inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix whose diagonal spans many orders of magnitude."""
    sizes = np.outer(np.sqrt(matrix.diagonal()), np.sqrt(matrix.diagonal()))
    return np.linalg.inv(matrix / sizes) / sizes


def _test(name: str, score: Floats, information: Floats, n_terms: int, df: float) -> EffectTest:
    """Under no effect, `score` has the covariance `information`. Gram-Schmidt makes independent normals of it."""
    size = min(_TESTED_FUNCTIONS * n_terms, len(score))
    table = np.c_[information[:size, :size], score[:size]]
    weights = []
    squares = []
    for j in range(size):
        if table[j, j] > _UNSEEN * information[j, j] > 0:
            weights.append(1 / (j // n_terms + 1))
            squares.append(table[j, -1] ** 2 / table[j, j])
            table -= np.outer(table[:, j], table[j] / table[j, j])
    if not weights:
        return EffectTest(name, 0.0, 1.0)
    total = float(np.dot(weights, squares))
    # As in an F test, since the covariance was estimated.
    tail = chi_squared_mixture_tail(np.r_[weights, -total / df], np.r_[np.ones(len(weights)), df])
    return EffectTest(name, total / sum(weights), tail)
