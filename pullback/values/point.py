"""A call to differentiate: the function, its arguments, and which of them `wrt` selects."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from ..errors import PullbackError, bad_input, name_of
from ..rules.op import Array
from .derived import rederive
from .fields import is_float_annotation
from .tangents import as_real, real_structure
from .trees import (
    CONSTANT,
    LEAF,
    Structure,
    layout_of,
    leaves_of,
    number_kind,
    part_of,
    structure_of,
    tangent_from,
    with_leaves,
)

Wrt = int | str | Sequence[int | str] | None
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # a builtin that has no signature
        return []


def keywords_alone(kwargs: dict[str, Any]) -> PullbackError:
    return bad_input(
        f"The point is given by keywords alone ({', '.join(kwargs)}).",
        "Pass the first argument by position, or pass no arguments to get a function.",
    )


class Point:
    def __init__(self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], wrt: Wrt) -> None:
        self.function, self.args, self.kwargs = function, tuple(args), kwargs
        if wrt is None:
            self.slots: list[int | str] = [*range(len(args))]
            self.is_bare = len(args) == 1
            children = self._default_structures()
        else:
            self._select(wrt)
            children = [real_structure(self[slot]) for slot in self.slots]
        self.selected = tuple(self[slot] for slot in self.slots)
        count = sum(child.leaf_count for child in children)
        self.structure = Structure("sequence", tuple(range(len(children))), tuple(children), count, tuple)
        self._check(named=wrt is not None)
        self.leaves: list[Array] = [*map(as_real, leaves_of(self.structure, self.selected))]

    def __getitem__(self, slot: int | str) -> Any:
        return self.args[slot] if isinstance(slot, int) else self.kwargs[slot]

    @functools.cached_property
    def ways_to(self) -> Counter[int]:
        """How often the arguments refer to each container, by its id."""
        ways, waiting = Counter[int](), [*self.args, *self.kwargs.values()]
        for value in waiting:
            if layout := layout_of(value):
                ways[id(value)] += 1
                if ways[id(value)] <= 2:  # twice, so that its parts count twice too
                    waiting += (part_of(value, layout[0], key) for key in layout[1])
        return ways

    def _default_structures(self) -> list[Structure]:
        children = [*map(structure_of, self.args)]
        if not any(child.leaf_count for child in children) and not structure_of(self.kwargs).leaf_count:
            return [structure_of(arg, "iu") for arg in self.args]
        if any(number_kind(arg) in ("i", "u") for arg in self.args):
            for i, (arg, parameter) in enumerate(zip(self.args, parameters_of(self.function))):
                if is_float_annotation(parameter.annotation) and number_kind(arg) in ("i", "u"):
                    children[i] = LEAF
        return children

    def _select(self, wrt: Wrt) -> None:
        self.is_bare = not isinstance(wrt, tuple | list)
        self.slots = [self._slot(name) for name in (wrt if isinstance(wrt, tuple | list) else [wrt])]

    def _slot(self, name: Any) -> int | str:
        """Where the argument that `wrt` calls `name` is: its position, or its keyword."""
        name = int(name) if isinstance(name, np.integer) else name
        if type(name) is int and -len(self.args) <= name < len(self.args):
            return name % len(self.args)
        if isinstance(name, str) and name in self.kwargs:
            return name
        parameters = parameters_of(self.function)
        for position, parameter in enumerate(parameters):
            is_positional = parameter.kind in POSITIONAL
            if name == parameter.name or (type(name) is int and name == position and is_positional):
                if is_positional and position < len(self.args):
                    return position
                if parameter.name not in self.kwargs and parameter.default is not parameter.empty:
                    self.kwargs = {**self.kwargs, parameter.name: parameter.default}
                if parameter.name in self.kwargs:
                    return parameter.name
        names = ", ".join(parameter.name for parameter in parameters)
        raise bad_input(
            f"wrt={name!r} is not an argument of this call of {name_of(self.function)}.",
            f"Use a position below {len(self.args)}" + (f", or one of the names {names}." if names else "."),
        )

    def _check(self, named: bool) -> None:
        if len(set(self.slots)) < len(self.slots):
            raise bad_input("wrt names the same argument twice.", "Name each argument once.")
        if self.kwargs and not self.args and not named:
            raise keywords_alone(self.kwargs)
        for slot, child in zip(self.slots, self.structure.children):
            if child is CONSTANT and (named or not self.structure.leaf_count and len(self.slots) == 1):
                value = self[slot]
                what = f"an array of dtype {value.dtype}" if number_kind(value) == "O" else f"a {type(value).__name__}"
                raise bad_input(
                    f"Argument {slot!r} is {what}, which has no derivative.",
                    "Pass floats, arrays, or tuples, lists, dicts or dataclasses of them; "
                    "decorate any other class with @pb.differentiable.",
                )

    def arguments_with(
        self, leaves: Iterable[Array], copied: Callable[[Any, Any], None] | None = None
    ) -> tuple[list[Any], dict[str, Any]]:
        def finish(original: Any, twin: Any) -> None:
            rederive(original, twin)
            if copied is not None:
                copied(original, twin)

        args, kwargs = list(self.args), dict(self.kwargs)
        for slot, value in zip(self.slots, with_leaves(self.structure, self.selected, iter(leaves), finish)):
            if isinstance(slot, int):
                args[slot] = value
            else:
                kwargs[slot] = value
        return args, kwargs

    def of(self, compute: Callable[[Point], Any]) -> Point:
        """The same point, of the function that maps each point of this function to `compute(point)`."""

        def derived(*args: Any, **kwargs: Any) -> Any:
            return compute(self._moved(self.function, args, kwargs))

        return self._moved(derived, self.args, self.kwargs)

    def _moved(self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Point:
        moved = copy.copy(self)
        moved.function, moved.args, moved.kwargs = function, tuple(args), kwargs
        moved.selected = tuple(moved[slot] for slot in self.slots)
        moved.leaves = [*map(as_real, leaves_of(self.structure, moved.selected))]
        return moved

    def narrowed(self, wrt: Wrt) -> tuple[Point, list[int]]:
        """This point with fewer arguments selected, and the positions of their leaves among this one's."""
        part = copy.copy(self)
        part._select(wrt)
        if not set(part.slots) <= set(self.slots):
            raise bad_input(f"wrt={wrt!r} was not differentiated.", "Name it in the wrt of value_with_pullback too.")
        places = [*map(self.slots.index, part.slots)]
        starts = [0, *itertools.accumulate(child.leaf_count for child in self.structure.children)]
        positions = [position for i in places for position in range(starts[i], starts[i + 1])]
        children = tuple(self.structure.children[i] for i in places)
        part.structure = Structure("sequence", tuple(range(len(places))), children, len(positions), tuple)
        part.selected, part.leaves = tuple(self.selected[i] for i in places), [self.leaves[i] for i in positions]
        return part, positions

    def tangent(self, leaves: Iterable[Any]) -> Any:
        """A derivative in the form that the caller asked for: bare, or a tuple."""
        parts = tangent_from(self.structure, iter(leaves))
        return parts[0] if self.is_bare else parts


class PullsAll:
    """For a `Linearization` that can skip none of the work of `pull`."""

    pull: Callable[..., list[Array]]

    def pull_some(self, cotangents: Sequence[Array | None], positions: Sequence[int]) -> list[Array]:
        found = self.pull(cotangents)
        return [found[position] for position in positions]


class Linearization(Protocol):
    """One evaluation of a function at a point, with its derivative as a linear map. Every engine gives one."""

    value: Any
    structure: Structure  # of the value
    outputs: list[Array]  # its leaves

    def pull(self, cotangents: Sequence[Array | None]) -> list[Array]:
        """From a cotangent for each output, one for each leaf of the point."""

    def pull_some(self, cotangents: Sequence[Array | None], positions: Sequence[int]) -> list[Array]:
        """The results of `pull` at `positions`. An engine may skip the work for the others."""

    def push(self, tangents: Sequence[Array | None]) -> list[Array]:
        """From a tangent for each leaf of the point, one for each output."""

    def matrix(self, forward: bool, seed: Array | None) -> Array:
        """The Jacobian `J` between the joined leaves, or `J @ seed` forward, or `seed @ J` in reverse."""
