"""`np.poly1d` and the classes of `numpy.polynomial`, when their coefficients or their argument are traced."""

from __future__ import annotations

import functools
from typing import Any, Self

import numpy as np

from ..arithmetic import UFUNC_OF_OPERATOR
from ..arrays import asarray
from ..op import Array, Rule, Wrapper, no_rule, operand, shape_of
from ..table import OPERAND_HANDLERS, defines
from .floating import as_floating
from .series import FAMILIES, POWERS, Family, added, coefficients

_FAMILY_OF_CLASS: dict[Any, Family] = {
    np.polynomial.Polynomial: POWERS,
    np.polynomial.Chebyshev: FAMILIES["cheb"],
    np.polynomial.Legendre: FAMILIES["leg"],
    np.polynomial.Laguerre: FAMILIES["lag"],
    np.polynomial.Hermite: FAMILIES["herm"],
    np.polynomial.HermiteE: FAMILIES["herme"],
}


class _Arithmetic(Wrapper):
    """What the two kinds of object share. `_ascending` holds the coefficients from the constant term up."""

    __array_ufunc__ = None
    _kind: Any  # the class of NumPy's that this stands for
    _family: Family
    _ascending: Array

    def _like(self, ascending: Array) -> Self:
        raise NotImplementedError

    def _coefficients_of(self, other: Any) -> Array:
        raise NotImplementedError

    def __add__(self, other: Any) -> Self:
        return self._like(added(self._ascending, self._coefficients_of(other)))

    def __sub__(self, other: Any) -> Self:
        return self._like(added(self._ascending, -self._coefficients_of(other)))

    def __rsub__(self, other: Any) -> Self:
        return (-self).__add__(other)

    def __mul__(self, other: Any) -> Self:
        return self._like(self._family.mul(self._ascending, self._coefficients_of(other)))

    def __truediv__(self, other: Any) -> Self:
        if len(divisor := self._coefficients_of(other)) != 1:
            raise no_rule("division by a polynomial")
        return self._like(self._ascending / divisor)

    def __pow__(self, power: int) -> Self:
        return self._like(self._family.pow(self._ascending, power))

    def __neg__(self) -> Self:
        return self._like(-self._ascending)

    __radd__, __rmul__ = __add__, __mul__

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(self._kind, name):
            raise no_rule(f"{self._kind.__name__}.{name}")
        raise AttributeError(name)


class TracedPoly1d(_Arithmetic):
    _kind, _family = np.poly1d, POWERS

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        self._ascending = POWERS.fromroots(c_or_r) if r else coefficients(c_or_r)[::-1]
        if self._ascending.ndim > 1:
            raise ValueError("Polynomial must be 1d only.")

    def _like(self, ascending: Array) -> Self:
        return type(self)(ascending[::-1])

    def _coefficients_of(self, other: Any) -> Array:
        return coefficients(other)[::-1]

    def _operand(self) -> Array:
        return self._ascending[::-1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._operand(), dtype, copy=copy)  # refuses, where NumPy would make an array of objects

    def __call__(self, val: Array) -> Array:
        return POWERS.val(val, self._ascending)

    def __len__(self) -> int:
        return len(self._ascending) - 1

    def __iter__(self) -> Any:
        return iter(self._operand())

    def __getitem__(self, power: int) -> Array:
        return self._ascending[power] if 0 <= power <= len(self) else self._ascending.dtype.type(0)

    def deriv(self, m: int = 1) -> Self:
        return self._like(POWERS.der(self._ascending, m))

    def integ(self, m: int = 1, k: Any = 0) -> Self:
        constants = [*k] if shape_of(operand(k)) else [k]
        return self._like(POWERS.integ(self._ascending, m, constants * m if len(constants) == 1 else constants[:m]))

    coeffs = coef = coefficients = c = property(_operand)
    order = o = property(__len__)
    roots = r = property(lambda self: POWERS.roots(self._ascending, roots_in_numpy_order))


def roots_in_numpy_order(ascending: Array) -> Array:
    return np.roots(ascending[::-1])


def _linear_map(old: Array, new: Array) -> tuple[Array, Array]:
    """The offset and scale that take one interval to another."""
    width = old[1] - old[0]
    return (old[1] * new[0] - old[0] * new[1]) / width, (new[1] - new[0]) / width


class TracedSeries(_Arithmetic):
    def __init__(self, kind: Any, coef: Array, domain: Array = None, window: Array = None, symbol: str = "x") -> None:
        self._kind, self._family, self._ascending = kind, _FAMILY_OF_CLASS[kind], coefficients(coef).copy()
        self.domain = as_floating(kind.domain if domain is None else domain).copy()
        self.window = as_floating(kind.window if window is None else window).copy()

    def _like(self, ascending: Array) -> Self:
        return type(self)(self._kind, ascending, self.domain, self.window)

    def _coefficients_of(self, other: Any) -> Array:
        if not isinstance(other := _traced(other), TracedSeries):
            return coefficients(other)
        if other._kind is not self._kind or np.any(other.domain != self.domain) or np.any(other.window != self.window):
            raise TypeError("The polynomials differ in type, domain or window")
        return other._ascending

    @property
    def coef(self) -> Array:
        return self._ascending

    def __len__(self) -> int:
        return len(self._ascending)

    def __iter__(self) -> Any:
        return iter(self._ascending)

    def degree(self) -> int:
        return len(self) - 1

    def mapparms(self) -> tuple[Array, Array]:
        return _linear_map(self.domain, self.window)

    def __call__(self, arg: Array) -> Array:
        offset, scale = self.mapparms()
        arg = _traced(arg)
        return self._family.val((arg if isinstance(arg, Wrapper) else operand(arg)) * scale + offset, self._ascending)

    def deriv(self, m: int = 1) -> Self:
        return self._like(self._family.der(self._ascending, m, self.mapparms()[1]))

    def integ(self, m: int = 1, k: Any = (), lbnd: Array = None) -> Self:
        offset, scale = self.mapparms()
        return self._like(
            self._family.integ(self._ascending, m, k, 0 if lbnd is None else offset + scale * lbnd, 1 / scale)
        )

    def roots(self) -> Array:
        offset, scale = _linear_map(self.window, self.domain)
        return offset + scale * self._family.roots(self._ascending)

    def convert(self, domain: Array = None, kind: Any = None, window: Array = None) -> Any:
        constant = TracedSeries(kind or self._kind, [1.0], domain, window)
        offset, scale = _linear_map(constant.window, constant.domain)
        return self(constant._like(constant._family.mulx([1.0])) * scale + offset)


def _traced(value: Any) -> Any:
    """The traced counterpart of one of NumPy's polynomial objects. Anything else is left as it is."""
    if type(value) in _FAMILY_OF_CLASS:
        return TracedSeries(type(value), value.coef, value.domain, value.window)
    return TracedPoly1d(value) if isinstance(value, np.poly1d) else value


def _span(x: Array) -> Array:
    return np.stack([np.min(x), np.max(x)])


def _define_class(kind: Any, family: Family) -> None:
    defines(kind)(functools.partial(TracedSeries, kind))
    defines((kind, "__call__"))(lambda self, arg: TracedSeries(kind, self.coef, self.domain, self.window)(arg))

    @defines(kind.fit)
    def fit(
        x: Array,
        y: Array,
        deg: Any,
        domain: Array = None,
        rcond: float | None = None,
        full: bool = False,
        w: Array = None,
        window: Array = None,
    ) -> Any:
        x = asarray(x)
        blank = TracedSeries(kind, 0, _span(x) if domain is None else domain if len(domain) else None, window)
        offset, scale = blank.mapparms()
        found, diagnostics = family.fit(offset + scale * x, y, deg, rcond, True, w)
        return (blank._like(found), diagnostics) if full else blank._like(found)


def _operator(function: Rule, *operands: Any) -> Any:
    """An operator between one of NumPy's polynomial objects and a traced number."""
    name = next((spelling for spelling, ufunc in UFUNC_OF_OPERATOR.items() if ufunc is function), function).__name__
    a, *others = map(_traced, operands)
    return getattr(a, f"__{name}__")(*others) if isinstance(a, Wrapper) else getattr(others[0], f"__r{name}__")(a)


defines(np.poly1d)(TracedPoly1d)
defines((np.poly1d, "__call__"))(lambda self, val: TracedPoly1d(self.coeffs)(val))
for _kind, _family in _FAMILY_OF_CLASS.items():
    _define_class(_kind, _family)
for _kind in (np.poly1d, *_FAMILY_OF_CLASS):
    OPERAND_HANDLERS[_kind] = _operator
