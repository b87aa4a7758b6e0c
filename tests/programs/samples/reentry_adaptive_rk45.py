"""Planar atmospheric entry of a capsule, integrated by Runge-Kutta-Fehlberg with rejected steps."""

from math import cos, exp, radians, sin, sqrt

import numpy as np

A = [
    [],
    [1 / 4],
    [3 / 32, 9 / 32],
    [1932 / 2197, -7200 / 2197, 7296 / 2197],
    [439 / 216, -8, 3680 / 513, -845 / 4104],
    [-8 / 27, 2, -3544 / 2565, 1859 / 4104, -11 / 40],
]
B4 = np.array([25 / 216, 0, 1408 / 2565, 2197 / 4104, -1 / 5, 0])
B5 = np.array([16 / 135, 0, 6656 / 12825, 28561 / 56430, -9 / 50, 2 / 55])


def rkf45(f, y0, t_end, h=50.0, tol=1e-8):
    t, y = 0.0, np.array(y0, dtype=float)
    k = np.zeros((6, y.size))
    while t_end - t > 1e-9:
        h = min(h, t_end - t)
        for s, row in enumerate(A):
            k[s] = f(y + h * np.dot(row, k[:s]))
        err = h * np.linalg.norm((B5 - B4) @ k / (1 + abs(y)))
        if not np.isfinite(err):
            raise FloatingPointError("integration blew up")
        if err <= tol:
            t += h
            y += h * (B5 @ k)
        h *= min(4.0, max(0.2, 0.9 * (tol / max(err, 1e-30)) ** 0.2))
    return y


def objective(p, t_end):
    gamma_deg, v0, ballistic, lift_to_drag = p.tolist()
    R, g = 6371.0, 9.81e-3  # km, s

    def rhs(y):
        v, gam, alt = y[:3]
        rho = 1.225 * exp(-alt / 7.2)
        drag = 0.5 * rho * v * v / ballistic
        return [
            -drag - g * sin(gam),
            (lift_to_drag * drag - (g - v**2 / (R + alt)) * cos(gam)) / v,
            v * sin(gam),
            v * cos(gam) * R / (R + alt),
            10 * sqrt(rho) * v**3,
        ]

    *_, downrange, heat = rkf45(rhs, [v0, radians(gamma_deg), 120, 0, 0], t_end)
    return (downrange / 1000 - 1.0) ** 2 + 1e-3 * heat


def inputs(rng):
    return np.array([-5.0, 7.6, 0.35, 0.25]) * rng.uniform(0.98, 1.02, 4), 220.0
