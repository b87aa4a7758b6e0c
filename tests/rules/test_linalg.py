"""Linear algebra at degenerate points: the derivative is right, or it is refused."""

import numpy as np
import pytest
from numpy import linalg as la
from numpy.testing import assert_allclose

import pullback as pb

SHEAR = np.array([[0.0, 1.0], [0.0, 0.0]])
TURN = la.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
ONE_ABOVE_A_PAIR = TURN @ np.diag([1.0, 1.0, 4.0]) @ TURN.T
each_mode = pytest.mark.parametrize("mode", ["reverse", "forward"])


def slopes(f, x, mode):
    return np.reshape(pb.jacobian(f, x, mode=mode), np.shape(x))


def matrix_function(f, a):
    values, vectors = la.eigh(a)
    return (vectors * f(values)) @ vectors.T


def nearest_rotation(a):
    u, _, vh = la.svd(a)
    return u @ vh


@each_mode
@pytest.mark.parametrize("order", [None, 1, 3, 0.5, -1, np.inf])
def test_a_norm_has_gradient_zero_at_the_origin(order, mode):
    assert_allclose(slopes(lambda x: la.norm(x, order), np.zeros(3), mode), 0)


@each_mode
@pytest.mark.parametrize("size, dtype", [(1e-200, float), (1e-160, float), (1e-30, np.float32)])
def test_a_norm_that_underflows_keeps_its_gradient(size, dtype, mode):
    x = (size * np.array([8, 15])).astype(dtype)
    assert_allclose(slopes(la.norm, x, mode), [8 / 17, 15 / 17], rtol=1e-6)
    assert pb.value_with_gradient(la.norm, x)[0] == la.norm(x)


def test_a_high_power_norm_of_small_entries():
    assert_allclose(pb.gradient(lambda x: la.norm(x, 200), np.array([1e-3, -1e-3])), np.array([1, -1]) * 2**-0.995)


@each_mode
@pytest.mark.parametrize(
    "f, at, expected",
    [
        (lambda a: np.sum(la.eigh(a + a.T)[0] ** 2), np.eye(3), 8 * np.eye(3)),
        (lambda a: la.eigvalsh(a)[-1], np.eye(2), np.eye(2) / 2),
        (lambda a: la.eigvalsh(a)[-1], np.array([[2.0, 1.0], [1.0, 2.0]]), [[0.5, 0], [1, 0.5]]),
        (lambda a: np.sum(la.eigvals(a) ** 3).real, np.eye(2), 3 * np.eye(2)),
        (lambda a: la.norm(a, "nuc"), 2 * np.eye(2), np.eye(2)),
        (lambda a: la.norm(a, 2), np.eye(2), np.eye(2) / 2),
        (lambda a: la.norm(a, "nuc"), np.zeros((2, 3)), 0),
        (lambda a: np.sum(la.svd(a)[1] ** 2), np.ones((4, 2)), 2),
        (lambda a: la.pinv(a, 1e-3)[0, 1], np.eye(2), -SHEAR),
    ],
)
def test_repeated_and_zero_values(f, at, expected, mode):
    assert_allclose(slopes(f, at, mode), expected, atol=1e-12)


@pytest.mark.parametrize(
    "f, at",
    [
        (lambda a: la.eigh(a)[1][:, -1] ** 2, ONE_ABOVE_A_PAIR),
        (lambda a: la.svd(a)[0][:, 0] ** 2, ONE_ABOVE_A_PAIR),
        (lambda a: la.svd(a)[2][-1] ** 2, np.array([[1.0, 2.0], [2.0, 4.0], [-1.0, -2.0]])),
        (lambda a: la.qr(a)[0][:, 0], np.array([[1.0, 2.0], [2.0, 4.0], [-1.0, -2.0]])),
        (lambda p: np.max(np.roots(p).real), np.poly([1.0, 1.0, 3.0])),
    ],
)
def test_a_smooth_part_keeps_its_derivative_beside_a_degenerate_one(f, at):
    pb.check_derivatives(f, at, order=1)


@each_mode
@pytest.mark.parametrize(
    "f, at, cause",
    [
        (lambda a: matrix_function(np.log, a)[0, 1], np.eye(2), "repeated eigenvalue"),
        (lambda a: matrix_function(np.exp, a)[0, 1], ONE_ABOVE_A_PAIR, "repeated eigenvalue"),
        (lambda a: nearest_rotation(a)[0, 1], 2 * np.eye(2), "repeated or zero singular value"),
        (lambda a: la.svd(a)[0][0, 2], np.array([[1.0], [2.0], [3.0]]), "complete a basis"),
        (lambda a: np.sum(la.eigvals(a) ** 2).real, np.eye(2) + SHEAR, "cannot be diagonalised"),
        (lambda a: np.sum(la.eigvals(a) ** 2).real, np.eye(3, k=1), "cannot be diagonalised"),
        (lambda a: la.qr(a)[0][0, 1], np.ones((3, 2)), "dependent columns"),
        (lambda a: la.eigh(a + 0j)[1][1, 1].imag, np.diag([1.0, 2.0]), "phase"),
        (lambda p: np.roots(p)[0].real, np.array([1.0, -2.0, 1.0]), "repeated root"),
    ],
)
def test_what_has_no_derivative_is_refused(f, at, cause, mode):
    with pytest.raises(pb.NotDifferentiableError, match=cause):
        slopes(f, at, mode)


@pytest.mark.parametrize("values", [la.eigvalsh, la.svdvals, lambda a: la.eigvals(a).real, lambda a: la.eigh(a)[0]])
def test_a_second_derivative_at_repeated_values_is_refused(values):
    with pytest.raises(pb.NotDifferentiableError, match="repeated"):
        pb.hessian(lambda a: np.sum(values(a) ** 3), ONE_ABOVE_A_PAIR)


def test_the_raw_mode_of_qr_is_refused():
    with pytest.raises(pb.NotDifferentiableError, match="mode='raw'"):
        pb.gradient(lambda a: np.sum(la.qr(a, "raw")[0]), np.eye(2))


def test_the_characteristic_polynomial_is_smooth_at_a_defective_matrix():
    pb.check_derivatives(lambda a: np.poly(a)[-1], np.eye(2) + SHEAR)


def test_least_squares_with_many_rows_makes_no_square_matrix():
    t = np.linspace(0, 1, 200_000)
    slope = pb.gradient(lambda s: la.lstsq(np.stack([s * t, np.ones_like(t)], 1), 3 * t + 1)[0][0], 2.0)
    assert slope == pytest.approx(-3 / 4)
