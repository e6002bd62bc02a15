"""Every estimator that takes Curves, behind the interface of loeve.fpca."""

import numpy as np

import loeve


def _stream(kind):
    def fit(curves, domain=None, **options):
        times = np.sort(curves.to_dict()[curves._data.names.time])
        is_empty = not len(times) or times[0] == times[-1]
        stream = kind(((0, 1) if is_empty else times[[0, -1]]) if domain is None else domain)
        return stream.update(curves).fit(**options)

    fit.__name__ = kind.__name__
    return fit


online, sketch = _stream(loeve.OnlineFPCA), _stream(loeve.FPCASketch)


def regression(curves, domain=None):
    """The outcome has no bearing on the fit to the curves."""
    y = dict(zip(curves.ids.tolist(), np.cos(np.arange(len(curves))), strict=True))
    return loeve.functional_regression(curves, y, domain=domain).fpca


class OneMarker:
    def __init__(self, fit, name):
        self._fit, self._name, self.summary = fit, name, fit.summary
        self.domain, self.noise_variance, self.n_subjects = fit.domain[name], fit.noise_variance[name], fit.n_subjects
        self.notes, self.n_components = fit.notes, fit.n_components
        self._unit = fit.spread[name] * np.sqrt(fit._model.markers[0].domain.length)
        self.eigenvalues = fit.eigenvalues * self._unit**2

    def mean(self, t):
        return self._fit.mean(t, self._name)

    def covariance(self, t):
        return self._fit.covariance(t, t, self._name)

    def eigenfunctions(self, t):
        return self._fit.eigenfunctions(t, self._name) / self._unit

    def scores(self, curves):
        return self._fit.scores({self._name: curves})

    def predict(self, curves, t, **options):
        return self._fit.predict({self._name: curves}, t, **options)[self._name]


def multivariate(curves, **options):
    return OneMarker(loeve.multivariate_fpca({"value": curves}, **options), "value")


LIKELIHOODS = [loeve.fpca, multivariate, regression]
SMOOTHERS = [loeve.fpca_rkhs, loeve.fpca_local_linear]
STREAMS = [online, sketch]
ESTIMATORS = LIKELIHOODS + SMOOTHERS + STREAMS
