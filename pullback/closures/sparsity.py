"""Which entries of a Jacobian can be other than zero, from a tape.

Each node gets an array of sets: for each of its elements, the columns on which that depends. NumPy moves such
arrays about as it does numbers, and `|` joins them. An operation that is not known to be sparse is taken as dense.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import bad_input
from ..rules import modes, reductions, shaping
from ..rules.indexing import getitem, scatter
from ..rules.numpy_ import solving
from ..rules.op import Array, Op, dtype_of, shape_of
from ..rules.products import matmul
from .recording import Recording
from .stores import ADD_AT, ASSIGN
from .tape import PART, Entry
from .traced import Traced, plain

Sets = np.ndarray[Any, Any]  # of frozensets
NOTHING: frozenset[int] = frozenset()
MAX_ENTRIES = 50_000_000

_MOVES = frozenset({getitem, shaping.reshape, shaping.permute, shaping.broadcast, shaping.join})
_KEEPS = frozenset({shaping.convert, shaping.real, shaping.imag})
_REDUCES = frozenset({reductions.total, reductions.largest, reductions.smallest, reductions.product})
_PER_MATRIX = frozenset(
    {solving.solve, solving.inverse, solving.determinant, solving.log_determinant, solving.cholesky}
)


def _filled(shape: tuple[int, ...], columns: frozenset[int] = NOTHING) -> Sets:
    return np.full(shape, columns, object)


def _listed(sets: Any, shape: tuple[int, ...]) -> Sets:
    return np.fromiter(sets, object, math.prod(shape)).reshape(shape)


def _require_few(count: int) -> None:
    if count > MAX_ENTRIES:
        raise bad_input(
            f"This derivative is not sparse, as far as its operations show: a step of it has {count:,} entries.",
            "Pass the pattern as sparsity= if you know it, or use seed= or pb.hessian_vector_product.",
        )


def _union(parts: Sequence[Sets], shape: tuple[int, ...]) -> Sets:
    if len(parts) > 1 and (size := math.prod(shape)) > 100:
        _require_few(max(sum(map(len, part.flat)) * size // part.size for part in parts))
    total = parts[0]
    for part in parts[1:]:
        total = np.asarray(total | part, object)
    return total if total.shape == shape else np.broadcast_to(total, shape)


def _reduced(sets: Sets, axes: Sequence[int]) -> Sets:
    """The union along `axes`, which are kept with length one."""
    shape = tuple(1 if i in axes else n for i, n in enumerate(sets.shape))
    lanes = np.moveaxis(sets, axes, range(-len(axes), 0)).reshape(math.prod(shape), -1) if sets.size else None
    return _filled(shape) if lanes is None else _listed((NOTHING.union(*lane) for lane in lanes.tolist()), shape)


def _gathered(sets: Sets, places: Any, shape: tuple[int, ...]) -> Sets:
    """For each list of flat positions in `places`, the union of the sets there."""
    flat = sets.ravel().tolist()
    return _listed((NOTHING.union(*map(flat.__getitem__, place)) for place in places), shape)


def _through_left_factor(left: Array, is_fixed: bool, sets: Sets) -> Sets:
    """The sets of `left @ x` that come from those of `x`. Both are stacks of matrices."""
    if not is_fixed or np.all(left):
        return _reduced(sets, [sets.ndim - 2])
    batch = np.broadcast_shapes(left.shape[:-2], sets.shape[:-2])
    left, sets = (np.broadcast_to(part, batch + part.shape[-2:]) for part in (left, sets))
    result = _filled((*left.shape[:-1], sets.shape[-1]))
    for row in np.ndindex(left.shape[:-1]):
        result[row] = _reduced(sets[row[:-1]][left[row] != 0], [0])[0]
    return result


def _product(sets: Sequence[Sets | None], args: Sequence[Array]) -> Sets:
    """A constant factor's zeros count: it is how a stencil is written as a matrix."""
    is_fixed = [part is None and not isinstance(arg, Traced) for part, arg in zip(sets, args)]
    lift = (lambda a: a[None] if a.ndim == 1 else a), (lambda b: b[:, None] if b.ndim == 1 else b)
    a, b = lift[0](plain(args[0])), lift[1](plain(args[1]))
    parts = [] if sets[1] is None else [_through_left_factor(a, is_fixed[0], lift[1](sets[1]))]
    if sets[0] is not None:
        parts.append(_through_left_factor(b.mT, is_fixed[1], lift[0](sets[0]).mT).mT)
    return _union(parts, (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]))


def _probed(op: Op, sets: Sequence[Sets | None], args: Sequence[Array], params: Any, position: int, y: Array) -> Sets:
    """For any linear operation: a NaN in each slice across each axis shows which results read that slice."""
    source, size = sets[position], np.size(y)
    assert source is not None
    values = [np.ones_like(plain(x)) if part is not None else plain(x) for part, x in zip(sets, args)]
    probe, offsets = values[position], []
    for axis, length in enumerate(source.shape):
        reads: list[list[int]] = [[] for _ in range(size)]
        slices, stride, count = np.moveaxis(probe, axis, 0), math.prod(source.shape[axis + 1 :]), 0
        for i in range(length):
            slices[i] = np.nan
            reached = np.flatnonzero(np.isnan(op.evaluate(*values, **params)))
            slices[i] = 1
            _require_few(count := count + reached.size)
            for place in reached.tolist():
                reads[place].append(i * stride)
        offsets.append(reads)
    places = (map(sum, itertools.product(*(reads[i] for reads in offsets))) for i in range(size))
    return _gathered(source, places, shape_of(y))


def _result(op: Op, sets: Sequence[Sets | None], args: Sequence[Array], params: Any, y: Any) -> Sets:
    """The sets of an operation's result. One with several results gets a single set for them all."""
    given, shape = [part for part in sets if part is not None], shape_of(y)
    if op.form == "elementwise" or op in _KEEPS or op is PART:
        used = [part for i, part in enumerate(sets) if part is not None and (op is PART or modes.differentiates(op, i))]
        return _union(used or [_filled(())], shape)
    if op in _MOVES or op is shaping.pile:
        filled = [_filled(shape_of(x)) if part is None else part for part, x in zip(sets, args)]
        return np.stack(filled, **params) if op is shaping.pile else np.asarray(op.evaluate(*filled, **params), object)
    if op in _REDUCES:
        return _reduced(given[0], params["axis"]).reshape(shape)
    if op is scatter:
        return _added(_filled(shape), params["index"], given[0])
    if op is matmul:
        return _product(sets, args).reshape(shape)
    if op in _PER_MATRIX:
        batch = np.broadcast_shapes(*(shape_of(x)[:-2] for x in args))
        whole = _union([_reduced(part, [part.ndim - 2, part.ndim - 1]) for part in given], (*batch, 1, 1))
        return np.broadcast_to(whole, shape) if len(shape) > len(batch) else whole.reshape(shape)
    if op.view and dtype_of(args[0]) == dtype_of(y) == np.float64:
        labels = np.empty_like(plain(args[0]))
        labels[...] = np.arange(labels.size).reshape(labels.shape)
        return np.asarray(given[0].ravel()[op.evaluate(labels, **params).astype(np.intp)], object)
    if op.form in ("linear", "bilinear"):
        return _union([_probed(op, sets, args, params, i, y) for i, part in enumerate(sets) if part is not None], shape)
    return np.broadcast_to(_filled((), NOTHING.union(*(s for part in given for s in part.flat))), shape)


def _added(total: Sets, index: Any, sets: Sets) -> Sets:
    np.bitwise_or.at(total, index, sets)
    return total


def _stored(entry: Entry, target: Sets, value: Sets | None) -> Sets:
    index = entry[4]["index"]
    if entry[1] is ASSIGN:
        target[index] = NOTHING if value is None else value if value.ndim else value[()]
        return target
    return target if value is None else _added(target, index, value)


def _needed(entries: list[Entry], outputs: Sequence[int | None]) -> tuple[list[Entry], dict[int | None, int | None]]:
    """The entries that feed the outputs, and for each node the node that reads it last."""
    last_reader: dict[int | None, int | None] = dict.fromkeys(outputs)
    needed = []
    for entry in reversed(entries):
        if entry[0] in last_reader:
            needed.append(entry)
            for parent in entry[2]:
                last_reader.setdefault(parent, entry[0])
    return needed[::-1], last_reader


def jacobian_pattern(recording: Recording) -> tuple[Array, Array]:
    """The column indices and the row pointers of the entries that can be other than zero."""
    known: dict[int | None, Sets] = {}
    columns = itertools.count()
    for value, node in zip(recording.inputs, recording.input_nodes):
        known[node] = _listed(map(frozenset, zip(columns)), shape_of(value))
    entries, last_reader = _needed(recording.entries, recording.output_nodes)
    owned: set[int | None] = set()  # arrays that nothing else refers to, so that a store costs what it touches
    with np.errstate(all="ignore"):
        for entry in entries:
            node, op, parents, args, params, y = entry[:6]
            sets = [*map(known.get, parents)]
            if op is ASSIGN or op is ADD_AT:
                is_free = parents[0] in owned and last_reader[parents[0]] == node
                target = _filled(shape_of(y)) if sets[0] is None else sets[0] if is_free else sets[0].copy()
                known[node] = _stored(entry, target, sets[1])
                owned.add(node)
            elif any(part is not None for part in sets):
                result = _result(op, sets, args, params, y)
                known[node] = result if owned.isdisjoint(parents) else result.copy()
            for parent in parents:
                if last_reader[parent] == node:
                    known.pop(parent, None)
    rows = [
        row
        for value, node in zip(recording.outputs, recording.output_nodes)
        for row in (known[node] if node in known else _filled(shape_of(value))).flat
    ]
    pointers = np.cumsum([0, *map(len, rows)])
    _require_few(int(pointers[-1]))
    return np.fromiter(itertools.chain.from_iterable(rows), np.intp, pointers[-1]), pointers
