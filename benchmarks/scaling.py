"""How compile time and peak memory grow: with trip counts, with the length of a program, and with its arrays.

The native engine runs beside `jax.jit`, and the results must agree. JAX takes minutes to compile the long programs,
so those are checked against the closures engine. Each peak is taken in a process of its own.
"""

import runpy
import tempfile
from pathlib import Path

import jax
import jax_versions
import numpy as np
from jax_timing import Jitted, assert_same_trees, start_compilers
from matrix_workloads import heat_inputs
from peak_memory import memory_use
from timing import Report, best_seconds, command_line, in_turn, on_engine, seconds_per_call
from workloads import garch, heat, mixture, mixture_inputs, peaks, peaks_inputs, rosenbrock

import pullback as pb

STATEMENTS = (
    "a = 0.5 * np.sin(a) + {constant} * b",
    "b = np.tanh(b - {constant} * c)",
    "c = (c + a * x) / (1.0 + {constant} * b * b)",
)
GROWING = {  # the function, and its inputs at a multiple of their size
    "rosenbrock": (rosenbrock, lambda rng, scale: (rng.normal(size=scale * 1_000_000),)),
    "peaks": (peaks, lambda rng, scale: peaks_inputs(rng, scale * 500_000)),
    "mixture": (mixture, lambda rng, scale: mixture_inputs(rng, scale * 20_000)),
    "heat": (heat, lambda rng, scale: heat_inputs(rng, 128, scale * 100)),
}


def with_trips(name):
    point = np.array([0.1, 0.1, 0.8]), np.random.default_rng(0).normal(size=int(name.split()[-1]))
    ours, theirs = on_engine("native", garch), Jitted(jax.value_and_grad(jax_versions.garch), [point])
    seconds = seconds_per_call(lambda: pb.explain(ours, *point))  # which compiles anew, and runs the result once
    theirs.check(ours)
    return {"pullback, s": seconds, "JAX, s": theirs.compile_seconds}


def with_statements(name):
    _, kind, count = name.split()
    lines = [STATEMENTS[i % len(STATEMENTS)].format(constant=0.1 + 1e-4 * i) for i in range(int(count))]
    body = "\n    ".join(["a, b, c = x, 2.0 * x, 3.0 * x", *lines, "return np.sum(a + b + c)"])
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "long.py")).write_text(f"import numpy as np\ndef long(x):\n    {body}\n")
        x = 0.3 if kind == "scalar" else np.linspace(0.1, 0.5, 100)
        ours, on_closures = (on_engine(e, runpy.run_path(str(file))["long"]) for e in ("native", "closures"))
        seconds = seconds_per_call(lambda: ours(x))
        assert_same_trees(ours(x), on_closures(x))
    return {"first call, s": seconds, "for each statement, ms": 1e3 * seconds / len(lines)}


def growth(name):
    objective, make_inputs = GROWING[name.split()[-1]]
    small, large = (make_inputs(np.random.default_rng(0), scale) for scale in (1, 10))
    ours, theirs, plain = (
        [memory_use(side, objective, p) for p in (small, large)] for side in ("native", "jax", "plain")
    )
    for got, want in zip(ours, theirs):
        assert_same_trees(got.result, want.result)
    row = {
        f"{side} at {size}, MB": uses[i].added
        for side, uses in {"pullback": ours, "JAX": theirs, "plain": plain}.items()
        for i, size in enumerate(["1x", "10x"])
    }
    for label, function in {"gradient": on_engine("native", objective), "plain": objective}.items():
        times = best_seconds({"small": in_turn(function, [small]), "large": in_turn(function, [large])}, rounds=3)
        row[f"{label} time grows by"] = times["large"] / times["small"]
    return row


def main():
    report = Report(command_line(__doc__, engine=False).parse_args().only)
    start_compilers()
    report.table("Time to compile a loop", [f"trips {count}" for count in (100, 10_000, 100_000)], with_trips)
    lengths = [f"statements {kind} {count}" for kind in ("scalar", "array") for count in (125, 500, 2000)]
    report.table("Time to compile a straight line", lengths, with_statements)
    report.table("Memory that a call adds", [f"growth {name}" for name in GROWING], growth)
    report.finish()


if __name__ == "__main__":
    main()
