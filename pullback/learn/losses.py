"""Losses: the end of the chain, where a batch of outputs and its labels become one number."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import pullback as pb

from .checks import (
    Array,
    LearnError,
    as_array,
    as_batch,
    as_floats,
    as_rows,
    refuse_rows,
    require_finite,
    require_same_rows,
)


class Loss:
    """Gives calling and `value_with_derivative` to a class that has a `per_row`."""

    def per_row(self, outputs: Array, labels: Array) -> Array:
        """The loss of each sample, for labels that have been checked."""
        raise NotImplementedError(f"{type(self).__name__} needs a per_row(self, outputs, labels).")

    def check(self, labels: Array, columns: int, first_row: int = 0) -> None:
        """Refuse labels that do not suit outputs of this many columns."""

    def __call__(self, outputs: Any, labels: Any) -> Array:
        """The sum of the losses of the samples."""
        outputs, labels = as_floats(outputs), as_array(labels)
        rows = as_rows(outputs)
        require_same_rows("outputs", len(rows), "labels", len(as_rows(labels)))
        require_finite("labels", labels)
        self.check(labels, rows.shape[1])
        return np.sum(self.per_row(outputs, labels))

    def value_with_derivative(self, outputs: Any, labels: Any) -> tuple[Array, Array]:
        """The loss and its derivative by the outputs, which is the weights for the state of a model."""
        value, derivative = pb.value_with_gradient(self, as_floats(outputs), as_array(labels), wrt=0)
        return value, derivative


@dataclass(frozen=True)
class FunctionLoss(Loss):
    """A plain function that gives the loss of each sample."""

    function: Callable[[Array, Array], Array]

    def per_row(self, outputs: Array, labels: Array) -> Array:
        losses = self.function(outputs, labels)
        if np.shape(losses)[:1] != (len(labels),):
            raise LearnError(
                f"The loss returned shape {np.shape(losses)} for {len(labels)} row(s).",
                "Return one loss for each row, without summing or averaging over the rows.",
            )
        return np.sum(as_rows(losses), axis=1)


def _wrong_columns(labels: Array, columns: int, remedy: str) -> LearnError:
    return LearnError(f"The outputs have {columns} column(s) but the labels have {as_rows(labels).shape[1]}.", remedy)


class _ResidualLoss(Loss):
    """The sum over the columns of a penalty on `outputs - labels`."""

    def penalty(self, residuals: Array) -> Array:
        raise NotImplementedError

    def per_row(self, outputs: Array, labels: Array) -> Array:
        return np.sum(self.penalty(as_batch(outputs) - as_rows(labels)), axis=1)

    def check(self, labels: Array, columns: int, first_row: int = 0) -> None:
        if as_rows(labels).shape[1] != columns:
            raise _wrong_columns(labels, columns, "Give a label for each output, or use cross_entropy for classes.")


class SquaredLoss(_ResidualLoss):
    def penalty(self, residuals: Array) -> Array:
        return np.square(residuals)


class AbsoluteLoss(_ResidualLoss):
    def penalty(self, residuals: Array) -> Array:
        return np.abs(residuals)


@dataclass(frozen=True)
class HuberLoss(_ResidualLoss):
    """`r**2 / 2` for a residual within `delta`, and a straight line beyond."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        if not self.delta > 0:
            raise LearnError(f"delta is {self.delta!r}.", "Give a positive delta.")

    def penalty(self, residuals: Array) -> Array:
        clipped = np.minimum(np.maximum(residuals, -self.delta), self.delta)
        return clipped * (residuals - 0.5 * clipped)


def _check_classes(labels: Array, classes: int, first_row: int) -> None:
    is_wrong = (labels < 0) | (labels >= classes) | (labels % 1 != 0)
    refuse_rows(is_wrong, labels, first_row, "labels", f"Number the {classes} classes from 0 to {classes - 1}.")


def _is_own_class(labels: Array, scores: Array) -> Array:
    return labels == np.arange(scores.shape[1])


class HingeLoss(Loss):
    """By how much the score of the right class fails to lead the best other by 1 (Crammer and Singer's loss).

    With one output, it is the margin of two classes, labelled 0 and 1 or -1 and 1.
    """

    def per_row(self, outputs: Array, labels: Array) -> Array:
        scores, labels = as_batch(outputs), as_rows(labels)
        if scores.shape[1] == 1:
            return np.maximum(1 - np.where(labels > 0, scores, -scores), 0)[:, 0]
        is_own = _is_own_class(labels, scores)
        return np.max(np.where(is_own, scores, scores + 1), axis=1) - np.sum(np.where(is_own, scores, 0), axis=1)

    def check(self, labels: Array, columns: int, first_row: int = 0) -> None:
        if as_rows(labels).shape[1] != 1:
            raise _wrong_columns(labels, columns, "Give one class number for each row.")
        if columns == 1 and np.any(labels == -1):
            refuse_rows(np.abs(labels) != 1, labels, first_row, "labels", "Label two classes 0 and 1, or -1 and 1.")
        else:
            _check_classes(labels, max(columns, 2), first_row)


class CrossEntropy(Loss):
    """Minus the log-probability of the label under the softmax of the outputs, which are logits.

    A label is a class number or a row of probabilities. With one output, that is the logit of class 1, and the
    label is the probability of class 1.
    """

    def per_row(self, outputs: Array, labels: Array) -> Array:
        logits, labels = as_batch(outputs), as_rows(labels)
        if logits.shape[1] == 1:
            chance = labels.astype(logits.dtype)
            return (chance * np.logaddexp(0, -logits) + (1 - chance) * np.logaddexp(0, logits))[:, 0]
        shifted = logits - pb.without_derivative(np.max(logits, axis=1, keepdims=True))  # so exp cannot overflow
        log_total = np.log(np.sum(np.exp(shifted), axis=1))
        if labels.shape[1] == 1:
            return log_total - np.sum(np.where(_is_own_class(labels, logits), shifted, 0), axis=1)
        return np.sum(labels * (log_total[:, None] - shifted), axis=1)

    def check(self, labels: Array, columns: int, first_row: int = 0) -> None:
        rows = as_rows(labels)
        if rows.shape[1] == columns:
            remedy = "With one output, label the classes 0 and 1." if columns == 1 else "Give probabilities."
            refuse_rows((rows < 0) | (rows > 1), rows, first_row, "labels", remedy)
        elif rows.shape[1] == 1:
            _check_classes(labels, columns, first_row)
        else:
            raise _wrong_columns(labels, columns, "Give each row a class number, or a probability for each class.")


squared_loss = SquaredLoss()
absolute_loss = AbsoluteLoss()
huber_loss = HuberLoss()
hinge_loss = HingeLoss()
cross_entropy = CrossEntropy()
