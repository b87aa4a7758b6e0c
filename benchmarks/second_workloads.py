"""A second set of workloads in the families of `workloads.py`, written without regard to what the compiler does well.

`second_jax_versions.py` holds the same mathematics as a JAX expert would write it.
"""

import math

import numpy as np


def planar_arm(angles, lengths, goal, obstacle):
    heading = np.cumsum(angles)
    x, y = np.cumsum(lengths * np.cos(heading)), np.cumsum(lengths * np.sin(heading))
    clearance = np.hypot(x - obstacle[0], y - obstacle[1])
    miss = (x[-1] - goal[0]) ** 2 + (y[-1] - goal[1]) ** 2
    return miss + 10.0 * np.sum(np.maximum(1.0 - clearance, 0.0) ** 2) + 0.1 * np.sum(np.diff(angles) ** 2)


def dose_response(p, dose, response):
    bottom, top, ec50, hill = p
    fitted = bottom + (top - bottom) * dose**hill / (ec50**hill + dose**hill)
    error = np.abs(fitted - response)
    return np.mean(np.where(error < 0.1, 0.5 * error**2, 0.1 * (error - 0.05)))


def spring_network(x, edges, rest_length, load):
    i, j = edges[:, 0], edges[:, 1]
    d = x[j] - x[i]
    length = np.linalg.norm(d, axis=1)
    tension = ((length - rest_length) / length)[:, None] * d
    force = load.copy()
    np.add.at(force, i, tension)
    np.add.at(force, j, -tension)
    return np.sum(force**2)


def hawkes(p, times, magnitudes):
    background, productivity, decay, boost = p
    size = productivity * np.exp(boost * magnitudes)
    loglik = 0.0
    for i in range(len(times)):
        rate = background + decay * np.sum(size[:i] * np.exp(-decay * (times[i] - times[:i])))
        loglik += np.log(rate)
    return background * times[-1] + np.sum(size * (1.0 - np.exp(-decay * (times[-1] - times)))) - loglik


def eccentric_anomaly(mean_anomaly, e):
    E, step = mean_anomaly, 1.0
    while abs(step) > 1e-12:
        step = (E - e * math.sin(E) - mean_anomaly) / (1.0 - e * math.cos(E))
        E -= step
    return E


def orbit(p, times, positions):
    period, e, a = p
    misfit = 0.0
    for t, (x, y) in zip(times, positions):
        E = eccentric_anomaly(2.0 * math.pi * t / period, e)
        misfit += (a * (math.cos(E) - e) - x) ** 2 + (a * math.sqrt(1.0 - e * e) * math.sin(E) - y) ** 2
    return misfit


def snowmelt(p, rain, temperature, gauged):
    snow, storage, flows = 0.0, 10.0, []
    for day in range(len(rain)):
        if temperature[day] < p["threshold"]:
            snow += rain[day]
        else:
            melt = min(snow, p["melt_rate"] * (temperature[day] - p["threshold"]))
            snow -= melt
            storage += rain[day] + melt
        flow = p["recession"] * storage ** p["exponent"]
        storage -= flow
        flows.append(flow)
    return np.sum((np.array(flows) - gauged) ** 2) / np.sum((gauged - gauged.mean()) ** 2)


def wave(speed, pulse, recorded, steps):
    previous, u = pulse.copy(), pulse.copy()
    for _ in range(steps):
        laplacian = np.zeros_like(u)
        laplacian[1:-1, 1:-1, 1:-1] = (
            u[2:, 1:-1, 1:-1]
            + u[:-2, 1:-1, 1:-1]
            + u[1:-1, 2:, 1:-1]
            + u[1:-1, :-2, 1:-1]
            + u[1:-1, 1:-1, 2:]
            + u[1:-1, 1:-1, :-2]
            - 6.0 * u[1:-1, 1:-1, 1:-1]
        )
        previous, u = u, 2.0 * u - previous + speed**2 * laplacian
    return 0.5 * np.sum((u[1] - recorded) ** 2)


def screened_charges(x, charge):
    separation = x[:, None, :] - x[None, :, :]
    r = np.sqrt(np.sum(separation**2, axis=-1) + 0.01)
    pair = np.outer(charge, charge) * np.exp(-r / 2.0) / r
    return 0.5 * np.sum(np.where(np.eye(len(x), dtype=bool), 0.0, pair))


def barrier_option(p, shocks):
    spot, rate, volatility = p
    dt = 1.0 / shocks.shape[1]
    paths = spot * np.exp(np.cumsum((rate - 0.5 * volatility**2) * dt + volatility * np.sqrt(dt) * shocks, axis=1))
    payoff = np.where(paths.min(axis=1) > 80.0, np.maximum(paths.mean(axis=1) - 100.0, 0.0), 0.0)
    return np.exp(-rate) * payoff.mean()


def chirp(p, t, strain):
    amplitude, merger, rate, phase, power, tilt = p
    left = merger - t
    angle = phase - rate * left**power
    model = amplitude * left**-0.25 * (0.5 * (1.0 + np.cos(tilt) ** 2) * np.cos(angle) + np.cos(tilt) * np.sin(angle))
    return np.sum((model - strain) ** 2)


def tucker(p, data):
    core, A, B, C = p
    model = np.einsum("pqr,ip,jq,kr->ijk", core, A, B, C, optimize=True)
    return np.mean((model - data) ** 2) + 1e-3 * np.einsum("pqr,pqr->", core, core)


def autoencoder(p, X):
    hidden = np.maximum(X @ p["encode"] + p["bias"], 0.0)
    rebuilt = 1.0 / (1.0 + np.exp(-(hidden @ p["decode"])))
    return np.mean((rebuilt - X) ** 2) + 1e-3 * np.mean(hidden)


def arm_inputs(rng, joints=24):
    return 0.2 * rng.normal(size=joints), np.full(joints, 0.25), np.array([3.0, 2.0]), np.array([1.5, 0.3])


def dose_inputs(rng, n=300):
    dose = np.geomspace(0.01, 100.0, n)
    return np.array([0.1, 0.9, 1.5, 1.2]) + 0.05 * rng.random(4), dose, dose / (1 + dose) + 0.1 * rng.normal(size=n)


def network_inputs(rng, nodes=60, springs=200):
    first = rng.integers(nodes, size=springs)
    edges = np.column_stack([first, (first + rng.integers(1, nodes, size=springs)) % nodes])
    return rng.normal(size=(nodes, 2)), edges, 1 + rng.random(springs), rng.normal(size=(nodes, 2))


def hawkes_inputs(rng, events=400):
    p = np.array([0.5, 0.3, 0.8, 0.4]) + 0.05 * rng.random(4)
    return p, np.cumsum(rng.exponential(size=events)), rng.exponential(size=events)


def orbit_inputs(rng, n=300):
    return np.array([11.0, 0.4, 2.0]) + 0.05 * rng.random(3), np.sort(30 * rng.random(n)), rng.normal(size=(n, 2))


def snowmelt_inputs(rng, days=1500):
    p = {"threshold": 0.5 + rng.random(), "melt_rate": 2.0 + rng.random(), "recession": 0.02, "exponent": 1.3}
    temperature = 5 + 10 * np.sin(2 * np.pi * np.arange(days) / 365) + 3 * rng.normal(size=days)
    return p, rng.gamma(0.5, 6.0, size=days), temperature, rng.gamma(2.0, 1.5, size=days)


def wave_inputs(rng, n=32, steps=20):
    pulse = np.exp(-0.1 * np.sum((np.indices((n, n, n)) - n / 3) ** 2, axis=0))
    return 0.4 + 0.1 * rng.random((n, n, n)), pulse, 0.01 * rng.normal(size=(n, n)), steps


def option_inputs(rng, paths=4000, dates=100):
    return np.array([100.0, 0.03, 0.25]) + 0.01 * rng.random(3), rng.normal(size=(paths, dates))


def chirp_inputs(rng, n=200_000):
    p = np.array([1.0, 10.5, 40.0, 0.3, 0.625, 0.7]) + 0.01 * rng.random(6)
    return p, np.linspace(0.0, 10.0, n), rng.normal(size=n)


def tucker_inputs(rng, n=64, rank=16):
    factors = [rng.normal(size=(n, rank)) / rank**0.5 for _ in range(3)]
    return (rng.normal(size=(rank, rank, rank)), *factors), rng.normal(size=(n, n, n))


def autoencoder_inputs(rng, batch=256, inputs=512, hidden=128):
    shapes = {"encode": (inputs, hidden), "bias": hidden, "decode": (hidden, inputs)}
    p = {name: 0.05 * rng.standard_normal(shape, dtype=np.float32) for name, shape in shapes.items()}
    return p, rng.random((batch, inputs), dtype=np.float32)


WORKLOADS = {
    # small arrays: the cost is dispatch
    "planar_arm_24": (planar_arm, arm_inputs),
    "dose_response_300": (dose_response, dose_inputs),
    "spring_network_200": (spring_network, network_inputs),
    # loops, branches and assignment
    "hawkes_400": (hawkes, hawkes_inputs),
    "orbit_300": (orbit, orbit_inputs),
    "snowmelt_1500": (snowmelt, snowmelt_inputs),
    "wave_32x32x32x20": (wave, wave_inputs),
    # large arrays: the cost is memory traffic and transcendentals
    "screened_charges_500": (screened_charges, lambda r: (5 * r.random((500, 3)), r.choice([-1.0, 1.0], 500))),
    "barrier_option_4000x100": (barrier_option, option_inputs),
    "chirp_200k": (chirp, chirp_inputs),
    # the cost is BLAS
    "tucker_64": (tucker, tucker_inputs),
    "autoencoder_float32": (autoencoder, autoencoder_inputs),
}
