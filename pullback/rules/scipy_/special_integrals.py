"""Exponential, trigonometric and elliptic integrals; Airy, Lambert and hypergeometric functions; polynomials."""

import math
from typing import Any

import numpy as np

from ..op import Array, Op, Rule
from ..table import UFUNC_OPS, defines, elementwise, general
from .common import no_partial
from .library import special
from .special_bessel import spherical_j


def _define_several(function: np.ufunc, slopes: Rule) -> None:
    """A function of one argument with several results. `slopes(y, x)` gives the slope of each."""

    def pullback(g: Any, y: Any, x: Array) -> Array:
        terms = [part * slope for part, slope in zip(g, slopes(y, x)) if part is not None]
        return sum(terms[1:], terms[0])

    UFUNC_OPS[function] = general(function, pullback)


_define_several(special.airy, lambda y, x: (y[1], x * y[0], y[3], x * y[2]))
_define_several(special.fresnel, lambda y, x: (np.sin(math.pi / 2 * x * x), np.cos(math.pi / 2 * x * x)))
_define_several(special.sici, lambda y, x: (spherical_j(0, x), np.cos(x) / x))

elementwise(special.exp1, lambda g, y, x: -g * np.exp(-x) / x)
elementwise(special.expi, lambda g, y, x: g * np.exp(x) / x, overflows=True)
elementwise(
    special.expn,
    None,
    lambda g, y, n, x: -g * np.where(n < 1, y * (1 + 1 / (x + (n >= 1))), special.expn(np.maximum(n - 1, 0), x)),
)
elementwise(special.spence, lambda g, y, x: -g / special.exprel(np.log(x)))

# The usual slopes of the elliptic integrals are differences that cancel near m = 0; these series do not.
elementwise(special.ellipk, lambda g, y, m: g * (math.pi / 8) * special.hyp2f1(1.5, 1.5, 2.0, m))
elementwise(special.ellipe, lambda g, y, m: -g * (math.pi / 8) * special.hyp2f1(0.5, 1.5, 2.0, m))


def _define_hypergeometric(function: np.ufunc, parameters: str, factor: Rule) -> None:
    def by_argument(g: Array, y: Array, *args: Array) -> Array:
        return g * factor(*args[:-1]) * function(*(parameter + 1 for parameter in args[:-1]), args[-1])

    elementwise(function, *(no_partial(f"special.{function.__name__}", name) for name in parameters), by_argument)


_define_hypergeometric(special.hyp0f1, "v", lambda v: 1 / v)
_define_hypergeometric(special.hyp1f1, "ab", lambda a, b: a / b)
_define_hypergeometric(special.hyp2f1, "abc", lambda a, b, c: a * b / c)
_define_hypergeometric(special.hyperu, "ab", lambda a, b: -a)

lambert: Op = elementwise(special.lambertw, lambda g, y, z, k, tol: g * np.exp(-y) / (1 + y))
defines(special.lambertw)(lambda z, k=0, tol=1e-8: lambert(z, k=k, tol=tol))
elementwise(special.wrightomega, lambda g, y, z: g * y / (1 + y))


def _define_polynomial(name: str, parameters: list[str], slope: Rule) -> None:
    """`slope(n, lower, *parameters, x)` is given the degree one lower, which for a constant is a harmless 0."""

    def by_argument(g: Array, y: Array, n: Array, *args: Array) -> Array:
        holds = np.where(n < 0, np.nan, 1)  # the identities fail for SciPy's negative degrees
        return np.where(n == 0, 0, g * holds * slope(n, n - 1 + (n == 0), *args))

    refusals = (no_partial(f"special.{name}", parameter) for parameter in ["n", *parameters])
    elementwise(getattr(special, name), *refusals, by_argument)


_define_polynomial("eval_legendre", [], lambda n, m, x: (n + 1) / 2 * special.eval_jacobi(m, 1.0, 1.0, x))
_define_polynomial("eval_chebyt", [], lambda n, m, x: n * special.eval_chebyu(m, x))
_define_polynomial("eval_chebyu", [], lambda n, m, x: 2 * special.eval_gegenbauer(m, 2.0, x))
_define_polynomial("eval_hermite", [], lambda n, m, x: 2 * n * special.eval_hermite(m, x))
_define_polynomial("eval_hermitenorm", [], lambda n, m, x: n * special.eval_hermitenorm(m, x))
_define_polynomial("eval_laguerre", [], lambda n, m, x: -special.eval_genlaguerre(m, 1.0, x))
_define_polynomial("eval_genlaguerre", ["alpha"], lambda n, m, a, x: -special.eval_genlaguerre(m, a + 1, x))
_define_polynomial("eval_gegenbauer", ["alpha"], lambda n, m, a, x: 2 * a * special.eval_gegenbauer(m, a + 1, x))
_define_polynomial(
    "eval_jacobi",
    ["alpha", "beta"],
    lambda n, m, a, b, x: (n + a + b + 1) / 2 * special.eval_jacobi(m, a + 1, b + 1, x),
)
