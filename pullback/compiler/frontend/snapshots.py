"""The part of the guard that works on pandas objects. It runs at every call, so it repeats only what has changed."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...rules.op import untraced
from ...rules.pandas_.column import Column
from ..calls import filled

_LONG = 4096  # bytes; a longer array is compared without being copied


def column_array(frame: Any, key: Any) -> Any:
    """`frame[key].array`, at a twentieth of the cost. A key that names several columns raises TypeError."""
    return frame._get_column_array(operator.index(frame.columns.get_loc(key)))


def _arrays(value: Any) -> list[Any]:
    if isinstance(value, pd.DataFrame):
        return [*map(value._get_column_array, range(len(value.columns)))]
    return [value._values if isinstance(value, pd.Series) else value]


def _same_dtype(a: Any, b: Any) -> bool:
    if isinstance(a, pd.CategoricalDtype) and a is not b:  # == overlooks the order of the categories
        return a == b and is_same(a.categories, b.categories)
    return a is b or bool(a == b)


def _same_array(a: Any, b: Any) -> bool:
    if type(a) is not type(b) or a.shape != b.shape or not _same_dtype(a.dtype, b.dtype):
        return False
    a, b = getattr(a, "_ndarray", a), getattr(b, "_ndarray", b)
    if type(a) is not np.ndarray:
        return bool(a.equals(b))
    if a.nbytes > _LONG and a.dtype.kind in "biufmM" and a.itemsize <= 8:
        return bool((a.view(bits := f"u{a.itemsize}") == b.view(bits)).all())
    if a.tobytes() == b.tobytes():  # of objects, these are the addresses
        return True
    return a.dtype == object and [(type(x), x) for x in a.flat] == [(type(x), x) for x in b.flat]


def is_same(a: Any, b: Any) -> bool:
    """Whether two pandas objects or arrays have the same labels, types and contents."""
    if type(a) is not type(b):
        return False
    if isinstance(a, pd.Index):
        return a.names == b.names and (a.is_(b) or (_same_dtype(a.dtype, b.dtype) and a.identical(b)))
    if isinstance(a, pd.Series | pd.DataFrame):
        if not all(map(is_same, a.axes, b.axes)) or (a.ndim == 1 and a.name != b.name):
            return False
    elif not hasattr(a, "shape"):
        return a is b or bool(a == b)
    return all(map(_same_array, _arrays(a), _arrays(b)))


class Snapshot:
    """Gives a private copy of a table or of some columns: the very same one, for as long as they stay as they are."""

    def __init__(self, key: Any) -> None:
        self.key = key
        self.kept: Any = None

    def __call__(self, live: Any) -> Any:
        kept = self.kept
        if kept is None or not self._matches(live, kept):
            kept = (live if self.key is None else live[self.key]).copy()
            for cells in _arrays(kept):
                if type(cells) is Column:
                    raise ValueError("a table holds values that the closures engine has traced")
                is_mixed = cells.dtype == object and pd.api.types.infer_dtype(cells).startswith(("mixed", "unknown"))
                if is_mixed and not isinstance(cells, pd.Index) and not all(map(pd.api.types.is_scalar, cells)):
                    raise ValueError("a table holds lists or other objects, whose changes cannot be noticed")
            self.kept = kept
        return kept

    def _matches(self, live: Any, kept: Any) -> bool:
        if self.key is None:
            return is_same(live, kept)
        keys = self.key if type(self.key) is list else [self.key]
        return is_same(live.index, kept.index) and all(
            _same_array(column_array(live, key), array) for key, array in zip(keys, _arrays(kept))
        )


class Step:
    """A pure call on snapshots and on the results of other steps. It is made again only when one of those is new."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.last: tuple[tuple[Any, ...], Any] | None = None  # one attribute, so that threads may share a step

    def __call__(self, *tables: Any) -> Any:
        last = self.last
        if last is None or not all(map(operator.is_, tables, last[0])):
            try:
                with np.errstate(all="ignore"), untraced():
                    last = self.last = tables, self.function(*filled(self.args, tables), **filled(self.kwargs, tables))
            except (ArithmeticError, RuntimeError) as error:
                raise ValueError(error) from error  # which the guard takes for a miss
        return last[1]
