"""Small steps that the numerical definitions share."""

from typing import Any

import numpy as np

from ..arrays import asarray
from ..op import Array, dtype_of
from ..shaping import along, conjugate


def as_floating(x: Any) -> Array:
    """`x` as a real or complex floating array."""
    x = asarray(x)
    return x if x.dtype.kind in "fc" else x.astype(float)


def is_complex(x: Array) -> bool:
    return dtype_of(x).kind == "c"


def real_dtype(x: Array) -> np.dtype[Any]:
    return np.finfo(dtype_of(x)).dtype


def squared_magnitude(x: Array) -> Array:
    """`abs(x)**2`, without the kink that `abs` would put into the second derivative."""
    return np.square(x.real) + np.square(x.imag) if is_complex(x) else np.square(x)


def adjoint(a: Array) -> Array:
    return conjugate(a.mT)


def sliced(x: Array, axis: int, start: Any = None, stop: Any = None) -> Array:
    """`x[start:stop]` along an axis, which is not negative."""
    return x[along(axis, slice(start, stop))]


def real_if_exact(z: Array) -> Array:
    """What NumPy does with the eigenvalues of a real matrix: the type depends on the values."""
    return z.real if np.all(z.imag == 0) else z
