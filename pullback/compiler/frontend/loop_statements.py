"""Evaluating `for` and `while`: as a staged loop, with its first turn peeled, or unrolled."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterable
from typing import Any

from ..ir import CannotStage
from ..staged import Staged
from .branches import branch
from .functions import Frame, Generator, own_nodes
from .loops import Loop
from .sequences import turns_of
from .statements import BREAKS, EXIT, GOES_ON, LAST_EXIT, RETURNS, Statements

MAX_UNROLLED_TURNS = 5000


def _may_break(node: ast.AST) -> bool:
    parts = node.orelse if isinstance(node, ast.For | ast.While) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Break) or not isinstance(node, ast.FunctionDef) and any(map(_may_break, parts))


def _may_return(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Return) for part in own_nodes(node))


class LoopStatements(Statements):
    def _do_For(self, node: ast.For, frame: Frame) -> None:
        def body(item: Any) -> None:
            self.assign(node.target, item, frame)
            self.run(node.body, frame)

        self.each(node, self.value(node.iter, frame), frame, body)
        self._after_loop(node, frame)

    def _turn(self, frame: Frame, body: Callable[[], None], ends_early: bool) -> Any:
        """Run one turn. Returns whether the loop goes on, and leaves its way out in LAST_EXIT."""
        body()
        way_out = frame.values.get(EXIT, GOES_ON)
        if ends_early:
            self._set(frame, LAST_EXIT, way_out)
        if way_out is not GOES_ON:
            self._set(frame, EXIT, GOES_ON)
        return way_out < BREAKS if ends_early else True

    def _ends_early(self, node: Any, frame: Frame) -> bool:
        ends_early = isinstance(node, ast.stmt) and (any(map(_may_break, node.body)) or _may_return(node))  # type: ignore[attr-defined]
        if ends_early:
            self._set(frame, LAST_EXIT, GOES_ON)
        return ends_early

    def each(self, node: Any, iterable: Any, frame: Frame, body: Callable[[Any], None]) -> None:
        ends_early, retreats = self._ends_early(node, frame), self.context.decisions.retreats[node]
        iterable = self.call(method) if (method := self.special(iterable, "__iter__")) else iterable
        if type(iterable) is Generator and not ends_early:
            self.heap.require_young(iterable, "A generator is advanced")
            return iterable.feed(lambda item: self._turn(frame, lambda: body(item), False))
        turns = turns_of(self.context, iterable) if retreats < 2 else None
        if turns is None or (type(turns.count) is int and turns.count <= self.context.decisions.always_unrolled):
            return self._unrolled(node, self.iterate(iterable), frame, body, ends_early)
        if turns.is_iterator:
            self.heap.require_young(self.heap.born(turns), "An iterator is advanced")
        start, goes_on, atom = turns.taken().start, True, self.trace.atom
        if retreats:  # the first turn changes the types
            self.trace.builder.check(atom(turns.count > 0), "a loop that was taken to run does not")
            goes_on = self._turn(frame, lambda: body(turns.item(turns.start)), ends_early)
            start = start + turns.step
        if turns.is_checkpointed and ends_early:
            raise CannotStage("A loop over recompute(range(...)) cannot break or return.")
        loop = Loop(self.context, node, atom(start), atom(turns.stop), turns.step, turns.is_checkpointed)
        return loop.run(lambda i: self._turn(frame, lambda: body(turns.item(i)), ends_early), ends_early, goes_on)

    def _unrolled(
        self, node: Any, items: Iterable[Any], frame: Frame, body: Callable[[Any], None], ends_early: bool
    ) -> None:
        goes_on: Any = True
        for count, item in enumerate(items):
            if count > MAX_UNROLLED_TURNS:
                raise CannotStage(
                    f"This loop would have to be unrolled, and has more than {MAX_UNROLLED_TURNS:,} turns."
                )
            turn = functools.partial(self._turn, frame, functools.partial(body, item), ends_early)
            goes_on = branch(self.context, (node, "turn"), goes_on, turn, lambda: False)
            if count > 32 or self.context.decisions.retreats[node, "turn"]:
                goes_on = bool(goes_on)
            if not isinstance(goes_on, Staged) and not goes_on:
                break

    def _do_While(self, node: ast.While, frame: Frame) -> None:
        ends_early, retreats = self._ends_early(node, frame), self.context.decisions.retreats[node]

        def turn(_: Any = None) -> Any:
            goes_on = self._turn(frame, lambda: self.run(node.body, frame), ends_early)
            return branch(
                self.context, (node, "turn"), goes_on, lambda: self.condition(node.test, frame), lambda: False
            )

        goes_on = self.condition(node.test, frame)
        for _ in range((0, 1, MAX_UNROLLED_TURNS)[min(retreats, 2)]):
            if not (goes_on := bool(goes_on)):
                break
            goes_on = turn()
        if isinstance(goes_on, Staged) or goes_on:
            Loop(self.context, node, 0, None, 1).run(turn, True, goes_on)
        self._after_loop(node, frame)

    def _after_loop(self, node: ast.For | ast.While, frame: Frame) -> None:
        if not (any(map(_may_break, node.body)) or _may_return(node)):
            return self.run(node.orelse, frame)
        way_out = self.current(frame.values[LAST_EXIT])
        if _may_return(node):
            self._set(frame, EXIT, RETURNS * (way_out == RETURNS))
        if node.orelse:
            branch(self.context, (node, "else"), way_out < BREAKS, lambda: self.run(node.orelse, frame), lambda: None)
        return None
