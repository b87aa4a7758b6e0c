"""Libraries' objects, dates, records and random generators that a compiled function reaches, and that may change."""

import datetime
import functools
import heapq
import math
import operator
import re
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb


def assert_follows(on_engine, f, *others):
    """One compiled function, given each of `others` in turn. `f` is linear, so its value at 1 is its slope."""
    marked = on_engine(f)
    for other in others:
        assert_allclose(pb.value_with_gradient(marked, 1.0, other, wrt=0), [f(1.0, other)] * 2)


def records(count, scale):
    return np.array([(i, scale * i, "ab"[i % 2]) for i in range(count)], [("n", int), ("y", float), ("tag", "U1")])


@pytest.mark.parametrize(
    "f",
    [
        lambda x, data: x * np.sum(data["y"] * data["n"]) / len(data),
        lambda x, data: x * data[data["y"] > 1]["n"].sum() + x * data[1:][-1]["y"],
        lambda x, data: x * data[data["tag"] == "b"]["y"].mean(),
        lambda x, data: sum(x * row["y"] for row in data) + sum(x * n * y for n, y, _ in data),
    ],
)
def test_fields_of_a_structured_array(on_engine, f):
    assert_follows(on_engine, f, records(4, 1.0), records(4, 2.0), records(5, 0.5), records(5, 3.0).view(np.recarray))


def test_dates(on_engine):
    dates = datetime.date(2020, 3, 1), datetime.date(2021, 3, 1)
    assert_follows(on_engine, lambda x, day: x * (day - datetime.date(2020, 1, 1)).days * day.isoweekday(), *dates)
    days = np.arange("2020-01-01", "2020-01-04", dtype="datetime64[D]")
    hours = lambda x, times: x * np.sum((times - np.datetime64("2020-01-01")) / np.timedelta64(1, "h"))
    assert_follows(on_engine, hours, days, days + 1, days.astype("datetime64[h]") + 1)


@pytest.mark.parametrize("f", [lambda x: x * datetime.datetime.now().second, lambda x: x * np.datetime64("now").ndim])
def test_the_clock_is_not_compiled(f):
    with pytest.raises(pb.CompileError, match="more than its arguments"):
        pb.gradient(pb.differentiable(f, engine="source"), 1.0)


def test_a_set(on_engine):
    assert_follows(on_engine, lambda x, names: x * (2 if "a" in names else 3) * len(names), {"a"}, {"b"}, {"a", "b"})


def test_a_vectorized_function(on_engine):
    world = types.SimpleNamespace(k=2.0)
    ramp = np.vectorize(lambda t: world.k * t if t > 0 else 0.0)
    marked = on_engine(lambda x: ramp(x).sum())
    for world.k in (2.0, 3.0):
        assert_allclose(pb.gradient(marked, np.array([-1.0, 1.0])), [0, world.k])


def test_scipy_objects_are_read_at_each_call(on_engine):
    interpolate, stats = pytest.importorskip("scipy.interpolate"), pytest.importorskip("scipy.stats")
    spline = interpolate.CubicSpline([0, 1, 2, 3], [0, 1, 4, 9])
    marked = on_engine(lambda x: spline(x) + x * spline.derivative()(1.0) * spline.x[-1])
    assert pb.gradient(marked, 1.5) == pytest.approx(9)
    spline.c[...] *= 2
    assert pb.gradient(marked, 1.5) == pytest.approx(18)
    marked = on_engine(lambda x, prior: prior.logpdf(x))
    for variance in (1.0, 4.0):
        prior = stats.multivariate_normal([0, 1], variance)
        assert_allclose(pb.gradient(marked, np.zeros(2), prior, wrt=0), [0, 1 / variance])


def test_a_masked_array_does_not_lose_the_derivative(engine):
    with pytest.raises(pb.PullbackError):
        pb.gradient(pb.differentiable(lambda x: np.ma.masked_invalid(x).sum(), engine=engine), np.ones(2))


def walk(x, rng, keep=0.7):
    total = 0.0
    for _ in range(5):
        total += np.sum(rng.normal(x, 2 * x, 3) * rng.binomial(1, keep, 3)) + rng.gamma(keep, x)
    return total


def test_draws_with_differentiated_parameters(on_engine):
    marked, ours, theirs = on_engine(walk), np.random.default_rng(0), np.random.default_rng(0)
    for _ in range(3):
        assert_allclose(pb.value_with_gradient(marked, 1.0, ours, wrt=0), [walk(1.0, theirs)] * 2)
    assert_follows(on_engine, lambda x, seed: walk(x, np.random.default_rng(seed)), 0, 0, 1)
    assert_follows(on_engine, lambda x, keep: x * np.random.RandomState(0).binomial(9, keep), 0.2, 0.9)


def test_a_table_of_integers_and_floats_is_indexed_by_data(on_engine):
    def f(x, classes):
        return sum(x * [0, 0.5, 2][k] for k in classes) + math.fsum({"a": x, "b": 2 * x}.values())

    assert_follows(on_engine, f, np.arange(100) % 3, np.arange(100) % 2)


def test_polynomials_masked_data_and_labels(on_engine):
    assert_follows(on_engine, lambda x, p: x * p(2.0) * p.deriv()(1.0), np.poly1d([1.0, 2]), np.poly1d([3.0, 1, 2]))
    assert_follows(on_engine, lambda x, p: x * p(2.0), *(np.polynomial.Chebyshev([1, 2], [0, n]) for n in (1, 3)))
    masked = (np.ma.masked_less([1.0, 2, 3], limit) for limit in (2, 3))
    assert_follows(on_engine, lambda x, y: x * (y.compressed().sum() + y.filled(0.5) @ ~y.mask), *masked)
    labels = (np.array([*text], object) for text in ("aab", "abb"))
    assert_follows(on_engine, lambda x, names: x * np.sum(names == "a"), *labels)


def test_a_dict_is_indexed_by_data(on_engine):
    f = lambda x, keys: sum({7: x, 2: 3 * x}[key] for key in keys)
    assert_follows(on_engine, f, np.tile([7, 2, 2], 40), np.tile([7, 7, 2], 40))
    with pytest.raises((KeyError, pb.CompileError)):
        pb.gradient(on_engine(f), 1.0, np.tile([7, 2, 3], 40), wrt=0)


def test_a_case_without_a_rule_compiles_if_it_is_not_differentiated(on_engine):
    signal = pytest.importorskip("scipy.signal")
    f = lambda x, edge: x * signal.butter(2, [edge, 0.6], "band", output="sos")[0, 0]
    assert_follows(on_engine, f, 0.2, 0.3)
    with pytest.raises(pb.PullbackError):
        pb.gradient(on_engine(f), 1.0, 0.2)


def test_the_standard_librarys_tools(on_engine):
    def f(x, formula):
        @functools.cache
        def fibonacci(n):
            return x if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        queue, counts = [], dict(re.findall(r"([A-Z])(\d)", formula))
        del counts["C"]
        for count in counts.values():
            heapq.heappush(queue, (int(count) * x, types.SimpleNamespace(size=x)))
        least, item = heapq.heappop(queue)
        return least + operator.attrgetter("size")(item) + vars(item)["size"] + fibonacci(30)

    assert_follows(on_engine, f, "C2H6O1", "C1H4O2")
