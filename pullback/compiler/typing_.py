"""The shape and dtype of an operation's result."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..rules import reductions, shaping
from ..rules.indexing import getitem
from ..rules.numpy_ import solving
from ..rules.op import PYTHON_NUMBERS, Op, dtype_of
from ..rules.products import matmul
from .integers import affine_of, equal, greatest, least
from .ir import INT, Atom, Index, Span, Type, Var, has_arrays, type_of

Extents = tuple[Atom, ...]
REDUCTIONS = frozenset(
    {reductions.total, reductions.largest, reductions.smallest, reductions.product}
    | {reductions.any_true, reductions.all_true}
)
_PER_MATRIX = frozenset({solving.determinant, solving.log_determinant, solving.sign_of_determinant})
_LIKE_MATRIX = frozenset({solving.inverse, solving.cholesky, solving.cofactors_op})
_TYPED = REDUCTIONS | _PER_MATRIX | _LIKE_MATRIX | {getitem, matmul, solving.solve, reductions.running_total}
_TYPED |= {shaping.reshape, shaping.broadcast, shaping.permute, shaping.convert, shaping.join, shaping.pile}
_TYPED |= {shaping.real, shaping.imag}


def _sample(dtype: np.dtype[Any], weak: bool, value: float) -> Any:
    number = dtype.type(value if dtype.kind in "fc" else 1)
    return number.item() if weak else number


@functools.lru_cache(maxsize=4096)
def _scalar_type(op: Op, operands: tuple[tuple[np.dtype[Any], bool], ...]) -> tuple[np.dtype[Any], bool]:
    def run(value: float) -> Any:
        with np.errstate(all="ignore"):
            return op.evaluate(*(_sample(dtype, weak, value) for dtype, weak in operands))

    try:
        result = run(0.5)
    except ValueError:  # outside the domain of a `math` function
        result = run(1.5)
    return dtype_of(result), type(result) in PYTHON_NUMBERS


def _goes_negative(exponent: Atom) -> bool:
    low = least(affine_of(exponent))
    return low < 0 if low is not None else greatest(exponent) is not None


class Typer:
    """`agree(a, b)` is called for two extents that must be equal but are not known to be; it returns the one to use."""

    def __init__(self, agree: Callable[[Atom, Atom], Atom], add: Callable[[Atom, Atom], Atom]) -> None:
        self.agree, self.add = agree, add

    def same(self, a: Atom, b: Atom) -> Atom:
        if equal(a, b):
            return a
        if type(a) is int and type(b) is int:
            raise ValueError(f"extents {a} and {b} do not match")
        return self.agree(a, b)

    def broadcast(self, *shapes: Extents) -> Extents:
        result = [1] * max(map(len, shapes))
        for shape in shapes:
            for axis, n in enumerate(shape, len(result) - len(shape)):
                if not equal(n, 1):
                    result[axis] = n if equal(result[axis], 1) else self.same(result[axis], n)
        return tuple(result)

    def fits(self, shape: Extents, into: Extents) -> None:
        if len(shape) > len(into):
            raise ValueError("an array cannot be broadcast to fewer dimensions")
        for n, m in zip(reversed(shape), reversed(into)):
            if not equal(n, 1):
                self.same(n, m)

    def indexed(self, shape: Extents, index: Index) -> Extents:
        if not index:
            return shape
        extents = [1 if item is None else item.count for item in index if item is None or type(item) is Span]
        if has_arrays(index):
            at = gathered_axis(index)
            extents[at:at] = self.broadcast(*(item.shape for item in index if type(item) is Var))
        return tuple(extents)

    @staticmethod
    def knows(op: Op, params: dict[str, Any]) -> bool:
        """Whether the result's type follows from a rule here. If not, only an example can tell."""
        return op in _TYPED or (op.form == "elementwise" and not params)

    def result(self, op: Op, args: Sequence[Atom], params: dict[str, Any]) -> Type:
        types = [*map(type_of, args)]
        if op.form == "elementwise" and not params:
            dtype, weak = _scalar_type(op, tuple((kind.dtype, kind.weak) for kind in types))
            if op.spells and op.name == "power" and weak and dtype == INT and _goes_negative(args[1]):
                dtype = np.dtype(float)
            return Type(shape := self.broadcast(*(kind.shape for kind in types)), dtype, weak and not shape)
        shape, dtype, _ = types[0]
        if op is getitem:
            return Type(self.indexed(shape, params["index"]), dtype)
        if op is shaping.reshape:
            return Type(params["shape"], dtype)
        if op is shaping.broadcast:
            self.fits(shape, params["shape"])
            return Type(params["shape"], dtype)
        if op is shaping.permute:
            if len(params["axes"]) != len(shape):
                raise ValueError("axes don't match array")
            return Type(tuple(shape[axis] for axis in params["axes"]), dtype)
        if op is shaping.convert:
            return Type(shape, params["dtype"])
        if op in (shaping.real, shaping.imag):
            return Type(shape, dtype.type(0).real.dtype)
        if op is reductions.running_total:
            return Type(shape, np.sum(dtype.type(0)).dtype)
        if op in REDUCTIONS:
            axes, keeps = params["axis"], params["keepdims"]
            shape = tuple(1 if i in axes else n for i, n in enumerate(shape) if keeps or i not in axes)
            return Type(shape, op.evaluate(dtype.type(0)).dtype)
        if op in (shaping.join, shaping.pile):
            return Type(self._joined(op, types, params["axis"]), np.result_type(*(kind.dtype for kind in types)))
        if op is matmul:
            return Type(self._product(shape, types[1].shape), np.result_type(dtype, types[1].dtype))
        return self._linear_algebra(op, types)

    def _joined(self, op: Op, types: list[Type], axis: int) -> Extents:
        shape = list(types[0].shape)
        for other in types[1:]:
            if len(other.shape) != len(shape):
                raise ValueError("all the input arrays must have the same number of dimensions")
            for i, n in enumerate(other.shape):
                shape[i] = self.add(shape[i], n) if op is shaping.join and i == axis else self.same(shape[i], n)
        return tuple(shape) if op is shaping.join else (*shape[:axis], len(types), *shape[axis:])

    def _product(self, a: Extents, b: Extents) -> Extents:
        if not a or not b:
            raise ValueError("matmul: an operand does not have enough dimensions")
        self.same(a[-1], b[-2 if len(b) > 1 else 0])
        return (*self.broadcast(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))

    def _linear_algebra(self, op: Op, types: list[Type]) -> Type:
        if any(len(kind.shape) < 2 for kind in types):
            raise np.linalg.LinAlgError("an array must be at least two-dimensional")
        *stack, rows, columns = types[0].shape
        size = self.same(rows, columns)
        dtype = np.result_type(*(kind.dtype if kind.dtype.kind in "fc" else float for kind in types))
        if op is solving.solve:
            *others, length, count = types[1].shape
            return Type((*self.broadcast(tuple(stack), tuple(others)), self.same(size, length), count), dtype)
        if op in _LIKE_MATRIX:
            return Type(types[0].shape, dtype)
        return Type(tuple(stack), dtype.type(0).real.dtype if op is solving.log_determinant else dtype)


def gathered_axis(index: Index) -> int:
    """Where NumPy puts the axes of the index arrays: in their place if they are adjacent, else first."""
    places = [i for i, item in enumerate(index) if item is not None and type(item) is not Span]
    return places[0] if places[-1] - places[0] == len(places) - 1 else 0


def static_size(shape: Extents) -> int | None:
    return math.prod(shape) if all(type(n) is int for n in shape) else None
