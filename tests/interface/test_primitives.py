"""The user's own rules, and the combinators that chain them."""

import math
import pickle
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb


@pb.primitive
def add(a, b):
    return a + b, lambda v: (v, v)


@pb.primitive
def multiply(a, b):
    return a * b, lambda v: (v * b, v * a)


@pb.primitive
def square(x):
    return x * x, lambda v: 2 * x * v


@pb.primitive
def sine(x):
    return np.sin(x), lambda v: v * np.cos(x)


@pb.primitive
def total(pair):
    return pair[0] + pair[1], lambda v: (v, v)


def through_bytes(x):
    return struct.unpack("d", struct.pack("d", x))[0]


def test_call_gives_the_value_and_with_pullback_both():
    assert add(1.0, 2.0) == 3.0
    for value, pull in (add.with_pullback(1.0, 2.0), add.with_pullback(1, 2), pb.value_with_pullback(add, 1, 2)):
        assert (value, pull(5.0)) == (3.0, (5.0, 5.0))


def test_value_used_twice_has_its_cotangents_summed(on_engine):
    def f(x):
        s = multiply(x, x)
        return add(sine(s), s)

    assert pb.gradient(on_engine(f), 3.0) == pytest.approx(6 * math.cos(9) + 6)


def test_rule_is_used_in_place_of_the_body(on_engine):
    straight_through = pb.primitive(lambda x: (np.floor(x), lambda v: v))
    assert pb.value_with_gradient(on_engine(lambda x: 3 * straight_through(x)), 2.5) == (6.0, 3.0)


def test_pullback_of_gives_a_rule_to_code_that_cannot_be_seen_through(on_engine):
    def cube(x):
        return through_bytes(x) ** 3

    with pytest.raises(pb.NotDifferentiableError, match="pullback_of"):
        pb.gradient(lambda x: 2 * cube(x), 2.0)
    pb.pullback_of(cube)(lambda x: (cube(x), lambda v: 3 * x * x * v))
    assert pb.gradient(on_engine(lambda x: 2 * cube(x)), 2.0) == 24.0
    assert pb.gradient(on_engine(cube), 2.0) == 12.0


def test_pullback_of_a_compiled_function(on_engine):
    half = (0.5).__mul__
    pb.pullback_of(half)(lambda x: (half(x), lambda v: v / 2))
    assert pb.value_with_gradient(on_engine(lambda x: half(x) ** 2), 6.0) == (9.0, 3.0)


def test_new_rule_replaces_one_already_used(on_engine):
    def double(x):
        return 2 * x

    f = on_engine(lambda x: double(x))
    assert pb.gradient(f, 1.0) == 2.0
    pb.pullback_of(double)(lambda x: (2 * x, lambda v: 7 * v))
    assert pb.gradient(f, 1.0) == 7.0


def test_primitive_with_options_and_several_results(on_engine):
    @pb.primitive
    def powers(x, n, *, scale=1.0):
        return {"high": scale * x**n, "low": x}, lambda v: (v["high"] * scale * n * x ** (n - 1) + v["low"], None)

    assert pb.gradient(on_engine(lambda x: powers(x, 3, scale=2.0)["high"]), 2.0) == 24.0


@pytest.mark.parametrize(
    "pullback, says",
    [
        (lambda v: v, "1 cotangent"),
        (lambda v: (v,), "1 cotangent"),
        (lambda v: (v, v, v), "3 cotangent"),
        (lambda v: (v, v[:2]), r"shape \(2,\)"),
        (lambda v: (v, 1.0), r"shape \(\)"),
    ],
)
def test_wrong_cotangents_name_the_primitive(on_engine, pullback, says):
    @pb.primitive
    def careless(a, b):
        return a + b, pullback

    for f in (on_engine(lambda a, b: careless(a, b)), careless >> sine):
        with pytest.raises(pb.PullbackError, match=says) as caught:
            pb.value_with_pullback(f, np.ones(3), np.ones(3))[1](np.ones(3))
        assert "careless" in str(caught.value) and __file__ in str(caught.value)


def test_primitive_that_returns_no_pair_is_an_error():
    with pytest.raises(pb.PullbackError, match=r"\(value, pullback\)"):
        pb.gradient(pb.primitive(lambda x: x), 1.0)


def test_primitive_that_closes_over_a_differentiated_value_is_an_error():
    def f(x):
        return pb.primitive(lambda y: (x * y, lambda v: v * x))(x)

    with pytest.raises(pb.NotDifferentiableError, match="not one of its arguments"):
        pb.gradient(f, 2.0)


def test_primitive_may_reuse_its_output_buffer(on_engine):
    buffer = np.empty(2)
    reusing = pb.primitive(lambda x: (np.multiply(x, x, out=buffer), lambda v: 2 * x * v))
    for f in (on_engine(lambda x: reusing(reusing(x))), reusing >> reusing):
        x = np.array([2.0, 3.0])
        _, pull = pb.value_with_pullback(f, x)
        x[:] = buffer[:] = 0
        assert_allclose(pull(np.ones(2)), [32, 108])


COMBINED = {
    "compose": (lambda f, g: pb.compose(f, g), math.sin(3) ** 2, math.sin(6)),
    "chain": (lambda f, g: pb.chain(f, g), math.sin(9), 6 * math.cos(9)),
    "fan_out": (lambda f, g: pb.fan_out(f, g) >> total, 9 + math.sin(3), 6 + math.cos(3)),
    "parallel": (
        lambda f, g: pb.fan_out(f, g) >> pb.parallel(g, f) >> total,
        math.sin(9) + math.sin(3) ** 2,
        6 * math.cos(9) + math.sin(6),
    ),
}
PARTS = {
    "primitives": (square, sine),
    "marked": (pb.differentiable(lambda x: x * x), sine),
    "plain": (lambda x: x * x, math.sin),
}


@pytest.mark.parametrize("parts", PARTS)
@pytest.mark.parametrize("name", COMBINED)
def test_combinators(on_engine, name, parts):
    combine, value, slope = COMBINED[name]
    f = combine(*PARTS[parts])
    assert f(3.0) == pytest.approx(value)
    assert f.with_pullback(3.0)[1](2.0) == pytest.approx(2 * slope)
    assert pb.value_with_gradient(f, 3) == pytest.approx((value, slope))
    assert pb.derivative(f, 3.0) == pytest.approx(slope)
    assert pb.gradient(on_engine(lambda x: 2 * f(x)), 3.0) == pytest.approx(2 * slope)


def test_shift_chains_from_either_side():
    assert (square >> math.sqrt)(3.0) == (math.sqrt >> square)(9.0) / 3 == 3.0


def test_combinators_of_several_arguments():
    assert pb.gradient(pb.fan_out(add, multiply) >> total, 2.0, 3.0) == (4.0, 3.0)
    assert pb.gradient(multiply >> square, 2.0, 3.0, wrt=1) == 24.0
    assert pb.value_with_pullback(pb.parallel(square, square), (1.0, 2.0))[1]((1.0, None)) == (2.0, 0.0)
    with pytest.raises(pb.PullbackError, match="2 parts"):
        pb.parallel(square, sine)((1.0, 2.0, 3.0))


def test_marked_function_gives_a_cotangent_for_each_argument():
    assert pb.differentiable(lambda x, y: x * y, wrt="x").with_pullback(2.0, 3.0)[1](1.0) == (3.0, 2.0)


def test_combinator_of_primitives_needs_no_tape(monkeypatch):
    monkeypatch.delattr("pullback.closures.tape.Tape.record")
    f = square >> pb.fan_out(sine, square) >> total
    assert pb.gradient(f, 2.0) == pb.value_with_pullback(f, 2.0)[1](1.0) == pytest.approx(4 * math.cos(4) + 32)


def test_nan_from_a_chain_of_primitives_is_an_error():
    root = pb.primitive(lambda x: (np.sqrt(x), lambda v: v / (2 * np.sqrt(x))))
    with pytest.raises(pb.NotDifferentiableError, match="NaN"):
        pb.gradient(root >> square, 0.0)


def test_combinator_of_primitives_has_higher_derivatives():
    assert pb.gradient(pb.gradient(square >> square), 2.0) == pb.hessian(square >> square, 2.0) == 48.0


def test_forward_mode_follows_from_the_pullback(on_engine):
    shear = np.array([[1.0, 2.0], [0.0, 3.0]])
    linear = pb.primitive(lambda x: (shear @ x, lambda v: shear.T @ v))
    assert_allclose(pb.jacobian(on_engine(lambda x: linear(x)), np.ones(2), mode="forward"), shear)


@pytest.mark.parametrize("pull", [lambda v: np.clip(2 * v, -1, 1), lambda v: 2 * through_bytes(v)])
def test_pullback_that_cannot_be_transposed_asks_for_a_forward_rule(pull):
    double = pb.primitive(lambda x: (2 * x, pull))
    with pytest.raises(pb.NotDifferentiableError, match="differential_of"):
        pb.derivative(double, 1.0)
    pb.differential_of(double)(lambda x: (2 * x, lambda t: 2 * t))
    assert pb.derivative(lambda x: double(x * x), 3.0) == 12.0


def test_with_derivative_shows_and_changes_the_cotangent(on_engine):
    seen = []

    def f(x):
        return np.sum(pb.with_derivative(pb.with_derivative(2 * x, lambda g: np.clip(g, -5, 5)), seen.append) ** 2)

    value, found = pb.value_with_gradient(on_engine(f), np.array([1.0, 3.0]))
    assert value == f(np.array([1.0, 3.0])) == 40.0
    assert_allclose(found, [8, 10])
    assert_allclose(seen[0], [4, 12])


def test_hook_may_change_its_cotangent_in_place(on_engine):
    def halve(g):
        g *= 0.5
        return g

    assert_allclose(pb.gradient(on_engine(lambda x: np.sum(pb.with_derivative(x, halve) + x)), np.ones(2)), 1.5)


def test_check_derivatives_names_the_argument_the_entry_and_the_difference():
    def product(error):
        return pb.primitive(lambda a, b: (a * b, lambda v: (v * b, v * a + error * v)))

    a, b = np.array([1.0, 2.0, 3.0]), np.array([4.0, 5.0, 6.0])
    pb.check_derivatives(product(np.zeros(3)), a, b)
    with pytest.raises(pb.PullbackError, match=r"Reverse mode.*argument 1, entry \(2,\).*difference of 0.5"):
        pb.check_derivatives(product(np.array([0, 0, 0.5])), a, b)


def test_check_derivatives_checks_the_engine_that_is_named(on_engine):
    pb.check_derivatives(on_engine(lambda p, n: np.sin(p["a"]) * p["b"] ** n), {"a": np.ones(2), "b": 2.0}, 3)
    pb.check_derivatives(on_engine(lambda x: sine(x) * x), 0.5, order=1)
    with pytest.raises(pb.PullbackError, match="3 against 2"):
        pb.check_derivatives(on_engine(lambda x: WRONG_SQUARE(x)), 1.0)


WRONG_SQUARE = pb.primitive(lambda x: (x * x, lambda v: 3 * x * v))


def test_check_derivatives_finds_a_wrong_forward_rule():
    cube = pb.primitive(lambda x: (x**3, lambda v: 3 * x * x * v))
    pb.differential_of(cube)(lambda x: (x**3, lambda t: 2 * x * x * t))
    with pytest.raises(pb.PullbackError, match="Forward mode"):
        pb.check_derivatives(cube, 2.0)


def test_check_derivatives_finds_a_wrong_second_derivative():
    cube = pb.primitive(lambda x: (x**3, lambda v: 3 * x * pb.without_derivative(x) * v))
    pb.check_derivatives(cube, 2.0, order=1)
    with pytest.raises(pb.PullbackError, match="second derivative"):
        pb.check_derivatives(cube, 2.0)


@pytest.mark.parametrize("name", ["draw", "constant", "jacobian", "first_order", "remainder", "cumsum", "exp", "add"])
def test_a_primitive_may_share_its_name_with_an_operation_of_ours(name, engine):
    def cube(x):
        return x**3, lambda g: 3 * x**2 * g

    cube.__name__ = cube.__qualname__ = name
    cube = pb.primitive(cube)
    f = pb.differentiable(lambda x: np.sum(np.sin(cube(x)) * np.cos(x * x * x) + np.tanh(x) * 0), engine=engine)
    x = np.array([0.3, -0.7])
    assert_allclose(pb.gradient(f, x), 3 * x**2 * np.cos(2 * x**3))


@pytest.mark.parametrize("whole", [sine, pb.recompute(np.sin)], ids=["primitive", "recompute"])
@pytest.mark.parametrize(
    "second",
    [pb.hessian, lambda f, x: np.diag(pb.hessian_vector_product(f, x, np.ones(3)))],
    ids=["hessian", "product"],
)
def test_second_derivative_of_a_primitive_whose_cotangent_is_constant(whole, second, monkeypatch):
    def total(x):
        return np.sum(whole(x)) + np.sum(x**3)

    x = np.array([0.3, 0.7, 1.1])
    monkeypatch.setattr("pullback.operators.versions.WORK_BEFORE_COMPILING", 1)
    monkeypatch.setattr("pullback.operators.engines._versions.by_id", {})
    for _ in range(4):
        assert_allclose(second(total, x), np.diag(6 * x - np.sin(x)))
    with pytest.raises(pb.CompileError, match="rule of a primitive"):
        second(pb.differentiable(total, engine="source"), x)


@pb.recompute
def damped_step(x):
    """One step."""
    return np.sin(x) / 2


def test_a_function_under_recompute_keeps_its_name_and_pickles(on_engine):
    assert (damped_step.__name__, damped_step.__doc__) == ("damped_step", "One step.")
    for step in pickle.loads(pickle.dumps([damped_step, pb.recompute(np.sin)])):
        slope = np.cos(0.3) * step(0.3) / np.sin(0.3)
        assert_allclose(pb.gradient(on_engine(lambda x, step=step: 3 * step(x)), 0.3), 3 * slope)


@pytest.mark.parametrize(("module", "maker"), [("pandas", "Series"), ("scipy.sparse", "diags")])
def test_primitive_that_returns_a_table_or_a_sparse_matrix_is_an_error(module, maker):
    make = getattr(pytest.importorskip(module), maker)
    square = pb.primitive(lambda x: (make(x * x), lambda g: 2 * x * g))
    with pytest.raises(pb.NotDifferentiableError, match="no cotangent"):
        pb.gradient(lambda x: square(x).sum(), np.ones(2))


@pb.primitive
def doubling_sum(u):
    u *= 2
    return u.sum(), lambda g: np.full(u.shape, 2 * g)


def reads_what_was_overwritten(x):
    y = x * 1
    return doubling_sum(y) + y.sum()


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_rule_may_overwrite_an_argument_that_is_not_read_again(mode):
    assert_allclose(pb.jacobian(lambda x: doubling_sum(x * 1) + x[0], np.ones(2), mode=mode), [3, 2])
    with pytest.raises(pb.NotDifferentiableError, match="what doubling_sum wrote|NaN in doubling_sum"):
        pb.jacobian(reads_what_was_overwritten, np.ones(2), mode=mode)


def test_a_rule_with_a_work_array(on_engine):
    @pb.primitive
    def squares(u, work):
        work[:] = u * u
        return work.sum(), lambda g: (2 * g * u, None)

    def f(x):
        work = np.zeros(2)
        return sum(squares(x + i, work) for i in range(5))

    assert_allclose(pb.gradient(on_engine(f), np.ones(2)), [30, 30])
    with pytest.raises(pb.NotDifferentiableError, match="wrote into its argument"):
        pb.gradient(on_engine(lambda x: squares(x, work := np.zeros(2)) + work[0]), np.ones(2))


def test_a_rule_that_changes_a_container():
    @pb.primitive
    def advance(state):
        state["w"], state["calls"] = 2 * state["w"], state["calls"] + 1
        return state["w"], lambda g: {"w": 2 * g}

    assert pb.gradient(lambda w: advance(state := {"w": w, "calls": 2}) * state["calls"], 1.0) == 6
    with pytest.raises(pb.NotDifferentiableError, match="wrote into its argument"):
        pb.gradient(lambda w: advance(state := {"w": w, "calls": 0}) + state["w"], 1.0)


def test_what_an_attached_rule_overwrites_stays_its_own(on_engine):
    def norm(u):
        return np.sum(u * u)

    @pb.pullback_of(norm)
    def rule(u):
        u *= 2
        return np.sum(u * u) / 4, lambda g: g * u

    assert_allclose(pb.gradient(on_engine(lambda x: norm(x) + x[0]), x := np.ones(2)), [3, 2])
    assert x.tolist() == [1, 1]
