"""The matrix product, from which the other products are defined."""

import math

import numpy as np

from .op import Array, operand, shape_of
from .shaping import strong
from .table import bilinear, defines
from .ufuncs import deliver


def _by_left(g: Array, y: Array, a: Array, b: Array) -> Array:
    if b.ndim == 1:
        return g * b if a.ndim == 1 else g[..., None] * b
    if a.ndim == 1:
        return b @ g if b.ndim == 2 else (b @ g[..., None])[..., 0]
    return g @ b.mT


def _by_right(g: Array, y: Array, a: Array, b: Array) -> Array:
    if a.ndim == 1:
        return g * a if b.ndim == 1 else a[:, None] * g[..., None, :]
    if b.ndim == 1:
        return g @ a if a.ndim == 2 else (g[..., None, :] @ a)[..., 0, :]
    return a.mT @ g


matmul = bilinear(np.matmul, _by_left, _by_right)


@defines(np.matmul, np.linalg.matmul)
def matrix_product(a: Array, b: Array, /) -> Array:
    a, b = operand(a), operand(b)
    if len(shape_of(a)) > 2 and len(shape_of(b)) == 2:  # one large product beats a stack of small ones
        rows = np.reshape(a, (math.prod(a.shape[:-1]), a.shape[-1]))
        return np.reshape(matmul(rows, b), (*a.shape[:-1], b.shape[1]))
    return matmul(a, b)


@defines(np.dot)
def dot(a: Array, b: Array, out: Array = None) -> Array:
    a, b = strong(a), strong(b)
    if not shape_of(a) or not shape_of(b):
        return deliver(np.multiply(a, b), out)
    return deliver(matrix_product(a, b) if b.ndim <= 2 else np.tensordot(a, b, axes=(-1, -2)), out)


@defines(np.outer)
def outer(a: Array, b: Array, out: Array = None) -> Array:
    return deliver(np.reshape(operand(a), -1)[:, None] * np.reshape(operand(b), -1), out)
