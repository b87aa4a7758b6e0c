"""Integrals of functions. The derivative is integrated too, with an error control of its own."""

import functools
from typing import Any

import numpy as np

from ..callbacks import Callback, Expansion, advanced, callback, expanded, require_no_moving_jump, values_of
from ..op import Array, Rule, dtype_of, operand, reach, refuse, shape_of
from ..scalars import with_value
from ..table import defines
from .common import defines_by_keyword
from .library import integrate, special

_TOLERANCE = 1.49e-8


def _integral(integrand: Callback, integrate_plain: Rule, samples: list[float]) -> Array:
    """The integral as a flat array. Each trace in turn, from the innermost, adds its slopes to the integrand."""

    def solve(expansion: Expansion | None) -> Array:
        if expansion is None:
            return integrate_plain(lambda x: np.ravel(integrand.value(x)))
        columns = 1 + expansion.displacement.size

        def with_slopes(x: float) -> Array:
            value, slopes = expansion.at(x)
            return np.concatenate([np.reshape(value, (-1, 1)), slopes], axis=1)

        (augmented := callback(with_slopes, expansion.displacement)).value(samples[0])
        table = _integral(augmented, integrate_plain, samples).reshape(-1, columns)
        return table[:, 0] + table[:, 1:] @ expansion.displacement

    total = expanded(integrand, solve)
    if integrand.has_decided:
        require_no_moving_jump(integrand.decisions, sorted(samples), "Split the integral at the jump.")
    return total


def _differentiable(
    integrand: Callback, value: Array, a: Array, b: Array, samples: list[float], integrate_plain: Rule
) -> Array:
    """The plain `value` of an integral, with its derivatives."""
    total: Array = np.zeros(np.size(value))
    if dtype_of(value).kind == "c":
        raise refuse("This integral is complex.", "Integrate its real and imaginary parts separately.")
    if integrand.is_traced and samples:
        total = _integral(integrand, integrate_plain, samples)
    for limit, sign in ((a, -1), (b, 1)):
        if np.isfinite(fixed := values_of(limit)):
            slope = lambda x, _, sign=sign: sign * np.reshape(operand(integrand.function(x)), -1)
            total = advanced(integrand, slope, fixed, total, limit - fixed)
    total = np.reshape(total, shape_of(value))
    return with_value(total, value)


def _sampled(function: Rule, args: Any, *values: Any) -> tuple[Callback, Rule, list[float]]:
    """The integrand, the plain function to give SciPy, and the points at which SciPy will have called that."""
    function, args = reach(function), args if isinstance(args, tuple) else (args,)
    integrand, samples = callback(lambda x: function(x, *args), args, *values), list[float]()

    def plain(x: float) -> Any:
        samples.append(x)
        return integrand.value(x)

    return integrand, plain, samples


def _require_converged(total: Array, error: float) -> None:
    if not error <= 1e-5 * np.max(np.abs(total)) + _TOLERANCE:
        raise refuse(
            "The integral of the integrand's derivative does not converge.",
            "Split the integral where the integrand is singular, or substitute so that the singularity does not move.",
        )


def _tightened(options: dict[str, Any]) -> dict[str, Any]:
    tolerances = {name: min(options.get(name, _TOLERANCE), _TOLERANCE) for name in ("epsabs", "epsrel")}
    return {**options, **tolerances, "limit": max(options.get("limit", 0), 200), "full_output": True}


@defines_by_keyword(integrate.quad, always=True)
def quad(
    func: Rule,
    a: Array,
    b: Array,
    args: Any = (),
    full_output: bool = False,
    complex_func: bool = False,
    **options: Any,
) -> Any:
    if not callable(func):  # a LowLevelCallable
        return integrate.quad(func, a, b, args, full_output, complex_func=complex_func, **options)
    if complex_func:
        function = reach(func)
        real, imag = (
            quad(lambda *given, part=part: part(function(*given)), a, b, args, full_output, **options)
            for part in (np.real, np.imag)
        )
        report = ({"real": real[2:], "imag": imag[2:]},) if full_output else ()
        return real[0] + 1j * imag[0], real[1] + 1j * imag[1], *report
    integrand, plain, samples = _sampled(func, args, a, b)
    if options.get("weight") and integrand.depth([a, b, options.get("wvar")]):
        raise refuse("The limits and wvar of a weighted integral cannot be differentiated.", "Put the weight in func.")
    limits, options = values_of((a, b)), values_of(options)
    value, *report = integrate.quad(plain, *limits, (), full_output, **options)

    def integrate_each(function: Rule) -> Array:
        function, totals = functools.cache(function), []  # the components are sampled at mostly the same points
        for i in range(function(samples[0]).size):
            total, error, _, *warning = integrate.quad(lambda x, i=i: function(x)[i], *limits, **_tightened(options))
            if warning:
                _require_converged(total, np.inf if "divergent" in warning[0] else error)
            totals.append(total)
        return np.array(totals)

    if integrand.is_traced or integrand.depth([a, b]):
        value = _differentiable(integrand, value, a, b, samples, integrate_each)
    return value, *report


@defines_by_keyword(integrate.quad_vec, always=True)
def quad_vec(f: Rule, a: Array, b: Array, args: Any = (), **options: Any) -> Any:
    integrand, plain, samples = _sampled(f, args, a, b)
    limits, options = values_of((a, b)), values_of(options)
    value, *report = integrate.quad_vec(plain, *limits, **options)

    def integrate_together(function: Rule) -> Array:
        total, error, _ = integrate.quad_vec(function, *limits, **_tightened({"limit": 10_000, **options}))
        _require_converged(total, error)
        return total

    if integrand.is_traced or integrand.depth([a, b]):
        value = _differentiable(integrand, value, a, b, samples, integrate_together)
    return value, *report


def _called(setting: Any, outer: tuple[Array, ...]) -> Any:
    return reach(setting)(*outer) if callable(setting) else setting


@defines(integrate.nquad, always=True)
def nquad(func: Rule, ranges: Any, args: Any = None, opts: Any = None, full_output: bool = False) -> Any:
    settings = opts if isinstance(opts, list | tuple) else [opts or {}] * len(ranges)
    errors, counts = [], {"neval": 0}

    def over(axis: int, *outer: Array) -> Array:
        inner = func if axis == 0 else functools.partial(over, axis - 1)
        low, high = _called(ranges[axis], outer)
        value, error, *report = quad(inner, low, high, outer, full_output, **_called(settings[axis], outer))
        errors.append(error)
        counts["neval"] += report[0]["neval"] if full_output and axis == 0 else 0
        return value

    value = over(len(ranges) - 1, *(() if args is None else args))
    return (value, max(errors), counts) if full_output else (value, max(errors))


@defines_by_keyword(integrate.dblquad, always=True)
def dblquad(func: Rule, a: Array, b: Array, gfun: Any, hfun: Any, args: Any = (), **tolerances: float) -> Any:
    inner = lambda x, *_: (_called(gfun, (x,)), _called(hfun, (x,)))
    return nquad(func, [inner, (a, b)], args, tolerances)


@defines_by_keyword(integrate.tplquad, always=True)
def tplquad(
    func: Rule, a: Array, b: Array, gfun: Any, hfun: Any, qfun: Any, rfun: Any, args: Any = (), **tolerances: float
) -> Any:
    inner = lambda y, x, *_: (_called(qfun, (x, y)), _called(rfun, (x, y)))
    middle = lambda x, *_: (_called(gfun, (x,)), _called(hfun, (x,)))
    return nquad(func, [inner, middle, (a, b)], args, tolerances)


@defines(integrate.fixed_quad, always=True)
def fixed_quad(func: Rule, a: Array, b: Array, args: Any = (), n: int = 5) -> tuple[Array, None]:
    if np.isinf(a) or np.isinf(b):
        raise ValueError("Gaussian quadrature is only available for finite limits.")
    nodes, weights = special.roots_legendre(n)
    values = reach(func)((b - a) * (nodes + 1) / 2 + a, *args)
    return (b - a) / 2 * np.sum(weights * operand(values), axis=-1), None
