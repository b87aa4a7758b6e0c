"""Vector mode for loops over numbers and tiny arrays: all directions travel as one more axis of each tangent.

That axis is the last, so native code holds it in the lanes of a vector register.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..rules import reductions, shaping
from ..rules.op import Array, Op, shape_of
from . import ir
from .forward import Forward
from .ir import Atom, Block, Index, Span, Type, Var
from .staging import Staging
from .typing_ import static_size

LARGEST = 4  # elements in an array inside the loops; a larger one fills a vector by itself
_SAME_PARAMETERS = frozenset({reductions.total, reductions.running_total, shaping.convert, shaping.join, shaping.pile})


def suits_lanes(block: Block, count: int) -> bool:
    loops = [instr for instr in block if instr.op is ir.LOOP]
    values = [out for instr in ir.walk(loops) for out in instr.outs]
    is_fine = all(static_size(out.shape) is not None and (static_size(out.shape) or 0) <= LARGEST for out in values)
    return count >= 3 and bool(loops) and is_fine and not any(instr.unpacks for instr in ir.walk(block))


class LaneForward(Forward):
    def __init__(
        self, trace: Staging, block: Block, sources: Sequence[Var], results: Sequence[Atom], count: int
    ) -> None:
        super().__init__(trace, block, sources, results)
        self.count = count

    def tangent_type(self, value: Var) -> Type:
        return Type((*self[value.shape], self.count), value.dtype)

    def tangent_index(self, index: Index) -> Index:
        return index and (*index, Span(0, self.count))

    def pushed(
        self, op: Op, tangents: Sequence[Array | None], y: Any, args: Sequence[Array], params: dict[str, Any]
    ) -> Any:
        lanes = (self.count,)
        if op.form == "elementwise" and op.differential is None:
            return super().pushed(
                op, tangents, np.broadcast_to(_widened(y), shape_of(y) + lanes), [*map(_widened, args)], params
            )
        if op in _SAME_PARAMETERS:
            zeros = (np.zeros_like(self.trace.hold(x), shape=shape_of(x) + lanes) for x in args)
            return op(*(zero if t is None else t for t, zero in zip(tangents, zeros)), **params)
        if op in (shaping.reshape, shaping.broadcast):
            return op(tangents[0], shape=params["shape"] + lanes)
        if op is shaping.permute:
            return op(tangents[0], axes=(*params["axes"], len(params["axes"])))
        each = [[None if t is None else t[..., lane][()] for t in tangents] for lane in range(self.count)]
        found = [Forward.pushed(self, op, one, y, args, params) for one in each]
        return None if found[0] is None else np.stack(found, axis=-1)


def _widened(x: Array) -> Array:
    return x[..., None] if shape_of(x) else x
