"""What a smoother does between its mean and its finished process."""

from dataclasses import replace

import numpy as np

from .._base.checks import Floats
from .._base.messages import InputError
from .._engine import engine
from .._engine.types import Study
from .._estimation.notes import NO_VARIATION
from .._estimation.shards import MarkerRows, Shard
from .._estimation.training import MarkerInMemory
from .._model.family import Family
from .._model.process import Process
from .._model.splines import Splines

# Residuals below this share of the values' standard deviation are a smoother's rounding.
_NO_RESIDUAL = 1e-8
_INTERVALS = 22
_ROWS_SPENT = 15
_SUBJECTS_SPENT = 3


class MeanResiduals:
    """A marker's values less a fitted mean."""

    def __init__(self, marker: MarkerInMemory, fitted: Floats, centre: float = 0.0) -> None:
        """The mean at each row is `centre + fitted`."""
        self._marker = marker
        self.rows = replace(marker.curves.rows, value=marker.curves.rows.value - centre - fitted)
        self.scale = float(np.sqrt(np.mean(self.rows.value**2)))
        if self.scale < _NO_RESIDUAL * marker.standardisation[1]:
            raise InputError(NO_VARIATION)
        self._standardised = MarkerRows(self.rows, marker.domain, (0.0, self.scale))
        self.argument = self._standardised.argument  # for the core: over their scale, with times on [0, 1]

    def process(
        self, mean_splines: Splines, mean: Floats, splines: Splines, eigenpairs: tuple[Floats, Floats], noise: float = 0
    ) -> Process:
        """Return the finished process, from the eigenpairs of the residuals over their `scale`.

        It gets the noise, and the allowance for its errors, that are likeliest for the residuals, so that its bands
        cover. A `noise` above 0, on that same scale, is kept.
        """
        no_uncertainty = np.zeros((splines.size, splines.size))
        process = Process(splines, np.zeros(splines.size), splines, *eigenpairs, no_uncertainty, noise or 1.0)
        if process.rank:
            process = self._calibrated(process, noise)
        return replace(process.finished(centre=0, scale=self.scale), mean_splines=mean_splines, mean=mean)

    def _calibrated(self, process: Process, known_noise: float) -> Process:
        visit_times = self._marker.visit_times
        coarse = Splines.for_times(visit_times, _INTERVALS)
        u = coarse.points_with(process.splines)
        loadings = coarse.fit(u, process.splines.values(u, process.loadings[:, : coarse.size]))
        study = Study(
            visit_times=[visit_times.argument],
            families=[Family().argument()],
            starts_at_zero=[False],
            steps=[0],
            has_real_extremes=[False],
            has_narrow_peaks=[False],
            n_subjects=visit_times.n_subjects,
            n_covariates=0,
            n_changing=0,
            is_periodic=False,
        )
        shard = Shard.of(self._marker.curves.ids.values, self._standardised, self._marker.n_threads)
        calibration = engine.likelihood_calibrate(
            study, shard.start_sums, shard.pass_sums, coarse.knots, loadings, known_noise
        )
        carried = process.splines.fit(u, coarse.values(u, np.eye(coarse.size)))
        covariance = process.eigenfunctions * process.eigenvalues.clip(0) @ process.eigenfunctions.T
        # The mean and the covariance were fitted to the same rows, which hides their errors where the data are few.
        hidden = (_ROWS_SPENT / len(self.rows.value)) ** 2 + (_SUBJECTS_SPENT / visit_times.n_subjects) ** 2
        remainder = calibration["remainder"] + hidden * np.eye(coarse.size)
        uncertainty = carried @ remainder @ carried.T + covariance / visit_times.n_subjects
        return replace(process, uncertainty=uncertainty, noise_variance=calibration["noise_variance"])
