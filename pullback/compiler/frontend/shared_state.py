"""State that a function shares with its primitives.

A primitive runs as it is, in the middle of compiled code that has already read its inputs and holds back its writes.
So neither may write what the other reads.
"""

import ast
import re
from collections.abc import Iterable

from ...syntax.touching import Touched, names_in
from ..ir import CannotStage


def _last_name(path: str) -> str:
    """Of a path such as `function.__globals__['state'].last[0]`."""
    return ["", *re.findall(r"\b[^\W\d]\w*", path)][-1]


class SharedState(Touched):
    def __init__(self) -> None:
        super().__init__()
        self.compiled: list[ast.AST] = []  # the functions around the primitives
        self.gets_objects = False  # then what they write may be in an object that the compiled code made

    def require_apart(self, loaded: Iterable[str], written: Iterable[str]) -> None:
        """`loaded` and `written` are the paths of what the compiled code takes from outside, and changes there."""
        if not self.visited:
            return
        named = set().union(*map(names_in, self.compiled))
        read = named if self.gets_objects else named & {*map(_last_name, loaded)}
        if shared := self.written & read | self.mentioned & {*map(_last_name, written)}:
            raise CannotStage(f"{min(shared)} is shared with a primitive, and changes during the call.")
