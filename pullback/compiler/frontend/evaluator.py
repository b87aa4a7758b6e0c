"""Evaluating statements and calls of the user's functions."""

from __future__ import annotations

import ast
import dataclasses
import functools
import importlib
import inspect
import warnings
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ...errors import Site
from ...rules.indexing import is_basic
from ...rules.table import DEFINITIONS
from ...rules.ufuncs import store
from ...syntax.constructors import construct, has_generated_init
from ...syntax.loader import FunctionNode, is_opaque, mangled
from ...syntax.rewrite import OPERATOR_NAMES
from ...values.trees import number_kind
from ..ir import KEEP, CannotStage
from ..staged import Staged, StagedArray
from .branches import RAISES, RESULT, Raised, branch
from .context import Context
from .expressions import Expressions
from .functions import Frame, Function, Generator, is_generator, own_nodes
from .heap import MISSING, Place, is_users
from .library import Library
from .loops import Loop
from .patterns import matches
from .sequences import StagedList, turns_of

EXIT, LAST_EXIT = "way out", "last way out"  # no variable has these names
GOES_ON, CONTINUES, BREAKS, RETURNS = range(4)
MAX_UNROLLED_TURNS = 5000
MAX_CALL_DEPTH = 60
_CHANGEABLE = (np.ndarray, list, dict, FunctionType)


def _always_leaves(body: Sequence[ast.stmt]) -> bool:
    if body and isinstance(last := body[-1], ast.If):
        return _always_leaves(last.body) and _always_leaves(last.orelse)
    return bool(body) and isinstance(body[-1], ast.Return | ast.Break | ast.Continue)


def _may_break(node: ast.AST) -> bool:
    parts = node.orelse if isinstance(node, ast.For | ast.While) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Break) or not isinstance(node, ast.FunctionDef) and any(map(_may_break, parts))


def _may_return(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Return) for part in own_nodes(node))


class Evaluator(Expressions):
    def __init__(self, context: Context, roots: dict[str, Any]) -> None:
        super().__init__(context, roots)
        self.library = Library(self)
        self.stack: list[tuple[Any, int]] = []  # each running function, and the regions that were open at its call
        self.trace.call = self.call
        self.trace.as_result = lambda part: part.listed() if type(part) is StagedList else part

    def call(self, function: Any, args: Iterable[Any] = (), kwargs: dict[str, Any] | None = None) -> Any:
        args, kwargs = tuple(args), kwargs or {}
        if type(function) is Function:
            return self._call_function(function, args, kwargs)
        if type(function) is MethodType and (
            type(function.__func__) is Function
            or type(function.__func__) is not FunctionType
            and not isinstance(function.__self__, Staged)
            and type(function.__func__).__module__.startswith("pullback")
        ):
            return self.call(function.__func__, (function.__self__, *args), kwargs)
        if type(function) is functools.partial:
            return self.call(function.func, (*function.args, *args), {**function.keywords, **kwargs})
        if isinstance(function, type) and not is_opaque(function.__module__) and function not in DEFINITIONS:
            self._guard_constructors(function)
            kwargs = self._generated_defaults(function, args, kwargs) | kwargs
            return self.heap.born(
                construct(functools.partial(self._constructor, function), function, *args, **kwargs), deeply=True
            )
        if function is dataclasses.replace:
            given = {field.name: getattr(args[0], field.name) for field in dataclasses.fields(args[0]) if field.init}
            return self.call(type(args[0]), (), given | kwargs)
        if method := not isinstance(function, type) and self.special(function, "__call__"):
            return self.call(method, args, kwargs)
        return self.library.call(function, args, kwargs)

    def _guard_constructors(self, kind: type) -> None:
        """A constructor that is missing or has no source is not evaluated, so nothing else notices a new one."""
        constant = self.outside.constant
        for name in ("__new__", "__init__", "__post_init__"):
            self.outside.require(f"getattr({constant(kind)}, {name!r}, None) is {constant(getattr(kind, name, None))}")

    def _generated_defaults(self, kind: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """A constructor without source runs as it is, so the defaults that can change are mirrored for it."""
        if not (has_generated_init(kind) or hasattr(kind, "_fields")):
            return {}
        signature = inspect.signature(kind)
        given = signature.bind_partial(*args, **kwargs).arguments
        return {
            name: self.outside.load(self.outside.constant(default))
            for name, parameter in signature.parameters.items()
            if name not in given and (is_users(default := parameter.default) or type(default) in _CHANGEABLE)
        }

    def _constructor(self, kind: type, method: Any) -> Any:
        held = self._class_attribute(kind, method.__name__)
        if held is MISSING or method.__name__ == "__new__" and issubclass(kind, tuple):
            return method

        def run(*args: Any, **kwargs: Any) -> Any:
            args = (method.__self__, *args) if type(method) is MethodType else args
            return self.call(held, (self.heap.born(args[0], deeply=True), *args[1:]), kwargs)

        return run

    def _call_function(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        node, home, parent, _, _ = self.definition_of(function)
        regions = self.heap.regions
        for running, opened in self.stack:
            if running is node and (branches := [region for region in regions[opened:] if not region.is_loop]):
                raise CannotStage("The depth of a recursion depends on data.", branches[0].node)
        if len(self.stack) > MAX_CALL_DEPTH:
            raise CannotStage(f"Calls are nested more than {MAX_CALL_DEPTH} deep.")
        bound = inspect.signature(function).bind(*args, **kwargs)
        bound.apply_defaults()
        frame = Frame(node, home, parent)
        self.heap.born(frame.values).update({**bound.arguments, EXIT: GOES_ON})
        for name, value in bound.arguments.items():
            self.name_after(value, name)
        if node.args.kwarg:
            self.heap.born(frame.values[node.args.kwarg.arg])
        if is_generator(node):
            return self.heap.born(Generator(functools.partial(self._run_function, node, frame)))
        return self._run_function(node, frame)

    def _run_function(self, node: FunctionNode, frame: Frame, receive: Callable[[Any], None] | None = None) -> Any:
        home, site, frame.receive = frame.home, self.trace.builder.site, receive
        self.stack.append((node, len(self.heap.regions)))
        try:
            if isinstance(node, ast.Lambda):
                self.trace.builder.site = Site(home.file, node.lineno)
                result = self.value(node.body, frame)
            else:
                self.run(node.body if _always_leaves(node.body) else [*node.body, _RETURN_NONE], frame)
                result = self.current(frame.values[RESULT])
        finally:
            self.stack.pop()
        self.trace.builder.site = site
        return result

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


_RETURN_NONE = ast.Return(None)
