"""The PLS path on plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import Floats, check_output_size, one_of, thread_count, whole_number
from .._base.frozen import Frozen
from .data import Data
from .forms import Solver
from .rows import Rows

_FORMS = ("direct", "gram", "dual")


@dataclass(frozen=True, eq=False, repr=False)
class KrylovPath(Frozen):
    """What `krylov_pls` found, with m components.

    Attributes
    ----------
    coef_path : (n_components + 1, p) or (n_components + 1, p, q)
        Entry k is for k components. Past m it repeats.
    weights, rotations, loadings : (p, m)
        The weights are orthonormal, the scores ``X @ rotations`` are too, and the loadings are ``X.T @ scores``.
    y_loadings : (q, m)
    form : str
    """

    coef_path: Floats
    weights: Floats
    rotations: Floats
    loadings: Floats
    y_loadings: Floats
    form: str

    def __repr__(self) -> str:
        return f"KrylovPath({self.weights.shape[1]} components, {self.form} form)"


def krylov_pls(
    X: Any, y: Any, n_components: int, *, form: str | None = None, n_threads: int | None = None
) -> KrylovPath:
    """Run conjugate gradients on ``X'X b = X'y``, re-orthogonalised, and return every iterate. Nothing is centred.

    Parameters
    ----------
    X : (n, p)
    y : (n,) or (n, q)
    form
        "direct" works on X, "gram" on X'X and "dual" on XX'. The default is the fastest for the shape, and turns to
        "direct" where squaring the condition number would cost too many digits.

    Examples
    --------
    >>> loeve.core.krylov_pls([[1, 0], [0, 2]], [1, 1], 2).coef_path[2]
    array([1. , 0.5])
    """
    data = Data(X, y)
    count = whole_number(n_components, "n_components", 0)
    if form is not None:
        form = one_of(form, "form", _FORMS)
    check_output_size(count + 1, data.p, data.y.shape[1], remedy="Ask for fewer components.")
    if form in ("gram", "dual"):
        check_output_size(*[data.p if form == "gram" else data.n] * 2, remedy="Use another form.")
    rows = Rows(data.x, np.zeros(data.p), np.ones(data.n), data.y, np.zeros(data.n), np.zeros(data.p))
    path = Solver(rows, count, [], False, thread_count(n_threads), data.refuse, form).path()
    coefficients = path.coefficients(count)
    parts = {name: path.parts[name] for name in ("weights", "rotations", "loadings", "y_loadings")}
    return KrylovPath(coefficients[..., 0] if data.is_vector else coefficients, form=path.form, **parts)
