"""Passes that make a program smaller: emitting it anew through the builder, and dropping what is unused."""

from collections import defaultdict
from collections.abc import Set
from dataclasses import replace
from typing import Any

from . import ir
from .builder import Builder
from .integers import at_most
from .ir import Atom, Block, Instr, Program, Type, Var, map_vars, walk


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
        for cell in [
            cell for cell in scopes[0].contents if all(cell in scope.written for scope in scopes)
        ]:  # what both arms store is stored after them
            a, b = (scope.contents[cell].get(ir.WHOLE) for scope in scopes)
            if a is b is not None and getattr(a, "depth", 0) <= self.builder.depth and cell.depth <= self.builder.depth:
                self.builder.store(cell, a)


class _Merging(Replay):
    def instruction(self, instr: Instr) -> None:
        if instr.op is ir.CELL and instr.outs[0] in self.same:
            self.values[instr.outs[0]] = self[self.same[instr.outs[0]]]
        else:
            super().instruction(instr)

    def cells_written(self, instr: Instr) -> set[Var]:
        return {self[self.same.get(cell, cell)] for cell in ir.written_cells(instr)}

    def __init__(self, body: Block) -> None:
        super().__init__(Builder())
        self.same: dict[Var, Var] = {}
        _copied_cells(body, self.same)


def replayed(program: Program) -> Program:
    replay = _Merging(program.body)
    replay.block(program.body)
    return replace(program, body=replay.builder.scopes[0].body, outputs=[*replay[tuple(program.outputs)]])


def _without_overwritten_stores(block: Block, later: Set[Var] = frozenset()) -> Block:
    kept, overwritten = (
        [],
        {*later, *(instr.outs[0] for instr in block if instr.op is ir.CELL)},
    )  # they end with the block
    for instr in reversed(block):
        if instr.op in (ir.STORE, ir.ADD):
            if instr.args[0] in overwritten:
                continue
            if instr.op is ir.STORE and not instr.params["index"]:
                overwritten.add(instr.args[0])
        elif instr.op is ir.LOAD or instr.blocks:
            after = frozenset(overwritten if instr.op is ir.IF else ())
            overwritten -= {part.args[-1] for part in walk([instr]) if part.op in (ir.LOAD, ir.LOOP)}
            if instr.blocks:
                instr = replace(
                    instr, blocks=tuple(_without_overwritten_stores(inner, after) for inner in instr.blocks)
                )
        kept.append(instr)
    return kept[::-1]


def _copied_cells(block: Block, same: dict[Var, Var]) -> None:
    """Find each cell whose last contents are stored in another that lay idle meanwhile. The two can be one."""
    touched: dict[Var, list[int]] = defaultdict(list)
    for at, instr in enumerate(block):
        for cell in {part.args[0] for part in walk([instr]) if part.op in (ir.LOAD, ir.STORE, ir.ADD)}:
            touched[cell].append(at)
        for inner in instr.blocks:
            _copied_cells(inner, same)
    made = {instr.outs[0]: at for at, instr in enumerate(block) if instr.op is ir.CELL}
    loads = {instr.outs[0]: at for at, instr in enumerate(block) if instr.op is ir.LOAD and not instr.params["index"]}
    busy = {*same, *same.values()}
    for at, instr in enumerate(block):
        if instr.op is ir.STORE and not instr.params["index"] and type(instr.args[1]) is Var and instr.args[1] in loads:
            target, loaded = instr.args[0], loads[instr.args[1]]
            source = block[loaded].args[0]
            if source in made and touched[source][-1] == loaded and ir.type_of(source) == ir.type_of(target):
                is_idle = (
                    not any(made[source] < use < at for use in touched[target]) and made.get(target, -1) < made[source]
                )
                if is_idle and busy.isdisjoint((source, target)):
                    same[source] = target
                    busy |= {source, target}


def needed(body: Block, roots: list[Var]) -> tuple[set[Instr], set[Any]]:
    """The instructions that `roots` and the effects depend on, and the live variables and (tape, slot) pairs."""
    sources: dict[Any, list[Any]] = defaultdict(list)  # what each variable, slot or instruction keeps alive
    tapes: dict[Var, Var] = {}
    pending: list[Any] = list(roots)
    keeps: list[Instr] = []

    def link(block: Block, parent: Instr | None) -> None:
        for instr in block:
            op = instr.op
            sources[instr] = [instr.args[0]] if op is ir.PUSH else instr.reads()
            if op is ir.POP:
                sources[instr] = [instr.args[0]]
            sources[instr] += [] if parent is None else [parent]
            for out in instr.outs:
                sources[out] += [instr, *ir.vars_in(out.shape)]
            if op is ir.READER:
                tapes[instr.outs[0]] = instr.args[0]
            elif op in (ir.STORE, ir.ADD):
                sources[instr.args[0]].append(instr)
            elif op is ir.POP:
                for slot, out in enumerate(instr.outs):
                    sources[out].append((tapes[instr.args[0]], slot))
                sources[instr.args[0]].append(instr)
            elif op is ir.PUSH:
                for slot, value in enumerate(instr.args[1:]):
                    sources[instr.args[0], slot] += [instr, *ir.vars_in(value)]
            elif op is ir.KEEP:
                keeps.append(instr)
            elif op in (ir.CHECK, ir.EFFECT, ir.RESUME) or op.role == "draw":
                pending.append(instr)
            for inner in instr.blocks:
                link(inner, instr)

    link(body, None)
    live: set[Any] = set()
    while pending or keeps:
        if not pending:  # a KEEP is needed only for a value that nothing else reads
            keep = keeps.pop()
            pending += [keep] * (not live.issuperset(keep.reads()))
        elif (item := pending.pop()) not in live:
            live.add(item)
            pending += sources.get(item, ())
    return {item for item in live if type(item) is Instr}, live


def without_unused(body: Block, roots: list[Var]) -> Block:
    body = _without_overwritten_stores(body)
    instrs, live = needed(body, roots)
    tapes = {instr.outs[0]: instr.args[0] for instr in walk(body) if instr.op is ir.READER}

    def trimmed(instr: Instr) -> Instr:
        if instr.op is ir.PUSH:
            tape, *values = instr.args
            return replace(instr, args=(tape, *(value for slot, value in enumerate(values) if (tape, slot) in live)))
        if instr.op is ir.POP:
            tape = tapes[instr.args[0]]
            return replace(instr, outs=tuple(out for slot, out in enumerate(instr.outs) if (tape, slot) in live))
        return replace(instr, blocks=tuple(map(sweep, instr.blocks))) if instr.blocks else instr

    def sweep(block: Block) -> Block:
        return [trimmed(instr) for instr in block if instr in instrs]

    return sweep(body)


def pruned(program: Program) -> Program:
    return replace(program, body=without_unused(program.body, ir.vars_in(tuple(program.outputs))))


def simplified(program: Program) -> Program:
    program = pruned(program)
    for _ in range(8):
        size = sum(1 for _ in walk(program.body))
        program = pruned(replayed(program))
        if size - sum(1 for _ in walk(program.body)) <= size // 200:
            break
    return program
