"""Side effects. Compiled code only notes them in a log; they are done once the whole call has succeeded."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import numpy as np

from ...rules.op import NUMBERS
from ...values.trees import NUMERIC, leaves_of, map_parts, mapped, structure_of, with_leaves
from .. import ir
from ..ir import Atom, CannotStage, Var
from ..layouts import may_overlap_itself
from ..staged import Staged, StagedArray
from .context import Context, Restart
from .heap import Place
from .outside import Outside
from .sequences import StagedList
from .shared_state import SharedState

Take = Callable[[Any], Any]  # from a run-time leaf, what the world outside may keep of it
Builds = Callable[[Sequence[Any]], Any]  # from the leaves as they were taken, a Python value


class Log(list[tuple[Any, ...]]):
    """The effects of one run, and how to undo its random draws if it fails."""

    def __init__(self, *generators: Any) -> None:
        self.states = [(rng, _state_of(rng)) for rng in generators]

    def defer(self, action: Action, *leaves: Any) -> None:
        self.append((action, leaves))

    def commit(self) -> None:
        """A leaf may be a view of an input that an earlier effect overwrites, so all are taken first."""
        taken = [(action, [take(leaf) for take, leaf in zip(action.takes, leaves)]) for action, leaves in self]
        for action, leaves in taken:
            action.build(leaves)

    def roll_back(self) -> None:
        for rng, state in self.states:
            if isinstance(rng, np.random.Generator):
                rng.bit_generator.state = state
            else:
                rng.set_state(state)


def _state_of(rng: Any) -> Any:
    return rng.bit_generator.state if isinstance(rng, np.random.Generator) else rng.get_state(legacy=False)


class Action:
    def __init__(self, name: str, takes: Sequence[Take], build: Builds) -> None:
        self.name, self.takes, self.build = name, takes, build


class Deferred:
    """Text, or another Python value, that is computed from run-time values and needed only by an effect."""

    def __init__(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs

    def now(self) -> Any:
        def known(value: Any) -> Any:
            if isinstance(value, Staged):
                return value._trace.assume(value)
            return value.now() if type(value) is Deferred else value

        return self.function(*mapped(known, self.args), **mapped(known, self.kwargs))

    def __add__(self, other: Any) -> Deferred:
        return Deferred(operator.add, self, other)

    def __radd__(self, other: Any) -> Deferred:
        return Deferred(operator.add, other, self)

    def __hash__(self) -> int:
        return hash(self.now())

    def __eq__(self, other: object) -> bool:
        return bool(self.now() == other)

    def __bool__(self) -> bool:
        return bool(self.now())

    def __repr__(self) -> str:
        return str(self.now())


def _draw(rng: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    return getattr(rng, method)(*args, **kwargs)


class Effects:
    def __init__(self, context: Context, outside: Outside) -> None:
        self.context, self.trace, self.outside = context, context.trace, outside
        self.log: Var | None = None
        self.generators: list[str] = []
        self.written: set[str] = set()
        self.written_paths: set[str] = set()
        self.shared = SharedState()
        self.count = 0  # of the effects and draws staged so far

    def _log(self) -> Var:
        if self.log is None:
            self.log = self.outside.input("log", ir.PYTHON_OBJECT, None)
            self.log.name = "effects"
        return self.log

    def emit(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        leaves: list[tuple[Atom, Take]] = []
        self.count += 1
        build = self._builder(Deferred(function, *args, **kwargs), leaves)
        action = Action(name, [take for _, take in leaves], build)
        self.trace.builder.append(ir.EFFECT, [self._log(), *(atom for atom, _ in leaves)], {"action": action})

    def text(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Deferred:
        """Text of the values as they are now, whatever becomes of them before it is shown."""

        def as_now(value: Any) -> Any:
            if type(value) in (list, tuple, dict) and id(value) not in self.outside.origins:
                return map_parts(as_now, value)
            return value.copy() if type(value) is StagedArray else value[:] if type(value) is StagedList else value

        return Deferred(function, *as_now(args), **as_now(kwargs))

    def show(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        """An effect that reads its arguments. An object from outside must first get what was stored in its arrays."""
        if self._reaches_outside(args):
            for source, array in self.outside.arrays:
                if array._writes:
                    self._write_back(source, array)
        self.emit(name, function, *args, **kwargs)

    def _reaches_outside(self, value: Any) -> bool:
        parts = value.args if type(value) is Deferred else value if type(value) in (list, tuple) else ()
        is_outside = id(value) in self.outside.origins and not isinstance(value, Staged)
        return is_outside or any(map(self._reaches_outside, parts))

    def _write_back(self, name: str, array: Any) -> None:
        self.emit("write_back", np.copyto, self.trace.wrap(self.outside.object_input(name)), array)

    def _builder(self, value: Any, leaves: list[tuple[Atom, Take]]) -> Builds:
        def leaf(atom: Atom, take: Take = lambda x: x) -> Builds:
            leaves.append((atom, take))
            return operator.itemgetter(len(leaves) - 1)

        origin = self.outside.origins.get(id(value)) or getattr(value, "__dict__", {}).get("_name")
        if origin is not None and not isinstance(value, Staged | tuple):
            return leaf(self.outside.object_input(origin))
        if isinstance(value, Staged | np.ndarray):
            return leaf(self.trace.atom(value), np.array if isinstance(value, np.ndarray) else lambda x: x)
        if type(value) is StagedList and (packing := value.packing):
            return leaf(self.trace.atom(value), lambda rows: [*map(packing, rows)])
        if type(value) is StagedList:
            return leaf(self.trace.atom(value), lambda rows: rows.tolist() if value.weak else [*np.array(rows)])
        if type(value) is Deferred:
            call, args, kwargs = value.function, self._builder(value.args, leaves), self._builder(value.kwargs, leaves)
            return lambda given: call(*args(given), **kwargs(given))
        if type(value) in (list, tuple, dict):
            parts = [self._builder(part, leaves) for part in (value.values() if type(value) is dict else value)]
            kind, keys = type(value), [*value] if type(value) is dict else None
            return lambda given: (
                kind(b(given) for b in parts) if keys is None else dict(zip(keys, (b(given) for b in parts)))
            )
        if (
            type(value) in NUMBERS
            or isinstance(value, str | bytes | type | Enum | np.dtype | None)
            or id(value) in self.outside.seen
        ):
            return lambda given: value
        structure = structure_of(value, NUMERIC)
        if not structure.leaf_count:
            raise CannotStage(f"A {type(value).__name__} made inside the function is kept or shown outside it.")
        numbers = self._builder([*leaves_of(structure, value)], leaves)
        return lambda given: with_leaves(structure, value, iter(numbers(given)))

    def _freeze_containers(self, value: Any) -> None:
        """The world outside gets a copy, which would miss later changes."""
        if type(value) in (list, dict, tuple, StagedList) and id(value) not in self.outside.origins:
            self.context.heap.frozen[id(value)] = value, None
            for part in () if type(value) is StagedList else value.values() if type(value) is dict else value:
                self._freeze_containers(part)

    def _keep(self, value: Any) -> None:
        self._freeze_containers(value)
        structure = structure_of(value, NUMERIC)
        with_leaves(structure, value, iter(leaves := [*leaves_of(structure, value)]), self._freeze_copied)
        for leaf in leaves:
            self.trace.arrays.freeze(leaf, "An array is changed after it was handed to the world outside.")

    def _freeze_copied(self, original: Any, _: Any) -> None:
        if id(original) not in self.outside.origins:
            self.context.heap.frozen[id(original)] = original, None

    def write(self, holder: Any, name: str, place: Place, value: Any) -> None:
        """Repeat, on the real object `name`, a write that was made to its mirror."""
        key = place.key
        path = self.outside.path_of(f"{name}.{key}" if place.is_attribute else f"{name}[{key!r}]")
        decisions = self.context.decisions
        if type(value) is int and path in decisions.integers and path not in decisions.dynamic:
            decisions.dynamic.add(path)  # a counter
            raise Restart
        if any(isinstance(leaf, Staged) for leaf in leaves_of(structure_of(value), value)):
            decisions.kept.add(path)
        self._keep(value)
        self.written.add(name)
        self.written_paths.add(path)
        action = (
            (setattr if isinstance(self.outside.values.get(name, type), type) else object.__setattr__)
            if place.is_attribute
            else operator.setitem
        )
        self.emit(f"set_{key}", action, holder, key, value)

    def remember(self, holder: Any, name: str, value: Any) -> None:
        """The value of a `cached_property`. It is data, unless it may come from something that this call changed."""
        if self.written or any(array._writes for _, array in self.outside.arrays):
            self.write(holder, self.outside.origins[id(holder)], Place(holder, name, True), value)
        else:
            self._keep(value)
            self.emit(f"set_{name}", object.__setattr__, holder, name, value)

    def call_method(self, owner: Any, method: str, args: Any, kwargs: Any) -> None:
        self._keep(tuple(args[0]) if method == "extend" and type(args[0]) is list else args)
        self.emit(
            method, lambda owner, *args, **kwargs: getattr(owner, method)(*args, **kwargs), owner, *args, **kwargs
        )

    def generator(self, name: str) -> Any:
        """A random generator from outside, whose state the log can restore."""
        self._log()
        self.generators += [name] * (name not in self.generators)
        return self.trace.wrap(self.outside.object_input(name))

    def draw(self, rng: Any, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if method in ("shuffle", "seed", "set_state", "spawn") or "out" in kwargs:
            raise CannotStage(f"A random generator's {method} changes an argument or the generator itself.")
        self.count += 1
        return self.trace.call_at_run_time(_draw, (rng, method, *args), kwargs, "closure")

    def finish(self) -> None:
        """Write back the arrays from outside that were stored into, and guard what that takes for granted."""
        outside = self.outside
        layout_matters = self.trace.arrays.layout_matters()
        for name, array in outside.arrays:
            if layout_matters and array.ndim:
                is_usual = array._layout is None
                outside.require(
                    f"{name}.flags.c_contiguous" if is_usual else f"{name}.strides == {outside.values[name].strides}"
                )
            if array._writes or array._spoiled:
                if not outside.values[name].flags.writeable:
                    raise ValueError("assignment destination is read-only")
                outside.require(f"{name}.flags.writeable")
                outside.demand(
                    f"{name}.flags.forc or not {outside.constant(may_overlap_itself)}({name})",
                    "An input whose elements may overlap one another is written.",
                )
                for other, _ in outside.arrays:
                    if other != name:
                        outside.demand(
                            f"not np.shares_memory({name}, {other})", "An input that overlaps another is written."
                        )
                self._write_back(name, array)
                self.written_paths.add(outside.paths[name])
        self.shared.require_apart(outside.readable(outside.paths.values()), outside.readable(self.written_paths))
        for name in self.written & outside.values.keys():
            real = outside.values[name]
            for other, _ in outside.seen.values():
                if type(held := outside.values.get(other)) is type(real) and held is not real:
                    outside.require(f"{name} is not {other}")
