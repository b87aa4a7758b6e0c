"""One minus the Nash-Sutcliffe efficiency of a snow, soil and groundwater bucket model."""

import numpy as np

NAMES = ("t_melt", "degree_day", "capacity", "beta", "percolation", "k_fast", "k_slow", "lag")


def simulate(rain, temp, pet, *, t_melt, degree_day, capacity, beta, percolation, k_fast, k_slow, lag):
    snow, soil, upper, lower = 0, 0.5 * capacity, 0, 10
    flow = [0.0] * len(rain)
    for day, (P, T, E) in enumerate(zip(rain, temp, pet)):
        if T < t_melt:
            snow += P
            water = 0
        else:
            melt = min(snow, degree_day * (T - t_melt))
            snow -= melt
            water = P + melt
        recharge = water * pow(soil / capacity, beta)
        soil += water - recharge
        spill = max(0, soil - capacity)
        soil = max(soil - spill - E * min(1, soil / (0.7 * capacity)), 0.0)
        upper += recharge + spill
        perc = min(percolation, upper)
        upper, lower = upper - perc, lower + perc
        flow[day] = k_fast * upper + k_slow * lower
        upper *= 1 - k_fast
        lower *= 1 - k_slow
    whole = int(lag)
    kernel = np.zeros(whole + 2)
    kernel[whole:] = 1 - (lag - whole), lag - whole
    return np.convolve(flow, kernel)[: len(flow)]


def objective(p, rain, temp, pet, gauged, warmup=30):
    q = simulate(rain, temp, pet, **dict(zip(NAMES, map(float, p))))[warmup:]
    obs = gauged[warmup:]
    return np.nansum((q - obs) ** 2) / np.nansum((obs - np.nanmean(obs)) ** 2)


def inputs(rng):
    season = -np.cos(2 * np.pi * np.arange(365) / 365)
    rain = rng.exponential(8.0, 365) * (rng.random(365) < 0.4)
    temp, pet = 7 + 11 * season + rng.normal(0, 2, 365), 2 + 1.8 * season
    gauged = simulate(rain, temp, pet, **dict(zip(NAMES, [0.0, 3.0, 150, 2.0, 1.5, 0.25, 0.03, 1.2])))
    gauged[rng.random(365) < 0.05] = np.nan
    return np.array([0.5, 2.4, 120.0, 2.6, 1.1, 0.3, 0.05, 1.6]), rain, temp, pet, gauged
