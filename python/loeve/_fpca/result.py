"""The one result of every FPCA estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, check_output_size, flag, normal_quantile, share, thread_count, warn, whole_number
from .._curves.columns import read_column
from .._curves.curves import Curves, Names, Rows, as_curves
from .._curves.ids import find_subjects
from .._engine import engine
from .._results import Columns, Frozen, Text, read_only
from .._saving import Saveable
from .domain import Domain
from .model import Model
from .outputs import Prediction, Residuals, Scores

_FEWER = "Ask for fewer times, or take the subjects in groups with curves.select."
_SUMMARY_COMPONENTS = 10


@dataclass(frozen=True, eq=False, repr=False)
class FPCA(Frozen, Saveable, kind="fpca"):
    """A fitted mean, covariance and noise. It holds no subject's data, so it can be shared.

    Times are taken in the data's own kind, one or many, anywhere in `domain`.

    Attributes
    ----------
    method : str
        The estimator.
    n_components : int
        K, the number of components that `eigenfunctions` and `scores` return.
    converged : bool
    n_iterations : int
    tuning : dict of columns
        Each setting that the estimator tried, and how it fared.
    details : dict of numbers
        What is particular to the estimator, such as its bandwidths or its objective.
    notes : tuple of str
        What a reader should know about this fit. `summary` prints them.
    n_subjects, n_observations, n_dropped : int
        The size of the training data.
    """

    method: str
    n_components: int
    converged: bool
    n_iterations: int
    tuning: Columns
    details: dict[str, float]
    notes: tuple[str, ...]
    n_subjects: int
    n_observations: int
    n_dropped: int
    _model: Model
    _domain: Domain
    _names: Names

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count(self.n_components)

    @property
    def domain(self) -> tuple[Any, Any]:
        """The first and last time at which the fit can be evaluated."""
        return self._domain.ends

    @property
    def eigenvalues(self) -> Floats:
        """The variances of the K scores, descending, in squared value units times time units."""
        return read_only(self._model.eigenvalues[: self.n_components] * self._domain.length)

    @property
    def variance_explained(self) -> Floats:
        """Each of the K components' share of the curves' whole variance."""
        positive = self._model.eigenvalues[: self._model.rank]
        return read_only(positive[: self.n_components] / positive.sum())

    @property
    def noise_variance(self) -> float:
        """The variance of a measurement around its subject's curve."""
        return self._model.noise_variance

    def mean(self, t: Any) -> Floats:
        """Return the mean curve, with shape (T,)."""
        return self._model.mean_splines.values(self._unit(t), self._model.mean)

    def eigenfunctions(self, t: Any) -> Floats:
        """Return the principal components, with shape (T, K). Each has unit L2 norm and a positive integral."""
        return self._functions(self._unit(t), self.n_components) / np.sqrt(self._domain.length)

    def covariance(self, s: Any, t: Any = None) -> Floats:
        """Return the curves' covariance, without noise, with shape (S, T). It has every component, not only K."""
        return self._surface(s, t, self._model.rank)

    def raw_covariance(self, s: Any, t: Any = None) -> Floats:
        """Return the covariance as it was estimated, before any negative eigenvalues were dropped."""
        return self._surface(s, t, len(self._model.eigenvalues))

    def scores(self, curves: Curves, *, n_threads: int | None = None) -> Scores:
        """Return the K expected scores of each subject, whether or not it was in the training data."""
        k, n = self.n_components, len(as_curves(curves))
        check_output_size(n, k, k, remedy="Take the subjects in groups with curves.select, or keep fewer components.")
        targets = self._model.score_targets(k) * np.sqrt(self._domain.length)
        moments = engine.condition(self._visits(curves), self._model.argument, targets, True, thread_count(n_threads))
        return Scores(curves.ids, moments["mean"], moments["spread"].reshape(n, k, k), self._names)

    def predict(
        self,
        curves: Curves,
        t: Any,
        *,
        level: float = 0.95,
        noise: bool = False,
        n_components: int | None = None,
        n_threads: int | None = None,
    ) -> Prediction:
        """Return each subject's curve at the times `t`, given its own visits, with a pointwise band.

        Parameters
        ----------
        level
            The band's coverage.
        noise
            Whether the band is for a future measurement, and not for the curve without noise.
        n_components
            Predict by the mean and this many components only. The band widens by what that leaves out.

        Examples
        --------
        >>> curves = loeve.Curves.from_frame(loeve.datasets.pbc(), id="id", time="day", value="albumin")
        >>> loeve.fpca(curves).predict(curves.select([2, 4]), [365, 730]).value.round(1)
        array([[3.7, 3.6],
               [2.8, 2.7]])
        """
        model, times, level = self._model, self._domain.read(t), share(level, "level")
        check_output_size(len(as_curves(curves)), len(times), remedy=_FEWER)
        check_output_size(len(times), model.splines.size, remedy=_FEWER)
        u, visits, threads = self._domain.to_unit(times), self._visits(curves), thread_count(n_threads)
        moments = engine.condition(
            visits, model.argument, model.splines.values(u, model.prediction_factor), False, threads
        )
        value, variance = moments["mean"], moments["spread"]
        if n_components is not None:
            k = self._count(n_components)
            scores = engine.condition(visits, model.argument, model.score_targets(k), False, threads)["mean"]
            truncated = scores @ self._functions(u, k).T
            value, variance = truncated, variance + (value - truncated) ** 2
        value += model.mean_splines.values(u, model.mean)
        return self._prediction(curves.ids, times, value, variance, level, noise)

    def predict_at(
        self,
        curves: Curves,
        id: Any,
        time: Any,
        *,
        level: float = 0.95,
        noise: bool = False,
        n_threads: int | None = None,
    ) -> Prediction:
        """Like `predict`, with one entry for each pair of `id` and `time`, in the order given."""
        times, level = self._domain.read(time, "time"), share(level, "level")
        subject = find_subjects(as_curves(curves).ids, read_column([id] * len(times) if np.isscalar(id) else id, "id"))
        if len(subject) != len(times):
            raise ValueError(f"id and time must come in pairs, but there are {len(subject)} and {len(times)}.")
        order = np.argsort(subject, kind="stable")
        offsets = np.searchsorted(subject[order], np.arange(len(curves) + 1))
        u = self._domain.to_unit(times[order])
        moments = engine.condition_at(self._visits(curves), self._model.argument, offsets, u, thread_count(n_threads))
        value, variance = np.empty((2, len(times)))
        value[order], variance[order] = moments["mean"][:, 0], moments["spread"][:, 0]
        return self._prediction(curves.ids[subject], times, value, variance, level, noise)

    def residuals(self, curves: Curves, *, n_threads: int | None = None) -> Residuals:
        """Return the leave-one-out residuals, which are standard normal where the model holds."""
        domain, rows = self._rows_within(as_curves(curves))
        values = engine.leave_one_out(domain.argument(rows), self._model.argument, thread_count(n_threads))
        return Residuals(curves.ids[rows.subject], domain.axis.restore(rows.time), values, self._names)

    def summary(self) -> str:
        """Return a description of the data, the fit and its components."""
        names, shares = self._names, self.variance_explained
        dropped = f" ({self.n_dropped} dropped for a missing time or value)" if self.n_dropped else ""
        state = "converged" if self.converged else "NOT CONVERGED"
        lines = [
            f"FPCA of {names.value} over {names.time}, from {self._domain}",
            f"Data:   {self.n_subjects} subjects, {self.n_observations} observations{dropped}",
            f"Method: {self.method}" + (f", {state} after {self.n_iterations} iterations" if self.n_iterations else ""),
            *(f"        {name.replace('_', ' ')} {value:.4g}" for name, value in self.details.items()),
            f"Noise:  standard deviation {np.sqrt(self.noise_variance):.4g}",
            "",
            "component  eigenvalue   share  cumulative",
        ]
        for k, value in enumerate(self.eigenvalues[:_SUMMARY_COMPONENTS]):
            lines.append(f"{k + 1:9}  {value:10.4g}  {shares[k]:6.1%}  {shares[: k + 1].sum():10.1%}")
        if self.n_components > _SUMMARY_COMPONENTS:
            lines.append(f"{f'to {self.n_components}':>9}  {shares.sum():30.1%}")
        return Text("\n".join(lines + [f"\nNote: {note}" for note in self.notes]))

    def __repr__(self) -> str:
        kept = f"{self.n_components} component{'s' * (self.n_components > 1)}"
        return f"FPCA({self._names.value!r}, {kept}, {self.variance_explained.sum():.1%} of the variance)"

    def _count(self, n_components: int) -> int:
        if whole_number(n_components, "n_components") > self._model.rank:
            raise ValueError(f"n_components is {n_components}, but the fitted covariance has only {self._model.rank}.")
        return int(n_components)

    def _unit(self, t: Any, label: str = "t") -> Floats:
        return self._domain.to_unit(self._domain.read(t, label))

    def _functions(self, u: Floats, count: int) -> Floats:
        check_output_size(len(u), count, remedy="Ask for fewer times.")
        return self._model.splines.values(u, self._model.eigenfunctions[:, :count])

    def _surface(self, s: Any, t: Any, count: int) -> Floats:
        u = self._unit(s, "s")
        v = u if t is None else self._unit(t)
        check_output_size(len(u), len(v), remedy="Ask for fewer times.")
        surface = self._functions(u, count) * self._model.eigenvalues[:count] @ self._functions(v, count).T
        return (surface + surface.T) / 2 if t is None else surface

    def _rows_within(self, curves: Curves) -> tuple[Domain, Rows]:
        domain, rows = self._domain.seen_from(curves), curves._rows
        outside = domain.outside(rows.time)
        if outside.any():
            warn(
                f"{np.count_nonzero(outside)} of the visits are outside the fitted domain, {self._domain}, and were "
                "left out. To use them, refit with a wider domain=."
            )
            rows = rows.where(~outside)
        return domain, rows

    def _visits(self, curves: Curves) -> tuple[Any, ...]:
        domain, rows = self._rows_within(curves)
        return domain.argument(rows)

    def _prediction(
        self, ids: NDArray[Any], times: Floats, value: Floats, variance: Floats, level: float, noise: bool
    ) -> Prediction:
        if flag(noise, "noise"):
            variance += self.noise_variance
        sd = np.sqrt(variance, out=variance)
        lower = -normal_quantile(level) * sd
        upper = value - lower
        lower += value
        return Prediction(ids, self._domain.axis.restore(times), value, sd, lower, upper, level, self._names)
