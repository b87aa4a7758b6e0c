"""Exact likelihood of a small Ising model of neurons, with a transfer matrix prior and a Hellinger term."""

from itertools import combinations, product

import numpy as np


def objective(p, spikes):
    n = spikes.shape[1]
    h, J = p[:n], np.zeros((n, n))
    for k, (i, j) in enumerate(combinations(range(n), 2)):
        J[i, j] = J[j, i] = p[n + k]
    states = np.array(list(product([-1, 1], repeat=n)))
    energy = -states @ h - 0.5 * np.einsum("si,ij,sj->s", states, J, states)
    prob = np.exp(energy.min() - energy)
    prob /= np.sum(prob)
    patterns, counts = np.unique(spikes, axis=0, return_counts=True)
    index = ((patterns + 1) // 2).dot(1 << np.arange(n)[::-1])
    empirical = np.zeros(2**n)
    empirical[index] = counts / counts.sum()
    hellinger = 1 - np.sqrt(prob * empirical).sum()
    T = np.exp(J.mean() * np.array([[1, -1], [-1, 1]]) + h.mean() * np.array([[1, 0], [0, -1]]))
    chain = np.log(np.linalg.matrix_power(T, n).trace())
    k_active = np.histogram((states > 0).sum(1), bins=np.arange(n + 2), weights=prob)[0]
    return -counts @ np.log(prob[index]) / len(spikes) + hellinger + 0.1 * chain - k_active @ np.log2(k_active)


def inputs(rng):
    return rng.normal(0, 0.3, 15), np.where(rng.random((40, 5)) < 0.3, 1, -1)
