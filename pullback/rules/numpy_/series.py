"""The functions of `numpy.polynomial`. Each family of polynomials is given by its three-term recurrence.

NumPy drops leading coefficients that are zero. Here they stay, because they may have a derivative.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.polynomial

from ..arrays import array, asarray
from ..op import Array, Rule, Wrapper, operand, shape_of
from ..table import defines, general, on_values
from .degeneracy import reciprocal_unless, undefined_at
from .floating import as_floating, is_complex, real_dtype, real_if_exact
from .least_squares import scaled_fit


def coefficients(c: Array) -> Array:
    return array(as_floating(c), copy=None, ndmin=1)


def padded(c: Array, size: int) -> Array:
    return c if c.shape[0] == size else np.concatenate([c, np.zeros_like(c, shape=(size - c.shape[0], *c.shape[1:]))])


def added(c1: Array, c2: Array) -> Array:
    c1, c2 = coefficients(c1), coefficients(c2)
    size = max(c1.shape[0], c2.shape[0])
    return padded(c1, size) + padded(c2, size)


def _all_products(a: Array, b: Array) -> Array:
    return np.reshape(a[..., :, None] * b[..., None, :], (*a.shape[:-1], -1))


@dataclass(frozen=True)
class Family:
    """The polynomials with `P[k + 1] = (a x + b) P[k] - c P[k - 1]`, where `(a, b, c) = recurrence(k)`."""

    module: Any
    prefix: str
    recurrence: Callable[[int], tuple[float, float, float]]

    def numpy_function(self, name: str) -> Any:
        return getattr(self.module, self.prefix + name)

    def _clenshaw(self, terms: Sequence[Array], times_x: Rule) -> Array:
        current, following = terms[-1], None
        for k in reversed(range(len(terms) - 1)):
            a, b, _ = self.recurrence(k)
            total = terms[k] + (times_x(current) if a == 1 else a * times_x(current))
            if b:
                total = total + b * current
            if following is not None and (c := self.recurrence(k + 1)[2]):
                total = total - c * following
            current, following = total, current
        return current

    def val(self, x: Array, c: Array, tensor: bool = True) -> Array:
        c = coefficients(c)
        if not isinstance(x, Wrapper | np.poly1d):  # a polynomial may be put into another
            x = operand(x)
            if tensor and c.ndim > 1:
                c = c[(...,) + (None,) * np.ndim(x)]
        return self._clenshaw([*c], lambda y: x * y) if len(c) > 1 else x * 0 + c[0]

    def val2d(self, x: Array, y: Array, c: Array) -> Array:
        return self.val(y, self.val(x, c), tensor=False)

    def val3d(self, x: Array, y: Array, z: Array, c: Array) -> Array:
        return self.val(z, self.val2d(x, y, c), tensor=False)

    def grid2d(self, x: Array, y: Array, c: Array) -> Array:
        return self.val(y, self.val(x, c))

    def grid3d(self, x: Array, y: Array, z: Array, c: Array) -> Array:
        return self.val(z, self.grid2d(x, y, c))

    def vander(self, x: Array, deg: int) -> Array:
        x = coefficients(x)
        columns = [np.ones_like(x)]
        for k in range(operator.index(deg)):
            a, b, c = self.recurrence(k)
            column = (x if (a, b) == (1, 0) else a * x + b) * columns[-1]
            columns.append(column - c * columns[-2] if k and c else column)
        return np.stack(columns, axis=-1)

    def vander2d(self, x: Array, y: Array, deg: Sequence[int]) -> Array:
        first, last = deg
        return _all_products(self.vander(x, first), self.vander(y, last))

    def vander3d(self, x: Array, y: Array, z: Array, deg: Sequence[int]) -> Array:
        return _all_products(self.vander2d(x, y, deg[:-1]), self.vander(z, deg[-1]))

    def fit(self, x: Array, y: Array, deg: Any, rcond: float | None = None, full: bool = False, w: Array = None) -> Any:
        degrees = sorted(map(operator.index, deg)) if np.iterable(deg) else [*range(deg + 1)]
        found, diagnostics, _ = scaled_fit(self.vander(x, degrees[-1])[..., degrees], y, w, rcond)
        found = np.eye(degrees[-1] + 1, dtype=real_dtype(found))[:, degrees] @ found
        return (found, diagnostics) if full else found

    def _applied(self, name: str, c: Array) -> Array:
        """One of NumPy's linear maps of coefficients, through its matrix."""
        return np.tensordot(self.numpy_function(name)(np.eye(len(c), dtype=real_dtype(c))), c, 1)

    def der(self, c: Array, m: int = 1, scl: Array = 1, axis: int = 0) -> Array:
        c = np.moveaxis(coefficients(c), axis, 0).copy()
        for _ in range(m):
            c = self._applied("der", c) * scl
        return np.moveaxis(c, 0, axis)

    def integ(self, c: Array, m: int = 1, k: Any = (), lbnd: Array = 0, scl: Array = 1, axis: int = 0) -> Array:
        constants = [*k] if shape_of(operand(k)) else [k]
        if len(constants) > m:
            raise ValueError("Too many integration constants")
        c = np.moveaxis(coefficients(c), axis, 0).copy()
        for constant in constants + [0] * (m - len(constants)):
            c = self._applied("int", c) * scl
            c = np.concatenate([c[:1] + (constant - self.val(lbnd, c)), c[1:]])
        return np.moveaxis(c, 0, axis)

    def _times_x(self, size: int, dtype: Any) -> Array:
        """The matrix that multiplies a series by x, and keeps `size` coefficients."""
        a, b, c = np.array([self.recurrence(k) for k in range(size)], dtype).T
        return np.diag(1 / a[:-1], -1) - np.diag(b / a) + np.diag(c[1:] / a[1:], 1)

    def mul(self, c1: Array, c2: Array) -> Array:
        short, long = sorted(map(coefficients, (c1, c2)), key=len)
        long = padded(long, len(short) + len(long) - 1)
        matrix = self._times_x(len(long), real_dtype(long))
        return self._clenshaw([term * long for term in short], lambda y: matrix @ y)

    def mulx(self, c: Array) -> Array:
        c = coefficients(c)
        return self._times_x(len(c) + 1, real_dtype(c))[:, :-1] @ c

    def pow(self, c: Array, pow: int, maxpower: int | None = None) -> Array:
        if pow != int(pow) or pow < 0 or maxpower is not None and pow > maxpower:
            raise ValueError("Power must be a non-negative integer, and at most maxpower.")
        c = coefficients(c)
        return functools.reduce(self.mul, [c] * int(pow), np.ones(1, c.dtype))

    def div(self, c1: Array, c2: Array) -> tuple[Array, Array]:
        remainder, divisor = coefficients(c1), coefficients(c2)
        zero, quotient = np.zeros(1, np.result_type(remainder.dtype, divisor.dtype)), []
        for degree in reversed(range(len(remainder) - len(divisor) + 1)):
            multiple = self.mul(np.eye(degree + 1, dtype=zero.dtype)[-1], divisor)
            quotient.append(remainder[-1] / multiple[-1])
            remainder = remainder[:-1] - quotient[-1] * multiple[:-1]
        return np.stack(quotient[::-1]) if quotient else zero, remainder.copy() if len(remainder) else zero

    def converted_from(self, other: "Family", c: Array) -> Array:
        """The coefficients in this family of a series in the `other`."""
        c = coefficients(c)
        matrix, one = self._times_x(len(c), real_dtype(c)), np.eye(len(c), dtype=real_dtype(c))[0]
        return other._clenshaw([term * one for term in c], lambda y: matrix @ y)

    def fromroots(self, roots: Array) -> Array:
        roots = coefficients(roots)
        return functools.reduce(lambda c, root: added(self.mulx(c), -root * c), roots, np.ones(1, roots.dtype))

    def roots(self, c: Array, find: Rule | None = None) -> Array:
        """NumPy finds the roots. They move so that the series stays zero on them."""
        c = coefficients(c)
        find = find or self.numpy_function("roots")
        # In newer NumPy some families give complex numbers even for a basis polynomial, whose roots are real.
        stays_complex = is_complex(c) or np.iscomplexobj(find(np.eye(3 if len(c) > 2 else 2)[-1]))
        found = on_values(find)(c).astype(np.result_type(c.dtype, np.complex64))
        found = _implicit_roots(c, found if stays_complex else real_if_exact(found), family=self.prefix)
        slope_terms = self.vander(found, max(len(c) - 2, 0)) * self.der(c)
        limit = 10 * np.finfo(c.dtype).eps ** 0.5  # rounding splits a double root by about this much
        return _repeated_root(found, np.abs(np.sum(slope_terms, -1)) <= limit * np.sum(np.abs(slope_terms), -1))


def given_roots(c: Array, roots: Array, family: str) -> Array:
    return roots.copy()


def _roots_pullback(g: Array, roots: Array, c: Array, given: Array, family: str) -> Array:
    basis = FAMILIES[family]
    slopes = basis.val(roots, basis.der(c))
    return -(g * reciprocal_unless(slopes == 0, slopes)) @ basis.vander(roots, len(c) - 1)


_implicit_roots = general(given_roots, _roots_pullback, None)
_repeated_root = undefined_at("a repeated root of a polynomial")

POWERS = Family(np.polynomial.polynomial, "poly", lambda k: (1, 0, 0))
FAMILIES = {
    family.prefix: family
    for family in (
        POWERS,
        Family(np.polynomial.chebyshev, "cheb", lambda k: (2 if k else 1, 0, 1)),
        Family(np.polynomial.legendre, "leg", lambda k: ((2 * k + 1) / (k + 1), 0, k / (k + 1))),
        Family(np.polynomial.laguerre, "lag", lambda k: (-1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1))),
        Family(np.polynomial.hermite, "herm", lambda k: (2, 0, 2 * k)),
        Family(np.polynomial.hermite_e, "herme", lambda k: (1, 0, k)),
    )
}


def _define_functions(family: Family) -> None:
    names = "val val2d val3d grid2d grid3d vander vander2d vander3d fit der mul div mulx pow fromroots"
    bodies: dict[str, Rule] = {name: getattr(family, name) for name in names.split()}
    bodies |= {
        "int": family.integ,
        "add": added,
        "sub": lambda c1, c2: added(c1, -asarray(c2)),
        "roots": lambda c: family.roots(c),
    }
    for name, body in bodies.items():
        defines(family.numpy_function(name))(body)
    if family is not POWERS:
        defines(family.numpy_function("2poly"))(lambda c: POWERS.converted_from(family, c))
        defines(getattr(family.module, f"poly2{family.prefix}"))(lambda pol: family.converted_from(POWERS, pol))


@defines(np.polynomial.polynomial.polyvalfromroots)
def value_from_roots(x: Array, r: Array, tensor: bool = True) -> Array:
    x, r = asarray(x), coefficients(r)
    return np.prod(x - (r[(...,) + (None,) * x.ndim] if tensor else r), axis=0)


for _family in FAMILIES.values():
    _define_functions(_family)
