"""Writing LLVM IR as text."""

from __future__ import annotations

import functools
import hashlib
import re
import struct
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .interpreter import POLLING

Int: TypeAlias = int | str  # a 64-bit integer: a literal, or the name of a register
DType: TypeAlias = np.dtype[Any]
F64, F32, BIT = np.dtype(np.float64), np.dtype(np.float32), np.dtype(bool)
I64, I32, BYTE = np.dtype(np.int64), np.dtype(np.int32), np.dtype(np.uint8)
WIDE = '"prefer-vector-width"="512" "min-legal-vector-width"="512"'  # or LLVM would split our vectors
PYTHON_RAISED = "Python raised an exception"
WORK_BETWEEN_POLLS = 1 << 22  # operations between looks for Ctrl-C


def is_supported(dtype: DType) -> bool:
    return dtype.kind in "biu" or dtype in (F32, F64)


def element_type(dtype: DType) -> str:
    if dtype.kind == "f":
        return "double" if dtype.itemsize == 8 else "float"
    return "i1" if dtype.kind == "b" else "i64" if dtype.kind == "O" else f"i{8 * dtype.itemsize}"


@functools.cache
def llvm_type(dtype: DType, lanes: int = 1) -> str:
    return element_type(dtype) if lanes == 1 else f"<{lanes} x {element_type(dtype)}>"


class Value(NamedTuple):
    text: str
    dtype: DType
    lanes: int = 1

    @property
    def type(self) -> str:
        return llvm_type(self.dtype, self.lanes)

    @property
    def suffix(self) -> str:
        """How an intrinsic's name spells this type."""
        element = {"double": "f64", "float": "f32"}.get(name := element_type(self.dtype), name)
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def constant(number: Any, dtype: DType, lanes: int = 1) -> Value:
    if dtype.kind == "f":
        with np.errstate(over="ignore") if dtype != F64 else nullcontext():
            text = "0x" + struct.pack(">d", dtype.type(number)).hex()
    else:
        text = ("true" if number else "false") if dtype.kind == "b" else str(int(number))
    return Value(text, dtype) if lanes == 1 else Value(f"splat ({element_type(dtype)} {text})", dtype, lanes)


def vector(constants: list[Value]) -> Value:
    return Value(f"<{', '.join(map(str, constants))}>", constants[0].dtype, len(constants))


class Module:
    def __init__(self) -> None:
        self.parts: dict[str, str] = {}  # declarations and functions, by name
        self.result_counts: dict[str, int] = {}  # of the elementary functions
        self.copied_calls = 0  # of those that LLVM may copy into their callers

    def text(self) -> str:
        return "\n".join(self.parts.values())


class Code:
    """The body of one function."""

    def __init__(self, module: Module, prefix: str = "%t") -> None:
        self.module, self.prefix = module, prefix
        self.allocas: list[str] = []
        self.lines: list[Any] = []
        self.count = 0
        self.faults: dict[Any, str] = {}  # the label that returns each fault's number, from one
        self.known: ChainMap[Any, Any] = ChainMap()  # the results of calls that have surely run by now

    def fresh(self, prefix: str = "") -> str:
        self.count += 1
        return f"{prefix or self.prefix}{self.count}"

    def do(self, line: str) -> None:
        self.lines.append(line)

    def let(self, expression: str) -> str:
        self.lines.append(f"{(name := self.fresh())} = {expression}")
        return name

    def test(self, expression: str) -> Value:
        return Value(self.let(expression), BIT)

    def like(self, model: Value, expression: str, dtype: DType | None = None) -> Value:
        return Value(self.let(expression), model.dtype if dtype is None else dtype, model.lanes)

    def gap(self) -> list[str]:
        """A place here for lines that are not known yet."""
        self.lines.append(lines := list[str]())
        return lines

    def text(self) -> str:
        return "\n".join([*self.allocas, *(line if type(line) is str else "\n".join(line) for line in self.lines)])

    def alloca(self, kind: str) -> str:
        """A vector gets its own alignment, which a load or store that names none assumes."""
        self.allocas.append(f"{(name := self.fresh())} = alloca {kind}" + ", align 8" * (kind[0] != "<"))
        return name

    def call(self, result: str, name: str, *args: Any) -> str:
        """Each argument is a Value, or a type and an operand as one string."""
        if name not in self.module.parts:
            kinds = (arg.type if isinstance(arg, Value) else arg.rpartition(" ")[0] for arg in args)
            self.module.parts[name] = f"declare {result} @{name}({', '.join(kinds)})"
        expression = f"call {result} @{name}({', '.join(map(str, args))})"
        if result != "void":
            return self.let(expression)
        self.do(expression)
        return ""

    def _captured(self, inner: Code, kinds: dict[str, str]) -> tuple[str, list[tuple[str, str, str]]]:
        """`inner`'s text, and each register of ours that it reads: its type, its name there, and its name here."""
        names: dict[str, str] = {}
        body = re.sub(rf"{self.prefix}\d+", lambda found: names.setdefault(found[0], f"%a{len(names)}"), inner.text())
        return body, [(kinds.get(name, "i64"), own, name) for name, own in names.items()]

    def _define(self, parameters: str, body: str) -> str:
        name = "kernel_" + hashlib.sha1((parameters + body).encode()).hexdigest()
        self.module.parts[name] = (
            f"define internal void @{name}({parameters}) noinline {WIDE} {{\nstart:\n{body}\nret void\n}}"
        )
        return name

    def call_outlined(self, inner: Code, kinds: dict[str, str]) -> None:
        """Run `inner` as a function of the registers of ours that it reads, which are integers unless in `kinds`."""
        body, captured = self._captured(inner, kinds)
        name = self._define(", ".join(f"{kind} {own}" for kind, own, _ in captured), body)
        self.call("void", name, *(f"{kind} {ours}" for kind, _, ours in captured))

    def as_task(self, inner: Code, kinds: dict[str, str]) -> tuple[str, str]:
        """`inner` as a function of a frame and of `%part`, and a frame with the registers that it reads."""
        body, captured = self._captured(inner, kinds)
        frame, unpacking = self.alloca(f"[{len(captured)} x i64]"), Code(self.module, "%f")
        for word, (kind, own, ours) in enumerate(captured):
            self.do(f"store {kind} {ours}, ptr {self.offset(frame, word, 'i64')}")
            unpacking.do(f"{own} = load {kind}, ptr {unpacking.offset('%frame', word, 'i64')}")
        return self._define("ptr %frame, i64 %part", f"{unpacking.text()}\n{body}"), frame

    def intrinsic(self, name: str, *args: Value) -> Value:
        return args[0]._replace(text=self.call(args[0].type, f"llvm.{name}.{args[0].suffix}", *args))

    def binary(self, instruction: str, a: Value, b: Value | float) -> Value:
        b = b if isinstance(b, Value) else constant(b, a.dtype, a.lanes)
        return self.like(a, f"{instruction} {a}, {b.text}", BIT if instruction[1:4] == "cmp" else None)

    def select(self, condition: Value, a: Value, b: Value | float) -> Value:
        return self.like(a, f"select {condition}, {a}, {b if isinstance(b, Value) else constant(b, a.dtype, a.lanes)}")

    def recast(self, instruction: str, a: Value, dtype: DType) -> Value:
        return self.like(a, f"{instruction} {a} to {llvm_type(dtype, a.lanes)}", dtype)

    def splat(self, a: Value, lanes: int) -> Value:
        if a.lanes == lanes:
            return a
        if a.text[0] != "%":
            return vector([a] * lanes)
        kind = llvm_type(a.dtype, lanes)
        first = self.let(f"insertelement {kind} poison, {a}, i32 0")
        return Value(
            self.let(f"shufflevector {kind} {first}, {kind} poison, <{lanes} x i32> zeroinitializer"), a.dtype, lanes
        )

    def lane(self, a: Value, position: int) -> Value:
        return a if a.lanes == 1 else Value(self.let(f"extractelement {a}, i32 {position}"), a.dtype)

    def shuffled(self, a: Value, order: list[Value]) -> Value:
        return Value(self.let(f"shufflevector {a}, {a.type} poison, {vector(order)}"), a.dtype, len(order))

    def assemble(self, parts: list[Value], lanes: int) -> Value:
        if lanes == 1:
            return parts[0]
        whole = Value("zeroinitializer", parts[0].dtype, lanes)
        for position, part in enumerate(parts):
            whole = self.like(whole, f"insertelement {whole}, {part}, i32 {position}")
        return whole

    def any_of(self, mask: Value) -> Value:
        return mask if mask.lanes == 1 else Value(self.call("i1", f"llvm.vector.reduce.or.{mask.suffix}", mask), BIT)

    def add(self, a: Int, b: Int) -> Int:
        if type(a) is int and type(b) is int:
            return a + b
        return b if a == 0 else a if b == 0 else self.let(f"add i64 {a}, {b}")

    def mul(self, a: Int, b: Int) -> Int:
        if type(a) is int and type(b) is int:
            return a * b
        return 0 if 0 in (a, b) else b if a == 1 else a if b == 1 else self.let(f"mul i64 {a}, {b}")

    def quotient(self, a: Int, b: Int) -> Int:
        """Of numbers that are not negative."""
        return a // b if type(a) is int and type(b) is int else a if b == 1 else self.let(f"udiv i64 {a}, {b}")

    def least(self, a: Int, b: Int) -> Int:
        if type(a) is int and type(b) is int:
            return min(a, b)
        return self.call("i64", "llvm.smin.i64", f"i64 {a}", f"i64 {b}")

    def offset(self, pointer: str, distance: Int, kind: str = "i8") -> str:
        return pointer if distance == 0 else self.let(f"getelementptr {kind}, ptr {pointer}, i64 {distance}")

    def load(self, kind: str, pointer: str) -> str:
        return self.let(f"load {kind}, ptr {pointer}")

    def fail_if(self, condition: Value, fault: Any) -> None:
        label, onward = self.faults.setdefault(fault, f"fault{len(self.faults) + 1}"), self.fresh("ok")
        self.do(f"br {self.any_of(condition)}, label %{label}, label %{onward}, !prof !0\n{onward}:")

    def fail_if_raised(self, status: str) -> None:
        self.fail_if(self.test(f"icmp ne i32 {status}, 0"), (PYTHON_RAISED, None))

    def poll_if(self, condition: str) -> None:
        """Let Python handle a signal, such as Ctrl-C, that is waiting."""
        with self.when(self.test(condition), is_rare=True):
            self.module.parts |= POLLING
            self.fail_if_raised(self.call("i32", "poll"))

    @contextmanager
    def skippable(self) -> Iterator[None]:
        self.known = self.known.new_child()
        yield
        self.known = self.known.parents

    @contextmanager
    def when(self, condition: Value, is_rare: bool = False) -> Iterator[None]:
        then, done = self.fresh("then"), self.fresh("done")
        self.do(f"br {condition}, label %{then}, label %{done}{', !prof !0' * is_rare}\n{then}:")
        with self.skippable():
            yield
        self.do(f"br label %{done}\n{done}:")

    @contextmanager
    def loop(self, start: Int, stop: Int | None, step: Int, running: str | None = None) -> Iterator[str]:
        """`running` points to a byte that is read before each turn. A step in a register is positive."""
        before, head, body, latch, done = (self.fresh(name) for name in ("before", "head", "body", "latch", "done"))
        index, following = self.fresh(), self.fresh()
        self.do(f"br label %{before}\n{before}:\nbr label %{head}\n{head}:")
        self.do(f"{index} = phi i64 [{start}, %{before}], [{following}, %{latch}]")
        comparison = "sgt" if type(step) is int and step < 0 else "slt"
        goes_on = "true" if stop is None else self.let(f"icmp {comparison} i64 {index}, {stop}")
        if running is not None:
            is_running = self.let(f"icmp ne i8 {self.load('i8', running)}, 0")
            goes_on = self.let(f"and i1 {goes_on}, {is_running}")
        self.do(f"br i1 {goes_on}, label %{body}, label %{done}\n{body}:")
        with self.skippable():
            yield index
        self.do(f"br label %{latch}\n{latch}:\n{following} = add nsw i64 {index}, {step}\nbr label %{head}\n{done}:")

    @contextmanager
    def polled_loop(self, start: Int, stop: Int, step: int, work: Int) -> Iterator[str]:
        """A loop of turns that take `work`, cut into stretches with a poll between, so that the turns have no test."""
        stretch = self.mul(self.add(self.quotient(WORK_BETWEEN_POLLS, self.add(work, 1)), 1), step)
        with self.loop(start, stop, stretch) as begin:
            self.poll_if(f"icmp ne i64 {begin}, {start}")
            with self.loop(begin, self.least(self.add(begin, stretch), stop), step) as index:
                yield index
