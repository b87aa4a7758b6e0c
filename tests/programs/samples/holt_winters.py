"""One-step-ahead root mean squared error of damped multiplicative Holt-Winters smoothing."""

from collections import deque
from math import sqrt

from numpy import arange, array, inf, mean, pi, r_, sin


def objective(p, y, period=12):
    alpha, beta, gamma, phi = p[:4]
    if not all(0 < v < 1 for v in (alpha, beta, gamma, phi)):
        return inf
    level, trend = p[4], p[5]
    season = deque(p[6:] / mean(p[6:]), maxlen=period)

    forecasts = []
    for obs in y:
        s = season.popleft()
        base = level + phi * trend
        forecasts.append(base * s)
        previous, level = level, alpha * obs / s + (1 - alpha) * base
        trend *= (1 - beta) * phi
        trend += beta * (level - previous)
        season.append(gamma * obs / base + (1 - gamma) * s)

    errors = y - array(forecasts)
    return sqrt(mean(errors**2))


def inputs(rng):
    t = arange(96)
    y = (20 + 0.15 * t) * (1 + 0.2 * sin(2 * pi * t / 12)) + 0.6 * rng.standard_normal(96)
    p = r_[0.35, 0.1, 0.2, 0.93, y[:12].mean(), 0.1, y[:12] / y[:12].mean()]
    return p, y
