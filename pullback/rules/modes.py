"""Using a rule: backwards, forwards, and with care where a zero meets an infinity. Every engine comes here."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .indexing import zeros_for
from .op import Array, Op, Rule, dtype_of, shape_of
from .shaping import broadcast, cast, fit

Params = Mapping[str, Any]
Mask = Array | None  # which entries of a cotangent or tangent are not structural zeros; None for all
Transposer = Callable[[Rule, Any, Sequence[Array | None], Op], Any]


def is_inexact(value: Array) -> bool:
    return dtype_of(value).kind in "fc"


def differentiates(op: Op, position: int) -> bool:
    return op.joint is not None or position < len(op.pullbacks) and op.pullbacks[position] is not None


def pull(op: Op, wanted: Sequence[bool], g: Any, y: Any, args: Sequence[Array], params: Params) -> list[Array | None]:
    """The cotangent of each wanted operand."""
    if op.joint is not None:
        parts = op.joint(g, y, *args, **params)
    else:
        parts = [rule(g, y, *args, **params) if want and rule else None for want, rule in zip(wanted, op.pullbacks)]
    return [fit(part, x) if want and part is not None else None for want, part, x in zip(wanted, parts, args)]


def push(
    op: Op, tangents: Sequence[Array | None], y: Any, args: Sequence[Array], params: Params, transpose: Transposer
) -> Any:
    """The tangent of the result. `transpose(pullback, y, tangents, op)` turns a pullback around."""
    if op.differential is not None:
        return op.differential(tangents, y, *args, **params)
    if op.form == "linear":
        filled = [broadcast(dtype_of(x).type(0), shape=shape_of(x)) if t is None else t for t, x in zip(tangents, args)]
        return op(*filled, **params)
    if op.form == "elementwise":
        terms = [rule(t, y, *args, **params) for t, rule in zip(tangents, op.pullbacks) if t is not None and rule]
    elif op.form == "bilinear":
        terms = [op(*args[:i], t, *args[i + 1 :], **params) for i, t in enumerate(tangents) if t is not None]
    else:
        wanted = [t is not None for t in tangents]
        return transpose(lambda g: pull(op, wanted, g, y, args, params), y, tangents, op)
    return fit(sum(terms[1:], terms[0]), y) if terms else None


def _is_constant_infinity(op: Op, position: int, y: Array, args: Sequence[Array]) -> Array:
    """Where a rule meets an infinity that is locally constant: an infinite operand, or an overflow."""
    constant = np.isinf(y) & (args[position] != 0) if op.overflows else False
    for x in args:
        constant = constant | np.isinf(x)
    return constant


def probe(live: Mask, like: Array) -> Array:
    """NaN at the live entries. Wherever a linear map carries a NaN is live in turn."""
    nan = dtype_of(like).type(complex(np.nan, np.nan) if dtype_of(like).kind == "c" else np.nan)
    return broadcast(nan, shape=shape_of(like)) if live is None else cast(np.where(live, nan, 0), dtype_of(like))


def carefully(
    op: Op, position: int, apply: Rule, g: Array, live: Mask, y: Array, args: Sequence[Array], like: Array
) -> tuple[Array, Mask]:
    """`apply(g, args)`, a rule's linear map for one operand, with zeros absorbing what they may.

    A structural zero absorbs anything; any other zero absorbs only a locally constant infinity.
    """
    term = apply(g, args)
    if op.form == "linear" or op.selects:
        reached = np.isnan(fit(apply(probe(live, g), args), like))
        return np.where(reached, fit(term, like), 0), reached
    if op.form == "elementwise":
        dropped = (g == 0) & _is_constant_infinity(op, position, y, args)
        term = fit(np.where(dropped if live is None else dropped | ~live, 0, term), like)
        return term, None if live is None else np.isnan(fit(probe(live, g), like))
    if op.form == "bilinear" and live is not None:
        other = args[1 - position]

        def through(weights: Array, values: Array) -> Array:
            return fit(apply(weights, [args[0], values] if position == 0 else [values, args[1]]), like)

        is_finite = np.isfinite(other)
        tainted = through(cast(live, dtype_of(g)), cast(~is_finite, dtype_of(other))) != 0
        term = np.where(tainted, fit(term, like), through(g, np.where(is_finite, other, 0)))
        return term, np.isnan(through(probe(live, g), zeros_for(other) + 1))
    return fit(term, like), None


def pull_carefully(
    op: Op, wanted: Sequence[bool], g: Any, live: Mask, y: Any, args: Sequence[Array], params: Params
) -> list[tuple[Array, Mask] | None]:
    if op.joint is None and not isinstance(y, tuple):
        return [
            carefully(op, i, lambda g, args, rule=rule: rule(g, y, *args, **params), g, live, y, args, args[i])
            if wanted[i] and rule
            else None
            for i, rule in enumerate(op.pullbacks)
        ]
    parts = pull(op, wanted, g, y, args, params)
    probes = pull(op, wanted, probe(live, g), y, args, params) if op.form == "linear" else [None] * len(parts)
    return [
        None if part is None else (part, None if reached is None else np.isnan(reached))
        for part, reached in zip(parts, probes)
    ]


def push_carefully(
    op: Op,
    tangents: Sequence[tuple[Array, Mask] | None],
    y: Any,
    args: Sequence[Array],
    params: Params,
    transpose: Transposer,
) -> tuple[Any, Mask]:
    if isinstance(y, tuple) or op.joint is not None and op.form != "linear":
        return push(op, [pair and pair[0] for pair in tangents], y, args, params, transpose), None
    if op.form == "linear":
        probes = [pair and probe(pair[1], pair[0]) for pair in tangents]
        tangent = push(op, [pair and pair[0] for pair in tangents], y, args, params, transpose)
        return tangent, np.isnan(push(op, probes, y, args, params, transpose))
    total = zeros_for(y)
    reached: Array = np.False_
    for i, pair in enumerate(tangents):
        if pair is not None and differentiates(op, i):

            def apply(t: Array, args: Sequence[Array], i: int = i) -> Array:
                return push(op, [t if j == i else None for j in range(len(args))], y, args, params, transpose)

            term, live = carefully(op, i, apply, *pair, y, args, y)
            if op.form == "elementwise":  # a locally constant infinity has no tangent, unless a pole came before it
                is_flat = np.isinf(y) & np.isfinite(pair[0]) & _is_constant_infinity(op, i, y, args)
                term, live = np.where(is_flat, 0, term), ~is_flat if live is None else live & ~is_flat
            total, reached = total + term, reached | (np.True_ if live is None else live)
    return total, broadcast(reached, shape=shape_of(y))
