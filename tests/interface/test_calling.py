"""How operators are called: the point, `wrt`, integers, and bad input."""

import inspect
import json
import math
import pickle
import traceback

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

PUBLIC = """value_with_pullback gradient value_with_gradient value_with_differential derivative value_with_derivative
jacobian hessian hessian_vector_product differentiable primitive pullback_of differential_of no_derivative
without_derivative with_derivative recompute compose chain fan_out parallel zero_tangent move flatten source explain
trace check_derivatives PullbackError NotDifferentiableError CompileError sigmoid log""".split()
OPERATORS = [getattr(pb, name) for name in PUBLIC[:8]]


def square(x):
    return x * x


def wave(x, y):
    s = x * x
    return np.sin(s) + s * y


@pb.differentiable(wrt="y")
def marked_product(x, y=2.0):
    """The product."""
    return x * y


def test_public_names_are_exported():
    assert [name for name in PUBLIC if name not in pb.__all__ or not hasattr(pb, name)] == []
    assert issubclass(pb.NotDifferentiableError, pb.PullbackError) and issubclass(pb.CompileError, pb.PullbackError)


def test_import_needs_no_optional_library(run_python):
    script = "import sys, pullback as pb; pb.gradient(abs, 1.0); print(*sys.modules)"
    assert not {"scipy", "pandas", "matplotlib", "llvmlite", "dask", "tqdm"} & {*run_python("-c", script).split()}


def test_pullback_of_square_at_an_integer(on_engine):
    value, pull = pb.value_with_pullback(on_engine(square), 3)
    assert (value, pull(1)) == (9.0, 6.0) and isinstance(value, float) and isinstance(pull(1), float)


def test_pullback_has_an_entry_for_each_argument_and_is_reusable(on_engine):
    value, pull = pb.value_with_pullback(on_engine(wave), 3.0, 2.0)
    assert value == pytest.approx(np.sin(9) + 18)
    for seed in (1.0, -2.0, 1.0):
        assert pull(seed) == pytest.approx((seed * (6 * np.cos(9) + 12), seed * 9))


def test_two_pullbacks_of_one_function_are_independent(on_engine):
    f = on_engine(lambda x: np.exp(x) * x)
    pulls = [pb.value_with_pullback(f, np.full(3, at))[1] for at in (1.0, 2.0)]
    assert_allclose([pull(np.ones(3))[0] for pull in pulls], [2 * np.e, 3 * np.e**2])


@pytest.mark.parametrize(
    "wrt, want",
    [("x", 3.0), (1, 2.0), (-1, 2.0), ((0,), (3.0,)), (("y", 0), (2.0, 3.0)), (None, (3.0, 2.0))],
)
def test_wrt_selects_and_orders(on_engine, wrt, want):
    assert pb.gradient(on_engine(lambda x, y: x * y), 2.0, 3.0, wrt=wrt) == want


def test_keywords_are_constants_unless_named(on_engine):
    f = on_engine(lambda x, y=5.0, *, z=7.0: x * y * z)
    assert pb.gradient(f, 2.0, y=3.0) == 21.0
    assert pb.gradient(f, 2.0, y=3.0, wrt=("y", "z")) == (14.0, 6.0)
    assert pb.gradient(f, 2.0, wrt=1) == 14.0


def test_string_function_and_flag_have_none(on_engine):
    def f(x, name, function, flag, nothing):
        return function(x) if flag and name == "sine" and nothing is None else x

    assert pb.gradient(on_engine(f), 0.0, "sine", np.sin, True, None) == (1.0, None, None, None, None)


def test_integer_beside_a_float_is_a_count(on_engine):
    def power(x, steps):
        y = 1.0
        for _ in range(steps):
            y *= x
        return y

    assert pb.gradient(on_engine(power), 2.0, 3) == (12.0, None)


def test_integer_is_real_when_named_annotated_or_alone(on_engine):
    def annotated(x, y: float):
        return x * y

    product = on_engine(lambda x, y: x * y)
    assert pb.gradient(product, 2.5, 3, wrt="y") == 2.5
    assert pb.gradient(on_engine(annotated), 2.5, 3) == (3.0, 2.5)
    assert pb.gradient(product, 2, 3) == (3.0, 2.0)
    assert_allclose(pb.gradient(on_engine(lambda x: np.sum(x * x / 8)), np.array([1, 2])), [0.25, 0.5])


def test_integer_beside_a_float_in_a_list_is_a_count():
    assert pb.gradient(lambda p: p[0] * p[1], [2.5, 3]) == [3.0, None]


@pytest.mark.parametrize("operator", [pb.gradient, pb.value_with_gradient, pb.derivative, pb.jacobian, pb.hessian])
def test_no_point_gives_a_picklable_function(operator):
    for f in (square, marked_product):
        assert pickle.loads(pickle.dumps(operator(f)))(3.0) == operator(f, 3.0)


def test_function_with_an_engine_is_picklable_after_use(on_engine):
    slope = pb.gradient(on_engine(square))
    assert slope(2.0) == 4.0
    assert pickle.loads(pickle.dumps(slope))(3.0) == 6.0


def test_decorator_leaves_the_plain_call_as_it_was():
    assert marked_product(3, 4) == 12 and type(marked_product(3, 4)) is int
    assert marked_product("a", y=2) == "aa"
    assert (marked_product.__name__, marked_product.__doc__) == ("marked_product", "The product.")
    assert [*inspect.signature(marked_product).parameters] == ["x", "y"]


def test_decorator_sets_the_default_wrt():
    assert pb.gradient(marked_product, 3.0, 4.0) == 3.0
    assert pb.gradient(marked_product, 3.0, 4.0, wrt="x") == 4.0


@pytest.mark.parametrize("wrt", ["y", 2, -1])
def test_decorator_sets_the_default_wrt_of_a_method(on_engine, wrt):
    class Model:
        scale = 10.0

        @on_engine(wrt=wrt)
        def loss(self, x, y):
            return self.scale * x * y

    assert Model().loss(2.0, 3.0) == 60.0
    assert pb.gradient(Model().loss, 2.0, 3.0) == 20.0
    assert pb.gradient(Model.loss, Model(), 2.0, 3.0) == 20.0
    assert pb.gradient(Model().loss, 2.0, 3.0, wrt=0) == 30.0


@pytest.mark.parametrize("f, want", [(np.sin, np.cos(0.5)), (abs, 1.0), (pb.log, 2.0), (float, 1.0)])
def test_library_function_is_differentiated_directly(f, want):
    assert pb.gradient(f, 0.5) == pytest.approx(want)


def test_sigmoid_and_log_with_a_base(on_engine):
    assert_allclose(pb.gradient(on_engine(lambda x: np.sum(pb.sigmoid(x))), np.array([-800.0, 0, 800])), [0, 0.25, 0])
    value, slopes = pb.value_with_gradient(on_engine(lambda x, base: pb.log(x, base)), 8.0, 2.0)
    assert (value, *slopes) == pytest.approx((3, 1 / (8 * np.log(2)), -3 / (2 * np.log(2))))


@pytest.mark.parametrize("operator", OPERATORS)
def test_point_by_keywords_alone_is_an_error(operator):
    with pytest.raises(pb.PullbackError, match="keywords alone"):
        operator(square, x=3.0)


BAD_CALLS = {
    "jacobian": lambda mark: pb.gradient(mark(square), np.ones(3)),
    "NoneType": lambda mark: pb.gradient(mark(lambda x: None), 1.0),
    "real number": lambda mark: pb.gradient(mark(lambda x: 1j * x), 1.0),
    r"shape \(2,\).*shape \(3,\)": lambda mark: pb.value_with_pullback(mark(square), np.ones(3))[1](np.ones(2)),
    r"shape \(\).*shape \(3,\)": lambda mark: pb.value_with_pullback(mark(square), np.ones(3))[1](1.0),
    "2 parts": lambda mark: pb.value_with_pullback(mark(lambda x: (x, x)), 1.0)[1](1.0),
    "(?s)'z'.*x, y": lambda mark: pb.gradient(mark(wave), 1.0, 2.0, wrt="z"),
    "wrt=2": lambda mark: pb.gradient(mark(wave), 1.0, 2.0, wrt=2),
    "twice": lambda mark: pb.gradient(mark(wave), 1.0, 2.0, wrt=("x", 0)),
    "no derivative": lambda mark: pb.gradient(mark(square), "three"),
    "not a function": lambda mark: pb.gradient(3.0, square),
    "'closures'": lambda mark: pb.differentiable(square, engine="gpu"),
}


@pytest.mark.parametrize("says", BAD_CALLS)
def test_bad_input_names_the_line_the_cause_and_the_remedy(on_engine, says):
    with pytest.raises(pb.PullbackError, match=says) as caught:
        BAD_CALLS[says](on_engine)
    place, _cause, _remedy = str(caught.value).splitlines()
    assert place.startswith(f"{__file__}:{BAD_CALLS[says].__code__.co_firstlineno}:")


def test_users_exception_passes_through_with_their_line():
    problem = KeyError("mine")

    def f(x):
        raise problem

    with pytest.raises(KeyError) as caught:
        pb.gradient(f, 1.0)
    last = traceback.extract_tb(caught.tb)[-1]
    assert caught.value is problem and (last.filename, last.name, last.line) == (__file__, "f", "raise problem")


def test_users_exception_passes_through_a_library_that_has_no_rule():
    def encode(value):
        raise TypeError("mine")

    with pytest.raises(TypeError, match="mine"):
        pb.gradient(lambda x: json.dumps(x, default=encode), np.ones(2))


def test_faults_raise_what_python_raises(on_engine):

    for f, at, kind in [
        (lambda x: math.log(x), -1.0, ValueError),
        (lambda x: 1 / x, 0.0, ZeroDivisionError),
        (lambda x: x[int(x[0])], np.array([7.0, 1.0]), IndexError),
    ]:
        with pytest.raises(kind):
            pb.gradient(on_engine(f), at)


def test_users_check_is_raised_at_a_later_call(on_engine):
    @on_engine
    def f(x):
        if x < 0:
            raise ValueError("negative")
        return x * x

    assert pb.gradient(f, 2.0) == 4.0
    with pytest.raises(ValueError, match="negative"):
        pb.gradient(f, -2.0)


def test_a_derivative_function_refuses_a_point_of_keywords_alone(on_engine):
    square = on_engine(lambda x: x * x)
    assert pb.gradient(square, wrt="x")(x=3.0) == 6
    with pytest.raises(pb.PullbackError, match="keywords alone"):
        pb.gradient(square)(x=3.0)


def test_wrt_may_be_a_numpy_integer():
    assert pb.gradient(lambda x, y: x * y, 2.0, 3.0, wrt=np.int64(1)) == 2.0


def test_a_count_that_is_differentiated_by_default_points_to_wrt():
    with pytest.raises(TypeError, match="Choose others with wrt="):
        pb.gradient(lambda x, n: sum(x for _ in range(n)), 2, 3)
