"""Whether a program gains from its helpers. They can cost more than they save, on a busy machine or on distant cores.

Results are the same either way, so a few calls now and then try both, by the clock.
"""

import math
from time import perf_counter
from typing import Any

from ..compiler.calling.entry import Runner
from .threads import Helpers

TRIAL = 3  # calls each way
FEWEST_BETWEEN = 32
LOSS = 0.01  # the share of all time that trials of the slower way may take
LONGEST_TRIED = 0.02  # seconds; a longer call always gains


class Paced:
    def __init__(self, run: Runner, helpers: Helpers) -> None:
        self.run, self.helpers = run, helpers
        self.is_alone, self.until_trial = False, FEWEST_BETWEEN
        self.seconds = [math.inf, math.inf]  # the best of this trial, with helpers and alone

    def __call__(self, *inputs: Any) -> Any:
        self.until_trial -= 1
        if self.until_trial >= 0:
            return self._alone(inputs) if self.is_alone else self.run(*inputs)
        is_alone, start = self.until_trial < -TRIAL, perf_counter()
        results = self._alone(inputs) if is_alone else self.run(*inputs)
        self.seconds[is_alone] = min(self.seconds[is_alone], perf_counter() - start)
        if self.until_trial <= -2 * TRIAL or (not is_alone and self.seconds[0] > LONGEST_TRIED):
            self._decide(*self.seconds)
        return results

    def _alone(self, inputs: tuple[Any, ...]) -> Any:
        self.helpers.stand_by.value = 1
        try:
            return self.run(*inputs)
        finally:
            self.helpers.stand_by.value = 0

    def _decide(self, helped: float, alone: float) -> None:
        ratio = max(helped, alone) / max(min(helped, alone), 1e-9) if math.isfinite(helped + alone) else 1.0
        self.is_alone, self.until_trial = alone < helped, FEWEST_BETWEEN + int(TRIAL * (ratio - 1) / LOSS)
        self.seconds = [math.inf, math.inf]
