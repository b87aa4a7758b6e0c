"""Pumping and pipe cost at the operating point of a pipeline, with Colebrook friction and brentq."""

import logging
from math import log10, pi, sqrt

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq

log = logging.getLogger(__name__)
G, NU = 9.81, 1.0e-6


def friction(Re, rel_roughness, x=7.0, depth=0):
    if Re < 2300:
        return 64 / Re
    x_new = -2 * log10(rel_roughness / 3.7 + 2.51 * x / Re)
    if abs(x_new - x) < 1e-13 or depth > 50:
        return x_new**-2
    return friction(Re, rel_roughness, x_new, depth + 1)


def head_loss(Q, diameters, lengths, roughness=1e-4):
    total = 0
    for D, L in zip(diameters, lengths):
        v = Q / (pi * D**2 / 4)
        total += friction(v * D / NU, roughness / D) * L / D * v**2 / (2 * G)
    return total


def objective(p, lengths, pump_table, static_head=18.0):
    speed, *diameters = p
    pump = CubicSpline(pump_table[:, 0], pump_table[:, 1])

    def pump_head(Q):
        return speed**2 * float(pump(Q / speed))  # affinity laws

    Q = brentq(lambda q: pump_head(q) - static_head - head_loss(q, diameters, lengths), 1e-3, 0.09, xtol=1e-15)
    power = G * Q * pump_head(Q) / 0.72
    log.debug("operating point %.4f m3/s, %s kW" % (Q, round(power, 1)))
    capital = np.dot(lengths, np.array(diameters) ** 1.5)
    return power / sqrt(Q) / 10 + 0.05 * capital + 1e4 * (Q - 0.05) ** 2


def inputs(rng):
    flow = np.linspace(0, 0.1, 6)
    table = np.column_stack((flow, 45 - 2500 * flow**2 - 8000 * flow**3))
    return np.r_[1.05, rng.uniform(0.15, 0.22, 4)], [120.0, 300.0, 80.0, 210.0], table
