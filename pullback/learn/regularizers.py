"""Penalties on the size of a model's parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import pullback as pb

from .checks import Array, LearnError


@dataclass(frozen=True)
class _Norm:
    strength: float
    of: Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        if not self.strength >= 0:
            raise LearnError(f"strength is {self.strength!r}.", "Give a strength of 0 or more.")

    def parameters(self, model: Any) -> Array:
        return pb.flatten(model if self.of is None else self.of(model))[0]


class OneNorm(_Norm):
    """`strength * sum(abs(p))` over the parameters of the model, or over those that `of(model)` picks."""

    def __call__(self, model: Any) -> Array:
        return self.strength * np.sum(np.abs(self.parameters(model)))


class TwoNorm(_Norm):
    """`strength * sum(p**2) / 2` over the parameters of the model, or over those that `of(model)` picks."""

    def __call__(self, model: Any) -> Array:
        return 0.5 * self.strength * np.sum(np.square(self.parameters(model)))
