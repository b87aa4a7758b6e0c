"""Matrices with a pattern."""

from typing import Any

import numpy as np

from ..indexing import getitem
from ..op import Array, operand
from ..shaping import conjugate
from ..table import defines
from .common import checked, double, inexact, unsupported
from .library import linalg
from .linalg_solving import require_single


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
    a = checked(a, a[0] == 0, complaint="The first coefficient of `a` must not be zero.")
    return np.concatenate([-a[None, 1:] / a[0], np.eye(a.size - 2, a.size - 1, dtype=a.dtype)])


@defines(linalg.block_diag)
def block_diag(*arrs: Array) -> Array:
    blocks = [np.atleast_2d(operand(block)) for block in arrs]
    batch = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    blocks = [np.broadcast_to(block, (*batch, *block.shape[-2:])) for block in blocks] if batch else blocks
    width, start, rows = sum(block.shape[-1] for block in blocks), 0, []
    for block in blocks:
        margins = start, width - start - block.shape[-1]
        left, right = (np.zeros((*block.shape[:-1], margin), block.dtype) for margin in margins)
        rows.append(np.concatenate([left, block, right], axis=-1))
        start = start + block.shape[-1]
    return np.concatenate(rows, axis=-2)


@defines(linalg.khatri_rao)
def khatri_rao(a: Array, b: Array) -> Array:
    a, b = operand(a), operand(b)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError("The number of columns for both arrays should be equal.")
    products = a[..., :, None, :] * b[..., None, :, :]
    return np.reshape(products, (*products.shape[:-3], -1, products.shape[-1]))


def _toeplitz_of(c_or_cr: Any) -> Array:
    return toeplitz(*c_or_cr) if isinstance(c_or_cr, tuple) else toeplitz(c_or_cr)


defines(linalg.solve_toeplitz)(lambda c_or_cr, b: np.linalg.solve(double(_toeplitz_of(c_or_cr)), operand(b)))
defines(linalg.matmul_toeplitz)(lambda c_or_cr, x: double(_toeplitz_of(c_or_cr)) @ operand(x))


@defines(linalg.solve_circulant)
def solve_circulant(c: Array, b: Array) -> Array:
    require_single("solve_circulant", b := inexact(b))
    return np.linalg.solve(circulant(c), b)
