"""Reductions that skip NaN. Those for spreads and quantiles are beside their plain forms."""

from typing import Any

import numpy as np

from ..arrays import asarray
from ..op import Array, Rule
from ..table import DEFINITIONS, defines
from ..ufuncs import deliver


def _filled(a: Array, fill: float) -> Array:
    a = asarray(a)
    return np.where(np.isnan(a), fill, a) if a.dtype.kind in "fc" else a


def _define_reduction(function: Any, reduce: Rule, identity: int) -> None:
    @defines(function)
    def body(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        out: Array = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        return DEFINITIONS[reduce](_filled(a, identity), axis, dtype, out, keepdims, initial, where)


def _define_running(function: Any, accumulate: Rule, identity: int) -> None:
    @defines(function)
    def body(a: Array, axis: int | None = None, dtype: Any = None, out: Array = None) -> Array:
        return accumulate(_filled(a, identity), axis, dtype, out)


def _define_extreme(function: Any, extreme: Rule, loser: float) -> None:
    @defines(function)
    def body(
        a: Array, axis: Any = None, out: Array = None, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Array:
        a = asarray(a)
        found = DEFINITIONS[extreme](_filled(a, loser), axis, None, keepdims, initial, where)
        if initial is None and a.dtype.kind in "fc":
            found = np.where(np.all(np.isnan(a), axis, keepdims=keepdims), np.nan, found)[()]
        return deliver(found, out)


_define_reduction(np.nansum, np.sum, 0)
_define_reduction(np.nanprod, np.prod, 1)
_define_running(np.nancumsum, np.cumsum, 0)
_define_running(np.nancumprod, np.cumprod, 1)
_define_extreme(np.nanmax, np.max, -np.inf)
_define_extreme(np.nanmin, np.min, np.inf)


@defines(np.nanmean)
def nanmean(
    a: Array, axis: Any = None, dtype: Any = None, out: Array = None, keepdims: bool = False, *, where: Any = True
) -> Array:
    a = asarray(a)
    return np.mean(a, axis, dtype, out, keepdims, where=~np.isnan(a) & where)
