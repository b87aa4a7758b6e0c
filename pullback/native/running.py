"""Compiling a program, and the generated Python that hands it its inputs, its outputs and a workspace."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compiler import ir
from ..compiler.calling.entry import Runner
from ..compiler.ir import Fault, Instr, Program, Var, type_of
from ..compiler.peepholes import made_by
from ..compiler.typing_ import static_size
from ..errors import Site
from ..rules.shaping import permute
from . import threads
from .boxing import boxed, is_foreign, touches_foreign
from .callbacks import State
from .elements import converted
from .expanding import expanded
from .llvm import machine
from .llvm.code import BIT, F64, I64, PYTHON_RAISED, WIDE, Code, Module, Value
from .llvm.interpreter import DATA, DENSE, FLAGS
from .lowering import Lowering
from .memory import KEPT_BYTES, NO_MEMORY, Workspace, aligned_empty, dense
from .pacing import Paced

FOREIGN_SHARE = 0.2  # of the operations; with more calls into Python than that, generated NumPy is faster
MOST_INLINED = 80  # elementary functions in one program; copying more would slow compiling more than it speeds running
LARGE_OUTPUT = 4096  # a transposed output of more elements is left in Fortran order
NOT_DENSE = "an input is not contiguous and aligned"
_UNLISTED = ("plumbing", "slope", "given_slope")  # the roles of operations that the user did not call
_HEADER = f"define ptr @entry(ptr %self, ptr %args, i64 %count) {WIDE}"
_METADATA = '!0 = !{!"branch_weights", i32 1, i32 10000}\n!1 = !{}'


@dataclass
class Lowered:
    """The function takes the State, its memory, the inputs, and an empty array for each array output."""

    text: str
    lowering: Lowering
    faults: list[tuple[str, Site | None]]
    offsets: dict[int, int]  # of the scalar outputs in the workspace, by position


def _untransposed(output: Any) -> Var | None:
    instr = made_by(output, permute)
    is_large = instr and len(output.shape) == 2 and (static_size(output.shape) or 0) > LARGE_OUTPUT
    return instr.args[0] if is_large else None


def lowered(program: Program, width: int) -> Lowered:
    code = Code(Module())

    def argument(position: int) -> str:
        return code.load("ptr", code.offset("%args", position, "ptr"))

    def data_of(array: str) -> str:
        return code.load("ptr", code.offset(array, DATA))

    workspace = Workspace(code, data_of(argument(1)))
    lowering = Lowering(code, workspace, width, argument(0))
    inputs = sorted(enumerate(program.inputs, 2), key=lambda pair: bool(pair[1].shape))  # extents first
    for position, var in inputs:
        given = argument(position)
        if var.shape:
            flags = code.let(f"and i32 {code.load('i32', code.offset(given, FLAGS))}, {DENSE}")
            code.fail_if(code.test(f"icmp ne i32 {flags}, {DENSE}"), (NOT_DENSE, None))
            lowering.memories[var] = dense(code, data_of(given), var.dtype, lowering.extents(var.shape), True)
        elif var.dtype.kind == "f":
            lowering.scalars[var] = converted(
                code, Value(code.call("double", "PyFloat_AsDouble", f"ptr {given}"), F64), var.dtype
            )
        else:
            number = Value(code.call("i64", "PyLong_AsLongLong", f"ptr {given}"), I64)
            lowering.scalars[var] = (
                number._replace(dtype=var.dtype) if var.dtype == object else converted(code, number, var.dtype)
            )
    stores, offsets, position = [], {}, len(inputs) + 2
    for at, output in enumerate(program.outputs):
        output = _untransposed(output) or output
        cell = Var(type_of(output))
        if cell.shape:
            pointer, position = data_of(argument(position)), position + 1
        else:
            offsets[at] = workspace.take(8, is_reusable=False)[0]
            pointer = workspace.at(offsets[at])
        lowering.written_once.add(cell)
        lowering.memories[cell] = dense(code, pointer, cell.dtype, lowering.extents(cell.shape))
        stores.append(Instr(ir.STORE, (cell, output), {"index": ir.WHOLE}))
    lowering.choose_layouts(program.body, [*program.inputs, *program.outputs])
    lowering.block([*program.body, *stores])
    workspace.release_large_slots()
    for status, fault in enumerate([None, *code.faults]):
        if fault is not None:
            code.do(f"{code.faults[fault]}:")
        is_raised = fault is not None and fault[0] == PYTHON_RAISED
        code.do(f"ret ptr {'null' if is_raised else code.call('ptr', 'PyLong_FromLongLong', f'i64 {status}')}")
    text = f"{code.module.text()}\n{_HEADER} {{\nstart:\n{code.text()}\n}}\n{_METADATA}\n"
    copying = "alwaysinline" if code.module.copied_calls <= MOST_INLINED else "noinline"
    text += f"attributes #0 = {{ {copying} nounwind memory(none) }}\n"
    return Lowered(text, lowering, [*code.faults], offsets)


def _wrapper(program: Program, offsets: dict[int, int], space: dict[str, Any]) -> str:
    names = [f"in{i}" for i in range(len(program.inputs))]
    objects = [name for name, var in zip(names, program.inputs) if var.dtype == object]
    given = [
        str(objects.index(name)) if name in objects else f"int({name})" if var.dtype == BIT and not var.shape else name
        for name, var in zip(names, program.inputs)
    ]
    arrays, results = [], []
    for at, kind in enumerate(map(type_of, program.outputs)):
        space[f"dtype{at}"] = kind.dtype
        if kind.shape:
            is_turned = _untransposed(program.outputs[at]) is not None
            extents = [names[program.inputs.index(n)] if type(n) is Var else str(n) for n in kind.shape]
            shape = ", ".join(extents[:: -1 if is_turned else 1])
            arguments = f"({shape})" + f", dtype{at}" * (kind.dtype != F64)
            is_large = (static_size(kind.shape) or 0) > 8 * LARGE_OUTPUT
            arrays.append(f"out{at} = {'aligned_empty' if is_large else 'empty'}({arguments})")
            results.append(f"out{at}" + ".T" * is_turned)
        elif kind.dtype == object:
            results.append(f"state.objects[state.words[{offsets[at] // 8}]]")
        else:
            number = (
                f"state.floats[{offsets[at] // 8}]"
                if kind.dtype == F64
                else f"np.ndarray((), dtype{at}, state.memory, {offsets[at]})[()]"
            )
            results.append(f"{number}.item()" if kind.weak else number)
    has_objects = bool(objects) or any(
        out.dtype == object and instr.op not in (ir.TAPE, ir.READER)
        for instr in ir.walk(program.body)
        for out in instr.outs
    )
    lines = [
        f"def run({', '.join(names)}):",
        *["if not helpers.are_started: helpers.start()"] * ("helpers" in space),
        *arrays,
        "try: state = pool.pop()",
        "except IndexError: state = new_state()",
        *[f"state.objects = [{', '.join(objects)}]"] * has_objects,
        f"if fault := compiled({', '.join(['state', 'state.memory', *given, *(line.split()[0] for line in arrays)])}):",
        f"    return handle(fault, state, {', '.join(names)})",
        f"results = ({''.join(f'{result}, ' for result in results)})",
        *["state.objects = []"] * has_objects,
        "pool.append(state)",
        "return results",
    ]
    return "\n    ".join(lines)


def obstacle(program: Program) -> Instr | None:
    """An operation on complex numbers, if there are so many that generated NumPy beats machine code."""
    instrs = [*ir.walk(program.body)]
    foreign = [instr for instr in instrs if touches_foreign(instr)]
    literals = [atom for instr in foreign if instr.op is ir.PUSH for atom in instr.args if type(atom) is not Var]
    if len(foreign) > FOREIGN_SHARE * len(instrs) or any(map(is_foreign, [*program.outputs, *literals])):
        return foreign[0] if foreign else Instr(ir.ALIAS, (), {})
    return None


def compile_natively(program: Program, calls: list[tuple[Site | None, str]]) -> Runner:
    """`calls` is told of each operation that stays in Python."""
    target = machine.host()
    program = boxed(expanded(program, target.width))
    result = lowered(program, target.width)
    workspace, callbacks, faults = result.lowering.workspace, result.lowering.callbacks, result.faults
    calls += [(call.instr.site, call.instr.op.name) for call in callbacks if call.instr.op.role not in _UNLISTED]
    pool: list[State] = []
    size, slots, are_arrays = workspace.size, workspace.slots, [bool(var.shape) for var in program.inputs]

    def handle(number: int, state: State, *inputs: Any) -> Any:
        state.objects = []
        if all(state.words[slot // 8 + 1] <= KEPT_BYTES for slot in slots):  # only a finished run frees larger ones
            pool.append(state)
        reason, site = faults[number - 1]
        if reason == NOT_DENSE:
            return again(*(np.require(x, None, ("C", "A")) if wanted else x for x, wanted in zip(inputs, are_arrays)))
        raise MemoryError(reason) if reason == NO_MEMORY else Fault(reason, site)

    space: dict[str, Any] = {
        "np": np,
        "empty": np.empty,
        "aligned_empty": aligned_empty,
        "pool": pool,
        "handle": handle,
        "new_state": lambda: State(size, slots, callbacks),
    }
    if threads.SHARE in result.text:
        space["helpers"] = threads.helpers()
    space["compiled"] = machine.builtin_function(result.text, target, result.lowering.constants)
    exec(compile(_wrapper(program, result.offsets, space), "<native call>", "exec"), space)
    run: Runner = space.pop("run")
    again: Runner = weakref.proxy(run)  # no cycle: the garbage collector cannot tell how much a workspace holds
    if result.lowering.divided_sizes and all(static_size(var.shape) is not None for var in program.inputs):
        run = Paced(run, space["helpers"])
    return np.errstate(all="ignore")(run) if callbacks else run
