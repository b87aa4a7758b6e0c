"""Monte Carlo price of an arithmetic Asian call, with antithetic paths and a regression control variate."""

import numpy as np


def simulate(spot, rate, vol, T, n_paths, n_steps, seed):
    rng = np.random.default_rng(seed)
    dt = T / n_steps
    drift = (rate - vol**2 / 2) * dt
    steps = rng.normal(loc=drift, scale=vol * np.sqrt(dt), size=(n_paths // 2, n_steps))
    steps = np.vstack([steps, 2 * drift - steps])
    S = np.empty((len(steps), n_steps + 1))
    S[:, 0] = spot
    S[:, 1:] = spot * np.cumprod(np.exp(steps), axis=1)
    return S


def objective(p, strike, T, n_paths=1000, n_steps=12, seed=2024):
    spot, rate, vol = p
    S = simulate(spot, rate, vol, T, n_paths, n_steps, seed)
    payoff = np.trapezoid(S, dx=T / n_steps, axis=1) / T - strike
    payoff[payoff < 0] = 0.0
    control = S[:, -1] - spot * np.exp(rate * T)
    cov = np.cov(payoff, control)
    return float(np.exp(-rate * T) * (payoff - cov[0, 1] / cov[1, 1] * control).mean())


def inputs(rng):
    return np.array([100 + rng.normal(), 0.04, 0.3]), 102.0, 1.0
