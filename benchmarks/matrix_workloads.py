"""Workloads with array results, and a long computation. `jax_versions.py` holds JAX's versions."""

import numpy as np
from workloads import predator_prey_rates

import pullback as pb


def peak_residuals(p, t, y):
    model = p[0] * np.exp(-p[1] * t)
    for height, centre, width in (p[2:5], p[5:8]):
        model = model + height * np.exp(-(((t - centre) / width) ** 2))
    return model - y


def predator_prey_path(p, steps, dt):
    u = np.array([1.0, 0.5])
    path = np.zeros((steps, 2))
    for i in range(steps):
        k1 = predator_prey_rates(u, p)
        k2 = predator_prey_rates(u + 0.5 * dt * k1, p)
        k3 = predator_prey_rates(u + 0.5 * dt * k2, p)
        k4 = predator_prey_rates(u + dt * k3, p)
        u = u + dt / 6.0 * (k1 + 2 * k2 + 2 * k3 + k4)
        path[i] = u
    return path


def bratu(u, strength):
    """The residual of a nonlinear Poisson problem: a five-point stencil, with zero beyond the edges."""
    residual = strength * np.exp(u) - 4.0 * u
    residual[1:] += u[:-1]
    residual[:-1] += u[1:]
    residual[:, 1:] += u[:, :-1]
    residual[:, :-1] += u[:, 1:]
    return residual


def checkpointed_heat(conductivity, start, target, steps):
    u = start.copy()
    for _ in pb.recompute(range(steps)):
        laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * u[1:-1, 1:-1]
        u[1:-1, 1:-1] += conductivity * laplacian
    return np.sum((u - target) ** 2)


def heat_inputs(rng, side, steps):
    return 0.1 + 0.1 * rng.random((side - 2, side - 2)), rng.random((side, side)), rng.random((side, side)), steps
