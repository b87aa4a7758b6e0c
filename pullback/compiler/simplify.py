"""Making a program smaller: replaying it with cells merged, and pruning it, until little more is gained."""

from collections import defaultdict
from dataclasses import replace

from . import ir
from .builder import Builder
from .ir import Block, Instr, Program, Var, walk
from .pruning import pruned
from .replay import Replay


class _Merging(Replay):
    def __init__(self, body: Block) -> None:
        super().__init__(Builder())
        self.same: dict[Var, Var] = {}
        _copied_cells(body, self.same)

    def instruction(self, instr: Instr) -> None:
        if instr.op is ir.CELL and instr.outs[0] in self.same:
            self.values[instr.outs[0]] = self[self.same[instr.outs[0]]]
        else:
            super().instruction(instr)

    def cells_written(self, instr: Instr) -> set[Var]:
        return {self[self.same.get(cell, cell)] for cell in ir.written_cells(instr)}


def replayed(program: Program) -> Program:
    replay = _Merging(program.body)
    replay.block(program.body)
    return replace(program, body=replay.builder.scopes[0].body, outputs=[*replay[tuple(program.outputs)]])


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


def simplified(program: Program) -> Program:
    program = pruned(program)
    for _ in range(8):
        size = sum(1 for _ in walk(program.body))
        program = pruned(replayed(program))
        if size - sum(1 for _ in walk(program.body)) <= size // 200:
            break
    return program
