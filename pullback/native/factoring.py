"""Solves, inverses, determinants and factors of a middle-sized matrix, as loops over its rows.

All that is asked of one matrix, or of its transpose, shares one LU factorisation; NumPy would repeat it for each.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..compiler import ir
from ..compiler.ir import Atom, Span, Var, type_of
from ..compiler.peepholes import made_by
from ..compiler.staged import StagedArray
from ..compiler.staging import Staging
from ..rules import shaping
from ..rules.numpy_ import solving
from ..rules.op import Array, Op
from .matrices import Require
from .memory import padded_length

LARGEST = 768  # beyond this the matrix leaves the cache, and LAPACK wins
BLOCK = 4  # rows of a substitution that go at once
PANEL = 32  # columns of a factorisation that go at once
LARGEST_UNPANELLED = 128
_TRIANGULAR = "a Cholesky factor, which needs no factoring"


def fits(atom: Atom) -> bool:
    shape = type_of(atom).shape
    return len(shape) == 2 and all(type(n) is int and 0 < n <= LARGEST for n in shape)


def _product(a: Array, b: Array) -> Array:
    return 0 if type(inner := a.shape[1]) is int and not inner else np.sum(a[:, :, None] * b, axis=1)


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
        kind, index = type_of(atom), ir.WHOLE
        if len(kind.shape) == 2 and kind.shape[1] > LARGEST_UNPANELLED:
            index = tuple(Span(0, n) for n in kind.shape)
            kind = kind._replace(shape=(kind.shape[0], padded_length(kind.shape[1], kind.dtype)))
        array = StagedArray(self.builder.zeros(kind), self.trace)
        array._cell = self.builder.cell(kind)
        self.builder.store(array._cell, atom, index)
        return array[:, : x.shape[1]] if index else array

    def _in_rows(self, x: Array) -> Array:
        """A copy that is not folded away, so that a product reads it in order."""
        cell = self.builder.cell(type_of(atom := self.trace.atom(x)))
        self.builder.append(ir.STORE, (cell, atom), {"index": ir.WHOLE})
        return self.trace.wrap(self.builder.load(cell))

    @contextmanager
    def _each(self, start: Array, stop: Array, step: int = 1) -> Iterator[Array]:
        end = self.trace.atom(stop)
        yield self.trace.wrap(self.builder.open_loop(self.trace.atom(start), end, step))
        self.builder.loop(self.builder.close(), end, step)

    @contextmanager
    def _panels(self, size: int) -> Iterator[tuple[Array, Array]]:
        if size <= LARGEST_UNPANELLED:
            yield 0, size
            return
        with self._each(0, size, PANEL) as first:
            yield first, self.trace.wrap(self.builder.clamp(self.trace.atom(first + PANEL), 0, size))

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
        with self._panels(size) as (first, stop):
            packed[first:, first:stop] -= _product(packed[first:, :first], packed[:first, first:stop])
            with self._each(first, stop) as k:
                packed[k:, k] = packed[k:, k] - np.sum(packed[k:, first:k] * packed[first:k, k].copy(), axis=1)
                best = self._pivot_row(packed[:, k], k)
                for rows in (packed, order):
                    rows[k], rows[best] = rows[best].copy(), rows[k].copy()
                sign[()] = np.where(best == k, sign[()], -sign[()])
                packed[k, k + 1 : stop] -= np.sum(packed[k, first:k][:, None] * packed[first:k, k + 1 : stop], axis=0)
                packed[k + 1 :, k] /= np.where(packed[k, k] == 0, one, packed[k, k])
            if size > LARGEST_UNPANELLED:
                packed[first:stop, stop:] -= _product(packed[first:stop, :first], packed[:first, stop:])
                with self._each(first, stop) as k:
                    packed[k, stop:] -= np.sum(packed[k, first:k][:, None] * packed[first:k, stop:], axis=0)
        return Factors(packed, order.copy(), sign[()])

    def _pivot_row(self, column: Array, first: Array) -> Array:
        best, largest = self._writable(first), self._writable(column.dtype.type(-1))
        with self._each(first, len(column)) as i:
            wins = abs(column[i]) > largest[()]
            best[()], largest[()] = np.where(wins, i, best[()]), np.where(wins, abs(column[i]), largest[()])
        return best[()]

    def _pivots(self, a: Array) -> Array:
        packed = self._factors(a)[0].packed._root()
        return np.reshape(packed, -1)[:: packed.shape[1] + 1]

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
            x[first : first + count] -= _product(rows[first : first + count, :first], x[:first])
            finish(first, first + count)

        if b.shape[1] < 4 * BLOCK:
            finish(0, size)
        else:
            with self._each(0, size // BLOCK) as block:
                take_out_known(BLOCK * block, BLOCK)
            take_out_known(size - size % BLOCK, size % BLOCK)
        return solution.copy()

    def solve(self, a: Array, b: Array) -> Array:
        turned = made_by(atom := self.trace.atom(a), shaping.permute)
        if self.builder.shared((_TRIANGULAR, turned.args[0] if turned else atom)):
            return self.substituted(a, b, not turned, False)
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
        with self._panels(a.shape[0]) as (first, stop):
            rest = a[first:, first:stop] - _product(factor[first:, :first], self._in_rows(factor[first:stop, :first].T))
            with self._each(first, stop) as j:
                column = rest[j - first :, j - first] - np.sum(factor[j:, first:j] * factor[j, first:j], axis=1)
                self.require(column[0] > 0)
                factor[j:, j] = column / np.sqrt(column[0])
        self.builder.scopes[-1].shared[_TRIANGULAR, self.trace.atom(lower := factor.copy())] = True
        return lower
