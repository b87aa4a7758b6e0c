from dataclasses import replace

import numpy as np
from numpy.random import RandomState, default_rng
from sample_calls import normal, positive, positive_definite, row


def with_each(draw):
    """The draws of both kinds of generator, and the next number of each stream."""
    return [(draw(rng), rng.random()) for rng in (default_rng(1), RandomState(1))]


def shuffled(rng, a):
    array, items = a.copy(), [*a[0]]
    rng.shuffle(array)
    rng.shuffle(items)
    return array, items


def from_the_module(loc, scale):
    np.random.seed(3)
    return np.random.normal(loc, scale, 3), np.random.uniform(high=scale), np.random.permutation([loc, scale, 1])


_DRAWS = [
    row(lambda m, s: with_each(lambda g: (g.normal(m, s), g.normal(s), g.normal(0, s, (2, 2)))), normal(3), 0.7),
    row(
        lambda m, s: with_each(lambda g: (g.laplace(m, s), g.logistic(m, s), g.gumbel(loc=m))),
        normal(2, 1),
        positive(2),
    ),
    row(lambda m, s: with_each(lambda g: (g.uniform(m, m + s), g.lognormal(m, sigma=s))), normal(2), positive()),
    row(lambda s: with_each(lambda g: (g.exponential(s), g.rayleigh(s, (2, 3)), g.gamma([0.5, 2, 3], s))), positive(3)),
    row(lambda a: with_each(lambda g: (g.weibull(a), g.pareto(a), g.power(a))), positive(3)),
    row(lambda a, b: with_each(lambda g: g.triangular(a, b, 2.0, size=8)), -1.0, 0.4),
    row(lambda m, a: with_each(lambda g: g.multivariate_normal(m, a @ a.T, 2)), normal(3), positive_definite(3)),
    row(lambda a: default_rng(0).multivariate_normal([0, 1], a @ a.T, method="cholesky"), positive_definite(2)),
    row(lambda a: default_rng(0).multivariate_normal([0, 1], a @ a.T, method="eigh"), positive_definite(2)),
    row(lambda p: with_each(lambda g: p * (g.poisson(p) + g.binomial(5, p) + g.geometric(p) + g.zipf(2 + p))), 0.3),
    row(
        lambda p: with_each(lambda g: p * g.multinomial(9, [p, 1 - p]) + g.logseries(p) + g.negative_binomial(3, p)),
        0.3,
    ),
    row(
        lambda x: with_each(lambda g: (g.choice(x), g.choice(x, 2, False), x[g.choice(4, 3, p=x / sum(x))])),
        positive(4),
    ),
    row(lambda a: (default_rng(0).choice(a, 2, axis=1), default_rng(0).permuted(a, axis=1)), normal(2, 4)),
    row(lambda a: with_each(lambda g: (g.permutation(a), g.permutation(a[0]), shuffled(g, a))), normal(4, 3)),
    row(from_the_module, normal(), positive()),
]
ROWS = [replace(draw) for draw in _DRAWS]
