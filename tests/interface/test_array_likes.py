"""Objects that NumPy takes for arrays. Each function is at most quadratic, so a central difference is exact."""

import array
import collections
import contextlib
import typing

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

X = np.array([1.0, 3.0, 2.0])


class Triple(typing.NamedTuple):
    x: float
    y: float
    z: float


class Scaling(Triple):
    """Its operator gives other numbers than NumPy's, which shows who was asked."""

    def __rmul__(self, factor):
        return [10 * np.sum(factor) * part for part in self]


class Claiming(Scaling):
    __array_ufunc__ = None


class Holder:
    def __init__(self, numbers):
        self.numbers = numbers

    def __array__(self, dtype=None, copy=None):
        return self.numbers

    def __rmul__(self, factor):
        return 10 * factor * self.numbers


class Vector:
    def __init__(self, *parts):
        self.parts = parts

    def __len__(self):
        return len(self.parts)

    def __getitem__(self, position):
        return self.parts[position]

    __rmul__ = Scaling.__rmul__


def assert_like_a_plain_call(f, on_engine):
    assert_allclose(pb.value_with_gradient(on_engine(f), 2.0), [f(2.0), f(2.5) - f(1.5)])


@pytest.mark.parametrize("holding", [list, collections.deque, lambda parts: Triple(*parts)])
@pytest.mark.parametrize(
    "use", [np.argmax, np.argsort, np.sign, np.negative, lambda w: X.dot(w), lambda w: w - w[0] * X, lambda w: X * w]
)
def test_a_sequence_of_differentiated_numbers(holding, use, on_engine):
    assert_like_a_plain_call(lambda a: a * np.sum(use(holding([a, 3 * a, 2 * a]))), on_engine)


def test_an_integer_repeats_a_deque(on_engine):
    assert_like_a_plain_call(lambda a: sum(collections.deque([a, a * a]) * np.int64(2)), on_engine)


@pytest.mark.parametrize(
    "make",
    [lambda a, kind=kind: kind(a, 1.0, 2.0) for kind in (Scaling, Claiming, Vector)]
    + [lambda a: Holder(X), lambda a: Holder(a * X)],
    ids=range(5),
)
@pytest.mark.parametrize("left", [lambda a: a, lambda a: a * X, lambda a: np.abs(a), lambda a: X], ids=range(4))
def test_a_reflected_method_runs_only_where_numpy_would_run_it(left, make, on_engine):
    with contextlib.suppress(pb.CompileError):
        assert_like_a_plain_call(lambda a: a + np.sum(left(a) * make(a)), on_engine)


def test_data_in_an_array_of_the_standard_library():
    weights = array.array("d", [1, 2, 3])
    assert pb.gradient(lambda x: np.sum(x * weights), X).tolist() == [1, 2, 3]


def test_differentiated_values_behind_an_array_method_are_refused():
    def f(x):
        return np.sum(Holder(x))

    with pytest.raises(pb.NotDifferentiableError, match=r"Holder\(x\)\)\n.*__array__ method"):
        pb.gradient(f, X)
