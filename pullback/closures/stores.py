"""Writing into arrays while a tape is open. A store costs the elements that it touches."""

import sys
from typing import Any

import numpy as np

from ..errors import user_frame
from ..rules.arithmetic import positive
from ..rules.arrays import is_array
from ..rules.crossing import Line, entries_stored
from ..rules.indexing import holding, is_basic, surviving_writes
from ..rules.op import Array, Op, Tracer, current_trace, refuse
from ..rules.ufuncs import store as store_anywhere
from . import shadows
from .tape import NO_PARAMS, OUTLIVED, Tape
from .traced import Traced, TracedArray, plain
from .windows import Plain, owner_of

# Both take (array, value) and give the array's next version. The sweeps run them in place.
ASSIGN = Op("assign", lambda array, value, index, survives: None, "linear")
ADD_AT = Op("add_at", lambda array, value, index: None, "linear")


def store(tape: Tape, target: Array, index: Any, value: Array, accumulate: bool) -> None:
    target = shadows.load(target)
    if not is_array(target):
        raise TypeError(f"{target.__class__.__name__!r} object does not support item assignment")
    if isinstance(value, Traced) and value._is_constant():
        value = plain(value)
    value = tape.revived(value)
    is_plain = type(target) is not TracedArray
    if (is_plain or target._is_constant()) and (not isinstance(value, Tracer) or target.dtype.kind not in "fc"):
        if target.dtype.kind not in "biufc":
            raise refuse(
                f"A differentiated value is stored in an array of dtype {target.dtype}.", "Use a float array or a list."
            )
        store_anywhere(plain(target), index, plain(value), accumulate)  # an integer array truncates: no slope passes
        return
    if not target.flags.writeable:
        raise ValueError("assignment destination is read-only")
    current = current_trace.get()
    innermost = current if isinstance(current, Tape) and (current.level > tape.level or not tape.is_open) else tape
    if is_plain:
        _require_hooks()
        adopt(innermost, owner_of(target))
        target = shadows.load(target)
    root = target._root()
    if not root._trace.is_open and innermost.is_open:
        _carry_over(root, innermost)
    if isinstance(value, Tracer) and value._trace.level > root._trace.level:
        raise refuse(
            "An inner differentiation stores into an array that belongs to an outer one.",
            "Allocate the array inside the inner function, or store into a copy made there.",
        )
    if root._exposed and root._trace.is_open and id(root._window) not in shadows.SHADOWS:
        adopt(root._trace, owner_of(root._layout()), root)
        root = target._root()
    if root._constant:
        root._constant, root._value, root._shared = False, plain(root).copy("K"), False
    if type(value) is TracedArray and value._root() is root and not accumulate and is_basic(index):
        value = _as_numpy_reads(target._layout()[index], value)
    _write(root, index if target is root else target._in_root(index), value, accumulate)


def _as_numpy_reads(written: Plain, value: TracedArray) -> Array:
    """`value`, a view of the same array, as a store into the elements `written` finds it."""
    read = value._layout()
    if written.ndim != 1 or not 1 < written.size == read.size or written.strides[0] in (read.strides[-1], 0):
        return value
    lines = (Line(a.__array_interface__["data"][0] // a.itemsize, a.strides[-1] // a.itemsize) for a in (written, read))
    order = entries_stored(next(lines), next(lines), written.size) if written.dtype == read.dtype else None
    return value if order is None else value[..., order]


def _write(root: TracedArray, index: Any, value: Array, accumulate: bool) -> None:
    tape: Tape = root._trace
    if type(value) is TracedArray and value._base is root and value._step and not accumulate:
        if _equal(value._step[1].get("index"), index):
            return  # `a[i] += b` has already written through the view that it now assigns
    value, node = tape.operand(value, is_kept=False) if tape.is_open else (plain(value), None)
    root._layout()
    is_whole = index is ... and not accumulate and node is not None and isinstance(value, np.ndarray)
    if is_whole and (value.shape, value.dtype, value.strides) == (root.shape, root.dtype, root.strides):
        # A node of its own, because a forward sweep stores into a node's tangent in place.
        root._value, root._shared = value, True
        root._node = tape.record(positive, [node], [value], NO_PARAMS, value)
    else:
        contents = holding(root._value.copy("K") if root._shared else root._value, value)
        store_anywhere(contents, index, value, accumulate)
        root._value, root._shared = contents, False
        if tape.is_open and (node is not None or root._node is not None):
            params = {"index": index}
            if not accumulate:
                params["survives"] = None if is_basic(index) or node is None else surviving_writes(root.shape, index)
            op = ADD_AT if accumulate else ASSIGN
            root._node = tape.record(op, [root._node, node], [contents, value], params, contents)
    root._version += 1


def _equal(a: Any, b: Any) -> bool:
    return type(a) is type(b) and type(a) in (int, slice, tuple) and is_basic(a) and is_basic(b) and a == b


def has_hooks() -> bool:
    """Whether the user's code that is running has been rewritten, so that it will find a shadow."""
    constants = user_frame(sys._getframe()).f_code.co_consts
    return bool(constants) and getattr(constants[-1], "__name__", None) == f"{__package__}.hooks"


def _require_hooks() -> None:
    if not has_hooks():
        raise refuse(
            "A differentiated value is written into a plain array by a function whose source is not available.",
            "Define the function in a file or a notebook cell, or write `a = a + b` in place of `a += b`.",
        )


def _carry_over(root: TracedArray, tape: Tape) -> None:
    """A work array kept from an earlier differentiation joins this one."""
    root._trace = tape
    root._version += 1
    if root._node is not None:
        root._node = tape.record(OUTLIVED, [], [], NO_PARAMS, root._value)


def adopt(tape: Tape, memory: Plain, holder: TracedArray | None = None) -> None:
    """Give `memory` a shadow. Traced arrays that stand for parts of it become views of the shadow."""
    if type(memory) is not np.ndarray and not isinstance(memory, np.memmap):
        raise refuse(f"A differentiated value is stored in a {type(memory).__name__}.", "Use a plain array.")
    if memory.dtype.kind not in "fc":
        raise refuse(f"A differentiated value is stored in memory of dtype {memory.dtype}.", "Use a float array.")
    parts = [arg for arg in tape.arguments if arg._base is None and owner_of(arg._layout()) is memory]
    if holder is not None and not any(part is holder for part in parts):
        parts.append(holder)
    if any(np.shares_memory(a._layout(), b._layout()) for i, a in enumerate(parts) for b in parts[:i]):
        raise refuse(
            "The function writes into an argument that shares memory with another differentiated argument.",
            "Pass copies, so that each argument has a derivative of its own.",
        )
    root = next((part for part in parts if part._window is memory), None)
    if root is None:
        root = TracedArray(np.array(memory), None, tape)
        root._window, root._shared = memory, False
        for part in parts:
            if not part._constant:
                _write(root, root._view(part._layout(), None)._in_root(...), part, False)
            part._base, part._step, part._version, part._positions, part._constant = root, None, -1, None, False
    elif root._constant:
        root._constant, root._value, root._shared = False, memory.copy("K"), False
    shadows.cast_shadow(root)
