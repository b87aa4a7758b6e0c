"""Huber reprojection error of cameras (Rodrigues vector, translation, focal, distortion) and points."""

import numpy as np


def rodrigues(rvec):
    theta = np.linalg.norm(rvec)
    K = np.array([[0, -rvec[2], rvec[1]], [rvec[2], 0, -rvec[0]], [-rvec[1], rvec[0], 0]])
    if theta < 1e-10:
        return np.eye(3) + K
    K /= theta
    return np.eye(3) + np.sin(theta) * K + (1 - np.cos(theta)) * np.linalg.matrix_power(K, 2)


def project(cam, X):
    P = np.column_stack([rodrigues(cam[:3]), cam[3:6]])
    x = P @ np.vstack([X.T, np.ones(len(X))])
    x /= x[2]
    uv = x[:2].T
    r2 = np.sum(uv**2, axis=1, keepdims=True)
    return cam[6] * uv * (1 + cam[7] * r2)


def objective(p, n_cams, observed, delta=0.08):
    cams, points = np.split(np.asarray(p), [8 * n_cams])
    cams = cams.reshape(n_cams, 8)
    points = points.reshape(-1, 3)
    residuals = []
    for cam, obs in zip(cams, observed):
        seen = ~np.isnan(obs).any(axis=1)
        residuals.extend((project(cam, points[seen]) - obs[seen]).ravel())
    r = np.fabs(residuals)
    return np.where(r < delta, 0.5 * r**2, delta * (r - 0.5 * delta)).sum()


def inputs(rng):
    cams = np.hstack([0.2 * rng.standard_normal((4, 6)), np.tile([1.5, -0.1], (4, 1))])
    cams[:, 5] += 5
    points = rng.uniform(-1, 1, (15, 3))
    observed = np.array([project(c, points) for c in cams]) + 0.06 * rng.standard_normal((4, 15, 2))
    observed[rng.random((4, 15)) < 0.2] = np.nan
    cams[0, :3] = 0  # the first camera starts unrotated
    return np.concatenate([cams.ravel(), points.ravel()]), 4, observed
