"""The speed workloads give one gradient on all three engines."""

import numpy as np
import pytest
import second_workloads
import workloads
from numpy.testing import assert_allclose

import pullback as pb

WORKLOADS = workloads.WORKLOADS | second_workloads.WORKLOADS


@pytest.mark.parametrize("name", WORKLOADS)
def test_engines_agree(name):
    pytest.importorskip("llvmlite")
    objective, make_inputs = WORKLOADS[name]
    args = make_inputs(np.random.default_rng(0))
    expected, *others = (
        pb.value_with_gradient(pb.differentiable(objective, engine=engine), *args, wrt=0)
        for engine in ("closures", "source", "native")
    )
    slopes = pb.flatten(expected[1])[0]
    tolerance = 1e-4 if slopes.dtype == np.float32 else 1e-9
    for value, gradient in others:
        assert_allclose(value, expected[0], rtol=tolerance)
        assert_allclose(pb.flatten(gradient)[0], slopes, rtol=tolerance, atol=tolerance * np.max(np.abs(slopes)))
