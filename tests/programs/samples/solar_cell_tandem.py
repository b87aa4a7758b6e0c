"""Daily energy of a photovoltaic module: sun position, single-diode current by Lambert W, and a thermal lag."""

import numpy as np
import scipy.constants as const
from scipy.integrate import simpson
from scipy.special import lambertw


@np.vectorize
def glass_transmission(aoi, n):
    if aoi >= np.pi / 2:
        return 0.0
    refracted = np.arcsin(np.sin(aoi) / n)
    rs = np.sin(refracted - aoi) ** 2 / np.sin(refracted + aoi) ** 2
    rp = np.tan(refracted - aoi) ** 2 / np.tan(refracted + aoi) ** 2
    return 1 - (rs + rp) / 2


def current(V, IL, I0, Rs, Rsh, a):
    arg = Rs * I0 * Rsh / (a * (Rs + Rsh)) * np.exp(Rsh * (Rs * (IL + I0) + V) / (a * (Rs + Rsh)))
    return (Rsh * (IL + I0) - V) / (Rs + Rsh) - a / Rs * lambertw(arg).real


def peak(power):
    i = int(np.clip(power.argmax(), 1, len(power) - 2))
    left, mid, right = power[i - 1 : i + 2]
    return mid - (right - left) ** 2 / (8 * (left - 2 * mid + right))


def objective(p, hours, dni, ambient, latitude=0.8):
    tilt, azimuth, n, Rs, Rsh, ideality, lag = p
    h = np.radians(15 * (hours - 12))
    sun = np.array([-np.sin(h), -np.sin(latitude) * np.cos(h), np.cos(latitude) * np.cos(h)]).T
    normal = [np.sin(tilt) * np.sin(azimuth), np.sin(tilt) * np.cos(azimuth), np.cos(tilt)]
    aoi = np.arccos(np.clip(np.dot(sun, normal), -1, 1))
    G = dni * np.maximum(np.cos(aoi), 0) * glass_transmission(aoi, n) + 40 * (1 + np.cos(tilt))
    T = np.empty_like(G)
    T[0] = ambient[0]
    for i in range(1, T.size):
        T[i] = T[i - 1] + (ambient[i] + 0.03 * G[i] - T[i - 1]) * (1 - np.exp(-(hours[i] - hours[i - 1]) / lag))
    a = 60 * ideality * const.k * (T + const.zero_Celsius) / const.e
    V = np.linspace(0, 42, 30)[:, None]
    P = V * current(V, 9e-3 * G, 2e-9 * 2 ** ((T - 25) / 5), Rs, Rsh, a)
    return -simpson(np.apply_along_axis(peak, 0, P), x=hours)


def inputs(rng):
    hours = np.linspace(6.5, 17.5, 13)
    return np.array([0.6, 2.7, 1.52, 0.35, 400.0, 1.1, 0.4]), hours, rng.uniform(500, 900, 13), rng.uniform(12, 22, 13)
