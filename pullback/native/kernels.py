"""Emitting a kernel: its loops, its expressions and its accumulators."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from . import elements
from .accesses import Accesses, Piece, Point
from .dividing import Division
from .graphs import Node, checked_position
from .llvm.code import BIT, I32, WORK_BETWEEN_POLLS, Code, Int, Value, constant, llvm_type
from .nests import Nest, Segment, Statement


class Kernel(Accesses):
    def __init__(self, code: Code, nest: Nest, nodes: list[Node], division: Division | None, polls: bool) -> None:
        super().__init__(code, nest)
        self.nodes, self.division, self.polls = nodes, division, polls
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
        return self.code.shuffled(value, [constant(start + i, I32) for i in range(lanes)])
