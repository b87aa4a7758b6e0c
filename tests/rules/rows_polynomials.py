import numpy as np
from numpy import polynomial
from numpy.polynomial import Chebyshev, Polynomial
from sample_calls import complex_normal, normal, positive, row

CUBIC = np.array([1.0, -2.0, 0.5, 3.0])
FAMILIES = {
    "poly": polynomial.polynomial,
    "cheb": polynomial.chebyshev,
    "leg": polynomial.legendre,
    "lag": polynomial.laguerre,
    "herm": polynomial.hermite,
    "herme": polynomial.hermite_e,
}
CONVERSIONS = [
    getattr(module, name)
    for prefix, module in FAMILIES.items()
    for name in (f"{prefix}2poly", f"poly2{prefix}")
    if prefix != "poly"
]
CLASSES = [Polynomial, Chebyshev, polynomial.Legendre, polynomial.Laguerre, polynomial.Hermite, polynomial.HermiteE]


def each(name):
    return [getattr(module, prefix + name) for prefix, module in FAMILIES.items()]


def poly1d_algebra(c, x):
    p, q = np.poly1d(c), np.poly1d(c[:2], r=True)
    mixed = (2 - p * q + q**2 / x - np.poly1d(CUBIC) * x).deriv().integ(2, k=x)
    return mixed.coeffs, p(q)(x), np.polyder(p)(x), p[1], p.order * np.polyval(p, x)


def series_algebra(c, x):
    p = Chebyshev(c, domain=[0, x + 3])
    return (x * p**2 - p.deriv() + 1).integ(lbnd=x).coef, p.convert(kind=Polynomial).coef, (Chebyshev(CUBIC) * x)(x)


ROWS = [
    row(lambda p, x: (np.polyval(p, x), np.polyval(p[:1], x), np.polyval([1, 2, 3], x[0])), normal(4), normal(2, 2)),
    row(lambda p, x: np.polyval(p, x), normal(3).astype(np.float32), normal(2).astype(np.float32)),
    row(lambda x: np.poly1d(CUBIC)(x), normal(3)),
    row(lambda p, q: (np.polyadd(p, q), np.polysub(q, p), np.polymul(p, q), np.polydiv(p, q)), normal(5), CUBIC[1:]),
    row(lambda p, k: (np.polyder(p), np.polyder(p, 2), np.polyint(p), np.polyint(p, 2, k)), normal(4), normal(2)),
    row(lambda r, a: (np.poly(r), np.poly(a)), normal(3), normal(3, 3)),
    row(lambda p: (np.roots(p), np.roots(p[:3]), np.roots([p[0], p[1], 0])), CUBIC),
    row(lambda p: np.roots(p), complex_normal(4)),
    row(lambda x: (np.vander(x), np.vander(x, 2, increasing=True)), normal(3)),
    row(lambda x, y: np.polyfit(x, y, 2), normal(5), normal(5)),
    row(lambda x, y, w: np.polyfit(x, y, 1, w=w, full=True)[:4], normal(4), normal(4, 2), positive(4)),
    row(lambda x, y: (np.polyfit(x, y, 1, cov=True), np.polyfit(x, y, 1, cov="unscaled")), normal(4), normal(4)),
    row(poly1d_algebra, normal(3), positive()),
    row(lambda x, c: [f(x, c) for f in each("val")], normal(2), normal(4)),
    row(lambda x, c: [(f(x, c), f(x, c, tensor=False)) for f in each("val")], normal(2), normal(3, 2)),
    row(lambda x, c: [f(x, x**2, c) for f in each("val2d") + each("grid2d")], normal(2), normal(2, 3)),
    row(lambda x, c: [f(x, -x, x**2, c) for f in each("val3d") + each("grid3d")], normal(2), normal(2, 2, 2)),
    row(lambda x: [f(x, 3) for f in each("vander")], normal(2)),
    row(lambda x: [f(x, x**2, [1, 2]) for f in each("vander2d")], normal(2)),
    row(lambda x: [f(x, -x, x**2, [1, 2, 1]) for f in each("vander3d")], normal(2)),
    row(lambda c, s: [f(c, 2, s, axis=1) for f in each("der")], normal(2, 4), normal()),
    row(lambda c, k, low, s: [f(c, 2, [k], low, s) for f in each("int")], normal(3), normal(), normal(), normal()),
    row(lambda a, b: [f(a, b) for f in each("add") + each("sub") + each("mul")], normal(3), normal(4)),
    row(lambda c: [f(c) for f in each("mulx") + each("fromroots")] + [f(c, 3) for f in each("pow")], normal(3)),
    row(lambda a, b: [(f(a, b), f(b, a)) for f in each("div")], normal(5), positive(3)),
    row(lambda c: [f(c) for f in CONVERSIONS], normal(4)),
    row(lambda x, r: polynomial.polynomial.polyvalfromroots(x, r), normal(2), normal(3)),
    row(lambda c: [f(c) for f in each("roots")], CUBIC),
    row(lambda x, y, w: [(f(x, y, 2, w=w), f(x, y, [0, 2])) for f in each("fit")], normal(5), normal(5), positive(5)),
    row(lambda x: [kind(CUBIC, domain=[0, 3])(x) for kind in CLASSES], normal(2)),
    row(lambda c, x: [kind(c)(x) for kind in CLASSES], normal(3), normal()),
    row(lambda x, y: [kind.fit(x, y, 2)(0.3) for kind in CLASSES], normal(5), normal(5)),
    row(lambda c: Chebyshev(c, domain=[1, 2]).roots(), CUBIC),
    row(series_algebra, normal(3), positive()),
]
