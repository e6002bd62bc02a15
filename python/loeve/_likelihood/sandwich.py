"""The covariance of the effects' scores, from the subjects' own residuals and not from the model.

Subject i's score is x_i (x) a_i, with a_i = F' V^-1 r for the functions F. The a_i are freed of the covariates by least
squares, and divided by the root of 1 - h_i for the leverage h_i, as in MacKinnon and White's (1985) HC2.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._base.checks import Floats
from .._engine import engine
from .._engine.types import ProcessArgument, Tails
from .._estimation.shards import Shard, Shards
from .._model.splines import Splines

_CELLS_AT_ONCE = 2**20
_LONE = 1 - 1e-6  # a leverage that leaves no residual, as of a level's only subject


class MarkerModel(NamedTuple):
    process: ProcessArgument  # with a column of its mean for each covariate too
    tails: Tails
    splines: Splines
    functions: Floats  # F, as coefficients


@dataclass(frozen=True, eq=False)
class Sandwich:
    meat: Floats  # its entries run through all the markers' functions for the mean, and then for each covariate
    lone_products: Floats  # x x' of the subjects that leave no residual, and so add nothing to it
    # For each contrast A, the sum of |A score|^4 / (1 - h). It shows how many subjects carry that variance.
    fourths: Floats

    def __add__(self, other: "Sandwich") -> "Sandwich":
        return Sandwich(self.meat + other.meat, self.lone_products + other.lone_products, self.fourths + other.fourths)


def sandwich(shards: Shards, markers: Sequence[MarkerModel], contrasts: Sequence[Floats]) -> Sandwich:
    solved = shards.map(_with_solved_residuals, markers)
    products, with_scores = solved.total(_normal_equations, markers)
    inverse = np.linalg.pinv(products, hermitian=True)
    return solved.total(_sandwich_of, markers, inverse, inverse @ with_scores, contrasts)


def _with_solved_residuals(shard: Shard, markers: Sequence[MarkerModel]) -> Shard:
    """Each row gets its entry of V^-1 r, which is its leave-one-out error over that error's variance."""
    processes = [marker.process for marker in markers]
    predictions = engine.leave_one_out(shard.observed, processes, [marker.tails for marker in markers], shard.n_threads)
    alone = []
    for place, predicted in enumerate(predictions):
        errors = predicted["working_value"] - predicted["mean"]
        solved = errors / (predicted["variance"] + predicted["extra_variance"]) * (predicted["robustness_weight"] > 0)
        alone.append(shard.only(place).carrying(solved=solved))
    return alone[0].beside(*alone[1:])


def _groups(shard: Shard, markers: Sequence[MarkerModel]) -> Iterator[tuple[Floats, Floats]]:
    """Yield x and a for some of the subjects with data at a time."""
    ends = np.sum([own.rows.offsets for own in shard.markers], axis=0)
    width = sum(marker.functions.shape[1] for marker in markers)
    work = (ends + np.arange(len(ends)) * (shard.covariates.shape[1] + 1)) * width // _CELLS_AT_ONCE
    for first, last in pairwise(np.unique(np.r_[0, np.flatnonzero(np.diff(work)), len(ends) - 1])):
        some = shard.subjects(np.arange(first, last))
        scores = []
        for own, marker in zip(some.markers, markers, strict=True):
            terms = marker.splines.values(own.domain.to_unit(own.rows.time), marker.functions)
            totals = np.cumsum(
                np.r_[np.zeros((1, terms.shape[1])), terms * own.rows.columns["solved"][:, None]], axis=0
            )
            scores.append(np.diff(totals[own.rows.offsets], axis=0))
        has_data = np.diff(ends[first : last + 1]) > 0
        yield np.c_[np.ones(last - first), some.covariates][has_data], np.hstack(scores)[has_data]


def _normal_equations(shard: Shard, markers: Sequence[MarkerModel]) -> list[Floats]:
    sums = sum(x.T @ np.c_[x, a] for x, a in _groups(shard, markers))
    return np.hsplit(sums, [shard.covariates.shape[1] + 1])


def _sandwich_of(
    shard: Shard, markers: Sequence[MarkerModel], inverse: Floats, slopes: Floats, contrasts: Sequence[Floats]
) -> Sandwich:
    """`inverse` is that of X'X, and `slopes` are the a's on X."""
    total = Sandwich(np.zeros((slopes.size, slopes.size)), np.zeros_like(inverse), np.zeros(len(contrasts)))
    for x, a in _groups(shard, markers):
        leverages = np.sum(x @ inverse * x, axis=1)
        is_lone = leverages > _LONE
        inflation = ~is_lone / (1 - leverages.clip(max=_LONE))
        residuals = (a - x @ slopes) * np.sqrt(inflation)[:, None]
        scores = (x[:, :, None] * residuals[:, None]).reshape(len(x), slopes.size)
        fourths = [np.sum((scores @ contrast.T) ** 2, axis=1) ** 2 @ inflation for contrast in contrasts]
        total += Sandwich(scores.T @ scores, x[is_lone].T @ x[is_lone], np.array(fourths))
    return total
