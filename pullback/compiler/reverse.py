"""Reverse mode: from a block of IR, the IR of its pullback."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..rules import modes, shaping
from ..rules.arithmetic import OPERATORS
from ..rules.indexing import getitem, stored_cotangent
from ..rules.op import Array, Op
from ..rules.reductions import total
from . import ir
from .activity import active_in, require_rule
from .checkpoints import run_again
from .ir import ADJOINT, WHOLE, Atom, Block, CannotStage, Index, Instr, Type, Var, type_of
from .saving import Saver
from .staging import Staging
from .typing_ import gathered_axis


def adjoint_name(var: Var) -> str | None:
    return var.name and f"{ADJOINT}{var.name}"


class Adjoints:
    """A cotangent for each variable: a value, plus a cell where it is added to by parts or from inner blocks."""

    def __init__(self, trace: Staging, homes: dict[Var, int]) -> None:
        self.builder, self.homes = trace.builder, homes
        self.values: dict[Var, Atom] = {}
        self.cells: dict[Var, Var] = {}
        self.tapes: dict[Var, Var] = {}  # for each reader, the cotangents of what it read
        self.readers: dict[Var, list[Var]] = defaultdict(list)  # for each tape, cursors on those

    def cell(self, var: Var) -> Var:
        if var not in self.cells:
            builder, kind = self.builder, Type(var.shape, var.dtype)
            with builder.at_depth(self.homes[var]):
                self.cells[var] = builder.cell(kind, adjoint_name(var))
                builder.store(self.cells[var], self.values.pop(var) if var in self.values else builder.zeros(kind))
        return self.cells[var]

    def add(self, var: Var, g: Atom, index: Index = WHOLE, is_cell: bool = False) -> None:
        if index or is_cell or var in self.cells or self.homes[var] < self.builder.depth:
            self.builder.store(self.cell(var), g, index, accumulate=True)
        else:
            self.values[var] = self.builder.emit(OPERATORS["add"], (self.values[var], g)) if var in self.values else g

    def take(self, var: Var) -> Atom | None:
        g = self.builder.load(self.cells.pop(var)) if var in self.cells else self.values.pop(var, None)
        if type(g) is Var and g.instr is not None and g.instr.op is not ir.LOAD:
            g.name = g.name or adjoint_name(var)
        return g


def last_writes(*arrays: Any, extents: tuple[int, ...]) -> Any:
    """Which entries of some index arrays name a place that no later entry names."""
    places = np.ravel_multi_index(np.broadcast_arrays(*arrays), extents, mode="wrap")
    survives = np.zeros(places.size, bool)
    survives[places.size - 1 - np.unique(places.ravel()[::-1], return_index=True)[1]] = True
    return survives.reshape(places.shape)


def unbroadcast(g: Any, x: Any) -> Any:
    """`g` in the shape of `x`: summed over the axes along which `x` was broadcast."""
    g = np.broadcast_to(g, np.broadcast_shapes(np.shape(g), np.shape(x)))
    g = np.sum(g, axis=tuple(range(g.ndim - np.ndim(x))))
    return np.sum(g, axis=tuple(i for i, n in enumerate(np.shape(x)) if n == 1), keepdims=True)


_ARITHMETIC = frozenset({"add", "subtract", "multiply", "divide", "negative"})
_FIT = Op("unbroadcast", unbroadcast, "discrete")
_LAST_WRITES = Op("last_writes", last_writes, "discrete")


class Reverse:
    """With `is_careful`, a second channel of probes lets structural zeros absorb infinities, as on closures."""

    def __init__(self, trace: Staging, block: Block, sources: Sequence[Var], home: Block, is_careful: bool) -> None:
        self.trace, self.builder, self.forward, self.sources = trace, trace.builder, block, sources
        self.homes: dict[Var, int] = dict.fromkeys(sources, self.builder.depth)
        self.channels = [Adjoints(trace, self.homes) for _ in range(1 + is_careful)]
        self.saver = Saver(self.builder, home)
        self.active: set[Any] = set()

    def run(self, seeds: Sequence[tuple[Atom, Atom]]) -> list[Atom | None]:
        self.active = active_in(self.forward, self.sources, [var for var, _ in seeds if type(var) is Var])
        self._enter(self.forward)
        hoists, self.builder.hoists = self.builder.hoists, False  # the forward values are not in scope yet
        for var, g in seeds:
            if self._is_active(var):
                self._add(var, self.trace.wrap(g), self.trace.wrap(g) != 0 if self.channels[1:] else None)
        self._block(self.forward)
        self.builder.hoists = hoists
        return [self.channels[0].take(source) for source in self.sources]

    def _is_active(self, atom: Atom) -> bool:
        return type(atom) is Var and atom in self.active

    def _enter(self, block: Block) -> None:
        self.homes.update((out, self.builder.depth) for instr in block for out in instr.outs)

    def _add(self, var: Var, g: Array, live: modes.Mask = None) -> None:
        self.channels[0].add(var, self.trace.atom(g))
        for probes in self.channels[1:]:
            probes.add(var, self.trace.atom(modes.probe(live, g)))

    def _block(self, block: Block) -> None:
        for instr in reversed(list(block)):
            self.builder.site = instr.site
            if instr.blocks:
                if any(self._matters(part) for part in ir.walk([instr])):
                    sweep = self._branch if instr.op is ir.IF else self._loop
                    (self._stretch if "state" in instr.params else sweep)(instr)
            elif not self._matters(instr) or instr.op is ir.CELL:
                continue
            elif instr.op in (ir.PUSH, ir.POP, ir.READER):
                for channel in self.channels:
                    self._taped(instr, channel)
            elif instr.op in (ir.STORE, ir.ADD):
                for channel in self.channels:
                    self._store(instr, channel)
            elif instr.op in (getitem, ir.LOAD, ir.ALIAS):
                for channel in self.channels:
                    if (g := channel.take(instr.outs[0])) is not None:
                        self._require_inside(instr.args[0])
                        channel.add(instr.args[0], g, instr.params.get("index", WHOLE), instr.op is ir.LOAD)
            else:
                self._operation(instr)

    def _taped(self, instr: Instr, channel: Adjoints) -> None:
        """Reversing a reverse pass: what it popped gets a cotangent, on a tape that runs the other way."""
        builder = self.builder
        tape = ir.tape_of(instr)
        values = instr.outs if instr.op is ir.POP else instr.args[1:]
        active = [value for slot, value in enumerate(values) if (tape, slot) in self.active]
        kinds = [Type(value.shape, value.dtype) for value in active]
        if instr.op is ir.POP:
            if (reader := instr.args[0]) not in channel.tapes:
                (channel.tapes[reader],) = builder.append(ir.TAPE, kinds=[ir.HANDLE], depth=self.homes[reader])
            parts = [
                builder.zeros(kind) if (g := channel.take(value)) is None else g for value, kind in zip(active, kinds)
            ]
            builder.append(ir.PUSH, [channel.tapes[reader], *parts])
        elif instr.op is ir.PUSH:
            for reader in channel.readers[tape]:
                for value, g in zip(active, builder.append(ir.POP, [reader], kinds=kinds)):
                    channel.add(value, g)
        elif instr.outs[0] in channel.tapes:
            if self.homes.get(tape) != builder.depth:
                raise CannotStage("Reverse mode over a pullback that is called in a loop cannot be compiled.")
            channel.readers[tape] += builder.append(ir.READER, [channel.tapes[instr.outs[0]]], kinds=[ir.HANDLE])

    def _stretch(self, instr: Instr) -> None:
        block, originals = run_again(self.trace, instr)
        inner = copy.copy(self)
        inner.forward, inner.saver = block, Saver(self.builder, self.builder.scopes[-1].body)
        cells = [cell for cell, original in originals.items() if original in self.active]
        inner.active = active_in(block, [*cells, *(var for var in self.active if var in self.homes)], cells)
        for cell in cells:
            self.homes[cell] = self.homes[originals[cell]]
            for channel in self.channels:
                channel.cells[cell] = channel.cell(originals[cell])
        inner._enter(block)
        inner._block(block)

    def _matters(self, instr: Instr) -> bool:
        if instr.op in (ir.PUSH, ir.POP, ir.READER):
            tape = ir.tape_of(instr)
            return any(type(item) is tuple and item[0] is tape for item in self.active)
        if instr.op is ir.ALIAS and instr.outs[0] in self.sources:
            return False
        return any(map(self._is_active, instr.args[:1] if instr.op in (ir.STORE, ir.ADD) else instr.outs))

    def _require_inside(self, var: Var) -> None:
        if var not in self.homes:
            raise CannotStage("An inner differentiation stores into an array that belongs to an outer one.")

    def _store(self, instr: Instr, channel: Adjoints) -> None:
        (cell, value), index, builder = instr.args, instr.params["index"], self.builder
        self._require_inside(cell)
        adjoint = channel.cell(cell)
        if self._is_active(value):
            g = self.trace.wrap(builder.load(adjoint, index))
            survives = self._survivors(cell, index) if instr.op is ir.STORE else None
            part = self.trace.atom(stored_cotangent(g, self.trace.wrap(value), survives))
        if instr.op is ir.STORE:
            builder.store(adjoint, cell.dtype.type(0), index)
        if self._is_active(value):
            channel.add(value, part)

    def _survivors(self, cell: Var, index: Index) -> Array | None:
        """Where an index names a place twice, only the last value stored there has a derivative."""
        axes = [(item, n) for item, n in zip((item for item in index if item is not None), cell.shape)]
        arrays = [(item, n) for item, n in axes if type(item) is Var and item.shape]
        if all(item.instr and item.instr.op is ir.NONZERO for item, _ in arrays):
            return None
        items, extents = zip(*arrays)
        kind = Type(self.builder.typer.broadcast(*(item.shape for item in items)), ir.BOOL)
        known = self.builder.fold(_LAST_WRITES, items, {"extents": extents})
        if known is not None and known.all():
            return None
        mask = (
            self.builder.emit_opaque(_LAST_WRITES, items, {"extents": extents}, [kind])[0]
            if known is None
            else self.builder.constant(known)
        )
        after = len(self.builder.typer.indexed(cell.shape, index)) - gathered_axis(index) - len(kind.shape)
        return self.trace.wrap(self.builder.emit(shaping.reshape, (mask,), {"shape": kind.shape + (1,) * after}))

    def _operation(self, instr: Instr) -> None:
        require_rule(instr)
        wrap, params = self.trace.wrap_all, instr.settings
        g, *probes = (wrap(tuple(map(channel.take, instr.outs))) for channel in self.channels)
        if all(part is None for part in g):
            return
        y, is_tuple = wrap(instr.outs), instr.unpacks
        args = [self.trace.wrap(self._strong(arg, instr)) for arg in instr.args]
        wanted, settings = [*map(self._is_active, instr.args)], {name: wrap(value) for name, value in params.items()}
        if self.trace.fits_at_run_time and instr.op.pullbacks and (instr.op.form == "elementwise" or instr.op is total):
            pairs: Any = [
                self._fitted(rule(g[0], y[0], *args, **settings), x, instr) if want and rule else None
                for want, rule, x in zip(wanted, instr.op.pullbacks, instr.args)
            ]
        elif probes and not is_tuple:
            pairs = modes.pull_carefully(instr.op, wanted, g[0], np.isnan(probes[0][0]), y[0], args, settings)
        else:
            parts = modes.pull(instr.op, wanted, g if is_tuple else g[0], y if is_tuple else y[0], args, settings)
            pairs = [None if part is None else (part, None) for part in parts]
        for arg, pair in zip(instr.args, pairs):
            if pair is not None:
                self._add(arg, *pair)

    def _fitted(self, g: Array, x: Var, instr: Instr) -> tuple[Array, None]:
        g = shaping.cast(g, x.dtype)
        if instr.op is not total and len(ir.vars_in(instr.args)) == 1:
            return shaping.fit(g, self.trace.wrap(x)), None
        (fitted,) = self.builder.emit_opaque(_FIT, (self.trace.atom(g), x), {}, [Type(x.shape, x.dtype)])
        return self.trace.wrap(fitted), None

    def _strong(self, atom: Atom, instr: Instr) -> Atom:
        """A rule divides as NumPy does, without raising."""
        if type(atom) is Var and atom.weak and atom.dtype == float and instr.op.name not in _ARITHMETIC:
            return self.builder.coerce(atom, type_of(atom)._replace(weak=False))
        return atom

    def _inner(self, block: Block) -> Any:
        self._enter(block)
        self._block(block)
        scope = self.builder.close()
        self.saver.provide(block, scope)
        self.trace.examples.forget()  # the forward code has changed
        return scope

    def _loop(self, instr: Instr) -> None:
        (start, stop, *running), step = instr.args, instr.params["step"]
        if running:
            stop = self.saver.stop_of(instr, self.forward)
        self.builder.open_loop(start, stop, step)
        self.builder.scopes[-1].index = instr.outs[0]
        body = self._inner(instr.blocks[0])
        self.builder.site = instr.site
        self.builder.loop(body, stop, step, backwards=not instr.params["backwards"])

    def _branch(self, instr: Instr) -> None:
        scopes = []
        for block in instr.blocks:
            self.builder.open()
            scopes.append(self._inner(block))
        self.builder.site = instr.site
        self.builder.branch(instr.args[0], *scopes)
