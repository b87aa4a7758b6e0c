"""Phase-diversity wavefront retrieval: misfit between modelled and measured point spread functions."""

from functools import cache

import numpy as np
from numpy.fft import fft2, fftshift, ifftshift, irfft2, rfft2

N = 32


@cache
def pupil_basis(n):
    y, x = np.mgrid[-2 : 2 : n * 1j, -2 : 2 : n * 1j]
    r, th = np.hypot(x, y), np.arctan2(y, x)
    modes = [
        2 * r**2 - 1,
        r**2 * np.cos(2 * th),
        r**2 * np.sin(2 * th),
        (3 * r**3 - 2 * r) * np.cos(th),
        (3 * r**3 - 2 * r) * np.sin(th),
        6 * r**4 - 6 * r**2 + 1,
    ]
    return r <= 1, np.stack(modes)


def psf(coeffs, jitter, defocus=0.0):
    mask, Z = pupil_basis(N)
    phase = np.tensordot(coeffs, Z, axes=1) + defocus * Z[0]
    field = mask.astype(np.complex128)
    field[mask] *= np.exp(1j * phase[mask])
    image = np.abs(fftshift(fft2(ifftshift(field), norm="ortho"))) ** 2
    f2 = np.add.outer(np.fft.fftfreq(N) ** 2, np.fft.rfftfreq(N) ** 2)
    spectrum = rfft2(image)
    spectrum *= np.exp(-2 * np.pi**2 * jitter**2 * f2)
    image = irfft2(spectrum, s=image.shape)
    return image / image.sum()


def objective(p, frames):
    coeffs, jitter = p
    total = 0.0
    for defocus, frame in frames:
        total += np.linalg.norm(np.sqrt(psf(coeffs, jitter, defocus) + 1e-4) - np.sqrt(frame + 1e-4), "fro") ** 2
    return float(total)


def inputs(rng):
    truth = 0.5 * rng.standard_normal(6)
    frames = [(d, psf(truth, 0.8, d)) for d in (-1.0, 0.0, 1.0)]
    return (0.2 * rng.standard_normal(6), 0.9), frames
