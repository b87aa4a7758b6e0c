"""Forward mode, nesting, Jacobians and Hessians."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize

import pullback as pb

MODES = ["auto", "forward", "reverse"]
X = np.array([0.5, -1.2, 2.0])


def curve(x):
    y = np.zeros(2)
    y[0] = x[0] * x[1]
    y[1] = math.sin(x[2]) + y[0]
    return y


def curve_jacobian(x):
    return np.array([[x[1], x[0], 0], [x[1], x[0], math.cos(x[2])]])


def rosenbrock(x, steepness=100.0):
    return np.sum(steepness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_differential_takes_a_tangent_for_each_argument(on_engine):
    value, push = pb.value_with_differential(on_engine(lambda x, s: {"y": s * curve(x)}), X, 2.0)
    assert_allclose(value["y"], 2 * curve(X))
    assert_allclose(push(np.ones(3), 3.0)["y"], 2 * curve_jacobian(X).sum(1) + 3 * curve(X))
    assert_allclose(push(None, 1.0)["y"], curve(X))


def test_differential_leaves_its_tangent_alone(on_engine):
    def f(x):
        x[0] = x[1] * x[2]
        return x

    tangent = np.ones(3)
    assert_allclose(pb.value_with_differential(on_engine(f), X.copy())[1](tangent), [0.8, 1, 1])
    assert_allclose(tangent, 1)


def test_derivative_of_any_result(on_engine):
    value, slope = pb.value_with_derivative(on_engine(lambda t: (np.array([t, t * t]), 1j * t, 5.0, "s")), 3)
    assert_allclose([value[0], slope[0]], [[3, 9], [1, 6]])
    assert slope[1:] == (1j, 0.0, None)


def test_integer_in_a_result_has_slope_zero(on_engine):
    assert pb.value_with_derivative(on_engine(lambda x: max(x, 0)), -1.0) == (0, 0.0)
    assert_allclose(pb.jacobian(on_engine(lambda y: [y[1], 0]), np.ones(2)), [[0, 1], [0, 0]])


@pytest.mark.parametrize("order", range(5))
def test_higher_derivatives(on_engine, order):
    value, slope = pb.value_with_derivative(on_engine(lambda x: x * math.exp(x)), 0.5, order=order)
    assert (value, slope) == pytest.approx((0.5 * math.exp(0.5), (0.5 + order) * math.exp(0.5)))


@pytest.mark.parametrize("outer, inner", [*itertools.product([pb.derivative, pb.gradient], repeat=2)])
def test_levels_are_not_confused(on_engine, outer, inner):
    assert outer(on_engine(lambda x: x * inner(lambda y: x + y, 1.0)), 1.0) == 1.0
    assert outer(on_engine(lambda x: x * inner(lambda y: x * y, 1.0)), 3.0) == 6.0
    assert outer(on_engine(lambda x: inner(lambda y: x * y * y, x)), 3.0) == 12.0
    assert outer(on_engine(lambda x: x * inner(lambda y: x, 1.0)), 3.0) == 0.0


@pytest.mark.parametrize("operators", [*itertools.product([pb.derivative, pb.gradient], repeat=3)])
def test_nesting_through_array_assignment(on_engine, operators):
    def fifth_power(x):
        powers = np.ones(6)
        for i in range(1, 6):
            powers[i] = powers[i - 1] * x
        tail = powers[4:]
        tail *= 2
        return powers[-1] / 2

    f = on_engine(fifth_power)
    for operator in operators:
        f = operator(f)
    assert f(2.0) == pytest.approx(240.0)


def test_gradient_through_steps_of_gradient_descent(on_engine):
    def after_training(rate):
        w = np.array([1.0, 2.0])
        for _ in range(3):
            w -= rate * pb.gradient(lambda v: 0.5 * np.sum(v * v), w)
        return np.sum(w)

    assert pb.gradient(on_engine(after_training), 0.1) == pytest.approx(-9 * 0.9**2)


def test_pullback_is_differentiable_in_its_cotangent():
    _, pull = pb.value_with_pullback(curve, X)
    assert_allclose(pb.jacobian(pull, np.ones(2)), curve_jacobian(X).T)


@pytest.mark.parametrize("mode", MODES)
def test_jacobian(on_engine, mode):
    assert_allclose(pb.jacobian(on_engine(curve), X, mode=mode), curve_jacobian(X))


@pytest.mark.parametrize("mode", MODES)
def test_jacobian_has_the_results_shape_then_the_arguments(on_engine, mode):
    f = on_engine(lambda p, s: {"t": s * p["a"].T, "sum": np.sum(p["a"])})
    found = pb.jacobian(f, {"a": np.ones((2, 3))}, 2.0, mode=mode)
    assert_allclose(found["t"][0]["a"], 2 * np.einsum("il,jk->ijkl", np.eye(3), np.eye(2)), strict=True)
    assert_allclose(found["t"][1], np.ones((3, 2)), strict=True)
    assert_allclose(found["sum"][0]["a"], np.ones((2, 3)), strict=True)
    assert found["sum"][1] == 0


def test_seed_multiplies_the_jacobian(on_engine):
    rng, f = np.random.default_rng(0), on_engine(curve)
    right, left = rng.normal(size=(3, 4)), rng.normal(size=(5, 2))
    assert_allclose(pb.jacobian(f, X, mode="forward", seed=right), curve_jacobian(X) @ right)
    assert_allclose(pb.jacobian(f, X, mode="reverse", seed=left), left @ curve_jacobian(X))


def test_hessian_and_its_product(on_engine):
    f, v = on_engine(rosenbrock), np.array([1.0, 2.0, -1.0])
    assert_allclose(pb.hessian(f, X), optimize.rosen_hess(X))
    assert_allclose(pb.hessian_vector_product(f, X, v, 100.0), optimize.rosen_hess_prod(X, v))


def test_hessian_of_several_arguments(on_engine):
    assert pb.hessian(on_engine(lambda x, y: x * x * y), 2.0, 3.0) == ((6.0, 4.0), (4.0, 0.0))


def test_hessian_of_a_linear_function_is_zero(on_engine):
    assert_allclose(pb.hessian(on_engine(lambda x: np.sum(2 * x)), X), np.zeros((3, 3)), strict=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_branch_not_taken_does_not_poison_a_hessian(on_engine):
    f = on_engine(lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0.0)))
    assert_allclose(pb.hessian(f, np.array([-1.0, 0.0, 4.0])), np.diag([0, 0, -1 / 32]))


BAD_CALLS = {
    "pb.gradient or pb.jacobian": lambda: pb.derivative(curve, X),
    r"shape \(2,\)": lambda: pb.value_with_differential(curve, X)[1](np.ones(2)),
    "2 tangent": lambda: pb.value_with_differential(curve, X)[1](X, X),
    r"\(3, k\)": lambda: pb.jacobian(curve, X, mode="forward", seed=np.ones((2, 2))),
    "'forward'": lambda: pb.jacobian(curve, X, mode="sideways"),
    "returned a generator": lambda: pb.derivative(lambda x: (k * x for k in range(2)), 1.0),
    "order=-1": lambda: pb.derivative(math.sin, 1.0, order=-1),
    "sparse=True": lambda: pb.jacobian(np.sin, np.ones(3_000_000)),
    "hessian_vector_product": lambda: pb.hessian(rosenbrock, np.ones(3_000_000)),
    "vector is missing": lambda: pb.hessian_vector_product(rosenbrock, X),
    "pb.jacobian": lambda: pb.hessian(curve, X),
}


@pytest.mark.parametrize("says", BAD_CALLS)
def test_bad_input_is_refused_with_what_to_use(says):
    with pytest.raises(pb.PullbackError, match=says) as caught:
        BAD_CALLS[says]()
    assert str(caught.value).startswith(__file__)


@pytest.mark.parametrize("method", ["BFGS", "trust-exact", "trust-krylov"])
def test_minimize(on_engine, method):
    f = on_engine(rosenbrock, wrt=0)
    curvature = {"trust-exact": {"hess": pb.hessian(f)}, "trust-krylov": {"hessp": pb.hessian_vector_product(f)}}
    fit = optimize.minimize(
        pb.value_with_gradient(f), X, args=(10.0,), jac=True, method=method, tol=1e-7, **curvature.get(method, {})
    )
    assert_allclose(fit.x, 1, atol=1e-6)


def test_least_squares_and_curve_fit(on_engine):
    def decay(t, size, rate):
        return size * np.exp(-rate * t)

    t = np.linspace(0, 2, 9)
    seen, residuals = decay(t, 3.0, 0.7), on_engine(lambda p, t, seen: decay(t, *p) - seen, wrt=0)
    assert_allclose(optimize.least_squares(residuals, [1, 1], pb.jacobian(residuals), args=(t, seen)).x, [3, 0.7])
    columns = pb.jacobian(on_engine(decay), wrt=("size", "rate"))
    assert_allclose(optimize.curve_fit(decay, t, seen, jac=lambda *args: np.column_stack(columns(*args)))[0], [3, 0.7])


def test_root(on_engine):
    f = on_engine(lambda z: [z[0] ** 2 + z[1] ** 2 - 25, z[0] - z[1] + 1])
    found = optimize.root(f, [2.0, 5.0], jac=pb.jacobian(f))
    assert found.njev > 0
    assert_allclose(found.x, [3, 4])


def test_solve_ivp(on_engine):
    f = on_engine(lambda t, y: np.array([-1000 * (y[0] - y[1]), -(y[1] ** 2)]), wrt="y")
    path = integrate.solve_ivp(f, (0, 1), [1.0, 1.0], "Radau", jac=pb.jacobian(f), rtol=1e-7, atol=1e-9)
    assert path.njev > 0 and path.y[1, -1] == pytest.approx(0.5)


@pytest.mark.parametrize(
    "product",
    [
        lambda f, x, v: pb.value_with_differential(f, x)[1](v),
        lambda f, x, v: pb.hessian_vector_product(f, x, v),
        lambda f, x, v: pb.jacobian(f, x, seed=v, mode="forward"),
    ],
    ids=["differential", "hessian", "seed"],
)
def test_complex_direction_at_a_real_point_is_an_error(product, on_engine):
    f, x = on_engine(lambda x: np.sum(x**3)), np.ones(2)
    assert np.all(product(f, x, x + 0j) == 6)
    with pytest.raises(pb.PullbackError, match="complex direction"):
        product(f, x, 1j * x)
