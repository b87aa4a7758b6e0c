"""Data sets: accepting and checking the user's tables, and reading them a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .checks import Array, LearnError, refuse_rows, require_count, require_finite, require_same_rows

BATCH_SIZE = 1024
SHUFFLED_AT_ONCE = 1 << 16


def _unmasked(data: Array) -> Array:
    return np.ma.filled(data.astype(float), np.nan)


def _as_dask_array(data: Any) -> Array:
    table = data.to_dask_array(lengths=True) if hasattr(data, "to_dask_array") else data
    if np.isnan(table.size):
        table = table.copy().compute_chunk_sizes()  # which works in place
    is_masked = isinstance(getattr(table, "_meta", None), np.ma.MaskedArray)
    return table.map_blocks(_unmasked) if is_masked else table


def as_table(name: str, data: Any) -> Array:
    """An array of numbers. One that is mapped from a file, or lazy, is not read."""
    if is_lazy := hasattr(data, "__dask_graph__"):
        data = _as_dask_array(data)
    elif isinstance(data, np.ma.MaskedArray):
        data = _unmasked(data)
    try:
        table = data if is_lazy or isinstance(data, np.memmap) else np.asarray(data)
        table = table if table.dtype.kind in "biufcmM" else table.astype(float)
    except (TypeError, ValueError) as error:
        raise _not_numbers(name, data) from error
    if table.dtype.kind in "cmM":
        raise LearnError(f"The {name} have dtype {table.dtype}.", "Convert them to columns of real numbers.")
    if table.ndim == 0 or len(table) == 0:
        raise LearnError(f"The {name} have no rows.", "Give one row for each sample.")
    return table


def _not_numbers(name: str, data: Any) -> LearnError:
    rows = data if isinstance(data, list | tuple) else np.asarray(data)
    for number, row in enumerate(rows if getattr(rows, "ndim", 1) else ()):
        try:
            shape = np.asarray(row, float).shape
        except (TypeError, ValueError):
            return LearnError(
                f"The {name} hold something other than numbers in row {number}: {row}.",
                "Encode text as numbers, and drop or fill in missing values.",
            )
        if shape != np.shape(rows[0]):
            return LearnError(
                f"The {name} have shape {shape} in row {number}, but {np.shape(rows[0])} in row 0.",
                "Give every row the same length.",
            )
    return LearnError(f"The {name} are a {type(data).__name__}.", "Give a dense array, a list or a DataFrame.")


class Batch(NamedTuple):
    inputs: Array
    labels: Array = None
    weights: Array = None


def _read(table: Array, rows: slice | Array) -> Array:
    if type(table) is np.ndarray and type(rows) is np.ndarray and table.flags.c_contiguous:
        return table.take(rows, 0)  # faster than indexing, but it would copy the whole of a strided table
    return np.asarray(table[rows])


@dataclass(frozen=True)
class Dataset:
    """Tables with a row for each sample: the user's whole data, or the part that begins at `first_row`."""

    tables: Batch
    batch_size: int = BATCH_SIZE
    first_row: int = 0

    @classmethod
    def of(cls, inputs: Any, labels: Any = None, weights: Any = None, batch_size: int | None = None) -> Dataset:
        tables = {"inputs": as_table("inputs", inputs)}
        for name, data in [("labels", labels), ("weights", weights)]:
            if data is not None:
                tables[name] = as_table(name, data)
                require_same_rows("inputs", len(tables["inputs"]), name, len(tables[name]))
        if weights is not None and tables["weights"].ndim != 1:
            raise LearnError(f"The weights have shape {tables['weights'].shape}.", "Give one weight for each row.")
        if batch_size is not None:
            require_count("batch_size", batch_size)
        return cls(Batch(**tables), batch_size or BATCH_SIZE)

    def __len__(self) -> int:
        return len(self.tables.inputs)

    def part(self, start: int, stop: int) -> Dataset:
        tables = Batch(*(None if table is None else table[start:stop] for table in self.tables))
        return replace(self, tables=tables, first_row=self.first_row + start)

    def read(self, rows: slice | Array) -> Batch:
        inputs, labels, weights = self.tables
        inputs = _read(inputs, rows)
        return Batch(
            inputs if inputs.dtype.kind == "f" else inputs.astype(float),
            None if labels is None else _read(labels, rows),
            None if weights is None else _read(weights, rows),
        )

    def batches(self) -> Iterator[Batch]:
        return (self.read(slice(start, start + self.batch_size)) for start in range(0, len(self), self.batch_size))

    def check_finite(self) -> None:
        for number, batch in enumerate(self.batches()):
            check_values(batch, self.first_row + number * self.batch_size)


def check_values(batch: Batch, first_row: int) -> None:
    for name, values in batch._asdict().items():
        if values is not None:
            require_finite(name, values, first_row)
    if batch.weights is not None:
        refuse_rows(batch.weights < 0, batch.weights, first_row, "weights", "Give weights of 0 or more.")


def shuffled_rows(count: int, batch_size: int, rng: np.random.Generator) -> Iterator[Array]:
    """The row numbers of endless mini-batches of one size. Each pass over the data visits every row once.

    A long data set is shuffled in interleaved groups (rows 0, k, 2k, ...), each of which spans all of it.
    """
    groups = -(-count // SHUFFLED_AT_ONCE)
    rows = np.zeros(0, np.intp)
    while True:
        for group in rng.permutation(groups):
            rows = np.concatenate([rows, rng.permutation(np.arange(group, count, groups))])
            used = len(rows) - len(rows) % batch_size
            yield from rows[:used].reshape(-1, batch_size)
            rows = rows[used:]
