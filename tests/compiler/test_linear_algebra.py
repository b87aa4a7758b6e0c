"""Native factorisations against NumPy's, on both sides of each size at which the method changes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

pytest.importorskip("llvmlite")


def everything(a, b):
    sign, log_size = np.linalg.slogdet(a)
    solutions = np.linalg.solve(a, b), np.linalg.solve(a.T, b[:, 0]), np.linalg.inv(a), np.linalg.inv(a.T)
    factor = np.linalg.cholesky(a @ a.T + np.eye(len(a)))
    return *solutions, sign * log_size, np.linalg.det(a), factor, np.linalg.solve(factor.T, np.linalg.solve(factor, b))


@pytest.mark.parametrize("size", [2, 6, 7, 35, 161])
def test_values_and_pullbacks(size):
    rng = np.random.default_rng(size)
    a, b = np.linalg.qr(rng.normal(size=(size, size)))[0] * rng.uniform(0.5, 2, size), rng.normal(size=(size, 3))
    (_, expected), (value, found) = (
        pb.value_with_pullback(pb.differentiable(everything, engine=engine), a, b) for engine in ("closures", "native")
    )
    for got, want in zip(value, everything(a, b), strict=True):
        assert_allclose(got, want, rtol=1e-10, atol=1e-12)
    slopes = pb.flatten(expected(value))[0]
    assert_allclose(pb.flatten(found(value))[0], slopes, rtol=1e-9, atol=1e-11 * np.max(np.abs(slopes)))


@pytest.mark.parametrize("size", [3, 12])
@pytest.mark.parametrize("function", [np.linalg.inv, np.linalg.cholesky])
def test_singular_matrix_raises_as_in_numpy(function, size):
    with pytest.raises(np.linalg.LinAlgError):
        pb.gradient(pb.differentiable(lambda a: np.sum(function(a)), engine="native"), np.ones((size, size)))
