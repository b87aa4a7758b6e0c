"""The second set of workloads as a JAX expert would write them. Those not here run as they are, on `jax.numpy`."""

import jax
import jax.numpy as jnp


def spring_network(x, edges, rest_length, load):
    i, j = edges[:, 0], edges[:, 1]
    d = x[j] - x[i]
    length = jnp.linalg.norm(d, axis=1)
    tension = ((length - rest_length) / length)[:, None] * d
    return jnp.sum(load.at[i].add(tension).at[j].add(-tension) ** 2)


def hawkes(p, times, magnitudes):
    """All pairs at once, masked. The same sums as the loop: the recurrence for this kernel is another algorithm."""
    background, productivity, decay, boost = p
    size = productivity * jnp.exp(boost * magnitudes)
    earlier = jnp.tri(len(times), k=-1, dtype=bool)
    lag = jnp.where(earlier, times[:, None] - times, 0.0)
    rate = background + decay * (jnp.where(earlier, jnp.exp(-decay * lag), 0.0) @ size)
    expected = background * times[-1] + jnp.sum(size * (1.0 - jnp.exp(-decay * (times[-1] - times))))
    return expected - jnp.sum(jnp.log(rate))


def orbit(p, times, positions):
    """JAX cannot reverse a while loop: solve with no derivative, then differentiate one more Newton step."""
    period, e, a = p
    mean_anomaly = 2.0 * jnp.pi * times / period

    def newton(E, mean_anomaly, e):
        step = (E - e * jnp.sin(E) - mean_anomaly) / (1.0 - e * jnp.cos(E))
        return E - step, jnp.max(jnp.abs(step))

    fixed = jax.lax.stop_gradient((mean_anomaly, e))
    E, _ = jax.lax.while_loop(lambda state: state[1] > 1e-6, lambda state: newton(state[0], *fixed), (fixed[0], 1.0))
    E, _ = newton(E, mean_anomaly, e)
    x, y = positions.T
    return jnp.sum((a * (jnp.cos(E) - e) - x) ** 2 + (a * jnp.sqrt(1.0 - e * e) * jnp.sin(E) - y) ** 2)


def snowmelt(p, rain, temperature, gauged):
    cold = temperature < p["threshold"]
    snowfall, rainfall = jnp.where(cold, rain, 0.0), jnp.where(cold, 0.0, rain)
    most_melt = jnp.where(cold, 0.0, p["melt_rate"] * (temperature - p["threshold"]))

    def step(state, day):
        (snow, storage), (snowfall, rainfall, most_melt) = state, day
        melt = jnp.where(most_melt < snow, most_melt, snow)
        storage = storage + rainfall + melt
        flow = p["recession"] * storage ** p["exponent"]
        return (snow + snowfall - melt, storage - flow), flow

    _, flows = jax.lax.scan(step, (0.0, 10.0), (snowfall, rainfall, most_melt))
    return jnp.sum((flows - gauged) ** 2) / jnp.sum((gauged - gauged.mean()) ** 2)


def wave(speed, pulse, recorded, steps):
    squared = speed**2

    def step(state, _):
        previous, u = state
        laplacian = (
            u[2:, 1:-1, 1:-1]
            + u[:-2, 1:-1, 1:-1]
            + u[1:-1, 2:, 1:-1]
            + u[1:-1, :-2, 1:-1]
            + u[1:-1, 1:-1, 2:]
            + u[1:-1, 1:-1, :-2]
            - 6.0 * u[1:-1, 1:-1, 1:-1]
        )
        return (u, 2.0 * u - previous + squared * jnp.pad(laplacian, 1)), None

    (_, u), _ = jax.lax.scan(step, (pulse, pulse), length=steps)
    return 0.5 * jnp.sum((u[1] - recorded) ** 2)
