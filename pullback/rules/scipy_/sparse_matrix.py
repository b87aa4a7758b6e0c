"""What stands for a SciPy sparse matrix or array whose numbers are traced."""

from __future__ import annotations

import copy
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..arrays import array
from ..indexing import scatter
from ..op import Array, Rule, Tracer, Wrapper, operand, reach, refuse, shape_of
from ..reductions import as_dtype
from .common import StandIn
from .library import sparse
from .sparse_dense import DenseMatrix
from .sparse_entries import Entries, Labels, overwritten

FORMATS = ("csr", "csc", "coo", "dia", "bsr", "lil", "dok")
LISTED = ("csr", "csc", "coo")  # these store one number for each entry, in the order in which `tocoo` lists them


def format_of(kind: Any) -> str:
    return next(name for name in FORMATS if issubclass(kind, (class_for(name, True), class_for(name, False))))


def class_for(format: str, is_matrix: bool) -> Any:
    return getattr(sparse, f"{format}_{'matrix' if is_matrix else 'array'}")


def is_sparse(value: Any) -> bool:
    return isinstance(value, sparse.sparray | sparse.spmatrix)  # a wrapper answers for its class


def other_than_two_axes() -> Exception:
    return refuse("A sparse array with other than two axes meets differentiated values.", "Reshape it to a matrix.")


def entries_of(value: Any) -> Entries:
    if type(value := opened(value)) is Sparse:
        return value._current()
    if is_sparse(value) and value.ndim != 2:
        raise other_than_two_axes()
    if not is_sparse(value):
        return Entries.of_dense(value)
    if (data := traced_data(value)) is None:
        return Entries.of_plain(value)
    return stored_entries(value, data)


def stored_entries(matrix: Any, data: Array) -> Entries:
    """Those of one of SciPy's own matrices, with `data` in place of its own."""
    twin = copy.copy(matrix)
    if matrix.format in LISTED:
        twin.data = np.ones(data.shape)
        return Entries.of_plain(twin).with_data(data)
    twin.data = (labels := Labels()).of(data)
    entries = Entries.of_plain(twin)
    return entries.with_data(labels.numbers(entries.data))


def traced_data(matrix: Any) -> Array | None:
    """The traced numbers that were put in the `data` of one of SciPy's own matrices."""
    if matrix.format in ("lil", "dok"):
        return None
    data = reach(operator.getitem)(matrix.data, ...)  # the trace knows which plain arrays have received any
    return data if isinstance(data, Tracer) else None


def made(kind: Any, entries: Entries, is_exact: bool = False) -> Any:
    """A matrix of class `kind`. It `is_exact` if SciPy's would hold just these entries."""
    name = format_of(kind)
    if name != "coo" or not is_exact:
        entries = entries.transposed().canonical().transposed() if name == "csc" else entries.canonical()
    if isinstance(entries.data, Tracer) and not entries.data._is_constant():
        return Sparse(kind, entries, is_exact and name in LISTED)
    return fillable(entries.plain(kind, np.array(entries.data)))


def rearranged(function: Rule, matrices: Any) -> Any:
    """A SciPy function that only moves entries about. It takes a matrix, or nested lists of them."""
    labels = Labels()

    def labelled(value: Any) -> Any:
        if type(value) in (list, tuple):
            return [*map(labelled, value)]
        if not is_sparse(value):
            return None if value is None else labels.of(value)
        entries = entries_of(value).canonical()
        return entries.plain(value.__class__, labels.of(entries.data))

    return unlabelled(function(labelled(matrices)), labels)


def unlabelled(result: Any, labels: Labels) -> Any:
    if isinstance(result, np.matrix):
        return DenseMatrix(labels.numbers(result))
    if not is_sparse(result):
        return labels.numbers(result)
    if result.ndim != 2:
        raise refuse("This gives a sparse array with one axis.", "Index with a slice or a list, or use .toarray().")
    entries = Entries.of_plain(result)
    return made(type(result), entries.with_data(labels.numbers(entries.data)))


class Fillable(Wrapper):
    """A LIL or DOK matrix made during a differentiation: SciPy's own, until a traced value is stored in it."""

    __array_ufunc__ = None

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    __class__ = property(lambda self: self.matrix.__class__)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "matrix"), name)

    def _target(self, value: Any) -> Any:
        """The matrix, in a form that can take `value`, and that value."""
        value = opened(value) if is_sparse(value) else operand(value)
        if isinstance(value, Tracer) and value._is_constant():
            value = np.asarray(value)
        if isinstance(value, Tracer | Wrapper) and type(self.matrix) is not Sparse:
            self.matrix = Sparse(type(self.matrix), entries_of(self.matrix).canonical(), False)
        return self.matrix, value

    def __getitem__(self, key: Any) -> Any:
        return fillable(self.matrix[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        matrix, value = self._target(value)
        matrix[key] = value

    def setdiag(self, values: Array, k: int = 0) -> None:
        matrix, values = self._target(values)
        matrix.setdiag(values, k)

    def copy(self) -> Any:
        return Fillable(self.matrix.copy())

    __copy__, __deepcopy__ = copy, lambda self, memo: self.copy()

    def __repr__(self) -> str:
        return repr(self.matrix)


def fillable(matrix: Any) -> Any:
    needs_wrapper = type(matrix) is not Sparse and getattr(matrix, "format", "") in ("lil", "dok")
    return Fillable(matrix) if needs_wrapper else matrix


def opened(value: Any) -> Any:
    """The matrix inside a `Fillable`."""
    return value.matrix if type(value) is Fillable else value


def _read_only(places: Any) -> Any:
    """Matrices share their places where SciPy's would not, so a store in them would reach too far."""
    return np.broadcast_to(places, places.shape)


class Sparse(StandIn):
    """Its operators are in `sparse_arithmetic.py`."""

    __array_ufunc__ = None
    ndim = 2

    def __init__(self, kind: Any, entries: Entries, is_exact: bool) -> None:
        self._kind, self._entries, self._is_exact = kind, entries, is_exact
        self._cells: dict[int, Array] = {}  # stores not yet merged, by key, so that each costs what it touches
        self._keys: Any = None
        self._shared_changes, self._changes = [0], 0  # to the numbers that SciPy would share, and through this matrix
        self.shape, self.format, self._is_matrix = entries.shape, format_of(kind), issubclass(kind, sparse.spmatrix)

    __class__ = property(lambda self: self._kind)
    dtype = property(lambda self: self._entries.data.dtype)

    def _sharing(self, kind: Any, entries: Entries) -> Sparse:
        """A matrix to which SciPy would give the same array of numbers."""
        other = Sparse(kind, entries, self._is_exact)
        if self.format in LISTED:
            other._shared_changes, other._changes = self._shared_changes, self._changes
        return other

    def _note_change(self) -> None:
        """One that does not reach the matrices with which this one shares its numbers."""
        self._shared_changes[0] += 1
        self._changes += 1

    def _require_fresh(self) -> None:
        if self._changes != self._shared_changes[0]:
            raise refuse(
                "This sparse matrix shares its numbers with another, such as its transpose, that has since changed.",
                "Make one of the two a .copy().",
            )

    def _current(self) -> Entries:
        self._require_fresh()
        if self._cells:
            self._entries, self._cells, self._keys = overwritten(self._entries, self._cells), {}, None
        return self._entries

    def _stored(self) -> Entries:
        self._require_fresh()
        if not self._is_exact:
            raise refuse(
                "The storage of this sparse matrix is read, and it differs from SciPy's while it is differentiated: "
                "entries that are zero are kept.",
                "Read the storage only of a matrix built from (data, indices), or use .diagonal(), .sum() or indexing.",
            )
        return self._entries

    def _set_data(self, data: Array) -> None:
        self._entries = self._stored().with_data(operand(data))
        self._shared_changes = [self._changes]

    data = property(lambda self: self._stored().data, _set_data)
    nnz = size = property(lambda self: self._stored().rows.size)
    row = property(lambda self: _read_only(self._stored().rows))
    col = property(lambda self: _read_only(self._stored().columns))
    coords = property(lambda self: (self.row, self.col))
    indices = property(lambda self: self.col if self.format == "csr" else self.row)

    @property
    def indptr(self) -> Any:
        axis = int(self.format == "csc")
        return _read_only(np.searchsorted(self._stored()[axis], np.arange(self.shape[axis] + 1)))

    def _title(self) -> str:
        return f"sparse.{self._kind.__name__}"

    def _has(self, name: str) -> bool:
        return hasattr(self._kind, name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("to") and name[2:] in FORMATS:
            return lambda copy=False: self.asformat(name[2:], copy)
        return super().__getattr__(name)

    def __bool__(self) -> bool:
        if self.shape != (1, 1):
            raise ValueError("The truth value of an array with more than one element is ambiguous.")
        return bool(self.sum() != 0)

    def _operand(self) -> Array:
        raise refuse("A differentiated sparse matrix is used where an array is needed.", "Use its .toarray().")

    def __repr__(self) -> str:
        return f"<differentiated {self._kind.__name__} of shape {self.shape}>"

    def _with(self, data: Array) -> Sparse:
        return Sparse(self._kind, self._current().with_data(data), self._is_exact)

    def asformat(self, format: str | None, copy: bool = False) -> Any:
        if format in (None, self.format):
            return self.copy() if copy else self
        return self._converted(class_for(format, self._is_matrix), copy)

    def _converted(self, kind: Any, copy: bool) -> Any:
        if self.format in LISTED and format_of(kind) in (self.format, "coo"):
            source = self.copy() if copy else self
            return source._sharing(kind, source._current())
        entries = self.copy()._entries
        keeps_duplicates = self._is_exact and self.format != "coo" and np.unique(entries.keys).size < entries.rows.size
        return made(kind, entries, self._is_exact and not keeps_duplicates)

    def copy(self) -> Sparse:
        return self._with(self._current().data.copy())

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        if not copy and dtype == self.dtype:
            return self
        return made(self._kind, self._current().with_data(array(self._current().data, dtype)), self._is_exact)

    def conj(self) -> Sparse:
        return self._with(np.conjugate(self._current().data))

    def transpose(self) -> Sparse:
        kind = class_for({"csr": "csc", "csc": "csr"}.get(self.format, self.format), self._is_matrix)
        return self._sharing(kind, self._current().transposed())

    conjugate, T, __copy__ = conj, property(transpose), copy
    __deepcopy__, __array__ = lambda self, memo: self.copy(), lambda self, *args, **kwargs: self._operand()
    real = property(lambda self: self._with(self._current().data.real))
    imag = property(lambda self: self._with(self._current().data.imag))

    def toarray(self) -> Array:
        return self._current().dense()

    def _dense(self, values: Array) -> Any:
        return DenseMatrix(values) if self._is_matrix else values

    def todense(self) -> Any:
        return self._dense(self.toarray())

    def diagonal(self, k: int = 0) -> Array:
        return rearranged(lambda matrix: matrix.diagonal(k), self)

    def trace(self, offset: int = 0) -> Array:
        return np.sum(self.diagonal(offset))

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return rearranged(lambda matrix: matrix.reshape(*shape, order=order), self)

    def getrow(self, i: int) -> Any:
        return rearranged(lambda matrix: matrix.getrow(i), self)

    def getcol(self, j: int) -> Any:
        return rearranged(lambda matrix: matrix.getcol(j), self)

    def sum(self, axis: int | None = None) -> Any:
        entries = self._current()
        if axis is None:
            return np.sum(entries.data)
        kept = 1 - normalize_axis_index(axis, 2)
        widened = as_dtype(entries.data, np.sum(np.zeros(1, self.dtype)).dtype)  # True and True make 2
        sums = scatter(widened, index=entries[kept], shape=(self.shape[kept],))
        return DenseMatrix(np.expand_dims(sums, axis)) if self._is_matrix else sums

    def mean(self, axis: int | None = None) -> Any:
        count = self.shape[0] * self.shape[1] if axis is None else self.shape[axis]
        return self._with(self._current().data / count).sum(axis)

    def power(self, n: Array) -> Any:
        if not isinstance(n, Tracer) and n == 0:
            raise NotImplementedError("zero power is not supported as it would densify the matrix.")
        entries = self._current().canonical()
        return made(self._kind, entries.with_data(np.power(entries.data, n)), self._is_exact)

    def sum_duplicates(self) -> None:
        self._is_exact = self._is_exact and self._current().canonical() is self._entries

    sort_indices = sum_duplicates

    def eliminate_zeros(self) -> None:
        self._is_exact = False

    def _keys_at(self, key: Any) -> Any:
        if type(key) is tuple and len(key) == 2 and all(isinstance(i, int | np.integer) for i in key):
            return range(self.shape[0])[key[0]] * self.shape[1] + range(self.shape[1])[key[1]]
        rows, columns = (np.broadcast_to(i, self.shape)[key] for i in np.indices(self.shape, np.int64, sparse=True))
        return rows * self.shape[1] + columns

    def _cell(self, key: int) -> Array | None:
        self._require_fresh()
        if key in self._cells:
            return self._cells[key]
        if self._keys is None:
            self._entries, self._is_exact = self._entries.canonical(), self._is_exact and self.format == "csr"
            self._keys = self._entries.keys
        place = int(np.searchsorted(self._keys, key))
        return self._entries.data[place] if place < self._keys.size and self._keys[place] == key else None

    def __getitem__(self, key: Any) -> Any:
        is_listed = type(key) is tuple and len(key) == 2 and not any(isinstance(i, slice) for i in key)
        if not (is_listed and not self._is_exact and np.ndim(keys := self._keys_at(key)) != 1):
            return rearranged(lambda matrix: matrix[key], self)
        zero = self.dtype.type(0)
        cells = [zero if (cell := self._cell(k)) is None else cell for k in np.ravel(keys).tolist()]
        return made(self._kind, entries_of(np.reshape(operand(cells), keys.shape))) if np.ndim(keys) else cells[0]

    def __setitem__(self, key: Any, value: Any) -> None:
        keys, values = self._keys_at(key), entries_of(value).dense() if is_sparse(value) else operand(value)
        if shape_of(values):
            values = np.reshape(values, np.shape(keys)) if values.size == np.size(keys) else values
            values = np.broadcast_to(values, np.shape(keys)).flatten()
        self._is_exact = False
        self._note_change()
        for i, place in enumerate(np.ravel(keys).tolist()):
            number = values[i] if shape_of(values) else values[()] if isinstance(values, np.ndarray) else values
            if isinstance(number, Tracer) or number != 0 or self._cell(place) is not None:
                self._cells[place] = number

    def setdiag(self, values: Array, k: int = 0) -> None:
        if not -self.shape[0] < k < self.shape[1]:
            raise ValueError("k exceeds array dimensions")
        values, first = operand(values), (max(-k, 0), max(k, 0))
        steps = np.arange(min(*map(operator.sub, self.shape, first), *shape_of(values)))
        self[first[0] + steps, first[1] + steps] = values[: steps.size] if shape_of(values) else values
