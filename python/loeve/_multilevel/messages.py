"""What each curve's own rows say of its scores, and how a subject's curves inform each other.

The scores are the leading ones of all the curves' whole covariance, in units of their standard deviations.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base.checks import Floats, Integers, check_output_size, thread_count
from .._data.curve_data import CurveData, Owners
from .._engine import engine
from .._engine.types import Gaussians, Levels, LevelsFit, LevelsPosterior
from .._model.model import Model
from .._model.subjects import Subjects
from .grid_scores import scores_on_grid


@dataclass(frozen=True, eq=False)
class Messages:
    owners: Owners
    # Of each curve's scores, given its own rows. Curves that were seen alike share one covariance.
    means: Floats
    covariances: Floats
    n_threads: int

    @staticmethod
    def of(model: Model, curves: CurveData, covariates: Any, count: int, n_threads: int | None) -> "Messages":
        check_output_size(len(curves), count, count, remedy="Take the subjects in groups.")
        found = None if covariates is not None else scores_on_grid(model, curves, count)
        means, covariances = found or Subjects(model, curves, covariates, n_threads).posterior.scores(count)
        sd = np.sqrt(model.joint.eigenvalues[:count])
        return Messages(curves.owners, means / sd, covariances / np.outer(sd, sd), thread_count(n_threads))

    @property
    def revealed(self) -> Floats:
        """The average share of each score's variance that a curve's rows show."""
        return 1 - np.einsum("nkk->k", self.covariances) / len(self.covariances)

    def leading(self, count: int) -> "Messages":
        return replace(self, means=self.means[:, :count], covariances=self.covariances[:, :count, :count])

    def fitted(self, weights: Floats, n_spent: float) -> LevelsFit:
        """`weights` are the subjects'."""
        return engine.fit_levels(*self._arguments, weights, n_spent, self.n_threads)

    def posterior(self, levels: Levels) -> LevelsPosterior:
        """With the curves in their own order, and covariances as matrices."""
        found = engine.condition_levels(*self._arguments, levels, self.n_threads)
        count = self.means.shape[1]

        def shaped(own: Gaussians, order: Any) -> Gaussians:
            return Gaussians(means=own["means"][order], covariances=own["covariances"][order].reshape(-1, count, count))

        back = np.argsort(self._order)
        return LevelsPosterior(
            between=shaped(found["between"], slice(None)),
            within=shaped(found["within"], back),
            revision=shaped(found["revision"], back),
        )

    @cached_property
    def _order(self) -> Integers:
        return np.argsort(self.owners.of_curves, kind="stable")

    @property
    def _arguments(self) -> tuple[Integers, Floats, Floats]:
        offsets = np.r_[0, np.cumsum(self.owners.counts())]
        covariances = self.covariances if len(self.covariances) == 1 else self.covariances[self._order]
        return offsets, self.means[self._order], covariances.reshape(len(covariances), self.means.shape[1] ** 2)
