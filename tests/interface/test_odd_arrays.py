"""Arrays that are not plain float64: the derivative is right, or the error is clear."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

X = np.array([0.3, 0.7, 1.1])
TABLE = np.array([["a", 1.5, 2], ["b", 2.5, 3], ["c", 3.5, 4]], object)  # as `DataFrame.values` of mixed columns


@pytest.mark.parametrize(
    "use",
    [
        lambda x, data: np.sum((data[:, 0] * x - data[:, 1]) ** 2),
        lambda x, data: np.sum((data @ x[:2]) ** 2),
        lambda x, data: np.sum(np.concatenate([x, data[0]]) ** 3),
        lambda x, data: np.sum(np.where(x > 0.5, x, data[:, 1]) ** 3),
    ],
    ids=["arithmetic", "product", "join", "where"],
)
@pytest.mark.parametrize("operator", [pb.gradient, pb.hessian])
def test_data_of_dtype_object_counts_as_its_numbers(use, operator):
    assert_allclose(operator(use, X, TABLE[:, 1:], wrt=0), operator(use, X, TABLE[:, 1:].astype(float), wrt=0))


def test_differential_at_a_byte_swapped_point(on_engine):
    _, differential = pb.value_with_differential(on_engine(lambda x: x**3), X.astype(X.dtype.newbyteorder()))
    assert_allclose(differential(np.ones(3)), 3 * X**2)


@pytest.mark.parametrize("dtype", [np.longdouble, np.clongdouble])
def test_data_in_extended_precision(on_engine, dtype):
    weights = np.array([1, 2, 3], dtype)
    total = on_engine(lambda x: np.sum(weights * x**3 / dtype(3)).real)
    assert_allclose(pb.hessian(total, X), np.diag([2, 4, 6] * X))


class Degrees(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return getattr(ufunc, method)(*(np.radians(np.asarray(x)) if x is self else x for x in inputs), **kwargs)


def test_subclass_that_changes_ufuncs_is_obeyed_as_data_and_refused_as_the_point():
    angles = X.view(Degrees)
    assert_allclose(pb.gradient(lambda x: np.sum(x * angles), X), np.radians(X))
    with pytest.raises(pb.NotDifferentiableError, match="would lose its meaning"):
        pb.gradient(lambda x: np.sum(np.sin(x)), angles)


@pytest.mark.parametrize("days", [np.timedelta64(1, "D"), np.ones(3, "m8[D]").astype("m8[ns]")])
def test_operand_that_is_not_a_number_is_named(days):
    with pytest.raises(pb.NotDifferentiableError, match="is not a number"):
        pb.gradient(lambda x: np.sum(x * days / days), X)


def test_argument_of_dtype_object_is_refused_by_its_dtype():
    with pytest.raises(pb.PullbackError, match="an array of dtype object"):
        pb.gradient(np.sum, X.astype(object))


def test_mean_of_half_precision_data_does_not_overflow(on_engine):
    image = np.full((40, 30), 100, np.float16)
    assert pb.gradient(on_engine(lambda x, data: x * np.mean(data)), 1.0, image, wrt=0) == 100


@pytest.mark.parametrize("left", [np.ma.ones((3, 3)), np.eye(3).view(np.matrix)], ids=["masked", "matrix"])
def test_the_error_names_an_odd_array_on_the_left(left):
    with pytest.raises(pb.NotDifferentiableError, match=f"A {type(left).__name__} meets"):
        pb.gradient(lambda x: np.sum(left * x[:, None]), X)


def test_least_exponent_of_a_narrow_integer(on_engine):
    powers = np.array([-128, 2, 0], np.int8)
    assert_allclose(pb.gradient(on_engine(lambda x: np.sum(x**powers)), X), powers * X ** (powers - 1.0))


def test_a_dask_array_counts_as_the_array_that_it_computes():
    data = pytest.importorskip("dask.array").from_array(X)
    assert_allclose(pb.gradient(lambda x: np.sum(np.where(x > 0.5, x * data, data)), X), [0, *X[1:]])


@pytest.mark.parametrize("kind", ["Series", "DataFrame"])
def test_a_table_on_the_memory_of_a_shadowed_array_is_refused(kind):
    buffer = np.arange(3.0)
    table = getattr(pytest.importorskip("pandas"), kind)(buffer, copy=False)

    def total(x):
        buffer[0] = x
        return np.sum(table.sum())

    with pytest.raises(pb.NotDifferentiableError, match="shares memory"):
        pb.gradient(total, 5.0)


def test_a_store_in_an_array_whose_elements_overlap(on_engine):
    def f(x, windows):
        windows[0] = 7.0
        return np.sum(x * windows)

    windows = np.lib.stride_tricks.sliding_window_view(np.ones(4), 2, writeable=True)
    try:
        assert pb.gradient(on_engine(f), 1.0, windows, wrt=0) == 24
    except pb.CompileError as error:
        assert "overlap one another" in str(error)
