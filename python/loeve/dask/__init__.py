"""FPCA of a Dask data frame, whose rows stay on the workers."""

from ._fits import fpca, multivariate_fpca, predict, scores, sketch

__all__ = ["fpca", "multivariate_fpca", "predict", "scores", "sketch"]
