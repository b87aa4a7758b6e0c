"""Time one computation through each way of calling it, small and large, and check each against its closed form.

Times are of warm calls on the default engine. The first row is the one that the others should be near.
"""

import functools
import types

import numpy as np
from timing import Report, assert_agree, best_seconds, command_line, warm_up

import pullback as pb

SIZES = {"small": (10, 10), "large": (500, 400)}


def energy(x):
    return np.sum(np.sin(x) * x)


def slopes(x):
    return np.sin(x) + x * np.cos(x)


def curvatures(x):
    return 2 * np.cos(x) - x * np.sin(x)


class Model:
    def energy(self, x):
        return np.sum(np.sin(x) * x)


def anew(f):
    """Compiled versions are filed under a function's code, so each row gets code of its own."""
    return types.FunctionType(f.__code__.replace(), f.__globals__, f.__name__, None, f.__closure__)


def kept(x):
    return functools.partial(pb.gradient(anew(energy)), x), slopes(x)


def direct(x, f):
    return functools.partial(pb.gradient, f, x), slopes(x)


def new_lambda(x):
    return anew(lambda: pb.gradient(lambda y: energy(y), x)), slopes(x)


def pullback(x):
    f = anew(energy)
    return lambda: pb.value_with_pullback(f, x)[1](1.0), slopes(x)


def differential(x):
    f, ones = anew(energy), np.ones_like(x)
    return lambda: pb.value_with_differential(f, x)[1](ones), slopes(x).sum()


def jacobian(x):
    return functools.partial(pb.jacobian(lambda s, x: np.sin(s * x) * x, wrt=0), 1.0, x), x * x * np.cos(x)


def hessian(x):
    return functools.partial(pb.hessian(lambda s, x: energy(s * x), wrt=0), 1.0, x), np.sum(x * x * curvatures(x))


def product(x):
    return functools.partial(pb.hessian_vector_product(anew(energy)), x, np.ones_like(x)), curvatures(x)


def combinators(x):
    whole = pb.chain(pb.fan_out(np.sin, np.positive), lambda pair: pair[0] * pair[1], np.sum)
    return functools.partial(pb.gradient(whole), x), slopes(x)


def leaves(x):
    parts = dict(enumerate(np.resize(x, (1000, max(x.size // 1000, 1)))))
    gradient = pb.gradient(lambda parts: sum(energy(part) for part in parts.values()))
    return lambda: [*gradient(parts).values()], [*map(slopes, parts.values())]


def changing_lengths(x):
    """Ten calls, on ten parts of the array."""
    gradient, parts = pb.gradient(anew(energy)), np.split(x.ravel(), np.cumsum(range(2, 11)) * x.size // 65)
    return lambda: [*map(gradient, parts)], [*map(slopes, parts)]


WAYS = {
    "a kept gradient function": kept,
    "the operator, undecorated": lambda x: direct(x, anew(energy)),
    "the operator, decorated": lambda x: direct(x, pb.differentiable(anew(energy))),
    "a bound method": lambda x: direct(x, Model().energy),
    "a lambda made anew": new_lambda,
    "float32": lambda x: kept(x.astype(np.float32)),
    "strided": lambda x: kept(np.repeat(x, 2, axis=1)[:, ::2]),
    "Fortran order": lambda x: kept(np.asfortranarray(x)),
    "ten lengths in turn": changing_lengths,
    "1,000 leaves": leaves,
    "combinators": combinators,
    "value_with_pullback, and its pullback": pullback,
    "value_with_differential, and its differential": differential,
    "jacobian in a number": jacobian,
    "hessian in a number": hessian,
    "hessian_vector_product": product,
}


def measure(name):
    row = {}
    for size, shape in SIZES.items():
        x = np.random.default_rng(0).random(shape)
        call, expected = WAYS[name](x)
        warm_up(call)
        found, expected = (pb.flatten(side)[0] for side in (call(), expected))
        assert_agree([found], [expected])
        row[f"{size}, µs"] = 1e6 * best_seconds({"ours": call})["ours"]
    return row


def main():
    report = Report(command_line(__doc__).parse_args().only)
    report.table("Way of calling", WAYS, measure)
    report.finish()


if __name__ == "__main__":
    main()
