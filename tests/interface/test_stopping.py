"""`without_derivative` and `with_derivative` of values whose numbers are no leaves."""

import contextlib
import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

pd, sparse = pytest.importorskip("pandas"), pytest.importorskip("scipy.sparse")
X = np.array([0.7, 1.3, 0.4])
STATE = {"u": np.zeros(3)}


@dataclasses.dataclass
class Halved:
    whole: np.ndarray

    def __post_init__(self):
        self.half = self.whole / 2


def through_a_work_array(x):
    STATE["u"][:] = x
    return pb.without_derivative(STATE)["u"] * x


@pytest.mark.parametrize(
    "f",
    [
        lambda x: pb.without_derivative(pd.Series(x)) * x,
        lambda x: pb.without_derivative(pd.DataFrame({"a": x, "name": [*"abc"]}))["a"] * x,
        lambda x: pb.without_derivative(sparse.diags(x).tocsr()) @ x,
        lambda x: pb.without_derivative(SimpleNamespace(a=x)).a * x,
        lambda x: 2 * pb.without_derivative(Halved(x)).half * x,
        through_a_work_array,
    ],
    ids=["series", "frame", "sparse", "object", "derived", "work array"],
)
def test_no_derivative_passes(f, on_engine):
    assert_allclose(pb.gradient(lambda x: f(x).sum(), X), X)
    with contextlib.suppress(pb.CompileError):
        assert_allclose(pb.gradient(on_engine(lambda x: f(x).sum()), X), X)


@pytest.mark.parametrize(
    "f",
    [lambda x: pb.without_derivative([pd.Series(x)])[0], lambda x: pb.with_derivative(pd.Series(x), np.negative)],
)
def test_values_out_of_reach_are_an_error(f):
    with pytest.raises(pb.NotDifferentiableError, match="out of reach"):
        pb.gradient(lambda x: f(x).sum(), X)


def test_the_hook_sees_what_comes_back_through_a_derived_attribute():
    slope = pb.gradient(lambda x: np.sum(pb.with_derivative(Halved(x), lambda g: 3 * g).half), X)
    assert_allclose(slope, [1.5] * 3)
