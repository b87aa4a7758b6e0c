"""The commonest operations, recorded without the layers of dispatch that `Tape.apply` is reached through.

A shortcut is called straight from the user's line. It takes only the plain case: one open tape, no nesting, and
real values. Anything else goes the long way.
"""

import sys
from typing import Any

import numpy as np

from ..rules.op import Op, Rule
from .shadows import SHADOWS
from .tape import LARGE, NO_PARAMS
from .traced import TracedArray, TracedScalar
from .trials import current_trial

_NUMBERS = frozenset({float, int, np.float64})
_VALUES = _NUMBERS | {np.ndarray}
_F64, _ARRAY = np.float64, np.ndarray
_frame, _trial = sys._getframe, current_trial.get


def binary(op: Op, otherwise: Rule) -> Rule:
    evaluate, is_power = op.evaluate, op.name == "power"

    def shortcut(a: Any, b: Any) -> Any:
        kind, other = type(a), type(b)
        if kind is TracedScalar or (kind is TracedArray and a._base is None):
            tape, x, first = a._trace, a._value, a._node
            if first is None or type(x) not in _VALUES:
                return otherwise(a, b)
        elif kind in _NUMBERS:
            tape, x, first = None, a, None
        else:
            return otherwise(a, b)
        if other is TracedScalar or (other is TracedArray and b._base is None):
            z, second = b._value, b._node
            if second is None or type(z) not in _VALUES or (tape is not None and tape is not b._trace):
                return otherwise(a, b)
            tape = b._trace
        elif other not in _NUMBERS:
            return otherwise(a, b)
        elif tape is None:
            return evaluate(a, b)
        else:
            z, second = b, None
        if not tape.is_open or _trial() is not None or (is_power and other is not int):
            return otherwise(a, b)
        if kind is TracedArray:
            a._shared = True
            if x.size > LARGE:
                return otherwise(a, b)
        if other is TracedArray:
            b._shared = True
            if z.size > LARGE:
                return otherwise(a, b)
        y, frame, node = evaluate(x, z), _frame(1), tape.new_node()
        tape.entries.append((node, op, (first, second), (x, z), NO_PARAMS, y, frame.f_code, frame.f_lasti))
        return TracedArray(y, node, tape) if type(y) is _ARRAY else TracedScalar(y, node, tape)

    return shortcut


def unary(op: Op, otherwise: Rule) -> Rule:
    evaluate = op.evaluate

    def shortcut(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs and not SHADOWS:
            (a,) = args
            kind = type(a)
            if (kind is TracedScalar or (kind is TracedArray and a._base is None)) and a._node is not None:
                x, tape = a._value, a._trace
                is_plain = type(x) in _NUMBERS or (type(x) is _ARRAY and x.size <= LARGE and op.spells is None)
                if is_plain and tape.is_open and _trial() is None:
                    if kind is TracedArray:
                        a._shared = True
                    y, frame, node = evaluate(x), _frame(1), tape.new_node()
                    values = (_F64(x) if type(x) is float else x,)
                    tape.entries.append((node, op, (a._node,), values, NO_PARAMS, y, frame.f_code, frame.f_lasti))
                    return TracedArray(y, node, tape) if type(y) is _ARRAY else TracedScalar(y, node, tape)
        return otherwise(*args, **kwargs)

    return shortcut
