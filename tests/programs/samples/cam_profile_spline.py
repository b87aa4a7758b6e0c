"""Fit of a natural cubic spline with movable knots to a cam lift curve, with a curvature penalty."""

import numpy as np


class NaturalSpline:
    def __init__(self, x, y):
        self.x = np.asarray_chkfinite(x, dtype=float)
        self.y = np.ascontiguousarray(y)
        self.h = h = np.ediff1d(self.x)
        assert np.all(h > 0), "knots must increase"
        n = len(h) - 1
        A = np.zeros((n, n))
        A.flat[:: n + 1] = 2 * (h[:-1] + h[1:])
        A.flat[1 :: n + 1] = A.flat[n :: n + 1] = h[1:-1]
        self.m = np.pad(np.linalg.solve(A, 6 * np.diff(np.diff(self.y) / h)), 1)

    def __call__(self, t, nu=0):
        scalar = np.isscalar(t)
        t = np.array(t, ndmin=1)
        i = np.clip(np.searchsorted(self.x, t, side="right") - 1, 0, len(self.h) - 1)
        h = self.h.take(i)
        b = (t - self.x[i]) / h
        a = 1 - b
        if nu == 2:
            out = a * self.m[i] + b * self.m[i + 1]
        else:
            out = a * self.y[i] + b * self.y[i + 1] + h**2 / 6 * ((a**3 - a) * self.m[i] + (b**3 - b) * self.m[i + 1])
        return out[0] if scalar else out


def objective(p, angle, lift, weight=1e-5):
    knots, heights = np.array_split(p, 2)
    order = np.argsort(knots)
    spline = NaturalSpline(np.concatenate(([0], knots[order], [1])), [0, *heights[order], 0])
    dense = np.linspace(spline.x[1], spline.x[-2], 41)
    curvature = spline(dense, nu=2)
    nose = spline(np.median(knots))
    return np.mean((spline(angle) - lift) ** 2) + weight * np.trapezoid(curvature**2, dense) + 0.1 * (nose - 1) ** 2


def inputs(rng):
    knots = rng.permutation(np.linspace(0.15, 0.85, 6) + rng.uniform(-0.03, 0.03, 6))
    angle = rng.uniform(0, 1, 50)
    return np.r_[knots, np.sin(np.pi * knots) ** 2 + rng.normal(0, 0.05, 6)], angle, np.sin(np.pi * angle) ** 4
