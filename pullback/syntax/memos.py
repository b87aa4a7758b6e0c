"""Finding hand-written memos: a test for a key, which may skip a store into something that outlives the call."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

_SAME = frozenset({"array_equal", "array_equiv", "allclose", "isclose"})
_SIZES = frozenset({"len", "shape", "size", "ndim", "dtype", "zeros_like", "ones_like", "empty_like"})
_EMPTY = ("{}", "dict()", "None")  # stored to forget what was computed for the last key
Entries = list[tuple[ast.expr, ast.expr]]  # tables, each with the key that is looked up
Sources = tuple[tuple[str, tuple[str, ...]], ...]  # for each local variable, what it is computed from


class Memo(NamedTuple):
    hit: bool  # the outcome of the test that skips the store; for a `try`, False
    place: ast.expr  # where the value is kept
    inputs: tuple[str, ...]  # the variables and their attributes from which the value would be computed
    keys: tuple[str, ...]  # those from which the key is computed
    sources: Sources


def _path(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        return (owner := _path(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _called(node: ast.AST) -> str | None:
    return getattr(node.func, "attr", getattr(node.func, "id", None)) if isinstance(node, ast.Call) else None


def inputs_of(node: ast.AST) -> Iterator[str]:
    """The variables, with their attributes, whose numbers it reads."""
    if _called(node) in _SIZES or getattr(node, "attr", None) in _SIZES or isinstance(node, ast.Compare):
        return
    if path := _path(node):
        yield path
    else:
        for child in ast.iter_child_nodes(node):
            yield from inputs_of(child)


def stores_in(statements: list[ast.stmt]) -> Iterator[tuple[ast.expr, ast.expr]]:
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Assign):
            for target in node.targets:
                parts, values = getattr(target, "elts", [target]), getattr(node.value, "elts", [])
                is_paired = isinstance(target, ast.Tuple) and len(values) == len(parts)
                yield from zip(parts, values if is_paired else [node.value] * len(parts))
        elif isinstance(node, ast.NamedExpr):
            yield node.target, node.value
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "update":
            yield from ((ast.Subscript(node.func.value, ast.Constant(k.arg)), k.value) for k in node.keywords if k.arg)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "clear":
            yield node.func.value, ast.Dict([], [])


def _replacements_in(statements: list[ast.stmt]) -> Iterator[tuple[ast.expr, ast.expr]]:
    """The stores, where `a[:] = b` and `np.copyto(a, b)` count as `a = b`."""
    for target, value in stores_in(statements):
        while isinstance(target, ast.Subscript) and set(ast.unparse(target.slice)) <= set("(:, .)"):
            target = target.value
        yield target, value
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Call) and _called(node) == "copyto" and len(node.args) > 1:
            yield node.args[0], node.args[1]
        elif isinstance(node, ast.Call):
            yield from ((keyword.value, node) for keyword in node.keywords if keyword.arg == "out")


def _leaves(statements: list[ast.stmt]) -> bool:
    return bool(statements) and isinstance(statements[-1], ast.Return)


class _Finder:
    def __init__(self, function: ast.FunctionDef) -> None:
        declared = {n for s in function.body if isinstance(s, ast.Global | ast.Nonlocal) for n in s.names}
        self.values: dict[str, list[ast.expr]] = defaultdict(list)
        for target, value in stores_in(function.body):
            if isinstance(target, ast.Name) and target.id not in declared:
                self.values[target.id].append(value)

    def memos(self, block: list[ast.stmt]) -> Iterator[tuple[ast.stmt, Memo]]:
        for at, node in enumerate(block, 1):
            if isinstance(node, ast.If):
                keys, entries = self._keys(node.test)
                for hit, taken, skipped in ((True, node.body, node.orelse), (False, node.orelse, node.body)):
                    for memo in self._kept(hit, skipped + block[at:] * _leaves(taken), keys, entries):
                        yield node, memo
            elif isinstance(node, ast.Try) and any("KeyError" in ast.unparse(h.type or h) for h in node.handlers):
                entries = [(n.value, n.slice) for n in ast.walk(node.body[0]) if isinstance(n, ast.Subscript)]
                skipped = [line for h in node.handlers for line in h.body] + block[at:] * _leaves(node.body)
                yield from ((node, memo) for memo in self._kept(False, skipped, [], entries))
            for name in ("body", "orelse") if isinstance(node, ast.If | ast.With | ast.Try) else ():
                yield from self.memos(getattr(node, name, []))

    def _keys(self, test: ast.expr) -> tuple[list[ast.expr], Entries]:
        """What the test compares for equality, and what it looks up."""
        parts = [*ast.walk(test)]
        parts += [n for name in parts for value in self.values.get(_path(name) or "", ()) for n in ast.walk(value)]
        keys, entries = list[ast.expr](), Entries()
        for node in parts:
            if isinstance(node, ast.Compare):
                sides = [node.left, *node.comparators]
                if isinstance(node.ops[0], ast.In | ast.NotIn):
                    entries.append((sides[1], sides[0]))
                elif isinstance(node.ops[0], ast.Eq | ast.NotEq) and not any(type(x) is ast.Constant for x in sides):
                    keys += sides
            elif isinstance(node, ast.Call) and _called(node) in _SAME:
                keys += node.args[:2]
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "get":
                entries += [(node.func.value, key) for key in node.args[:1]]
        return keys, entries

    def _kept(self, hit: bool, skipped: list[ast.stmt], compared: list[ast.expr], entries: Entries) -> Iterator[Memo]:
        keys, tables = {*map(ast.unparse, compared)}, {ast.unparse(table) for table, _ in entries}
        key_inputs = tuple(x for key in (*compared, *(key for _, key in entries)) for x in inputs_of(key))
        replaced = _replacements_in(skipped) if keys or tables else ()
        stores = [(ast.unparse(target), target, value) for target, value in replaced]
        stores = [store for store in stores if store[0].partition("[")[0].partition(".")[0] not in self.values]
        renews_key = any(key == text or key.startswith(f"{text}[") for text, _, _ in stores for key in keys)
        for text, target, value in stores:
            is_entry = isinstance(target, ast.Subscript) and ast.unparse(target.value) in tables
            if (renews_key or is_entry) and text not in keys and not isinstance(target, ast.Starred | ast.Tuple):
                sources = tuple((name, tuple(x for v in vs for x in inputs_of(v))) for name, vs in self.values.items())
                inputs = key_inputs if ast.unparse(value) in _EMPTY and renews_key else tuple(inputs_of(value))
                yield Memo(hit, ast.parse(text, mode="eval").body, inputs, key_inputs, sources)


def memos_in(function: ast.FunctionDef) -> list[tuple[ast.stmt, Memo]]:
    """Each with its `if` or `try`. The value may yet turn out to be a constant, as in a table of weights."""
    if not any(isinstance(node, ast.If | ast.Try | ast.With) for node in function.body):
        return []
    return [*_Finder(function).memos(function.body)]
