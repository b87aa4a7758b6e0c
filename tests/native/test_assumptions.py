"""What machine code assumes of its host, and what happens where that does not hold."""

import ctypes
import mmap
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.native.llvm import interpreter, machine


@pytest.fixture
def another_host(monkeypatch):
    """`monkeypatch`, whose changes the host is examined under."""
    machine.host.cache_clear()
    yield monkeypatch
    machine.host.cache_clear()


def raising(error):
    def fail(*args):
        raise error

    return fail


class WithAnotherField(ctypes.Structure):
    _fields_ = [*interpreter._Array._fields_[:1], ("new", ctypes.c_void_p), *interpreter._Array._fields_[1:]]


@pytest.mark.parametrize(
    "owner, name, value, reason",
    [
        (interpreter, "_Array", WithAnotherField, "usual layout"),
        (ctypes, "sizeof", lambda kind: 4, "64-bit CPython"),
        (llvm, "check_jit_execution", raising(PermissionError()), "forbids executable memory"),
        (llvm, "address_of_symbol", lambda name: None, "the C library has no `sin`"),
    ],
)
def test_an_unsuitable_host_gets_an_error_or_another_engine(another_host, module_from, owner, name, value, reason):
    f = module_from("import math\ndef f(x):\n    return -math.cos(x) if x < 0 else math.sin(x) + x").f
    another_host.setattr(owner, name, value)
    with pytest.raises(pb.CompileError, match=f'engine="source" can: .*{reason.replace("sin", "(sin|cos)")}'):
        pb.gradient(pb.differentiable(f, engine="native"), 0.0)
    assert {pb.gradient(f, 0.0) for _ in range(1100)} == {2}  # enough for "auto" to try compiling
    assert pb.gradient(pb.differentiable(f, engine="source"), 0.0) == 2


def test_a_processor_whose_features_llvm_cannot_tell(another_host):
    another_host.setattr(llvm, "get_host_cpu_features", raising(RuntimeError()))
    assert machine.host() == (llvm.get_process_triple(), llvm.get_host_cpu_name(), "")


def test_text_that_llvm_rejects_is_an_exception():
    for text in ("nonsense", "define void @f() {\n%a = add i64 %b, 1\n%b = add i64 %a, 1\nret void\n}"):
        with pytest.raises(RuntimeError):
            machine.loaded(text, machine.host())


def fenced(array, at_the_end):
    """A copy that touches a page which may not be read."""
    pages = np.frombuffer(mmap.mmap(-1, 4 * mmap.PAGESIZE), np.uint8).reshape(4, -1)
    for page in pages[::3]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page.ctypes.data), ctypes.c_size_t(page.nbytes), 0) == 0
    room = pages[1:3].reshape(-1)
    copy = (room[-array.nbytes :] if at_the_end else room[: array.nbytes]).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def at_the_edges(x, grid, places, mask):
    """Masked tails and stencils, reversed and strided reads, gathers, and a product."""
    smooth = np.sum((x[2:] - 2 * x[1:-1] + x[:-2]) ** 3) + np.sum(np.roll(x, 3) * x[::-1]) + np.sum(x[::3] ** 2)
    plane = np.sum((grid[1:, 1:] - grid[:-1, :-1]) ** 3) + np.sum(np.sin(grid.T * x[:, None])) + np.max(grid @ x)
    return smooth + plane + np.sum(np.where(mask, x[places], 0) ** 2)


@pytest.mark.skipif(sys.platform == "win32", reason="uses mprotect")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_inactive_lanes_touch_no_memory(dtype, fallbacks):
    rng = np.random.default_rng(0)
    for n in (45, 5, 37, 38, 47, 9):  # from the third on, the length is known only at run time
        args = rng.random(n, dtype), rng.random((7, n), dtype), rng.permutation(n), rng.random(n) < 0.5
        expected = pb.gradient(pb.differentiable(at_the_edges, engine="closures"), *args, wrt=(0, 1))
        for at_the_end in (False, True):
            copies = [fenced(arg, at_the_end) for arg in args]
            found = pb.gradient(pb.differentiable(at_the_edges, engine="native"), *copies, wrt=(0, 1))
            assert_allclose(np.append(*found), np.append(*expected), rtol=0, atol=1000 * np.finfo(dtype).eps)
    assert not fallbacks
