"""Elementwise operations as LLVM instructions, with NumPy's results."""

import functools
import math
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from ..compiler.ir import Instr, Var, base_op, type_of
from ..rules import shaping
from . import maths
from .llvm.code import BIT, F64, I64, Code, DType, Value, constant, is_supported

ARITHMETIC = {"add": "add", "subtract": "sub", "multiply": "mul"}
_BITWISE = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}
_LOGICAL = {"logical_and": "and", "logical_or": "or", "logical_xor": "xor"}
_COMPARISONS = {"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "equal": "eq"}
_INTRINSICS = {name: name for name in ("sqrt", "fabs", "floor", "ceil", "trunc", "rint", "copysign")}
_INTRINSICS["absolute"] = "fabs"
_C_LIBRARY = {"fmod": "fmod", "nextafter": "nextafter", "gamma": "tgamma"}
_NAMED: tuple[Any, ...] = (float, int, np.where, math.erf, math.erfc, math.lgamma, math.gamma)
_SYNONYMS = {"lgamma": "gammaln"}
# The rules' own functions of an order and a point, which at these orders are functions of the point alone.
_AT_ORDER: dict[Any, str] = {("polygamma", 0): "psi", ("polygamma", 1): "trigamma", ("hurwitz_zeta", 2): "trigamma"}
_CONVERSIONS = frozenset({"float", "int", "convert", "positive", "conjugate"})
_OTHERS = frozenset(
    "not_equal divide negative square reciprocal sign maximum minimum fmax fmin where invert logical_not "
    "isnan isinf isfinite power floor_divide remainder".split()
)
_NATIVE = {*ARITHMETIC, *_BITWISE, *_LOGICAL, *_COMPARISONS, *_INTRINSICS, *_C_LIBRARY, *maths.VECTORISED}
_NATIVE |= _CONVERSIONS | _OTHERS
Arithmetic = Callable[[Code, str, Value, Value], Value]  # `combine`, or one that checks for overflow


def name_of(instr: Instr) -> str:
    """NumPy's name for the operation. `math.remainder`, say, is not NumPy's, and so has none."""
    function = base_op(instr.op)
    is_named = isinstance(function, np.ufunc) or function in _NAMED or type(function) is FunctionType
    name = "convert" if instr.op is shaping.convert else function.__name__ if is_named else ""
    if type(function) is FunctionType and instr.args and isinstance(instr.args[0], int | float | np.number):
        return _AT_ORDER.get((name, instr.args[0]), name)
    return _SYNONYMS.get(name, name)


def is_native(instr: Instr) -> bool:
    if instr.op is not shaping.convert and (instr.op.form != "elementwise" or instr.params):
        return False
    name, dtypes = name_of(instr), [type_of(atom).dtype for atom in (*instr.args, *instr.outs)]
    has_floats = any(dtype.kind == "f" for dtype in dtypes)
    if any(type(x) is int and not -(2**63) <= x < 2**63 for x in instr.args) and not has_floats:
        return False
    if (name in ("fmod", "nextafter") and dtypes[-1] != F64) or (dtypes[-1] == BIT and np.dtype(np.uint64) in dtypes):
        return name == "convert"  # integers are compared as int64
    if name in ("power", "reciprocal") and dtypes[-1].kind != "f":
        return name == "power" and _whole_exponent(instr) is not None
    is_lookalike = type(base_op(instr.op)) is FunctionType and name not in ("convert", *_AT_ORDER.values())
    return name in _NATIVE and not is_lookalike and all(map(is_supported, dtypes))


def _whole_exponent(instr: Instr) -> int | None:
    exponent = instr.args[1]
    return int(exponent) if type(exponent) is not Var and abs(exponent) <= 32 and exponent == int(exponent) else None


def cost_of(instr: Instr) -> int:
    """Roughly, in additions."""
    name = name_of(instr)
    if name == "power":
        exponent = _whole_exponent(instr)
        return maths.VECTORISED["pow"].cost if exponent is None else abs(exponent).bit_length() - 1 + 6 * (exponent < 0)
    if name in _C_LIBRARY or name in maths.VECTORISED:
        return 100 if name in _C_LIBRARY else maths.VECTORISED[name].cost
    return 6 if name in ("divide", "sqrt", "reciprocal", "floor_divide", "remainder") else 1


def converted(code: Code, a: Value, dtype: DType) -> Value:
    have, want = a.dtype, dtype
    if have == want or (have.kind in "iu" and want.kind in "iu" and have.itemsize == want.itemsize):
        return a._replace(dtype=want)
    if want.kind == "b":
        return code.binary("fcmp une" if have.kind == "f" else "icmp ne", a, 0)
    if want.kind == "f":
        widen = "fpext" if want.itemsize > have.itemsize else "fptrunc"
        return code.recast({"f": widen, "i": "sitofp"}.get(have.kind, "uitofp"), a, want)
    if have.kind == "f":
        whole = code.recast("fptosi", a, I64)
        if want == np.uint64:
            whole = code.select(code.binary("fcmp oge", a, 2.0**63), code.recast("fptoui", a, I64), whole)
        return converted(code, code.like(whole, f"freeze {whole}"), want)  # out of range, it is some integer
    if have.kind != "b" and have.itemsize > want.itemsize:
        return code.recast("trunc", a, want)
    return code.recast("sext" if have.kind == "i" else "zext", a, want)


def operand_dtypes(instr: Instr) -> list[DType]:
    """The types to which the operands are converted first."""
    name, types, result = name_of(instr), [*map(type_of, instr.args)], instr.outs[0].dtype
    if name == "where":
        return [BIT, result, result]
    if name in _CONVERSIONS or name in ("isnan", "isinf", "isfinite"):
        return [types[0].dtype]
    if name in _COMPARISONS or name == "not_equal":
        common = np.result_type(*(t.dtype.type(0).item() if t.weak else t.dtype for t in types))
        return [I64 if common.kind in "iub" else common] * 2
    return [result] * len(types)


def combine(code: Code, name: str, a: Value, b: Value) -> Value:
    """The binary operations that also reduce."""
    kind = a.dtype.kind
    if kind == "b":
        return code.binary("or" if name in ("add", "maximum", "fmax") else "and", a, b)
    if name in ARITHMETIC:
        return code.binary("f" * (kind == "f") + ARITHMETIC[name], a, b)
    is_max = "max" in name
    if kind != "f":
        return code.intrinsic(("u" if kind == "u" else "s") + ("max" if is_max else "min"), a, b)
    chosen = code.select(code.binary("fcmp ogt" if is_max else "fcmp olt", a, b), a, b)
    loses_to_nan = a if name in ("maximum", "minimum") else b
    return code.select(code.binary("fcmp uno", loses_to_nan, loses_to_nan), a, chosen)


def _power(code: Code, x: Value, exponent: int, multiply: Callable[[Value, Value], Value]) -> Value:
    if exponent < 0:
        return code.binary("fdiv", constant(1, x.dtype, x.lanes), _power(code, x, -exponent, multiply))
    if exponent < 2:
        return x if exponent else constant(1, x.dtype, x.lanes)
    half = _power(code, x, exponent // 2, multiply)
    return multiply(multiply(half, half), x) if exponent % 2 else multiply(half, half)


def _floored(code: Code, name: str, a: Value, b: Value) -> Value:
    """Python's `//` and `%`, whose remainder has the divisor's sign."""
    is_float, is_signed = a.dtype.kind == "f", a.dtype.kind != "u"
    less, unequal = ("fcmp olt", "fcmp one") if is_float else ("icmp slt", "icmp ne")
    if is_float:
        rest = code.binary("frem", a, b)
        quotient = code.intrinsic("rint", code.binary("fdiv", code.binary("fsub", a, rest), b))
        ratio = code.binary("fdiv", a, b)
        quotient = code.select(code.binary("fcmp oeq", b, 0), ratio, code.intrinsic("copysign", quotient, ratio))
    else:  # dividing by 0, or the least integer by -1, would trap
        is_zero, is_minus_one = code.binary("icmp eq", b, 0), code.binary("icmp eq", b, -1 if is_signed else 0)
        divisor = code.select(code.binary("or", is_zero, is_minus_one), constant(1, b.dtype, b.lanes), b)
        rest, quotient = (code.binary("us"[is_signed] + what, a, divisor) for what in ("rem", "div"))
        quotient = code.select(is_minus_one, code.binary("sub", constant(0, a.dtype, a.lanes), a), quotient)
        quotient = code.select(is_zero, constant(0, a.dtype, a.lanes), quotient)
    if not is_signed:
        return rest if name == "remainder" else quotient
    signs_differ = code.binary("xor", code.binary(less, rest, 0), code.binary(less, b, 0))
    adjusts = code.binary("and", code.binary(unequal, rest, 0), signs_differ)
    if name == "remainder":
        return code.select(
            adjusts, combine(code, "add", rest, b), code.intrinsic("copysign", rest, b) if is_float else rest
        )
    return code.select(adjusts, combine(code, "subtract", quotient, constant(1, a.dtype, a.lanes)), quotient)


def _function(code: Code, name: str, args: Sequence[Value]) -> Value:
    if name in maths.VECTORISED:
        return maths.call(code, name, *(args[-1:] if name in _AT_ORDER.values() else args))
    wide = [converted(code, arg, F64) for arg in args]
    return converted(code, maths.by_lane(code, _C_LIBRARY[name], *wide), args[0].dtype)


def compute(code: Code, instr: Instr, args: Sequence[Value], arithmetic: Arithmetic = combine) -> Value:
    """The operands have one width, and the types that `operand_dtypes` gives."""
    name = name_of(instr)
    if name in ARITHMETIC or name == "square":
        return arithmetic(code, "multiply" if name == "square" else name, args[0], args[-1])
    if name != "power":
        return _simple(code, name, args, instr.outs[0].dtype)
    if (exponent := _whole_exponent(instr)) is not None:
        return _power(code, args[0], exponent, functools.partial(arithmetic, code, "multiply"))
    is_root = type(instr.args[1]) is not Var and instr.args[1] == 0.5
    return code.intrinsic("sqrt", args[0]) if is_root else _function(code, "pow", args)


def _simple(code: Code, name: str, args: Sequence[Value], dtype: DType) -> Value:
    a, b = args[0], args[-1]
    is_float, zero, one = a.dtype.kind == "f", constant(0, a.dtype, a.lanes), constant(1, a.dtype, a.lanes)
    if name in _CONVERSIONS:
        return converted(code, a, dtype)
    if name == "where":
        return code.select(*args)
    if name in _COMPARISONS or name == "not_equal":
        test = _COMPARISONS.get(name, "ne")
        return code.binary(
            f"fcmp {'ou'[test == 'ne']}{test}" if is_float else f"icmp {'s' * (test[0] in 'lg')}{test}", a, b
        )
    if name in _BITWISE or name in _LOGICAL:
        return code.binary(_BITWISE.get(name) or _LOGICAL[name], a, b)
    if name in ("invert", "logical_not"):
        return code.binary("xor", a, -1)
    if name in ("maximum", "minimum", "fmax", "fmin"):
        return combine(code, name, a, b)
    if name in ("floor_divide", "remainder"):
        return _floored(code, name, a, b)
    if name in ("isnan", "isinf", "isfinite"):
        if not is_float:
            return constant(name == "isfinite", BIT, a.lanes)
        test = {"isnan": "uno", "isinf": "oeq", "isfinite": "one"}[name]
        return code.binary(f"fcmp {test}", code.intrinsic("fabs", a), math.inf)
    if name == "negative":
        return code.like(a, f"fneg {a}") if is_float else code.binary("sub", zero, a)
    if name == "absolute" and a.dtype.kind == "i":
        return code.intrinsic("smax", a, code.binary("sub", zero, a))
    if name == "sign":
        above, below = (
            ("fcmp ogt", "fcmp olt") if is_float else ("icmp ne", "icmp ult" if a.dtype.kind == "u" else "icmp slt")
        )
        return code.select(
            code.binary(below, a, 0),
            constant(-1, a.dtype, a.lanes),
            code.select(code.binary(above, a, 0), one, combine(code, "add", a, zero)),
        )
    if name in ("divide", "reciprocal"):
        return code.binary("fdiv", one if name == "reciprocal" else a, b)
    if name in _INTRINSICS:
        return code.intrinsic(_INTRINSICS[name], *args) if is_float else a
    return _function(code, name, args)
