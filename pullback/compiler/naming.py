"""What printed code calls its variables: the user's names where there are any, and descriptions elsewhere."""

import builtins
import keyword
from collections import Counter
from types import FunctionType

import numpy as np

from . import ir
from .ir import Block, Var, walk
from .spelling import Text

_MODULES = frozenset({"np", "math", "cmath", "scipy", "special", "linalg"})
_NEEDED = _MODULES | {*keyword.kwlist, "pullback", "differential", "SimpleNamespace"}  # even a parameter gives way
_NEEDED |= {"range", "reversed", "next", "slice", "abs", "min", "max", "round", "bool", "int", "float", "complex"}
_RESERVED = _NEEDED | {*dir(builtins), "Fault"}
_NOUNS = {
    "add": "total",
    "sum": "total",
    "max": "largest",
    "min": "smallest",
    "cell": "parts",
    "stack": "vector",
    "subtract": "difference",
    "multiply": "product",
    "divide": "ratio",
    "matmul": "product",
}
_NOUNS |= {"_getitem": "part", "_reshape": "reshaped", "_convert": "number", "load": "value", "negative": "negated"}
_NOUNS |= dict.fromkeys(["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"], "mask")
_NOUNS |= {"where": "chosen", "transpose": "transposed", "sin": "sine", "cos": "cosine", "solve": "solution"}


class Namer:
    """`prefix` begins the name of a cotangent. With `reuses`, the names of an inner block are free after it."""

    def __init__(self, body: Block, prefix: str, reuses: bool) -> None:
        self.prefix, self.reuses = prefix, reuses
        self.names: dict[Var, str] = {}
        self.taken = dict.fromkeys(_RESERVED)
        self.local: list[str] = []  # the variables' names, in order, so that a block can give its own back
        self.spoken = {var.name for instr in walk(body) for var in instr.outs}  # a made-up name avoids these
        self.suffixes: Counter[str] = Counter()
        self.inlined: dict[Var, Text] = {}
        at = ir.resume_at(body)
        self.rewritten = {cell for instr in body[at:] for cell in ir.written_cells(instr)}  # once the seeds have come

    def fresh(self, hint: str, is_parameter: bool = False) -> str:
        hint = hint.replace(ir.ADJOINT, self.prefix)
        if not hint.isidentifier():
            hint = "".join(c if c.isascii() and c.isalnum() else "_" for c in hint).strip("_") or "i"
        name = hint = hint if hint.isidentifier() and hint != "_" else f"v_{hint}"
        number = 1
        is_free = is_parameter and name in _RESERVED and name not in _NEEDED  # it may hide a builtin that is not used
        while name in self.taken and not is_free or number > 1 and name in self.spoken:
            number = self.suffixes[hint] = number + 1 if number < 8 else max(number, self.suffixes[hint]) + 1
            name = f"{hint}_{number}"
        self.taken[name] = None
        return name

    def name(self, var: Var) -> str:
        if var not in self.names:
            self.names[var] = self.fresh(var.name or self._description(var))
            self.local.append(self.names[var])
        return self.names[var]

    def _description(self, var: Var) -> str:
        instr = var.instr
        if instr is None or instr.op is ir.LOOP:
            return "i" if var.dtype == ir.INT else "value"
        if instr.op is ir.CELL and var in self.rewritten or any(map(self._is_cotangent, ir.vars_in(instr.args))):
            return f"{ir.ADJOINT}term"
        operation, function = instr.op.name.rpartition(".")[2].strip("_"), ir.base_op(instr.op)
        if instr.op is ir.CONSTANT and var.dtype == ir.INT:
            return "indices"
        if instr.op.form == "closure":
            return f"{operation}_{'pullback' if var.dtype == object else 'value'}"
        noun = _NOUNS.get(instr.op.name, _NOUNS.get(operation, operation))
        noun += "_value" * (type(instr.op.evaluate) is FunctionType and noun == instr.op.evaluate.__name__)
        named = [self.names[x] for x in ir.vars_in(instr.args) if x in self.names and x.name]
        if function is np.power and type(instr.args[1]) is not Var and instr.args[1] == 2:
            return f"squared_{named[0]}" if named else "square"
        if function in (np.multiply, np.matmul) and len(named) == len("".join(named)) == 2:
            return "".join(named)
        if len(instr.args) > 1 or not named:
            return noun
        if instr.op is ir.LOAD:
            return f"old_{named[0]}" if not instr.params["index"] else f"{named[0]}_part"
        return f"{named[0]}_part" if noun == "part" else f"{operation if noun.endswith('sine') else noun}_{named[0]}"

    def _is_cotangent(self, var: Var) -> bool:
        if var in self.inlined and not var.name:
            return any(type(x) is Var and self._is_cotangent(x) for x in var.instr.args)  # type: ignore[union-attr]
        return (var.name or " ")[0] == ir.ADJOINT or self.names.get(var, "").startswith(f"{self.prefix}term")

    def _release(self, count: int) -> None:
        while len(self.local) > count and self.reuses:
            del self.taken[self.local.pop()]
