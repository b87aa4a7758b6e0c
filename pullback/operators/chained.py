"""Reverse mode for a function made only of primitives: their pullbacks are chained, and there is no tape."""

from collections.abc import Sequence

import numpy as np

from ..errors import NotDifferentiableError, message
from ..rules.op import Array, current_trace, top_trace
from ..values.point import Point, PullsAll
from ..values.tangents import zero_like
from ..values.trees import leaves_of, structure_of, tangent_from, tangent_leaves
from .combinators import Composable


def needs_no_tape(point: Point) -> bool:
    if not (isinstance(point.function, Composable) and point.function.is_made_of_primitives()):
        return False
    given = point.args, point.kwargs
    is_nested = current_trace.get() is not None or top_trace(*leaves_of(structure_of(given), given)) is not None
    return not is_nested and all(isinstance(slot, int) for slot in point.slots)


class Chained(PullsAll):
    """The reverse half of a `Linearization`."""

    def __init__(self, point: Point) -> None:
        self.point = point
        args, kwargs = point.arguments_with(point.leaves)
        self.value, self.pullback = point.function.with_pullback(*args, **kwargs)  # type: ignore[attr-defined]
        self.structure = structure_of(self.value)
        self.outputs = [*leaves_of(self.structure, self.value)]
        self.is_finite = _are_finite([*point.leaves, *self.outputs])

    def pull(self, cotangents: Sequence[Array | None]) -> list[Array]:
        point = self.point
        given = self.pullback(tangent_from(self.structure, iter(cotangents)))
        selected = [given if len(point.args) == 1 else given[slot] for slot in point.slots]
        found = tangent_leaves(point.structure, point.leaves, selected, "The cotangent")
        if self.is_finite and _are_finite(cotangents) and any(g is not None and np.isnan(g).any() for g in found):
            raise NotDifferentiableError(
                message(
                    f"The derivative of {point.function!r} is NaN, although its value is finite.",
                    "Move the point, or mend the pullback of the primitive that gives NaN here.",
                )
            )
        return [zero_like(leaf) if g is None else g for g, leaf in zip(found, point.leaves)]


def _are_finite(leaves: Sequence[Array | None]) -> bool:
    return all(leaf is None or np.isfinite(leaf).all() for leaf in leaves)
