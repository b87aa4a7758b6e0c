"""Local rewrites, applied as each instruction is emitted. None hides a NaN or an infinity."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..rules import reductions, shaping
from ..rules.arithmetic import OPERATORS
from ..rules.indexing import getitem
from ..rules.op import Op
from .integers import at_most, equal, is_integer, same_shape
from .ir import Atom, Index, Span, Type, Var, base_op, has_arrays, type_of, vars_in

if TYPE_CHECKING:
    from .builder import Builder

PLUS_ZERO = replace(OPERATORS["add"])  # `x + 0`, written out: it turns -0.0 into 0.0, so it stays


def made_by(atom: Atom, op: Op) -> Any:
    instr = atom.instr if type(atom) is Var else None
    return instr if instr is not None and op in (instr.op, instr.op.spells) else None


def _is(atom: Atom, number: int) -> bool:
    return type(atom) is not Var and atom == number


def _negated(atom: Atom) -> Atom | None:
    instr = atom.instr if type(atom) is Var else None
    return instr.args[0] if instr is not None and base_op(instr.op) is np.negative else None


def _decided(function: Any, a: Atom, b: Atom) -> bool | None:
    if function in (np.greater, np.greater_equal):
        return _decided(np.less if function is np.greater else np.less_equal, b, a)
    if function in (np.less, np.less_equal):
        gap = int(function is np.less)
        return True if at_most(a, b, gap) else False if at_most(b, a, 1 - gap) else None
    is_equal = True if equal(a, b) else False if at_most(a, b, 1) or at_most(b, a, 1) else None
    return is_equal if is_equal is None or function is np.equal else not is_equal


def _arithmetic(builder: Builder, op: Op, args: tuple[Atom, ...], kind: Type) -> Atom | None:
    function, a, b = base_op(op), args[0], args[-1]
    if function is np.where and (type(a) is not Var or args[1] is b):
        return args[1] if type(a) is Var or a else b
    if function is np.positive or function is float or function is int:
        return a if type_of(a) == kind else None
    if function is np.negative:
        return _negated(a)
    if len(args) != 2 or op is PLUS_ZERO:
        return None
    if is_integer(a) and is_integer(b):
        if function in (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal):
            return None if (answer := _decided(function, a, b)) is None else answer if kind.weak else np.bool_(answer)
        if function in (np.minimum, np.maximum) and (at_most(a, b) or at_most(b, a)):
            return a if at_most(a, b) == (function is np.minimum) else b
    if function in (np.add, np.subtract) and _is(b, 0) or function in (np.multiply, np.divide, np.power) and _is(b, 1):
        return a
    if function is np.add and _is(a, 0) or function is np.multiply and _is(a, 1):
        return b
    if function in (np.bitwise_and, np.bitwise_or) and kind.dtype == bool and Var in (type(a), type(b)):
        for known, other in ((a, b), (b, a)):
            if type(known) is not Var:
                return other if bool(known) == (function is np.bitwise_and) else known
    if kind.dtype.kind != "f" or kind.weak or any(type_of(x).dtype.kind != "f" for x in args if type(x) is Var):
        return None
    if function is np.multiply and (_is(a, -1) or _is(b, -1)):  # not `0 - b`: arctan2 tells its zero from -0.0
        return builder.emit(OPERATORS["neg"], (b if type(a) is not Var else a,))
    if function in (np.add, np.subtract) and (opposite := _negated(b)) is not None:
        return builder.emit(OPERATORS["sub" if function is np.add else "add"], (a, opposite))
    if function is np.add and a is b:
        return builder.emit(OPERATORS["mul"], (2, a))
    if function is np.add and (opposite := _negated(a)) is not None:
        return builder.emit(OPERATORS["sub"], (b, opposite))
    if function in (np.multiply, np.divide):  # a sign moves outward, where it may cancel or become a subtraction
        for position, x in enumerate(args):
            if (opposite := _negated(x)) is not None and len(x.shape) == len(kind.shape):
                return builder.emit(OPERATORS["neg"], (builder.emit(op, (a, opposite) if position else (opposite, b)),))
    if function is np.multiply:
        for scale, other in ((a, b), (b, a)):
            inner: Any = made_by(other, OPERATORS["mul"].spells) if type(scale) is not Var else None  # type: ignore[arg-type]
            is_exact = inner and abs(scale) in (0.5, 2, 4)  # a value that is computed twice must round alike
            if is_exact and type(first := inner.args[0]) is not Var and 1e-4 < abs(first) < 1e4:
                return builder.emit(OPERATORS["mul"], (first * scale, inner.args[1]))
    return None


def _without_broadcasts(builder: Builder, op: Op, args: tuple[Atom, ...]) -> Atom | None:
    """An elementwise operation broadcasts by itself, and does less work on the smaller operands."""
    sources = tuple(instr.args[0] if (instr := made_by(arg, shaping.broadcast)) else arg for arg in args)
    return None if all(new is old for new, old in zip(sources, args)) else builder.emit(op, sources)


def _before_conversion(atom: Atom) -> Atom:
    """A Python float that was only made a NumPy one."""
    instr = made_by(atom, shaping.convert)
    return instr.args[0] if instr and type_of(instr.args[0]).dtype == atom.dtype == float else atom


def is_whole(shape: tuple[Atom, ...], index: Index) -> bool:
    return len(shape) == len(index) and all(map(_spans, shape, index))


def _spans(extent: Atom, item: Any) -> bool:
    return type(item) is Span and item.step == 1 and equal(item.count, extent)


def composed(builder: Builder, shape: tuple[Atom, ...], outer: Index, inner: Index) -> Index | None:
    """One index into an array of `shape` for `array[outer][inner]`, if there is a plain one."""
    if not outer or not inner:
        return outer or inner
    if has_arrays(outer) or has_arrays(inner):
        return None
    items: list[Any] = []
    extents, rest = iter(shape), list(inner)
    for item in outer:
        extent = None if item is None else next(extents)
        if item is not None and type(item) is not Span:
            items.append(item)
            continue
        while rest[0] is None:
            items.append(rest.pop(0))
        then = rest.pop(0)
        if item is None:
            if not (equal(then.count, 1) if type(then) is Span else equal(then, 0)):
                return None
            items += [None] * (type(then) is Span)
        elif type(then) is Span:
            items.append(Span(builder.affine(item.start, then.start, item.step), then.count, item.step * then.step))
        elif _spans(extent, item):
            items.append(then)
        elif at_most(0, then) and at_most(then, item.count, 1):
            items.append(builder.affine(item.start, then, item.step))
        else:
            return None
    return (*items, *rest)


def _indexing(builder: Builder, x: Var, index: Index) -> Atom | None:
    if not index or is_whole(x.shape, index):
        return x
    if (instr := made_by(x, getitem)) and (
        both := composed(builder, instr.args[0].shape, instr.params["index"], index)
    ):
        return builder.emit(getitem, instr.args, {"index": both})
    is_safe = all(item is None or type(item) in (Span, int) for item in index)
    if (instr := made_by(x, shaping.broadcast)) and is_safe and not type_of(instr.args[0]).shape:
        return instr.args[0]
    if (instr := made_by(x, shaping.pile)) and instr.params["axis"] == 0 and type(index[0]) is int:
        return instr.args[index[0]] if is_whole(x.shape[1:], index[1:]) else None
    return None


def rewrite(builder: Builder, op: Op, args: tuple[Atom, ...], params: dict[str, Any], kind: Type) -> Atom | None:
    """Something simpler that is equal to the result once it is broadcast and converted to `kind`."""
    x = args[0]
    if op.form == "elementwise" and not params:
        simpler = _without_broadcasts(builder, op, args)
        sources = tuple(map(_before_conversion, args))
        if (
            simpler is None
            and any(new is not old for new, old in zip(sources, args))
            and builder.typer.result(op, sources, params) == kind
        ):
            return builder.emit(op, sources) if op.evaluate is not float else sources[0]
        return _arithmetic(builder, op, args, kind) if simpler is None else simpler
    if op is getitem:
        return _indexing(builder, x, params["index"])
    if op in (shaping.reshape, shaping.broadcast, shaping.convert) and same_shape(type_of(x).shape, kind.shape):
        if type_of(x)[1:] == kind[1:]:
            return x
    if op is shaping.reshape and not type_of(x).shape and vars_in(kind.shape):
        return x
    if op in (shaping.reshape, shaping.broadcast) and (instr := made_by(x, op)):
        return builder.emit(op, instr.args, params)
    if op in (shaping.reshape, shaping.permute, shaping.convert) and (instr := made_by(x, shaping.broadcast)):
        return None if type_of(instr.args[0]).shape else instr.args[0]
    if op is shaping.permute:
        if params["axes"] == tuple(range(len(kind.shape))):
            return x
        if instr := made_by(x, op):
            return builder.emit(op, instr.args, {"axes": tuple(instr.params["axes"][i] for i in params["axes"])})
    if op is reductions.total and not params["axis"] or op is shaping.join and len(args) == 1:
        return x
    return None
