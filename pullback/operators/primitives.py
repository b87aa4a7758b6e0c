"""The user's own rules: `@primitive`, `@pullback_of` and `@differential_of`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..closures.arguments import Twins
from ..closures.recording import transpose
from ..closures.tape import Tape
from ..closures.traced import plain
from ..closures.windows import differ
from ..errors import NotDifferentiableError, PullbackError, Site, message, name_of
from ..rules import table
from ..rules.arrays import array
from ..rules.callbacks import left_behind
from ..rules.op import Array, Op, Tracer, dtype_of, reach, shape_of, top_trace
from ..rules.shaping import conjugate
from ..rules.ufuncs import store
from ..values.tangents import as_real, real_structure, shaped_like, zero_like
from ..values.trees import (
    CONSTANT,
    NUMERIC,
    Structure,
    leaves_of,
    map_leaves,
    structure_of,
    tangent_from,
    tangent_leaves,
    with_leaves,
)
from .combinators import Composable, Function, Pullback
from .wrappers import Wraps

_ON_A_COPY = "Let the primitive work on a copy, and return what it changed."


def _own(leaf: Array) -> Array:
    """The user's rule may overwrite or reuse an array, so none is shared with it."""
    return array(leaf) if isinstance(leaf, np.ndarray) else leaf


def with_own_arrays(value: Any) -> Any:
    return map_leaves(_own, value, NUMERIC)


def _real_leaves(value: Any) -> tuple[Structure, list[Array]]:
    structure = structure_of(value)
    return structure, [*leaves_of(structure, value)]


def _filled(structure: Structure, value: Any, likes: list[Array], found: list[Array | None]) -> Any:
    """The tangent of `value` that has copies of these leaves, and zeros for None."""
    leaves = (zero_like(x) if g is None else shaped_like(_own(g), x) for g, x in zip(found, likes))
    return tangent_from(structure, value, leaves)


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

    def _run(self, rule: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, Function]:
        is_traced = top_trace(_real_leaves((args, kwargs))[1]) is not None
        pair = (reach(rule) if is_traced else rule)(*args, **kwargs)
        if not (isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1])):
            raise self.error(f"The rule of {self.name} did not return a pair.", "Return (value, pullback).")
        return pair

    def with_pullback(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        structure = real_structure(args)
        args = with_leaves(structure, args, map(as_real, leaves_of(structure, args)))
        args, kwargs = with_own_arrays((args, kwargs))
        value, checked = self._checked_pair(args, kwargs)
        value = with_own_arrays(value)
        real, likes = _real_leaves(value)

        def pullback(cotangent: Any) -> Any:
            return checked(_filled(real, value, likes, tangent_leaves(real, likes, cotangent, "The cotangent")))

        return value, pullback

    def _checked_pair(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Pullback]:
        """The rule's own pair, with the pullback's results checked."""
        value, pullback = self._run(self.rule or self._missing_rule, args, kwargs)

        def checked(cotangent: Any) -> Any:
            is_traced = top_trace(_real_leaves(cotangent)[1]) is not None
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
            structure, likes = _real_leaves(args)
            try:
                found = tangent_leaves(structure, likes, parts[: len(args)], f"The cotangent that {self.name} returns")
            except PullbackError as error:
                *_, cause, remedy = str(error).splitlines()
                raise self.error(cause, remedy) from None
            cotangents = _filled(structure, args, likes, found)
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
        if top_trace(_real_leaves(kwargs)[1]) is not None:
            bound = inspect.signature(self.rule).bind(*args, **kwargs)  # type: ignore[arg-type]
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
            if any(isinstance(x, Tracer) and not x._is_constant() for x in _real_leaves(kwargs)[1]):
                raise self.error(
                    f"A keyword-only argument of {self.name} is being differentiated.",
                    "Make it positional, so that the pullback can return its cotangent.",
                    NotDifferentiableError,
                )
        structure = structure_of((args, kwargs), NUMERIC)
        leaves = [*leaves_of(structure, (args, kwargs))]
        if top_trace(leaves) is None:
            return self.stands_for(*args, **kwargs) if self.stands_for else self._run(self.rule, args, kwargs)[0]  # type: ignore[arg-type]
        return _Application(self, structure, (args, kwargs)).run(leaves)


class _Application:
    """One call of a primitive on traced values, as an operation on the leaves of its arguments."""

    def __init__(self, primitive: Primitive, structure: Structure, arguments: Any) -> None:
        self.primitive, self.structure = primitive, structure
        self.arguments = with_leaves(structure, arguments, iter([None] * structure.leaf_count))
        self.op = Op(primitive.name, self.evaluate, "closure", joint=self.pull, differential=self.push)
        self.result: tuple[Structure, Any] | None = None
        self.is_compiled = False
        self.overwritten: dict[int, Array] = {}  # what the rule left in the arrays that it wrote into, by position

    @property
    def plain_rule(self) -> Function | None:
        """The rule, if it takes the leaves as they are and gives one back."""
        args, kwargs = self.structure.children
        is_flat = all(child.kind == "leaf" for child in args.children) and not kwargs.children
        return self.primitive.rule if is_flat and self.result and self.result[0].kind == "leaf" else None

    def run(self, leaves: list[Array]) -> Any:
        self.is_compiled = not isinstance(top_trace(leaves), Tape)
        *outputs, _ = self.op(*leaves)
        assert self.result is not None
        for position, contents in self.overwritten.items():  # the pullback does not answer for these
            if isinstance(leaves[position], Tracer):
                contents = left_behind(
                    contents, leaves, f"what {self.primitive.name} wrote into its argument", _ON_A_COPY
                )
            store(leaves[position], ..., contents)
        return with_leaves(*self.result, iter(outputs))

    def _arguments(self, leaves: Sequence[Array]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return with_leaves(self.structure, self.arguments, map(_own, leaves))  # type: ignore[no-any-return]

    def evaluate(self, *leaves: Array) -> tuple[Any, ...]:
        twins, copies = Twins(), [*map(_own, leaves)]
        args, kwargs = with_leaves(self.structure, self.arguments, iter(copies), twins.add)
        value, pullback = self.primitive._checked_pair(args, kwargs)
        self.overwritten = {i: array(plain(copy)) for i, copy in enumerate(copies) if _was_written(copy, leaves[i])}
        if twins.are_changed() or self.overwritten and self.is_compiled:
            raise self.primitive.error(
                f"{self.primitive.name} changes one of its arguments.",
                _ON_A_COPY,
                NotDifferentiableError,
            )
        structure = structure_of(value, NUMERIC)
        if structure is CONSTANT and (hasattr(value, "to_numpy") or hasattr(value, "tocsr")):
            raise self.primitive.error(
                f"{self.primitive.name} returns a {value.__class__.__name__}, for which it can be given no cotangent.",
                "Return its numbers as an array, and build the table or the sparse matrix outside the rule.",
                NotDifferentiableError,
            )
        outputs = [*map(_own, leaves_of(structure, value))]
        inner, given = top_trace(outputs), top_trace(leaves)
        if (
            inner is not None
            and inner is not given
            and not all(x._is_constant() for x in outputs if isinstance(x, Tracer))
        ):
            raise self.primitive.error(
                f"{self.primitive.name} uses a differentiated value that is not one of its arguments.",
                "Pass that value as an argument, so that the pullback can return its cotangent.",
                NotDifferentiableError,
            )
        self.result = self.result or (structure, value)

        def pull_leaves(*seeds: Array) -> tuple[Array, ...]:
            real, likes = _real_leaves(value)
            shaped = (shaped_like(_own(conjugate(seed)), like) for seed, like in zip(seeds, likes))
            cotangents = pullback(tangent_from(real, value, shaped))
            found = _real_leaves(cotangents if len(args) > 1 else [cotangents])[1]
            return tuple(map(conjugate, found))

        return (*outputs, pull_leaves)

    def pull(self, g: Sequence[Array | None], y: tuple[Any, ...], *leaves: Array) -> list[Array | None]:
        seeds = [zero_like(out) if seed is None else seed for seed, out in zip(g, y[:-1]) if _is_real(out)]
        handle = y[-1]
        positional = self.structure.children[0].leaf_count
        like = tuple((shape_of(leaf), dtype_of(leaf)) for leaf in leaves[:positional] if _is_real(leaf))
        found = iter(_call_pullback(handle, *seeds, like=like) if isinstance(handle, Tracer) else handle(*seeds))
        return [next(found) if i < positional and _is_real(leaf) else None for i, leaf in enumerate(leaves)]

    def push(self, tangents: Sequence[Array | None], y: tuple[Any, ...], *leaves: Array) -> Any:
        primitive = self.primitive
        if isinstance(y[-1], Tracer):
            return self._push_at_run_time(tangents, y, leaves)
        if primitive.forward_rule is None:
            self._require_linear(y)
            return transpose(lambda g: self.pull(g, y, *leaves), y, tangents, self.op)
        args, kwargs = self._arguments(leaves)
        value, differential = primitive._run(primitive.forward_rule, args, kwargs)
        primitive.confirm(y[:-1], value, args, kwargs)
        given = (
            zero_like(x) if t is None else shaped_like(_own(t), x) for t, x in zip(tangents, leaves) if _is_real(x)
        )
        tangent = reach(differential)(*tangent_from(structure_of(args), args, given))
        found = iter(tangent_leaves(*_real_leaves(value), tangent, f"The tangent that {primitive.name} returns"))
        return (*(next(found) if _is_real(out) else None for out in y[:-1]), None)

    def _push_at_run_time(self, tangents: Sequence[Array | None], y: tuple[Any, ...], leaves: Sequence[Array]) -> Any:
        """Compiled code has only a handle on the pullback, so it calls `push` when it has the real one."""
        moving, count = [t is not None for t in tangents], len(y)

        def differential(*values: Any) -> tuple[Array, ...]:
            given = iter(values[count + len(leaves) :])
            found = self.push(
                [next(given) if moves else None for moves in moving], values[:count], *values[count:][: len(moving)]
            )
            return tuple(
                zero_like(out) if t is None else t for t, out in zip(found, values[: count - 1]) if _is_real(out)
            )

        like = tuple((shape_of(out), dtype_of(out)) for out in y[:-1] if _is_real(out))
        operands = (*y, *leaves, *(t for t in tangents if t is not None))
        found = iter(Op("differential", differential, "closure", role="slope")(*operands, like=like))
        return (*(next(found) if _is_real(out) else None for out in y[:-1]), None)

    def _require_linear(self, y: tuple[Any, ...]) -> None:
        name, rng = self.primitive.name, np.random.default_rng(0)
        seeds = [rng.uniform(0.5, 1.0, np.shape(out)) for out in y[:-1] if _is_real(out)]
        unit = plain(y[-1](*seeds))
        for scale in (-(2.0**30), 2.0**-30):
            scaled = plain(y[-1](*(scale * seed for seed in seeds)))
            if not all(np.allclose(a, b / scale, rtol=1e-4, atol=0, equal_nan=True) for a, b in zip(unit, scaled)):
                raise self.primitive.error(
                    f"The pullback of {name} is not linear, so forward mode cannot be derived from it.",
                    f"Give it a forward rule with @pb.differential_of({name}).",
                    NotDifferentiableError,
                )


def _was_written(copy: Array, leaf: Array) -> bool:
    return isinstance(leaf, np.ndarray) and differ(plain(copy), plain(leaf))


_call_pullback = Op("pullback", lambda handle, *seeds: handle(*seeds), "closure", role="slope")


def _is_real(leaf: Array) -> bool:
    return structure_of(leaf).leaf_count > 0


def primitive(rule: Function) -> Primitive:
    """Mark a function that returns `(value, pullback)`. Calling the result gives the value alone.

    With several arguments, the pullback returns a tuple with a cotangent (or None) for each.
    """
    return Primitive(rule)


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
