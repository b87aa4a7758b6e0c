"""What a staged loop can run over, and lists that grow or are indexed at run time."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ...rules import arrays, scalars
from ...rules.op import Array, Wrapper
from ...values.trees import number_kind
from ..integers import greatest
from ..ir import CannotStage, Type, Var, type_of
from ..staged import Staged, StagedArray
from .heap import SNAPSHOTS, Place, Region
from .merging import Mismatch, joined_type

if TYPE_CHECKING:
    from .context import Context

SHORT = 8  # a list no longer than this is unrolled rather than made an array
LONGEST_RETURNED = 256
OUTGROWN = "a list grew longer than was provided for"
SHARED = "An array that was put in a list inside a loop is changed."


class Turns:
    """The items `item(i)` for `i` in `range(start, stop, step)`. The ends may be staged."""

    def __init__(self, start: Any, stop: Any, step: int = 1, item: Callable[[Any], Any] = lambda i: i) -> None:
        self.start, self.stop, self.step, self.item = start, stop, step, item
        self.is_iterator = self.is_spent = self.is_checkpointed = False

    @property
    def count(self) -> Any:
        distance = (self.stop - self.start) if self.step > 0 else (self.start - self.stop)
        count = distance if abs(self.step) == 1 else (distance + abs(self.step) - 1) // abs(self.step)
        return scalars.to_int(np.maximum(count, 0))

    def nth(self, n: Any) -> Any:
        return self.item(self.start + self.step * n)

    def taken(self) -> Turns:
        if self.is_spent:
            raise CannotStage("An iterator is used a second time.")
        self.is_spent = self.is_iterator
        return self

    def once(self) -> Turns:
        self.is_iterator = True
        return self

    def __iter__(self) -> Iterator[Any]:
        return map(self.taken().item, range(operator.index(self.start), operator.index(self.stop), self.step))


class StagedList(Wrapper):
    """A list of numbers, or of arrays of one shape, held as the first `length` rows of an array."""

    def __init__(self, context: Context, items: Any, length: Any, weak: bool) -> None:
        self.context, self.items, self.length, self.weak = context, items, length, weak
        self.packing: type | None = None  # tuple or list, if each item is a short one of floats
        self.room: tuple[Any, int, Any] | None = None  # the loop that it grows in, its appends, its rows on entry
        self.types = frozenset[Type]()  # of the numbers that were put in, if they are integers or floats
        self.has_float = False  # whether some item is certain to be no integer
        self.is_growing = False  # whether that loop is still being staged; the same one may run again

    def _operand(self) -> Array:
        if self.items is None:
            return np.zeros(0)
        if self.items.ndim > 1:
            trace = self.context.trace
            trace.builder.check(trace.atom(self.length > 0), "a list of arrays is empty, so its shape is another")
        array = arrays.array(self.items[: self.length])
        if self._is_mixed and not self.has_float:
            self.context.trace.mixed.may_be_integers(array._read(), self._blame)
        return array

    @property
    def _is_mixed(self) -> bool:
        return {kind.dtype.kind for kind in self.types} >= {"i", "f"}

    @property
    def _blame(self) -> Any:
        return self.room[0] if self.room else SNAPSHOTS

    def note_types(self, value: Any, region: Region | None = None) -> None:
        trace, was_mixed = self.context.trace, self._is_mixed
        types = trace.mixed.of(trace.atom(value)).types if not np.ndim(value) else frozenset[Type]()
        self.types |= types
        is_certain = region is None or all(each.is_loop for each in self.context.heap.younger_regions(self))
        self.has_float |= is_certain and {kind.dtype.kind for kind in types} == {"f"}
        if region and self._is_mixed and not was_mixed:
            trace.arrays.surprises.append(region.depth - 1)

    def _position(self, index: Any) -> Any:
        index = index + self.length * (index < 0)
        trace = self.context.trace
        trace.builder.check(trace.atom((index >= 0) & (index < self.length)), "a list index is out of range")
        return index

    def row(self, position: Any) -> Any:
        row = self.items[position]
        if self.packing is not None:
            return self._frozen(self.packing(row))
        if row.shape:
            return self.context.trace.arrays.freeze(row.copy(), SHARED, self.room and self.room[0])
        row = scalars.item(row) if self.weak else row
        if self._is_mixed:
            self.context.trace.mixed.note(self.context.trace.atom(row), self.types, self._blame)
        return row

    def _frozen(self, item: Any) -> Any:
        self.context.heap.frozen[id(item)] = item, self.room and self.room[0]
        return item

    def packed(self, item: Any) -> Any:
        """An item as a row."""
        is_record = (
            type(item) in (tuple, list) and bool(item) and all(number_kind(x) == "f" and not np.ndim(x) for x in item)
        )
        packing = type(item) if is_record else None
        if self.items is None:
            self.packing = packing
        if packing is not self.packing:
            return None  # which no row can hold
        return self.context.trace.hold(np.stack(self._frozen(item))) if is_record else item

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not slice:
            return self.row(self._position(index))
        part = self._operand()[index]
        sliced = StagedList(self.context, part.copy(), part.shape[0], self.weak)
        sliced.packing, sliced.types = self.packing, self.types
        return self.context.heap.born(sliced)

    def __copy__(self, memo: Any = None) -> Any:
        return self[:]

    __deepcopy__ = __copy__

    def __len__(self) -> int:
        return operator.index(self.length)

    def __iter__(self) -> Iterator[Any]:
        return map(self.row, range(len(self)))

    def listed(self) -> list[Any]:
        """As a result, in which each item is an output of its own."""
        if type(self.length) is not int or self.length > LONGEST_RETURNED:
            raise CannotStage("A list that is long, or varies in length, is returned. Return np.array of it.")
        return [*self]

    def __eq__(self, other: object) -> bool:
        raise CannotStage("A list that grows in a loop is compared.", self.room and self.room[0])

    __hash__ = object.__hash__

    def __add__(self, other: Any) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Any) -> list[Any]:
        return [*other, *self]

    def _fitted(self, value: Any, region: Region) -> Type | None:
        """The type that the rows must change to in order to hold `value`, if any."""
        trace = self.context.trace
        if not number_kind(value):
            raise CannotStage("A list that changes inside a loop holds more than numbers or arrays.", region.node)
        kind = type_of(trace.atom(value))
        have = None if self.items is None else Type(self.items._extents[1:], self.items.dtype, self.weak)
        if have and {have.dtype.kind, kind.dtype.kind} == {"b", "i"}:  # as an index, it may be a mask or positions
            raise CannotStage("A list that changes inside a loop holds both booleans and integers.", region.node)
        try:
            joined = joined_type(have or kind, kind, region.depth)
        except Mismatch:
            raise CannotStage(
                "A list that changes inside a loop holds arrays of several shapes.", region.node
            ) from None
        trace.arrays.freeze(value, SHARED, region.node)
        self.note_types(value, region)
        return None if joined == have else joined

    def _outermost_loop(self) -> Region:
        regions = self.context.heap.younger_regions(self)
        loop = next((region for region in regions if region.is_loop), None)
        if loop is None:
            raise CannotStage("A list is changed in a branch that depends on data.", regions[-1].node)
        return loop

    def _move(self, depth: int, kind: Type, kept: Any, extra: Any) -> None:
        """Give the rows a new array, made just outside the block at `depth`."""
        trace = self.context.trace
        if self.items is not None and self.items._frozen is not None:
            raise self.items._frozen
        with trace.builder.at_depth(depth - 1):
            shape = tuple(map(trace.atom, (kept() + extra(), *trace.wrap_all(kind.shape))))
            items = StagedArray(trace.builder.zeros(Type(shape, kind.dtype)), trace)
            if self.items is not None:
                items[: kept()] = self.items[: kept()]
        self.items, self.weak = items, kind.weak
        trace.arrays.surprises.append(depth - 1)

    def _here(self) -> Region:
        return Region(None, self.context.trace.builder.depth + 1, 0)

    def __setitem__(self, index: Any, value: Any) -> None:
        if type(index) is slice:
            raise CannotStage("A slice of a list that was filled in a loop is assigned.", self.room and self.room[0])
        self.context.heap.note_change(self)
        region = self._outermost_loop() if self.context.heap.younger_regions(self) else self._here()
        if kind := self._fitted(value := self.packed(value), region):
            self._move(region.depth, kind, lambda: self.items.shape[0], lambda: 0)
        self.items[self._position(index)] = value

    def append(self, value: Any) -> None:
        heap, trace, value = self.context.heap, self.context.trace, self.packed(value)
        heap.require_not_iterated(self)
        if not heap.younger_regions(self):
            kind = self._fitted(value, self._here()) or Type(self.items._extents[1:], self.items.dtype, self.weak)
            self._move(self._here().depth, kind, lambda: self.length, lambda: 1)
        else:
            loop = self._outermost_loop()
            loop.appends.append(
                (
                    self,
                    [
                        self._most_turns(inner, loop)
                        for inner in heap.regions[heap.regions.index(loop) :]
                        if inner.is_loop
                    ],
                )
            )
            demands = [turns for owner, turns in loop.appends if owner is self]
            if self.room is None or not self.is_growing or self.room[0] is not loop.node:
                self.room, self.is_growing = (loop.node, 0, self.length), True
            if (kind := self._fitted(value, loop)) or len(demands) > self.room[1]:  # type: ignore[assignment]
                entry, self.room = self.room[2], (loop.node, max(len(demands), self.room[1]), self.room[2])
                kind = kind or Type(self.items._extents[1:], self.items.dtype, self.weak)
                self._move(
                    loop.depth,
                    kind,
                    lambda: entry,
                    lambda: sum(math.prod(trace.wrap_all(tuple(turns))) for turns in demands),
                )
        trace.builder.check(trace.atom(self.length < self.items.shape[0]), OUTGROWN)
        self.items[self.length] = value
        heap.write(Place(self, "length", True), self.length + 1)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(list, name):
            raise AttributeError(name)
        raise CannotStage(f"The method {name} is used on a list that grows in a loop.", self.room and self.room[0])

    def extend(self, values: Any) -> None:
        for value in values:
            self.append(value)

    def _most_turns(self, inner: Region, outermost: Region) -> Any:
        turns = inner.turns
        if type(turns) is Var and turns.depth >= outermost.depth:
            turns = greatest(turns)
        return self.context.decisions.room if turns is None else turns


def is_table(items: Any) -> bool:
    """Whether a list holds only numbers of one kind, or only arrays of one shape."""
    return (
        bool(items)
        and all(map(number_kind, items))
        and len({(np.ndim(x), *map(_static, np.shape(x)), number_kind(x) in "fc") for x in items}) == 1
    )


def is_mixed_numbers(items: Any) -> bool:
    """Whether a list is like `[0, 0.5, 1]`. Its integers may stand as floats, as they do where two branches meet."""
    return bool(items) and all(isinstance(x, float) or type(x) is int and abs(x) <= 2**53 for x in items)


def _static(extent: Any) -> Any:
    return extent._read() if isinstance(extent, Staged) else extent


def table_of(context: Context, items: Any) -> StagedList:
    weak = all(type_of(context.trace.atom(item)).weak for item in items)
    stacked = context.trace.hold(np.stack([*items])) if len(items) else None
    table = StagedList(context, stacked, len(items), weak)
    for item in items:
        table.note_types(item)
    return table


def turns_of(context: Context, iterable: Any) -> Turns | None:
    """None if the iterable must be run through item by item."""
    if type(iterable) is Turns:
        return iterable
    if type(iterable) is range:
        return Turns(iterable.start, iterable.stop, iterable.step)
    if type(iterable) is StagedArray and iterable.ndim:
        return Turns(0, iterable.shape[0], 1, iterable.__getitem__)
    table, kinds = iterable, (tuple,) if context.decisions.retreats[SNAPSHOTS] else (list, tuple)
    if type(iterable) in kinds and len(iterable) > SHORT and is_table(iterable) and not np.ndim(iterable[0]):
        table = table_of(context, iterable)

    if type(table) is not StagedList:
        return None

    def state() -> Any:  # the rows of a StagedList are read as they are at each turn
        return id(iterable.length) if type(iterable) is StagedList else context.heap.changes[id(iterable)]

    length, first_state = table.length, state()

    def item(position: Any) -> Any:
        if state() != first_state:
            raise CannotStage("A list is changed after an iterator over it was made.", SNAPSHOTS)
        for region in context.heap.regions[-1:]:
            region.iterated.add(id(iterable))
        return table.row(position)

    return Turns(0, length, 1, item)
