"""Stratified Cox proportional hazards partial likelihood with Breslow ties and a ridge penalty."""

import numpy as np


def stratum_loglik(eta, time, event):
    order = np.argsort(time, kind="stable")
    eta, time, event = eta[order], time[order], event[order]
    eta = eta - eta.max()
    at_risk = np.cumsum(np.exp(eta)[::-1])[::-1]
    first_tied = np.searchsorted(time, time, side="left")
    return np.sum((eta - np.log(at_risk[first_tied]))[event])


def objective(beta, X, time, event, strata, ridge=0.1):
    eta = X @ beta
    loglik = sum(stratum_loglik(eta[strata == s], time[strata == s], event[strata == s]) for s in np.unique(strata))
    return -loglik + 0.5 * ridge * np.linalg.norm(beta) ** 2


def inputs(rng):
    n, d = 150, 5
    X = rng.standard_normal((n, d))
    time = np.ceil(12 * rng.exponential(np.exp(-X @ np.linspace(-0.5, 0.5, d))))
    event = rng.random(n) < 0.7
    strata = rng.choice(["north", "south", "east"], n)
    return 0.2 * rng.standard_normal(d), X, time, event, strata
