"""The generated function through which compiled code is called: guard, run, commit the effects, build the result."""

import traceback
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...values.fields import TangentVector
from ...values.trees import NUMERIC, leaves_of, number_kind, structure_of, with_leaves
from ..frontend.effects import Log
from ..frontend.outside import Outside
from ..ir import CannotStage, Program
from ..printer import print_function
from .staged_call import ROOTS, StagedCall

_FILE = "<generated derivative>"
Runner = Callable[..., Any]  # from a program's inputs to its outputs, each of which the caller owns


def source_runner(program: Program) -> Runner:
    printer = print_function(program)
    run, sites = owning(printer.function(_FILE)), printer.sites

    def located(*inputs: Any) -> Any:
        try:
            return run(*inputs)
        except Exception as error:
            lines = [
                line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == _FILE
            ]
            error.site = sites[lines[0] - 1] if lines else None  # type: ignore[attr-defined]
            raise

    return located


def owning(function: Runner) -> Runner:
    """Generated NumPy code may return views, or one array twice; the caller gets copies."""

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
        return (
            "{"
            + ", ".join(f"{outside.constant(key)}: {_built(part, names, outside)}" for key, part in value.items())
            + "}"
        )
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


def make_entry(call: StagedCall, run: Runner, miss: object, failed: type[Exception], suspends: bool) -> Any:
    """The function returns `miss` if its guard fails, and raises `failed` if the program gives up."""
    outside = call.outside
    outputs = [f"out{i}" for i in range(len(call.program.outputs) - call.program.deferred)]
    result = _built(call.result, iter(outputs), outside)
    if suspends:
        outputs, result = [*outputs, "resume"], f"{result}, resume"
    lines = [
        f"def entry({', '.join(ROOTS)}):",
        "    try:",
        *(f"        {line}" for line in outside.lines),
        "    except (AttributeError, LookupError, TypeError, ValueError): return MISS",
        *[f"    log = Log({', '.join(call.generators)})"] * call.has_effects,
        f"    try: [{', '.join(outputs)}] = run({', '.join(call.inputs)})",
        "    except TimeoutError: raise",  # an alarm's handler, not a fault: running again would defeat it
        "    except Exception as error:",
        *["        log.roll_back()"] * call.has_effects,
        "        raise Failed from error.with_traceback(None)",  # its frames hold the arrays of the failed run
        *["    log.commit()"] * call.has_effects,
        f"    return {result}",
    ]
    space = {**outside.space, "MISS": miss, "Log": Log, "Failed": failed, "run": run}
    exec(compile("\n".join(lines), "<guard>", "exec"), space)
    return space.pop("entry")  # no cycle, so that a dropped version frees its memory at once
