"""Running a function on a tape, and using that tape as a linear map."""

import copy
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import NotDifferentiableError, message, site_of
from ..rules.arrays import array
from ..rules.indexing import zeros_for
from ..rules.op import Array, Op, Rule, Tracer, current_trace, dtype_of, refuse, unwrapped
from ..rules.shaping import cast, conjugate
from ..rules.ufuncs import store as store_anywhere
from ..values.point import Point
from ..values.tangents import as_real, joined, parted, real_size, result_structure, shaped_like, zero_like
from ..values.trees import leaves_of, structure_of, with_leaves
from . import hooks, keeping, shadows, stores, sweeps
from .arguments import Twins
from .tape import Tape, with_lost_nodes_marked
from .traced import Traced, TracedArray, plain, wrap
from .varying import varying_entries
from .windows import differ, marked, owner_of

_NOT_AN_INTEGER = "'TracedScalar' object cannot be interpreted as an integer"
_NOT_AN_ARRAY = "object __array__ method not producing an array"


class HookedTape(Tape):
    def store(self, target: Array, index: Any, value: Array, accumulate: bool) -> None:
        stores.store(self, target, self.frozen(index), value, accumulate)

    def follow(self, view: Array) -> Array:
        """A plain array as a traced one, whose stores are seen through every other name for its memory."""
        if id(memory := owner_of(view)) not in shadows.SHADOWS:
            stores.adopt(self, memory)
        return shadows.load(view)

    def reach(self, function: Rule) -> Rule:
        return hooks.call(function)

    def callback(self, function: Rule, keeps_stores: bool) -> Any:
        from .callbacks import TapeCallback  # it builds on Recording

        return TapeCallback(function, keeps_stores)

    def argument(self, leaf: Array) -> Traced:
        leaf = shadows.load(leaf)
        if isinstance(leaf, Traced) and not leaf._trace.is_open:
            leaf = plain(leaf)
        traced = wrap(array(leaf) if isinstance(leaf, np.ndarray) else leaf, self.new_node(), self)
        if type(traced) is TracedArray:
            if type(leaf) is np.ndarray:
                traced._window, traced._exposed = leaf, True
                self.arguments.append(traced)
            else:
                self.borrowed.append((leaf, traced))
        return traced

    def close(self) -> None:
        """Give every plain array that was written its values."""
        try:
            self._close()
        except KeyboardInterrupt:  # a shadow that stayed would spoil its array for the rest of the session
            self._close()
            raise

    def _close(self) -> None:
        lifted = [(root, *shadows.lift(root)) for root in self.shadows]
        contents = [root._peek() for root, _, _ in lifted]
        self.is_open = False
        for (_, memory, is_intact), values in zip(lifted, contents):
            if not is_intact:
                values = np.where(marked(memory), plain(values), memory)
                self.refusal = self.refusal or shadows.escaped()
            memory[...] = plain(values)
            if isinstance(values, Traced):  # the shadow passes to the enclosing differentiation
                stores.adopt(values._trace, memory)
            if isinstance(values, Tracer):
                store_anywhere(memory, ..., values)
        if any(map(_was_changed_unseen, self.arguments)):
            self.refusal = self.refusal or refuse(
                "A differentiated argument was written through another name for its memory.",
                "Pass a copy of it, or write through the argument itself.",
                self,
            )
        for outer, traced in self.borrowed:
            if traced._version:
                outer[...] = traced._peek()
        self.shadows, self.arguments, self.borrowed = [], [], []
        self.snapshots.held.clear()
        self.memo.clear()
        self.twins = None
        self.written.clear()


def _was_changed_unseen(argument: TracedArray) -> bool:
    if argument._base is not None or argument._version:
        return False
    return differ(argument._layout(), argument._value)


class Recording:
    """The closures engine's `Linearization`."""

    def __init__(self, point: Point) -> None:
        tape, twins = HookedTape(), Twins(point, getattr(current_trace.get(), "twins", None))
        traced = [tape.argument(leaf) for leaf in point.leaves]
        self.inputs, self.input_nodes = [x._value for x in traced], [x._node for x in traced]
        token = current_trace.set(tape)
        try:
            args, kwargs = point.arguments_with(traced, twins.add)
            tape.twins = twins if twins.pairs else twins.outer
            value = unwrapped(hooks.call(point.function)(*args, **kwargs))
            twins.require_agreement()
            self.structure = result_structure(value, point.function)
            results = [tape.operand(leaf) for leaf in leaves_of(self.structure, value)]
            for output, node in results:
                if node is None and tape.shadows:
                    shadows.check_unmarked(plain(output))
        except MemoryError:
            tape.entries.clear()  # closing the tape needs memory, to give the user's arrays their values
            raise
        except Exception as error:
            if tape.refusal is not None and not isinstance(error, NotDifferentiableError):
                raise tape.refusal from error  # NumPy turns a refusal in __float__ into an error of its own
            if _NOT_AN_INTEGER in str(error) and structure_of(point.selected).leaf_count < len(point.leaves):
                error.add_note("An integer argument is being differentiated as a real number. Choose others with wrt=.")
            if _NOT_AN_ARRAY in str(error):
                cause = "An object's __array__ method gives differentiated values, which NumPy cannot take."
                remedy = "Pass NumPy the array that the object holds."
                raise NotDifferentiableError(message(cause, remedy, site_of(error))) from error
            raise
        finally:
            current_trace.reset(token)
            tape.close()
            keeping.settle(tape)
            twins.write_back()
            self.entries, tape.entries = tape.entries, []  # values that outlive the tape do not keep it
        if tape.refusal is not None:
            raise tape.refusal
        if tape.memo_hit is not None and all(node is None for _, node in results):
            raise NotDifferentiableError(
                message(
                    "The argument equals a stored array, and the result does not depend on it: "
                    "it seems to come from a memo, which holds no derivative.",
                    "Clear the memo before differentiating, or use functools.lru_cache.",
                    tape.memo_hit,
                )
            )
        if tape.has_lost_nodes:
            self.entries = with_lost_nodes_marked(self.entries, self.input_nodes, results)
        self.work = len(self.entries) + tape.trial_entries, tape.elements
        self.outputs, self.output_nodes = [as_real(output) for output, _ in results], [node for _, node in results]
        copies = (array(output) if isinstance(output, np.ndarray) else output for output, _ in results)
        self.value = with_leaves(self.structure, value, copies)
        self.was_careful = False
        self.sweeps = 1  # how often the tape has been run through

    def pull(self, cotangents: Sequence[Array | None]) -> list[Array]:
        seeds = _seeds(self.output_nodes, self.outputs, [None if g is None else conjugate(g) for g in cotangents])
        found = self._swept(seeds, self.input_nodes, self.inputs, sweeps.backward, lambda careful: careful.backward())
        return [shaped_like(conjugate(g), like) for g, like in zip(found, self.inputs)]

    def pull_some(self, cotangents: Sequence[Array | None], positions: Sequence[int]) -> list[Array]:
        part = copy.copy(self)
        part.inputs, part.input_nodes = [self.inputs[i] for i in positions], [self.input_nodes[i] for i in positions]
        part.entries = sweeps.without(self.entries, set(self.input_nodes) - set(part.input_nodes))
        return part.pull(cotangents)

    def push(self, tangents: Sequence[Array | None]) -> list[Array]:
        return self._swept(
            _seeds(self.input_nodes, self.inputs, tangents),
            self.output_nodes,
            self.outputs,
            lambda entries, seeds: sweeps.forward(entries, seeds, transpose),
            lambda careful: careful.forward(transpose),
        )

    def matrix(self, forward: bool, seed: Array | None) -> Array:
        sources, targets = (self.inputs, self.outputs) if forward else (self.outputs, self.inputs)
        size = sum(map(real_size, sources))
        directions = (np.eye(1, size, i)[0] for i in range(size)) if seed is None else seed.T if forward else seed
        sweep = self.push if forward else self.pull
        self.sweeps = size if seed is None else len(directions)  # type: ignore[arg-type]
        rows = [joined(sweep(parted(direction, sources))) for direction in directions]
        stacked = np.stack(rows) if rows else np.zeros((0, sum(map(real_size, targets))))
        return stacked.T if forward else stacked

    def _swept(
        self,
        seeds: list[tuple[int, Array]],
        nodes: list[int | None],
        likes: list[Array],
        sweep: Callable[..., dict[int | None, Array]],
        sweep_carefully: Callable[[sweeps.CarefulSweep], dict[int | None, Array]],
    ) -> list[Array]:
        with np.errstate(all="ignore"):
            found = sweep(self.entries, seeds)
            if sweeps.has_nan([*map(found.get, nodes)]):
                self.was_careful = True
                first, found = found, sweep_carefully(careful := sweeps.CarefulSweep(self.entries, seeds))
                if sweeps.has_nan([*map(found.get, nodes)]) and (varying := varying_entries(self.entries)):
                    found = sweep_carefully(careful := sweeps.CarefulSweep(self.entries, seeds, varying))
                for node in found.keys() & first.keys() & set(nodes):  # the slope of an overflowed result stays inf
                    found[node] = np.where(np.isinf(first[node]), first[node], found[node])
                culprit = next((node for node in nodes if sweeps.has_nan([found.get(node)])), None)
                given = [*self.inputs, *self.outputs, *(seed for _, seed in seeds)]
                if culprit is not None and all(np.isfinite(plain(value)).all() for value in given):
                    raise _nan_error(*careful.origin(culprit))
        return [
            shaped_like(_unshared(found, node) if isinstance(like, np.ndarray) else found[node], like)
            if node in found
            else zero_like(like)
            for node, like in zip(nodes, likes)
        ]


def _unshared(found: dict[int | None, Array], node: int | None) -> Array:
    """A copy, unless nothing but `found` can reach the array."""
    lone = {node: np.empty(0)}
    is_lone = sys.getrefcount(found[node]) == sys.getrefcount(lone[node])
    is_lone = is_lone and type(found[node]) is np.ndarray and found[node].base is None and found[node].flags.writeable
    return found[node] if is_lone else array(found[node])


def _seeds(nodes: list[int | None], likes: list[Array], given: Sequence[Array | None]) -> list[tuple[int, Array]]:
    return [
        (node, cast(seed, dtype_of(like)))
        for node, like, seed in zip(nodes, likes, given)
        if node is not None and seed is not None
    ]


def _nan_error(site: Any, operation: str) -> NotDifferentiableError:
    return NotDifferentiableError(
        message(
            f"The derivative becomes NaN in {operation}, although the function's value is finite: "
            "an infinite slope meets a zero, or the derivative does not exist at this point.",
            "Move the point, or rewrite the expression so that it is smooth here.",
            site,
        )
    )


def transpose(pullback: Rule, y: Any, tangents: Sequence[Array | None], op: Op) -> Any:
    """Forward mode from a pullback: the pullback is linear, and its own pullback is the differential."""
    tape = HookedTape()
    parts = y if isinstance(y, tuple) else (y,)
    is_real = [
        isinstance(part, np.ndarray | np.number | float | complex) and dtype_of(part).kind in "fc" for part in parts
    ]
    ones = [
        wrap(shaped_like(zeros_for(p) + 1, p), tape.new_node(), tape) if r else None for p, r in zip(parts, is_real)
    ]
    nodes = [one._node if one is not None else None for one in ones]
    token = current_trace.set(tape)
    try:
        results = [
            (tape.operand(part), t)
            for part, t in zip(pullback(ones if parts is y else ones[0]), tangents)
            if part is not None
        ]
    except NotDifferentiableError as error:
        raise refuse(
            f"Forward mode needs to trace the pullback of {op.name}, and cannot.",
            f"Give {op.name} a forward rule with @pb.differential_of({op.name}).",
        ) from error
    finally:
        current_trace.reset(token)
        tape.close()
    found = sweeps.backward(tape.entries, [(node, t) for (_, node), t in results if node is not None and t is not None])
    return tuple(map(found.get, nodes)) if parts is y else found.get(nodes[0])
