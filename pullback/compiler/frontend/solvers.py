"""Calls of solvers that take the user's functions, such as `brentq` and `solve_ivp`.

Each callback is staged as a subprogram, for the arguments that a trial solve hands it. The solve stays a call into
Python, and so does its Jacobian, for which the solver's one rule runs on closures.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Sequence
from types import MethodType
from typing import Any

import numpy as np

from ...closures.recording import Recording
from ...errors import name_of
from ...rules.callbacks import first_order
from ...rules.op import Array, Op, dtype_of, operand, shape_of, untraced
from ...rules.table import Definition
from ...values.point import Point
from ...values.tangents import joined
from ...values.trees import NUMERIC, leaves_of, mapped, structure_of, with_leaves
from .. import ir
from ..activity import reached_from
from ..calls import Hole, filled
from ..ir import Atom, CannotStage, Fault, Type, Var, type_of
from ..staged import Staged
from ..staging import ASSUMED
from ..subprograms import Subprogram
from ..typing_ import static_size
from .functions import Function
from .heap import is_users
from .objects import Objects

MAX_SIGNATURES = 8
_REAL = np.dtype(float)
_UNPACKS = {"unpacks": True}


class _Passed:
    """Stands for one of the `args` that a solver only hands on."""

    def __init__(self, position: int) -> None:
        self.position = position


class _Unstaged(Exception):
    """A callback, and a signature for which it has no subprogram."""


def _signature(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """A solver may hand on the start as it was given, in integers, before it goes on in floats."""
    return tuple([arg if type(arg) is _Passed else shape_of(arg) and (arg.shape, arg.dtype) for arg in args])


class _Slot:
    """Where a callback goes. For each signature, a subprogram and the leaves of the solve that it captures."""

    def __init__(self) -> None:
        self.attributes: dict[str, Any] = {}
        self.programs: dict[tuple[Any, ...], tuple[Subprogram, list[int]]] = {}

    def _misreads(self, args: tuple[Any, ...]) -> bool:
        """Whether NumPy's number was staged as Python's, whose comparisons differ under `~` and `+`."""
        parameters = self.programs[_signature(args)][0].parameters
        own = (arg for arg in args if type(arg) is not _Passed)
        return any(var.weak and type(arg) not in (int, float) for var, arg in zip(parameters, own))

    def function(self, leaves: Sequence[Array], is_trial: bool) -> Any:
        calls = {key: program.bound([leaves[i] for i in places]) for key, (program, places) in self.programs.items()}

        def callback(*args: Any) -> Array:
            args = tuple([operand(arg) if type(arg) in (list, tuple) else arg for arg in args])  # y0, as it was given
            if (call := calls.get(_signature(args))) is None or is_trial and self._misreads(args):
                raise _Unstaged(self, args)
            return call(*[arg for arg in args if type(arg) is not _Passed])

        vars(callback).update(self.attributes)
        return callback


def _blank(result: Any) -> Any:
    """All that a result holds besides its numbers."""
    structure = structure_of(result, NUMERIC)
    return with_leaves(structure, result, (dtype_of(leaf).kind for leaf in leaves_of(structure, result)))


def _is_plain(blank: Any) -> bool:
    if isinstance(blank, dict | list | tuple):
        return all(map(_is_plain, blank.values() if isinstance(blank, dict) else blank))
    return isinstance(blank, str | None)


class Solve:
    """The run-time side: a solver's call as a function of numbers and arrays."""

    def __init__(self, definition: Definition, args: Any, kwargs: Any) -> None:
        self.definition, self.args, self.kwargs = definition, args, kwargs
        self.slots: list[_Slot] = []  # their holes count from the end
        self.blank: Any = None
        self.shapes: list[tuple[int | None, ...]] = []  # of the result's leaves, with None for an extent that moves
        self.active: tuple[int, ...] = ()

    def call(self, function: Any, leaves: Sequence[Array], is_trial: bool = False) -> Any:
        parts = [*leaves, *(slot.function(leaves, is_trial) for slot in reversed(self.slots))]
        return function(*filled(self.args, parts), **filled(self.kwargs, parts))

    def solution(self, *leaves: Array) -> tuple[Any, ...]:
        """The leaves of the result, then the extents that move."""
        result = self.call(self.definition.function, leaves)
        found = [*leaves_of(structure_of(result, NUMERIC), result)]
        if _blank(result) != self.blank or [*map(np.ndim, found)] != [*map(len, self.shapes)]:
            raise Fault("the solver ended in another way")
        extents = [pair for leaf, shape in zip(found, self.shapes) for pair in zip(shape_of(leaf), shape)]
        if any(expected not in (None, n) for n, expected in extents):
            raise Fault(ASSUMED)
        return found, *(n for n, expected in extents if expected is None)

    def jacobian(self, *leaves: Array) -> tuple[Array, ...]:
        """Of each real leaf of the result, in the active leaves."""

        def real_parts(*traced: Array) -> list[Array]:
            result = self.call(self.definition, traced)
            return [*leaves_of(structure_of(result, "f"), result)]

        with untraced():
            linear = Recording(Point(real_parts, leaves, {}, self.active))
            sizes = [*map(np.size, linear.outputs)]
            matrix = linear.matrix(sum(map(np.size, linear.inputs)) <= sum(sizes), None)
        return tuple(np.split(matrix, np.cumsum(sizes[:-1], dtype=int)))


_PARTS = Op("parts_of_solution", tuple, "discrete", role="plumbing")


def is_callback(value: Any) -> bool:
    is_operator = type(value).__module__.startswith("pullback.operators")
    is_function = isinstance(value, Function | functools.partial | MethodType)
    return is_function or callable(value) and (is_operator or is_users(value))


class SolverCall:
    def __init__(self, objects: Objects, definition: Definition, args: Any, kwargs: dict[str, Any]) -> None:
        self.objects, self.trace, self.builder = objects, objects.trace, objects.trace.builder
        self.name, self.site = name_of(definition.function), self.builder.site
        self.leaves: list[Atom] = []
        self.functions: dict[_Slot, Any] = {}
        bound = inspect.signature(definition.function).bind(*args, **kwargs)
        given = bound.arguments.get("args")
        self.passed = [*given] if type(given) is tuple else [given]
        if given is not None:
            bound.arguments["args"] = tuple(map(_Passed, range(len(given)))) if type(given) is tuple else _Passed(0)
        self.solve = Solve(definition, *mapped(self._template, (bound.args, bound.kwargs)))
        self.solve.slots = [*self.functions]

    def _leaf(self, atom: Atom) -> int:
        if static_size(type_of(atom).shape) is None or type_of(atom).dtype.kind not in "biuf":
            raise CannotStage(f"{self.name} is given a complex number, or an array whose length varies.")
        if type(atom) is not Var or atom not in self.leaves:
            self.leaves.append(atom)
        return self.leaves.index(atom) if type(atom) is Var else len(self.leaves) - 1

    def _template(self, value: Any) -> Any:
        if isinstance(value, Staged | np.ndarray):
            return Hole(self._leaf(self.trace.atom(value)))
        if callable(value) and not isinstance(value, type):
            self.functions[slot := _Slot()] = value
            for name in ("terminal", "direction"):  # of an event
                with contextlib.suppress(AttributeError):
                    slot.attributes[name] = self.objects.known(self.objects.attribute(value, name))
            return Hole(-len(self.functions))
        if not isinstance(value, _Passed | str | int | float | np.number | type | None):
            raise CannotStage(f"{self.name} is given a {type(value).__name__}, which cannot be compiled.")
        return value

    def _stage(self, slot: _Slot, args: tuple[Any, ...]) -> None:
        trace, builder, heap = self.trace, self.builder, self.objects.heap
        scope, effects = builder.open(), self.objects.effects.count
        heap.enter(None, builder.depth)
        try:
            parameters = [self._parameter(arg) for arg in args if type(arg) is not _Passed]
            given = [*map(trace.wrap, parameters)]
            own = iter(given)
            result = trace.call(
                self.functions[slot], [self.passed[x.position] if type(x) is _Passed else next(own) for x in args], {}
            )
            if type(result) is tuple and len({*map(np.shape, result)}) > 1:
                raise CannotStage(f"The function that {self.name} calls returns its derivatives too.")
            result = trace.atom(operand(self.objects.current(result)))
        finally:
            written = heap.leave()
            builder.close()
        builder.site = self.site
        program = Subprogram(parameters, scope.body, result, trace.make_runner)
        is_written = scope.written & {*program.captured} or any(getattr(x, "_writes", 0) for x in given)
        if written or is_written or self.objects.effects.count > effects or any(map(ir.is_impure, ir.walk(scope.body))):
            raise CannotStage(f"The function that {self.name} calls has side effects, or calls a primitive.")
        if static_size(type_of(result).shape) is None or type_of(result).dtype.kind == "c":
            raise CannotStage(f"The function that {self.name} calls returns a complex number, or varies in length.")
        values = [builder.load(var) if var.instr and var.instr.op is ir.CELL else var for var in program.captured]
        slot.programs[_signature(args)] = program, [*map(self._leaf, values)]

    def _parameter(self, example: Array) -> Var:
        if not isinstance(example, np.ndarray | np.number | int | float) or dtype_of(example).kind == "c":
            raise CannotStage(f"{self.name} hands its function a {type(example).__name__}, or a complex number.")
        if not shape_of(example):
            example = float(example) if type(example) in (int, float) else np.float64(example)
        var = Var(Type(example.shape, example.dtype) if shape_of(example) else type_of(example))
        var.depth, self.trace.examples.inputs[var] = self.builder.depth, example
        return var

    def _example(self) -> Any:
        for _ in range(MAX_SIGNATURES):
            try:
                with untraced(), np.errstate(all="ignore"):
                    examples = self.trace.examples.of(tuple(self.leaves))
                    return self.solve.call(self.solve.definition.function, examples, is_trial=True)
            except _Unstaged as missing:
                slot, args = missing.args
            self._stage(slot, args)
        raise CannotStage(f"{self.name} calls its function with arrays of many shapes.")

    def _active(self) -> tuple[int, ...]:
        """The leaves that may have a derivative. What a loop carries may get one later in its body."""
        instrs = [instr for scope in self.builder.scopes for instr in scope.body]
        loops = [depth for depth, scope in enumerate(self.builder.scopes) if scope.is_loop]
        sources = [
            instr.outs[0]
            for instr in ir.walk(instrs)
            if instr.op is ir.ALIAS or instr.op is ir.CELL and instr.outs[0].depth < max(loops, default=0)
        ]
        parameters = [var for var in self.trace.examples.inputs if var.depth]  # of an enclosing callback
        varying = reached_from(instrs, sources + parameters)
        return tuple(i for i, x in enumerate(self.leaves) if type(x) is Var and x in varying and x.dtype.kind == "f")

    def result(self) -> Any:
        trace, builder, solve, example = self.trace, self.builder, self.solve, self._example()
        structure = structure_of(example, NUMERIC)
        parts, solve.blank, solve.active = [*leaves_of(structure, example)], _blank(example), self._active()
        if not _is_plain(solve.blank):
            raise CannotStage(f"The result of {self.name} holds an object, such as dense output.")
        is_dynamic = self.objects.outside.is_dynamic
        solve.shapes = [
            tuple(None if is_dynamic(f"{self.site} {i} {axis}", n) else n for axis, n in enumerate(shape_of(part)))
            for i, part in enumerate(parts)
        ]
        kinds = [ir.PYTHON_OBJECT, *[type_of(0)] * sum(shape.count(None) for shape in solve.shapes)]
        solving = Op(self.name, solve.solution, "discrete")
        handle, *extents = builder.emit_opaque(solving, self.leaves, _UNPACKS, kinds)
        builder.append(ir.KEEP, (handle,))  # it checks the shapes, on which the Jacobian relies too
        for extent in extents:
            extent.bounds = (0, None)
        kinds = [
            type_of(part)._replace(shape=tuple(extents.pop(0) if n is None else n for n in shape))
            for part, shape in zip(parts, solve.shapes)
        ]
        values = [*builder.emit_opaque(_PARTS, [handle], _UNPACKS, kinds)]
        if solve.active:
            reals = [i for i, kind in enumerate(kinds) if kind.dtype.kind == "f"]
            inputs = joined([trace.wrap(self.leaves[i]) for i in solve.active])
            shapes = [(trace.atom(trace.wrap(values[i]).size), inputs.size) for i in reals]
            slopes = Op("jacobian", solve.jacobian, "general", role="slope")
            matrices = builder.emit_opaque(slopes, self.leaves, _UNPACKS, [Type(shape, _REAL) for shape in shapes])
            for i, matrix in zip(reals, matrices):
                operands = values[i], trace.atom(inputs), matrix
                (values[i],) = builder.emit_opaque(first_order(1), operands, {}, [kinds[i]])
        return self.objects.adopted(with_leaves(structure, example, map(trace.wrap, values)))
