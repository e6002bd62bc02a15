"""The covariance of the effects' scores, from the subjects' own residuals and not from the model.

Subject i's score is S_i = sum(x (x) F alpha) over its rows, for the functions F and alpha = V^-1 r. With M_i its mean
x x' and A_i = M_i (sum M)^-1, it is freed of the covariates by least squares, to S_i - A_i sum(S), and multiplied by
(I - A_i)^-1/2. That is Bell and McCaffrey's (2002) CR2, or where x is constant MacKinnon and White's (1985) HC2.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._base.checks import Floats
from .._data.storage import Rows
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
    products, scores = solved.total(_normal_equations, markers)
    return solved.total(_sandwich_of, markers, np.linalg.pinv(products, hermitian=True), scores, contrasts)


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


def _by_subject(shard: Shard, markers: Sequence[MarkerModel]) -> Iterator[tuple[Floats, Floats]]:
    """Yield the weighted M_i and S_i of some of the subjects at a time."""
    ends = np.sum([own.rows.offsets for own in shard.markers], axis=0)
    n_changing = shard.marker.rows.terms.shape[1]
    p = shard.covariates.shape[1] + 1
    width = sum(marker.functions.shape[1] for marker in markers) + p + n_changing
    work = (ends + np.arange(len(ends)) * (p + n_changing)) * width // _CELLS_AT_ONCE
    for first, last in pairwise(np.unique(np.r_[0, np.flatnonzero(np.diff(work)), len(ends) - 1])):
        some = shard.subjects(np.arange(first, last))
        x = np.c_[np.ones(last - first), some.covariates]
        products = np.zeros((len(x), p + n_changing, p + n_changing))
        products[:, :p, :p] = x[:, :, None] * x[:, None]
        counts = np.diff(ends[first : last + 1]).clip(1)[:, None]
        scores = []
        for own, marker in zip(some.markers, markers, strict=True):
            rows = own.rows
            functions = marker.splines.values(own.domain.to_unit(rows.time), marker.functions)
            gradients = functions * rows.columns["solved"][:, None]
            of_changing = (_totals(rows, gradients * term[:, None])[:, None] for term in rows.terms.T)
            scores.append(np.hstack([x[:, :, None] * _totals(rows, gradients)[:, None], *of_changing]))
            for place, term in enumerate(rows.terms.T, p):
                products[:, place] += _totals(rows, np.c_[x[rows.subject], rows.terms] * term[:, None]) / counts
        products[:, :p, p:] = products[:, p:, :p].swapaxes(1, 2)
        weights = some.weights[:, None, None]
        yield weights * products, weights * np.concatenate(scores, axis=2)


def _totals(rows: Rows, columns: Floats) -> Floats:
    """Return each subject's sums."""
    running = np.cumsum(np.r_[np.zeros((1, columns.shape[1])), columns], axis=0)
    return np.diff(running[rows.offsets], axis=0)


def _by_unit(shard: Shard, markers: Sequence[MarkerModel]) -> Iterator[tuple[Floats, Floats]]:
    """The same, but the curves of one subject are added up."""
    if shard.clusters is None:
        yield from _by_subject(shard, markers)
        return
    parts = [np.concatenate(each) for each in zip(*_by_subject(shard, markers), strict=True)]
    totals = [np.zeros((shard.clusters.max() + 1, *part.shape[1:])) for part in parts]
    for total, part in zip(totals, parts, strict=True):
        np.add.at(total, shard.clusters, part)
    yield totals[0], totals[1]


def _normal_equations(shard: Shard, markers: Sequence[MarkerModel]) -> list[Floats]:
    sums = [[part.sum(axis=0) for part in parts] for parts in _by_subject(shard, markers)]
    return [np.sum(each, axis=0) for each in zip(*sums, strict=True)]


def _sandwich_of(
    shard: Shard, markers: Sequence[MarkerModel], inverse: Floats, total_score: Floats, contrasts: Sequence[Floats]
) -> Sandwich:
    """`inverse` is that of sum(M)."""
    size = total_score.size
    total = Sandwich(np.zeros((size, size)), np.zeros_like(inverse), np.zeros(len(contrasts)))
    for products, raw in _by_unit(shard, markers):
        hats = products @ inverse
        # The root is taken as if A_i's eigenvalues were all this or 0.
        leverages = np.einsum("nab,nba->n", hats, hats) / np.einsum("naa->n", hats).clip(np.finfo(float).tiny)
        is_lone = leverages > _LONE
        left = np.sqrt(1 - leverages.clip(max=_LONE))
        freed = (raw - hats @ total_score) * ~is_lone[:, None, None]
        scores = (freed + hats @ freed / (left * (1 + left))[:, None, None]).reshape(len(raw), size)
        fourths = [np.sum((scores @ contrast.T) ** 2, axis=1) ** 2 @ left**-2 for contrast in contrasts]
        total += Sandwich(scores.T @ scores, products[is_lone].sum(axis=0), np.array(fourths))
    return total
