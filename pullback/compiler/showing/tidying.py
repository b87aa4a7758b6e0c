"""A staged derivative without what a reader has no use for."""

from dataclasses import replace

import numpy as np

from .. import ir
from ..builder import Builder
from ..ir import Atom, Block, Instr, Program, Var
from ..linearization import NOT_A_NUMBER
from ..pruning import pruned
from ..replay import Replay

_ARITHMETIC = (np.add, np.subtract, np.multiply, np.divide, np.power, np.negative)


def tidied(program: Program, repeats_itself: bool) -> Program:
    """With `repeats_itself`, what follows the RESUME makes the earlier checks again."""
    at = ir.resume_at(program.body)
    body = [part for i, instr in enumerate(program.body) for part in _mathematics(instr, repeats_itself and i < at)]
    replay = _Masking()
    replay.block(pruned(replace(program, body=body)).body)
    body = _without_early_stores(replay.builder.scopes[0].body)
    return pruned(replace(program, body=body, outputs=[*replay[tuple(program.outputs)]]))


def _mathematics(instr: Instr, is_repeated: bool, is_inner: bool = False) -> Block:
    """Without the side effects, and without the checks by which compiled code defers to closures."""
    if instr.op in (ir.EFFECT, ir.KEEP) or instr.params.get("reason") == NOT_A_NUMBER:
        return []
    if instr.op is ir.CHECK and is_repeated and is_inner:
        return []
    blocks = tuple([kept for part in block for kept in _mathematics(part, is_repeated, True)] for block in instr.blocks)
    return [replace(instr, blocks=blocks) if blocks else instr]


def _where(atom: Atom) -> Instr | None:
    instr = atom.instr if type(atom) is Var else None
    return instr if instr is not None and ir.base_op(instr.op) is np.where else None


def _is_zero(atom: Atom) -> bool:
    return type(atom) is not Var and atom == 0


def _is_numpy(atom: Atom, depth: int = 3) -> bool:
    """Whether the text of `atom` is sure not to be a Python float, by which it is an error to divide if it is 0."""
    if type(atom) is not Var or atom.shape:
        return type(atom) is Var or atom != 0
    instr = atom.instr
    if instr is not None and ir.base_op(instr.op) in _ARITHMETIC:
        return depth > 0 and any(_is_numpy(var, depth - 1) for var in ir.vars_in(instr.args))
    return instr is not None and isinstance(instr.op.evaluate, np.ufunc)


class _Masking(Replay):
    """Writes `where(c, g, 0) / x` as `where(c, g / x, 0)`, so that the branch not taken cannot make a NaN."""

    def __init__(self) -> None:
        super().__init__(Builder())
        self.linear: set[Var] = set()  # the seeds, and what is computed from them

    def instruction(self, instr: Instr) -> None:
        if instr.op is ir.RESUME or any(var in self.linear for var in instr.reads()):
            self.linear.update(instr.outs, instr.args[:1] if instr.op in (ir.STORE, ir.ADD) else ())
        function, args = ir.base_op(instr.op), self[instr.args]
        if function is np.isnan and (probe := _where(args[0])) and _is_zero(probe.args[2]):
            mask, mark, _ = probe.args
            if type(mark) is not Var and mark != mark and ir.type_of(mask) == ir.type_of(instr.outs[0]):
                return self.define(instr, [mask])
        if function in (np.multiply, np.negative) or function is np.divide and _is_numpy(args[1]):
            for at in range(1 + (function is np.multiply)):
                masked = _where(args[at]) if instr.args[at] in self.linear else None
                if masked is not None and sum(map(_is_zero, masked.args[1:])) == 1:
                    return self._outside(instr, masked, at)
        return super().instruction(instr)

    def _outside(self, instr: Instr, masked: Instr, at: int) -> None:
        args, builder, out = self[instr.args], self.builder, instr.outs[0]
        arms = [
            arm if _is_zero(arm) else builder.emit(instr.op, (*args[:at], arm, *args[at + 1 :]))
            for arm in masked.args[1:]
        ]
        chosen = builder.emit(masked.op, (masked.args[0], *arms))
        self.define(instr, [builder.coerce(chosen, ir.Type(self[out.shape], out.dtype))])


def _without_early_stores(block: Block) -> Block:
    """Drop a store if both arms of a later branch begin by replacing it."""

    def replaces(cell: Var, rest: Block) -> bool:
        first = next((instr for instr in rest if any(cell in part.reads() for part in ir.walk([instr]))), None)
        if first is not None and first.op is ir.IF:
            return all(replaces(cell, arm) for arm in first.blocks)
        return first is not None and first.op is ir.STORE and not first.params["index"]

    return [
        replace(instr, blocks=tuple(map(_without_early_stores, instr.blocks))) if instr.blocks else instr
        for at, instr in enumerate(block)
        if not (instr.op is ir.STORE and replaces(instr.args[0], block[at + 1 :]))
    ]
