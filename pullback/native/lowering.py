"""A program as one LLVM function: its blocks, cells and tapes, with kernels for the arrays."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..compiler import ir
from ..compiler.integers import greatest
from ..compiler.ir import Atom, Block, Instr, Type, Var, type_of
from ..compiler.typing_ import REDUCTIONS, static_size
from ..rules import reductions, shaping
from . import elements
from .callbacks import Callback
from .code import BIT, I64, PYTHON_RAISED, WORK_BETWEEN_POLLS, Code, Int, Value, constant
from .dividing import Division, divided
from .fusion import TINY, Plan, is_expression, is_reduction, keeps_axes, space_of
from .graphs import Coordinate, Graph, Node
from .kernels import Kernel
from .memory import Memory, Workspace, bytes_of, dense
from .nests import Nest, Statement
from .steps import RESERVE
from .threads import SHARE

LARGEST_INLINE = 256  # a kernel over more elements is a function, which keeps compile time linear and is shared
GUESSED_TURNS = 1000  # of a loop that has no bound
LONG_KERNEL = 1 << 24  # elements; a kernel that may have more, and is not divided, looks for Ctrl-C itself
_COMBINES = {
    reductions.total: ("add", 0),
    reductions.product: ("multiply", 1),
    reductions.largest: ("maximum", -math.inf),
    reductions.smallest: ("minimum", math.inf),
    reductions.any_true: ("maximum", 0),
    reductions.all_true: ("minimum", 1),
}


def _turns(loop: Instr) -> int | None:
    start, stop = loop.args[:2]
    most = None if stop is None else greatest(stop if loop.params["step"] > 0 else start)
    return None if most is None else abs(most) + (abs(start) if type(start) is int else 0)


def _work(block: Block) -> float:
    """A generous guess at the operations in one run of a block."""
    total = 1.0
    for instr in block:
        turns = (_turns(instr) or GUESSED_TURNS) if instr.op is ir.LOOP else 1
        sizes = [static_size(var.shape) for var in (*instr.outs, *instr.reads())]
        total += turns * sum(map(_work, instr.blocks)) + max((100_000 if n is None else n for n in sizes), default=1)
    return total


class Lowering:
    def __init__(self, code: Code, workspace: Workspace, width: int, dispatcher: str) -> None:
        self.code, self.workspace, self.width, self.dispatcher = code, workspace, width, dispatcher
        self.scalars: dict[Var, Value] = {}
        self.memories: dict[Var, Memory] = {}
        self.lazy: dict[Var, Instr] = {}
        self.pieces: dict[Var, tuple[int, int]] = {}  # of the workspace, to give back after the last use
        self.cursors: dict[Var, tuple[int, str]] = {}  # a tape's or a reader's slot, and where its offset is held
        self.written_once: set[Var] = set()  # outputs and the fields of records
        self.destinations: dict[Var, Var] = {}  # an array that is made in such a cell needs no copying there
        self.sizes_in_c_order: set[int | None] = set()
        self.constants: list[Any] = []
        self.callbacks: list[Callback] = []

    def scalar(self, atom: Atom) -> Value:
        return self.scalars[atom] if type(atom) is Var else constant(atom, type_of(atom).dtype)

    def integer(self, atom: Atom) -> Int:
        return elements.converted(self.code, self.scalars[atom], I64).text if type(atom) is Var else int(atom)

    def extents(self, shape: Sequence[Atom]) -> list[Int]:
        return [*map(self.integer, shape)]

    def _laid_out(self, pointer: str, var: Var, extents: list[Int]) -> Memory:
        """Pairwise differences of points lie coordinate by coordinate, so that vectors read them in order."""
        if len(var.shape) < 3 or var.shape[-1] not in (2, 3, 4) or static_size(var.shape) in self.sizes_in_c_order:
            return dense(self.code, pointer, var.dtype, extents)
        last, *others = dense(self.code, pointer, var.dtype, [extents[-1], *extents[:-1]]).strides
        return Memory(pointer, var.dtype, (*others, last))

    def allocate(self, var: Var) -> Memory:
        if var in self.memories:
            return self.memories[var]
        code, size, extents = self.code, static_size(var.shape), self.extents(var.shape)
        if (place := self.memories.get(self.destinations.get(var))) is not None:  # type: ignore[arg-type]
            self.memories[var] = self._laid_out(place.pointer, var, extents)
            return self.memories[var]
        if size is None:
            pointer = self.workspace.ensure(self.workspace.slot(), bytes_of(code, var.dtype, extents))
        elif size <= TINY:
            element = Memory("", var.dtype, ()).element
            pointer = code.alloca(f"[{size} x {element}]" if size != 1 else element)
        else:
            self.pieces[var] = self.workspace.take(size * var.dtype.itemsize)
            pointer = self.workspace.at(self.pieces[var][0])
        self.memories[var] = self._laid_out(pointer, var, extents)._replace(
            is_local=var not in self.pieces and size is not None
        )
        return self.memories[var]

    def program(self, body: Block, ends: Sequence[Atom]) -> None:
        """`ends` are the inputs and outputs. Arrays of their sizes stay in C order, as do those that are reshaped."""
        reshaped = [instr.args[0] for instr in ir.walk(body) if instr.op is shaping.reshape and not keeps_axes(instr)]
        sizes = (static_size(type_of(atom).shape) for atom in (*ends, *reshaped))
        self.sizes_in_c_order = {None, *range(LARGEST_INLINE), *sizes}
        self.block(body)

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

    def _keeps_order(self, reshape: Instr) -> bool:
        return static_size(reshape.outs[0].shape) in self.sizes_in_c_order

    def _origin(self, var: Var) -> Var:
        """The array or cell whose memory `var` is, in the same order."""
        instr = self.lazy.get(var)
        is_same = instr and (
            instr.op is shaping.reshape
            and self._keeps_order(instr)
            or (instr.op is ir.LOAD and not instr.params["index"])
        )
        return self._origin(instr.args[0]) if instr and is_same and type(instr.args[0]) is Var else var

    def _note_destinations(self, block: Block) -> None:
        self.written_once.update(cell for instr in block if instr.op is RESERVE for cell in instr.outs)
        made = {out for instr in block if instr.op is not RESERVE for out in instr.outs}
        last_write = {cell: at for at, instr in enumerate(block) for cell in ir.written_cells(instr)}
        for at, instr in enumerate(block):
            if instr.op is ir.STORE and instr.args[0] in self.written_once and type(instr.args[1]) is Var:
                source = self._origin(instr.args[1])
                if source in made and last_write.get(source, 0) < at and (static_size(source.shape) or 0) > TINY:
                    self.destinations.setdefault(source, instr.args[0])

    def _is_in_place(self, store: Instr) -> bool:
        cell, value = store.args
        if type(value) is not Var or self.destinations.get(self._origin(value)) is not cell:
            return False
        memory = self.memories.get(self._origin(value))
        return memory is not None and memory.pointer == self.memories[store.args[0]].pointer

    def _instruction(self, instr: Instr) -> None:
        code, op, args = self.code, instr.op, instr.args
        if elements.is_native(instr):
            dtypes = elements.operand_dtypes(instr)
            values = [
                constant(x, t) if type(x) is not Var else elements.converted(code, self.scalars[x], t)
                for x, t in zip(args, dtypes)
            ]
            self.scalars[instr.outs[0]] = elements.compute(code, instr, values)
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
        elif op in (ir.TAPE, ir.READER):
            slot, start = (
                (self.workspace.slot(), "0")
                if op is ir.TAPE
                else (self.cursors[args[0]][0], code.load("i64", self.cursors[args[0]][1]))
            )
            self.cursors[instr.outs[0]] = slot, code.alloca("i64")
            code.do(f"store i64 {start}, ptr {self.cursors[instr.outs[0]][1]}")
        elif op in (RESERVE, ir.POP):
            self._reserve(instr) if op is RESERVE else self._pop(instr)
        elif op is not ir.KEEP:
            self._call_python(instr)

    def _loop(self, instr: Instr) -> None:
        code, (start, stop, *running), step = self.code, instr.args, instr.params["step"]
        first, end = self.integer(start), None if stop is None else self.integer(stop)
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

    def _take_scalar(self, var: Var) -> None:
        memory = self.memories.pop(var)
        value = self.code.load(memory.element, memory.pointer)
        self.scalars[var] = Value(self.code.let(f"icmp ne i8 {value}, 0") if var.dtype == BIT else value, var.dtype)

    def put_scalar(self, value: Value, pointer: str) -> None:
        stored = self.code.recast("zext", value, np.dtype(np.uint8)) if value.dtype == BIT else value
        self.code.do(f"store {stored}, ptr {pointer}")

    def _kernel(self, space: Sequence[Atom], instrs: list[Instr], may_share: bool = True) -> None:
        graph, statements, given, instrs = Graph(self, space), [], instrs, []
        for instr in given:
            if instr.op is ir.STORE and self._is_in_place(instr):
                continue
            instrs.append(instr)
            if instr.op in (ir.STORE, ir.ADD):
                cell = instr.args[0]
                target = graph.place(self.memories[cell], graph.inside(cell, instr, graph.everywhere))
                value = graph.as_type(instr.args[1], graph.everywhere, cell.dtype)
                statements.append(Statement(target, value, "add" if instr.op is ir.ADD else None))
            elif instr.op in REDUCTIONS:
                statements.append(self._reduction(graph, instr))
            else:
                graph.define(instr.outs[0], value := graph.result_of(instr, graph.everywhere))
                statements.append(Statement(graph.place(self.allocate(instr.outs[0]), graph.everywhere), value))
        if not statements:
            return
        nodes = _used(graph.nodes, statements)
        extents, size = self.extents(space), static_size(tuple(space))
        is_small = size is not None and size <= LARGEST_INLINE
        code = self.code if is_small or any(node.kind == "position" for node in nodes) else Code(self.code.module, "%k")
        nest = Nest(code, extents, nodes, statements, self.width)
        division = divided(self.code, nest, space, extents) if code is not self.code and may_share else None
        kinds = {node.detail.text: node.detail.type for node in nodes if node.kind == "value"}
        partials = self._partial_results(division, code, instrs, statements) if division else {}
        most = math.prod(math.inf if bound is None else bound for bound in map(greatest, space))
        kernel = Kernel(code, nest, nodes, division, polls=code is self.code and most > LONG_KERNEL)
        for instr, statement in zip(instrs, statements):
            if statement.start is not None and not kernel.is_written_once(statement):
                filled = partials.get(instr, instr.outs[0])
                start = filled.dtype.type(statement.start)
                self._kernel(filled.shape, [Instr(ir.STORE, (filled, start), {"index": ir.WHOLE})], may_share=False)
        kernel.emit()
        places = [*(node.detail for node in nodes if node.kind == "load"), *(s.target for s in statements)]
        kinds |= {place.memory.pointer: "ptr" for place in places}
        if division:
            task, frame = self.code.as_task(code, kinds | {self.memories[x].pointer: "ptr" for x in partials.values()})
            status = self.code.call("i32", SHARE, f"ptr @{task}", f"ptr {frame}", f"i64 {division.parts}")
            self.code.fail_if_raised(status)
            self._combine(partials)
        elif code is not self.code:
            self.code.call_outlined(code, kinds)
        for out in (out for instr in instrs if instr not in partials for out in instr.outs if not out.shape):
            self._take_scalar(out)

    def _partial_results(
        self, division: Division, task: Code, instrs: list[Instr], statements: list[Statement]
    ) -> dict[Instr, Var]:
        """Each part of a kernel has its own copy of each reduction over the divided axis."""
        count: Atom = division.parts
        if type(count) is str:
            self.scalars[count := Var(Type((), I64, True))] = Value(str(division.parts), I64)
        partials = {}
        for instr, statement in zip(instrs, statements):
            if division.axis not in (target := statement.target).axes:
                partials[instr] = Var(Type((count, *instr.outs[0].shape), instr.outs[0].dtype))
                pointer, size = self.allocate(partials[instr]).pointer, self.extents(instr.outs[0].shape)
                apart = functools.reduce(self.code.mul, [1, *size])  # each copy is laid out as the result is
                self.memories[partials[instr]] = Memory(
                    pointer, target.memory.dtype, (apart, *self.memories[instr.outs[0]].strides)
                )
                own = task.offset(pointer, task.mul("%part", apart), target.memory.element)
                statement.target = target._replace(memory=target.memory._replace(pointer=own))
        return partials

    def _combine(self, partials: dict[Instr, Var]) -> None:
        """In the order of the parts, whichever threads did them."""
        by_space = defaultdict(list)
        for instr, partial in partials.items():
            by_space[partial.shape].append(replace(instr, args=(partial,), params={"axis": (0,), "keepdims": False}))
        for space, instrs in by_space.items():
            self._kernel(space, instrs, may_share=False)
        self.workspace.free += [self.pieces.pop(partial) for partial in partials.values() if partial in self.pieces]

    def _reduction(self, graph: Graph, instr: Instr) -> Statement:
        (source,), (out,), axes = instr.args, instr.outs, instr.params["axis"]
        combines, start = _COMBINES[instr.op]
        if math.isinf(start):
            for extent in self.extents([source.shape[axis] for axis in axes]):
                self.code.fail_if(
                    Value(self.code.let(f"icmp eq i64 {extent}, 0"), BIT), ("an empty array has no extreme", instr.site)
                )
            if out.dtype.kind != "f":
                start = (
                    start > 0 if out.dtype == BIT else np.iinfo(out.dtype).max if start > 0 else np.iinfo(out.dtype).min
                )
        where = [
            Coordinate() if axis in axes else at
            for axis, at in enumerate(graph.everywhere)
            if instr.params["keepdims"] or axis not in axes
        ]
        value = graph.as_type(source, graph.everywhere, out.dtype)
        is_product = (
            combines == "add"
            and out.dtype.kind == "f"
            and value.kind == "compute"
            and elements.name_of(value.detail) == "multiply"
        )
        return Statement(
            graph.place(self.allocate(out), tuple(where)), value, combines, start, value.children if is_product else ()
        )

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
        code.fail_if(Value(code.let(f"icmp eq ptr {result}, null"), BIT), (PYTHON_RAISED, None))
        for out in instr.outs:
            if not out.shape:
                self._take_scalar(out)


def _used(nodes: list[Node], statements: list[Statement]) -> list[Node]:
    used = {node for s in statements for node in (*(s.factors or [s.value]), *(node for node, _ in s.target.lookups))}
    for node in reversed(nodes):
        if node in used:
            used.update(node.children)
    return [node for node in nodes if node in used]
