"""Machine code for processors and systems other than this one."""

import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.native import machine


def varied(x, places):
    """Masked tails, a stencil, a gather, a scatter, a tape, a product, C library calls and a call into Python."""
    u = np.outer(np.sin(x), np.exp(x[::-1]))
    for _ in range(5):
        u[1:-1, 1:-1] += 0.1 * np.tanh(u[2:, 1:-1] - u[1:-1, :-2])
    kept = np.floor(x[places] * 3) % 2 + np.log1p(x[places] ** 2)
    return np.sum(np.arctan(u @ x)) + np.max(kept) + np.sum(np.sort(x)[::2]) + np.sum(x[x > 0] ** 1.5)


POINT = np.cos(np.arange(19.0)), np.array([3, -1, 3, 0, 7, 18, 2])


@pytest.mark.parametrize("cpu, needs", [("x86-64", "+sse2"), ("haswell", "+avx2")])
def test_older_processors_give_the_same_gradient(monkeypatch, fallbacks, cpu, needs):
    if needs not in (host := machine.host()).features:
        pytest.skip(f"this processor cannot run code for {cpu}")
    monkeypatch.setattr(machine, "host", lambda: machine.Target(host.triple, cpu, ""))
    f = lambda *args: varied(*args)
    f.__code__ = f.__code__.replace()  # versions are filed by code, and this one needs its own
    found, expected = (pb.gradient(pb.differentiable(f, engine=e), *POINT, wrt=0) for e in ("native", "closures"))
    assert_allclose(found, expected, rtol=1e-11)
    assert not fallbacks


@pytest.mark.parametrize(
    "triple, cpu, magic",
    [
        ("arm64-apple-darwin", "apple-m1", b"\xcf\xfa\xed\xfe"),
        ("aarch64-unknown-linux-gnu", "generic", b"\x7fELF"),
        ("x86_64-pc-windows-msvc", "x86-64", b"\x7fELF"),  # llvmlite's JIT loads ELF objects on Windows too
    ],
)
def test_code_assembles_for_other_systems(monkeypatch, triple, cpu, magic):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    objects = []

    class Assembled(BaseException):
        pass

    def assemble(text, target, kept):
        module, target_machine = machine.optimised(text, target)
        objects.append(target_machine.emit_object(module))
        raise Assembled

    monkeypatch.setattr(machine, "host", lambda: machine.Target(triple, cpu, ""))
    monkeypatch.setattr(machine, "builtin_function", assemble)
    with pytest.raises(Assembled):
        pb.gradient(pb.differentiable(varied, engine="native"), *POINT, wrt=0)
    assert objects[0][:4] == magic or ("windows" in triple and objects[0][:2] == b"\x64\x86")
