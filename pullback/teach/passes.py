"""The closures engine run a step at a time, keeping the values, tangents and adjoints that it would discard."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..closures.recording import Recording, transpose
from ..closures.stores import ADD_AT, ASSIGN
from ..closures.sweeps import CarefulSweep
from ..closures.tape import PART, Entry
from ..closures.traced import plain
from ..rules.indexing import getitem
from ..rules.op import Array, current_trace, reach
from ..values.point import Point

ByNode = dict[int | None, Any]
STORES = (ASSIGN, ADD_AT)


def is_finite(value: Any) -> bool:
    return value is None or bool(np.isfinite(plain(value)).all())


def _kept(entry: Entry, value: Any) -> Array:
    """A copy that later steps do not overwrite. Of a store, only the elements written: a loop of them stays linear."""
    value = plain(value)
    return np.array(value[entry[4]["index"]] if entry[1] in STORES else value)[()]


class _Entries(list[Entry]):
    """A tape's entries. Stores change their array in place, so what each one wrote is noted as it happens."""

    def __init__(self) -> None:
        self.written: ByNode = {}

    def append(self, entry: Entry) -> None:
        if entry[1] in STORES:
            self.written[entry[0]] = _kept(entry, entry[5])
        super().append(entry)


def record(point: Point) -> tuple[Recording, ByNode]:
    """One call of the function, and the value at each node."""
    entries = _Entries()

    def watched(*args: Any, **kwargs: Any) -> Any:
        tape: Any = current_trace.get()
        tape.entries = entries
        return reach(point.function)(*args, **kwargs)

    watched_point = copy.copy(point)
    watched_point.function = watched
    recording = Recording(watched_point)
    values: ByNode = dict(zip(recording.input_nodes, recording.inputs))
    values.update((entry[0], entry[5]) for entry in entries)
    return recording, values | entries.written


def _sweep(nodes: Sequence[int | None], seeds: Sequence[Array | None]) -> CarefulSweep:
    return CarefulSweep([], [(node, seed) for node, seed in zip(nodes, seeds) if node is not None and seed is not None])


@np.errstate(all="ignore")
def tangents_of(recording: Recording, seeds: Sequence[Array | None]) -> ByNode:
    sweep = _sweep(recording.input_nodes, seeds)
    found = dict(sweep.derivatives.values)
    for entry in recording.entries:
        sweep.entries = [entry]
        tangent = sweep.forward(transpose).get(entry[0])
        if tangent is not None and not isinstance(entry[5], tuple):
            found[entry[0]] = _kept(entry, tangent)
    return found


@np.errstate(all="ignore")
def adjoints_of(recording: Recording, seeds: Sequence[Array | None]) -> tuple[ByNode, int | None]:
    """The adjoint at each node that has one, and the first node whose pullback gave something that is not finite."""
    sweep = _sweep(recording.output_nodes, [None if seed is None else np.conjugate(seed) for seed in seeds])
    pending, found, culprit = sweep.derivatives.values, {}, None
    for entry in reversed(recording.entries):
        node, op, parents = entry[:3]
        if node not in pending:
            continue
        if not isinstance(entry[5], tuple):
            found[node] = _kept(entry, pending[node])
        sweep.entries = [entry]
        sweep.backward()
        only_moves = op in (getitem, PART, *STORES)
        if culprit is None and not only_moves and not all(is_finite(pending.get(parent)) for parent in parents):
            culprit = node
    return {node: np.conjugate(plain(adjoint)) for node, adjoint in (pending | found).items()}, culprit
