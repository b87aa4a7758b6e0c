"""The generated function through which compiled code is called: guard, run, commit the effects, build the result."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..values.fields import TangentVector
from ..values.trees import leaves_of, number_kind, structure_of, with_leaves
from .frontend.effects import Log
from .frontend.outside import Outside
from .ir import CannotStage, Program
from .printer import print_function
from .staged_call import ROOTS, StagedCall
from .staging import NUMERIC

MISS: Any = type("Miss", (), {})()
Entry = Callable[[Any, tuple[Any, ...], dict[str, Any], dict[str, Any]], Any]
Runner = Callable[..., Any]  # from a program's inputs to its outputs, each of which the caller owns


class Failed(Exception):
    """Compiled code gave up on a call, having changed nothing. Its cause says why."""


def source_runner(program: Program) -> Runner:
    printer = print_function(program)
    space = printer.namespace()
    name = printer.lines[0].removeprefix("def ").partition("(")[0]
    exec(compile("\n".join(printer.lines), f"<derivative of {program.name}>", "exec"), space)
    function = space[name]

    def run(*inputs: Any) -> list[Any]:
        with np.errstate(all="ignore"):
            return [np.array(output) if type(output) is np.ndarray else output for output in function(*inputs)]

    return run


def _built(value: Any, names: Iterator[str], outside: Outside) -> str:
    """An expression for `value`, whose numeric leaves are in the variables `names`."""
    if number_kind(value):
        return f"np.array({next(names)})" if isinstance(value, np.ndarray) and not value.ndim else next(names)
    if type(value) in (tuple, list):
        parts = "".join(f"{_built(part, names, outside)}, " for part in value)
        return f"({parts})" if type(value) is tuple else f"[{parts}]"
    if type(value) is dict:
        return "{" + ", ".join(f"{outside.constant(key)}: {_built(part, names, outside)}" for key, part in value.items()) + "}"
    if type(value) is TangentVector:
        return f"{outside.constant(TangentVector)}(**{_built(vars(value), names, outside)})"
    if origin := outside.origins.get(id(value)):
        if not structure_of(value, NUMERIC).leaf_count:
            return origin
    structure = structure_of(value, NUMERIC)
    if not structure.leaf_count:
        if not isinstance(value, str | type | None):
            raise CannotStage(f"The function returns a {type(value).__name__}.")
        return outside.constant(value)
    leaves = _built([*leaves_of(structure, value)], names, outside)
    blank = with_leaves(structure, value, iter([None] * structure.leaf_count))
    return f"{outside.constant(with_leaves)}({outside.constant(structure)}, {outside.constant(blank)}, iter({leaves}))"


def make_entry(call: StagedCall, run: Runner) -> Entry:
    outside = call.outside
    outputs = [f"out{i}" for i in range(len(call.program.outputs))]
    lines = [
        f"def entry({', '.join(ROOTS)}):",
        "    try:",
        *(f"        {line}" for line in outside.lines),
        "    except (AttributeError, LookupError, TypeError, ValueError): return MISS",
        *[f"    log = Log({', '.join(call.generators)})"] * call.has_effects,
        f"    try: [{', '.join(outputs)}] = run({', '.join(call.inputs)})",
        "    except Exception as error:",
        *["        log.roll_back()"] * call.has_effects,
        "        raise Failed from error",
        *["    log.commit()"] * call.has_effects,
        f"    return {_built(call.result, iter(outputs), outside)}",
    ]
    space = {**outside.space, "MISS": MISS, "Log": Log, "Failed": Failed, "run": run}
    exec(compile("\n".join(lines), "<guard>", "exec"), space)
    return space["entry"]  # type: ignore[no-any-return]
