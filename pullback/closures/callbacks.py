"""Calling a solver's callback on a tape: finding the traced values that it reads, and its slopes in them."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..rules import callbacks
from ..rules.arrays import array
from ..rules.indexing import zeros_for
from ..rules.op import PLAIN, Array, Rule, current_trace, operand, refuse, shape_of
from ..values.tangents import joined, real_size
from . import shadows
from .recording import Recording
from .stores import ADD_AT, ASSIGN
from .tape import Entry, Tape, with_lost_nodes_marked
from .traced import Traced, plain, wrap
from .trials import Trial, current_trial, decision_of

Source = tuple[Array, int | None]  # a value under a tape, and its node


def _layers(value: Any) -> Iterator[tuple[Tape, Array, int]]:
    """Each open tape on which `value` depends on the arguments, with the value under it and its node."""
    value = Tape.revived(shadows.load(value))
    if isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _layers(part)
    while isinstance(value, Traced):
        tape, (value, node) = value._trace, value._read()
        if node is not None and tape.is_open:
            yield tape, value, node


def _source(value: Array, tape: Tape) -> Source:
    value = shadows.load(operand(value))
    while isinstance(value, Traced) and value._trace.level > tape.level and value._trace.is_open:
        value, node = value._read()  # an array that an inner differentiation allocated
        if node is not None:
            raise refuse(
                "A solver's callback read a differentiated value only on some of its runs.",
                "Make the callback depend on nothing but its arguments and values that stay fixed during the solve.",
            )
    return tape.operand(value)


class _Stretch(Recording):
    """The entries of one call, as a linear map from `inputs` to its result."""

    def __init__(self, entries: list[Entry], inputs: Sequence[Source], result: Source) -> None:
        self.entries = entries
        self.inputs, self.input_nodes = [value for value, _ in inputs], [node for _, node in inputs]
        self.outputs, self.output_nodes = [result[0]], [result[1]]

    def _given_jacobian(self) -> Array | None:
        """A compiled callback brings its own."""
        if len(self.entries) != 1 or self.entries[0][1].role != "given_slope":
            return None
        node, _, parents, args = self.entries[0][:4]
        blocks, rows = dict(zip(parents[1:], args[len(args) // 2 + 1 :])), len(args[-1])
        if [node] != self.output_nodes or len(blocks) != len(args) // 2:
            return None
        pairs = zip(self.input_nodes, self.inputs)
        return np.concatenate([blocks[i] if i in blocks else np.zeros((rows, x.size)) for i, x in pairs], axis=1)

    def times(self, slopes: Array, units: Array) -> Array:
        """The Jacobian times `slopes` stacked on `diag(units)`, in whichever mode takes fewer sweeps."""
        jacobian = self._given_jacobian()
        if jacobian is not None or real_size(self.outputs[0]) < len(units):
            jacobian = self.matrix(False, None) if jacobian is None else jacobian
            if not len(slopes):
                return jacobian * units
            if np.isfinite(plain(jacobian)).all():  # else the zeros of `slopes` must absorb the infinities
                return jacobian[:, : len(slopes)] @ slopes + jacobian[:, len(slopes) :] * units
        return self.matrix(True, np.concatenate([slopes, np.diag(units)]))


class _Reads:
    """What a callback has done on one tape."""

    def __init__(self) -> None:
        self.spans: list[int] = []  # the nodes at which each of its calls starts and stops
        self.kept: set[int] = set()  # the nodes in those spans that went on the tape; the others are gone
        self.outer: dict[int | None, Array] = {}  # the nodes that it reads, each with its value

    def note(self, node: int | None, value: Array) -> None:
        if node is not None and node not in self.outer and (node in self.kept or not bisect(self.spans, node) % 2):
            self.outer[node] = np.array(plain(value))


class TapeCallback(callbacks.Callback):
    def __init__(self, function: Rule, keeps_stores: bool) -> None:
        super().__init__(function)
        self.keeps_stores = keeps_stores
        self.on: dict[Tape, _Reads] = defaultdict(_Reads)
        self.tapes: set[Tape] = set()  # on which a result has depended

    def _settle(self, trial: Trial, results: Sequence[tuple[Tape, Array, int]]) -> None:
        """Note what a call read, and put on the tapes what later code may rely on."""
        for tape, value, node in results:
            self.tapes.add(tape)
            if tape not in trial.entries:
                self.on[tape].note(node, value)
        for tape, entries in trial.entries.items():
            reads, own = self.on[tape], {entry[0] for entry in entries}
            is_first = not reads.kept
            tape.trial_entries += len(entries)
            reads.spans += [entries[0][0], entries[-1][0] + 1]
            for entry in entries:
                if decide := decision_of(entry[1]):
                    trial.decisions.append(np.asarray(decide(*plain(entry[3]))).tobytes())
                for parent, value in zip(entry[2], entry[3]):
                    if parent not in own:
                        reads.note(parent, value)
            for owner, value, node in results:
                if owner is tape and node not in own:
                    reads.note(node, value)
            stores = self.keeps_stores and any(e[1] in (ASSIGN, ADD_AT) and e[2][0] in reads.outer for e in entries)
            lasting = set(reads.outer)
            for entry in entries:
                # A first call may fill caches, and a view remembers the entry that read it.
                if is_first or stores or (entry[1].view and shape_of(entry[5]) and entry[2][0] in lasting):
                    lasting.add(entry[0])
                    reads.kept.add(entry[0])
                    trial.outer_entries_for(tape).append(entry)
            tape.has_lost_nodes = True
        self.has_decided = self.has_decided or bool(trial.decisions)
        self.tracing, self.reads = len(self.tapes), sum(len(self.on[tape].outer) for tape in self.tapes)

    def value(self, *args: Any) -> Any:
        token, layers = current_trial.set(trial := Trial()), []
        try:
            result = self.function(*args)
            if type(result) not in PLAIN or shadows.SHADOWS:
                result = shadows.load_all(result)
                layers, result = [*_layers(result)], plain(result)
                result = result.copy() if isinstance(result, np.ndarray) else result  # it may be written again
            return result
        finally:
            current_trial.reset(token)
            if layers or trial.entries or trial.decisions:
                self._settle(trial, layers)

    def stretch(
        self, tape: Tape, args: tuple[Any, ...], state: Array, outer: Sequence[Source], trial: Trial
    ) -> _Stretch:
        """One call, as a function of `state`, if there is one, and the nodes `outer`."""
        reads, inputs, results = self.on[tape], [*outer], []
        tape.has_lost_nodes = True
        if state is not None:
            inputs.insert(0, (state, fresh := tape.new_node()))
            args = (*args, wrap(array(state), fresh, tape))
            reads.spans += [fresh, fresh + 1]
        token = current_trial.set(trial)
        try:
            value, node = _source(self.function(*args), tape)
            results = [] if node is None else [(tape, value, node)]
        finally:
            current_trial.reset(token)
            self._settle(trial, results)
        stretch = _Stretch(trial.entries.get(tape, []), inputs, (value, node))
        stretch.entries = with_lost_nodes_marked(stretch.entries, {*stretch.input_nodes, *reads.outer}, [(value, node)])
        return stretch

    def _innermost(self) -> Tape:
        return max(self.tapes, key=lambda tape: tape.level) if self.tapes else current_trace.get()  # type: ignore[return-value]

    def expansion(self, *values: Array) -> callbacks.Expansion | None:
        layers = [*_layers(values)]
        self.tapes.update(tape for tape, _, _ in layers)
        if not self.tapes:
            return None
        tape = self._innermost()
        outer = self.on[tape].outer
        outer.update((node, np.array(plain(value))) for owner, value, node in layers if owner is tape)
        self._settle(Trial(), [])
        return _Expansion(self, tape, [(value, node) for node, value in outer.items()])

    def state_slopes(self, *args: Any, state: Array, seed: Array = None) -> Array:
        stretch = self.stretch(self._innermost(), args, state, [], Trial())
        token = current_trial.set(Trial())  # the sweeps compute with values of outer tapes
        try:
            return plain(stretch.matrix(True, seed))
        finally:
            current_trial.reset(token)

    def decisions(self, *args: Any, state: Array = None) -> tuple[Any, Array]:
        stretch = self.stretch(self._innermost(), args, state, [], trial := Trial())
        return trial.decisions, plain(stretch.outputs[0])

    def depth(self, value: Array) -> int:
        return len({tape for tape, _, _ in _layers(value)})


class _Expansion(callbacks.Expansion):
    def __init__(self, callback: TapeCallback, tape: Tape, outer: list[Source]) -> None:
        self.callback, self.tape, self.outer = callback, tape, outer
        # A large value moves in proportion to itself, so that a solver's absolute tolerance suits its column.
        self.units = np.nan_to_num(np.abs(joined([value for value, _ in outer]), dtype=float), posinf=1).clip(1)
        self.no_state = np.zeros((0, len(self.units)))
        self.displacement = joined([wrap(zeros_for(value), node, tape) for value, node in outer]) / self.units

    def of(self, value: Array) -> tuple[Array, Array]:
        source = _source(value, self.tape)
        return source[0], _Stretch([], self.outer, source).times(self.no_state, self.units)

    def at(self, *args: Any) -> tuple[Array, Array]:
        stretch = self.callback.stretch(self.tape, args, None, self.outer, Trial(self.tape))
        return stretch.outputs[0], stretch.times(self.no_state, self.units)

    def along(self, *args: Any, state: Array, slopes: Array) -> tuple[Array, Array]:
        stretch = self.callback.stretch(self.tape, args, state, self.outer, Trial(self.tape))
        return stretch.outputs[0], stretch.times(slopes, self.units)
