"""The time to read a long table."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import loeve

from .harness import table, timed_in_turn

N_ROWS, N_SUBJECTS = 2_000_000, 200_000


def visits(order):
    rng = np.random.default_rng(0)
    subject = rng.integers(N_SUBJECTS, size=N_ROWS)
    subject = np.sort(subject) if order == "by subject" else subject
    days = np.datetime64("2015-01-01") + rng.integers(3000, size=N_ROWS)
    ids = np.char.add("P", subject.astype(str)).astype(object)  # a string of its own in each row, as files give
    return pd.DataFrame({"id": ids, "time": days.astype("M8[ns]"), "value": rng.normal(size=N_ROWS)})


def factorize_and_sort(frame):
    """The least that any reader must do."""
    codes, _ = pd.factorize(frame["id"], sort=True)
    return frame.assign(id=codes).sort_values(["id", "time"])


def reading():
    columns = []
    for order in ("by subject", "shuffled"):
        frame = visits(order)
        frames = {
            "pandas, datetime64": frame,
            "pandas, date objects": frame.assign(time=frame["time"].dt.date),
            "pandas, dates as text": frame.assign(time=frame["time"].dt.strftime("%d/%m/%Y")),
            "Polars": pl.from_pandas(frame),
            "Arrow": pa.table(frame),
        }
        calls = [lambda frame=frame: factorize_and_sort(frame)]
        calls += [
            lambda each=each: loeve.Curves.from_frame(each, id="id", time="time", value="value")
            for each in frames.values()
        ]
        columns.append(timed_in_turn(calls))
    names = ["pandas' own factorize and sort, datetime64", *frames]
    return table(["table", "rows by subject (s)", "rows shuffled (s)"], list(zip(names, *columns, strict=True)))
