"""The scores that stand for a curve in a regression: their expectations, and what the visits leave unknown."""

from dataclasses import dataclass

import numpy as np

from .._base.checks import Floats
from .._base.frozen import Frozen
from .._model.posterior import Posterior
from .._model.process import JointProcess

_MAX_STEPS = 200
_TOLERANCE = 1e-4


def posterior_scores(posterior: Posterior, count: int) -> tuple[Floats, Floats]:
    """Return (n, K) means and (n, K, K) covariances. Subjects who were all seen alike share one covariance."""
    if posterior.are_alike:
        return posterior.score_means(count), posterior.first().scores(count)[1]
    return posterior.scores(count)


@dataclass(frozen=True, eq=False)
class ScorePrior(Frozen):
    """The scores' distribution given the covariates.

    Sparse visits shrink the scores toward their prior mean. Unless that mean follows the covariates, a covariate that
    is correlated with the curve takes credit for the part of the curve's effect that was shrunk away.
    """

    root: Floats  # of the scores' covariance without covariates; the rest is for scores divided by it
    slopes: Floats  # covariates x K
    covariance: Floats

    def update(self, means: Floats, covariances: Floats, covariates: Floats) -> tuple[Floats, Floats]:
        """Turn posteriors under the fit's own prior into posteriors under this one."""
        inverse = np.linalg.inv(self.root)
        means, covariances = self.update_standardised(means @ inverse.T, inverse @ covariances @ inverse.T, covariates)
        return means @ self.root.T, self.root @ covariances @ self.root.T

    def update_standardised(self, means: Floats, covariances: Floats, covariates: Floats) -> tuple[Floats, Floats]:
        identity = np.eye(len(self.root))
        precision = np.linalg.inv(self.covariance)
        gain = np.linalg.inv(identity + covariances @ (precision - identity))
        pulled = means[:, :, None] + covariances @ (covariates @ self.slopes @ precision)[:, :, None]
        return (gain @ pulled)[:, :, 0], gain @ covariances

    @staticmethod
    def learn(joint: JointProcess, means: Floats, covariances: Floats, covariates: Floats) -> "ScorePrior":
        """Fit it by EM. The covariates are centred, and the scores' total covariance stays the fit's."""
        n, count = means.shape
        root = np.linalg.cholesky(joint.score_covariance(count)).astype(float)
        identity = np.eye(count)
        inverse = np.linalg.inv(root)
        standard = means @ inverse.T, inverse @ covariances @ inverse.T
        # One made-up subject's worth of ridge for each score keeps the slopes of barely seen scores in bounds.
        products = covariates.T @ covariates
        prior = ScorePrior(root, np.zeros((covariates.shape[1], count)), identity)
        for _ in range(_MAX_STEPS):
            slopes = np.linalg.solve(
                products * (1 + count / n), covariates.T @ prior.update_standardised(*standard, covariates)[0]
            )
            left, directions = np.linalg.eigh(identity - slopes.T @ products @ slopes / n)
            change = slopes - prior.slopes
            prior = ScorePrior(root, slopes, directions * left.clip(1 / n) @ directions.T)
            if np.sum(change * (products @ change)) < n * _TOLERANCE**2:
                break
        return prior
