"""Purity and duty of a train of flash drums, with Wilson activity coefficients."""

import logging
import warnings
from collections import defaultdict, namedtuple
from contextlib import contextmanager
from functools import wraps

import numpy as np

log = logging.getLogger(__name__)
Stream = namedtuple("Stream", "flow z")
ANTOINE = {"acetone": (4.42, 1312.3, -32.4), "methanol": (5.20, 1581.3, -33.5), "water": (5.08, 1663.1, -45.6)}


def normalised(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        fractions = function(*args, **kwargs)
        fractions /= fractions.sum()
        return fractions

    return wrapper


@contextmanager
def quietly():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


@normalised
def liquid(z, K, vapour):
    return z / (1 + vapour * (K - 1))


def flash(feed, T, P, wilson):
    saturation = np.fromiter((10 ** (a - b / (T + c)) for a, b, c in ANTOINE.values()), float)
    x, vapour = feed.z, 0.5
    for sweep in range(300):
        mixed = wilson @ x
        K = np.exp(1 - np.log(mixed) - (x / mixed) @ wilson) * saturation / P
        terms = (K - 1) / (1 + vapour * (K - 1))
        vapour = np.clip(vapour + np.dot(feed.z, terms) / np.dot(feed.z, terms**2), 0.02, 0.98)
        previous, x = x, liquid(feed.z, K, vapour)
        if (change := max(abs(x - previous))) < 1e-14:
            break
        log.debug("sweep %d: change %.3g", sweep, change)
    return Stream(vapour * feed.flow, K * x), feed._replace(flow=(1 - vapour) * feed.flow, z=x)


def objective(p, feed):
    wilson = np.where(np.eye(3, dtype=bool), 1, p["wilson"])
    recovered = defaultdict(float)
    with quietly():
        for drum in p["drums"]:
            top, feed = flash(feed, wilson=wilson, **drum)
            for name, fraction in zip(ANTOINE, top.z.tolist()):
                recovered[name] += top.flow * fraction
    return -recovered["acetone"] / sum(recovered.values()) + 1e-3 * sum(d["T"] for d in p["drums"])


def inputs(rng):
    drums = [{"T": 343.0, "P": 1.01}, {"T": 347.0, "P": 0.95}]
    return {"wilson": rng.uniform(0.6, 1.0, (3, 3)), "drums": drums}, Stream(100, np.array([0.3, 0.3, 0.4]))
