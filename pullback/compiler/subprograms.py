"""A solver's callback as a program of its own. The solver's rule runs on closures, and calls it compiled."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..closures.traced import is_live, plain
from ..closures.trials import decision_of, note_decision
from ..rules.callbacks import first_order
from ..rules.op import Array, current_trace, shape_of, top_trace
from ..values.point import Point
from ..values.tangents import joined
from . import ir
from .activity import reached_from
from .ir import Atom, Block, Instr, Program, Type, Var, type_of
from .linearization import StagedLinearization
from .replay import Replay
from .simplify import simplified
from .staging import Staging

MakeRunner = Callable[[Program], Callable[..., Any]]


class _Deciding(Replay):
    """Sums, each with a weight of its own, the outcomes of all that is decided from the `varying` values."""

    def __init__(self, trace: Staging, varying: set[Any]) -> None:
        super().__init__(trace.builder)
        self.trace, self.varying, self.has_decided = trace, varying, False
        self.total, self.count = (self.builder.cell(Type((), np.dtype(float))) for _ in range(2))
        self.builder.store(self.total, np.float64(0))
        self.builder.store(self.count, np.float64(math.pi))

    def cells_written(self, instr: Instr) -> None:
        return None

    def instruction(self, instr: Instr) -> None:
        super().instruction(instr)
        if instr.op.role == "stop" or self.varying.isdisjoint(ir.vars_in(instr.args)):
            return
        if decide := decision_of(instr.op):
            outcomes = [decide(*self.trace.wrap_all(self[instr.args]))]
        else:
            outcomes = [
                self.trace.wrap(self[out]) for out in instr.outs if out not in self.varying and out.dtype != object
            ]
        for outcome in map(np.ravel, outcomes):  # or two entries, or two turns, that switch together might cancel
            self.has_decided, count = True, self.trace.wrap(self.builder.load(self.count))
            part = np.sum(outcome * np.sqrt(count + np.arange(outcome.size)))
            self.builder.store(self.total, self.trace.atom(part), accumulate=True)
            self.builder.store(self.count, self.trace.atom(count + outcome.size))


class Subprogram:
    """`body` computes `result` from the `parameters`, and from the values and cells of an enclosing program."""

    def __init__(self, parameters: list[Var], body: Block, result: Atom, make_runner: MakeRunner) -> None:
        self.parameters, self.body, self.result, self.make_runner = parameters, body, result, make_runner
        instrs = [*ir.walk(body)]
        own = {*parameters, *(out for instr in instrs for out in instr.outs)}
        read = dict.fromkeys([*(var for instr in instrs for var in instr.reads()), *ir.vars_in(result)])
        self.constants = [var for var in read if var not in own and var.const is not None]
        self.captured = [var for var in read if var not in own and var.const is None]
        self.inputs = [*parameters, *self.captured]
        self.runner = functools.cache(self._runner)

    def _replayed(self, replay: Replay, atoms: Sequence[Atom]) -> Atom:
        builder = replay.builder
        replay.values.update((var, builder.constant(var.const)) for var in self.constants)
        for var, atom in zip(self.inputs, atoms):
            replay.values[var] = atom
            if var.instr is not None and var.instr.op is ir.CELL:
                replay.values[var] = builder.cell(type_of(var))
                builder.store(replay[var], atom)
        replay.block(self.body)
        return replay[self.result]

    def _runner(self, groups: tuple[tuple[int, ...], ...]) -> Callable[..., Any]:
        """It gives the result. With groups of inputs, also the Jacobian in each, and a digest of its decisions."""
        trace, inputs = Staging(), [Var(type_of(var)) for var in self.inputs]
        wrt = tuple(position for group in groups for position in group)

        def function(*values: Array) -> Array:
            return trace.wrap(self._replayed(Replay(trace.builder), [*map(trace.atom, values)]))

        token = current_trace.set(trace)
        try:
            outputs = [function(*map(trace.wrap, inputs))]
            if groups:
                point = Point(function, trace.wrap_all(tuple(inputs)), {}, wrt)
                linear = StagedLinearization(trace, point, False, None)
                sizes = [sum(math.prod(inputs[position].shape) for position in group) for group in groups]
                jacobian = linear.matrix(sum(sizes) <= np.size(outputs[0]), None)
                outputs += np.split(jacobian, np.cumsum(sizes[:-1], dtype=int), axis=1)
                deciding = _Deciding(trace, reached_from(self.body, [self.inputs[position] for position in wrt]))
                self._replayed(deciding, inputs)
                outputs += [trace.wrap(trace.builder.load(deciding.total))] * deciding.has_decided
            atoms = [*map(trace.atom, outputs)]
            return self.make_runner(simplified(Program(inputs, trace.builder.scopes[0].body, atoms)))
        finally:
            current_trace.reset(token)

    def bound(self, captured: Sequence[Array]) -> Callable[..., Array]:
        """A function of the parameters. Like the `captured` values, they may be traced by one tape."""
        fixed, count = plain(captured), len(self.parameters)
        live = tuple(count + i for i, value in enumerate(captured) if is_live(value))
        scalars = [float if var.weak else np.float64 for var in self.parameters]
        handle = [joined([captured[position - count] for position in live])] if live else []

        def call(*args: Array) -> Array:
            moving = [i for i, arg in enumerate(args) if is_live(arg)]
            values = [arg if shape_of(arg) else scalar(arg) for arg, scalar in zip(plain(args), scalars)]
            groups = (*((i,) for i in moving), *[live] * len(handle))
            result, *rest = self.runner(groups)(*values, *fixed)
            if not groups:
                return result
            inputs = [*(args[i] for i in moving), *handle]
            if len(rest) > len(groups):
                note_decision(top_trace(*inputs), rest.pop())  # type: ignore[arg-type]
            return first_order(len(groups))(result, *inputs, *rest)

        return call
