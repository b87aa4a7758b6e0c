"""Compiled functions under threads, in other processes, and over many calls."""

import gc
import multiprocessing
import pickle
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.native.llvm import machine
from pullback.operators.versions import MAX_VERSIONS

POINTS = np.random.default_rng(0).uniform(-1, 1, (64, 50))


def relaxed(x):
    """It has a tape, and a call into Python during which another thread may run."""
    for _ in range(20):
        x = np.sin(np.sort(x)) + 0.1 * x
    return np.sum(x * x)


@pytest.fixture
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


def test_threads_share_a_function_from_its_first_call(frequent_switches, fallbacks):
    expected = [*map(pb.gradient(pb.differentiable(relaxed, engine="closures")), POINTS)]
    with ThreadPoolExecutor(8) as pool:
        assert_allclose([*pool.map(pb.gradient(pb.differentiable(relaxed, engine="native")), POINTS)], expected, 1e-11)
    assert not fallbacks


def test_threads_share_a_pullback(frequent_switches, fallbacks):
    expected = pb.gradient(pb.differentiable(relaxed, engine="closures"), POINTS[0])
    _, pullback = pb.value_with_pullback(pb.differentiable(relaxed, engine="native"), POINTS[0])
    with ThreadPoolExecutor(8) as pool:
        assert_allclose([*pool.map(pullback, np.arange(64.0))], np.outer(np.arange(64), expected), 1e-11)
    assert not fallbacks


IN_A_POOL = """
import multiprocessing, sys
import numpy as np, pullback as pb

@pb.differentiable(engine="native")
def cubes(x):
    return np.sum(x ** 3)

if __name__ == "__main__":
    gradient = pb.gradient(cubes)
    gradient(np.ones(20))
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print([slopes.sum() for slopes in pool.map(gradient, [np.full(20, 2.0), np.ones(30)])] == [240, 90])
"""


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_compiled_gradient_runs_in_a_pool(method, tmp_path, run_python):
    (tmp_path / "pooled.py").write_text(IN_A_POOL)
    assert run_python("pooled.py", method) == "True\n"


def test_pickled_gradient_keeps_its_engine(module_from, fallbacks):
    gradient = pb.gradient(module_from(IN_A_POOL).cubes)
    expected = gradient(POINTS[0])
    assert (copy := pickle.loads(pickle.dumps(gradient))).engine == "native"
    assert_allclose(copy(POINTS[0]), expected, rtol=0)
    assert not fallbacks


@pb.differentiable(engine="native")
def recurrence(x):
    state = 0.0
    for item in x:
        state = np.sin(state * item) + 1
    return state


def test_many_lengths_share_one_version(fallbacks):
    gradient = pb.gradient(recurrence)
    for length in range(1000, 1004):
        gradient(np.ones(length))
    versions = gradient._versions.versions
    for length in range(2, 1000):
        gradient(np.ones(length))
    assert gradient._versions.versions == versions and not fallbacks


def test_machine_code_is_freed(monkeypatch, module_from):
    engines, create = weakref.WeakSet(), machine.llvm.create_mcjit_compiler

    def noted(*args):
        engines.add(engine := create(*args))
        return engine

    monkeypatch.setattr(machine.llvm, "create_mcjit_compiler", noted)
    module = module_from(source := "def f(x, name):\n    return x * len(name)")
    for length in range(MAX_VERSIONS + 4):
        assert pb.gradient(pb.differentiable(module.f, engine="native"), 1.0, "a" * length, wrt=0) == length
    gc.collect()
    assert len(engines) == MAX_VERSIONS
    module_from(source, module)
    gc.collect()
    assert not engines


def test_a_dropped_program_frees_its_workspace_without_the_garbage_collector(natively):
    x = np.ones(1_000_000)
    scanned = lambda x: [np.sum(np.sin(np.cumsum(x)))]
    natively(scanned, x)
    gc.disable()
    tracemalloc.start()
    try:
        natively(scanned, x)
        now, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert now < x.nbytes / 8 < x.nbytes < peak


FINALIZED = """
import gc
from pullback.native.llvm import machine

class Owner:
    def __del__(self):
        print(self.function())

TEXT = '''
declare ptr @PyLong_FromLongLong(i64)
define ptr @entry(ptr %self, ptr %args, i64 %count) {
  %seven = call ptr @PyLong_FromLongLong(i64 7)
  ret ptr %seven
}'''
owner = Owner()
owner.itself, owner.function = owner, machine.builtin_function(TEXT, machine.host(), None)
del owner
gc.collect()
"""


def test_machine_code_outlives_the_finalizers_of_a_cycle_that_holds_it(run_python):
    assert run_python("-c", FINALIZED) == "7\n"


def test_file_edited_after_import_is_never_compiled_in_place_of_the_function(module_from):
    model = module_from("def warm(x):\n    return 2.0 * x\ndef cold(x):\n    return 3.0 * x\n")
    other = module_from(Path(model.__file__).read_text())
    warm = pb.gradient(pb.differentiable(model.warm, engine="native"))
    assert warm(1.0) == 2
    for module in (model, other):
        Path(module.__file__).write_text("def warm(x):\n    return 7.0 * x\ndef cold(x):\n    return 7.0 * x\n")
    assert warm(1.0) == warm(np.float32(1)) == 2
    assert {pb.gradient(other.cold, 1.0) for _ in range(1100)} == {3}  # enough for "auto" to try compiling
    with pytest.raises(pb.CompileError, match="was changed after it ran"):
        pb.gradient(pb.differentiable(other.cold, engine="native"), 1.0)


def test_one_cotangent_is_added_into_arrays_of_two_shapes():
    def f(a, b):
        return np.sum(np.sin(a[:8, :8] + b[:8, :8] + a[1:9, :8] * b[:8, 1:9]))

    a, b = np.random.default_rng(0).normal(size=(10, 8)), np.random.default_rng(1).normal(size=(8, 10))
    for found, expected in zip(pb.gradient(pb.differentiable(f, engine="native"), a, b), pb.gradient(f, a, b)):
        np.testing.assert_allclose(found, expected)
