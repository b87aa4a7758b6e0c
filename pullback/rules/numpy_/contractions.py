"""Products of vectors, matrices and tensors other than `matmul` and `einsum`."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..arrays import array, asarray
from ..op import Array, Tracer
from ..shaping import conjugate
from ..table import defines
from ..ufuncs import deliver


@defines(np.tensordot, np.linalg.tensordot)
def tensordot(a: Array, b: Array, axes: Any = 2) -> Array:
    a, b = asarray(a), asarray(b)
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    of_a, of_b = normalize_axis_tuple(of_a, a.ndim), normalize_axis_tuple(of_b, b.ndim)
    inner = [a.shape[i] for i in of_a]
    if inner != [b.shape[i] for i in of_b]:
        raise ValueError("shape-mismatch for sum")
    free_a, free_b = ([i for i in range(x.ndim) if i not in summed] for x, summed in ((a, of_a), (b, of_b)))
    rows, columns = [a.shape[i] for i in free_a], [b.shape[i] for i in free_b]
    left = np.reshape(np.transpose(a, (*free_a, *of_a)), (math.prod(rows), math.prod(inner)))
    right = np.reshape(np.transpose(b, (*of_b, *free_b)), (math.prod(inner), math.prod(columns)))
    return np.reshape(left @ right, (*rows, *columns))


@defines(np.inner)
def inner(a: Array, b: Array, /) -> Array:
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim:
        return a * b
    return a @ b.T if b.ndim <= 2 else tensordot(a, b, (-1, -1))


@defines(np.vdot)
def vdot(a: Array, b: Array, /) -> Array:
    return conjugate(np.reshape(asarray(a), -1)) @ np.reshape(asarray(b), -1)


def _with_last(x: Array, axis: int) -> Array:
    x = asarray(x)
    return x if normalize_axis_index(axis, x.ndim) == x.ndim - 1 else np.moveaxis(x, axis, -1)


@defines(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    x1, x2 = _with_last(x1, axis), _with_last(x2, axis)
    if x1.shape[-1] != x2.shape[-1]:
        raise ValueError(f"vecdot: the vectors have different lengths, {x1.shape[-1]} and {x2.shape[-1]}")
    return np.sum(conjugate(x1) * x2, axis=-1)


if hasattr(np, "matvec"):  # since NumPy 2.2
    defines(np.matvec)(lambda x1, x2: (asarray(x1) @ asarray(x2)[..., None])[..., 0])
    defines(np.vecmat)(lambda x1, x2: (conjugate(asarray(x1))[..., None, :] @ asarray(x2))[..., 0, :])


@defines(np.linalg.outer)
def outer_of_vectors(x1: Array, x2: Array, /) -> Array:
    x1, x2 = asarray(x1), asarray(x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"Input arrays must be one-dimensional, but they are {x1.ndim=} and {x2.ndim=}.")
    return x1[:, None] * x2


@defines(np.kron)
def kron(a: Array, b: Array) -> Array:
    ndim = max(asarray(a).ndim, asarray(b).ndim)
    a, b = array(a, copy=None, ndmin=ndim), array(b, copy=None, ndmin=ndim)
    blocks = a[(slice(None), None) * ndim] * b[(None, slice(None)) * ndim]
    return np.reshape(blocks, tuple(map(operator.mul, a.shape, b.shape))) if ndim else blocks


@defines(np.cross)
def cross(a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = _with_last(a, axisa), _with_last(b, axisb)
    if a.shape[-1] not in (2, 3) or b.shape[-1] not in (2, 3):
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")
    u, v = ([x[..., i] if i < x.shape[-1] else 0 for i in range(3)] for x in (a, b))

    def component(i: int, j: int) -> Array:
        return u[i] * v[j] - u[j] * v[i]

    if a.shape[-1] == b.shape[-1] == 2:
        return asarray(component(0, 1))
    return np.stack([component(1, 2), component(2, 0), component(0, 1)], axis=axisc)


@defines(np.linalg.cross)
def cross_in_space(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    if asarray(x1).shape[axis] != 3 or asarray(x2).shape[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors.")
    return cross(x1, x2, axis=axis)


@defines(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[Array], *, out: Array = None) -> Array:
    factors = [*map(asarray, arrays)]
    if len(factors) < 2:
        raise ValueError("Expecting at least two arrays.")
    extents = [factors[0].shape[0] if factors[0].ndim > 1 else 1, *(x.shape[0] for x in factors[1:] if x.ndim)]
    extents.append(factors[-1].shape[-1] if factors[-1].ndim > 1 else 1)
    if len(factors) == 2 or any(isinstance(n, Tracer) for n in extents):
        return deliver(functools.reduce(np.dot, factors), out)

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The least number of multiplications for these factors, and where to split them for it."""
        costs = (
            (cheapest(start, k)[0] + cheapest(k, stop)[0] + extents[start] * extents[k] * extents[stop], k)
            for k in range(start + 1, stop)
        )
        return min(costs, default=(0, start))

    def product(start: int, stop: int) -> Array:
        split = cheapest(start, stop)[1]
        return factors[start] if split == start else product(start, split) @ product(split, stop)

    return deliver(product(0, len(factors)), out)


@defines(np.linalg.matrix_power)
def matrix_power(a: Array, n: int) -> Array:
    a, n = asarray(a), operator.index(n)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if n < 0:
        return matrix_power(np.linalg.inv(a), -n)
    if n == 0:
        return np.full_like(a, np.eye(a.shape[-1]))
    if n == 1:
        return a
    half = matrix_power(a @ a, n // 2)
    return half @ a if n % 2 else half


@defines(np.linalg.tensorinv)
def tensorinv(a: Array, ind: int = 2) -> Array:
    a = asarray(a)
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    inverse = np.linalg.inv(np.reshape(a, (math.prod(a.shape[ind:]), -1)))
    return np.reshape(inverse, a.shape[ind:] + a.shape[:ind])


@defines(np.linalg.tensorsolve)
def tensorsolve(a: Array, b: Array, axes: Sequence[int] | None = None) -> Array:
    a, b = asarray(a), asarray(b)
    if axes is not None:
        a = np.transpose(a, (*(i for i in range(a.ndim) if i not in axes), *axes))
    shape = a.shape[b.ndim :]
    return np.reshape(np.linalg.solve(np.reshape(a, (-1, math.prod(shape))), np.reshape(b, -1)), shape)
