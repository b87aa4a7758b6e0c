"""Programs beyond the stated limits, in a process with capped memory and time: the answer, or a clear error."""

import sys
import textwrap

import pytest

import pullback as pb

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

import math
from types import SimpleNamespace
import pullback as pb
from pullback.operators import versions

versions.WORK_BEFORE_COMPILING = 0
{program}
gradient = pb.gradient(pb.differentiable(f, engine={engine!r}))
print(gradient(1.0), gradient._versions.refusal)
"""


@pytest.fixture
def capped(tmp_path, run_python, monkeypatch):
    """The slope at 1 of the program's `f`, and why "auto", which tries to compile at once, did not."""
    if sys.platform != "linux":
        pytest.skip("caps the address space")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread takes address space

    def run(program, engine="auto"):
        (tmp_path / "capped.py").write_text(CAPPED.format(program=textwrap.dedent(program), engine=engine))
        slope, refusal = run_python("capped.py").split(maxsplit=1)
        return float(slope), refusal.strip()

    return run


BEYOND = {
    "60,000 operations": (
        """
        def f(x, depth=15):
            return f(x * 0.25, depth - 1) + f(x * 0.75, depth - 1) if depth else x
        """,
        1.0,
    ),
    "60 deep": (
        """
        def f(x, depth=500):
            return 1.001 * f(x, depth - 1) if depth else x
        """,
        1.001**500,
    ),
    "5,000 turns": (
        """
        stages = [SimpleNamespace(gain=1.0001) for _ in range(6000)]
        def f(x):
            for stage in stages:
                x = x * stage.gain
            return x
        """,
        1.0001**6000,
    ),
    "20,000 separate": (
        """
        stages = [SimpleNamespace(gain=i / 2) for i in range(30_000)]
        def f(x):
            return x * stages[3].gain
        """,
        1.5,
    ),
}


@pytest.mark.parametrize("limit", BEYOND)
def test_a_program_beyond_a_limit_stays_on_closures(capped, limit):
    program, expected = BEYOND[limit]
    slope, refusal = capped(program)
    assert slope == pytest.approx(expected, rel=1e-11) and limit in refusal


def test_a_million_operations_on_one_tape(capped):
    program = """
        def f(x):
            for _ in range(1_000_000):
                x = x * 1.000001
            return x
    """
    assert capped(program, "closures")[0] == pytest.approx(1.000001**1_000_000, rel=1e-9)


def test_a_generated_sum_of_hundreds_of_terms(module_from, on_engine):
    terms = " + ".join(f"math.sin({i} * x)" for i in range(400))
    generated = module_from(f"import math\ndef f(x):\n    return {terms}")
    usual = sys.getrecursionlimit()
    assert pb.gradient(on_engine(generated.f), 0.0) == sum(range(400))
    assert sys.getrecursionlimit() == usual


def test_a_generated_table_of_hundreds_of_branches(module_from):
    branches = "    el".join(f"if x < {i}:\n        return {i} * math.fabs(x)\n" for i in range(250))
    assert pb.gradient(module_from(f"import math\ndef f(x):\n    {branches}").f, 200.5) == 201


def nested(depth):
    return [nested(depth - 1)] if depth else 3.0


def test_containers_nest_to_the_stated_depth(on_engine):
    def f(value):
        for _ in range(100):
            (value,) = value
        return value * value / 2

    assert pb.gradient(on_engine(f), nested(100)) == nested(100)
    with pytest.raises(pb.PullbackError, match="nested more than 100 deep"):
        pb.gradient(on_engine(f), nested(102))


def test_a_result_that_contains_itself_is_refused(on_engine):
    def f(x):
        parts = [x]
        parts += [parts, parts]
        return parts

    with pytest.raises(pb.PullbackError, match="contains itself"):
        pb.value_with_pullback(on_engine(f), 1.0)


def test_a_long_sum_in_a_branch_that_is_not_taken_is_not_computed():
    f = pb.differentiable(lambda x: x * sum(range(10**11)) if x < 0 else x, engine="source")
    with pytest.raises(pb.CompileError, match="long range"):
        pb.gradient(f, 1.0)
