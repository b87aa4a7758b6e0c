"""Methods that pandas runs on plain arrays, or that look up the caller's variables."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from ...errors import user_frame
from ..callbacks import values_of
from ..op import Array, Rule
from ..table import defines
from .labelled import array_of, by_column, is_traced, labelled, tidied
from .statistics import unsupported


def _of_pairs(statistic: Rule, x: Array, y: Array, min_periods: int | None) -> Array:
    """Over the rows in which neither is missing."""
    is_whole = ~(np.isnan(values_of(x)) | np.isnan(values_of(y)))
    return (
        statistic(x[is_whole], y[is_whole])[0, 1] if is_whole.sum() >= max(min_periods or 0, 2) else np.float64("nan")
    )


def _of_series(statistic: Rule, series: Any, other: Any, min_periods: int | None) -> Array:
    x, y = map(array_of, series.align(other, join="inner"))
    return _of_pairs(statistic, x, y, min_periods)


def _of_columns(statistic: Rule, frame: Any, min_periods: int | None) -> Any:
    columns = [*array_of(frame).T]
    table = np.stack([np.stack([_of_pairs(statistic, x, y, min_periods) for y in columns]) for x in columns])
    return labelled(table, frame.columns, frame.columns)


def _plain(value: Any) -> Any:
    return by_column(value, lambda part: labelled(values_of(array_of(part)), part.index) if is_traced(part) else part)


def _is_by_rank(method: Any) -> bool:
    if callable(method):
        raise unsupported("corr with a function")
    return bool(method != "pearson")


# Only the object whose method is called may be traced, so these run on plain ones too.
@defines((pd.Series, "corr"), always=True)
def correlation(series: Any, other: Any, method: Any = "pearson", min_periods: int | None = None) -> Array:
    if not (is_traced(series) or is_traced(other)) or _is_by_rank(method):
        return _plain(series).corr(_plain(other), method, min_periods)
    return _of_series(np.corrcoef, series, other, min_periods)


@defines((pd.Series, "autocorr"), always=True)
def autocorrelation(series: Any, lag: int = 1) -> Array:
    return correlation(series, series.shift(lag))


@defines((pd.Series, "cov"), always=True)
def covariance(series: Any, other: Any, min_periods: int | None = None, ddof: int = 1) -> Array:
    if not (is_traced(series) or is_traced(other)):
        return series.cov(other, min_periods, ddof)
    return _of_series(lambda x, y: np.cov(x, y, ddof=ddof), series, other, min_periods)


def _numeric(frame: Any, numeric_only: bool) -> Any:
    return frame.loc[:, [kind.kind in "biuf" for kind in frame.dtypes]] if numeric_only else frame


@defines((pd.DataFrame, "corr"), always=True)
def correlations(frame: Any, method: Any = "pearson", min_periods: int = 1, numeric_only: bool = False) -> Any:
    if not is_traced(frame) or _is_by_rank(method):
        return _plain(frame).corr(method, min_periods, numeric_only)
    return _of_columns(np.corrcoef, _numeric(frame, numeric_only), min_periods)


@defines((pd.DataFrame, "cov"), always=True)
def covariances(frame: Any, min_periods: int | None = None, ddof: int = 1, numeric_only: bool = False) -> Any:
    if not is_traced(frame):
        return frame.cov(min_periods, ddof, numeric_only)
    frame = _numeric(frame, numeric_only)
    ddof = 1 if frame.isna().any(axis=None) else ddof  # as in pandas
    return _of_columns(lambda x, y: np.cov(x, y, ddof=ddof), frame, min_periods)


def _define_selecting(kind: type, name: str) -> None:
    @defines((kind, name), always=True)
    def select(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return owner.iloc[getattr(_plain(owner).reset_index(drop=True), name)(*args, **kwargs).index]


def _define_evaluating(name: str) -> None:
    """pandas finds `@variable` a fixed number of frames up, where there are now frames of ours."""

    @defines((pd.DataFrame, name), always=True)
    def evaluate(frame: Any, expr: str, *, level: int = 0, **options: Any) -> Any:
        caller: Any = user_frame(sys._getframe())
        for _ in range(level):
            caller = user_frame(caller.f_back)
        scopes = {"local_dict": dict(caller.f_locals), "global_dict": caller.f_globals}
        return tidied(getattr(frame, name)(expr, **scopes | options))


for _name in ("nlargest", "nsmallest"):
    _define_selecting(pd.Series, _name)
    _define_selecting(pd.DataFrame, _name)
_define_evaluating("eval")
_define_evaluating("query")
