"""The generator has teeth: it notices a plausible slip in each of several passes."""

import __future__

import inspect
import pkgutil
import random
import textwrap

import pytest
from random_programs import comparing
from random_programs.statements import random_program

# The function, the engine that shows the slip, and a piece of its source with what replaces it.
SLIPS = {
    "front end": ("compiler.frontend.loops:Loop._counted", "source", "turns, leaf.stride", "turns, 2 * leaf.stride"),
    "builder": ("compiler.builder:Builder._nest", "source", "here.contents[cell] = {}", "pass"),
    "peepholes": ("compiler.peepholes:composed", "source", "item.step * then.step", "item.step"),
    "reverse": (
        "compiler.reverse:Reverse._store",
        "source",
        "builder.store(adjoint, cell.dtype.type(0), index)",
        "pass",
    ),
    "saving": ("compiler.saving:Saver.stop_of", "source", '(index, loop.params["step"])', "(index, 0)"),
    "fusion": ("native.fusion:Plan._keep_what_a_store_would_change", "native", "elif cell in cells:", "elif False:"),
    "kernels": ("native.kernels:Kernel._load", "native", "constant(lanes - 1 - i,", "constant(i,"),
}
# Where a search from seed 0 first caught the slip, to save its time. If the generator changes, the search goes on.
FIRST_SEEDS = {"front end": 2, "builder": 2, "peepholes": 276, "reverse": 1, "saving": 2, "fusion": 1, "kernels": 15}


def plant(monkeypatch, name, right, wrong):
    function = pkgutil.resolve_name(f"pullback.{name}")
    source = textwrap.dedent(inspect.getsource(function))
    assert right in source
    future = __future__.annotations.compiler_flag
    exec(compile(source.replace(right, wrong), name, "exec", future), function.__globals__, made := {})
    monkeypatch.setattr(function, "__code__", made[function.__name__].__code__)


@pytest.mark.parametrize("name", SLIPS)
def test_planted_fault_is_caught(monkeypatch, name):
    function, engine, right, wrong = SLIPS[name]
    if engine not in comparing.COMPILED_ENGINES:
        pytest.skip("needs llvmlite")
    with (
        monkeypatch.context() as planted,
        pytest.raises(comparing.Disagreement, match=f"^{engine} reverse: (value|deriv|side)"),
    ):
        plant(planted, function, right, wrong)
        for seed in range(FIRST_SEEDS.get(name, 0), 1000):
            if len(text := random_program(random.Random(seed))) < 1200:
                comparing.check(text, [comparing.reverse], [engine])
    comparing.check(text, [comparing.reverse], [engine])
