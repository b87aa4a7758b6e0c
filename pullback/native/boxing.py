"""Values with no native form, such as complex ones, stay Python objects that calls into Python hand on."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from ..compiler import ir
from ..compiler.builder import value_of
from ..compiler.ir import Block, Instr, Program, Type, Var, type_of
from ..rules.op import Op
from ..rules.ufuncs import store
from .llvm.code import is_supported

_BOX = Type((), ir.OBJECT)


def is_foreign(atom: Any) -> bool:
    return atom is not None and type_of(atom).dtype != object and not is_supported(type_of(atom).dtype)


def touches_foreign(instr: Instr) -> bool:
    return not instr.blocks and any(map(is_foreign, (*instr.args, *instr.outs)))


def _evaluated(op: Op, *args: Any, **params: Any) -> Any:
    if op is ir.CONSTANT:
        return params["value"]
    if op is ir.CELL:
        return np.empty(params["shape"], params["dtype"])
    settings = {name: value_of(value) for name, value in params.items()}
    if op is ir.LOAD:
        part = args[0][settings["index"]].copy()
        return part.item() if params["weak"] else part
    if op in (ir.STORE, ir.ADD):
        target, index, value = args[0], settings["index"] or ..., args[1]
        store(target, index, value, accumulate=op is ir.ADD)
        return ()
    return op.evaluate(*args, **settings)


def boxed(program: Program) -> Program:
    boxes: dict[Var, Var] = {}

    def swap(var: Var) -> Var:
        return boxes.setdefault(var, Var(_BOX)) if is_foreign(var) else var

    def converted(instr: Instr) -> Instr:
        if instr.blocks or not touches_foreign(instr):
            return replace(instr, blocks=tuple(map(block, instr.blocks))) if instr.blocks else instr
        op, params = instr.op, dict(instr.params)
        if op is ir.CELL:
            params = {"shape": instr.outs[0].shape, "dtype": instr.outs[0].dtype}
        params |= {"weak": instr.outs[0].weak} if op is ir.LOAD else {} if instr.outs else {"unpacks": True}
        if op in (ir.PUSH, ir.POP, ir.KEEP, ir.EFFECT):
            params = instr.params
        else:
            op = Op(f"{op.name} of complex or unusual numbers", functools.partial(_evaluated, op), "closure")
        return Instr(op, ir.map_vars(swap, instr.args), params, tuple(map(swap, instr.outs)), site=instr.site)

    def block(body: Block) -> Block:
        return [*map(converted, body)]

    return Program([*map(swap, program.inputs)], block(program.body), [*ir.map_vars(swap, tuple(program.outputs))])
