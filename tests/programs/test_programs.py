"""Whole programs, each an `objective` and its `inputs`, against central differences along a random direction."""

import dataclasses
import functools
import importlib.util
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import pullback as pb

SAMPLES = Path(__file__).with_name("samples")
NAMES = sorted(path.stem for path in SAMPLES.glob("*.py"))

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@functools.cache
def program(name):
    spec = importlib.util.spec_from_file_location(name, SAMPLES / f"{name}.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def has_attributes(value):
    return dataclasses.is_dataclass(value) or hasattr(value, "_fields")


def children(value):
    """The named parts of a container. The library's own trees are under test, so they are not used here."""
    if has_attributes(value):
        names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
        return {name: getattr(value, name) for name in names}
    return dict(enumerate(value)) if isinstance(value, list | tuple) else value if isinstance(value, dict) else {}


def is_real(value):
    return isinstance(value, float | np.floating | np.ndarray) and np.asarray(value).dtype.kind == "f"


def direction(leaf, rng):
    size = np.abs(leaf)
    return rng.normal(size=np.shape(leaf)) * np.where(size > 0, size, np.max(size, initial=0.0) or 1.0)


def shifted(value, step, rng):
    if is_real(value):
        return value + step * direction(value, rng)
    moved = {key: shifted(part, step, rng) for key, part in children(value).items()}
    if has_attributes(value):
        return type(value)(**moved)
    return value if not moved else moved if isinstance(value, dict) else type(value)(moved.values())


def slope_terms(value, gradient, rng):
    if is_real(value):
        yield from np.ravel(gradient * direction(value, rng))
    for key, part in children(value).items():
        if is_real(part) or children(part):
            yield from slope_terms(part, getattr(gradient, key) if has_attributes(value) else gradient[key], rng)


def central_difference(objective, p, rest, step):
    ahead, behind = (objective(shifted(p, s, np.random.default_rng(1)), *rest) for s in (step, -step))
    return (ahead - behind) / (2 * step)


@functools.cache
def compile_error_or_checked(name, engine):
    objective = program(name).objective
    p, *rest = program(name).inputs(np.random.default_rng(0))
    expected = objective(p, *rest)
    try:
        value, gradient = pb.value_with_gradient(pb.differentiable(objective, engine=engine), p, *rest, wrt=0)
    except pb.CompileError as error:
        return str(error)
    assert value == pytest.approx(expected, rel=1e-9, abs=0)
    terms = np.array([*slope_terms(p, gradient, np.random.default_rng(1))])
    # The best of three steps: a kink near the point, or rounding, can spoil one of them.
    error = min(abs(terms.sum() - central_difference(objective, p, rest, h)) for h in (1e-5, 1e-6, 1e-7))
    assert error <= 2e-6 * np.abs(terms).sum() < np.inf
    return None


@pytest.mark.parametrize("name", NAMES)
def test_program_on_the_default_engine(name):
    assert compile_error_or_checked(name, "auto") is None


@pytest.mark.parametrize("name", NAMES)
def test_program_is_right_or_the_engine_names_the_line(name, engine):
    if error := compile_error_or_checked(name, engine):
        assert engine != "closures" and re.search(rf"{name}\.py:\d+", error)


def test_most_programs_compile(engine):
    refused = [name for name in NAMES if compile_error_or_checked(name, engine)]
    assert len(refused) <= len(NAMES) / 4, refused
