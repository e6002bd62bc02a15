"""Whatever goes in, a method gives finite numbers or its own error, and leaves its input as it was.

Input with no fault that matters must be answered.
"""

import io
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loeve
from support.compare import assert_close
from support.estimators import ESTIMATORS
from support.saved import ANSWERS, SAVED

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*did not converge")
seeds = st.integers(0, 2**32)
METHODS = {
    "pls": lambda X, y: loeve.pls(X, y).predict(X),
    "dependent pls": lambda X, y: loeve.pls(X, y, dependence="auto", scale=True).predict(X),
    "banded": lambda X, y: loeve.banded_covariance(X).logdet(),
    "quadro": lambda X, y: loeve.quadro(X, np.arange(len(y)) % 2).decision_function(X),
    "robust": lambda X, y: loeve.robust_covariance(X).covariance,
    "local": lambda X, y: loeve.local_linear(np.asarray(X)[:, :2], y, np.asarray(X)[:2, :2]).sd,
}


def spoil(values, rng):
    """Return the values with a few faults, of kinds that users bring."""
    values = values * 10.0 ** rng.choice([-150, -30, 0, 0, 0, 0, 30, 150]) + rng.choice([0, 0, 0, 1e9])
    for fault in rng.integers(0, 12, 2) if values.size else ():
        if fault < 3:
            values.flat[rng.integers(values.size)] = (np.nan, np.inf, 1e12)[fault]
        elif fault == 3:
            values[..., 0] = values[..., -1]
        elif fault == 4:
            values[..., : values.shape[-1] // 2 + 1] = 0
        elif fault == 5:
            values = np.sign(values)
    return values


def is_answered(call):
    """Return whether the call gave finite numbers. The only other way out is an error of loeve's own."""
    try:
        assert all(np.isfinite(answer).all() for answer in call())
    except loeve.LoeveError as error:
        assert str(error).endswith((".", "?"))
        return False
    return True


def is_usable(values):
    """Whether no method has a reason to refuse them."""
    columns = np.reshape(values, (len(values), -1)).T
    is_moderate = 1e-40 < np.abs(values).max() < 1e40 and np.abs(values).max() < 1e6 * np.median(np.abs(values))
    return bool(is_moderate) and all(len(set(column)) == len(column) for column in columns)


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_matrices(method):
    n_usable = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        n, p = rng.choice([0, 1, 2, 3, 7, 12, 40, 40, 40, 40]), rng.choice([0, 1, 2, 5, 5, 30])
        X, y = spoil(rng.normal(size=(n, p)), rng), spoil(rng.normal(size=n), rng)
        X.flags.writeable = y.flags.writeable = False
        must_answer = n == 40 and p > 0 and is_usable(X) and is_usable(y) and len(np.unique(X, axis=1).T) == p
        assert is_answered(lambda X=X, y=y: [method(X, y)]) or not must_answer, seed
        n_usable += must_answer
    assert n_usable >= 3


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda x: x.astype(">i2"),
        lambda x: pd.DataFrame(x).convert_dtypes(),
        lambda x: pd.DataFrame(x).convert_dtypes(dtype_backend="pyarrow"),
        pl.DataFrame,
    ],
)
def test_matrices_of_any_kind(method, convert):
    rng = np.random.default_rng(0)
    X, y = rng.integers(-50, 50, (40, 4)) * 1.0, rng.normal(size=40)
    assert_close(method(convert(X), pd.Series(y)), method(X, y))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_curves(estimator):
    def answers(*columns):
        fit = estimator(curves := loeve.Curves(*columns))
        return fit.predict(curves, fit.domain).upper, fit.scores(curves).covariance

    n_usable = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        n, n_subjects, n_times = (
            rng.choice([1, 4, 15, 60, 200, 200]),
            rng.choice([2, 6, 30, 30]),
            rng.choice([2, 4, 9, 10**6]),
        )
        ids, time = rng.integers(0, n_subjects, n), rng.integers(0, n_times, n) * 1.0
        is_time_spoiled = rng.random() < 0.3
        columns = ids, spoil(time, rng) if is_time_spoiled else time, spoil(rng.normal(size=n) + ids, rng)
        must_answer = (n, n_subjects) == (200, 30) and not is_time_spoiled and is_usable(columns[2])
        assert is_answered(lambda columns=columns: answers(*columns)) or not must_answer, seed
        n_usable += must_answer
    assert n_usable >= 3


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for archive in SAVED.glob("*.zip"):
        shutil.unpack_archive(archive, folder)
    return folder


@pytest.mark.parametrize("name", sorted(set(ANSWERS) - {"fpca_sketch"}))
@given(seed=seeds)
@settings(max_examples=30)
def test_a_damaged_file_is_refused_or_whole(samples, name, seed):
    rng, data = np.random.default_rng(seed), bytearray((samples / name).read_bytes())
    data[rng.integers(len(data))] ^= 1 << rng.integers(8)
    (samples / "damaged").write_bytes(data)
    try:
        back = loeve.load(samples / "damaged")
    except ValueError as error:
        assert "damaged" in str(error) or "not saved by loeve" in str(error)
    else:
        assert np.array_equal(ANSWERS[name](back), ANSWERS[name](loeve.load(samples / name)))


@pytest.mark.parametrize("header", [[], {}, {"version": "1"}, {"version": 1, "kind": "fpca", "fields": {"method": 3}}])
def test_a_file_with_a_strange_header(header, tmp_path):
    np.save(member := io.BytesIO(), np.frombuffer(json.dumps(header).encode(), np.uint8))
    with zipfile.ZipFile(tmp_path / "fit", "w") as archive:
        archive.writestr("loeve.json.npy", member.getvalue())
    with pytest.raises(ValueError, match="damaged"):
        loeve.load(tmp_path / "fit")
