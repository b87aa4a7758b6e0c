"""Which entries of the values on a tape can change with the inputs.

An empty bin of a normalised histogram is zero at every point nearby, so the infinite slope of a root or an entropy
there is of no account. Only a pass from the inputs can tell such a zero from one that holds at this point alone.
"""

from typing import Any

import numpy as np

from ..rules import modes
from ..rules.arithmetic import divide, multiply
from ..rules.op import Array, Op, Tracer, dtype_of, shape_of
from ..rules.products import matmul
from .sweeps import STRUCTURAL, Channel, probe_of
from .tape import Entry
from .traced import plain


def _varies(op: Op, probes: list[Any], args: list[Array], params: Any, y: Array) -> modes.Mask:
    """From the operands' probes, which are NaN where they vary, and None for a constant."""
    if op.form == "linear" or op.form == "elementwise" and op.selects:
        tangent = modes.push(op, probes, y, args, params, None)  # type: ignore[arg-type]
        return None if tangent is None else np.isnan(tangent)
    op = op.spells or op
    if op.form != "elementwise" and op is not matmul:
        return None
    masks = [np.zeros(shape_of(x), bool) if probe is None else np.isnan(probe) for probe, x in zip(probes, args)]
    if op is multiply or op is matmul:
        left, right = (mask | (x != 0) for mask, x in zip(masks, args))
        return op.evaluate(masks[0], right) | op.evaluate(left, masks[1])
    if op is divide:
        return masks[0] | masks[1] & ((y != 0) | np.isinf(args[1]))  # the numerator may not have been kept
    return np.any(np.broadcast_arrays(y, *masks)[1:], axis=0)


def varying_entries(entries: list[Entry]) -> dict[int, Array]:
    """A mask for each node of which some entries are the same at every point nearby."""
    probes, masks = Channel(()), {}
    for node, op, parents, args, params, y, *site in entries:
        # What an outer differentiation traces is no constant, although it is one on this tape.
        keys: list[Any] = [object() if p is None and isinstance(x, Tracer) else p for p, x in zip(parents, args)]
        args, y = [*map(plain, args)], plain(y)
        for key, x in zip(keys, args):
            if key is not None and key not in probes.values:
                probes.values[key] = probe_of(x, None)
        if op in STRUCTURAL:
            probes.push_in_place((node, op, keys, args, params, y, *site))  # type: ignore[arg-type]
        elif isinstance(y, np.ndarray | np.number | float | complex) and dtype_of(y).kind in "fc":
            probes.owned.difference_update(keys)
            mask = _varies(op, [*map(probes.values.get, keys)], args, params, y)
            if mask is not None and not np.all(mask):
                masks[node], probes.values[node] = mask, probe_of(y, mask)
    return masks
