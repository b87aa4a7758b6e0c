"""Reasoning about integers: extents and indices as sums of multiples of run-time values."""

import math
from typing import TypeAlias

import numpy as np

from .ir import Atom, Var

Affine: TypeAlias = dict[Var | None, int]  # None holds the constant term


def is_integer(atom: Atom) -> bool:
    if type(atom) is Var:
        return not atom.shape and atom.dtype == np.int64
    return type(atom) in (int, np.int64)


def affine_of(atom: Atom) -> Affine:
    if type(atom) is Var:
        return atom.affine or {atom: 1}
    return {None: int(atom)} if atom else {}


def combined(a: Affine, b: Affine, scale: int = 1) -> Affine:
    total = dict(a)
    for term, coefficient in b.items():
        total[term] = total.get(term, 0) + scale * coefficient
    return {term: coefficient for term, coefficient in total.items() if coefficient}


def difference(a: Atom, b: Atom) -> Affine:
    return combined(affine_of(a), affine_of(b), -1)


def constant_of(form: Affine) -> int | None:
    return form.get(None, 0) if form.keys() <= {None} else None


def equal(a: Atom, b: Atom) -> bool:
    if type(a) is int and type(b) is int:
        return a == b
    return a is b or not difference(a, b)


def same_shape(a: tuple[Atom, ...], b: tuple[Atom, ...]) -> bool:
    return a == b or len(a) == len(b) and all(map(equal, a, b))


def least(form: Affine) -> int | None:
    """A lower bound, found by putting in each variable's own bound, innermost first."""
    for _ in range(32):
        terms = [term for term in form if term is not None]
        if not terms:
            return form.get(None, 0)
        term = max(terms, key=lambda var: (var.depth, var.instr is not None))
        bound = term.bounds[form[term] < 0]
        if bound is None:
            return None
        form = combined({other: c for other, c in form.items() if other is not term}, affine_of(bound), form[term])
    return None


def at_most(a: Atom, b: Atom, gap: int = 0) -> bool:
    """Whether `a + gap <= b` is certain."""
    bound = least(difference(b, a))
    return bound is not None and bound >= gap


def greatest(atom: Atom) -> int | None:
    bound = least(difference(0, atom))
    return None if bound is None else -bound


def may_wrap(form: Affine) -> bool:
    """Whether NumPy's 64-bit arithmetic may overflow on the way to this sum, so that its bounds would mislead."""

    def size(term: Var | None) -> float:
        if term is None:
            return 1
        if term.bounds == (None, None):  # nothing is concluded from it, unless it cancels
            return 0
        low, high = least({term: 1}), greatest(term)
        if low is None or high is None:
            return 2**32 if term.instr is None else math.inf  # a loop's index or an input's length is modest
        return max(abs(low), abs(high))

    return sum(abs(coefficient) * size(term) for term, coefficient in form.items()) > 2**50
