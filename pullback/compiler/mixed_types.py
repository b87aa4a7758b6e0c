"""Numbers whose type depends on the path taken, as that of `max(x, 0)` does.

Compiled code holds them in the common type. Where that could give another outcome, a check hands the call back.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..rules.op import Op
from .ir import Atom, Type, Var, base_op, type_of

if TYPE_CHECKING:
    from .staging import Staging

_DIVISIONS = (np.divide, np.floor_divide, np.remainder)
_GROWING = (np.add, np.subtract, np.multiply, np.power)


class Mixture(NamedTuple):
    types: frozenset[Type]
    region: Any  # the loop or branch that made it so


class MixedTypes:
    def __init__(self, trace: Staging) -> None:
        self.trace = trace
        self.mixtures: dict[Var, Mixture] = {}

    def of(self, atom: Atom) -> Mixture:
        return type(atom) is Var and self.mixtures.get(atom) or Mixture(frozenset([type_of(atom)]), None)

    def note(self, atom: Atom, types: frozenset[Type], region: Any) -> None:
        if type(atom) is Var and not atom.shape and types != {type_of(atom)}:
            self.mixtures[atom] = Mixture(types, region)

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
