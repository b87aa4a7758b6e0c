"""Compiled calls of solvers that take the user's functions, against closed forms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize

import pullback as pb
from pullback.operators.versions import Versions

TIGHT = {"rtol": 1e-10, "atol": 1e-12}


@pytest.fixture(params=["source", "native"])
def compiled(request):
    if request.param == "native":
        pytest.importorskip("llvmlite")
    return lambda f: pb.differentiable(f, engine=request.param)


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.setattr(Versions, "on_closures", lambda *args: pytest.fail("the call ran on closures"))


def test_jacobian_of_a_path_in_rates_start_and_times(compiled, no_fallback):
    def path(p, times):
        rate, start, stretch = p
        return integrate.odeint(lambda y, t, k: -k["rate"] * y, start, stretch * times, ({"rate": rate},))[:, 0]

    for (k, a, s), t in [((0.5, 2.0, 1.5), np.arange(4.0)), ((1.0, -1.0, 0.5), np.arange(4.0) ** 2)]:
        y = a * np.exp(-k * s * t)
        expected = np.column_stack([-s * t * y, y / a, -k * t * y])
        for mode in ("forward", "reverse"):
            found = pb.jacobian(compiled(path), np.array([k, a, s]), t, wrt=0, mode=mode)
            assert_allclose(found, expected, rtol=1e-5, atol=1e-8)


def test_the_number_of_steps_may_change(compiled, no_fallback):
    def final(k):
        return integrate.solve_ivp(lambda t, y: [-k * y[0]], (0, 1), [1.0], **TIGHT).y[0, -1]

    gradient = pb.gradient(compiled(final))
    for k in np.linspace(1, 6, 8):
        assert_allclose(gradient(k), -math.exp(-k), rtol=1e-6)
    assert len(gradient._versions.versions) <= 3


def test_time_of_a_terminal_event(compiled, no_fallback):
    def landing(height):
        ground = lambda t, y: y[0]
        ground.terminal = True
        return integrate.solve_ivp(lambda t, y: (y[1], -2), (0, 9), [height, 0], events=ground).t_events[0][0]

    assert_allclose(pb.gradient(compiled(landing), 4.0), 0.25, rtol=1e-6)


def test_a_start_in_integers(compiled, no_fallback):
    def landing(gravity):
        ground = lambda t, y: y[0] - 0.5
        ground.terminal = True
        return integrate.solve_ivp(lambda t, y: (y[1], -gravity), (0, 9), [4, 0], events=ground).t_events[0][0]

    root = lambda a: optimize.root(lambda v: v * v - a, np.array([1, 1])).x[1]
    assert_allclose(pb.value_with_gradient(compiled(landing), 7.0), [1, -1 / 14], rtol=1e-6)
    assert_allclose(pb.value_with_gradient(compiled(root), 4.0), [2, 0.25], rtol=1e-6)


def test_a_callback_gets_the_solvers_own_kind_of_number(compiled, no_fallback):
    with_numpys = lambda a: optimize.newton(lambda x: x * ((x > 0) + (x > 1)) - a, 3.0)
    with_pythons = lambda a: optimize.brentq(lambda x: x * ((x > 0) + (x > 1)) - a, 1.5, 9)
    for root, slope in [(with_numpys, 1), (with_pythons, 0.5)]:
        assert_allclose(pb.value_with_gradient(compiled(root), 4.0), [root(4.0), slope])


def test_an_operator_as_the_callback(compiled, no_fallback):
    optimum = lambda a: optimize.brentq(pb.gradient(lambda x: np.exp(x) - a * x), 0, 9, xtol=1e-14)
    assert_allclose(pb.value_with_gradient(compiled(optimum), 2.0), [math.log(2), 0.5])


def test_a_root_that_a_loop_carries(compiled, no_fallback):
    def repeated_root(a):
        x = 1.0
        for _ in range(5):
            x = a * optimize.brentq(lambda r, x=x: r * r - x, 0, 10, xtol=1e-14)
        return x

    assert_allclose(pb.gradient(compiled(repeated_root), 1.5), 31 / 16 * 1.5 ** (15 / 16))


def test_an_integral_inside_a_root_reads_an_array_that_was_stored_into(compiled, no_fallback):
    def upper_limit(a):
        weights = np.zeros(6)
        for i in range(6):
            weights[i] = a * i
        area = lambda b: integrate.quad(lambda x: weights[2] * x * b, 0, b)[0]
        return optimize.brentq(lambda b: area(b) - 1, 0.1, 5, xtol=1e-14)

    assert_allclose(pb.gradient(compiled(upper_limit), 2.0), -(2.0 ** (-4 / 3)) / 3)


def test_a_jump_that_moves_is_still_an_error(compiled):
    def switched(at, fixed):
        rhs = lambda t, y: [2.0 * at if t < (1.0 if fixed else at) else 0.0]
        return integrate.solve_ivp(rhs, (0, 2), [0.0], **TIGHT).y[0, -1]

    assert_allclose(pb.gradient(compiled(switched), 1.0, True, wrt=0), 2, rtol=1e-6)
    with pytest.raises(pb.NotDifferentiableError, match="jumps"):
        pb.gradient(compiled(switched), 1.0, False, wrt=0)


def test_two_jumps_at_one_place_do_not_cancel(compiled):
    signs, heights = np.resize([1.0, -1.0], 40), np.arange(40.0)
    at_once = lambda x, at: np.sum(np.where(signs * (x - at) > 0, heights, 0))
    in_turn = lambda x, at: sum(heights[i] if signs[i] * (x - at) > 0 else 0.0 for i in range(40))
    for integrand in (at_once, in_turn):
        with pytest.raises(pb.NotDifferentiableError, match="jumps"):
            pb.gradient(compiled(lambda at, f=integrand: integrate.quad(f, 0, 1, (at,))[0]), 0.4)


def test_side_effects_and_second_derivatives_stay_on_closures(compiled):
    seen = []

    def logged(a):
        return optimize.brentq(lambda x: seen.append(x) or x * x - a, 0, 10, xtol=1e-14)

    with pytest.raises(pb.CompileError, match="side effects"):
        pb.gradient(compiled(logged), 4.0)
    assert not seen
    root = lambda a: optimize.brentq(lambda x: x * x - a, 0, 10, xtol=1e-14)
    with pytest.raises(pb.CompileError, match="no compiled derivative"):
        pb.hessian(compiled(root), 4.0)
    assert_allclose(pb.hessian(root, 4.0), -1 / 32)


def test_the_callback_may_be_a_librarys_function(compiled, no_fallback):
    assert_allclose(pb.gradient(compiled(lambda x: integrate.quad(np.sin, 0, x)[0]), 1.0), math.sin(1))


def test_the_work_in_a_callback_counts_towards_compiling():
    gradient = pb.gradient(lambda k: integrate.odeint(lambda y, t: [y[1], -k * y[0]], [1.0, 0.0], [0, 60])[1, 0])
    for _ in range(4):
        assert_allclose(gradient(1.0), -30 * math.sin(60), rtol=1e-5)
    assert gradient._versions.versions
