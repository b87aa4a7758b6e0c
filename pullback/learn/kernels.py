"""Kernels: dataclasses that are called on two batches and give their Gram matrix."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

import pullback as pb

from .checks import Array, LearnError, as_batch, logarithm_of_positive, require_count
from .state import State, evaluate


def squared_distances(x: Array, z: Array, length_scale: Array = None) -> Array:
    """Between each row of `x` and each row of `z`, in units of one length scale or of one for each column.

    They come from differences, as |x|**2 - 2 x.z + |z|**2 is not 0 for equal rows, and column by column, so
    that no array has three axes.
    """
    is_per_column = length_scale is not None and np.ndim(length_scale) == 1
    if is_per_column:
        x = as_batch(x, len(length_scale))
    total = np.zeros((len(x), len(z)), np.result_type(x.dtype, z.dtype))
    for column in range(x.shape[1]):
        squares = np.square(x[:, column, None] - z[:, column])
        total = total + (squares / length_scale[column] ** 2 if is_per_column else squares)
    return total if is_per_column or length_scale is None else total / length_scale**2


@pb.differentiable
class Kernel:
    """Gives calling, `evaluate`, `+` and `*` to a dataclass that has a `gram`."""

    __array_ufunc__ = None  # so that `np.float64(2) * kernel` comes to __rmul__

    def gram(self, x: Array, z: Array) -> Array:
        """The kernel of each row of the matrix `x` with each row of the matrix `z`."""
        raise NotImplementedError(f"{type(self).__name__} needs a gram(self, x, z).")

    def __call__(self, batch: Any, other: Any = None, /) -> Array:
        """The Gram matrix of two batches, or of one with itself."""
        x = as_batch(batch)
        return self.gram(x, x if other is None else as_batch(other, x.shape[1]))

    def evaluate(self, batch: Any, other: Any = None) -> tuple[Array, State]:
        """The Gram matrix, and the state that gives its derivatives, with a weight for each pair."""
        return evaluate(self, batch, other)

    def __add__(self, other: Kernel) -> Kernel:
        return SumKernel(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Kernel):
            return ProductKernel(self, other)
        return ScaledKernel(self, other) if isinstance(other, numbers.Real) else NotImplemented

    __rmul__ = __mul__


@dataclass
class LinearKernel(Kernel):
    """`x . z`."""

    def gram(self, x: Array, z: Array) -> Array:
        return x @ z.T


@dataclass(init=False)
class PolynomialKernel(Kernel):
    """`(x . z + offset) ** degree`. An offset of 0 is not a parameter."""

    log_offset: Array
    degree: int = pb.no_derivative()

    def __init__(self, degree: int = 2, offset: float = 1.0) -> None:
        require_count("degree", degree)
        self.degree, self.log_offset = degree, None if offset == 0 else logarithm_of_positive("offset", offset)

    @property
    def offset(self) -> Array:
        return 0.0 if self.log_offset is None else np.exp(self.log_offset)

    def gram(self, x: Array, z: Array) -> Array:
        return (x @ z.T + self.offset) ** self.degree


@dataclass(init=False)
class _DistanceKernel(Kernel):
    log_length_scale: Array

    def __init__(self, length_scale: Any = 1.0) -> None:
        if np.ndim(length_scale) > 1:
            raise LearnError(f"length_scale has shape {np.shape(length_scale)}.", "Give one, or one for each column.")
        self.log_length_scale = logarithm_of_positive("length_scale", length_scale)

    @property
    def length_scale(self) -> Array:
        return np.exp(self.log_length_scale)


class GaussianKernel(_DistanceKernel):
    """`exp(-|x - z|**2 / (2 * length_scale**2))`."""

    def gram(self, x: Array, z: Array) -> Array:
        return np.exp(-0.5 * squared_distances(x, z, self.length_scale))


class ARDKernel(GaussianKernel):
    """Automatic relevance determination: the Gaussian kernel with a length scale for each column."""

    def __init__(self, length_scale: Any) -> None:
        if np.ndim(length_scale) != 1:
            raise LearnError(
                "ARDKernel needs a length scale for each column.", "Give a vector, such as np.ones(columns)."
            )
        GaussianKernel.__init__(self, length_scale)


@dataclass(init=False)
class MaternKernel(_DistanceKernel):
    """The Matérn kernel of smoothness `nu`: 0.5, 1.5 or 2.5. It takes one length scale, or one for each column."""

    nu: float = pb.no_derivative()

    def __init__(self, length_scale: Any = 1.0, nu: float = 1.5) -> None:
        if nu not in (0.5, 1.5, 2.5):
            raise LearnError(f"nu is {nu!r}.", "Use 0.5, 1.5 or 2.5, or GaussianKernel for the limit of large nu.")
        _DistanceKernel.__init__(self, length_scale)
        self.nu = nu

    def gram(self, x: Array, z: Array) -> Array:
        s = 2 * self.nu * squared_distances(x, z, self.length_scale)
        # The square root has no slope at 0, so there the kernel is the smooth part of its series in s.
        r = np.sqrt(np.where(s == 0, 1, s))
        if self.nu == 0.5:
            return np.where(s == 0, 1, np.exp(-r))
        if self.nu == 1.5:
            return np.where(s == 0, 1 - s / 2, (1 + r) * np.exp(-r))
        return np.where(s == 0, 1 - s / 6 + s * s / 24, (1 + r + s / 3) * np.exp(-r))


@dataclass
class SumKernel(Kernel):
    left: Kernel
    right: Kernel

    def gram(self, x: Array, z: Array) -> Array:
        return self.left.gram(x, z) + self.right.gram(x, z)


@dataclass
class ProductKernel(Kernel):
    left: Kernel
    right: Kernel

    def gram(self, x: Array, z: Array) -> Array:
        return self.left.gram(x, z) * self.right.gram(x, z)


@dataclass(init=False)
class ScaledKernel(Kernel):
    """`scale * kernel`, where the scale is a parameter too."""

    kernel: Kernel
    log_scale: Array

    def __init__(self, kernel: Kernel, scale: Any = 1.0) -> None:
        self.kernel, self.log_scale = kernel, logarithm_of_positive("scale", scale)

    @property
    def scale(self) -> Array:
        return np.exp(self.log_scale)

    def gram(self, x: Array, z: Array) -> Array:
        return self.scale * self.kernel.gram(x, z)
