"""ARMA(2,1) mean with GJR-GARCH(1,1) variance and Student t errors, by conditional likelihood."""

import math

import numpy as np


def is_stationary(ar):
    return np.all(np.abs(np.roots(np.r_[1, -ar])) < 1)


def objective(p, y, order=(2, 1)):
    n_ar, n_ma = order
    const, ar, ma, rest = np.split(p, np.cumsum([1, n_ar, n_ma]))
    omega, a, g, b, nu = rest
    if not is_stationary(ar) or min(omega, a, b) <= 0 or a + g / 2 + b >= 1 or nu <= 2:
        return np.inf

    n = len(y)
    e = np.zeros_like(y)
    for t in range(n_ar, n):
        e[t] = y[t] - const.item() - np.dot(ar, y[t - n_ar : t][::-1])
        for j in range(n_ma):
            e[t] -= ma[j] * e[t - 1 - j]
    e = e[n_ar:]

    h = np.full(e.size, e.var(ddof=1))
    for t in range(1, e.size):
        h[t] = omega + (a + g * (e[t - 1] < 0)) * e[t - 1] ** 2 + b * h[t - 1]

    k = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - 0.5 * math.log(math.pi * (nu - 2))
    ll = k - 0.5 * np.log(h) - (nu + 1) / 2 * np.log1p(e**2 / (h * (nu - 2)))
    return float(-ll.sum())


def inputs(rng):
    y = np.convolve(rng.standard_t(7, 152), [1.0, 0.5, 0.2], mode="valid")
    return np.array([0.05, 0.4, -0.1, 0.2, 0.15, 0.06, 0.08, 0.75, 6.5]), y
