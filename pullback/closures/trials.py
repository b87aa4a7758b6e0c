"""Running code with its entries kept off the tape, as a solver's trial evaluations are."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

import numpy as np

from ..rules.op import Op, Rule, Trace

# Operations that decide something inside, each with what it decides. `x / abs(x)` jumps too.
_DECIDE: dict[str, Rule] = {
    "remainder": np.floor_divide,
    "fmod": lambda a, b: np.trunc(np.divide(a, b)),
    "copysign": lambda a, b: np.signbit(b),
    **dict.fromkeys(("absolute", "fabs", "arctan2", "heaviside"), lambda x, *others: np.signbit(x)),
}


def decision_of(op: Op) -> Rule | None:
    return _DECIDE.get(op.name) if op.form == "elementwise" else None


class Trial:
    """Collects what this thread records on the tapes that are open already, or `only` on one of them."""

    def __init__(self, only: Trace | None = None) -> None:
        self.only = only
        self.outer = current_trial.get()
        self.level = Trace().level
        self.entries: dict[Any, list[Any]] = {}
        self.decisions: list[bytes] = []

    def covers(self, tape: Trace) -> bool:
        return tape.level < self.level and (self.only is None or self.only is tape)

    def entries_for(self, tape: Any) -> list[Any]:
        if self.covers(tape):
            return self.entries.setdefault(tape, [])
        return self.outer_entries_for(tape)

    def outer_entries_for(self, tape: Any) -> list[Any]:
        return tape.entries if self.outer is None else self.outer.entries_for(tape)


current_trial: ContextVar[Trial | None] = ContextVar("current_trial", default=None)


def note_decision(tape: Trace, outcome: Any) -> None:
    """Tell the trial, if there is one, of a comparison or another step function of a differentiated value."""
    trial = current_trial.get()
    while trial is not None and not trial.covers(tape):
        trial = trial.outer
    if trial is not None and isinstance(outcome, int | float | np.ndarray | np.generic):
        trial.decisions.append(np.asarray(outcome).tobytes())
