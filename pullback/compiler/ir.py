"""The intermediate representation.

A value (`Var`) never changes. All change goes through cells, which are loaded, stored and added into; a
variable that a loop carries or a branch sets is a cell too. So loops and branches have no parameters or results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..errors import Site
from ..rules.op import PYTHON_NUMBERS, Op, dtype_of

Atom: TypeAlias = Any  # a Var, or a literal number
Index: TypeAlias = tuple[Any, ...]  # for each axis an integer, a Span or an integer array; None adds an axis
WHOLE: Index = ()
ADJOINT = "∂"  # begins the name of a cotangent; the printer chooses its spelling
INT, BOOL, OBJECT = np.dtype(np.int64), np.dtype(bool), np.dtype(object)


class Type(NamedTuple):
    shape: tuple[Atom, ...]
    dtype: np.dtype[Any]
    weak: bool = False  # one of Python's own numbers, which takes the precision of what it meets


HANDLE = Type((), OBJECT)  # of a tape, or a reader
PYTHON_OBJECT, PYTHON_INT = Type((), OBJECT, True), Type((), INT, True)


class Var:
    __slots__ = ("affine", "bounds", "const", "depth", "dtype", "instr", "name", "shape", "weak")

    def __init__(self, kind: Type, name: str | None = None) -> None:
        self.shape, self.dtype, self.weak = kind
        self.name = name
        self.instr: Instr | None = None
        self.depth = 0  # of the block that defines it
        self.const: Any = None  # an array's value, if it is known
        self.affine: Any = None  # an integer, as a sum of multiples of others
        self.bounds: tuple[Atom | None, Atom | None] = (None, None)  # an integer's least and greatest value


class Span(NamedTuple):
    """A slice that is known to lie inside its axis."""

    start: Atom
    count: Atom
    step: int = 1


def span(start: int, count: int, step: int) -> slice:
    """The slice of `count` elements from `start`."""
    stop = start + count * step
    return slice(start, stop if stop >= 0 else None, step) if count else slice(0, 0)


@dataclass(eq=False, slots=True)
class Instr:
    op: Op
    args: tuple[Atom, ...]
    params: dict[str, Any]
    outs: tuple[Var, ...] = ()
    blocks: tuple[list[Instr], ...] = ()
    site: Site | None = None

    @property
    def unpacks(self) -> bool:
        """Whether the operation gives a tuple, of which each part is a result."""
        return "unpacks" in self.params

    @property
    def settings(self) -> dict[str, Any]:
        """The parameters that the operation itself takes."""
        return {name: param for name, param in self.params.items() if name != "unpacks"}

    def reads(self) -> list[Var]:
        """The variables that this instruction itself refers to, the extents of its results included."""
        found = [arg for arg in self.args if type(arg) is Var]
        for param in self.params.values():
            found += vars_in(param)
        for out in self.outs:
            found += [n for n in out.shape if type(n) is Var and n not in self.outs]
        return found


Block: TypeAlias = list[Instr]


@dataclass
class Program:
    inputs: list[Var]
    body: Block
    outputs: list[Atom]
    name: str = "f"
    deferred: int = 0  # how many of the last outputs come after the RESUME, if there is one

    def reads(self) -> set[Var]:
        return {var for instr in walk(self.body) for var in instr.reads()} | {*vars_in(tuple(self.outputs))}


def _special(name: str) -> Op:
    return Op(name, lambda *args, **params: None, "discrete", role="plumbing")


CONSTANT = _special("constant")  # value
ALIAS = _special("alias")  # (x): the same value, as a variable of its own
CELL = _special("cell")  # its contents are undefined until the whole of it is stored
LOAD = _special("load")  # (cell), index
STORE = _special("store")  # (cell, value), index
ADD = _special("add_at")  # (cell, value), index
LOOP = _special("loop")  # (start, stop or None, [running]), step, backwards; defines its index. `running` is a cell
IF = _special("if")  # (condition), two blocks
CHECK = _special("check")  # (condition), reason: if it fails, the call is run again on the closures engine
KEEP = _special("keep")  # (*values): they are computed, for the sake of the faults that this may raise
TAPE = _special("tape")
PUSH = _special("push")  # (tape, *values)
READER = _special("reader")  # (tape): a cursor at its end
POP = _special("pop")  # (reader)
EFFECT = _special("effect")  # (log, *values), action: noted in the log, and done once the whole call has succeeded
NONZERO = _special("nonzero")  # (mask) -> count, *indices
EXTENT_IS = _special("has_shape")  # (array), shape
RESUME = _special("resume")  # where a pullback begins; defines its seeds
ORDERED = frozenset({STORE, ADD, LOOP, IF, CHECK, KEEP, PUSH, POP, EFFECT, CELL, TAPE, READER, RESUME})


def type_of(atom: Atom) -> Type:
    if type(atom) is Var:
        return tuple.__new__(Type, (atom.shape, atom.dtype, atom.weak))
    return Type((), dtype_of(atom), type(atom) in PYTHON_NUMBERS)


def vars_in(tree: Any) -> list[Var]:
    if type(tree) is Var:
        return [tree]
    if not isinstance(tree, tuple):
        return []
    return [var for part in tree if type(part) is not int for var in vars_in(part)]


def map_vars(function: Callable[[Var], Any], tree: Any) -> Any:
    if type(tree) is Var:
        return function(tree)
    if type(tree) in (tuple, Span):
        return tuple.__new__(type(tree), [part if type(part) is int else map_vars(function, part) for part in tree])
    return tree


def walk(block: Block) -> Iterator[Instr]:
    for instr in block:
        yield instr
        for inner in instr.blocks:
            yield from walk(inner)


def resume_at(body: Block) -> int:
    """The position of the RESUME, or the end if there is none."""
    return next((at for at, instr in enumerate(body) if instr.op is RESUME), len(body))


def tape_of(instr: Instr) -> Var:
    """Of a PUSH, a READER or a POP."""
    return instr.args[0].instr.args[0] if instr.op is POP else instr.args[0]  # type: ignore[no-any-return]


def written_cells(instr: Instr) -> set[Var]:
    return {part.args[0] for part in walk([instr]) if part.op in (STORE, ADD)}


def has_arrays(index: Index) -> bool:
    return any(type(item) is Var and item.shape for item in index)


def is_impure(instr: Instr) -> bool:
    """Whether running it twice, or not at all, would show: a random draw, or a user's primitive."""
    return instr.op.form == "closure"


def base_op(op: Op) -> Any:
    """What an operation computes, however it is spelled: `np.add` for `+`."""
    return (op.spells or op).evaluate


class CannotStage(Exception):
    """The compiler cannot take this code. With a `region`, it may if that loop is unrolled or that branch assumed."""

    def __init__(self, reason: str, region: Any = None) -> None:
        super().__init__(reason)
        self.region = region
        self.site: Site | None = None


class Fault(Exception):
    """Compiled code met a case that it leaves to the closures engine. It has changed nothing."""

    def __init__(self, reason: str, site: Site | None = None) -> None:
        super().__init__(reason)
        self.site = site
