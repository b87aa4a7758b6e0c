import numpy as np
import pytest
from scipy import interpolate

import pullback as pb

X = np.array([0.0, 1.0, 2.0, 4.0])


def test_a_query_out_of_range_raises_as_in_scipy():
    with pytest.raises(ValueError, match="interpolation range"):
        pb.gradient(lambda at: interpolate.interp1d(X, X)(at), 5.0)


def test_knots_must_increase():
    with pytest.raises(ValueError, match="strictly increasing"):
        pb.gradient(lambda x: interpolate.CubicSpline(x, X)(1.0), X[::-1])


@pytest.mark.parametrize("make", [interpolate.interp1d, interpolate.CubicSpline, interpolate.make_interp_spline])
def test_an_interpolant_keeps_the_values_that_it_was_given(make):
    def function(y):
        y = y.copy()
        curve = make(X, y)
        y *= 5
        return curve(1.0)

    np.testing.assert_allclose(pb.gradient(function, X), [0, 1, 0, 0], atol=1e-14)


def test_a_spline_through_a_cubic_has_its_slope():
    curve = interpolate.CubicSpline(X, X**3)
    np.testing.assert_allclose(pb.gradient(lambda at: curve(at).sum(), X), 3 * X**2, atol=1e-13)


@pytest.mark.parametrize(
    "function, cause",
    [
        (lambda y: interpolate.UnivariateSpline(X, y)(1.0), "smooths"),
        (lambda y: interpolate.CubicSpline(X, y).roots()[0], "roots"),
    ],
)
def test_refusals(function, cause):
    with pytest.raises(pb.NotDifferentiableError, match=cause):
        pb.gradient(function, X)


@pytest.mark.parametrize(
    "function",
    [
        lambda y: interpolate.CubicSpline(X, y)(np.nan, 3),
        lambda y: interpolate.RegularGridInterpolator([X], y, "nearest", bounds_error=False)([np.nan]),
    ],
)
def test_a_constant_piece_passes_a_nan_on(function):
    assert np.isnan(function(X)) and np.isnan(pb.value_with_pullback(function, X)[0])
