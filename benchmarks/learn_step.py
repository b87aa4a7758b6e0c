"""Time an Adam step of a 64-32-10 network on batches of 32 digits, in pullback, PyTorch and jitted JAX.

    python benchmarks/learn_step.py [--engine auto] [--dtype float32] [--only pullback jax]

pullback is timed as it is used, through `learn.minimize`, so its step includes shuffling, gathering the batch and
keeping the history. The peers get their batches ready made: PyTorch with its fused Adam, and JAX with the whole step
in one jitted function. All start from the same weights and take the same batches, and must reach the same loss.
Exits with 1 unless pullback is at least 3 times as fast as PyTorch and no slower than JAX.
"""

import argparse
import itertools
import sys
import time

import numpy as np
from sklearn.datasets import load_digits

from pullback import learn
from pullback.learn.data import shuffled_rows

BATCH_SIZE, LEARNING_RATE, SEED = 32, 1e-3, 0
CHECKED_STEPS, ROUNDS = 100, 5
TARGETS = {"torch": 3.0, "jax": 1.0}


def start(dtype):
    """The first layer's weights and bias, then the second's."""
    rng = np.random.default_rng(SEED)
    layers = [learn.Linear.from_sizes(64, 32, rng), learn.Linear.from_sizes(32, 10, rng)]
    return [array.astype(dtype) for layer in layers for array in (layer.weights, layer.bias)]


def network(w1, b1, w2, b2):
    return learn.Dense(w1, b1, np.tanh) >> learn.Linear(w2, b2)


def batches(inputs, labels, count):
    """The mini-batches that an ErrorFunction draws."""
    rows = shuffled_rows(len(inputs), BATCH_SIZE, np.random.default_rng(SEED))
    return [(inputs[taken], labels[taken]) for taken in itertools.islice(rows, count)]


# Each contender returns a function that trains from the start for a number of steps, and gives the fitted network.


def pullback_trainer(inputs, labels, options):
    model = network(*start(inputs.dtype))
    settings = {"batch_size": BATCH_SIZE, "seed": SEED, "engine": options.engine}
    error = learn.ErrorFunction(model, learn.cross_entropy, inputs, labels, **settings)
    return lambda steps: learn.minimize(error, model, learn.Adam(LEARNING_RATE), steps=steps, progress=False).point


def torch_trainer(inputs, labels, options):
    import torch
    from torch.nn.functional import cross_entropy

    torch.set_num_threads(1)  # more threads only slow a step this small
    ready = [tuple(map(torch.from_numpy, batch)) for batch in batches(inputs, labels, options.steps)]

    def train(steps):
        w1, b1, w2, b2 = parameters = [torch.tensor(array, requires_grad=True) for array in start(inputs.dtype)]
        adam = torch.optim.Adam(parameters, LEARNING_RATE, fused=True)
        for x, y in ready[:steps]:
            adam.zero_grad()
            cross_entropy(torch.addmm(b2, torch.tanh(torch.addmm(b1, x, w1)), w2), y).backward()
            adam.step()
        return network(*(parameter.detach().numpy() for parameter in parameters))

    return train


def jax_trainer(inputs, labels, options):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", options.dtype == "float64")
    ready = jax.device_put(batches(inputs, labels, options.steps))

    def loss(parameters, x, y):
        w1, b1, w2, b2 = parameters
        log_chances = jax.nn.log_softmax(jnp.tanh(x @ w1 + b1) @ w2 + b2)
        return -jnp.mean(jnp.take_along_axis(log_chances, y[:, None], axis=1))

    def step(state, x, y):
        parameters, means, squares, t = state
        value, gradients = jax.value_and_grad(loss)(parameters, x, y)
        means = [0.9 * m + 0.1 * g for m, g in zip(means, gradients)]
        squares = [0.999 * v + 0.001 * g * g for v, g in zip(squares, gradients)]
        moves = [m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8) for m, v in zip(means, squares)]
        return ([p - LEARNING_RATE * move for p, move in zip(parameters, moves)], means, squares, t + 1), value

    jitted = jax.jit(step, donate_argnums=0)

    def train(steps):
        parameters = [*map(jnp.array, start(inputs.dtype))]
        means, squares = ([*map(jnp.zeros_like, parameters)] for _ in range(2))
        state = parameters, means, squares, jnp.ones((), inputs.dtype)
        for x, y in ready[:steps]:
            state, _ = jitted(state, x, y)
        return network(*map(np.asarray, state[0]))

    return train


TRAINERS = {"pullback": pullback_trainer, "torch": torch_trainer, "jax": jax_trainer}


def microseconds_per_step(train, steps):
    began = time.perf_counter()
    train(steps)
    return 1e6 * (time.perf_counter() - began) / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--engine", default="native", help="a named engine runs the step, or raises an error")
    parser.add_argument("--dtype", default="float64", choices=["float32", "float64"])
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--only", nargs="+", default=TRAINERS, choices=TRAINERS)
    options = parser.parse_args()
    inputs, labels = load_digits(return_X_y=True)
    inputs = (inputs / 16).astype(options.dtype)
    trainers = {name: TRAINERS[name](inputs, labels, options) for name in options.only}

    fitted = [train(min(CHECKED_STEPS, options.steps)) for train in trainers.values()]
    losses = [learn.cross_entropy(model(inputs), labels) for model in fitted]
    np.testing.assert_allclose(losses, losses[0], rtol=1e-9 if options.dtype == "float64" else 1e-4)

    rounds = [[microseconds_per_step(train, options.steps) for train in trainers.values()] for _ in range(ROUNDS)]
    times = dict(zip(trainers, np.min(rounds, axis=0)))
    print(f"{options.dtype}, engine {options.engine}")
    is_short = False
    for name, microseconds in times.items():
        verdict = ""
        if name in TARGETS and "pullback" in times:
            ratio = microseconds / times["pullback"]
            verdict, is_short = (
                f"  {ratio:.2f}x pullback's (target {TARGETS[name]}x)",
                is_short or ratio < TARGETS[name],
            )
        print(f"{name:10}{microseconds:8.1f} microseconds a step{verdict}")
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
