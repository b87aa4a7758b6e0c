"""Memory stays flat over 100,000 calls, 1,000 functions and 1,000 shapes. Each case has a process of its own."""

import json
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PROGRAM = """
import gc, json, math, mmap, pathlib, sys
import numpy as np, pullback as pb

case, engine, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
on_engine = pb.differentiable(engine=engine)
if engine == "auto" and case != "calls":
    pb.operators.versions.WORK_BEFORE_COMPILING = 1  # as if each function were called for long

def defined(turn):
    (file := pathlib.Path("model.py")).write_text(text := f"def f(x): return {turn}.0 * x * x" + " " * turn)
    exec(compile(text, file, "exec"), names := {})
    return pb.gradient(on_engine(names.pop("f")))

@pb.gradient
@on_engine
def of_squares(x):
    return np.sum(x * x)

@pb.gradient
@on_engine
def of_recurrence(x):
    state = 0.0
    for _ in range(2):
        state = math.sin(state + x)
    return state

def calls(turn):
    assert of_recurrence(0.0) == 2

def functions(turn):
    gradient = defined(turn)
    assert gradient(0.5) == gradient(0.5) == turn

def shapes(turn):
    x = np.ones((1,) * (turn % 10) + (2 + turn // 10,), [np.float32, float][turn // 10 % 2])  # 20 need different code
    assert of_squares(x).sum() == 2 * x.size

def living_functions(turn, kept=[]):
    kept.append(gradient := defined(turn))
    assert gradient(0.5) == gradient(0.5) == turn

sizes = []
for turns in (range(count // 5), range(count // 5, count)):
    for turn in turns:
        globals()[case](turn)
        if (turn + 1) % (count // 20) == 0:
            gc.collect()  # or the most garbage that ever waited would count as growth
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()  # Python's own, which fill slowly
    pages = int(pathlib.Path("/proc/self/statm").read_text().split()[1])
    sizes.append((pages * mmap.PAGESIZE, sys.getallocatedblocks()))
print(json.dumps([(after - before) / len(turns) for before, after in zip(*sizes)]))
"""


@pytest.fixture(params=["closures", "source", "native", "auto"])
def engine(request):
    if request.param == "native":
        pytest.importorskip("llvmlite")
    return request.param


@pytest.fixture
def growth(tmp_path, run_python):
    """For each turn after the first fifth: the resident bytes, which include LLVM's, and Python's objects."""
    (tmp_path / "program.py").write_text(PROGRAM)
    return lambda case, engine, count: json.loads(run_python("program.py", case, engine, str(count)))


def test_100_000_calls(growth, engine):
    resident, objects = growth("calls", engine, 100_000)
    assert resident < 8 and objects < 0.01


@pytest.mark.parametrize("case", ["functions", "shapes"])
def test_1000(growth, engine, case):
    """llvmlite loses 1.5 kB with each pass builder, and one builder cannot serve two programs."""
    resident, objects = growth(case, engine, 1000)
    assert resident < 5000 and objects < 4


def test_a_small_function_that_stays_compiled_takes_little(growth, engine):
    assert growth("living_functions", engine, 100)[0] < 200_000


OUT_OF_MEMORY = """
import gc, resource, sys
import numpy as np, pullback as pb

@pb.differentiable(wrt=0, engine=sys.argv[1])
def f(x, turns):
    for _ in range(turns):
        x = np.sin(x) * 1.01
    return x.sum()

slope, x = pb.gradient(f), np.linspace(0, 1, 1_000_000)
for turns in (4, 5, 6):
    slope(x, turns)
gc.disable()
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 600_000_000,) * 2)
try:
    slope(x, 1000)
except MemoryError:
    print("failed")
print(len([np.empty_like(x) for _ in range(50)]))  # in pieces, since the freed memory need not be in one
"""


def test_a_call_that_runs_out_of_memory_gives_it_all_back(engine, tmp_path, run_python):
    (tmp_path / "program.py").write_text(OUT_OF_MEMORY)
    assert run_python("program.py", engine).split() == ["failed", "50"]
