"""The compiler's `Linearization`: a function staged in place, whose derivative is emitted when it is asked for."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..rules import shaping
from ..rules.op import Array, dtype_of
from ..values.point import Point, PullsAll
from ..values.tangents import as_real, joined, parted, real_size, result_structure, shaped_like
from ..values.trees import leaves_of, mapped, with_leaves
from . import ir
from .forward import Forward, is_known_zero, outer_cells_read_in_regions
from .ir import Atom, Var, type_of
from .lanes import LaneForward, suits_lanes
from .reverse import Reverse
from .staged import StagedArray
from .staging import Staging
from .typing_ import static_size

NOT_A_NUMBER = "the derivative is not a number"
LANES = 12  # up to this many directions go through one forward sweep together


class StagedLinearization(PullsAll):
    def __init__(self, trace: Staging, point: Point, is_careful: bool, changed: Any) -> None:
        builder = trace.builder
        self.trace, self.is_careful, self.home = trace, is_careful, builder.scopes[-1].body
        atoms = [*map(trace.atom, point.leaves)]
        earlier = set(self.home)
        self.sources = [builder.append(ir.ALIAS, [atom], kinds=[type_of(atom)])[0] for atom in atoms]
        self.inputs = [self._like(source, leaf) for source, leaf in zip(self.sources, point.leaves)]
        for source, atom in zip(self.sources, atoms):
            source.name = getattr(atom, "name", None)
        given = [self._like(source, leaf) for source, leaf in zip(self.sources, point.leaves)]
        arrays = [(twin, leaf) for twin, leaf in zip(given, point.leaves) if type(twin) is StagedArray]
        for twin, leaf in arrays:
            if type(leaf) is StagedArray:
                twin._layout = leaf._layout
                trace.arrays.entangled(twin, [leaf._root()], None)
        with builder.keeping_faults(1):
            value = mapped(trace.as_result, trace.call(point.function, *point.arguments_with(given, changed)))
        self.structure = result_structure(value, point.function)
        leaves = [*leaves_of(self.structure, value)]
        self.results = [*map(trace.atom, leaves)]
        if self.structure.kind == "leaf" and type(result := self.results[0]) is Var:
            result.name = result.name or "value"
        self.outputs = [*map(as_real, map(self._like, self.results, leaves))]
        self.value = with_leaves(self.structure, value, map(self._like, self.results, leaves))
        self.block = [instr for instr in self.home if instr not in earlier]
        self.outer = {cell: builder.load(cell) for cell in outer_cells_read_in_regions(self.block)}
        for twin, leaf in arrays:
            if (twin._writes or twin._spoiled) and type(leaf) is StagedArray:
                leaf._root()._spoiled = None
                trace.store(leaf, ..., self._like(trace.atom(twin), leaf), accumulate=False)

    def _like(self, atom: Atom, like: Array) -> Array:
        return StagedArray(atom, self.trace) if isinstance(like, np.ndarray) else self.trace.wrap(atom)

    def _atoms(self, given: Sequence[Array | None], likes: Sequence[Array]) -> list[Atom | None]:
        return [
            None if x is None else self.trace.atom(shaping.cast(x, dtype_of(like))) for x, like in zip(given, likes)
        ]

    def _finished(self, found: Sequence[Atom | None], likes: Sequence[Array]) -> list[Array]:
        builder = self.trace.builder
        kinds = [type_of(self.trace.atom(like))._replace(weak=False) for like in likes]
        atoms = [
            builder.zeros(kind) if atom is None else builder.coerce(atom, kind) for atom, kind in zip(found, kinds)
        ]
        self.trace.examples.forget()
        return [*map(self._like, atoms, likes)]

    def pull(self, cotangents: Sequence[Array | None]) -> list[Array]:
        seeds = self._atoms([None if g is None else shaping.conjugate(g) for g in cotangents], self.outputs)
        sweep = Reverse(self.trace, self.block, self.sources, self.home, self.is_careful)
        with self.trace.builder.keeping_faults(0):
            found = sweep.run([(result, seed) for result, seed in zip(self.results, seeds) if seed is not None])
        return [shaped_like(shaping.conjugate(g), g) for g in self._finished(found, self.inputs)]

    def suspended(self, forward: bool) -> list[Array]:
        """The linear map applied to seeds that arrive later, when the function that the operator returns is called."""
        likes = self.inputs if forward else self.outputs
        kinds = [type_of(self.trace.atom(like))._replace(weak=False) for like in likes]
        seeds = self.trace.builder.append(ir.RESUME, kinds=kinds)
        for seed, var in zip(seeds, self.sources if forward else self.results):
            seed.name = ("g_" if forward else ir.ADJOINT) + (getattr(var, "name", None) or "result")
        return (self.push if forward else self.pull)([*map(self._like, seeds, likes)])

    def push(self, tangents: Sequence[Array | None]) -> list[Array]:
        return self._push_together([tangents])[0]

    def _push_together(self, directions: Sequence[Sequence[Array | None]]) -> list[list[Array]]:
        sweep = Forward(self.trace, self.block, self.sources, self.results)
        with self.trace.builder.keeping_faults(0):
            found = sweep.run([self._atoms(direction, self.inputs) for direction in directions], self.outer)
        return [self._finished(tangents, self.outputs) for tangents in found]

    def _push_in_lanes(self, seed: Array, count: int) -> Array:
        trace, ends = self.trace, itertools.pairwise([0, *itertools.accumulate(map(real_size, self.inputs))])
        parts = [np.reshape(seed[start:stop], (*np.shape(x), count)) for x, (start, stop) in zip(self.inputs, ends)]
        with trace.builder.keeping_faults(0):
            (found,) = LaneForward(trace, self.block, self.sources, self.results, count).run(
                [self._atoms(parts, self.inputs)], self.outer
            )
        trace.examples.forget()
        rows = [
            np.zeros((real_size(y), count), dtype_of(y))
            if t is None
            else np.reshape(trace.wrap(t), (real_size(y), count))
            for t, y in zip(found, self.outputs)
        ]
        return np.concatenate([*map(trace.hold, rows)])

    def matrix(self, forward: bool, seed: Array | None) -> Array:
        trace, builder = self.trace, self.trace.builder
        sources, targets = (self.inputs, self.outputs) if forward else (self.outputs, self.inputs)
        size = sum(map(real_size, sources))
        directions = None if seed is None else trace.hold(seed.T if forward else seed)
        count = size if directions is None else directions.shape[0]
        if forward and type(count) is int and 0 < count <= LANES:
            rows = trace.hold(np.eye(count)) if directions is None else directions
            if suits_lanes(self.block, count):
                return self._push_in_lanes(rows.T, count)
            pushed = self._push_together([[*map(self._unless_zero, parted(rows[i], sources))] for i in range(count)])
            return np.stack([trace.hold(joined(tangents)) for tangents in pushed]).T
        dtype = np.result_type(*map(dtype_of, targets), np.float32).type(0).real.dtype
        matrix = np.zeros_like(trace.hold(np.zeros(1, dtype)), shape=(count, sum(map(real_size, targets))))
        unit = np.zeros_like(matrix, shape=(size,))
        i = trace.wrap(builder.open_loop(0, trace.atom(count), 1))
        if directions is None:
            direction = unit.copy()
            direction[i] = 1
        else:
            direction = directions[i]
        matrix[i] = joined((self.push if forward else self.pull)(parted(direction, sources)))
        builder.loop(builder.close(), trace.atom(count), 1)
        return matrix.T if forward else matrix

    def _unless_zero(self, tangent: Array) -> Array | None:
        return None if is_known_zero(self.trace.atom(tangent)) else tangent


def require_numbers(trace: Staging, leaves: Sequence[Array]) -> None:
    """Leave a result with a NaN to the closures engine, which either removes it or names its line."""
    pending = [*map(trace.atom, leaves)]
    while pending:
        atom = pending.pop()
        if type(atom) is not Var:
            trace.builder.check(atom == atom, NOT_A_NUMBER)
        elif atom.instr is not None and atom.instr.op in (shaping.permute, shaping.reshape, shaping.pile, shaping.join):
            pending += atom.instr.args  # checking the parts lets the check fuse with what computes them
        elif atom.dtype.kind in "fc" and static_size(atom.shape) != 0:
            value = trace.wrap(atom)
            trace.builder.check(trace.atom(np.all(value == value) if atom.shape else value == value), NOT_A_NUMBER)
