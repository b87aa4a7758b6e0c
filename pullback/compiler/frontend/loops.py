"""Staging a loop: its body is run on a run-time index until the set of values that it carries is settled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...rules.arithmetic import OPERATORS
from ..checkpoints import checkpoint_last_loop
from ..integers import at_most, constant_of, difference, is_integer
from ..ir import BOOL, Atom, CannotStage, Type, Var, type_of
from ..staged import StagedArray
from .branches import RESULT
from .heap import MISSING, Maybe, Place, Unknown, Variables
from .merging import Flat, Mismatch, as_maybe, blank_like, joined_type, merged_leaf, root_of, unknown

if TYPE_CHECKING:
    from .context import Context

MAX_PASSES = 12


@dataclass(eq=False)
class _Leaf:
    like: Any
    first: Atom
    kind: Type | None = None  # None while it seems not to change
    types: frozenset[Type] = frozenset()  # that a turn may leave it with
    stride: int | None = None  # for a counter: what each turn adds
    roots: list[StagedArray] = field(default_factory=list)  # the outer arrays that it may be
    fellows: list[_Leaf] = field(default_factory=list)  # the other carried arrays that it may be
    frozen: CannotStage | None = None
    cell: Any = None
    entry: Any = None
    last: Any = None


class _Carried:
    """A place that the loop writes."""

    def __init__(self, place: Place, start: Flat | Unknown) -> None:
        self.place, self.start = place, start
        pairs = () if type(start) is Unknown else zip(start.leaves, start.atoms)  # type: ignore[union-attr]
        self.leaves = [_Leaf(leaf, atom, roots=root_of(leaf)) for leaf, atom in pairs]


class Loop:
    """`body(index)` runs one turn, and returns whether to go on. `stop` is None for a `while` loop."""

    def __init__(
        self, context: Context, node: Any, start: Atom, stop: Atom | None, step: int, is_checkpointed: bool = False
    ) -> None:
        self.is_checkpointed = is_checkpointed
        self.context, self.trace, self.builder, self.heap = context, context.trace, context.trace.builder, context.heap
        self.node, self.start, self.stop, self.step = node, start, stop, step
        self.depth = self.builder.depth + 1
        self.turns = None if stop is None else self._count(stop)
        self.carried: dict[Any, _Carried] = {}
        self.is_settled = False
        self.began = self.heap.clock()

    def _count(self, stop: Atom) -> Atom:
        builder, size = self.builder, abs(self.step)
        distance = builder.affine(*((stop, self.start) if self.step > 0 else (self.start, stop)), -1)
        if size > 1:
            distance = builder.emit(OPERATORS["floordiv"], (builder.affine(distance, size - 1), size))
        return builder.clamp(distance, 0)

    def run(self, body: Callable[[Any], Any], may_end_early: bool, begins: Any = True) -> None:
        builder, trace, site = self.builder, self.trace, self.builder.site
        surprises, appends = trace.arrays.surprises, [(region, len(region.appends)) for region in self.heap.regions]
        for _ in range(MAX_PASSES):
            for region, count in appends:
                del region.appends[count:]
            self.is_settled, known = True, len(surprises)
            running = builder.cell(Type((), BOOL, True), "running") if may_end_early else None
            if running is not None:
                builder.store(running, trace.atom(begins))
            self._allocate()
            index = builder.open_loop(self.start, self.stop, self.step)
            region = self.heap.enter(self.node, self.depth, True, self.turns)
            trace.loops.append((self.depth, self.node))
            try:
                self._load(index)
                goes_on = body(trace.wrap(index))
                if running is not None:
                    builder.store(running, trace.atom(goes_on))
            finally:
                trace.loops.pop()
                final = self.heap.leave()
                scope = builder.close()
            builder.scopes.append(scope)
            builder.site = site
            self._store(final)
            builder.close()
            if self.is_settled and all(depth >= self.depth for depth in surprises[known:]):
                builder.loop(scope, self.stop, self.step, running)
                for grown, _ in region.appends:
                    grown.is_growing = False
                if self.is_checkpointed:
                    checkpoint_last_loop(trace, self.turns)
                trace.last_region = self.node
                return self._finish(may_end_early)
        raise CannotStage("What this loop carries from one turn to the next does not settle.", self.node)

    def _changing(self) -> list[_Leaf]:
        return [leaf for carried in self.carried.values() for leaf in carried.leaves if leaf.kind is not None]

    def _allocate(self) -> None:
        for carried in self.carried.values():
            key = carried.place.key
            for leaf in carried.leaves:
                if leaf.kind is not None:
                    leaf.cell = self.builder.cell(
                        leaf.kind, key if isinstance(key, str) and key.isidentifier() else "state"
                    )
                    self.builder.store(leaf.cell, leaf.first)

    def _publish(self, value_of: Callable[[_Leaf], Atom], has_run: bool = False) -> None:
        mixed = self.trace.mixed
        for leaf in self._changing():
            leaf.entry = merged_leaf(self.trace, atom := value_of(leaf), leaf.like, leaf.roots, self.node)
            mixed.note(atom, leaf.types if has_run else leaf.types | mixed.of(leaf.first).types, self.node)
            mixed.inherit(atom, [leaf.first] * (not has_run or bool(type_of(atom).shape)))
            if type(leaf.entry) is StagedArray:
                leaf.entry._frozen = leaf.entry._frozen or leaf.frozen
        entries = [leaf.entry for leaf in self._changing() if type(leaf.entry) is StagedArray]
        for entry in entries:  # two buffers that are swapped may each be either outer array, but never the same one
            entry._twins = [twin for twin in entry._twins if not any(twin is other for other in entries)]
        for leaf in self._changing():
            if fellows := [fellow.entry for fellow in leaf.fellows if fellow.entry is not None]:
                self.trace.arrays.entangled(leaf.entry, fellows, self.node)
        for carried in self.carried.values():
            value: Any = carried.start
            if isinstance(value, Flat):
                leaves = [leaf.like if leaf.kind is None else leaf.entry for leaf in carried.leaves]
                value = value.rebuilt(self.heap, leaves, self.node)
            self.heap.write(carried.place, value)

    def _counted(self, leaf: _Leaf, turns: Atom) -> Atom:
        assert leaf.kind is not None and leaf.stride is not None
        return self.builder.coerce(self.builder.affine(leaf.first, turns, leaf.stride), leaf.kind)

    def _load(self, index: Var) -> None:
        def value_of(leaf: _Leaf) -> Atom:
            if leaf.stride is None:
                return self.builder.load(leaf.cell)
            later, earlier = (index, self.start) if self.step > 0 else (self.start, index)
            done = self.builder.affine(later, earlier, -1)
            return self._counted(
                leaf, done if abs(self.step) == 1 else self.builder.emit(OPERATORS["floordiv"], (done, abs(self.step)))
            )

        self._publish(value_of)

    def _finish(self, may_end_early: bool) -> None:
        def value_of(leaf: _Leaf) -> Atom:
            return (
                self.builder.load(leaf.cell)
                if leaf.stride is None or may_end_early
                else self._counted(leaf, self.turns)
            )

        has_run = not may_end_early and at_most(1, self.turns)
        self._publish(value_of, has_run)
        for carried in self.carried.values():
            value = carried.place.get()
            if type(value) is Unknown and type(carried.place.holder) is not Variables:
                raise value.error
            if has_run and type(value) is Maybe and carried.leaves[0].last is True:
                self.heap.write(carried.place, value.value)

    def _store(self, final: dict[Any, tuple[Place, Any]]) -> None:
        stores = []
        for identity, (place, value) in final.items():
            if identity not in self.carried and value is place.get():
                continue
            try:
                stores += self._outgoing(identity, place, value)
            except Mismatch:
                self._give_up(identity, place, unknown(place.key, self.node))
            except CannotStage as error:
                self._give_up(identity, place, Unknown(error))
        for leaf, atom in stores:
            self.builder.store(leaf.cell, atom)
        arrays = [leaf for leaf in self._changing() if type(leaf.last) is StagedArray]
        for leaf in arrays:
            self._note_aliases(leaf, arrays)

    def _give_up(self, identity: Any, place: Place, failure: Unknown) -> None:
        if identity not in self.carried or isinstance(self.carried[identity].start, Flat):
            self.carried[identity] = _Carried(place, failure)
            self.is_settled = self.is_settled and place.get() is MISSING  # if it was unset, nothing read it

    def _outgoing(self, identity: Any, place: Place, value: Any) -> list[tuple[_Leaf, Atom]]:
        if type(value) is Unknown:
            raise value.error
        if value is MISSING:
            raise Mismatch
        if identity not in self.carried:
            self.carried[identity] = _Carried(place, self._initial(place, value))
            self.is_settled = False
        carried = self.carried[identity]
        if not isinstance(carried.start, Flat):
            return []
        flat = Flat(self.trace, as_maybe(value) if type(carried.start.value) is Maybe else value)
        carried.start.require_like(flat)
        if any(self.heap.birth(container) < self.began for container in flat.freeze(self.heap, self.node)):
            self.is_settled = False  # this turn may have changed it
        stores = []
        for leaf, last, atom in zip(carried.leaves, flat.leaves, flat.atoms):
            leaf.last = last
            if leaf.kind is None and last is leaf.like:
                continue
            self.trace.arrays.note_merge(leaf.like, last, self.node)
            kind = joined_type(leaf.kind or type_of(leaf.first), type_of(atom), self.depth)
            entry = leaf.first if leaf.kind is None or not is_integer(atom) else self.trace.atom(leaf.entry)
            stride = constant_of(difference(atom, entry)) or None if is_integer(atom) and is_integer(entry) else None
            stride = stride if leaf.kind is None or stride == leaf.stride else None
            types = leaf.types if kind.shape else leaf.types | self.trace.mixed.of(atom).types
            if (kind, stride, types) != (leaf.kind, leaf.stride, leaf.types):
                leaf.kind, leaf.stride, leaf.types, self.is_settled = kind, stride, types, False
            else:
                stores.append((leaf, atom))
        return stores

    def _initial(self, place: Place, value: Any) -> Flat:
        first = place.get()
        if type(first) is Unknown:
            raise first.error
        if first is MISSING:
            if place.key != RESULT and not self.context.decisions.retreats[self.node, place.key]:
                raise unknown(place.key, (self.node, place.key) if type(place.holder) is Variables else self.node).error
            last = Flat(self.trace, value if place.key == RESULT else as_maybe(value))
        with self.builder.at_depth(self.depth - 1):
            return Flat(self.trace, blank_like(self.trace, last, self.depth) if first is MISSING else first)

    def _note_aliases(self, leaf: _Leaf, arrays: list[_Leaf]) -> None:
        """What the array that ends this turn may be, the one that begins the next may be too."""
        root = leaf.last._root()
        candidates = [root, *root._twins]
        outer = self.builder.scopes[: self.depth]
        roots = [x for x in candidates if x._home in outer and not any(x is known for known in leaf.roots)]
        fellows = [
            other
            for other in arrays
            if other is not leaf and other not in leaf.fellows
            if any(x is other.last._root() for x in candidates)
            or any(x is z for x in root_of(leaf.like) for y in root_of(other.like) for z in (y, *y._twins))
        ]
        if roots or fellows or (root._frozen and not leaf.frozen):
            leaf.roots += roots
            leaf.fellows += fellows
            leaf.frozen, self.is_settled = leaf.frozen or root._frozen, False
