"""The one entry point to the optimizers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

import pullback as pb

from .checks import Array, LearnError, require_count
from .monitoring import Failure, Monitor, Step, Stop
from .objective import FlatObjective, Objective
from .optimizers import BFGS, LBFGS, Adam, ConjugateGradients, GradientDescent, Optimizer, Rprop, TrustRegionNewton

T = TypeVar("T")

METHODS: dict[str, Any] = {
    "gradient_descent": GradientDescent,
    "adam": Adam,
    "rprop": Rprop,
    "lbfgs": LBFGS,
    "bfgs": BFGS,
    "cg": ConjugateGradients,
    "newton": TrustRegionNewton,
}


@dataclass(frozen=True)
class Result(Generic[T]):
    """The best point found, in the structure of the start. `history[k]` is the value after `k` steps."""

    point: T
    value: float
    history: Array = field(repr=False)
    reason: str


def _optimizer(method: str | Optimizer, settings: dict[str, Any]) -> Optimizer:
    optimizer: Any = METHODS[method]() if isinstance(method, str) and method in METHODS else method
    if not isinstance(optimizer, Optimizer):
        raise LearnError(f"There is no method {method!r}.", f"Use one of {', '.join(map(repr, METHODS))}.")
    if unknown := settings.keys() - vars(optimizer).keys():
        raise LearnError(
            f"{type(optimizer).__name__} has no setting {min(unknown)!r}.",
            f"Use one of {', '.join([*vars(optimizer), 'steps', 'tolerance', 'callback', 'progress'])}.",
        )
    return type(optimizer)(**vars(optimizer) | settings) if settings else optimizer


def minimize(
    objective: Callable[[T], Any],
    start: T,
    method: str | Optimizer = "lbfgs",
    *,
    steps: int = 1000,
    tolerance: float = 1e-8,
    callback: Callable[[Step], Any] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Result[T]:
    """Minimize a function of any differentiable value, from `start`, which is left as it is.

    `method` is an optimizer or its name, and `settings` are that optimizer's, such as `learning_rate`. The run ends
    after `steps` steps, when no entry of the gradient exceeds `tolerance`, when `callback(step)` returns true, on
    Ctrl-C, or, with a warning, when the objective is NaN. Unless `progress` is false, a long run shows a bar.
    """
    optimizer = _optimizer(method, settings)
    require_count("steps", steps, 0)
    vector, unflatten = pb.flatten(start)
    if not callable(objective) or not len(vector):
        raise LearnError(
            f"A {type(objective).__name__} cannot be minimized from a {type(start).__name__} that has "
            f"{len(vector)} parameters.",
            "Give a function, then floats or arrays, or a container or dataclass of them.",
        )
    flat = objective.flattened(unflatten) if isinstance(objective, Objective) else FlatObjective(objective, unflatten)
    monitor = Monitor(flat, vector, steps, callback, progress)
    try:
        reason = optimizer.run(flat, vector, steps, tolerance, monitor)
    except Failure as failure:
        reason = str(failure)
        warnings.warn(
            f"{reason} The best point before it is returned. Take smaller steps, or keep the parameters in range.",
            RuntimeWarning,
            stacklevel=2,
        )
    except Stop as stop:
        reason = str(stop)
    except KeyboardInterrupt:
        reason = f"Interrupted after {monitor.steps_taken} steps."
    except Exception as error:
        error.add_note(f"minimize had completed {monitor.steps_taken} steps.")
        raise
    finally:
        monitor.close()
    value, vector = monitor.outcome()
    return Result(unflatten(vector), value, np.array(monitor.history), reason)
