"""Everyday loops compile as loops, run without falling back, and agree with closures."""

import itertools
import math
import types

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import pullback as pb
from pullback.compiler import ir
from pullback.compiler.calling.staged_call import Request, stage
from pullback.compiler.frontend.context import Decisions
from pullback.operators.versions import Versions

rng = np.random.default_rng(0)
CASES = []


def case(*args):
    def register(function):
        CASES.append(pytest.param(function, args, id=function.__name__))
        return function

    return register


@case(np.array([0.5, 1.0]))
def list_grown_by_a_while_loop(p):
    t, y, ys = 0.0, p[1], []
    while t < 30:
        y = y - 0.01 * p[0] * y
        t += 0.01
        ys.append(y)
    return np.sum(np.array(ys) ** 2) / len(ys)


@case(rng.random((20, 30)))
def product_of_ranges(a):
    s = 0
    for i, j in itertools.product(range(20), range(1, 30)):
        s += a[i, j] * a[i, j - 1]
    return s


@case(rng.random(2), pd.DataFrame({"x": rng.random(50), "y": rng.random(50)}))
def columns_of_a_table(p, df):
    return np.sum((p[0] * df["x"].values + p[1] - df.y.to_numpy()) ** 2) / len(df)


@case(np.eye(40) * 3 + 0.01 * rng.random((40, 40)))
def triangular_loops(A):
    n = len(A)
    L = np.zeros_like(A)
    for i in range(n):
        for j in range(i + 1):
            s = A[i, j] - L[i, :j] @ L[j, :j]
            L[i, j] = math.sqrt(s) if i == j else s / L[j, j]
    return np.sum(np.log(np.diag(L)))


@case(rng.random(500) + 2, rng.random(500))
def tridiagonal_solve(b, d):
    n = len(b)
    c = np.zeros(n)
    e = np.zeros(n)
    c[0] = -1 / b[0]
    e[0] = d[0] / b[0]
    for i in range(1, n):
        m = b[i] + c[i - 1]
        c[i] = -1 / m
        e[i] = (d[i] + e[i - 1]) / m
    x = np.empty(n)
    x[-1] = e[-1]
    for i in range(n - 2, -1, -1):
        x[i] = e[i] - c[i] * x[i + 1]
    return x @ x


@case(rng.random(60), rng.random(70))
def minimum_over_neighbours(a, b):
    D = np.full((len(a) + 1, len(b) + 1), np.inf)
    D[0, 0] = 0
    for i, x in enumerate(a, 1):
        for j, y in enumerate(b, 1):
            D[i, j] = (x - y) ** 2 + min(D[i - 1, j], D[i, j - 1], D[i - 1, j - 1])
    return D[-1, -1]


@case(np.array([1.0, 0.1]), np.linspace(0, 1, 30), rng.random(30))
def table_lookup_in_a_loop(p, ts, us):
    y = 0.0
    for k in range(1000):
        y += 1e-3 * (p[0] * np.interp(k * 1e-3, ts, us) - p[1] * y)
    return y


@case(rng.random(2))
def list_of_tuples(p):
    out = []
    x, v = 1.0, 0.0
    for _ in range(3000):
        x, v = x + 0.01 * v, v - 0.01 * (p[0] * x + p[1] * v)
        out.append((x, v))
    return np.sum(np.array(out) ** 2)


@case(rng.random(2))
def list_of_lists(p):
    out = []
    x, v = 1.0, 0.0
    for _ in range(3000):
        x, v = x + 0.01 * v, v - 0.01 * (p[0] * x + p[1] * v)
        out.append([x, v])
    return sum(a * b for a, b in out)


@case(rng.random((3, 3)), rng.random((300, 3)))
def logsumexp_recursion(A, B):
    a = np.log(B[0])
    for b in B[1:]:
        a = special.logsumexp(a[:, None] + np.log(A), axis=0) + np.log(b)
    return special.logsumexp(a)


@case(rng.random(4), rng.random((1000, 4)), rng.random(1000))
def last_batch_is_short(w, X, y):
    return sum(np.sum((X[i : i + 64] @ w - y[i : i + 64]) ** 2) for i in range(0, len(X), 64))


@case(rng.random(2), rng.random(200))
def density_of_each_point(p, y):
    return sum(stats.norm.logpdf(v, p[0], p[1]) for v in y)


@case(rng.random(2))
def generator_drawn_from_in_a_loop(p):
    g = np.random.default_rng(1)
    x = 0.0
    for _ in range(2000):
        x += -p[0] * x * 0.01 + p[1] * 0.1 * g.normal()
    return x * x


@case(rng.random(300))
def return_and_continue(x):
    for i in range(len(x)):
        if x[i] > 0.99:
            return x[:i].sum() * x[i]
        if x[i] < 0.1:
            continue
    return 0.0


@case(rng.random((30, 2)), rng.random((30, 2)))
def pairs_inside_time_steps(x, v):
    x, v = x.copy(), v.copy()
    for _ in range(20):
        a = np.zeros_like(x)
        for i in range(len(x)):
            for j in range(i + 1, len(x)):
                d = x[j] - x[i]
                f = d / (d @ d + 0.1) ** 1.5
                a[i] += f
                a[j] -= f
        v += 0.01 * a
        x += 0.01 * v
    return np.sum(x**2)


@case(rng.random(2))
def state_in_a_dict(p):
    s = {"a": 1.0, "b": 0.0}
    for _ in range(5000):
        flow = p[0] * s["a"] * 0.001
        s["a"] -= flow
        s["b"] += flow - p[1] * s["b"] * 0.001
    return s["b"]


def steps_of(x, count):
    for _ in range(count):
        x = np.sin(x)
        yield x


@case(0.3)
def generator_with_enumerate(x):
    total = 0.0
    for i, value in enumerate(steps_of(x, 500)):
        total += i * value
    return total


@case(rng.random(40))
def checkpointed(x):
    u = x.copy()
    for t in pb.recompute(range(3, 300, 2)):
        u[1:] += 0.01 * np.sin(u[:-1] + t) * x[1:]
    return u @ u


@pytest.fixture(params=["source", "native"])
def compiled(request):
    if request.param == "native":
        pytest.importorskip("llvmlite")
    return request.param


def instructions(derived, function, args):
    program = stage(Request(derived.compute, derived.wrt), (function, args, {}, {}), Decisions()).program
    return sum(1 for _ in ir.walk(program.body))


@pytest.mark.parametrize("function, args", CASES)
def test_loop_stays_a_loop(function, args, compiled, monkeypatch):
    expected = pb.value_with_gradient(pb.differentiable(function, engine="closures"), *args, wrt=0)
    monkeypatch.setattr(Versions, "on_closures", lambda *_: pytest.fail("fell back on closures"))
    derived = pb.value_with_gradient(pb.differentiable(function, engine=compiled), wrt=0)
    assert_allclose(pb.flatten(derived(*args))[0], pb.flatten(expected)[0], rtol=1e-9, atol=1e-12)
    assert instructions(derived, function, args) < 300


def test_changing_lengths_and_counts_stop_compiling(compiled):
    def f(x, steps):
        for _ in range(steps):
            x = x * x[0]
        return np.sum(x)

    derived = pb.gradient(pb.differentiable(f, engine=compiled), wrt=0)
    for n in range(4, 30):
        expected = np.ones(n)
        expected[0] += n * (2 ** (n + 1) - 1)
        assert_allclose(derived(np.ones(n), n + 1), expected)
    assert len(derived._versions.versions) == 3


def test_auto_compiles_after_a_fixed_amount_of_work():
    def calls_until_compiled():
        namespace = {"np": np}
        derived = pb.gradient(types.FunctionType(waves.__code__.replace(), namespace))
        return next(count for count in range(1, 5000) if derived(np.ones(5)) is None or derived._versions.versions)

    assert 1 < calls_until_compiled() == calls_until_compiled()


def waves(x):
    return np.sum(np.sin(x) * x)


def test_function_that_always_masks_runs_compiled(compiled, monkeypatch):
    derived = pb.gradient(pb.differentiable(lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0)), engine=compiled))
    derived(np.array([0.0, 1.0]))
    monkeypatch.setattr(Versions, "on_closures", lambda *_: pytest.fail("fell back on closures"))
    assert_allclose(derived(np.array([4.0, 0.0])), [0.25, 0.0])


def test_recomputed_function_keeps_only_its_arguments_and_runs_again(on_engine):
    runs = []

    def inner(x, y):
        runs.append(None)
        return np.sin(x) * y

    saving = pb.recompute(inner)
    found = pb.gradient(pb.differentiable(lambda x: saving(x, 2 * x), engine="closures"), 0.5)
    assert len(runs) == 2
    assert found == pytest.approx(2 * np.sin(0.5) + np.cos(0.5))
    assert pb.derivative(on_engine(lambda x: saving(x, 2 * x)), 0.5) == pytest.approx(found)
    assert pb.gradient(on_engine(lambda x: saving(x, 2 * x)), 0.5) == pytest.approx(found)
