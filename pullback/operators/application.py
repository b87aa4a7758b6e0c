"""One call of a user's primitive, as an operation that the engines record."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..closures.arguments import Twins
from ..closures.recording import transpose
from ..closures.shadows import load
from ..closures.stores import has_hooks
from ..closures.tape import Tape
from ..closures.traced import plain
from ..closures.windows import differ
from ..errors import NotDifferentiableError, PullbackError
from ..rules.arrays import array
from ..rules.callbacks import left_behind
from ..rules.op import Array, Op, Tracer, dtype_of, reach, shape_of, top_trace
from ..rules.shaping import conjugate
from ..rules.ufuncs import store
from ..values.tangents import shaped_like, zero_like
from ..values.trees import (
    CONSTANT,
    NUMERIC,
    Structure,
    leaves_of,
    map_leaves,
    structure_of,
    tangent_from,
    tangent_leaves,
    with_leaves,
)
from .combinators import Function

if TYPE_CHECKING:
    from .primitives import Primitive

_ON_A_COPY = "Let the primitive work on a copy, and return what it changed."


def own(leaf: Array) -> Array:
    """The user's rule may overwrite or reuse an array, so none is shared with it."""
    return array(leaf) if isinstance(leaf, np.ndarray) else leaf


def real_leaves(value: Any) -> tuple[Structure, list[Array]]:
    structure = structure_of(value)
    return structure, [*leaves_of(structure, value)]


class Application:
    """One call of a primitive on traced values, as an operation on the leaves of its arguments."""

    def __init__(self, primitive: Primitive, structure: Structure, arguments: Any) -> None:
        self.primitive, self.structure = primitive, structure
        self.arguments = with_leaves(structure, arguments, iter([None] * structure.leaf_count))
        self.op = Op(primitive.name, self.evaluate, "closure", joint=self.pull, differential=self.push)
        self.result: tuple[Structure, Any] | None = None
        self.overwritten: list[int] = []  # the arrays that the rule writes into; they follow its results as outputs
        self.changed: Twins | None = None  # the containers that it has changed
        self.is_running = False  # if not, compiled code is calling it again

    @property
    def plain_rule(self) -> Function | None:
        """The rule, if it takes the leaves as they are and gives one back."""
        args, kwargs = self.structure.children
        is_flat = all(child.kind == "leaf" for child in args.children) and not kwargs.children
        return (
            self.primitive.rule
            if is_flat and not self.overwritten and self.result and self.result[0].kind == "leaf"
            else None
        )

    def run(self, arguments: Any, leaves: list[Array]) -> Any:
        skeleton, self.is_running = self.arguments, True
        self.arguments = arguments if isinstance(top_trace(leaves), Tape) else skeleton
        try:
            *outputs, _ = self.op(*leaves)
        finally:
            is_compiled, self.arguments, self.is_running = self.arguments is skeleton, skeleton, False
        assert self.result is not None
        for position, new in zip(self.overwritten, outputs[self.result[0].leaf_count :]):
            old = load(leaves[position])
            is_followed = isinstance(old, Tracer) or has_hooks()
            store(old, ..., np.where(new != old, new, old) if is_followed else plain(new))
        if self.changed is not None:
            if is_compiled:
                raise self._changes_an_argument()
            what, changed, self.changed = self._what_it_wrote, self.changed, None
            changed.write_back(functools.partial(map_leaves, lambda x: left_behind(plain(x), leaves, what, _ON_A_COPY)))
        return with_leaves(*self.result, iter(outputs))

    @property
    def _what_it_wrote(self) -> str:
        return f"what {self.primitive.name} wrote into its argument"

    def _changes_an_argument(self) -> PullbackError:
        return self.primitive.error(f"{self.primitive.name} changes one of its arguments.", _ON_A_COPY)

    def _arguments(self, leaves: Sequence[Array]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return with_leaves(self.structure, self.arguments, map(own, leaves))  # type: ignore[no-any-return]

    def _note_writes(self, positions: list[int], twins: Twins) -> None:
        if self.is_running:
            self.overwritten, self.changed = positions, twins if twins.are_changed() else None
        elif twins.are_changed() or not {*positions} <= {*self.overwritten}:
            raise self._changes_an_argument()

    def evaluate(self, *leaves: Array) -> tuple[Any, ...]:
        twins, copies = Twins(), [*map(own, leaves)]
        args, kwargs = with_leaves(self.structure, self.arguments, iter(copies), twins.add)
        value, pullback = self.primitive.checked_pair(args, kwargs)
        if self.primitive.stands_for is None:  # otherwise a plain call does not run the rule, so it shows no writes
            self._note_writes([i for i, copy in enumerate(copies) if _was_written(copy, leaves[i])], twins)
        structure = structure_of(value, NUMERIC)
        if structure is CONSTANT and (hasattr(value, "to_numpy") or hasattr(value, "tocsr")):
            raise self.primitive.error(
                f"{self.primitive.name} returns a {value.__class__.__name__}, for which it can be given no cotangent.",
                "Return its numbers as an array, and build the table or the sparse matrix outside the rule.",
                NotDifferentiableError,
            )
        outputs = [*map(own, leaves_of(structure, value))]
        inner, given = top_trace(outputs), top_trace(leaves)
        if (
            inner is not None
            and inner is not given
            and not all(x._is_constant() for x in outputs if isinstance(x, Tracer))
        ):
            raise self.primitive.error(
                f"{self.primitive.name} uses a differentiated value that is not one of its arguments.",
                "Pass that value as an argument, so that the pullback can return its cotangent.",
                NotDifferentiableError,
            )
        self.result = self.result or (structure, value)

        def pull_leaves(*seeds: Array) -> tuple[Array, ...]:
            real, likes = real_leaves(value)
            if any(np.any(plain(seed)) for seed in seeds[len(likes) :]):
                cause = f"The result depends on {self._what_it_wrote}, which has no derivative."
                raise self.primitive.error(cause, _ON_A_COPY, NotDifferentiableError)
            shaped = (shaped_like(own(conjugate(seed)), like) for seed, like in zip(seeds, likes))
            cotangents = pullback(tangent_from(real, shaped))
            found = real_leaves(cotangents if len(args) > 1 else [cotangents])[1]
            return tuple(map(conjugate, found))

        return (*outputs, *(own(copies[i]) for i in self.overwritten), pull_leaves)

    def pull(self, g: Sequence[Array | None], y: tuple[Any, ...], *leaves: Array) -> list[Array | None]:
        seeds = [zero_like(out) if seed is None else seed for seed, out in zip(g, y[:-1]) if _is_real(out)]
        handle = y[-1]
        positional = self.structure.children[0].leaf_count
        like = tuple((shape_of(leaf), dtype_of(leaf)) for leaf in leaves[:positional] if _is_real(leaf))
        found = iter(_call_pullback(handle, *seeds, like=like) if isinstance(handle, Tracer) else handle(*seeds))
        return [next(found) if i < positional and _is_real(leaf) else None for i, leaf in enumerate(leaves)]

    def push(self, tangents: Sequence[Array | None], y: tuple[Any, ...], *leaves: Array) -> Any:
        primitive = self.primitive
        if isinstance(y[-1], Tracer):
            return self._push_at_run_time(tangents, y, leaves)
        if self.result and (written := y[(count := self.result[0].leaf_count) : -1]):
            unknown = (
                np.full_like(plain(x), np.nan) if _is_real(x) else None for x in written
            )  # an error if it is used
            return (*self.push(tangents, (*y[:count], y[-1]), *leaves)[:count], *unknown, None)
        if primitive.forward_rule is None:
            self._require_linear(y)
            return transpose(lambda g: self.pull(g, y, *leaves), y, tangents, self.op)
        args, kwargs = self._arguments(leaves)
        value, differential = primitive.run_rule(primitive.forward_rule, args, kwargs)
        primitive.confirm(y[:-1], value, args, kwargs)
        given = (zero_like(x) if t is None else shaped_like(own(t), x) for t, x in zip(tangents, leaves) if _is_real(x))
        tangent = reach(differential)(*tangent_from(structure_of(args), given))
        found = iter(tangent_leaves(*real_leaves(value), tangent, f"The tangent that {primitive.name} returns"))
        return (*(next(found) if _is_real(out) else None for out in y[:-1]), None)

    def _push_at_run_time(self, tangents: Sequence[Array | None], y: tuple[Any, ...], leaves: Sequence[Array]) -> Any:
        """Compiled code has only a handle on the pullback, so it calls `push` when it has the real one."""
        moving, count = [t is not None for t in tangents], len(y)

        def differential(*values: Any) -> tuple[Array, ...]:
            given = iter(values[count + len(leaves) :])
            found = self.push(
                [next(given) if moves else None for moves in moving], values[:count], *values[count:][: len(moving)]
            )
            return tuple(
                zero_like(out) if t is None else t for t, out in zip(found, values[: count - 1]) if _is_real(out)
            )

        like = tuple((shape_of(out), dtype_of(out)) for out in y[:-1] if _is_real(out))
        operands = (*y, *leaves, *(t for t in tangents if t is not None))
        found = iter(Op("differential", differential, "closure", role="slope")(*operands, like=like))
        return (*(next(found) if _is_real(out) else None for out in y[:-1]), None)

    def _require_linear(self, y: tuple[Any, ...]) -> None:
        name, rng = self.primitive.name, np.random.default_rng(0)
        seeds = [rng.uniform(0.5, 1.0, np.shape(out)) for out in y[:-1] if _is_real(out)]
        unit = plain(y[-1](*seeds))
        for scale in (-(2.0**30), 2.0**-30):
            scaled = plain(y[-1](*(scale * seed for seed in seeds)))
            if not all(np.allclose(a, b / scale, rtol=1e-4, atol=0, equal_nan=True) for a, b in zip(unit, scaled)):
                raise self.primitive.error(
                    f"The pullback of {name} is not linear, so forward mode cannot be derived from it.",
                    f"Give it a forward rule with @pb.differential_of({name}).",
                    NotDifferentiableError,
                )


def _was_written(copy: Array, leaf: Array) -> bool:
    return isinstance(leaf, np.ndarray) and differ(plain(copy), plain(leaf))


_call_pullback = Op("pullback", lambda handle, *seeds: handle(*seeds), "closure", role="slope")


def _is_real(leaf: Array) -> bool:
    return structure_of(leaf).leaf_count > 0
