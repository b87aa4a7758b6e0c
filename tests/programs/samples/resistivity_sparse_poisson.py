"""DC resistivity survey misfit: finite-volume Poisson problem solved with scipy.sparse."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu, spsolve


def difference(n):
    return sp.diags([-1.0, 1.0], [0, 1], shape=(n - 1, n))


def objective(p, dipoles, electrodes, data, alpha=1e-2):
    nz, nx = p.shape
    G = sp.vstack([sp.kron(sp.eye(nz), difference(nx)), sp.kron(difference(nz), sp.eye(nx))]).tocsr()
    sigma = np.power(10.0, p).ravel()
    face_sigma = 1 / (0.5 * abs(G) @ (1 / sigma))
    bottom = np.arange((nz - 1) * nx, nz * nx)
    ground = sp.coo_matrix((2 * sigma[bottom], (bottom, bottom)), shape=(p.size, p.size))
    A = (G.T @ sp.diags(face_sigma) @ G + ground).tocsc()

    lu = splu(A)
    misfit = 0.0
    for (plus, minus), d in zip(dipoles, data):
        q = np.zeros(p.size)
        q[[plus, minus]] = 1, -1
        misfit += np.sum((np.diff(lu.solve(q)[electrodes]) - d) ** 2)
    pole = spsolve(A, np.eye(1, p.size, nx // 2).ravel())
    roughness = G.dot(p.ravel())
    return misfit + 0.1 * pole[nx // 2] + alpha * roughness @ roughness


def inputs(rng):
    dipoles = [(0, 5), (3, 9), (6, 11)]
    electrodes = np.array([1, 2, 4, 7, 8, 10])
    return 0.2 * rng.standard_normal((8, 12)), dipoles, electrodes, 0.2 * rng.standard_normal((3, 5))
