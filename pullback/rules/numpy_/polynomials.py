"""The polynomial functions at NumPy's top level, whose coefficients run from the highest power down."""

from typing import Any

import numpy as np

from ..arrays import asarray
from ..op import Array
from ..shaping import strong
from ..table import defines
from .floating import as_floating, is_complex
from .least_squares import scaled_fit
from .polynomial_objects import TracedPoly1d
from .series import POWERS, coefficients


def _like(result: TracedPoly1d, *given: Any) -> Any:
    """These functions return an object if they were given one, and otherwise the coefficients."""
    return result if any(isinstance(p, np.poly1d | TracedPoly1d) for p in given) else result.coeffs.copy()


def _widened(p: Any) -> TracedPoly1d:
    """NumPy scales the coefficients by an array of integers, which promotes single precision."""
    c = coefficients(p)
    return TracedPoly1d(asarray(c, np.promote_types(c.dtype, int)))


@defines(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    return POWERS.val(x if isinstance(x, np.poly1d | TracedPoly1d) else strong(x), coefficients(p)[::-1], tensor=False)


defines(np.polyadd)(lambda a1, a2: _like(TracedPoly1d(a1) + a2, a1, a2))
defines(np.polysub)(lambda a1, a2: _like(TracedPoly1d(a1) - a2, a1, a2))
defines(np.polymul)(lambda a1, a2: _like(TracedPoly1d(a1) * a2, a1, a2))
defines(np.polyint)(lambda p, m=1, k=None: _like(_widened(p).integ(m, 0 if k is None else k), p))


@defines(np.roots)
def roots(p: Any) -> Any:
    found = TracedPoly1d(p).roots
    return found if len(found) else np.zeros(0)  # of a constant, whatever its type


@defines(np.polyder)
def polyder(p: Any, m: int = 1) -> Any:
    found = _like(_widened(p).deriv(m), p)
    return found[:0] if not isinstance(found, TracedPoly1d) and m >= len(p) else found


@defines(np.polydiv)
def polydiv(u: Any, v: Any) -> tuple[Any, Any]:
    quotient, remainder = POWERS.div(coefficients(u)[::-1], coefficients(v)[::-1])
    return _like(TracedPoly1d(quotient[::-1]), u, v), _like(TracedPoly1d(remainder[::-1]), u, v)


@defines(np.poly)
def poly(seq_of_zeros: Array) -> Array:
    zeros = coefficients(seq_of_zeros)
    if zeros.ndim == 1:
        found = POWERS.fromroots(zeros)[::-1]
    else:
        found = _characteristic_polynomial(zeros)
    is_real = not is_complex(found) or zeros.ndim == 1 and np.all(np.sort(zeros) == np.sort(np.conjugate(zeros)))
    return (found.real if is_real else found).copy()


def _characteristic_polynomial(a: Array) -> Array:
    """Berkowitz's recurrence. It uses neither eigenvalues nor division, so it is smooth at every matrix."""
    if a.ndim != 2 or a.shape[0] != a.shape[1]:
        raise ValueError("input must be 1d or non-empty square 2d array.")
    found = np.ones(1, a.dtype)
    for k in range(len(a)):
        terms, column = [a.dtype.type(1), -a[k, k]], a[:k, k]
        for _ in range(k):
            terms.append(-a[k, :k] @ column)
            column = a[:k, :k] @ column
        found = np.convolve(np.stack(terms), found)[: k + 2]
    return found


@defines(np.vander)
def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    x = asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    count = len(x) if N is None else N
    powers = POWERS.vander(x, count - 1)[:, :count].astype(np.promote_types(x.dtype, int))
    return powers if increasing else powers[:, ::-1].copy()


@defines(np.polyfit)
def polyfit(
    x: Array, y: Array, deg: int, rcond: float | None = None, full: bool = False, w: Array = None, cov: Any = False
) -> Any:
    x = as_floating(x)
    if deg < 0:
        raise ValueError("expected deg >= 0")
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    found, diagnostics, design = scaled_fit(vander(x, int(deg) + 1), y, w, rcond)
    if full:
        return found, *diagnostics
    if not cov:
        return found
    if cov != "unscaled" and len(x) <= len(found):
        raise ValueError("the number of data points must exceed order to scale the covariance matrix")
    unscaled = np.linalg.inv(design.T @ design)
    factor = 1 if cov == "unscaled" else np.reshape(diagnostics[0], found.shape[1:]) / (len(x) - len(found))
    return found, (unscaled if found.ndim == 1 else unscaled[:, :, None]) * factor
