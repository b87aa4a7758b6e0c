"""Huber forecasting loss of an LSTM whose weights are loaded from one flat vector."""

import numpy as np


class LSTM:
    def __init__(self, n_in, n_hidden):
        self.W = np.zeros((4 * n_hidden, n_in + n_hidden))
        self.b = np.zeros(4 * n_hidden)
        self.readout = np.zeros(n_hidden)
        self.h = np.zeros(n_hidden)
        self.c = np.zeros(n_hidden)

    def load(self, flat):
        start = 0
        for name in ("W", "b", "readout"):
            weights = getattr(self, name)
            weights.flat[:] = flat[start : start + weights.size]
            start += weights.size
        return self

    @staticmethod
    def sigmoid(z):
        return 1.0 / (1.0 + np.exp(-z))

    def __call__(self, x):
        i, f, o, g = np.array_split(np.dot(self.W, np.append(x, self.h)) + self.b, 4)
        self.c *= self.sigmoid(f + 1)
        self.c += self.sigmoid(i) * np.tanh(g)
        self.h = self.sigmoid(o) * np.tanh(self.c)
        return self.readout @ self.h


def huber(r, delta=0.5):
    return 0.5 * r * r if abs(r) <= delta else delta * (abs(r) - 0.5 * delta)


def objective(p, series, n_hidden=5, warmup=3):
    net = LSTM(series.shape[1], n_hidden).load(p)
    predictions = np.fromiter((net(x) for x in series[:-1]), dtype=float)
    return np.vectorize(huber)(predictions - series[1:, 0])[warmup:].mean()


def inputs(rng):
    t = np.arange(30)
    series = np.c_[np.sin(0.4 * t), np.cos(0.15 * t)] + 0.1 * rng.standard_normal((30, 2))
    return 0.4 * rng.standard_normal(20 * 7 + 20 + 5), series
