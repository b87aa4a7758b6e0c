"""Losses and voltage sag of an AC power network, solved by Newton-Raphson."""

import numpy as np


def admittance(n, lines, impedance, taps, shunts):
    Y = np.zeros((n, n), complex)
    for (f, t), (r, x), tap in zip(lines, impedance, taps):
        y = 1 / complex(r, x)
        Y[f, f] += y / tap**2
        Y[t, t] += y
        Y[[f, t], [t, f]] -= y / tap
    Y.flat[:: n + 1] += 1j * shunts
    return Y


def objective(p, lines, demand):
    impedance, taps, shunts, slack = p
    n = demand.size
    Y = admittance(n, lines, impedance, taps, shunts)
    magnitude, angle, pq = np.ones(n), np.zeros(n), slice(1, None)
    magnitude[0] = slack
    for _ in range(20):
        V = magnitude * np.exp(1j * angle)
        I = Y @ V
        mismatch = (V * np.conj(I) + demand)[pq]
        F = np.r_[mismatch.real, mismatch.imag]
        if np.linalg.norm(F, np.inf) < 1e-12:
            break
        by_angle = (1j * np.diag(V) @ np.conj(np.diag(I) - Y * V))[pq, pq]
        by_size = (V[:, None] * np.conj(Y * (V / abs(V))) + np.diag(I.conj() * V / abs(V)))[pq, pq]
        J = np.vstack([np.hstack([by_angle.real, by_size.real]), np.hstack([by_angle.imag, by_size.imag])])
        d_angle, d_size = np.split(np.linalg.solve(J, -F), 2)
        angle[pq] += d_angle
        magnitude[pq] += d_size
    else:
        raise RuntimeError(f"no convergence: mismatch {abs(F).max():.2e}")
    return np.real(V @ I.conj()) + 10 * np.sum(np.clip(1.01 - magnitude, 0, None) ** 2) + np.ptp(np.angle(V))


def inputs(rng):
    lines = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 4), (3, 4), (4, 5)]
    impedance = rng.uniform([0.01, 0.05], [0.04, 0.15], (7, 2))
    demand = np.r_[0, rng.uniform(0.1, 0.3, 5) + 1j * rng.uniform(0.02, 0.1, 5)]
    return (impedance, list(rng.uniform(0.98, 1.02, 7)), rng.uniform(0.01, 0.03, 6), 1.03), lines, demand
