"""Sums by bin. A sample's bin is a constant; the weights and the edges have derivatives."""

import functools
from typing import Any

import numpy as np

from ..arrays import asarray
from ..indexing import scatter
from ..op import Array, dtype_of, operand
from ..table import defines, on_values
from .axes import at_least
from .ranges import linspace


@defines(np.bincount)
def bincount(x: Array, /, weights: Array = None, minlength: int = 0) -> Array:
    counts = on_values(np.bincount)(x, minlength=minlength)
    if weights is None:
        return counts
    x, weights = asarray(x, np.intp), asarray(weights)
    if weights.shape != x.shape or weights.dtype.kind == "c":
        raise ValueError("The weights must be real, and as many as the list.")
    return scatter(asarray(weights, float), index=x, shape=counts.shape)


def _edges(samples: Array, bins: Any, limits: Any, found: Array) -> Array:
    """The edges that NumPy `found`, as a function of what they were made from."""
    if not isinstance(bins, str) and np.iterable(bins):
        return asarray(bins)
    if limits is None and not samples.size:
        return found
    low, high = (np.min(samples), np.max(samples)) if limits is None else map(operand, limits)
    margin = np.where(low == high, 0.5, 0).astype(found.dtype)
    return linspace(low - margin, high + margin, len(found), dtype=found.dtype)


def _bin_of(samples: Array, edges: Array) -> Array:
    """Bins count from 1, leaving one at each end for the samples outside. The last edge is inside."""
    return np.searchsorted(edges, samples, side="right") - (samples == edges[-1])


def _filled(counts: Array, columns: Any, found: Any, edges: Any, weights: Array, density: bool) -> Array:
    if weights is not None:
        index, shape = tuple(map(_bin_of, columns, found)), tuple(n + 2 for n in counts.shape)
        counts = scatter(weights, index=index, shape=shape)[(slice(1, -1),) * counts.ndim].copy()
    if not density:
        return counts
    widths = [asarray(edge[1:] - edge[:-1], float) for edge in edges]
    return counts / functools.reduce(np.multiply.outer, widths) / np.sum(counts)


@defines(np.histogram_bin_edges)
def histogram_bin_edges(a: Array, bins: Any = 10, range: Any = None, weights: Array = None) -> Array:
    return _edges(asarray(a), bins, range, on_values(np.histogram_bin_edges)(a, bins, range, weights))


@defines(np.histogram)
def histogram(a: Array, bins: Any = 10, range: Any = None, density: bool = False, weights: Array = None) -> Any:
    counts, found = on_values(np.histogram)(a, bins, range, weights=weights)
    a = np.reshape(operand(a), -1)
    edges, weights = _edges(a, bins, range, found), None if weights is None else np.reshape(operand(weights), -1)
    return _filled(counts, [a], [found], [edges], weights, density), edges


@defines(np.histogramdd)
def histogramdd(sample: Any, bins: Any = 10, range: Any = None, density: bool = False, weights: Array = None) -> Any:
    counts, found = on_values(np.histogramdd)(sample, bins, range, weights=weights)
    columns = [*(sample.T if isinstance(sample, np.ndarray) and sample.ndim == 2 else at_least(2, sample))]
    each_bins, limits = bins if np.iterable(bins) else [bins] * len(columns), range or [None] * len(columns)
    edges = [*map(_edges, columns, each_bins, limits, found)]
    weights = None if weights is None else asarray(weights, dtype_of(counts))
    return _filled(counts, columns, found, edges, weights, density), edges


@defines(np.histogram2d)
def histogram2d(
    x: Array, y: Array, bins: Any = 10, range: Any = None, density: bool = False, weights: Array = None
) -> Any:
    is_shared = np.iterable(bins) and len([*bins]) > 2
    counts, edges = histogramdd([x, y], [bins, bins] if is_shared else bins, range, density, weights)
    return counts, *edges
