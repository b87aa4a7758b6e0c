"""Python's operators, and the ufuncs behind them."""

import operator
from typing import Any

import numpy as np

from .op import NUMBERS, Array, Op, dtype_of
from .table import defines, elementwise


def _power_by_base(g: Array, y: Array, x: Array, p: Array) -> Array:
    if type(p) is not int and dtype_of(p) in (np.int8, np.int16):
        p = p.astype(dtype_of(g))  # p - 1 might wrap around
    if type(p) not in NUMBERS:
        return g * p * np.power(x, p - 1 + (p == 0))  # x**0 is constant, even at 0
    if p in (0, 1):
        return g * p
    return g * (p * x) if p == 2 else g * (p * np.power(x, p - 1))


def _power_by_exponent(g: Array, y: Array, x: Array, p: Array) -> Array:
    return g * y * np.log(x + ((x == 0) & (p.real > 0)))  # 0**p is constant for positive p


add = elementwise(np.add, lambda g, y, a, b: g, lambda g, y, a, b: g)
subtract = elementwise(np.subtract, lambda g, y, a, b: g, lambda g, y, a, b: -g)
multiply = elementwise(np.multiply, lambda g, y, a, b: g * b, lambda g, y, a, b: g * a, overflows=True)
divide = elementwise(np.divide, lambda g, y, a, b: g / b, lambda g, y, a, b: -(g / b) * y, overflows=True)
power = elementwise(np.power, _power_by_base, _power_by_exponent, overflows=True)
remainder = elementwise(np.remainder, lambda g, y, a, b: g, lambda g, y, a, b: -g * np.floor_divide(a, b))
negative = elementwise(np.negative, lambda g, y, x: -g)
positive = elementwise(np.positive, lambda g, y, x: g)
absolute = elementwise(np.absolute, lambda g, y, x: g * np.sign(x))


@defines(np.absolute)
def magnitude(x: Array) -> Array:
    return np.hypot(x.real, x.imag) if dtype_of(x).kind == "c" else absolute(x)


_SPELLINGS: dict[str, Op] = {
    "add": add,
    "sub": subtract,
    "mul": multiply,
    "truediv": divide,
    "pow": power,
    "mod": remainder,
    "neg": negative,
    "pos": positive,
    "abs": absolute,
    "floordiv": elementwise(np.floor_divide),
    "lt": elementwise(np.less),
    "le": elementwise(np.less_equal),
    "gt": elementwise(np.greater),
    "ge": elementwise(np.greater_equal),
    "eq": elementwise(np.equal),
    "ne": elementwise(np.not_equal),
    "and": elementwise(np.bitwise_and),
    "or": elementwise(np.bitwise_or),
    "xor": elementwise(np.bitwise_xor),
    "invert": elementwise(np.invert),
    "lshift": elementwise(np.left_shift),
    "rshift": elementwise(np.right_shift),
}
# An operator differs from its ufunc on Python's own numbers: the result stays one, and 1 / 0.0 raises.
OPERATORS: dict[str, Op] = {name: op.spelled(getattr(operator, f"__{name}__")) for name, op in _SPELLINGS.items()}
UFUNC_OF_OPERATOR: dict[Any, Any] = {OPERATORS[name].evaluate: op.evaluate for name, op in _SPELLINGS.items()}
UFUNC_OF_OPERATOR[operator.matmul] = np.matmul
