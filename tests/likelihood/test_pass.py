"""The filters and sums of one pass, against dense algebra."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag

from loeve._data.storage import Rows
from loeve._engine import engine
from loeve._model.family import Family
from support import likelihood_twin as twin
from support.compare import assert_close

GAUSSIAN = {"threshold": np.inf, "levels": np.empty(0), "logs": np.empty(0), "least_variance": 0, "own_weight": 0}


def random_markov(rng, starts_at_zero):
    variances = rng.uniform(0.1, 1, 6) * (rng.random(6) < 0.8)
    return {"ranges": 10 ** rng.uniform(-2, 0, 6), "variances": variances, "starts_at_zero": starts_at_zero}


def random_marker(rng, q, n_known, rank, starts_at_zero):
    return {
        "knots": np.r_[0, 0, 0, np.linspace(0, 1, q - 2), 1, 1, 1],
        "mean": rng.normal(size=(q, n_known)),
        "factor": rng.normal(size=(q, rank)),
        "markov": random_markov(rng, starts_at_zero),
        "noise_knots": np.r_[0, np.linspace(0, 1, 6), 1],
        "log_noise": rng.normal(size=6),
        "tails": GAUSSIAN,
        "family": Family().argument(),
        "functions": rng.normal(size=(q, 5)),
        "n_detail_levels": 0,
    }


@given(
    seed=st.integers(0, 2**32),
    rank=st.integers(1, 10),
    n_known=st.integers(1, 3),
    n_coarse=st.integers(0, 4),
    most_visits=st.lists(st.sampled_from([1, 4, 9, 40]), min_size=1, max_size=3),
    starts_at_zero=st.booleans(),
    share_times=st.booleans(),
)
@settings(max_examples=40)
def test_one_pass_equals_the_twins(seed, rank, n_known, n_coarse, most_visits, starts_at_zero, share_times):
    rng, n = np.random.default_rng(seed), 29
    markers, rows = [], []
    for place, most in enumerate(most_visits):
        counts = np.full(n, most) if share_times else rng.integers(place == 0, most + 1, n)
        # Rounding makes replicates.
        time = np.tile(rng.random(most), n) if share_times else rng.uniform(0.01, 1, counts.sum()).round(2)
        rows.append(Rows.group(np.repeat(np.arange(n), counts), n, time, rng.normal(size=len(time)))[0])
        markers.append(random_marker(rng, 9 + 5 * place, n_known, rank, starts_at_zero))
    model, known = (
        {"markers": markers, "n_coarse": n_coarse, "included_share": 1, "sampled_share": 1},
        np.c_[np.ones(n), rng.normal(size=(n, n_known - 1))],
    )

    sums = engine.likelihood_sums(
        ([own.with_columns(own.argument) for own in rows], known[:, 1:], np.empty(0)), model, 1
    )
    sums["filtered"] = block_diag(*(own["filtered"] for own in sums["markers"]))
    subjects = [[own.of(np.array([i])) for own in rows] for i in range(n)]
    each = [
        twin.one_subject(model, [own.time for own in subject], [own.value for own in subject], x)
        for subject, x in zip(subjects, known, strict=True)
    ]
    for name in set(each[0]) - ({"known_information"} if n_known == 1 else set()):
        found, expected = sums[name], sum(own[name] for own in each)
        if np.ndim(found) == 2 and name != "known_score":
            found, expected = np.tril(found), np.tril(expected)
        assert_close(found, expected, 1e-9)


@pytest.mark.parametrize("starts_at_zero", [False, True])
def test_the_residual_process_its_projection_and_its_paths(starts_at_zero):
    rng, t = np.random.default_rng(0), (np.arange(1500) + 0.5) / 1500
    markov, knots = random_markov(rng, starts_at_zero), np.r_[0, 0, 0, np.linspace(0, 1, 12) ** 1.5, 1, 1, 1]
    covariance = np.tensordot(markov["variances"], twin.correlations(markov, t, t), 1)
    assert_close(engine.markov_covariance(markov, t, t), covariance, 1e-12)
    projection = np.linalg.pinv(twin.splines(knots, 3, t))
    assert_close(engine.markov_projected(markov, (knots, 3)), projection @ covariance @ projection.T, 0.01)
    root = engine.markov_paths(markov, t[::50], np.eye(11 * 30))
    assert_close(root.T @ root, covariance[::50, ::50], 1e-9)
