"""Where a matrix factorisation has no derivative, and the conventions that fix its free choices.

The rules of the factorisations stay finite by leaving out what is undefined. The parts concerned then pass through
an `undefined_at` operation, so that using them is an error while the other parts keep their derivatives.
"""

from collections.abc import Callable

import numpy as np

from ..op import Array, Op, Tracer
from ..table import on_values
from .floating import adjoint, is_complex, real_dtype
from .norms import length


def unchanged(x: Array, is_undefined: Array) -> Array:
    return np.where(is_undefined, x, x)


def _nan_there(g: Array, y: Array, x: Array, is_undefined: Array) -> Array:
    return g * np.where(is_undefined, real_dtype(x).type(np.nan), real_dtype(x).type(1))


def undefined_at(description: str) -> Callable[[Array, Array], Array]:
    """An identity whose slope is NaN under a mask. The error for a NaN that is used quotes the description."""
    op = Op(description, unchanged, "elementwise", (_nan_there, None))
    return lambda x, mask: op(x, mask) if isinstance(mask, Tracer) or np.any(mask) else x


def resolution(x: Array) -> float:
    """A gap that is smaller than this, relative to the matrix, is too much rounding error to divide by."""
    return float(np.finfo(x.dtype).eps ** 0.75)


def negligible(sizes: Array, values: Array) -> Array:
    """Which `sizes` vanish beside the largest of the `values` along the last axis."""
    return np.abs(sizes) <= resolution(values) * np.max(np.abs(values), axis=-1, keepdims=True, initial=0)


def _are_close(values: Array) -> Array:
    return negligible(values[..., None, :] - values[..., :, None], values[..., None, :])


def is_repeated(values: Array) -> Array:
    return np.sum(_are_close(values), axis=-1) > 1


def reciprocal_unless(is_left_out: Array, x: Array) -> Array:
    return np.where(is_left_out, 0, 1 / np.where(is_left_out, 1, x))


def reciprocal_gaps(values: Array) -> Array:
    """The matrix of `1 / (values[j] - values[i])`, with zeros for values that coincide."""
    return reciprocal_unless(_are_close(values), values[..., None, :] - values[..., :, None])


_without_phase = undefined_at("a complex vector whose phase LAPACK leaves free")


def with_real_pivots(vectors: Array, pivots: Array) -> Array:
    """The columns times a phase that is 1 here, and whose derivative keeps the `pivots` real, as LAPACK does."""
    is_free = (np.abs(pivots) <= resolution(pivots)) | (np.abs(pivots.imag) > resolution(pivots))
    pivots = np.where(is_free, 1, pivots)
    return _without_phase(vectors * (np.conjugate(pivots) / (np.abs(pivots) * np.sign(pivots.real))), is_free)


_arbitrary_basis = undefined_at("the arbitrary columns that complete a basis")


def completed(basis: Array, spare_columns: Callable[[Array], Array], a: Array) -> Array:
    """`basis`, followed by the columns that NumPy adds to make it square. One real column is determined by the rest."""
    spare = on_values(spare_columns)(a)
    spare = spare - basis @ (adjoint(basis) @ spare)
    spare = spare / length(spare, (spare.ndim - 2,), keepdims=True)
    return np.concatenate([basis, _arbitrary_basis(spare, np.bool_(spare.shape[-1] > 1 or is_complex(a)))], axis=-1)
