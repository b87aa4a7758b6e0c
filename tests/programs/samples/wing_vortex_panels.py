"""Pitching moment and suction peak of a cambered aerofoil, by a lumped-vortex panel method."""

from types import SimpleNamespace

import numpy as np


def camber_line(x, height, position):
    fore = x < position
    y = np.empty_like(x)
    y[fore] = height / position**2 * (2 * position * x[fore] - x[fore] ** 2)
    y[~fore] = height / (1 - position) ** 2 * (1 - 2 * position + 2 * position * x[~fore] - x[~fore] ** 2)
    return y


def panels(height, position, flap, n):
    x = (1 - np.cos(np.linspace(0, np.pi, n + 1))) / 2
    points = np.c_[x, camber_line(x, height, position)]
    hinge = np.searchsorted(x, 0.75)
    c, s = np.cos(np.deg2rad(flap)), np.sin(np.deg2rad(flap))
    tail = points[hinge + 1 :]
    tail[:] = (tail - points[hinge]) @ [[c, -s], [s, c]] + points[hinge]
    along = np.diff(points, axis=0)
    length = np.hypot(*along.T)
    normal = np.fliplr(along) * (-1, 1) / length[:, np.newaxis]
    return SimpleNamespace(vortex=points[:-1] + along / 4, control=points[:-1] + 0.75 * along, normal=normal, ds=length)


def objective(p, incidences, n=16):
    wing = panels(*p[:3], n)
    mach = p[-1]
    dx, dy = np.moveaxis(wing.control[:, None] - wing.vortex, -1, 0)
    induced = np.dstack((dy, -dx)) / (2 * np.pi * (dx**2 + dy**2))[..., None]
    A = np.einsum("ijk,ik->ij", induced, wing.normal)
    wind = np.stack([f(np.radians(incidences)) for f in (np.cos, np.sin)])
    gamma, *_ = np.linalg.lstsq(A, -wing.normal @ wind, rcond=None)
    gamma *= (1 - mach**2) ** -0.5
    lift, moment = 2 * gamma.sum(0), -2 * (wing.vortex[:, 0] - 0.25) @ gamma
    slope, _ = np.polyfit(incidences, lift, 1)
    suction = np.sort(gamma / wing.ds.reshape(-1, 1), axis=None)[-3:]
    return np.average(moment**2, weights=lift**2) + 1e-3 * suction.mean() - np.trapezoid(lift, incidences) * slope


def inputs(rng):
    return np.array([0.04, 0.42, 6.0, 0.3]), np.array([-1.0, 2.0, 4.0, 7.0])
