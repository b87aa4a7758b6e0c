import numpy as np
import pytest
from scipy import linalg

import pullback as pb


def test_the_half_that_is_not_read_may_hold_anything():
    a = np.array([[2.0, np.nan], [1.0, 4.0]])
    solve = lambda a: linalg.solve_triangular(a, np.array([2.0, 5.0]), lower=True, check_finite=False).sum()
    np.testing.assert_allclose(pb.gradient(solve, a), [[-0.375, 0.0], [-0.25, -0.25]])


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_the_pullback_of_expm_is_linear_at_any_scale(scale):
    a, seed = np.random.default_rng(0).normal(size=(2, 3, 3))
    pull = pb.value_with_pullback(linalg.expm, a)[1]
    np.testing.assert_allclose(pull(scale * seed) / scale, linalg.expm_frechet(a.T, seed)[1], rtol=1e-12)


def test_a_long_banded_system_is_never_made_dense():
    n = 200_000
    ab = np.array([[-1.0], [4.0], [-1.0]]) * np.ones(n)
    slope = pb.gradient(lambda s: linalg.solve_banded((1, 1), s * ab, np.ones(n))[n // 2], 1.0)
    assert slope == pytest.approx(-0.5)


def test_failures_are_scipys_own():
    with pytest.raises(linalg.LinAlgError):
        pb.gradient(lambda a: linalg.cho_factor(a)[0].sum(), -np.eye(2))
    with pytest.raises(ValueError, match="infs or NaNs"):
        pb.gradient(lambda a: linalg.solve(a * np.nan, np.ones(2)).sum(), np.eye(2))


@pytest.mark.parametrize("a", [np.ones((4, 4)) + np.eye(4), np.random.default_rng(0).normal(size=(6, 6))])
def test_eigh_gives_the_very_vectors_that_scipy_does(a):
    np.testing.assert_allclose(pb.value_with_pullback(linalg.eigh, a)[0][1], linalg.eigh(a)[1], atol=1e-12)


def test_pivoted_qr_is_refused():
    with pytest.raises(pb.NotDifferentiableError, match="pivoting"):
        pb.gradient(lambda a: linalg.qr(a, pivoting=True)[1].sum(), np.eye(2))


@pytest.mark.filterwarnings("ignore:Matrix is singular")
def test_the_root_of_a_singular_matrix_has_no_derivative():
    with pytest.raises(pb.NotDifferentiableError, match="NaN in sqrtm"):
        pb.gradient(lambda a: np.trace(linalg.sqrtm(a)), np.diag([1.0, 0.0]))
