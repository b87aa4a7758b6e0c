"""A kernel's loads and stores: which lanes are active, and which instruction reaches their places."""

from __future__ import annotations

from collections import ChainMap
from typing import Any, NamedTuple

from . import elements
from .graphs import Guard, Node, Place
from .llvm.code import BIT, BYTE, I32, I64, Code, Int, Value, constant, vector
from .nests import Nest


class Piece(NamedTuple):
    """Where one loop stands, in one copy of the body."""

    position: Int
    lanes: int = 1
    active: Int = 1
    covers: tuple[int, int] | None = None


Point = dict[int, Piece]  # by axis; under `-1 - axis`, the number of the copy


class Accesses:
    def __init__(self, code: Code, nest: Nest) -> None:
        self.code, self.nest = code, nest
        self.values: ChainMap[Any, Any] = ChainMap()  # what this turn of the loops has computed

    def value(self, node: Node, point: Point) -> Value:
        raise NotImplementedError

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
            if all(holds):
                return None
            return vector([constant(x, BIT) for x in holds]) if piece.lanes > 1 else constant(False, BIT)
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
            loaded = code.shuffled(loaded, [constant(lanes - 1 - i, I32) for i in range(lanes)])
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


def _lane_numbers(lanes: int) -> Value:
    return vector([constant(lane, I64) for lane in range(lanes)]) if lanes > 1 else constant(0, I64)
