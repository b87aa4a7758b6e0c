"""Loops whose reverse pass runs them again, a stretch at a time, in place of saving every turn's values."""

import math
from dataclasses import replace

import numpy as np

from ..rules import scalars
from . import ir
from .ir import CannotStage, Instr, Var, walk
from .replay import Replay
from .staging import Staging


def checkpoint_last_loop(trace: Staging, turns: ir.Atom) -> None:
    """Split the loop just emitted into about sqrt(turns) stretches, each of which begins by noting its state."""
    builder = trace.builder
    loop = builder.scopes[-1].body.pop()
    inside = {out for instr in walk([loop]) for out in instr.outs}
    touched = (instr.args[0] for instr in walk([loop]) if instr.op in (ir.LOAD, ir.STORE, ir.ADD))
    cells = [cell for cell in dict.fromkeys(touched) if cell not in inside]
    count, start, step = trace.wrap(turns), trace.wrap(loop.args[0]), loop.params["step"]
    length = math.isqrt(count) + 1 if type(count) is int else scalars.to_int(np.sqrt(count)) + 1
    stretches = trace.atom((count + length - 1) // length)
    stretch = trace.wrap(builder.open_loop(0, stretches, 1))
    ends = stretch * length, scalars.to_int(np.minimum((stretch + 1) * length, count))
    state = tuple((cell, builder.load(cell)) for cell in cells)
    args = tuple(trace.atom(start + step * end) for end in ends)
    builder.scopes[-1].body.append(replace(loop, args=args, params={**loop.params, "state": state}))
    builder.scopes[-1].written |= ir.written_cells(loop)
    builder.loop(builder.close(), stretches, 1)


class _Again(Replay):
    def instruction(self, instr: Instr) -> None:
        if ir.is_impure(instr):
            raise CannotStage(f"A loop over recompute(range(...)) is run twice, and would run {instr.op.name} twice.")
        if instr.op not in (ir.EFFECT, ir.KEEP):
            super().instruction(instr)


def run_again(trace: Staging, stretch: Instr) -> tuple[ir.Block, dict[Var, Var]]:
    """Emit a stretch once more, on new cells. Returns its instructions, and the cell that each new one stands for."""
    builder, again, originals = trace.builder, _Again(trace.builder), {}
    for cell, contents in stretch.params["state"]:
        again.values[cell] = copy = builder.cell(ir.type_of(cell), cell.name)
        builder.store(copy, contents)
        originals[copy] = cell
    start = len(builder.scopes[-1].body)
    again.block([stretch])
    return builder.scopes[-1].body[start:], originals
