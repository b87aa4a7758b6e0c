"""Where each variable of a program is: in a register, in memory, or still to be computed where it is read."""

from __future__ import annotations

from collections.abc import Sequence

from ..compiler import ir
from ..compiler.ir import Atom, Block, Instr, Var, type_of
from ..compiler.typing_ import static_size
from ..errors import Site
from ..rules import shaping
from . import elements, python_numbers
from .fusion import TINY, keeps_axes
from .llvm.code import BIT, BYTE, I64, Code, DType, Int, Value, constant
from .memory import Memory, Workspace, bytes_of, dense
from .steps import RESERVE

LARGEST_IN_C_ORDER = 256  # elements


class Bindings:
    def __init__(self, code: Code, workspace: Workspace, width: int) -> None:
        self.code, self.workspace, self.width = code, workspace, width
        self.scalars: dict[Var, Value] = {}
        self.memories: dict[Var, Memory] = {}
        self.magnitudes = python_numbers.Magnitudes()
        self.lazy: dict[Var, Instr] = {}
        self.pieces: dict[Var, tuple[int, int]] = {}  # of the workspace, to give back after the last use
        self.written_once: set[Var] = set()  # outputs and the fields of records
        self.destinations: dict[Var, Var] = {}  # an array that is made in such a cell needs no copying there
        self.sizes_in_c_order: set[int | None] = set()

    def scalar(self, atom: Atom) -> Value:
        return self.scalars[atom] if type(atom) is Var else constant(atom, type_of(atom).dtype)

    def require_fits(self, atom: Atom, dtype: DType, site: Site | None = None) -> None:
        if type(atom) is Var and atom.weak:
            python_numbers.require_fits(self.code, self.scalars[atom], dtype, site)

    def integer(self, atom: Atom) -> Int:
        return elements.converted(self.code, self.scalars[atom], I64).text if type(atom) is Var else int(atom)

    def extents(self, shape: Sequence[Atom]) -> list[Int]:
        return [*map(self.integer, shape)]

    def _laid_out(self, pointer: str, var: Var, extents: list[Int]) -> Memory:
        """Pairwise differences of points lie coordinate by coordinate, so that vectors read them in order."""
        if len(var.shape) < 3 or var.shape[-1] not in (2, 3, 4) or static_size(var.shape) in self.sizes_in_c_order:
            return dense(self.code, pointer, var.dtype, extents)
        last, *others = dense(self.code, pointer, var.dtype, [extents[-1], *extents[:-1]]).strides
        return Memory(pointer, var.dtype, (*others, last))

    def allocate(self, var: Var) -> Memory:
        if var in self.memories:
            return self.memories[var]
        code, size, extents = self.code, static_size(var.shape), self.extents(var.shape)
        if (place := self.memories.get(self.destinations.get(var))) is not None:  # type: ignore[arg-type]
            self.memories[var] = self._laid_out(place.pointer, var, extents)
            return self.memories[var]
        if size is None:
            pointer = self.workspace.ensure(self.workspace.slot(), bytes_of(code, var.dtype, extents))
        elif size <= TINY:
            element = Memory("", var.dtype, ()).element
            pointer = code.alloca(f"[{size} x {element}]" if size != 1 else element)
        else:
            self.pieces[var] = self.workspace.take(size * var.dtype.itemsize)
            pointer = self.workspace.at(self.pieces[var][0])
        self.memories[var] = self._laid_out(pointer, var, extents)._replace(is_local=size is not None and size <= TINY)
        return self.memories[var]

    def choose_layouts(self, body: Block, ends: Sequence[Atom]) -> None:
        """`ends` are the inputs and outputs. Arrays of their sizes stay in C order, as do those that are reshaped."""
        reshaped = [instr.args[0] for instr in ir.walk(body) if instr.op is shaping.reshape and not keeps_axes(instr)]
        sizes = (static_size(type_of(atom).shape) for atom in (*ends, *reshaped))
        self.sizes_in_c_order = {None, *range(LARGEST_IN_C_ORDER), *sizes}

    def _origin(self, var: Var) -> Var:
        """The array or cell whose memory `var` is, in the same order."""
        instr = self.lazy.get(var)
        if instr is None or type(source := instr.args[0]) is not Var:
            return var
        is_reshaped = instr.op is shaping.reshape and static_size(var.shape) in self.sizes_in_c_order
        return self._origin(source) if is_reshaped or (instr.op is ir.LOAD and not instr.params["index"]) else var

    def _note_destinations(self, block: Block) -> None:
        self.written_once.update(cell for instr in block if instr.op is RESERVE for cell in instr.outs)
        made = {out for instr in block if instr.op is not RESERVE for out in instr.outs}
        last_write = {cell: at for at, instr in enumerate(block) for cell in ir.written_cells(instr)}
        for at, instr in enumerate(block):
            if instr.op is ir.STORE and instr.args[0] in self.written_once and type(instr.args[1]) is Var:
                source = self._origin(instr.args[1])
                if source in made and last_write.get(source, 0) < at and (static_size(source.shape) or 0) > TINY:
                    self.destinations.setdefault(source, instr.args[0])

    def _is_in_place(self, store: Instr) -> bool:
        cell, value = store.args
        if type(value) is not Var or self.destinations.get(self._origin(value)) is not cell:
            return False
        memory = self.memories.get(self._origin(value))
        return memory is not None and memory.pointer == self.memories[store.args[0]].pointer

    def _take_scalar(self, var: Var) -> None:
        memory = self.memories.pop(var)
        value = self.code.load(memory.element, memory.pointer)
        self.scalars[var] = Value(self.code.let(f"icmp ne i8 {value}, 0") if var.dtype == BIT else value, var.dtype)

    def put_scalar(self, value: Value, pointer: str) -> None:
        stored = self.code.recast("zext", value, BYTE) if value.dtype == BIT else value
        self.code.do(f"store {stored}, ptr {pointer}")
