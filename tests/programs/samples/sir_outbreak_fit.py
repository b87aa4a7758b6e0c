"""Poisson likelihood of weekly case reports under an SIR epidemic with a gradual lockdown."""

import numpy as np
import scipy.stats as st
from scipy.integrate import odeint


def sir(state, t, beta, gamma, effect, start):
    S, I, R = state
    contact = beta * (1 - effect / (1 + np.exp(-(t - start) / 3)))
    new = contact * S * I
    return [-new, new - gamma * I, gamma * I]


def objective(p, cases, population):
    beta, gamma = p["R0"] / p["infectious_days"], 1 / p["infectious_days"]
    i0 = 10 ** p["log10_seed"]
    days = 7.0 * np.arange(len(cases) + 1)
    args = (beta, gamma, p["lockdown"]["effect"], p["lockdown"]["day"])
    solution = odeint(sir, [1 - i0, i0, 0], days, args=args, rtol=1e-11, atol=1e-13)
    expected = -np.diff(solution[:, 0]) * population * p["reporting"]
    return -st.poisson.logpmf(cases, expected).sum()


def inputs(rng):
    cases = rng.poisson([25, 90, 260, 420, 350, 230, 140, 80, 45, 25])
    p = dict(R0=2.1, infectious_days=5.0, log10_seed=-3.0, reporting=0.3, lockdown=dict(effect=0.4, day=22.0))
    return p, cases, 12000
