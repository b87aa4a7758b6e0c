"""Summing a job over the batches of a data set: here, on a `concurrent.futures` executor, or on a Dask cluster.

The data is cut into shards of whole batches, in a way that does not depend on the workers. A shard adds its batches
in order and the shards are added in order, so the sum is the same wherever and whenever each shard is computed.
"""

from __future__ import annotations

import collections
import functools
import mmap
import operator
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .checks import Array, LearnError
from .data import Batch, Dataset

Sums = tuple[Any, ...]
Job = Callable[[Batch, int], Sums]  # of a batch and the number of its first row

SHARDS = 16  # for a data set that has this many batches, until its shards reach LARGEST_SHARD rows
LARGEST_SHARD = 1 << 16
IN_FLIGHT = 256  # results that may wait, in memory, for an earlier one


def _in_order(terms: Iterable[Sums]) -> Sums:
    return functools.reduce(lambda total, term: tuple(map(operator.add, total, term)), terms)


class _Stored(NamedTuple):
    """Rows of a table in a file. Unlike a memory-mapped array, it is pickled without its contents."""

    file: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int

    def rows(self, start: int, count: int) -> _Stored:
        row_bytes = self.dtype.itemsize * int(np.prod(self.shape[1:]))
        return self._replace(shape=(count, *self.shape[1:]), offset=self.offset + start * row_bytes)

    def mapped(self) -> Array:
        return np.memmap(self.file, self.dtype, "r", self.offset, self.shape)


def _stored(table: Array, spare_file: str, batch_size: int) -> _Stored:
    is_whole_file = isinstance(table, np.memmap) and isinstance(table.base, mmap.mmap) and table.filename
    if is_whole_file and table.flags.c_contiguous and table.mode != "c":
        return _Stored(table.filename, table.dtype, table.shape, table.offset)
    with open(spare_file, "wb") as file:
        for start in range(0, len(table), batch_size):
            np.asarray(table[start : start + batch_size]).tofile(file)
    return _Stored(spare_file, table.dtype, table.shape, 0)


def _sum_over_shard(job: Job, shard: Dataset, rows: Array | None) -> Sums:
    if isinstance(shard.tables.inputs, _Stored):
        shard = replace(shard, tables=Batch(*(table and table.mapped() for table in shard.tables)))
    if rows is not None:
        return job(shard.read(rows), shard.first_row)
    batches = enumerate(shard.batches())
    return _in_order(job(batch, shard.first_row + number * shard.batch_size) for number, batch in batches)


def _shard_of(batch_size: int, first_row: int, *tables: Array) -> Dataset:
    return Dataset(Batch(*tables), batch_size, first_row)


class Workers:
    """A data set that has been handed, once, to whatever computes on it."""

    def __init__(self, data: Dataset, executor: Any) -> None:
        self.data, self.executor = data, executor
        batches = -(-len(data) // data.batch_size)
        self.shard_size = data.batch_size * max(1, min(-(-batches // SHARDS), LARGEST_SHARD // data.batch_size))
        self.shards: list[Any] = [data.part(row, row + self.shard_size) for row in range(0, len(data), self.shard_size)]
        self.options: dict[str, Any] = {}
        if hasattr(executor, "scheduler_info"):
            self._send_to_cluster()
        elif not isinstance(executor, Executor | None):
            raise LearnError(
                f"The executor is a {type(executor).__name__}.",
                "Give a concurrent.futures executor or a distributed.Client.",
            )
        elif not isinstance(executor, ThreadPoolExecutor | None):
            self._send_to_files()

    def _send_to_cluster(self) -> None:
        """Each shard is the result of a task, not scattered data, so the scheduler remakes one that a worker loses."""
        import dask

        make = dask.delayed(_shard_of, pure=False)  # type: ignore[attr-defined, unused-ignore]
        self.shards = self.executor.compute([make(s.batch_size, s.first_row, *s.tables) for s in self.shards])
        self.options = {"pure": False}

    def _send_to_files(self) -> None:
        """A pool cannot keep data on a chosen worker, so its processes map the data from files."""
        folder = tempfile.mkdtemp(prefix="pullback-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        files = [
            None if table is None else _stored(table, os.path.join(folder, name), self.data.batch_size)
            for name, table in self.data.tables._asdict().items()
        ]
        self.shards = [
            replace(shard, tables=Batch(*(file and file.rows(shard.first_row, len(shard)) for file in files)))
            for shard in self.shards
        ]

    def sum(self, job: Job) -> Sums:
        """The sum of `job` over all the batches."""
        return _in_order(self._run(job, ((shard, None) for shard in self.shards)))

    def sum_rows(self, job: Job, rows: Array) -> Sums:
        """The sum of `job` over the rows of a mini-batch, each where its shard is."""
        owners, places = np.divmod(rows, self.shard_size)
        return _in_order(self._run(job, ((self.shards[i], places[owners == i]) for i in np.unique(owners))))

    def _run(self, job: Job, tasks: Iterable[tuple[Any, Array | None]]) -> Iterator[Sums]:
        if self.executor is None:
            yield from (_sum_over_shard(job, *task) for task in tasks)
            return
        waiting: collections.deque[Any] = collections.deque()
        try:
            for task in tasks:
                waiting.append(self.executor.submit(_sum_over_shard, job, *task, **self.options))
                if len(waiting) >= IN_FLIGHT:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        except LearnError as error:  # on a worker, the user's line was not in sight
            if parts := re.fullmatch(r"[^\n]*:\d+[^\n]*\n(.*)\n(.*)", str(error), re.DOTALL):
                error.args = LearnError(*parts.groups()).args
            raise
        finally:
            for future in waiting:
                future.cancel()
