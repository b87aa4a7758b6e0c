"""Views that move, drop, add, reverse or split axes."""

import itertools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..arrays import asarray, is_array
from ..op import Array, Rule, Shape, Tracer, operand, shape_of
from ..shaping import along, broadcast, permute, reshape, same_extent, same_shape
from ..table import defines


def fixed(parameter: Any) -> Any:
    """Integers that decide a shape, as Python's own, in nested lists if there are several."""
    if isinstance(parameter, list | tuple):
        return [*map(fixed, parameter)]
    if isinstance(parameter, Tracer) and not parameter.shape:
        return operator.index(parameter)  # type: ignore[arg-type]
    return np.asarray(parameter).tolist()


def array_and_axis(a: Array, axis: int | None) -> tuple[Array, int]:
    """NumPy's convention that `axis=None` means the flattened array."""
    a = asarray(a)
    return (np.reshape(a, -1), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))


@defines(np.moveaxis)
def moveaxis(a: Array, source: Any, destination: Any) -> Array:
    a = asarray(a)
    sources = normalize_axis_tuple(source, a.ndim, "source")
    destinations = normalize_axis_tuple(destination, a.ndim, "destination")
    if len(sources) != len(destinations):
        raise ValueError("`source` and `destination` arguments must have the same number of elements")
    moved, others = dict(zip(destinations, sources)), (i for i in range(a.ndim) if i not in sources)
    return permute(a, axes=tuple(moved[i] if i in moved else next(others) for i in range(a.ndim)))


@defines(np.rollaxis)
def rollaxis(a: Array, axis: int, start: int = 0) -> Array:
    axis, start = normalize_axis_index(axis, a.ndim), start + a.ndim * (start < 0)
    return moveaxis(a, axis, start - (axis < start))


@defines(np.squeeze)
def squeeze(a: Array, axis: Any = None) -> Array:
    if not shape_of(a := operand(a)):
        return a
    dropped = [i for i, n in enumerate(a.shape) if n == 1] if axis is None else normalize_axis_tuple(axis, a.ndim)
    if any(a.shape[i] != 1 for i in dropped):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return a[(*(0 if i in dropped else slice(None) for i in range(a.ndim)), ...)]


@defines(np.flip)
def flip(m: Array, axis: Any = None) -> Array:
    m = asarray(m)
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if i in axes else None) for i in range(m.ndim))]


defines(np.flipud)(lambda m: flip(m, 0))
defines(np.fliplr)(lambda m: flip(m, 1))


@defines(np.rot90)
def rot90(m: Array, k: int = 1, axes: Any = (0, 1)) -> Array:
    m = asarray(m)
    first, second = normalize_axis_tuple(axes, m.ndim)
    for _ in range(k % 4):
        m = np.swapaxes(flip(m, second), first, second)
    return m[...]


def at_least(ndim: int, a: Array) -> Array:
    a = asarray(a)
    if ndim == 3 and a.ndim in (1, 2):
        a = a[..., None]
    return a if a.ndim >= ndim else a[(None,) * (ndim - a.ndim)]


def _define_at_least(function: Rule, ndim: int) -> None:
    defines(function)(lambda *arys: at_least(ndim, *arys) if len(arys) == 1 else tuple(at_least(ndim, a) for a in arys))


for _ndim, _function in enumerate((np.atleast_1d, np.atleast_2d, np.atleast_3d), 1):
    _define_at_least(_function, _ndim)


def common_shape(*values: Array) -> Shape:
    """`np.broadcast_shapes`, for extents that may be run-time integers. Broadcasting to it finds a mismatch."""
    columns = itertools.zip_longest(*(shape_of(value)[::-1] for value in values), fillvalue=1)
    return tuple(next((n for n in column if not same_extent(n, 1)), 1) for column in columns)[::-1]


@defines(np.broadcast_arrays)
def broadcast_arrays(*args: Array) -> tuple[Array, ...]:
    arrays = [a if is_array(a) else reshape(a, shape=()) for a in map(operand, args)]
    shape = common_shape(*arrays)
    return tuple(a if same_shape(a.shape, shape) else broadcast(a, shape=shape) for a in arrays)


@defines(np.array_split)
def array_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    ary, axis = array_and_axis(ary, axis)
    cuts = fixed(indices_or_sections)
    if not isinstance(cuts, list):
        if (sections := int(cuts)) <= 0:
            raise ValueError("number sections must be larger than 0.")
        each, longer = divmod(ary.shape[axis], sections)
        cuts = [i * each + min(i, longer) for i in range(1, sections)]
    return [ary[along(axis, slice(*ends))] for ends in itertools.pairwise([None, *cuts, None])]


@defines(np.split)
def split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    cuts = fixed(indices_or_sections)
    if not isinstance(cuts, list) and operand(ary).shape[axis] % cuts:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, cuts, axis)


@defines(np.vsplit)
def vsplit(ary: Array, indices_or_sections: Any) -> list[Array]:
    if np.ndim(ary) < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split(ary, indices_or_sections)


defines(np.hsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, int(operand(ary).ndim > 1)))
defines(np.dsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, 2))
defines(np.unstack)(lambda x, /, *, axis=0: tuple(moveaxis(x, axis, 0)))
