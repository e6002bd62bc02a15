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
from .intervals import t_quantile
from .splines import Splines

MAX_TERMS = 50
_SPARE_SUBJECTS = 3
_LARGEST_LOG = 700
_DIGITS = 10  # kept when standardised terms are scaled back, so that rounding does not show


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
    df: Floats  # of each term's variance
    tests: tuple[EffectTest, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        q = len(self.coefficients)
        p = len(self.terms)
        arrays = self.centre, self.coefficients, self.covariances, self.df
        if [array.shape for array in arrays] != [(p,), (q, p), (p, q, q), (p,)]:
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

    def table(self, splines: Splines, ratio: str | None) -> list[str]:
        """With the name of a `ratio`, the effects are shown as their exponentials, with intervals."""
        averages = {}
        for place, term in enumerate(self.terms):
            average = float(splines.integrals @ self.coefficients[:, place])
            variance = splines.integrals @ self.covariances[place] @ splines.integrals
            half = t_quantile(0.95, self.df[place]) * np.sqrt(max(variance, 0))
            averages[term] = ratio_in_words(average, average - half, average + half) if ratio else f"{average:.4g}"
        tests = [test for test in self.tests if test.name in averages or len(self.terms_of(test.name)) > 1]
        width = max(len("covariate"), *(len(test.name) for test in tests))
        heading = f"{ratio} averaged over time (95%)" if ratio else "effect averaged over time"
        lines = [f"{'covariate':{width}}  {heading}  p-value of no effect"]
        for test in tests:
            lines.append(f"{test.name:{width}}  {averages.get(test.name, ''):>{len(heading)}}  {test.p_value:20.2g}")
        return lines

    def terms_of(self, name: str) -> list[str]:
        return next((covariate.terms for covariate in self.covariates if covariate.name == name), [name])


class Design:
    """The training subjects' covariates, which the core takes centred and scaled."""

    def __init__(self, covariates: tuple[Covariate, ...], n: int, centre: Floats, covariance: Floats) -> None:
        self.covariates = covariates
        self.centre = centre
        self.n_terms = len(centre)
        if not 0 < self.n_terms <= MAX_TERMS:
            raise InputError(
                Option("covariates"),
                f" has {self.n_terms} terms, counting each level of a factor but its first. "
                f"The limit is 1 to {MAX_TERMS}.",
            )
        if n < self.n_terms + _SPARE_SUBJECTS:
            raise InputError(f"There are {n} subjects, and these covariates need {self.n_terms + _SPARE_SUBJECTS}.")
        self.scale = np.sqrt(covariance.diagonal())
        self.correlation = covariance / np.outer(self.scale, self.scale)

    @property
    def products(self) -> Floats:
        """The mean of x x', for the constant and the scaled terms."""
        products = np.eye(self.n_terms + 1)
        products[1:, 1:] = self.correlation
        return products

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
        matrix[has_data] = (terms - self.centre) / self.scale
        return matrix

    def as_given(self, place: int, terms: Floats) -> Floats:
        """Undo the centring and the scaling, and round away their error."""
        return np.round(self.centre[place] + self.scale[place] * terms, _DIGITS - int(np.log10(self.scale[place])))

    def per_scaled_term(self, effects: Effects) -> Floats:
        return effects.coefficients * self.scale


def ratio_in_words(*logs: float) -> str:
    """From an estimate and its interval's ends."""
    return "{:.4g} ({:.3g} to {:.3g})".format(*np.exp(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG)))


def scaled_inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix whose diagonal spans many orders of magnitude."""
    sizes = np.outer(np.sqrt(matrix.diagonal()), np.sqrt(matrix.diagonal()))
    return np.linalg.inv(matrix / sizes) / sizes
