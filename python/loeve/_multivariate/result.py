"""A fitted FPCA of several markers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import Floats, derivative_order, one_of, thread_count
from .._data.curves import Curves, Names
from .._data.ids import Ids, find_pairs
from .._data.storage import Rows
from .._data.times import Times
from .._fpca.domain import Domain
from .._fpca.model import Model
from .._fpca.other_marker import refuse_other_marker
from .._fpca.outputs import Prediction, Scores, component_table
from .._fpca.visits import Forecast, Request, Visits
from .._messages import InputTypeError, Option
from .._results import Columns, Frozen, Text, read_only
from .._saving.saveable import Saveable
from .markers import align, each


@dataclass(frozen=True, eq=False)
class Marker:
    name: str
    domain: Domain
    names: Names
    spread: float  # the root mean square of a measurement around the mean curve
    n_subjects: int
    n_observations: int
    n_dropped: int
    alone: Model  # its own fit, over its spread, which judges its outliers and widens its bands


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateFPCA(Frozen, Saveable):
    """The means, covariances and joint components of several markers. It holds no subject's data.

    Each marker counts in units of its own `spread`, and over its domain as a whole, so no marker's unit matters.
    Whatever concerns subjects takes a dict of `Curves` by name, from which markers may be absent.

    Attributes
    ----------
    n_components, converged, n_iterations, tuning, notes
        As in `FPCA`.
    n_subjects : int
        With a value of any marker.
    """

    n_components: int
    converged: bool
    n_iterations: int
    tuning: Columns
    notes: tuple[str, ...]
    n_subjects: int
    _model: Model  # of the markers laid end to end, each over its spread
    _markers: tuple[Marker, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._model.checked_count(self.n_components)

    @property
    def names(self) -> tuple[str, ...]:
        """The markers' names."""
        return tuple(marker.name for marker in self._markers)

    @property
    def domain(self) -> dict[str, tuple[Any, Any]]:
        """Each marker's first and last time."""
        return {marker.name: marker.domain.ends for marker in self._markers}

    @property
    def spread(self) -> dict[str, float]:
        """Each marker's standard deviation around its mean curve, with noise, over its domain."""
        return {marker.name: marker.spread for marker in self._markers}

    @property
    def noise_variance(self) -> dict[str, float]:
        """Each marker's variance of a measurement around its subject's curve."""
        u = (np.arange(100) + 0.5) / 100
        return {m.name: float(self._model.noise_at(self._joined(u, m)).mean()) * m.spread**2 for m in self._markers}

    @property
    def eigenvalues(self) -> Floats:
        """The variances of the K scores, descending. Each marker adds up to 1 to their total: all that is not noise."""
        return read_only(self._model.eigenvalues[: self.n_components] * len(self._markers))

    @property
    def variance_explained(self) -> Floats:
        """Each of the K components' share of the whole variance."""
        return read_only(self._model.shares[: self.n_components])

    def mean(self, t: Any, name: str, *, derivative: int = 0) -> Floats:
        """Return one marker's mean curve, with shape (T,)."""
        scale = self._scale(self._marker(name), derivative_order(derivative))
        return scale * self._model.mean_splines.values(self._unit(t, name), self._model.mean, derivative)

    def eigenfunctions(self, t: Any, name: str, *, derivative: int = 0) -> Floats:
        """Return what a unit of each score adds to one marker's curve, with shape (T, K)."""
        scale = self._scale(self._marker(name), derivative_order(derivative)) / np.sqrt(len(self._markers))
        return scale * self._model.functions(self._unit(t, name), self.n_components, derivative)

    def covariance(self, s: Any, t: Any, names: str | tuple[str, str]) -> Floats:
        """Return the covariance of one marker's curve at `s` with another's, or its own, at `t`, with shape (S, T)."""
        if not isinstance(names, str) and not (hasattr(names, "__len__") and len(names) == 2):
            raise InputTypeError(Option("names"), f" must be one marker's name or a pair of names, not {names!r}.")
        first, second = (names, names) if isinstance(names, str) else names
        surface = self._model.surface(self._unit(s, first, "s"), self._unit(t, second), self._model.rank)
        return self._marker(first).spread * self._marker(second).spread * surface

    def scores(self, markers: Mapping[str, Curves], *, n_threads: int | None = None) -> Scores:
        """Return the K expected scores of each subject, given all its markers."""
        (subjects, visits), n = self._visits(markers, n_threads), len(self._markers)
        means, covariances = visits.scores(self.n_components)
        return Scores(self._markers[0].names, subjects._ids, np.sqrt(n) * means, n * covariances)

    def predict(
        self,
        markers: Mapping[str, Curves],
        t: Any,
        *,
        level: float = 0.95,
        noise: bool = False,
        simultaneous: bool = False,
        derivative: int = 0,
        n_threads: int | None = None,
    ) -> dict[str, Prediction]:
        """Return every marker's curves by name, each predicted from all that were given.

        `t` is the times for every marker, or a dict of times for the markers that are wanted. The options are those of
        `FPCA.predict`.
        """
        request = Request(level, noise, derivative, simultaneous)
        (subjects, visits), predictions = self._visits(markers, n_threads), {}
        for name, asked in each(t, self.names, "t").items():
            times = (marker := self._marker(name)).domain.read(asked, f"For {name!r}, t")
            u = self._joined(marker.domain.to_unit(times.values), marker)
            forecast = visits.curves(u, request, marker.alone)
            predictions[name] = self._prediction(marker, subjects, subjects._ids, times, forecast, request)
        return predictions

    def predict_at(
        self,
        markers: Mapping[str, Curves],
        id: Any,
        time: Any,
        name: str,
        *,
        level: float = 0.95,
        noise: bool = False,
        simultaneous: bool = False,
        derivative: int = 0,
        n_threads: int | None = None,
    ) -> Prediction:
        """Like `predict` for one marker, with one entry for each pair of `id` and `time`, in the order given."""
        marker, (subjects, visits) = self._marker(name), self._visits(markers, n_threads)
        times = marker.domain.read(time, "time")
        subject, u = (
            find_pairs(subjects._ids, id, len(times.values)),
            self._joined(marker.domain.to_unit(times.values), marker),
        )
        request = Request(level, noise, derivative, simultaneous)
        forecast = visits.curves_at(subject, u, request, marker.alone)
        return self._prediction(marker, subjects, subjects._ids[subject], times, forecast, request)

    def summary(self) -> str:
        """Return a description of the markers, the fit and its components."""
        state, noise = "converged" if self.converged else "NOT CONVERGED", self.noise_variance
        lines = [f"FPCA of {len(self._markers)} markers of {self.n_subjects} subjects"]
        for m in self._markers:
            lines.append(
                f"{m.name}: {m.n_subjects} subjects, {m.n_observations} observations"
                + f" ({m.n_dropped} dropped)" * bool(m.n_dropped)
                + f", {m.names.time} from {m.domain}, noise of standard deviation {np.sqrt(noise[m.name]):.4g}"
            )
        lines += [f"Method: penalised likelihood, {state} after {self.n_iterations} iterations", ""]
        lines += component_table(self.eigenvalues, self.variance_explained)
        return Text("\n".join(lines + [f"\nNote: {note}" for note in self.notes]))

    def plot(self) -> Any:
        """Return a matplotlib figure with each marker's part of the leading components."""
        from ..plot import overview

        return overview(self)

    def __repr__(self) -> str:
        kept = f"{self.n_components} component{'s' * (self.n_components > 1)}"
        return f"MultivariateFPCA({list(self.names)}, {kept}, {self.variance_explained.sum():.1%} of the variance)"

    def _marker(self, name: Any) -> Marker:
        return self._markers[self.names.index(one_of(name, "The marker's name", self.names))]

    def _joined(self, u: Floats, marker: Marker) -> Floats:
        place, n = self._markers.index(marker), len(self._markers)
        return np.minimum((place + u) / n, np.nextafter((place + 1) / n, 0))  # the end is the next marker's start

    def _unit(self, t: Any, name: str, label: str = "t") -> Floats:
        marker = self._marker(name)
        return self._joined(marker.domain.unit_times(t, label), marker)

    def _visits(self, markers: Mapping[str, Curves], n_threads: int | None) -> tuple[Curves, Visits]:
        """Return any one marker's curves, which list all the subjects, and all markers' visits."""
        columns, threads = [], thread_count(n_threads)
        given = {self._marker(name): curves for name, curves in align(markers).items()}
        for marker in sorted(given, key=self._markers.index):
            rows = marker.domain.unit_rows(curves := given[marker])
            rows = replace(rows, value=rows.value / marker.spread)
            refuse_other_marker(marker.alone, marker.names, curves._names, rows)
            trust = Visits.trusting(marker.alone, rows, threads).trust()
            columns.append((rows.subject, self._joined(rows.time, marker), rows.value, trust))
        subject, u, value, trust = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(subject, kind="stable")
        rows = Rows(np.searchsorted(subject[order], np.arange(len(curves) + 1)), u[order], value[order])
        return curves, Visits.trusting(self._model, rows, threads, trust[order])

    def _scale(self, marker: Marker, derivative: int) -> float:
        return marker.spread / (marker.domain.length * len(self._markers)) ** derivative

    def _prediction(
        self, marker: Marker, curves: Curves, ids: Ids, times: Times, forecast: Forecast, request: Request
    ) -> Prediction:
        forecast.rescale(self._scale(marker, request.derivative))
        is_alike = curves._axis.kind == marker.domain.axis.kind
        asked = curves._time_type.of_asked(times) if is_alike else times.given()
        return Prediction.of(marker.names, ids, asked, forecast, request.level)
