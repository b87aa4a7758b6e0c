"""`np.nditer`, in its element-by-element form."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import asarray
from ..op import Array, refuse
from ..table import defines
from ..ufuncs import store
from .axes import broadcast_arrays


def _order_in_memory(arrays: list[Array]) -> str:
    if all(a.flags.c_contiguous for a in arrays):
        return "C"
    if all(a.flags.f_contiguous for a in arrays):
        return "F"
    raise refuse("np.nditer would follow the layout of these arrays in memory.", 'Pass order="C" or order="F".')


@defines(np.nditer)
class ElementIterator:
    """Gives a view of each element, so it does not matter whether `op_flags` asks to read or to write."""

    def __init__(self, op: Any, flags: Any = None, op_flags: Any = None, *, order: str = "K") -> None:
        given = op if isinstance(op, list | tuple) else [op]
        if {*(flags or ())} - {"multi_index", "zerosize_ok"} or any(a is None for a in given):
            raise refuse(
                "np.nditer is differentiated only element by element, over arrays that exist.",
                'Use no flag other than "multi_index", and allocate the output yourself.',
            )
        arrays = [*map(asarray, given)]
        self._order = order if order in ("C", "F") else _order_in_memory(arrays)
        self.operands = broadcast_arrays(*arrays)
        self.shape = self.operands[0].shape
        self.itersize = math.prod(self.shape)
        self.iterindex = 0

    @property
    def finished(self) -> bool:
        return bool(self.iterindex >= self.itersize)

    @property
    def multi_index(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self.iterindex, self.shape, "F" if self._order == "F" else "C")))

    def iternext(self) -> bool:
        self.iterindex += 1
        return not self.finished

    def __getitem__(self, number: int) -> Array:
        return self.operands[number][(*self.multi_index, ...)]

    def __setitem__(self, number: int, value: Array) -> None:
        store(self.operands[number], self.multi_index, value)

    def __iter__(self) -> Iterator[Any]:
        while not self.finished:
            yield self[0] if len(self.operands) == 1 else tuple(self[i] for i in range(len(self.operands)))
            self.iternext()

    def __enter__(self) -> "ElementIterator":
        return self

    def __exit__(self, *exception: object) -> None:
        """Nothing was buffered, so nothing is left to write back."""
