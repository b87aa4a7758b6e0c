"""Reverse mode: pullbacks and gradients."""

from collections.abc import Callable
from typing import Any

from ..errors import bad_input, name_of
from ..rules.op import Array, dtype_of, shape_of
from ..values.point import Point, Wrt
from ..values.trees import LEAF, number_kind, tangent_leaves
from .chained import Chained, needs_no_tape
from .engines import Linearize, operate


def compute_pullback(linearize: Linearize, point: Point) -> tuple[Any, Callable[[Any], Any]]:
    linear = Chained(point) if needs_no_tape(point) else linearize(point)

    def pullback(cotangent: Any, wrt: Wrt = None) -> Any:
        seeds = tangent_leaves(linear.structure, linear.outputs, cotangent, "The cotangent")
        if wrt is None:
            return point.tangent(linear.pull(seeds))
        part, positions = point.narrowed(wrt)
        return part.tangent(linear.pull_some(seeds, positions))

    return linear.value, pullback


compute_pullback.suspends = "pull"  # type: ignore[attr-defined]


def compute_value_with_gradient(linearize: Linearize, point: Point) -> tuple[Array, Any]:
    linear = Chained(point) if needs_no_tape(point) else linearize(point)
    value = linear.value
    if number_kind(value) not in ("f", "i", "u", "b") or shape_of(value):
        found = f"an array of shape {shape_of(value)}" if shape_of(value) else f"a {value.__class__.__name__}"
        raise bad_input(
            f"A gradient needs one real number, but {name_of(point.function)} returned {found}.",
            "Sum the result, or use pb.jacobian or pb.value_with_pullback.",
        )
    return value, point.tangent(linear.pull([dtype_of(value).type(1)] if linear.structure is LEAF else []))


def compute_gradient(linearize: Linearize, point: Point) -> Any:
    return compute_value_with_gradient(linearize, point)[1]


def value_with_pullback(f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, **kwargs: Any) -> Any:
    """`f(*args)`, and the function from a cotangent of that value to the cotangents of the arguments.

    `pullback(cotangent, wrt=...)` gives those of some of the arguments, and skips the work for the others.
    """
    return operate(compute_pullback, f, args, kwargs, wrt)


def value_with_gradient(f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, **kwargs: Any) -> Any:
    """`f(*args)`, which must be a real number, and its gradient. With no `args`, the function that gives both."""
    return operate(compute_value_with_gradient, f, args, kwargs, wrt)


def gradient(f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, **kwargs: Any) -> Any:
    """The gradient of the real number `f(*args)`. With no `args`, the function that gives it."""
    return operate(compute_gradient, f, args, kwargs, wrt)
