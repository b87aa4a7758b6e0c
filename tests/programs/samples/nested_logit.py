"""Nested logit model of travel mode choice, fitted to a wide pandas table."""

import numpy as np
import pandas as pd

NESTS = {"private": ["car", "bike"], "public": ["bus", "train"]}
MODES = [m for members in NESTS.values() for m in members]
NAMES = ["b_cost", "b_time", "asc_bike", "asc_bus", "asc_train", "lambda_private", "lambda_public"]


def objective(p, df):
    b = dict(zip(NAMES, p))
    V = {
        m: b.get(f"asc_{m}", 0.0) + b["b_cost"] * df[f"cost_{m}"] / df.income + df[f"time_{m}"] * b["b_time"]
        for m in MODES
    }
    within, inclusive = {}, {}
    for nest, members in NESTS.items():
        lam = b["lambda_" + nest]
        expv = {m: np.exp(V[m] / lam) for m in members}
        total = sum(expv.values())
        inclusive[nest] = total**lam
        within.update({m: (nest, expv[m] / total) for m in members})

    denominator = sum(inclusive.values())
    loglik = 0
    for m, (nest, share) in within.items():
        prob = share * inclusive[nest] / denominator
        loglik += np.log(prob[df["choice"] == m]).sum()
    return -loglik / len(df)


def inputs(rng):
    n = 120
    df = pd.DataFrame({f"{what}_{m}": rng.uniform(0.5, 3.0, n) for what in ("cost", "time") for m in MODES})
    df["income"] = rng.lognormal(0.3, 0.3, n)
    df["choice"] = rng.choice(MODES, n, p=[0.4, 0.1, 0.3, 0.2])
    return np.array([-0.6, -0.4, -0.8, -0.2, -0.3, 0.7, 0.55]), df
