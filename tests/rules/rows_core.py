import math

import numpy as np
from sample_calls import complex_normal, normal, positive, positive_definite, row, uniform, well_conditioned

MASK = np.array([True, False, True, True])
EVERYWHERE = (np.exp, np.exp2, np.expm1, np.square, np.sin, np.cos, np.sinh, np.cosh, np.tanh, np.arctan, np.arcsinh)
OF_POSITIVES = (np.log, np.log2, np.log10, np.log1p, np.sqrt, np.reciprocal)
INSIDE_ONE = (np.arcsin, np.arccos, np.arctanh, np.tan)
SIGNS = (np.negative, np.positive, np.absolute, np.conjugate, np.sign)
ONLY_REAL = (np.cbrt, np.fabs, np.deg2rad, np.radians, np.rad2deg, np.degrees)
STEPS = (np.floor, np.ceil, np.trunc, np.rint, np.signbit, np.isnan, np.isinf, np.isfinite, np.logical_not)
ARITHMETIC = (np.add, np.subtract, np.multiply, np.divide, np.power, np.float_power)
OF_TWO_REALS = (np.hypot, np.arctan2, np.logaddexp, np.logaddexp2, np.copysign, np.nextafter)
EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)
REMAINDERS = (np.remainder, np.fmod, np.floor_divide, np.divmod)
COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
CONNECTIVES = (np.logical_and, np.logical_or, np.logical_xor)
MATH_INSIDE_ONE = (math.asin, math.acos, math.atan, math.asinh, math.atanh, math.sin, math.cos, math.tan)
MATH_GROWTH = (math.exp, math.exp2, math.expm1, math.sinh, math.cosh, math.tanh, math.degrees, math.radians)
MATH_ROOTS = (math.log, math.log2, math.log10, math.log1p, math.sqrt, math.cbrt, math.acosh, math.fabs)
MATH_STEPS = (math.floor, math.ceil, math.trunc, math.isnan, math.isinf, math.isfinite, int, round)


def with_out(a, b):
    out = np.ones(4)
    np.multiply(a, b, out=out, where=MASK)
    np.exp(out, out=out)
    total = np.zeros(())
    np.sum(out, out=total)
    return out, total, np.add(a, b, dtype=complex)


def in_place(a, b):
    c = a.copy()
    c += b
    c *= b
    c[1:] -= c[:-1]
    c /= 1 + b**2
    c **= 2
    return c


def allocated(x):
    arrays = [np.zeros_like(x), np.ones_like(x), np.empty_like(x, shape=2), np.full_like(x, x[1]), np.full(2, x[0])]
    arrays[2].fill(x[2])
    for a in arrays:
        a[0] += x[1] ** 2
    return arrays


ROWS = [
    row(lambda x: [f(x) for f in EVERYWHERE + SIGNS + ONLY_REAL], normal(3)),
    row(lambda x: [f(x) for f in (*OF_POSITIVES, lambda x: np.arccosh(1 + x))], positive(3)),
    row(lambda x: [f(x) for f in INSIDE_ONE], uniform(-0.9, 0.9, 3)),
    row(lambda z: [f(z) for f in (*EVERYWHERE, *OF_POSITIVES, *INSIDE_ONE, *SIGNS, np.arccosh)], complex_normal(2)),
    row(lambda x: [f(x) for f in EVERYWHERE + OF_POSITIVES + ONLY_REAL], positive(2).astype(np.float32)),
    row(lambda x: [x * f(x) for f in STEPS] + [x + np.spacing(x)], 3 * normal(3)),
    row(lambda a, b: [f(a, b) for f in ARITHMETIC + OF_TWO_REALS + EXTREMES], positive(2, 1), normal(2)),
    row(lambda a, b: [f(a, b) for f in ARITHMETIC], complex_normal(2), complex_normal(2)),
    row(lambda a, b: [f(a, b) for f in REMAINDERS] + [a % b, a // b, divmod(a, b)], 3 * normal(3), positive(3)),
    row(lambda a, b: [a * f(a, b) for f in COMPARISONS + CONNECTIVES], normal(3), normal(3)),
    row(lambda x, h: (np.ldexp(x, [1, -2]), np.modf(x), np.frexp(x), np.heaviside([0, 1], h)), 3 * normal(2), normal()),
    row(lambda a, b: a * b + a / b - b**a + abs(-a) + (+b), positive(3, 1), positive(4)),
    row(lambda x: (x**0, x**1, x**2, x**3, x**-1, 2**x), normal(3)),
    row(lambda a, b: np.where((a > 0) & ~(b >= 1) | (a == b), a * b, np.sin(b)), normal(3, 1), normal(4)),
    row(with_out, normal(4), normal()),
    row(in_place, normal(4), normal(4)),
    row(lambda x: [f(x) for f in MATH_INSIDE_ONE + MATH_GROWTH], -0.4),
    row(lambda x: [f(x) for f in MATH_ROOTS] + [x * f(x) for f in MATH_STEPS], 1.7),
    row(lambda x, y: [f(x, y) for f in (math.atan2, math.pow, math.fmod, math.copysign, math.log)], 2.3, 0.7),
    row(lambda x, y: (math.hypot(x, y, 2), math.dist([x, 1], [y, x]), math.ldexp(x, 3)), normal(), normal()),
    row(lambda x: (math.fsum(x), x[0] * math.isclose(x[0], x[1]) + math.ulp(x[1])), normal(3)),
    row(lambda x: (float(x[0]), complex(x[0], x[1]), x.item(1), x.tolist()), normal(2)),
    row(lambda x: [kind(x) for kind in (np.float32, np.float64, np.complex64)], normal(2).astype(np.float32)),
    row(lambda x: [np.float64(kind(x).real) for kind in (np.longdouble, np.clongdouble)], normal(2)),
    row(lambda x: (np.complex128(x), x.astype(complex), np.astype(x, float), x * x.astype(int)), 3 * normal(2)),
    row(lambda z: np.abs(np.exp(z) * z.conj()) + z.imag * np.real(z) + np.imag(z.conjugate()), complex_normal(3)),
    row(lambda x: (np.array([x, [1, x[0]]]), np.asarray(x), np.asanyarray([x[1]]), np.copy(x)), normal(2)),
    row(lambda a: np.array(a, order="F", ndmin=3), normal(2, 3)),
    row(allocated, normal(3)),
    row(
        lambda a: (np.reshape(a, (3, -1)), a.reshape(6, order="F"), np.ravel(a.T), a.ravel(), a.flatten()), normal(2, 3)
    ),
    row(
        lambda a: (np.transpose(a, (1, -1, 0)), a.transpose(), np.swapaxes(a, 0, -1), a.swapaxes(0, 1)), normal(2, 3, 2)
    ),
    row(lambda a: (np.matrix_transpose(a), np.linalg.matrix_transpose(a), a.mT), normal(2, 2, 3)),
    row(lambda x: (np.expand_dims(x, (0, 2)), np.broadcast_to(x, (2, 3))), normal(3)),
    row(lambda a: a * np.shape(a)[1] / np.size(a) + np.ndim(a), normal(2, 3)),
    row(lambda x: np.concatenate([x[[2, 0, 2]], np.array([x[0], 1.0])]), normal(3)),
    row(lambda a: (np.concatenate([a, a], axis=None), np.stack([a, a * a], axis=-1)), normal(2, 3)),
    row(lambda a: (a[1], a[..., None, ::-2], a[[0, 1], :, [2, 2]], a[-1, 0, 1]), normal(2, 2, 3)),
    row(lambda x: (x[x > 0], x[np.nonzero(x)], x[x.nonzero()], x[np.where(x < 0)]), normal(5)),
    row(lambda a: [f(a, axis=(0, 2), keepdims=True) for f in (np.sum, np.prod, np.mean)], normal(2, 2, 3)),
    row(lambda a: [f(a, -1, where=MASK, initial=0.1) for f in (np.sum, np.prod, np.max, np.min)], normal(2, 4)),
    row(lambda a: (np.amax(a), np.amin(a, 0), np.mean(a, 1, where=MASK), np.cumsum(a), np.cumsum(a, 1)), normal(2, 4)),
    row(lambda a: (a.sum(), a.prod(0), a.max(1), a.min(), a.mean(0), a.cumsum(0), a.cumprod(1)), normal(2, 3)),
    row(lambda a: (a.std(), a.var(0), a.clip(-0.5, 0.5), a.dot(a.T), np.array([1, 0, 1]).choose(a)), normal(2, 3)),
    row(lambda a: a * np.any(a, 0) * np.all(a) * a.any() * a.all(1, keepdims=True), normal(2, 3)),
    row(lambda x: np.max(x, axis=1) * np.sum(x[:, ::-1], axis=-1), normal(3, 4)),
    row(lambda a, b: a @ b, normal(2, 3, 4), normal(4, 2)),
    row(lambda a, v: (a @ v, v @ a, v @ v, a[0] @ v, v @ a[0], np.linalg.matmul(a[:1], a)), normal(2, 3, 3), normal(3)),
    row(lambda a, v: (np.dot(a, v), np.dot(v[0], a), np.dot(a, a), np.outer(v, a)), normal(2, 2, 2), complex_normal(2)),
    row(lambda a, b: np.linalg.solve(a, b), well_conditioned(3), normal(3)),
    row(lambda a, b: np.linalg.solve(a, b), well_conditioned(2, 3), normal(3, 2)),
    row(lambda a: np.linalg.det(a) * np.linalg.inv(a), well_conditioned(3)),
    row(lambda a: np.linalg.slogdet(a)[1], well_conditioned(2, 3)),
    row(lambda a: (np.linalg.cholesky(a), np.linalg.cholesky(a, upper=True)), positive_definite(3)),
    row(lambda a: np.vecdot(a, a, axis=0), normal(2, 3)),
    row(lambda x: (np.arcsin(x + 0j), np.arccos(x + 0j)), np.array([1.6, -1.6, 0.3])),
]
