"""Evaluating statements other than loops. A `return`, `break` or `continue` sets a variable: the way out."""

from __future__ import annotations

import ast
import functools
import importlib
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import Site
from ...rules.indexing import is_basic
from ...rules.ufuncs import store
from ...syntax.loader import is_opaque, mangled
from ...syntax.rewrite import OPERATOR_NAMES
from ...values.trees import number_kind
from ..ir import KEEP, CannotStage
from ..staged import Staged, StagedArray
from .branches import RAISES, RESULT, Raised, branch
from .context import Context
from .expressions import Expressions
from .functions import Frame, Generator
from .heap import MISSING, Place
from .library import Library
from .patterns import matches

EXIT, LAST_EXIT = "way out", "last way out"  # no variable has these names
GOES_ON, CONTINUES, BREAKS, RETURNS = range(4)
_RETURN_NONE = ast.Return(None)


def _always_leaves(body: Sequence[ast.stmt]) -> bool:
    if body and isinstance(last := body[-1], ast.If):
        return _always_leaves(last.body) and _always_leaves(last.orelse)
    return bool(body) and isinstance(body[-1], ast.Return | ast.Break | ast.Continue)


class Statements(Expressions):
    def __init__(self, context: Context, roots: dict[str, Any]) -> None:
        super().__init__(context, roots)
        self.library = Library(self)

    def run_body(self, body: Sequence[ast.stmt], frame: Frame) -> Any:
        """What a function with this body returns."""
        self.run(body if _always_leaves(body) else [*body, _RETURN_NONE], frame)
        return self.current(frame.values[RESULT])

    def _set(self, frame: Frame, key: str, value: Any) -> None:
        self.heap.write(Place(frame.values, key), value)

    def run(self, body: Sequence[ast.stmt], frame: Frame) -> None:
        for at, node in enumerate(body):
            if node is not _RETURN_NONE:
                self.trace.builder.site = Site(frame.home.file, node.lineno)
            rest = body[at + 1 :]
            if isinstance(node, ast.If):
                condition, arms = self.condition(node.test, frame), [node.body, node.orelse]
                is_guard = isinstance(condition, Staged) and any(map(_always_leaves, arms))
                if is_guard:  # what follows belongs to the arm that does not leave
                    arms = [arm if _always_leaves(arm) else [*arm, *rest] for arm in arms]
                branch(self.context, node, condition, *(functools.partial(self.run, arm, frame) for arm in arms))
                if is_guard:
                    return
            elif method := getattr(self, f"_do_{type(node).__name__}", None):
                method(node, frame)
            else:
                raise CannotStage(f"A {type(node).__name__.lower()} statement cannot be compiled.")
            if isinstance(frame.values[EXIT], Staged):
                return self._unless_left(node, frame, functools.partial(self.run, rest, frame)) if rest else None
            if frame.values[EXIT]:
                return

    def _unless_left(self, node: Any, frame: Frame, proceed: Callable[[], None]) -> None:
        def go_on() -> None:
            self._set(frame, EXIT, GOES_ON)
            proceed()

        def stay() -> None:
            if self.context.decisions.retreats[node, EXIT]:
                self._set(frame, EXIT, int(frame.values[EXIT]))

        branch(self.context, (node, EXIT), frame.values[EXIT] == GOES_ON, go_on, stay)

    def assign(self, target: ast.expr, value: Any, frame: Frame) -> None:
        if isinstance(target, ast.Name):
            self.name_after(value, target.id)
            self.write(*frame.holder_of(target.id), value)
        elif isinstance(target, ast.Attribute):
            self.name_after(value, target.attr)
            self.set_attribute(self.value(target.value, frame), mangled(target.attr, frame.home.owner), value)
        elif isinstance(target, ast.Subscript):
            self.set_item(self.value(target.value, frame), self.value(target.slice, frame), value)
        else:
            targets = target.elts  # type: ignore[attr-defined]
            items = self.unpacked(value, [isinstance(part, ast.Starred) for part in targets])
            for part, item in zip(targets, items, strict=True):
                self.assign(part.value if isinstance(part, ast.Starred) else part, item, frame)

    def _do_Assign(self, node: ast.Assign, frame: Frame) -> None:
        value = self.value(node.value, frame)
        for target in node.targets:
            self.assign(target, value, frame)

    def _do_AnnAssign(self, node: ast.AnnAssign, frame: Frame) -> None:
        if node.value is not None:
            self.assign(node.target, self.value(node.value, frame), frame)

    def _do_AugAssign(self, node: ast.AugAssign, frame: Frame) -> None:
        target, name = node.target, OPERATOR_NAMES[type(node.op)]
        if isinstance(target, ast.Name):
            old = self.value(target, frame)
            new = self.binary(name, old, self.value(node.value, frame), True)
            return None if new is old else self.assign(target, new, frame)
        owner = self.value(target.value, frame)
        if isinstance(target, ast.Attribute):
            old = self.attribute(owner, key := mangled(target.attr, frame.home.owner))
            new = self.binary(name, old, self.value(node.value, frame), True)
            is_same = new is old and not isinstance(getattr(type(owner), key, None), property)
            return None if is_same else self.set_attribute(owner, key, new)
        old = self.item(owner, index := self.value(target.slice, frame))
        writes = owner._root()._writes if type(owner) is StagedArray else None
        change = self.value(node.value, frame)
        is_sum = name in ("add", "sub") and writes is not None and writes == owner._root()._writes and is_basic(index)
        if is_sum and owner.dtype.kind == "f" and number_kind(change) in ("f", "i"):
            return store(owner, index, change if name == "add" else -change, accumulate=True)
        new = self.binary(name, old, change, True)
        has_written = new is old and (type(owner) in (list, dict) or (writes is not None and old._base is not None))
        return None if has_written else self.set_item(owner, index, new)

    def _do_Expr(self, node: ast.Expr, frame: Frame) -> None:
        """A result that is thrown away is still computed: `np.linalg.cholesky(k)` alone is there to raise."""
        result = self.value(node.value, frame)
        if isinstance(node.value, ast.Call) and not any(word.arg == "out" for word in node.value.keywords):
            for part in result if isinstance(result, tuple) else (result,):
                if isinstance(part, Staged):
                    self.trace.builder.append(KEEP, (self.trace.atom(part),))

    def _do_Pass(self, node: ast.stmt, frame: Frame) -> None:
        pass

    _do_Global = _do_Nonlocal = _do_Pass

    def _do_Delete(self, node: ast.Delete, frame: Frame) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name) and target.id in frame.locals:
                self._set(frame, target.id, MISSING)
            elif isinstance(target, ast.Subscript):
                self.call(
                    self.attribute(self.value(target.value, frame), "__delitem__"), [self.value(target.slice, frame)]
                )
            else:
                raise CannotStage("Deleting anything but a local variable or an item cannot be compiled.")

    def _do_Return(self, node: ast.Return, frame: Frame) -> None:
        self._set(frame, RESULT, node.value and self.value(node.value, frame))
        self._set(frame, EXIT, RETURNS)

    def _do_Break(self, node: ast.Break, frame: Frame) -> None:
        self._set(frame, EXIT, BREAKS)

    def _do_Continue(self, node: ast.Continue, frame: Frame) -> None:
        self._set(frame, EXIT, CONTINUES)

    def _do_Raise(self, node: ast.Raise, frame: Frame) -> None:
        raise Raised

    def _do_Assert(self, node: ast.Assert, frame: Frame) -> None:
        if __debug__:
            self.trace.builder.check(self.trace.atom(self.condition(node.test, frame)), RAISES)

    def _do_Try(self, node: ast.Try, frame: Frame) -> None:
        """The handlers are not compiled: a call that would enter one fails, and runs again on closures."""
        with self.trace.builder.keeping_faults(2):
            self.run([*node.body, *node.orelse], frame)
        way_out = frame.values[EXIT]
        self._set(frame, EXIT, GOES_ON)
        self.run(node.finalbody, frame)
        if frame.values[EXIT] is not GOES_ON:
            raise CannotStage("A finally block that leaves cannot be compiled.")
        self._set(frame, EXIT, way_out)

    def _do_With(self, node: ast.With, frame: Frame, at: int = 0) -> None:
        if at == len(node.items):
            return self.run(node.body, frame)
        call, target = node.items[at].context_expr, node.items[at].optional_vars

        def body(entered: Any = None) -> None:
            if target is not None:
                self.assign(target, entered, frame)
            self._do_With(node, frame, at + 1)

        kind = self.value(call.func, frame) if isinstance(call, ast.Call) and not call.args else None
        if kind is np.errstate or kind is warnings.catch_warnings:  # compiled code gives no warnings of its own
            if not set(self._keywords(call, frame).values()) <= {"ignore", "warn"}:  # type: ignore[arg-type]
                raise CannotStage("Only ignoring warnings can be compiled, not raising or recording them.")
            self.library.builtins.quiet += kind is warnings.catch_warnings
            body()
            self.library.builtins.quiet -= kind is warnings.catch_warnings
        elif type(manager := self.value(call, frame)) is Generator:  # from @contextmanager
            manager.feed(body)
        elif enter := self.special(manager, "__enter__"):
            body(self.call(enter))
            self.call(self.special(manager, "__exit__"), [None] * 3)
        else:
            raise CannotStage("A library's context manager cannot be compiled.")
        return None

    def _do_Match(self, node: ast.Match, frame: Frame) -> None:
        subject = self.value(node.subject, frame)
        for case in node.cases:
            if matches(self, case.pattern, subject, frame) and (not case.guard or self.condition(case.guard, frame)):
                return self.run(case.body, frame)
        return None

    def _do_Import(self, node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
        for alias in node.names:
            source = getattr(node, "module", alias.name)
            if getattr(node, "level", 0) or not is_opaque(source):
                raise CannotStage("An import of your own module inside the function cannot be compiled.")
            if isinstance(node, ast.ImportFrom):
                value = getattr(__import__(source, fromlist=[alias.name]), alias.name)
            else:
                value = importlib.import_module(source) if alias.asname else __import__(source)
            self.write(*frame.holder_of(alias.asname or alias.name.partition(".")[0]), value)

    _do_ImportFrom = _do_Import

    def _do_FunctionDef(self, node: ast.FunctionDef, frame: Frame) -> None:
        decorators, function = self._items(node.decorator_list, frame), self.function(node, frame)
        for decorator in reversed(decorators):
            function = self.call(decorator, [function])
        self.write(*frame.holder_of(node.name), function)
