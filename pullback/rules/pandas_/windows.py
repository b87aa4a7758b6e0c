"""Moving statistics of a traced Series or DataFrame."""

from typing import Any

import numpy as np
import pandas as pd

from ..callbacks import values_of
from ..op import Array, Rule, top_trace
from ..reductions import as_dtype
from ..table import Definition, defines
from . import statistics
from .labelled import array_of, by_column, is_traced, labelled


class Windows:
    """What `rolling`, `expanding` or `ewm` gives. `compute(numbers, name, ddof)` serves each of `names`."""

    def __init__(self, owner: Any, kind: str, names: str, compute: Rule) -> None:
        self._owner, self._kind, self._names, self._compute = owner, kind, names, compute

    def __getitem__(self, columns: Any) -> "Windows":
        return Windows(self._owner[columns], self._kind, self._names, self._compute)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self._names.split():
            return lambda *args, **options: self._statistic(name, *args, **options)
        if self._owner.ndim == 2 and name in self._owner.columns:
            return self[name]
        raise statistics.unsupported(f"{self._kind}().{name}")

    def _statistic(self, name: str, *args: Any, **options: Any) -> Any:
        if [*options, *["ddof"] * len(args)] not in ([], ["ddof"] * (name in ("var", "std"))):
            raise statistics.unsupported(f"{self._kind}().{name} with these arguments")

        def moving(series: Any) -> Any:
            numbers = as_dtype(array_of(series), float)
            numbers = np.where(np.isinf(numbers), np.nan, numbers)  # in a window pandas takes these for missing
            return labelled(self._compute(numbers, name, *args, **options), series.index, name=series.name)

        return by_column(self._owner, moving)


def _rolling(owner: Any, window: Any, min_periods: int | None = None, center: bool = False, **others: Any) -> Windows:
    if not pd.api.types.is_integer(window) or any(value not in (None, "single") for value in others.values()):
        raise statistics.unsupported("rolling, other than over a number of rows,")
    lead, least = (window - 1) // 2 * center, window if min_periods is None else min_periods

    def compute(data: Array, name: str, ddof: int = 1) -> Array:
        return statistics.by_window(data, name, window, lead, least, ddof)

    return Windows(owner, "rolling", "sum mean var std min max median", compute)


def _expanding(owner: Any, min_periods: int = 1) -> Windows:
    def compute(data: Array, name: str) -> Array:
        counts = np.cumsum(is_counted := ~np.isnan(data))
        sums = np.cumsum(np.where(is_counted, data, 0))
        is_defined = counts >= max(min_periods, name == "mean")
        return np.where(is_defined, sums if name == "sum" else sums / np.maximum(counts, 1), np.nan)

    return Windows(owner, "expanding", "sum mean", compute)


def _ewm(
    owner: Any,
    com: Array = None,
    span: Array = None,
    halflife: Array = None,
    alpha: Array = None,
    min_periods: int | None = 0,
    adjust: bool = True,
    ignore_na: bool = False,
) -> Windows:
    if alpha is None:
        alpha = 1 / (1 + com) if com is not None else 2 / (span + 1) if span is not None else 1 - 0.5 ** (1 / halflife)

    def compute(data: Array, name: str) -> Array:
        is_counted = np.asarray(~np.isnan(data))
        mean, weight, means = np.nan, 1.0, []
        for value, is_there, count in zip(data, is_counted, np.cumsum(is_counted)):
            if is_there and count == 1:
                mean = value
            elif count and (is_there or not ignore_na):
                weight = weight * (1 - alpha)
                if is_there:
                    new = 1.0 if adjust else alpha
                    mean = (weight * mean + new * value) / (weight + new)
                    weight = weight + new if adjust else 1.0
            means.append(mean if count >= (min_periods or 0) else np.nan)
        return np.stack(means)

    return Windows(owner, "ewm", "mean", compute)


def _define_windows(name: str, make: Rule) -> None:
    @defines((pd.Series, name), (pd.DataFrame, name), always=True)
    def windows(owner: Any, /, *args: Any, **options: Any) -> Any:
        plain = getattr(owner, name)(*values_of(args), **values_of(options))  # pandas checks the arguments
        if not is_traced(owner) and top_trace(*args, *options.values()) is None:
            return plain
        return Definition(getattr(pd.Series, name), make)(owner, *args, **options)


_define_windows("rolling", _rolling)
_define_windows("expanding", _expanding)
_define_windows("ewm", _ewm)
