"""Native code takes odd inputs, and never takes the process down."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

X = np.sin(np.arange(60.0)).reshape(6, 10)
native = pb.differentiable(engine="native")


@native
def waves(x, weights):
    return np.sum(np.sin(x) * weights)


def read_only(x, folder):
    x = x.copy()
    x.flags.writeable = False
    return x


def misaligned(x, folder):
    return np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape)


def mapped(x, folder):
    np.save(folder / "x.npy", x)
    return np.load(folder / "x.npy", mmap_mode="r")


def field_of_records(x, folder):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", "f8")])
    records["value"] = x
    return records["value"]


LAYOUTS = {
    **{make.__name__: make for make in (read_only, misaligned, mapped, field_of_records)},
    "byte-swapped": lambda x, _: x.astype(x.dtype.newbyteorder()),
    "broadcast": lambda x, _: np.broadcast_to(x[0], x.shape),
    "reversed": lambda x, _: x[::-1, ::-1],
    "fortran": lambda x, _: np.asfortranarray(x),
    "windows": lambda x, _: np.lib.stride_tricks.sliding_window_view(x.ravel()[:15], 10),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_of_input(layout, tmp_path, fallbacks):
    pb.gradient(waves, X, X + 1)
    before = np.array(x := LAYOUTS[layout](X, tmp_path), float)
    value, (d_x, d_weights) = pb.value_with_gradient(waves, x, x)
    assert_allclose([d_x, d_weights], [np.cos(before) * before, np.sin(before)], rtol=1e-14)
    assert_allclose(value, np.sum(np.sin(before) * before), rtol=1e-14)
    assert_array_equal(x, before)
    assert not fallbacks


def test_store_into_a_read_only_input_raises_as_numpy_does():
    @native
    def clears(x):
        x[0] = 0.0
        return np.sum(x * x)

    pb.gradient(clears, X.copy())
    with pytest.raises(ValueError, match="read-only"):
        pb.gradient(clears, read_only(X, None))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("subclass", [np.asmatrix, lambda x: np.ma.masked_less(x, 0)])
def test_subclass_with_its_own_arithmetic_is_refused(subclass):
    pb.gradient(waves, X[:, :6], X[:, :6], wrt=0)
    with pytest.raises(pb.PullbackError):
        pb.gradient(waves, X[:, :6], subclass(X[:, :6]), wrt=0)


@pytest.mark.parametrize("wild", [60, -61, 2**40, -(2**63)])
@pytest.mark.parametrize("at", [0, 7, 10])
def test_index_out_of_range_raises(wild, at, fallbacks):
    @native
    def shuffled(x, reads, writes):
        y = np.zeros(60)
        y[writes] = x[reads]
        return np.sum(y * y)

    good, bad = np.arange(11), np.where(np.arange(11) == at, wild, 0)
    pb.gradient(shuffled, X.ravel(), good, good, wrt=0)
    assert not fallbacks
    for indices in [(bad, good), (good, bad)]:
        with pytest.raises(IndexError):
            pb.gradient(shuffled, X.ravel(), *indices, wrt=0)


@pytest.mark.parametrize("size, error", [(2**55, MemoryError), (2**61, ValueError), (-1, ValueError)])
def test_failed_allocation_raises_as_numpy_does(size, error, fallbacks):
    @native
    def spread(x, size):
        row = np.zeros(size)
        row[1] = x
        return np.sum(np.sin(row))

    for small in range(3, 8):
        pb.gradient(spread, 0.5, small, wrt=0)
    assert not fallbacks
    with pytest.raises(error):
        pb.gradient(spread, 0.5, size, wrt=0)
    assert_allclose(pb.gradient(spread, 0.5, 1000, wrt=0), np.cos(0.5))


def never_stored(x, n):
    return np.sum(np.sin(x * np.ones((n, n))))


def of_2_to_the_64_bytes_a_column(x, n):
    if n > 100:
        grid = np.zeros((2**61, n))
        grid[5_000_000, 1] = x
        return np.sum(grid[5_000_000])
    return x


@pytest.mark.parametrize("f", [never_stored, of_2_to_the_64_bytes_a_column])
def test_a_size_that_wraps_around_raises_as_numpy_does(f, fallbacks):
    for small in range(3, 8):
        pb.gradient(native(f), 0.5, small, wrt=0)
    assert not fallbacks
    with pytest.raises(ValueError, match="too big"):
        pb.gradient(native(f), 0.5, 2**32, wrt=0)


def test_arrays_that_do_not_fit_are_not_read_by_a_loop_that_never_runs(fallbacks):
    @native
    def repeated(x, y, turns):
        total = np.sum(x)
        for _ in range(turns):
            total = np.sin(total) + np.sum(x * y)
        return total

    for n in range(4, 8):
        pb.gradient(repeated, np.ones(n), np.ones(n + 1), 4 - n, wrt=0)
    assert_array_equal(pb.gradient(repeated, np.ones(20_000_000), np.ones(2), 0, wrt=0)[[0, -1]], 1)
    assert not fallbacks


def test_a_long_chain_of_array_operations_compiles(module_from):
    steps = "".join(f"    x = x - {step}.0\n" for step in range(1, 391))
    f = module_from(f"def f(x):\n{steps}    return (x * x).sum()").f
    assert_allclose(pb.gradient(native(f), X), 2 * (X - sum(range(391))), rtol=1e-13)


def test_large_temporaries_are_not_on_the_stack(fallbacks):
    @native
    def long(x):
        return np.sum(np.cumsum(np.sin(x)))

    assert_array_equal(pb.gradient(long, np.zeros(3_000_000)), np.arange(3_000_000, 0, -1))
    assert not fallbacks


ENDLESS = """
import resource, signal, sys, time, traceback
import numpy as np, pullback as pb

resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
GRID = np.linspace(0, 1, 300_000)

def endless_while(x, n):
    while x < n:
        x = np.sin(x) + 1
    return x

def long_loop(x, n):
    for _ in range(int(n) ** 2):
        x = np.sin(x) + 1
    return x

def up_to_zero(x, n):
    for _ in range(-(int(n) ** 2), 0):
        x = np.sin(x) + 1
    return x

def down_from_zero(x, n):
    for _ in range(0, -(int(n) ** 2), -1):
        x = np.sin(x) + 1
    return x

def nested_loops(x, n):
    for i in range(int(n)):
        for j in range(int(n) // 5):
            x = np.sin(x) + 1e-30 * (i ^ j)
    return x

def loop_over_long_arrays(x, n):
    u = np.ones(int(n) * 5)
    for _ in range(int(n)):
        u = np.sin(u * x) ** 1.5
    return x + np.sum(u)

def one_kernel(x, n):
    return np.sum(np.sin(x * GRID[:, None] * GRID)) if n > 2 else x

def one_kernel_with_few_rows(x, n):
    return np.sum(np.sin(x * GRID[:9, None, None] * GRID[:, None] * GRID)) if n > 2 else x

def one_kernel_of_run_time_size(x, n):
    return np.sum(np.sin(np.broadcast_to(x, (int(n) ** 2,))))

def one_gather(x, n):
    places = np.arange(int(n))
    return np.sum(np.sin((x * GRID)[(places[:, None] + places) % 1000]))

def started(function):
    derivative = pb.derivative(pb.differentiable(function, engine="native"), wrt=0)
    return derivative, derivative(0.5, 1.0)
"""

# The signal comes after a fixed time on the processor, and the delay is measured there, so load changes neither.
TIMED = """
signal.signal(signal.SIGPROF, signal.default_int_handler)
derivative, before = started(globals()[sys.argv[1]])
start = time.process_time()
signal.setitimer(signal.ITIMER_PROF, 0.1)
try:
    derivative(0.5, 1e6)
except KeyboardInterrupt as stop:
    print(time.process_time() - start - 0.1, traceback.extract_tb(stop.__traceback__)[-1].filename == "<native call>")
assert derivative(0.5, 1.0) == before
"""

FROM_THE_KEYBOARD = """
signal.signal(signal.SIGINT, signal.default_int_handler)
derivative, _ = started(endless_while)
try:
    print("running", flush=True)
    derivative(0.5, 1e6)
except KeyboardInterrupt:
    print("stopped")
"""

IN_ANOTHER_THREAD = """
import threading
signal.signal(signal.SIGPROF, signal.default_int_handler)
derivative, _ = started(globals()[sys.argv[1]])
start = time.process_time()
try:
    signal.setitimer(signal.ITIMER_PROF, 0.1)
    threading.Thread(target=derivative, args=(0.5, 1e6), daemon=True).start()
    while True:
        time.sleep(0.01)
except KeyboardInterrupt:
    print(time.process_time() - start - 0.1)
"""

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")


@needs_signals
@pytest.mark.parametrize("name", re.findall(r"def (\w+)\(x, n\)", ENDLESS))
def test_a_signal_stops_machine_code_within_a_second(name, tmp_path, run_python, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # or the time of the other threads would count too
    (tmp_path / "endless.py").write_text(ENDLESS + TIMED)
    delay, was_in_machine_code = run_python("endless.py", name).split()
    assert float(delay) < 1 and was_in_machine_code == "True"


@needs_signals
@pytest.mark.parametrize("name", ["endless_while", "one_kernel"])
def test_machine_code_in_another_thread_lets_the_main_one_take_a_signal(name, tmp_path, run_python, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (tmp_path / "endless.py").write_text(ENDLESS + IN_ANOTHER_THREAD)
    assert float(run_python("endless.py", name)) < 1


@needs_signals
def test_ctrl_c_is_such_a_signal(tmp_path):
    (script := tmp_path / "endless.py").write_text(ENDLESS + FROM_THE_KEYBOARD)
    variables = {**os.environ, "PYTHONPATH": str(Path(pb.__file__).parent.parent)}
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True, env=variables) as child:
        assert child.stdout.readline() == "running\n"
        time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        assert child.communicate()[0] == "stopped\n"


@pytest.mark.parametrize("rows, columns", [(3, 2_000_003), (2_000_003, 3), (1999, 2503)])
def test_a_kernel_that_pauses_for_signals_misses_no_element(rows, columns, fallbacks):
    @native
    def gathered(x, rows, columns):
        return np.sum(x[(np.arange(rows)[:, None] + 3 * np.arange(columns)) % 7])

    for small in range(20, 24):  # which makes the extents run-time ones
        pb.value_with_gradient(gathered, np.ones(7), small, small + 5, wrt=0)
    counts = np.bincount((np.arange(rows)[:, None] + 3 * np.arange(columns)).ravel() % 7)
    value, slopes = pb.value_with_gradient(gathered, np.arange(7.0), rows, columns, wrt=0)
    assert (value, slopes.tolist()) == (counts @ np.arange(7), counts.tolist())
    assert not fallbacks
