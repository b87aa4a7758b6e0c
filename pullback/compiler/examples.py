"""The values that variables have in the call being compiled. They are computed only if something asks."""

import contextlib
import copy
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..rules.op import Op
from ..rules.shaping import broadcast
from . import ir
from .builder import Builder
from .calls import RandomGenerator
from .ir import Atom, Block, CannotStage, Fault, Instr, Var
from .printer import run_block
from .pruning import without


class Examples:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.inputs: dict[Var, Any] = {}
        self.forget()

    def forget(self) -> None:
        self.values: dict[Var, Any] = {}
        self.done: set[Instr] = set()

    def note(self, outs: Sequence[Var], values: Sequence[Any]) -> None:
        """Saves running a top-level operation a second time."""
        if not self.builder.depth and outs and outs[0].instr is not None and outs[0].instr.op.role != "draw":
            self.values.update(zip(outs, values))
            self.done.add(outs[0].instr)

    def of(self, tree: Any) -> Any:
        """`tree` with its variables' values. Inside a loop they are those of the first turn."""
        wanted = [var for var in ir.vars_in(tree) if var.const is None and var not in self.inputs]
        values = self._run(wanted) if wanted else self.inputs
        return ir.map_vars(lambda var: _isolated(values[var]) if var.const is None else var.const, tree)

    def result_of(
        self, op: Op, args: tuple[Atom, ...], params: dict[str, Any], extents: tuple[Var, ...]
    ) -> tuple[Any, dict[int, Var]]:
        """An example of an operation's result, and which run-time extent each size in it stands for.

        The operands are made up where the real ones leave that in doubt, or this call does not come this way.
        """

        def attempt(values_of: Callable[[Any], Any]) -> tuple[Any, dict[int, Var]]:
            values, sizes, *settings = values_of((args, extents, *params.values()))
            return op.evaluate(*values, **dict(zip(params, settings))), dict(zip(sizes, extents))

        fixed = {0, 1, *(n for arg in args for n in ir.type_of(arg).shape if type(n) is int)}
        sizes = dict(zip(dict.fromkeys(extents), (n for n in itertools.count(11, 6) if n not in fixed)))
        made_up = functools.partial(ir.map_vars, functools.partial(_made_up, sizes))
        try:
            real = attempt(self.of)
        except Exception:
            if op.form == "closure" or not self.builder.depth:
                raise
            self.forget()
            return attempt(made_up)
        if op.form != "closure" and len(real[1].keys() - fixed) < len(sizes):
            with contextlib.suppress(Exception):
                return attempt(made_up)
        return real

    def _run(self, wanted: list[Var]) -> dict[Var, Any]:
        top, *inner = self.builder.scopes
        self.values = {**{var: _isolated(value) for var, value in self.inputs.items()}, **self.values}
        fresh = [instr for instr in top.body if instr not in self.done]
        seeded = [part for instr in fresh for part in (_any_seeds(instr) if instr.op is ir.RESUME else [instr])]
        try:
            run_block(without(seeded, {ir.EFFECT}), self.values)
        except Fault as fault:
            raise CannotStage(f"Compiled code cannot take this call: {fault}.") from None
        except Exception:  # staging may go on, and must not find these instructions half run
            self.forget()
            raise
        self.done.update(fresh)
        if all(var in self.values for var in wanted):
            return self.values
        values = {var: _isolated(value) if _is_state(var) else value for var, value in self.values.items()}
        for scope in inner:
            if scope.index is not None:
                values[scope.index] = values[scope.first] if type(scope.first) is Var else scope.first
            run_block(without(scope.body, {ir.EFFECT, ir.CHECK}), values)
        return values


def _made_up(sizes: dict[Var, int], var: Var) -> Any:
    if var in sizes or var.const is not None:
        return sizes.get(var, var.const)
    shape = ir.map_vars(sizes.__getitem__, var.shape)
    value = np.random.default_rng(0).uniform(0.1, 0.9, shape).astype(var.dtype)[()]
    return value.item() if var.weak else value


def _any_seeds(resume: Instr) -> Block:
    return [Instr(broadcast, (seed.dtype.type(1),), {"shape": seed.shape}, (seed,)) for seed in resume.outs]


def _is_state(var: Var) -> bool:
    return var.dtype == object or (var.instr is not None and var.instr.op is ir.CELL)


def _isolated(value: Any) -> Any:
    """A copy on which drawing random numbers and storing have no effect outside."""
    is_generator = isinstance(value, RandomGenerator)
    is_mutable = type(value) in (np.ndarray, type(reversed([])))  # the second reads a tape
    return copy.deepcopy(value) if is_generator else copy.copy(value) if is_mutable else value
