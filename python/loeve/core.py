"""The compiled kernels on plain arrays, for those who want a fast backend for their own estimator."""

from ._local.sums import KernelSums, kernel_sums
from ._spectral import SpectralSolution, apg, spectral_prox

__all__ = ["KernelSums", "SpectralSolution", "apg", "kernel_sums", "spectral_prox"]
