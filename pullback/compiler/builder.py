"""Emitting IR. Each instruction is typed, folded, simplified, shared with an equal one and moved out of loops."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import Site
from ..rules import shaping
from ..rules.arithmetic import OPERATORS
from ..rules.indexing import getitem
from ..rules.op import Op
from ..rules.products import matmul
from ..rules.scalars import to_complex, to_float, to_int
from ..rules.table import UFUNC_OPS
from . import ir, peepholes
from .integers import Affine, affine_of, at_most, combined, constant_of, is_integer, may_wrap, same_shape
from .ir import WHOLE, Atom, Block, Index, Instr, Span, Type, Var, base_op, span, type_of, vars_in
from .typing_ import REDUCTIONS, Typer, static_size

NO_PARAMS: dict[str, Any] = {}
_STRUCTURAL = REDUCTIONS | {shaping.reshape, shaping.permute, shaping.broadcast, shaping.convert, shaping.pile}
_TO_PYTHON = {"f": to_float, "c": to_complex, "i": to_int}
FOLD_LIMIT = 1 << 16  # a larger constant is computed at run time, where it can fuse


@dataclass(eq=False)
class Scope:
    is_loop: bool = False
    may_write: set[Var] | None = None  # for a loop, the cells that it writes, if they are known beforehand
    body: Block = field(default_factory=list)
    shared: dict[Any, Any] = field(default_factory=dict)
    contents: dict[Var, dict[Any, Atom]] = field(default_factory=dict)  # what is known to be in each cell, by index
    written: set[Var] = field(default_factory=set)
    index: Var | None = None
    first: Atom = None  # the index's first value


def _key(part: Any) -> Any:
    if type(part) in (Var, int):
        return part
    if type(part) in (tuple, Span):
        return tuple(map(_key, part))
    if isinstance(part, float | complex | np.generic | bool):
        return type(part), repr(part)  # 0.0 and -0.0 are equal, and so are 1 and True
    return part if type(part).__hash__ is not None else id(part)


def value_of(tree: Any) -> Any:
    """`tree` with each variable replaced by its known value. Raises LookupError if one is unknown."""
    if type(tree) is Var:
        if tree.const is None:
            raise LookupError
        return tree.const
    if type(tree) is Span:
        return span(value_of(tree.start), value_of(tree.count), tree.step)
    return tuple(map(value_of, tree)) if type(tree) is tuple else tree


def can_fault(op: Op, args: Sequence[Atom], params: dict[str, Any]) -> bool:
    if op.form == "elementwise":
        is_python = all(type_of(arg).weak for arg in args) and base_op(op) not in (np.add, np.subtract, np.multiply)
        return is_python or getattr(op.evaluate, "__module__", None) in ("math", "cmath", "builtins")
    if op is getitem:
        return bool(vars_in(params["index"]))
    return op is not matmul and op not in _STRUCTURAL


def _is_pythons_fault(op: Op, args: Sequence[Atom], params: dict[str, Any]) -> bool:
    if op is not getitem:
        return op.form == "elementwise" and any(type_of(arg).dtype.kind == "f" for arg in args)
    items = zip((item for item in params["index"] if item is not None), args[0].shape)
    return any(type(i) is Var and not (at_most(0, i) and at_most(i, extent, 1)) for i, extent in items)


class Builder:
    def __init__(self) -> None:
        self.scopes = [Scope()]
        self.site: Site | None = None
        self.hoists = True
        self.keeps_faults = 0  # unused results still computed: 1, where Python may raise; 2, where anything may
        self.count = self.agreements = 0
        self.typer = Typer(self._agree, self.affine)

    @property
    def depth(self) -> int:
        return len(self.scopes) - 1

    def append(
        self,
        op: Op,
        args: Sequence[Atom] = (),
        params: dict[str, Any] = NO_PARAMS,
        kinds: Sequence[Type] = (),
        depth: int | None = None,
    ) -> tuple[Var, ...]:
        """Add an instruction as it is, to the innermost block or an enclosing one."""
        depth = self.depth if depth is None else depth
        instr = Instr(op, tuple(args), params, tuple(map(Var, kinds)), site=self.site)
        for out in instr.outs:
            out.instr, out.depth = instr, depth
        self.scopes[depth].body.append(instr)
        self.count += 1
        return instr.outs

    def shared(self, key: Any) -> Any:
        for scope in reversed(self.scopes):
            if (found := scope.shared.get(key)) is not None:
                return found
        return None

    def constant(self, value: Any) -> Atom:
        if not isinstance(value, np.ndarray):
            return value
        if not value.ndim:
            return value[()]
        is_uniform = value.size and (not any(value.strides) or value.tobytes() == value.flat[0].tobytes() * value.size)
        if is_uniform:
            return self.emit(shaping.broadcast, (value.flat[0],), {"shape": value.shape})
        key = (ir.CONSTANT, value.shape, value.dtype, value.tobytes())
        if (found := self.shared(key)) is None:
            value = np.array(value, order="C")
            value.flags.writeable = False
            (found,) = self.append(ir.CONSTANT, (), {"value": value}, [Type(value.shape, value.dtype)], depth=0)
            found.const, self.scopes[0].shared[key] = value, found
        return found

    def emit(self, op: Op, args: Sequence[Atom], params: dict[str, Any] = NO_PARAMS) -> Atom:
        """A pure operation with one result, whose type follows from its operands."""
        args = tuple(args)
        key: Any = (op, _key(args), _key(tuple(params.values())) if params else None)
        if (found := self.shared(key)) is not None:
            return found
        agreements, kind = self.agreements, self.typer.result(op, args, params)
        is_checked = self.agreements > agreements  # it must not move above the check of its extents
        size = static_size(kind.shape)
        known = all(type(arg) is not Var or arg.const is not None for arg in args) and size is not None
        is_fill = op is shaping.broadcast and bool(kind.shape)
        if known and not is_fill and (size or 0) <= FOLD_LIMIT:
            if (folded := self.fold(op, args, params)) is not None:
                return self.constant(folded)
        form = self._affine_form(op, args, kind)
        if form is not None and not kind.weak and may_wrap(form):
            form = None
        if form is not None:
            if (number := constant_of(form)) is not None:
                return number if kind.weak else np.int64(number)
            if [*form.values()] == [1] and (alone := next(iter(form))) and alone.weak == kind.weak:
                return alone
            if (found := self.shared(key := (frozenset(form.items()), kind.weak))) is not None:
                return found
        if (simpler := peepholes.rewrite(self, op, args, params, kind)) is not None:
            return self.coerce(simpler, kind)
        depth = self.depth if is_checked else self._depth_for(op, args, params)
        (out,) = self.append(op, args, params, [kind], depth)
        out.affine = form
        if (
            self.keeps_faults
            and can_fault(op, args, params)
            and (self.keeps_faults > 1 or _is_pythons_fault(op, args, params))
        ):
            self.append(ir.KEEP, (out,))
        self._note_bounds(out, op, args)
        if known and is_fill:
            out.const = self.fold(op, args, params)
        self.scopes[depth].shared[key] = out
        return out

    def emit_opaque(self, op: Op, args: Sequence[Atom], params: dict[str, Any], kinds: Sequence[Type]) -> Any:
        """An operation whose types were found from an example."""
        key = (op, _key(tuple(args)), _key(tuple(params.items())))
        if op.form == "closure" or (outs := self.shared(key)) is None:
            outs = self.scopes[-1].shared[key] = self.append(op, args, params, kinds)
            if self.keeps_faults > 1:
                self.append(ir.KEEP, outs)
        return outs

    @staticmethod
    def fold(op: Op, args: tuple[Atom, ...], params: dict[str, Any]) -> Any:
        try:
            values, settings = value_of(args), {name: value_of(param) for name, param in params.items()}
        except LookupError:
            return None
        with np.errstate(all="ignore"):
            return op.evaluate(*values, **settings)

    def _depth_for(self, op: Op, args: tuple[Atom, ...], params: dict[str, Any]) -> int:
        depth = self.depth
        if self.hoists and self.scopes[depth].is_loop and not can_fault(op, args, params):
            needs = max((var.depth for var in vars_in((args, tuple(params.values())))), default=0)
            while depth > needs and self.scopes[depth].is_loop:
                depth -= 1
        return depth

    def coerce(self, atom: Atom, kind: Type) -> Atom:
        have = type_of(atom)
        if have.dtype != kind.dtype or (have.weak and not kind.weak):
            if type(atom) is not Var:
                atom = kind.dtype.type(atom)
            else:
                atom = self.emit(shaping.convert, (atom,), {"dtype": kind.dtype})
        if kind.weak and not type_of(atom).weak:
            if type(atom) is not Var:
                atom = atom.item()
            elif kind.dtype.kind in _TO_PYTHON:
                atom = self.emit(_TO_PYTHON[kind.dtype.kind], (atom,))
        if not same_shape(have.shape, kind.shape):
            atom = self.emit(shaping.broadcast, (atom,), {"shape": kind.shape})
        return atom

    def zeros(self, kind: Type) -> Atom:
        return self.coerce(kind.dtype.type(0), kind)

    def _affine_form(self, op: Op, args: tuple[Atom, ...], kind: Type) -> Affine | None:
        if kind.dtype != ir.INT or kind.shape or not all(map(is_integer, args)):
            return None
        function, a, b = base_op(op), affine_of(args[0]), affine_of(args[-1])
        if function in (np.add, np.subtract):
            return combined(a, b, 1 if function is np.add else -1)
        if function is np.negative:
            return combined({}, a, -1)
        if function is int or op is shaping.convert:
            return a
        if function is np.multiply:
            for form, scale in ((a, constant_of(b)), (b, constant_of(a))):
                if scale is not None:
                    return combined({}, form, scale)
        return None

    @staticmethod
    def _note_bounds(out: Var, op: Op, args: tuple[Atom, ...]) -> None:
        if not (is_integer(out) and all(map(is_integer, args))):
            return
        function, a, b = base_op(op), args[0], args[-1]
        natural = 0 if at_most(0, a) and at_most(0, b) else None
        if function is np.maximum:
            out.bounds = (b, None)
        elif function is np.minimum:
            out.bounds = (natural, b)
        elif function is np.remainder and type(b) is int and b > 0:
            out.bounds = (0, b - 1)
        elif function is np.floor_divide:
            out.bounds = (natural, a if natural == 0 else None)
        elif function is np.multiply and out.weak:  # NumPy's own integers wrap around
            out.bounds = (natural, None)

    def affine(self, a: Atom, b: Atom, scale: int = 1) -> Atom:
        """`a + scale * b`."""
        if abs(scale) != 1:
            b = self.emit(OPERATORS["mul"], (abs(scale), b))
        return self.emit(OPERATORS["add" if scale > 0 else "sub"], (a, b))

    def extent(self, atom: Atom) -> Atom:
        """An integer as Python's own, which is the form that extents and indices have."""
        return self.coerce(atom, ir.PYTHON_INT) if type(atom) is Var else operator.index(atom)

    def clamp(self, atom: Atom, low: Atom, high: Atom | None = None) -> Atom:
        atom = self.emit(UFUNC_OPS[np.maximum], (atom, low))
        return self.extent(atom if high is None else self.emit(UFUNC_OPS[np.minimum], (atom, high)))

    def check(self, condition: Atom, reason: str) -> None:
        if (type(condition) is Var or not condition) and self.shared(key := (ir.CHECK, condition)) is None:
            self.scopes[-1].shared[key] = True
            self.append(ir.CHECK, (condition,), {"reason": reason})

    def _agree(self, a: Atom, b: Atom) -> Atom:
        self.agreements += 1
        self.check(self.emit(OPERATORS["eq"], (a, b)), "the extents of two arrays differ")
        return b if type(b) is int else a

    def cell(self, kind: Type, name: str | None = None, depth: int | None = None) -> Var:
        (cell,) = self.append(ir.CELL, kinds=[kind], depth=depth)
        cell.name = name
        return cell

    @contextmanager
    def keeping_faults(self, level: int) -> Iterator[None]:
        before, self.keeps_faults = self.keeps_faults, level
        try:
            yield
        finally:
            self.keeps_faults = before

    @contextmanager
    def at_depth(self, depth: int) -> Iterator[None]:
        """Emit into an enclosing block, just before the loop or branch that is being built."""
        inner, self.scopes = self.scopes[depth + 1 :], self.scopes[: depth + 1]
        try:
            yield
        finally:
            self.scopes += inner

    def contents(self, cell: Var) -> dict[Any, Atom]:
        for scope in reversed(self.scopes):
            if cell in scope.contents:
                return scope.contents[cell]
            if scope.is_loop and (scope.may_write is None or cell in scope.may_write):
                break
        return {}

    def load(self, cell: Var, index: Index = WHOLE) -> Atom:
        index = WHOLE if peepholes.is_whole(cell.shape, index) else index
        known = self.contents(cell)
        if (key := _key(index)) in known:
            return known[key]
        if WHOLE in known and getattr(getattr(known[WHOLE], "instr", None), "op", None) is not ir.LOAD:
            return self.emit(getitem, (known[WHOLE],), {"index": index})
        kind = Type(self.typer.indexed(cell.shape, index), cell.dtype, cell.weak)
        (out,) = self.append(ir.LOAD, (cell,), {"index": index}, [kind])
        out.bounds = cell.bounds
        self.scopes[-1].contents[cell] = {**known, key: out}
        return out

    def store(self, cell: Var, value: Atom, index: Index = WHOLE, accumulate: bool = False) -> None:
        index = WHOLE if peepholes.is_whole(cell.shape, index) else index
        kind = Type(self.typer.indexed(cell.shape, index), cell.dtype, cell.weak)
        known, key = self.contents(cell), _key(index)
        if index and (instr := peepholes.made_by(value, shaping.broadcast)):
            value = instr.args[0]
        self.typer.fits(type_of(value).shape, kind.shape)
        if accumulate and type(value) is not Var and value == 0:
            return
        if accumulate and not index and key in known:
            value, accumulate = self.emit(OPERATORS["add"], (known[key], value)), False
        exact = self.coerce(value, kind) if not index or not kind.shape else None
        value = self.coerce(value, kind._replace(shape=type_of(value).shape)) if exact is None else exact
        if not accumulate and key in known and _key(known[key]) == _key(value):
            return
        self.append(ir.ADD if accumulate else ir.STORE, (cell, value), {"index": index})
        self.scopes[-1].contents[cell] = {} if accumulate or exact is None else {key: exact}
        self.scopes[-1].written.add(cell)

    def open(self) -> Scope:
        self.scopes.append(Scope())
        return self.scopes[-1]

    def open_loop(self, start: Atom, stop: Atom | None, step: int, may_write: set[Var] | None = None) -> Var:
        index = Var(ir.PYTHON_INT)
        last = None if stop is None else self.affine(stop, -1 if step > 0 else 1)
        index.bounds, index.depth = (start, last) if step > 0 else (last, start), self.depth + 1
        self.scopes.append(Scope(True, may_write, index=index, first=start))
        return index

    def close(self) -> Scope:
        """Leave the innermost block. It is dropped unless it is passed to `loop` or `branch`."""
        return self.scopes.pop()

    def _nest(self, instr: Instr, scopes: Sequence[Scope]) -> None:
        here = self.scopes[-1]
        here.body.append(instr)
        for cell in set().union(*(scope.written for scope in scopes)):
            here.contents[cell] = {}
            here.written.add(cell)

    def loop(
        self, body: Scope, stop: Atom | None, step: int, running: Var | None = None, backwards: bool = False
    ) -> None:
        assert body.index is not None
        args = (body.first, stop, *([] if running is None else [running]))
        params = {"step": step, "backwards": backwards}
        self._nest(Instr(ir.LOOP, args, params, (body.index,), (body.body,), self.site), [body])

    def branch(self, condition: Var, then: Scope, otherwise: Scope) -> None:
        self._nest(Instr(ir.IF, (condition,), NO_PARAMS, (), (then.body, otherwise.body), self.site), [then, otherwise])
