"""Chi-square of a two-planet radial velocity curve, with Newton iteration on Kepler's equation."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Orbit:
    period: float
    ecc: float
    omega: float
    t_peri: float
    amplitude: float
    name: str = "b"

    def __post_init__(self):
        if not 0 <= self.ecc < 1:
            raise ValueError(f"eccentricity {self.ecc:g} is not elliptic")

    def velocity(self, t):
        M = np.mod(2 * np.pi * (np.atleast_1d(t) - self.t_peri) / self.period, 2 * np.pi)
        E = M.copy()
        todo = np.ones(M.shape, dtype=bool)
        while todo.any():
            step = (E[todo] - self.ecc * np.sin(E[todo]) - M[todo]) / (1 - self.ecc * np.cos(E[todo]))
            E[todo] -= step
            todo[todo] = np.abs(step) > 1e-13
        nu = 2 * np.arctan2(math.sqrt(1 + self.ecc) * np.sin(E / 2), math.sqrt(1 - self.ecc) * np.cos(E / 2))
        return self.amplitude * (np.cos(nu + self.omega) + self.ecc * math.cos(self.omega))


def objective(p, t, rv, sigma):
    model = 0
    for planet in sorted(p, key=lambda o: o.period):
        model += planet.velocity(t)
    resid = rv - model
    resid -= np.average(resid, weights=sigma**-2)  # systemic velocity
    return np.sum((resid / sigma) ** 2).item()


def inputs(rng):
    t = np.sort(rng.uniform(0, 120, 60))
    sigma = rng.uniform(1.0, 3.0, t.size)
    rv = Orbit(11.2, 0.3, 1.0, 2.0, 20.0).velocity(t) + sigma * rng.standard_normal(t.size)
    return [Orbit(47.0, 0.55, 2.2, 9.0, 4.0, "c"), Orbit(11.1, 0.25, 0.9, 2.3, 18.0)], t, rv, sigma
