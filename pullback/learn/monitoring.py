"""Following a run: its history, its best point, the user's callback and the progress bar."""

import importlib.util
import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .checks import Array
from .objective import FlatObjective, Unflatten

BAR_DELAY = 2.0  # seconds: a run that is shorter shows nothing
BAR_INTERVAL = 0.1
WINDOW = 32  # mini-batch values are averaged over this many steps before points are compared by them


class Stop(Exception):
    """Ends a run. Its text is the reason."""


class Failure(Stop):
    """Ends a run for a reason that the user is warned of."""


@dataclass(frozen=True)
class Step:
    """What a callback is told after each step."""

    number: int
    value: float
    vector: Array = field(repr=False)
    unflatten: Unflatten = field(repr=False)

    @property
    def point(self) -> Any:
        return self.unflatten(self.vector)


def _new_bar(total: int, done: int) -> Any:
    with warnings.catch_warnings(action="ignore"):  # a notebook that has no widgets gets the text bar
        from tqdm.auto import tqdm

    return tqdm(total=total, initial=done, unit="step")


class Monitor:
    def __init__(
        self, objective: FlatObjective, start: Array, steps: int, callback: Callable[[Step], Any] | None, progress: bool
    ) -> None:
        self.objective, self.steps, self.callback = objective, steps, callback
        self.history: list[float] = []
        self.best = math.inf, start
        self.is_estimated = False  # whether the values come from mini-batches
        self.latest = self.window_start = start
        self.bar: Any = None
        self.next_drawing = time.monotonic() + BAR_DELAY if progress else math.inf

    @property
    def steps_taken(self) -> int:
        return max(len(self.history) - 1, 0)

    def failure(self, what: str) -> Failure:
        return Failure(f"{what} at step {len(self.history)}.")

    def evaluated(self, vector: Array, value: float) -> None:
        """Hear of the objective at a point, which may be only a trial."""
        if not math.isfinite(value):
            raise self.failure(f"The objective is {'NaN' if math.isnan(value) else 'infinite'}")
        if value <= self.best[0] and not self.is_estimated:
            self.best = value, vector

    def stepped(self, vector: Array, value: float) -> None:
        """Hear of the point that a step has reached. The start is step 0."""
        number = len(self.history)
        self.history.append(value)
        self.latest = vector
        if self.is_estimated and number and number % WINDOW == 0:
            # The values after a point vouch for it; those before it say nothing of a blow-up at their end.
            if (mean := sum(self.history[-WINDOW - 1 : -1]) / WINDOW) < self.best[0]:
                self.best = mean, self.window_start
            self.window_start = vector
        if time.monotonic() >= self.next_drawing:
            self._draw(number, value)
        if number and self.callback and self.callback(Step(number, value, vector, self.objective.unflatten)):
            raise Stop(f"The callback asked to stop at step {number}.")

    def _draw(self, number: int, value: float) -> None:
        if self.bar is None and importlib.util.find_spec("tqdm") is None:
            self.next_drawing = math.inf
            return
        if self.bar is None:
            self.bar = _new_bar(self.steps, number)
        self.bar.set_postfix(value=value, refresh=False)
        self.bar.update(number - self.bar.n)
        self.next_drawing = time.monotonic() + BAR_INTERVAL

    def close(self) -> None:
        if self.bar is not None:
            self._draw(self.steps_taken, self.history[-1])
            self.bar.close()

    def outcome(self) -> tuple[float, Array]:
        """The best point and its value. After mini-batches, the candidates are compared on all the data."""
        if not self.history:
            return math.nan, self.best[1]
        if not self.is_estimated:
            return self.best
        try:
            with np.errstate(all="ignore"):
                finals = [(float(self.objective.value(vector)), vector) for vector in (self.latest, self.best[1])]
        except KeyboardInterrupt:  # the user will not wait for those passes
            return self.best if self.best[0] < math.inf else (self.history[-1], self.latest)
        return min(finals, key=lambda final: (math.isnan(final[0]), final[0]))
