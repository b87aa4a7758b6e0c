"""Storing traced values in a Series or a DataFrame."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..callbacks import left_behind
from ..op import Array, Tracer, operand, refuse, shape_of
from ..table import defines
from ..ufuncs import store
from .column import Column, ColumnDtype
from .labelled import LABELLED, for_pandas, labelled, promoted, replace_contents, tidied

_DETACHED = (
    "an array that shared its memory with a table until a differentiated value was stored in that",
    "Take the array after the stores, or copy it.",
)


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
    _promote(series, 0, value)
    series[key] = for_pandas(value)


def _promote(target: Any, position: int, value: Any) -> None:
    """Make a Series, or one column of a DataFrame, able to take the traced `value`."""
    if isinstance(_column(target, position).dtype, ColumnDtype):
        return
    numbers = operand(value)
    former = (
        _former_view(target, position) if isinstance(numbers, Tracer) and numbers._trace.sees_plain_arrays else None
    )
    if target.ndim == 1:
        replace_contents(target, promoted(target))
    else:
        column = _column(target, position)
        target.isetitem(position, promoted(column.astype(float) if column.dtype.kind == "b" else column))
    if former is not None and (view := former()) is not None:
        store(view, ..., left_behind(view.copy(), [numbers], *_DETACHED))


def _column(target: Any, position: int) -> Any:
    return target if target.ndim == 1 else target.iloc[:, position]


def _former_view(target: Any, position: int) -> Callable[[], Array] | None:
    """Give the table memory of its own. The result finds the column's old memory, if an array still holds that."""
    if not (len(target) and isinstance(dtype := _column(target, position).dtype, np.dtype) and dtype.kind == "f"):
        return None
    first = 0 if target.ndim == 1 else (0, position)
    target.iloc[first] = target.iloc[first]  # parts it from other tables, as a plain store would
    view = _column(target, position).to_numpy()
    owner = view if view.base is None else view.base
    if not (type(owner) is np.ndarray and owner.flags.writeable and owner.flags.forc):
        return None
    offset = view.__array_interface__["data"][0] - owner.__array_interface__["data"][0]
    shape, strides, held = view.shape, view.strides, weakref.ref(owner)
    replace_contents(target, target.copy())
    return lambda: None if (kept := held()) is None else np.ndarray(shape, dtype, kept.ravel("K"), offset, strides)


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
            _promote(target, i, numbers)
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
