"""A fitted QUADRO classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Integers
from .._base.frozen import Columns, Frozen, read_only
from .._base.saveable import Saveable
from .._data.features import read_new_features


@dataclass(frozen=True, eq=False, repr=False)
class Quadro(Frozen, Saveable):
    """The rule: the second class where ``x' quadratic x + linear' x > threshold``, and otherwise the first.

    The projection is scaled so that its mean is greater by 1 in the second class.

    Attributes
    ----------
    classes : tuple
        The two labels, sorted.
    rayleigh_quotient : float
        One over the projection's variance in the first class plus, times the odds of the classes, that in the second.
    strength : (float, float)
        The paper's penalties on the quadratic and the linear part.
    moments : str
    kurtosis : float
    tuning : dict of columns
        For each setting that was tried: ``t_weighted``, ``linear_weight``, ``share`` of the strongest penalty,
        the ``criterion``, the ``error`` rate and whether it was ``chosen``.
    converged : bool
    n_iterations : int
    feature_names : tuple of str, or None
    """

    classes: tuple[Any, ...]
    rayleigh_quotient: float
    strength: tuple[float, ...]
    moments: str
    kurtosis: float
    tuning: Columns
    converged: bool
    n_iterations: int
    feature_names: tuple[str, ...] | None
    # The rule is kept for standardised features, after a constant 1, where it is sparse and loses no digits.
    _centre: Floats
    _factors: Floats
    _first: Integers
    _second: Integers
    _coefficients: Floats
    _threshold: float

    @property
    def terms(self) -> dict[str, float]:
        """The selected terms, such as "a", "a^2" and "a*b", with their coefficients on the standardised features."""
        names = ("", *(self.feature_names or (f"x{j}" for j in range(len(self._centre)))))

        def name(i: int, j: int) -> str:
            return names[i] if j == 0 else f"{names[i]}^2" if i == j else f"{names[j]}*{names[i]}"

        order = np.argsort(-np.abs(self._coefficients))
        return {name(self._first[t], self._second[t]): float(self._coefficients[t]) for t in order}

    @property
    def quadratic(self) -> Floats:
        """The symmetric (d, d) matrix, in raw units."""
        return read_only(self._centred_form()[1:, 1:])

    @property
    def linear(self) -> Floats:
        """The (d,) coefficients, in raw units; the paper's -2 delta. Undoing the centring makes them less sparse."""
        return read_only(2 * self._centred_form()[1:] @ np.r_[1, -self._centre])

    @property
    def threshold(self) -> float:
        """In raw units."""
        origin = np.r_[1, -self._centre]
        return self._threshold - float(origin @ self._centred_form() @ origin)

    def decision_function(self, X: Any) -> Floats:
        """Return each row's projection less the threshold."""
        x = read_new_features(X, self.feature_names, len(self._centre))

        def feature(i: int) -> Any:
            return (x[:, i - 1].astype(float) - self._centre[i - 1]) * self._factors[i - 1] if i else 1

        decisions = np.full(len(x), -self._threshold)
        for i, j, coefficient in zip(self._first, self._second, self._coefficients, strict=True):
            decisions += coefficient * feature(i) * feature(j)
        return decisions

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's label."""
        is_one_type = type(self.classes[0]) is type(self.classes[1])
        return np.array(self.classes, None if is_one_type else object)[(self.decision_function(X) > 0).astype(int)]

    def _centred_form(self) -> Floats:
        factors = np.r_[1, self._factors]
        half = np.zeros((len(factors), len(factors)))
        half[self._first, self._second] = self._coefficients * factors[self._first] * factors[self._second] / 2
        return half + half.T

    def __repr__(self) -> str:
        return f"Quadro({self.classes[0]!r} or {self.classes[1]!r}, {len(self._coefficients)} terms)"
