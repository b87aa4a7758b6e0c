"""Moving statistics of a traced Series or DataFrame."""

from typing import Any

import numpy as np
import pandas as pd

from ..callbacks import values_of
from ..op import Array, Rule, top_trace
from ..table import defines
from . import statistics
from .labelled import array_of, by_column, is_traced, labelled


class Windows:
    """What `rolling`, `expanding` or `ewm` gives. `compute(numbers, name, **options)` serves each of `names`."""

    def __init__(self, owner: Any, kind: str, names: str, compute: Rule) -> None:
        self._owner, self._kind, self._names, self._compute = owner, kind, names.split(), compute

    def __getattr__(self, name: str) -> Rule:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._names:
            raise statistics.unsupported(f"{self._kind}().{name}")

        def statistic(**options: Any) -> Any:
            return by_column(
                self._owner,
                lambda series: labelled(
                    self._compute(array_of(series), name, **options), series.index, name=series.name
                ),
            )

        return statistic


@defines((pd.Series, "rolling"), (pd.DataFrame, "rolling"), always=True)
def rolling(owner: Any, *args: Any, **options: Any) -> Any:
    window = owner.rolling(*args, **options)
    if not is_traced(owner):
        return window
    if not pd.api.types.is_integer(window.window) or any((window.win_type, window.on, window.closed, window.step)):
        raise statistics.unsupported("rolling, other than over a number of rows,")
    width = window.window
    lead, least = (width - 1) // 2 * window.center, width if window.min_periods is None else window.min_periods

    def compute(data: Array, name: str, ddof: int = 1) -> Array:
        return statistics.by_window(data, name, width, lead, least, ddof)

    return Windows(owner, "rolling", "sum mean var std min max median", compute)


@defines((pd.Series, "expanding"), (pd.DataFrame, "expanding"), always=True)
def expanding(owner: Any, min_periods: int = 1, **options: Any) -> Any:
    if not is_traced(owner):
        return owner.expanding(min_periods, **options)

    def compute(data: Array, name: str) -> Array:
        counts = np.cumsum(is_counted := ~np.isnan(data))
        sums = np.cumsum(np.where(is_counted, data, 0))
        is_defined = counts >= max(min_periods, name == "mean")
        return np.where(is_defined, sums if name == "sum" else sums / np.maximum(counts, 1), np.nan)

    return Windows(owner, "expanding", "sum mean", compute)


@defines((pd.Series, "ewm"), (pd.DataFrame, "ewm"), always=True)
def ewm(
    owner: Any, com: Array = None, span: Array = None, halflife: Any = None, alpha: Array = None, **options: Any
) -> Any:
    decay = [com, span, halflife, alpha]
    window = owner.ewm(*(None if value is None else values_of(value) for value in decay), **options)
    if not is_traced(owner) and top_trace(decay) is None:
        return window
    if window.times is not None:
        raise statistics.unsupported("ewm with times=")
    if alpha is None:
        alpha = 1 / (1 + com) if com is not None else 2 / (span + 1) if span is not None else 1 - 0.5 ** (1 / halflife)

    def compute(data: Array, name: str) -> Array:
        is_counted = np.asarray(~np.isnan(data))
        mean, weight, means = np.nan, 1.0, []
        for value, is_there, count in zip(data, is_counted, np.cumsum(is_counted)):
            if is_there and count == 1:
                mean = value
            elif count and (is_there or not window.ignore_na):
                weight = weight * (1 - alpha)
                if is_there:
                    new = 1.0 if window.adjust else alpha
                    mean = (weight * mean + new * value) / (weight + new)
                    weight = weight + new if window.adjust else 1.0
            means.append(mean if count >= window.min_periods else np.nan)
        return np.stack(means)

    return Windows(owner, "ewm", "mean", compute)
