"""pandas objects: labels, missing values, and the errors where a method has no rule."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import pullback as pb

X = pd.Series([1.0, 2.0, 4.0], index=[*"abc"], name="x")
TABLE = pd.DataFrame({"x": X, "kind": [*"uvu"]})


def test_operands_are_paired_by_label():
    reordered = pd.Series([100.0, 10.0], index=[*"ca"])
    assert_allclose(pb.gradient(lambda v: ((v * X) * reordered).sum(), np.ones(3)), [10, 0, 400])


def test_labels_and_name_are_kept():
    def f(a):
        for series in (a * X, X / a, np.exp(a * X), np.maximum(X, a)):
            assert isinstance(series, pd.Series) and series.index.equals(X.index) and series.name == "x"
        assert "2.5" in repr(a * X) and "2.5" in repr(TABLE.assign(y=a * X))
        return (a * X)["c"]

    assert pb.gradient(f, 2.5) == 4


def test_labelled_result_has_a_jacobian():
    assert_allclose(pb.jacobian(lambda p: p[0] * X + p[1], np.ones(2)), [[1, 1], [2, 1], [4, 1]])
    assert_allclose(pb.derivative(lambda a: {"t": a * TABLE[["x"]]}, 1.0)["t"], [[1], [2], [4]])
    assert_allclose(pb.derivative(lambda a: X.map(lambda x: a * x), 1.0), X)


def test_column_left_in_a_table_is_harmless_afterwards():
    table = TABLE.copy()

    def f(a):
        table["mu"] = a * table.x
        return (table.mu**2).sum()

    assert [pb.gradient(f, a) for a in (1.0, 2.0)] == [42, 84]
    assert_allclose(table.mu.to_numpy(), [2, 4, 8])
    assert f(1.0) == 21 and table.mu.dtype == float


def test_series_does_not_follow_later_writes_to_its_array():
    def f(v):
        series = pd.Series(v)
        v[0] = 0
        series.iloc[1] = 0
        return series.sum() + 10 * np.sum(v)

    assert_allclose(pb.gradient(f, np.ones(3)), [1, 10, 11])


def test_float32_and_nullable_data():
    assert pb.derivative(lambda a: a * X.astype(np.float32), np.float32(2)).dtype == np.float32
    assert pb.gradient(lambda a: (a * pd.Series([1, None, 3], dtype="Int64")).sum(), 2.0) == 4


def test_series_reaches_a_solver_s_callback_with_its_labels():
    def f(a):
        return integrate.quad(lambda t, rates: rates["b"] * t, 0, 1, args=(a * X,))[0]

    assert_allclose(pb.gradient(f, 3.0), 1)


@pytest.mark.parametrize(
    "f",
    [
        lambda a: (a * X).describe()["std"],
        lambda a: (a * X).rolling(2).corr(X).sum(),
        lambda a: X.replace(1.0, a).sum(),
        lambda a: (a * X).rolling(2).skew().sum(),
        lambda a: (a * X).groupby(TABLE.kind).rolling(2).sum().sum(),
        lambda a: (a * X).interpolate().sum(),
        lambda a: TABLE.assign(y=a * X).values[0, 0],
    ],
)
def test_method_without_a_rule(f):
    with pytest.raises(pb.NotDifferentiableError, match="test_pandas.py"):
        pb.gradient(f, 2.0)
