"""Large kernels on several threads."""

import os
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from pullback.native import pacing, threads


@pytest.fixture
def use_threads(monkeypatch):
    def use(count):
        threads.helpers().stop()
        monkeypatch.setattr(threads, "allowed_threads", lambda: count)

    yield use
    threads.helpers().stop()


def helper_count():
    return sum(thread.name.startswith("pullback-") for thread in threading.enumerate())


def every_kind_of_kernel(a, v):
    """Whole, row and column reductions, an extreme, a stencil and a product."""
    b = np.tanh(a * v)
    b[1:-1, 1:-1] += 0.1 * (a[2:, 1:-1] - a[1:-1, :-2])
    return np.sum(np.sin(b.sum(axis=0))) + np.sum(b.max(axis=1) ** 2) + np.sum(np.cos(b @ v)) + np.sum(b**2) + b.min()


def point(rows, columns):
    rng = np.random.default_rng(rows)
    return rng.normal(size=(rows, columns)), rng.normal(size=columns) / 10


def assert_agrees_with_closures(found, f, *args):
    for ours, expected in zip(found, pb.gradient(pb.differentiable(f, engine="closures"), *args)):
        assert_allclose(ours, expected, rtol=0, atol=1e-10 * np.abs(expected).max())


@pytest.mark.parametrize("shape", [(403, 301), (3, 40_001), (30_011, 5)])
def test_results_do_not_depend_on_the_number_of_threads(use_threads, fallbacks, shape):
    f = lambda a, v: every_kind_of_kernel(a, v)
    f.__code__ = f.__code__.replace()  # so that each shape gets code of its own
    gradient, results = pb.gradient(pb.differentiable(f, engine="native")), []
    for count in (1, 2, 5):
        use_threads(count)
        results += [np.concatenate([*map(np.ravel, gradient(*point(*shape)))]) for _ in range(5)]
        assert helper_count() == count - 1
    for result in results:
        assert_array_equal(result, results[0])
    assert_agrees_with_closures(gradient(*point(*shape)), f, *point(*shape))
    assert not fallbacks


def test_lengths_known_only_at_run_time_are_divided_too(use_threads, fallbacks):
    f = lambda a, v: every_kind_of_kernel(a, v)
    use_threads(3)
    for shape in [(4, 5), (5, 6), (6, 7), (3, 3), (500, 333), (3, 50_000), (50_001, 3)]:
        assert_agrees_with_closures(
            pb.gradient(pb.differentiable(f, engine="native"), *point(*shape)), f, *point(*shape)
        )
    assert helper_count() == 2 and not fallbacks


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_fork_stops_the_helpers_and_both_sides_start_them_again(use_threads):
    use_threads(2)
    gradient, x = pb.gradient(pb.differentiable(lambda x: np.sum(np.sin(x)), engine="native")), np.arange(2e5)
    is_well = lambda: np.allclose(gradient(x), np.cos(x)) and helper_count() == 1
    assert is_well()
    if not (child := os.fork()):
        os._exit(not is_well())
    assert helper_count() == 0
    assert is_well() and os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_child_inherits_no_kernel_that_another_thread_was_running(monkeypatch):
    monkeypatch.setattr(busy := threads.helpers()._busy, "value", 1)
    if not (child := os.fork()):
        os._exit(busy.value)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("name", threads.LIMIT_VARIABLES)
def test_thread_limits_are_obeyed(monkeypatch, name):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(8), raising=False)
    for other in threads.LIMIT_VARIABLES:
        monkeypatch.setenv(other, "")
    assert threads.allowed_threads() == 8
    monkeypatch.setenv(name, "3")
    assert threads.allowed_threads() == 3


def test_a_system_that_allows_no_more_threads_leaves_the_work_to_the_caller(use_threads, monkeypatch, fallbacks):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    use_threads(3)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    x = np.arange(2e5)
    assert_allclose(pb.gradient(pb.differentiable(lambda x: np.sum(np.cos(x)), engine="native"), x), -np.sin(x))
    assert not fallbacks


@pytest.mark.parametrize("helped, alone", [(1e-4, 2e-4), (2e-4, 1e-4), (1.0, 0.5)])
def test_nearly_all_calls_go_the_faster_way_unless_they_are_long(monkeypatch, helped, alone):
    clock, helpers = [0.0], threads.helpers()
    monkeypatch.setattr(pacing, "perf_counter", lambda: clock[0])

    def run():
        clock[0] += alone if helpers.stand_by.value else helped

    paced = pacing.Paced(run, helpers)
    for _ in range(10_000):
        paced()
    assert clock[0] == pytest.approx(10_000 * (helped if helped > pacing.LONGEST_TRIED else min(helped, alone)), 0.02)
    assert not helpers.stand_by.value
