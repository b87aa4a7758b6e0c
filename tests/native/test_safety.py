"""Native code takes odd inputs, and never takes the process down."""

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


def test_large_temporaries_are_not_on_the_stack(fallbacks):
    @native
    def long(x):
        return np.sum(np.cumsum(np.sin(x)))

    assert_array_equal(pb.gradient(long, np.zeros(3_000_000)), np.arange(3_000_000, 0, -1))
    assert not fallbacks


ENDLESS = """
import numpy as np, pullback as pb

def spins(x, limit):
    while x < limit:
        x = np.sin(x) + 1
    return x

def nests(x, limit):
    for i in range(int(limit)):
        for j in range(int(limit)):
            x = x + 1e-30 * (i ^ j)
    return x

derivative = pb.value_with_derivative(pb.differentiable({name}, engine="native"), wrt=0)
derivative(0.5, 1.0)
try:
    print("running", flush=True)
    derivative(0.5, 1e6)
except KeyboardInterrupt:
    print("stopped", derivative(0.5, 0.0)[1], flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("name", ["spins", "nests"])
def test_ctrl_c_stops_a_native_loop(name, tmp_path):
    root = str(Path(pb.__file__).parent.parent)
    setup = (
        f"import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); sys.path.insert(0, {root!r})"
    )
    (script := tmp_path / "endless.py").write_text(setup + ENDLESS.format(name=name))
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "running\n"
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=10)[0] == "stopped 1.0\n"
        finally:
            child.kill()
