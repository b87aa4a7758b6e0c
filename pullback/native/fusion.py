"""Deciding, for one block, which arrays are kept in memory and which statements share a loop nest.

An elementwise result or a view is *lazy*: its expression is repeated in each statement that reads it. Reductions,
stores, and the lazy values that are too costly to repeat are *statements*, and statements over the same index
space join one kernel unless one needs all of another's result.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from ..compiler import ir
from ..compiler.integers import equal, same_shape
from ..compiler.ir import Atom, Block, Index, Instr, Var, has_arrays, type_of
from ..compiler.linearization import NOT_A_NUMBER
from ..compiler.typing_ import REDUCTIONS, Typer, static_size
from ..rules import shaping
from ..rules.indexing import getitem
from . import elements
from .llvm.code import is_supported
from .steps import PAD, RESERVE

TINY = 16  # an array of no more elements lives in registers
CACHED = 1 << 14  # an array of no more elements stays in the cache, so keeping it is cheap
MAX_STATEMENTS = 32
MAX_EXPRESSION = 400
MAX_DEPTH = 120  # of an expression, which is walked by recursion at four frames a level
_VIEWS = frozenset({getitem, ir.LOAD, shaping.broadcast, shaping.permute, shaping.reshape})
_WRITES = (ir.STORE, ir.ADD)
_IN_ORDER = frozenset({ir.EFFECT, ir.POP, RESERVE, ir.READER, ir.TAPE})
_SCALAR_STEPS = frozenset({ir.CELL, ir.CHECK, ir.KEEP, ir.CONSTANT}) | _IN_ORDER - {ir.EFFECT}
_shapes = Typer(lambda a, b: a, lambda a, b: a)

Space = tuple[Atom, ...]


def is_view(instr: Instr) -> bool:
    return instr.op in _VIEWS and not has_arrays(instr.params.get("index", ()))


def keeps_axes(instr: Instr) -> bool:
    """Whether a reshape only adds or removes axes of length one."""
    old, new = ([n for n in type_of(x).shape if not equal(n, 1)] for x in (instr.args[0], instr.outs[0]))
    return same_shape(tuple(old), tuple(new))


def is_expression(instr: Instr) -> bool:
    return (instr.op in _VIEWS or instr.op is PAD or elements.is_native(instr)) and len(instr.outs) == 1


def is_reduction(instr: Instr) -> bool:
    return instr.op in REDUCTIONS and is_supported(type_of(instr.args[0]).dtype)


def space_of(instr: Instr) -> Space:
    if instr.op in _WRITES:
        return _shapes.indexed(instr.args[0].shape, instr.params["index"])
    return type_of(instr.args[0]).shape if instr.op in REDUCTIONS else instr.outs[0].shape


@dataclass(eq=False)
class Group:
    """A kernel, or one instruction that runs alone; then the scalar instructions that can run after it."""

    space: Space | None
    statements: list[Instr] = field(default_factory=list)
    after: list[Instr] = field(default_factory=list)


def _row_of(instr: Instr) -> int | None:
    """For a store into one row of a cell, its number."""
    index: Index = instr.params["index"] if instr.op is ir.STORE else ()
    return index[0] if len(index) > 1 and type(index[0]) is int and index[0] >= 0 and not has_arrays(index) else None


class Plan:
    def __init__(self, block: Block) -> None:
        self.block = block
        self.reads = {instr: [var for part in ir.walk([instr]) for var in part.reads()] for instr in block}
        self.arrays = {instr: [var for var in reads if var.shape] for instr, reads in self.reads.items()}
        self.expressions = {instr for instr in block if is_expression(instr)}
        fused = (instr for instr in block if instr in self.expressions or is_reduction(instr) or instr.op in _WRITES)
        self.spaces = {instr: space_of(instr) for instr in fused}
        self.lazy = {instr.outs[0]: instr for instr in block if instr in self.expressions and instr.outs[0].shape}
        self.users: dict[Var, list[Instr]] = defaultdict(list)
        for instr in block:
            for var in dict.fromkeys(self.arrays[instr]):
                self.users[var].append(instr)
        self._keep_what_needs_memory()
        self._keep_what_a_store_would_change()
        self.groups = self._scheduled()
        for _ in range(3):
            if not self._keep_what_is_repeated():
                break
            self.groups = self._scheduled()

    def _is_lazy(self, instr: Instr) -> bool:
        return bool(instr.outs) and instr.outs[0] in self.lazy

    def _keep_source(self, var: Any) -> None:
        """Have in memory the array of which `var` is a view."""
        while type(var) is Var and var in self.lazy and is_view(self.lazy[var]):
            var = self.lazy[var].args[0]
        if type(var) is Var:
            self.lazy.pop(var, None)

    def _keep_what_needs_memory(self) -> None:
        sizes: dict[Var, int] = {}
        depths: dict[Var, int] = {}
        padded: set[Var] = set()
        for instr in self.block:
            if instr not in self.spaces:
                for var in self.arrays[instr]:
                    self._keep_source(var)
                for part in ir.walk([instr]):
                    if part.op is shaping.reshape and not keeps_axes(part):
                        self.lazy.pop(part.args[0], None)
                continue
            space, source = self.spaces[instr], instr.args[0]
            for var in self.arrays[instr]:  # padding is written for a kernel's own loop variables
                if var in padded and not self._is_aligned(instr, var):
                    self.lazy.pop(var, None)
            if self._is_lazy(instr) and (
                instr.op is PAD or any(var in padded and var in self.lazy for var in self.arrays[instr])
            ):
                padded.add(instr.outs[0])
            if instr.op is shaping.reshape and not keeps_axes(instr):
                self.lazy.pop(source, None)
            elif instr.op is getitem and (has_arrays(instr.params["index"]) or not space):
                self._keep_source(source)
            elif instr.op is not PAD and (not is_view(instr) or instr.op is shaping.broadcast):
                for var in self.arrays[instr]:  # an operand that is broadcast would be computed again and again
                    if len(var.shape) < len(space) or any(
                        equal(n, 1) > equal(m, 1) for n, m in zip(var.shape[::-1], space[::-1])
                    ):
                        self._keep_source(var)
            if self._is_lazy(instr):
                out, operands = instr.outs[0], [var for var in self.arrays[instr] if var in self.lazy]
                sizes[out] = 1 + sum(sizes[var] for var in operands)
                depths[out] = 1 + max((depths[var] for var in operands), default=0)
                is_tiny = (static_size(out.shape) or TINY + 1) <= TINY and len(self.users[out]) > 1
                if sizes[out] > MAX_EXPRESSION or depths[out] > MAX_DEPTH or (is_tiny and not is_view(instr)):
                    self.lazy.pop(out)

    def _keep_what_a_store_would_change(self) -> None:
        """A lazy value that reads a cell is computed before the cell is written, if it is wanted after."""
        places = {instr: at for at, instr in enumerate(self.block)}
        reading: dict[Var, dict[Var, set[Any]]] = {}  # lazy value -> cell -> the indices, or None for a rearranged one
        for at, instr in enumerate(self.block):
            for cell in ir.written_cells(instr):
                for var, cells in [*reading.items()]:
                    last = places[self.users[var][-1]] if self.users[var] else -1
                    if last < at or var not in self.lazy:
                        del reading[var]
                    elif cell in cells:
                        index = instr.params.get("index", ())
                        is_in_place = (
                            last == at and not instr.blocks and cells[cell] == {index} and not has_arrays(index)
                        )
                        if not (is_in_place and same_shape(var.shape, space_of(instr))):
                            del self.lazy[var], reading[var]
            if self._is_lazy(instr):
                found: dict[Var, set[Any]] = defaultdict(set)
                if instr.op is ir.LOAD:
                    found[instr.args[0]].add(instr.params["index"])
                for var in self.arrays[instr]:
                    for cell, indices in reading.get(var, {}).items():
                        found[cell] |= indices if self._is_aligned(instr, var) else {None}
                if found:
                    reading[instr.outs[0]] = found

    def _is_aligned(self, user: Instr, var: Var) -> bool:
        """Whether each element of `user`'s space reads the same element of `var`."""
        is_elementwise = (user.op not in _VIEWS and user.op is not PAD) or (
            user.op is ir.LOAD and not user.params["index"]
        )
        return is_elementwise and var in user.args and same_shape(var.shape, self.spaces[user])

    def _needs(self, instr: Instr, memo: dict[Var, dict[Var, bool]]) -> dict[Var, bool]:
        """The values and cells that an instruction reads through its lazy operands, and whether element by element."""
        found: dict[Var, bool] = {}
        for var in self.reads[instr]:
            is_aligned = instr in self.spaces and bool(var.shape) and self._is_aligned(instr, var)
            for leaf, inner in (memo[var] if var in self.lazy else {var: True}).items():
                found[leaf] = found.get(leaf, True) and is_aligned and inner
        return found

    def _reads_target(self, store: Instr, memo: dict[Var, dict[Var, bool]]) -> bool:
        return store.args[1] in self.lazy and store.args[0] in memo[store.args[1]]

    def _scheduled(self) -> list[Group]:
        """Each statement goes in the earliest kernel that can take it."""
        groups, memo = [Group(None)], dict[Var, dict[Var, bool]]()
        ready: dict[Var, tuple[int, bool]] = {}  # a value's or a cell's last write's group, and if it is forwarded
        last_read: dict[Var, int] = defaultdict(int)
        last_stray_read: dict[Var, int] = defaultdict(int)  # one that is not element by element
        self.needs: dict[Instr, dict[Var, bool]] = {}
        self.group_of: dict[Instr, int] = {}
        rows: dict[Var, set[int]] = {}  # of each cell, those that the latest run of stores has filled
        barrier = ordered = 0
        for instr in self.block:
            needs = self._needs(instr, memo)
            if self._is_lazy(instr):
                memo[instr.outs[0]] = needs
                continue
            is_ordered = instr.op in _IN_ORDER or ir.is_impure(instr)
            self.needs[instr], written = needs, ir.written_cells(instr)
            space, row, reads = self.spaces.get(instr), _row_of(instr), needs
            earliest = max([barrier, *(last_read[cell] for cell in written), *([ordered] if is_ordered else [])])
            joinable = earliest + 1
            if instr.op in _WRITES and not instr.params["index"] and not is_ordered:
                # It can overwrite each element in the very kernel that reads that element for the last time.
                joinable = max(barrier + 1, earliest, last_stray_read[instr.args[0]] + 1)
            if row is not None and not self._reads_target(instr, memo):
                reads = {var: is_aligned for var, is_aligned in needs.items() if var is not instr.args[0]}
                filled, at = rows.get(instr.args[0], set()), ready.get(instr.args[0], (0, False))[0]
                is_apart = bool(filled) and row not in filled  # stores into different rows can share a kernel
                earliest, joinable = max(earliest, at), max(joinable, at + (not is_apart))
                rows[instr.args[0]] = {row, *(filled if is_apart else ())}
            else:
                rows.update((cell, set()) for cell in written)
            for var, is_aligned in reads.items():
                at, is_forwarded = ready.get(var, (0, False))
                earliest, joinable = max(earliest, at), max(joinable, at + (not (is_forwarded and is_aligned)))
            if space == () or instr.op in _SCALAR_STEPS:
                at = earliest
                groups[at].after.append(instr)
            else:
                at = self._kernel_for(instr, space, groups, joinable)
            self.group_of[instr] = at
            ready.update((out, (at, bool(space) and instr in self.expressions)) for out in instr.outs)
            ready.update((cell, (at, False)) for cell in written)
            for var, is_aligned in reads.items():
                last_read[var] = max(last_read[var], at)
                last_stray_read[var] = max(last_stray_read[var], 0 if is_aligned and space else at)
            ordered = at if is_ordered else ordered
            if instr.blocks or (instr.op is ir.CHECK and instr.params["reason"] != NOT_A_NUMBER):
                barrier = at
        return groups

    @staticmethod
    def _kernel_for(instr: Instr, space: Space | None, groups: list[Group], first: int) -> int:
        is_alone = space is None or (instr.op in _WRITES and has_arrays(instr.params["index"]))
        for at in range(first, len(groups)) if not is_alone else ():
            other = groups[at]
            if other.space is not None and same_shape(other.space, space) and len(other.statements) < MAX_STATEMENTS:  # type: ignore[arg-type]
                if len(space) < 3 or not is_reduction(instr) or _reduces_alike(instr, other.statements):  # type: ignore[arg-type]
                    other.statements.append(instr)
                    return at
        groups.append(Group(None if is_alone else space, [instr]))
        return len(groups) - 1

    def _keep_what_is_repeated(self) -> bool:
        contexts: dict[Var, set[Any]] = defaultdict(set)  # each kernel that computes the value, and by which views
        for instr in reversed(self.block):
            mine = contexts[instr.outs[0]] if self._is_lazy(instr) else {self.group_of[instr]}
            for var in self.arrays[instr]:
                if var in self.lazy:
                    is_same = not self._is_lazy(instr) or self._is_aligned(instr, var)
                    contexts[var] |= {context if is_same else (context, instr) for context in [*mine][:4]}
        costs: dict[Var, int] = {}
        count = len(self.lazy)
        for var, instr in [*self.lazy.items()]:
            own = 0 if is_view(instr) else elements.cost_of(instr) if elements.is_native(instr) else 4
            costs[var] = own + sum(costs[x] if x in self.lazy else 1 for x in set(self.arrays[instr]))
            users = self.users[var]
            is_fork = len(users) > 1 or any(x in self.expressions and not self._is_aligned(x, var) for x in users)
            limit = 5 if (static_size(var.shape) or CACHED + 1) <= CACHED else 12
            if is_fork and not is_view(instr) and costs[var] * (len(contexts[var]) - 1) > limit:
                del self.lazy[var]
        return len(self.lazy) < count


def _reduces_alike(instr: Instr, others: list[Instr]) -> bool:
    """Two matrix products of one size share a space, but each wants its own order of loops."""
    reduced = [other for other in others if is_reduction(other)]
    return not reduced or any(
        not {*instr.args}.isdisjoint(other.args)
        or len(instr.params["axis"]) == len(other.params["axis"]) != 1
        or instr.params["axis"] == other.params["axis"] != (len(space_of(instr)) - 2,)
        for other in reduced
    )
