"""In-place operators and `@` with a pandas object on either side."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import pullback as pb

X = pd.Series([1.0, 2.0, 4.0], index=[*"abc"])


def test_in_place_operator_reaches_every_name_of_a_series():
    def f(a):
        series = alias = X.copy()
        series *= a
        return alias.sum()

    assert pb.value_with_gradient(f, 2.0) == (14, 7)


def test_array_plus_series_in_place_writes_the_array_and_gives_a_series():
    def f(a):
        total = alias = np.zeros(3)
        total += a * X
        return total.std() + np.sum(alias)

    assert_allclose(pb.value_with_gradient(f, 2.0), [f(2.0), X.std() + 7])


def test_matrix_product_of_a_traced_series():
    assert_allclose(pb.gradient(lambda v: (v * X) @ X[::-1] + np.sum(np.eye(3) @ (v * X)), np.ones(3)), X**2 + X)
