"""The compiled kernels on plain arrays, for those who want a fast backend for their own estimator."""

from ._local.sums import KernelSums, kernel_sums
from ._pls.kernel import KrylovPath, krylov_pls
from ._quadro.robust import kendall_tau
from ._smoothers.spectral import SpectralSolution, apg, spectral_prox

__all__ = [
    "KernelSums",
    "KrylovPath",
    "SpectralSolution",
    "apg",
    "kendall_tau",
    "kernel_sums",
    "krylov_pls",
    "spectral_prox",
]
