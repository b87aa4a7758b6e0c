"""Penalised likelihood of an emission tomography image, with rotation by interpolation and a blur."""

import numpy as np
from scipy.ndimage import laplace, map_coordinates, median_filter
from scipy.signal import convolve2d, savgol_filter
from scipy.special import kl_div


def project(image, angle):
    n = image.shape[0]
    y, x = np.ogrid[:n, :n]
    y, x = y - (n - 1) / 2, x - (n - 1) / 2
    rows = np.cos(angle) * y - np.sin(angle) * x + (n - 1) / 2
    cols = np.sin(angle) * y + np.cos(angle) * x + (n - 1) / 2
    return map_coordinates(image, [rows, cols], order=1, mode="nearest").sum(axis=0)


def objective(p, angles, sinogram):
    image = np.exp(p["log_image"])
    t = np.arange(-2, 3)
    psf = np.exp(-0.5 * (t[:, None] ** 2 + t**2) / p["blur"] ** 2)
    blurred = convolve2d(image, psf / psf.sum(), mode="same", boundary="symm")
    expected = np.column_stack([project(blurred, a + p["offset"]) for a in np.deg2rad(angles)])
    expected += 0.05 * savgol_filter(expected, 5, 2, axis=0)
    root = median_filter(image, size=3)
    brightest = np.partition(image, -4, axis=None)[-4:]
    i, j = np.unravel_index(np.argmax(image), image.shape)
    return (
        kl_div(sinogram, expected).sum()
        + np.sum((image - root) ** 2 / root)
        + 0.1 * np.abs(laplace(image)).sum()
        + brightest.mean() / image[i, j]
    )


def inputs(rng):
    return (
        {"log_image": rng.normal(0, 0.3, (8, 8)), "blur": 0.8, "offset": 0.03},
        np.arange(0, 180, 30),
        rng.poisson(8, (8, 6)),
    )
