"""Which variables depend on the differentiated inputs, and which of those the results depend on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..rules.modes import differentiates
from . import ir
from .calls import Call
from .ir import Block, Var, walk


def _is_inexact(var: Any) -> bool:
    return type(var) is Var and var.dtype.kind in "fc"


def has_no_rule(instr: ir.Instr) -> bool:
    return type(instr.op.evaluate) is Call and instr.op.form != "discrete" or instr.op.role == "slope"


def require_rule(instr: ir.Instr) -> None:
    if has_no_rule(instr):
        what = "The rule of a primitive or a solver" if instr.op.role == "slope" else instr.op.name
        raise ir.CannotStage(f"{what} has no compiled derivative.")


def _flows(block: Block) -> Iterator[tuple[Any, Any]]:
    """Each pair (source, target) between which a derivative passes. A tape's slots are (tape, position)."""
    tapes = {}
    for instr in walk(block):
        op, args = instr.op, instr.args
        if op in (ir.STORE, ir.ADD):
            yield from [(args[1], args[0])] * (_is_inexact(args[1]) and _is_inexact(args[0]))
        elif op is ir.READER:
            tapes[instr.outs[0]] = args[0]
        elif op is ir.PUSH:
            yield from ((value, (args[0], slot)) for slot, value in enumerate(args[1:]) if type(value) is Var)
        elif op is ir.POP:
            yield from (((tapes.get(args[0]), slot), out) for slot, out in enumerate(instr.outs))
        else:
            passes = op in (ir.LOAD, ir.ALIAS) or has_no_rule(instr)
            outs = [out for out in instr.outs if _is_inexact(out) or out.dtype == object and op.form == "closure"]
            for position, arg in enumerate(args):
                if type(arg) is Var and (passes or differentiates(op, position)):
                    yield from ((arg, out) for out in outs)


def _reached(starts: Iterable[Any], edges: Iterable[tuple[Any, Any]]) -> set[Any]:
    following = defaultdict(list)
    for source, target in edges:
        following[source].append(target)
    seen, pending = set(), list(starts)
    while pending:
        if (item := pending.pop()) not in seen:
            seen.add(item)
            pending += following[item]
    return seen


def reached_from(block: Block, sources: Iterable[Var]) -> set[Any]:
    return _reached(sources, _flows(block))


def active_in(block: Block, sources: Iterable[Var], results: Iterable[Var]) -> set[Any]:
    edges = [*_flows(block)]
    return _reached(sources, edges) & _reached(results, ((target, source) for source, target in edges))
