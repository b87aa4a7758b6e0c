"""Checking a function of one vector against plain calls of it."""

import numpy as np
from numpy.testing import assert_allclose

import pullback as pb

POINT = (0.7, 1.9, -1.3)


def central_differences(f, x, step=1e-6):
    return np.array([(f(x + step * unit) - f(x - step * unit)) / (2 * step) for unit in np.eye(len(x))])


def assert_derivatives_are_right(f):
    """The value, both modes and the Hessian. Plain calls come in between, to fill any cache that `f` keeps."""
    x = np.array(POINT)
    plain, slopes = f(x.copy()), central_differences(f, x)
    value, gradient = pb.value_with_gradient(f, x.copy())
    assert_allclose(value, plain, rtol=1e-12)
    assert_allclose(gradient, slopes, rtol=1e-6, atol=1e-7)
    assert_allclose(pb.jacobian(f, x.copy(), mode="forward"), gradient, rtol=1e-9, atol=1e-12)
    assert_allclose(pb.hessian(f, x.copy()), central_differences(pb.gradient(f), x), rtol=1e-6, atol=1e-7)
    assert f(x.copy()) == plain


def cases(into):
    """A decorator that collects functions."""
    return lambda f: into.append(f) or f
