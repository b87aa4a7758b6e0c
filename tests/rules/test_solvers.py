"""Solvers with callbacks: derivatives against closed forms, and the errors where there is none."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize

import pullback as pb
from pullback.closures.recording import Recording
from pullback.values.point import Point

TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def final(rhs, y0, end=1.0, **options):
    return integrate.solve_ivp(rhs, (0, end), y0, **options).y[0, -1]


@pytest.mark.parametrize("method", ["RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"])
def test_sensitivity_is_controlled_where_the_solution_does_not_move(method):
    slope = pb.gradient(lambda u: final(lambda t, y: u - 5 * y, [0.0], 50.0, method=method), 0.0)
    assert_allclose(slope, 0.2, rtol=1e-6)


def test_value_and_times_are_those_of_a_plain_call_at_loose_tolerances():
    def path(k):
        solution = integrate.solve_ivp(lambda t, y: -k * y, (0, 2), [1.0])
        return solution.t, solution.y[0]

    (t, y), (_, slopes) = pb.value_with_derivative(path, 1.5)
    assert_allclose([t, y], path(1.5), rtol=1e-14)
    assert_allclose(slopes, -t * np.exp(-1.5 * t), rtol=1e-6, atol=1e-9)


def test_stiff_system_with_a_large_parameter():
    def slow(k):
        return final(lambda t, y: [y[1] - y[0], -k * y[1]], [0.0, 1.0], method="BDF", **TIGHT)

    assert_allclose(pb.gradient(slow, 1e5), -math.exp(-1) / (1e5 - 1) ** 2, rtol=1e-5)


def test_parameter_read_only_on_a_late_branch():
    def f(a, b):
        return final(lambda t, y: -a * y if t < 0.5 else -b * y, [1.0], **TIGHT)

    y = math.exp(-1.5)
    assert_allclose(pb.gradient(f, 1.0, 2.0), [-y / 2, -y / 2], rtol=1e-6)
    assert_allclose(pb.derivative(lambda b: pb.derivative(lambda a: f(a, b), 1.0), 2.0), y / 4, rtol=1e-6)


def test_callback_returning_a_captured_value():
    assert_allclose(pb.gradient(lambda v: final(lambda t, y: v, [0.0], 3.0), 2.0), 3.0)


def test_work_buffer_and_views_shared_with_the_callback():
    def f(p):
        out, rates, late = np.zeros(1), p[:1], p[1:]

        def rhs(y, t):
            out[:] = -rates * y if t < 0.5 else -late * y
            return out

        return integrate.odeint(rhs, [1.0], [0, 1], **TIGHT)[-1, 0] + np.sum(rates) + np.sum(late**2)

    assert_allclose(pb.gradient(f, np.array([1.0, 2.0])), np.array([1, 4]) - math.exp(-1.5) / 2, rtol=1e-6)


class Decay:
    def __init__(self, half_life):
        self.half_life = half_life

    @functools.cached_property
    def rate(self):
        return np.log(2) / self.half_life

    def __call__(self, t, y):
        return -self.rate * y


def test_cache_filled_by_the_first_call():
    def f(half_life):
        return final(model := Decay(half_life), [1.0], **TIGHT) + model.rate

    assert_allclose(pb.gradient(f, 2.0), math.log(2) / 4 * (0.5**0.5 - 1), rtol=1e-7)


@pytest.mark.parametrize("operator", [pb.gradient, pb.derivative])
def test_value_kept_from_a_trial_evaluation_is_an_error(operator):
    def f(k):
        seen = []
        final(lambda t, y: seen.append(-k * y) or seen[-1], [1.0])
        return seen[-1][0]

    with pytest.raises(pb.NotDifferentiableError, match="solver's callback"):
        operator(f, 1.0)


def test_trial_evaluations_leave_the_tape():
    def f(k):
        return final(lambda t, y: -k * np.sin(y) + np.cos(t), [1.0], 20.0, **TIGHT)

    assert len(Recording(Point(f, (1.0,), {}, None)).entries) < 60


@pytest.mark.parametrize(
    "f",
    [
        lambda a: final(lambda t, y: 1.0 if t < a else 0.0, [0.0]),
        lambda a: final(lambda t, y: np.where(y > 0.16, 2 * a, a), [0.0]),
        lambda a: final(lambda t, y: t % a, [0.0], 0.7),
        lambda a: final(lambda t, y: math.copysign(1, t - a), [0.0]),
        lambda a: final(lambda t, y: (t - a) / (abs(t - a) + 1e-300), [0.0]),
        lambda a: integrate.quad(lambda x: a if x < a else 0.0, 0, 1)[0],
    ],
)
def test_jump_that_moves_is_an_error(f):
    with pytest.raises(pb.NotDifferentiableError, match="jumps at 0.4"):
        pb.gradient(f, 0.4)


def test_kink_that_moves_is_differentiated():
    assert_allclose(pb.gradient(lambda a: final(lambda t, y: max(t - a, 0.0), [0.0], **TIGHT), 0.4), -0.6, rtol=1e-6)
    assert_allclose(pb.gradient(lambda a: integrate.quad(lambda x: max(x - a, 0.0), 0, 1)[0], 0.4), -0.6, rtol=1e-6)


@pytest.mark.parametrize(
    "f",
    [
        lambda a: final(lambda t, y: max(t - a, 0.0), [0.0]),
        lambda a: integrate.quad(lambda x: abs(x - a), 0, 1)[0],
        lambda a: integrate.quad(lambda x: np.maximum(x, a), 0, 1)[0],
    ],
)
def test_second_derivative_across_a_moving_kink_is_an_error(f):
    with pytest.raises(pb.NotDifferentiableError, match="jumps at 0.4"):
        pb.derivative(f, 0.4, order=2)


def test_jump_between_pieces_is_differentiated():
    def f(switch):
        rhs = lambda t, y, rate: -rate * y
        first = integrate.solve_ivp(rhs, (0, switch), [1.0], args=(1.0,), **TIGHT)
        return integrate.solve_ivp(rhs, (switch, 1), first.y[:, -1], args=(3.0,), **TIGHT).y[0, -1]

    assert_allclose(pb.gradient(f, 0.5), 2 * math.exp(-2), rtol=1e-7)


def test_failed_integration_is_an_error_only_if_it_is_used():
    def f(k, checks):
        solution = integrate.solve_ivp(lambda t, y: k * y**2, (0, 2), [1.0])
        return k if checks and not solution.success else solution.y[0, -1]

    assert pb.gradient(f, 1.0, True, wrt=0) == 1.0
    with pytest.raises(pb.NotDifferentiableError, match="solver failed"):
        pb.gradient(f, 1.0, False, wrt=0)


def test_dense_solution_of_an_equation_that_has_changed():
    def f(t):
        rate = t
        solution = integrate.solve_ivp(lambda _, y: -rate * y, (0, 1), [1.0], dense_output=True)
        rate = 2.0
        return solution.sol(t)[0]

    with pytest.raises(pb.NotDifferentiableError, match="has changed"):
        pb.gradient(f, 0.5)


def test_limit_at_a_turning_point():
    area = lambda r: integrate.quad(lambda x: math.sqrt(r * r - x * x), 0, r)[0]
    assert_allclose(pb.gradient(area, 2.0), math.pi, rtol=1e-8)


def test_derivative_that_cannot_be_integrated():
    with pytest.raises(pb.NotDifferentiableError, match="does not converge"):
        pb.gradient(lambda a: integrate.quad(lambda x: (x + a) ** -0.5, 0, 1)[0], 0.0)


@pytest.mark.parametrize("order, expected", [(1, 1 / 4), (2, -1 / 32), (3, 3 / 256), (4, -15 / 2048)])
def test_higher_derivatives_of_a_root(order, expected):
    root = lambda a: optimize.brentq(lambda x: x * x - a, 0, 5, xtol=1e-15)
    assert_allclose(pb.derivative(root, 4.0, order=order), expected, rtol=1e-10)


def test_third_derivative_in_a_limit():
    third = pb.derivative(lambda b: integrate.quad(lambda x: np.sin(b * x), 0, b)[0], 0.7, order=3)
    assert_allclose(third, pb.derivative(lambda b: (1 - np.cos(b * b)) / b, 0.7, order=3), rtol=1e-9)


def test_root_finder_that_stores_its_unknown_among_the_parameters():
    def f(a):
        p, last = np.array([a, 0.0]), {}

        def residual(x):
            p[1], last["square"] = x, x * x
            return p[1] ** 3 - p[0]

        return optimize.brentq(residual, 0, 5, xtol=1e-15) + last["square"]

    assert_allclose(pb.gradient(f, 8.0), 5 / 12, rtol=1e-10)


def test_solvers_inside_each_other():
    def shoot(a):
        return optimize.brentq(lambda k: final(lambda t, y: -k * y, [a], **TIGHT) - 1, 0, 3, xtol=1e-12)

    def implicit_rate(k):
        return final(lambda t, y: -optimize.fsolve(lambda r: r**3 - (k * y) ** 3, y, xtol=1e-12), [1.0])

    assert_allclose(pb.gradient(shoot, 2.0), 0.5, rtol=1e-7)
    assert_allclose(pb.gradient(implicit_rate, 1.2), -math.exp(-1.2), rtol=1e-6)


def test_root_of_a_gradient_moves_as_the_optimum_does():
    def optimum(a):
        return optimize.fsolve(pb.gradient(lambda x: np.sum(np.exp(x) - a * x)), [0.0], xtol=1e-13)[0]

    assert_allclose(pb.gradient(optimum, 2.0), 0.5, rtol=1e-9)


def test_start_and_bracket_do_not_move_a_root():
    assert pb.gradient(lambda b: optimize.brentq(lambda x: x - 1, 0, b), 3.0) == 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("operator", [pb.gradient, pb.derivative])
@pytest.mark.parametrize(
    "f",
    [
        lambda a: optimize.fsolve(lambda x: x * x + a, 1.0)[0],
        lambda a: optimize.root(lambda x: x * x + a, 1.0).x[0],
        lambda a: optimize.brentq(lambda x: x + a if x > a else x - 3 * a, 0, 3),
        lambda a: optimize.brentq(lambda x: 1.0 if x > a else -1.0, 0, 3),
        lambda a: optimize.root(lambda x: [x[0] - a, x[0] + a], [1.0], method="lm").x[0],
    ],
)
def test_point_that_is_not_a_root(f, operator):
    with pytest.raises(pb.NotDifferentiableError, match="not a root|singular|as many equations"):
        operator(f, 1.0)


@pytest.mark.parametrize(
    "f",
    [
        lambda a: optimize.minimize(lambda x: (x[0] - a) ** 2, [0.0]).x[0],
        lambda a: optimize.minimize(lambda x, a: (x[0] - a) ** 2, [0.0], args=(a,)).fun,
        lambda a: optimize.minimize(lambda x, p: (x[0] - p["a"]) ** 2, np.zeros(1), ({"a": a},)).x[0],
        lambda a: optimize.fminbound(lambda x: x if x > a else 9.0, 0, 2),
        lambda a: optimize.minimize_scalar(lambda x: (x - a) ** 2).x,
        lambda a: optimize.least_squares(fun=lambda x: x - a, x0=[0.0]).x[0],
        lambda a: optimize.curve_fit(lambda t, c: c * t, [1.0, 2.0], [a, a])[0][0],
        lambda a: optimize.differential_evolution(lambda x: (x[0] - a) ** 2, [(0, 2)]).x[0],
        lambda a: integrate.solve_bvp(lambda x, y: a * y, lambda l, r: l - 1, [0, 1], [[1, 1]]).y[0, -1],
        lambda a: integrate.ode(lambda t, y: a * y).set_initial_value([1.0]).integrate(1.0)[0],
    ],
)
def test_solver_without_a_rule(f):
    with pytest.raises(pb.NotDifferentiableError, match="test_solvers.py"):
        pb.gradient(f, 1.0)


def test_solvers_in_threads_that_share_a_tape():
    def f(p):
        with ThreadPoolExecutor(4) as pool:
            return sum(pool.map(lambda a: integrate.quad(lambda x, a: np.sin(a * x), 0, 1, (a,))[0], p))

    p = np.arange(1.0, 9.0)
    assert_allclose(pb.gradient(f, p), np.sin(p) / p - (1 - np.cos(p)) / p**2, rtol=1e-9)


class OwnMethod(integrate.RK45):
    pass


def test_solver_class_of_the_user_s_own():
    assert_allclose(pb.gradient(lambda k: final(lambda t, y: -k * y, [1.0], method=OwnMethod), 1.0), -1 / math.e, 1e-6)


def test_args_given_as_an_array():
    gradient = pb.gradient(lambda p: final(lambda t, y, a, b: a + 2 * b, [0.0], args=p), np.ones(2))
    assert_allclose(gradient, [1, 2])


def test_loose_tolerance_given_by_position():
    assert_allclose(pb.gradient(lambda a: optimize.brentq(lambda x: x * x - a, 0, 2, (), 0.1), 0.7), 0.6, rtol=0.1)


@pytest.mark.parametrize(
    "constant",
    [
        lambda: integrate.nquad(lambda x, y: x * y, [(0, 1), (0, 1)], full_output=True)[2]["neval"],
        lambda: integrate.dblquad(lambda y, x: x * y, 0, 1, 0, 1, (), 1e-9)[0],
        lambda: integrate.odeint(lambda y, t: -y, 1.0, [0, 1], (), None, 0, 0, None, None, 1e-9)[1, 0],
        lambda: optimize.least_squares(lambda x, at=1: x - at, [0.0], kwargs={"at": 2}).x[0],
    ],
)
def test_a_solver_of_constants_takes_all_of_scipy_s_arguments(constant):
    assert pb.gradient(lambda a: a * constant(), 1.0) == constant()
