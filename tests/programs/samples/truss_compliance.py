"""Compliance of a plane Warren truss as a function of its bar areas and node positions."""

import math

import numpy as np

E = 200.0  # GPa


def bar_stiffness(xy1, xy2, area):
    dx, dy = xy2 - xy1
    L = math.hypot(dx, dy)
    assert L > 0, "zero-length bar"
    c, s = dx / L, dy / L
    k = np.array([[c * c, c * s], [c * s, s * s]])
    return E * area / L * np.block([[k, -k], [-k, k]])


def objective(p, bars, loads, fixed):
    nodes, areas = p["nodes"], p["areas"]
    ndof = 2 * len(nodes)
    K = np.zeros((ndof, ndof))
    for (i, j), A in zip(bars, areas):
        dofs = [2 * i, 2 * i + 1, 2 * j, 2 * j + 1]
        K[np.ix_(dofs, dofs)] += bar_stiffness(nodes[i], nodes[j], A)
    assert np.allclose(K, K.T)

    F = np.zeros(ndof)
    for node, force in loads.items():
        F[2 * node : 2 * node + 2] = force
    free = np.setdiff1d(np.arange(ndof), fixed)
    u = np.zeros(ndof)
    u[free] = np.linalg.solve(K[free][:, free], F[free])
    return float(F.dot(u))


def inputs(rng):
    n = 11
    nodes = np.array([[0.5 * i, 0.8 * (i % 2)] for i in range(n)])
    nodes += 0.03 * rng.standard_normal(nodes.shape)
    bars = [(i, i + 1) for i in range(n - 1)] + [(i, i + 2) for i in range(n - 2)]
    p = {"nodes": nodes, "areas": rng.uniform(0.5, 2.0, len(bars))}
    return p, bars, {4: (0.0, -10.0), 6: (2.0, -5.0)}, [0, 1, 2 * n - 1]
