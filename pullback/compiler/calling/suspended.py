"""Compiled pullbacks and differentials: programs that stop after the value, and go on when seeds arrive."""

import contextlib
import itertools
import linecache
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...closures.recording import Recording
from ...errors import NotDifferentiableError, PullbackError
from ...rules.op import Array, Tracer, reach
from ...rules.shaping import cast
from ...values.point import Point, PullsAll
from ...values.tangents import as_real, result_structure, shaped_like, zero_like
from ...values.trees import leaves_of
from .. import ir
from ..ir import Fault, Program
from ..printer import print_function
from ..pruning import pruned, without
from .entry import Runner, owning, source_runner
from .staged_call import StagedCall

_file_numbers = itertools.count()


def _halves(program: Program) -> tuple[Program, Program]:
    """A program for the value, and one that computes it again on its way from the seeds to the derivative."""
    at = ir.resume_at(program.body)
    count = len(program.outputs) - program.deferred
    again = without(program.body[:at], {ir.EFFECT, ir.CHECK, ir.KEEP}) + program.body[at + 1 :]
    inputs = [*program.inputs, *program.body[at].outs]
    return (
        pruned(Program(program.inputs, program.body[:at], program.outputs[:count], program.name)),
        pruned(Program(inputs, again, program.outputs[count:], program.name)),
    )


def suspended_runner(call: StagedCall, make_runner: Callable[[Program], Runner]) -> Runner:
    """Gives the value's leaves and a `Resumption`. It works on copies of the inputs, which the caller may overwrite."""
    first, second = _halves(call.program)
    can_repeat = not any(map(ir.is_impure, ir.walk(first.body)))
    sizes_are_given = all(n in first.inputs for seed in second.inputs for n in ir.vars_in(seed.shape))
    is_split = can_repeat and sizes_are_given and make_runner is not source_runner
    start, finish = (make_runner(first), make_runner(second)) if is_split else (source_runner(call.program), None)

    def run(*given: Any) -> list[Any]:
        inputs = [
            np.array(x) if type(x) is np.ndarray and var.dtype != object else x for x, var in zip(given, first.inputs)
        ]
        outputs = [*start(*inputs)]
        go_on = owning(outputs.pop()) if finish is None else lambda *seeds: finish(*inputs, *seeds)
        return [*outputs, Resumption(go_on, first, inputs, call.sources)]

    return run


class Resumption:
    def __init__(self, go_on: Runner, program: Program, inputs: list[Any], sources: list[ir.Atom]) -> None:
        self.go_on, self.program, self.inputs, self.sources = go_on, program, inputs, sources

    def recorded(self, leaves: Sequence[Array]) -> tuple[Recording, str, list[Any]]:
        """The value's program on the closures engine, for when compiled code gives up. The user's code has run once."""
        program = replace(self.program, body=without(self.program.body, {ir.EFFECT}))
        if any(ir.is_impure(instr) for instr in ir.walk(program.body)):
            raise NotDifferentiableError(_NOT_REPEATABLE)
        places = [program.inputs.index(source) if source in program.inputs else None for source in self.sources]
        printer, file = print_function(program, is_traceable=True), f"<generated value {next(_file_numbers)}>"
        linecache.cache[file] = 0, None, [f"{line}\n" for line in printer.lines], file
        function = printer.function(file)

        def of_leaves(*traced: Array) -> list[Array]:
            inputs = list(self.inputs)
            for place, leaf in zip(places, traced):
                if place is not None:
                    inputs[place] = leaf
            return [*reach(function)(*inputs)]

        kept = [leaf if place is None else self.inputs[place] for place, leaf in zip(places, leaves)]
        try:
            return Recording(Point(of_leaves, kept, {}, tuple(range(len(kept))))), file, printer.sites
        finally:
            del linecache.cache[file]


_NOT_REPEATABLE = (
    "The derivative is NaN, and the function draws random numbers or calls a primitive, "
    "so it cannot be run again to find out why.\n"
    'Use engine="closures".'
)


class Suspended(PullsAll):
    """The `Linearization` that compiled code gives. It goes one way only."""

    def __init__(self, point: Point, value: Any, resumption: Resumption, take_care: Callable[[], None]) -> None:
        self.point, self.value, self.resumption, self.take_care = point, value, resumption, take_care
        self.structure = result_structure(value, point.function)
        self.outputs = [*map(as_real, leaves_of(self.structure, value))]

    def _resumed(
        self, seeds: Sequence[Array | None], sources: list[Array], targets: list[Array], way: str
    ) -> list[Array]:
        if not any(isinstance(seed, Tracer) for seed in seeds):
            given = [zero_like(like) if seed is None else shaped_like(seed, like) for seed, like in zip(seeds, sources)]
            with contextlib.suppress(Fault, ArithmeticError):
                found = self.resumption.go_on(*(cast(seed, seed.dtype.newbyteorder("="))[()] for seed in given))
                return [*map(shaped_like, found, targets)]
        recording, file, sites = self.resumption.recorded(self.point.leaves)
        try:
            found = getattr(recording, way)(seeds)
        except PullbackError as error:
            line, _, rest = str(error).partition("\n")
            if line.startswith(file) and (site := sites[int(line[len(file) :].split(":")[1]) - 1]):
                error.args = (f"{site}\n{rest}",)
            raise
        if recording.was_careful and way == "pull":
            self.take_care()
        return [*map(shaped_like, found, targets)]

    def pull(self, cotangents: Sequence[Array | None]) -> list[Array]:
        return self._resumed(cotangents, self.outputs, self.point.leaves, "pull")

    def push(self, tangents: Sequence[Array | None]) -> list[Array]:
        return self._resumed(tangents, self.point.leaves, self.outputs, "push")
