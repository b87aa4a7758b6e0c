"""Harmonic analysis of a tide gauge with gaps, a shallow-water distortion and autoregressive errors."""

from datetime import datetime

import numpy as np
from scipy.linalg import solve_toeplitz

SPEEDS = dict(M2=28.9841, S2=30.0, K1=15.0411, O1=13.943)
EPOCH = datetime(2020, 1, 1)


def objective(p, times, level):
    hours = (times - np.datetime64(EPOCH)) / np.timedelta64(1, "h")
    tide = sum(np.real(complex(*p[name]) * np.exp(1j * np.radians(speed) * hours)) for name, speed in SPEEDS.items())
    resid = level - np.polynomial.polynomial.polyval(tide, p["distortion"])
    bad = np.isnan(resid)
    resid[bad] = np.interp(hours[bad], hours[~bad], resid[~bad])
    acf = np.correlate(resid, resid, "full")[resid.size - 1 :][:4] / resid.size
    ar = solve_toeplitz(acf[:-1], acf[1:])
    daily_range = np.ptp(tide.reshape(-1, 24), axis=1)
    return np.log(acf[0] - ar @ acf[1:]) + 0.01 * np.nanstd(daily_range)


def inputs(rng):
    times = np.arange("2020-03-01", "2020-03-06", dtype="datetime64[h]")
    level = np.cos(np.radians(28.98) * np.arange(120)) + rng.normal(0, 0.1, 120)
    level[[5, 6, 40, 99]] = np.nan
    return {**{k: tuple(rng.normal(0, 0.4, 2)) for k in SPEEDS}, "distortion": np.array([0.1, 1.0, 0.05])}, times, level
