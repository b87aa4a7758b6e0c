"""Compiling one version of an operator. This module, and the compiler with it, is imported on first use."""

import importlib.util
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..compiler import ir
from ..compiler.calling.entry import Runner, make_entry, source_runner
from ..compiler.calling.staged_call import Request, compile_error, stage
from ..compiler.calling.suspended import Suspended, suspended_runner
from ..compiler.frontend.context import Decisions
from ..compiler.frontend.sequences import OUTGROWN
from ..compiler.linearization import NOT_A_NUMBER
from ..compiler.staging import ASSUMED
from ..errors import CompileError, Site, message
from ..values.point import Point
from .outcomes import MISS, Entry, Failed, NotYet

LONG_PROGRAM = 2000  # instructions; "auto" waits longer before it makes machine code of more
WORK_PER_INSTRUCTION = 200
MAX_ROOM = 1 << 24
INSTALL_FAST = 'Install llvmlite: pip install ".[fast]" in a clone of pullback, or pip install llvmlite.'


def has_llvm() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


@dataclass(eq=False)
class Version:
    entry: Entry
    engine: str
    is_pure: bool  # running it a second time would not show
    notes: list[str] = field(default_factory=list)  # on what is left to Python
    sites: dict[str, Site | None] = field(default_factory=dict)  # of the checks, by reason

    def reason(self, failure: Failed) -> str:
        cause = failure.__cause__
        return str(cause) if isinstance(cause, ir.Fault) else f"{type(cause).__name__}: {cause}"

    def met_nan(self, failure: Failed) -> bool:
        return self.reason(failure) == NOT_A_NUMBER

    def met_change(self, failure: Failed) -> bool:
        return self.reason(failure) == ASSUMED

    def needs_room(self, failure: Failed) -> bool:
        return self.reason(failure) == OUTGROWN

    def cannot_run(self, failure: Failed) -> CompileError:
        site = getattr(failure.__cause__, "site", None) or self.sites.get(self.reason(failure))
        return compile_error(f"Compiled code cannot take this call: {self.reason(failure)}.", site)


class Compiler:
    """Compiles versions of one operator on one function, learning from each attempt."""

    def __init__(self, compute: Callable[..., Any], wrt: Any, take_care: Callable[[], None]) -> None:
        self.compute, self.wrt, self.decisions, self.take_care = compute, wrt, Decisions(), take_care

    def make_room(self) -> bool:
        """Provide for longer lists from now on, unless they look endless."""
        self.decisions.room *= 4
        return self.decisions.room <= MAX_ROOM

    def version(self, roots: tuple[Any, ...], engine: str, is_careful: bool, work_done: float = math.inf) -> Version:
        if engine == "native" and not has_llvm():
            raise CompileError(message('The "native" engine needs llvmlite.', INSTALL_FAST))
        is_named = engine != "auto"
        engine = engine if is_named else "native" if has_llvm() else "source"
        calls: list[tuple[Site | None, str]] = []

        def native_runner(program: ir.Program) -> Runner:
            from ..native.running import compile_natively

            return compile_natively(program, calls)

        make_runner = native_runner if engine == "native" else source_runner
        suspends = getattr(self.compute, "suspends", None)
        call = stage(Request(self.compute, self.wrt, suspends, is_careful, False, make_runner), roots, self.decisions)

        instrs = [*ir.walk(call.program.body)]
        if suspends and not is_named and (impure := next(filter(ir.is_impure, instrs), None)):
            cause = "A compiled pullback or differential that met a NaN could not repeat this draw or primitive."
            raise CompileError(message(cause, 'Name engine="source" if no NaN can arise.', impure.site))
        if (
            engine == "native"
            and len(instrs) > LONG_PROGRAM
            and work_done < (needed := WORK_PER_INSTRUCTION * len(instrs))
        ):
            raise NotYet(needed - work_done)

        notes = []
        if engine == "native":
            from ..native.running import obstacle

            if instr := obstacle(call.program):
                cause = "Complex, half and extended precision have no native form, so all runs as generated NumPy."
                engine, make_runner = "source", source_runner
                notes = [cause if instr.site is None else f"{instr.site}\n{cause}"]
        try:
            if suspends:
                entry = self._resuming(make_entry(call, suspended_runner(call, make_runner), MISS, Failed, True))
            else:
                entry = make_entry(call, make_runner(call.program), MISS, Failed, False)
        except ir.CannotStage as failure:
            raise compile_error(str(failure), failure.site) from None
        except Exception as error:  # our own fault, which must not stop "auto" from giving the derivative
            raise compile_error(f"The compiler failed, which is a bug in pullback: {error!r}.", None) from error
        notes += [
            f"{site}\n{what} stays a call from the machine code into Python." for site, what in dict.fromkeys(calls)
        ]
        sites = {instr.params["reason"]: instr.site for instr in instrs if instr.op is ir.CHECK}
        return Version(entry, engine, not call.has_effects and not any(map(ir.is_impure, instrs)), notes, sites)

    def _resuming(self, entry: Entry) -> Entry:
        def resuming(function: Any, args: Any, kwargs: Any, options: Any) -> Any:
            found = entry(function, args, kwargs, options)
            if found is MISS:
                return MISS
            return self.compute(
                lambda point: Suspended(point, found[0], found[1], self.take_care),
                Point(function, args, kwargs, self.wrt),
            )

        return resuming
