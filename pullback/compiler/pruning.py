"""Dropping the instructions, the stores and the slots of tapes that nothing needs."""

from collections import defaultdict
from collections.abc import Set
from dataclasses import replace
from typing import Any

from . import ir
from .ir import Block, Instr, Program, Var, walk


def _without_overwritten_stores(block: Block, later: Set[Var] = frozenset()) -> Block:
    kept = []
    overwritten = {*later, *(instr.outs[0] for instr in block if instr.op is ir.CELL)}  # a cell ends with its block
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


def without(block: Block, ops: set[Any]) -> Block:
    return [
        replace(instr, blocks=tuple(without(inner, ops) for inner in instr.blocks)) if instr.blocks else instr
        for instr in block
        if instr.op not in ops
    ]
