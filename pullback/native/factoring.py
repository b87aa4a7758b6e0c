"""Solves, inverses, determinants and factors of a middle-sized matrix, as loops over its rows.

All that is asked of one matrix, or of its transpose, shares one LU factorisation; NumPy would repeat it for each.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..compiler.ir import Atom, Var, type_of
from ..compiler.peepholes import made_by
from ..compiler.staged import StagedArray
from ..compiler.staging import Staging
from ..rules import shaping
from ..rules.numpy_ import solving
from ..rules.op import Array, Op
from .matrices import Require

LARGEST = 224  # beyond this the matrix leaves the cache, and LAPACK's blocked routines win
BLOCK = 4


def fits(atom: Atom) -> bool:
    shape = type_of(atom).shape
    return len(shape) == 2 and all(type(n) is int and 0 < n <= LARGEST for n in shape)


class Factors(NamedTuple):
    packed: Array  # U, and below its diagonal L without its ones
    order: Array  # the row of the matrix that each of their rows came from
    sign: Array  # of that permutation


class Factoring:
    def __init__(self, trace: Staging, require: Require) -> None:
        self.trace, self.builder, self.require = trace, trace.builder, require
        self.algorithms: dict[Op, Callable[..., Array]] = {
            solving.solve: self.solve,
            solving.inverse: self.inverse,
            solving.determinant: lambda a: self._over_pivots(a, np.positive),
            solving.sign_of_determinant: lambda a: self._over_pivots(a, np.sign),
            solving.log_determinant: lambda a: np.sum(np.log(np.abs(self._pivots(a)))),
            solving.cholesky: self.cholesky,
        }

    def _writable(self, x: Array) -> Any:
        atom = self.trace.atom(x, strong=True)
        array = StagedArray(atom, self.trace)
        array._cell = self.builder.cell(type_of(atom))
        self.builder.store(array._cell, atom)
        return array

    @contextmanager
    def _each(self, start: Array, stop: Array, step: int = 1) -> Iterator[Array]:
        end = self.trace.atom(stop)
        yield self.trace.wrap(self.builder.open_loop(self.trace.atom(start), end, step))
        self.builder.loop(self.builder.close(), end, step)

    def _factors(self, a: Array) -> tuple[Factors, bool]:
        """The factors of `a`, or of its transpose if that is what `a` was made from; and which."""
        atom: Var = self.trace.atom(a)
        turned = made_by(atom, shaping.permute)
        key = Factors, turned.args[0] if turned else atom
        if (factors := self.builder.shared(key)) is None:
            factors = self.builder.scopes[-1].shared[key] = self._eliminated(self.trace.wrap(key[1]))
        return factors, bool(turned)

    def _eliminated(self, a: Array) -> Factors:
        """With partial pivoting. Each row of U and column of L is finished in one go, which writes it only once."""
        size, one = a.shape[0], a.dtype.type(1)
        packed, order, sign = map(self._writable, (a, np.arange(size), one))
        with self._each(0, size) as k:
            column = packed[k:, k] - np.sum(packed[k:, :k] * packed[:k, k].copy(), axis=1)
            packed[k:, k] = column
            best, largest = self._writable(k), self._writable(-one)
            with self._each(k, size) as i:
                wins = abs(packed[i, k]) > largest[()]
                best[()], largest[()] = np.where(wins, i, best[()]), np.where(wins, abs(packed[i, k]), largest[()])
            for rows in (packed, order):
                rows[k], rows[best[()]] = rows[best[()]].copy(), rows[k].copy()
            sign[()] = np.where(best[()] == k, sign[()], -sign[()])
            packed[k, k + 1 :] -= np.sum(packed[k, :k][:, None] * packed[:k, k + 1 :], axis=0)
            packed[k + 1 :, k] /= np.where(packed[k, k] == 0, one, packed[k, k])
        return Factors(packed.copy(), order.copy(), sign[()])

    def _pivots(self, a: Array) -> Array:
        return np.reshape(self._factors(a)[0].packed, -1)[:: a.shape[0] + 1]

    def _over_pivots(self, a: Array, each: Callable[[Array], Array]) -> Array:
        return self._factors(a)[0].sign * np.prod(each(self._pivots(a)))

    def substituted(self, triangle: Array, b: Array, is_lower: bool, has_ones: bool) -> Array:
        """With many right-hand sides, several rows go at once, so that each known row is read less often."""
        size, solution = triangle.shape[0], self._writable(b)
        rows, x = (triangle, solution) if is_lower else (triangle[::-1, ::-1], solution[::-1])

        def finish(first: Array, stop: Array) -> None:
            with self._each(first, stop) as i:
                rest = x[i] - np.sum(rows[i, first:i][:, None] * x[first:i], axis=0)
                x[i] = rest if has_ones else rest / rows[i, i]

        def take_out_known(first: Array, count: int) -> None:
            x[first : first + count] -= np.sum(rows[first : first + count, :first][:, :, None] * x[:first], axis=1)
            finish(first, first + count)

        if b.shape[1] < 4 * BLOCK:
            finish(0, size)
        else:
            with self._each(0, size // BLOCK) as block:
                take_out_known(BLOCK * block, BLOCK)
            take_out_known(size - size % BLOCK, size % BLOCK)
        return solution.copy()

    def solve(self, a: Array, b: Array) -> Array:
        (packed, order, _), is_turned = self._factors(a)
        self.require(self._pivots(a) != 0)
        if not is_turned:
            return self.substituted(packed, self.substituted(packed, b[order], True, True), False, False)
        x = self._writable(b)
        x[order] = self.substituted(packed.T, self.substituted(packed.T, b, True, False), False, True)
        return x.copy()

    def triangular_solve(self, a: Array, b: Array, lower: bool, unit_diagonal: bool) -> Array:
        self.require(unit_diagonal or np.reshape(a, -1)[:: a.shape[0] + 1] != 0)
        return self.substituted(a, b, lower, unit_diagonal)

    def inverse(self, a: Array) -> Array:
        return self.solve(a, self.trace.hold(np.eye(a.shape[0], dtype=a.dtype)))

    def cholesky(self, a: Array) -> Array:
        factor = self._writable(np.zeros_like(a))
        with self._each(0, a.shape[0]) as j:
            column = a[j:, j] - np.sum(factor[j:, :j] * factor[j, :j], axis=1)
            self.require(column[0] > 0)
            factor[j:, j] = column / np.sqrt(column[0])
        return factor.copy()
