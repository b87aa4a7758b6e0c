"""A store from one line of an array into another that crosses it, such as `w[1, :] = w[:, 2]`.

NumPy copies an overlapping source first, except between two vectors whose strides have one sign. If those strides
differ, its loop may read an entry that it has just overwritten. The engines give what it gives.
"""

from typing import NamedTuple

import numpy as np

from .op import Array


class Line(NamedTuple):
    """Evenly spaced places in memory, counted in elements."""

    start: Array
    step: Array


def crosses(target: Line, source: Line, turns: Array) -> Array:
    """Whether some place is written in one of the `turns` 0, 1, 2, ... and read in another."""
    distances, step = target.start - source.start + target.step * turns, source.step + (source.step == 0)
    read_in = distances // step
    is_shared = (read_in * source.step == distances) & (read_in >= 0) & (read_in < turns.shape[0])
    return np.any(is_shared & (read_in != turns) & (source.step != 0))


def entries_stored(target: Line, source: Line, count: int) -> Array | None:
    """Which entry of the source each one of the target receives. None if each receives its own."""
    turns = np.arange(count)
    if not crosses(target, source, turns):
        return None
    ends = [line.start + turn * line.step for line in (target, source) for turn in (0, count - 1)]
    memory = np.empty(max(ends) - min(ends) + 1, np.intp)
    written, read = (memory[line.start - min(ends) :: line.step][:count] for line in (target, source))
    read[...] = turns
    written[...] = read  # NumPy's own answer, whatever its version does
    return None if np.array_equal(written, turns) else written.copy()
