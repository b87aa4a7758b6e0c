"""Choosing the shape of a kernel's loop nest: the order of its loops, which is vectorised, and how they are tiled."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from . import elements
from .graphs import Node, Place
from .llvm.code import F32, Code, Int, Value

UNROLLED_WORK = 600  # a nest over tiny arrays that has no more operations in all has no loops
GUESSED_EXTENT = 250
LONG_PRODUCT = 1 << 17  # multiplications that repay a larger tile
PANEL = 1 << 13  # vectors; a larger right factor is taken a few columns at a time, which stay in the cache


@dataclass(eq=False)
class Statement:
    target: Place
    value: Node
    combines: str | None = None  # how the value joins what is there: "add", "maximum", ...
    start: float | None = None  # a reduction's identity
    factors: tuple[Node, ...] = ()  # if it sums products


class Segment(NamedTuple):
    """Turns of one loop. Each covers `copies` pieces of `active` elements, in vectors of `lanes`."""

    start: Int
    stop: Int
    lanes: int = 1
    active: Int = 1
    copies: int = 1
    covers: tuple[int, int] | None = None  # positions between which no guard on this axis changes
    only_if: Value | None = None


def guess(extent: object) -> int:
    return max(extent, 1) if type(extent) is int else GUESSED_EXTENT


class Nest:
    def __init__(
        self, code: Code, extents: Sequence[Int], nodes: list[Node], statements: list[Statement], width: int
    ) -> None:
        self.code, self.extents, self.statements = code, list(extents), statements
        self.nodes = [node for node in nodes if node.axes]
        dtypes = [*(node.dtype for node in self.nodes), *(statement.target.memory.dtype for statement in statements)]
        self.registers = 4 * width  # AVX-512 has twice as many
        self.width = width = width * (2 if F32 in dtypes and max(dtype.itemsize for dtype in dtypes) == 4 else 1)
        self.loads = [node.detail for node in self.nodes if node.kind == "load"]
        self.guards = {limits for node in nodes for limits in node.guard}
        self.axes = [axis for axis, extent in enumerate(extents) if extent != 1]
        self.work = len(statements) + sum(
            elements.cost_of(node.detail) if node.kind == "compute" else 1 for node in self.nodes
        )
        self.merged = {axis: [axis] for axis in self.axes}  # the given axes that each loop runs over
        self._collapse()
        self.vector_axis = min([None, *reversed(self.axes)], key=self.cost)
        self.copies = dict.fromkeys(self.axes, 1)
        self._arrange()
        turns = math.prod(
            -(-guess(self.extents[axis]) // (width if axis == self.vector_axis else 1)) for axis in self.axes
        )
        places = [*self.loads, *(statement.target for statement in statements)]
        wants_registers = any(place.memory.is_local and place.axes for place in places)
        self.is_unrolled = turns * self.work <= (UNROLLED_WORK if wants_registers else UNROLLED_WORK // 20)

    def _collapse(self) -> None:
        """Two loops become one where every array runs through them in one sweep."""
        places = [*self.loads, *(statement.target for statement in self.statements)]
        guarded = {axis for axis, _, _ in self.guards}
        for outer, inner in [*zip(self.axes, self.axes[1:])]:
            extent = self.extents[inner]

            def is_sweep(place: Place, outer: int = outer, inner: int = inner, extent: Int = extent) -> bool:
                a, b = place.strides[outer], place.strides[inner]
                return a == b == 0 or (b == 1 and a == extent) or (type(b) is type(extent) is int and a == b * extent)

            if not guarded & {outer, inner} and all(map(is_sweep, places)):
                self.extents[inner], self.extents[outer] = self.code.mul(self.extents[outer], extent), 1
                self.axes.remove(outer)
                self.merged[inner] += self.merged.pop(outer)

    def cost(self, axis: int | None) -> float:
        """Roughly, cycles for each element if `axis` is the one that is vectorised."""
        if axis is None:
            return self.work
        extent = guess(self.extents[axis])
        lanes = extent / -(-extent // self.width)
        if any(
            axis in node.axes or s.target.strides[axis] == 0 for s in self.statements for node, _ in s.target.lookups
        ):
            return math.inf  # two lanes might write one place
        if extent < 4 and self.work < 25 and math.prod(map(guess, self.extents)) <= 64:
            return math.inf
        cost = self.work + 0.5 * (extent % self.width != 0)
        for place in [*self.loads, *(statement.target for statement in self.statements)]:
            if place.strides[axis] not in (0, 1, -1) or any(axis in node.axes for node, _ in place.lookups):
                others = math.prod(min(4, guess(self.extents[other])) for other in self.axes if other not in place.axes)
                cost += 2 * lanes / others
        for statement in self.statements:
            if axis not in statement.target.axes:  # the lanes are combined at the end
                reduced = math.prod(
                    guess(self.extents[other]) for other in self.axes if other not in statement.target.axes
                )
                cost += 5 * lanes / reduced
        return cost / lanes

    def _arrange(self) -> None:
        vector, sums = self.vector_axis, [statement for statement in self.statements if statement.start is not None]
        if vector is None or any(statement.target.lookups for statement in self.statements):
            return
        self.axes.remove(vector)
        self.axes.append(vector)
        if not sums:
            return
        reduced = [axis for axis in self.axes if all(axis not in statement.target.axes for statement in sums)]
        vectors = -(-guess(self.extents[vector]) // self.width)
        room = max(1, min(self.registers // 2 // len(sums), 48 // self.work))  # accumulators that fit in the registers
        kept = [axis for axis in self.axes if axis not in reduced and axis != vector]
        if vector in reduced:
            if kept and len(sums) == 1:
                self.copies[kept[-1]] = min(4, room)
            elif vectors >= 16:
                self.copies[vector] = min(4, room)
        elif reduced and (kept or vectors <= 8 or math.prod(map(guess, self.extents)) <= 1 << 16):
            self.axes = [axis for axis in self.axes if axis not in reduced] + reduced  # sums stay in registers
            is_product = len(self.statements) == 1 and self.work <= 8
            is_long = math.prod(map(guess, self.extents)) > LONG_PRODUCT
            room = self.registers * (3 if is_long else 2) // 4 if is_product else room
            self.copies[vector] = min(vectors, 4, room)
            if kept:
                self.copies[kept[-1]] = max(1, min(8, room // self.copies[vector]))
                if math.prod(guess(self.extents[axis]) for axis in [*reduced, vector]) > PANEL * self.width:
                    self.axes.insert(self.axes.index(kept[-1]), self.axes.pop(self.axes.index(vector)))

    def segments(self, axis: int) -> list[Segment]:
        extent, copies = self.extents[axis], self.copies[axis]
        width = self.width if axis == self.vector_axis else 1
        if type(extent) is not int:
            ends = [0, *(self._rounded_down(extent, size) for size in dict.fromkeys([width * copies, width]))]
            parts = [
                Segment(a, b, width, width, count) for a, b, count in zip(ends, ends[1:], dict.fromkeys([copies, 1]))
            ]
            rest = self.code.let(f"sub i64 {extent}, {ends[-1]}")
            return parts + [Segment(ends[-1], extent, width, rest)] * (width > 1)
        whole = extent - extent % width
        low, high = self._interior(axis, whole, width)
        tiled = high - (high - low) % (width * copies)
        parts = [Segment(at, at + width, width, width) for at in range(0, low, width)]
        parts += [Segment(low, tiled, width, width, copies, self._unless_crossed(axis, low, tiled))]
        parts += [Segment(tiled, high, width, width, (high - tiled) // width, self._unless_crossed(axis, tiled, high))]
        parts += [Segment(at, at + width, width, width) for at in range(high, whole, width)]
        parts += [Segment(whole, extent, 1 << (extent - whole - 1).bit_length(), extent - whole)]
        return [part for part in parts if part.start < part.stop]  # type: ignore[operator]

    def _rounded_down(self, extent: Int, size: int) -> Int:
        return self.code.mul(self.code.quotient(extent, size), size)

    def _edges(self, axis: int) -> set[int]:
        return {edge for guarded, *edges in self.guards if guarded == axis for edge in edges}

    def _unless_crossed(self, axis: int, start: int, stop: int) -> tuple[int, int] | None:
        return None if any(start < edge < stop for edge in self._edges(axis)) else (start, stop)

    def _interior(self, axis: int, whole: int, width: int) -> tuple[int, int]:
        """The vectors at the edges of a stencil are split off, so that the others need no mask."""
        if axis != self.vector_axis or not whole:
            return 0, whole
        gaps = itertools.pairwise(sorted({0, whole, *(edge for edge in self._edges(axis) if edge < whole)}))
        low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
        low, high = -(-low // width) * width, high // width * width
        return (low, high) if low < high and low + whole - high <= 3 * width else (0, whole)
