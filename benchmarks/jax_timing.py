"""JAX at its best: compiled beforehand, with its arrays on the device or in NumPy, whichever is faster."""

import os

import jax
import jax.numpy as jnp
import numpy as np
from timing import assert_agree, in_turn, seconds_per_call, with_numpy_as

import pullback as pb

# This flag makes JAX's loops up to 13 times faster. It is read at the first computation.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000")
jax.config.update("jax_enable_x64", True)


def on_jax(function, versions):
    """The expert's version in the module `versions`; or, where none is needed, the same source on `jax.numpy`."""
    return getattr(versions, function.__name__, None) or with_numpy_as(jnp, function)


def assert_same_trees(ours, theirs):
    assert_agree(jax.tree.leaves(ours), jax.tree.leaves(theirs))


def start_compilers():
    """Load both compilers, so that the first row's compile times do not include that."""

    def square(x):
        return (x * x).sum()

    jax.jit(jax.grad(square))(np.ones(3))
    pb.explain(square, np.ones(3))


class Jitted:
    """`function` under `jax.jit`, with integer arguments static. `calls` are the ways to time it."""

    def __init__(self, function, points):
        static = [i for i, argument in enumerate(points[0]) if isinstance(argument, int)]
        jitted = jax.jit(function, static_argnums=static)
        on_device = [[a if i in static else jax.device_put(a) for i, a in enumerate(point)] for point in points]
        self.function, self.points = jitted, points
        self.compile_seconds = seconds_per_call(lambda: jitted.lower(*points[0]).compile())
        self.calls = {
            "on the device": in_turn(lambda *point: jax.block_until_ready(jitted(*point)), on_device),
            "in NumPy": in_turn(lambda *point: jax.tree.map(np.asarray, jitted(*point)), points),
        }

    def check(self, ours):
        for point in self.points:
            assert_same_trees(ours(*point), self.function(*point))
