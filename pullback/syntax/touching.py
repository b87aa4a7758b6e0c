"""State that a function shares with its primitives.

A primitive runs as it is, in the middle of compiled code that has already read its inputs and holds back its writes.
So neither may write what the other reads. What a primitive touches is judged by the names in its source.
"""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator
from types import FunctionType, MethodType
from typing import Any

from ...syntax.constructors import is_partial
from ...syntax.loader import is_opaque, source_of
from ..ir import CannotStage

MOST_VISITED = 2000


def _name(node: ast.AST) -> Any:
    return getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "value", None)


def _names(function: ast.AST) -> set[str]:
    return {name for name in map(_name, ast.walk(function)) if isinstance(name, str)}


def _written_name(target: ast.AST) -> Any:
    """`last` for `state.last`, `state["last"]` and `last[i]`."""
    while isinstance(target, ast.Subscript):
        if isinstance(key := _name(target.slice), str) and isinstance(target.slice, ast.Constant):
            return key
        target = target.value
    return _name(target)


def _declared(function: ast.AST) -> set[str]:
    return {name for n in ast.walk(function) if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}


def _private(function: ast.AST) -> set[str]:
    """The variables that it sets for itself, unless an attribute or a key has the same name."""
    nodes = [*ast.walk(function)]
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    keys = {_name(node) for node in nodes if isinstance(node, ast.Attribute | ast.Constant)}
    return assigned - _declared(function) - keys


def _targets(function: ast.AST) -> Iterator[ast.AST]:
    declared = _declared(function)
    for node in ast.walk(function):
        if isinstance(getattr(node, "ctx", None), ast.Store) and getattr(node, "id", None) in (None, *declared):
            yield node
        elif isinstance(node, ast.keyword) and node.arg == "out":
            yield node.value


def _last_name(path: str) -> str:
    """Of a path such as `function.__globals__['state'].last[0]`."""
    return ["", *re.findall(r"\b[^\W\d]\w*", path)][-1]


class SharedState:
    def __init__(self) -> None:
        self.mentioned: set[str] = set()
        self.written: set[str] = set()
        self.compiled: list[ast.AST] = []  # the functions around the primitives
        self.visited: dict[int, Any] = {}

    def note(self, *handed: Any) -> None:
        """Read the source of a primitive's rules, of functions that are handed to it, and of all that these name."""
        pending = [*handed]
        while pending and len(self.visited) < MOST_VISITED:
            if id(value := pending.pop()) not in self.visited:
                self.visited[id(value)] = value
                pending += self._reached(value)

    def _reached(self, value: Any) -> Iterator[Any]:
        if type(value) is MethodType:
            yield from (value.__self__, value.__func__)
        elif is_partial(value):
            yield from (*value.args, value.func)
        elif hasattr(type(value), "runs_as_it_is"):
            yield from (value.stands_for, value.forward_rule, value.rule)
        elif type(value) is FunctionType:
            yield from self._read(value)
        elif not is_opaque(getattr(value, "__module__", None) or getattr(value, "__name__", "builtins")):
            for holder in (value, *(value if isinstance(value, type) else type(value)).__mro__):
                parts = getattr(holder, "__dict__", {})
                yield from (parts[name] for name in (*self.mentioned, "__call__") if name in parts)

    def _read(self, function: FunctionType) -> Iterator[Any]:
        space = function.__globals__
        if is_opaque(space.get("__name__")) or not (source := source_of(function.__code__, space)):
            return
        names = _names(source.node)
        public = names - _private(source.node)
        self.mentioned |= public
        self.written |= public.intersection(map(_written_name, _targets(source.node)))
        yield from (space[name] for name in names if name in space)
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # an empty cell
                yield cell.cell_contents

    def require_apart(self, loaded: Iterable[str], written: Iterable[str]) -> None:
        """`loaded` and `written` are the paths of what the compiled code takes from outside, and changes there."""
        if not self.visited:
            return
        read = {*map(_last_name, loaded)} & set().union(*map(_names, self.compiled))
        if shared := self.written & read | self.mentioned & {*map(_last_name, written)}:
            raise CannotStage(f"{min(shared)} is shared with a primitive, and changes during the call.")
