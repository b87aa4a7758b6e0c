"""What the methods of a class assign to `self`, and which other attributes that is computed from."""

import ast
import re
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

from .loader import PerCode, is_opaque, mangled, source_of
from .memos import inputs_of, stores_in

CONSTRUCTORS = ("__init__", "__post_init__")
_DRAWS = re.compile(r"rand|rng|rvs")


class Assignment(NamedTuple):
    name: str
    method: str
    reads: frozenset[str]  # attributes of `self`, also through its methods; none if the value is drawn at random
    is_none: bool
    is_lazy: bool  # done only while the attribute is None or missing, and from nothing but `self`


class _Method:
    def __init__(self, node: ast.FunctionDef, owner: str | None) -> None:
        self.node, self.owner = node, owner
        self.instance, *self.parameters = (x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg))
        self.stores = [*stores_in(node.body)]

    def attribute(self, path: str) -> str | None:
        root, name = (*path.split("."), None)[:2]
        return mangled(name, self.owner) if name and root == self.instance else None

    def with_locals(self, value: ast.AST) -> list[ast.AST]:
        """`value`, and the values of the local variables that it is computed from."""
        found = [value]
        for part in found:
            names = {node.id for node in ast.walk(part) if isinstance(node, ast.Name)}
            found += [v for target, v in self.stores if getattr(target, "id", None) in names and v not in found]
        return found

    def assigned(self) -> Iterator[tuple[str | None, ast.expr]]:
        yield from ((self.attribute(ast.unparse(target).partition("[")[0]), value) for target, value in self.stores)
        for node in ast.walk(self.node):
            match node:
                case ast.AugAssign(target, _, value) | ast.AnnAssign(target, _, ast.expr() as value):
                    yield self.attribute(ast.unparse(target).partition("[")[0]), value
                case ast.Call(
                    ast.Attribute(_, "__setattr__") | ast.Name("setattr"), [*_, ast.Constant(str(name)), value]
                ):
                    yield name, value

    def tested(self) -> Iterator[str | None]:
        """The attributes that it compares with None, or asks for with `hasattr` or `getattr`."""
        for node in ast.walk(self.node):
            match node:
                case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                    yield self.attribute(ast.unparse(left))
                case ast.Call(ast.Name("hasattr" | "getattr"), [_, ast.Constant(str(name)), *_]):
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
    names, pending = set[str](), [(method, part) for part in method.with_locals(value)]
    for method, part in pending:
        paths = [*inputs_of(part)]
        if any(map(_DRAWS.search, paths)):
            return frozenset()
        new = {*filter(None, map(method.attribute, paths))} - names
        names |= new
        pending += [(methods[name], line) for name in new & methods.keys() for line in methods[name].node.body]
    return frozenset(names)


def _assignments(kind: type) -> Iterator[Assignment]:
    for called, method in (methods := _methods_of(kind)).items():
        tested = set() if called in CONSTRUCTORS else {*method.tested()}
        for name, value in method.assigned():
            if name is not None:
                variables = {getattr(n, "id", None) for part in method.with_locals(value) for n in ast.walk(part)}
                is_lazy = name in tested and variables.isdisjoint(method.parameters)
                yield Assignment(name, called, _reads(value, method, methods), ast.unparse(value) == "None", is_lazy)


_known: PerCode[list[Assignment]] = PerCode()


def assignments_of(kind: type) -> list[Assignment]:
    return _known.get(kind, lambda: [*_assignments(kind)])
