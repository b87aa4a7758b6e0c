"""The calls of NumPy's functions that the sample rows make, to be made again with other types and layouts."""

import copy
from dataclasses import dataclass
from functools import cache
from types import ModuleType

import numpy as np
from sample_calls import all_rows, run_watched

from pullback.closures.traced import plain
from pullback.errors import PACKAGE_FOLDER, name_of
from pullback.rules.table import Definition

OTHER_FAMILIES = ("scipy", "pandas", "solvers", "sampling:", "standard_library")


@dataclass(frozen=True)
class Hole:
    number: int


@dataclass(frozen=True, eq=False)
class Call:
    """`function(*args, **kwargs)`, with a hole for each of its floating `operands`."""

    name: str
    function: object
    args: tuple
    kwargs: dict
    operands: list


def _hollowed(value, operands):
    if type(value) in (list, tuple):
        return type(value)(_hollowed(part, operands) for part in value)
    if isinstance(value, np.ndarray | np.generic | float | complex) and np.result_type(value).kind in "fc":
        operands.append(copy.copy(value))
        return Hole(len(operands) - 1)
    return value


def _form(value):
    """What tells one call from another. It is None for an object, which cannot be given again."""
    if type(value) in (list, tuple):
        parts = tuple(map(_form, value))
        return None if None in parts else parts
    if isinstance(value, np.ndarray | np.generic | float | complex):
        return np.ndim(value), np.result_type(value).kind
    return repr(value) if value is None or isinstance(value, int | str | slice | range | type | np.dtype) else None


def _is_the_rows_own(frame):
    while (frame := frame.f_back).f_code.co_filename.startswith(PACKAGE_FOLDER):
        if frame.f_code is Definition.__call__.__code__:
            return False
    return True


@cache
def recorded_calls():
    calls = {}

    def note(frame, event, argument):
        if frame.f_code is not Definition.__call__.__code__ or event != "call" or not _is_the_rows_own(frame):
            return
        function, args, kwargs = (
            frame.f_locals["self"].function,
            *plain([frame.f_locals[n] for n in ("args", "kwargs")]),
        )
        is_method = not isinstance(getattr(function, "__self__", None), ModuleType | None)
        form = _form([args, *kwargs.items()])
        if name_of(function).startswith("numpy.") and not is_method and form is not None:
            args = _hollowed(args, operands := [])
            kwargs = {name: _hollowed(value, operands) for name, value in kwargs.items()}
            if operands:
                calls.setdefault((function, form), Call(name_of(function)[6:], function, args, kwargs, operands))

    run_watched([row for row in all_rows() if not row.name.startswith(OTHER_FAMILIES)], note)
    return [*calls.values()]


def filled(value, operands):
    if type(value) in (list, tuple):
        return type(value)([filled(part, operands) for part in value])
    return operands[value.number] if type(value) is Hole else value
