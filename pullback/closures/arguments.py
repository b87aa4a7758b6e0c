"""A function gets copies of the containers that hold traced leaves. What it changes in them is copied back."""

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
    def __init__(self) -> None:
        self.as_given: list[dict[Any, Any]] = []  # the contents of each original
        self.pairs: list[tuple[Any, Any, dict[Any, Any]]] = []
        self.originals: dict[int, Any] = {}

    def add(self, original: Any, twin: Any) -> None:
        before = _contents(twin)
        self.pairs.append((original, twin, before))
        self.as_given.append(_contents(original))
        self.originals.update((id(before[key]), part) for key, part in self.as_given[-1].items())

    def _untraced(self, part: Any) -> Any:
        """A new traced part stays as it is: having outlived its tape, it behaves as its value."""
        return self.originals.get(id(part), part)

    def are_changed(self) -> bool:
        return any(_differ(before, _contents(twin)) for _, twin, before in self.pairs)

    def require_one_way(self, point: Point) -> None:
        """A change made by one way to a container is not seen by another, since each has its own copy."""
        for (original, twin, before), given in zip(self.pairs, self.as_given):
            now = _contents(original)
            replaced = (part for key, part in given.items() if now.get(key) is not part) if _differ(given, now) else ()
            if (
                any(structure_of(part).leaf_count for part in replaced)
                or _differ(before, _contents(twin))
                and point.ways_to[id(original)] > 1
            ):
                raise refuse(
                    f"The function changes a {type(original).__name__} that holds differentiated values, "
                    "and that it can reach in two ways.",
                    "Pass it once, and change it through that argument alone.",
                )

    def write_back(self) -> None:
        for original, twin, before in self.pairs:
            after = _contents(twin)
            changed = {key: self._untraced(part) for key, part in after.items() if before.get(key, self) is not part}
            removed = before.keys() - after.keys()
            if isinstance(original, list):
                if changed or removed:
                    original[:] = map(self._untraced, twin)
            elif isinstance(original, dict):
                original.update(changed)
                for key in removed:
                    del original[key]
            else:
                for key, part in changed.items():
                    object.__setattr__(original, key, part)
                for key in removed:
                    object.__delattr__(original, key)
