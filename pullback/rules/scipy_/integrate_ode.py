"""`solve_ivp` and `odeint`. The values are those of a plain call; the derivatives are those of the exact solution."""

from typing import Any

import numpy as np

from ..callbacks import Callback, callback, unusable, values_of
from ..op import Array, Rule, operand, reach, refuse, unwrapped
from ..scalars import with_value
from ..table import defines
from .common import defines_by_keyword
from .integrate_sensitivities import Accuracy, Trajectory
from .library import integrate
from .optimize_roots import implicit_root

_ODEINT_TOLERANCE = 1.49012e-8


def _bound(function: Rule, args: Any, *values: Any) -> Callback:
    function, args = reach(function), () if args is None else tuple(args)
    return callback(lambda t, y: function(t, y, *args), args, *values)


def _initial(y0: Array) -> Array:
    y0 = np.reshape(operand(y0), -1)
    return y0.astype(np.result_type(y0.dtype, float))


def _failing(rhs: Callback, y0: Array, times: Array) -> Rule:
    """What marks a result of a solver that failed. It depends on the start, the times and all that `rhs` reads."""
    source = np.concatenate([y0, np.reshape(operand(rhs.function(times[0], y0.copy())), -1), times])
    cause, remedy = "The solver failed, so its result has no derivative.", "Test for success before using the result."
    return lambda value: unusable(value, source, cause, remedy)


def _agreeing(accurate: Array, found: Array, accuracy: Accuracy) -> Array:
    """The solver's states, with the derivatives of the accurate ones. They had better be the same solution."""
    if found.size:
        errors, sizes = (np.max(np.abs(part)) for part in (values_of(accurate) - found, found))
        if errors > 0.1 * sizes + 100 * np.max(accuracy.atol):
            raise refuse(
                f"At these tolerances the solution is off by {errors:.3g}, so its derivative would mean nothing.",
                "Tighten rtol and atol, or limit the step.",
            )
    return with_value(accurate, found)


def _plain_event(event: Rule, watched: Callback) -> Rule:
    def plain(t: float, y: Array) -> Any:
        return watched.value(t, y)

    vars(plain).update({name: getattr(event, name) for name in ("terminal", "direction") if hasattr(event, name)})
    return plain


def _event_time(event: Callback, trajectory: Trajectory, time: float) -> Array:
    crossing = callback(lambda t: event.function(t, trajectory(t)))
    crossing.value(time)
    return implicit_root(crossing, time, xtol=np.inf)


class _DenseSolution:
    """What `dense_output=True` gives."""

    def __init__(self, plain: Any, trajectory: Trajectory) -> None:
        self._plain, self._trajectory = plain, trajectory
        self.ts, self.t_min, self.t_max = plain.ts, plain.t_min, plain.t_max

    def __call__(self, t: Array) -> Array:
        return with_value(self._trajectory(t), self._plain(values_of(t)))


@defines(integrate.solve_ivp, always=True)
def solve_ivp(
    fun: Rule,
    t_span: Any,
    y0: Array,
    method: Any = "RK45",
    t_eval: Array = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    **options: Any,
) -> Any:
    given = unwrapped([t_span, y0, t_eval])
    rhs = _bound(fun, args, given)
    if vectorized:
        by_columns = rhs.function
        rhs = callback(lambda t, y: np.reshape(operand(by_columns(t, y[:, None])), -1), given)
    listed = [] if events is None else [events] if callable(events) else list(events)
    watched = [_bound(event, args) for event in listed]
    options = {name: _bound(v, args).value if callable(v) else values_of(v) for name, v in options.items()}
    plain_events = None if events is None else [*map(_plain_event, listed, watched)]
    span, start, times = values_of(given)
    found = integrate.solve_ivp(rhs.value, span, start, method, times, dense_output, plain_events, **options)
    if not (rhs.is_traced or rhs.depth(given) or any(event.is_traced for event in watched)):
        return found
    (t0, t1), y0 = given[0], _initial(y0)
    if not found.success:
        failed, plain_sol = _failing(rhs, y0, np.stack([t0, t1])), found.sol
        found.y, found.sol = failed(np.asarray(found.y)), plain_sol and (lambda t: failed(plain_sol(values_of(t))))
        for name in ("t_events", "y_events") if events is not None else ():
            found[name] = [*map(failed, found[name])]
        return found
    end = float(span[1])
    if found.status == 1:
        end = max(np.concatenate(found.t_events), key=lambda t: abs(t - span[0]))
    accuracy = Accuracy(method, options.get("rtol", 1e-3), options.get("atol", 1e-6), options.get("max_step", np.inf))
    trajectory = Trajectory(rhs, t0, y0, end, accuracy)
    for i, event in enumerate(watched):
        if moments := [_event_time(event, trajectory, time) for time in found.t_events[i]]:
            t1 = moments[-1] if found.status == 1 and found.t_events[i][-1] == end else t1
            found.t_events[i] = np.stack(moments)
            found.y_events[i] = with_value(trajectory(found.t_events[i]).T, found.y_events[i])
    if t_eval is None:  # the solver chose the times between the two ends
        inside = found.t[1:-1]
        ends = trajectory(t0)[:, None], trajectory(inside), trajectory(t1)[:, None]
        found.t, states = np.concatenate([operand([t0]), inside, operand([t1])]), np.concatenate(ends, axis=1)
    else:
        found.t = operand(given[2])[: len(found.t)].copy()
        states = trajectory(found.t)
    found.y = _agreeing(states, found.y, accuracy) if len(found.t) else found.y
    found.sol = found.sol and _DenseSolution(found.sol, trajectory)
    return found


@defines_by_keyword(integrate.odeint, always=True)
def odeint(
    func: Rule,
    y0: Array,
    t: Array,
    args: Any = (),
    Dfun: Rule | None = None,
    col_deriv: bool = False,
    full_output: bool = False,
    tfirst: bool = False,
    **options: Any,
) -> Any:
    def time_first(function: Rule) -> Callback:
        function = reach(function)
        return callback(lambda t, y: function(t, y, *args) if tfirst else function(y, t, *args), args, given)

    given, options = unwrapped([y0, t]), values_of(options)
    rhs, jacobian = time_first(func), Dfun and time_first(Dfun).value
    found, report = integrate.odeint(
        rhs.value, *values_of(given), (), jacobian, col_deriv, True, tfirst=True, **options
    )
    if rhs.is_traced or rhs.depth(given):
        y0, t = _initial(y0), operand(t)
        if report["message"] == "Integration successful." or np.ptp(values_of(t)) == 0:
            tolerances = (
                _ODEINT_TOLERANCE if options.get(name) is None else options[name] for name in ("rtol", "atol")
            )
            accuracy = Accuracy("LSODA", *tolerances, options.get("hmax") or np.inf)  # type: ignore[call-arg]
            trajectory = Trajectory(rhs, t[0], y0, float(values_of(t)[-1]), accuracy)
            found = _agreeing(trajectory(t).T, found, accuracy)
        else:
            found = _failing(rhs, y0, t)(found)
    return (found, report) if full_output else found
