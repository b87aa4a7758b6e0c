"""Staging a branch whose condition is known only at run time."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...rules.elementary import select
from ..builder import Scope
from ..ir import CannotStage, Var, type_of
from ..staged import Staged
from .heap import MISSING, Maybe, Place, Unknown, Variables
from .merging import Flat, Mismatch, as_maybe, blank_like, joined_type, merged_leaf, root_of, unknown

if TYPE_CHECKING:
    from .context import Context

RESULT = "result of the function"  # no variable has this name
RAISES = "the function raises an exception"


def choose(condition: Any, a: Any, b: Any) -> Any:
    return a if condition else b


CHOOSE = select.spelled(choose)


class Raised(Exception):
    """The code being staged raises here."""


class _Arm:
    def __init__(self, context: Context, node: Any, run: Callable[[], Any]) -> None:
        builder, heap = context.trace.builder, context.heap
        self.scope: Scope = builder.open()
        heap.enter(node, builder.depth)
        self.value, self.raises = None, False
        try:
            self.value = run()
        except (Raised, IndexError, ZeroDivisionError):
            self.raises = True
        finally:
            self.final = heap.leave()
            builder.close()
            context.trace.last_region = node


def branch(context: Context, node: Any, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then() if condition else otherwise()`."""
    trace, builder = context.trace, context.trace.builder
    if not isinstance(condition, Staged) or context.decisions.retreats[node]:
        return then() if condition else otherwise()
    site, atom = builder.site, trace.atom(condition)
    arms = []
    for run, other, holds in ((then, otherwise, condition == 0), (otherwise, then, condition)):
        arms.append(_Arm(context, node, run))
        builder.site = site
        if arms[-1].raises:
            builder.check(trace.atom(holds), RAISES)
            return other()
    _require_one_order(arms, node)
    merge = _Merge(context, node, atom, [arm.scope for arm in arms])
    places = {identity: place for arm in arms for identity, (place, _) in arm.final.items()}
    pending = [
        (place, merge.place(place, [arm.final[identity][1] if identity in arm.final else place.get() for arm in arms]))
        for identity, place in places.items()
    ]
    value = merge.values("this expression", [arm.value for arm in arms])
    builder.branch(atom, *merge.scopes)
    for place, finish in pending:
        merged = finish()
        if type(merged) is Unknown and type(place.holder) is not Variables:
            raise merged.error
        context.heap.write(place, merged)
    if type(result := value()) is Unknown:
        raise result.error
    return result


def _require_one_order(arms: list[_Arm], node: Any) -> None:
    """A dict, and the `vars` of an object, remember the order in which they gained their keys."""
    added = [[place for place, _ in arm.final.values() if place.is_new_key()] for arm in arms]
    first, second = (sorted((place.identity for place in places), key=lambda pair: pair[0]) for places in added)
    if first != second:
        raise CannotStage("The keys of a dict, or their order, depend on the path that the program takes.", node)


class _Merge:
    """Stores each arm's values in cells. What it returns reads them, once the branch has been emitted."""

    def __init__(self, context: Context, node: Any, condition: Var, scopes: list[Scope]) -> None:
        self.context, self.trace = context, context.trace
        self.node, self.condition, self.scopes = node, condition, scopes

    def _inside(self, scope: Scope, action: Callable[..., Any], *args: Any) -> Any:
        self.trace.builder.scopes.append(scope)
        try:
            return action(*args)
        finally:
            self.trace.builder.close()

    def place(self, place: Place, values: list[Any]) -> Callable[[], Any]:
        if failed := [value for value in values if type(value) is Unknown]:
            return lambda: failed[0]
        if all(value is not MISSING for value in values) or values[0] is values[1]:
            is_partial = any(type(value) is Maybe for value in values)
            return self.values(place.key, [*map(as_maybe, values)] if is_partial else values)
        if place.key != RESULT and not self.context.decisions.retreats[self.node, place.key]:
            return lambda: unknown(place.key, (self.node, place.key) if type(place.holder) is Variables else self.node)
        at = int(values[0] is MISSING)
        present = values[at] if place.key == RESULT else as_maybe(values[at])
        try:
            blank = blank_like(
                self.trace, self._inside(self.scopes[at], Flat, self.trace, present), self.trace.builder.depth + 1
            )
        except Mismatch:
            return lambda: unknown(place.key, self.node)
        return self.values(place.key, [blank, present] if at else [present, blank])

    def values(self, key: Any, values: list[Any]) -> Callable[[], Any]:
        trace, builder = self.trace, self.trace.builder
        if values[0] is values[1]:
            return lambda: values[0]
        try:
            a, b = (self._inside(scope, Flat, trace, value) for scope, value in zip(self.scopes, values))
            a.require_like(b)
            kinds = [joined_type(type_of(x), type_of(y), builder.depth + 1) for x, y in zip(a.atoms, b.atoms)]
        except Mismatch:
            return lambda: unknown(key, self.node)
        except CannotStage as error:
            failure = Unknown(error)
            return lambda: failure
        for flat in (a, b):  # now, because they were read without what the arms wrote into them
            flat.freeze(self.context.heap, self.node)
        readers = [
            self._leaf(key, kind, leaves, atoms)
            for kind, leaves, atoms in zip(kinds, zip(a.leaves, b.leaves), zip(a.atoms, b.atoms))
        ]
        return lambda: a.rebuilt(self.context.heap, [read() for read in readers], self.node)

    def _leaf(self, key: Any, kind: Any, leaves: tuple[Any, Any], atoms: tuple[Any, Any]) -> Callable[[], Any]:
        trace, builder = self.trace, self.trace.builder
        if leaves[0] is leaves[1] or (type(atoms[0]) is type(atoms[1]) is int and atoms[0] == atoms[1]):
            return lambda: leaves[0]
        trace.arrays.note_merge(*leaves, self.node)
        roots = root_of(leaves[0]) + root_of(leaves[1])
        if not roots and all(type(atom) is not Var or atom.depth <= builder.depth for atom in atoms):
            chosen = builder.emit(CHOOSE, (self.condition, *(builder.coerce(atom, kind) for atom in atoms)))
            cell = None
        else:
            cell = builder.cell(kind, key if isinstance(key, str) and key.isidentifier() else "chosen")
            for scope, atom in zip(self.scopes, atoms):
                self._inside(scope, builder.store, cell, atom)

        def read() -> Any:
            atom = chosen if cell is None else builder.load(cell)
            trace.mixed.note(atom, trace.mixed.of(atoms[0]).types | trace.mixed.of(atoms[1]).types, self.node)
            trace.mixed.inherit(atom, atoms)
            return trace.wrap(atom) if cell is None else merged_leaf(trace, atom, leaves[0], roots, self.node)

        return read
