"""Numbers that the function left in lists, dicts and attributes become real floats when its tape closes."""

import warnings
from collections import deque
from typing import Any

from ..rules.op import current_trace
from .tape import Tape
from .traced import KeptFloat, TracedScalar, plain

_DEPTH = 5  # of the records in a history, such as {"step": 1, "at": (x, y)}

# A kept array stays traced. NumPy's shuffle has no hook for it, and after this warning would write rows over others.
warnings.filterwarnings("error", "you are shuffling a 'TracedArray' object", UserWarning)


def watch(container: list[Any] | deque[Any] | dict[Any, Any]) -> None:
    """The function is about to add to `container`."""
    if isinstance(tape := current_trace.get(), Tape) and tape.is_open and id(container) not in tape.watched:
        drops_items = getattr(container, "maxlen", None) is not None
        tape.watched[id(container)] = container, 0 if drops_items else len(container)


def kept(value: Any, depth: int = _DEPTH) -> Any:
    if type(value) is TracedScalar:
        return KeptFloat(value) if not value._trace.is_open and isinstance(plain(value), float) else value
    if depth and type(value) in (list, deque, dict):
        _keep_parts(value, 0, depth - 1)
    elif depth and (type(value) is tuple or isinstance(value, tuple) and hasattr(value, "_fields")):
        parts = [kept(part, depth - 1) for part in value]
        return value if all(new is old for new, old in zip(parts, value)) else tuple.__new__(type(value), parts)
    return value


def _keep_parts(container: Any, start: int, depth: int) -> None:
    for key in [*container] if isinstance(container, dict) else range(start, len(container)):
        if (new := kept(part := container[key], depth)) is not part:
            container[key] = new


def settle(tape: Tape) -> None:
    """Under an enclosing differentiation the numbers are still live, so that one does it."""
    watched, tape.watched = tape.watched, {}
    if isinstance(outer := current_trace.get(), Tape):
        outer.watched.update({key: entry for key, entry in watched.items() if key not in outer.watched})
        return
    for container, start in watched.values():
        _keep_parts(container, start, 0 if isinstance(container, dict) else _DEPTH)  # a dict's old parts may be large
