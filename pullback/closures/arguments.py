"""A function gets copies of the containers that hold traced leaves. What it changes in them is copied back."""

from collections.abc import Callable
from typing import Any

from ..rules.op import refuse
from ..values.fields import is_cached, slot_names
from ..values.point import Point
from ..values.trees import structure_of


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


class Twins:
    def __init__(self, point: Point | None = None) -> None:
        self.point = point
        self.pairs: list[tuple[Any, Any, dict[Any, Any]]] = []
        self.as_given: list[dict[Any, Any]] = []  # the contents of each original
        self.originals: dict[int, Any] = {}
        self.families: dict[int, list[Any]] = {}  # an original and its copies, by the id of each

    def add(self, original: Any, twin: Any) -> None:
        before = _contents(twin)
        self.pairs.append((original, twin, before))
        self.as_given.append(_contents(original))
        self.originals.update((id(before[key]), part) for key, part in self.as_given[-1].items())
        self.families[id(twin)] = self.families.setdefault(id(original), [original])
        self.families[id(twin)].append(twin)

    def fellows(self, container: Any) -> list[Any]:
        """The others that stand for the same container, and that the function may read after it stores in this."""
        if (family := self.families.get(id(container))) is None:
            return []
        is_shared = container is family[0] or self.point is not None and self.point.ways_to[id(family[0])] > 1
        return [other for other in family if other is not container] if is_shared else []

    def are_changed(self) -> bool:
        return any(_differ(before, _contents(twin)) for _, twin, before in self.pairs)

    def require_agreement(self) -> None:
        """A store is repeated in the fellows, but a method such as `append` is not."""
        for (original, twin, before), given in zip(self.pairs, self.as_given):
            here, there = _contents(twin), _contents(original)
            changed = [key for key in given if there.get(key) is not given[key] and structure_of(given[key]).leaf_count]
            if _differ(before, here) and self.fellows(twin):
                changed += [key for key in before.keys() | here.keys() if before.get(key) is not here.get(key)]
            if any(here.get(key) is not there.get(key) for key in changed):
                raise refuse(
                    f"The function changes a {type(original).__name__} that holds differentiated values, "
                    "and that it can reach in two ways.",
                    "Pass it once, and change it through that argument alone.",
                )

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
