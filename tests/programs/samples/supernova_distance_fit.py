"""Chi-square of type Ia supernova distances in a curved w0-wa cosmology, with correlated errors."""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from scipy.linalg import cho_factor, cho_solve, toeplitz

C = 299792.458


class Cosmology:
    def __init__(self, H0, Om, Ok, w0=-1.0, wa=0.0):
        self.__dict__.update(H0=H0, Om=Om, Ok=Ok, w0=w0, wa=wa)

    def E(self, z):
        de = (1 + z) ** (3 * (1 + self.w0 + self.wa)) * np.exp(-3 * self.wa * z / (1 + z))
        return np.sqrt(self.Om * (1 + z) ** 3 + self.Ok * (1 + z) ** 2 + (1 - self.Om - self.Ok) * de)

    def modulus(self, z):
        grid = np.linspace(0, z.max() * 1.01, 60)
        chi = CubicSpline(grid, cumulative_trapezoid(1 / self.E(grid), grid, initial=0))(z)
        root = np.sqrt(abs(self.Ok))
        if self.Ok > 0:
            chi = np.sinh(root * chi) / root
        elif self.Ok < 0:
            chi = np.sin(root * chi) / root
        return 5 * np.log10((1 + z) * chi * C / self.H0) + 25


def objective(p, data):
    *cosmo, alpha, beta, M, step, scatter = p.tolist()
    mu = data["mB"] - M + alpha * data["x1"] - beta * data["c"] + step * np.heaviside(data["mass"] - 10, 0.5)
    resid = mu - Cosmology(*cosmo).modulus(data["z"])
    cov = 0.02**2 * toeplitz(0.6 ** np.arange(len(data)))
    cov[np.diag_indices(len(data))] += scatter**2 + (alpha * 0.3) ** 2 + (beta * 0.02) ** 2
    factor = cho_factor(cov, lower=True)
    return resid @ cho_solve(factor, resid) + 2 * np.log(factor[0].diagonal()).sum()


def inputs(rng):
    data = np.zeros(30, dtype=[(name, float) for name in ("z", "mB", "x1", "c", "mass")])
    data["z"] = np.sort(rng.uniform(0.02, 1.2, 30))
    data["x1"], data["c"], data["mass"] = rng.normal(0, 1, 30), rng.normal(0, 0.1, 30), rng.normal(10, 1, 30)
    data["mB"] = Cosmology(70, 0.3, 0).modulus(data["z"]) - 19.3 + rng.normal(0, 0.15, 30)
    return np.array([69.0, 0.28, 0.03, -0.95, 0.2, 0.14, 3.1, -19.25, 0.05, 0.1]), data
