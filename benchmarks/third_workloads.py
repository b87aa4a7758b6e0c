"""A third set of workloads in the families of `workloads.py`. `third_jax_versions.py` holds the versions for JAX."""

import math

import numpy as np


def poisson_glm(b, X, y, offset):
    eta = X @ b + offset
    return -np.sum(y * eta - np.exp(eta)) + 0.5 * b @ b


def softmax_regression(W, X, labels):
    z = X @ W
    z = z - z.max(axis=1, keepdims=True)
    logp = z - np.log(np.exp(z).sum(axis=1, keepdims=True))
    return -logp[np.arange(len(labels)), labels].mean()


def burgers(nu, u0, target, steps):
    u = u0.copy()
    for _ in range(steps):
        right, left = np.roll(u, -1), np.roll(u, 1)
        u = u - 0.05 * u * (right - left) + nu * (right - 2 * u + left)
    return np.sum((u - target) ** 2)


def gravity(x, mass, steps):
    v = np.zeros_like(x)
    for _ in range(steps):
        d = x[None, :, :] - x[:, None, :]
        r2 = np.sum(d * d, axis=2) + 0.1
        v = v + 0.01 * np.sum(mass[None, :, None] * d / (r2 * np.sqrt(r2))[:, :, None], axis=1)
        x = x + 0.01 * v
    return np.sum(x**2)


def hidden_markov(p, obs):
    A = np.exp(p["trans"])
    A = A / A.sum(axis=1, keepdims=True)
    alpha, total = np.full(len(A), 1 / len(A)), 0.0
    for y in obs:
        alpha = (alpha @ A) * np.exp(-0.5 * (y - p["mean"]) ** 2)
        s = alpha.sum()
        total += np.log(s)
        alpha = alpha / s
    return -total


def factorisation(p, rows, cols, ratings):
    U, V = p
    guess = np.sum(U[rows] * V[cols], axis=1)
    return np.sum((guess - ratings) ** 2) + 0.1 * (np.sum(U**2) + np.sum(V**2))


def total_variation(u, noisy):
    dx, dy = np.diff(u, axis=0)[:, :-1], np.diff(u, axis=1)[:-1, :]
    return 0.5 * np.sum((u - noisy) ** 2) + 0.2 * np.sum(np.sqrt(dx**2 + dy**2 + 1e-6))


def kernel_density(p, data, queries):
    d = (queries[:, None, :] - data[None, :, :]) / p
    return -np.sum(np.log(np.mean(np.exp(-0.5 * np.sum(d**2, axis=-1)), axis=1))) + len(queries) * np.sum(np.log(p))


def pendulum_control(torque, dt):
    angle, speed, cost = 0.1, 0.0, 0.0
    for u in torque:
        speed += dt * (u - 9.81 * math.sin(angle) - 0.1 * speed)
        angle += dt * speed
        cost += (angle - math.pi) ** 2 + 0.01 * u * u
    return cost


def attention(p, x):
    q, k, v = x @ p["q"], x @ p["k"], x @ p["v"]
    s = q @ k.transpose(0, 2, 1) / math.sqrt(q.shape[-1])
    w = np.exp(s - s.max(axis=-1, keepdims=True))
    out = (w / w.sum(axis=-1, keepdims=True)) @ v
    return np.mean((out - x) ** 2)


def gray_scott(p, u0, v0, steps):
    u, v = u0.copy(), v0.copy()
    lap = lambda a: np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a
    for _ in range(steps):
        r = u * v * v
        u, v = u + 0.16 * lap(u) - r + p[0] * (1 - u), v + 0.08 * lap(v) + r - (p[0] + p[1]) * v
    return np.mean(v**2)


def kernel_regression(theta, X, y):
    Z = X / np.exp(theta[1:-1])
    sq = np.sum(Z**2, axis=1)
    K = np.exp(theta[0] - 0.5 * (sq[:, None] + sq[None, :] - 2 * Z @ Z.T)) + np.exp(theta[-1]) * np.eye(len(y))
    L = np.linalg.cholesky(K)
    a = np.linalg.solve(L, y)
    return 0.5 * a @ a + np.sum(np.log(np.diag(L)))


def normal(rng, *shape):
    return rng.normal(size=shape)


WORKLOADS = {
    "poisson_glm_20000x20": (
        poisson_glm,
        lambda r: (
            0.05 * normal(r, 20),
            normal(r, 20000, 20),
            r.poisson(2, 20000).astype(float),
            0.1 * normal(r, 20000),
        ),
    ),
    "softmax_1000x50x10": (
        softmax_regression,
        lambda r: (0.1 * normal(r, 50, 10), normal(r, 1000, 50), r.integers(0, 10, 1000)),
    ),
    "burgers_512x200": (
        burgers,
        lambda r: (0.1 + 0.1 * r.random(), np.sin(np.linspace(0, 6.28, 512)), normal(r, 512), 200),
    ),
    "gravity_64x20": (gravity, lambda r: (normal(r, 64, 3), r.random(64), 20)),
    "hidden_markov_8x1000": (
        hidden_markov,
        lambda r: ({"trans": normal(r, 8, 8), "mean": normal(r, 8)}, normal(r, 1000)),
    ),
    "factorisation_50k": (
        factorisation,
        lambda r: (
            (0.1 * normal(r, 1000, 16), 0.1 * normal(r, 800, 16)),
            r.integers(0, 1000, 50000),
            r.integers(0, 800, 50000),
            normal(r, 50000),
        ),
    ),
    "total_variation_512": (total_variation, lambda r: (normal(r, 512, 512), normal(r, 512, 512))),
    "kernel_density_1000x500": (kernel_density, lambda r: (0.5 + r.random(3), normal(r, 1000, 3), normal(r, 500, 3))),
    "pendulum_control_1000": (pendulum_control, lambda r: (normal(r, 1000), 0.01)),
    "attention_8x64x32": (attention, lambda r: ({k: 0.2 * normal(r, 32, 32) for k in "qkv"}, normal(r, 8, 64, 32))),
    "gray_scott_64x40": (
        gray_scott,
        lambda r: (
            np.array([0.035, 0.06]) + 0.001 * r.random(2),
            1 - 0.5 * r.random((64, 64)),
            0.25 * r.random((64, 64)),
            40,
        ),
    ),
    "kernel_regression_300": (kernel_regression, lambda r: (0.1 * normal(r, 6), normal(r, 300, 4), normal(r, 300))),
}
