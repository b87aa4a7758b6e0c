"""The entries of a sparse matrix: plain positions, and numbers that may be traced.

An entry that is zero at this point is kept, because its derivative need not be.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..indexing import getitem, scatter
from ..op import Array, Tracer, operand
from .library import sparse


class Entries(NamedTuple):
    """Those at the same place add up."""

    rows: Any
    columns: Any
    data: Array
    shape: tuple[int, int]

    @classmethod
    def of_plain(cls, matrix: Any) -> Entries:
        listed = matrix.tocoo()
        return cls(listed.row, listed.col, listed.data, listed.shape)

    @classmethod
    def of_dense(cls, dense: Array) -> Entries:
        dense = np.atleast_2d(operand(dense))
        if dense.ndim != 2:
            raise ValueError(f"a sparse matrix has two axes, not {dense.ndim}")
        rows, columns = np.nonzero(np.ones(dense.shape, bool) if isinstance(dense, Tracer) else dense)
        return cls(rows, columns, dense[rows, columns], dense.shape)

    @property
    def keys(self) -> Any:
        return self.rows.astype(np.int64) * self.shape[1] + self.columns

    def transposed(self) -> Entries:
        return Entries(self.columns, self.rows, self.data, self.shape[::-1])

    def with_data(self, data: Array) -> Entries:
        return self._replace(data=data)

    def selected(self, index: Any) -> Entries:
        return Entries(self.rows[index], self.columns[index], getitem(self.data, index=index), self.shape)

    def canonical(self) -> Entries:
        """Row by row, with one entry for each place."""
        keys = self.keys
        if np.all(keys[1:] > keys[:-1]):
            return self
        keys, places = np.unique(keys, return_inverse=True)
        rows, columns = np.divmod(keys, self.shape[1])
        return Entries(rows, columns, scatter(self.data, index=places, shape=keys.shape), self.shape)

    def dense(self) -> Array:
        return np.reshape(scatter(self.data, index=self.keys, shape=(self.shape[0] * self.shape[1],)), self.shape)

    def plain(self, kind: Any, data: Any) -> Any:
        """SciPy's own matrix, with `data` at these places."""
        return kind(sparse.coo_array((data, (self.rows, self.columns)), shape=self.shape))

    def plus(self, other: Entries) -> Entries:
        rows, columns, data = map(np.concatenate, zip(self[:3], other[:3]))
        return Entries(rows, columns, data, self.shape)

    def times_dense(self, dense: Array) -> Array:
        """The matrix product."""
        if dense.ndim not in (1, 2) or dense.shape[0] != self.shape[1]:
            raise ValueError(f"matmul: dimension mismatch between shapes {self.shape} and {dense.shape}")
        terms = (self.data if dense.ndim == 1 else self.data[:, None]) * dense[self.columns]
        return scatter(terms, index=self.rows, shape=(self.shape[0], *dense.shape[1:]))

    def times(self, other: Entries) -> Entries:
        """The matrix product: each entry here meets every entry in one row of `other`."""
        other = other.canonical()
        starts = np.searchsorted(other.rows, np.arange(other.shape[0] + 1))
        counts = np.diff(starts)[self.columns]
        left = np.repeat(np.arange(counts.size), counts)
        right = np.arange(left.size) + np.repeat(starts[self.columns] - (np.cumsum(counts) - counts), counts)
        data = self.data[left] * other.data[right]
        return Entries(self.rows[left], other.columns[right], data, (self.shape[0], other.shape[1]))

    def times_each(self, other: Entries) -> Entries:
        """The elementwise product."""
        a, b = self.canonical(), other.canonical()
        _, left, right = np.intersect1d(a.keys, b.keys, assume_unique=True, return_indices=True)
        return Entries(a.rows[left], a.columns[left], a.data[left] * b.data[right], a.shape)

    def kronecker(self, other: Entries) -> Entries:
        rows = np.add.outer(self.rows.astype(np.int64) * other.shape[0], other.rows).ravel()
        columns = np.add.outer(self.columns.astype(np.int64) * other.shape[1], other.columns).ravel()
        shape = self.shape[0] * other.shape[0], self.shape[1] * other.shape[1]
        return Entries(rows, columns, np.outer(self.data, other.data).ravel(), shape)


class Labels:
    """Lets SciPy do a rearrangement: it moves labels about, and the numbers then follow their labels."""

    def __init__(self) -> None:
        self.parts: list[Array] = []
        self.count = 0

    def of(self, numbers: Array) -> Any:
        """The label 0 stands for the number 0."""
        self.parts.append(np.reshape(numbers := operand(numbers), -1))
        start, self.count = self.count + 1, self.count + np.size(numbers)
        return np.arange(start, self.count + 1, dtype=float).reshape(np.shape(numbers))[()]

    def numbers(self, labels: Any) -> Array:
        numbers = np.concatenate([np.zeros(1, np.result_type(*(part.dtype for part in self.parts))), *self.parts])
        return numbers[np.asarray(labels).astype(np.intp)]


def overwritten(entries: Entries, cells: dict[int, Array]) -> Entries:
    """With other numbers at the places that have these keys."""
    keys = np.fromiter(cells, np.int64, len(cells))
    rows, columns = np.divmod(keys, entries.shape[1])
    written = Entries(rows, columns, operand([*cells.values()]).astype(entries.data.dtype), entries.shape)
    return entries.selected(~np.isin(entries.keys, keys)).plus(written).canonical()
