"""Infidelity of a pulse that should flip a transmon qubit without leaking into its third level."""

import cmath
from functools import reduce

import numpy as np

LOWER = np.diag(np.sqrt([1, 2]), k=1).astype(complex)
NUMBER = LOWER.conj().T @ LOWER


def propagator(H, dt):
    energies, states = np.linalg.eigh(H)
    return (states * np.exp(-1j * energies * dt)) @ states.conj().T


def objective(p, anharmonicity, duration):
    drift = p["detuning"] * NUMBER + anharmonicity / 2 * NUMBER @ (NUMBER - np.identity(3))
    drive = [cmath.rect(amplitude, phase) for amplitude, phase in p["pulse"]]
    steps = (propagator(drift + z * LOWER + z.conjugate() * LOWER.T, duration / len(drive)) for z in drive)
    U = reduce(lambda done, step: step @ done, steps, np.eye(3, dtype=complex))
    target = np.zeros((2, 2), dtype=complex)
    target[0, 1] = target[1, 0] = 1
    target[1] *= cmath.exp(1j * p["frame"])
    overlap = np.trace(target.conj().T @ U[:2, :2]) / 2
    leakage = np.vdot(U[2, :2], U[2, :2]).real
    return 1 - abs(overlap) ** 2 + leakage + 1e-2 * np.square(np.diff(p["pulse"], axis=0)).sum()


def inputs(rng):
    pulse = np.column_stack([0.3 * np.hanning(14)[1:-1] + 0.02, rng.normal(0, 0.3, 12)])
    return {"pulse": pulse, "detuning": 0.05, "frame": 0.2}, -1.9, 9.0
