"""From statements that share an index space to a kernel: inline, a function, or parts for several threads."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from ..compiler import ir
from ..compiler.integers import greatest
from ..compiler.ir import Atom, Instr, Type, Var
from ..compiler.typing_ import REDUCTIONS, static_size
from ..rules import reductions
from . import elements
from .bindings import Bindings
from .dividing import Division, divided
from .graphs import Coordinate, Graph, Node
from .kernels import Kernel
from .llvm.code import BIT, I64, Code, Value
from .memory import MOST_BYTES, Memory, bytes_of
from .nests import Nest, Statement
from .threads import SHARE

LARGEST_INLINE = 256  # a kernel over more elements is a function, which keeps compile time linear and is shared
LONG_KERNEL = 1 << 24  # elements; a kernel that may have more, and is not divided, looks for Ctrl-C itself
_COMBINES = {
    reductions.total: ("add", 0),
    reductions.product: ("multiply", 1),
    reductions.largest: ("maximum", -math.inf),
    reductions.smallest: ("minimum", math.inf),
    reductions.any_true: ("maximum", 0),
    reductions.all_true: ("minimum", 1),
}


class Launching(Bindings):
    divided_sizes: Set[int] = frozenset()

    def _kernel(self, space: Sequence[Atom], instrs: list[Instr], may_share: bool = True) -> None:
        if math.prod(map(self.magnitudes.__getitem__, space)) > MOST_BYTES:  # an array that is never stored can be
            bytes_of(self.code, BIT, self.extents(space))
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
        may_share = may_share and code is not self.code
        division = divided(self.code, nest, space, extents, size in self.divided_sizes) if may_share else None
        self.divided_sizes |= {size} if division and size else set()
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
                    self.code.test(f"icmp eq i64 {extent}, 0"), ("an empty array has no extreme", instr.site)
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


def _used(nodes: list[Node], statements: list[Statement]) -> list[Node]:
    used = {node for s in statements for node in (*(s.factors or [s.value]), *(node for node, _ in s.target.lookups))}
    for node in reversed(nodes):
        if node in used:
            used.update(node.children)
    return [node for node in nodes if node in used]
