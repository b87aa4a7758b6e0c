"""The third set of workloads as a JAX expert would write them. Those not here run as they are, on `jax.numpy`."""

import jax
import jax.numpy as jnp


def burgers(nu, u0, target, steps):
    def step(u, _):
        right, left = jnp.roll(u, -1), jnp.roll(u, 1)
        return u - 0.05 * u * (right - left) + nu * (right - 2 * u + left), None

    return jnp.sum((jax.lax.scan(step, u0, length=steps)[0] - target) ** 2)


def gravity(x, mass, steps):
    def step(state, _):
        x, v = state
        d = x[:, None, :] - x[:, :, None]
        r2 = jnp.sum(d * d, axis=0) + 0.1
        v = v + 0.01 * jnp.sum(mass * d / (r2 * jnp.sqrt(r2)), axis=2)
        return (x + 0.01 * v, v), None

    return jnp.sum(jax.lax.scan(step, (x.T, jnp.zeros_like(x.T)), length=steps)[0][0] ** 2)


def hidden_markov(p, obs):
    A = jax.nn.softmax(p["trans"], axis=1)

    def step(alpha, likelihood):
        alpha = (alpha @ A) * likelihood
        return alpha / alpha.sum(), alpha.sum()

    likelihoods = jnp.exp(-0.5 * (obs[:, None] - p["mean"]) ** 2)
    return -jnp.sum(jnp.log(jax.lax.scan(step, jnp.full(len(A), 1 / len(A)), likelihoods)[1]))


def pendulum_control(torque, dt):
    def step(state, u):
        angle, speed = state
        speed += dt * (u - 9.81 * jnp.sin(angle) - 0.1 * speed)
        return (angle + dt * speed, speed), angle + dt * speed

    return jnp.sum((jax.lax.scan(step, (0.1, 0.0), torque)[1] - jnp.pi) ** 2 + 0.01 * torque**2)


def gray_scott(p, u0, v0, steps):
    def laplacian(a):
        return jnp.roll(a, 1, 0) + jnp.roll(a, -1, 0) + jnp.roll(a, 1, 1) + jnp.roll(a, -1, 1) - 4 * a

    def step(state, _):
        u, v = state
        r = u * v * v
        return (u + 0.16 * laplacian(u) - r + p[0] * (1 - u), v + 0.08 * laplacian(v) + r - (p[0] + p[1]) * v), None

    return jnp.mean(jax.lax.scan(step, (u0, v0), length=steps)[0][1] ** 2)


def kernel_regression(theta, X, y):
    Z = X / jnp.exp(theta[1:-1])
    sq = jnp.sum(Z**2, axis=1)
    K = jnp.exp(theta[0] - 0.5 * (sq[:, None] + sq[None, :] - 2 * Z @ Z.T)) + jnp.exp(theta[-1]) * jnp.eye(len(y))
    L = jnp.linalg.cholesky(K)
    a = jax.scipy.linalg.solve_triangular(L, y, lower=True)
    return 0.5 * a @ a + jnp.sum(jnp.log(jnp.diag(L)))
