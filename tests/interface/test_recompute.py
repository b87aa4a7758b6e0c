"""Functions under `recompute` that are more than a map from the leaves of the arguments to those of the result."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

X = np.array([0.7, 1.3, 0.4])
MODES = pytest.mark.parametrize("mode", ["forward", "reverse"])


def reads_the_loop_variable(x):
    for rate in (1.0, 2.0):
        x = pb.recompute(lambda u: np.sin(rate * u))(x)  # noqa: B023
    return x


def draws(x):
    rng = np.random.default_rng(0)
    return pb.recompute(lambda u: u * rng.normal(size=3))(x)


@MODES
@pytest.mark.parametrize("f", [reads_the_loop_variable, draws])
def test_another_result_on_the_second_run_is_an_error(f, mode):
    with pytest.raises(pb.NotDifferentiableError, match="run again"):
        pb.jacobian(f, X, mode=mode)


@pb.recompute
def square_in_place(u):
    u *= u
    return u + 1


@pb.recompute
def square_in_an_object(u):
    return SimpleNamespace(square=u * u)


def writes(x):
    y = x.copy()
    return square_in_place(y) + y


@pb.recompute
def square_the_entry(state):
    state["u"] = state["u"] ** 2


def rebinds(x):
    square_the_entry(state := {"u": x})
    return 2 * state["u"] + 1


def hides(x):
    return 2 * square_in_an_object(x).square + 1


@MODES
@pytest.mark.parametrize("x", [X, np.ones(3)], ids=["changed", "unchanged"])
@pytest.mark.parametrize("f", [writes, rebinds, hides])
def test_numbers_handed_on_outside_the_result_keep_their_derivative(f, x, mode, on_engine):
    assert_allclose(pb.value_with_pullback(on_engine(f), x)[0], 2 * x**2 + 1)
    assert_allclose(pb.jacobian(on_engine(f), x, mode=mode), np.diag(4 * x))
    assert_allclose(pb.hessian(lambda x: f(x).sum(), x), 4 * np.eye(3))


class Layer:
    activation = pb.recompute(np.sin)

    @pb.recompute
    def doubled(self, x):
        return 2 * x


def test_class_attribute_binds_only_if_its_function_would():
    assert_allclose(pb.gradient(lambda x: Layer().doubled(Layer().activation(x)), 0.3), 2 * np.cos(0.3))


KEPT = []


def keeps_in_a_global(u):
    KEPT.append(np.sum(u * u))
    return 2 * u


def penalised_through_a_global(x):
    KEPT.clear()
    return np.sum(pb.recompute(keeps_in_a_global)(x)) + KEPT[0]


def penalised_through_a_closure(x):
    state = SimpleNamespace()

    def layer(u):
        state.penalty = np.sum(u * u)
        return 2 * u

    return np.sum(pb.recompute(layer)(x)) + state.penalty


@MODES
@pytest.mark.parametrize("f", [penalised_through_a_global, penalised_through_a_closure])
def test_relying_on_what_it_stores_elsewhere_is_an_error(f, mode):
    with pytest.raises(pb.NotDifferentiableError, match="under recompute, and kept"):
        pb.jacobian(f, X, mode=mode)


def test_it_may_keep_a_log():
    KEPT.clear()
    assert_allclose(pb.gradient(lambda x: np.sum(pb.recompute(keeps_in_a_global)(x)), X), [2, 2, 2])
    assert KEPT[0] == pytest.approx(X @ X)


def test_it_appends_to_a_list_that_it_is_given_empty():
    def layer(u, penalties):
        penalties.append(np.sum(u * u))
        return 2 * u

    def f(x):
        return np.sum(pb.recompute(layer)(x, penalties := [])) + sum(penalties)

    value, slope = pb.value_with_gradient(f, X)
    assert value == pytest.approx(f(X))
    assert_allclose(slope, 2 + 2 * X)


def test_it_may_use_a_work_array_and_change_a_list_of_text():
    def f(x):
        work, names = np.zeros(3), []

        def layer(u):
            work[:] = u * u
            return u + work

        def named(u, names):
            names.append("layer")
            return u

        return np.sum(pb.recompute(named)(pb.recompute(layer)(x), names)) * len(names)

    assert_allclose(pb.gradient(f, X), 1 + 2 * X)


def test_it_is_given_a_view_of_an_array_that_is_stored_in():
    def f(x):
        inner = (u := x * 1)[1:]
        for _ in range(2):
            u[1:] += pb.recompute(keeps_in_a_global)(inner)
        return np.sum(u) + np.sum(inner)

    assert_allclose(pb.gradient(f, X), [1, 18, 18])
