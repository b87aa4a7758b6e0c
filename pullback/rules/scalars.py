"""Python's own numbers: `float`, `complex`, `int` and the `math` module."""

import functools
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import elementary  # noqa: F401  (fills UFUNC_OPS)
from .op import Array, Op, dtype_of, shape_of
from .shaping import reshape
from .table import UFUNC_OPS, defines, discrete, elementwise, on_values

MATH_OPS: dict[Any, Op] = {}

to_float = elementwise(float, lambda g, y, x: g)
to_complex = elementwise(complex, lambda g, y, x: g)
to_int = elementwise(int)


def corrected(rough: Array, exact: Array) -> Array:
    """The value of `exact`, with the derivative of `rough`."""
    return exact


with_value = elementwise(corrected, lambda g, y, rough, exact: g, None)


def scalar(x: Array) -> Array:
    """What Python's numeric functions accept: a number, or an array with no axes."""
    if shape_of(x):
        raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    return x


def to_bool(truth: Array) -> Array:
    """Python's own kind of truth value: two of those add up to 2, and two of NumPy's to True."""
    return truth if truth.__class__ is bool else to_int(truth) != 0


def item(x: Array) -> Array:
    """`x.item()`."""
    if math.prod(shape_of(x)) != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    x = reshape(x, shape=()) if shape_of(x) else x
    kind = dtype_of(x).kind
    return to_bool(x) if kind == "b" else {"f": to_float, "c": to_complex}.get(kind, to_int)(x)


defines(float)(lambda x: to_float(scalar(x)))
defines(int)(lambda x: to_int(scalar(x)))
defines(complex)(lambda real=0, imag=None: to_complex(scalar(real if imag is None else real + 1j * imag)))


def define_math(function: Any, op: Op) -> None:
    """`function` is `op` on Python's numbers: it returns one, and raises outside its domain."""
    spelled = MATH_OPS[function] = op.spelled(function)
    defines(function)(lambda *args: spelled(*map(scalar, args)))


_ALSO_IN_NUMPY = (
    "exp exp2 expm1 log2 log10 log1p sqrt cbrt fabs sin cos tan sinh cosh tanh copysign fmod degrees radians "
    "asin acos atan atan2 asinh acosh atanh pow isnan isinf isfinite ldexp"
)
for _name in _ALSO_IN_NUMPY.split():
    define_math(getattr(math, _name), UFUNC_OPS[getattr(np, _name)])
defines(math.floor)(lambda x: to_int(np.floor(scalar(x))))
defines(math.ceil)(lambda x: to_int(np.ceil(scalar(x))))
defines(math.trunc)(lambda x: to_int(scalar(x)))
discrete(math.isclose, math.ulp)

_natural_log = UFUNC_OPS[np.log].spelled(math.log)


@defines(math.log)
def logarithm(x: Array, base: Array = None, /) -> Array:
    return _natural_log(scalar(x)) if base is None else logarithm(x) / logarithm(base)


@defines(math.hypot)
def hypot(*legs: Array) -> Array:
    return to_float(functools.reduce(np.hypot, legs) if len(legs) > 1 else abs(legs[0]))


@defines(math.dist)
def distance(p: Iterable[Array], q: Iterable[Array], /) -> Array:
    return hypot(*(a - b for a, b in zip(p, q, strict=True)))


@defines(math.fsum, always=True)
def exact_sum(terms: Iterable[Array], /) -> Array:
    terms = list(terms)
    exact = on_values(math.fsum)(terms)
    if all(type(term) in (int, float) for term in terms):
        return exact
    return with_value(to_float(functools.reduce(operator.add, terms)), exact)
