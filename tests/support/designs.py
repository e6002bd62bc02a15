"""Long tables with a dose that changes, with sampling weights, and with a daily rhythm."""

import numpy as np
import pandas as pd

HOURS = np.arange(0.25, 24, 0.5)


def _visits(rng, n, m):
    return np.arange(n).repeat(m), rng.random(n * m)


def dose_effect(t):
    return 1 + t


def dosed(n, m, seed=0, size=1):
    """Doses differ both between and within subjects, and so do the responses to them."""
    rng = np.random.default_rng([22, seed])
    id, t = _visits(rng, n, m)
    dose = 0.7 * rng.normal(size=n)[id] + 0.7 * rng.normal(size=n * m)
    own = rng.normal(size=(n, 3))[id]
    value = np.sin(3 * t) + own[:, 0] + own[:, 1] * np.cos(4 * t) + (size * dose_effect(t) + 0.1 * own[:, 2]) * dose
    columns = {"id": id, "time": t, "value": value + 0.5 * (id % 2) + 0.5 * rng.normal(size=n * m)}
    return pd.DataFrame(columns | {"dose": dose, "arm": id % 2})


def surveyed(n, seed=0):
    """The population's mean is sin(3 t). Its lower half was sampled a fifth as often as its upper one."""
    rng = np.random.default_rng([23, seed])
    id, t = _visits(rng, n, 5)
    is_low = rng.random(n) < 1 / 6
    level = np.abs(rng.normal(size=n)) * np.where(is_low, -1, 1)
    value = np.sin(3 * t) + level[id] + rng.normal(size=n)[id] * (t - 0.5) + 0.4 * rng.normal(size=len(t))
    return pd.DataFrame({"id": id, "time": t, "value": value, "weight": np.where(is_low, 5, 1)[id]})


def daily(n, m, is_hourly, seed=0):
    """Return visits over three days, and each subject's true curve at the `HOURS`."""
    rng = np.random.default_rng([24, seed])
    id, u = _visits(rng, n, m)
    t = np.floor(72 * u) if is_hourly else 72 * u
    scores = rng.normal(size=(n, 3))

    def curve(scores, t):
        angle = np.pi * t / 12
        return (
            np.exp(np.cos(angle))
            - 1
            + scores[..., 0]
            + scores[..., 1] * np.sin(angle)
            + scores[..., 2] * np.cos(2 * angle) / 2
        )

    value = curve(scores[id], t) + 0.3 * rng.normal(size=len(t))
    return pd.DataFrame({"id": id, "time": t, "value": value}), curve(scores[:, None], HOURS)
