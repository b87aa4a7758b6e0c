"""The two elementary functions that neither NumPy nor `math` has."""

import numpy as np

from ..rules.elementary import sigmoid_op
from ..rules.op import Array, operand


def sigmoid(x: Array) -> Array:
    """`1 / (1 + exp(-x))`, without overflow."""
    return sigmoid_op(x)


def log(x: Array, base: Array = None) -> Array:
    """The logarithm of `x`: natural, or to the given base."""
    return np.log(operand(x)) if base is None else log(x) / log(base)
