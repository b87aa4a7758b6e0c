"""The error of a model on a data set: a sum over batches, and so are its derivatives."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import pullback as pb

from .checks import Array, LearnError, as_rows, require_same_rows
from .data import Batch, Dataset, check_values, shuffled_rows
from .losses import FunctionLoss, Loss
from .objective import Derivatives, Evaluate, FlatObjective, Objective, Unflatten
from .workers import Sums, Workers

Regularizer = Callable[[Any], Array]


def _batch_error(
    vector: Array,
    unflatten: Unflatten,
    loss: Loss,
    columns: int,
    share: float,
    inputs: Array,
    labels: Array,
    weights: Array,
) -> Array:
    outputs = unflatten(vector)(inputs)
    if math.prod(outputs.shape[1:]) != columns:
        raise LearnError(
            f"This model has outputs of shape {outputs.shape}, but the labels were checked for {columns} column(s).",
            "Make an ErrorFunction for this model.",
        )
    losses = loss.per_row(outputs, labels)
    return share * np.sum(losses if weights is None else weights * losses)


@functools.cache
def _derivatives(engine: str) -> Derivatives:
    return Derivatives(_batch_error, engine)


def _value_job(vector: Array, fixed: tuple[Any, ...], batch: Batch, first_row: int) -> Sums:
    return (_batch_error(vector, *fixed, *batch),)  # type: ignore[call-arg]


def _gradient_job(engine: str, vector: Array, fixed: tuple[Any, ...], batch: Batch, first_row: int) -> Sums:
    return _derivatives(engine).value_with_gradient(vector, *fixed, *batch)  # type: ignore[no-any-return]


def _hessian_job(
    engine: str, vector: Array, direction: Array, fixed: tuple[Any, ...], batch: Batch, first_row: int
) -> Sums:
    return (_derivatives(engine).hessian_product(vector, direction, *fixed, *batch),)


def _check_job(loss: Loss, columns: int, batch: Batch, first_row: int) -> Sums:
    """The total weight of a batch that passes the checks."""
    check_values(batch, first_row)
    loss.check(batch.labels, columns, first_row)
    return (len(batch.inputs) if batch.weights is None else float(np.sum(batch.weights, dtype=float)),)


class ErrorFunction(Objective):
    """The weighted mean of `loss` over the rows of the data, plus any regularizers, for a model like `model`.

    `loss` is a `Loss`, or a function that gives the loss of each row. The data is read `batch_size` rows at a
    time; when that is given, gradient descent and Adam step on one mini-batch of that size, shuffled from `seed`.
    `executor` is a `concurrent.futures` executor or a `distributed.Client`; `engine` is that of `pb.differentiable`.
    """

    def __init__(
        self,
        model: Callable[[Array], Array],
        loss: Loss | Callable[[Array, Array], Array],
        inputs: Any,
        labels: Any,
        *,
        weights: Any = None,
        regularizer: Regularizer | Sequence[Regularizer] = (),
        batch_size: int | None = None,
        seed: int | np.random.Generator = 0,
        executor: Any = None,
        engine: str = "auto",
    ) -> None:
        if not callable(model) or not callable(loss) or labels is None:
            raise LearnError("The model, the loss or the labels are missing.", "Give (model, loss, inputs, labels).")
        self.loss = loss if isinstance(loss, Loss) else FunctionLoss(loss)
        self.regularizers = tuple(regularizer) if isinstance(regularizer, Sequence) else (regularizer,)
        self.data = Dataset.of(inputs, labels, weights, batch_size)
        self.has_mini_batches = batch_size is not None and batch_size < len(self.data)
        self.rng, self.engine = np.random.default_rng(seed), engine
        self.columns = self._output_columns(model)
        self.workers = Workers(self.data, executor)
        (self.total_weight,) = self.workers.sum(functools.partial(_check_job, self.loss, self.columns))
        if self.total_weight == 0:
            raise LearnError("All the weights are 0.", "Give some row a positive weight.")

    def _output_columns(self, model: Callable[[Array], Array]) -> int:
        sample = self.data.read(slice(2))
        check_values(sample, 0)
        outputs = as_rows(model(sample.inputs))
        require_same_rows("inputs of a trial batch", len(sample.inputs), "model's outputs", len(outputs))
        return int(outputs.shape[1])

    def penalty(self, model: Any) -> Array:
        total = 0.0
        for regularizer in self.regularizers:
            total = total + regularizer(model)
        return total

    def __call__(self, model: Any, /) -> Array:
        vector, unflatten = pb.flatten(model)[0], pb.flatten(pb.without_derivative(model))[1]
        return _mean_loss(vector, _MeanLoss(self, unflatten)) + self.penalty(model)

    def flattened(self, unflatten: Unflatten) -> FlatObjective:
        mean_loss = _MeanLoss(self, unflatten)
        return _Sum(mean_loss, FlatObjective(self.penalty, unflatten)) if self.regularizers else mean_loss


class _MeanLoss(FlatObjective):
    def __init__(self, error: ErrorFunction, unflatten: Unflatten) -> None:
        self.error, self.unflatten = error, unflatten
        self.fixed = unflatten, error.loss, error.columns, 1 / error.total_weight

    def value(self, vector: Array) -> Array:
        return self.error.workers.sum(functools.partial(_value_job, vector, self.fixed))[0]

    def value_with_gradient(self, vector: Array) -> tuple[Array, Array]:
        return self.error.workers.sum(functools.partial(_gradient_job, self.error.engine, vector, self.fixed))

    def hessian_product(self, vector: Array, direction: Array) -> Array:
        job = functools.partial(_hessian_job, self.error.engine, vector, direction, self.fixed)
        return self.error.workers.sum(job)[0]

    def estimator(self) -> Evaluate | None:
        error, data = self.error, self.error.data
        if not error.has_mini_batches:
            return None
        rows = shuffled_rows(len(data), data.batch_size, error.rng)
        fixed = self.unflatten, error.loss, error.columns, len(data) / (data.batch_size * error.total_weight)
        if error.workers.executor is not None:
            job = functools.partial(_gradient_job, error.engine)
            return lambda vector: error.workers.sum_rows(functools.partial(job, vector, fixed), next(rows))
        value_with_gradient = _derivatives(error.engine).value_with_gradient
        return lambda vector: value_with_gradient(vector, *fixed, *data.read(next(rows)))


class _Sum(FlatObjective):
    def __init__(self, mean_loss: FlatObjective, penalty: FlatObjective) -> None:
        self.mean_loss, self.penalty, self.unflatten = mean_loss, penalty, penalty.unflatten

    def value(self, vector: Array) -> Array:
        return self.mean_loss.value(vector) + self.penalty.value(vector)

    def _penalized(self, evaluate: Evaluate, vector: Array) -> tuple[Array, Array]:
        (value, gradient), (penalty, penalty_gradient) = evaluate(vector), self.penalty.value_with_gradient(vector)
        return value + penalty, gradient + penalty_gradient

    def value_with_gradient(self, vector: Array) -> tuple[Array, Array]:
        return self._penalized(self.mean_loss.value_with_gradient, vector)

    def hessian_product(self, vector: Array, direction: Array) -> Array:
        return self.mean_loss.hessian_product(vector, direction) + self.penalty.hessian_product(vector, direction)

    def estimator(self) -> Evaluate | None:
        estimate = self.mean_loss.estimator()
        return None if estimate is None else functools.partial(self._penalized, estimate)


# To an operator applied to an ErrorFunction, the sum over batches is one operation: no tape holds all the batches,
# and the workers do the work. Its derivatives are the sums of those of the batches.


def _mean_loss(vector: Array, mean_loss: _MeanLoss) -> Array:
    return mean_loss.value(vector)


@pb.pullback_of(_mean_loss)
def _mean_loss_with_pullback(vector: Array, mean_loss: _MeanLoss) -> tuple[Array, Any]:
    value, gradient = _mean_loss_with_gradient(vector, mean_loss)
    return value, lambda seed: (seed * gradient, None)


@pb.primitive
def _mean_loss_with_gradient(vector: Array, mean_loss: _MeanLoss) -> tuple[Any, Any]:
    value, gradient = mean_loss.value_with_gradient(vector)
    return (value, gradient), lambda seeds: (seeds[0] * gradient + mean_loss.hessian_product(vector, seeds[1]), None)


@pb.differential_of(_mean_loss_with_gradient)
def _mean_loss_with_gradient_forward(vector: Array, mean_loss: _MeanLoss) -> tuple[Any, Any]:
    value, gradient = mean_loss.value_with_gradient(vector)
    return (value, gradient), lambda tangent, _: (gradient @ tangent, mean_loss.hessian_product(vector, tangent))
