"""Matrices with a pattern."""

from typing import Any

import numpy as np
from scipy import linalg

from ..indexing import getitem
from ..op import Array, operand
from ..shaping import conjugate
from ..table import defines
from .common import inexact, unsupported


def _vector(name: str, value: Any) -> Array:
    value = operand(value)
    if np.ndim(value) > 1:
        raise unsupported(f"linalg.{name}", "on a stack of vectors", "Pass one vector at a time.")
    return np.reshape(value, -1)


@defines(linalg.toeplitz)
def toeplitz(c: Array, r: Array = None) -> Array:
    c = _vector("toeplitz", c)
    r = conjugate(c) if r is None else _vector("toeplitz", r)
    index = np.arange(c.size)[:, None] - np.arange(r.size) + (r.size - 1)
    return getitem(np.concatenate([r[:0:-1], c]), index=index)


@defines(linalg.hankel)
def hankel(c: Array, r: Array = None) -> Array:
    c = _vector("hankel", c)
    r = np.zeros_like(c) if r is None else _vector("hankel", r)
    return getitem(np.concatenate([c, r[1:]]), index=np.arange(c.size)[:, None] + np.arange(r.size))


@defines(linalg.circulant)
def circulant(c: Array) -> Array:
    c = _vector("circulant", c)
    return getitem(c, index=(np.arange(c.size)[:, None] - np.arange(c.size)) % c.size)


@defines(linalg.companion)
def companion(a: Array) -> Array:
    a = inexact(_vector("companion", a))
    return np.concatenate([-a[None, 1:] / a[0], np.eye(a.size - 2, a.size - 1, dtype=a.dtype)])


@defines(linalg.block_diag)
def block_diag(*arrs: Array) -> Array:
    blocks = [np.atleast_2d(operand(block)) for block in arrs]
    width, start, rows = sum(block.shape[-1] for block in blocks), 0, []
    for block in blocks:
        margins = start, width - start - block.shape[-1]
        left, right = (np.zeros((*block.shape[:-1], margin), block.dtype) for margin in margins)
        rows.append(np.concatenate([left, block, right], axis=-1))
        start = start + block.shape[-1]
    return np.concatenate(rows, axis=-2)


@defines(linalg.khatri_rao)
def khatri_rao(a: Array, b: Array) -> Array:
    products = operand(a)[..., :, None, :] * operand(b)[..., None, :, :]
    return np.reshape(products, (*products.shape[:-3], -1, products.shape[-1]))


def _toeplitz_of(c_or_cr: Any) -> Array:
    return toeplitz(*c_or_cr) if isinstance(c_or_cr, tuple) else toeplitz(c_or_cr)


defines(linalg.solve_toeplitz)(lambda c_or_cr, b: np.linalg.solve(_toeplitz_of(c_or_cr), operand(b)))
defines(linalg.matmul_toeplitz)(lambda c_or_cr, x: _toeplitz_of(c_or_cr) @ operand(x))
defines(linalg.solve_circulant)(lambda c, b: np.linalg.solve(circulant(c), operand(b)))
