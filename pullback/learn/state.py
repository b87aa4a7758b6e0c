"""Evaluate first, then differentiate: the state of an evaluation is its pullback."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pullback as pb

from .checks import Array, as_floats, as_rows, require_finite


@dataclass(frozen=True)
class State:
    """What one evaluation stored. Each method gives the derivative of `sum(weights * outputs)`, any number of times.

    `weights` has the shape of the outputs. A parameter derivative has the structure of the model, and an input
    derivative the shape of the batch; it is a pair for a kernel on two batches.
    """

    pullback: Callable[..., Any]

    def weighted_parameter_derivative(self, weights: Any) -> Any:
        return self.pullback(as_floats(weights), wrt=0)

    def weighted_input_derivative(self, weights: Any) -> Any:
        return self.pullback(as_floats(weights), wrt=1)

    def weighted_derivatives(self, weights: Any) -> tuple[Any, Any]:
        """The parameter derivative and the input derivative, from one sweep."""
        parameters, inputs = self.pullback(as_floats(weights))
        return parameters, inputs


# Which derivative will be asked for is not yet known, and a tape can leave that choice until the sweep.
@pb.differentiable(engine="closures")
def _outputs(model: Any, inputs: Any) -> Array:
    return model(*inputs) if isinstance(inputs, tuple) else model(inputs)


def _checked(batch: Any) -> Array:
    batch = as_floats(batch)
    require_finite("inputs", as_rows(batch))
    return batch


def evaluate(model: Any, batch: Any, other: Any = None) -> tuple[Array, State]:
    """The outputs of any dataclass with a `__call__`, and the state that gives their weighted derivatives."""
    inputs = _checked(batch) if other is None else (_checked(batch), _checked(other))
    outputs, pullback = pb.value_with_pullback(_outputs, model, inputs, wrt=(0, 1))
    return outputs, State(pullback)
