"""Sparse Jacobians and Hessians: find the pattern, colour it, and take one sweep for each colour.

A pattern is kept from call to call, though a branch, an index or a constant may differ at the next point. So each
call takes one more sweep, in a random direction, which the assembled matrix must reproduce. If it does not, the
pattern is found again and joined to the old one.
"""

from __future__ import annotations

import itertools
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..closures.recording import Recording
from ..closures.sparsity import jacobian_pattern
from ..closures.traced import plain
from ..errors import bad_input
from ..extras import require
from ..rules.arrays import array
from ..rules.op import Array, Tracer, dtype_of, reach
from ..syntax.loader import PerCode
from ..values.point import Point, Wrt
from ..values.tangents import real_size
from .colouring import colour_hessian, colour_jacobian
from .engines import Derived, Linearize, code_of, operate
from .matrices import gradient_at, require_room, sizes_of

MAX_PLANS = 8  # for each function
ROUNDING = 256  # units in the last place by which the two sides of the check may differ

_plans: PerCode[dict[Any, Plan]] = PerCode()
_recordings: ContextVar[list[Recording]] = ContextVar("recordings")


class Plan:
    """A pattern, the seed that compresses it, and where each entry lies in the product."""

    def __init__(self, pattern: Any, mode: str) -> None:
        self.pattern, self.noise = pattern, 0.0
        colouring = colour_hessian(pattern) if mode == "hessian" else colour_jacobian(pattern, mode)
        self.forward, size, width = colouring.forward, colouring.colours.size, colouring.count + 1
        require_room(max(pattern.shape), 2 * width)
        rng = np.random.default_rng(0)
        self.check = rng.uniform(1, 2, size) * rng.choice([-1, 1], size)
        seed = np.zeros((size, width))
        seed[np.arange(size), colouring.colours], seed[:, -1] = 1, self.check
        self.seed = seed if self.forward else seed.T.copy()
        self.places = colouring.lanes * width + colouring.directions

    def matrix(self, product: Array) -> Any:
        """From the compressed matrix, with a column for each direction."""
        make = require("scipy.sparse", "scipy").csr_array
        parts = np.take(product, self.places), self.pattern.indices.copy(), self.pattern.indptr.copy()
        return (reach(make) if isinstance(product, Tracer) else make)(parts, shape=self.pattern.shape)

    def discrepancy(self, matrix: Any, product: Array) -> float:
        """The most by which `matrix` misses the last direction beyond rounding, as a share of its largest entry."""
        expected = plain(product)[:, -1]
        matrix = self.matrix(plain(product)) if isinstance(product, Tracer) else matrix
        matrix = matrix if self.forward else matrix.T
        unit = ROUNDING * np.finfo(dtype_of(product)).eps
        with np.errstate(all="ignore"):
            errors = np.abs(matrix @ self.check - expected)
            doubtful = np.flatnonzero(~(errors <= unit * np.abs(expected)) | np.isinf(expected))
            if not doubtful.size:
                return 0.0
            sizes = abs(matrix.tocsr()[doubtful]) @ np.abs(self.check)
            errors = errors[doubtful][~(errors[doubtful] <= unit * sizes) | ~np.isfinite(sizes)]
            return float(np.max(errors) / np.max(np.abs(expected))) if errors.size else 0.0


def compute_compressed(linearize: Linearize, point: Point, forward: bool, of_gradient: bool, seed: Array) -> Array:
    """What `jacobian(seed=)` gives, as one matrix with a column for each direction. None if the seed does not fit."""
    linear = linearize(gradient_at(linearize, point) if of_gradient else point)
    if isinstance(linear, Recording):
        _recordings.get([]).append(linear)  # should the pattern fail, this saves running the function again
    rows, _ = sizes_of(linear, point)
    if not forward and seed.shape[1] != rows:
        return None
    return linear.matrix(True, seed) if forward else linear.matrix(False, seed).T


def _as_pattern(entries: Any, shape: tuple[int, int] | None, is_symmetric: bool) -> Any:
    """A canonical CSR array of ones. A sparse matrix's stored zeros count as entries."""
    pattern = require("scipy.sparse", "scipy").csr_array(entries, shape=shape, copy=True)
    pattern = type(pattern)((np.ones(pattern.nnz, bool), pattern.indices, pattern.indptr), shape=pattern.shape)
    pattern = (pattern + pattern.T).tocsr() if is_symmetric else pattern
    pattern.sum_duplicates()
    return pattern


class SparseDerivative:
    """`args -> ` the Jacobian in a mode, or with the mode "hessian" the Hessian, as a `scipy.sparse.csr_array`."""

    def __init__(self, derived: Derived, mode: str, sparsity: Any) -> None:
        self.function, self.wrt, self.mode = derived.function, derived.wrt, mode
        self.is_hessian = mode == "hessian"
        self.sparsity: Any = None
        if sparsity is not None:
            shape = np.shape(sparsity)
            if len(shape) != 2 or (self.is_hessian and shape[0] != shape[1]):
                raise bad_input(f"sparsity has shape {shape}.", "Give a dense or sparse matrix of the result's shape.")
            self.sparsity = _as_pattern(sparsity, None, self.is_hessian)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        point = Point(self.function, args, kwargs, self.wrt)
        plans = _plans.get(code_of(self.function), dict)  # the check makes it safe for functions to share these
        key = self.mode, self.sparsity is None, tuple(point.slots), tuple(map(np.shape, point.leaves))
        plan = plans.pop(key, None)
        if self.sparsity is not None:
            plan, matrix = self._with_given_pattern(plan, point)
        elif plan is None:
            plan, matrix = self._with_new_pattern(None, self._recorded(point), point)
        else:
            plan, matrix = self._with_kept_pattern(plan, point)
        plans[key] = plan
        for stale in [*plans][:-MAX_PLANS]:
            plans.pop(stale, None)
        return self._by_argument(matrix, point)

    def _recorded(self, point: Point) -> Recording:
        return Recording(gradient_at(Recording, point) if self.is_hessian else point)

    def _compressed(self, plan: Plan, point: Point) -> tuple[Array, Recording | None]:
        """The product, if it has the plan's shape, and the tape, if the closures engine computed it."""
        options = {"forward": plan.forward, "of_gradient": self.is_hessian, "seed": plan.seed}
        token = _recordings.set(recordings := list[Recording]())
        try:
            product = operate(compute_compressed, self.function, point.args, point.kwargs, self.wrt, **options)
        finally:
            _recordings.reset(token)
        fits = product is not None and len(product) == plan.pattern.shape[not plan.forward]
        return product if fits else None, recordings[-1] if recordings else None

    def _with_kept_pattern(self, plan: Plan, point: Point) -> tuple[Plan, Any]:
        before = [array(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in point.leaves]  # f may write them
        product, recording = self._compressed(plan, point)
        if product is not None and plan.discrepancy(matrix := plan.matrix(product), product) <= plan.noise:
            return plan, matrix
        if recording is None:
            recording = self._recorded(Point(self.function, *point.arguments_with(before), self.wrt))
        return self._with_new_pattern(plan, recording, point)

    def _with_new_pattern(self, plan: Plan | None, recording: Recording, point: Point) -> tuple[Plan, Any]:
        shape = sizes_of(recording, point)
        columns, pointers = jacobian_pattern(recording)
        pattern = _as_pattern((np.ones(columns.size, bool), columns, pointers), shape, self.is_hessian)
        if plan is not None and plan.pattern.shape == shape:
            joined = _as_pattern(pattern + plan.pattern, shape, False)
            pattern = joined if joined.nnz <= 4 * pattern.nnz + 1000 else pattern  # indices that roam would fill it
        if plan is None or not _same(pattern, plan.pattern):
            plan = Plan(pattern, self.mode)
        product = recording.matrix(True, plan.seed) if plan.forward else recording.matrix(False, plan.seed).T
        matrix = plan.matrix(product)
        noise = plan.discrepancy(matrix, product)  # this pattern is right, so the function's own rounding is to blame
        if noise < ROUNDING * np.finfo(dtype_of(product)).eps:
            plan.noise = max(plan.noise, 4 * noise)
        return plan, matrix

    def _with_given_pattern(self, plan: Plan | None, point: Point) -> tuple[Plan, Any]:
        if plan is None or not _same(plan.pattern, self.sparsity):
            plan = Plan(self.sparsity, self.mode)
        shape, columns = self.sparsity.shape, sum(map(real_size, point.leaves))
        product = self._compressed(plan, point)[0] if shape[1] == columns else None
        if product is None:
            raise bad_input(
                f"sparsity has shape {shape}, which is not that of the derivative.",
                f"Give it a row for each number of the result, and {columns} columns.",
            )
        matrix = plan.matrix(product)
        if plan.discrepancy(matrix, product) > np.finfo(dtype_of(product)).eps ** 0.6:
            raise bad_input(
                "The derivative has entries outside the pattern given as sparsity, which would spoil the others.",
                "Add them to the pattern, or use sparse=True alone to have it found.",
            )
        return plan, matrix

    def _by_argument(self, matrix: Any, point: Point) -> Any:
        """A block for each differentiated argument; for a Hessian, for each pair."""
        if point.is_bare:
            return matrix
        leaves, spans, start = iter(point.leaves), list[slice | None](), 0
        for child in point.structure.children:
            stop = start + sum(map(real_size, itertools.islice(leaves, child.leaf_count)))
            spans.append(slice(start, start := stop) if child.leaf_count else None)

        def blocks(rows: slice) -> tuple[Any, ...]:
            return tuple(span and matrix[rows, span] for span in spans)

        return tuple(span and blocks(span) for span in spans) if self.is_hessian else blocks(slice(None))


def _same(a: Any, b: Any) -> bool:
    return a is b or (
        a.shape == b.shape and np.array_equal(a.indptr, b.indptr) and np.array_equal(a.indices, b.indices)
    )


def sparse_derivative(f: Any, args: tuple[Any, ...], kwargs: dict[str, Any], wrt: Wrt, mode: str, sparsity: Any) -> Any:
    derivative = SparseDerivative(operate(compute_compressed, f, (), {} if args else kwargs, wrt), mode, sparsity)
    return derivative(*args, **kwargs) if args else derivative
