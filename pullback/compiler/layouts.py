"""How NumPy would lay out a staged array in memory. That decides whether a reshape is a view or a copy.

A layout is an uninitialised plain array with the right strides, or None for the usual C order. A run-time
extent stands as 3 and a run-time position as 0.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..rules.op import Op
from .ir import Atom, Span, Var, span, type_of

Layout = np.ndarray[Any, Any] | None


def _sample(tree: Any, unknown: int = 3) -> Any:
    if type(tree) is Var:
        return np.zeros(_sample(tree.shape), np.intp) if tree.shape else unknown
    if type(tree) is Span:
        is_known = Var not in map(type, tree)
        return span(*tree) if is_known else slice(None, _sample(tree.count) * tree.step - (tree.step < 0), tree.step)
    return tuple(_sample(part, unknown) for part in tree) if type(tree) is tuple else tree


def laid_out(atom: Atom, layout: Layout) -> np.ndarray[Any, Any]:
    kind = type_of(atom)
    return np.zeros(_sample(kind.shape), kind.dtype) if layout is None else layout


def layout_of(array: Any) -> Layout:
    return None if not isinstance(array, np.ndarray) or array.flags.c_contiguous else array


def layout_after(op: Op, operands: Sequence[tuple[Atom, Layout]], params: dict[str, Any]) -> Layout:
    """Found by running the operation on stand-ins, where the result may be in anything but C order."""
    if not op.view and all(layout is None or layout.ndim < 2 for _, layout in operands):
        return None
    settings = {name: _sample(value, 0 if name == "index" else 3) for name, value in params.items()}
    try:
        with np.errstate(all="ignore"):
            return layout_of(op.evaluate(*(laid_out(*pair) for pair in operands), **settings))
    except (ValueError, IndexError):  # the stand-ins for run-time extents do not fit together
        return None


def is_copied_by_reshape(layout: np.ndarray[Any, Any], result: Atom) -> bool:
    shape = _sample(type_of(result).shape)
    return math.prod(shape) != layout.size or not np.may_share_memory(layout.reshape(shape), layout)


def may_overlap_itself(array: np.ndarray[Any, Any]) -> bool:
    """As sliding windows do. No array that was made by slicing and transposing does."""
    reach = array.itemsize
    for stride, extent in sorted((abs(stride), n) for stride, n in zip(array.strides, array.shape) if n > 1):
        if stride < reach:
            return True
        reach += stride * (extent - 1)
    return False
