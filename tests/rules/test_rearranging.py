"""What the rows cannot show: views and copies, ties, side effects and errors."""

import io
import math
import statistics
import subprocess
import sys

import mpmath
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import pullback as pb

A = np.random.default_rng(0).normal(size=(4, 4))

VIEWS_AND_COPIES = [
    lambda a: np.diag(a),
    lambda a: a.T.diagonal(1),
    lambda a: a[1:, :3].diagonal(-1),
    lambda a: sliding_window_view(a, (2, 3)),
    lambda a: as_strided(a, (2, 2), (16, 8)),
    lambda a: a.view(complex),
    lambda a: np.rot90(a, 0),
    lambda a: np.flip(a),
    lambda a: np.squeeze(a[:1, :1]),
    lambda a: np.split(a, 2)[1],
    lambda a: np.atleast_3d(a),
    lambda a: np.broadcast_arrays(a[0], a)[0],
    lambda a: np.ascontiguousarray(a),
    lambda a: np.ascontiguousarray(a.T),
    lambda a: np.meshgrid(a[0], copy=False)[0],
    lambda a: np.meshgrid(a[0])[0],
    lambda a: np.take(a, 1, axis=0),
    lambda a: np.tile(a, 1),
    lambda a: np.repeat(a, 1),
    lambda a: np.roll(a, 0),
    lambda a: np.pad(a, 0),
    lambda a: np.block([[a]]),
    lambda a: np.block(a),
    lambda a: np.r_[a],
    lambda a: np.delete(a, []),
    lambda a: np.resize(a, 16),
    lambda a: np.select([True], [a]),
    lambda a: np.hypot.reduce(abs(a[:1])),
    lambda a: np.subtract.accumulate(a[:1]),
    lambda a: np.apply_along_axis(lambda line: line, 0, a),
    lambda a: a.flat[1:5],
]


@pytest.mark.parametrize("derive", VIEWS_AND_COPIES, ids=lambda f: f.__code__.co_firstlineno)
def test_a_later_write_is_seen_exactly_where_numpy_sees_it(derive):
    def f(x):
        a = x * 1
        derived = derive(a)
        a[:] = np.sin(x) * x[0, 1]
        return derived * 1

    np.testing.assert_allclose(pb.value_with_pullback(f, A)[0], f(A), rtol=1e-14)
    pb.check_derivatives(f, A)


@pytest.mark.parametrize(
    "derive",
    [np.flipud, np.rot90, np.atleast_3d, lambda a: np.hsplit(a, 2)[1], lambda a: np.moveaxis(a, 0, 1)[1:].flat],
)
def test_a_write_through_a_view_reaches_the_array(derive):
    def f(x):
        a = x * 1
        derive(a)[1] = x[0, 0] * x[3, 3]
        return a

    np.testing.assert_array_equal(pb.value_with_pullback(f, A)[0], f(A))
    pb.check_derivatives(f, A)


def test_flat_writes_into_an_array_made_outside_the_function():
    work = np.zeros((2, 3))

    def f(x):
        work.flat[::4] = x
        return np.sum(work**2)

    np.testing.assert_array_equal(pb.gradient(f, np.array([2.0, 3.0])), [4, 6])
    np.testing.assert_array_equal(work, [[2, 0, 0], [0, 3, 0]])


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.tril([[x[1], np.sqrt(x[0])], [1, 1]]).sum(),
        lambda x: np.select([x > 0], [np.sqrt(x)]).sum() * 2,
        lambda x: np.choose([0, 1], [[0, 0], np.sqrt(x)]).sum() * 2,
        lambda x: np.delete(np.sqrt(x), 0).sum() * 2,
        lambda x: np.sort(np.sqrt(x))[-1] * 2,
    ],
)
def test_an_infinite_slope_that_is_not_selected_does_no_harm(f):
    np.testing.assert_array_equal(pb.gradient(f, np.array([0.0, 1.0])), [0, 1])


def test_ties_of_a_running_maximum_share():
    slopes = pb.gradient(lambda x: np.maximum.accumulate(x)[-1], np.array([1.0, 0.0, 1.0]))
    np.testing.assert_array_equal(slopes, [0.5, 0, 0.5])


def test_logaddexp_of_impossible_rows():
    def f(x):
        return np.logaddexp.reduce(np.logaddexp.reduce(x + [[-np.inf], [0]], axis=1))

    np.testing.assert_allclose(pb.gradient(f, np.zeros(2)), [0.5, 0.5])


def test_vectorize_keeps_numpys_calls_and_its_truncation():
    def f(x, calls):
        return np.vectorize(lambda t: calls.append(1) or (0 if t < 0 else t))(x).sum() * x[0]

    x, plain_calls, traced_calls = np.array([-1.0, 2.5]), [], []
    value, slopes = pb.value_with_gradient(f, x, traced_calls, wrt=0)
    assert (value, len(traced_calls)) == (f(x, plain_calls), len(plain_calls))
    np.testing.assert_array_equal(slopes, [2, 0])


def test_mapping_functions_still_take_text_and_objects():
    def f(x):
        words = np.vectorize(str.upper)(["a", "bcd"])
        lists = np.vectorize(lambda n: [0] * n, otypes=[object])([1, 2])
        joined = np.apply_along_axis("".join, 1, [["a", "b"], ["c", "d"]])
        return x * len(words[1]) * len(lists[1]) * (joined[1] == "cd")

    assert pb.gradient(f, 1.0) == 6


@pytest.mark.parametrize(
    "f",
    [
        lambda a: np.split(a, 3),
        lambda a: np.squeeze(a, 0),
        lambda a: np.take(a, 16),
        lambda a: np.choose([4], a[:, :1]),
        lambda a: np.repeat(a, -1),
        lambda a: np.pad(a, -1),
        lambda a: np.pad(a, 1, "edge", constant_values=1),
        lambda a: np.broadcast_arrays(a, a[0, :3]),
        lambda a: np.add.reduceat(a, [4]),
        lambda a: np.subtract.reduce(a, axis=None),
        lambda a: np.copyto(np.zeros(4, int), a[0]),
        lambda a: np.geomspace(a[0, 0] * 0, 1),
        lambda a: np.asarray_chkfinite(a * np.inf),
        lambda a: np.random.default_rng(0).normal(0, -abs(a)),
        lambda a: np.random.default_rng(0).normal(a, 1, size=4),
        lambda a: math.gamma(a[0, 0] * 0),
        lambda a: statistics.stdev(a[0, :1]),
    ],
)
def test_bad_input_raises_what_numpy_raises(f):
    with pytest.raises((ValueError, IndexError, TypeError)) as expected:
        f(A)
    with pytest.raises(expected.type):
        pb.value_with_pullback(f, A)


@pytest.mark.parametrize(
    "f, cause",
    [
        (lambda a: a.view(np.int64), "bits"),
        (lambda a: as_strided(a[::2], (2,), (8,)), "C-contiguous"),
        (lambda a: np.pad(a, 1, lambda *args: None), "function as its mode"),
        (lambda a: np.r_["r", a[0]], "np.matrix"),
        (lambda a: np.random.default_rng(0).gamma(abs(a)), "rejection"),
        (lambda a: np.random.default_rng(0).beta(abs(a), 1), "no derivative rule"),
        (lambda a: np.sort(a, order="x"), "order"),
        (lambda a: np.save(io.BytesIO(), a), "no derivative rule"),
        (lambda a: sliding_window_view(a, (1, 2), writeable=True), "overlapping"),
        (lambda a: np.nditer(a, ["external_loop"]), "element by element"),
        (lambda a: np.nditer(a[::-1]), "layout"),
        (lambda a: np.vectorize(lambda t: t * a[0, 0])(np.ma.array([1.0])), "plain float"),
        (lambda a: a.tobytes(), "no derivative rule"),
    ],
)
def test_what_cannot_be_followed_is_refused(f, cause):
    with pytest.raises(pb.NotDifferentiableError, match=cause):
        pb.jacobian(f, A)


@pytest.mark.parametrize("name", ["erf", "erfc", "gamma", "lgamma"])
@pytest.mark.parametrize("x", [-20.3, -0.5, 1e-3, 1.0, 4.5, 17.0])
def test_math_functions_to_the_fourth_order(name, x):
    exact = {"lgamma": lambda t: mpmath.log(abs(mpmath.gamma(t)))}.get(name) or getattr(mpmath, name)
    f = getattr(math, name)
    for order in range(1, 5):
        f = pb.gradient(f)
        with mpmath.workdps(250):
            assert f(x) == pytest.approx(float(mpmath.diff(exact, x, order)), rel=1e-11, abs=0)


def test_half_precision_and_a_deprecated_name():
    assert pb.gradient(lambda x: np.float16(x) ** 2, 1.5) == 3
    if hasattr(np, "row_stack"):
        np.testing.assert_array_equal(pb.gradient(lambda x: np.row_stack([x, x]).sum(), np.ones(2)), [2, 2])


def test_a_definition_is_found_by_the_first_call_of_a_process():
    program = "import pullback, statistics; print(*pullback.gradient(statistics.mean, [1.0, 2.0]))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0.5 0.5\n"
