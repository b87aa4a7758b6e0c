"""Root finders. SciPy finds the root from plain values; the implicit function theorem gives its derivative."""

from typing import Any

import numpy as np

from ..callbacks import Callback, callback, unusable, values_of
from ..op import Array, Rule, operand, reach, refuse
from ..scalars import with_value
from .common import defines_by_keyword
from .library import optimize

_CHECK_THE_SOLVER = "Check that the solver converged, or give it a better start or a tighter tolerance."


def implicit_root(
    residual: Callback, root: Array, converged: bool = True, xtol: float = 0.0, separable: bool = False
) -> Array:
    """The plain `root` of `residual`, with the derivatives that keep it one.

    Each Newton step from the root leaves its value alone, and makes one more order of derivative right.
    """
    if not residual.is_traced:
        return root
    shape, start = np.shape(root), np.asarray(root, np.result_type(root, float))
    state = start if shape else start[()]

    def evaluate(x: Array) -> Array:
        return np.reshape(operand(residual.function(x.copy())), -1)

    remainder = evaluate(state)
    offset, order = values_of(remainder), residual.depth(remainder)
    if not order and not residual.has_decided:
        return root

    def failed(cause: str, remedy: str = _CHECK_THE_SOLVER) -> Array:
        if not order:
            raise refuse(cause, remedy)
        return unusable(root, remainder, cause, remedy)

    if start.dtype.kind == "c" or remainder.size != start.size:
        cause = "This root is complex, or has not as many equations as unknowns."
        return failed(cause, "Solve a square system for real unknowns.")
    slopes = residual.state_slopes(state=state, seed=np.ones((start.size, 1)) if separable else None)
    with np.errstate(all="ignore"):
        try:
            inverse = 1 / slopes[:, 0] if separable else np.linalg.inv(slopes)
        except np.linalg.LinAlgError:
            inverse = np.full_like(slopes, np.inf)
        apply = np.multiply if separable else np.matmul
        distance = np.max(np.abs(apply(inverse, offset)))
    if not np.isfinite(inverse).all():
        return failed("The equations are singular at this root, so it has no derivative.")
    if not distance <= (1e-2 if converged else 1e-6) * np.max(np.abs(start)) + max(10 * xtol, 1e-6 * converged):
        return failed("The solver stopped at a point that is not a root.")
    x = state
    for _ in range(order):
        x = x - np.reshape(apply(inverse, remainder - offset), shape)
        remainder = evaluate(x)  # the last time, for whatever the callback itself keeps of the root
    return with_value(x, root)


def _bound(function: Rule, args: Any, part: int | None = None) -> Callback:
    """`function(x, *args)`, or one `part` of the tuple that it returns."""
    function, args = reach(function), args if isinstance(args, tuple) else (args,)
    if part is None:
        return callback(lambda x: function(x, *args), args, keeps_stores=True)
    return callback(lambda x: function(x, *args)[part], args, keeps_stores=True)


def _helper(function: Any, args: Any) -> Any:
    """A derivative or a monitor that only steers the solver."""
    return _bound(function, args).value if callable(function) else function


def _define_bracketing(solver: Rule) -> None:
    @defines_by_keyword(solver, always=True)
    def find(f: Rule, a: Array, b: Array, args: Any = (), **options: Any) -> Any:
        residual = _bound(f, args)
        found = solver(residual.value, *values_of((a, b)), **values_of(options))
        root, report = found if isinstance(found, tuple) else (found, None)
        root = implicit_root(residual, root, report is None or report.converged, options.get("xtol", 0.0))
        if report is None:
            return root
        report.root = root
        return root, report


for _solver in (optimize.brentq, optimize.brenth, optimize.ridder, optimize.bisect, optimize.toms748):
    _define_bracketing(_solver)


@defines_by_keyword(optimize.newton, always=True)
def newton(
    func: Rule,
    x0: Array,
    fprime: Rule | None = None,
    args: Any = (),
    tol: float = 1.48e-8,
    maxiter: int = 50,
    fprime2: Rule | None = None,
    **options: Any,
) -> Any:
    residual = _bound(func, tuple(args))
    first, second = _helper(fprime, tuple(args)), _helper(fprime2, tuple(args))
    found = optimize.newton(residual.value, values_of(x0), first, (), tol, maxiter, second, **values_of(options))
    root = implicit_root(residual, found[0] if isinstance(found, tuple) else found, xtol=tol, separable=True)
    if not isinstance(found, tuple):
        return root
    if hasattr(found, "_replace"):  # the named tuple for an array of starts
        return found._replace(root=root)
    found[1].root = root
    return root, found[1]


def _with_jacobian(function: Rule, args: Any, has_derivatives: bool, root: Any) -> Callback:
    """The residual alone, of a function that may return its derivatives too. It has been called at `root`."""
    residual = _bound(function, args, 0 if has_derivatives else None)
    residual.value(np.copy(root) if np.ndim(root) else root)
    return residual


@defines_by_keyword(optimize.root_scalar, always=True)
def root_scalar(
    f: Rule,
    args: Any = (),
    method: str | None = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    **options: Any,
) -> Any:
    whole, helpers = _bound(f, args), (_helper(fprime, args), _helper(fprime2, args))
    report = optimize.root_scalar(whole.value, (), method, values_of(bracket), *helpers, **values_of(options))
    if whole.is_traced:
        residual = _with_jacobian(f, args, any(h and not callable(h) for h in helpers), report.root)
        report.root = implicit_root(residual, report.root, report.converged, options.get("xtol") or 0.0)
    return report


@defines_by_keyword(optimize.fsolve, always=True)
def fsolve(func: Rule, x0: Array, args: Any = (), fprime: Rule | None = None, **options: Any) -> Any:
    residual = _bound(func, args)
    found = optimize.fsolve(residual.value, values_of(x0), (), _helper(fprime, args), **values_of(options))
    if isinstance(found, tuple):
        return implicit_root(residual, found[0], found[2] == 1), *found[1:]
    return implicit_root(residual, found)


@defines_by_keyword(optimize.root, always=True)
def root(fun: Rule, x0: Array, args: Any = (), method: str = "hybr", jac: Any = None, **options: Any) -> Any:
    whole = _bound(fun, args)
    report = optimize.root(whole.value, values_of(x0), (), method, _helper(jac, args), **values_of(options))
    if whole.is_traced:
        residual = _with_jacobian(fun, args, bool(jac) and not callable(jac), report.x)
        report.x = implicit_root(residual, report.x, report.success)
        if not report.success:  # at a root the residual is constant; elsewhere it is not
            report.fun = unusable(report.fun, report.x, "The solver did not converge.", _CHECK_THE_SOLVER)
    return report


@defines_by_keyword(optimize.fixed_point, always=True)
def fixed_point(func: Rule, x0: Array, args: Any = (), **options: Any) -> Array:
    step = _bound(func, tuple(args))
    point = optimize.fixed_point(step.value, values_of(x0), (), **values_of(options))
    if not step.is_traced:
        return point
    return implicit_root(_with_jacobian(lambda x: operand(step.function(x)) - x, (), False, point), point)
