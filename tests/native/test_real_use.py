"""Compiled functions under threads, in other processes, and over many calls."""

import gc
import multiprocessing
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from memory_use import growth_over
from numpy.testing import assert_allclose

import pullback as pb
from pullback.native import machine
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


def test_memory_is_flat_over_many_calls(fallbacks):
    (gradient := pb.value_with_gradient(recurrence))(POINTS[0])
    assert growth_over(lambda _: gradient(POINTS[0]), 100_000) < 10_000
    assert not fallbacks


def test_many_lengths_share_one_version(fallbacks):
    gradient = pb.gradient(recurrence)
    for length in range(1000, 1004):
        gradient(np.ones(length))
    versions = gradient._versions.versions
    assert growth_over(lambda turn: gradient(np.ones(turn + 2)), 1000) < 100_000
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


MANY_FUNCTIONS = """
import gc, importlib, pathlib, sys
import pullback as pb

def resident():
    gc.collect()
    return int(pathlib.Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])

sys.dont_write_bytecode, sizes = True, []
for scale in range(100):
    pathlib.Path("model.py").write_text(f"def f(x): return {scale}.0 * x * x" + " " * scale)
    importlib.invalidate_caches()
    model = importlib.reload(importlib.import_module("model"))
    assert pb.gradient(pb.differentiable(model.f, engine="native"), 0.5) == scale
    sizes.append(resident())
print((sizes[-1] - sizes[49]) / 50)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_compiling_leaves_nothing_behind_in_llvm(run_python):
    """Python's own accounting cannot see that memory."""
    kilobytes_for_each_function = float(run_python("-c", MANY_FUNCTIONS))
    assert kilobytes_for_each_function < 20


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
