"""Mean reflectance of an absorbing multilayer coating by the characteristic matrix method."""

import cmath
from functools import reduce

import numpy as np


def admittance(n, sin0, pol):
    cos = cmath.sqrt(1 - (sin0 / n) ** 2)
    return (n * cos if pol == "s" else n / cos), cos


def reflectance(indices, d, wavelength, angle, pol, n_sub=1.52):
    sin0 = np.sin(angle)
    matrices = []
    for n, thickness in zip(indices, d):
        eta, cos = admittance(n, sin0, pol)
        delta = 2 * cmath.pi * n * thickness * cos / wavelength
        M = np.zeros((2, 2), dtype=complex)
        M[0, 0] = M[1, 1] = np.cos(delta)
        M[0, 1] = 1j * np.sin(delta) / eta
        M[1, 0] = 1j * np.sin(delta) * eta
        matrices.append(M)
    eta0, eta_sub = admittance(1.0, sin0, pol)[0], admittance(n_sub, sin0, pol)[0]
    B, C = reduce(np.dot, matrices) @ [1, eta_sub]
    r = (eta0 * B - C) / (eta0 * B + C)
    return (r * r.conjugate()).real


def objective(p, wavelengths, angle):
    d, n_high, k_high = p[:-2], p[-2], p[-1]
    indices = [complex(n_high, -k_high) if i % 2 else 1.38 for i in range(len(d))]
    R = [[reflectance(indices, d, w, angle, pol) for w in wavelengths] for pol in "sp"]
    return np.trapezoid(np.mean(R, axis=0), wavelengths) / np.ptp(wavelengths)


def inputs(rng):
    p = np.append(rng.uniform(0.04, 0.13, 6), [2.3, 0.02])
    return p, np.linspace(0.42, 0.68, 14), 0.35
