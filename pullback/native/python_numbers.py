"""Python's own numbers, which raise or outgrow 64 bits where NumPy's wrap around. Either is a fault."""

import math
from collections.abc import Sequence

import numpy as np

from ..compiler.ir import Atom, Instr, Var, type_of
from ..errors import Site
from . import elements
from .llvm.code import BIT, F64, I64, Code, DType, Value

OUTSIDE_DOMAIN = "Python's arithmetic raises, overflows or turns complex"
LARGEST = 2**63 - 1
MOST_COUNTED = 2**44  # no array that exists is longer, and no loop that ends takes more turns


class Magnitudes:
    """How far from zero each integer can be. Arithmetic that stays within 64 bits needs no check."""

    def __init__(self) -> None:
        self.known: dict[Var, float] = {}

    def __getitem__(self, atom: Atom) -> float:
        if type(atom) is not Var:
            return abs(int(atom))
        if atom in self.known:
            return self.known[atom]
        is_count = atom.bounds[0] is not None and atom.bounds[1] is None  # no arithmetic made it
        return MOST_COUNTED if is_count else self._by_bounds(atom)

    def _by_bounds(self, var: Var) -> float:
        return max(math.inf if bound is None else self[bound] for bound in var.bounds)

    def note_result(self, instr: Instr) -> None:
        out = instr.outs[0]
        if out.affine is not None:
            self.known[out] = sum(
                abs(times) * (1 if term is None else self[term]) for term, times in out.affine.items()
            )
        elif out.bounds != (None, None) and elements.name_of(instr) == "maximum":
            self.known[out] = max(map(self.__getitem__, instr.args))
        else:
            self.known[out] = self._by_bounds(out)

    def note_index(self, loop: Instr) -> None:
        (index,), counted = loop.outs, self[loop.args[0]] + MOST_COUNTED * abs(loop.params["step"])
        self.known[index] = min(self._by_bounds(index), counted)


def require_fits(code: Code, number: Value, dtype: DType, site: Site | None) -> None:
    """NumPy refuses a Python number that an integer type cannot hold."""
    if dtype.kind not in "iu" or number.dtype in (dtype, BIT):
        return
    low, high, is_float = np.iinfo(dtype).min, min(np.iinfo(dtype).max, LARGEST), number.dtype.kind == "f"
    is_low = code.binary("fcmp ule", number, low - 1) if is_float else code.binary("icmp slt", number, low)
    is_high = code.binary("fcmp oge", number, high + 1) if is_float else code.binary("icmp sgt", number, high)
    code.fail_if(code.binary("or", is_low, is_high), (OUTSIDE_DOMAIN, site))


def compute(code: Code, instr: Instr, args: Sequence[Value], magnitude: float) -> Value:
    """Like `elements.compute`, for an operation whose result is a Python number."""
    name, dtype, fault = elements.name_of(instr), instr.outs[0].dtype, (OUTSIDE_DOMAIN, instr.site)
    may_overflow = dtype == I64 and magnitude > LARGEST

    def checked(code: Code, name: str, a: Value, b: Value) -> Value:
        pair = code.call("{i64, i1}", f"llvm.s{elements.ARITHMETIC[name]}.with.overflow.i64", a, b)
        code.fail_if(code.test(f"extractvalue {{i64, i1}} {pair}, 1"), fault)
        return code.like(a, f"extractvalue {{i64, i1}} {pair}, 0")

    if name in ("divide", "floor_divide", "remainder"):
        code.fail_if(code.binary("fcmp oeq" if args[1].dtype.kind == "f" else "icmp eq", args[1], 0), fault)
    if name in ("floor_divide", "negative", "absolute") and may_overflow:  # the least integer has no opposite
        code.fail_if(code.binary("icmp eq", args[0], -LARGEST - 1), fault)
    if dtype == BIT and {type_of(arg).dtype.kind for arg in instr.args} == {"i", "f"}:  # Python compares these exactly
        is_rounded = code.binary("fcmp oge", code.intrinsic("fabs", args[0]), 2.0**53)
        code.fail_if(code.binary("and", code.binary("fcmp oeq", args[0], args[1]), is_rounded), fault)
    if name == "int" and args[0].dtype.kind == "f":
        code.fail_if(code.binary("fcmp uge", code.intrinsic("fabs", args[0]), 2.0**62), fault)
    if name == "int" and args[0].dtype == np.uint64:
        code.fail_if(code.binary("icmp ugt", args[0], LARGEST), fault)
    result = elements.compute(code, instr, args, checked if may_overflow else elements.combine)
    if dtype == F64 and (name == "power" or getattr(instr.op.evaluate, "__module__", None) == "math"):
        code.fail_if(code.binary("fcmp ueq", code.intrinsic("fabs", result), math.inf), fault)
    return result
