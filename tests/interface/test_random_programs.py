"""Random straight-line programs of views, copies and stores, against plain calls of them."""

import random

import pytest
from finite_differences import assert_derivatives_are_right

SOURCES = [
    "x[:, None] * x + 1",
    "np.zeros((3, 3))",
    "np.ones((3, 3), order='F')",
    "np.eye(3)",
    "np.arange(9.0).reshape(3, 3) / 9",
    "np.full((3, 3), x[0])",
    "np.array([x, x * x, [1, 2, 3]])",
    "np.zeros_like(x[:, None] * x)",
    "np.ones((4, 6))[1:, ::2]",
    "np.tanh(x[:, None] - 2 * x).T",
]
MATRICES = [
    "{m}",
    "{m}.T",
    "{m}.T.ravel().reshape(3, 3)",
    "{m}[::-1]",
    "{m}[:, ::-1]",
    "{m}.reshape(9).reshape(3, 3)",
    "{m}.ravel().reshape(3, 3)",
    "{m}.copy()",
    "np.array({m})",
    "np.asarray({m})",
    "{m}[[1, 2, 0]]",
    "{m}[None][0]",
    "{m}.astype(float, copy=False)",
    "{m}.real",
    "({m} * 0.5)",
    "np.sin({m})",
    "({m} + x)",
    "np.swapaxes({m}, 0, 1)",
]
STATEMENTS = [
    "{name} = {a}",
    "{name} = {a}",
    "{name} = np.tanh({a} @ {b})",
    "{name} += {a}",
    "{name} *= np.cos({a})",
    "{name} -= x",
    "{a}[...] = {b}",
    "{a}[:] = {i}",
    "{a}[{i}] = x * {b}[{j}]",
    "{a}[:, {i}] = {b}[{j}]",
    "{a}[{i}, {j}] = {b}[{j}, {i}] * x[{i}]",
    "{a}[{i}][{j}] += x[{j}]",
    "{a}[1:] += {b}[:-1]",
    "{a}[{i}] *= 0.5",
    "{a}[[{i}, {j}]] = {b}[:2] * x",
    "{a}[[{i}, {j}], [{j}, {j}]] += x[:2]",
    "{a}[np.eye(3, dtype=bool)] = x",
    "{a}[{i}], {name}[{j}] = {name}[{j}], {b}[{i}]",
    "{a}.fill(x[{i}])",
    "np.multiply({a}, x, out={b})",
    "np.add.at({a}, [{i}, {j}], x)",
    "total += np.sum(np.sin({a}) * {b} * WEIGHTS)",
    "total += {a}[{i}, {j}] * x[{j}]",
    "x[{i}] = np.sin({a}[{j}, {i}])",
]


def random_program(seed):
    rng = random.Random(seed)

    def matrix():
        return rng.choice(MATRICES).format(m=rng.choice("abc"))

    lines = ["total = 0.0", *(f"{name} = {rng.choice(SOURCES)}" for name in "abc")]
    for statement in rng.choices(STATEMENTS, k=10):
        indices = {"i": rng.randrange(3), "j": rng.randrange(3)}
        lines.append(statement.format(name=rng.choice("abc"), a=matrix(), b=matrix(), **indices))
    lines.append("return total + np.sum(np.sin(a + b / 2 + c / 3) * WEIGHTS)")
    return "import numpy as np\nWEIGHTS = np.arange(9.0).reshape(3, 3) / 9\ndef f(x):\n    " + "\n    ".join(lines)


@pytest.mark.parametrize("seed", range(40))
def test_random_program(on_engine, module_from, seed):
    print(source := random_program(seed))
    assert_derivatives_are_right(on_engine(module_from(source).f))
