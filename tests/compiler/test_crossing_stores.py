"""Stores between two lines of one array, where NumPy may read an entry that it has just overwritten."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

X = np.arange(1.0, 17.0).reshape(4, 4)
LINES = [
    lambda w: w[1, :],
    lambda w: w[:, 2],
    lambda w: w.T[0],
    lambda w: w[::-1, 1],
    lambda w: w[2, ::-1],
    lambda w: w.ravel()[3:11:2],
    lambda w: w[1:].reshape(4, 3)[:, 1],
]


@pytest.mark.parametrize("source", [*LINES, np.diagonal, lambda w: w.T[2:3], lambda w: np.broadcast_to(w[1, 1:2], 4)])
def test_every_pair_of_lines_gives_what_numpy_gives(source, on_engine):
    def f(x):
        arrays = [np.sin(x) for _ in LINES]
        for w, target in zip(arrays, LINES):
            target(w)[:] = source(w)
        return np.stack(arrays)

    assert_allclose(pb.value_with_pullback(on_engine(f), X)[0], f(X), rtol=1e-14)
    pb.check_derivatives(f, X, order=1)
    assert_allclose(pb.jacobian(on_engine(f), X), pb.jacobian(f, X), rtol=1e-13)


@pytest.mark.parametrize("order", "CF")
def test_lines_that_are_chosen_at_run_time(order, on_engine):
    def f(x, i, j):
        w = np.sin(x)
        w[i, :] = w[:, j]
        return w

    x = np.asarray(X, order=order)
    for i, j in itertools.product(range(4), range(-4, 4)):
        try:
            value = pb.value_with_pullback(on_engine(f), x, i, j, wrt=0)[0]
        except pb.CompileError as error:
            assert i != j % 4 and "overwritten" in str(error)
        else:
            assert_allclose(value, f(x, i, j), rtol=1e-14)


def test_mirroring_a_triangle_stays_compiled(on_engine):
    def f(x):
        w = np.sin(x)
        for i in range(len(w)):
            w[i, i + 1 :] = w[i + 1 :, i]
            w[i, :] = w[:, i]
        return np.sum(w * x)

    x = np.random.default_rng(0).normal(size=(40, 40))
    assert_allclose(pb.gradient(on_engine(f), x), pb.gradient(f, x))
