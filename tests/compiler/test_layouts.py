"""Where the layout in memory decides whether a store is seen."""

import numpy as np
from numpy.testing import assert_array_equal

import pullback as pb


def test_reshaping_to_run_time_extents_is_a_view_as_in_numpy(on_engine):
    def f(x, rows):
        a = np.repeat(x, 2, -1)[:, ::2] if rows % 2 else x.T.copy().T
        b = np.reshape(a, (rows, -1))
        a[...] = 0
        return b * 1

    for shape, rows in [((2, 6), 3), ((4, 3), 2), ((6, 2), 4), ((2, 3), 3), ((3, 4), 6), ((4, 6), 3), ((3, 4), 3)]:
        x = np.ones(shape)
        try:
            assert_array_equal(pb.value_with_pullback(on_engine(f), x, rows, wrt=0)[0], f(x, rows))
        except pb.CompileError as error:
            assert "may be the same" in str(error)


def test_zeros_like_keeps_fortran_order(on_engine):
    def f(x):
        a = np.zeros_like(x.T)
        a.T.ravel()[1] = x[0, 0]
        return a

    x = np.ones((2, 3))
    assert_array_equal(pb.value_with_pullback(on_engine(f), x)[0], f(x))
