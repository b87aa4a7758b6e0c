"""pandas' statistics of a column, its groups and its windows. Unlike NumPy's, they skip NaN and have `ddof=1`."""

from typing import Any

import numpy as np

from ..indexing import scatter
from ..op import Array, Rule, refuse

_REDUCTIONS: dict[str, Rule] = {
    "prod": np.prod,
    "min": np.min,
    "max": np.max,
    "median": np.median,
    "any": np.any,
    "all": np.all,
}
_MOMENTS = ("sum", "mean", "var", "std", "sem")
_ACCUMULATIONS: dict[str, tuple[Rule, float]] = {
    "cumsum": (np.cumsum, 0.0),
    "cumprod": (np.cumprod, 1.0),
    "cummax": (np.maximum.accumulate, -np.inf),
    "cummin": (np.minimum.accumulate, np.inf),
}


def unsupported(name: str) -> Exception:
    return refuse(
        f"pandas' {name} has no derivative rule, and its column is being differentiated.",
        "Compute it with NumPy from .to_numpy().",
    )


def _require_known(name: str, options: dict[str, Any]) -> None:
    """pandas hands these on to a column. One that a later version adds may change the result."""
    if name in (*_MOMENTS, *_REDUCTIONS, *_ACCUMULATIONS) and (unknown := options.keys() - {"initial"}):
        raise unsupported(f"{name} with {min(unknown)}=")


def _counted(data: Array, skipna: bool) -> Array:
    return ~np.isnan(data) if skipna else np.ones(len(data), bool)


def _moment(values: Array, ids: Any, count: int, name: str, skipna: bool, ddof: int, min_count: int) -> Array:
    """For each of `count` groups. One with too few values gives NaN."""
    is_counted, dtype = _counted(values, skipna), np.result_type(values.dtype, 1.0)

    def sums(terms: Array) -> Array:
        return np.sum(terms, keepdims=True) if count == 1 else scatter(terms, index=ids, shape=(count,))

    def per(total: Array, sizes: Array) -> Array:
        return np.where(sizes > 0, total / np.maximum(sizes, 1).astype(dtype), np.nan)

    values = np.where(is_counted, values, 0)
    if name == "sum" and min_count <= 0:
        return sums(values)
    sizes = sums(is_counted.astype(np.intp))
    if name == "sum":
        return np.where(sizes >= min_count, sums(values), np.nan)
    means = per(sums(values), sizes)
    if name == "mean":
        return means
    squares = sums(np.where(is_counted, values - (means if count == 1 else means[ids]), 0) ** 2)
    if name == "var":
        return per(squares, sizes - ddof)
    variance = per(squares, (sizes - ddof) * (sizes if name == "sem" else 1))
    return np.where(variance == 0, 0, np.sqrt(np.where(variance == 0, 1, variance)))  # a norm at 0 has gradient 0


def _shape_statistic(values: Array, name: str) -> Array:
    """The skewness or the excess kurtosis, corrected for bias."""
    n, order = len(values), 3 if name == "skew" else 4
    if n < order:
        return values.dtype.type(np.nan)
    if np.all(values == values[0]):
        raise unsupported(f"{name} of equal values")
    ratio = np.mean(((values - np.mean(values)) / np.std(values)) ** order)
    if name == "skew":
        return (n * (n - 1)) ** 0.5 / (n - 2) * ratio
    return ((n * n - 1) * ratio - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3))


def _rows(data: Array, mask: Any) -> Array:
    return data if mask.all() else data[mask]


def reduced(data: Array, name: str, skipna: bool = True, ddof: int = 1, min_count: int = 0, **others: Any) -> Array:
    _require_known(name, others)
    if name in _MOMENTS:
        return _moment(data, None, 1, name, skipna, ddof, min_count)[0]
    values = _rows(data, np.asarray(_counted(data, skipna)))
    if name in ("skew", "kurt"):
        return _shape_statistic(values, name)
    if name not in (*_REDUCTIONS, "first", "last"):
        raise unsupported(name)
    if len(values) < max(min_count, name not in ("prod", "any", "all")):
        return data.dtype.type(np.nan)
    return values[0] if name == "first" else values[-1] if name == "last" else _REDUCTIONS[name](values)


def accumulated(data: Array, name: str, skipna: bool = True) -> Array:
    (accumulate, neutral), is_counted = _ACCUMULATIONS[name], _counted(data, skipna)
    return np.where(is_counted, accumulate(np.where(is_counted, data, neutral)), np.nan)


def by_group(
    data: Array, name: str, ids: Any, count: int, skipna: bool = True, ddof: int = 1, min_count: int = 0, **others: Any
) -> Array:
    """A row whose id is negative belongs to no group."""
    _require_known(name, others)
    if name in _MOMENTS:
        return _moment(_rows(data, ids >= 0), ids[ids >= 0], count, name, skipna, ddof, min_count)
    order = np.argsort(ids, kind="stable")
    loose, *groups = np.split(order, np.searchsorted(ids[order], np.arange(count)))
    if name not in _ACCUMULATIONS:
        is_counted = np.asarray(_counted(data, skipna))
        parts = [reduced(data[rows[is_counted[rows]]], name, False, min_count=min_count) for rows in groups]
        return np.stack(parts) if count else data[:0]
    parts = [np.full(len(loose), np.nan, data.dtype), *(accumulated(data[rows], name, skipna) for rows in groups)]
    return np.concatenate(parts)[np.argsort(order)]


def by_window(data: Array, name: str, width: int, lead: int, min_periods: int, ddof: int = 1) -> Array:
    """Over the `width` rows that end `lead` rows after each."""
    rows = np.arange(len(data))[:, None] + np.arange(lead + 1 - width, lead + 1)
    is_counted = (rows >= 0) & (rows < len(data)) & np.asarray(_counted(data, True)).take(rows, mode="clip")
    result = by_group(data[rows[is_counted]], name, np.nonzero(is_counted)[0], len(data), False, ddof)
    return np.where(is_counted.sum(axis=1) >= min_periods, result, np.nan)
