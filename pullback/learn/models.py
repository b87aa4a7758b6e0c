"""Models: dataclasses that are called on a batch, with one row for each sample."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import pullback as pb

from .checks import Array, LearnError, as_batch, as_floats, logarithm_of_positive, require_count
from .data import Dataset
from .kernels import squared_distances
from .state import State, evaluate

Activation = Callable[[Array], Array]
Seed = np.random.Generator | int


def relu(x: Array) -> Array:
    return np.maximum(x, 0)


def _random_weights(shape: tuple[int, ...], rng: Seed) -> Array:
    """Scaled by the number of inputs to each output, so that a signal keeps its variance through the layer."""
    for size in shape:
        require_count("A size", size)
    return np.random.default_rng(rng).normal(0, 1 / math.sqrt(math.prod(shape[:-1])), shape)


@pb.differentiable
class Model:
    """Gives `evaluate` and `>>` to a dataclass that has a `__call__`."""

    def __call__(self, batch: Any, /) -> Array:
        raise NotImplementedError(f"{type(self).__name__} needs a __call__(self, batch).")

    def evaluate(self, batch: Any) -> tuple[Array, State]:
        """The outputs, and the state that gives their weighted derivatives."""
        return evaluate(self, batch)

    def __rshift__(self, then: Callable[[Array], Array]) -> Concatenation:
        return Concatenation(self, then) if callable(then) else NotImplemented

    def __rrshift__(self, first: Callable[[Array], Array]) -> Concatenation:
        return Concatenation(first, self) if callable(first) else NotImplemented


@dataclass(init=False)
class Concatenation(Model):
    """`h >> g`: each layer takes the outputs of the one before. A layer is a model or a plain function."""

    layers: tuple[Any, ...]

    def __init__(self, *layers: Callable[[Array], Array]) -> None:
        self.layers = ()
        for layer in layers:
            self.layers += layer.layers if isinstance(layer, Concatenation) else (layer,)

    def __call__(self, batch: Any, /) -> Array:
        batch = as_floats(batch)
        for layer in self.layers:
            batch = layer(batch)
        return batch


@dataclass
class Frozen(Model):
    """A model whose parameters are constants. Derivatives still pass through it to its inputs."""

    model: Any = pb.no_derivative()

    def __call__(self, batch: Any, /) -> Array:
        return self.model(batch)


@dataclass
class Linear(Model):
    """`batch @ weights + bias`."""

    weights: Array
    bias: Array

    def __post_init__(self) -> None:
        self.weights, self.bias = as_floats(self.weights), as_floats(self.bias)
        if np.ndim(self.weights) not in (1, 2) or np.shape(self.bias) not in ((), self.weights.shape[1:]):
            raise LearnError(
                f"The weights have shape {np.shape(self.weights)} and the bias {np.shape(self.bias)}.",
                f"Give shapes (inputs, outputs) and (outputs,), or use {type(self).__name__}.from_sizes.",
            )

    @classmethod
    def from_sizes(cls, inputs: int, outputs: int, rng: Seed) -> Self:
        return cls(_random_weights((inputs, outputs), rng), np.zeros(outputs))

    def __call__(self, batch: Any, /) -> Array:
        return as_batch(batch, len(self.weights)) @ self.weights + self.bias


@dataclass
class Dense(Linear):
    """`activation(batch @ weights + bias)`."""

    activation: Activation = pb.no_derivative(np.tanh)

    @classmethod
    def from_sizes(cls, inputs: int, outputs: int, rng: Seed, activation: Activation = np.tanh) -> Self:
        return cls(_random_weights((inputs, outputs), rng), np.zeros(outputs), activation)

    def __call__(self, batch: Any, /) -> Array:
        return self.activation(Linear.__call__(self, batch))


@dataclass
class Convolution(Model):
    """Slides filters, unflipped, over signals or images of `input_shape`, whose last axis is the channel.

    `filters` has shape `(*window, channels, count)`. A sample may be flat or have `input_shape`; an output row is
    the flattened `output_shape`, so that any other model can follow.
    """

    filters: Array
    bias: Array
    input_shape: tuple[int, ...] = pb.no_derivative()
    stride: int = pb.no_derivative(1)
    padding: int = pb.no_derivative(0)

    def __post_init__(self) -> None:
        self.filters, self.bias = as_floats(self.filters), as_floats(self.bias)
        self.input_shape, shape = tuple(self.input_shape), np.shape(self.filters)
        require_count("stride", self.stride)
        require_count("padding", self.padding, 0)
        has_axes = len(shape) == len(self.input_shape) + 1 > 2 and shape[-2] == self.input_shape[-1]
        if not has_axes or np.shape(self.bias) != shape[-1:] or min(self.output_shape) < 1:
            raise LearnError(
                f"Filters of shape {shape} and a bias of shape {np.shape(self.bias)} do not fit inputs of shape "
                f"{self.input_shape}.",
                "Give (*window, channels, count), (count,) and (*extent, channels), "
                "with a window no larger than the padded extent.",
            )

    @classmethod
    def from_sizes(
        cls,
        input_shape: tuple[int, ...],
        window: tuple[int, ...],
        count: int,
        rng: Seed,
        stride: int = 1,
        padding: int = 0,
    ) -> Self:
        filters = _random_weights((*window, input_shape[-1], count), rng)
        return cls(filters, np.zeros(count), input_shape, stride, padding)

    @property
    def output_shape(self) -> tuple[int, ...]:
        pairs = zip(self.input_shape, self.filters.shape[:-2])
        extents = [(extent + 2 * self.padding - window) // self.stride + 1 for extent, window in pairs]
        return (*extents, self.filters.shape[-1])

    def __call__(self, batch: Any, /) -> Array:
        rows, window = as_batch(batch, math.prod(self.input_shape)), self.filters.shape[:-2]
        axes = len(window)
        images = np.reshape(rows, (len(rows), *self.input_shape))
        if self.padding:
            images = np.pad(images, [(0, 0)] + [(self.padding, self.padding)] * axes + [(0, 0)])
        patches = sliding_window_view(images, window, tuple(range(1, axes + 1)))
        patches = patches[(slice(None),) + (slice(None, None, self.stride),) * axes]  # (row, *place, channel, *window)
        outputs = np.tensordot(patches, np.moveaxis(self.filters, -2, 0), axes + 1) + self.bias
        return np.reshape(outputs, (len(rows), math.prod(self.output_shape)))


@dataclass(init=False)
class RadialBasis(Model):
    """`exp(-|x - center|**2 / (2 * width**2))` for each row of `centers`, with a width for each."""

    centers: Array
    log_widths: Array

    def __init__(self, centers: Any, widths: Any = 1.0) -> None:
        self.centers = as_batch(centers)
        if np.shape(widths) not in ((), (len(self.centers),)):
            raise LearnError(f"There are {len(self.centers)} centers.", "Give one width, or one for each center.")
        self.log_widths = logarithm_of_positive("width", widths) + np.zeros_like(self.centers[:, 0])

    @classmethod
    def from_sizes(cls, inputs: int, outputs: int, rng: Seed) -> Self:
        """Centers and widths that suit standardised inputs."""
        return cls(_random_weights((inputs, outputs), rng).T * math.sqrt(inputs), math.sqrt(inputs))

    @property
    def widths(self) -> Array:
        return np.exp(self.log_widths)

    def __call__(self, batch: Any, /) -> Array:
        distances = squared_distances(as_batch(batch, self.centers.shape[1]), self.centers)
        return np.exp(-0.5 * distances / self.widths**2)


@dataclass
class Normalizer(Model):
    """`(batch - offset) * scale`, with an offset and a scale for each column."""

    offset: Array
    scale: Array

    def __post_init__(self) -> None:
        self.offset, self.scale = as_floats(self.offset), as_floats(self.scale)
        if np.ndim(self.offset) != 1 or np.shape(self.scale) != np.shape(self.offset):
            raise LearnError("The offset and the scale are not vectors of one length.", "Give one of each per column.")

    @classmethod
    def from_data(cls, inputs: Any) -> Self:
        """Gives each column of `inputs` mean 0 and variance 1. A constant column is only shifted."""
        data = Dataset.of(inputs)
        data.check_finite()
        origin = as_batch(data.read(slice(1)).inputs)[0]  # measured from here, a constant column is exactly 0
        total = sum(np.sum(as_batch(batch.inputs) - origin, axis=0) for batch in data.batches())
        mean = origin + total / len(data)
        squares = sum(np.sum((as_batch(batch.inputs) - mean) ** 2, axis=0) for batch in data.batches())
        return cls(mean, 1 / np.sqrt(np.where(squares > 0, squares / len(data), 1)))

    def __call__(self, batch: Any, /) -> Array:
        return (as_batch(batch, len(self.offset)) - self.offset) * self.scale
