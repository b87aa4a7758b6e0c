"""Minimizers have no rule. They run on constants, and say so as soon as their objective is being differentiated."""

import functools
import inspect
from typing import Any

from scipy import optimize

from ...errors import name_of
from ..callbacks import callback, values_of
from ..op import Rule, reach, refuse, unwrapped
from ..table import defines

_NAMES = (
    "minimize minimize_scalar least_squares leastsq curve_fit brent golden fminbound fmin fmin_bfgs fmin_cg "
    "fmin_l_bfgs_b fmin_powell"
)


def _define_on_constants(solver: Rule) -> None:
    first = next(iter(inspect.signature(solver).parameters))

    def traced() -> Exception:
        return refuse(
            f"{name_of(solver)} has no derivative rule, and the problem that it solves is being differentiated.",
            "Solve it for pb.without_derivative(values). Then the objective at that optimum has the right gradient; "
            "for the optimum's own, start scipy.optimize.fsolve(pb.gradient(objective), ...) from it.",
        )

    @defines(solver, always=True)
    def solve(*args: Any, **options: Any) -> Any:
        objective, args = (args[0], args[1:]) if args else (options.pop(first), ())
        watched = callback(reach(objective), args, *options.values())
        if watched.depth(unwrapped([args, options])):
            raise traced()

        @functools.wraps(objective, updated=())  # curve_fit counts the parameters
        def guarded(*given: Any) -> Any:
            result = watched.value(*given)
            if watched.is_traced:
                raise traced()
            return result

        return solver(guarded, *values_of(args), **values_of(options))


for _name in _NAMES.split():
    _define_on_constants(getattr(optimize, _name))
