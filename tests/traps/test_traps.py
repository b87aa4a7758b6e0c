"""Small functions on which differentiators are known to give NaN, zero or a wrong number."""

import copy
import functools
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import pullback as pb

CASES = {name: case for name, *case in runpy.run_path(str(Path(__file__).with_name("trap_cases.py")))["CASES"]}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@functools.cache
def compile_error_or_checked(name, engine, mode="reverse"):
    function, at, want, _, may_refuse = CASES[name]
    marked, at = pb.differentiable(function, engine=engine), copy.deepcopy(at)
    try:
        found = pb.gradient(marked, at, wrt=0) if mode == "reverse" else pb.jacobian(marked, at, wrt=0, mode=mode)
    except pb.CompileError as error:
        return str(error)
    except pb.PullbackError:
        if may_refuse:
            return None
        raise
    assert np.shape(found) == np.shape(want)
    np.testing.assert_allclose(found, want, rtol=1e-6, atol=1e-12)
    return None


@pytest.mark.parametrize("name", CASES)
def test_trap_on_the_default_engine(name):
    assert compile_error_or_checked(name, "auto") is None


@pytest.mark.parametrize("name", CASES)
def test_trap_is_right_or_the_engine_names_the_line(name, engine):
    if error := compile_error_or_checked(name, engine):
        assert engine != "closures" and re.search(r"trap_cases\.py:\d+", error)


@pytest.mark.parametrize("name", CASES)
def test_trap_in_forward_mode_is_right_or_refused(name):
    """A forward sweep meets an infinite slope before the zero that would absorb it, so it may refuse more."""
    try:
        assert compile_error_or_checked(name, "closures", "forward") is None
    except pb.NotDifferentiableError as error:
        assert "NaN" in str(error)


def test_most_traps_compile(engine):
    refused = [name for name in CASES if compile_error_or_checked(name, engine)]
    assert len(refused) <= len(CASES) / 4, refused
