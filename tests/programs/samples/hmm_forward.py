"""Negative log-likelihood of a Gaussian hidden Markov model by the scaled forward algorithm."""

import numpy as np


def unpack(p, K):
    A = np.ones((K, K))
    A[~np.eye(K, dtype=bool)] = np.exp(p[: K * (K - 1)])
    A /= A.sum(axis=1, keepdims=True)
    mu, log_sd = p[K * (K - 1) :].reshape(2, K)
    return A, mu, np.exp(log_sd)


def objective(p, y, K=3):
    p = np.asarray(p, dtype=float)
    A, mu, sd = unpack(p, K)
    assert np.allclose(A.sum(1), 1.0), "rows must sum to one"
    stationary = np.linalg.solve((np.eye(K) - A + 1).T, np.ones(K))

    T = len(y)
    B = np.ones((T, K))
    seen = ~np.isnan(y)
    for k in range(K):
        B[seen, k] = np.exp(-0.5 * ((y[seen] - mu[k]) / sd[k]) ** 2) / (sd[k] * np.sqrt(2 * np.pi))

    alpha = np.zeros((T, K))
    c = np.zeros(T)
    for t in range(T):
        alpha[t] = (stationary if t == 0 else alpha[t - 1].dot(A)) * B[t]
        c[t] = alpha[t].sum()
        alpha[t] /= c[t]
    return -np.log(c).sum()


def inputs(rng):
    states = np.repeat(rng.integers(0, 3, 12), 8)
    y = np.array([-2.0, 0.0, 2.5])[states] + 0.7 * rng.standard_normal(states.size)
    y[[7, 40, 41]] = np.nan
    p = np.concatenate([rng.normal(-2, 0.3, 6), [-1.5, 0.2, 2.0], rng.normal(0, 0.1, 3)])
    return p, y
