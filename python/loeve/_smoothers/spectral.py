"""Spectral penalties on symmetric matrices: their proximal operator and an accelerated solver."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import Floats, flag, positive, real_number, whole_number
from .._base.foreign import as_option
from .._base.frozen import Frozen
from .._base.messages import ConvergenceWarning, InputError, Option, warn
from .._data.numbers import finite_matrix, finite_vector
from .._engine import engine
from .._engine.types import SpectralPenalty

_ASYMMETRY = 1e-8  # of the largest entry; more than this is not rounding
_LARGEST_INT = 2**31 - 1


def trace_share(penalty: Any) -> float:
    penalty = as_option(penalty)
    shares = {"trace": 1.0, "hs": 0.0}
    if isinstance(penalty, str) and penalty in shares:
        return shares[penalty]
    if isinstance(penalty, str) or not 0 <= real_number(penalty, "penalty") <= 1:
        raise InputError(
            Option("penalty"), f' must be "trace", "hs" or the trace\'s share from 0 to 1, not {penalty!r}.'
        )
    return float(penalty)


def _weights(strength: float, penalty: Any, psd: bool) -> SpectralPenalty:
    share = trace_share(penalty)
    strength = real_number(strength, "strength")
    if strength < 0:
        raise InputError(Option("strength"), f" must not be negative, but is {strength}.")
    return {"trace": strength * share, "frobenius": strength * (1 - share), "semidefinite": flag(psd, "psd")}


def _symmetric(data: Any, label: str, size: int | None = None) -> Floats:
    matrix = finite_matrix(data, label)
    size = len(matrix) if size is None else size
    if matrix.shape != (size, size):
        raise InputError(f"{label} must be {size} x {size}, but has shape {matrix.shape}.")
    if np.abs(matrix - matrix.T).max(initial=0) > _ASYMMETRY * np.abs(matrix).max(initial=0):
        raise InputError(f"{label} must be symmetric.")
    return matrix


def spectral_prox(matrix: Any, strength: float, *, penalty: str | float = "trace", psd: bool = True) -> Floats:
    """Return the symmetric D that minimises ``|D - matrix|^2 / 2 + strength * P(D)``.

    ``P(D) = s * sum(|eigenvalues|) + (1 - s) / 2 * |D|^2``, in the Frobenius norm.

    Parameters
    ----------
    matrix : (q, q), symmetric
    penalty
        The share s: "trace" is 1, and "hs" (Hilbert-Schmidt) is 0.
    psd
        Whether D must be positive semidefinite.

    Examples
    --------
    >>> loeve.core.spectral_prox(np.diag([3.0, 0.5, -2.0]), 1.0, psd=False).diagonal()
    array([ 2.,  0., -1.])
    """
    return engine.spectral_prox(_symmetric(matrix, "matrix"), _weights(strength, penalty, psd))


@dataclass(frozen=True, eq=False, repr=False)
class SpectralSolution(Frozen):
    """What `apg` found.

    Attributes
    ----------
    matrix : (q, q)
    rank : int
    objective : float
    optimality : float
        The distance of zero from the objective's subdifferential, over the size of `linear`, both after rescaling.
    n_iterations : int
    converged : bool
    """

    matrix: Floats
    rank: int
    objective: float
    optimality: float
    n_iterations: int
    converged: bool

    def __repr__(self) -> str:
        return f"SpectralSolution(rank={self.rank}, objective={self.objective:.8g}, converged={self.converged})"


def apg(
    hessian: Any,
    linear: Any,
    strength: float,
    *,
    penalty: str | float = "trace",
    psd: bool = True,
    mean_squares: Any = None,
    start: Any = None,
    tolerance: float = 1e-8,
    max_iterations: int = 10_000,
) -> SpectralSolution:
    """Minimise ``b' hessian b / 2 - <linear, B> + strength * P(B)`` over symmetric B by accelerated proximal gradient.

    P is as in `spectral_prox`. ``b`` is ``B[np.tril_indices(q)]`` with the off-diagonal entries times sqrt(2).
    The steps backtrack, and the momentum restarts when it points uphill.

    Parameters
    ----------
    hessian : (p, p), positive semidefinite, with p = q (q + 1) / 2
    linear : (q, q), symmetric
    mean_squares : (q,), optional
        The rough size d such that the Hessian's diagonal is d_k d_l. With `psd`, the problem is rescaled by it, which
        changes the speed and not the answer. The default reads it off the Hessian.
    start : (q, q), optional
        A warm start.
    tolerance
        It stops when the result's `optimality` is below this, and warns if `max_iterations` come first.

    References
    ----------
    Wong and Zhang (2019). Nonparametric operator-regularized covariance function estimation for functional data.
    Computational Statistics and Data Analysis 131, 131-144.

    Examples
    --------
    >>> loeve.core.apg(np.eye(3), np.diag([3.0, 0.5]), 1.0).matrix.round(6)
    array([[2., 0.],
           [0., 0.]])
    """
    linear = _symmetric(linear, "linear")
    weights = _weights(strength, penalty, psd)
    q = len(linear)
    rows, columns = np.tril_indices(q)
    hessian = _symmetric(hessian, "hessian", len(rows))
    unit = np.where(rows == columns, 1, np.sqrt(2))
    if not q or hessian.diagonal().min() < 0 or not hessian.diagonal().any():
        raise InputError("hessian must be positive semidefinite, and not zero.")
    if mean_squares is None:
        sizes = np.sqrt(hessian.diagonal()[rows == columns])
        mean_squares = np.where(sizes > 0, sizes, np.sqrt(hessian.max()))
    mean_squares = finite_vector(mean_squares, "mean_squares")
    if len(mean_squares) != q or mean_squares.min() <= 0:
        raise InputError(Option("mean_squares"), f" must be {q} positive numbers.")
    tolerance = positive(tolerance, "tolerance")
    start = np.zeros((q, q)) if start is None else _symmetric(start, "start", q)
    limit = min(whole_number(max_iterations, "max_iterations"), _LARGEST_INT)

    solution = engine.apg(hessian.T, unit * linear[rows, columns], mean_squares, weights, start, tolerance, limit)
    if not solution["converged"]:
        warn(
            f"apg stopped after {limit} iterations at an optimality of {solution['optimality']:.2g}.",
            category=ConvergenceWarning,
        )
    b = unit * solution["matrix"][rows, columns]
    values = np.linalg.eigvalsh(solution["matrix"])
    smooth = b @ hessian @ b / 2 - np.vdot(linear, solution["matrix"]) + weights["frobenius"] / 2 * b @ b
    return SpectralSolution(objective=float(smooth + weights["trace"] * np.abs(values).sum()), **solution)
