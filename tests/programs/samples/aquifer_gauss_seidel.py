"""Steady groundwater heads by over-relaxed Gauss-Seidel, compared with well readings."""

import itertools
import warnings

import numpy as np


def harmonic(a, b):
    return 2.0 * a * b / (a + b)


def objective(p, wells, recharge=0.05, omega=1.35, tol=1e-12):
    T = np.exp(p)
    ny, nx = T.shape
    h = np.ones((ny, nx))
    h[:] = np.linspace(10.0, 8.0, nx)
    for sweep in range(500):
        h_prev = h.copy()
        for i, j in itertools.product(range(1, ny - 1), range(1, nx - 1)):
            num, den = recharge, 0
            for a, b in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
                t = harmonic(T[i][j], T[a][b])
                num += t * h[a, b]
                den += t
            h[i][j] += omega * (num / den - h[i][j])
        h[0, :] = h[1, :]  # no flow north and south
        h[-1, :] = h[-2, :]
        change = np.abs(h - h_prev).max()
        if change < tol:
            break
    else:
        warnings.warn(f"no convergence, last change {change:.2e}")
    return sum((h[ij] - level) ** 2 for ij, level in wells.items())


def inputs(rng):
    wells = {(1, 2): 9.6, (2, 4): 8.3, (3, 1): 9.4, (3, 3): 9.1}
    return 0.4 * rng.standard_normal((5, 6)), wells
