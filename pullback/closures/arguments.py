"""A function gets copies of the containers that hold traced leaves. What it changes in them is copied back."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..rules.callbacks import left_behind
from ..rules.op import Array, refuse
from ..values.fields import is_cached, slot_names
from ..values.point import Point
from ..values.reachable import is_bypass
from ..values.trees import leaves_of, map_leaves, structure_of
from .losses import require_no_way_back
from .traced import Traced, plain

_ONE_WAY = "Pass it once, and change it through that argument alone."


def _contents(container: Any) -> dict[Any, Any]:
    if isinstance(container, list):
        return dict(enumerate(container))
    if isinstance(container, dict):
        return dict(container)
    held = {name: getattr(container, name) for name in slot_names(type(container)) if hasattr(container, name)}
    return held | {
        name: part for name, part in getattr(container, "__dict__", {}).items() if not is_cached(container, name)
    }


def _differ(old: dict[Any, Any], new: dict[Any, Any]) -> bool:
    return old.keys() != new.keys() or any(old[key] is not new[key] for key in old)


def _floats(value: Any) -> list[Array]:
    return [*leaves_of(structure_of(value), value)]


def _have_same_numbers(a: Any, b: Any) -> bool:
    pairs = zip(plain(_floats(a)), plain(_floats(b)))
    return structure_of(a) == structure_of(b) and all(np.array_equal(x, y, equal_nan=True) for x, y in pairs)


def _without_slope(sources: list[Array], leaf: Array) -> Array:
    return left_behind(
        plain(leaf), sources, "a value that was stored through another reference to an argument", _ONE_WAY
    )


def _two_ways(container: Any) -> Exception:
    return refuse(
        f"The function changes a {type(container).__name__} that holds differentiated values, "
        "and that it can reach in two ways.",
        _ONE_WAY,
    )


def bypassed(twin: Any, name: str) -> str:
    return (
        f"{type(twin).__name__}.{name} keeps a reference of its own to a part that is being differentiated, "
        "and would read constants there."
    )


class Twins:
    def __init__(self, point: Point | None = None, outer: Twins | None = None) -> None:
        self.point, self.outer = point, outer  # the latter are those of the enclosing differentiation
        self.repeated: dict[tuple[int, Any], Any] = {}  # what was last stored through an original
        self.kept: list[Any] = []  # what its copies got, so that the ids of those stay theirs
        self.pairs: list[tuple[Any, Any, dict[Any, Any]]] = []
        self.as_given: list[dict[Any, Any]] = []  # the contents of each original
        self.originals: dict[int, Any] = {}
        self.families: dict[int, list[Any]] = {}  # an original and its copies, by the id of each
        self.copied: set[int] = {*outer.copied} if outer else set()  # the ids of the originals, the outer ones too
        self.known: set[int] = {*outer.known} if outer else set()  # and with those of the copies
        self.checked: set[tuple[int, str]] = set()  # the attributes of copies that are no bypass

    def add(self, original: Any, twin: Any) -> None:
        before = _contents(twin)
        self.pairs.append((original, twin, before))
        self.as_given.append(_contents(original))
        self.originals.update((id(before[key]), part) for key, part in self.as_given[-1].items())
        self.families[id(twin)] = self.families.setdefault(id(original), [original])
        self.families[id(twin)].append(twin)
        self.copied.add(id(original))
        self.known |= {id(original), id(twin)}

    def require_followed(self, owner: Any, name: str) -> None:
        """An attribute of an original or a copy is read. It must not lead round a copy, to constants."""
        if (family := self.families.get(id(owner))) and family[0] is owner:
            require_no_way_back(owner, family[1], name)
        elif family and (id(owner), name) not in self.checked:
            if is_bypass(owner, name, self.copied, self.known):
                raise refuse(bypassed(owner, name), "Hand the values to it at each call.")
            self.checked.add((id(owner), name))
        if self.outer is not None:
            self.outer.require_followed(owner, name)

    def has_bypass(self, owner: Any) -> bool:
        return any(is_bypass(owner, name, self.copied, self.known) for name in getattr(owner, "__dict__", ()))

    def _is_shared(self, container: Any) -> bool:
        """Whether the arguments refer to its original more than once."""
        original = self.families.get(id(container), [container])[0]
        is_shared = id(container) in self.families and self.point is not None and self.point.ways_to[id(original)] > 1
        return is_shared or self.outer is not None and self.outer._is_shared(original)

    def _first_original(self, container: Any) -> Any:
        original = self.families.get(id(container), [container])[0]
        return original if self.outer is None else self.outer._first_original(original)

    def _with_copies(self, original: Any) -> list[Any]:
        known = [original] if self.outer is None else self.outer._with_copies(original)
        return [*known, *(twin for each in known for twin in self.families.get(id(each), ())[1:])]

    def repeats(self, container: Any, key: Any, value: Any) -> list[tuple[Any, Any]]:
        """After `value` is stored in `container`, the others that stand for it, each with what to store there."""
        if container is not (original := self._first_original(container)):
            others = self._with_copies(original) if self._is_shared(container) else []
            return [(other, value) for other in others if other is not container]
        if type(key) is slice:
            return []
        return self._through_original(original, range(len(original))[key] if type(original) is list else key, value)

    def _through_original(self, original: Any, key: Any, value: Any) -> list[tuple[Any, Any]]:
        """The original reads as constants, so a value that comes that way cannot replace a differentiated one."""
        stores = [] if self.outer is None else self.outer._through_original(original, key, value)
        sources = [original] if self.outer is None else self.outer._with_copies(original)
        for (source, twin, before), given in zip(self.pairs, self.as_given):
            if any(source is each for each in sources):
                new, held = value, _floats(before.get(key))
                if held and not all(isinstance(leaf, Traced) for leaf in held):
                    raise _two_ways(original)
                if held and _have_same_numbers(value, given[key]):
                    new = before[key]
                elif held:
                    new = map_leaves(functools.partial(_without_slope, held), value)
                self.originals[id(new)] = self.repeated[id(source), key] = (
                    value if source is original else next(part for other, part in stores if other is source)
                )
                self.kept.append(new)
                stores.append((twin, new))
        return stores

    def are_changed(self) -> bool:
        return any(_differ(before, _contents(twin)) for _, twin, before in self.pairs)

    def require_agreement(self) -> None:
        """A store is repeated in the copies, but a method such as `append` is not."""
        for (original, twin, before), given in zip(self.pairs, self.as_given):
            here, there = _contents(twin), _contents(original)
            changed = [key for key in given if there.get(key) is not given[key] and _floats(given[key])]
            if _differ(before, here) and self._is_shared(twin):
                counted = before.keys() | {key for key in here if type(twin) is list or _floats(here[key])}
                changed += [key for key in counted if before.get(key) is not here.get(key)]
            for key in changed:
                if there.get(key) is not here.get(key) and there.get(key) is not self.repeated.get(
                    (id(original), key), self
                ):
                    raise _two_ways(original)

    def write_back(self, convert: Callable[[Any], Any] = lambda part: part) -> None:
        """`convert` is for the parts that are new."""

        def untraced(part: Any) -> Any:  # a new traced part has outlived its tape, and behaves as its value
            return self.originals[id(part)] if id(part) in self.originals else convert(part)

        for original, twin, before in self.pairs:
            after = _contents(twin)
            changed = {key: untraced(part) for key, part in after.items() if before.get(key, self) is not part}
            removed = before.keys() - after.keys()
            if isinstance(original, list):
                if changed or removed:
                    original[:] = map(untraced, twin)
            elif isinstance(original, dict):
                original.update(changed)
                for key in removed:
                    del original[key]
            else:
                for key, part in changed.items():
                    object.__setattr__(original, key, part)
                for key in removed:
                    object.__delattr__(original, key)
