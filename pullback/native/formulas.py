"""Functions that have no native form of their own, written in terms of those that do. They are staged, not run."""

import math
from typing import Any

import numpy as np

from ..rules.elementary import sigmoid
from ..rules.op import Array, operand

MOST_COMPARISONS = 1 << 14  # a search that compares with every entry is quicker than a call up to this size


def _logaddexp(a: Array, b: Array) -> Array:
    return np.where(a == b, a + math.log(2), np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b))))


def _logaddexp2(a: Array, b: Array) -> Array:
    return np.where(a == b, a + 1, np.maximum(a, b) + np.log1p(np.exp2(-np.abs(a - b))) * math.log2(math.e))


def _relative_entropy(p: Array, q: Array) -> Array:
    ratio, limits = p / q, np.finfo(np.result_type(p))
    is_safe = (ratio > limits.smallest_normal) & (ratio < np.inf)
    far = np.log(np.where(is_safe, ratio, p)) - np.log(np.where(is_safe, 1, q))
    inside = p * np.where((ratio > 0.5) & (ratio < 2), np.log1p((p - q) / q), far)
    outside = np.where((p == 0) & (q >= 0), np.zeros_like(p), np.inf)
    return np.where((p > 0) & (q > 0) | np.isnan(p) | np.isnan(q), inside, outside)


def _huber(delta: Array, r: Array) -> Array:
    return np.where(delta < 0, np.inf, np.where(np.abs(r) <= delta, 0.5 * r * r, delta * (np.abs(r) - 0.5 * delta)))


FORMULAS: dict[str, Any] = {
    "logaddexp": _logaddexp,
    "logaddexp2": _logaddexp2,
    "heaviside": lambda x, at_zero: np.where(x == 0, at_zero, np.maximum(np.sign(x), 0)),
    "entr": lambda x: np.where(x < 0, -np.inf, np.where(x == 0, 0, -x * np.log(x))),
    "rel_entr": _relative_entropy,
    "huber": _huber,
    "expit": sigmoid,
    "deg2rad": lambda x: x * (math.pi / 180),
    "radians": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "degrees": lambda x: x * (180 / math.pi),
    "xlogy": lambda x, y: np.where((x == 0) & (y == y), 0, x * np.log(y)),
    "xlog1py": lambda x, y: np.where((x == 0) & (y == y), 0, x * np.log1p(y)),
}
# The rules' own elementwise functions that are written in plain NumPy, and so are their own formulas.
INLINED = frozenset({"sech_squared", "sigmoid", "corrected", "constant", "root_of_squares", "unchanged"})

# By operation: the state before the first entry, and the step.
SCANS: dict[str, tuple[int, Any]] = {
    "cumsum": (0, lambda i, total, x: total + x),
    "cumprod": (1, lambda i, product, x: product * x),
    "linear_recurrence": (0, lambda i, last, factor, term: np.where(i == 0, term, factor * last + term)),
}


def _size(x: Array) -> float:
    return size if type(size := np.size(x)) is int else math.inf


def _first_extreme(extreme: Any) -> Any:
    def search(require_number: Any, a: Array, axis: int | None = None, **others: Any) -> Array | None:
        if others or _size(a := operand(a)) == math.inf or not np.ndim(a):
            return None
        a, axis = (np.reshape(a, -1), 0) if axis is None else (a, axis)
        positions = np.arange(a.shape[axis]).reshape(-1, *[1] * (a.ndim - 1 - axis % a.ndim))
        require_number(best := extreme(a, axis=axis, keepdims=True))
        return np.min(np.where(a == best, positions, a.shape[axis]), axis=axis)

    return search


def _searchsorted(require_number: Any, a: Array, v: Array, side: str = "left", sorter: Any = None) -> Array | None:
    a, v = operand(a), operand(v)
    if sorter is not None or _size(a) < 2 or _size(a) * _size(v) > MOST_COMPARISONS:
        return None
    require_number(np.where(np.all(a[1:] >= a[:-1]), 0, np.nan))  # an unsorted table is left to NumPy
    v = np.expand_dims(v, -1) if np.ndim(v) else v
    return np.sum(~(a >= v) if side == "left" else ~(a > v), axis=-1)


def _isclose(
    require_number: Any, a: Array, b: Array, rtol: Array = 1e-5, atol: Array = 1e-8, equal_nan: bool = False
) -> Array:
    a, b = operand(a) * 1.0, operand(b) * 1.0
    close = (np.abs(a - b) <= atol + rtol * np.abs(b)) & np.isfinite(b) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


# Each gives None where the call into Python is better.
SEARCHES: dict[Any, Any] = {
    np.argmax: _first_extreme(np.max),
    np.argmin: _first_extreme(np.min),
    np.searchsorted: _searchsorted,
    np.isclose: _isclose,
    np.allclose: lambda *args, **kwargs: np.all(_isclose(*args, **kwargs)),
}
