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
    fields = {name.removeprefix("_"): _with_new_defaults(value) for name, value in plain["fields"].items()}
    return {"kind": kind, "fields": _KINDS_3.get(kind, dict)(fields)}


def _with_new_defaults(value: Any) -> Any:
    """For covariates and domains, wherever they are."""
    if isinstance(value, list):
        return [_with_new_defaults(item) for item in value]
    if not isinstance(value, dict):
        return value
    record = {name: _with_new_defaults(item) for name, item in value.items()}
    if record.keys() == {"name", "levels"}:
        return record | {"changes": False}
    return record | {"outer": [], "is_periodic": False} if record.keys() == {"axis", "start", "end"} else record


_NUMBERS = {"kind": "number", "origin": 0, "zone": ""}
_PLAIN_NOISE: Plain = {"noise_profile": None, "level_profile": None, "heavy_tails": False, "most_noise": 0.0}
_PLAIN_NOISE |= {"residual": None, "leniency": {"least_variance": 0.0, "own_weight": 0.0}, "volatility": 0.0}
_PLAIN_NOISE |= {"caution": {"longest_lag": 1.0, "variance_factor": 1.0, "noise_share": 0.0}}
_GAUSSIAN: Plain = {"name": "gaussian", "has_sizes": False, "lowest": None, "highest": None}
_GAUSSIAN |= {"levels": np.empty(0), "labels": [], "thresholds": np.empty(0)}
_PLAIN_NOISE |= {"family": _GAUSSIAN, "skew_factor": None, "dispersion_profile": None}
_NO_FINDINGS: Plain = {"drops_copies": False, "codes": np.empty(0), "drops_stuck_runs": False, "limits": []}
_NO_FINDINGS |= {"counts": np.zeros((7, 2), np.int64)}


def _names(names: Plain) -> Plain:
    return {"ids": [names["id"]], "time": names["time"], "value": names["value"], "qualifiers": {}}


def _renamed(record: Plain, **new_names: str) -> Plain:
    return {new_names.get(name, name): value for name, value in record.items()}


def _only(record: Plain, names: str) -> Plain:
    return {name: record[name] for name in names.split()}


_REPORT = "n_components converged n_iterations tuning notes n_subjects"
_DESCRIPTION = "domain n_subjects n_observations n_dropped"


def _fpca(fit: Plain) -> Plain:
    effects = fit.get("effects")
    marker = _only(fit, _DESCRIPTION) | {
        "name": fit["names"]["value"],
        "names": _names(fit["names"]),
        "process": _PLAIN_NOISE | fit["model"],
        "effects": effects and _only(effects, "covariates centre coefficients tests"),
        "errors": effects and _errors(effects),
        "unit": 1.0,
        "screening": _NO_FINDINGS if _estimator(fit)["kind"] == "likelihood" else None,
        "alone": None,
    }
    model = {"markers": [marker], "is_joint": False}
    return _only(fit, f"method details {_REPORT}") | {"model": model, "estimator": _estimator(fit)}


def _errors(effects: Plain) -> Plain:
    """Only each effect's own were kept."""
    blocks = np.pad(effects["covariances"], [(1, 0), (0, 0), (0, 0)])
    covariance = np.einsum("ab,aij->aibj", np.eye(len(blocks)), blocks)
    return {"covariance": covariance, "df": np.full(len(blocks), float(effects["freedom"])), "is_whole": False}


def _estimator(fit: Plain) -> Plain:
    """It was not saved, but the details show it."""
    details = fit["details"]
    options = {"psd": True, "knows_mean": False, "mean_penalty": None}
    options |= {"kernel": "epanechnikov", "n_grid": 101, "by_subject": False} | fit.get("options", {})
    if "strength" in details:
        fields = _only(details, "trace_share strength") | _only(options, "psd knows_mean mean_penalty")
        return {"kind": "rkhs", "fields": fields}
    if "mean_bandwidth" in details:
        smoothing = _only(details, "mean_bandwidth covariance_bandwidth") | _only(options, "kernel n_grid")
        smoothing |= {"undersmooths": False, "may_widen": True}
        return {"kind": "pace", "fields": {"options": smoothing, "by_subject": options["by_subject"], "binned": None}}
    if fit["method"] == "moments at the few visit times":
        return {"kind": "plain_moments", "fields": {}}
    return {"kind": "likelihood", "fields": {"robust": None, "is_weighted": False}}


def _multivariate_fpca(fit: Plain) -> Plain:
    """The markers lay end to end on [0, 1], each over its spread."""
    markers = []
    for place, marker in enumerate(fit["markers"]):
        unit = marker["spread"]
        alone = marker.get("alone") and _scaled(_PLAIN_NOISE | marker["alone"], unit)
        process = _PLAIN_NOISE | _stretch(fit["model"], place, len(fit["markers"]), unit)
        if alone:
            process |= _only(alone, "level_profile heavy_tails most_noise")
        own = {"names": _names(marker["names"]), "process": process, "effects": None, "unit": unit, "alone": alone}
        markers.append(_only(marker, f"name {_DESCRIPTION}") | own | {"screening": _NO_FINDINGS, "errors": None})
    return _only(fit, _REPORT) | {
        "method": "penalised likelihood",
        "details": {},
        "model": {"markers": markers, "is_joint": True},
        "estimator": {"kind": "likelihood", "fields": {"robust": None, "is_weighted": False}},
    }


def _stretch(joined: Plain, place: int, n_markers: int, unit: float) -> Plain:
    """Return one marker's part of a joined process, on all of [0, 1] and in its own unit."""
    splines, own = _splines_of(joined["splines"], place, n_markers)
    noise_splines, of_noise = _splines_of(joined["noise_profile"]["splines"], place, n_markers)
    logs = joined["noise_profile"]["logs"][of_noise]
    return {
        "mean_splines": splines,
        "mean": unit * joined["mean"][own],
        "splines": splines,
        "eigenvalues": joined["eigenvalues"],
        "eigenfunctions": unit * joined["eigenfunctions"][own],
        "uncertainty": unit**2 * joined["uncertainty"][own, own],
        "noise_variance": float(unit**2 * joined["noise_variance"] * np.exp(logs.mean())),
        "noise_profile": {"splines": noise_splines, "logs": logs - logs.mean()},
    }


def _splines_of(joined: Plain, place: int, n_markers: int) -> tuple[Plain, slice]:
    """Return one marker's splines, and where its coefficients are."""
    knots = joined["knots"]
    start, end = np.searchsorted(knots, np.array([place, place + 1]) / n_markers)
    own = (knots[start:end] - knots[start]) * n_markers
    return {"knots": np.r_[own, np.ones(joined["degree"] + 1)], "degree": joined["degree"]}, slice(start, end)


def _scaled(process: Plain, unit: float) -> Plain:
    by_level = process["level_profile"]
    variances = {
        name: unit**2 * process[name] for name in ("eigenvalues", "uncertainty", "noise_variance", "most_noise")
    }
    by_level = by_level and by_level | {"levels": unit * by_level["levels"]}
    return process | variances | {"mean": unit * process["mean"], "level_profile": by_level}


def _bootstrap(bootstrap: Plain) -> Plain:
    marker = _only(bootstrap, "domain mean_splines splines means eigenfunctions")
    marker |= {"name": bootstrap["names"]["value"], "names": _names(bootstrap["names"])}
    marker |= {"family": _GAUSSIAN, "expected": None, "effects": np.empty(0), "variances": np.empty(0)}
    length = bootstrap["domain"]["end"] - bootstrap["domain"]["start"]
    return _only(bootstrap, "level n_subjects eigenvalues") | {
        "markers": [marker],
        "is_joint": False,
        "measure": length,
        "fit": None,
    }


def _functional_regression(fit: Plain) -> Plain:
    from scipy.special import stdtr

    for own in fit["coefficients"].values():
        own["p_value"] = float(2 * stdtr(fit["freedom"], -abs(own["value"]) / max(own["sd"], 1e-200)))
    kind = "multivariate_fpca" if "_markers" in fit["fpca"] else "fpca"
    fit = _renamed(fit, freedom="df") | {"family": _GAUSSIAN, "test": None}
    return fit | {"fpca": _to_format_3({"kind": kind, "fields": fit["fpca"]})}


def _tally(tally: Plain) -> Plain:
    ids = {"hashes": np.ones(1024), "ceiling": 1.0, "evidence": 0.0}
    survey = tally.get("survey")
    summary = tally | {"ids": ids, "names": _names(tally["names"]), "survey": survey and _survey(survey)}
    summary |= {"screening": _NO_FINDINGS, "warns": True}
    summary |= {"visit_bias": {"scores": np.zeros((2, 3)), "lags": np.zeros(4)}}
    return _renamed(summary, survey="design_summary")


def _survey(survey: Plain) -> Plain:
    census = survey["census"]
    visits = survey["visits"]
    trend = survey["trend"]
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
    sums = sketch["sums"]
    tally = _tally(sketch["sums"]["tally"])
    # Fewer than this many of an average subject's rows, or pairs, lie close together.
    n_visits = max(tally["n_observations"] / max(tally["n_subjects"], 1), 1)
    rows, pairs = (np.pad(sums[name]["sums"], [(0, 1), (0, 0), (0, 0)]) for name in ("rows", "pairs"))
    state = {
        "summary": tally,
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
    return {"opening": None if regression["n"] else no_rows, "sd": regression["variance"] ** 0.5}


def _online_fpca(stream: Plain) -> Plain:
    state = stream["state"]
    one, _, _, products, first_squares, second_squares = state["lags"].T
    lags = np.c_[one, (first_squares + second_squares) / 2 - products]
    no_rows = {"offsets": np.zeros(1, np.int64), "time": np.empty(0), "value": np.empty(0)}
    state = state | {"tally": _tally(state["tally"]), "lags": lags} | _opened(state["mean"], no_rows)
    return {"state": _renamed(state, tally="summary")}


def _online_local_linear(stream: Plain) -> Plain:
    state = stream["state"]
    no_points = np.empty((0, len(state["low"]) + 1))
    return {"state": state | {"axis": _NUMBERS, "n_dropped": 0} | _opened(state["regression"], no_points)}


_KINDS_3: dict[str, Callable[[Plain], Plain]] = {
    "bootstrap": _bootstrap,
    "fpca": _fpca,
    "fpca_sketch": _fpca_sketch,
    "functional_regression": _functional_regression,
    "local_linear": lambda fit: fit | {"axis": _NUMBERS, "n_dropped": 0},
    "multivariate_fpca": _multivariate_fpca,
    "online_fpca": _online_fpca,
    "online_local_linear": _online_local_linear,
}
STEPS = (_to_format_2, _to_format_3)
