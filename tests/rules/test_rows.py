"""Every sample call: its value against NumPy's, and its derivatives against finite differences."""

import copy
import re

import numpy as np
import pytest
from sample_calls import all_rows

import pullback as pb
from pullback.values.trees import leaves_of, structure_of, tangent_from

# How many rows of each family the compiled engines refuse, mostly for libraries' own objects.
REFUSED = {
    "building": 2,
    "contractions": 1,
    "discrete": 2,
    "pandas": 6,
    "sampling": 1,
    "scipy_sparse": 2,
    "scipy_spatial": 8,
    "solvers": 4,
    "standard_library": 1,
}

each_row = pytest.mark.parametrize("row", all_rows(), ids=lambda row: row.name)


def assert_same(found, expected):
    found, expected = ([*leaves_of(structure_of(value, "fciub"), value)] for value in (found, expected))
    for got, want in zip(found, expected, strict=True):
        assert (np.shape(got), np.result_type(got)) == (np.shape(want), np.result_type(want))
        rtol = 1e-4 if np.result_type(want) in (np.float32, np.complex64) else 1e-9
        scale = np.max(np.abs(want * 1.0), where=np.isfinite(want), initial=0.0)
        np.testing.assert_allclose(got, want, rtol=rtol, atol=1e-3 * rtol * scale)


@each_row
def test_value_matches_a_plain_call(row):
    value, _ = pb.value_with_pullback(pb.differentiable(row.function, engine="closures"), *copy.deepcopy(row.args))
    assert_same(value, row.function(*copy.deepcopy(row.args)))


@each_row
def test_derivatives_match_finite_differences(row):
    pb.check_derivatives(row.function, *copy.deepcopy(row.args), order=row.order)


def seeded(value):
    """A cotangent for `value` with no two entries alike."""
    rng, structure = np.random.default_rng(0), structure_of(value, "fciu")
    seeds = [rng.uniform(0.5, 1.5, np.shape(leaf)) * np.isfinite(leaf) for leaf in leaves_of(structure, value)]
    return tangent_from(structure, iter(seeds))


def refusal_or_agreement(row, engine):
    value, pull = pb.value_with_pullback(pb.differentiable(row.function, engine="closures"), *copy.deepcopy(row.args))
    try:
        found, found_pull = pb.value_with_pullback(
            pb.differentiable(row.function, engine=engine), *copy.deepcopy(row.args)
        )
    except pb.CompileError as error:
        assert re.match(r"\S+\.py:\d+", str(error))
        return error
    assert_same(found, value)
    assert_same(*(pb.flatten(pullback(seeded(value)))[0] for pullback in (found_pull, pull)))
    return None


@pytest.mark.parametrize("family", sorted({row.name.partition(":")[0] for row in all_rows()}))
@pytest.mark.parametrize("compiled", ["source", "native"])
def test_compiled_engines_agree_with_closures(family, compiled):
    if compiled == "native":
        pytest.importorskip("llvmlite")
    refusals = {}
    for row in [row for row in all_rows() if row.name.startswith(f"{family}:")]:
        try:
            if error := refusal_or_agreement(row, compiled):
                refusals[row] = f"{row.name}: {error}"
        except Exception as error:
            error.add_note(f"in the row at {row.name}")
            raise
    assert len(refusals) <= REFUSED.get(family, 0), "\n".join(refusals.values())
