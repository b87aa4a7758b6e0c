"""Numbers whose type depends on the path taken, as that of `max(x, 0)` does.

Compiled code holds them in the common type. Where that could give another outcome, a check hands the call back.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..rules.op import Array, Op
from .ir import INT, Atom, Type, Var, base_op, type_of

if TYPE_CHECKING:
    from .staging import Staging

_DIVISIONS = (np.divide, np.floor_divide, np.remainder)
_GROWING = (np.add, np.subtract, np.multiply, np.power)
_REAL_FROM_ZERO = (np.sqrt, np.log, np.log2, np.log10, np.log1p)
_REAL_ON_A_PART = (*_REAL_FROM_ZERO, np.arcsin, np.arccos, np.arccosh, np.arctanh)
_KINDS = "buifcO"


def _is_narrower(kind: Type, atom: Atom) -> bool:
    return type_of(atom).dtype.kind in "fc" and _KINDS.index(kind.dtype.kind) < _KINDS.index(type_of(atom).dtype.kind)


class Mixture(NamedTuple):
    types: frozenset[Type]
    region: Any  # the loop or branch that made it so


class MixedTypes:
    def __init__(self, trace: Staging) -> None:
        self.trace = trace
        self.mixtures: dict[Var, Mixture] = {}
        self.narrower: dict[Var, tuple[Type, Any]] = {}  # what NumPy computed from them: its type on another path

    def __bool__(self) -> bool:
        return bool(self.mixtures or self.narrower)

    def of(self, atom: Atom) -> Mixture:
        return type(atom) is Var and self.mixtures.get(atom) or Mixture(frozenset([type_of(atom)]), None)

    def note(self, atom: Atom, types: frozenset[Type], region: Any) -> None:
        if type(atom) is Var and not atom.shape and types != {type_of(atom)}:
            self.mixtures[atom] = Mixture(types, region)

    def _narrowest(self, atom: Atom) -> tuple[Type, Any]:
        if type(atom) is Var and atom in self.narrower:
            return self.narrower[atom]
        types, region = self.of(atom)
        return min(types, key=lambda kind: (_KINDS.index(kind.dtype.kind), kind.dtype.itemsize, not kind.weak)), region

    def inherit(self, atom: Atom, sources: Sequence[Atom]) -> None:
        """`atom` has the dtype of whichever of `sources` it stands for."""
        for kind, region in map(self._narrowest, sources if self and type(atom) is Var else ()):
            if region is not None and _is_narrower(kind, atom):
                self.narrower[atom] = type_of(atom)._replace(dtype=kind.dtype), region

    def may_be_integers(self, array: Var, region: Any) -> None:
        self.narrower[array] = type_of(array)._replace(dtype=INT), region

    def follow_numpy(self, op: Op, args: Sequence[Atom], params: dict[str, Any], result: Atom) -> None:
        """`result` may be of integers where it is held as floats, or real where it is held as complex."""
        narrowest = [*map(self._narrowest, args)]
        region = next((region for _, region in narrowest if region is not None), None)
        if region is None or type(result) is not Var:
            return
        if params.get("dtype") is not None and params["dtype"] == type_of(args[0]).dtype:  # a copy
            return self.inherit(result, args)
        try:
            kind = self.trace.builder.typer.result(op, [Var(kind) for kind, _ in narrowest], params)
        except TypeError:  # on that path NumPy would raise
            return
        if _is_narrower(kind, result):
            self.narrower[result] = kind, region
            if result.dtype.kind == "c" and base_op(op) in _REAL_ON_A_PART:
                real = self.trace.wrap(args[0]).real
                self.require_as_held(args[0], lambda: (real >= 0) & (base_op(op) in _REAL_FROM_ZERO))

    def require_as_held(self, atom: Atom, is_harmless: Callable[[], Array] = lambda: False) -> None:
        """Its dtype is about to matter. A fraction shows that it is floating; an imaginary part, complex."""
        kind, region = self._narrowest(atom) if self else (type_of(atom), None)
        if region is not None and _is_narrower(kind, atom):
            value = self.trace.wrap(atom)
            shows = value.imag != 0 if value.dtype.kind == "c" else value != np.floor(value)
            self.trace.builder.check(
                self.trace.atom(np.any(shows) | np.all(is_harmless())), "a dtype depends on the path taken"
            )

    def before_store(self, array: Atom, value: Atom) -> None:
        """`array` is as it was first made. If that is of integers, a whole number is stored in it all the same."""
        stored = self.trace.wrap(value)
        self.require_as_held(array, lambda: stored == np.floor(np.real(stored) * 1.0))

    def follow(self, op: Op, args: Sequence[Atom], result: Atom) -> None:
        """`result` is that of one of Python's operators on numbers."""
        mixtures = [*map(self.of, args)]
        if all(mixture.region is None for mixture in mixtures):
            return
        trace, cases = self.trace, [*itertools.product(*(mixture.types for mixture in mixtures))]
        types = set()
        for case in cases:
            try:
                types.add(trace.builder.typer.result(op, [*map(Var, case)], {}))
            except TypeError:  # on that path Python would raise
                pass
        values = [*map(trace.wrap, args)]
        if base_op(op) in _DIVISIONS and not type_of(result).weak and any(a.weak and b.weak for a, b in cases):
            trace.builder.check(trace.atom(values[1] != 0), "a number that may be Python's own is divided by zero")
        if base_op(op) is np.add and len({t.dtype == bool for t in (*types, type_of(result))}) > 1:
            either = trace.atom((values[0] == 0) | (values[1] == 0))  # True + True is 2 in Python, and True in NumPy
            trace.builder.check(either, "booleans whose types depend on the path taken are added")
        limits = [np.iinfo(t.dtype) for t in (*types, type_of(result)) if t.dtype.kind in "iu" and not t.weak]
        may_overflow = _GROWING if any(limit.bits < 64 or not limit.min for limit in limits) else _GROWING[2:]
        if limits and len(types) > 1 and base_op(op) in may_overflow:
            exact = base_op(op)(*(value * np.float64(1) for value in values))
            fits = (exact >= max(limit.min for limit in limits)) & (exact < min(limit.max for limit in limits))
            trace.builder.check(trace.atom(fits), "an integer whose type depends on the path taken overflows")
        self.note(result, frozenset(types), next(mixture.region for mixture in mixtures if mixture.region is not None))
