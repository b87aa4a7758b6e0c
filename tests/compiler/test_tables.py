"""Programs on pandas objects compile, give pandas' own values, and notice every change to their data."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import pullback as pb
from pullback.operators.versions import Versions


def survey(n=60, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(0.5, 2, n),
            "y": rng.normal(size=n),
            "count": rng.poisson(3, n),
            "event": rng.random(n) < 0.6,
            "site": np.resize(["north", "south", "east"], n),
            "arm": pd.Categorical(np.resize(["low", "high"], n), ["low", "high"]),
            "day": pd.date_range("2021-03-01", periods=n),
        }
    )
    table["gappy"] = table.y.mask(np.arange(n) % 7 == 0)
    return table


def logistic_regression(p, df):
    features = ["x", "z", "count"]
    prob = special.expit(df[features] @ p[:3] + p[3])
    return -(df.event * np.log(prob) + (1 - df.event) * np.log(1 - prob)).mean()


def poisson_with_site_effects(p, df):
    effects = {"north": 0.0, "south": p[0], "east": p[1]}
    rate = np.exp(df["site"].map(effects) + p[2] * df.x + p[3] * (df.arm == "high")) * df.z
    return -(df["count"] * np.log(rate) - rate - special.gammaln(df["count"] + 1)).sum()


def conditional_logit(p, df):
    df = df.copy()
    df["weight"] = np.exp(p[0] * df.x + p[1] * np.log(df.z))
    df["share"] = df.weight / df.groupby("site")["weight"].transform("sum")
    return -np.log(df.loc[df.event, "share"]).sum() + df.groupby("arm").weight.mean().iloc[1] * p[2]


def huber_within_groups(p, df):
    centred = df.x - df.groupby("site").x.transform("mean")
    r = (df.gappy - p[0] - p[1] * centred) / np.exp(p[2])
    loss = (0.5 * r**2).where(r.abs() < 1, r.abs() - 0.5)
    return loss.sum() / loss.count() + p[2] + np.clip(r, -1, 0.5).std() * p[3] + (r > 0).mean() * p[0]


def recursion_over_rows(p, df):
    variance, total = df["y"].var(), 0.0
    for t in range(1, len(df)):
        variance = p[0] + p[1] * df["y"].iloc[t - 1] ** 2 + p[2] * variance + p[3] * df.loc[t, "z"]
        total += np.log(variance) + df.y[t] ** 2 / variance
    return total


@dataclasses.dataclass
class Demand:
    sales: pd.DataFrame

    def predict(self, p):
        recent = self.sales[self.sales.day >= "2021-03-10"].set_index("day")
        weekend = recent.index.day_of_week >= 5
        dummies = pd.get_dummies(recent.site, drop_first=True, dtype=float)
        return p[0] * recent.z.rolling(3).mean() + dummies.dot(p[1:3]) + p[3] * weekend


def aligned_forecast(p, df):
    observed = df.set_index("day").y.iloc[::-2]
    error = Demand(df).predict(p) - observed
    return np.mean(error**2) + error.clip(lower=0).sum()


def censored_survival(p, df):
    total = 0.0
    for arm, group in df.groupby("arm"):
        scale = np.exp(p[0] + p[1] * (arm == "high") + p[2] * group["x"])
        total += np.where(
            group.event, stats.norm.logpdf(group.z, scale, p[3]), stats.norm.logsf(group.z, scale, p[3])
        ).sum()
    for x, z in zip(df.x, df.z):
        total -= (x * p[0] - z) ** 2 / df.shape[0]
    return -total


PROGRAMS = [
    logistic_regression,
    poisson_with_site_effects,
    conditional_logit,
    huber_within_groups,
    recursion_over_rows,
    aligned_forecast,
    censored_survival,
]
P = np.array([0.3, 0.2, 0.1, 0.4])


@pytest.fixture(params=["source", "native"])
def compiled(request):
    if request.param == "native":
        pytest.importorskip("llvmlite")
    return lambda function: pb.value_with_gradient(pb.differentiable(function, engine=request.param), wrt=0)


def assert_right(derived, function, p, *data):
    """Against pandas' own value, and its central differences."""
    value, gradient = derived(p, *data)
    steps = 1e-6 * np.eye(len(p))
    assert_allclose(value, function(p, *data), rtol=1e-11)
    assert_allclose(gradient, [(function(p + h, *data) - function(p - h, *data)) / 2e-6 for h in steps], 1e-6, 1e-6)


@pytest.mark.parametrize("function", PROGRAMS)
def test_program_reads_new_numbers_without_compiling_again(function, compiled, monkeypatch):
    derived, df = compiled(function), survey()
    for _ in range(2):  # a NaN in the data calls for the careful sweep
        assert_right(derived, function, P, df)
    monkeypatch.setattr(Versions, "on_closures", lambda *_: pytest.fail("fell back on closures"))
    monkeypatch.setattr(Versions, "after_miss", lambda *_: pytest.fail("compiled again"))
    df.loc[21, ["x", "y", "z", "gappy"]] = 0.25, -0.5, 1.5, 2.0 * df.gappy[21]
    if function is not conditional_logit:  # a frame that is given a differentiated column has its integers folded in
        df.loc[21, "count"] = 17
    df["z"] *= 1.25
    assert_right(derived, function, 1.5 * P, df)
    assert_right(derived, function, P, df.copy())


EDITS = {
    "text": lambda df: df.__setitem__("site", df.site.where(df.index != 12, "south")),
    "cell of text": lambda df: df.loc.__setitem__((12, "site"), "east"),
    "cell of a mask": lambda df: df.loc.__setitem__((12, "event"), not df.event[12]),
    "category": lambda df: df.loc.__setitem__((12, "arm"), "high"),
    "order of categories": lambda df: df.__setitem__("arm", df.arm.cat.reorder_categories(["high", "low"])),
    "date": lambda df: df.__setitem__("day", df.day + pd.Timedelta(days=2)),
    "gap": lambda df: df.loc.__setitem__((12, "gappy"), np.nan),
    "labels": lambda df: setattr(df, "index", df.index[::-1]),
    "names": lambda df: setattr(df, "columns", df.rename(columns={"x": "y", "y": "x"}).columns),
    "new column": lambda df: df.insert(0, "first", 1.0),
    "order of rows": lambda df: df.iloc.__setitem__(slice(None), df.iloc[::-1].set_axis(df.index)),
    "dtype": lambda df: df.__setitem__("z", np.ceil(df.z).astype(int)),
}


@pytest.mark.parametrize("function", PROGRAMS)
def test_no_edit_in_place_goes_unnoticed(function):
    derived, df = pb.value_with_gradient(pb.differentiable(function, engine="source"), wrt=0), survey(30)
    derived(P, df)
    for edit in EDITS.values():
        edit(df)
        assert_right(derived, function, P, df)


def test_series_are_aligned_by_their_labels_of_the_moment(compiled):
    a, b = pd.Series([1.0, 2, 3], [*"abc"]), pd.Series([10, 20, 30], [*"cbd"])
    function = lambda p: (p[0] * a * b + p[1]).sum() + (p[2] * a + b).mean()
    derived = compiled(function)
    assert_right(derived, function, P)
    b.index = [*"abc"]
    assert_right(derived, function, P)
    a["b"] = np.nan
    assert_right(derived, function, P)


def test_callbacks_see_differentiated_values(compiled):
    def function(p, df):
        spreads = df.groupby("site").x.apply(lambda x: (p[0] * x).std())
        return spreads.sum() + df.loc[lambda t: t.z > 10 * p[2], "y"].sum() * p[1]

    assert_right(compiled(function), function, P, survey())


def test_a_column_that_is_not_differentiated_keeps_its_dtype(compiled):
    function = lambda p, df, scale: p[0] * ((scale * df.x).dtype == float) + p[1] * (scale * df.x).sum()
    assert_right(compiled(function), function, P, survey(), 2.0)


def test_columns_as_arrays_do_not_depend_on_labels_or_length(compiled, monkeypatch):
    function = lambda p, df: np.sum((p[0] * df["x"].values + df[["y", "z"]].to_numpy() @ p[1:3]) ** 2) / len(df)
    derived, df = compiled(function), survey()
    for n in (11, 12, 13):
        assert_right(derived, function, P, df.sample(n, random_state=n))
    monkeypatch.setattr(Versions, "after_miss", lambda *_: pytest.fail("compiled again"))
    assert_right(derived, function, P, df.sample(20, random_state=0))


def test_pandas_runs_again_only_when_a_column_that_it_read_has_changed(compiled, monkeypatch):
    function = lambda p, df: (p[0] * (df.loc[df.event, "y"] + df.groupby("site").z.cumsum()).dropna().rank()).sum()
    derived, df, runs = compiled(function), survey(), []
    rank = pd.Series.rank
    monkeypatch.setattr(pd.Series, "rank", lambda self: runs.append(None) or rank(self))
    derived(P, df)
    runs.clear()
    df.loc[0, "x"] = 5.0
    derived(P, df)
    assert not runs
    for count, (column, value) in enumerate([("z", 5.0), ("y", 5.0), ("site", "east")], 1):
        df.loc[0, column] = value
        derived(P, df)
        assert len(runs) == count


def changed_in_a_loop(p, df):
    total, work = p[0] * df.x, df[["x", "z"]].copy()
    alias = total
    for _ in range(6):
        total += p[1] * work.x
        work["x"] = work.x * 0.5
        work.z += 0.1
    if p[2] > 0:
        work.loc[work.z > 1, "x"] = p[2]
    scores = np.zeros_like(df.x)
    scores[::2] = p[3]
    return (alias * work.x * work.z + scores).sum()


def test_changes_in_loops_and_branches_happen_as_often_as_in_pandas(compiled):
    derived = compiled(changed_in_a_loop)
    for p in (P, -P):
        assert_right(derived, changed_in_a_loop, p, survey())


def test_a_table_that_an_outer_differentiation_traces_goes_to_closures():
    inner, df = pb.gradient(lambda p, df: (p * np.log(df.z)).sum(), wrt=0), survey(6)
    while not inner._versions.versions:
        inner(1.0, df)
    outer = pb.differentiable(lambda a: inner(1.0, df.assign(z=a * df.z)), engine="closures")
    assert pb.gradient(outer, 2.0) == pytest.approx(6 / 2.0)


def test_source_stands_alone():
    def loss(p, df):
        return ((p[0] * df.x + p[1] * np.log(df["z"]) + p[2] * (df.site == "east") - df.y.shift().abs()) ** 2).sum()

    df, space = survey(6), {}
    exec(str(pb.source(loss, P, df, wrt=0)), space)

    def derived(p, df):
        value, pull = space["loss_with_pullback"](p, df)
        return value, pull(1.0)

    assert_right(derived, loss, P, df)
    assert_right(derived, loss, P, df.assign(x=df.z, z=df.z + 1))


def adds_a_column(p, df):
    df["fit"] = p[0] * df.x
    return df.fit.sum()


def adds_to_a_column(p, df):
    df.x += 1
    return p[0] * df.x.sum()


def draws_rows(p, df):
    return p[0] * df.sample(5).x.sum()


def groups_and_then_changes(p, df):
    work = df.copy()
    groups = work.groupby("site")
    work["x"] = 2 * work.x
    return p[0] * groups.x.sum().max()


def reads_lists(p, df):
    return p[0] * df.lists.str.len().sum()


@pytest.mark.parametrize(
    "function", [adds_a_column, adds_to_a_column, draws_rows, groups_and_then_changes, reads_lists]
)
def test_what_the_guard_cannot_repeat_is_refused(function, compiled):
    df = survey(6).assign(**{"lists": [[1, 2]] * 6} if function is reads_lists else {})
    with pytest.raises(pb.CompileError, match=r"test_tables\.py:\d+"):
        compiled(function)(P, df)


def test_gaps_stay_missing_among_objects(compiled):
    def function(p, df):
        filled = df.gappy.map(lambda v: p[0], na_action="ignore").fillna(7.0).sum()
        filled += df.gappy.map(lambda v: p[2] * (v is np.nan)).sum()  # never so in pandas, though often written
        return filled + df[["gappy", "site"]].apply(lambda row: p[1] * row.count(), axis=1).sum()

    df = survey(9)
    derived = compiled(function)
    assert_right(derived, function, P, df)
    df.loc[1, "gappy"] = np.nan
    assert_right(derived, function, P, df)


def test_what_a_snapshot_would_miss_is_refused(compiled):
    df = survey(6)
    scaled = compiled(lambda p, df: p[0] * getattr(df, "scale", 1.0))
    assert scaled(P, df)[0] == P[0]
    df.scale = 2.0
    with pytest.raises(pb.CompileError, match="not one of its columns"):
        scaled(P, df)
    with pytest.raises(pb.CompileError, match="side effects"):
        compiled(lambda p, df: p[0] * df.x.agg("sample").sum())(P, df)


@pytest.mark.parametrize("engine", ["closures", "source"])
@pytest.mark.parametrize("change", [np.flip, np.argsort, np.fix, special.softplus, lambda q: special.zeta(2, q)])
def test_results_that_keep_their_labels_are_aligned(change, engine):
    try:
        change(pd.Series([2.0]))
    except ValueError:
        pytest.skip("np.fix of an older NumPy fails on a Series in a plain call")

    def function(p, df):
        ranked = (df.z.to_numpy() * p[1])[np.argsort(p[0] * df.x)]
        return (change(2 + 10 * p[0] * df.z) * df.y[::-1] * p[2]).sum() + ranked[0]

    assert_right(pb.value_with_gradient(pb.differentiable(function, engine=engine), wrt=0), function, P, survey(6))


def shares_an_array(p, df):
    numbers = p.copy()
    series = pd.Series(numbers, copy=False)
    numbers *= 2
    return series.sum()


def compares_nullable_numbers(p, df):
    return p[1] * (df.gappy.astype("Float64") * p[0] > 0).mean()


@pytest.mark.parametrize(("function", "cause"), [(shares_an_array, "copy=False"), (compares_nullable_numbers, "pd.NA")])
def test_what_a_staged_column_cannot_stand_for_is_refused(function, cause, compiled):
    with pytest.raises(pb.CompileError, match=cause):
        compiled(function)(P, survey(9))


def test_a_store_that_a_view_of_the_column_would_show_is_refused(compiled):
    def function(p, df, name, copy):
        work = df.copy()
        taken = work.x.to_numpy(copy=copy)
        work.loc[0, name] = 9.0
        return p[0] * taken[0]

    for harmless in (("z", False), ("x", True)):
        assert_right(compiled(function), function, P, survey(6), *harmless)
    with pytest.raises(pb.CompileError, match="after its array was taken"):
        compiled(function)(P, survey(6), "x", False)
