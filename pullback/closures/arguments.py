"""A function gets copies of the containers that hold traced leaves. What it changes in them is copied back."""

from typing import Any

from ..values.fields import is_cached, slot_names


def _contents(container: Any) -> dict[Any, Any]:
    if isinstance(container, list):
        return dict(enumerate(container))
    if isinstance(container, dict):
        return dict(container)
    held = {name: getattr(container, name) for name in slot_names(type(container)) if hasattr(container, name)}
    return held | {
        name: part for name, part in getattr(container, "__dict__", {}).items() if not is_cached(container, name)
    }


class Twins:
    def __init__(self) -> None:
        self.pairs: list[tuple[Any, Any, dict[Any, Any]]] = []
        self.originals: dict[int, Any] = {}

    def add(self, original: Any, twin: Any) -> None:
        before = _contents(twin)
        self.pairs.append((original, twin, before))
        self.originals.update((id(before[key]), part) for key, part in _contents(original).items())

    def _untraced(self, part: Any) -> Any:
        """A new traced part stays as it is: having outlived its tape, it behaves as its value."""
        return self.originals.get(id(part), part)

    def are_changed(self) -> bool:
        pairs = ((before, _contents(twin)) for _, twin, before in self.pairs)
        return any(old.keys() != new.keys() or any(old[key] is not new[key] for key in old) for old, new in pairs)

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
