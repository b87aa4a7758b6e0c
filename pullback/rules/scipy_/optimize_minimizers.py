"""Minimizers have no rule. They run on constants, and say so as soon as their objective is being differentiated."""

import functools
from typing import Any

from ...errors import name_of
from ..callbacks import callback, values_of
from ..op import Rule, reach, refuse, unwrapped
from .common import defines_by_keyword
from .library import optimize

_NAMES = (
    "minimize minimize_scalar least_squares leastsq curve_fit brent golden fminbound fmin fmin_bfgs fmin_cg "
    "fmin_l_bfgs_b fmin_powell"
)


def _define_on_constants(solver: Rule) -> None:
    def traced() -> Exception:
        return refuse(
            f"{name_of(solver)} has no derivative rule, and the problem that it solves is being differentiated.",
            "Solve it for pb.without_derivative(values). Then the objective at that optimum has the right gradient; "
            "for the optimum's own, start scipy.optimize.fsolve(pb.gradient(objective), ...) from it.",
        )

    @defines_by_keyword(solver, always=True)
    def solve(**options: Any) -> Any:
        objective = options.pop(next(name for name in ("fun", "func", "f") if name in options))
        function = reach(objective)
        watched = callback(lambda args, kwargs: function(*args, **kwargs), *options.values())
        if watched.depth(unwrapped([options])):
            raise traced()

        @functools.wraps(objective, updated=())  # curve_fit counts the parameters
        def guarded(*args: Any, **kwargs: Any) -> Any:
            result = watched.value(args, kwargs)
            if watched.is_traced:
                raise traced()
            return result

        return solver(guarded, **values_of(options))


for _name in _NAMES.split():
    _define_on_constants(getattr(optimize, _name))
