"""The user's own rules: `@primitive`, `@pullback_of` and `@differential_of`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from ..errors import NotDifferentiableError, PullbackError, Site, message, name_of
from ..rules import table
from ..rules.op import Array, Tracer, reach, top_trace
from ..values.tangents import as_real, real_structure, shaped_like, zero_like
from ..values.trees import (
    NUMERIC,
    Structure,
    leaves_of,
    map_leaves,
    structure_of,
    tangent_from,
    tangent_leaves,
    with_leaves,
)
from .application import Application, own, real_leaves
from .combinators import Chain, Composable, Function, Pullback
from .wrappers import Wraps

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


def with_own_arrays(value: Any) -> Any:
    return map_leaves(own, value, NUMERIC)


def _filled(structure: Structure, likes: list[Array], found: list[Array | None]) -> Any:
    """The tangent that has copies of these leaves, and zeros for None."""
    leaves = (zero_like(x) if g is None else shaped_like(own(g), x) for g, x in zip(found, likes))
    return tangent_from(structure, leaves)


class Primitive(Wraps, Composable):
    """A function with a rule of its own. Calling it gives the value; `with_pullback` gives both."""

    runs_as_it_is = True  # compiled code calls the rule, and does not look inside it

    def __init__(self, rule: Function | None, stands_for: Function | None = None) -> None:
        self.rule, self.stands_for = rule, stands_for
        self.forward_rule: Function | None = None
        self.name = name_of(stands_for or rule)
        functools.update_wrapper(self, rule or stands_for, updated=())  # type: ignore[arg-type]

    def error(self, cause: str, remedy: str, kind: type[PullbackError] = PullbackError) -> PullbackError:
        code = getattr(self.rule or self.forward_rule, "__code__", None)
        return kind(message(cause, remedy, code and Site(code.co_filename, code.co_firstlineno)))

    def run_rule(self, rule: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, Function]:
        is_traced = top_trace(real_leaves((args, kwargs))[1]) is not None
        pair = (reach(rule) if is_traced else rule)(*args, **kwargs)
        if not (isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1])):
            raise self.error(f"The rule of {self.name} did not return a pair.", "Return (value, pullback).")
        return pair

    def with_pullback(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        structure = real_structure(args)
        args = with_leaves(structure, args, map(as_real, leaves_of(structure, args)))
        args, kwargs = with_own_arrays((args, kwargs))
        value, checked = self.checked_pair(args, kwargs)
        value = with_own_arrays(value)
        real, likes = real_leaves(value)

        def pullback(cotangent: Any) -> Any:
            return checked(_filled(real, likes, tangent_leaves(real, likes, cotangent, "The cotangent")))

        return value, pullback

    def checked_pair(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Pullback]:
        """The rule's own pair, with the pullback's results checked."""
        value, pullback = self.run_rule(self.rule or self._missing_rule, args, kwargs)

        def checked(cotangent: Any) -> Any:
            is_traced = top_trace(real_leaves(cotangent)[1]) is not None
            given = (reach(pullback) if is_traced else pullback)(cotangent)
            if len(args) > 1 and not (
                isinstance(given, tuple | list) and len(given) >= len(args) and self._fits(given)
            ):
                count = len(given) if isinstance(given, tuple | list) else 1
                raise self.error(
                    f"The pullback of {self.name} returned {count} cotangent(s) for {len(args)} arguments.",
                    "Return a tuple with one for each argument, and None for any that has no derivative.",
                )
            parts = self._listed(given, args)
            structure, likes = real_leaves(args)
            try:
                found = tangent_leaves(structure, likes, parts[: len(args)], f"The cotangent that {self.name} returns")
            except PullbackError as error:
                *_, cause, remedy = str(error).splitlines()
                raise self.error(cause, remedy) from None
            cotangents = _filled(structure, likes, found)
            return cotangents[0] if len(args) == 1 else cotangents

        return value, checked

    def _fits(self, given: Sequence[Any]) -> bool:
        """A rule may also answer for parameters that were left at their defaults."""
        code = getattr(self.rule, "__code__", None)
        return code is None or bool(code.co_flags & inspect.CO_VARARGS) or len(given) <= code.co_argcount

    def _listed(self, given: Any, args: Sequence[Any]) -> Sequence[Any]:
        if len(args) > 1:
            return given  # type: ignore[no-any-return]
        if isinstance(given, tuple) and not isinstance(args[0], tuple | list):
            if not given or not self._fits(given):
                raise self.error(
                    f"The pullback of {self.name} returned {len(given)} cotangents for 1 argument.",
                    "Return that argument's cotangent alone.",
                )
            return given
        return [given]

    def _missing_rule(self, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        raise self.error(
            f"{self.name} has a forward rule but no pullback.",
            f"Give it one with @pb.pullback_of({self.name}).",
            NotDifferentiableError,
        )

    def confirm(self, outputs: Sequence[Array], again: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        """The forward rule gave the value `again`, where the rule had given the leaves `outputs`. Both are believed."""

    def apply(self, args: tuple[Any, ...], kwargs: dict[str, Any], otherwise: Callable[[], Any]) -> Any:
        """A call. `recompute` may decline it: then `otherwise()` calls its first argument with the others."""
        return self(*args, **kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if top_trace(real_leaves(kwargs)[1]) is not None:
            bound = inspect.signature(self.rule).bind(*args, **kwargs)  # type: ignore[arg-type]
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
            if any(isinstance(x, Tracer) and not x._is_constant() for x in real_leaves(kwargs)[1]):
                raise self.error(
                    f"A keyword-only argument of {self.name} is being differentiated.",
                    "Make it positional, so that the pullback can return its cotangent.",
                    NotDifferentiableError,
                )
        structure = structure_of((args, kwargs), NUMERIC)
        leaves = [*leaves_of(structure, (args, kwargs))]
        if top_trace(leaves) is None:
            return self.stands_for(*args, **kwargs) if self.stands_for else self.run_rule(self.rule, args, kwargs)[0]  # type: ignore[arg-type]
        return Application(self, structure, (args, kwargs)).run((args, kwargs), leaves)


class PrimitiveOf(Protocol[P, R]):
    """What a type checker sees of a `Primitive`: the parameters of its rule, and the type of the value."""

    __name__: str

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def with_pullback(self, /, *args: P.args, **kwargs: P.kwargs) -> tuple[R, Pullback]: ...
    def __get__(self, instance: Any, owner: type | None = None) -> Any: ...
    def __rshift__(self, then: Function) -> Chain: ...
    def __rrshift__(self, first: Function) -> Chain: ...


def primitive(rule: Callable[P, tuple[R, Function]]) -> PrimitiveOf[P, R]:
    """Mark a function that returns `(value, pullback)`. Calling the result gives the value alone.

    With several arguments, the pullback returns a tuple with a cotangent (or None) for each.
    """
    return cast(PrimitiveOf[P, R], Primitive(rule))


def _primitive_for(function: Function) -> Primitive:
    table.revision[0] += 1
    if isinstance(function, Primitive):
        return function
    known = table.definition_of(function)
    if known is not None and isinstance(known.body, Primitive):
        return known.body
    made = Primitive(None, function)
    table.defines(function, getattr(function, "function", function) if isinstance(function, Wraps) else function)(made)
    return made


def pullback_of(function: Function) -> Callable[[Function], Function]:
    """Attach a rule to an existing function, compiled code included: `rule(*args)` returns `(value, pullback)`."""

    def attach(rule: Function) -> Function:
        _primitive_for(function).rule = rule
        return rule

    return attach


def differential_of(function: Function) -> Callable[[Function], Function]:
    """Attach a forward rule: `rule(*args)` returns `(value, differential)`, which takes a tangent for each argument."""

    def attach(rule: Function) -> Function:
        _primitive_for(function).forward_rule = rule
        return rule

    return attach
