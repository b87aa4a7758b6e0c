"""Evaluating expressions."""

from __future__ import annotations

import ast
import builtins
import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...rules.scalars import to_bool
from ...syntax.loader import mangled
from ...syntax.rewrite import OPERATOR_NAMES
from ..ir import CannotStage, Var
from ..peepholes import PLUS_ZERO
from ..staged import Staged, StagedArray
from .branches import branch
from .effects import Deferred
from .functions import Frame, Function, FunctionDefinition, Generator
from .heap import MISSING, Place, Variables
from .objects import Objects, is_staged
from .outsiders import Outsider

_COMPARISONS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}
_UNARY = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}
_CONVERSIONS: dict[int, Callable[[Any], Any]] = {-1: lambda x: x, ord("s"): str, ord("r"): repr, ord("a"): ascii}
_TAKE_ALL = (list, tuple, sorted, min, max, np.fromiter, math.fsum, math.prod)  # these run through a generator at once


def negation(truth: Any) -> Any:
    return truth == 0 if isinstance(truth, Staged) else not truth


class Expressions(Objects):
    def value(self, node: ast.expr, frame: Frame) -> Any:
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise CannotStage(f"A {type(node).__name__} expression cannot be compiled.")
        return method(node, frame)

    def each(self, node: Any, iterable: Any, frame: Frame, body: Callable[[Any], None]) -> None:
        raise NotImplementedError

    def assign(self, target: ast.expr, value: Any, frame: Frame) -> None:
        raise NotImplementedError

    def name_after(self, value: Any, name: str) -> None:
        if type(value) is StagedArray:
            value._name = value._name or name
        if isinstance(value, Staged):
            atom = (value._cell or value._atom) if type(value) is StagedArray else value._read()
            if type(atom) is Var and (atom.name is None or atom.instr is None and atom.name == "n"):
                atom.name = name

    def _Constant(self, node: ast.Constant, frame: Frame) -> Any:
        return node.value

    def _Name(self, node: ast.Name, frame: Frame) -> Any:
        holder, key = frame.holder_of(node.id)
        found = self.read(holder, key)
        if found is MISSING and holder is frame.home.globals:
            found = getattr(builtins, node.id, MISSING)
        if found is MISSING:
            loops = [region for region in self.heap.regions if region.is_loop]
            raise CannotStage(f"{node.id!r} is read before it is set.", loops[-1].node if loops else None)
        found = self.current(found)
        if type(holder) is not Variables:
            self.name_after(found, node.id)
        return found

    def _Yield(self, node: ast.Yield, frame: Frame) -> None:
        assert frame.receive is not None
        frame.receive(node.value and self.value(node.value, frame))

    def _YieldFrom(self, node: ast.YieldFrom, frame: Frame) -> None:
        assert frame.receive is not None
        self.each(node, self.value(node.value, frame), Frame(node, frame.home, frame), frame.receive)

    def collected(self, value: Any) -> Any:
        """For a consumer that takes every item at once: a generator's items as a list."""
        value = self.call(method) if (method := self.special(value, "__iter__")) else value
        if type(value) is not Generator:
            return value
        items: list[Any] = self.heap.born([])
        self.heap.require_young(value, "A generator is advanced")
        value.feed(lambda item: self.call(self.attribute(self.current(items), "append"), [item]))
        return self.current(items)

    def unpacked(self, value: Any, is_starred: list[bool]) -> list[Any]:
        """The items of `value`, with those for a starred target gathered in a list."""
        items = [*self.iterate(self.collected(value))]
        if any(is_starred) and len(items) >= len(is_starred) - 1:
            star = is_starred.index(True)
            end = len(items) - (len(is_starred) - star - 1)
            items[star:end] = [self.heap.born(items[star:end])]
        return items

    def _NamedExpr(self, node: ast.NamedExpr, frame: Frame) -> Any:
        self.assign(node.target, value := self.value(node.value, frame), frame)
        return value

    def _Attribute(self, node: ast.Attribute, frame: Frame) -> Any:
        return self.attribute(self.value(node.value, frame), mangled(node.attr, frame.home.owner))

    def _Subscript(self, node: ast.Subscript, frame: Frame) -> Any:
        return self.item(self.value(node.value, frame), self.value(node.slice, frame))

    def _Slice(self, node: ast.Slice, frame: Frame) -> Any:
        return slice(*(part and self.value(part, frame) for part in (node.lower, node.upper, node.step)))

    def _items(self, nodes: list[ast.expr], frame: Frame) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            items += (
                self.iterate(self.collected(self.value(node.value, frame)))
                if isinstance(node, ast.Starred)
                else [self.value(node, frame)]
            )
        return items

    def _Tuple(self, node: ast.Tuple, frame: Frame) -> Any:
        return tuple(self._items(node.elts, frame))

    def _List(self, node: ast.List, frame: Frame) -> Any:
        return self.heap.born(self._items(node.elts, frame))

    def _Set(self, node: ast.Set, frame: Frame) -> Any:
        return self.heap.born(set(self.known(self._items(node.elts, frame))))

    def _Dict(self, node: ast.Dict, frame: Frame) -> Any:
        made: dict[Any, Any] = self.heap.born({})
        for key, value in zip(node.keys, node.values):
            if key is None:
                made.update(self.value(value, frame))
            else:
                self.set_item(made, self.value(key, frame), self.value(value, frame))
        return made

    def _BinOp(self, node: ast.BinOp, frame: Frame) -> Any:
        chain = [node]  # a loop, as a generated sum may have more terms than the stack has room
        while type(left := chain[-1].left) is ast.BinOp:
            chain.append(left)
        total = self.value(left, frame)
        for link in reversed(chain):
            name, right = OPERATOR_NAMES[type(link.op)], self.value(link.right, frame)
            adds_zero = name == "add" and type(link.right) is ast.Constant and right == 0
            is_signed = adds_zero and isinstance(total, Staged) and total.dtype.kind in "fc"
            total = PLUS_ZERO(total, right) if is_signed else self.binary(name, total, right)
        return total

    def _UnaryOp(self, node: ast.UnaryOp, frame: Frame) -> Any:
        if isinstance(node.op, ast.Not):
            return to_bool(self.condition(node, frame))
        value, name = self.value(node.operand, frame), _UNARY[type(node.op)]
        method = self.special(value, f"__{name}__")
        return self.call(method) if method else self.adopted(getattr(operator, name)(value))

    def condition(self, node: ast.expr, frame: Frame) -> Any:
        """The truth of an expression. Unlike its value, this has one type on every path."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return negation(self.condition(node.operand, frame))
        if isinstance(node, ast.BoolOp):
            return self._BoolOp(node, frame, self.condition)
        return self.truth(self.value(node, frame))

    def _BoolOp(self, node: ast.BoolOp, frame: Frame, evaluate: Any = None, at: int = 0) -> Any:
        first = (evaluate or self.value)(node.values[at], frame)
        if at == len(node.values) - 1:
            return first
        arms = [lambda: self._BoolOp(node, frame, evaluate, at + 1), lambda: first]
        return branch(self.context, node, self.truth(first), *(arms if isinstance(node.op, ast.And) else arms[::-1]))

    def _IfExp(self, node: ast.IfExp, frame: Frame) -> Any:
        arms = (functools.partial(self.value, arm, frame) for arm in (node.body, node.orelse))
        return branch(self.context, node, self.condition(node.test, frame), *arms)

    def _Compare(self, node: ast.Compare, frame: Frame, left: Any = MISSING, at: int = 0) -> Any:
        left = self.value(node.left, frame) if left is MISSING else left
        right = self.value(node.comparators[at], frame)
        result = self.compared(node.ops[at], left, right)
        if at == len(node.ops) - 1:
            return result
        return branch(
            self.context, node, self.truth(result), lambda: self._Compare(node, frame, right, at + 1), lambda: result
        )

    def compared(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            if (
                isinstance(left, Staged | Outsider)
                and isinstance(right, Staged | Outsider | bool)
                and left is not right
            ):
                raise CannotStage("The identity of two run-time values is compared.")
            if type(left) is type(right) and left is not right:
                self.heap.require_identities(left, right)
            names = [self.outside.origins.get(id(value)) for value in (left, right)]
            if all(names) and left is not right:
                self.outside.require(f"{names[0]} is not {names[1]}")
            return (left is right) == isinstance(op, ast.Is)
        self.heap.require_identities(left, *(right if type(right) in (list, tuple) else [right]), by_equality=True)
        if not isinstance(op, ast.In | ast.NotIn):
            return self.binary(_COMPARISONS[type(op)], left, right)
        if method := self.special(right, "__contains__"):
            found = self.truth(self.call(method, [left]))
        elif isinstance(right, Staged):
            found = np.any(right == left)
        elif isinstance(left, Staged) and isinstance(right, list | tuple | set | frozenset):
            found = functools.reduce(operator.or_, (self.truth(left == item) for item in right), False)
        else:
            found = (left.now() if type(left) is Deferred else left) in right
        return to_bool(found if isinstance(op, ast.In) else negation(found))

    def _JoinedStr(self, node: ast.JoinedStr, frame: Frame) -> Any:
        parts = [self.value(part, frame) for part in node.values]
        return Deferred(lambda *parts: "".join(parts), *parts) if is_staged(parts) else "".join(parts)

    def _FormattedValue(self, node: ast.FormattedValue, frame: Frame) -> Any:
        value, spec = self.value(node.value, frame), self.value(node.format_spec, frame) if node.format_spec else ""
        text = self.effects.text(lambda value, spec: format(_CONVERSIONS[node.conversion](value), spec), value, spec)
        return text.now() if isinstance(value, str | int | float | None) and not is_staged((value, spec)) else text

    def function(self, node: Any, frame: Frame) -> Function:
        made = Function(self, getattr(node, "name", "<lambda>"))
        defaults = tuple(self._items(node.args.defaults, frame))
        keywords = {
            arg.arg: self.value(default, frame)
            for arg, default in zip(node.args.kwonlyargs, node.args.kw_defaults)
            if default
        }
        made.definition = FunctionDefinition(node, frame.home, frame, defaults, keywords)
        return self.heap.born(made)  # type: ignore[no-any-return]

    _Lambda = function

    def _Call(self, node: ast.Call, frame: Frame) -> Any:
        function = self.value(node.func, frame)
        if function is super and not node.args:
            first = frame.node.args.args[0].arg  # type: ignore[attr-defined]
            return super(self.read(*frame.holder_of("__class__")), frame.values[first])
        if node.args and isinstance(first := node.args[0], ast.GeneratorExp | ast.ListComp):
            if function is sum and not node.keywords:
                return self._summed(first, self._items(node.args[1:], frame), frame)
            if any(function is taker for taker in _TAKE_ALL):
                return self.call(
                    function,
                    [self._ListComp(first, frame), *self._items(node.args[1:], frame)],
                    self._keywords(node, frame),
                )
        began, args = self.heap.clock(), self._items(node.args, frame)
        self.heap.call_began = began
        if args and any(function is taker for taker in (sum, *_TAKE_ALL)):
            args[0] = self.collected(args[0])
        return self.call(function, args, self._keywords(node, frame))

    def _keywords(self, node: ast.Call, frame: Frame) -> dict[str, Any]:
        pairs: list[tuple[str, Any]] = []
        for keyword in node.keywords:
            value = self.value(keyword.value, frame)
            pairs += (
                [(keyword.arg, value)] if keyword.arg else [(key, self.current(part)) for key, part in value.items()]
            )
        if len(dict(pairs)) < len(pairs):
            raise TypeError("a keyword argument is given twice")
        return dict(pairs)

    def _comprehend(self, node: Any, frame: Frame, emit: Callable[[Frame], None]) -> None:
        inner = Frame(node, frame.home, frame)
        self.heap.born(inner.values)

        def clause(at: int, passed: int) -> None:
            loop = node.generators[at]
            if passed < len(loop.ifs):
                test = loop.ifs[passed]
                branch(self.context, test, self.condition(test, inner), lambda: clause(at, passed + 1), lambda: None)
            elif at + 1 < len(node.generators):
                start(at + 1, inner)
            else:
                emit(inner)

        def start(at: int, scope: Frame) -> None:
            def body(item: Any) -> None:
                self.assign(node.generators[at].target, item, inner)
                clause(at, 0)

            self.each(node.generators[at], self.value(node.generators[at].iter, scope), inner, body)

        start(0, frame)

    def _ListComp(self, node: Any, frame: Frame) -> Any:
        made: list[Any] = self.heap.born([])

        def emit(inner: Frame) -> None:
            value = self.value(node.elt, inner)
            self.call(self.attribute(self.current(made), "append"), [value])

        self._comprehend(node, frame, emit)
        return self.current(made)

    def _SetComp(self, node: ast.SetComp, frame: Frame) -> Any:
        return self.heap.born(set(self.known([*self._ListComp(node, frame)])))

    def _DictComp(self, node: ast.DictComp, frame: Frame) -> Any:
        made = self.heap.born({})
        self._comprehend(
            node, frame, lambda inner: self.set_item(made, self.value(node.key, inner), self.value(node.value, inner))
        )
        return made

    def _summed(self, node: Any, start: list[Any], frame: Frame) -> Any:
        total = Place(self.heap.born(Variables(total=start[0] if start else 0)), "total")

        def emit(inner: Frame) -> None:
            term = self.value(node.elt, inner)
            self.heap.write(total, self.binary("add", self.current(total.get()), term))

        self._comprehend(node, frame, emit)
        return self.current(total.get())

    def _GeneratorExp(self, node: ast.GeneratorExp, frame: Frame) -> Any:
        inner = Frame(node, frame.home, frame)
        self.heap.born(inner.values)

        def items(at: int, iterable: Any) -> Iterator[Any]:
            loop = node.generators[at]
            for item in self.iterate(iterable):
                self.assign(loop.target, item, inner)
                if all(self.condition(test, inner) for test in loop.ifs):
                    if at + 1 < len(node.generators):
                        yield from items(at + 1, self.value(node.generators[at + 1].iter, inner))
                    else:
                        yield self.value(node.elt, inner)

        return self.heap.born(items(0, self.value(node.generators[0].iter, frame)))
