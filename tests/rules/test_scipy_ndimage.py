import numpy as np
import pytest
from scipy import ndimage

import pullback as pb


def test_a_ramp_has_one_slope_up_to_its_last_pixel():
    ramp = 3.0 * np.arange(4)
    total = lambda at: ndimage.map_coordinates(ramp, [at], order=1).sum()
    np.testing.assert_allclose(pb.gradient(total, np.arange(4.0)), 3.0)


def test_a_filter_that_would_round_to_integers_is_refused():
    with pytest.raises(pb.NotDifferentiableError, match="astype"):
        pb.gradient(lambda sigma: 1.0 * ndimage.gaussian_filter(np.arange(9), sigma).sum(), 1.0)
