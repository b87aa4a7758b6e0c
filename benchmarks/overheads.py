"""Time what surrounds the arithmetic: a call, a recorded operation, a new process; and whole programs.

Every result is checked against the peer's. The programs have no peer: the default engine is checked against closures.
"""

import functools
import importlib
import inspect
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import autograd
import numpy as np
from timing import (
    ROUNDS,
    Report,
    assert_agree,
    best_seconds,
    command_line,
    engine_in_use,
    in_turn,
    on_engine,
    two_points,
    warm_up,
    with_numpy_as,
)
from workloads import WORKLOADS

import pullback as pb

PROGRAMS = Path(__file__).parents[1] / "tests" / "programs" / "samples"
TURNS, OPERATIONS_A_TURN = 200, 5
CALLS = {
    "call a kept gradient function": lambda f, x: functools.partial(pb.value_with_gradient(f), x),
    "call the operator": lambda f, x: functools.partial(pb.value_with_gradient, f, x),
    "call the operator on a new lambda": lambda f, x: lambda: pb.value_with_gradient(lambda y: f(y), x),
}
SHAPES = {"operation on scalars": (), "operation on arrays of 10": (10,)}
LARGE = ("rosenbrock_1e6", "peaks_500k", "mixture_2000", "mlp_large")
ONCE = ("rosenbrock_100", "logistic_200x10", "mlp_small", "rosenbrock_1e6")

WITH_BYTECODE = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}  # as an installed package has
SCRIPT = """import pickle, sys, time
import numpy
point = pickle.load(sys.stdin.buffer)
start = time.perf_counter()
{imports}
imported = time.perf_counter()
{source}
result = {gradient}(*point)
pickle.dump((imported - start, time.perf_counter() - start, result), sys.stdout.buffer)
"""
SCRIPT_PARTS = {
    "pullback": ("import numpy as np, pullback", "pullback.value_with_gradient({}, wrt=0)"),
    "autograd": ("import autograd.numpy as np, autograd", "autograd.value_and_grad({})"),
}


def assert_same_gradient(ours, theirs):
    """Two pairs of a value and a gradient."""
    assert_agree(*([float(value), pb.flatten(gradient)[0]] for value, gradient in (ours, theirs)))


def on_autograd(objective):
    return autograd.value_and_grad(with_numpy_as(autograd.numpy, objective))


def call_cost(name):
    """On three numbers the arithmetic is next to nothing. CasADi's is its whole call on a hundred."""
    from casadi_versions import VERSIONS

    objective, make_inputs = WORKLOADS["rosenbrock_100"]
    (x,) = make_inputs(np.random.default_rng(0))
    small, theirs = x[:3].copy(), VERSIONS["rosenbrock_100"](x)
    call = CALLS[name](objective, small)
    warm_up(call)
    assert_same_gradient(call(), on_autograd(objective)(small))
    assert_same_gradient(pb.value_with_gradient(objective, x), theirs())
    times = best_seconds({"pullback": call, "casadi": theirs})
    return {"pullback, µs": 1e6 * times["pullback"], "CasADi on rosenbrock_100, µs": 1e6 * times["casadi"]}


def iterated(x):
    y = x
    for _ in range(TURNS):
        y = np.sin(y) * x + 0.5 * y - x
    return np.sum(y)


def per_operation(name):
    import torch

    def on_torch(x):
        value = torch_version(x)
        return value.detach(), torch.autograd.grad(value, x)[0].numpy()

    torch_version = with_numpy_as(torch, iterated)
    points = two_points(lambda rng: (0.2 + 0.2 * rng.random(SHAPES[name]),))
    tensors = [(torch.tensor(x, dtype=torch.float64, requires_grad=True),) for (x,) in points]
    calls = {
        "closures": in_turn(on_engine("closures", iterated), points),
        "PyTorch": in_turn(on_torch, tensors),
        "autograd": in_turn(on_autograd(iterated), points),
    }
    ours, *peers = (call() for call in calls.values())
    for theirs in peers:
        assert_same_gradient(ours, theirs)
    times = best_seconds(calls)
    return {
        **{f"{label}, µs": 1e6 * seconds / (TURNS * OPERATIONS_A_TURN) for label, seconds in times.items()},
        **{f"x {peer}": times[peer] / times["closures"] for peer in ("PyTorch", "autograd")},
    }


def large_arrays(name):
    objective, make_inputs = WORKLOADS[name.split()[-1]]
    points = two_points(make_inputs)
    sides = {"closures": on_engine("closures", objective), "autograd": on_autograd(objective), "plain": objective}
    assert_same_gradient(sides["closures"](*points[0]), sides["autograd"](*points[0]))
    times = best_seconds({label: in_turn(function, points) for label, function in sides.items()})
    return {
        **{f"{label}, ms": 1e3 * seconds for label, seconds in times.items()},
        "x autograd": times["autograd"] / times["closures"],
        "plain evaluations": times["closures"] / times["plain"],
    }


def run_script(library, objective, point):
    """The seconds from having NumPy to having the library, and to having the gradient; and that gradient."""
    imports, gradient = SCRIPT_PARTS[library]
    text = SCRIPT.format(
        imports=imports, source=inspect.getsource(objective), gradient=gradient.format(objective.__name__)
    )
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "once.py")).write_text(text)
        output = subprocess.check_output([sys.executable, script], input=pickle.dumps(point), env=WITH_BYTECODE)
    return pickle.loads(output)


def new_process(name):
    objective, make_inputs = WORKLOADS[name.split()[-1]]
    point = make_inputs(np.random.default_rng(0))
    rounds = [{library: run_script(library, objective, point) for library in SCRIPT_PARTS} for _ in range(ROUNDS)]
    assert_same_gradient(*(result for _, _, result in rounds[0].values()))
    return {
        f"{library}: {stage}, ms": 1e3 * min(one[library][i] for one in rounds)
        for i, stage in enumerate(["import", "import and gradient"])
        for library in SCRIPT_PARTS
    }


def program(name):
    module = importlib.import_module(name.split()[-1])
    points = two_points(module.inputs)
    sides = {engine: on_engine(engine, module.objective) for engine in ("auto", "closures")}
    _, longest = warm_up(in_turn(sides["auto"], points))
    assert_same_gradient(*(function(*points[0]) for function in sides.values()))
    sides["plain"] = module.objective
    times = best_seconds({label: in_turn(function, points) for label, function in sides.items()}, rounds=2)
    return {
        "engine": engine_in_use(sides["auto"], points[0]),
        **{f"{label}, µs": 1e6 * seconds for label, seconds in times.items()},
        "plain evaluations": times["auto"] / times["plain"],
        "x closures": times["closures"] / times["auto"],
        "longest call, s": longest,
    }


def main():
    report = Report(command_line(__doc__, engine=False).parse_args().only)
    report.table("Fixed cost", CALLS, call_cost)
    report.table("Closures, forward and back", SHAPES, per_operation)
    report.table("Closures on large arrays", [f"large {name}" for name in LARGE], large_arrays)
    report.table("A new process, after NumPy", [f"once {name}" for name in ONCE], new_process)
    sys.path.append(str(PROGRAMS))
    rows = report.table("Warm gradient", [f"program {path.stem}" for path in sorted(PROGRAMS.glob("*.py"))], program)
    if rows:
        median = statistics.median(row["plain evaluations"] for row in rows.values())
        print(f"\nIn the median of these {len(rows)}, a warm gradient costs {median:.2f} plain evaluations.")
    report.finish()


if __name__ == "__main__":
    main()
