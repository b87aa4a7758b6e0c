"""The expressions of a kernel, as a graph whose leaves are places in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..compiler import ir
from ..compiler.integers import at_most, equal
from ..compiler.ir import Atom, Index, Instr, Span, Var, has_arrays, type_of
from ..compiler.typing_ import gathered_axis
from ..rules import shaping
from ..rules.indexing import getitem
from . import elements
from .bindings import Bindings
from .fusion import keeps_axes
from .llvm.code import I64, Code, DType, Int, Value, constant
from .memory import Memory, dense
from .steps import PAD

OUT_OF_RANGE = "an index is out of range"


class Coordinate(NamedTuple):
    """A position along one axis of an array: `offset + step * (loop variable of axis)`, or one read from an array."""

    offset: Int = 0
    axis: int | None = None
    step: int = 0
    lookup: Any = None  # a node that gives the position, which is then scaled by `step`


Where = tuple[Coordinate, ...]
Guard = tuple[tuple[int, int, int], ...]  # (axis, low, high): the loop variable must lie in that range


@dataclass(eq=False)
class Node:
    kind: str  # "value", "load", "compute", "convert", "position" or "guarded"
    dtype: DType
    axes: frozenset[int]
    children: tuple[Node, ...] = ()
    detail: Any = None  # the Value, Place, Instr or extent
    guard: Guard = ()


class Place(NamedTuple):
    """Memory, addressed by the kernel's loop variables."""

    memory: Memory
    offset: Int
    strides: tuple[Int, ...]  # for each loop
    lookups: tuple[tuple[Node, Int], ...]

    @property
    def axes(self) -> frozenset[int]:
        own = frozenset(axis for axis, stride in enumerate(self.strides) if stride != 0)
        return own.union(*(node.axes for node, _ in self.lookups))


def checked_position(code: Code, position: Value, extent: Int, site: Any, mask: Value | None = None) -> Value:
    """NumPy's meaning of an index: from the end if negative, and a fault if outside."""
    size = code.splat(Value(str(extent), I64), position.lanes)
    wrapped = code.select(code.binary("icmp slt", position, 0), code.binary("add", position, size), position)
    is_outside = code.binary("icmp uge", wrapped, size)
    code.fail_if(is_outside if mask is None else code.binary("and", is_outside, mask), (OUT_OF_RANGE, site))
    return wrapped


class Graph:
    def __init__(self, bindings: Bindings, space: Sequence[Atom]) -> None:
        self.bindings, self.code = bindings, bindings.code
        self.everywhere: Where = tuple(
            Coordinate() if equal(n, 1) else Coordinate(0, axis, 1) for axis, n in enumerate(space)
        )
        self.rank = len(space)
        self.known: dict[Any, Any] = {}
        self.nodes: list[Node] = []

    def _node(
        self, kind: str, dtype: DType, children: Sequence[Node] = (), detail: Any = None, guard: Guard = ()
    ) -> Node:
        key = kind, dtype, tuple(children), detail, guard
        if key not in self.known:
            axes = frozenset(axis for axis, _, _ in guard).union(*(child.axes for child in children))
            self.known[key] = Node(
                kind, dtype, axes | detail.axes if kind == "load" else axes, tuple(children), detail, guard
            )
            self.nodes.append(self.known[key])
        return self.known[key]  # type: ignore[no-any-return]

    def _once(self, function: Any, *args: Any) -> Any:
        if (function, args) not in self.known:
            self.known[function, args] = function(*args)
        return self.known[function, args]

    def _add(self, a: Int, b: Int, scale: Int = 1) -> Int:
        return self._once(self.code.add, a, self._once(self.code.mul, b, scale))  # type: ignore[no-any-return]

    def as_type(self, atom: Atom, where: Where, dtype: DType, guard: Guard = ()) -> Node:
        """The element of `atom`, broadcast, at a position of a space with at least as many axes."""
        if type(atom) is not Var:
            return self._node("value", dtype, detail=constant(atom, dtype))
        self.bindings.require_fits(atom, dtype)
        own = where[len(where) - len(atom.shape) :]
        node = self.element(atom, tuple(Coordinate() if equal(n, 1) else at for n, at in zip(atom.shape, own)), guard)
        return node if node.dtype == dtype else self._node("convert", dtype, [node])

    def element(self, var: Var, where: Where, guard: Guard = ()) -> Node:
        if (key := (var, where, guard)) not in self.known:
            if var in self.bindings.lazy:
                self.known[key] = self.result_of(self.bindings.lazy[var], where, guard)
            elif var in self.bindings.memories:
                self.known[key] = self._load(self.bindings.memories[var], where, guard)
            else:
                self.known[key] = self._node("value", var.dtype, detail=self.bindings.scalar(var))
        return self.known[key]  # type: ignore[no-any-return]

    def define(self, var: Var, node: Node) -> None:
        """Later statements of this kernel take `var` from the register in which it is computed."""
        self.known[var, self.everywhere, ()] = node

    def _load(self, memory: Memory, where: Where, guard: Guard) -> Node:
        place = self.place(memory, where)
        return self._node("load", memory.dtype, [node for node, _ in place.lookups], place, guard)

    def place(self, memory: Memory, where: Where) -> Place:
        offset: Int = 0
        strides: list[Int] = [0] * self.rank
        lookups = []
        for at, stride in zip(where, memory.strides):
            offset = self._add(offset, at.offset, stride)
            if at.lookup is not None:
                lookups.append((at.lookup, self._add(0, at.step, stride)))
            elif at.axis is not None:
                strides[at.axis] = self._add(strides[at.axis], at.step, stride)
        return Place(memory, offset, tuple(strides), tuple(lookups))

    def result_of(self, instr: Instr, where: Where, guard: Guard = ()) -> Node:
        op, source, out = instr.op, instr.args[0], instr.outs[0]
        if op in (getitem, ir.LOAD):
            return self.element(source, self.inside(source, instr, where, guard), guard)
        if op is shaping.broadcast:
            return self.as_type(source, where, out.dtype, guard)
        if op is shaping.permute:
            axes = instr.params["axes"]
            return self.element(source, tuple(where[axes.index(i)] for i in range(len(axes))), guard)
        if op is shaping.reshape and not keeps_axes(instr):
            extents = [*map(self.bindings.integer, out.shape)]
            memory = self.bindings.memories[source]
            return self._load(
                self._once(dense, self.code, memory.pointer, out.dtype, tuple(extents), memory.is_constant),
                where,
                guard,
            )
        if op is shaping.reshape:
            long = iter([at for at, n in zip(where, out.shape) if not equal(n, 1)])
            return self.as_type(
                source,
                tuple(Coordinate() if equal(n, 1) else next(long) for n in type_of(source).shape),
                out.dtype,
                guard,
            )
        if op is PAD:
            return self._padded(instr, where, guard)
        children = [
            self.as_type(arg, where, dtype, guard) for arg, dtype in zip(instr.args, elements.operand_dtypes(instr))
        ]
        return self._node("compute", out.dtype, children, instr)

    def _padded(self, instr: Instr, where: Where, guard: Guard) -> Node:
        ranges, inner = list(guard), []
        for at, span, extent in zip(where, instr.params["index"], instr.outs[0].shape):
            inner.append(at._replace(offset=at.offset - span.start))
            if span.count < extent:
                ranges.append((at.axis, span.start, span.start + span.count))  # type: ignore[arg-type]
        guard, dtype = tuple(ranges), instr.outs[0].dtype
        return self._node("guarded", dtype, [self.as_type(instr.args[0], tuple(inner), dtype, guard)], guard=guard)

    def inside(self, array: Var, instr: Instr, where: Where, guard: Guard = ()) -> Where:
        """From a position in `array[index]`, the position in `array`."""
        index: Index = instr.params["index"]
        if not index:
            return where
        rest, gathered = list(where), where[:0]
        if has_arrays(index):
            start = gathered_axis(index)
            count = max(len(item.shape) for item in index if type(item) is Var)
            gathered, rest[start : start + count] = tuple(rest[start : start + count]), []
        extents, found = iter(array.shape), []
        for item in index:
            if item is None:
                rest.pop(0)
                continue
            extent = next(extents)
            if type(item) is Span:
                at = rest.pop(0)
                found.append(
                    at._replace(
                        offset=self._add(self.bindings.integer(item.start), at.offset, item.step),
                        step=at.step * item.step,
                    )
                )
            elif type_of(item).shape:
                detail = self.bindings.integer(extent), instr.site
                found.append(
                    Coordinate(
                        0,
                        None,
                        1,
                        self._node("position", I64, [self.as_type(item, gathered, I64, guard)], detail, guard),
                    )
                )
            else:
                found.append(Coordinate(self._once(self._position, item, extent, instr.site)))
        return tuple(found)

    def _position(self, item: Atom, extent: Atom, site: Any) -> Int:
        position = self.bindings.integer(item)
        if at_most(0, item) and at_most(item, extent, 1):
            return position
        if at_most(0, item):
            self.code.fail_if(
                self.code.test(f"icmp uge i64 {position}, {self.bindings.integer(extent)}"),
                (OUT_OF_RANGE, site),
            )
            return position
        return checked_position(self.code, Value(str(position), I64), self.bindings.integer(extent), site).text
