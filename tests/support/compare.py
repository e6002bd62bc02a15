import numpy as np


def assert_close(actual, expected, tolerance=1e-6):
    """Equal to within a share of the largest expected entry."""
    expected = np.asarray(expected)
    assert np.shape(actual) == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=0))


def coverage(band, truth):
    return np.mean((band.lower <= truth) & (truth <= band.upper))
