"""The covariates' effects on the mean curve, and the tests of no effect."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.foreign import as_option
from .._base.frozen import Frozen
from .._base.messages import InputError, Option
from .._data.covariates import Covariate, require_independent
from .._data.terms import Terms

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
class Errors(Frozen):
    """Of the mean's spline coefficients, and then of each term's."""

    covariance: Floats  # terms x splines x terms x splines
    df: Floats  # of each one's variance
    is_whole: bool = True  # or else only each effect's own block is known

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariance.shape != 2 * (len(self.df), self.covariance.shape[-1]):
            raise ValueError("the errors' parts have shapes that do not agree")

    def covariance_of(self, weights: Floats) -> Floats:
        used = np.flatnonzero(weights)
        if not self.is_whole and (len(used) > 1 or weights[0]):
            raise InputError(
                "This fit was saved by an earlier release, which kept only each effect's errors. Refit it."
            )
        return np.einsum("a,aibj,b->ij", weights[used], self.covariance[used][:, :, used], weights[used])

    def df_of(self, weights: Floats) -> float:
        return float(self.df[weights != 0].min())


@dataclass(frozen=True, eq=False)
class Effects(Frozen):
    covariates: tuple[Covariate, ...]
    centre: Floats  # the terms' means in training, at which the model's own mean holds
    coefficients: Floats  # of the mean's splines, a column for each term
    tests: tuple[EffectTest, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.centre.shape == self.coefficients.shape[1:] == (len(self.terms),):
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

    def contrast(self, name: str, against: Any) -> tuple[str, Floats]:
        """Return the label of an effect, and each term's weight in it. `against` is a level, or None for the first."""
        name = as_option(name)
        against = as_option(against)
        if against is None:
            place = self.place(name)
            return self.terms[place], np.eye(len(self.terms))[place]
        for covariate in self.covariates:
            labels = [f"{covariate.name}[{level}]" for level in covariate.levels or ()]
            if labels and name in (covariate.name, *labels):
                baseline = labels[labels.index(against) if against in labels else covariate.places([against])[0]]
                others = [label for label in labels if label != baseline]
                if name not in others and (name == baseline or len(others) > 1):
                    raise InputError(f"Against {baseline!r}, ask for one of {others}.")
                label = name if name in others else others[0]
                return label, np.array([(term == label) - (term == baseline) for term in self.terms], float)
        raise InputError(
            Option("against"), f" is for a factor's level, and {self.terms[self.place(name)]!r} is a number."
        )

    def terms_of(self, name: str) -> list[str]:
        return next((covariate.terms for covariate in self.covariates if covariate.name == name), [name])


@dataclass(frozen=True, eq=False)
class Design:
    """The training subjects' covariates, which the core takes centred and scaled. There may be none."""

    covariates: tuple[Covariate, ...] = ()
    centre: Floats = field(default_factory=lambda: np.empty(0))
    scale: Floats = field(default_factory=lambda: np.empty(0))
    products: Floats = field(default_factory=lambda: np.ones((1, 1)))  # the mean of x x', with the constant

    @staticmethod
    def of(covariates: tuple[Covariate, ...], n_subjects: int, triangle: Floats) -> "Design":
        """`triangle` is R of the weighted design matrix's QR, with the constant first."""
        require_independent(covariates, triangle[1:, 1:])
        centred = triangle[1:, 1:] / triangle[0, 0]
        if n_subjects < centred.shape[1] + _SPARE_SUBJECTS:
            needed = centred.shape[1] + _SPARE_SUBJECTS
            raise InputError(f"There are {n_subjects} subjects, and these covariates need {needed}.")
        scale = np.linalg.norm(centred, axis=0)
        products = np.eye(len(scale) + 1)
        products[1:, 1:] = centred.T @ centred / np.outer(scale, scale)
        return Design(covariates, triangle[0, 1:] / triangle[0, 0], scale, products)

    @property
    def n_terms(self) -> int:
        return len(self.centre)

    @property
    def n_changing(self) -> int:
        return sum(len(covariate.terms) for covariate in self.covariates if covariate.changes)

    def matrix(self, terms: Terms) -> Floats:
        """Return the terms that do not change, for each subject."""
        own = slice(terms.constant.shape[1])
        return (terms.constant - self.centre[own]) / self.scale[own]

    def as_given(self, place: int, terms: Floats) -> Floats:
        """Undo the centring and the scaling, and round away their error."""
        return np.round(self.centre[place] + self.scale[place] * terms, _DIGITS - int(np.log10(self.scale[place])))

    def per_scaled_term(self, effects: Effects) -> Floats:
        return effects.coefficients * self.scale


def require_few_terms(covariates: tuple[Covariate, ...]) -> None:
    count = sum(len(covariate.terms) for covariate in covariates)
    if not 0 < count <= MAX_TERMS:
        limit = f"The limit is 1 to {MAX_TERMS}."
        raise InputError(
            Option("covariates"), f" has {count} terms, counting each level of a factor but its first. {limit}"
        )


def interval_in_words(value: float, lower: float, upper: float) -> str:
    return f"{value:.4g} ({lower:.3g} to {upper:.3g})"


def ratio_in_words(*logs: float) -> str:
    """From an estimate and its interval's ends."""
    return interval_in_words(*np.exp(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG)))


def scaled_inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix whose diagonal spans many orders of magnitude."""
    sizes = np.outer(np.sqrt(matrix.diagonal()), np.sqrt(matrix.diagonal()))
    return np.linalg.inv(matrix / sizes) / sizes
