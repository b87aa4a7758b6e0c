"""Expected profit of a newsvendor chain: simulated demand with common random numbers, and a recursive contract tree."""

import heapq
import math
import statistics
from collections import defaultdict

import numpy as np


def contract_value(node, p):
    kind, *rest = node
    if kind == "pay":
        return rest[0] * p["price"] - p["cost"]
    if kind == "choose":
        return max(contract_value(child, p) for child in rest)
    win = 1 / (1 + math.exp(p["price"] - rest[0]))
    return win * contract_value(rest[1], p) + (1 - win) * contract_value(rest[2], p)


def objective(p, tree, n_paths=40, weeks=8, seed=7):
    rng = np.random.default_rng(seed)
    mean = 400 * p["price"] ** -p["elasticity"]
    demand = rng.lognormal(math.log(mean), p["sigma"], size=(weeks, n_paths)) + rng.normal(
        0, 0.05 * mean, (weeks, n_paths)
    )
    stock = np.full(n_paths, p["order_up_to"])
    pipeline = [np.zeros(n_paths) for _ in range(2)]
    ledger = defaultdict(float)
    weekly = []
    for d in demand:
        stock += pipeline.pop(0)
        sold = np.fmin(stock, d)
        stock -= sold
        order = (p["order_up_to"] - stock - sum(pipeline)).clip(min=0)
        pipeline.append(order)
        ledger["sales"] += p["price"] * sold.mean()
        ledger["purchases"] -= p["cost"] * order.mean()
        ledger["holding"] -= 0.1 * np.mean(stock)
        weekly.append(float(sold.mean()))
    lean = heapq.nsmallest(2, weekly)
    return (
        -(math.fsum(ledger.values()) + 10 * contract_value(tree, p)) + statistics.fmean(lean) + np.std(weekly, ddof=1)
    )


def inputs(rng):
    tree = ("bid", 5.0, ("choose", ("pay", 1.2), ("bid", 4.0, ("pay", 2.0), ("pay", 0.3))), ("pay", 0.5))
    return {"price": 4.5, "cost": 2.0, "elasticity": 1.3, "sigma": 0.3, "order_up_to": 150.0}, tree
