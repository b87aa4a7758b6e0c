"""Pictures of functions and their derivatives. Each takes `ax=` and returns the Matplotlib axes.

A function is called at one point at a time, so it may branch and use `math`.
"""

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .closures.recording import Recording
from .closures.sparsity import jacobian_pattern
from .errors import NotDifferentiableError, bad_input, name_of
from .extras import require
from .operators.forward import derivative
from .operators.marking import unmarked
from .operators.matrices import sizes_of
from .operators.reverse import gradient
from .rules.op import Array
from .values.point import Point, Wrt

__all__ = ["contours", "derivatives", "extrema", "sparsity", "tangent"]

Function = Callable[..., Any]
Interval = tuple[float, float]


def _axes(ax: Any) -> Any:
    return require("matplotlib.pyplot", "teach").subplots(layout="constrained")[1] if ax is None else ax


def _grid(interval: Interval, points: int) -> Array:
    if np.shape(interval) != (2,) or not -np.inf < interval[0] < interval[1] < np.inf:
        raise bad_input(f"{interval!r} is not an interval.", "Give its two finite ends, the lower one first.")
    return np.linspace(*interval, points)


def _sampled(function: Function, places: Iterable[Array], shape: tuple[int, ...] = ()) -> Array:
    """The function at each place, with NaN, which is drawn as a gap, where it is infinite or has no derivative."""
    samples, errors = [], []
    for place in places:
        try:
            with np.errstate(all="ignore"):
                sample = function(place)
        except NotDifferentiableError as error:
            sample = np.full(shape, np.nan)
            errors.append(error)
        if np.shape(sample) != shape:
            raise bad_input(f"The function returned shape {np.shape(sample)}.", "Plot one that returns one number.")
        samples.append(sample)
    if len(errors) == len(samples):
        raise errors[0]
    if errors:
        warnings.warn(f"{len(errors)} point(s) are left out of the plot. The first:\n{errors[0]}", stacklevel=3)
    return np.where(np.isfinite(samples), samples, np.nan)


def _finished(ax: Any) -> Any:
    ax.set_xlabel("x")
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def derivatives(f: Function, interval: Interval, *, order: int = 1, points: int = 200, ax: Any = None) -> Any:
    """`f` and its derivatives up to `order`."""
    xs = _grid(interval, points)
    curves = [_sampled(f, xs), *(_sampled(derivative(f, order=n), xs) for n in range(1, order + 1))]
    ax = _axes(ax)
    for n, (ys, style) in enumerate(zip(curves, itertools.cycle(["-", "--", "-.", ":"]))):
        ax.plot(xs, ys, style, label="f" + "′" * n)
    return _finished(ax)


def tangent(
    f: Function, interval: Interval, *, at: float, normal: bool = True, points: int = 200, ax: Any = None
) -> Any:
    """`f` with its tangent line at a point, and its normal line, for which both axes get the same scale."""
    xs, y, slope = _grid(interval, points), f(np.float64(at)), derivative(f, np.float64(at))
    if not np.isfinite(y) or np.isnan(slope):
        raise bad_input(f"{name_of(f)} has no tangent at {at}, where its value is {y}.", "Choose another point.")
    ax = _axes(ax)
    ax.plot(xs, _sampled(f, xs), label="f")
    ax.axline((at, y), slope=slope, color="C1", linestyle="--", label=f"tangent, slope {slope:.4g}")
    if normal:
        ax.axline((at, y), slope=-1 / slope if slope else np.inf, color="C2", linestyle=":", label="normal")
        ax.set_aspect("equal", adjustable="datalim")
    ax.plot(at, y, "ko")
    return _finished(ax)


def _narrowed(slope: Function, low: float, high: float, sign: float) -> tuple[float, float]:
    """A bracket 2**24 times narrower, by bisection. `sign` is that of the slope at `low`."""
    for _ in range(24):
        middle = (low + high) / 2
        try:
            direction = sign * slope(middle)
        except NotDifferentiableError:  # the very tip of a cusp
            direction = 0
        low, high = (middle, high) if direction > 0 else (low, middle) if direction < 0 else (middle, middle)
    return low, high


def _turning_points(f: Function, xs: Array, ys: Array, slopes: Array) -> Iterator[tuple[float, float, bool]]:
    """The position and value of each extremum, and whether it is a maximum."""
    for i, j in itertools.pairwise(np.flatnonzero(np.abs(slopes) > 0)):
        if (sign := np.sign(slopes[i])) == np.sign(slopes[j]) or np.isnan(ys[i : j + 1]).any():
            continue
        wide = _narrowed(derivative(f), xs[i], xs[j], sign)
        x = sum(_narrowed(derivative(f), *wide, sign)) / 2
        y, step = f(x), np.nanmedian(np.abs(np.diff(ys[max(i - 3, 0) : j + 4])))
        # The slope also changes sign at a pole or a jump, but there the values do not settle.
        if np.isfinite(y) and np.allclose([f(end) for end in wide], y, rtol=1e-12, atol=0.1 * step):
            yield x, y, sign > 0


def extrema(f: Function, interval: Interval, *, points: int = 200, ax: Any = None) -> Any:
    """Where `f` rises and falls, and its local extrema. Two that lie between neighbouring samples are missed."""
    xs = _grid(interval, points)
    ys, slopes = _sampled(f, xs), _sampled(derivative(f), xs)
    with np.errstate(all="ignore"):
        found = [*_turning_points(f, xs, ys, slopes)]
    ax = _axes(ax)
    ax.plot(xs, ys, color="black", label="f")
    edges = np.concatenate([xs[:1], (xs[1:] + xs[:-1]) / 2, xs[-1:]]).repeat(2)[1:-1]  # each sample's own strip
    for label, where, color in (("rising", slopes > 0, "C0"), ("falling", slopes < 0, "C1")):
        if where.any():
            band = {"transform": ax.get_xaxis_transform(), "alpha": 0.15, "linewidth": 0}
            ax.fill_between(edges, 0, 1, where=where.repeat(2), color=color, label=label, **band)
    for label, is_maximum, style, shift in (("maximum", True, "C3^", 10), ("minimum", False, "C2v", -12)):
        if places := [(x, y) for x, y, kind in found if kind == is_maximum]:
            ax.plot(*zip(*places), style, label=label)
        for x, y in places:
            text = f"x = {round(x, 10) + 0.0:.4g}"
            ax.annotate(text, (x, y), (0, shift), textcoords="offset points", ha="center", va="center", size=8)
    ax.margins(x=0, y=0.1)
    return _finished(ax)


def contours(
    f: Function,
    x_interval: Interval,
    y_interval: Interval,
    *,
    path: Any = None,
    arrows: int = 15,
    points: int = 80,
    ax: Any = None,
) -> Any:
    """Contours of `f(p)` for `p = [x, y]`, the direction of its gradient, and an optimizer's `path` of such points."""
    if path is not None and np.shape(path)[1:] != (2,):
        raise bad_input(f"The path has shape {np.shape(path)}.", "Give a sequence of points [x, y].")
    xs, ys = _grid(x_interval, points), _grid(y_interval, points)
    heights = _sampled(f, (np.array([x, y]) for y in ys for x in xs)).reshape(points, points)
    inner_xs, inner_ys = (_grid(interval, 2 * arrows + 1)[1::2] for interval in (x_interval, y_interval))
    places = np.array([*itertools.product(inner_xs, inner_ys)])
    ax = _axes(ax)
    levels = np.unique(np.nanquantile(heights, np.linspace(0.04, 0.96, 12)))  # even spacing would hide a valley
    lines = ax.contour(xs, ys, heights, levels, colors="C0", linewidths=0.8, linestyles="solid")
    ax.clabel(lines, levels[::2], fmt="%.3g", fontsize=7)
    if arrows:
        slopes = _sampled(gradient(f), places, (2,))
        lengths = np.hypot(*slopes.T)
        directions = slopes.T / np.where(lengths > 0, lengths, np.nan)
        ax.quiver(*places.T, *directions, angles="xy", pivot="middle", color="0.45", scale=2 * arrows, width=0.003)
    if path is not None:
        path = np.asarray(path)
        ax.plot(*path.T, "C3.-", label="path")
        ax.plot(*path[0], "C3o", markerfacecolor="white", label="start")
        ax.plot(*path[-1], "k*", markersize=11, label="end")
        ax.legend()
    ax.set(xlabel="x", ylabel="y", xlim=x_interval, ylim=y_interval)
    if 0.25 <= np.ptp(xs) / np.ptp(ys) <= 4:  # only on equal scales do gradients cross contours at right angles
        ax.set_aspect("equal")
    return ax


def sparsity(f: Function, /, *args: Any, wrt: Wrt = None, ax: Any = None, **kwargs: Any) -> Any:
    """The entries of the Jacobian that can be other than zero, with arguments and results flattened."""
    point = Point(f, args, kwargs, unmarked(f, wrt)[1])
    recording = Recording(point)
    height, width = sizes_of(recording, point)
    columns, row_starts = jacobian_pattern(recording)
    ax = _axes(ax)
    size = max(0.5, 0.55 * 72 * min(ax.bbox.size) / ax.figure.dpi / max(height, width, 8))  # about a cell, in points
    ax.plot(columns, np.repeat(np.arange(height), np.diff(row_starts)), "ks", markersize=size, markeredgewidth=0)
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), xlabel="input", ylabel="output")
    ax.set_aspect("equal" if max(height, width) <= 10 * min(height, width) else "auto")
    ax.locator_params(integer=True, min_n_ticks=1)
    ax.set_title(f"{len(columns):,} of {height * width:,} entries")
    return ax
