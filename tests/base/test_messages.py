import datetime as dt
import pickle

import numpy as np
import pytest

import loeve
from loeve import Curves
from loeve._base.messages import Dialect
from loeve._r.dialect import condition_of


def raised(call):
    with pytest.raises(loeve.LoeveError) as caught:
        call()
    return caught.value


TABLE = {"id": [1, 1, 2], "day": [0, 1, 2], "y": ["1", "2", "None in row 2, True"]}


@pytest.mark.parametrize(
    ("call", "builtin", "fields"),
    [
        (lambda: Curves.from_frame(TABLE, id="id", time="day", value="y"), ValueError, (2, "y", None)),
        (lambda: Curves.from_frame(TABLE, id="id", time="days", value="y"), ValueError, (None, "days", None)),
        (lambda: Curves.from_grid(np.array([[1, 2], [3, np.inf]]), [0, 1]), ValueError, (1, 1, None)),
        (lambda: loeve.pls([[1, 2], [np.nan, 3]], [1, 2]), ValueError, (1, 0, None)),
        (lambda: loeve.OnlineFPCA((0, 1), n_candidates=0), ValueError, (None, None, "n_candidates")),
        (lambda: loeve.OnlineFPCA((0, 1), design="thin"), ValueError, (None, None, "design")),
        (lambda: loeve.FPCASketch((0, 1), check_ids="no"), TypeError, (None, None, "check_ids")),
    ],
)
def test_an_error_has_its_row_column_and_option_in_any_process(call, builtin, fields):
    error = raised(call)
    for each in (error, pickle.loads(pickle.dumps(error))):
        assert isinstance(each, builtin)
        assert (each.row, each.column, each.option, str(each)) == (*fields, str(error))


def test_r_counts_from_one_and_leaves_the_users_text_alone():
    condition = condition_of(raised(lambda: Curves.from_frame(TABLE, id="id", time="day", value="y")))
    assert "has 'None in row 2, True' in row 3," in condition["message"]
    assert (condition["row"], condition["column"]) == (3, "y")


def test_a_warning_has_its_option(sample):
    with pytest.warns(loeve.DataWarning) as caught:
        loeve.fpca(Curves(sample.id, sample.time, np.r_[999, sample.value[1:]]))
    assert isinstance(caught[0].message, UserWarning) and caught[0].message.option == "robust"
    assert issubclass(loeve.ConvergenceWarning, RuntimeWarning)


@pytest.mark.parametrize(
    ("time", "text"),
    [
        (np.datetime64("2024-11-02T00:00:00.000000000"), "2024-11-02"),
        (np.datetime64("2024-11-02T09:30:00.000"), "2024-11-02 09:30"),
        (dt.datetime(2024, 11, 2, 9, 30, 5, 500_000, dt.UTC), "2024-11-02 09:30:05.5 UTC"),
        (np.timedelta64(856 * 10**9, "ns"), "14 min 16 s"),
        (dt.timedelta(-1.5), "-1 day 12 h"),
    ],
)
def test_times_are_written_as_a_person_would(time, text):
    assert Dialect().value(time) == text


def test_a_time_outside_the_domain_is_written_so_too():
    stream = loeve.FPCASketch(("2024-01-01", "2024-06-30T12:00"))
    late = Curves([1], np.array(["2024-11-02T09:30"], "M8[ns]"), [1])
    assert "2024-11-02 09:30, outside the domain, 2024-01-01 to 2024-06-30 12:00." in str(
        raised(lambda: stream.update(late))
    )
