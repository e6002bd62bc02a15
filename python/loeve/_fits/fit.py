"""What the results of `fpca` and `multivariate_fpca` share. Both are views of one `Model`."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.frozen import Columns, Frozen, read_only
from .._base.saveable import Saveable
from .._data.covariates import levels_of
from .._estimation.estimator import Estimator
from .._model.family import dispersion_in_words
from .._model.model import Marker, Model

_SUMMARY_COMPONENTS = 10
_MIDPOINTS = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Frozen, Saveable):
    method: str
    n_components: int
    converged: bool
    n_iterations: int
    tuning: Columns
    details: dict[str, float]
    notes: tuple[str, ...]
    n_subjects: int
    _model: Model
    _estimator: Estimator

    def __post_init__(self) -> None:
        super().__post_init__()
        self._model.checked_count(self.n_components)

    @property
    def eigenvalues(self) -> Floats:
        """The variances of the K scores, descending."""
        return read_only(self._model.joint.eigenvalues[: self.n_components] * self._model.measure)

    @property
    def variance_explained(self) -> Floats:
        """Each of the K components' share of the curves' whole variance."""
        joint = self._model.joint
        return read_only(joint.eigenvalues[: self.n_components] / joint.eigenvalues[: joint.rank].sum())

    @property
    def levels(self) -> dict[str, tuple[Any, ...]]:
        """The levels of each covariate that is a factor, in the type in which they were given, the baseline first."""
        return levels_of(self._model.covariates)


def model_of(fit: Fit) -> Model:
    return fit._model  # noqa: SLF001


def estimator_of(fit: Fit) -> Estimator:
    return fit._estimator  # noqa: SLF001


def method_line(fit: Fit) -> str:
    state = "converged" if fit.converged else "NOT CONVERGED"
    return f"Method: {fit.method}" + (f", {state} after {fit.n_iterations} iterations" if fit.n_iterations else "")


def average_noise(marker: Marker) -> float:
    process = marker.process
    return float(process.noise_at(_MIDPOINTS).mean()) if process.noise_profile else process.noise_variance


def family_in_words(marker: Marker) -> str:
    family = marker.process.family
    noise = f"standard deviation {np.sqrt(average_noise(marker)):.4g}"
    if family.name == "ordinal":
        labels = [own if isinstance(own, str) else f"{own:g}" for own in family.categories]
        steps = (
            f"{low}|{high} at {at:.3g}" for (low, high), at in zip(pairwise(labels), family.thresholds, strict=True)
        )
        return f"ordinal, by cumulative logits, with the thresholds {', '.join(steps)}"
    overdispersion = f", with overdispersion of {noise}" if marker.process.noise_variance else ""
    return {
        "gaussian": noise,
        "lognormal": f"lognormal, with noise of {noise} in the logs",
        "binomial": f"binomial, on the logit scale{overdispersion}",
        "poisson": f"poisson, on the log scale, with {dispersion_in_words(average_noise(marker))}",
    }[family.name]


def family_line(marker: Marker) -> str:
    return f"{'Family:' if marker.process.family.has_link else 'Noise: '} {family_in_words(marker)}"


def component_table(eigenvalues: Floats, shares: Floats) -> list[str]:
    cumulative = np.cumsum(shares)
    lines = ["component  eigenvalue   share  cumulative"]
    for k, value in enumerate(eigenvalues[:_SUMMARY_COMPONENTS]):
        lines.append(f"{k + 1:9}  {value:10.4g}  {shares[k]:6.1%}  {cumulative[k]:10.1%}")
    if len(shares) > _SUMMARY_COMPONENTS:
        lines.append(f"{f'to {len(shares)}':>9}  {cumulative[-1]:30.1%}")
    return lines


def components_in_brief(fit: Fit) -> str:
    kept = f"{fit.n_components} component{'s' * (fit.n_components > 1)}"
    return f"{kept}, {fit.variance_explained.sum():.1%} of the variance"
