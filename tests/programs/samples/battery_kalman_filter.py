"""Innovation likelihood of an extended Kalman filter that tracks a battery's state of charge."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.linalg import inv, slogdet


@dataclass(frozen=True)
class Cell:
    capacity: float
    r0: float
    r1: float
    tau: float
    ocv: np.ndarray
    log_noise: np.ndarray
    chemistry: str = "NMC"

    @property
    def coulombs(self):
        return 3600 * self.capacity


class Filter:
    def __init__(self, cell, soc=0.9):
        self.cell, self.x, self.P = cell, np.array([soc, 0]), np.diag([1e-2, 1e-4])
        *q, self.R = np.exp(cell.log_noise)
        self.Q = np.diag(q)

    def predict(self, amps, dt):
        a = math.exp(-dt / self.cell.tau)
        F = np.eye(2)
        F[1, 1] = a
        self.x = F @ self.x + [-amps * dt / self.cell.coulombs, self.cell.r1 * (1 - a) * amps]
        self.P = F.dot(self.P).dot(F.T) + self.Q

    def update(self, amps, volts):
        soc, v1 = self.x
        H = np.array([[np.polyval(np.polyder(self.cell.ocv), soc), -1]])
        y = np.atleast_1d(volts - (np.polyval(self.cell.ocv, soc) - v1 - self.cell.r0 * amps))
        S = H @ self.P @ H.T + self.R
        K = self.P @ H.T @ inv(S)
        self.x += K @ y
        self.P -= K @ S @ K.T
        return 0.5 * (slogdet(2 * np.pi * S)[1] + (y @ inv(S) @ y).item())


def objective(cell, current, voltage, dt=10.0):
    ekf, nll = Filter(replace(cell, capacity=0.95 * cell.capacity)), 0
    for amps, volts in zip(current, voltage):
        ekf.predict(amps, dt)
        if not math.isnan(volts):
            nll += ekf.update(amps, volts)
    return nll


def inputs(rng):
    current = 2 + np.sign(np.sin(np.arange(40) / 3))
    voltage = 4.0 - 0.002 * np.arange(40) - 0.05 * current + rng.normal(0, 0.01, 40)
    voltage[[7, 21]] = np.nan
    return Cell(2.5, 0.04, 0.02, 45.0, np.array([0.4, -0.3, 0.8, 3.2]), np.log([1e-6, 1e-5, 2e-4])), current, voltage
