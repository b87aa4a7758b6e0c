"""Comparing derivatives with finite differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import PullbackError, message, name_of
from ..rules.op import Array, dtype_of, reach
from ..values.point import Point, Wrt
from ..values.tangents import joined, parted, real_size
from ..values.trees import leaves_of, structure_of
from .marking import Differentiable, differentiable, unmarked
from .matrices import jacobian
from .reverse import gradient

SAMPLE = 64  # of more entries than this, in the arguments or the result, a sample is checked


class DerivativeMismatch(PullbackError, AssertionError):
    """A derivative disagrees with finite differences."""


def _unit_vectors(size: int) -> tuple[Array, Array]:
    positions = np.sort(np.random.default_rng(0).permutation(size)[:SAMPLE])
    return positions, (positions[:, None] == np.arange(size)).astype(float)


def _entry(point: Point, position: int) -> str:
    """The argument and entry at a position of the joined leaves."""
    leaves = iter(point.leaves)
    for slot, child in zip(point.slots, point.structure.children):
        for number in range(child.leaf_count):
            if position < real_size(leaf := next(leaves)):
                index = tuple(map(int, np.unravel_index(position % np.size(leaf), np.shape(leaf))))
                return (
                    f"argument {slot!r}"
                    + f", leaf {number}" * (child.leaf_count > 1)
                    + f", entry {index}" * bool(index)
                )
            position -= real_size(leaf)
    raise IndexError(position)


def _differences(function: Callable[[Array], Array], x: Array, directions: Array, steps: Array) -> Array:
    """Central differences of fourth order, a column for each direction."""

    def slope(direction: Array, h: float) -> Array:
        return (function(x + h * direction) - function(x - h * direction)) / (2 * h)

    return np.stack([(4 * slope(u, h) - slope(u, 2 * h)) / 3 for u, h in zip(directions, steps)], axis=1)


class _Flattened:
    """The function as one from a real vector to a real vector."""

    def __init__(self, point: Point) -> None:
        self.point = point

    def __call__(self, x: Array) -> Array:
        args, kwargs = self.point.arguments_with(parted(x, self.point.leaves))
        value = reach(self.point.function)(*args, **kwargs)
        return joined([*leaves_of(structure_of(value), value)])


class _Weighted:
    def __init__(self, function: Callable[[Array], Array], weights: Array) -> None:
        self.function, self.weights = function, weights

    def __call__(self, x: Array) -> Array:
        return np.sum(self.weights * reach(self.function)(x))


def check_derivatives(
    f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, order: int = 2, rtol: float | None = None, **kwargs: Any
) -> None:
    """Compare reverse mode, forward mode and (unless `order=1`) second derivatives with finite differences.

    Raises a `PullbackError` that says which argument and entry disagree, and by how much. `rtol` is relative
    to the largest entry of each column, and defaults to 1e-6 (1e-2 for float32).
    """
    point = Point(f, args, kwargs, unmarked(f, wrt)[1])
    engine = f.engine if isinstance(f, Differentiable) else "closures"
    is_single = any(np.finfo(dtype_of(leaf)).bits < 64 for leaf in point.leaves)
    step, rtol = (1e-2, rtol or 1e-2) if is_single else (1e-5, rtol or 1e-6)
    x = joined(point.leaves).astype(float)
    columns, directions = _unit_vectors(x.size)
    flat = differentiable(_Flattened(point), engine=engine)
    value = flat(x)
    if not x.size or not value.size:
        return

    def compare(what: str, function: Callable[[Array], Array], found: Array, rows: Any = ...) -> None:
        sizes, values = np.abs(x[columns]), function(x)
        floor = 1e-3 * np.max(np.abs(values), where=np.isfinite(values), initial=1e-3) / np.maximum(sizes, 1)
        wrong = np.True_
        for steps in (step * np.maximum(sizes, 1), step / 10 * np.where(sizes, sizes, 1)):  # the second, near a kink
            with np.errstate(invalid="ignore"):
                expected = _differences(function, x, directions, steps)[rows]
                scale = np.max(np.abs(expected), axis=0, where=np.isfinite(expected), initial=0) + floor
                wrong = wrong & np.isfinite(values[rows])[:, None] & ~(np.abs(found - expected) <= rtol * scale)
            if not wrong.any():
                return
        i, j = np.argwhere(wrong)[0]
        raise DerivativeMismatch(
            message(
                f"{what} of {name_of(f)} disagrees with finite differences for {_entry(point, columns[j])} "
                f"(entry {np.arange(values.size)[rows][i]} of the result): {found[i, j]:.9g} against "
                f"{expected[i, j]:.9g}, a difference of {abs(found[i, j] - expected[i, j]):.3g}.",
                "Check the rule for that argument, or move the point if it lies on a kink.",
            )
        )

    rows, seeds = _unit_vectors(value.size)
    compare("Reverse mode", flat, jacobian(flat, x, mode="reverse", seed=seeds)[:, columns], rows)
    compare("Forward mode", flat, jacobian(flat, x, mode="forward", seed=directions.T))
    if order >= 2:
        weights = np.random.default_rng(1).uniform(0.5, 1.5, value.size) * np.isfinite(value)
        slopes = gradient(differentiable(_Weighted(flat, weights), engine=engine))
        compare("The second derivative", slopes, jacobian(slopes, x, mode="forward", seed=directions.T))
