"""`np.interp`, differentiable in the points, the knots and the values."""

import numpy as np

from ..arrays import asarray
from ..indexing import getitem
from ..op import Array, operand
from ..table import defines
from .floating import is_complex


def _at(table: Array, index: Array) -> Array:
    return getitem(table, index=index)


def _one_period(xp: Array, fp: Array, period: Array) -> tuple[Array, Array]:
    """The knots within a period in order, and one more on either side."""
    xp = xp % period
    order = np.argsort(xp)
    xp, fp = _at(xp, order), _at(fp, order)
    return np.concatenate([xp[-1:] - period, xp, xp[:1] + period]), np.concatenate([fp[-1:], fp, fp[:1]])


@defines(np.interp)
def interp(x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None, period: Array = None) -> Array:
    """On a knot the slope is the mean of the slopes on its two sides, as at the bounds of `np.clip`."""
    x, xp, fp = asarray(x, float), asarray(xp, float), asarray(fp)
    fp = asarray(fp, complex if is_complex(fp) else float)
    if xp.ndim != 1 or xp.shape != fp.shape or xp.shape[0] == 0:
        raise ValueError("xp and fp must be one-dimensional, of the same length, and not empty.")
    if period is not None:
        period, left, right = abs(operand(period)), None, None
        x, (xp, fp) = x % period, _one_period(xp, fp, period)
    last = xp.shape[0] - 1
    after = np.searchsorted(xp, x, side="right")
    start, stop = np.maximum(after - 1, 0), np.minimum(after, last)
    x_start, f_start, f_stop = _at(xp, start), _at(fp, start), _at(fp, stop)
    offset = np.where(np.isinf(x), 0, x - x_start)
    is_on_knot = x == x_start

    def slope(rise: Array, run: Array) -> Array:
        return np.where((run > 0) & np.isfinite(rise), rise, 0) / np.where(run > 0, run, 1)

    before = np.maximum(start - 1, 0)
    ahead = slope(f_stop - f_start, _at(xp, stop) - x_start)
    behind = slope(f_start - _at(fp, before), x_start - _at(xp, before))
    found = f_start + np.where(is_on_knot, (ahead + behind) / 2, ahead) * offset
    found = np.where(np.isfinite(f_stop) | is_on_knot, found, f_start + f_stop)
    if left is not None:
        found = np.where(x < xp[0], operand(left), found)
    if right is not None:
        found = np.where(x > xp[-1], operand(right), found)
    return found[()]
