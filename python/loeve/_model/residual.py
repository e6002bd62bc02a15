"""The residual process: the variation between subjects that is too rough or too small to earn a component."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.checks import Floats
from .._base.frozen import Frozen
from .._engine import engine
from .._engine.types import Markov
from .splines import Splines

_PROCESSES = 6
_NORMALS_PER_TIME = 11
_NORMALS_AT_ONCE = 2**22
ABSENT = Markov(ranges=np.ones(_PROCESSES), variances=np.zeros(_PROCESSES), starts_at_zero=False)


@dataclass(frozen=True, eq=False)
class ResidualProcess(Frozen):
    """A sum of Matérn processes on [0, 1]. See cpp/fpca/markov.hpp."""

    ranges: Floats
    variances: Floats
    starts_at_zero: bool
    projected: Floats  # the covariance of the coefficients of its L2 projection on the fit's splines

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.ranges.shape == self.variances.shape == (_PROCESSES,):
            raise ValueError("the residual process's parts have shapes that do not agree")

    @staticmethod
    def of(markov: Markov, splines: Splines) -> "ResidualProcess":
        return ResidualProcess(**markov, projected=engine.markov_projected(markov, splines.argument))

    @property
    def argument(self) -> Markov:
        return Markov(ranges=self.ranges, variances=self.variances, starts_at_zero=self.starts_at_zero)

    def times(self, factor: float) -> "ResidualProcess":
        """Return the process whose covariance is this many times as large."""
        return replace(self, variances=factor * self.variances, projected=factor * self.projected)

    def variance(self, u: Floats) -> Floats:
        return engine.markov_variance(self.argument, u)

    def beyond_splines(self, splines: Splines, u: Floats, v: Floats) -> Floats:
        """Return what its covariance has that its projection's lacks."""
        return engine.markov_covariance(self.argument, u, v) - splines.values(u, splines.values(v, self.projected).T)

    def sample(self, n: int, u: Floats, rng: np.random.Generator) -> Floats:
        along = np.argsort(u)
        paths = np.empty((n, len(u)))
        width = _NORMALS_PER_TIME * len(u)
        step = _NORMALS_AT_ONCE // (width + 1) + 1
        for first in range(0, n, step):
            normals = rng.standard_normal((min(step, n - first), width))
            paths[first : first + step, along] = engine.markov_paths(self.argument, u[along], normals)
        return paths
