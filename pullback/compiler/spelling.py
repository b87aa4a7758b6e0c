"""How one operation is written in Python."""

from __future__ import annotations

import inspect
import math
import operator
import sys
from collections.abc import Callable, Sequence
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..rules import reductions, shaping
from ..rules.indexing import getitem
from ..rules.op import Op
from ..rules.products import matmul
from ..values.trees import structure_of
from . import ir
from .calls import Call, DifferentialCall, PullbackCall, filled
from .integers import affine_of, combined, constant_of, difference, equal
from .ir import Atom, Index, Instr, Span, Var, span, type_of
from .quoting import quoted
from .typing_ import REDUCTIONS


class Text(NamedTuple):
    code: str
    binding: int = 20  # Python's precedence; 20 is an atom
    is_matrix_product: bool = False

    def within(self, binding: int) -> str:
        return self.code if self.binding >= binding else f"({self.code})"


_BINARY: dict[Any, tuple[str, int]] = {
    np.add: ("+", 11),
    np.subtract: ("-", 11),
    np.multiply: ("*", 12),
    np.divide: ("/", 12),
}
_BINARY |= {np.floor_divide: ("//", 12), np.remainder: ("%", 12), np.power: ("**", 14), np.matmul: ("@", 12)}
_BINARY |= {np.less: ("<", 6), np.less_equal: ("<=", 6), np.greater: (">", 6), np.greater_equal: (">=", 6)}
_BINARY |= {np.equal: ("==", 6), np.not_equal: ("!=", 6), np.left_shift: ("<<", 10), np.right_shift: (">>", 10)}
_BINARY |= {np.bitwise_and: ("&", 9), np.bitwise_xor: ("^", 8), np.bitwise_or: ("|", 7)}
_UNARY = {np.negative: "-", np.positive: "+", np.invert: "~"}


def _unit_axes(before: tuple[Atom, ...], after: tuple[Atom, ...]) -> str | None:
    """The index that gives an array of shape `before` the shape `after`, if only axes of length 1 differ."""
    old, new, items = list(before), list(after), []
    while old or new:
        item = ":" if old[:1] == new[:1] else "0" if old[:1] == [1] else "None" if new[:1] == [1] else None
        if item is None:
            return None
        old, new = old[item != "None" :], new[item != "0" :]
        items.append(item)
    return ", ".join(items) if before else None


def _has_any_layout(item: Any) -> bool:
    if type(item) is not Var or not item.shape or item.instr is not None and item.instr.op is ir.NONZERO:
        return False
    return item.const is None or not item.const.flags.c_contiguous


class Speller:
    """Writes operations, and collects the imports, helpers and objects that the text needs."""

    def __init__(
        self, atom: Callable[[Atom], Text], fresh: Callable[[str], str], is_traceable: bool, is_standalone: bool
    ) -> None:
        self.atom, self.fresh = atom, fresh
        self.is_traceable, self.is_standalone = is_traceable, is_standalone
        self.imports = {"import numpy as np"}
        self.helpers: dict[Any, tuple[str, str]] = {}  # function -> name, source
        self.objects: dict[str, Any] = {}  # what has no text, by the name that stands for it

    def name_for(self, thing: Any, hint: str) -> str:
        name = next((name for name, held in self.objects.items() if held is thing), None) or self.fresh(hint)
        self.objects[name] = thing
        return name

    def function(self, function: Any) -> str:
        name = getattr(function, "__name__", "")
        if function is operator.abs:
            return "abs"
        homes = [getattr(function, "__module__", None) or "", "numpy", "scipy.special"]
        for home in (".".join(part for part in home.split(".") if part[:1] != "_") for home in homes):
            while home.partition(".")[0] in ("numpy", "scipy", "math", "cmath", "builtins"):
                if getattr(sys.modules.get(home), name, None) is function:
                    if home.partition(".")[0] not in ("numpy", "builtins"):
                        self.imports.add(f"import {home}")
                    return name if home == "builtins" else f"{home}.{name}".replace("numpy", "np", 1)
                home = home.rpartition(".")[0]
        if type(function) is Op and self.is_standalone:
            return self.function(function.evaluate)
        if self.is_standalone and type(function) is FunctionType and name.isidentifier():
            if function not in self.helpers:
                self.helpers[function] = (own := self.fresh(name.lstrip("_"))), ""  # it may call itself
                self.helpers[function] = own, quoted(function, own, self._outer)
            return self.helpers[function][0]
        return self.name_for(function, name if name.isidentifier() else "function")

    def _outer(self, name: str, thing: Any) -> str:
        """What a helper calls something from outside itself."""
        if isinstance(thing, ModuleType) and thing.__name__.partition(".")[0] != "pullback":
            if thing is not np:
                self.imports.add(f"import {thing.__name__}")
            return "np" if thing is np else thing.__name__
        if callable(thing):
            return self.function(thing)
        if (key := (name, id(thing))) not in self.helpers:
            self.helpers[key] = (own := self.fresh(name)), f"{own} = {self.literal(thing)}\n"
        return self.helpers[key][0]

    def _array(self, value: np.ndarray[Any, Any]) -> str:
        dtype = "" if value.dtype == float else f", dtype={self.literal(value.dtype)}"
        if value.size > 1 and value.dtype.kind in "fib":
            n, bits = len(value), value.tobytes()
            if bits == np.full_like(value, first := value.flat[0]).tobytes():
                return f"np.full({self.literal(value.shape)}, {self.literal(first.item())}{dtype})"
            if value.dtype == ir.INT and value.ndim == 1 and bits == np.arange(n).tobytes():
                return f"np.arange({n})"
            for pattern in (np.eye, np.tri) if value.shape == (n, n) else ():
                if bits == pattern(n, dtype=value.dtype).tobytes():
                    return f"np.{pattern.__name__}({n}{dtype})"
        dtype = "" if value.dtype in (ir.INT, bool) and value.size else dtype
        return f"np.array({self.literal(value.tolist())}{dtype})" + ("" if value.size else f".reshape{value.shape}")

    def literal(self, value: Any) -> str:
        if type(value) is Var:
            return self.atom(value).code
        if isinstance(value, np.longdouble):  # it has no counterpart in Python
            return f"np.longdouble('{value!s}')"
        if isinstance(value, np.clongdouble):
            return f"({self.literal(value.real)} + 1j * {self.literal(value.imag)})"
        if isinstance(value, np.generic):
            return f"np.{type(value).__name__}({self.literal(value.item())})".replace("np.bool(", "np.bool_(")
        if type(value) is float and not math.isfinite(value):
            return "np.nan" if value != value else "np.inf" if value > 0 else "-np.inf"
        if type(value) is complex:
            return f"complex({self.literal(value.real)}, {self.literal(value.imag)})"
        if type(value) is tuple:
            return f"({', '.join(map(self.literal, value))}{',' * (len(value) == 1)})"
        if type(value) is list:
            return f"[{', '.join(map(self.literal, value))}]"
        if type(value) is np.ndarray:
            return self._array(value)
        if type(value) is dict and self.is_standalone:
            return "{" + ", ".join(f"{self.literal(k)}: {self.literal(part)}" for k, part in value.items()) + "}"
        if type(value) is slice:
            return f"slice{self.literal((value.start, value.stop, value.step))}"
        if isinstance(value, np.dtype):
            return {"float64": "float", "bool": "bool"}.get(value.name, f"np.{value.name}")
        if value is None or value is ... or type(value) in (bool, int, float, str):
            return repr(value)
        return self.function(value) if callable(value) else self.name_for(value, "constant")

    def index(self, shape: tuple[Atom, ...], index: Index, in_c_order: bool = False) -> str:
        """A store asks for C order: NumPy follows the layout, and the pullback credits the last write in C order."""
        extents = iter(shape)
        items = ["None" if item is None else self._item(item, next(extents)) for item in index]
        if in_c_order:
            items = [f"np.ascontiguousarray({text})" if _has_any_layout(x) else text for x, text in zip(index, items)]
        while len(items) > 1 and items[-1] == ":":
            items.pop()
        return ", ".join(items)

    def _item(self, item: Any, extent: Atom) -> str:
        if type(item) is not Span:
            return self.literal(item)
        start, count, step = item
        if equal(count, 0):
            return ":0"
        if step < 0:
            if step == -1 and equal(count, extent):
                return "::-1"
            if type(start) is int and type(count) is int:
                return f"{start}:{'' if (stop := span(start, count, step).stop) is None else stop}:{step}"
            return f"{self.function(span)}({self.literal(start)}, {self.literal(count)}, {step})"
        first = "" if equal(start, 0) else self.literal(start)
        end = combined(affine_of(start), affine_of(count), step)
        short = constant_of(combined(affine_of(extent), end, -1))
        is_far = type(extent) is not int or extent > 4 * (short or 0)  # else the user is likelier to have counted up
        if short is not None and (
            short <= 0 or short < 4 and is_far and constant_of(difference(count, short)) not in range(-4, 2)
        ):
            last = "" if short <= 0 else str(-short)
        elif type(start) is int and type(count) is int:
            last = str(start + count * step)
        else:
            last = f"{self.literal(start)} + " * bool(first) + f"{step} * " * (step != 1) + self.atom(count).within(12)
        return f"{first}:{last}" + f":{step}" * (step != 1)

    def operation(self, instr: Instr) -> Text:
        op, args, params = instr.op, instr.args, instr.settings
        function, kind = ir.base_op(op), type_of(instr.outs[0])
        is_infix = op is matmul or op.spells is not None and op.evaluate.__module__ == "_operator"
        is_infix = is_infix or (op.spells is None and any(type(x) is Var and not x.weak for x in args))
        if (
            is_infix
            and (function in _BINARY or function in _UNARY)
            and (function is not np.invert or kind.shape or kind.dtype != bool)
        ):
            return self._infix(function, args)
        if function is np.where and op.spells is not None:
            condition, a, b = (self.atom(x).within(3) for x in args)
            return Text(f"{a} if {condition} else {b}", 2)
        if function is np.where and not kind.shape:  # a number, so that += cannot change it under another name
            return Text(f"{self._call(function, args, {}).code}[()]")
        if self.is_standalone and op.form == "closure" and (text := self._primitive(instr)):
            return text
        if function is np.invert and kind.dtype == bool and not kind.shape:
            return Text(f"not {self.atom(args[0]).within(5)}", 5)
        if op is ir.CONSTANT and params["value"].size > 64 and not self.is_standalone:  # its text is slow to evaluate
            return Text(f"{self.name_for(params['value'], 'constant')}.copy()")
        if op is ir.CONSTANT:
            return Text(self.literal(params["value"]))
        if op is ir.ALIAS:
            return self.atom(args[0])
        if op is ir.NONZERO:
            return Text(f"np.count_nonzero({(mask := self.literal(args[0]))}), *np.nonzero({mask})", 0)
        if op is ir.EXTENT_IS:
            return Text(f"np.shape({self.literal(args[0])}) == {self.literal(params['shape'])}", 6)
        if op is getitem:
            whole = self.atom(args[0]).within(20) if args[0].shape else f"np.asarray({self.literal(args[0])})"
            return Text(f"{whole}[{self.index(args[0].shape, params['index'])}]")
        if op is shaping.permute and params["axes"] == (1, 0):
            return Text(f"{self.atom(args[0]).within(20)}.T")
        if op is shaping.reshape and self.is_standalone and (index := _unit_axes(type_of(args[0]).shape, kind.shape)):
            return Text(f"{self.atom(args[0]).within(20)}[{index}]")
        if op is shaping.reshape:
            return Text(
                f"np.reshape({self.literal(args[0])}, {self.literal(params['shape'])})" + "[()]" * (not kind.shape)
            )
        if op is shaping.convert:
            if kind.shape:
                return Text(f"{self.atom(args[0]).within(20)}.astype({self.literal(kind.dtype)})")
            return Text(f"np.{kind.dtype.type.__name__}({self.literal(args[0])})")
        if op is shaping.broadcast:
            return self._filled(args[0], kind)
        if op in (shaping.join, shaping.pile):
            name = "concatenate" if op is shaping.join else "stack" if params["axis"] else "array"
            return Text(f"np.{name}({self.literal([*args])}" + f", axis={params['axis']}" * bool(params["axis"]) + ")")
        if op in REDUCTIONS or op is reductions.running_total:
            params = self._reduction_keywords(args[0], **params)
        elif self.is_traceable:
            return self._call(op, args, params, op.name)
        if type(op.evaluate) is Call and self._is_as_returned(op.evaluate.example):
            call = op.evaluate
            return self._call(call.function, filled(call.args, args), filled(call.kwargs, args))
        return self._call(op.evaluate, args, params, op.name)

    def _is_as_returned(self, result: Any) -> bool:
        """Whether a library call's result needs no taking apart beyond the unpacking of a tuple."""
        parts = result if self.is_standalone and isinstance(result, tuple) else [result]
        return (
            all(structure_of(part, "biufc").kind == "leaf" for part in parts) or structure_of(result).kind == "constant"
        )

    def _primitive(self, instr: Instr) -> Text | None:
        """A user's rule on plain arguments is called as it is written."""
        if type(call := instr.op.evaluate) is DifferentialCall:
            args, tangents = call.parted(instr.args)
            return Text(f"{self._call(call.rule, args, {}).code}[1]({', '.join(map(self.literal, tangents))})")
        if type(call) is PullbackCall:
            return Text(f"{self.literal(instr.args[0])}({', '.join(map(self.literal, instr.args[1:]))})")
        rule = getattr(getattr(instr.op.evaluate, "__self__", None), "plain_rule", None)
        is_real = all(type_of(x).dtype.kind != "c" for x in instr.args + instr.outs)  # or it would need conjugates
        return None if rule is None or not is_real else self._call(rule, instr.args, {})

    def _call(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any], hint: str = "") -> Text:
        keywords = [f"{name}={self.literal(value)}" for name, value in kwargs.items()]
        is_double = all(type_of(x).dtype in (float, bool) for x in args if type(x) is Var)
        is_double = is_double and (isinstance(function, np.ufunc) or function is np.where)
        spell = lambda x: self.literal(x.item() if is_double and type(x) is np.float64 else x)
        is_named = type(function) is not Call and not inspect.ismethod(function)
        name = self.function(function) if is_named else self.name_for(function, hint.rpartition(".")[2])
        return Text(f"{name}({', '.join([*map(spell, args), *keywords])})")

    def _infix(self, function: Any, args: tuple[Atom, ...]) -> Text:
        if function in _UNARY:
            return Text(_UNARY[function] + self.atom(args[0]).within(13), 13)
        symbol, binding = _BINARY[function]
        a, b = (self._operand(x, other) for x, other in (args, args[::-1]))
        mixes = binding == a.binding == 12 and a.is_matrix_product != (symbol == "@")  # parentheses help the reader
        left, right = binding + (symbol == "**" or binding == 6 or mixes), binding + (1 if symbol != "**" else -1)
        return Text(f"{a.within(left)} {symbol} {b.within(right)}", binding, symbol == "@")

    def _operand(self, atom: Atom, other: Atom) -> Text:
        """A NumPy number is written bare where the other operand already fixes the dtype."""
        is_bare = isinstance(atom, np.generic) and type(other) is Var and not other.weak and other.dtype == atom.dtype
        return self.atom(atom.item() if is_bare else atom)

    def _filled(self, value: Atom, kind: ir.Type) -> Text:
        shape = self.literal(kind.shape[0] if len(kind.shape) == 1 else kind.shape)
        if type(value) is not Var and value in (0, 1):
            dtype = "" if kind.dtype == float else f", {self.literal(kind.dtype)}"
            return Text(f"np.{'ones' if value else 'zeros'}({shape}{dtype})")
        if type_of(value).shape:
            return Text(f"np.broadcast_to({self.literal(value)}, {shape})")
        return Text(f"np.full({shape}, {self.literal(value.item() if type(value) is np.float64 else value)})")

    @staticmethod
    def _reduction_keywords(x: Atom, axis: Any, keepdims: bool = False) -> dict[str, Any]:
        axes = axis if isinstance(axis, tuple) else (axis,)
        keywords: dict[str, Any] = (
            {} if len(axes) == len(type_of(x).shape) else {"axis": axes[0] if len(axes) == 1 else axes}
        )
        return keywords | ({"keepdims": True} if keepdims else {})
