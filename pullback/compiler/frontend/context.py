"""The state of one attempt to stage a call, and what earlier attempts have taught."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from ..staging import Staging
from .heap import Heap
from .watching import Watch


@dataclass
class Decisions:
    """A path is the expression by which the compiled code reaches a value from outside."""

    retreats: Counter[Any] = field(default_factory=Counter)  # by loop: 1 peels a turn, 2 unrolls; by branch: 1 assumes
    integers: dict[Any, set[int]] = field(default_factory=lambda: defaultdict(set))  # the values seen at each path
    dynamic: set[Any] = field(default_factory=set)  # the paths of integers that are read at run time
    room: int = 256  # the turns provided for where a list grows in a loop of unknown length
    sinks: set[str] = field(default_factory=set)  # the paths of lists that are only appended to
    kept: set[str] = field(default_factory=set)  # the paths at which a call leaves computed numbers
    folded: set[str] = field(default_factory=set)  # the paths of integer arrays that are constants of the program
    always_unrolled: int = 3  # a loop of no more turns than this
    extents_move: bool = True  # whether an extent that keeps changing may be read at run time

    def fix_extents(self) -> bool:
        """Go back to a version for each shape. Returns whether that changes anything."""
        if moving := {path for path in self.dynamic if type(path) is tuple}:
            self.dynamic -= moving
            self.extents_move = False
        return bool(moving)


class Restart(Exception):
    """A decision has changed, so staging begins again."""


class Context:
    def __init__(self, decisions: Decisions) -> None:
        self.decisions, self.trace, self.heap = decisions, Staging(), Heap()
        self.watch = Watch()
        self.twins: Any = None  # the `Twins` of the differentiated function that is being staged
        self.tables: dict[int, tuple[list[Any], Any]] = {}  # lists that have become a StagedList
        self.generators: dict[int, Any] = {}  # by the id of one that the function made, its run-time copy
