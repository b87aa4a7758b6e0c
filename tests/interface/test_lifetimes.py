"""Values that outlive a differentiation, differentiations side by side, and what a tape may cost."""

import collections
import concurrent.futures
import copy
import gc
import json
import math
import statistics
import sys
import threading
import time
import tracemalloc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.closures.shadows import SHADOWS
from pullback.rules.op import current_trace


def test_outlived_values_behave_as_plain_ones(on_engine):
    kept = []

    def f(x):
        kept.append(x * x)
        kept.append(np.sum(x))
        return np.sum(x * x)

    pb.gradient(on_engine(f), np.array([1.0, 2.0]))
    squares, total = kept
    assert type(squares + 1) is np.ndarray and type(np.sin(total)) is np.float64
    assert (math.sqrt(total + 1), float(squares[1]), np.array(kept[1:]).tolist()) == (2.0, 4.0, [3.0])
    assert squares.tobytes() == np.array([1.0, 4.0]).tobytes()
    squares[0] += 1
    np.multiply(squares, 2, out=squares)
    assert copy.deepcopy(squares).tolist() == [4.0, 8.0]
    assert pb.gradient(lambda v: v * v, total) == 6.0


def test_outlived_value_may_steer_a_later_call():
    history = []

    def f(x):
        loss = x * x
        improved = not history or loss < min(history) - 0.01 * history[0]
        history.append(loss)
        return loss if improved else 2 * loss

    assert [pb.gradient(f, x) for x in (3.0, 2.0, 5.0)] == [6.0, 4.0, 20.0]


def remembered_in_a_list(memo, compute):
    if not memo["list"]:
        memo["list"].append(compute())
    return memo["list"][0]


def remembered_in_a_dict(memo, compute):
    if "value" not in memo:
        memo["value"] = compute()
    return memo["value"]


def remembered_in_a_new_array(memo, compute):
    if "value" not in memo:
        memo["value"] = np.zeros(2)
        memo["value"][0] = compute()
    return memo["value"][0]


@pytest.mark.parametrize("use", [lambda v: v, lambda v: 2 * math.sin(v), lambda v: np.array([v, 1.0]).sum()])
@pytest.mark.parametrize("remembered", [remembered_in_a_list, remembered_in_a_dict, remembered_in_a_new_array])
@pytest.mark.parametrize("operator", [pb.gradient, pb.derivative])
def test_memo_of_the_last_call_is_an_error_not_a_zero(operator, remembered, use):
    memo = {"list": []}

    def f(x):
        return use(remembered(memo, lambda: x * x))

    assert operator(f, 3.0) != 0
    with pytest.raises(pb.NotDifferentiableError, match="earlier differentiation"):
        operator(f, 3.0)


def test_work_array_kept_from_the_last_call_is_usable():
    kept = {}

    def f(x):
        if not kept:
            kept["work"] = np.zeros(2)
        kept["work"][:] = x * x
        return np.sum(kept["work"])

    for x in np.array([[1.0, 2.0], [3.0, 4.0]]):
        assert_allclose(pb.gradient(f, x), 2 * x)
        assert f(x + 1) == np.sum((x + 1) ** 2)


def test_buffer_gets_its_values_when_the_function_raises():
    buffer = np.zeros(2)

    def f(x):
        buffer[0] = x
        raise RuntimeError

    with pytest.raises(RuntimeError):
        pb.gradient(f, 3.0)
    assert buffer.tolist() == [3.0, 0.0]


@pytest.mark.parametrize("operator", [pb.gradient, pb.hessian, pb.jacobian])
def test_an_exception_leaves_what_a_plain_call_would(on_engine, operator):
    buffer, history = np.zeros(2), []

    def f(x):
        buffer[:] = x * x
        x[0] += 1
        history.append("called")
        math.log(x[1])
        return np.sum(buffer)

    expected = operator(on_engine(f), np.array([1.0, 2.0]))
    with pytest.raises(ValueError):
        operator(on_engine(f), x := np.array([3.0, -4.0]))
    assert (x.tolist(), buffer.tolist(), history) == ([4, -4], [9, 16], ["called"] * 2)
    assert current_trace.get() is None and not SHADOWS
    assert_allclose(operator(on_engine(f), np.array([1.0, 2.0])), expected, rtol=0)


def test_ctrl_c_leaves_no_marker_in_a_buffer():
    buffer = np.zeros(2)

    def f(x):
        buffer[0] = x * x
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pb.derivative(f, 3.0, order=2)
    assert buffer.tolist() == [9, 0] and current_trace.get() is None and not SHADOWS


@pytest.mark.parametrize("step", ["lift", "marked"])
def test_ctrl_c_while_a_buffer_gets_its_values_leaves_no_marker(step, monkeypatch):
    buffer = np.zeros(2)

    def interrupted(*args):
        monkeypatch.undo()
        raise KeyboardInterrupt

    def f(x):
        buffer[0] = x * x
        monkeypatch.setattr(f"pullback.closures.shadows.{step}", interrupted)
        return x

    with pytest.raises(KeyboardInterrupt):
        pb.gradient(f, 3.0)
    assert buffer.tolist() == [9, 0] and not SHADOWS


def test_ctrl_c_while_rules_load_loses_none(run_python):
    script = """if True:
        import sys, numpy as np, pullback as pb

        class Interrupts:
            def find_spec(self, name, *rest):
                if name == "pullback.rules.numpy_.solving":
                    sys.meta_path.remove(self)
                    raise KeyboardInterrupt

        sys.meta_path.insert(0, Interrupts())
        for _ in range(2):
            try:
                print(pb.gradient(lambda a: np.linalg.solve(a, np.ones(1))[0], np.eye(1)))
            except KeyboardInterrupt:
                print("stopped")
    """
    assert run_python("-c", script).split() == ["stopped", "[[-1.]]"]


def test_threads_share_a_pullback(on_engine):
    def f(x):
        for i in range(1, 20):
            x[i] += x[i - 1]
        return x

    _, pullback = pb.value_with_pullback(on_engine(f), np.ones(20))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert_allclose([*pool.map(pullback, np.tile(np.eye(20), (10, 1)))], np.tile(np.tri(20), (10, 1)))


def test_threads_share_a_function_while_it_changes_engine():
    gradient = pb.gradient(lambda x: x * math.sin(x))
    x = np.linspace(0, 1, 3000)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert_allclose([*pool.map(gradient, x)], np.sin(x) + x * np.cos(x))
    assert gradient._versions.versions


def test_differentiations_in_threads_do_not_meet(on_engine):
    @on_engine
    def f(x):
        y = np.linspace(1, 1, 4)
        for i in range(1, 4):
            y[i] = y[i - 1] * math.fabs(x)
        return y[-1]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert_allclose([*pool.map(pb.gradient(f), np.arange(200.0))], 3 * np.arange(200.0) ** 2)


def test_other_threads_see_plain_numpy_meanwhile():
    seen = []
    bystander = threading.Thread(target=lambda: seen.append(type(np.zeros(2))))

    def f(x):
        bystander.start()
        bystander.join()
        return x

    pb.gradient(f, 1.0)
    assert seen == [np.ndarray]


def test_long_chain_needs_no_recursion(on_engine):
    def f(x):
        for _ in range(20_000):
            x = x * 1.0001
        return x

    assert pb.gradient(on_engine(f), 1.0) == pytest.approx(1.0001**20_000)


def test_function_and_its_data_are_not_kept_alive():
    def differentiate():
        data = np.ones(100)
        f = lambda x: np.sum(x * data)
        pb.gradient(f, 1.0)
        return weakref.ref(f), weakref.ref(data)

    references = differentiate()
    gc.collect()
    assert [reference() for reference in references] == [None, None]


SIZE, STEPS = 200_000, 60
OUTSIDE = np.zeros(SIZE)


def recurrence(x, u):
    for i in range(1, STEPS):
        u[i] = 0.5 * u[i - 1] + x[i]
    return u[STEPS - 1]


def slices(x, u):
    for i in range(1, STEPS):
        u[i : i + 2] += u[i - 1 : i + 1] * x[i]
    return u[STEPS - 1]


def index_arrays(x, u):
    for i in range(1, STEPS):
        u[[i, i + 1]] = x[[i, 0]] * u[[i - 1, 0]]
    return u[STEPS - 1]


def through_views(x, u):
    grid = u.reshape(2, -1).T
    for i in range(1, STEPS):
        grid[i][1] = grid[i - 1, 1] + x[i]
    return grid[STEPS - 1, 1]


def fresh_views(x, u):
    for i in range(1, STEPS):
        u[1:][i] = u[:-1][i] + x[i]
    return u[STEPS - 1]


def bytes_allocated(run):
    """A lower bound on all the memory that `run` allocates: the sum, over its calls, of each rise in use."""
    total = last = 0

    def sample(*_):
        nonlocal total, last
        now, peak = tracemalloc.get_traced_memory()
        tracemalloc.reset_peak()
        total, last = total + peak - last, now

    tracemalloc.start()
    sys.setprofile(sample)
    try:
        run()
    finally:
        sys.setprofile(None)
        tracemalloc.stop()
    return total


@pytest.mark.parametrize("allocate", [lambda: np.ones(SIZE), lambda: OUTSIDE], ids=["inside", "outside"])
@pytest.mark.parametrize("loop", [recurrence, slices, index_arrays, through_views, fresh_views])
@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_stores_and_reads_cost_the_elements_touched(mode, loop, allocate):
    f, x = pb.differentiable(lambda x: loop(x, allocate()), engine="closures"), np.full(SIZE, 0.5)

    def run():
        if mode == "reverse":
            return pb.gradient(f, x)
        return pb.value_with_differential(f, x)[1](x)

    run()
    assert bytes_allocated(run) < STEPS / 2 * x.nbytes  # one copy in each step would be twice this


def test_constant_used_in_every_turn_is_held_once():
    matrix = np.eye(400)

    def f(x):
        for _ in range(STEPS):
            x = matrix @ x + matrix.T @ x / 2
        return x

    pb.value_with_pullback(f, np.ones(400))
    tracemalloc.start()
    try:
        _, pull = pb.value_with_pullback(pb.differentiable(f, engine="closures"), np.ones(400))
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 4 * matrix.nbytes
    assert_allclose(pull(np.ones(400)), 1.5**STEPS)


def test_a_refused_compilation_does_not_keep_the_arguments():
    slope, x = pb.gradient(pb.differentiable(lambda x: np.sum(x) * time.time(), engine="source")), np.ones(3)
    with pytest.raises(pb.CompileError):
        slope(x)
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_a_kept_array_can_be_saved(tmp_path):
    kept = []
    pb.gradient(lambda x: kept.append(2 * x) or np.sum(x), np.ones(2))
    np.save(tmp_path / "kept.npy", kept[0])
    assert np.load(tmp_path / "kept.npy").tolist() == [2, 2]


def test_kept_arrays_in_a_deque_reach_a_function_without_a_rule():
    kept = collections.deque()
    pb.gradient(lambda x: kept.extend([2 * x, -x]) or np.sum(x), np.array([1.0, 2.0]))
    assert np.lexsort(kept).tolist() == [1, 0]


def test_shuffling_a_kept_array_loses_no_row(run_python):
    script = """
import numpy as np, pullback as pb
kept = []
pb.gradient(lambda x: kept.append(2 * x) or np.sum(x), np.arange(40.0).reshape(20, 2))
try:
    np.random.default_rng(0).shuffle(kept[0])
except UserWarning:
    print(len(np.unique(np.array(kept[0]))))
"""
    assert run_python("-c", script).split() == ["40"]  # apart, because pytest sets warning filters of its own


@pytest.mark.parametrize("make", [list, collections.deque, lambda: collections.deque(maxlen=2)])
def test_kept_losses_are_floats_to_the_standard_library(make):
    losses, records = make(), []

    def f(x):
        losses.append(x * x)
        records.append({"stats": {"terms": {"a": [x * x]}}})
        return x

    for x in (1.0, 2.0, 3.0):
        pb.gradient(f, x)
    assert statistics.mean([*losses][-2:]) == 6.5
    assert json.dumps([[*losses][-1], records[-1]]) == '[9.0, {"stats": {"terms": {"a": [9.0]}}}]'
