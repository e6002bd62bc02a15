"""The ways to write censoring, trials and exposures, and the values that are refused."""

import numpy as np
import pandas as pd
import pytest

import loeve
from loeve import Curves, InputError
from support.families import simulate

IDS, TIMES = [1, 1, 2, 2], [0, 1, 0, 1]


def test_every_way_to_write_censoring_gives_the_same_rows():
    table = {"id": IDS, "time": TIMES, "value": [0.1, 2, 0.01, 9], "least": [0.1, 0.1, 0.5, 0.5]}
    values, below, above = [0.1, 2, 0.5, 7], [True, False, True, False], [False, False, False, True]
    for curves in [
        Curves(IDS, TIMES, ["<0.1", "2", " ≤ 0.5", ">=7"]),
        Curves(IDS, TIMES, pd.Series(["<0.1", 2, "<.5", "> 7"], dtype="category")),
        Curves(IDS, TIMES, values, below=below, above=[0, 0, 0, 1]),
        Curves.from_frame(table, id="id", time="time", value="value", below="least", above=7),
        Curves.from_lists([[0, 1]] * 2, [["<0.1", 2], [0.2, 8]], below=[[0.1, 0.1], [0.5, 0.5]], above=7),
        Curves.from_grid([[0, 2], [0.5, 7]], [0, 1], below=[[0.1, 0.1], [0.5, 0.5]], above=7),
    ]:
        rows = curves.to_dict()
        assert [rows[name].tolist() for name in ("value", "below", "above")] == [values, below, above]


def test_a_row_with_no_trials_is_dropped():
    assert Curves(IDS, TIMES, [0, 1, 2, 0], trials=[0, 3, 3, 3]).n_dropped == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": [1, 2.5, 3, 4]}, "2.5 in row 1"),
        ({"exposure": [1, 1, -1, 1]}, "-1"),
        ({"exposure": [1, np.nan, 1, 1]}, "must be above 0"),
        ({"exposure": [1, 1]}, "2 entries"),
        ({"below": 3, "above": 2}, "both from below and from above"),
        ({"below": True}, "must be a limit"),
        ({"below": [1, 1, 1, 1]}, "For a limit of 1"),
        ({"below": 1, "trials": 9}, "have two"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Curves(IDS, TIMES, [1, 2, 3, 4], **options)


@pytest.mark.parametrize(
    ("kind", "value"),
    [("binary", 2), ("trials", 21), ("counts", 2.5), ("counts", -0.5), ("lognormal", 0), ("ordinal", 1.5)],
)
def test_a_value_that_the_family_cannot_hold_is_named(kind, value):
    study = simulate(kind, 60, 6)
    spoilt = study._replace(value=np.where(np.arange(360) == 44, value, study.value))
    with pytest.raises(InputError, match=f"is {value} for subject 7"):
        study.fit().predict(spoilt.curves, [0.5])
    if kind != "ordinal":  # for which it is one more category
        with pytest.raises(InputError, match=f"is {value} for subject 7"):
            spoilt.fit()


def test_options_need_their_family():
    censored, exposed = (simulate(kind, 60, 6) for kind in ("censored", "exposed counts"))
    with pytest.raises(InputError, match="censored values, which need"):
        loeve.fpca(censored.curves, family="poisson")
    with pytest.raises(InputError, match="fitted with exposures"):
        exposed.fit().scores(exposed._replace(options={}).curves)
    with pytest.raises(InputError, match="latent"):
        exposed.fit().mean(0.5, derivative=1)
    for estimator in loeve.fpca_rkhs, loeve.fpca_local_linear, loeve.FPCASketch((0, 1)).update:
        with pytest.raises(InputError, match="censor"):
            estimator(censored.curves)


def test_events_with_a_code_for_missing_are_still_binary():
    study = simulate("binary", 200, 6)
    with pytest.warns(loeve.DataWarning, match="-9"):
        fit = loeve.fpca(Curves(study.id, study.time, np.where(np.arange(1200) % 25, study.value, -9)))
    assert fit.family == "binomial"


def test_yes_and_no_are_events():
    for words in ["no", "Yes", "yes", None], pd.Categorical(["FALSE", "TRUE", "TRUE", None], ordered=True):
        assert Curves(IDS, TIMES, words).to_dict()["value"].tolist() == [0, 1, 1]


def test_a_column_of_limits_at_zero_is_not_taken_for_flags():
    with pytest.raises(InputError, match="For a limit of 0"):
        Curves(IDS, TIMES, [0, 1, 2, 0], below=np.zeros(4))
