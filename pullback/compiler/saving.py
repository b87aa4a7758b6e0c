"""Bringing the values of a forward loop or branch to its reverse: computing them again, or saving them on a tape."""

import numpy as np

from ..rules import shaping
from ..rules.arithmetic import OPERATORS
from ..rules.indexing import getitem
from ..rules.op import Op
from . import ir
from .builder import Builder, Scope
from .ir import Block, Instr, Type, Var, walk
from .typing_ import static_size

_CHEAP_FUNCTIONS = frozenset(
    {np.add, np.subtract, np.multiply, np.negative, np.square, np.absolute, np.sign, np.maximum, np.minimum, np.where}
    | {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.logical_not, np.invert}
    | {np.bitwise_and, np.bitwise_or, float, int}
)
_CHEAP_OPS = frozenset(
    {
        getitem,
        ir.ALIAS,
        shaping.reshape,
        shaping.permute,
        shaping.broadcast,
        shaping.convert,
        shaping.pile,
        shaping.join,
    }
)
SMALLEST_STATE = 64  # elements
MOST_STATES = 8


def is_cheap(instr: Instr) -> bool:
    function = ir.base_op(instr.op)
    if instr.op in _CHEAP_OPS or (instr.op.form == "elementwise" and instr.outs[0].dtype.kind in "iub"):
        return True
    return function in _CHEAP_FUNCTIONS or (function is np.power and type(instr.args[1]) is int and instr.args[1] == 2)


def _saved(forward: Block, wanted: set[Var]) -> list[Var]:
    saved: list[Var] = []
    lost: set[Var] = set()  # what is not saved, and does not follow cheaply from what is and from outer values
    for instr in forward:
        if instr.outs and not instr.blocks and not (is_cheap(instr) and lost.isdisjoint(instr.reads())):
            saved += [out for out in instr.outs if out in wanted]
            lost.update(out for out in instr.outs if out not in wanted)
    return saved


def _fewest_saved(forward: Block, wanted: set[Var]) -> list[Var]:
    """The state of a time step may take less room than the arrays that follow cheaply from it."""

    def size(values: list[Var]) -> int:
        return sum(static_size(var.shape) or SMALLEST_STATE for var in values)

    states = [x.outs[0] for x in forward if x.op is ir.LOAD and size([*x.outs]) >= SMALLEST_STATE][:MOST_STATES]
    best, kept = _saved(forward, wanted), {*states}
    for dropped in [None, *states] if states else ():
        if size(saved := _saved(forward, wanted | (kept - {dropped}))) < size(best):
            best, kept = saved, kept - {dropped}
    return best


def _new(op: Op, args: tuple[ir.Atom, ...], kind: Type, name: str, **params: object) -> Instr:
    instr = Instr(op, args, params, (Var(kind, name),))
    instr.outs[0].instr = instr
    return instr


def _containing(block: Block, target: Instr) -> Block | None:
    if target in block:
        return block
    return next((found for instr in block for inner in instr.blocks if (found := _containing(inner, target))), None)


class Saver:
    """`home` is the block that holds the forward code. The reverse code begins at the builder's present depth."""

    def __init__(self, builder: Builder, home: Block) -> None:
        self.builder, self.home, self.depth = builder, home, builder.depth

    def stop_of(self, loop: Instr, forward: Block) -> Var:
        """Make a loop that may end early note where it did."""
        index, kind = loop.outs[0], ir.PYTHON_INT
        cell = _new(ir.CELL, (), kind, "stop")
        after = _new(OPERATORS["add"], (index, loop.params["step"]), kind, "")
        stop = _new(ir.LOAD, cell.outs, kind, "stop", index=ir.WHOLE)
        loop.blocks[0].extend([after, Instr(ir.STORE, (*cell.outs, *after.outs), {"index": ir.WHOLE})])
        first = Instr(ir.STORE, (*cell.outs, loop.args[0]), {"index": ir.WHOLE})
        for block in [self.home, forward] if loop in forward else [_containing(forward, loop) or []]:
            at = block.index(loop)
            block[at : at + 1] = [cell, first, loop, stop]
        return stop.outs[0]

    def provide(self, forward: Block, reverse: Scope) -> None:
        """Begin the reverse block with definitions of the forward block's values that it reads."""
        defined = {out: instr for instr in forward if not instr.blocks for out in instr.outs}
        wanted = {var for instr in walk(_useful(reverse.body)) for var in instr.reads() if var in defined}
        for var in list(wanted):
            wanted.update(n for n in ir.vars_in(var.shape) if n in defined)
        saved = _fewest_saved(forward, wanted)
        for var in list(saved):  # the extents of a saved array are read before it, so they are saved too
            saved[:0] = [n for n in ir.vars_in(var.shape) if n in defined and n not in saved]
        again = []
        for instr in reversed(forward):
            if not instr.blocks and any(out in wanted and out not in saved for out in instr.outs):
                again.append(instr)
                wanted.update(var for var in instr.reads() if var in defined)
        reverse.body[:0] = self._tape(forward, saved) + again[::-1]

    def _tape(self, forward: Block, saved: list[Var]) -> Block:
        if not saved:
            return []
        tape = _new(ir.TAPE, (), ir.HANDLE, "saved")
        self.home.insert(0, tape)
        forward.append(Instr(ir.PUSH, (*tape.outs, *saved), {}))
        (reader,) = self.builder.append(ir.READER, tape.outs, kinds=[ir.HANDLE], depth=self.depth)
        reader.name = "replay"
        return [Instr(ir.POP, (reader,), {}, tuple(saved))]


def _useful(block: Block) -> Block:
    """`block` without the pure instructions whose results nothing reads."""
    kept, read = [], set[Var]()
    for instr in reversed(block):
        if instr.op in ir.ORDERED or not read.isdisjoint(instr.outs):
            kept.append(instr)
            read.update(var for part in walk([instr]) for var in part.reads())
    block[:] = kept[::-1]
    return block
