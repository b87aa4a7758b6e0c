"""The guard: generated Python that fetches a program's inputs, and checks that what was folded in still holds.

Each of its variables has a *path*: the expression, from the function and its arguments, by which it is reached.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ...closures.traced import plain
from ..ir import OBJECT, PYTHON_OBJECT, CannotStage, Type, Var
from ..staging import Staging

MAX_VALUES = 20_000


class Guard:
    def __init__(self, trace: Staging, roots: dict[str, Any]) -> None:
        self.trace = trace
        self.space: dict[str, Any] = {"np": np, "plain": plain, "static_attribute": inspect.getattr_static}
        self.values = dict(roots)  # of its variables, in this call
        self.paths = {name: name for name in roots}
        self.cells: dict[str, str] = {}  # the names of free variables, by their paths
        self.lines: list[str] = []
        self.required: set[str] = set()
        self.inputs: dict[Var, str] = {}

    def constant(self, value: Any) -> str:
        name = f"k{id(value):x}"
        self.space[name], self.paths[name] = value, getattr(value, "__qualname__", name)
        return name

    def require(self, condition: str) -> None:
        if condition not in self.required:
            self.required.add(condition)
            self.lines.append(f"if not ({condition}): return MISS")

    def demand(self, condition: str, otherwise: str) -> None:
        """Require what may not hold even in this call."""
        if not eval(condition, self.space, self.values):
            raise CannotStage(otherwise)
        self.require(condition)

    def bind(self, expression: str, path: str | None = None) -> str:
        if expression in self.values:
            return expression
        if len(self.values) > MAX_VALUES:
            raise CannotStage(f"The function can reach more than {MAX_VALUES:,} separate Python values.")
        name = f"v{len(self.values)}"
        self.values[name] = eval(expression, self.space, self.values)
        self.paths[name] = path or self.path_of(expression)
        self.lines.append(f"{name} = {expression}")
        return name

    def path_of(self, expression: str) -> str:
        name_or_string = r"""\b[vk][0-9a-f]+\b|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""  # a key may look like a name
        return re.sub(name_or_string, lambda match: self.paths.get(match[0], match[0]), expression)

    def readable(self, paths: Iterable[str]) -> Iterator[str]:
        """With the variable's name in place of the path to a closure's cell."""
        return (re.sub(r".*\.cell_contents", lambda cell: self.cells.get(cell[0], cell[0]), path) for path in paths)

    def input(self, expression: str, kind: Type, example: Any) -> Var:
        var = Var(kind)
        self.inputs[var], self.trace.examples.inputs[var] = expression, example
        return var

    def object_input(self, name: str) -> Var:
        known = (var for var, expression in self.inputs.items() if expression == name and var.dtype == OBJECT)
        var = next(known, None) or self.input(name, PYTHON_OBJECT, eval(name, self.space, self.values))
        var.name = var.name or (re.findall(r"[A-Za-z]\w*", self.path_of(name)) or ["object"])[-1]
        return var
