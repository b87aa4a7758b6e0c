"""Machine code for processors and systems other than this one."""

import struct

import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.native import threads
from pullback.native.llvm import machine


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


SYSTEMS = [
    ("arm64-apple-darwin", "apple-m1", b"\xcf\xfa\xed\xfe"),
    ("aarch64-unknown-linux-gnu", "generic", b"\x7fELF"),
    ("x86_64-pc-windows-msvc-elf", "x86-64", b"\x7fELF"),  # llvmlite's JIT loads ELF objects on Windows too
]
C99 = "sin cos tan pow hypot lgamma tgamma fmod nextafter fma floor ceil trunc rint".split()
PORTABLE = {*C99, *(f"{name}f" for name in C99), "memset", "memcpy", threads.SHARE}
OF_THE_SYSTEM = {"darwin": {"sched_yield", "bzero"}, "linux": {"sched_yield"}, "windows": {"SwitchToThread", "chkstk"}}


def in_single_precision(x, places):
    """Operations that LLVM may turn into calls."""
    single = x.astype(np.float32)
    rounded = np.ceil(single) + np.trunc(single) + np.rint(single) + single % 0.3 + np.hypot(x, 2) + np.tan(x)
    return np.sum(rounded * x) + np.sum(np.sin(x[0] * np.arange(300_000)))


@pytest.mark.parametrize("triple, cpu, magic", SYSTEMS)
def test_code_assembles_for_other_systems_and_calls_only_what_they_have(monkeypatch, triple, cpu, magic):
    threads.helpers()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = machine.Target(triple, cpu, "")
    texts = [threads.runtime(target)]

    class Lowered(BaseException):
        pass

    def note(text, target, kept):
        texts.append(text)
        raise Lowered

    monkeypatch.setattr(machine, "host", lambda: target)
    monkeypatch.setattr(machine, "builtin_function", note)
    for function in (varied, in_single_precision):
        with pytest.raises(Lowered):
            pb.gradient(pb.differentiable(function, engine="native"), *POINT, wrt=0)
    objects = [machine.object_code(text, target) for text in texts]
    assert {code[:4] for code in objects} == {magic}
    needed = {name.lstrip("_") for code in objects for name in undefined_symbols(code)}
    assert {"PyErr_CheckSignals", "sin"} <= needed
    own = next(names for system, names in OF_THE_SYSTEM.items() if system in triple)
    assert {name for name in needed if not name.startswith("Py")} <= PORTABLE | own


def undefined_symbols(code):
    """Of a 64-bit ELF or Mach-O object."""
    if code.startswith(b"\x7fELF"):
        start, count = struct.unpack_from("<Q12xH", code, 40)
        sections = [struct.unpack_from("<4xI16xQQI", code, start + 64 * i) for i in range(count)]
        _, table, size, link = next(section for section in sections if section[0] == 2)
        names, symbols = sections[link][1], struct.iter_unpack("<I2xH16x", code[table : table + size])
    else:
        at = 32
        while (command := struct.unpack_from("<6I", code, at))[0] != 2:
            at += command[1]
        _, _, table, count, names, _ = command
        symbols = struct.iter_unpack("<IxB10x", code[table : table + 16 * count])
    return [code[names + at :].partition(b"\0")[0].decode() for at, section in symbols if at and not section]
