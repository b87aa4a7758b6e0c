"""SciPy's sparse matrices under staging. Where the entries lie is folded in; their numbers are run-time values."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse.linalg import SuperLU

from ...errors import name_of
from ...rules.op import operand
from ...rules.scipy_.sparse_arithmetic import intercept, operate
from ...rules.scipy_.sparse_linalg import Factorisation, dtype_of_factors
from ...rules.scipy_.sparse_matrix import LISTED, Fillable, Sparse, entries_of, is_sparse, made, stored_entries
from ...rules.table import definition_of, method_definition
from ...values.trees import mapped
from ..ir import CannotStage
from ..staged import Staged, StagedArray
from .objects import is_staged
from .sequences import StagedList

if TYPE_CHECKING:
    from .objects import Objects

LARGEST_DENSE = 1 << 16  # elements of a run-time array that is made sparse: each one becomes an entry
_PATTERNS = {"coo": ("row", "col"), "dia": ("offsets",)}
_CHANGING = frozenset("setdiag resize eliminate_zeros sum_duplicates sort_indices prune".split())
_READING = frozenset("nonzero getnnz count_nonzero max min argmax argmin maximum minimum sqrt sign log1p expm1".split())
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_CHANGED = "A sparse matrix is changed"
_OUTSIDE = f"{_CHANGED}, and it belongs to the world outside the function."


def is_same_pattern(live: Any, kept: Any) -> bool:
    return bool(live.shape == kept.shape and (live == kept).all())


def _sparing(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """SciPy sorts and merges entries in place, which would move them from where the guard has just found them."""
    spared = (arg if getattr(arg, "has_canonical_format", True) else arg.copy() for arg in args)
    return function(*spared, **kwargs)


class SparseMatrices:
    def __init__(self, objects: Objects) -> None:
        self.objects, self.outside, self.trace = objects, objects.outside, objects.trace
        self.numbers_outside: list[StagedArray] = []

    def root(self, real: Any, variable: str) -> Sparse | Factorisation | None:
        """The stand-in for a matrix or a factorisation from outside."""
        outside, kind = self.outside, type(real)
        if kind is not SuperLU and not (is_sparse(real) and real.ndim == 2):
            return None
        outside.require(f"{variable}.shape == {tuple(map(int, real.shape))}")
        if kind is SuperLU:
            dtype = dtype_of_factors(real)
            outside.require(f"{outside.constant(dtype_of_factors)}({variable}) == {outside.constant(dtype)}")
            return Factorisation.constant(self.trace.wrap(outside.object_input(variable)), real.shape, dtype)
        if real.format in ("lil", "dok"):
            real = outside.values[variable := outside.bind(f"{variable}.tocsr()")]
        for part in _PATTERNS.get(real.format, ("indices", "indptr")):
            kept = outside.constant(getattr(real, part).copy())
            outside.require(f"{outside.constant(is_same_pattern)}({variable}.{part}, {kept})")
        outside.require(f"{variable}.data.shape == {real.data.shape}")
        self.numbers_outside.append(data := self.trace.arrays.freeze(outside.load(f"{variable}.data"), _OUTSIDE))
        with self.trace.builder.at_depth(0):
            entries = stored_entries(real.copy(), data.reshape(real.data.shape))
        return Sparse(kind, entries, kind is type(real) and real.format in LISTED)

    def attribute(self, matrix: Any, name: str) -> Any:
        self._merge_stores(matrix)
        if name in _READING and id(matrix) in self.outside.origins:
            return lambda *args, **kwargs: self._by_scipy(getattr(matrix.__class__, name), matrix, *args, **kwargs)
        has_new_data = type(matrix) not in (Sparse, Fillable) and is_staged(matrix)
        if has_new_data and name not in ("data", "indices", "indptr", "row", "col", "nnz", *_CHANGING):
            matrix = made(type(matrix), entries_of(matrix))
        return getattr(matrix, name)

    def _by_scipy(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A call with no rule, on matrices from outside and constants: the guard makes it."""
        outside = self.outside
        if is_staged(kwargs) or any(is_staged(arg) and not self._is_outside(arg) for arg in args):
            raise CannotStage(f"{name_of(function)} is given a value that is known only at run time.")
        for matrix in filter(self._is_outside, args if function.__name__ not in ("nonzero", "getnnz") else ()):
            entries = (matrix.T if matrix.format == "csc" else matrix)._current()
            matrix._is_exact &= entries.canonical() is entries  # a plain call would go on with the entries sorted
        parts = [outside.origins[id(x)] if self._is_outside(x) else outside.constant(self._settled(x)) for x in args]
        keywords = outside.constant(self._settled(kwargs))
        call = f"{outside.constant(_sparing)}({outside.constant(function)}, {', '.join(parts)}, **{keywords})"
        result = outside.load(outside.bind(call, f"<{function.__name__} of {outside.path_of(parts[0])}>"))
        for part in result if type(result) is tuple else [result]:
            self.trace.arrays.freeze(part, _OUTSIDE)  # it may be a view of the matrix's own array
        return result

    def _is_outside(self, value: Any) -> bool:
        return type(value) is Sparse and id(value) in self.outside.origins

    def _merge_stores(self, matrix: Any) -> None:
        """A matrix holds its stores back until it is used. What it makes of them must outlast the loop that uses it."""
        held = matrix.matrix if type(matrix) is Fillable else matrix
        if type(held) is Sparse and (regions := self.objects.heap.younger_regions(matrix)):
            with self.trace.builder.at_depth(regions[0].depth - 1):
                entries_of(held)

    def binary(self, name: str, a: Any, b: Any, in_place: bool) -> Any:
        if in_place and not is_sparse(a):
            return NotImplemented
        if name in _COMPARISONS and (self._is_outside(a) or self._is_outside(b)):
            return self._by_scipy(getattr(operator, name), a, b)
        self._merge_stores(a)
        self._merge_stores(b)
        if in_place := in_place and (a.format in ("lil", "dok") or (name in ("mul", "truediv") and not np.ndim(b))):
            self.require_changeable(a)  # otherwise SciPy makes a new matrix
        function, operands = getattr(operator, f"__{'i' * in_place}{name}__"), (a, b)
        if not is_staged(operands):
            return self.objects.adopted(function(*self.objects.known(operands)))
        result = operate(function, *(x if is_staged(x) else self.objects.known(x) for x in operands))
        return self.objects.adopted(result)

    def item(self, matrix: Any, key: Any) -> Any:
        self._merge_stores(matrix)
        return self.objects.adopted(matrix[self.objects.data.settled(key)])

    def set_item(self, matrix: Any, key: Any, value: Any) -> None:
        self.require_changeable(matrix)
        matrix[self.objects.data.settled(key)] = value if is_staged(value) else self.objects.known(value)

    def set_attribute(self, matrix: Any, name: str, value: Any) -> None:
        self.objects.require_changeable(matrix, _CHANGED)  # a matrix that shares its numbers keeps the old ones
        if name != "data" or type(matrix) is Fillable:
            raise CannotStage(f"The attribute {name} of a sparse matrix is set.")
        matrix.data = value if type(matrix) is Sparse else self.trace.hold(operand(value))

    def require_changeable(self, matrix: Any) -> None:
        data = matrix._entries.data if type(matrix) is Sparse else None
        if type(data) is StagedArray and any(data._root() is numbers for numbers in self.numbers_outside):
            raise CannotStage(_OUTSIDE)
        self.objects.require_changeable(matrix, _CHANGED)

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A function of scipy.sparse, a method of a matrix or of its factors, or a call that is given a matrix."""
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        module, adopted = getattr(function, "__module__", None) or "", self.objects.adopted
        if (
            module.startswith(("numpy", "scipy"))
            and (result := intercept(function, args, kwargs)) is not NotImplemented
        ):
            return adopted(result)
        if type(owner) is SuperLU:
            return adopted(method_definition(owner, name)(owner, *args, **kwargs))  # type: ignore[misc]
        if not (is_sparse(owner) or module.startswith("scipy.sparse")):
            return NotImplemented
        if is_sparse(owner) and name in _CHANGING:
            self.require_changeable(owner)
        for arg in args:
            self._merge_stores(arg)
        definition = method_definition(owner, name) if is_sparse(owner) else definition_of(function)
        if type(owner) in (Sparse, Fillable):
            return adopted(function(*self._settled(args), **self._settled(kwargs)))
        if not (is_staged((args, kwargs)) or (definition is not None and definition.always)):
            return NotImplemented
        if definition is None:
            args, kwargs = self._settled((args, kwargs))
            return NotImplemented if is_staged((args, kwargs)) else self.objects.call(function, args, kwargs)
        if isinstance(function, type) and args and type(args[0]) is StagedArray and args[0].size > LARGEST_DENSE:
            raise CannotStage("A large array is made sparse, and its zeros are known only at run time.")
        return adopted(definition(*[owner] * is_sparse(owner), *self._settled(args), **self._settled(kwargs)))

    def _settled(self, value: Any) -> Any:
        """Arguments with their integers, which say where entries lie, and their constants as plain values."""

        def settled(part: Any) -> Any:
            part = operand(part) if type(part) is StagedList else part
            is_plain = isinstance(part, Staged) and (part.dtype.kind in "biu" or not is_staged(part))
            return self.objects.known(part) if is_plain else part

        return mapped(settled, value)
