"""The distribution of one measurement over subjects: its centiles, and a value's place among them."""

from typing import Any

import numpy as np

from .._base.checks import Floats, check_output_size
from .._base.messages import InputError, Option
from .._data.columns import read_cells
from .._data.numbers import as_numbers
from .._data.storage import Rows
from .model import Marker
from .process import Process
from .response import discrete_quantiles, expected, quantile_residuals


def centiles(marker: Marker, t: Any, q: Any, covariates: Any) -> Floats:
    from scipy.special import ndtri

    process = marker.alone or marker.process
    family = process.family
    if family.has_sizes:
        raise InputError("Centiles depend on the trials or the exposure, which differ between rows. Use z_scores.")
    shares = as_shares(q)
    u = marker.domain.unit_times(t)
    mean = marker.latent_mean(t, covariates, 0)[..., None]
    check_output_size(mean.size, len(shares), remedy="Ask for fewer times.")
    variance = _variance(process, u)[:, None]
    if family.is_discrete:
        dispersion = process.dispersion_at(u, mean[..., 0])[..., None]
        return discrete_quantiles(family, *np.broadcast_arrays(mean, variance, dispersion, shares))
    return expected(family, mean + ndtri(shares) * np.sqrt(variance), 0)


def z_scores(marker: Marker, rows: Rows) -> Floats:
    """The rows are as the core takes them, and adjusted for their covariates."""
    process = marker.alone or marker.process
    mean = process.mean_at(rows.time) + rows.columns.get("offset", 0)
    variance = _variance(process, rows.time)
    if process.family.is_discrete or "side" in rows.columns:
        return quantile_residuals(process.family, rows, mean, variance, process.dispersion_at(rows.time, mean))
    return (rows.value - mean) / np.sqrt(variance.clip(np.finfo(float).tiny))


def _variance(process: Process, u: Floats) -> Floats:
    return process.variance_at(u) + process.latent_noise_at(u)


def as_shares(q: Any) -> Floats:
    """They are percentages if any is 1 or more."""
    given = as_numbers(read_cells(q, Option("q")))
    shares = given / 100 if (given >= 1).any() else given
    if not np.all((shares > 0) & (shares < 1)):
        raise InputError(Option("q"), " must be shares between 0 and 1, or percentages between 0 and 100.")
    return shares
