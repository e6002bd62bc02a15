"""Tries to read rows back from every kind of saved result, given only the file."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loeve
from loeve import Curves
from loeve._engine import engine
from loeve._saving.schema import KINDS
from support.saved import SAVED, patients
from support.simulation import GRID, cosine_covariance, simulate_cosines

pytestmark = pytest.mark.filterwarnings("ignore::loeve.DataWarning")
# Of the data's range. So few of the guesses come this near by chance.
EXACT = 1e-12


def read(path):
    """Return a file's arrays, and the numbers in its header."""
    arrays, numbers = dict(np.load(path)), []
    json.loads(arrays.pop("loeve.json").tobytes(), parse_float=lambda text: numbers.append(float(text)))
    return [array.astype(float) for array in arrays.values() if array.size], numbers


def guesses(path):
    """Return each number in the file, and each sum over its weight: that is a row, if the sum has no other."""
    arrays, numbers = read(path)
    found = [np.array(numbers), *(array[array != 0] for array in arrays)]
    for sums in (array.reshape(-1, array.shape[-1]) for array in arrays if array.ndim > 1):
        used = sums[sums[:, 0] > 0]
        found.append((used[:, 1:] / used[:, :1]).ravel())
        # A row that was binned linearly lies in two neighbouring nodes.
        place = np.flatnonzero((sums[:-1, 0] > 0) & np.isclose(sums[:-1, 0] + sums[1:, 0], 1))
        found.append((place % 1001 + sums[place + 1, 0]) / 1000)
    return np.unique(np.concatenate(found)), np.unique([0, *numbers])


def count_found(path, secrets):
    """Return how many secrets are guessed, as they are or after adding any number in the header."""
    found, offsets = guesses(path)
    wanted, tolerance = secrets[:, None] - offsets, EXACT * np.ptp(secrets)
    is_found = np.searchsorted(found, wanted + tolerance) > np.searchsorted(found, wanted - tolerance)
    return np.count_nonzero(is_found.any(axis=1))


def study(n, seed=0):
    """Visits thin out with time, so that late windows hold one row. The domain's ends, 0 and 1, are no secret."""
    rng = np.random.default_rng(seed)
    subject, time = np.arange(n).repeat(6), rng.beta(1, 3, 6 * n)
    value = 10 + rng.normal(size=n)[subject] + 0.3 * rng.normal(size=6 * n)
    value[7] += 30  # so that the fits warn of this row
    return np.char.add("Patient Name ", subject.astype(str)), np.r_[0, time[1:-1], 1], value


def in_blocks(stream, curves, size):
    for start in range(0, len(curves), size):
        block = curves.select(curves.ids[start : start + size])
        stream.update(*list(block.to_dict().values())[1:]) if hasattr(stream, "estimate") else stream.update(block)
    return stream


IDS, TIME, VALUE = study(60)
CURVES, X = Curves(IDS, TIME, VALUE), VALUE.reshape(60, 6)
OUTCOME = np.random.default_rng(1).normal(X[:, 0])
BY_ID = dict(zip(IDS[::6], OUTCOME, strict=True))
FEW_TIMES = Curves.from_grid(X[:, :3], [0, 0.5, 1], ids=IDS[::6])
RESULTS = {
    "fpca": lambda: loeve.fpca(CURVES),
    "fpca.covariates": lambda: loeve.fpca(CURVES, covariates={"age": BY_ID}),
    "fpca.dense": lambda: loeve.fpca(Curves.from_grid(X, range(6), ids=IDS[::6])),
    "fpca.rkhs": lambda: loeve.fpca_rkhs(CURVES),
    "fpca.pace": lambda: loeve.fpca_local_linear(CURVES),
    "bootstrap": lambda: loeve.fpca(CURVES).bootstrap(CURVES, n_resamples=10),
    "multivariate_fpca": lambda: loeve.multivariate_fpca({"a": CURVES, "b": Curves(IDS, TIME, VALUE[::-1])}),
    "multilevel_fpca": lambda: loeve.multilevel_fpca(Curves(IDS, TIME, VALUE, curve=np.arange(360) % 2)),
    "functional_regression": lambda: loeve.functional_regression(CURVES, BY_ID),
    "fpca_sketch": lambda: in_blocks(loeve.FPCASketch((0, 1)), CURVES, 30),
    "fpca_sketch.few_times": lambda: loeve.FPCASketch((0, 1)).update(FEW_TIMES),
    "online_fpca": lambda: in_blocks(loeve.OnlineFPCA((0, 1)), CURVES, 60),
    "online_fpca.one_by_one": lambda: in_blocks(loeve.OnlineFPCA((0, 1)), CURVES.select(CURVES.ids[:9]), 1),
    "online_fpca.few_times": lambda: in_blocks(loeve.OnlineFPCA((0, 1)), FEW_TIMES, 1),
    "online_local_linear": lambda: in_blocks(loeve.OnlineLocalLinear((0, 1)), CURVES, 1),
    "local_linear": lambda: loeve.local_linear(TIME, VALUE, np.linspace(0, 1, 51), robust=False),
    "pls": lambda: loeve.pls(X, OUTCOME),
    "pls.series": lambda: loeve.pls(X, OUTCOME, dependence=loeve.ARIMA(0.5)),
    "quadro": lambda: loeve.quadro(X, np.median(OUTCOME) < OUTCOME),
    "banded_covariance": lambda: loeve.banded_covariance(X),
    "robust_covariance": lambda: loeve.robust_covariance(X),
}


def test_every_kind_is_tried():
    assert {name.split(".")[0] for name in RESULTS} == KINDS.keys()


@pytest.mark.parametrize("name", RESULTS)
def test_no_id_time_or_value_can_be_read(name, tmp_path):
    RESULTS[name]().save(path := tmp_path / "result")
    assert b"Patient Name" not in path.read_bytes()
    assert [count_found(path, secrets) for secrets in (TIME[1:-1], VALUE, OUTCOME)] == [0, 0, 0]


def test_the_same_reading_finds_the_rows_of_an_exact_checkpoint_and_of_an_old_stream(tmp_path):
    RESULTS["fpca_sketch"]().save(path := tmp_path / "exact", exact=True)
    assert min(count_found(path, TIME), count_found(path, VALUE)) > 200
    shutil.unpack_archive(SAVED / "format2.zip", tmp_path)
    _, days, values = patients().to_dict().values()
    assert min(count_found(tmp_path / "online_fpca", secrets) for secrets in (days / 5200, values)) > 0


def test_an_old_sketch_is_pooled_when_it_is_saved_again(tmp_path):
    shutil.unpack_archive(SAVED / "format2.zip", tmp_path)
    loeve.load(tmp_path / "fpca_sketch").save(tmp_path / "again")
    values = patients().to_dict()["albumin"]
    assert count_found(tmp_path / "again", values) < count_found(tmp_path / "fpca_sketch", values) / 4


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (lambda: loeve.FPCASketch((0, 1)).update(Curves(*study(10))), "10 subjects, and needs 50"),
        (lambda: loeve.FPCASketch((0, 1)).update(Curves(np.r_[0, 0:359], TIME, VALUE)), "Fewer than 5"),
        (lambda: loeve.OnlineFPCA((0, 1)).update(Curves(*study(4))), "needs 5 subjects"),
        (lambda: loeve.OnlineLocalLinear((0, 1)).update(TIME[:4], VALUE[:4]), "needs 5 points"),
        (lambda: loeve.OnlineFPCA((0, 1)).update(FEW_TIMES).update(Curves([1], [0.7], [9])), "seen at one of them"),
    ],
)
def test_too_small_a_stream_is_refused(stream, message, tmp_path):
    with pytest.raises(loeve.InputError, match=f"{message}.*exact=True"):
        stream().save(tmp_path / "stream")
    assert not any(tmp_path.iterdir())


def test_each_sum_in_a_saved_sketch_rests_on_five_subjects(tmp_path):
    """A subject is behind the sums that move when its values do. Values do not move the pools."""

    def averages(values):
        loeve.FPCASketch((0, 1)).update(Curves(IDS, TIME, values), n_threads=1).save(tmp_path / "sketch")
        state = loeve.load(tmp_path / "sketch")._state
        weights, totals, _ = state.rows.sums.sum(axis=0).T
        return state.summary.offset + totals[weights > 0] / weights[weights > 0]

    plain = averages(VALUE)
    shares = np.array([averages(VALUE + (id == IDS)) - plain for id in IDS[::6]])
    assert np.count_nonzero(shares > 1e-9, axis=0).min() >= 5
    # No row is in two pools, so a difference of neighbours cancels none: it rests on the subjects of both.
    assert shares.min() > -1e-9 and np.allclose(shares.sum(axis=0), 1)
    assert np.count_nonzero(np.abs(np.diff(shares)) > 1e-9, axis=0).min() >= 5


@given(st.integers(0, 2**32), st.integers(5, 80))
@settings(max_examples=8)
def test_each_pool_of_pairs_holds_five_subjects(seed, n):
    rng, n_nodes = np.random.default_rng(seed), 31
    subject = np.arange(n).repeat(rng.integers(2, 7, n))
    rows = Curves(subject, rng.beta(1, 3, len(subject)), np.ones(len(subject)))._data.rows
    members = {}
    for i in range(n):
        nodes = np.rint(rows.time[rows.subject == i] * (n_nodes - 1)).astype(int)
        for j, k in zip(*np.tril_indices(len(nodes), -1), strict=True):
            members.setdefault((nodes[j], nodes[k]), set()).add(i)
    marks, used = engine.mark_pairs(rows.argument, rng.permutation(n) % 64, n_nodes), sorted(members)
    assert np.flatnonzero(marks).tolist() == [a * (a + 1) // 2 + b for a, b in used]
    pool = engine.pool_nodes(np.array(used, float), np.ones(len(used)), marks[marks != 0], 5)
    sizes = [len(set().union(*(members[used[k]] for k in np.flatnonzero(pool == each)))) for each in set(pool)]
    assert min(sizes) >= 5 and len(sizes) >= n // 10


def test_a_saved_sketchs_error_is_within_5_percent_of_the_unsaved_ones(tmp_path):
    squares = np.zeros(2)
    for seed in range(6):
        sketch = loeve.FPCASketch((0, 1)).update(Curves(*simulate_cosines(300, np.random.default_rng(seed))))
        sketch.save(tmp_path / "sketch")
        fits = loeve.load(tmp_path / "sketch").fit(), sketch.fit()
        squares += [np.mean((fit.covariance(GRID) - cosine_covariance(GRID)) ** 2) for fit in fits]
    assert np.sqrt(squares[0] / squares[1]) < 1.05
