"""The base of every pass: a block emitted anew through the builder, which folds and shares as it goes."""

from typing import Any

from . import ir
from .builder import Builder
from .integers import at_most
from .ir import Atom, Block, Instr, Type, Var, map_vars


class Replay:
    """Emits instructions again, on new variables."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.values: dict[Var, Atom] = {}

    def __getitem__(self, tree: Any) -> Any:
        return map_vars(self._value, tree)

    def _value(self, var: Var) -> Atom:
        return self.values.get(var, var)

    def block(self, block: Block) -> None:
        for instr in block:
            self.builder.site = instr.site
            self.instruction(instr)

    def instruction(self, instr: Instr) -> None:
        builder, op, args = self.builder, instr.op, self[instr.args]
        params = {name: self[param] for name, param in instr.params.items()}
        if op is ir.LOOP:
            self.loop(instr, args)
        elif op is ir.IF:
            self.branch(instr, args[0])
        elif op in (ir.STORE, ir.ADD):
            builder.store(args[0], args[1], params["index"], op is ir.ADD)
        elif op is ir.CHECK:
            builder.check(args[0], params["reason"])
        elif op is ir.ALIAS:
            self.define(instr, args)
        elif op is ir.CONSTANT:
            self.define(instr, [builder.constant(params["value"])])
        elif op is ir.LOAD:
            self.define(instr, [builder.load(args[0], params["index"])])
        elif builder.typer.knows(op, params):
            self.define(instr, [builder.emit(op, args, params)])
        else:
            self.define(instr, self.as_typed(instr, args, params))

    def as_typed(self, instr: Instr, args: Any, params: dict[str, Any]) -> tuple[Var, ...]:
        """Emit with the types that the instruction had. One result may be an extent of another."""
        kinds = [Type(self[out.shape], out.dtype, out.weak) for out in instr.outs]
        emit = self.builder.append if instr.op in ir.ORDERED else self.builder.emit_opaque
        outs = emit(instr.op, args, params, kinds)
        self.values.update(zip(instr.outs, outs))
        for old, new in zip(instr.outs, outs):
            new.shape, new.bounds = self[old.shape], tuple(b if type(b) is int else None for b in old.bounds)
        return outs

    def define(self, instr: Instr, atoms: Any) -> None:
        for old, new in zip(instr.outs, atoms):
            self.values[old] = new
            if type(new) is Var:
                new.name = new.name or old.name

    def cells_written(self, instr: Instr) -> set[Var] | None:
        return {self[cell] for cell in ir.written_cells(instr)}

    def loop(self, instr: Instr, args: tuple[Atom, ...]) -> None:
        (start, stop, *running), step = args, instr.params["step"]
        if stop is not None and (at_most(stop, start) if step > 0 else at_most(start, stop)):
            return
        self.define(instr, [self.builder.open_loop(start, stop, step, self.cells_written(instr))])
        self.block(instr.blocks[0])
        self.builder.site = instr.site
        self.builder.loop(self.builder.close(), stop, step, next(iter(running), None), instr.params["backwards"])

    def branch(self, instr: Instr, condition: Atom) -> None:
        if type(condition) is not Var:
            return self.block(instr.blocks[not condition])
        scopes = []
        for block in instr.blocks:
            self.builder.open()
            self.block(block)
            scopes.append(self.builder.close())
        self.builder.site = instr.site
        self.builder.branch(condition, *scopes)
        in_both = [cell for cell in scopes[0].contents if all(cell in scope.written for scope in scopes)]
        for cell in in_both:  # what both arms store is stored after them
            a, b = (scope.contents[cell].get(ir.WHOLE) for scope in scopes)
            if a is b is not None and getattr(a, "depth", 0) <= self.builder.depth and cell.depth <= self.builder.depth:
                self.builder.store(cell, a)
