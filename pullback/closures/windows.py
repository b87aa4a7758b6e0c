"""Arithmetic on the memory of plain arrays: which elements a view shows, and the marked NaN."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

Plain = np.ndarray[Any, Any]

# The payload is in the top bits, so it survives arithmetic and conversion between float32 and float64.
_MARKER_BITS = 0x7FD5A5A5
MARKER = np.uint32(_MARKER_BITS).view(np.float32)


def owner_of(array: Plain) -> Plain:
    """The array that holds the memory of which `array` is a view."""
    link: Any = array
    while (link := getattr(link, "base", None)) is not None:
        if isinstance(link, np.ndarray):
            array = link
    return array


def marked(values: Any) -> Any:
    """Where `values` holds the marker."""
    with np.errstate(all="ignore"):
        return np.asarray(np.real(values)).astype(np.float32).view(np.uint32) & 0x7FFFFFFF == _MARKER_BITS


def differ(a: Plain, b: Plain) -> bool:
    return bool((a != b).any()) and not np.array_equal(a, b, equal_nan=True)


class Positions:
    """For any view of an array's memory, the flat index in that array of each element that it shows."""

    def __init__(self, whole: Plain) -> None:
        self.start, stop = byte_bounds(whole)
        self.table = np.full((stop - self.start) // whole.itemsize, -1, np.intp)
        self.of(whole)[...] = np.arange(whole.size).reshape(whole.shape)

    def of(self, view: Plain) -> Plain:
        if not view.size:
            return np.empty(view.shape, np.intp)
        offset, *strides = (
            distance // view.itemsize * self.table.itemsize
            for distance in (view.__array_interface__["data"][0] - self.start, *view.strides)
        )
        return np.ndarray(view.shape, np.intp, self.table, offset, strides)


class Snapshots:
    """Copies of the constants that pullbacks read. One that is used again unchanged is held once."""

    SMALL = 64

    def __init__(self) -> None:
        self.held: dict[Any, Plain] = {}

    def take(self, array: Plain) -> Plain:
        if array.size <= self.SMALL or array.itemsize > 8:
            return array.copy("K")
        place = id(array) if array.base is None else array.__array_interface__["data"][0]
        key, bits = (place, array.shape, array.strides, array.dtype), f"u{array.itemsize}"
        held = self.held.get(key)
        if held is None or (held.view(bits) != array.view(bits)).any():
            held = self.held[key] = array.copy("K")
        return held
