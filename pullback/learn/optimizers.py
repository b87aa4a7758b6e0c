"""Optimizers. Each is a record of settings, and keeps its state in flat vectors for the length of a run."""

import importlib.util
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .checks import Array, LearnError, require_count
from .monitoring import Monitor
from .objective import FlatObjective

Update = Callable[[Array, Array], Array]  # from the vector and its gradient to a new vector
CONVERGED = "Converged: the gradient is within the tolerance."


def _out_of_steps(steps: int) -> str:
    return f"Reached the limit of {steps} steps."


def _is_small(gradient: Array, tolerance: float) -> bool:
    return bool(np.max(np.abs(gradient)) <= tolerance)


class Optimizer:
    def run(self, objective: FlatObjective, vector: Array, steps: int, tolerance: float, monitor: Monitor) -> str:
        """Take steps from `vector`, telling `monitor` of each, and return the reason for stopping."""
        raise NotImplementedError

    def _require(self, name: str, is_valid: bool, wanted: str) -> None:
        if not is_valid:
            raise LearnError(f"{name} is {getattr(self, name)!r}.", f"Give {type(self).__name__} a {name} {wanted}.")


class _GradientSteps(Optimizer):
    """A method that makes each step from the gradient, with no search."""

    takes_mini_batches: ClassVar[bool] = True

    def updater(self, like: Array) -> Update:
        raise NotImplementedError

    def run(self, objective: FlatObjective, vector: Array, steps: int, tolerance: float, monitor: Monitor) -> str:
        estimate = objective.estimator() if self.takes_mini_batches else None
        monitor.is_estimated = estimate is not None
        evaluate, update = estimate or objective.value_with_gradient, self.updater(vector)
        for step in range(steps + 1):
            value, gradient = evaluate(vector)
            monitor.evaluated(vector, value := float(value))
            monitor.stepped(vector, value)
            if estimate is None and _is_small(gradient, tolerance):
                return CONVERGED
            if step < steps:
                vector = update(vector, gradient)
        return _out_of_steps(steps)


@dataclass(frozen=True)
class GradientDescent(_GradientSteps):
    """`velocity = momentum * velocity + gradient`, then a step of `-learning_rate * velocity`."""

    learning_rate: float = 0.01
    momentum: float = 0.9

    def __post_init__(self) -> None:
        self._require("learning_rate", self.learning_rate > 0, "above 0")
        self._require("momentum", 0 <= self.momentum < 1, "from 0 to below 1")

    def updater(self, like: Array) -> Update:
        velocity = np.zeros_like(like)

        def update(vector: Array, gradient: Array) -> Array:
            nonlocal velocity
            velocity *= self.momentum
            velocity += gradient
            return vector - self.learning_rate * velocity

        return update


@dataclass(frozen=True)
class Adam(_GradientSteps):
    """Kingma and Ba's method: the running mean of the gradient over the root of that of its square."""

    learning_rate: float = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        self._require("learning_rate", self.learning_rate > 0, "above 0")
        self._require("beta1", 0 <= self.beta1 < 1, "from 0 to below 1")
        self._require("beta2", 0 <= self.beta2 < 1, "from 0 to below 1")
        self._require("epsilon", self.epsilon > 0, "above 0")

    def updater(self, like: Array) -> Update:
        # Decaying sums stand for the means. Dividing by their total weights is left to two scalars, which saves
        # passes over the vectors, and is also the correction for starting from zero.
        gradients, squares, work = np.zeros_like(like), np.zeros_like(like), np.empty_like(like)
        gradients_weight = squares_weight = 0.0
        # NumPy takes an array with no axes faster than a number, which shows in the step of a small model.
        beta1, beta2, epsilon, rate = (np.array(number, like.dtype) for number in (self.beta1, self.beta2, 0, 0))

        def update(vector: Array, gradient: Array) -> Array:
            nonlocal gradients, squares, work, gradients_weight, squares_weight
            gradients_weight, squares_weight = self.beta1 * gradients_weight + 1, self.beta2 * squares_weight + 1
            root = math.sqrt(squares_weight)
            epsilon[()], rate[()] = self.epsilon * root, self.learning_rate * root / gradients_weight
            gradients *= beta1
            gradients += gradient
            squares *= beta2
            squares += np.square(gradient, work)
            np.sqrt(squares, work)
            work += epsilon
            np.divide(gradients, work, work)
            work *= rate
            return vector - work

        return update


@dataclass(frozen=True)
class Rprop(_GradientSteps):
    """Igel and Hüsken's iRprop-: each parameter's step grows while its slope keeps its sign, and shrinks when not."""

    takes_mini_batches = False  # their noise would flip the signs

    first_step: float = 0.01
    growth: float = 1.2
    shrinkage: float = 0.5
    largest_step: float = 50.0

    def __post_init__(self) -> None:
        self._require("first_step", 0 < self.first_step <= self.largest_step, "above 0 and within largest_step")
        self._require("growth", self.growth > 1, "above 1")
        self._require("shrinkage", 0 < self.shrinkage < 1, "between 0 and 1")

    def updater(self, like: Array) -> Update:
        sizes, previous = np.full_like(like, self.first_step), np.zeros_like(like)

        def update(vector: Array, gradient: Array) -> Array:
            agreement = previous * (signs := np.sign(gradient))
            sizes[agreement > 0] *= self.growth
            sizes[agreement < 0] *= self.shrinkage
            np.clip(sizes, np.finfo(sizes.dtype).tiny, self.largest_step, out=sizes)
            previous[:] = np.where(agreement < 0, 0, signs)
            return vector - sizes * previous

        return update


class _SciPyMethod(Optimizer):
    name: ClassVar[str]
    uses_hessian: ClassVar[bool] = False

    def options(self) -> dict[str, Any]:
        return {}

    def run(self, objective: FlatObjective, vector: Array, steps: int, tolerance: float, monitor: Monitor) -> str:
        if importlib.util.find_spec("scipy") is None:
            raise LearnError(
                f"{type(self).__name__} needs SciPy.", 'In a clone of pullback, run: pip install ".[learn]"'
            )
        import scipy.optimize

        def evaluate(x: Array) -> tuple[float, Array]:
            x, is_start = x.astype(vector.dtype), not monitor.history  # a copy, as SciPy may reuse its array
            try:
                value, gradient = objective.value_with_gradient(x)
            except np.linalg.LinAlgError:
                if is_start:
                    raise
                value = math.inf
            if value == math.inf and not is_start:
                # The trial went too far. A finite value above the start's makes the search back off, where an
                # infinite one makes L-BFGS report convergence.
                return monitor.history[0] + abs(monitor.history[0]) + 1, np.zeros(len(x))
            monitor.evaluated(x, float(value))
            if is_start:
                monitor.stepped(x, float(value))
            if not np.all(np.isfinite(gradient)):
                raise monitor.failure("The gradient is infinite")
            return float(value), gradient.astype(float)

        def hessian_product(x: Array, direction: Array) -> Array:
            return objective.hessian_product(x.astype(vector.dtype), direction.astype(vector.dtype)).astype(float)

        def stepped(intermediate_result: Any) -> None:
            monitor.stepped(intermediate_result.x.astype(vector.dtype), float(intermediate_result.fun))

        if steps == 0:  # SciPy takes one step before it looks at its limit
            return CONVERGED if _is_small(evaluate(vector)[1], tolerance) else _out_of_steps(steps)
        found = scipy.optimize.minimize(
            evaluate,
            vector.astype(float),
            method=self.name,
            jac=True,
            hessp=hessian_product if self.uses_hessian else None,
            callback=stepped,
            options={"maxiter": steps, "gtol": tolerance, **self.options()},
        )
        if _is_small(found.jac, tolerance):
            return CONVERGED
        if found.nit >= steps:
            return _out_of_steps(steps)
        return f"No step lowers the value any further; the gradient is within {np.max(np.abs(found.jac)):.1e}."


@dataclass(frozen=True)
class LBFGS(_SciPyMethod):
    """Limited-memory BFGS, which keeps the last `memory` steps."""

    name = "L-BFGS-B"
    memory: int = 10

    def __post_init__(self) -> None:
        require_count("memory", self.memory)

    def options(self) -> dict[str, Any]:
        return {"maxcor": self.memory, "ftol": 0.0, "maxfun": 2**31 - 1}  # only `steps` and `tolerance` end the run


@dataclass(frozen=True)
class BFGS(_SciPyMethod):
    """BFGS with a dense inverse Hessian, for up to about a thousand parameters."""

    name = "BFGS"


@dataclass(frozen=True)
class ConjugateGradients(_SciPyMethod):
    """Polak and Ribière's nonlinear conjugate gradients."""

    name = "CG"


@dataclass(frozen=True)
class TrustRegionNewton(_SciPyMethod):
    """Newton's method in a trust region, on exact Hessian-vector products."""

    name = "trust-ncg"
    uses_hessian = True
