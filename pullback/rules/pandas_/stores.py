"""Storing traced values in a Series or a DataFrame."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from ..op import Tracer, current_trace, operand, refuse, shape_of
from ..table import defines
from .column import Column, ColumnDtype
from .labelled import COPIES_ON_WRITE, LABELLED, for_pandas, labelled, promoted, replace_contents, tidied


@defines((pd.DataFrame, "__setitem__"))
def assign_columns(frame: Any, key: Any, value: Any) -> None:
    if isinstance(key, slice | pd.DataFrame):
        raise refuse("Differentiated values are stored through a slice or a table of masks.", "Use .loc or .where.")
    if pd.api.types.is_hashable(key):
        is_number = isinstance(value, Tracer) and not value.shape
        frame[key] = tidied(for_pandas(np.broadcast_to(operand(value), len(frame)) if is_number else value))
    elif np.asarray(key).dtype.kind == "b":
        _assign_cells(frame, "loc", key, value)
    elif isinstance(value, pd.DataFrame):  # unlike .loc, this pairs the columns by position
        frame[key] = tidied(value)
    else:
        _assign_cells(frame, "loc", (slice(None), key), value)


@defines((pd.Series, "__setitem__"))
def assign_elements(series: Any, key: Any, value: Any) -> None:
    _promote(series)
    series[key] = for_pandas(value)


def overwrite(target: Any, source: Any) -> None:
    """The effect of `inplace=True`: the numbers of `source` go where views of the target see them."""
    for i in range(target.shape[1] if target.ndim == 2 else 1):
        dtype, new = _column(target, i).dtype, _column(source, i)
        if dtype.kind == new.dtype.kind and (isinstance(dtype, ColumnDtype) or _viewed_memory(target, i) is not None):
            _promote(target, i)
            target.iloc[slice(None) if target.ndim == 1 else (slice(None), i)] = new.array
        elif target.ndim == 1:
            replace_contents(target, new)
        else:
            target.isetitem(i, new)


def _column(target: Any, position: int) -> Any:
    return target if target.ndim == 1 else target.iloc[:, position]


def _promote(target: Any, position: int = 0) -> None:
    """Make a Series, or one column of a DataFrame, able to take traced values."""
    whole = None if COPIES_ON_WRITE or target.ndim == 1 or not target._is_copy else target._is_copy()
    if whole is not None and any(
        np.shares_memory(_floats(target, position), _floats(whole, i)) for i in range(whole.shape[1])
    ):
        raise refuse("Under pandas 2, a store in this slice would change the whole table.", "Store in the whole table.")
    if (memory := _viewed_memory(target, position)) is not None:
        _follow_columns_in(target, memory)
    elif target.ndim == 1 and not isinstance(target.dtype, ColumnDtype):
        replace_contents(target, promoted(target))
    elif target.ndim == 2 and not isinstance(target.dtypes.iloc[position], ColumnDtype):
        column = target.iloc[:, position]
        target.isetitem(position, promoted(column.astype(float) if column.dtype.kind == "b" else column))


def _floats(target: Any, position: int) -> Any:
    column = _column(target, position)
    return np.asarray(column) if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f" else np.zeros(0)


def _viewed_memory(target: Any, position: int) -> Any:
    """The column's memory, if the function holds a view of it that must show the stores."""
    views = [*getattr(current_trace.get(), "table_views", {}).values()]

    def is_viewed() -> bool:
        numbers = _floats(target, position)
        return numbers.size > 0 and any(np.shares_memory(view, numbers) for view in views)

    if not views or not is_viewed():
        return None
    first = 0 if target.ndim == 1 else (0, position)
    target.iloc[first] = target.iloc[first]  # parts it from other tables, as a plain store would
    if not is_viewed():
        return None
    (memory := _floats(target, position).view()).flags.writeable = True
    return memory


def _follow_columns_in(target: Any, memory: Any) -> None:
    """A followed array's memory holds no numbers, so every column that lies in it is followed too, or copied."""
    follow = current_trace.get().follow  # type: ignore[union-attr]
    if target.ndim == 1:
        return replace_contents(target, labelled(follow(memory), target.index, name=target.name))
    neighbours = [i for i in range(target.shape[1]) if _floats(target, i).view().base is memory.base]
    viewed = {i: column for i in neighbours if (column := _viewed_memory(target, i)) is not None}
    for i in neighbours:
        target.isetitem(i, target.iloc[:, i].copy())
    for i, column in viewed.items():
        target.isetitem(i, labelled(shared := follow(column), target.index))
        _column(target, i).array.data = shared  # pandas 2 has copied it


def _assign_cells(target: Any, via: str, key: Any, value: Any) -> None:
    """A trial on a table of zeros shows where each number goes; the columns that get any become traced."""
    places = pd.DataFrame(0.0, *target.axes) if target.ndim == 2 else pd.Series(0.0, target.index)
    numbers = operand(value)
    labels = np.arange(1.0, np.size(numbers) + 1).reshape(shape_of(numbers))[()]
    getattr(places, via)[key] = labelled(labels, *value.axes) if isinstance(value, LABELLED) else labels
    if places.shape != target.shape:
        replace_contents(target, target.reindex(**dict(zip(("index", "columns"), places.axes))))
    trial = places.to_numpy().reshape(len(places), -1)
    is_written = trial != 0  # a label that the value lacks gives NaN, as a new cell does
    codes, choices = np.nan_to_num(trial).astype(np.intp), np.concatenate([[np.nan], np.reshape(numbers, -1)])
    for i in np.flatnonzero(is_written.any(axis=0)).tolist():
        if codes[:, i].any():
            _promote(target, i)
        rows = np.flatnonzero(is_written[:, i])
        cells = Column(choices[codes[rows, i]]) if codes[:, i].any() else np.nan
        target.iloc[rows if target.ndim == 1 else (rows, i)] = cells


def _assign_through(via: str, indexer: Any, key: Any, value: Any) -> None:
    if not isinstance(target := getattr(indexer, "obj", None), LABELLED):  # an undocumented attribute
        raise refuse(
            f"With this version of pandas, differentiated values cannot be stored through .{via}.",
            "Assign a whole column, made with .where() or .mask().",
        )
    _assign_cells(target, via, key, value)


for _via in ("loc", "iloc", "at", "iat"):
    defines((type(getattr(pd.Series(dtype=float), _via)), "__setitem__"))(functools.partial(_assign_through, _via))
