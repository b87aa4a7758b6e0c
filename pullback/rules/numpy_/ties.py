"""Equal values share a derivative equally, as the ties of `np.max` do."""

import numpy as np

from ..indexing import scatter
from ..op import Array, Tracer
from ..scalars import with_value
from ..table import on_values


def first_equals(rows: Array) -> Array:
    """For each entry, the position in its row of the first entry that equals it."""
    order = np.argsort(rows, axis=-1, kind="stable")
    ordered = np.take_along_axis(rows, order, -1)
    is_new = np.ones(rows.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.maximum.accumulate(is_new * np.arange(rows.shape[-1]), axis=-1)
    firsts = np.empty_like(order)
    np.put_along_axis(firsts, order, np.take_along_axis(order, starts, -1), -1)
    return firsts


def sharing_ties(x: Array) -> Array:
    """`x`, with the derivative of each entry averaged over the equal entries along the last axis."""
    if x.size == 0:
        return x
    rows = np.reshape(x, (-1, x.shape[-1]))
    firsts = on_values(first_equals)(rows)
    if not isinstance(firsts, Tracer) and np.all(firsts == np.arange(x.shape[-1])):
        return x
    index = np.arange(rows.shape[0])[:, None], firsts
    sums, counts = (scatter(part, index=index, shape=rows.shape)[index] for part in (rows, np.ones_like(rows)))
    return with_value(np.reshape(sums / counts, x.shape), x)
