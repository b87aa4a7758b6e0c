"""Regularised rating error of a biased matrix factorisation with implicit feedback."""

from dataclasses import dataclass, fields

import numpy as np


@dataclass
class Model:
    users: np.ndarray
    items: np.ndarray
    implicit: np.ndarray
    user_bias: np.ndarray
    item_bias: np.ndarray
    offset: float

    def predict(self, u, i):
        history = np.zeros_like(self.users)
        np.add.at(history, u, self.implicit[i])
        counts = np.bincount(u, minlength=len(self.users)).clip(min=1)
        taste = self.users + history / np.sqrt(counts)[:, None]
        return self.offset + self.user_bias[u] + self.item_bias.take(i) + np.einsum("nk,nk->n", taste[u], self.items[i])


def objective(model, ratings, reg=0.02):
    u, i = np.nonzero(~np.isnan(ratings))
    error = model.predict(u, i).clip(1, 5) - ratings[u, i]
    per_user = np.bincount(u, weights=error**2) / np.bincount(u)
    penalty = sum(np.sum(np.square(getattr(model, f.name))) for f in fields(model) if f.name != "offset")
    return per_user.mean() + reg * penalty


def inputs(rng):
    n_users, n_items, k = 12, 15, 3
    ratings = rng.integers(1, 6, (n_users, n_items)).astype(float)
    ratings[rng.random(ratings.shape) < 0.5] = np.nan
    shapes = [(n_users, k), (n_items, k), (n_items, k), n_users, n_items]
    return Model(*(rng.normal(0, 0.4, s) for s in shapes), offset=3.2), ratings
