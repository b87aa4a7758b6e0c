"""A fourth set of workloads in the families of `workloads.py`. `fourth_jax_versions.py` holds the versions for JAX."""

import math

import numpy as np


def convolution_net(p, images, targets):
    n = images.shape[1] - 2
    maps = sum(images[:, i : i + n, j : j + n, None] * p["filters"][i, j] for i in range(3) for j in range(3))
    return np.mean((np.maximum(maps, 0.0).mean(axis=(1, 2)) @ p["head"] - targets) ** 2)


def hierarchical_normal(p, group, x, y):
    mean, log_spread, log_noise, slope = p["shared"]
    residuals = (y - p["effects"][group] - slope * x) * np.exp(-log_noise)
    prior = 0.5 * np.sum((p["effects"] - mean) ** 2) * np.exp(-2 * log_spread) + len(p["effects"]) * log_spread
    return 0.5 * np.sum(residuals**2) + len(y) * log_noise + prior


def stress_embedding(x, distances):
    squares = np.sum(x**2, axis=1)
    near = 1.0 / (1.0 + squares[:, None] + squares - 2.0 * x @ x.T)
    return -np.sum(distances * np.log(near / near.sum()))


def sinkhorn(x, y, turns):
    cost = np.sum((x[:, None] - y) ** 2, axis=2)
    kernel, u = np.exp(-cost), np.ones(len(x))
    for _ in range(turns):
        v = 1.0 / (u @ kernel)
        u = 1.0 / (kernel @ v)
    return u @ (kernel * cost) @ v


def lorenz_96(x, forcing, observed):
    misfit = 0.0
    for row in observed:
        x = x + 0.01 * ((np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + forcing)
        misfit += np.sum((x - row) ** 2)
    return misfit


def stochastic_volatility(h, returns):
    innovations = h[1:] - 0.95 * h[:-1]
    return 0.5 * np.sum(h + returns**2 * np.exp(-h)) + 12.5 * np.sum(innovations**2)


def tridiagonal_fit(diagonal, load, target):
    n = len(load)
    c, d = np.zeros(n), np.zeros(n)
    c[0], d[0] = -1.0 / diagonal[0], load[0] / diagonal[0]
    for i in range(1, n):
        pivot = diagonal[i] + c[i - 1]
        c[i], d[i] = -1.0 / pivot, (load[i] + d[i - 1]) / pivot
    for i in range(n - 2, -1, -1):
        d[i] -= c[i] * d[i + 1]
    return np.sum((d - target) ** 2)


def gated_recurrence(p, inputs):
    h, total = np.zeros((inputs.shape[1], len(p["state"]))), 0.0
    for x in inputs:
        z = x @ p["input"] + h @ p["state"]
        gate = 1.0 / (1.0 + np.exp(-z[:, : h.shape[1]]))
        h = gate * h + (1.0 - gate) * np.tanh(z[:, h.shape[1] :])
        total += np.sum(h**2)
    return total


def fourier_series(p, t, y):
    angles = 2.0 * math.pi * p["frequency"] * np.outer(t, np.arange(1, len(p["sine"]) + 1))
    return np.mean((np.sin(angles) @ p["sine"] + np.cos(angles) @ p["cosine"] - y) ** 2)


def mesh_area(vertices, faces):
    a, b, c = vertices[faces[:, 0]], vertices[faces[:, 1]], vertices[faces[:, 2]]
    return 0.5 * np.sum(np.linalg.norm(np.cross(b - a, c - a), axis=1))


def normal(rng, *shape):
    return rng.normal(size=shape)


def hierarchy_inputs(rng, n=5000, groups=80):
    p = {"shared": 0.1 * normal(rng, 4), "effects": normal(rng, groups)}
    return p, rng.integers(groups, size=n), normal(rng, n), normal(rng, n)


def mesh_inputs(rng, n=5000):
    first = rng.integers(n, size=2 * n)
    return normal(rng, n, 3), np.column_stack([first, (first + 1) % n, (first + 71) % n])


def series_inputs(rng, n=2000, k=12):
    return (
        {"frequency": 1 + rng.random(), "sine": normal(rng, k), "cosine": normal(rng, k)},
        rng.random(n),
        normal(rng, n),
    )


WORKLOADS = {
    "convolution_32x16x16": (
        convolution_net,
        lambda r: ({"filters": normal(r, 3, 3, 8), "head": normal(r, 8)}, normal(r, 32, 16, 16), normal(r, 32)),
    ),
    "hierarchical_5000": (hierarchical_normal, hierarchy_inputs),
    "embedding_400": (stress_embedding, lambda r: (normal(r, 400, 2), r.random((400, 400)))),
    "sinkhorn_200x30": (sinkhorn, lambda r: (normal(r, 200, 2), normal(r, 200, 2), 30)),
    "lorenz_96_40x300": (lorenz_96, lambda r: (normal(r, 40), 8.0, normal(r, 300, 40))),
    "volatility_100k": (stochastic_volatility, lambda r: (normal(r, 100_000), normal(r, 100_000))),
    "tridiagonal_2000": (tridiagonal_fit, lambda r: (2.1 + r.random(2000), normal(r, 2000), normal(r, 2000))),
    "gated_recurrence_50x16x32": (
        gated_recurrence,
        lambda r: ({"input": 0.3 * normal(r, 8, 64), "state": 0.2 * normal(r, 32, 64)}, normal(r, 50, 16, 8)),
    ),
    "fourier_series_2000x12": (fourier_series, series_inputs),
    "mesh_area_10k": (mesh_area, mesh_inputs),
}
