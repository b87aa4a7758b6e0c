"""The source of each speed workload stands alone, is right, and is clean."""

import ast
import itertools
import pickle
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from listings import leaves

import pullback as pb

TESTS = Path(__file__).parents[1]
WORKLOADS = runpy.run_path(str(TESTS.parent / "benchmarks" / "workloads.py"))["WORKLOADS"]
SETTINGS = [*itertools.product(["reverse", "forward"], ["pullback", "adjoint"], [None, True, False])]
RUNNER = """
import pickle, sys
sys.modules["pullback"] = None  # importing it fails
from listings import value_and_derivative
args, jobs = pickle.load(sys.stdin.buffer)
pickle.dump([value_and_derivative(text, args, *rest) for text, *rest in jobs], sys.stdout.buffer)
"""


def mapped(function, *trees):
    if isinstance(trees[0], dict):
        return {key: mapped(function, *(tree[key] for tree in trees)) for key in trees[0]}
    if isinstance(trees[0], list | tuple):
        return type(trees[0])(mapped(function, *parts) for parts in zip(*trees))
    return function(*trees)


def assert_clean(text):
    function = ast.parse(text).body[-1]
    code = ast.unparse(function)
    assert not re.search(r"\* 1(\.0)?(?![\w.])|(?<![\w.])1(\.0)? \* |[+-]=? 0(\.0)?(?![\w.])(?! \*)", code)
    names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    assert not [node.id for node in names if re.fullmatch(r"[tv]_?\d+", node.id)]
    stored, read = ({node.id for node in names if isinstance(node.ctx, kind)} for kind in (ast.Store, ast.Load))
    assert stored - read <= {"_"}


@pytest.mark.parametrize("name", WORKLOADS)
def test_every_form_runs_in_a_fresh_interpreter(name):
    f, make_inputs = WORKLOADS[name]
    rng = np.random.default_rng(0)
    example, args = make_inputs(rng), make_inputs(rng)  # the text must hold away from its example
    direction = mapped(lambda x: rng.normal(size=x.shape), args[0])
    jobs = []
    for mode, form, canonicalize in SETTINGS:
        text = pb.source(f, *example, wrt=0, mode=mode, form=form, canonicalize=canonicalize)
        assert_clean(text)
        assert len(text) < 30_000
        jobs.append((str(text), 1.5 if mode == "reverse" else direction, mode, form))
    run = subprocess.run(
        [sys.executable, "-c", RUNNER], input=pickle.dumps((args, jobs)), cwd=TESTS, capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode()

    value, gradient = pb.value_with_gradient(pb.differentiable(f, engine="closures"), *args, wrt=0)
    slope = sum(np.vdot(g, d) for g, d in zip(leaves(gradient), leaves(direction)))
    ahead, behind = (f(mapped(lambda x, d: x + h * d, args[0], direction), *args[1:]) for h in (1e-7, -1e-7))  # noqa: B023
    assert slope == pytest.approx((ahead - behind) / 2e-7, rel=1e-4)
    for (_, _, mode, _), (found, derivative) in zip(jobs, pickle.loads(run.stdout), strict=True):
        assert found == pytest.approx(value, rel=1e-11)
        expected = [1.5 * g for g in leaves(gradient)] if mode == "reverse" else [slope]
        for a, b in zip(leaves(derivative), expected, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-11 * np.max(np.abs(b)), strict=True)
