"""Sharing sweeps among the columns of a sparse Jacobian: columns with no row in common take one direction."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..rules.op import Array


@dataclass(frozen=True)
class Colouring:
    forward: bool  # else the rows have the colours, for reverse sweeps
    colours: Array
    lanes: Array  # for each stored entry of the pattern: the row of the compressed matrix that holds it,
    directions: Array  # and the column

    @property
    def count(self) -> int:
        return int(self.colours.max(initial=-1)) + 1


def _greedy(pattern: Any) -> Array:
    """Give each column in turn the first colour that none of its rows has. A row's colours are an integer's bits."""
    by_column, taken, colours = pattern.tocsc(), [0] * pattern.shape[0], []
    indices = by_column.indices.tolist()
    for start, stop in pairwise(by_column.indptr.tolist()):
        rows, forbidden = indices[start:stop], 0
        for row in rows:
            forbidden |= taken[row]
        first_free = ~forbidden & (forbidden + 1)
        for row in rows:
            taken[row] |= first_free
        colours.append(first_free.bit_length() - 1)
    return np.array(colours, np.intp)


def _rows_of(pattern: Any) -> Array:
    return np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))


def colour_jacobian(pattern: Any, mode: str) -> Colouring:
    """For a CSR pattern. The fullest row bounds the forward sweeps from below, the fullest column the reverse."""
    rows, columns = _rows_of(pattern), pattern.indices
    is_wide = np.bincount(rows).max(initial=0) > np.bincount(columns).max(initial=0)
    if mode == "forward" or (mode == "auto" and not is_wide):
        colours = _greedy(pattern)
        return Colouring(True, colours, rows, colours[columns])
    colours = _greedy(pattern.T)
    return Colouring(False, colours, columns, colours[rows])


def colour_hessian(pattern: Any) -> Colouring:
    """For a symmetric CSR pattern. A few full columns get colours of their own, and give the full rows too."""
    rows, columns, counts = _rows_of(pattern), pattern.indices, np.diff(pattern.indptr)
    fullest_first = np.argsort(-counts, kind="stable")
    costs = np.arange(counts.size) + counts[fullest_first]
    apart = int(np.argmin(costs)) if counts.size and 2 * costs.min() <= costs[0] else 0
    full, others = fullest_first[:apart], np.sort(fullest_first[apart:])
    colours = np.empty(counts.size, np.intp)
    colours[full], colours[others] = np.arange(apart), apart + _greedy(pattern[others][:, others])
    is_mirrored = colours[rows] < apart
    return Colouring(True, colours, np.where(is_mirrored, columns, rows), colours[np.where(is_mirrored, rows, columns)])
