"""The one form in which a column from any library is read: NumPy cells, with what its type says of them."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._base.checks import Integers
from .._base.foreign import as_data
from .._base.messages import InputError, InputTypeError, Phrase, Row, Value
from .zones import in_zone

_MISSING_TEXT = frozenset({"", "na", "nan", "nat"})


@dataclass(frozen=True, eq=False)
class Column:
    label: Phrase  # how messages name it
    cells: NDArray[Any]
    codes: Integers | None = None  # each row's place among the cells, or -1 if it is missing; None for a cell a row
    is_distinct: bool = False  # whether no cell repeats
    zone: Any = None  # of timestamps, whose cells are in UTC
    levels: tuple[Any, ...] | None = None  # of a categorical type, in its order; empty if it declares none
    is_ordered: bool = False  # whether that order has a meaning
    source: Any = None  # the rows in the user's own library, which an array of row numbers can index
    other_dates: frozenset[str] = frozenset()  # as text, in the rest of a column of which this is a part

    def __len__(self) -> int:
        return len(self.cells if self.codes is None else self.codes)

    @property
    def ndim(self) -> int:
        return 1

    def by_row(self, values: NDArray[Any], fill: Any) -> NDArray[Any]:
        """Return for each row what `values` has for its cell."""
        if self.codes is None:
            return values
        return np.concatenate([values, np.full(1, fill, values.dtype)])[self.codes]

    def distinct(self) -> "Column":
        """Return the same column of objects or text with each cell once, so that each is parsed once."""
        if self.is_distinct:
            return self
        places: dict[Any, int] = defaultdict(count().__next__)
        try:
            codes = np.fromiter(map(places.__getitem__, self.cells.tolist()), np.int64, len(self.cells))
        except TypeError:
            raise InputTypeError(self.label, " must hold single numbers or text, not lists or the like.") from None
        return replace(self, cells=objects(places), codes=self.by_row(codes, -1), is_distinct=True)

    def refuse(self, index: int, *problem: Phrase) -> NoReturn:
        row = index if self.codes is None else int(np.argmax(self.codes == index))
        raise InputError(self.label, " has ", Value(self.cells[index]), Row(row), ", ", *problem)


def objects(items: Any) -> NDArray[Any]:
    """Return the items as they are. NumPy's own guess would turn [1, "a"] into text, and tuples into a matrix."""
    return np.fromiter(items, object, len(items))


def items(values: NDArray[Any]) -> list[Any]:
    """`tolist` would turn nanoseconds into integers."""
    return list(values) if values.dtype.kind in "Mm" else values.tolist()


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().casefold() in _MISSING_TEXT
    if cell is None or cell is np.ma.masked or is_from("pandas", cell, "NA"):
        return True
    return np.ndim(cell) == 0 and bool(cell != cell)


def is_from(library: str, data: Any, *names: str) -> bool:
    """Whether the data are one of a library's named classes or constants. The library is not imported for it."""
    module = sys.modules.get(library)
    known = [getattr(module, name) for name in names] if module else []
    return any(isinstance(data, each) if isinstance(each, type) else data is each for each in known)


def is_single(data: Any) -> bool:
    """Whether the data are one cell, and not a column."""
    return isinstance(data, str | bytes) or not hasattr(data, "__len__") or getattr(data, "shape", None) == ()


def read_cells(data: Any, label: Phrase) -> Column:
    """Read a column, or one cell as a column."""
    data = as_data(data)
    if is_single(data):
        data = np.asarray(data).reshape(1) if hasattr(data, "shape") else [data]
    return read_column(data, label)


def read_column(data: Any, label: Phrase) -> Column:
    data = as_data(data)
    if isinstance(data, Column):
        return replace(data, label=label)
    if isinstance(data, Mapping | Set) or is_single(data):
        raise InputTypeError(label, f" must be an array, a list or a frame's column, not a {type(data).__name__}.")
    if len(getattr(data, "shape", (0,))) != 1:
        raise InputError(label, f" must be one column, but has shape {data.shape}.")
    series = as_series(data)
    if series is not None:
        return replace(_read_series(series, label), source=series)
    if isinstance(data, np.ma.MaskedArray):
        return Column(label, data.compressed(), _codes_without(np.ma.getmaskarray(data)))
    if hasattr(data, "__array__"):
        return Column(label, np.asarray(data))
    cells = objects(data)
    if len(cells) and type(cells[0]) is int and set(map(type, cells)) == {int} and max(map(abs, cells)) < 2**63:
        cells = cells.astype(np.int64)
    return Column(label, cells)


def as_series(data: Any) -> nw.Series[Any] | None:
    """Return a column of pandas, Polars or Arrow as narwhals sees it, and None for anything else."""
    pandas = nw.dependencies.get_pandas()
    if isinstance(data, np.ndarray | list | tuple):
        return None
    if pandas and isinstance(data, pandas.Index | pandas.api.extensions.ExtensionArray):
        data = pandas.Series(data)
    if is_from("pyarrow", data, "Array"):
        data = nw.dependencies.get_pyarrow().chunked_array([data])
    if is_from("pyarrow", data, "ChunkedArray") and data.type == "string_view":  # on which Arrow can compute little
        data = data.cast("large_string")
    series = nw.from_native(data, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def _codes_without(is_absent: NDArray[np.bool_]) -> Integers | None:
    return np.where(is_absent, -1, np.cumsum(~is_absent) - 1) if is_absent.any() else None


def _read_series(series: nw.Series[Any], label: Phrase) -> Column:
    if series.implementation.is_pandas():
        native = series.to_native()
        pandas = nw.dependencies.get_pandas()
        if isinstance(native.dtype, np.dtype):  # whose missing cells are NaN, NaT or None
            return Column(label, native.to_numpy())
        if isinstance(native.dtype, pandas.CategoricalDtype):
            used = native.cat.remove_unused_categories().cat
            column = read_column(used.categories, label)
            codes = column.by_row(np.arange(len(column.cells)), -1)
            levels = tuple(native.cat.categories)
            codes = np.r_[codes, -1][used.codes.to_numpy()]
            return replace(column, codes=codes, is_distinct=True, levels=levels, is_ordered=native.cat.ordered)
        if isinstance(native.array, pandas.arrays.ArrowExtensionArray):
            return read_column(series.to_arrow(), label)
    if series.dtype in (nw.Categorical, nw.Enum):
        return _read_categorical(series, label)
    if series.dtype == nw.String and not series.implementation.is_pandas() and series.count():
        distinct = series.drop_nulls().unique(maintain_order=True).to_list()
        places = series.drop_nulls().replace_strict(distinct, range(len(distinct)), return_dtype=nw.Int64)
        rows = Column(label, places.to_numpy(), _codes_without(series.is_null().to_numpy()))
        return Column(label, objects(distinct), rows.by_row(rows.cells.astype(np.int64), -1), is_distinct=True)

    # Missing cells go first: with them, these libraries hand NumPy floats for integers, which merges large ids.
    present = series.drop_nulls() if series.null_count() else series
    cells = objects(present.to_list()) if series.dtype in (nw.Int128, nw.UInt128) else present.to_numpy()
    zone = series.dtype.time_zone if isinstance(series.dtype, nw.Datetime) else None
    return Column(label, cells, None if present is series else _codes_without(series.is_null().to_numpy()), zone=zone)


def _read_categorical(series: nw.Series[Any], label: Phrase) -> Column:
    if series.implementation.is_pyarrow():
        values = series.to_native().cast(series.to_native().type.value_type)
        levels = series.cat.get_categories().to_list() if series.to_native().num_chunks else []
    else:
        values = series.cast(nw.String)
        levels = list(series.dtype.categories) if isinstance(series.dtype, nw.Enum) else []
    return replace(read_column(values, label), levels=tuple(levels), is_ordered=nw.is_ordered_categorical(series))


def joined(columns: Sequence[Column], label: Phrase) -> Column:
    """Return several columns as one, end to end."""
    filled = [column for column in columns if len(column.cells)]
    kinds = {column.cells.dtype.kind for column in filled}
    if len(kinds) == 1 and all(column.zone is None for column in filled):
        cells = np.concatenate([column.cells for column in filled])
    else:
        cells = objects([cell for column in filled for cell in _as_objects(column)])
    if all(column.codes is None for column in columns):
        return Column(label, cells)
    starts = np.cumsum([0, *(len(column.cells) for column in columns)])
    codes = [
        column.by_row(np.arange(start, end), -1)
        for column, start, end in zip(columns, starts, starts[1:], strict=False)
    ]
    return Column(label, cells, np.concatenate(codes))


def _as_objects(column: Column) -> list[Any]:
    return items(column.cells) if column.zone is None else in_zone(column.cells, column.zone).tolist()
