"""A program as one LLVM function: its blocks, cells and tapes, with kernels for the arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..compiler import ir
from ..compiler.integers import difference, least
from ..compiler.ir import Block, Instr, Var
from ..compiler.typing_ import static_size
from ..rules import shaping
from ..rules.indexing import getitem
from . import elements, python_numbers
from .callbacks import Callback
from .fusion import Plan, is_expression, is_reduction, space_of
from .graphs import Graph
from .launching import Launching
from .llvm.code import BIT, I64, PYTHON_RAISED, WORK_BETWEEN_POLLS, Code, Int, Value, constant
from .memory import Memory, Workspace, bytes_of, dense
from .python_numbers import LARGEST, OUTSIDE_DOMAIN
from .steps import RESERVE

GUESSED_TURNS = 1000  # of a loop that has no bound


def _turns(loop: Instr) -> int | None:
    """No fewer than it takes, if there is a bound."""
    start, stop = loop.args[:2]
    if stop is None:
        return None
    shortfall = least(difference(start, stop) if loop.params["step"] > 0 else difference(stop, start))
    return None if shortfall is None else abs(shortfall)


def _work(block: Block) -> float:
    """A generous guess at the operations in one run of a block."""
    total = 1.0
    for instr in block:
        turns = (_turns(instr) or GUESSED_TURNS) if instr.op is ir.LOOP else 1
        is_access = instr.op in (getitem, ir.LOAD, ir.STORE, ir.ADD)  # it costs the part touched, not the whole array
        shapes = [space_of(instr)] if is_access else [var.shape for var in (*instr.outs, *instr.reads())]
        sizes = map(static_size, shapes)
        total += turns * sum(map(_work, instr.blocks)) + max((100_000 if n is None else n for n in sizes), default=1)
    return total


class Lowering(Launching):
    def __init__(self, code: Code, workspace: Workspace, width: int, dispatcher: str) -> None:
        super().__init__(code, workspace, width)
        self.dispatcher = dispatcher
        self.cursors: dict[Var, tuple[int, str]] = {}  # a tape's or a reader's slot, and where its offset is held
        self.constants: list[Any] = []
        self.callbacks: list[Callback] = []

    def block(self, block: Block) -> None:
        plan = Plan(block)
        self.lazy.update(plan.lazy)
        self._note_destinations(block)
        defined = {out for instr in block for out in instr.outs}
        last_use = {
            var: plan.group_of[instr]
            for instr in sorted(plan.needs, key=plan.group_of.__getitem__)
            for var in plan.needs[instr]
        }
        for at, group in enumerate(plan.groups):
            if group.space is not None:
                self._kernel(group.space, group.statements)
            for instr in group.after if group.space is not None else [*group.statements, *group.after]:
                self._instruction(instr)
            for var in [var for var in self.pieces if var in defined and last_use.get(var, 0) <= at]:
                self.workspace.free.append(self.pieces.pop(var))

    def _instruction(self, instr: Instr) -> None:
        code, op, args = self.code, instr.op, instr.args
        if elements.is_native(instr):
            self.scalars[instr.outs[0]] = self._computed(instr)
        elif is_expression(instr) or is_reduction(instr) or op in (ir.STORE, ir.ADD):
            self._kernel(space_of(instr), [instr])
        elif op is ir.CELL:
            self.allocate(instr.outs[0])
        elif op is ir.CONSTANT:
            self.constants.append(value := instr.params["value"])
            self.memories[instr.outs[0]] = dense(
                code, code.let(f"inttoptr i64 {value.ctypes.data} to ptr"), value.dtype, value.shape, True
            )
        elif op is ir.CHECK:
            holds = elements.converted(code, self.scalar(args[0]), BIT)
            code.fail_if(code.binary("xor", holds, 1), (instr.params["reason"], instr.site))
        elif op is ir.LOOP:
            self._loop(instr)
        elif op is ir.IF:
            condition = elements.converted(code, self.scalar(args[0]), BIT)
            labels = [code.fresh(name) for name in ("then", "else", "merge")]
            code.do(f"br {condition}, label %{labels[0]}, label %{labels[1]}")
            for label, block in zip(labels, instr.blocks):
                code.do(f"{label}:")
                with code.skippable():
                    self.block(block)
                code.do(f"br label %{labels[2]}")
            code.do(f"{labels[2]}:")
        elif op is ir.TAPE:
            self._open_cursor(instr.outs[0], self.workspace.slot(), 0)
        elif op is ir.READER:
            slot, cursor = self.cursors[args[0]]
            self._open_cursor(instr.outs[0], slot, code.load("i64", cursor))
        elif op is RESERVE:
            self._reserve(instr)
        elif op is ir.POP:
            self._pop(instr)
        elif op is not ir.KEEP:
            self._call_python(instr)

    def _computed(self, instr: Instr) -> Value:
        code, (out,), values = self.code, instr.outs, []
        for x, dtype in zip(instr.args, elements.operand_dtypes(instr)):
            self.require_fits(x, out.dtype if instr.op is shaping.convert else dtype, instr.site)
            values.append(elements.converted(code, self.scalars[x], dtype) if type(x) is Var else constant(x, dtype))
        self.magnitudes.note_result(instr)
        if out.weak:
            return python_numbers.compute(code, instr, values, self.magnitudes[out])
        return elements.compute(code, instr, values)

    def _loop(self, instr: Instr) -> None:
        code, (start, stop, *running), step = self.code, instr.args, instr.params["step"]
        first, end = self.integer(start), None if stop is None else self.integer(stop)
        self.magnitudes.note_index(instr)
        if end is not None and abs(step) > 1 and self.magnitudes[instr.outs[0]] > (safe := LARGEST - abs(step)):
            would_wrap = f"icmp sgt i64 {end}, {safe}" if step > 0 else f"icmp slt i64 {end}, {-safe}"
            code.fail_if(code.test(would_wrap), (OUTSIDE_DOMAIN, instr.site))
        if instr.params["backwards"]:
            assert end is not None
            last = code.add(end, -1 if step > 0 else 1)
            if abs(step) > 1:
                distance = code.let(f"sub i64 {last}, {first}")
                is_empty = code.let(f"icmp {'slt' if step > 0 else 'sgt'} i64 {distance}, 0")
                aligned = code.let(f"sub i64 {last}, {code.let(f'srem i64 {distance}, {step}')}")
                last = code.let(f"select i1 {is_empty}, i64 {last}, i64 {aligned}")
            first, end, step = last, code.add(first, -1 if step > 0 else 1), -step
        work, turns = _work(instr.blocks[0]), _turns(instr)
        with code.loop(first, end, step, self.memories[running[0]].pointer if running else None) as index:
            self.scalars[instr.outs[0]] = Value(index, I64)
            if turns is None or turns * work > WORK_BETWEEN_POLLS:
                period = 1 << int(WORK_BETWEEN_POLLS // work * abs(step)).bit_length()
                phase = code.let(f"and i64 {index}, {period - 1}")
                code.poll_if(f"icmp sge i64 {phase}, {period - abs(step)}")
            self.block(instr.blocks[0])
        if turns is None:  # the loops around it poll too seldom if it took more turns than they guessed
            covered = code.let(f"sub i64 {index}, {first}" if step > 0 else f"sub i64 {first}, {index}")
            code.poll_if(f"icmp sgt i64 {covered}, {GUESSED_TURNS * abs(step)}")

    def _open_cursor(self, var: Var, slot: int, start: Int) -> None:
        self.cursors[var] = slot, (cursor := self.code.alloca("i64"))
        self.code.do(f"store i64 {start}, ptr {cursor}")

    @staticmethod
    def _record(fields: Sequence[Var]) -> list[Var]:
        """The scalars come last, because the sizes of the arrays may be among them and a record is read backwards."""
        return sorted(fields, key=lambda var: not var.shape)

    def _reserve(self, instr: Instr) -> None:
        code, (slot, cursor) = self.code, self.cursors[instr.args[0]]
        offsets: list[Int] = [0]
        for cell in (fields := self._record(instr.outs)):
            offsets.append(code.add(offsets[-1], bytes_of(code, cell.dtype, self.extents(cell.shape))))
        start = code.load("i64", cursor)
        code.do(f"store i64 {(end := code.add(start, offsets[-1]))}, ptr {cursor}")
        record = code.offset(self.workspace.ensure(slot, end), start)
        for cell, offset in zip(fields, offsets):
            self.memories[cell] = self._laid_out(code.offset(record, offset), cell, self.extents(cell.shape))

    def _pop(self, instr: Instr) -> None:
        code, (slot, cursor) = self.code, self.cursors[instr.args[0]]
        base, offset = code.load("ptr", self.workspace.at(slot)), code.load("i64", cursor)
        for var in reversed(self._record(instr.outs)):
            extents = self.extents(var.shape)
            offset = code.let(f"sub i64 {offset}, {bytes_of(code, var.dtype, extents)}")
            self.memories[var] = self._laid_out(code.offset(base, offset), var, extents)
            if not var.shape:
                self._take_scalar(var)
        code.do(f"store i64 {offset}, ptr {cursor}")

    def _view(self, var: Var) -> Memory:
        """The memory that a view shows."""
        graph = Graph(self, var.shape)
        node = graph.element(var, graph.everywhere)
        if node.kind == "value":  # a broadcast number
            self.put_scalar(node.detail, pointer := self.code.alloca("i64"))
            return Memory(pointer, var.dtype, (0,) * len(var.shape))
        place = node.detail
        return Memory(
            self.code.offset(place.memory.pointer, place.offset, place.memory.element), var.dtype, place.strides
        )

    def _call_python(self, instr: Instr) -> None:
        """Describe the operands and results in a frame of words, and let a Callback do the work."""
        code, callback = self.code, Callback(instr)
        callback.offset = self.workspace.take(8 * callback.words, is_reusable=False)[0]
        self.callbacks.append(callback)
        for var, word in callback.fields:
            pointer = self.workspace.at(callback.offset + 8 * word)
            if not var.shape:
                if var in instr.outs:
                    self.memories[var] = Memory(pointer, var.dtype, ())
                else:
                    self.put_scalar(self.scalars[var], pointer)
                continue
            memory = self.allocate(var) if var in instr.outs else self._view(var)
            code.do(f"store ptr {memory.pointer}, ptr {pointer}")
            for at, number in enumerate([*self.extents(var.shape), *memory.strides], 1):
                code.do(f"store i64 {number}, ptr {code.offset(pointer, 8 * at)}")
        number = code.call("ptr", "PyLong_FromLongLong", f"i64 {len(self.callbacks) - 1}")
        result = code.call("ptr", "PyObject_CallOneArg", f"ptr {self.dispatcher}", f"ptr {number}")
        for held in (number, result):
            code.call("void", "Py_DecRef", f"ptr {held}")
        code.fail_if(code.test(f"icmp eq ptr {result}, null"), (PYTHON_RAISED, None))
        for out in instr.outs:
            if not out.shape:
                self._take_scalar(out)
