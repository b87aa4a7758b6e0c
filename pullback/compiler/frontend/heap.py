"""Python's mutable state under staging: variables, items and attributes, with the writes of each region undoable."""

from __future__ import annotations

import itertools
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...rules.op import PLAIN, Tracer
from ...syntax.loader import is_opaque
from ..ir import CannotStage

MISSING: Any = type("Missing", (), {})()
SNAPSHOTS = "snapshots"  # retreats when a list cannot be made an array in order to loop over it


class Variables(dict[str, Any]):
    """The variables of one call, or the part of a module that has been read."""


class Place(NamedTuple):
    holder: Any
    key: Any
    is_attribute: bool = False

    def get(self) -> Any:
        if self.is_attribute:
            return getattr(self.holder, self.key, MISSING)
        return self.holder[self.key] if isinstance(self.holder, list) else self.holder.get(self.key, MISSING)

    def set(self, value: Any) -> None:
        if self.is_attribute and value is MISSING:
            object.__delattr__(self.holder, self.key)
        elif self.is_attribute:
            object.__setattr__(self.holder, self.key, value)
        elif value is MISSING:
            self.holder.pop(self.key, None)
        else:
            self.holder[self.key] = value

    def is_new_key(self) -> bool:
        return type(self.holder) is not Variables and self.get() is MISSING

    @property
    def identity(self) -> tuple[int, Any]:
        return id(self.holder), self.key


class Unknown(NamedTuple):
    """In place of a value that a staged loop or branch cannot represent. Reading it is the error."""

    error: CannotStage


class Maybe(NamedTuple):
    """A variable that is set on some paths only."""

    is_set: Any
    value: Any


@dataclass(eq=False)
class Region:
    """One staged turn of a loop, or one arm of a branch."""

    node: Any
    depth: int  # of its block
    start: int  # objects born before this are older than the region
    turns: Any = None  # for a loop, its trip count if that is known on entry
    is_loop: bool = False
    earlier: dict[Any, tuple[Place, Any]] = field(default_factory=dict)  # what each written place held
    appends: list[tuple[Any, Any]] = field(default_factory=list)  # each list that grows, and by how much at most
    iterated: set[int] = field(default_factory=set)  # the lists from which its turn has taken an item


def is_users(value: Any) -> bool:
    return not is_opaque(type(value).__module__)


class Heap:
    def __init__(self) -> None:
        self.regions: list[Region] = []
        self.clock = itertools.count(1).__next__
        self.births: dict[int, tuple[Any, int]] = {}
        self.changed: list[int] = []  # the birth of each object that has been changed, in order
        self.changes = Counter[int]()  # how often each has been, by its id
        self.call_began = 0  # when the arguments of the latest call began to be evaluated
        self.frozen: dict[int, tuple[Any, Any]] = {}  # containers that may be held elsewhere, and who merged them
        self.stand_ins: set[int] = set()  # those of them that are one of several others at run time

    def born(self, value: Any, deeply: bool = False) -> Any:
        if type(value) in PLAIN or isinstance(value, Tracer | str | type) or id(value) in self.births:
            return value
        self.births[id(value)] = value, self.clock()
        if deeply:
            parts = (
                value if isinstance(value, list | tuple | deque) else value.values() if isinstance(value, dict) else ()
            )
            for part in parts or (getattr(value, "__dict__", {}).values() if is_users(value) else ()):
                self.born(part, deeply)
        return value

    def birth(self, value: Any) -> int:
        return self.births.get(id(value), (None, 0))[1]

    def younger_regions(self, value: Any) -> list[Region]:
        return [region for region in self.regions if region.start > self.birth(value)]

    def require_identities(self, *values: Any, by_equality: bool = False) -> None:
        """They are about to be compared, by `is` or by an `==` that may come down to it."""
        for value in values:
            if id(value) in self.stand_ins and (
                not by_equality or getattr(value.__eq__, "__objclass__", None) is object
            ):
                raise CannotStage("Which object this is depends on the path that is taken.", self.frozen[id(value)][1])

    def substitute(self, old: Any, new: Any) -> None:
        """In every list, dict and object that the function has made."""
        for holder, _ in self.births.values():
            parts = vars(holder) if is_users(holder) and hasattr(holder, "__dict__") else holder
            if isinstance(parts, list | dict) and type(parts) is not Variables:
                for key, part in [*(parts.items() if isinstance(parts, dict) else enumerate(parts))]:
                    if part is old:
                        parts[key] = new

    def require_young(self, value: Any, what: str) -> None:
        """For a change that cannot be undone."""
        self.note_change(value)
        if regions := self.younger_regions(value):
            raise CannotStage(f"{what} inside a loop or a branch that depends on data.", regions[-1].node)

    def require_not_iterated(self, items: Any) -> None:
        if any(id(items) in region.iterated for region in self.regions):
            raise CannotStage("A list is changed by a loop that runs over it.", SNAPSHOTS)

    def note_change(self, value: Any) -> None:
        self.changed.append(self.birth(value))
        self.changes[id(value)] += 1
        if type(value) is list:
            self.require_not_iterated(value)
        if id(value) in self.frozen:
            raise CannotStage(
                "A container that is kept outside, or may be one of several, is changed.", self.frozen[id(value)][1]
            )

    def write(self, place: Place, value: Any) -> None:
        self.note_change(place.holder)
        if self.regions and self.regions[-1].start > self.birth(place.holder):
            self.regions[-1].earlier.setdefault(place.identity, (place, place.get()))
        place.set(value)

    def enter(self, node: Any, depth: int, is_loop: bool = False, turns: Any = None) -> Region:
        self.regions.append(Region(node, depth, self.clock(), turns, is_loop))
        return self.regions[-1]

    def leave(self) -> dict[Any, tuple[Place, Any]]:
        """Undo the innermost region's writes. Returns what each place held at its end."""
        region = self.regions.pop()
        final = {identity: (place, place.get()) for identity, (place, _) in region.earlier.items()}
        for place, value in region.earlier.values():
            place.set(value)
        return final

    def consume(self, value: Any) -> None:
        if isinstance(value, Iterator):
            self.require_young(value, "An iterator is advanced")
