"""FPCA of several markers with one set of scores."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._checks import Floats
from .._data.curves import Curves
from .._fpca.likelihood import Run, search, study_of
from .._fpca.model import Model, Profile
from .._fpca.noise import PROFILE_SPLINES, checked_robust, fit_with_noise
from .._fpca.parts import Local, MarkerRows, Part
from .._fpca.training import Selection, Training
from .._messages import InputError, LoeveError
from .._progress import Progress
from .._spline import Splines
from .markers import align, each
from .result import Marker, MultivariateFPCA

MAX_MARKERS = 30


def multivariate_fpca(
    markers: Mapping[str, Curves],
    *,
    robust: bool | str = "auto",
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
    robust, n_components, variance_explained, n_threads, progress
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
        raise InputError(f"There are {len(markers)} markers, and the limit is {MAX_MARKERS}.")
    domains, choice, trainings = each(domain, markers, "domain"), checked_robust(robust), {}
    for name, curves in markers.items():
        with _naming(name):
            trainings[name] = Training(curves, None, 1, domains.get(name), n_threads)
    _require_shared_subjects(markers)

    with Progress("multivariate_fpca", progress) as bar:
        # Each marker's own fit finds its outliers and the shape of its noise.
        alone, columns = [], []
        for name, training in trainings.items():
            with _naming(name):
                own = fit_with_noise(Local(training.part()), training.extent.values, choice, None, bar)
                alone.append(training.reviewed(own.reported(choice, name, training.domain)))
            assert own.likelihood
            columns.append(own.likelihood.parts.total(lambda part: part.column))
        parts = Local(Part(curves.ids, tuple(columns), np.empty((len(curves), 0)), training.n_threads))
        found = search(parts, study := study_of(parts), bar)
    run, (model, spreads) = Run.of(found), _joined(found["markers"], columns)
    notes, described = [], []
    for (name, training), estimate, spread in zip(trainings.items(), alone, spreads, strict=True):
        notes += [f"{name}: {note}" for note in estimate.notes]
        sizes, own_model = training.extent.sizes, estimate.model.finished(0, 1 / spread)
        described.append(Marker(name, training.domain, training.curves._names, spread, *sizes, own_model))
    count, n = selection.count(model, run.converged, run.n_iterations), int(study["n_subjects"])
    return MultivariateFPCA(
        count, run.converged, run.n_iterations, run.tuning, tuple(notes), n, model, tuple(described)
    )


@contextmanager
def _naming(marker: str) -> Iterator[None]:
    try:
        yield
    except LoeveError as error:
        raise type(error)(f"Marker {marker!r}: ", error.message) from None


def _require_shared_subjects(markers: dict[str, Curves]) -> None:
    seen = np.array([curves._has_data for curves in markers.values()])
    for (name, curves), own in zip(markers.items(), seen, strict=True):
        if len(markers) > 1 and seen[:, own].sum(axis=0).max() == 1:
            raise InputError(
                f"No subject has both {name!r} and another marker, so nothing links them. Its ids look like ",
                curves._ids.shown(own.argmax()),
                ": do the others' too?",
            )


def _joined(fits: list[dict[str, Any]], columns: list[MarkerRows]) -> tuple[Model, list[float]]:
    """Lay the markers end to end on [0, 1], each over its spread around its mean. Return those spreads too."""
    bases = [Splines(fit["state"]["knots"], 3) for fit in fits]
    splines = Splines.joined(bases)
    remainder, uncertainty = np.zeros((2, splines.size, splines.size))
    means: list[Floats] = []
    components, noises, spreads, first = [], [], [], 0
    for fit, basis, column in zip(fits, bases, columns, strict=True):
        centre, scale = column.standardisation
        own = basis.eigenpairs(fit["components"] @ fit["components"].T + fit["remainder"])[0].sum()
        variance, block = float(own + fit["noise_variance"]), slice(first, first := first + basis.size)
        remainder[block, block], uncertainty[block, block] = fit["remainder"] / variance, fit["uncertainty"] / variance
        means.append((centre / scale + fit["mean"]) / variance**0.5)
        components.append(fit["components"] / variance**0.5)
        shape = column.profile.logs if column.profile else np.zeros(PROFILE_SPLINES.size)
        noises.append(shape + np.log(fit["noise_variance"] / variance))
        spreads.append(scale * variance**0.5)
    values, functions = splines.eigenpairs(np.vstack(components) @ np.vstack(components).T + remainder)
    steps = Profile(Splines.joined([PROFILE_SPLINES] * len(fits)), np.concatenate(noises))
    model = Model(splines, np.concatenate(means), splines, values.clip(0), functions, uncertainty, 1.0, steps)
    return model.finished(0, 1), spreads
