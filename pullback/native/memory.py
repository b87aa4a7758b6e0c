"""Where arrays live: on the stack if tiny, at fixed places in a workspace, or in growable slots of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .llvm.code import BIT, Code, DType, Int, element_type

NO_MEMORY = "there is not enough memory"
KEPT_BYTES = 1 << 28  # a slot that grew beyond this is freed after the call
MOST_BYTES = 1 << 56  # of one array; no machine has more, and a sum of such sizes does not overflow
ALIGNMENT = 64

# A slot is two words: a pointer and a capacity. On failure it is left as it was, and the result is null.
GROW = """
define internal ptr @grow(ptr %slot, i64 %needed) noinline cold {
  %old = load ptr, ptr %slot
  %half = lshr i64 %needed, 1
  %larger = add i64 %needed, %half
  %size = add i64 %larger, 256
  %new = call ptr @PyMem_RawRealloc(ptr %old, i64 %size)
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %done, label %keep
keep:
  store ptr %new, ptr %slot
  %capacity = getelementptr i64, ptr %slot, i64 1
  store i64 %size, ptr %capacity
  br label %done
done:
  ret ptr %new
}
declare ptr @PyMem_RawRealloc(ptr, i64)
"""


class Memory(NamedTuple):
    pointer: str
    dtype: DType
    strides: tuple[Int, ...]  # in elements
    is_constant: bool = False  # nothing writes it during the call
    is_local: bool = False  # on the stack, and in registers if every access has a constant position

    @property
    def element(self) -> str:
        return "i8" if self.dtype == BIT else element_type(self.dtype)


def dense(code: Code, pointer: str, dtype: DType, extents: Sequence[Int], is_constant: bool = False) -> Memory:
    strides: list[Int] = [1]
    for extent in extents[:0:-1]:
        strides.insert(0, code.mul(strides[0], extent))
    return Memory(pointer, dtype, tuple(strides[: len(extents)]), is_constant)


def bytes_of(code: Code, dtype: DType, extents: Sequence[Int]) -> Int:
    """The size, rounded up to whole words. One that is absurd is a fault."""
    size: Int = dtype.itemsize
    for extent in sorted(extents, key=lambda n: type(n) is str):
        if type(extent) is str:
            pair = code.call("{i64, i1}", "llvm.smul.with.overflow.i64", f"i64 {size}", f"i64 {extent}")
            code.fail_if(code.test(f"extractvalue {{i64, i1}} {pair}, 1"), (NO_MEMORY, None))
        size = code.mul(size, extent)
        if type(size) is int:
            size = min(size, 2 * MOST_BYTES)  # LLVM would wrap a literal around
    if type(size) is str or int(size) > MOST_BYTES:
        code.fail_if(code.test(f"icmp ugt i64 {size}, {MOST_BYTES}"), (NO_MEMORY, None))
    if dtype.itemsize == 8:
        return size
    return -(-size // 8) * 8 if type(size) is int else code.let(f"and i64 {code.add(size, 7)}, -8")


def padded_length(count: int, dtype: DType) -> int:
    """For rows that begin cache lines, an odd number of lines apart so that they use every cache set."""
    line = ALIGNMENT // dtype.itemsize
    return (count // line + 1 | 1) * line


def aligned_empty(shape: Any, dtype: Any = float) -> Any:
    """An array that begins a cache line, so that no vector straddles two."""
    raw = np.empty((shape if type(shape) is int else math.prod(shape)) * np.dtype(dtype).itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % ALIGNMENT)


class Workspace:
    """The layout of the memory that one running call has to itself. It is reused from call to call."""

    def __init__(self, code: Code, pointer: str) -> None:
        self.code, self.pointer = code, pointer
        self.size = 0
        self.free: list[tuple[int, int]] = []
        self.slots: list[int] = []

    def take(self, size: int, is_reusable: bool = True) -> tuple[int, int]:
        size = -(-max(size, 1) // ALIGNMENT) * ALIGNMENT
        fitting = [piece for piece in self.free if size <= piece[1] <= 2 * size] if is_reusable else []
        if fitting:
            self.free.remove(fitting[-1])
            return fitting[-1]
        self.size += size + ALIGNMENT * (size % 4096 == 0)  # so that like places in two arrays use different cache sets
        return self.size - size, size

    def at(self, offset: int) -> str:
        return self.code.offset(self.pointer, offset)

    def slot(self) -> int:
        self.code.module.parts.setdefault("grow", GROW)
        self.slots.append(self.take(16, is_reusable=False)[0])
        return self.slots[-1]

    def ensure(self, slot: int, size: Int) -> str:
        """The slot's memory, grown if need be, with its contents kept."""
        code = self.code
        with code.when(code.test(f"icmp uge i64 {size}, {code.load('i64', self.at(slot + 8))}"), is_rare=True):
            grown = code.call("ptr", "grow", f"ptr {self.at(slot)}", f"i64 {size}")
            code.fail_if(code.test(f"icmp eq ptr {grown}, null"), (NO_MEMORY, None))
        return code.load("ptr", self.at(slot))

    def release_large_slots(self) -> None:
        code = self.code
        for slot in self.slots:
            is_large = code.test(f"icmp ugt i64 {code.load('i64', self.at(slot + 8))}, {KEPT_BYTES}")
            with code.when(is_large, is_rare=True):
                code.call("void", "PyMem_RawFree", f"ptr {code.load('ptr', self.at(slot))}")
                code.do(f"store <2 x i64> zeroinitializer, ptr {self.at(slot)}, align 8")
