"""Side effects happen once for each call of an operator, and nothing that changes between calls goes stale."""

import contextlib
import dataclasses
import json
import pickle
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

OPERATORS = [pb.gradient, pb.value_with_pullback, pb.value_with_differential, pb.jacobian, pb.hessian]


@pytest.mark.parametrize("operator", OPERATORS)
def test_printing_counting_and_logging_happen_once(on_engine, operator, capsys):
    calls, history = 0, []

    @on_engine
    def f(x):
        nonlocal calls
        calls += 1
        loss = np.sum(x**2)
        print(f"call {calls}: {loss:.1f}", x)
        history.append(loss)
        return loss

    for size in (1.0, 2.0, 3.0):
        operator(f, np.full(2, size))
    assert capsys.readouterr().out == "call 1: 2.0 [1. 1.]\ncall 2: 8.0 [2. 2.]\ncall 3: 18.0 [3. 3.]\n"
    assert (calls, history) == (3, [2.0, 8.0, 18.0])


def test_random_numbers_are_drawn_once(on_engine):
    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    f = on_engine(lambda x: np.sum(x * rng.normal(size=3)))
    for _ in range(3):
        assert_allclose(pb.gradient(f, np.ones(3)), twin.normal(size=3))


@pytest.mark.parametrize("operator", OPERATORS)
def test_arguments_are_written_once(on_engine, operator):
    @on_engine
    def f(x, out):
        x *= 2
        out[1:] += x
        return np.sum(x * out[1:])

    x, out = np.array([1.0, 2.0]), np.ones(3)
    operator(f, x, out, wrt=0)
    assert_allclose([*x, *out], [2, 4, 1, 3, 5])


def test_changes_to_a_container_argument_reach_the_caller():
    def f(p):
        p["calls"] += 1
        p["last"] = p["x"] ** 2
        return p["last"]

    p = {"x": 3.0, "calls": 0}
    assert pb.gradient(f, p)["x"] == 6.0
    assert json.dumps(p) == '{"x": 3.0, "calls": 1, "last": 9.0}'


def test_history_holds_real_floats(on_engine):
    history = []

    @on_engine
    def f(x):
        loss = np.sum(x * x)
        history.append(loss)
        history.append({"loss": float(loss), "at": (x[0], x[1])})
        return loss

    pb.gradient(f, np.array([1.0, 2.0]))
    assert json.dumps(history) == '[5.0, {"loss": 5.0, "at": [1.0, 2.0]}]'
    assert pickle.loads(pickle.dumps(history)) == history and {history[0]: 1}[5.0] == 1


def test_default_engine_keeps_effects_single_when_it_changes_engine():
    history = []

    def f(x):
        history.append(len(history))
        total = 0.0
        for _ in range(40):
            total += np.sum(np.sin(x))
        return total

    for _ in range(120):
        assert_allclose(pb.gradient(f, np.zeros(500)), 40)
    assert history == [*range(120)]


def test_global_and_helper_are_read_anew(on_engine, module_from):
    model = module_from("""
        SCALE, TERMS = 2.0, 1
        def helper(x):
            return x * x
        def f(x):
            total = 0.0
            for _ in range(TERMS):
                total += SCALE * helper(x)
            return total
    """)
    slope = pb.gradient(on_engine(model.f))
    assert slope(3.0) == 12.0
    model.SCALE = 5
    assert slope(3.0) == 30.0
    model.TERMS = 2
    assert slope(3.0) == 60.0
    model.helper = lambda x: x
    assert slope(3.0) == 10.0
    model.helper.__code__ = (lambda x: -x).__code__  # what IPython's autoreload does
    assert slope(3.0) == -10.0


def test_closed_over_array_is_read_anew(on_engine):
    weights = np.ones(2)
    slope = pb.gradient(on_engine(lambda x: np.sum(x * np.exp(np.log(weights)))))
    assert slope(1.0) == pytest.approx(2)
    weights[0] = 5
    assert slope(1.0) == pytest.approx(6)
    weights = np.ones(4, np.float32)
    assert slope(1.0) == pytest.approx(4)


def test_attributes_items_and_defaults_are_read_anew(on_engine):
    settings = types.SimpleNamespace(scale=2.0, cubic=False, terms=[1.0], table={"k": 1.0})

    def helper(x, extra=0.0):
        return extra * x

    def f(x):
        return settings.scale * settings.table["k"] * sum(settings.terms) * (x**3 if settings.cubic else x) + helper(x)

    slope = pb.gradient(on_engine(f))
    assert slope(1.0) == 2.0
    settings.scale = 3.0
    assert slope(1.0) == 3.0
    settings.cubic = True
    assert slope(1.0) == 9.0
    settings.terms.append(1.0)
    assert slope(1.0) == 18.0
    settings.table["k"] = 0.5
    assert slope(1.0) == 9.0
    helper.__defaults__ = (1.0,)
    assert slope(1.0) == 10.0


def test_instances_and_closures_of_one_code_are_told_apart(on_engine):
    @dataclasses.dataclass
    class Model:
        scale: float

        @on_engine
        def loss(self, x):
            return self.scale * x

    def scaled(scale):
        return on_engine(lambda x: scale * x)

    assert [pb.gradient(Model(s).loss, 1.0) for s in (1.0, 2.0)] == [1.0, 2.0]
    assert [pb.gradient(scaled(s), 1.0) for s in (1.0, 2.0)] == [1.0, 2.0]


def test_shape_dtype_and_counts_may_change(on_engine):
    slope = pb.gradient(on_engine(lambda x, n: np.sum(x[:n] ** 2) / len(x)), wrt=0)
    for shape, dtype, n in [(3, float, 2), (3, float, 1), (5, float, 4), (1, float, 1), ((2, 2), np.float32, 1)]:
        x = np.ones(shape, dtype)
        want = np.zeros_like(x)
        want[:n] = 2 / len(x)
        assert_allclose(slope(x, n), want, strict=True)


def test_aliasing_between_arguments_may_change(on_engine):
    @on_engine
    def f(x, a, b):
        a[0] = x
        return x * b[0]

    same = np.ones(2)
    assert pb.gradient(f, 3.0, np.ones(2), np.ones(2), wrt=0) == 1.0
    assert pb.gradient(f, 3.0, same, same, wrt=0) == 6.0


def test_branch_and_trip_count_follow_the_point(on_engine):
    @on_engine
    def f(x):
        while x < 10:
            x = x * 2
        return x if x < 15 else -x

    assert [pb.gradient(f, x) for x in (3.0, 1.0, 11.0, 20.0)] == [4.0, -16.0, 1.0, -1.0]


def test_pullback_is_untouched_by_later_writes(on_engine):
    x, data, index = np.array([1.0, 2.0]), np.full(100, 3.0), np.array([1, 1, 0])
    value, pull = pb.value_with_pullback(on_engine(lambda x: np.exp(x[index] ** 2 * data[:3] / 12)), x)
    x[:] = data[:] = value[:] = index[:] = 0
    assert_allclose(pull(np.ones(3)), [0.5 * np.exp(0.25), 2 * np.e])


def test_a_warm_pullback_of_a_function_that_draws_still_masks_a_nan(monkeypatch):
    monkeypatch.setattr("pullback.operators.versions.WORK_BEFORE_COMPILING", 1)
    rng = np.random.default_rng(0)

    def noisy(x):
        return np.where(x > 0, np.sqrt(x), 0) + rng.normal()

    for _ in range(4):
        assert pb.value_with_pullback(noisy, np.array([0.0, 4.0]))[1](np.ones(2)).tolist() == [0, 0.25]


def test_container_changed_under_an_inner_operator_is_not_read_stale(on_engine):
    def inner(state):
        state["calls"] = 1.0
        return state["x"] ** 2

    def outer(x):
        state = {"x": x, "calls": 0.0}
        return pb.gradient(inner, state)["x"] * state["calls"]

    assert pb.value_with_gradient(outer, 3.0) == (6.0, 2.0)
    with contextlib.suppress(pb.CompileError):
        assert pb.value_with_gradient(on_engine(outer), 3.0) == (6.0, 2.0)
