"""Finds, from the ways to two views, whether a store between them is one of those in `rules/crossing.py`."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..rules import shaping
from ..rules.crossing import Line, crosses, entries_stored
from ..rules.indexing import getitem
from ..rules.op import Array
from ..rules.table import on_values
from .ir import Index, Span, has_arrays
from .staged import StagedArray

CROSSES = "a store may read an entry that it has overwritten"


def _flat(place: list[Array], shape: tuple[Any, ...]) -> Array:
    return functools.reduce(lambda flat, axis: flat * axis[1] + axis[0], zip(place, shape), 0)


def _before_index(array: StagedArray, index: Index, place: list[Array]) -> list[Array]:
    """The place in `array` of the element at `place` in `array[index]`."""
    wrap, coordinates, extents, outer = array._trace.wrap, iter(place), iter(array.shape), []
    for item in index:
        if item is None:
            next(coordinates)
            continue
        extent = next(extents)
        if type(item) is Span:
            outer.append(wrap(item.start) + item.step * next(coordinates))
        else:
            outer.append(wrap(item) + extent * (wrap(item) < 0))
    return outer if index else place


def _in_root(view: StagedArray, place: list[Array]) -> list[Array]:
    while (base := view._base) is not None:
        op, params = view._step
        if op is getitem:
            place = _before_index(base, params["index"], place)
        elif op is shaping.permute:
            place = [place[params["axes"].index(axis)] for axis in range(base.ndim)]
        elif op is shaping.broadcast:
            place = [i * (n != 1) for i, n in zip(place[view.ndim - base.ndim :], base.shape)]
        elif op is shaping.reshape:
            flat, place = _flat(place, view.shape), []
            for extent in base.shape[:0:-1]:
                flat, place = flat // extent, [flat % extent, *place]
            place = [flat, *place][: base.ndim]
        view = base
    return place


def as_numpy_reads(target: StagedArray, index: Index, value: Array) -> Array:
    """What `target[index] = value` stores. Where that is known only at run time, a check leaves it to closures."""
    root, trace = target._root(), target._trace
    if type(value) is not StagedArray or value._root() is not root or not value.ndim or has_arrays(index):
        return value
    count = value.shape[-1]
    is_line = len(trace.builder.typer.indexed(target._extents, index)) == 1 and not (type(count) is int and count < 2)
    if not is_line:
        return value
    written = [_in_root(target, _before_index(target, index, [turn])) for turn in (0, 1)]
    read = [_in_root(value, [0] * (value.ndim - 1) + [turn]) for turn in (0, 1)]
    moves = [[b - a for a, b in zip(*places)] for places in (written, read)]
    if shaping.same_shape(*map(tuple, moves)):
        return value
    lines = [
        Line(_flat(places[0], root.shape), _flat(move, root.shape)) for places, move in zip((written, read), moves)
    ]
    if root._layout is None and all(type(n) is int for n in (count, *lines[0], *lines[1])):
        trace.arrays.reshaped.append(root)  # the answer holds for this layout
        order = entries_stored(lines[0], lines[1], count)
        return value if order is None else value[..., order]
    if not all(shaping.same_extent(a, -b) for a, b in zip(*moves)):  # NumPy copies a line that it reverses
        turns = on_values(np.arange)(0, count, 1, dtype=None)
        trace.builder.check(trace.atom(np.logical_not(crosses(lines[0], lines[1], turns))), CROSSES)
    return value
