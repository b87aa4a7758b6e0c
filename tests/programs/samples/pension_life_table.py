"""Reserve of a book of annuities and life policies under Gompertz-Makeham mortality."""

import bisect
import enum
import heapq
import math
import statistics
from abc import ABC, abstractmethod

import numpy as np


class Sex(enum.Enum):
    FEMALE = 0
    MALE = 1


class Curve:
    def __init__(self, tenors, rates):
        self.tenors, self.rates, self._seen = tenors, list(rates), {}

    def __getitem__(self, t):
        if t not in self._seen:
            i = min(max(bisect.bisect(self.tenors, t), 1), len(self.tenors) - 1)
            share = min((t - self.tenors[i - 1]) / (self.tenors[i] - self.tenors[i - 1]), 1)
            self._seen[t] = (1 + self.rates[i - 1] + share * (self.rates[i] - self.rates[i - 1])) ** -t
        return self._seen[t]


class Policy(ABC):
    def __init__(self, age, sex, amount):
        self.age, self.sex, self.amount = age, sex, amount

    @abstractmethod
    def payments(self, alive): ...

    def value(self, table, curve):
        alive = np.insert(np.cumprod(1 - table[self.sex.value, self.age :]), 0, 1)
        return self.amount * math.fsum(curve[t] * due for t, due in enumerate(self.payments(alive), start=1))


class Annuity(Policy):
    def payments(self, alive):
        return alive[1:]


class WholeLife(Policy):
    def payments(self, alive):
        yield from -np.ediff1d(alive)

    def value(self, table, curve):
        return 1.02 * super().value(table, curve)


def objective(p, tenors, book):
    (a, b, c), ages = p["makeham"].T[..., None], np.arange(105)
    table = -np.expm1(-(a + b * c**ages * (c - 1) / np.log(c)))
    table[:, 85:] *= np.linspace(1, p["plateau"], 20)
    table[:, -1] = 1
    curve = Curve(tenors, p["rates"])
    values = [policy.value(table, curve) for policy in book]
    return sum(values) + 0.1 * sum(heapq.nlargest(2, values)) + 0.5 * statistics.fmean(values)


def inputs(rng):
    kinds = [Annuity, WholeLife] * 3
    book = [kind(int(rng.integers(55, 80)), Sex(i % 2), rng.uniform(1, 5)) for i, kind in enumerate(kinds)]
    makeham = np.array([[4e-4, 2e-5, 1.098], [6e-4, 4e-5, 1.095]])
    return {"makeham": makeham, "plateau": 0.8, "rates": (0.02, 0.025, 0.031, 0.033)}, [1, 5, 10, 30], book
