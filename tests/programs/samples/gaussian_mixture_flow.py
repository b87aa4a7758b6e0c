"""Gaussian mixture for flow cytometry events, with a Dirichlet prior and a fixed background component."""

import numpy as np
from scipy.special import log_softmax, logsumexp
from scipy.stats import dirichlet, multivariate_normal

BACKGROUND = multivariate_normal([0, 0], 25 * np.eye(2))


def covariance(v, d=2):
    L = np.zeros((d, d))
    L[np.tril_indices(d)] = v
    np.fill_diagonal(L, np.exp(L.diagonal()))
    return L @ L.T


def objective(p, events):
    x = np.arcsinh(events / p["cofactor"])
    log_w = log_softmax(np.append(p["logits"], 0))
    parts = [multivariate_normal(mean=m, cov=covariance(v)).logpdf(x) for m, v in zip(p["means"], p["chol"])]
    parts.append(BACKGROUND.logpdf(x))
    joint = np.stack(parts, axis=-1) + log_w
    jacobian = -np.log(np.hypot(events, p["cofactor"])).sum()
    resp = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
    confidence = resp[np.arange(len(x)), resp.argmax(axis=1)].mean()
    return -(logsumexp(joint, axis=1).sum() + jacobian + dirichlet.logpdf(np.exp(log_w), [2] * len(log_w))) - confidence


def inputs(rng):
    p = {
        "cofactor": 5.0,
        "logits": rng.normal(1, 0.2, 3),
        "means": rng.normal(1, 1, (3, 2)),
        "chol": rng.normal(0, 0.2, (3, 3)),
    }
    return p, 5 * np.sinh(rng.normal(1, 1, (60, 2)))
