"""Staging a derivative for a reader: the engines' sweeps and rules, with the choices that make the text clear."""

from collections import Counter
from dataclasses import replace
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ...rules import modes, shaping
from ...rules.indexing import getitem
from ...rules.op import Op
from ...values.point import Point
from ...values.trees import NUMERIC, leaves_of, structure_of, tangent_from, with_leaves
from .. import ir
from ..calling.staged_call import Request, StagedCall, stage
from ..calls import DifferentialCall, PullbackCall
from ..forward import Forward
from ..frontend.context import Decisions
from ..ir import CannotStage, Instr, Span, type_of
from ..linearization import StagedLinearization
from ..peepholes import made_by
from ..pruning import needed
from ..quoting import references
from ..reverse import unbroadcast
from ..staging import Staging
from .tidying import tidied

_SPREAD = Op("unbroadcast", unbroadcast, "discrete")


def exposed(
    request: Request, roots: tuple[Any, ...], decisions: Decisions, is_nested: bool, parameters: list[str]
) -> StagedCall:
    """Like `stage` for a request that suspends."""
    is_forward = request.suspends == "push"

    def compute(linearize: Any, point: Point) -> tuple[Any, Any]:
        linear = linearize(point)
        _name_uniquely(linear, parameters)
        for instr in ir.walk(linear.block):
            _choose_rule(linear.trace, instr, is_forward)
        if not is_forward:
            return linear.value, point.tangent(linear.suspended(False))
        value, tangents = (linear.value, linear.suspended(True)) if is_nested else _in_one_sweep(linear)
        return value, tangent_from(linear.structure, iter(tangents))

    call = stage(replace(request, compute=compute, suspends=None), roots, decisions)
    value, later = call.result
    program = replace(call.program, deferred=structure_of(later, NUMERIC).leaf_count)
    return replace(call, program=tidied(program, is_forward and not is_nested), result=value, later=later)


def _in_one_sweep(linear: StagedLinearization) -> tuple[Any, list[Any]]:
    """The value is taken from the sweep that has the tangents, so that no loop runs twice."""
    builder = linear.trace.builder
    seeds = builder.append(ir.RESUME, kinds=[type_of(var)._replace(weak=False) for var in linear.sources])
    sweep = Forward(linear.trace, linear.block, linear.sources, linear.results)
    with builder.keeping_faults(0):
        (tangents,) = sweep.run([seeds], {})
    values = map(linear._like, sweep[tuple(linear.results)], leaves_of(linear.structure, linear.value))
    return with_leaves(linear.structure, linear.value, values), linear._finished(tangents, linear.outputs)


def _name_uniquely(linear: StagedLinearization, parameters: list[str]) -> None:
    """Number the values of a reassigned variable now, so that each derivative has the number of its value."""
    live = needed(linear.block, ir.vars_in((*linear.results, *linear.sources)))[0]
    instrs = [instr for instr in ir.walk(linear.block) if instr in live]
    values = [out for instr in instrs for out in instr.outs]
    uses = Counter(var for instr in instrs for var in instr.reads())
    spoken = {var.name for var in values}
    counts = Counter(set(parameters) - {var.name for var in linear.sources})

    def numbered(name: str) -> str:
        counts[name] += 1
        while counts[name] > 1 and f"{name}_{counts[name]}" in spoken:
            counts[name] += 1
        return name if counts[name] == 1 else f"{name}_{counts[name]}"

    for var in linear.sources:
        var.name = var.name and numbered(var.name)
    # A loop's variable comes next, and has one name for all that is loaded from it and stored in it.
    cells = {name: numbered(name) for name in {i.outs[0].name for i in instrs if i.op is ir.CELL} if name}
    carried = {i.args[1] for i in instrs if i.op is ir.STORE and getattr(i.args[1], "name", "") == i.args[0].name}
    for instr in instrs:
        for out in [out for out in instr.outs if out not in linear.sources and instr.op is not ir.LOOP]:
            if instr.op is getitem and not out.name and uses[out] > 1 and (whole := instr.args[0].name):
                index = instr.params["index"]
                out.name = (
                    "_".join([whole, *map(str, index)]) if all(type(i) is int and i >= 0 for i in index) else None
                )
            if out.name and (out in carried or instr.op in (ir.LOAD, ir.CELL)):
                out.name = cells.get(out.name, out.name)
            elif out.name:
                out.name = numbered(out.name)


def _choose_rule(trace: Staging, instr: Instr, is_forward: bool) -> None:
    op = instr.op
    if op is getitem and _moves_only_unit_axes(instr):  # its pullback then needs no array of zeros
        instr.op, instr.params = shaping.reshape, {"shape": instr.outs[0].shape}
    elif op.form == "closure" and op.joint is not None:
        instr.op = replace(op, joint=_primitive_pullback(trace, instr), differential=_primitive_differential(trace, op))
    elif not is_forward and (rule := _algorithm(instr)):
        instr.op = replace(op, pullbacks=(), joint=_call_of(trace, rule))
    elif is_forward and trace.fits_at_run_time and ir.base_op(op) in (np.add, np.subtract):
        instr.op = replace(op, differential=_spreading(trace, op, len(ir.vars_in(instr.args))))


def _moves_only_unit_axes(instr: Instr) -> bool:
    before, after = instr.args[0].shape, instr.outs[0].shape
    is_plain = all(
        item is None or type(item) is int or type(item) is Span and item.step == 1 for item in instr.params["index"]
    )
    is_static = not ir.vars_in((before, after, instr.params["index"]))
    return (
        is_plain
        and is_static
        and bool(before and after)
        and [n for n in before if n != 1] == [n for n in after if n != 1]
    )


def _algorithm(instr: Instr) -> FunctionType | None:
    """The pullback of a matrix operation, if it is a `def` that can be printed and called as it is."""
    op = instr.op
    rule = op.joint or (op.pullbacks[0] if len(op.pullbacks) == len(instr.args) == 1 else None)
    if op.form != "general" or instr.params or type(rule) is not FunctionType or not rule.__name__.isidentifier():
        return None
    kinds = [*map(type_of, instr.args + instr.outs)]
    if any(len(kind.shape) != 2 or kind.dtype != kinds[0].dtype for kind in kinds):
        return None
    is_plain = all(isinstance(x, ModuleType) or type(x) is Op and x.form == "general" for x in references(rule))
    return rule if is_plain else None


def _call_of(trace: Staging, rule: FunctionType) -> Any:
    op = Op(rule.__name__, rule, "discrete")

    def joint(*operands: Any) -> Any:
        atoms = [*map(trace.atom, operands)]
        params = {"unpacks": True} if len(atoms) > 3 else {}
        return trace.wrap_all(trace.builder.emit_opaque(op, atoms, params, [*map(type_of, atoms[2:])]))

    return joint


def _primitive_pullback(trace: Staging, instr: Instr) -> Any:
    """The usual rule, noting where each cotangent lies in what the user's pullback returns."""
    usual, rule = instr.op.joint, getattr(getattr(instr.op.evaluate, "__self__", None), "plain_rule", None)

    def joint(*operands: Any) -> Any:
        parts = usual(*operands)  # type: ignore[misc]
        places = tuple(i for i, part in enumerate(parts) if part is not None)
        if places and rule is not None:
            made = trace.atom(parts[places[0]]).instr
            code = getattr(rule, "__code__", None)
            may_be_longer = code is None or code.co_argcount != len(parts)
            made.op = replace(made.op, evaluate=PullbackCall(places, len(parts), may_be_longer))
        return parts

    return joint


def _primitive_differential(trace: Staging, op: Op) -> Any:
    """A forward rule is called as it is written. Transposing a pullback takes this library, so it has no source."""
    application: Any = getattr(op.evaluate, "__self__", None)
    rule = getattr(application, "plain_rule", None) and application.primitive.forward_rule

    def differential(tangents: Any, y: Any, *args: Any) -> Any:
        if rule is None:
            raise CannotStage(f"The forward mode of the primitive {op.name} has no source without @pb.differential_of.")
        given = [np.zeros_like(x) if t is None else t for t, x in zip(tangents, args) if modes.is_inexact(x)]
        spelled: Any = DifferentialCall(rule, tuple(map(modes.is_inexact, args)))
        call = Op("differential", spelled, "closure", role="slope")
        kind = type_of(trace.atom(y[0]))._replace(weak=False)
        return trace.wrap(trace.builder.emit_opaque(call, [*map(trace.atom, (*args, *given))], {}, [kind])[0]), None

    return differential


def _spreading(trace: Staging, op: Op, variables: int) -> Any:
    """A constant term has no tangent, but it may broadcast the other's."""

    def differential(tangents: Any, y: Any, *args: Any) -> Any:
        t = modes.push(op, tangents, y, args, {}, lambda *_: None)
        if sum(part is not None for part in tangents) == variables:
            return t
        result, term = trace.atom(y), trace.atom(t)
        term = spread.args[0] if (spread := made_by(term, shaping.broadcast)) else term
        return trace.wrap(trace.builder.emit_opaque(_SPREAD, (term, result), {}, [type_of(result)])[0])

    return differential
