"""The compiled kernels on plain arrays, for those who want a fast backend for their own estimator."""

from ._local.sums import KernelSums, kernel_sums
from ._pls.kernel import KrylovPath, krylov_pls
from ._r.door import open_to_r
from ._robust import kendall_tau
from ._spectral import SpectralSolution, apg, spectral_prox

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
open_to_r(globals())
