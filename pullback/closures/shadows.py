"""Plain arrays that received traced values.

Such an array's memory holds a marked NaN while a traced root, its shadow, holds its contents. Rewritten code
swaps the one for the other at each load; code that we cannot see finds the marker, and we find that out.
"""

import contextlib
from typing import Any

import numpy as np

from ..errors import NotDifferentiableError
from ..rules.op import SEQUENCES, refuse
from .traced import TracedArray
from .windows import MARKER, Plain, marked, owner_of

SHADOWS: dict[int, TracedArray] = {}  # by the id of the array that owns the memory


def escaped() -> NotDifferentiableError:
    return refuse(
        "An array that holds differentiated values was read or written by code that cannot be seen through.",
        "Allocate it inside the function with np.zeros or np.empty, or give that code a rule with @pb.pullback_of.",
    )


def check_unmarked(value: Any) -> None:
    if np.asarray(value).dtype.kind in "fc" and np.isnan(value).any() and marked(value).any():
        raise escaped()


def cast_shadow(root: TracedArray) -> None:
    memory = root._layout()
    SHADOWS[id(memory)] = root
    root._trace.shadows.append(root)
    memory[...] = MARKER


def load(value: Any) -> Any:
    """The shadow of a plain array, if it has one."""
    if type(value) is np.ndarray:
        root = SHADOWS.get(id(value if value.base is None else owner_of(value)))
        if root is None:
            return value
        if value.dtype != root.dtype:
            raise escaped()
        return root if value is root._window else root._view(value, None)
    if type(value) in (float, np.float64, np.float32) and value != value:
        check_unmarked(value)
    elif hasattr(type(value), "__pandas_priority__") and hasattr(value, "_mgr"):  # its sums would skip the marker
        if any(type(b.values) is np.ndarray and id(owner_of(b.values)) in SHADOWS for b in value._mgr.blocks):
            raise refuse(
                "This table shares memory with an array in which differentiated values have been stored.",
                "Make the table after the stores, or with copy=True.",
            )
    return value


def load_all(value: Any) -> Any:
    if type(value) is dict:
        parts = load_all(held := [*value.values()])
        return value if parts is held else dict(zip(value, parts))
    if type(value) in SEQUENCES:
        parts = [*map(load_all, value)]
        return value if all(new is old for new, old in zip(parts, value)) else type(value)(parts)
    return load(value)


def require_unseen(function: Any) -> None:
    """`function` runs without hooks, so it would find the marker in any shadowed array that it names."""
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # an empty cell
            named.append(cell.cell_contents)
    if any(type(value) is np.ndarray and load(value) is not value for value in named):
        raise escaped()


def lift(root: TracedArray) -> tuple[Plain, bool]:
    """End a shadow. Gives its memory, and whether the marker was left alone."""
    memory = root._layout()
    SHADOWS.pop(id(memory), None)
    return memory, bool(marked(memory).all())
