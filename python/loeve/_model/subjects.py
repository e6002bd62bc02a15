"""What a model says of subjects, in the user's ids, times and units."""

from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .._base.checks import Floats, thread_count
from .._data.given import Given
from .._data.ids import find_pairs
from .._data.storage import Rows
from .._data.times import Times
from .model import Model
from .outputs import Prediction, Residuals, Scores, Weights
from .posterior import BandOptions, Posterior, robustness_weights
from .process import TAIL_THRESHOLD

ByRow = TypeVar("ByRow", Residuals, Weights)


class Subjects:
    """Subjects' curves of some of a model's markers. A marker is known by its place in the model."""

    def __init__(self, model: Model, curves: Any, covariates: Any, n_threads: int | None) -> None:
        """`curves` is `Curves`, or for a joint model a dict of them by name."""
        self._model = model
        self._n_threads = thread_count(n_threads)
        given = {model.place(name): own for name, own in model.curves_by_name(curves).items()}
        self._curves = {}
        for place in sorted(given):
            marker = model.markers[place]
            self._curves[place] = marker.domain.within(given[place], marker.name if len(model.markers) > 1 else None)
        self.listed = self._curves[min(given)]  # any marker's curves list all the subjects
        self._terms = model.centred_terms(covariates, self.listed)
        self._rows = {
            place: model.markers[place].adjusted_rows(own, self._terms) for place, own in self._curves.items()
        }

    @cached_property
    def posterior(self) -> Posterior:
        """In which outliers have lost their weight, if the model is robust."""
        if not any(self._model.markers[place].process.heavy_tails for place in self._rows):
            return self._gaussian_posterior
        weighted = {place: rows.carrying(robustness_weight=self._weights(place)) for place, rows in self._rows.items()}
        return self._posterior_of(weighted)

    def scores(self, count: int) -> Scores:
        means, covariances = self.posterior.scores(count)
        means *= np.sqrt(self._model.measure)
        covariances *= self._model.measure
        return Scores(self._model.markers[0].names, self.listed.ids, means, covariances)

    def predict(self, place: int, t: Any, options: BandOptions, n_components: int | None) -> Prediction:
        marker = self._model.markers[place]
        times = marker.domain.read(t, f"For {marker.name!r}, t" if self._model.is_joint else "t")
        u = marker.domain.to_unit(times.values)
        count = None if n_components is None else self._model.checked_count(n_components)
        curve = self.posterior.curves(place, u, options, count)
        if marker.effects:
            curve.value[...] += self._terms @ marker.effect_values(u, options.derivative).T
        curve.rescale(marker.domain.length**-options.derivative)
        return Prediction.of(marker.names, self.listed.ids, self._as_given(place, times), curve, options.level)

    def predict_at(self, place: int, id: Any, time: Any, options: BandOptions) -> Prediction:
        marker = self._model.markers[place]
        times = marker.domain.read(time, "time")
        u = marker.domain.to_unit(times.values)
        subject = find_pairs(self.listed.ids, id, len(u))
        curve = self.posterior.curves_at(place, subject, u, options)
        if marker.effects:
            splines = marker.process.mean_splines
            coefficients = marker.effects.coefficients
            curve.value[...] += splines.combined(u, coefficients, self._terms, subject, options.derivative)
        curve.rescale(marker.domain.length**-options.derivative)
        return Prediction.of(marker.names, self.listed.ids[subject], self._as_given(place, times), curve, options.level)

    def log_likelihoods(self) -> Floats:
        return self._gaussian_posterior.log_likelihoods()

    def truncated_log_likelihoods(self, count: int) -> Floats:
        """Return the same under the noise and this many components alone."""
        return replace(self._gaussian_posterior, joint=self._model.joint.truncated(count)).log_likelihoods()

    def residuals(self) -> dict[str, Residuals]:
        if self._model.is_joint or not self._model.markers[0].process.heavy_tails:
            residuals = self.posterior.residuals()
        else:  # the weights and the residuals are found together
            residuals = self._gaussian_posterior.residuals(TAIL_THRESHOLD)
        return self._by_row(Residuals, {place: residuals[place] for place in self._rows})

    def weights(self) -> dict[str, Weights]:
        return self._by_row(Weights, {place: self._weights(place) for place in self._rows})

    @cached_property
    def _gaussian_posterior(self) -> Posterior:
        return self._posterior_of(self._rows)

    def _posterior_of(self, by_marker: dict[int, Rows]) -> Posterior:
        none = Rows(np.zeros(len(self.listed) + 1, np.int64), np.empty(0), np.empty(0))
        rows = tuple(by_marker.get(place, none) for place in range(len(self._model.markers)))
        return Posterior(self._model.joint, rows, self._n_threads)

    def _weights(self, place: int) -> Floats:
        marker = self._model.markers[place]
        return robustness_weights(marker.alone or marker.process, self._rows[place], self._n_threads)

    def _as_given(self, place: int, times: Times) -> Given:
        """A marker without curves may borrow the type of another's times."""
        curves = self._curves.get(place, self.listed)
        is_alike = place in self._curves or curves.axis.kind == times.axis.kind
        return curves.time_type.of_asked(times) if is_alike else times.given()

    def _by_row(self, kind: type[ByRow], values: dict[int, Floats]) -> dict[str, ByRow]:
        tables = {}
        for place, curves in self._curves.items():
            marker = self._model.markers[place]
            rows = curves.stored.whole()
            ids = curves.ids[rows.subject]
            tables[marker.name] = kind(marker.names, ids, curves.given_times(rows), rows.columns["row"], values[place])
        return tables
