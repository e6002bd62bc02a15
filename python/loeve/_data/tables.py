"""The named columns of any table: pandas, Polars, Arrow, xarray, a lazy frame, a dict or a structured array."""

import difflib
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.foreign import as_data
from .._base.messages import ColumnName, InputError, InputTypeError, Message
from .columns import Column, is_from, read_column


def column_names(data: Any) -> list[Any] | None:
    """Return the names of a table's columns, or None if it is not a table."""
    if isinstance(data, np.ndarray):
        return list(data.dtype.names) if data.dtype.names else None
    if isinstance(data, Mapping) or is_from("pandas", data, "DataFrame"):
        return list(data)
    frame = _as_frame(data)
    return None if frame is None else frame.collect_schema().names()


def index_of(data: Any) -> Any:
    """Return the index of a pandas frame or Series, and None for anything else."""
    return data.index if is_from("pandas", data, "DataFrame", "Series") else None


def index_names(data: Any) -> list[Any]:
    index = index_of(data)
    return [] if index is None else [name for name in index.names if name is not None]


def as_long_table(data: Any, wanted: Sequence[Any] | None = None) -> Any:
    """Return a Dask frame, or xarray's cells by their coordinates, as a pandas frame. Anything else stays as it is."""
    data = as_data(data)
    if is_from("dask.dataframe", data, "DataFrame"):
        return data[[name for name in data.columns if wanted is None or name in wanted]].compute()
    if is_from("xarray", data, "DataArray"):
        return data.to_dataframe(name=data.name or "value")
    if not is_from("xarray", data, "Dataset"):
        return data
    return data[[name for name in data if wanted is None or name in wanted] or list(data)].to_dataframe()


def pick(table: Any, wanted: Sequence[Any]) -> dict[Any, Any]:
    """Return some columns by name, from the index too. Of a lazy frame, only these are computed."""
    for name in wanted:
        if not isinstance(name, str | numbers.Integral | tuple):
            raise InputTypeError(
                f"Name each column, as in time='day'; got a {type(name).__name__}. Curves(...) takes arrays."
            )
    table = as_long_table(table, wanted)
    names = column_names(table)
    in_index = index_names(table)
    if is_from("pandas", table, "Series"):  # one row of a frame, or one column
        table = table.to_frame() if table.name in wanted else table.to_dict()
        names = column_names(table)
    if names is None:
        raise InputTypeError(f"A {type(table).__name__} has no named columns. Pass a frame or a dict.")
    known = set(names)
    for name in wanted:
        if name not in known and name not in in_index:
            raise InputError("There is no column ", ColumnName(name), ". ", _hint(name, names + in_index))
    frame = _as_frame(table)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.select(*dict.fromkeys(wanted)).collect()
    if frame is not None:
        return {name: frame.get_column(name).to_native() for name in wanted}
    return {name: table[name] if name in known else table.index.get_level_values(name) for name in wanted}


def read_named(data: Any, name: Any) -> Column:
    return read_column(data, Message("Column ", ColumnName(name)))


def _as_frame(data: Any) -> nw.DataFrame[Any] | nw.LazyFrame[Any] | None:
    """pandas is left out, since narwhals refuses a frame in which any two columns have one name."""
    if isinstance(data, Mapping | np.ndarray | list | tuple | Column) or is_from("pandas", data, "DataFrame"):
        return None
    if is_from("pyarrow", data, "RecordBatch"):
        data = nw.dependencies.get_pyarrow().table(data)
    frame = nw.from_native(data, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None


def _hint(name: Any, names: list[Any]) -> str:
    spellings = {str(known).casefold(): known for known in names}
    close = difflib.get_close_matches(str(name).casefold(), spellings, n=1)
    return f"Did you mean {spellings[close[0]]!r}?" if close else f"The columns are {names!r:.300}."
