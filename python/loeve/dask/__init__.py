"""FPCA of a Dask data frame, whose rows stay on the workers."""

from ._fits import fpca, predict, scores, sketch

__all__ = ["fpca", "predict", "scores", "sketch"]
