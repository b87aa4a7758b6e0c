"""Elementary and special functions, for any number of lanes.

One algorithm serves every width, and no lane depends on its neighbours, so a value that is computed twice comes out
the same.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..llvm.code import F64, Code, Value
from . import circular, exponential, gamma, logarithmic, normal
from .real import Real, by_lane, called

__all__ = ["VECTORISED", "by_lane", "call"]

LONGEST_COPIED = 60  # beside a costlier function a call is cheap, and each copy would be slow to compile


class Function(NamedTuple):
    algorithm: Callable[..., Real]
    cost: int = 25  # roughly, in additions
    has_single: bool = False  # otherwise float32 is computed in doubles
    shared: Callable[[Real], tuple[Real, ...]] | None = None  # a first step that other calls on the same number reuse


VECTORISED = {
    "exp": Function(exponential.exp, has_single=True),
    "exp2": Function(exponential.exp2, has_single=True),
    "expm1": Function(exponential.expm1, has_single=True),
    "sinh": Function(exponential.sinh),
    "cosh": Function(exponential.cosh),
    "tanh": Function(exponential.tanh, has_single=True),
    "log": Function(logarithmic.log, has_single=True),
    "log1p": Function(logarithmic.log1p, has_single=True),
    "log2": Function(logarithmic.log2, 35),
    "log10": Function(logarithmic.log10, 35),
    "logit": Function(logarithmic.logit, 40),
    "arcsinh": Function(logarithmic.arcsinh, 50),
    "arccosh": Function(logarithmic.arccosh, 50),
    "arctanh": Function(logarithmic.arctanh, 40),
    "pow": Function(logarithmic.power, 60, shared=logarithmic.log_in_two_parts),
    "cbrt": Function(logarithmic.cbrt, 35),
    "hypot": Function(logarithmic.hypot),
    "sin": Function(circular.sin, has_single=True, shared=circular.sine_and_cosine),
    "cos": Function(circular.cos, has_single=True, shared=circular.sine_and_cosine),
    "tan": Function(circular.tan, 30),
    "arcsin": Function(circular.arcsin, 40),
    "arccos": Function(circular.arccos, 40),
    "arctan": Function(circular.arctan, 30),
    "arctan2": Function(circular.arctan2, 40),
    "erf": Function(normal.erf, 70),
    "erfc": Function(normal.erfc, 70),
    "erfcx": Function(normal.erfcx, 70),
    "ndtr": Function(normal.ndtr, 70),
    "log_ndtr": Function(normal.log_ndtr, 100),
    "erfinv": Function(normal.erfinv, 70),
    "erfcinv": Function(normal.erfcinv, 70),
    "ndtri": Function(normal.ndtri, 70),
    "gammaln": Function(gamma.gammaln, 80),
    "betaln": Function(gamma.betaln, 200),
    "psi": Function(gamma.digamma, 80),
    "trigamma": Function(gamma.trigamma, 50),
}


def call(code: Code, name: str, *args: Value) -> Value:
    function, dtype = VECTORISED[name], args[0].dtype
    operands = [Real(code, arg).to(dtype if function.has_single else F64) for arg in args]
    if function.shared is not None:
        operands += called(function.shared, operands[0], may_copy=True)
    return called(function.algorithm, *operands, may_copy=function.cost <= LONGEST_COPIED)[0].to(dtype).value
