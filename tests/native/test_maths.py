"""The vectorised elementary functions, against mpmath."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_array_equal

rng = np.random.default_rng(0)
ANY_SIZE = rng.choice([-1, 1], 600) * 10 ** rng.uniform(-323, 308, 600)
MODERATE = np.concatenate([rng.uniform(-limit, limit, 500) for limit in (0.01, 1, 4, 40)])
QUARTER_TURNS = (
    np.pi / 2 * np.concatenate([np.arange(1, 300), rng.integers(300, 70_000, 600), [29 * 2**i for i in range(12)]])
)
POINTS = {
    "exp": [rng.uniform(-746, 710, 500), rng.uniform(-746, -707, 200), [709.782712893384, -745.1332191019411]],
    "expm1": [rng.uniform(-50, 709, 500), [709.782712893384]],
    "tanh": [rng.uniform(15, 25, 100)],
    "log": [1 + MODERATE / 100, [5e-324, 1.7976931348623157e308]],
    "log1p": [10 ** rng.uniform(-16, 0, 200) - 1, [1.7976931348623157e308]],
    "sin": [QUARTER_TURNS, rng.uniform(-2e5, 2e5, 500)],
    "cos": [QUARTER_TURNS, rng.uniform(-2e5, 2e5, 500)],
}
SPECIAL = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, -5e-324, 1e-310, -1e-310, 1, -1, -2, 710, -746, -1e300])


@pytest.mark.parametrize("name", POINTS)
def test_within_two_ulp(natively, name):
    function, x = getattr(np, name), np.concatenate([ANY_SIZE, MODERATE, *POINTS[name]])
    with np.errstate(all="ignore"):
        x = x[np.isfinite(function(x)) & ((name[:3] not in ("exp", "tan")) | (np.abs(x) < 1e4))]
    (found,) = natively(lambda x: [function(x)], x)
    with mpmath.workprec(120):
        exact = [getattr(mpmath, name)(point) for point in x.tolist()]
        errors = [float(abs(y - e) / np.spacing(abs(float(e)))) for y, e in zip(found.tolist(), exact)]
    assert np.max(errors) <= 2, x[np.argmax(errors)]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", POINTS)
def test_special_values(natively, name, dtype):
    function = getattr(np, name)
    with np.errstate(all="ignore"):
        expected = function(x := SPECIAL.astype(dtype))
    found, *singly = natively(lambda x: [function(x), *(function(x[i]) for i in range(len(x)))], x)
    assert_array_equal(found, singly, strict=True)
    is_exact = ~np.isfinite(expected) | (np.abs(x) < 1e-300) | (x == 0) | (expected == 0)
    assert_array_equal(found[is_exact], expected[is_exact])
    assert_array_equal(np.signbit(found[found == found]), np.signbit(expected[expected == expected]))
    np.testing.assert_array_max_ulp(found[~is_exact], expected[~is_exact], 2)
