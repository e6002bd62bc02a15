"""A stream keeps every block that it is sent, and refuses those that would make it wrong."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import loeve
from loeve import Curves
from support.compare import assert_close
from support.simulation import GRID, simulate_cosines

both_streams = pytest.mark.parametrize("kind", [loeve.OnlineFPCA, loeve.FPCASketch])


def block(number, size=100):
    return simulate_cosines(size, np.random.default_rng(number), None, size * number)


@both_streams
def test_four_threads_lose_no_subject(kind):
    stream, blocks = kind((0, 1)), [Curves(*block(number)) for number in range(16)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(stream.update, blocks))
    fit = stream.fit()
    assert (fit.n_subjects, fit.n_observations) == (1600, sum(each.n_observations for each in blocks))


def test_four_threads_lose_no_point():
    stream, x = loeve.OnlineLocalLinear((0, 1)), np.random.default_rng(0).random((40, 500))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(stream.update, x, x))
    assert repr(stream) == "OnlineLocalLinear(40 blocks, 20000 points)"


@both_streams
@pytest.mark.parametrize("label", [int, "P{}".format, lambda number: ("site", number)])
def test_subjects_who_are_split_or_sent_twice_are_refused(kind, label):
    ids, time, value = block(1)
    curves = Curves([label(number) for number in ids.tolist()], time, value)
    stream = kind((0, 1)).update(curves.between(0, 0.5))
    before = repr(stream)
    for again in (curves.between(0.5, 1), curves.between(0, 0.5)):
        with pytest.raises(loeve.InputError, match="in the stream already") as caught:
            stream.update(again)
        assert (caught.value.option, repr(stream)) == ("check_ids", before)
    assert "200 subjects" in repr(kind((0, 1), check_ids=False).update(curves).update(curves))


def test_ids_that_come_again_as_text_are_seen():
    ids, time, value = block(1)
    with pytest.raises(loeve.InputError, match="in the stream already"):
        loeve.FPCASketch((0, 1)).update(Curves(ids, time, value)).update(Curves(ids.astype(str), time, value))


@both_streams
def test_subjects_who_come_again_one_at_a_time_are_soon_refused(kind):
    stream = kind((0, 1)).update(curves := Curves(*block(1)))
    with pytest.raises(loeve.InputError, match="in the stream already"):
        for id in curves.ids[:10]:
            stream.update(curves.select([id]))


def test_a_sketch_is_not_merged_twice_even_from_its_file(tmp_path):
    sketch, other = (loeve.FPCASketch((0, 1)).update(Curves(*block(number))) for number in (1, 2))
    sketch.save(tmp_path / "sketch")
    saved = loeve.load(tmp_path / "sketch")
    for first, second in ((sketch, sketch), (saved, saved), (saved, sketch), (other.merge(saved), saved)):
        with pytest.raises(loeve.InputError, match="in the stream already"):
            first.merge(second)
    assert other.merge(saved).fit().n_subjects == 200


@both_streams
def test_made_up_ids_are_exempt(kind):
    stream, rng = kind((0, 1)), np.random.default_rng(0)
    for _ in range(3):
        stream.update(Curves.from_grid(rng.normal(size=(20, 8)).cumsum(axis=1), np.linspace(0, 1, 8)))
        stream.update(Curves.from_lists(rng.random((20, 4)), rng.normal(size=(20, 4))))
    assert stream.fit().n_subjects == 120


def test_many_new_subjects_are_never_taken_for_old_ones():
    stream, rng = loeve.FPCASketch((0, 1)), np.random.default_rng(0)
    for number in range(30):
        ids = np.char.add(f"site {number} patient ", np.arange(2000).astype(str)).repeat(2)
        stream.update(Curves(ids, rng.random(4000), rng.normal(size=4000)))
    assert "60000 subjects" in repr(stream)


@both_streams
def test_a_block_of_another_marker_is_refused(kind):
    def named(name, number, scale=1):
        ids, time, value = block(number)
        return Curves.from_frame({"id": ids, "t": time, name: scale * value + scale}, id="id", time="t", value=name)

    stream = kind((0, 1)).update(named("ast", 0))
    with pytest.raises(loeve.InputError, match="are of 'platelet'"):
        stream.update(named("platelet", 1, 100))
    assert stream.update(named("AST", 1)).fit().n_subjects == 200


def test_an_exact_checkpoint_of_any_size_resumes_with_no_bit_changed(tmp_path):
    few, more = Curves(*block(1, 2)), Curves(*block(2))
    for kind in (loeve.OnlineFPCA, loeve.FPCASketch):
        stream = kind((0, 1)).update(few)
        stream.save(tmp_path / "stream", exact=True)
        resumed = loeve.load(tmp_path / "stream").update(more).fit()
        assert_close(resumed.covariance(GRID), stream.update(more).fit().covariance(GRID), 0)
