"""The source of a small function, as it is printed beside a derivative that calls it."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ..syntax.loader import nested_codes
from .ir import CannotStage

_TYPE_CHECKS = re.compile(r"^ *require_real\(.*\)\n", re.MULTILINE)  # staging has already made them


def _definition(function: FunctionType) -> tuple[str, ast.FunctionDef]:
    """The text from `def` on, and its tree."""
    try:
        text = textwrap.dedent(inspect.getsource(function.__code__))
        text = "".join(text.splitlines(keepends=True)[ast.parse(text).body[0].lineno - 1 :])
    except (OSError, SyntaxError):
        raise CannotStage(f"The source of {function.__name__} cannot be found.") from None
    text = _TYPE_CHECKS.sub("", text) if function.__module__.startswith("pullback.") else text
    tree = ast.parse(text).body[0]
    if not isinstance(tree, ast.FunctionDef) or tree.name != function.__code__.co_name:
        raise CannotStage(f"The source of {function.__name__} cannot be found.")
    return text, tree


def _annotations(node: ast.AST) -> ast.expr | None:
    return getattr(node, "annotation", None) or getattr(node, "returns", None)


def _outer_names(function: FunctionType, tree: ast.AST) -> dict[ast.Name, Any]:
    """Each mention of a global or an enclosing function's variable, with its value."""
    code = function.__code__
    outer = function.__globals__ | {n: c.cell_contents for n, c in zip(code.co_freevars, function.__closure__ or ())}
    local = {name for inner in (code, *nested_codes(code)) for name in inner.co_varnames + inner.co_cellvars}
    types = {part for node in ast.walk(tree) if (kind := _annotations(node)) for part in ast.walk(kind)}
    return {
        node: outer[node.id]
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and node not in types and node.id in outer and node.id not in local
    }


def references(function: FunctionType) -> list[Any]:
    return [*_outer_names(function, _definition(function)[1]).values()]


def quoted(function: FunctionType, name: str, spell: Callable[[str, Any], str]) -> str:
    """The definition under `name`, without annotations, and with `spell(name, value)` for what it refers to."""
    text, tree = _definition(function)
    source = text.encode()  # columns count bytes
    starts = [0, *(match.end() for match in re.finditer(b"\n", source))]

    def ends(node: Any) -> tuple[int, int]:
        return starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset

    edits = [(0, source.index(b"("), f"def {name}")]
    edits += [(*ends(node), spell(node.id, value)) for node, value in _outer_names(function, tree).items()]
    for node in ast.walk(tree):
        if (kind := _annotations(node)) and getattr(node, "value", True):
            start, end = ends(kind)
            mark = b"->" if isinstance(node, ast.FunctionDef) else b":"
            start = len(source[: source.rindex(mark, 0, start)].rstrip())
            if isinstance(node, ast.arg) and source.startswith(b" = ", end):
                edits.append((start, end + 3, "="))
            else:
                edits.append((start, end, ""))
    for start, end, new in sorted(edits, reverse=True):
        source = source[:start] + new.encode() + source[end:]
    return source.decode()
