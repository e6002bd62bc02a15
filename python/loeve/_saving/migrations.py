"""Brings the plain form of an older file to the newest format, a step at a time.

A step uses nothing else from the package, so that it keeps its meaning while the package changes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Plain = dict[str, Any]


def migrated(plain: Plain) -> Plain:
    for step in STEPS[plain["version"] - 1 :]:
        plain = step(plain)
    return plain


def _to_format_2(plain: Plain) -> Plain:
    """Format 2 only added fields. Its own first files lack some too, so the next step supplies them."""
    return plain


def _to_format_3(plain: Plain) -> Plain:
    kind = plain["kind"]
    fields = {name.removeprefix("_"): value for name, value in plain["fields"].items()}
    return {"kind": kind, "fields": _KINDS_3.get(kind, dict)(fields)}


_NUMBERS = {"kind": "number", "origin": 0, "zone": ""}
_PLAIN_NOISE = {"noise_profile": None, "level_profile": None, "heavy_tails": False, "most_noise": 0.0}


def _names(names: Plain) -> Plain:
    return {"ids": [names["id"]], "time": names["time"], "value": names["value"]}


def _fpca(fit: Plain) -> Plain:
    options: Plain = {}
    if "trace_share" in fit["details"]:
        options = {"psd": True, "knows_mean": False}
    elif "mean_bandwidth" in fit["details"]:
        options = {"kernel": "epanechnikov", "n_grid": 101, "by_subject": False}
    changed = {"model": _PLAIN_NOISE | fit["model"], "names": _names(fit["names"])}
    return {"effects": None} | fit | changed | {"options": options | fit.get("options", {})}


def _multivariate_fpca(fit: Plain) -> Plain:
    model = _PLAIN_NOISE | fit["model"]
    markers = [
        marker | {"names": _names(marker["names"]), "alone": _PLAIN_NOISE | (marker.get("alone") or model)}
        for marker in fit["markers"]
    ]
    return fit | {"model": model, "markers": markers}


def _functional_regression(fit: Plain) -> Plain:
    kind = "multivariate_fpca" if "_markers" in fit["fpca"] else "fpca"
    return fit | {"fpca": _to_format_3({"kind": kind, "fields": fit["fpca"]})}


def _tally(tally: Plain) -> Plain:
    ids = {"hashes": np.ones(1024), "ceiling": 1.0, "evidence": 0.0}
    survey = tally.get("survey")
    return tally | {"ids": ids, "names": _names(tally["names"]), "survey": survey and _survey(survey)}


def _survey(survey: Plain) -> Plain:
    census, visits, trend = survey["census"], survey["visits"], survey["trend"]
    times = np.r_[census["first"], census["last"]][np.tile(census["counts"], 2) > 0]
    return {
        "is_seen": np.bincount(np.minimum(64 * times, 63).astype(int), minlength=64) > 0,
        "longest_follow_up": float(np.ceil(64 * census["longest_follow_up"])) / 64,
        "n_replicates": census["n_replicates"],
        # Subjects were not counted, so rows and pairs stand in.
        "visits": visits and visits | {"subjects": visits["pairs"][0], "seen": visits["rows"][0]},
        "totals": trend["sums"].sum(axis=1)[[0, 3, 5]],
        "within": survey["within"],
        "trend": trend,
        "omits_rare": False,
    }


def _marks(weights: NDArray[Any], of_one_subject: float) -> NDArray[np.int64]:
    """Subjects were not marked, so each run of nodes that weighs this much counts as another."""
    ends = np.floor(np.cumsum(weights).clip(0) / of_one_subject).astype(np.int64)
    counts = np.diff(ends, prepend=0)
    marks = np.zeros(weights.shape, np.int64)
    for place in range(8):  # which is more than a pool needs
        marks |= np.where(counts > place, np.int64(1) << (ends - place) % 63, 0)
    return marks


def _fpca_sketch(sketch: Plain) -> Plain:
    sums, tally = sketch["sums"], _tally(sketch["sums"]["tally"])
    # Fewer than this many of an average subject's rows, or pairs, lie close together.
    n_visits = max(tally["n_observations"] / max(tally["n_subjects"], 1), 1)
    rows, pairs = (np.pad(sums[name]["sums"], [(0, 1), (0, 0), (0, 0)]) for name in ("rows", "pairs"))
    state = {
        "tally": tally,
        "rows": {"sums": rows},
        "pairs": {"sums": pairs},
        "row_marks": _marks(rows[..., 0].sum(axis=0), n_visits**0.5),
        "pair_marks": _marks(pairs[..., 0].sum(axis=0), n_visits),
        "lags": np.zeros((301, 2)),
        "log_constants": np.zeros(2),
        "n_pooled": 0,
    }
    return {"state": state}


def _opened(regression: Plain, no_rows: Any) -> Plain:
    return {"opening": None if regression["n"] else no_rows, "spread": regression["variance"] ** 0.5}


def _online_fpca(stream: Plain) -> Plain:
    state = stream["state"]
    one, _, _, products, first_squares, second_squares = state["lags"].T
    lags = np.c_[one, (first_squares + second_squares) / 2 - products]
    no_rows = {"offsets": np.zeros(1, np.int64), "time": np.empty(0), "value": np.empty(0)}
    return {"state": state | {"tally": _tally(state["tally"]), "lags": lags} | _opened(state["mean"], no_rows)}


def _online_local_linear(stream: Plain) -> Plain:
    state = stream["state"]
    no_points = np.empty((0, len(state["low"]) + 1))
    return {"state": state | {"axis": _NUMBERS, "n_dropped": 0} | _opened(state["regression"], no_points)}


_KINDS_3: dict[str, Callable[[Plain], Plain]] = {
    "bootstrap": lambda fit: fit | {"names": _names(fit["names"])},
    "fpca": _fpca,
    "fpca_sketch": _fpca_sketch,
    "functional_regression": _functional_regression,
    "local_linear": lambda fit: fit | {"axis": _NUMBERS, "n_dropped": 0},
    "multivariate_fpca": _multivariate_fpca,
    "online_fpca": _online_fpca,
    "online_local_linear": _online_local_linear,
}
STEPS = (_to_format_2, _to_format_3)
