"""Jacobians and Hessians."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import bad_input
from ..rules.op import Array, dtype_of, operand, shape_of
from ..values.point import Linearization, Point, Wrt
from ..values.tangents import real_size, require_real, spans_of
from ..values.trees import tangent_from, tangent_leaves
from .engines import Linearize, operate
from .reverse import compute_gradient

MODES = ("auto", "forward", "reverse")


def sizes_of(linear: Linearization, point: Point) -> tuple[int, int]:
    """The rows and columns of the Jacobian."""
    if any(dtype_of(leaf).kind == "c" for leaf in [*linear.outputs, *point.leaves]):
        raise bad_input("A Jacobian needs real arguments and results.", "Use their real and imaginary parts.")
    return sum(map(real_size, linear.outputs)), sum(map(real_size, point.leaves))


def require_room(rows: int, columns: int) -> None:
    names = getattr(os, "sysconf_names", {})
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if "SC_PHYS_PAGES" in names else 2**36
    if 8 * rows * columns > memory:
        raise bad_input(
            f"A dense {rows} x {columns} matrix needs {8e-9 * rows * columns:,.0f} GB, more than this machine has.",
            "Use sparse=True, seed=, pb.hessian_vector_product or pb.value_with_pullback.",
        )


def _block(part: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    block = np.reshape(part, shape).astype(dtype, order="C")
    return block if shape else block[()]


def compute_jacobian(linearize: Linearize, point: Point, mode: str, seed: Array | None = None) -> Any:
    linear = linearize(point)
    rows, columns = sizes_of(linear, point)
    outputs = [*zip(linear.outputs, spans_of(linear.outputs))]
    inputs = [*zip(point.leaves, spans_of(point.leaves))]
    if seed is None:
        require_room(rows, columns)
        matrix = linear.matrix(mode == "forward" or (mode == "auto" and columns <= rows), None)
        blocks = (
            point.tangent(
                _block(matrix[i, j], shape_of(y) + shape_of(x), np.result_type(dtype_of(x), dtype_of(y)))
                for x, j in inputs
            )
            for y, i in outputs
        )
        return tangent_from(linear.structure, blocks)
    require_real([seed], [0.0])
    shape = shape_of(seed)
    fits_forward, fits_reverse = 0 < len(shape) <= 2 and shape[0] == columns, 0 < len(shape) <= 2 and shape[-1] == rows
    if not {"forward": fits_forward, "reverse": fits_reverse, "auto": fits_forward != fits_reverse}[mode]:
        raise bad_input(
            f"A seed of shape {shape} does not fit a {rows} x {columns} Jacobian in exactly one way.",
            f'Use mode="forward" with a seed of shape ({columns}, k), or mode="reverse" with one of shape (k, {rows}).',
        )
    if mode == "forward" or (mode == "auto" and fits_forward):
        product = linear.matrix(True, np.reshape(seed, (columns, -1)))
        parts = (_block(product[i], shape_of(y) + shape[1:], dtype_of(y)) for y, i in outputs)
        return tangent_from(linear.structure, parts)
    product = linear.matrix(False, np.reshape(seed, (-1, rows)))
    return point.tangent(_block(product[:, j], shape[:-1] + shape_of(x), dtype_of(x)) for x, j in inputs)


def gradient_at(linearize: Linearize, point: Point) -> Point:
    return point.of(lambda inner: compute_gradient(linearize, inner))


def compute_hessian(linearize: Linearize, point: Point) -> Any:
    size = sum(map(real_size, point.leaves))
    require_room(size, size)
    return compute_jacobian(linearize, gradient_at(linearize, point), "forward")


def compute_hessian_product(linearize: Linearize, point: Point, direction: Any) -> Any:
    tangents = tangent_leaves(point.structure, point.leaves, [direction] if point.is_bare else direction, "The vector")
    require_real(tangents, point.leaves)
    return point.tangent(linearize(gradient_at(linearize, point)).push(tangents))


def _sparse(*request: Any) -> Any:
    from .sparse import sparse_derivative  # it builds on this module

    return sparse_derivative(*request)


def jacobian(
    f: Callable[..., Any],
    /,
    *args: Any,
    wrt: Wrt = None,
    mode: str = "auto",
    seed: Any = None,
    sparse: bool = False,
    sparsity: Any = None,
    **kwargs: Any,
) -> Any:
    """The Jacobian `J`, of shape `result.shape + argument.shape`; for containers, the result's holding the argument's.

    `seed=S` gives `J @ S` in forward mode, or `S @ J` in reverse mode, without forming `J`.
    `sparse=True` gives a `scipy.sparse.csr_array` between the flattened result and each flattened argument,
    from a few sweeps; `sparsity=` does the same from a known pattern.
    """
    if mode not in MODES:
        raise bad_input(f"There is no mode {mode!r}.", f"Use one of {', '.join(map(repr, MODES))}.")
    if sparse or sparsity is not None:
        if seed is not None:
            raise bad_input("A product with a seed is dense.", "Use either seed= or sparse=True.")
        return _sparse(f, args, kwargs, wrt, mode, sparsity)
    options = {} if seed is None else {"seed": operand(seed)}
    return operate(compute_jacobian, f, args, kwargs, wrt, mode=mode, **options)


def hessian(
    f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, sparse: bool = False, sparsity: Any = None, **kwargs: Any
) -> Any:
    """The second derivatives of the real number `f(*args)`: the Jacobian of its gradient, dense or sparse."""
    if sparse or sparsity is not None:
        return _sparse(f, args, kwargs, wrt, "hessian", sparsity)
    return operate(compute_hessian, f, args, kwargs, wrt)


class HessianProduct:
    """`(x, v, *rest) -> H @ v`, in the order of SciPy's `hessp`."""

    def __init__(self, f: Callable[..., Any], wrt: Wrt) -> None:
        self.f, self.wrt = f, wrt

    def __call__(self, x: Any, v: Any, /, *rest: Any, **kwargs: Any) -> Any:
        return operate(compute_hessian_product, self.f, (x, *rest), kwargs, self.wrt, direction=v)


def hessian_vector_product(f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, **kwargs: Any) -> Any:
    """`hessian_vector_product(f, x, v, *rest)` is the Hessian of `f(x, *rest)` in `x`, times `v`."""
    if len(args) == 1 or (kwargs and not args):
        raise bad_input("The vector is missing.", "Call hessian_vector_product(f, x, v, *rest).")
    product = HessianProduct(f, 0 if wrt is None else wrt)
    return product(*args, **kwargs) if args else product
