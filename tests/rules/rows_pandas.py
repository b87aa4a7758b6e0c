import math

import numpy as np
import pandas as pd
from sample_calls import normal, positive, row
from scipy import sparse, special, stats

TABLE = pd.DataFrame(
    {"x": normal(6), "y": positive(6), "gappy": [1.0, np.nan, 3.0, 0.5, np.nan, 2.0], "n": [3, 1, 4, 1, 5, 9]},
    index=[10, 30, 20, 60, 50, 40],
).assign(kind=list("abacba"))
X, Y, GAPPY, KIND, XY = TABLE.x, TABLE.y, TABLE.gappy, TABLE.kind, TABLE[["x", "y"]]
SHIFTED = pd.Series(normal(4), index=[20, 70, 10, 40])


def numbers(*results):
    """The numbers of labelled results in the order of their labels, with 7 for NaN."""
    return [result.sort_index().fillna(7.0).to_numpy() for result in results]


def assigned(a, v):
    table = TABLE.copy()
    table["mu"] = a * table.x
    table["v"], table["level"] = v, a
    table["mu"] += table["v"] * table.level
    table[["p", "q"]] = np.outer(v, [1, a])
    table.insert(0, "w", v**2)
    return table.groupby("kind")[["mu", "w", "p", "q", "y"]].sum().values


def stored_cells(a, v):
    table = TABLE.copy()
    table.loc[table.kind == "a", "x"] = a
    table.loc[table.kind == "b", "new"] = v[:2]
    table.loc[[10, 20, 30], "y"] = a * SHIFTED
    table.iloc[1:3, :2] = np.outer(v[:2], v[2:4])
    table.at[40, "gappy"] = a * a
    table.iat[0, 2] = v[0]
    return numbers(table.drop(columns="kind"))


def stored_elements(a, v):
    series = alias = Y.copy()
    series[series > 1] = a
    series.loc[20] = v[0]
    series.iloc[:2] = v[1:3]
    series.loc[99] = a * a
    return numbers(alias)


def by_rows(a):
    table = XY.assign(z=a * X)
    return sum(r.z * r.y for r in table.itertuples()) + sum(r["z"] ** 2 for _, r in table.iterrows())


def evaluated(a):
    least = 2
    return a * TABLE.query("n > @least").x.sum() + TABLE.eval("y * @a + x").sum() * least


ROWS = [
    row(lambda a, v: numbers(a * X + Y / a - v**Y, Y**a, v - X, X * v, -abs(a * X) % 3), positive(), positive(6)),
    row(lambda a, v: numbers(XY * a, v * XY, XY - v, np.exp(a * XY) / XY), positive(), normal(2)),
    row(lambda a: numbers(np.maximum(X, a), np.hypot(a, Y), special.expit(a * X), np.ones(6) * (a * X)), 0.3),
    row(lambda a: numbers(a * X + SHIFTED, (a * X) * (a * SHIFTED), (a * X).add(SHIFTED, fill_value=1)), 0.7),
    row(lambda w, v: numbers(XY @ w, v @ XY, XY.dot(w), XY @ np.outer(w, w)), normal(2), normal(6)),
    row(lambda v: [X @ v, X.dot(v), (X * v).dot(Y.sort_index()), np.dot(X * v, Y)], normal(6)),
    row(lambda v: [(s := v * GAPPY).sum(), s.mean(), s.std(), s.var(ddof=0), s.sem(), s.prod()], normal(6)),
    row(lambda v: [(s := v * GAPPY).min(), s.max(), s.median(), s.quantile(0.3), s[s.idxmax()]], normal(6)),
    row(lambda v: [np.sum(s := v * GAPPY), np.mean(s), np.std(s), np.max(s), np.nanmean(s)], normal(6)),
    row(lambda v: numbers((s := v * GAPPY).cumsum(), s.cumprod(), s.cummax(), np.cumsum(s)), normal(6)),
    row(lambda v: numbers((s := v * Y).shift(), s.shift(-2), s.diff(), s.pct_change()), positive(6)),
    row(
        lambda v: numbers((s := v * GAPPY).dropna(), s.ffill(), s[X > 0], s.iloc[1:4], s[pd.notna(s)], s[pd.isna(v)]),
        normal(6),
    ),
    row(lambda v: [(s := v * X).sort_values().values, s.loc[20], s.tolist(), s.astype(float).values], normal(6)),
    row(lambda a: numbers(X.clip(lower=a), np.clip(X, -a, a), GAPPY.fillna(a), X.where(Y > 1, a)), 0.3),
    row(lambda a: numbers((a * X).clip(0, 0.2), (a * X).mask(Y > 1, Y), XY.mul(a * X, axis=0), X.mul(a)), 0.3),
    row(lambda a: numbers((t := a * XY).sum(), t.mean(axis=1), t.std(), t.max(axis=1), t.T, t - t.mean()), 0.3),
    row(lambda a: [np.where(X > 0, a * X, Y), np.array(a * XY), np.column_stack([a * X, Y])], normal()),
    row(lambda a: [stats.norm.logpdf(X, a * Y, Y), np.average(a * X, weights=Y), np.diff(a * X)], normal()),
    row(lambda v: numbers((g := (v * GAPPY).groupby(KIND)).sum(), g.mean(), g.std(), g.var()), normal(6)),
    row(lambda v: numbers((g := (v * GAPPY).groupby(KIND)).max(), g.prod(), g.last(), g.cumsum()), normal(6)),
    row(lambda v: numbers((g := (v * X).groupby(KIND)).transform("sum"), g.shift(), g.diff()), normal(6)),
    row(lambda v: numbers((g := (v * X).groupby(KIND)).agg(["sum", "mean"]), g.apply(np.sum)), normal(6)),
    row(lambda a: numbers((g := X.groupby(KIND)).agg(lambda s: (a * s).sum()), g.transform(lambda s: a * s)), 0.3),
    row(lambda a: numbers(TABLE.groupby("kind")[["x", "y"]].apply(lambda t: (t.x * t.y**a).sum())), 0.3),
    row(lambda a: numbers(np.exp(X.apply(lambda x: math.sin(a * x))), X.pipe(lambda s: a * s)), 0.3),
    row(lambda a: numbers(XY.apply(lambda r: r.x * math.exp(a), axis=1), XY.pipe(np.multiply, a)), 0.3),
    row(lambda a: numbers(XY.assign(z=lambda t: a * t.x, w=a), (a * X).map(math.cos), XY.map(lambda x: a * x)), 0.3),
    row(lambda v: numbers(KIND.map({"a": v[0], "b": v[1], "c": 0.0}), KIND.map(pd.Series(v, [*"cba"]))), normal(3)),
    row(lambda v: numbers(pd.Series(v), pd.Series({"p": v[0], "q": 1.0}), pd.Series([v[1], 2.0])), normal(3)),
    row(lambda m: numbers(pd.DataFrame(m, columns=[*"pq"]).q, pd.DataFrame({"p": m[0], "q": m[1, 1]})), normal(3, 2)),
    row(lambda a: numbers(pd.concat([a * X, SHIFTED], ignore_index=True), pd.concat([a * X, Y], axis=1)), 0.3),
    row(lambda v: TABLE.merge(pd.DataFrame({"kind": [*"cab"], "v": v}), on="kind").v.to_numpy(), normal(3)),
    row(lambda v: numbers((w := (v * GAPPY).rolling(3, 2)).mean(), w.std(), w.max()), normal(6)),
    row(lambda a: numbers((a * XY).rolling(2, center=True).sum(), (a * XY).expanding(2).sum()), normal()),
    row(lambda a: numbers((a * GAPPY).expanding().mean(), (a * XY).ewm(span=3, adjust=False).mean()), normal()),
    row(lambda a: numbers(GAPPY.ewm(alpha=a).mean(), GAPPY.ewm(halflife=a, ignore_na=True).mean()), 0.4),
    row(lambda a: a * np.array([X.between(-a, a).sum(), X.gt(a).sum(), (X > a).sum()]), 0.3),
    row(lambda a: numbers((s := a * GAPPY).clip(0.8, a), s.clip(X, Y), s.where(s > 0.4, a), s.mask(X > 0)), 0.3),
    row(lambda a: numbers((t := XY.assign(g=GAPPY, n=2)).fillna(a), t.clip(a), t.where(t > 0.4, a * t)), 0.3),
    row(lambda a: numbers(XY.clip(upper=a), (a * XY).where(XY > 0, a), XY.mask(XY > 1, a * XY)), 0.3),
    row(lambda v: [(v[0] * X.astype("f4") + v[1]).to_numpy().dtype.itemsize * v], normal(2)),
    row(lambda v: [sparse.diags(v) @ Y, sparse.eye(6, k=1) @ (v * X)], normal(6)),
    row(assigned, normal(), normal(6)),
    row(stored_cells, normal(), normal(4)),
    row(stored_elements, normal(), normal(6)),
    row(by_rows, normal()),
    row(lambda v: [(v * X).corr(GAPPY), Y.cov(v * GAPPY, ddof=0), (v * Y).autocorr(2), X.corr(Y) * v], normal(6)),
    row(lambda v: (v * X).cov(SHIFTED) * (v * X).corr(Y, "spearman"), normal(6)),
    row(lambda v: numbers(TABLE.assign(x=v).corr(numeric_only=True), XY.assign(y=v).cov(ddof=0)), normal(6)),
    row(lambda v: numbers(XY.assign(y=v * GAPPY).cov(min_periods=5)), normal(6)),
    row(lambda v: [(v * X).skew(), (v * GAPPY).kurt(), *XY.mul(v, axis=0).kurtosis()], normal(6)),
    row(lambda v: [(v * GAPPY).nlargest(2).to_numpy(), (v * X).nsmallest(3).to_numpy()], normal(6)),
    row(
        lambda v: numbers(TABLE.assign(v=v).nlargest(2, "v").v, TABLE.assign(v=v).nsmallest(2, ["n", "v"]).v), normal(6)
    ),
    row(evaluated, 0.4),
]
