"""Calls of library functions and of the user's rules, as operations on the numbers and arrays in their arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..rules.op import PLAIN
from ..values.trees import leaves_of, mapped, structure_of

RandomGenerator = np.random.Generator | np.random.RandomState


@dataclass(frozen=True, slots=True)
class Hole:
    position: int


def filled(template: Any, leaves: Sequence[Any]) -> Any:
    return mapped(lambda part: leaves[part.position] if type(part) is Hole else part, template)


class Call:
    """A library call as a function of the numeric leaves of its arguments, giving those of its result."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.example: Any = None

    def __call__(self, *leaves: Any) -> Any:
        guarded = [_read_only(leaf) for leaf in leaves]
        result = self.function(*filled(self.args, guarded), **filled(self.kwargs, guarded))
        self.example = result if self.example is None else self.example
        if type(result) in PLAIN:
            return result
        structure = structure_of(result, "biufc")
        return result if structure.kind == "leaf" else tuple(leaves_of(structure, result))


class PullbackCall(NamedTuple):
    """A call of a user's pullback, which answers for `arguments` arguments; those at `places` are real numbers."""

    places: tuple[int, ...]
    arguments: int
    may_be_longer: bool

    def __call__(self, pullback: Callable[..., Any], *seeds: Any) -> Any:
        return pullback(*seeds)


class DifferentialCall(NamedTuple):
    """A call of a user's forward rule on its arguments, and then on the tangents of those that are real numbers."""

    rule: Callable[..., Any]
    are_real: tuple[bool, ...]

    def parted(self, operands: Sequence[Any]) -> tuple[Sequence[Any], list[Any]]:
        tangents = iter(operands[len(self.are_real) :])
        return operands[: len(self.are_real)], [next(tangents) if is_real else None for is_real in self.are_real]

    def __call__(self, *operands: Any) -> Any:
        args, tangents = self.parted(operands)
        return self.rule(*args)[1](*tangents)


def _read_only(leaf: Any) -> Any:
    if type(leaf) is np.ndarray:
        leaf = leaf.view()
        leaf.flags.writeable = False
    return leaf
