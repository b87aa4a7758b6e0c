"""Emitting a kernel: its loops, its vector loads and stores, and its accumulators."""

from __future__ import annotations

import contextlib
import functools
from collections import ChainMap
from typing import Any, NamedTuple

import numpy as np

from . import elements
from .code import BIT, I64, WORK_BETWEEN_POLLS, Code, Int, Value, constant, llvm_type, vector
from .dividing import Division
from .graphs import Guard, Node, Place, checked_position
from .nests import Nest, Segment, Statement

BYTE = np.dtype(np.uint8)


class Piece(NamedTuple):
    """Where one loop stands, in one copy of the body."""

    position: Int
    lanes: int = 1
    active: Int = 1
    covers: tuple[int, int] | None = None


Point = dict[int, Piece]


class Kernel:
    def __init__(self, code: Code, nest: Nest, nodes: list[Node], division: Division | None, polls: bool) -> None:
        self.code, self.nest, self.nodes, self.division = code, nest, nodes, division
        self.polls = polls
        self.values: ChainMap[Any, Any] = ChainMap()
        self.accumulators: dict[Statement, dict[Any, tuple[Point, str, Value]]] = {}
        self.starts: dict[Statement, list[str]] = {}
        # A sum is held in registers while the loops from this one inward all leave its place unchanged.
        self.held_from = {
            statement: max(
                (level + 1 for level, axis in enumerate(nest.axes) if axis in statement.target.axes), default=0
            )
            for statement in nest.statements
            if statement.start is not None
        }

    def is_written_once(self, statement: Statement) -> bool:
        return all(axis in statement.target.axes for axis in self.nest.axes[: self.held_from[statement]])

    def emit(self, level: int = 0, points: list[Point] | None = None) -> None:
        points, axes = points or [{}], self.nest.axes
        held = [statement for statement, start in self.held_from.items() if start == level]
        is_innermost = level == len(axes)
        for statement in held if not is_innermost else ():
            self.accumulators[statement], self.starts[statement] = {}, self.code.gap()
            if any(type(self.nest.extents[axis]) is not int or not self.nest.extents[axis] for axis in axes[level:]):
                for point in points:  # the loops may not run at all
                    self._accumulator(statement, point, self._lanes(point, statement.target.axes), None)
        if is_innermost:
            for point in points:
                for statement in self.nest.statements:
                    self._statement(statement, point)
            return
        inner = frozenset(axes[level:])
        for point in points:
            for node in self.nodes:
                if node.axes.isdisjoint(inner) and node.kind != "value":
                    self.value(node, point)
        segments = self.nest.segments(axes[level])
        if self.division and self.division.axis == axes[level]:
            segments = self.division.own_turns(self.code, segments)
        for segment in segments:
            with contextlib.nullcontext() if segment.only_if is None else self.code.when(segment.only_if):
                self._segment(level, segment, points)
        for statement in held:
            self._flush(statement)

    def _segment(self, level: int, segment: Segment, points: list[Point]) -> None:
        axis, step = self.nest.axes[level], segment.lanes * segment.copies
        is_static = type(segment.start) is type(segment.stop) is int
        if is_static and (self.nest.is_unrolled or segment.stop - segment.start <= step):  # type: ignore[operator]
            turns: Any = map(contextlib.nullcontext, range(segment.start, segment.stop, step))  # type: ignore[arg-type]
        else:
            turns = [self._loop(level, segment, step)]
        for turn in turns:
            with turn as position:
                starts = [self.code.add(position, copy * segment.lanes) for copy in range(segment.copies)]
                pieces = [Piece(start, segment.lanes, segment.active, segment.covers) for start in starts]
                self.values = self.values.new_child()
                self.emit(
                    level + 1,
                    [
                        {**point, axis: piece, -1 - axis: Piece(copy)}
                        for point in points
                        for copy, piece in enumerate(pieces)
                    ],
                )
                self.values = self.values.parents

    def _loop(self, level: int, segment: Segment, step: int) -> contextlib.AbstractContextManager[str]:
        code, nest = self.code, self.nest
        if self.polls and segment.active == segment.lanes:
            extent, *inner = (nest.extents[axis] for axis in nest.axes[level:])
            work: Int = functools.reduce(code.mul, [nest.work, *inner])
            if not (type(extent) is int and type(work) is int and extent * work <= WORK_BETWEEN_POLLS):
                return code.polled_loop(segment.start, segment.stop, step, code.mul(work, step))
        return code.loop(segment.start, segment.stop, step)

    def _lanes(self, point: Point, axes: frozenset[int]) -> int:
        axis = self.nest.vector_axis
        return point[axis].lanes if axis in axes and axis in point else 1

    def _once(self, function: Any, *args: Any) -> Any:
        if (key := (function, args)) not in self.values:
            self.values[key] = function(*args)
        return self.values[key]

    def _active_lanes(self, piece: Piece) -> Value | None:
        if piece.active == piece.lanes:
            return None
        if type(piece.active) is int:
            return vector([constant(lane < piece.active, BIT) for lane in range(piece.lanes)])
        return self.code.binary(
            "icmp slt", _lane_numbers(piece.lanes), self.code.splat(Value(str(piece.active), I64), piece.lanes)
        )

    def _in_range(self, piece: Piece, low: int, high: int) -> Value | None:
        code = self.code
        if piece.covers is not None:
            return None if low <= piece.covers[0] < high else constant(False, BIT, piece.lanes)
        if type(piece.position) is int:
            holds = [low <= piece.position + lane < high for lane in range(piece.lanes)]
            return (
                None
                if all(holds)
                else vector([constant(x, BIT) for x in holds])
                if piece.lanes > 1
                else constant(False, BIT)
            )
        distance = code.splat(Value(str(code.add(piece.position, -low)), I64), piece.lanes)
        return code.binary("icmp ult", code.binary("add", distance, _lane_numbers(piece.lanes)), high - low)

    def _mask(self, point: Point, lanes: int, guard: Guard = (), with_tail: bool = True) -> Value | None:
        masks = [self._once(self._in_range, point[axis], low, high) for axis, low, high in guard]
        if lanes > 1 and with_tail:
            masks.append(self._once(self._active_lanes, point[self.nest.vector_axis]))  # type: ignore[index]
        total = None
        for mask in (self._once(self.code.splat, mask, lanes) for mask in masks if mask is not None):
            total = mask if total is None else self._once(self.code.binary, "and", total, mask)
        return total

    def value(self, node: Node, point: Point, lanes: int | None = None) -> Value:
        key = (node, *(point.get(axis) for axis in node.axes))
        if (found := self.values.get(key)) is None:
            found = self.values[key] = self._computed(node, point, self._lanes(point, node.axes))
        return found if lanes in (None, found.lanes) else self._once(self.code.splat, found, lanes)

    def _computed(self, node: Node, point: Point, lanes: int) -> Value:
        code = self.code
        if node.kind == "value":
            return node.detail  # type: ignore[no-any-return]
        if any((covers := point[axis].covers) and not low <= covers[0] < high for axis, low, high in node.guard):
            return constant(0, node.dtype, lanes)
        if node.kind == "load":
            return self._load(node.detail, point, lanes, self._mask(point, lanes, node.guard))
        args = [self.value(child, point, lanes) for child in node.children]
        if node.kind == "compute":
            return elements.compute(code, node.detail, args)
        if node.kind == "convert":
            return elements.converted(code, args[0], node.dtype)
        if node.kind == "position":
            extent, site = node.detail
            return checked_position(code, args[0], extent, site, self._mask(point, lanes, node.guard))
        mask = self._mask(point, lanes, node.guard, with_tail=False)
        return args[0] if mask is None or node.children[0].kind == "load" else code.select(mask, args[0], 0)

    def _address(self, place: Place, point: Point, lanes: int) -> tuple[str, Int | Value]:
        """The first lane's address, and the stride between lanes or the distance of each."""
        code, offset = self.code, place.offset
        for axis in self.nest.axes:
            if place.strides[axis] != 0:
                offset = self._once(code.add, offset, self._once(code.mul, point[axis].position, place.strides[axis]))
        spread: Int | Value = place.strides[self.nest.vector_axis] if lanes > 1 else 1  # type: ignore[index]
        for node, stride in place.lookups:
            position = self.value(node, point)
            if position.lanes == 1:
                offset = code.add(offset, code.mul(position.text, stride))
            else:
                scaled = code.binary("mul", position, code.splat(Value(str(stride), I64), lanes))
                spread = code.binary("add", scaled, self._distances(spread, lanes))
        return code.offset(place.memory.pointer, offset, place.memory.element), spread

    def _distances(self, spread: Int | Value, lanes: int) -> Value:
        if isinstance(spread, Value):
            return spread
        return self.code.binary("mul", _lane_numbers(lanes), self.code.splat(Value(str(spread), I64), lanes))

    def _each_lane(self, point: Point, spread: Int | Value, mask: Value | None, lanes: int) -> list[Int] | None:
        """The lanes' distances, if it is known beforehand which are active. Single accesses beat a gather."""
        piece = point[self.nest.vector_axis]  # type: ignore[index]
        if type(piece.active) is not int or mask != self._once(self._active_lanes, piece):
            return None
        is_vector = isinstance(spread, Value)
        return [self.code.lane(spread, i).text if is_vector else self.code.mul(spread, i) for i in range(piece.active)]  # type: ignore[arg-type]

    def _load(self, place: Place, point: Point, lanes: int, mask: Value | None) -> Value:
        code, memory = self.code, place.memory
        (pointer, spread), dtype = self._address(place, point, lanes), BYTE if memory.dtype == BIT else memory.dtype
        blank, align = constant(0, dtype, lanes), dtype.itemsize
        traits = f", align {align}" + ", !invariant.load !1" * memory.is_constant
        if lanes == 1 and mask is not None:
            spare = code.alloca("i64")
            code.allocas.append(f"store i64 0, ptr {spare}")
            pointer, mask, traits = code.let(f"select {mask}, ptr {pointer}, ptr {spare}"), None, f", align {align}"
        if spread == 1 and mask is None:
            loaded = code.like(blank, f"load {blank.type}, ptr {pointer}{traits}")
        elif spread == 1:
            loaded = blank._replace(
                text=code.call(
                    blank.type, f"llvm.masked.load.{blank.suffix}.p0", f"ptr {pointer}", f"i32 {align}", mask, blank
                )
            )
        elif spread == -1 and mask is None:
            loaded = code.like(
                blank, f"load {blank.type}, ptr {code.offset(pointer, 1 - lanes, memory.element)}{traits}"
            )
            order = vector([constant(lanes - 1 - i, np.dtype(np.int32)) for i in range(lanes)])
            loaded = code.like(blank, f"shufflevector {loaded}, {blank.type} poison, {order}")
        elif (distances := self._each_lane(point, spread, mask, lanes)) is not None:
            places = [code.offset(pointer, distance, memory.element) for distance in distances]
            loaded = code.assemble(
                [Value(code.let(f"load {memory.element}, ptr {at}{traits}"), dtype) for at in places], lanes
            )
        else:
            pointers = code.let(f"getelementptr {memory.element}, ptr {pointer}, {self._distances(spread, lanes)}")
            name = f"llvm.masked.gather.{blank.suffix}.v{lanes}p0"
            loaded = blank._replace(
                text=code.call(blank.type, name, f"<{lanes} x ptr> {pointers}", f"i32 {align}", mask, blank)
            )
        return elements.converted(code, loaded, memory.dtype)

    def _store(self, place: Place, point: Point, value: Value) -> None:
        code, lanes, element = self.code, value.lanes, place.memory.element
        (pointer, spread), mask = self._address(place, point, lanes), self._mask(point, lanes)
        value = elements.converted(code, value, BYTE) if value.dtype == BIT else value
        align = value.dtype.itemsize
        if spread == 1 and mask is None:
            code.do(f"store {value}, ptr {pointer}, align {align}")
        elif spread == 1:
            code.call("void", f"llvm.masked.store.{value.suffix}.p0", value, f"ptr {pointer}", f"i32 {align}", mask)
        elif (distances := self._each_lane(point, spread, mask, lanes)) is not None:
            for lane, distance in enumerate(distances):
                code.do(f"store {code.lane(value, lane)}, ptr {code.offset(pointer, distance, element)}, align {align}")
        else:
            pointers = code.let(f"getelementptr {element}, ptr {pointer}, {self._distances(spread, lanes)}")
            name = f"llvm.masked.scatter.{value.suffix}.v{lanes}p0"
            code.call("void", name, value, f"<{lanes} x ptr> {pointers}", f"i32 {align}", mask)

    def _deliver(self, statement: Statement, point: Point, value: Value, combines: str | None) -> None:
        if combines is not None:
            old = self._load(statement.target, point, value.lanes, self._mask(point, value.lanes))
            value = elements.combine(self.code, combines, old, value)
        self._store(statement.target, point, value)

    def _statement(self, statement: Statement, point: Point) -> None:
        code, axis = self.code, self.nest.vector_axis
        lanes = 1 if axis is None else point[axis].lanes
        if statement.start is None or self.held_from[statement] == len(self.nest.axes):
            is_fresh = statement.start is not None and self.is_written_once(statement)
            value = self.value(statement.value, point, lanes)
            if axis is not None and statement.start is not None and axis not in statement.target.axes:
                value = self._across_lanes(statement, self._masked(statement, point, value))
            return self._deliver(statement, point, value, None if is_fresh else statement.combines)
        copy = point.get(-1 - axis) if axis is not None and axis not in statement.target.axes else None
        held, blank = self._accumulator(statement, point, lanes, copy)
        total = blank._replace(text=code.load(blank.type, held))
        if statement.factors:
            updated = code.intrinsic(
                "fmuladd", *(self.value(factor, point, lanes) for factor in statement.factors), total
            )
        else:
            updated = elements.combine(code, statement.combines or "", total, self.value(statement.value, point, lanes))
        mask = self._mask(point, lanes) if axis not in statement.target.axes else None
        return code.do(f"store {updated if mask is None else code.select(mask, updated, total)}, ptr {held}")

    def _masked(self, statement: Statement, point: Point, value: Value) -> Value:
        mask = self._mask(point, value.lanes)
        return value if mask is None else self.code.select(mask, value, statement.start or 0)

    def _accumulator(self, statement: Statement, point: Point, lanes: int, copy: Any) -> tuple[str, Value]:
        outer = {axis: piece for axis, piece in point.items() if axis in statement.target.axes}
        key = (tuple(outer.values()), lanes, copy)
        if key not in self.accumulators[statement]:
            blank = constant(statement.start, statement.target.memory.dtype, lanes)
            held = self.code.alloca(llvm_type(blank.dtype, lanes))
            self.starts[statement].append(f"store {blank}, ptr {held}")
            self.accumulators[statement][key] = outer, held, blank
        return self.accumulators[statement][key][1:]

    def _flush(self, statement: Statement) -> None:
        code, combines = self.code, statement.combines or ""
        totals: dict[Any, tuple[Point, dict[int, Value]]] = {}
        for (where, lanes, _), (point, held, blank) in self.accumulators[statement].items():
            by_width, value = totals.setdefault(where, (point, {}))[1], blank._replace(text=code.load(blank.type, held))
            by_width[lanes] = elements.combine(code, combines, by_width[lanes], value) if lanes in by_width else value
        for point, by_width in totals.values():
            is_across = self.nest.vector_axis not in statement.target.axes
            total, *others = (
                self._across_lanes(statement, value) if is_across else value for value in by_width.values()
            )
            for other in others:
                total = elements.combine(code, combines, total, other)
            self._deliver(statement, point, total, None if self.is_written_once(statement) else combines)

    def _across_lanes(self, statement: Statement, value: Value) -> Value:
        code = self.code
        if value.dtype == BIT and value.lanes > 1:
            name = "or" if statement.combines == "maximum" else "and"
            return Value(code.call("i1", f"llvm.vector.reduce.{name}.{value.suffix}", value), BIT)
        while value.lanes > 1:
            half = value.lanes // 2
            low, high = (self._part(value, start, half) for start in (0, half))
            value = elements.combine(code, statement.combines or "", low, high)
        return value

    def _part(self, value: Value, start: int, lanes: int) -> Value:
        if lanes == 1:
            return self.code.lane(value, start)
        order = vector([constant(start + i, np.dtype(np.int32)) for i in range(lanes)])
        return Value(self.code.let(f"shufflevector {value}, {value.type} poison, {order}"), value.dtype, lanes)


def _lane_numbers(lanes: int) -> Value:
    return vector([constant(lane, I64) for lane in range(lanes)]) if lanes > 1 else constant(0, I64)
