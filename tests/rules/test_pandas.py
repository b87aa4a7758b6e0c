"""pandas objects: labels, missing values, and the errors where a method has no rule."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import pullback as pb
from pullback.rules.pandas_.column import Column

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
        lambda a: pd.cut(X, [0, a, 9], retbins=True)[1][1],
        lambda a: TABLE.assign(y=a * X).values[0, 0],
    ],
)
def test_method_without_a_rule(f):
    with pytest.raises(pb.NotDifferentiableError, match="test_pandas.py"):
        pb.gradient(f, 2.0)


GAPPY = pd.Series([1.0, np.nan, 3.0], index=X.index)
NULLABLE = GAPPY.astype("Float64")


def with_copy_false(a):
    numbers, matrix = np.ones(3), a * np.ones((2, 2))
    series, frame = pd.Series(numbers, copy=False), pd.DataFrame(matrix, copy=False)
    numbers[0], matrix[0] = a * a, 5
    series.iloc[1] = 3 * a
    return series.sum() + 10 * np.sum(numbers) + frame.sum().sum()


def store_after_to_numpy(a):
    series = a * X
    view, copy = series.to_numpy(), series.to_numpy(copy=True)
    series.iloc[0] = 5
    return np.sum(view) + 10 * np.sum(copy)


def columns_stored_by_position(a):
    table = pd.DataFrame({"x": X, "y": X**2})
    table[["p", "q"]] = a * table
    table[["y", "x"]] = a * table[["x", "y"]]
    table["flag"] = X > 1
    table[["flag"]] = a
    return table.to_numpy()


def cells_stored_from_a_table_that_lacks_a_column(a):
    table = pd.DataFrame({"x": X, "y": X**2})
    table.loc["a":"b", ["x", "y"]] = a * table[["x"]]
    return table.fillna(9).to_numpy()


def cell_stored_in_single_precision(a):
    series = X.astype(np.float32)
    series.iloc[0] = a
    return a * series.to_numpy().itemsize


@pytest.mark.parametrize(
    "f",
    [
        lambda a: a * (a * NULLABLE != 1).sum(),
        lambda a: a * (~(NULLABLE > a)).sum(),
        lambda a: a * (~(np.exp(a * NULLABLE).abs().cumsum() > 1)).sum(),
        lambda a: a * (~(2 * a * X > NULLABLE)).sum(),
        lambda a: a * (~((a * NULLABLE.fillna(1)).shift() > 1)).sum(),
        lambda a: a * (a * pd.DataFrame({"x": GAPPY, "y": NULLABLE}) != 1).sum().to_numpy(float),
        lambda a: a * ((a * NULLABLE).iloc[1] is pd.NA) + 2 * a * ((a * NULLABLE).sum(skipna=False) is pd.NA),
        lambda a: a * TABLE.assign(y=a * GAPPY).iloc[1].count(),
        lambda a: TABLE.assign(y=a * GAPPY).loc["b"][["x", "y"]].sum() * a,
        lambda a: a * pd.Series([a, "text", a * np.nan]).count(),
        lambda a: GAPPY.to_frame().map(lambda x: a * x).fillna(9).to_numpy(),
        lambda a: a * pd.DataFrame(a * np.ones((2, 2)), dtype=np.float32).to_numpy().itemsize,
        lambda a: pd.Series([a, None], dtype="Float64").sum(),
        lambda a: a * ((a * X).dtype != "category"),
        lambda a: (a * GAPPY).to_numpy(float, False, 3.0),
        lambda a: (a * X + [0, np.inf, 0]).rolling(2, 1).sum().to_numpy(),
        lambda a: (a * X + [0, np.inf, 0]).ewm(3, None, None, None, 1).mean().to_numpy(),
        lambda a: TABLE.assign(y=a * X).rolling(2, 1)["y"].var(0).to_numpy(),
        lambda a: a * X.ewm(3, None, None, None, 1).mean().to_numpy(),
        with_copy_false,
        store_after_to_numpy,
        columns_stored_by_position,
        cells_stored_from_a_table_that_lacks_a_column,
    ],
)
def test_agrees_with_a_plain_call(f, on_engine):
    try:
        value, slope = pb.value_with_derivative(on_engine(f), 0.75)
    except pb.CompileError:  # which closures never raise
        return
    assert_allclose(value, f(0.75))
    assert_allclose(slope, (f(0.75 + 1e-6) - f(0.75 - 1e-6)) / 2e-6, rtol=1e-6, atol=1e-8)


def test_a_store_keeps_the_precision_of_a_column():
    assert pb.gradient(cell_stored_in_single_precision, 0.75) == 4


@pytest.mark.parametrize(
    "hook, f",
    [
        ("_groupby_op", lambda a: (a * X).groupby(TABLE.kind).mean().sum()),
        ("_quantile", lambda a: (a * X).quantile(0.3)),
        ("_from_scalars", lambda a: (a * X).groupby(TABLE.kind).agg(lambda part: part.sum()).sum()),
    ],
)
def test_a_pandas_that_no_longer_calls_a_private_hook_gives_no_wrong_number(hook, f, monkeypatch):
    monkeypatch.delattr(Column, hook)
    with contextlib.suppress(pb.NotDifferentiableError):
        assert_allclose(pb.value_with_gradient(f, 2.0), [f(2.0), f(1.0)])


def test_a_pandas_without_its_private_update_is_named(monkeypatch):
    def f(a):
        series = X.copy()
        series *= a
        return series.sum()

    monkeypatch.delattr(next(kind for kind in pd.Series.__mro__ if "_update_inplace" in vars(kind)), "_update_inplace")
    with pytest.raises(pb.NotDifferentiableError, match="this version of pandas"):
        pb.gradient(f, 2.0)


def store_after_the_column_was_viewed(a, read):
    table = pd.DataFrame({"x": [1.0, 2.0], "y": [3.0, 4.0]})
    views = {name: table[name].to_numpy() for name in table}
    table.loc[0, "x"] = a
    return table["x"].sum() * table["y"].sum() / 7 + a * views[read][0]


@pytest.mark.parametrize("derivative", [pb.gradient, pb.derivative])
def test_an_array_that_was_taken_from_a_table_sees_later_stores(derivative):
    assert derivative(store_after_the_column_was_viewed, 2.0, "y", wrt=0) == 4
    assert derivative(store_after_the_column_was_viewed, 2.0, "x", wrt=0) == 5


@pytest.mark.parametrize("viewed", ["x", "y", "z", "xy", "yz", "xyz"])
@pytest.mark.parametrize("stored", ["xy", "yx", "zy", "xz", "zxy"])
def test_views_of_a_table_see_stores_in_each_of_its_columns(viewed, stored):
    def f(a):
        table = pd.DataFrame({"x": [1.0, 2.0], "y": [3.0, 4.0]})
        table["z"] = [5.0, 6.0]  # in memory of its own
        views = [table[name].to_numpy() for name in viewed]
        for i, name in enumerate(stored):
            table.loc[0, name] = a * 10**i
        return sum(view.sum() for view in views) + 1000 * table.sum().sum()

    assert pb.value_with_gradient(f, 2.0) == (f(2.0), f(3.0) - f(2.0))


@pytest.mark.parametrize("engine", ["closures", "source"])
def test_a_table_that_shares_a_dict_of_arrays(engine):
    def f(a):
        numbers = np.arange(4.0)
        table = pd.DataFrame({"x": numbers, "y": numbers + 1}, copy=False)
        table.loc[0, "x"] = a
        return 10 * table.sum().sum() + numbers.sum()

    with pytest.raises(pb.CompileError, match="copy=False") if engine == "source" else contextlib.nullcontext():
        assert pb.value_with_gradient(pb.differentiable(f, engine=engine), 2.0) == (f(2.0), 11)


@pytest.mark.parametrize("is_traced", [False, True])
@pytest.mark.parametrize("is_series", [False, True])
def test_a_view_sees_a_method_that_works_in_place(is_traced, is_series):
    def f(a):
        numbers = np.array([1.0, np.nan]) * (a if is_traced else 1)
        table = pd.Series(numbers) if is_series else pd.DataFrame({"x": numbers, "n": [1, 2], "y": [np.nan, 3]})
        view = (table if is_series else table["x"]).to_numpy()
        table.fillna(3 * a, inplace=True)
        return view.sum() + 10 * np.sum(table.sum())

    assert pb.value_with_gradient(f, 2.0) == (f(2.0), f(3.0) - f(2.0))
    with pytest.raises(pb.CompileError, match="after its array was taken"):
        pb.gradient(pb.differentiable(f, engine="source"), 2.0)


@pytest.mark.parametrize("copy", [False, True])
def test_a_store_in_a_table_reaches_a_plain_array_that_it_shares(copy):
    def f(a):
        numbers, matrix = np.arange(2.0), np.arange(4.0).reshape(2, 2)
        series, frame = pd.Series(numbers, copy=copy), pd.DataFrame(matrix, copy=copy)
        series[0] = frame.loc[1, 0] = a
        frame.loc[0, 1] = 3 * a
        return numbers[0] + 10 * matrix.sum() + series.sum() + frame.sum().sum()

    assert pb.value_with_gradient(f, 2.0) == (f(2.0), f(3.0) - f(2.0))


def scaled_in_place(a):
    series = pd.Series(numbers := np.arange(4.0), copy=False)
    series *= a
    return series.sum() + 10 * numbers.sum()


@pytest.mark.filterwarnings("ignore")
def test_stores_that_pandas_2_lets_through_to_other_objects():
    def stored_in_a_slice(a):
        part = (whole := pd.DataFrame({"x": [1.0, 2.0], "y": [3.0, 4.0]})).iloc[:1]
        part.loc[0, "x"] = a
        return whole.sum().sum() + 10 * part.sum().sum()

    for f in (scaled_in_place, stored_in_a_slice):
        is_refused = f is stored_in_a_slice and pd.__version__.startswith("2.")
        with pytest.raises(pb.NotDifferentiableError, match="slice") if is_refused else contextlib.nullcontext():
            assert pb.value_with_gradient(f, 2.0) == (f(2.0), f(3.0) - f(2.0))
