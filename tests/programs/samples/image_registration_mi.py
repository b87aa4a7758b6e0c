"""Affine registration of two brain slices by mutual information, with bilinear resampling and Parzen bins."""

import numpy as np
from scipy import ndimage
from scipy.special import entr


def affine(tx, ty, angle, sx, sy, shear):
    T = np.eye(3)
    T[:2, 2] = tx, ty
    R = np.eye(3)
    R[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    S = np.diag([sx, sy, 1.0])
    S[0, 1] = shear
    return np.linalg.multi_dot([T, R, S])


def resample(image, coords):
    base = np.floor(coords).astype(np.intp)
    frac = coords - base
    out = 0
    for corner in np.ndindex(2, 2):
        offset = np.reshape(corner, (2, 1))
        i, j = np.clip(base + offset, 0, np.array(image.shape)[:, None] - 1)
        out = out + image[i, j] * np.prod(np.where(offset, frac, 1 - frac), axis=0)
    return out


def objective(p, fixed, moving, bins=8):
    A = affine(*p)
    centre = (np.array(fixed.shape) - 1)[:, None] / 2
    grid = np.indices(fixed.shape).reshape(2, -1) - centre
    coords = (np.linalg.inv(A) @ np.vstack((grid, np.ones(grid.shape[1]))))[:2] + centre
    warped = resample(moving, coords).reshape(fixed.shape)

    level = warped.ravel() * (bins - 1)
    low = level.astype(int)
    row = np.digitize(fixed.flatten(), np.linspace(0, 1, bins + 1)[1:-1])
    joint = np.zeros((bins, bins + 1))
    np.add.at(joint, (row, low), 1 - level % 1)
    np.add.at(joint, (row, low + 1), level % 1)
    joint /= joint.sum()
    mi = entr(joint.sum(0)).sum() + entr(joint.sum(1)).sum() - entr(joint).sum()
    edges = np.hypot(ndimage.sobel(warped, 0), ndimage.sobel(warped, 1))
    return (
        -mi
        + 0.1 * ndimage.uniform_filter((warped - fixed) ** 2, 3).max()
        + 0.01 * edges.mean()
        + np.log(np.linalg.det(A)) ** 2
    )


def inputs(rng):
    image = ndimage.gaussian_filter(rng.random((14, 14)), 1.2)
    image = 0.02 + 0.96 * (image - image.min()) / np.ptp(image)
    return np.array([0.4, -0.3, 0.08, 1.03, 0.96, 0.02]), image, np.roll(image, 1, 0) ** 1.5
