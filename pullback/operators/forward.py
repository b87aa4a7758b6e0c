"""Forward mode: differentials, and derivatives with respect to one number."""

from collections.abc import Callable
from typing import Any

from ..errors import bad_input
from ..rules.op import dtype_of, shape_of
from ..values.point import Point, Wrt
from ..values.tangents import require_real
from ..values.trees import LEAF, tangent_from, tangent_leaves
from .engines import Linearize, operate


def compute_differential(linearize: Linearize, point: Point) -> tuple[Any, Callable[..., Any]]:
    linear = linearize(point)

    def differential(*tangents: Any) -> Any:
        if len(tangents) != len(point.slots):
            raise bad_input(
                f"The differential got {len(tangents)} tangent(s) for {len(point.slots)} argument(s).",
                "Give one for each differentiated argument, with None for zero.",
            )
        given = tangent_leaves(point.structure, point.leaves, tangents, "The tangent")
        require_real(given, point.leaves)
        return tangent_from(linear.structure, iter(linear.push(given)))

    return linear.value, differential


compute_differential.suspends = "push"  # type: ignore[attr-defined]


def compute_value_with_derivative(linearize: Linearize, point: Point, order: int) -> tuple[Any, Any]:
    if len(point.leaves) != 1 or shape_of(point.leaves[0]) or LEAF not in point.structure.children:
        raise bad_input(
            "A derivative is taken with respect to one number.",
            "Choose it with wrt=, or use pb.gradient or pb.jacobian for arrays and several arguments.",
        )
    if order == 0:
        value = linearize(point).value
        return value, value
    if order == 1:
        linear = linearize(point)
        tangents = linear.push([dtype_of(point.leaves[0]).type(1)])
        return linear.value, tangent_from(linear.structure, iter(tangents))
    lower = point.of(lambda inner: compute_value_with_derivative(linearize, inner, order - 1))
    (value, _), (_, highest) = compute_value_with_derivative(linearize, lower, 1)
    return value, highest


def compute_derivative(linearize: Linearize, point: Point, order: int) -> Any:
    return compute_value_with_derivative(linearize, point, order)[1]


def _checked(order: int) -> int:
    if not isinstance(order, int) or order < 0:
        raise bad_input(f"order={order!r} is not the order of a derivative.", "Use a whole number, such as 2.")
    return order


def value_with_differential(f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, **kwargs: Any) -> Any:
    """`f(*args)`, and the linear function from tangents, one for each argument, to the tangent of that value."""
    return operate(compute_differential, f, args, kwargs, wrt)


def value_with_derivative(f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, order: int = 1, **kwargs: Any) -> Any:
    """`f(x)` and its derivative of the given order, for a number `x` and any result."""
    return operate(compute_value_with_derivative, f, args, kwargs, wrt, order=_checked(order))


def derivative(f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, order: int = 1, **kwargs: Any) -> Any:
    """The derivative of `f(x)` of the given order, for a number `x` and any result."""
    return operate(compute_derivative, f, args, kwargs, wrt, order=_checked(order))
