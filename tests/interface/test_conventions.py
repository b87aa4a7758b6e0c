"""Kinks, complex numbers, infinities and NaN."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

CASES = {
    "abs": (lambda x: np.sum(abs(x)), [-1, 0, 1], [-1, 0, 1]),
    "ties of max": (lambda x: np.max(x), [2, 1, 2], [0.5, 0, 0.5]),
    "ties of min": (lambda x: x.min(), [1, 1, 1], [1 / 3] * 3),
    "ties of maximum": (lambda x: np.maximum(x[0], x[1]), [2, 2], [0.5, 0.5]),
    "norm at zero": (lambda x: np.linalg.norm(x), [0, 0], [0, 0]),
    "branch taken": (lambda x: 2 * x[0] if x[0] >= 0 else 3 * x[0], [0], [2]),
    "infinite slope": (lambda x: np.sum(np.sqrt(x)), [0, 4], [np.inf, 0.25]),
    "branch not taken": (lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0)), [-1, 0, 4], [0, 0, 0.25]),
    "entry not read": (lambda x: np.log(x)[1], [0, 2], [0, 0.5]),
    "constant zero factor": (lambda x: np.sum(np.sqrt(x * np.array([0.0, 4.0]))), [1, 1], [0, 1]),
    "constant zero row": (lambda x: np.sum(np.sqrt(np.array([[0.0, 0.0], [1.0, 3.0]]) @ x)), [1, 1], [0.25, 0.75]),
    "empty bin": (lambda x: np.sum(np.sqrt(np.bincount([0, 2], x) / np.sum(x))), [9, 16], [0.016 / 3, -0.003]),
    "overflow": (lambda x: np.sum(1 / (1 + np.exp(-x))), [-800, 0], [0, 0.25]),
    "overflowed result": (lambda x: np.sum(np.exp(x)), [800, 0], [np.inf, 1]),
    "infinite constant": (lambda x: np.sum(np.exp(-np.array([np.inf, 1.0]) * x)), [1, 0], [0, -1]),
    "early infinity": (lambda x: np.inf if x[0] < 0 else x[0], [-1], [0]),
    "NaN given": (lambda x: np.sum(x * x), [np.nan, 1], [np.nan, 2]),
}


@pytest.mark.parametrize("mode", ["reverse", "forward"])
@pytest.mark.parametrize("name", CASES)
def test_convention(on_engine, name, mode):
    f, at, want = CASES[name]
    assert_allclose(pb.jacobian(on_engine(f), np.array(at, float), mode=mode), want)


def test_gradient_of_a_real_loss_in_a_complex_argument(on_engine):
    assert pb.gradient(on_engine(lambda z: 2 * z.real + 3 * z.imag), 1 + 1j) == 2 + 3j
    assert pb.gradient(on_engine(lambda z: abs(z * z)), 3 + 4j) == pytest.approx(6 + 8j)


@pytest.mark.parametrize("operator", [pb.gradient, pb.derivative])
def test_nan_of_a_finite_value_names_the_line_where_it_arose(on_engine, operator):
    def f(x):
        y = np.cbrt(x) ** 3
        return 2 * y + x

    with pytest.raises(pb.NotDifferentiableError, match=r"(?s)y = np.cbrt\(x\) \*\* 3.*NaN"):
        operator(on_engine(f), 0.0)


@pytest.mark.parametrize("operator", [pb.gradient, pb.derivative])
def test_infinity_from_a_pole_is_not_absorbed(on_engine, operator):
    with pytest.raises(pb.NotDifferentiableError, match="NaN"):
        operator(on_engine(lambda x: 1 / (1 + 1 / x)), np.float64(0))


def test_a_zero_that_an_outer_differentiation_moves_is_not_constant():
    with pytest.raises(pb.NotDifferentiableError, match="NaN"):
        pb.gradient(lambda c: pb.gradient(lambda x: np.sqrt(x * c), 2.0), 0.0)


def test_numpys_assertions_see_the_values():
    def f(x):
        assert_allclose(x.sum(), 2)
        return x @ x

    assert_allclose(pb.gradient(f, np.ones(2)), [2, 2])
    with pytest.raises(AssertionError):
        pb.gradient(f, np.ones(3))
