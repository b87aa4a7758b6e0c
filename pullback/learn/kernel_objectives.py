"""Objectives for choosing a kernel: the evidence of a Gaussian process, and alignment with the labels."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import pullback as pb

from .checks import Array, LearnError, as_batch, as_floats, as_rows, logarithm_of_positive, require_count
from .data import Batch, Dataset, check_values
from .kernels import Kernel
from .objective import Objective


def _in_memory(inputs: Any, labels: Any) -> Batch:
    """A Gram matrix pairs every row with every other, so all the rows are needed at once."""
    data = Dataset.of(inputs, labels).read(slice(None))
    check_values(data, 0)
    return Batch(as_rows(data.inputs), data.labels)


@pb.differentiable
@dataclass(init=False)
class GaussianProcess:
    """A process with mean 0 and covariance `kernel`, observed with independent noise of variance `noise`."""

    kernel: Kernel
    log_noise: Array

    def __init__(self, kernel: Kernel, noise: float = 1.0) -> None:
        self.kernel, self.log_noise = kernel, logarithm_of_positive("noise", noise)

    @property
    def noise(self) -> Array:
        return np.exp(self.log_noise)

    def covariance(self, inputs: Array) -> Array:
        """Of the observations at `inputs`."""
        return self.kernel(inputs) + self.noise * np.eye(len(inputs))

    def predict(self, inputs: Any, labels: Any, at: Any) -> tuple[Array, Array]:
        """The mean and the variance of the process at the rows of `at`, given the observations."""
        data, at = _in_memory(inputs, labels), as_batch(at)
        cross = self.kernel(data.inputs, at)
        gains = np.linalg.solve(self.covariance(data.inputs), cross)
        prior = np.concatenate([np.diagonal(self.kernel(at[row : row + 64])) for row in range(0, len(at), 64)])
        return gains.T @ data.labels, np.maximum(prior - np.sum(gains * cross, axis=0), 0)


class NegativeLogEvidence(Objective):
    """`-log p(labels | inputs)`, a function of a `GaussianProcess`. Columns of labels are independent draws."""

    def __init__(self, inputs: Any, labels: Any) -> None:
        data = _in_memory(inputs, labels)
        self.inputs, self.labels = data.inputs, as_batch(data.labels)

    def __call__(self, process: GaussianProcess, /) -> Array:
        if not isinstance(process, GaussianProcess):
            raise LearnError(f"A {type(process).__name__} has no evidence.", "Give GaussianProcess(kernel, noise).")
        rows, draws = self.labels.shape
        factor = np.linalg.cholesky(process.covariance(self.inputs))
        misfit = 0.5 * np.sum(np.square(np.linalg.solve(factor, self.labels)))
        return misfit + draws * (np.sum(np.log(np.diagonal(factor))) + 0.5 * rows * math.log(2 * math.pi))


class KernelTargetAlignment(Objective):
    """Minus the cosine between the centred Gram matrices of a kernel and of the labels, so that less is better.

    A vector of integers or booleans names classes; other labels are real targets. The Gram matrix is made
    `batch_size` rows at a time.
    """

    def __init__(self, inputs: Any, labels: Any, *, batch_size: int = 256) -> None:
        require_count("batch_size", batch_size)
        self.batch_size = batch_size
        self.inputs, labels, _ = _in_memory(inputs, labels)
        if np.all(labels == labels[0]):
            raise LearnError("All the labels are equal, so no kernel can align with them.", "Give labels that differ.")
        are_classes = labels.ndim == 1 and labels.dtype.kind != "f"
        targets = as_rows(as_floats(labels[:, None] == np.unique(labels) if are_classes else labels))
        targets = targets - np.mean(targets, axis=0)
        self.targets = targets / math.sqrt(np.linalg.norm(targets.T @ targets))  # their Gram matrix has norm 1

    def _block_sums(self, start: int, kernel: Kernel) -> tuple[Array, Array, Array]:
        rows = slice(start, start + self.batch_size)
        gram = kernel(self.inputs[rows], self.inputs)
        gram = gram - np.mean(gram, axis=1, keepdims=True)
        return np.sum(self.targets[rows] * (gram @ self.targets)), np.sum(np.square(gram)), np.sum(gram, axis=0)

    def __call__(self, kernel: Kernel, /) -> Array:
        agreement, squares, column_sums = 0.0, 0.0, np.zeros(len(self.inputs))
        for start in range(0, len(self.inputs), self.batch_size):
            sums = pb.recompute(functools.partial(self._block_sums, start))(kernel)
            agreement, squares, column_sums = agreement + sums[0], squares + sums[1], column_sums + sums[2]
        # The rows have been centred; centring the columns as well takes away the squares of their means.
        return -agreement / np.sqrt(squares - np.sum(np.square(column_sums)) / len(self.inputs))
