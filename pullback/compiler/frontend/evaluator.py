"""Evaluating calls of the user's functions and constructors."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ...errors import Site
from ...rules.table import DEFINITIONS
from ...syntax.constructors import construct, has_generated_init, is_partial
from ...syntax.loader import FunctionNode, is_opaque
from ..ir import CannotStage
from ..staged import Staged
from .context import Context
from .functions import Frame, Function, Generator, is_generator
from .heap import MISSING, is_users
from .loop_statements import LoopStatements
from .sequences import StagedList
from .statements import EXIT, GOES_ON

MAX_CALL_DEPTH = 60
_CHANGEABLE = (np.ndarray, list, dict, FunctionType)


def _is_ours(method: MethodType) -> bool:
    """Whether it is a function of the user's, or one of our decorators around one."""
    kind = type(method.__func__)
    return kind is Function or kind.__module__.startswith("pullback") and not isinstance(method.__self__, Staged)


class Evaluator(LoopStatements):
    def __init__(self, context: Context, roots: dict[str, Any]) -> None:
        super().__init__(context, roots)
        self.stack: list[tuple[Any, int]] = []  # each running function, and the regions that were open at its call
        self.trace.call = self.call
        self.trace.as_result = lambda part: part.listed() if type(part) is StagedList else part

    def call(self, function: Any, args: Iterable[Any] = (), kwargs: dict[str, Any] | None = None) -> Any:
        args, kwargs = tuple(args), kwargs or {}
        if type(function) is Function:
            return self._call_function(function, args, kwargs)
        if type(function) is MethodType and _is_ours(function):
            return self.call(function.__func__, (function.__self__, *args), kwargs)
        if is_partial(function):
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
        held = self.attributes.of_class(kind, method.__name__)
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
                result = self.run_body(node.body, frame)
        finally:
            self.stack.pop()
        self.trace.builder.site = site
        return result
