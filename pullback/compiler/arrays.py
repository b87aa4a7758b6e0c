"""Views, aliases and stores of staged arrays, turned into values and cells."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..rules import shaping
from ..rules.arithmetic import OPERATORS
from ..rules.indexing import getitem
from ..rules.op import Array, Op, operand
from ..rules.ufuncs import store
from . import peepholes
from .builder import value_of
from .crossing import as_numpy_reads
from .integers import affine_of, at_most, constant_of, difference, equal, greatest, least, same_shape
from .ir import INT, WHOLE, Atom, CannotStage, Index, Span, Type, Var, has_arrays, type_of
from .layouts import is_copied_by_reshape, layout_after
from .staged import StagedArray
from .typing_ import static_size

if TYPE_CHECKING:
    from .staging import Staging

FOLDED_STORE_LIMIT = 1024


class Arrays:
    def __init__(self, trace: Staging) -> None:
        self.trace, self.builder = trace, trace.builder
        self.surprises: list[int] = []  # the depth of each array that gained a cell or was spoiled
        self.reshaped: list[StagedArray] = []  # the roots for which the inputs' layouts decide between view and copy
        self.layout_is_read = False
        self.writes = 0
        self.mixed_layouts: list[Any] = []  # the loops and branches after which an array's layout is not known

    def normal_index(self, shape: tuple[Atom, ...], index: Any) -> Index:
        """NumPy's index in the IR's form."""
        items: list[Any] = []
        for item in index if type(index) is tuple else (index,):
            if item is None or item is ... or type(item) is slice:
                items.append(item)
                continue
            item = operand(item)
            item = item.astype(np.intp) if type(item) is np.ndarray and not item.size else item
            kind = type_of(atom := self.trace.atom(item))
            if kind.dtype == bool:
                if not kind.shape:
                    raise CannotStage("A single boolean is used as an index.")
                items += zip(self.trace.nonzero(atom), kind.shape)
            elif kind.dtype.kind not in "iu":
                raise IndexError("arrays used as indices must be of integer (or boolean) type")
            else:
                items.append(
                    self.builder.coerce(atom, Type(kind.shape, INT)) if kind.shape else self.builder.extent(atom)
                )
        missing = len(shape) - sum(item is not None and item is not ... for item in items)
        at = next((i for i, item in enumerate(items) if item is ...), len(items))
        if missing < 0:
            raise IndexError("too many indices for array")
        if not missing and 0 < at < len(items) - 1 and has_arrays(tuple(items)):
            raise CannotStage("An empty ellipsis stands between index arrays.")
        items[at : at + 1] = [slice(None)] * missing
        extents = iter(shape)
        return tuple(item if item is None else self._normal_item(item, next(extents)) for item in items)

    def _normal_item(self, item: Any, extent: Atom) -> Any:
        if type(item) is slice:
            return self._span(item, extent)
        if type(item) is tuple:  # positions from a mask, and the mask's extent
            self.builder.typer.same(item[1], extent)
            return item[0]
        if type(item) is int and type(extent) is int and not -extent <= item < extent:
            raise IndexError(f"index {item} is out of bounds for an axis of size {extent}")
        if not type_of(item).shape and self.builder.keeps_faults > (type(item) is Var):
            self._require_inside(item, extent)
        return self.builder.affine(extent, item) if type(item) is int and item < 0 and at_most(-item, extent) else item

    def _require_inside(self, position: Atom, extent: Atom) -> None:
        """The access makes this check too, but it is dropped if nothing uses what it reads or writes."""
        builder = self.builder
        builder.check(builder.emit(OPERATORS["lt"], (position, extent)), "an index is out of range")
        builder.check(builder.emit(OPERATORS["ge"], (builder.affine(position, extent), 0)), "an index is out of range")

    def _span(self, part: slice, extent: Atom) -> Span:
        builder = self.builder
        step = 1 if part.step is None else operator.index(part.step)
        ends = [None if end is None else builder.extent(self.trace.atom(end)) for end in (part.start, part.stop)]
        if type(extent) is int and Var not in map(type, ends):
            chosen = range(*slice(ends[0], ends[1], step).indices(extent))
            return Span(chosen.start if chosen else 0, len(chosen), step if len(chosen) > 1 else 1)
        low, high = (0, extent) if step > 0 else (-1, builder.affine(extent, -1))
        if step == 1 and None not in ends and (width := constant_of(difference(ends[1], ends[0]))):
            margins = least(affine_of(ends[0])), least(difference(extent, ends[1]))
            overhangs = any(margin is not None and margin < 0 for margin in margins)
            if width > 0 and not overhangs and any(term and greatest(term) is None for term in affine_of(ends[0])):
                # A window placed by data. Checking that it fits keeps its length a constant.
                last = builder.affine(extent, width, -1)
                builder.check(builder.emit(OPERATORS["ge"], (ends[0], 0)), "a slice starts from the end")
                builder.check(builder.emit(OPERATORS["le"], (ends[0], last)), "a slice is cut short")
                return Span(ends[0], width)
        start, stop = (
            default if end is None else builder.clamp(self._from_front(end, extent), low, high)
            for end, default in zip(ends, (low, high) if step > 0 else (high, low))
        )
        count = builder.clamp(builder.affine(stop, start, -1) if step > 0 else builder.affine(start, stop, -1), 0)
        if abs(step) > 1:
            count = builder.emit(OPERATORS["floordiv"], (builder.affine(count, abs(step) - 1), abs(step)))
        return Span(start, count, step)

    def _from_front(self, position: Atom, extent: Atom) -> Atom:
        builder = self.builder
        if at_most(0, position):
            return position
        is_negative = builder.emit(OPERATORS["lt"], (position, 0))
        return builder.affine(
            position,
            builder.emit(OPERATORS["mul"], (int(is_negative) if type(is_negative) is not Var else is_negative, extent)),
        )

    def read(self, array: StagedArray, index: Index = WHOLE) -> Atom:
        if array._base is not None:
            op, params = array._step
            if op is getitem:
                atom = self.read(array._base, params["index"])
            else:
                atom = self.builder.emit(op, (self.read(array._base),), params)
        elif array._spoiled is not None:
            raise array._spoiled
        elif array._home not in self.builder.scopes:
            raise CannotStage("An array made inside a loop or a branch is used after it.", self.trace.last_region)
        elif array._cell is not None:
            return self.builder.load(array._cell, index)
        else:
            atom = array._atom
        return self.builder.emit(getitem, (atom,), {"index": index}) if index else atom

    def _closest(self, array: StagedArray, index: Index) -> tuple[StagedArray, Index]:
        """The same elements, named in the array that `array` is a slice of, where one index can do that."""
        if array._base is not None and array._step[0] is getitem:
            both = peepholes.composed(self.builder, array._base._extents, array._step[1]["index"], index)
            if both is not None:
                return array._base, both
        return array, index

    def index(self, array: Array, given: Any) -> Array:
        if type(array) is not StagedArray:
            array = StagedArray(self.trace.atom(array, strong=True), self.trace)
        index = self.normal_index(array._extents, given)
        if not array._extents:
            shape = (1,) * len(index)
            return (
                self.rearranged(array, shaping.reshape, {"shape": shape})
                if index or given is ...
                else self.trace.wrap(self.read(array))
            )
        layout = layout_after(getitem, [(array._atom, array._layout)], {"index": index})
        array, index = self._closest(array, index)
        atom = self.read(array, index)
        self.trace.mixed.inherit(atom, [array._root()._atom])
        if not (type_of(atom).shape or given is ... or (type(given) is tuple and any(i is ... for i in given))):
            return self.trace.wrap(atom)
        is_view = not has_arrays(index)
        part = StagedArray(atom, self.trace, *((array, (getitem, {"index": index})) if is_view else ()))
        part._layout = layout
        return part

    def rearranged(self, array: Array, op: Op, params: dict[str, Any]) -> Array:
        """The result of an operation that may be a view."""
        atom = self.trace.atom(array, strong=True)
        if op is shaping.reshape:
            self._require_same_size(type_of(atom).shape, params["shape"])
        result = self.builder.emit(op, (atom,), params)
        self.trace.mixed.inherit(result, [atom])
        if type(array) is not StagedArray:
            is_array = op in (shaping.reshape, shaping.broadcast)
            return StagedArray(result, self.trace) if is_array else self.trace.wrap(result)
        view = StagedArray(result, self.trace, array, (op, params))
        view._layout = layout_after(op, [(atom, array._layout)], params)
        if op is shaping.reshape:
            self.reshaped.append(array._root())
            if array._layout is not None:
                old, new = ([n for n in type_of(x).shape if not equal(n, 1)] for x in (atom, result))
                is_certain = Var not in map(type, old + new)  # stand-ins for run-time extents would only guess
                is_view = len(old) < 2 or same_shape(tuple(old), tuple(new))
                if not is_view and (not is_certain or is_copied_by_reshape(array._layout, result)):
                    self.reshaped.append(copy := StagedArray(result, self.trace))
                    return copy if is_certain else self.entangled(copy, [array._root()], None)
        return view

    def _require_same_size(self, old: tuple[Atom, ...], new: tuple[Atom, ...]) -> None:
        sizes = []
        for shape in (old, new):
            size: Atom = 1
            for n in sorted(shape, key=lambda n: (type(n) is int, id(n))):
                size = self.builder.emit(OPERATORS["mul"], (size, n))
            sizes.append(size)
        self.builder.typer.same(*sizes)

    def note_merge(self, a: Any, b: Any, region: Any) -> None:
        """One variable will stand for both values, with the layout of the first."""
        strides = {getattr(x._layout, "strides", None) for x in (a, b) if type(x) is StagedArray and x.ndim > 1}
        if len(strides) > 1:
            self.mixed_layouts.append(region)

    def layout_matters(self) -> bool:
        """Whether another layout might change the result, as when it turns a reshape that is stored in into a copy."""
        matters = any(root._writes for root in self.reshaped)
        if matters and self.mixed_layouts:
            raise CannotStage("Whether a reshape is a view depends on the path taken.", self.mixed_layouts[0])
        return matters or self.layout_is_read

    def entangled(self, array: StagedArray, roots: list[StagedArray], region: Any) -> StagedArray:
        """Note that `array` may be any of `roots` at run time, so that writing one leaves the other unknown."""
        for root in [*roots, *(twin for each in roots for twin in each._twins)]:
            if root is not array and not any(root is twin for twin in array._twins):
                array._twins.append(root)
                root._twins.append(array)
        self.trace.blame_for[id(array)] = region
        return array

    def freeze(self, value: Any, reason: str, region: Any = None) -> Any:
        if type(value) is StagedArray and value._root()._frozen is None:
            for root in (value._root(), *value._root()._twins):
                if root._frozen is None:
                    root._frozen = CannotStage(reason, region)
                    self._surprise(root)
        return value

    def write(self, array: StagedArray, index: Index, value: Atom, accumulate: bool = False) -> None:
        builder = self.builder
        array, index = self._closest(array, index)
        if array._base is not None:
            return self._write_through(array, index, value, accumulate)
        if array._cell is None or array._spoiled:
            self.read(array)
        if array._frozen is not None:
            raise array._frozen
        array._writes += 1
        self.writes += 1
        for twin in array._twins:
            if twin._spoiled is None:
                region = self.trace.blame_for.get(id(twin)) or self.trace.blame_for.get(id(array))
                twin._spoiled = CannotStage("An array is read after one that may be the same was written.", region)
                self._surprise(twin)
        self.trace.mixed.before_store(array._atom, value)
        if array._cell is None:
            if (
                array._home is builder.scopes[-1]
                and (updated := self._updated(array._atom, index, value, accumulate)) is not None
            ):
                array._atom = updated
                return None
            with builder.at_depth(builder.scopes.index(array._home)):
                array._cell = builder.cell(type_of(array._atom), array._name or getattr(array._atom, "name", None))
                builder.store(array._cell, array._atom)
            self._surprise(array)
        return builder.store(array._cell, value, index, accumulate)

    def _surprise(self, array: StagedArray) -> None:
        """Earlier reads in the loops around here were staged on a belief that no longer holds."""
        if array._home in self.builder.scopes:
            self.surprises.append(self.builder.scopes.index(array._home))

    def _updated(self, atom: Atom, index: Index, value: Atom, accumulate: bool) -> Atom | None:
        """The array after a store, as a new value, where that is simple."""
        kind = type_of(atom)
        if not index or peepholes.is_whole(kind.shape, index):
            self.builder.typer.fits(type_of(value).shape, kind.shape)
            updated = self.builder.coerce(
                self.builder.emit(OPERATORS["add"], (atom, value)) if accumulate else value, kind
            )
            if type(updated) is Var and type(atom) is Var:
                updated.name = updated.name or atom.name
            return updated
        if (static_size(kind.shape) or np.inf) > FOLDED_STORE_LIMIT:
            return None
        try:
            contents, places, stored = value_of((atom, index, value))
        except LookupError:
            return None
        contents = np.array(contents)
        store(contents, places, stored, accumulate)
        return self.builder.constant(contents)

    def _write_through(self, view: StagedArray, index: Index, value: Atom, accumulate: bool) -> None:
        assert view._base is not None
        (op, params), base = view._step, view._base
        if op is shaping.permute and index and not has_arrays(index) and None not in index and not type_of(value).shape:
            return self.write(base, tuple(index[params["axes"].index(i)] for i in range(len(index))), value, accumulate)
        copy = StagedArray(self.read(view), self.trace)
        self.write(copy, index, value, accumulate)
        contents = self.read(copy)
        if op is getitem:
            return self.write(base, params["index"], contents)
        if op is shaping.reshape:
            return self.write(base, WHOLE, self.builder.emit(op, (contents,), {"shape": base._extents}))
        if op is shaping.permute:
            axes = tuple(map(int, np.argsort(params["axes"])))
            return self.write(base, WHOLE, self.builder.emit(op, (contents,), {"axes": axes}))
        raise CannotStage(f"A store goes through the result of {op.name}.")

    def store(self, target: Array, given: Any, value: Array, accumulate: bool) -> None:
        if type(target) is not StagedArray:
            raise CannotStage("A run-time value is stored into something that the compiler does not track.")
        index = self.normal_index(target._extents, given)
        atom = self.trace.atom(value if accumulate else as_numpy_reads(target, index, value))
        if type_of(atom).dtype.kind == "c" and target.dtype.kind != "c":
            raise CannotStage("A complex value is stored into a real array.")
        shape = type_of(atom).shape
        extra = len(shape) - len(self.builder.typer.indexed(target._extents, index))
        if extra > 0 and all(equal(n, 1) for n in shape[:extra]) and (extra < len(shape) or has_arrays(index)):
            atom = self.builder.emit(shaping.reshape, (atom,), {"shape": shape[extra:]})
        self.write(target, index if target._extents else WHOLE, atom, accumulate)
