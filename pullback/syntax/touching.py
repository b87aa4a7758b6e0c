"""What a function reads and writes outside itself, judged by the names in its source and in all that it names."""

from __future__ import annotations

import ast
import contextlib
import functools
import itertools
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .constructors import is_partial
from .loader import PerCode, is_opaque, source_of
from .memos import stores_in
from .rewrite import as_written

_UNKNOWN = "?"  # what a function without source writes
_CHANGING_METHODS = frozenset("append appendleft extend insert add update setdefault fill".split())
_CHANGING_FUNCTIONS = frozenset("setattr copyto put place putmask fill_diagonal at".split())  # their first argument
MOST_VISITED = 2000
MOST_PARTS = 100  # of one container


def _name(node: ast.AST) -> Any:
    return getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "value", None)


def names_in(function: ast.AST) -> set[str]:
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
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", None) in _CHANGING_METHODS:
            yield node.func.value  # type: ignore[attr-defined]
        elif isinstance(node, ast.Call) and _name(node.func) in _CHANGING_FUNCTIONS:
            yield from node.args[: 2 if _name(node.func) == "setattr" else 1]


def _with_aliases(names: set[Any], function: ast.AST) -> set[Any]:
    """After `h = history`, what is written through `h` goes into `history`."""
    stores = [*stores_in(function.body if isinstance(function, ast.FunctionDef) else [])]
    stores += [(node.target, node.iter) for node in ast.walk(function) if isinstance(node, ast.For)]
    return names | {
        _written_name(value)
        for target, value in stores
        if getattr(target, "id", "") in names and isinstance(value, ast.Name | ast.Attribute | ast.Subscript)
    }


class _Names(NamedTuple):
    all: set[str]
    mentioned: set[str]  # without its own variables
    written: set[str]


_known: PerCode[_Names] = PerCode()


def _names_of(code: CodeType, space: dict[str, Any]) -> _Names:
    if not (source := source_of(code, space)):
        return _Names(set(), set(), {_UNKNOWN})
    names = names_in(source.node)
    public = names - _private(source.node)
    written = public & _with_aliases({*map(_written_name, _targets(source.node))}, source.node)
    return _Names(names, public, {name for name in written if type(space.get(name)) is not ModuleType})  # np.add


class Touched:
    def __init__(self) -> None:
        self.mentioned: set[str] = set()
        self.written: set[str] = set()
        self.visited: dict[int, Any] = {}

    def note(self, *handed: Any) -> Touched:
        """Read the source of these functions, primitives and objects, and of all that they name."""
        pending = [*handed]
        while pending and len(self.visited) < MOST_VISITED:
            if id(value := pending.pop()) not in self.visited:
                self.visited[id(value)] = value
                pending += self._reached(value)
        return self

    def _reached(self, value: Any) -> Iterator[Any]:
        if type(value) is MethodType:
            yield from (value.__self__, value.__func__)
        elif is_partial(value):
            yield from (*value.args, value.func)
        elif hasattr(type(value), "runs_as_it_is"):
            yield from (value.stands_for, value.forward_rule, value.rule)
        elif type(value) in (list, tuple, dict):
            yield from itertools.islice(value.values() if type(value) is dict else value, MOST_PARTS)
        elif type(value) is FunctionType:
            yield from self._read(value)
        elif not is_opaque(getattr(value, "__module__", None) or getattr(value, "__name__", "builtins")):
            for holder in (value, *(value if isinstance(value, type) else type(value)).__mro__):
                parts = getattr(holder, "__dict__", {})
                yield from (parts[name] for name in (*self.mentioned, "__call__") if name in parts)

    def _read(self, function: FunctionType) -> Iterator[Any]:
        if is_opaque((space := function.__globals__).get("__name__")):
            return
        for code in as_written(function.__code__):
            names = _known.get(code, functools.partial(_names_of, code, space))
            self.mentioned |= names.mentioned
            self.written |= names.written
            yield from (space[name] for name in names.all if name in space)
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # an empty cell
                yield cell.cell_contents
