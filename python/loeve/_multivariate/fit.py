"""FPCA of several markers with one set of scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._checks import Floats
from .._curves.curves import Curves
from .._fpca.likelihood import LocalSums, fit_markers
from .._fpca.model import Model, Profile
from .._fpca.training import Selection, Training
from .._progress import Progress
from .._spline import Splines
from .markers import align, each
from .result import Marker, MultivariateFPCA

MAX_MARKERS = 30


def multivariate_fpca(
    markers: Mapping[str, Curves],
    *,
    n_components: int | None = None,
    variance_explained: float = 0.99,
    domain: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> MultivariateFPCA:
    """Estimate the joint principal components of several markers, so that each can be predicted from all of them.

    This is the model of `fpca` for each marker, with one set of scores for all. Each marker has its own times, domain,
    unit, smoothness and noise, and a subject may lack any of them.

    Parameters
    ----------
    markers
        `Curves` by name. Their subjects are matched by id.
    domain
        (start, end) for every marker, or a dict of those by name. The default is each marker's own range.
    n_components, variance_explained, n_threads, progress
        As in `fpca`.

    References
    ----------
    Happ and Greven (2018). Multivariate functional principal component analysis for data observed on different
    (dimensional) domains. JASA 113, 649-659.

    Examples
    --------
    >>> pbc = loeve.datasets.pbc()
    >>> markers = {name: loeve.Curves(pbc["id"], pbc["day"], np.log(pbc[name])) for name in ("bili", "ast")}
    >>> fit = loeve.multivariate_fpca(markers)
    >>> fit.predict({"bili": markers["bili"].select([2, 4])}, [365, 730])["ast"].value.shape
    (2, 2)
    """
    selection, markers = Selection(n_components, variance_explained), align(markers)
    if len(markers) > MAX_MARKERS:
        raise ValueError(f"There are {len(markers)} markers, and the limit is {MAX_MARKERS}.")
    domains, trainings = each(domain, markers, "domain"), {}
    for name, curves in markers.items():
        try:
            trainings[name] = Training(curves, None, 1, domains.get(name), n_threads)
        except (ValueError, TypeError) as error:
            raise type(error)(f"Marker {name!r}: {error}") from None
    _require_shared_subjects(markers)

    sums = LocalSums([training.argument for training in trainings.values()], trainings[name].n_threads)
    with Progress("multivariate_fpca", progress) as bar:
        found, run = fit_markers(sums, bar)
    model, spreads = _joined(found, [training.standardisation for training in trainings.values()])
    notes, described = [], []
    for (name, training), fit, spread in zip(trainings.items(), found, spreads, strict=True):
        noise = fit["noise_variance"] * training.standardisation[1] ** 2
        notes += [f"{name}: {note}" for note in training.checked_notes(spread**2 - noise, noise)]
        described.append(Marker(name, training.domain, training.curves._names, spread, *training.sizes))
    count = selection.count(model, run.converged, run.n_iterations)
    return MultivariateFPCA(
        count, run.converged, run.n_iterations, run.tuning, tuple(notes), sums.n_subjects, model, tuple(described)
    )


def _require_shared_subjects(markers: dict[str, Curves]) -> None:
    seen = np.array([np.diff(curves._rows.offsets) > 0 for curves in markers.values()])
    for (name, curves), own in zip(markers.items(), seen, strict=True):
        if len(markers) > 1 and seen[:, own].sum(axis=0).max() == 1:
            raise ValueError(
                f"No subject has both {name!r} and another marker, so nothing links them. "
                f"Its ids look like {curves.ids[own][:1].tolist()[0]!r}: do the others' too?"
            )


def _joined(fits: list[dict[str, Any]], standardisations: list[tuple[float, float]]) -> tuple[Model, list[float]]:
    """Lay the markers end to end on [0, 1], each over its spread around its mean. Return those spreads too."""
    bases = [Splines(fit["state"]["knots"], 3) for fit in fits]
    splines = Splines.joined(bases)
    remainder, uncertainty = np.zeros((2, splines.size, splines.size))
    means: list[Floats] = []
    components, noises, spreads, first = [], [], [], 0
    for fit, basis, (centre, scale) in zip(fits, bases, standardisations, strict=True):
        own = basis.eigenpairs(fit["components"] @ fit["components"].T + fit["remainder"])[0].sum()
        variance, block = float(own + fit["noise_variance"]), slice(first, first := first + basis.size)
        remainder[block, block], uncertainty[block, block] = fit["remainder"] / variance, fit["uncertainty"] / variance
        means.append((centre / scale + fit["mean"]) / variance**0.5)
        components.append(fit["components"] / variance**0.5)
        noises.append(fit["noise_variance"] / variance)
        spreads.append(scale * variance**0.5)
    values, functions = splines.eigenpairs(np.vstack(components) @ np.vstack(components).T + remainder)
    steps = Profile(Splines.joined([Splines(np.array([0.0, 0, 1, 1]), 1)] * len(fits)), np.repeat(np.log(noises), 2))
    model = Model(splines, np.concatenate(means), splines, values.clip(0), functions, uncertainty, 1.0, steps)
    return model.finished(0, 1), spreads
