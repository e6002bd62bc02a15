import subprocess
import sys
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loeve
from loeve._data.ids import stable_hashes
from loeve._engine import engine
from loeve._streams.recursion import match
from loeve._streams.sketch_sums import folds_by_hash
from support import local_twin
from support.compare import assert_close
from support.simulation import GRID, cosine_covariance, cosine_mean, simulate_cosines


def blocks(count, size=20, m=None, seed=0):
    rng = np.random.default_rng(seed)
    return [simulate_cosines(size, rng, m, size * k) for k in range(count)]


def feed(stream, columns):
    for block in columns:
        stream.update(*block[1:]) if isinstance(stream, loeve.OnlineLocalLinear) else stream.update(
            loeve.Curves(*block)
        )
    return stream


def answer(stream):
    return stream.estimate().upper if isinstance(stream, loeve.OnlineLocalLinear) else stream.fit().raw_covariance(GRID)


STREAMS = [loeve.OnlineLocalLinear, loeve.OnlineFPCA, loeve.FPCASketch]


@pytest.mark.parametrize("kind", STREAMS)
def test_saving_and_resuming_changes_no_bit_and_the_state_does_not_grow(kind, tmp_path):
    data = blocks(12)
    exact = kind is loeve.FPCASketch
    feed(kind((0, 1)), data[:5]).save(tmp_path / "early", exact=exact)
    resumed = feed(loeve.load(tmp_path / "early"), data[5:])
    assert np.array_equal(answer(resumed), answer(feed(kind((0, 1)), data)))
    resumed.save(tmp_path / "late", exact=exact)
    assert (tmp_path / "late").stat().st_size == pytest.approx((tmp_path / "early").stat().st_size, abs=200)


@pytest.mark.parametrize("kind", STREAMS)
def test_a_refused_or_interrupted_block_changes_nothing(kind, monkeypatch):
    data = blocks(4)
    stream, (ids, time, value) = feed(kind((0, 1)), data[:3]), data[3]
    for block, message in [((ids, time + 0.5, value), "outside the domain"), ((ids, time, value * 1e200), "too large")]:
        with pytest.raises(ValueError, match=message):
            feed(stream, [block])

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(engine, "solve_local" if kind is loeve.OnlineLocalLinear else "bin_pairs", interrupt)
        with pytest.raises(KeyboardInterrupt):
            feed(stream, data[3:])
    assert np.array_equal(answer(feed(stream, [([], [], []), data[3]])), answer(feed(kind((0, 1)), data)))


@pytest.mark.parametrize("kind", STREAMS)
def test_an_offset_of_1e9_changes_only_the_mean(kind):
    data = [(ids, time, np.rint(1024 * value) / 1024) for ids, time, value in blocks(8)]
    shifted = answer(feed(kind((0, 1)), [(ids, time, value + 1e9) for ids, time, value in data]))
    assert_close(shifted - 1e9 * (kind is loeve.OnlineLocalLinear), answer(feed(kind((0, 1)), data)))


@pytest.mark.parametrize("kind", STREAMS)
def test_an_empty_stream_says_so(kind):
    with pytest.raises(ValueError, match="no data yet|0 subjects"):
        answer(kind((0, 1)))


@pytest.mark.parametrize("kind", STREAMS[1:])
@pytest.mark.parametrize("m", [None, 30])
def test_the_streams_find_the_truth(kind, m):
    fit = feed(kind((0, 1)), blocks(50, m=m)).fit()
    assert np.mean((fit.mean(GRID) - cosine_mean(GRID)) ** 2) < 0.006
    assert np.mean((fit.covariance(GRID) - cosine_covariance(GRID)) ** 2) < 0.008
    assert fit.noise_variance == pytest.approx(0.25, rel=0.1)


@pytest.mark.parametrize("kind", STREAMS[1:])
def test_dates_and_a_stretch_without_data(kind):
    start = np.datetime64("2024-01-01")
    data = [(ids, start + (200 * time).astype(int), value) for ids, time, value in blocks(10)]
    fit = feed(kind(("2023-12-01", "2024-12-31")), data).fit()
    assert fit.mean("2024-02-20")[0] == pytest.approx(2, abs=0.3)
    assert np.abs(fit.mean(start + np.arange(365))).max() < 3
    assert np.abs(fit.covariance(start + np.arange(365))).max() < 5


@pytest.mark.parametrize(
    ("d", "bounds"), [(1, [0.9417, 0.9644, 0.9819, 0.9909]), (2, [0.9248, 0.9536, 0.9763, 0.9880])]
)
def test_the_efficiency_reaches_the_papers_bound(d, bounds):
    for count, bound in zip([3, 5, 10, 20], bounds, strict=True):
        means = np.zeros((count, 3))
        for block in range(1, 1001):
            width = block ** (-1 / (d + 4))
            candidates, old = match(means[:, 0], width, 1 / (d + 4))
            means = means[old] + (candidates[:, None] ** [1, 2, -d] - means[old]) / block
        efficiency = (d + 4) / (d * (means[0, 1] / width**2) ** 2 + 4 * means[0, 2] * width**d)
        assert loeve.online_efficiency_bound(count, d) == pytest.approx(bound, abs=1e-4)
        assert bound - 0.015 < efficiency < 1


def test_with_one_candidate_each_block_keeps_its_own_bandwidth():
    stream, at, gram, moment = loeve.OnlineLocalLinear((0, 1), n_candidates=1), np.linspace(0, 1, 101), 0, 0
    for _, x, y in blocks(5):
        sums = loeve.core.kernel_sums(x, y, at, stream.update(x, y).estimate().bandwidth)
        gram, moment = gram + sums.gram, moment + sums.moment
    assert_close(stream.estimate().value, np.linalg.solve(gram, moment[..., None])[:, 0, 0], 1e-10)


def test_the_online_fit_equals_one_on_the_twins_sums(monkeypatch):
    expected = answer(feed(loeve.OnlineFPCA((0, 1)), blocks(5)))
    for name in local_twin.KERNELS:
        monkeypatch.setattr(engine, name, getattr(local_twin, name))
    assert_close(answer(feed(loeve.OnlineFPCA((0, 1)), blocks(5))), expected)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_online_regression_nears_the_best_bandwidth_and_covers(d):
    rng, stream = np.random.default_rng(0), loeve.OnlineLocalLinear([(0, 2)] * d)
    for _ in range(30):
        x = rng.uniform(0, 2, (200, d))
        stream.update(x, np.sum(x**2, axis=1) + 0.5 * rng.normal(size=200))
    at = rng.uniform(0.4, 1.6, (200, d))
    estimate, truth = stream.estimate(at), np.sum(at**2, axis=1)
    best = 2 * (d * 0.6**d * 0.25 / (0.04 * (8 * d) ** 2 * 6000)) ** (1 / (d + 4))
    assert estimate.bandwidth == pytest.approx(best, rel=0.2)
    assert np.mean((estimate.lower < truth) & (truth < estimate.upper)) > 0.85


def test_online_intervals_have_the_size_of_the_errors():
    t, errors = np.array([0.2, 0.5, 0.7]), []
    for seed in range(25):
        stream = feed(loeve.OnlineFPCA((0, 1), n_candidates=3), blocks(4, 100, seed=seed))
        bands = (stream.mean_interval(t), cosine_mean(t)), (stream.covariance_interval(t), cosine_covariance(t))
        errors.append([np.mean(((band.lower / 2 + band.upper / 2 - truth) / band.sd) ** 2) for band, truth in bands])
    assert np.sqrt(np.mean(errors, axis=0)) == pytest.approx(1, abs=0.25)


@pytest.fixture(scope="module")
def shards():
    data = [(ids, time, value + k) for k, (ids, time, value) in enumerate(blocks(4, 60))]
    whole = loeve.FPCASketch((0, 1)).update(loeve.Curves(*map(np.concatenate, zip(*data, strict=True))))
    return [feed(loeve.FPCASketch((0, 1)), [block]) for block in data] + [loeve.FPCASketch((0, 1))], whole.fit()


@given(order=st.permutations(range(5)))
def test_merged_shards_equal_one_pass(shards, order):
    merged, whole = reduce(loeve.FPCASketch.merge, [shards[0][k] for k in order]).fit(), shards[1]
    assert (merged.n_subjects, merged.details) == (240, pytest.approx(whole.details, rel=1e-11))
    assert_close(merged.mean(GRID), whole.mean(GRID), 1e-12)
    assert_close(merged.raw_covariance(GRID), whole.raw_covariance(GRID), 1e-12)
    assert_close(merged.noise_variance, whole.noise_variance, 1e-12)


def test_a_sketch_is_close_to_the_exact_fit():
    curves, widths = loeve.Curves(*blocks(1, 1000)[0]), {"mean_bandwidth": 0.1, "covariance_bandwidth": 0.1}
    fit, exact = (
        loeve.FPCASketch((0, 1)).update(curves).fit(**widths),
        loeve.fpca_local_linear(curves, domain=(0, 1), **widths),
    )
    assert_close(fit.mean(GRID), exact.mean(GRID), 2e-3)
    assert_close(fit.raw_covariance(GRID), exact.raw_covariance(GRID), 5e-3)
    assert_close(fit.noise_variance, exact.noise_variance, 5e-3)


def test_sketches_that_cannot_merge_say_why():
    def sketch(name):
        table = {"id": [1, 1], "t": [0, 1], name: [2, 3]}
        return loeve.FPCASketch((0, 1)).update(loeve.Curves.from_frame(table, id="id", time="t", value=name))

    with pytest.raises(ValueError, match="domains differ.*0 to 1 and 0 to 2"):
        sketch("a").merge(loeve.FPCASketch((0, 2)))
    with pytest.raises(ValueError, match="different measures: 'a' and 'b'"):
        sketch("a").merge(sketch("b"))
    with pytest.raises(TypeError, match="not with a OnlineFPCA"):
        sketch("a").merge(loeve.OnlineFPCA((0, 1)))


def test_folds_are_even_and_the_same_in_every_process():
    def folds(ids):
        return folds_by_hash(stable_hashes(np.array(ids)))

    script = "import numpy as np; from loeve._data.ids import stable_hashes as f; print(f(np.array(list('abcdefgh'))))"
    elsewhere = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    assert elsewhere == str(stable_hashes(np.array(list("abcdefgh"))))
    assert np.array_equal(folds(np.arange(-5, 50)), folds(np.arange(-5.0, 50)))
    assert np.bincount(folds(5 * np.arange(1000))).min() > 180


def test_intervals_stay_near_the_estimate_in_a_domain_that_is_too_wide():
    estimate = feed(loeve.OnlineLocalLinear((0, 50)), blocks(10)).estimate([0.25])
    assert abs(estimate.lower[0] - estimate.value[0]) < 4 * estimate.sd[0] < 1


def test_a_subject_who_holds_most_pairs_gets_a_warning():
    with pytest.warns(UserWarning, match="Subject 'long' holds most"):
        feed(loeve.FPCASketch((0, 1)), [*blocks(2), (["long"] * 100, GRID, GRID)])
