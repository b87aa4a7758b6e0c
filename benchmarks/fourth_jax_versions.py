"""The fourth set of workloads as a JAX expert would write them. Those not here run as they are, on `jax.numpy`."""

import jax
import jax.numpy as jnp


def sinkhorn(x, y, turns):
    cost = jnp.sum((x[:, None] - y) ** 2, axis=2)
    kernel = jnp.exp(-cost)

    def turn(scales, _):
        v = 1.0 / (scales[0] @ kernel)
        return (1.0 / (kernel @ v), v), None

    (u, v), _ = jax.lax.scan(turn, (jnp.ones(len(x)), jnp.ones(len(y))), length=turns)
    return u @ (kernel * cost) @ v


def lorenz_96(x, forcing, observed):
    def step(x, _):
        x = x + 0.01 * ((jnp.roll(x, -1) - jnp.roll(x, 2)) * jnp.roll(x, 1) - x + forcing)
        return x, x

    return jnp.sum((jax.lax.scan(step, x, length=len(observed))[1] - observed) ** 2)


def tridiagonal_fit(diagonal, load, target):
    def eliminate(last, row):
        pivot = row[0] + last[0]
        return ((-1.0 / pivot, (row[1] + last[1]) / pivot),) * 2

    def substitute(after, row):
        return (row[1] - row[0] * after,) * 2

    _, rows = jax.lax.scan(eliminate, (0.0, 0.0), (diagonal, load))
    return jnp.sum((jax.lax.scan(substitute, 0.0, rows, reverse=True)[1] - target) ** 2)


def gated_recurrence(p, inputs):
    size = len(p["state"])

    def step(h, driven):
        z = driven + h @ p["state"]
        gate = jax.nn.sigmoid(z[:, :size])
        return (gate * h + (1.0 - gate) * jnp.tanh(z[:, size:]),) * 2

    return jnp.sum(jax.lax.scan(step, jnp.zeros((inputs.shape[1], size)), inputs @ p["input"])[1] ** 2)
