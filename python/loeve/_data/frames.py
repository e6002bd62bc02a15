"""Results as columns: a dict of arrays, a pandas frame, or a frame of the library that the data came from."""

from collections.abc import Iterable
from typing import Any, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._base.frozen import Columns, Frozen
from .given import Given

Cells = TypeVar("Cells")
Named = list[tuple[str, NDArray[Any] | Given]]


class Table(Frozen):
    """A result that can be laid out in columns."""

    def _columns(self) -> Named:
        raise NotImplementedError

    def to_dict(self) -> Columns:
        """Return the columns as NumPy arrays. Dates that were given as text or digits are datetime64 here."""
        return as_dict(self._columns())

    def to_frame(self) -> Any:
        """Return the columns as a pandas frame, with ids and times in the type in which they were given."""
        return as_frame(self._columns())

    def to_native(self) -> Any:
        """Return the same as a frame of the library that the data came from: pandas, Polars or Arrow."""
        return as_frame(self._columns(), is_native=True)


def uniquely_named(columns: Iterable[tuple[str, Cells]]) -> dict[str, Cells]:
    """A name that is taken gets an underscore, since a user's column may be called "lower"."""
    table: dict[str, Cells] = {}
    for name, column in columns:
        while name in table:
            name += "_"
        table[name] = column
    return table


def as_dict(columns: Named) -> Columns:
    return uniquely_named((name, cells.values if isinstance(cells, Given) else cells) for name, cells in columns)


def as_frame(columns: Named, is_native: bool = False) -> Any:
    given = {
        name: cells if isinstance(cells, Given) else Given(cells) for name, cells in uniquely_named(columns).items()
    }
    originals = [each for cells in given.values() for each in (cells.source, cells.like) if isinstance(each, nw.Series)]
    if is_native and originals and not originals[0].implementation.is_pandas():
        library = originals[0].implementation
        return nw.from_dict({name: _series(cells, library) for name, cells in given.items()}).to_native()
    try:
        import pandas
    except ImportError:
        raise ImportError("to_frame() needs pandas. Install it, or use to_dict() for the same columns.") from None
    natives = {name: _series(cells, nw.Implementation.PANDAS).to_native() for name, cells in given.items()}
    return pandas.DataFrame({name: native.reset_index(drop=True) for name, native in natives.items()})


def _series(cells: Given, library: Any) -> nw.Series[Any]:
    source = cells.source
    like = cells.like
    if isinstance(source, nw.Series) and source.implementation is library:
        series = source
    else:
        if isinstance(source, nw.Series) and source.dtype in (nw.String, nw.Object):
            source = source.to_numpy()
        values = source if isinstance(source, np.ndarray) else cells.values
        series = nw.new_series("", _usable(values, library), backend=library)
    if not isinstance(like, nw.Series) or like.implementation is not library:
        return series
    try:
        cast = _cast(series, like)
        is_exact = not cast.null_count() and (_cast(cast, series) == series).all()
    # Each library has its own errors for a type that cannot hold the cells.
    except Exception:
        return series
    return cast if is_exact else series


def _usable(values: NDArray[Any], library: Any) -> Any:
    """Polars and Arrow infer a type from a list of objects, and count time in units of a millisecond or less."""
    if library.is_pandas():
        return values
    if values.dtype.kind in "Mm" and values.dtype != "M8[D]" and np.datetime_data(values.dtype)[0] not in ("ms", "ns"):
        return values.astype(f"{values.dtype.kind}8[us]")
    return values.tolist() if values.dtype.kind in "OUT" else values


def _cast(series: nw.Series[Any], like: nw.Series[Any]) -> nw.Series[Any]:
    """narwhals' own types leave out what a join needs, such as a category's levels and the width of Arrow's text."""
    native = series.to_native()
    model = like.to_native()
    if series.implementation.is_pandas():
        return nw.from_native(native.astype(model.dtype), series_only=True)
    return nw.from_native(
        native.cast(model.type if like.implementation.is_pyarrow() else model.dtype), series_only=True
    )


def columns_of(table: Table) -> Named:
    return table._columns()  # noqa: SLF001
