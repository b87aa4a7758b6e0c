"""Operators with a sparse operand, where that or the other is traced."""

import functools
import operator
from typing import Any

import numpy as np

from ..arithmetic import UFUNC_OF_OPERATOR
from ..in_place import OPERATOR_OF_IN_PLACE
from ..op import CARRIED_READS, CARRIERS, Rule, Tracer, Wrapper, carried, no_rule, operand, reach, refuse, shape_of
from ..reductions import as_dtype
from ..table import INTERCEPTORS, OPERAND_HANDLERS, defines
from ..ufuncs import store
from .library import sparse
from .sparse_dense import DenseMatrix, require_same_as_array
from .sparse_entries import Entries
from .sparse_matrix import Fillable, Sparse, class_for, entries_of, fillable, is_sparse, made, opened, traced_data

_OPERATOR_OF_UFUNC = {ufunc: spelling for spelling, ufunc in UFUNC_OF_OPERATOR.items()}
_READ_WHOLE = """T transpose tocsr tocsc tocoo toarray todense sum mean diagonal trace copy astype conj dot multiply
    power"""  # of one of SciPy's own matrices, after its data was replaced by traced numbers


def result_class(function: Rule, *operands: Any) -> Any:
    """SciPy chooses the class, and checks the shapes, on matrices with at most one entry."""

    def stand_in(matrix: Any) -> Any:
        corner = np.zeros(int(all(matrix.shape)), int)
        return Entries(corner, corner, None, matrix.shape).plain(matrix.__class__, corner + 1.0)

    return type(function(*map(stand_in, operands)))


def _scaled(matrix: Any, change: Rule) -> Any:
    if type(matrix) is Sparse:
        return matrix._with(change(matrix._current().data))
    entries = entries_of(matrix)
    return made(type(matrix), entries.with_data(change(entries.data)))


def _sum(function: Rule, a: Any, b: Any) -> Any:
    if is_sparse(a) and is_sparse(b):
        right = entries_of(b)
        if function is operator.sub:  # an unsigned integer must be widened before it is negated
            right = right.with_data(-as_dtype(right.data, np.result_type(a.dtype, b.dtype)))
        return made(result_class(function, a, b), entries_of(a).plus(right))
    matrix, other = (a, b) if is_sparse(a) else (b, a)
    if not shape_of(other):
        if isinstance(other, Tracer) or other != 0:
            raise NotImplementedError("adding a nonzero scalar to a sparse array is not supported")
        return _scaled(matrix, operator.neg if function is operator.sub and matrix is b else operator.pos)
    total = function(*(entries_of(value).dense() if value is matrix else value for value in (a, b)))
    return DenseMatrix(total) if isinstance(matrix, sparse.spmatrix) else total


def _product(a: Any, b: Any) -> Any:
    if is_sparse(a) and is_sparse(b):
        return made(result_class(operator.matmul, a, b), entries_of(a).times(entries_of(b)))
    if not shape_of(a) or not shape_of(b):
        raise ValueError("Scalar operands are not allowed, use '*' instead")
    return entries_of(a).times_dense(b) if is_sparse(a) else entries_of(b).transposed().times_dense(a.T).T


def _each(function: Rule, matrix: Any, other: Any) -> Any:
    """`function` of each entry and the number in its place in `other`, for a product or a quotient."""
    if not shape_of(other):
        return _scaled(matrix, lambda data: function(data, other))
    entries = entries_of(matrix)
    if is_sparse(other) and other.shape == matrix.shape:
        return made(result_class(lambda a, b: a.multiply(b), matrix, other), entries.times_each(entries_of(other)))
    other = entries_of(other).dense() if is_sparse(other) else other
    if np.broadcast_shapes(other.shape, matrix.shape) != matrix.shape:
        raise no_rule("broadcasting a sparse matrix to a larger shape")
    factors = np.broadcast_to(other, matrix.shape)[entries.rows, entries.columns]
    kind = sparse.coo_matrix if isinstance(matrix, sparse.spmatrix) else sparse.coo_array
    return made(kind, entries.with_data(function(entries.data, factors)))


def _prepared(value: Any) -> Any:
    value = opened(value)
    value = value if (held := carried(value)) is None else held
    return value if is_sparse(value) else value.refused() if type(value) is DenseMatrix else operand(value)


def _operate_in_place(function: Rule, matrix: Any, other: Any) -> Any:
    """SciPy scales a matrix in place, and adds to a LIL matrix in place. Otherwise it makes a new one."""
    result = operate(function, matrix, other)
    is_scaled = function in (operator.mul, operator.truediv) and not shape_of(other)
    if not is_scaled and not (matrix.format == "lil" and function in (operator.add, operator.sub)):
        return result
    if type(matrix) is Fillable:
        result = result if is_scaled else made(matrix.__class__, entries_of(result))
        matrix.matrix = opened(result)
    elif (
        type(matrix) is Sparse and matrix._is_exact and isinstance(matrix.data, Tracer) and result.dtype == matrix.dtype
    ):
        store(matrix.data, ..., result.data)
    elif type(matrix) is Sparse:
        matrix._note_change()
        matrix._entries = entries_of(result) if is_scaled else entries_of(result).canonical()
        matrix._keys = None
    elif matrix.format in ("lil", "dok"):
        raise refuse(
            f"A {type(matrix).__name__} from outside the function is changed in place by a differentiated value.",
            "Write `a = a * b` in place of `a *= b`.",
        )
    else:
        held = traced_data(matrix)
        matrix.data = function(matrix.data if held is None else held, other)  # for the matrix's other names
        return result
    return matrix


def operate(function: Rule, *operands: Any) -> Any:
    if function in OPERATOR_OF_IN_PLACE:
        return _operate_in_place(OPERATOR_OF_IN_PLACE[function], *operands)
    function, (a, b) = _OPERATOR_OF_UFUNC.get(function, function), map(_prepared, operands)
    if not isinstance(a, Tracer | Wrapper) and not isinstance(b, Tracer | Wrapper):
        return fillable(function(a, b))
    matrix, other = (a, b) if is_sparse(a) else (b, a)
    is_matrix = isinstance(matrix, sparse.spmatrix)  # for which * and ** are matrix products
    if function in (operator.add, operator.sub):
        return _sum(function, a, b)
    if function is operator.matmul or (function is operator.mul and is_matrix and shape_of(other)):
        return _product(a, b)
    if function is operator.mul or (function is operator.truediv and not is_sparse(b)):
        return _each(function, matrix, other)
    if function is operator.pow and type(a) is Sparse and not is_matrix:
        return a.power(b)
    if function is operator.pow and isinstance(b, int | np.integer) and b > 0:
        return functools.reduce(_product, [a] * (b - 1), a.copy())
    raise no_rule(f"{function.__name__} of a sparse matrix")


@defines((sparse.spmatrix, "dot"), (sparse.sparray, "dot"))
def dot(matrix: Any, other: Any) -> Any:
    return operate(operator.matmul if np.ndim(other) else operator.mul, matrix, other)


@defines((sparse.spmatrix, "multiply"), (sparse.sparray, "multiply"))
def multiply(matrix: Any, other: Any) -> Any:
    return _each(operator.mul, _prepared(matrix), _prepared(other))


def _absolute(matrix: Any) -> Any:
    entries = entries_of(matrix).canonical()
    return made(matrix.__class__, entries.with_data(abs(entries.data)))


def _compared(matrix: Any, function: Rule, other: Any) -> Any:
    """Left to Python, `a != b` would be True whatever their entries."""
    if not (is_sparse(other) or isinstance(other, np.ndarray | np.generic | int | float | complex)):
        return NotImplemented
    return operate(function, matrix, other)


_wrapper: Any
for _wrapper in (Sparse, Fillable):
    for _name in ("add", "sub", "mul", "matmul", "truediv", "pow"):
        _function = getattr(operator, _name)
        setattr(_wrapper, f"__{_name}__", lambda self, other, function=_function: operate(function, self, other))
        setattr(_wrapper, f"__r{_name}__", lambda self, other, function=_function: operate(function, other, self))
        setattr(_wrapper, f"__i{_name}__", lambda self, other, f=_function: _operate_in_place(f, self, other))
    for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
        setattr(_wrapper, f"__{_name}__", functools.partialmethod(_compared, getattr(operator, _name)))
    _wrapper.__neg__ = lambda self: operate(operator.mul, self, -1)
    _wrapper.__abs__ = _absolute
Sparse.dot = lambda self, other: dot(self, other)  # type: ignore[attr-defined]
Sparse.multiply = lambda self, other: multiply(self, other)  # type: ignore[attr-defined]
OPERAND_HANDLERS[sparse.spmatrix] = OPERAND_HANDLERS[sparse.sparray] = operate


def _carried(matrix: Any) -> Any:
    return None if traced_data(matrix) is None else made(type(matrix), entries_of(matrix))


for _format in ("csr", "csc", "coo", "dia", "bsr"):
    for _kind in (class_for(_format, is_matrix=True), class_for(_format, is_matrix=False)):
        CARRIERS[_kind] = _carried
        CARRIED_READS[_kind] = frozenset(_READ_WHOLE.split())


def intercept(function: Rule, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Library code gets the matrix inside a `Fillable`, and a `DenseMatrix` only where an array means the same."""
    kinds = {*map(type, args), *map(type, kwargs.values())}
    if DenseMatrix in kinds:
        require_same_as_array(function, args)
    if Sparse in kinds and function in (np.sum, np.mean, np.transpose):  # NumPy hands these to the methods
        return getattr(args[0], function.__name__)(*args[1:], **kwargs)
    if Fillable not in kinds:
        return NotImplemented
    return reach(function)(*map(opened, args), **{name: opened(value) for name, value in kwargs.items()})


INTERCEPTORS.append(intercept)
