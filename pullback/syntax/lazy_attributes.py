"""Finding the private attributes that a class fills on first use, from its other attributes."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

from .loader import PerCode, is_opaque, mangled, source_of
from .memos import inputs_of, stores_in

_DRAWS = re.compile(r"(\b|_)(random|rng|rvs)\b")


class LazyAttribute(NamedTuple):
    name: str
    method: str
    reads: frozenset[str]  # attributes of `self`, also through its methods


class _Method:
    def __init__(self, node: ast.FunctionDef, owner: str | None) -> None:
        self.node, self.owner = node, owner
        self.instance, *self.parameters = (x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg))
        self.stores = [*stores_in(node.body)]
        for part in ast.walk(node):
            if isinstance(part, ast.AugAssign | ast.AnnAssign) and part.value is not None:
                self.stores.append((part.target, part.value))

    def attribute(self, path: str) -> str:
        root, name = (*path.partition("[")[0].split("."), "")[:2]
        return mangled(name, self.owner) if root == self.instance else ""

    def with_locals(self, value: ast.AST) -> list[ast.AST]:
        """`value`, and the values of the local variables that it is computed from."""
        found = [value]
        for part in found:
            names = {node.id for node in ast.walk(part) if isinstance(node, ast.Name)}
            found += [v for target, v in self.stores if getattr(target, "id", None) in names and v not in found]
        return found

    def tested(self) -> Iterator[str]:
        """The attributes of which an `if` asks nothing but whether they are there."""
        for test in (node.test for node in ast.walk(self.node) if isinstance(node, ast.If)):
            match test.operand if isinstance(test, ast.UnaryOp) else test:
                case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(None)]) | (ast.Attribute() as left):
                    yield self.attribute(ast.unparse(left))
                case ast.Call(ast.Name("hasattr"), [_, ast.Constant(str(name))]):
                    yield name


def _methods_of(kind: type) -> dict[str, _Method]:
    methods = {}
    for base in (base for base in kind.__mro__[::-1] if not is_opaque(base.__module__)):
        for name, held in vars(base).items():
            function: Any = held.fget if type(held) is property else held
            source = source_of(function.__code__, function.__globals__) if type(function) is FunctionType else None
            if source and isinstance(source.node, ast.FunctionDef) and function.__code__.co_argcount:
                methods[name] = _Method(source.node, source.owner)
    return methods


def _reads(value: ast.AST, method: _Method, methods: dict[str, _Method]) -> frozenset[str]:
    """Nothing if it is drawn at random or made to fit an argument, as the first value of a parameter is."""
    parts = method.with_locals(value)
    if any(getattr(node, "id", None) in method.parameters for part in parts for node in ast.walk(part)):
        return frozenset()
    names, pending = set[str](), [(method, part) for part in parts]
    for method, part in pending:
        if any(map(_DRAWS.search, paths := [*inputs_of(part)])):
            return frozenset()
        names |= (new := {*map(method.attribute, paths)} - names)
        pending += [(methods[name], line) for name in new & methods.keys() for line in methods[name].node.body]
    return frozenset(names)


def _lazy_attributes(kind: type) -> Iterator[LazyAttribute]:
    methods, fills = _methods_of(kind), defaultdict(list)
    for called, method in methods.items():
        for target, value in method.stores:
            if not isinstance(value, ast.Constant) or value.value:
                fills[method.attribute(ast.unparse(target))].append((called, value))
    for name in sorted({name for method in methods.values() for name in method.tested() if name.startswith("_")}):
        if len(fills[name]) == 1 and (called := fills[name][0][0]) not in ("__init__", "__post_init__"):
            yield LazyAttribute(name, called, _reads(fills[name][0][1], methods[called], methods) - {name})


_known: PerCode[list[LazyAttribute]] = PerCode()


def lazy_attributes(kind: type) -> list[LazyAttribute]:
    return _known.get(kind, lambda: [*_lazy_attributes(kind)])
