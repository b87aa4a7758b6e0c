"""Forward mode: a block of IR emitted again, with tangents for any number of directions beside its values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..closures.recording import transpose
from ..rules import modes
from ..rules.indexing import getitem
from ..rules.op import Array, Op
from . import ir
from .activity import active_in, require_rule
from .ir import Atom, Block, CannotStage, Index, Instr, Type, Var
from .replay import Replay
from .staging import Staging


def is_known_zero(atom: Atom) -> bool:
    known = atom.const if type(atom) is Var else atom
    return known is not None and not np.any(known)


def outer_cells_read_in_regions(block: Block) -> list[Var]:
    """Those that the loops and branches of `block` read, and that were made before it."""
    inside = {out for instr in ir.walk(block) for out in instr.outs}
    nested = ir.walk([instr for instr in block if instr.blocks])
    return [*dict.fromkeys(x.args[0] for x in nested if x.op is ir.LOAD and x.args[0] not in inside)]


class Forward(Replay):
    """A tangent is None where it is known to be zero. There is no tape beyond those that the block had."""

    def __init__(self, trace: Staging, block: Block, sources: Sequence[Var], results: Sequence[Atom]) -> None:
        super().__init__(trace.builder)
        self.trace, self.forward, self.sources, self.results = trace, block, sources, results
        self.depth = self.builder.depth
        self.tangents: list[dict[Any, Atom]] = []
        self.active: list[set[Any]] = []
        self.tapes: dict[Var, Var] = {}

    def run(self, directions: Sequence[Sequence[Atom | None]], outer: dict[Var, Atom]) -> list[list[Atom | None]]:
        """`outer` has what some outer cells held when the block ran. They may have been written since."""
        inside = {out for instr in ir.walk(self.forward) for out in instr.outs}
        if any(not ir.written_cells(instr) <= inside for instr in self.forward):
            raise CannotStage("An inner differentiation stores into an array that belongs to an outer one.")
        for direction in directions:
            self.tangents.append({var: t for var, t in zip(self.sources, direction) if t is not None})
            self.active.append(active_in(self.forward, self.tangents[-1], ir.vars_in(tuple(self.results))))
        for cell, contents in outer.items():
            self.values[cell] = self.builder.cell(ir.type_of(cell), cell.name)
            self.builder.store(self.values[cell], contents)
        self.block([instr for instr in self.forward if instr.op is not ir.LOAD or instr.args[0] in inside])
        return [
            [tangents.get(result) if type(result) is Var else None for result in self.results]
            for tangents in self.tangents
        ]

    def tangent_type(self, value: Var) -> Type:
        return Type(self[value.shape], value.dtype)

    def tangent_index(self, index: Index) -> Index:
        return index

    def pushed(
        self, op: Op, tangents: Sequence[Array | None], y: Any, args: Sequence[Array], params: dict[str, Any]
    ) -> Any:
        return modes.push(op, tangents, y, args, params, transpose)

    def cells_written(self, instr: Instr) -> None:
        return None

    def instruction(self, instr: Instr) -> None:
        op = instr.op
        if op in (ir.EFFECT, ir.KEEP) or op is ir.ALIAS and instr.outs[0] in self.sources:
            return None
        if op in (ir.PUSH, ir.POP):
            return self._taped(instr)
        if op is ir.READER:
            self.tapes[instr.outs[0]] = instr.args[0]
        if not ir.is_impure(instr):
            super().instruction(instr)
        elif self.builder.depth > self.depth:  # at the top, the first run's results are still at hand
            raise CannotStage(f"Forward mode would run {op.name} a second time in this loop.")
        for tangents, active in zip(self.tangents, self.active):
            if any(var in active for var in (instr.args[:1] if op in (ir.STORE, ir.ADD) else instr.outs)):
                self._tangent(instr, tangents)
        return None

    def _tangent(self, instr: Instr, tangents: dict[Any, Atom]) -> None:
        builder, op, index = self.builder, instr.op, self.tangent_index(self[instr.params.get("index", ())])
        given: list[Atom] = [tangents.get(arg) if type(arg) is Var else None for arg in instr.args]
        if op in (ir.STORE, ir.ADD):
            builder.store(given[0], instr.args[0].dtype.type(0) if given[1] is None else given[1], index, op is ir.ADD)
            return
        if op is ir.CELL:
            found: Any = [builder.cell(self.tangent_type(instr.outs[0]))]
        elif all(t is None for t in given) and op.role != "slope":  # a pullback's handle moves, with no tangent
            return
        elif op is ir.LOAD:
            found = [builder.load(given[0], index)]
        elif op is ir.ALIAS:
            found = given
        elif op is getitem:
            found = [builder.emit(op, given, {"index": index})]
        else:
            require_rule(instr)
            wrap, is_tuple = self.trace.wrap_all, instr.unpacks
            y, params = wrap(self[instr.outs]), {k: wrap(self[v]) for k, v in instr.settings.items()}
            t = self.pushed(op, wrap(tuple(given)), y if is_tuple else y[0], wrap(self[instr.args]), params)
            found = [None if part is None else self.trace.atom(part, strong=True) for part in (t if is_tuple else [t])]
        for out, t in zip(instr.outs, found):
            if t is not None and not is_known_zero(t):
                tangents[out] = t
            if type(t) is Var and out.name and op is not ir.LOAD:
                t.name = t.name or f"g_{out.name}"

    def _taped(self, instr: Instr) -> None:
        """A saved value's tangents are saved beside it."""
        builder, is_push = self.builder, instr.op is ir.PUSH
        tape, values = (instr.args[0], instr.args[1:]) if is_push else (self.tapes[instr.args[0]], instr.outs)
        extra = [
            (tangents, value)
            for tangents, active in zip(self.tangents, self.active)
            for slot, value in enumerate(values)
            if (tape, slot) in active
        ]
        kinds = [self.tangent_type(value) for _, value in extra]
        if is_push:
            saved = [builder.coerce(tangents.get(value, 0.0), kind) for (tangents, value), kind in zip(extra, kinds)]
            builder.append(ir.PUSH, [*self[instr.args], *saved])
            return
        more = [Var(Type(v.shape + kind.shape[len(v.shape) :], v.dtype)) for (_, v), kind in zip(extra, kinds)]
        longer = Instr(ir.POP, instr.args, {}, (*instr.outs, *more))
        self.define(instr, outs := self.as_typed(longer, self[instr.args], {}))
        for (tangents, value), out in zip(extra, outs[len(values) :]):
            tangents[value] = out
