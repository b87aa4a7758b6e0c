"""Vega-weighted pricing error of a quadratic volatility smile against option quotes."""

import math
from collections import namedtuple
from statistics import NormalDist

import numpy as np

Quote = namedtuple("Quote", "kind strike expiry mid")


def N(x):
    return 0.5 * (1.0 + math.erf(x / math.sqrt(2.0)))


def black_scholes(kind, S, K, T, r, sigma, q=0.0):
    d1 = (math.log(S / K) + (r - q + 0.5 * math.pow(sigma, 2)) * T) / (sigma * math.sqrt(T))
    d2 = d1 - sigma * math.sqrt(T)
    w = 1 if kind == "call" else -1
    price = w * (S * math.exp(-q * T) * N(w * d1) - K * math.exp(-r * T) * N(w * d2))
    vega = S * math.exp(-q * T) * NormalDist().pdf(d1) * math.sqrt(T)
    return price, vega


def objective(p, spot, quotes):
    r, q, *smile = map(float, p)
    error = 0.0
    for quote in quotes:
        forward = spot * math.exp((r - q) * quote.expiry)
        sigma = max(np.polyval(smile, math.log(quote.strike / forward)), 0.01)
        price, vega = black_scholes(quote.kind, spot, quote.strike, quote.expiry, r, sigma, q=q)
        error += ((price - quote.mid) / vega) ** 2
    return 100 * math.sqrt(error / len(quotes))


def inputs(rng):
    quotes = []
    for T in (0.25, 0.5, 1.0):
        for K in range(85, 120, 5):
            kind = "put" if K < 100 else "call"
            vol = 0.22 - 0.15 * math.log(K / 100) + rng.normal(0, 0.004)
            quotes.append(Quote(kind, K, T, black_scholes(kind, 100.0, K, T, 0.03, vol)[0]))
    return np.array([0.05, 0.01, 0.3, -0.1, 0.3]), 100.0, quotes
