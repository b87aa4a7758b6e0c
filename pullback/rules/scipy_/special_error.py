"""The error function and its kin, the normal distribution and the logistic function."""

import math

import numpy as np

from ..elementary import sigmoid_op
from ..op import Array, operand
from ..table import defines, elementwise
from .library import special

TWO_BY_ROOT_PI = 2 / math.sqrt(math.pi)
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
FAR = 20.0  # beyond this, eight terms of `_tail_series` are exact to rounding


def normal_log_density(x: Array) -> Array:
    return -0.5 * x * x - LOG_ROOT_TWO_PI


def _tail_series(x: Array, is_far: Array, sign: int) -> Array:
    """u + 3 u**2 + 15 u**3 + ... with u = sign / (2 x**2): what is left of a slope whose leading terms cancel."""
    inverse = 1 / np.where(is_far, x, FAR)
    u = sign * 0.5 * inverse * inverse
    total: Array = 0
    for odd in range(15, 0, -2):
        total = odd * u * (1 + total)
    return total


def _erfcx_slope(x: Array, y: Array) -> Array:
    is_far = (np.abs(x) > FAR) & (np.real(x) >= 0)
    return np.where(is_far, TWO_BY_ROOT_PI * _tail_series(x, is_far, -1), 2 * x * y - TWO_BY_ROOT_PI)


def _dawson_slope(g: Array, y: Array, x: Array) -> Array:
    is_far = np.abs(np.real(x)) > FAR + np.abs(np.imag(x))
    return g * np.where(is_far, -_tail_series(x, is_far, 1), 1 - 2 * x * y)


def normal_hazard(x: Array) -> Array:
    """density(x) / ndtr(x), the slope of log_ndtr. On the far left both underflow, and erfcx does not."""
    is_left = np.real(x) < 0
    left, right = np.where(is_left, x, 0), np.where(is_left, 0, x)
    on_left = math.sqrt(2 / math.pi) / special.erfcx(-math.sqrt(0.5) * left)
    return np.where(is_left, on_left, np.exp(normal_log_density(right)) / special.ndtr(right))


elementwise(special.erf, lambda g, y, x: g * TWO_BY_ROOT_PI * np.exp(-x * x))
elementwise(special.erfc, lambda g, y, x: -g * TWO_BY_ROOT_PI * np.exp(-x * x))
elementwise(special.erfi, lambda g, y, x: g * TWO_BY_ROOT_PI * np.exp(x * x), overflows=True)
elementwise(special.erfcx, lambda g, y, x: g * _erfcx_slope(x, y), overflows=True)
elementwise(special.erfinv, lambda g, y, x: g / TWO_BY_ROOT_PI * np.exp(y * y))
elementwise(special.erfcinv, lambda g, y, x: -g / TWO_BY_ROOT_PI * np.exp(y * y))
elementwise(special.dawsn, _dawson_slope)
elementwise(special.wofz, lambda g, y, z: -1j * g * _erfcx_slope(-1j * z, y))
elementwise(special.ndtr, lambda g, y, x: g * np.exp(normal_log_density(x)))
elementwise(special.log_ndtr, lambda g, y, x: g * normal_hazard(x))
elementwise(special.ndtri, lambda g, y, p: g * np.exp(-normal_log_density(y)))
elementwise(special.ndtri_exp, lambda g, y, log_p: g / normal_hazard(y))
elementwise(
    special.owens_t,
    lambda g, y, h, a: -0.5 * g * np.exp(normal_log_density(h)) * special.erf(math.sqrt(0.5) * a * h),
    lambda g, y, h, a: g * np.exp(-0.5 * h * h * (1 + a * a)) / (2 * math.pi * (1 + a * a)),
)
elementwise(special.logit, lambda g, y, p: g / (p * (1 - p)))


@defines(special.expit)
def expit(x: Array) -> Array:
    return sigmoid_op(x)


@defines(special.log_expit)
def log_expit(x: Array) -> Array:
    return -np.logaddexp(0.0, np.negative(x))


@defines(special.voigt_profile)
def voigt_profile(x: Array, sigma: Array, gamma: Array) -> Array:
    x, sigma, gamma = operand(x), operand(sigma), operand(gamma)
    is_lorentzian = sigma == 0
    width = math.sqrt(2) * np.where(is_lorentzian, 1, sigma)
    blurred = special.wofz((x + 1j * gamma) / width).real / (width * math.sqrt(math.pi))
    radius_squared = np.where(is_lorentzian, x * x + gamma * gamma, 1)
    # The term in sigma**2 is zero where it is used, but its second derivative is not.
    lorentzian = gamma / (math.pi * radius_squared) * (1 + sigma**2 * (3 * x * x - gamma * gamma) / radius_squared**2)
    return np.where(is_lorentzian, lorentzian, blurred)[()]


defines(special.softplus)(lambda x: np.logaddexp(0.0, operand(x)))
