"""Vectors of floats with Python's operators, so that the algorithms read as formulas. Each operator emits LLVM."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..llvm.code import F64, WIDE, Code, DType, Value, constant

LONGEST_CHAIN = 6  # of dependent multiply-adds in a polynomial


class Mask:
    def __init__(self, code: Code, value: Value) -> None:
        self.code, self.value = code, value

    def __and__(self, other: Mask) -> Mask:
        return Mask(self.code, self.code.binary("and", self.value, other.value))

    def __or__(self, other: Mask) -> Mask:
        return Mask(self.code, self.code.binary("or", self.value, other.value))

    def __invert__(self) -> Mask:
        return Mask(self.code, self.code.binary("xor", self.value, True))


def _arithmetic(instruction: str, is_reflected: bool = False) -> Callable[[Real, Real | float], Real]:
    def method(self: Real, other: Real | float) -> Real:
        a, b = (self.like(other), self) if is_reflected else (self, self.like(other))
        return Real(self.code, self.code.binary(instruction, a.value, b.value))

    return method


def _comparison(predicate: str) -> Callable[[Real, Real | float], Mask]:
    return lambda self, other: Mask(
        self.code, self.code.binary(f"fcmp {predicate}", self.value, self.like(other).value)
    )


class Real:
    def __init__(self, code: Code, value: Value) -> None:
        self.code, self.value = code, value
        self.format: np.finfo[Any] = np.finfo(value.dtype)

    __add__, __sub__, __mul__ = _arithmetic("fadd"), _arithmetic("fsub"), _arithmetic("fmul")
    __truediv__, __rtruediv__, __rsub__ = _arithmetic("fdiv"), _arithmetic("fdiv", True), _arithmetic("fsub", True)
    __lt__, __le__, __gt__, __ge__ = _comparison("olt"), _comparison("ole"), _comparison("ogt"), _comparison("oge")
    equals = _comparison("oeq")

    def like(self, other: Real | float) -> Real:
        """`other`, with this precision and width."""
        return (
            other if isinstance(other, Real) else Real(self.code, constant(other, self.value.dtype, self.value.lanes))
        )

    def intrinsic(self, name: str, *others: Real | float) -> Real:
        return Real(self.code, self.code.intrinsic(name, self.value, *(self.like(other).value for other in others)))

    def __neg__(self) -> Real:
        return Real(self.code, self.code.like(self.value, f"fneg {self.value}"))

    def __abs__(self) -> Real:
        return self.intrinsic("fabs")

    def sqrt(self) -> Real:
        return self.intrinsic("sqrt")

    def with_sign_of(self, other: Real) -> Real:
        return self.intrinsic("copysign", other)

    def times_plus(self, factor: Real | float, term: Real | float) -> Real:
        return self.intrinsic("fmuladd", factor, term)

    def exact_times_plus(self, factor: Real, term: Real) -> Real:
        """With one rounding, even on a machine that must emulate that."""
        return self.intrinsic("fma", factor, term)

    def unless(self, condition: Mask, instead: Real | float) -> Real:
        return Real(self.code, self.code.select(condition.value, self.like(instead).value, self.value))

    def unless_any(self, condition: Mask, instead: Callable[[], Real], is_rare: bool = True) -> Real:
        """Like `unless`, but the alternative runs only if some lane takes it."""
        code, value = self.code, self.value
        code.do(f"store {value}, ptr {(held := code.alloca(value.type))}")
        with code.when(code.any_of(condition.value), is_rare):
            code.do(f"store {self.unless(condition, instead()).value}, ptr {held}")
        return Real(code, value._replace(text=code.load(value.type, held)))

    def unless_unusual(self, condition: Mask, name: str, *args: Real) -> Real:
        """The C library answers for the rare lanes that the quick algorithm does not cover."""

        def by_library() -> Real:
            return Real(self.code, by_lane(self.code, name, *(arg.to(F64).value for arg in args))).to(self.value.dtype)

        return self.unless_any(condition, by_library)

    def at_least(self, low: float) -> Real:
        return self.unless(self < low, low)

    def at_most(self, high: float) -> Real:
        return self.unless(self > high, high)

    def to(self, dtype: DType) -> Real:
        if dtype == self.value.dtype:
            return self
        return Real(self.code, self.code.recast("fpext" if dtype == F64 else "fptrunc", self.value, dtype))

    def bits(self) -> Value:
        return self.code.recast("bitcast", self.value, np.dtype(f"i{self.value.dtype.itemsize}"))

    def from_bits(self, bits: Value) -> Real:
        return Real(self.code, self.code.recast("bitcast", bits, self.value.dtype))

    def bits_of(self, number: float) -> int:
        return int(np.array(number, self.value.dtype).view(f"i{self.value.dtype.itemsize}"))

    def leading(self, digits: int) -> Real:
        """Cut to this many binary digits, so that products are exact."""
        return self.from_bits(self.code.binary("and", self.bits(), -1 << (self.format.nmant + 1 - digits)))

    @property
    def rounder(self) -> float:
        """Adding this leaves the nearest integer in the low bits."""
        return float(1.5 * 2**self.format.nmant)

    def nearest_multiple(self, unit: float) -> tuple[Value, Real]:
        """The integer nearest to `self / unit`, as an integer and as a float."""
        shifted = self.times_plus(1 / unit, self.rounder)
        return self.code.binary("sub", shifted.bits(), self.bits_of(self.rounder)), shifted - self.rounder

    def power_of_two(self, k: Value, offset: int = 0) -> Real:
        """`2**(k + offset)`, which must be a normal number."""
        biased = self.code.binary("add", k, self.format.maxexp - 1 + offset)
        return self.from_bits(self.code.binary("shl", biased, self.format.nmant))

    def pick(self, by_precision: dict[int, tuple[float, ...]]) -> tuple[float, ...]:
        return by_precision[self.format.bits]

    def polynomial(self, by_precision: dict[int, tuple[float, ...]]) -> Real:
        coefficients = self.pick(by_precision)
        if len(coefficients) <= 2 * LONGEST_CHAIN:
            return self._in_chains(coefficients)
        # The largest terms come last and in order, where the parallel chains would round several times at full size.
        return self._in_chains(coefficients[:-2]).times_plus(self, coefficients[-2]).times_plus(self, coefficients[-1])

    def _in_chains(self, coefficients: Sequence[float]) -> Real:
        """Even and odd powers apart, which halves the latency."""
        square = self * self
        even, odd = (
            square._in_chains(part) if len(part) > LONGEST_CHAIN else square._by_horner(part)
            for part in (coefficients[-1::-2][::-1], coefficients[-2::-2][::-1])
        )
        return odd.times_plus(self, even)

    def _by_horner(self, coefficients: Sequence[float]) -> Real:
        total = self.like(coefficients[0])
        for coefficient in coefficients[1:]:
            total = total.times_plus(self, coefficient)
        return total


def called(algorithm: Callable[..., Any], *args: Real, may_copy: bool) -> list[Real]:
    """Each function is defined once for each type. The attributes #0 say whether LLVM copies it into its callers."""
    code, values = args[0].code, [arg.value for arg in args]
    own, module = f"{algorithm.__name__}_{values[0].suffix}", code.module
    if own not in module.parts:
        inner, parameters = Code(module), [value._replace(text=f"%x{i}") for i, value in enumerate(values)]
        results = algorithm(*(Real(inner, parameter) for parameter in parameters))
        results = results if type(results) is tuple else (results,)
        whole, kind = "poison", f"[{len(results)} x {values[0].type}]"
        for at, result in enumerate(results):
            whole = inner.let(f"insertvalue {kind} {whole}, {result.value}, {at}")
        attributes = "#0" if may_copy else "noinline nounwind memory(none)"
        header = f"define internal {kind} @{own}({', '.join(map(str, parameters))}) {attributes} {WIDE}"
        module.parts[own] = f"{header} {{\nstart:\n{inner.text()}\nret {kind} {whole}\n}}"
        module.result_counts[own] = len(results)
    if (key := (own, *values)) not in code.known:
        kind = f"[{(count := module.result_counts[own])} x {values[0].type}]"
        whole = code.call(kind, own, *values)
        parts = (code.like(values[0], f"extractvalue {kind} {whole}, {at}") for at in range(count))
        code.known[key] = [Real(code, part) for part in parts]
        module.copied_calls += may_copy
    return code.known[key]  # type: ignore[no-any-return]


def by_lane(code: Code, name: str, *args: Value) -> Value:
    """A function of the C library."""
    lanes = args[0].lanes
    calls = [Value(code.call("double", name, *(code.lane(arg, i) for arg in args)), F64) for i in range(lanes)]
    return code.assemble(calls, lanes)
