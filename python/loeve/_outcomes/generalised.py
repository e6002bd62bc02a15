"""The scores' slopes for a binary or a counted outcome, by maximum likelihood.

The link of the outcome's mean is x' b + u. The Gaussian u is what the visits leave unknown about the curve's effect.
It is integrated out, so sparse visits do not flatten the slope. Counts are negative binomial.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.checks import Floats
from .._engine import engine
from .._model.family import Family
from .._model.response import expected, linked
from .slope_prior import slope_moments
from .slopes import Slopes, pls_directions, with_further

# Of the effect of one standard deviation, which keeps it finite under complete separation (Gelman et al. 2008).
_PRIOR_SD = 4
_NO_VARIANCE = 1e-10
_FIRST_DISPERSION = 0.1
_LEAST_DISPERSION = 1e-6
_LARGEST_FALL = 0.9  # of it, in a step
_MOST_STEPS = 100
_LONGEST_STEP = 1.5  # the root mean square change on the link's scale
_TOLERANCE = 1e-8  # squared standard errors
_PENALTIES = np.geomspace(1e2, 1e-5, 36)  # over the first score's information


class Optimum(NamedTuple):
    estimates: Floats  # of the constant, the covariates and all the scores
    noise: float
    deviance: float
    # Of the likelihood, for those estimates.
    score: Floats
    information: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Generalised:
    family: Family
    y: Floats
    fixed: Floats  # the constant and the centred covariates
    means: Floats
    covariances: Floats

    def null(self) -> Optimum:
        """Return the fit without the curves."""
        estimates = np.zeros(self.fixed.shape[1] + self.means.shape[1])
        estimates[0] = linked(self.family, self.y.mean(keepdims=True))[0]
        return self._maximised(
            self.means[:0].T, 0, estimates, _FIRST_DISPERSION if self.family.name == "poisson" else 0
        )

    def null_residuals(self) -> tuple[Floats, Floats]:
        """Return that fit's Pearson residuals and working weights."""
        null = self.null()
        mean = expected(self.family, self.fixed @ null.estimates[: self.fixed.shape[1]], 0)
        slope = mean if self.family.name == "poisson" else mean * (1 - mean)
        variance = slope + null.noise * mean**2 + _NO_VARIANCE
        return (self.y - mean) / np.sqrt(variance), slope**2 / variance

    def chosen(self, method: str, asked: int | None, n_further: int) -> tuple[Slopes, Optimum]:
        """Choose the number of components, or the penalty, by BIC."""
        n, count = self.means.shape
        n_fixed = self.fixed.shape[1]
        directions = pls_directions(self.means, self.y) if method == "pls" else np.eye(count)
        last = self.null()
        sizes = np.arange(1, directions.shape[1] + 1)
        settings = last.information[n_fixed, n_fixed] / n * _PENALTIES if method == "ridge" else sizes
        path = []
        for setting in settings:
            if method == "ridge":
                last = self._maximised(directions, n * setting, last.estimates, last.noise)
            else:
                last = self._maximised(directions[:, :setting], 0, last.estimates, last.noise)
            path.append(last)
        dfs = np.array([np.sum(each.covariance * each.information) - n_fixed for each in path]).clip(0)
        criterion = np.array([each.deviance for each in path]) + np.log(n) * (dfs if method == "ridge" else sizes)
        place = min(asked, len(path)) - 1 if asked else int(criterion.argmin())
        best = path[place]
        tuning = {"setting": settings, "criterion": criterion, "chosen": np.arange(len(path)) == place}
        covariance = best.covariance[n_fixed:, n_fixed:]
        error = self._error(best, n_further, is_bayesian=method == "ridge")
        n_components = count if method == "ridge" else place + 1
        return Slopes(best.estimates[n_fixed:], covariance, error, 1, float(dfs[place]), n_components, tuning), best

    def _maximised(self, directions: Floats, penalty: float, estimates: Floats, noise: float) -> Optimum:
        """Newton's method, with the slopes in the span of the directions and a ridge penalty on them."""
        n_fixed = self.fixed.shape[1]
        design = np.c_[self.fixed, self.means]
        span = np.zeros((design.shape[1], n_fixed + directions.shape[1]))
        span[:n_fixed, :n_fixed] = np.eye(n_fixed)
        span[n_fixed:, n_fixed:] = directions
        prior = np.diag(design.var(axis=0) / _PRIOR_SD**2 + penalty * (np.arange(design.shape[1]) >= n_fixed))
        for _ in range(_MOST_STEPS):
            mean = design @ estimates
            with_unknown = self.covariances @ estimates[n_fixed:]
            variance = noise + with_unknown @ estimates[n_fixed:] + _NO_VARIANCE
            rows = np.array(np.broadcast_arrays(self.y, 1, 0, noise, mean, variance), float).T
            working_value, extra, log_density, by_noise = engine.family_sites(self.family.argument(), rows, 1).T[:4]
            precision = 1 / (variance + extra)
            solved = precision * (working_value - mean)
            # The slopes change the variance too. That moves the outcome's mean as this change of x' b would.
            per_variance = (
                np.full_like(mean, 0.5) if self.family.name == "poisson" else -mean / (2 * variance + 16 / np.pi)
            )
            tangents = np.c_[self.fixed, self.means + 2 * per_variance[:, None] * with_unknown]
            score = tangents.T @ solved
            information = tangents.T * precision @ tangents
            covariance = span @ np.linalg.solve(span.T @ (information + prior) @ span, span.T)
            optimum = Optimum(estimates, noise, -2 * log_density.sum(), score, information, covariance)
            step = covariance @ (score - prior @ estimates)
            change = 0.0
            if self.family.name == "poisson":
                change = max(
                    2 * by_noise.sum() / noise / np.sum(precision**2), _LEAST_DISPERSION - noise, -_LARGEST_FALL * noise
                )
            if step @ information @ step + change**2 * np.sum(precision**2) < _TOLERANCE:
                break
            estimates = estimates + step / max(np.sqrt(np.mean((design @ step) ** 2)) / _LONGEST_STEP, 1)
            noise += min(change, _LONGEST_STEP)
        return optimum

    def _error(self, optimum: Optimum, n_further: int, is_bayesian: bool) -> Floats:
        """As in `Slopes`, from the likelihood's quadratic with the covariates profiled out."""
        own = slice(self.fixed.shape[1], None)
        weak = np.diag(np.c_[self.fixed, self.means].var(axis=0) / _PRIOR_SD**2)
        inverse = np.linalg.inv(optimum.information + weak)
        information = np.linalg.inv(inverse[own, own])
        triangle = np.linalg.cholesky(information).T.astype(float)
        unbiased = (optimum.estimates + inverse @ optimum.score)[own]
        moments = slope_moments(triangle, triangle @ unbiased, 1, n_further)
        covariance = optimum.covariance[own, own]
        missed = np.eye(len(covariance)) - covariance @ information
        return with_further(covariance if is_bayesian else covariance + missed @ moments.second @ missed.T, moments)
