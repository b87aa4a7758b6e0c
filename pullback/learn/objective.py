"""What an optimizer sees of an objective: a function of one flat vector."""

from collections.abc import Callable
from typing import Any

import pullback as pb

from .checks import Array

Unflatten = Callable[[Array], Any]
Evaluate = Callable[[Array], tuple[Array, Array]]  # from a vector to the value and the gradient


def _at_vector(vector: Array, unflatten: Unflatten, function: Callable[[Any], Array]) -> Array:
    return function(unflatten(vector))


class Derivatives:
    """Of `function(vector, *rest)` by the vector. They are made once, so that they compile once."""

    def __init__(self, function: Callable[..., Array], engine: str) -> None:
        marked = pb.differentiable(function, engine=engine)
        self.value_with_gradient = pb.value_with_gradient(marked, wrt=0)
        self.hessian_product = pb.hessian_vector_product(marked)


class FlatObjective:
    """`function(unflatten(vector))`. Unflattening inside the differentiated function costs nothing once compiled."""

    def __init__(self, function: Callable[[Any], Array], unflatten: Unflatten) -> None:
        self.function, self.unflatten = function, unflatten
        self.derivatives = Derivatives(_at_vector, getattr(function, "engine", "auto"))

    def value(self, vector: Array) -> Array:
        return self.function(self.unflatten(vector))

    def value_with_gradient(self, vector: Array) -> tuple[Array, Array]:
        return self.derivatives.value_with_gradient(vector, self.unflatten, self.function)  # type: ignore[no-any-return]

    def hessian_product(self, vector: Array, direction: Array) -> Array:
        return self.derivatives.hessian_product(vector, direction, self.unflatten, self.function)

    def estimator(self) -> Evaluate | None:
        """A cheaper, unbiased `value_with_gradient` that takes a new mini-batch at each call, if there is one."""
        return None


class Objective:
    """A function of a model, to be minimized."""

    def __call__(self, model: Any, /) -> Array:
        raise NotImplementedError

    def flattened(self, unflatten: Unflatten) -> FlatObjective:
        return FlatObjective(self, unflatten)

    def value_with_gradient(self, model: Any) -> tuple[Array, Any]:
        """The value, and the gradient in the structure of the model."""
        vector, unflatten = pb.flatten(model)
        value, gradient = self.flattened(unflatten).value_with_gradient(vector)
        return value, pb.flatten(pb.zero_tangent(model))[1](gradient)
