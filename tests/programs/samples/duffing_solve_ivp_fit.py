"""Least-squares fit of a driven Duffing oscillator to a displacement record, using solve_ivp."""

import numpy as np
from scipy.integrate import simpson, solve_ivp
from scipy.special import erf


def objective(p, t, measured, omega=1.3):
    damping, k1, k3, force, x0 = p

    def drive(t):
        return force * erf(t / 2) * np.cos(omega * t)

    def rhs(t, y, c, stiffness):
        dydt = np.empty(2)
        dydt[0] = y[1]
        dydt[1] = drive(t) - c * y[1] - stiffness[0] * y[0] - stiffness[1] * y[0] ** 3
        return dydt

    sol = solve_ivp(
        rhs, (t[0], t[-1]), [x0, 0.0], t_eval=t, args=(damping, (k1, k3)), method="DOP853", rtol=1e-10, atol=1e-12
    )
    if not sol.success:
        return np.inf
    x, v = sol.y
    dissipated = simpson(damping * v**2, x=sol.t)
    return np.sum((x - measured) ** 2) + 0.1 * dissipated


def inputs(rng):
    t = np.linspace(0, 6, 31)
    measured = 0.8 * np.exp(-0.1 * t) * np.cos(1.2 * t) + 0.02 * rng.standard_normal(t.size)
    return np.array([0.25, 1.0, 0.4, 0.3, 0.9]), t, measured
