"""Rewriting a program in the few operations that have a native form. What is left over becomes a call into Python."""

import math
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from ..compiler import ir
from ..compiler.calls import Call, filled
from ..compiler.ir import Atom, Block, Index, Instr, Program, Span, Type, Var, type_of
from ..compiler.linearization import NOT_A_NUMBER
from ..compiler.peepholes import made_by
from ..compiler.pruning import pruned
from ..compiler.replay import Replay
from ..compiler.staging import COUNTING, Staging
from ..compiler.typing_ import static_size
from ..rules import reductions, shaping
from ..rules.arithmetic import OPERATORS
from ..rules.indexing import getitem
from ..rules.op import Array, Op
from ..rules.products import matmul
from . import elements, factoring, formulas, matrices
from .llvm.code import F32, F64, is_supported
from .memory import padded_length
from .nests import LONG_PRODUCT, guess
from .steps import EXPORT, PAD, RESERVE

LARGEST_PRODUCT = 1_000_000  # multiplications; above this BLAS repays the call
LARGEST_WIDE_PRODUCT = 1 << 30  # with the 32 registers of AVX-512, our own loops keep up with BLAS
LONG_SUM = 2048  # a longer float32 sum is accumulated in float64
SMALLEST_PADDED = 32


def _is_slice(atom: Atom) -> bool:
    instr = made_by(atom, getitem) or made_by(atom, ir.LOAD)
    return instr is not None and not ir.has_arrays(instr.params["index"]) and bool(static_size(atom.shape))


class Expansion(Replay):
    def __init__(self, trace: Staging, width: int) -> None:
        super().__init__(trace.builder)
        self.trace, self.width = trace, width
        self.pending: dict[Var, Atom] = {}  # what is still to be added into each cell

    def block(self, block: Block) -> None:
        outer, self.pending = self.pending, {}
        super().block(block)
        self._settle([*self.pending])
        self.pending = outer

    def _settle(self, cells: list[Var]) -> None:
        for cell in cells:
            if cell in self.pending:
                self.builder.store(cell, self.pending.pop(cell), accumulate=True)

    def instruction(self, instr: Instr) -> None:
        op, args = instr.op, self[instr.args]
        is_sum = op is ir.ADD or (op is ir.STORE and instr.params["index"] and self._holds_zeros(args[0]))
        if is_sum and self._gathers(args[0], args[1], self[instr.params["index"]]):
            return None
        self._settle([*self.pending] if instr.blocks else ir.vars_in(args))
        if op is ir.EXTENT_IS:
            return self.define(instr, [True])  # each call into Python checks the shapes of its results
        if op is ir.NONZERO:
            return self.define(instr, self._nonzero(args[0]))
        is_plain = (
            all(is_supported(type_of(atom).dtype) for atom in (*args, *instr.outs)) if not instr.blocks else False
        )
        found = self._expanded(instr, args) if is_plain and len(instr.outs) == 1 else None
        if found is None:
            return super().instruction(instr)
        out = instr.outs[0]
        return self.define(
            instr, [self.builder.coerce(self.trace.atom(found), Type(self[out.shape], out.dtype, out.weak))]
        )

    def _holds_zeros(self, cell: Var) -> bool:
        fill = made_by(self.builder.contents(cell).get(ir.WHOLE), shaping.broadcast)
        return cell not in self.pending and fill is not None and type(fill.args[0]) is not Var and fill.args[0] == 0

    def _gathers(self, cell: Var, value: Atom, index: Index) -> bool:
        """Adding into several overlapping windows becomes one pass that reads from each: a stencil's adjoint."""
        size, builder = static_size(cell.shape), self.builder
        if size is None or size < SMALLEST_PADDED:
            return False
        if index:
            if not all(type(item) is Span and item.step == 1 and not ir.vars_in(item) for item in index):
                return False
            is_rolled = (part := made_by(value, getitem)) and part.args[0].shape == cell.shape and _is_slice(value)
            if 4 * math.prod(item.count for item in index) < 3 * size and not is_rolled:
                return False
            value = self._padded(value, index, type_of(cell))
        self.pending[cell] = (
            builder.emit(OPERATORS["add"], (self.pending[cell], value)) if cell in self.pending else value
        )
        return True

    def _padded(self, value: Atom, index: Index, kind: Type) -> Atom:
        whole = self.builder.coerce(value, Type(tuple(item.count for item in index), kind.dtype))
        params = {"index": index, "shape": kind.shape}  # equal instructions are shared, whatever their types
        return self.builder.emit_opaque(PAD, (whole,), params, [kind])[0]

    def _expanded(self, instr: Instr, args: tuple[Atom, ...]) -> Array | None:
        op, out, values = instr.op, instr.outs[0], self.trace.wrap_all(args)
        if op is matmul:
            return self._product(*values)
        if op is COUNTING:
            return self._counting(args[0])
        if op in (shaping.join, shaping.pile):
            return self._joined(op, args, instr.params["axis"], Type(self[out.shape], out.dtype))
        if op.name in formulas.SCANS:
            return self._scan(*formulas.SCANS[op.name], [x.astype(out.dtype) for x in values], instr.params["axis"])
        if type(op.evaluate) is Call and (search := formulas.SEARCHES.get(op.evaluate.function)):
            call = op.evaluate
            return search(self._require_number, *filled(call.args, values), **filled(call.kwargs, values))
        if op is reductions.total and out.dtype == F32:
            count = static_size(tuple(args[0].shape[axis] for axis in instr.params["axis"]))
            return None if count is not None and count <= LONG_SUM else op(values[0].astype(F64), **instr.params)
        if op in matrices.ALGORITHMS and all(x.dtype == out.dtype for x in args):
            if all(type(n) is int and 0 < n <= matrices.LARGEST for x in args for n in x.shape[-2:]):
                return matrices.ALGORITHMS[op](self._require, *values)
        if op.form == "general" and all(type_of(x)[1:] == (out.dtype, False) and factoring.fits(x) for x in args):
            factors = factoring.Factoring(self.trace, self._require)
            if algorithm := factors.triangular_solve if op.name == "substitute" else factors.algorithms.get(op):
                return algorithm(*values, **instr.params)
        if op.form == "elementwise" and not instr.params and not elements.is_native(instr):
            name = elements.name_of(instr)
            formula = (
                op.evaluate
                if name in formulas.INLINED and type(op.evaluate) is FunctionType
                else formulas.FORMULAS.get(name)
            )
            return formula and formula(
                *(self.trace.wrap(self.builder.coerce(x, Type(type_of(x).shape, out.dtype))) for x in args)
            )
        return None

    def _require(self, condition: Array) -> None:
        self.builder.check(self.trace.atom(np.all(condition)), "a matrix is singular, or not positive definite")

    def _product(self, a: Array, b: Array) -> Array | None:
        """A sum of products, which fuses with its neighbours like any other."""
        dtype = np.result_type(a.dtype, b.dtype)
        if b.ndim == 1:
            return np.sum(a * b, axis=-1, dtype=dtype)
        if a.ndim > 1:
            rows, inner, _ = extents = (*a._extents[-2:], b._extents[-1])
            size = math.prod(map(guess, extents))
            is_static = static_size(extents) is not None and static_size(b._extents) is not None
            keeps_up = self.width == 8 and is_static and (dtype != F32 or inner <= 4 * LONG_SUM)
            if size > (LARGEST_WIDE_PRODUCT if keeps_up else LARGEST_PRODUCT):
                return None
            is_turned = made_by(self.trace.atom(b), shaping.permute) is not None
            if is_static and size > LONG_PRODUCT and rows >= (8 if is_turned else 48):
                b = self.trace.wrap(self._packed(self.trace.atom(b.astype(dtype))))
        return np.sum(a[..., None] * (b if a.ndim == 1 else b[..., None, :, :]), axis=-2, dtype=dtype)

    def _packed(self, b: Var) -> Atom:
        builder, index = self.builder, tuple(Span(0, n) for n in b.shape)
        with builder.at_depth(b.depth):
            cell = builder.cell(Type((*b.shape[:-1], padded_length(b.shape[-1], b.dtype)), b.dtype))
            builder.store(cell, b, index)
            return builder.load(cell, index)

    def _joined(self, op: Op, parts: tuple[Atom, ...], axis: int, kind: Type) -> Array:
        builder, start, places = self.builder, 0, []
        for part in parts:
            count = part.shape[axis] if op is shaping.join else 1
            along = Span(start, count) if op is shaping.join else start
            places.append(tuple(along if i == axis else Span(0, n) for i, n in enumerate(kind.shape)))
            start = builder.affine(start, count)
        is_large = op is shaping.join and (static_size(kind.shape) or 0) >= SMALLEST_PADDED
        if is_large and len(parts) == 2 and all(map(_is_slice, parts)) and not ir.vars_in(tuple(places)):
            # As from np.roll. Choosing between the two fuses with what reads the result.
            first, second = (self._padded(part, place, kind) for part, place in zip(parts, places))
            is_first = self._padded(np.True_, places[0], Type(kind.shape, ir.BOOL))
            return np.where(*self.trace.wrap_all((is_first, first, second)))
        cell = builder.cell(kind)
        for part, place in zip(parts, places):
            builder.store(cell, part, place)
        return self.trace.wrap(builder.load(cell))

    def _require_number(self, x: Array) -> None:
        self.builder.check(self.trace.atom(np.all(x == x)), NOT_A_NUMBER)

    def _scan(self, first: int, step: Any, arrays: list[Array], axis: int) -> Array:
        """`step(position, previous, *entries)` along an axis."""
        builder, trace = self.builder, self.trace
        kind = type_of(trace.atom(arrays[-1]))
        results = builder.cell(kind)
        outer = [builder.open_loop(0, n, 1) for n in kind.shape[:axis]]  # so that memory is read in order
        state = builder.cell(Type(kind.shape[axis + 1 :], kind.dtype))
        builder.store(state, kind.dtype.type(first))
        i = builder.open_loop(0, kind.shape[axis], 1)
        index = (*outer, i, *(Span(0, n) for n in state.shape))
        entries = [trace.wrap(trace.arrays.read(array, index)) for array in arrays]
        builder.store(state, trace.atom(step(trace.wrap(i), trace.wrap(builder.load(state)), *entries)))
        builder.store(results, builder.load(state), index)
        for n in kind.shape[axis::-1]:
            builder.loop(builder.close(), n, 1)
        return trace.wrap(builder.load(results))

    def _counting(self, count: Atom) -> Array:
        builder = self.builder
        numbers = builder.cell(Type((count,), ir.INT))
        i = builder.open_loop(0, count, 1)
        builder.store(numbers, i, (i,))
        builder.loop(builder.close(), count, 1)
        return self.trace.wrap(builder.load(numbers))

    def _nonzero(self, mask: Var) -> list[Atom]:
        builder, trace = self.builder, self.trace
        flat: Array = np.reshape(trace.wrap(mask), -1)
        size = flat._extents[0]
        places, count = builder.cell(Type((size,), ir.INT)), builder.cell(Type((), ir.INT, True))
        count.bounds = (0, size)
        builder.store(count, 0)
        i = builder.open_loop(0, size, 1)
        builder.store(places, i, (builder.load(count),))
        builder.store(count, trace.atom(trace.wrap(builder.load(count)) + flat[trace.wrap(i)]))
        builder.loop(builder.close(), size, 1)
        found = builder.load(count)
        rest, indices = trace.wrap(builder.load(places, (Span(0, found),))), list[Array]()
        for extent in trace.wrap_all(mask.shape[:0:-1]):
            rest, indices = rest // extent, [rest % extent, *indices]
        return [found, *map(trace.atom, [rest, *indices])]


def expanded(program: Program, width: int) -> Program:
    for _ in range(2):  # an expansion may use operations that need one themselves
        expansion = Expansion(Staging(), width)
        expansion.block(program.body)
        program = replace(program, body=expansion.builder.scopes[0].body, outputs=[*expansion[tuple(program.outputs)]])
        if not any(instr.op in (shaping.join, shaping.pile) for instr in ir.walk(program.body)):
            break
    outputs = [
        expansion.builder.append(EXPORT, (atom,), kinds=[Type((), ir.OBJECT)])[0]
        if not {*ir.vars_in(type_of(atom).shape)} <= {*program.inputs}
        else atom
        for atom in program.outputs
    ]
    program = pruned(replace(program, body=expansion.builder.scopes[0].body, outputs=outputs))
    return replace(program, body=_with_records(program.body))


def _with_records(block: Block) -> Block:
    """A push becomes stores into the tape's next record, which can fuse with what computes the values."""
    body = []
    for instr in block:
        if instr.op is ir.PUSH:
            cells = tuple(Var(type_of(value)) for value in instr.args[1:])
            body.append(Instr(RESERVE, instr.args[:1], {}, cells, site=instr.site))
            body += [Instr(ir.STORE, pair, {"index": ir.WHOLE}) for pair in zip(cells, instr.args[1:])]
        else:
            body.append(replace(instr, blocks=tuple(map(_with_records, instr.blocks))) if instr.blocks else instr)
    return body
