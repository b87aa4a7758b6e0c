"""Time value and gradient in pullback beside `jax.jit` and CasADi, in one run, and check that they agree.

pullback takes and returns NumPy arrays, and runs the workloads as they are. JAX gets an expert's version of each.
Where CasADi is installed and a workload has been ported to it, that is timed too. On "auto" the first calls run on
closures. The longest call compiles, and also runs on closures to check the result.
"""

import importlib
import importlib.util
import statistics
from pathlib import Path

import jax
import numpy as np
from jax_timing import Jitted, on_jax, start_compilers
from timing import (
    Report,
    assert_agree,
    best_seconds,
    command_line,
    engine_in_use,
    in_turn,
    on_engine,
    seconds_per_call,
    two_points,
    warm_up,
)

import pullback as pb

SETS = {"first": "", "second": "second_", "third": "third_", "fourth": "fourth_"}  # the prefix of their two modules


def on_casadi(name, ours, point):
    """The call to time, if there is one."""
    if not importlib.util.find_spec("casadi"):
        return {}
    if not (build := importlib.import_module("casadi_versions").VERSIONS.get(name)):
        return {}
    call, (value, gradient) = build(*point), ours(*point)
    flat = np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(gradient)])
    assert_agree([value, flat], call())
    return {"casadi": call}


def measure(name, workload, jax_versions, engine):
    objective, make_inputs = workload
    points = two_points(make_inputs)
    ours = on_engine(engine, objective)
    _, longest = warm_up(in_turn(ours, points))
    theirs = Jitted(jax.value_and_grad(on_jax(objective, jax_versions)), points)
    theirs.check(ours)
    times = best_seconds({"pullback": in_turn(ours, points), **theirs.calls, **on_casadi(name, ours, points[0])})
    our_time, jax_time = times.pop("pullback"), min(times[way] for way in theirs.calls)
    return {
        "engine": engine_in_use(ours, points[0]),
        "pullback, µs": 1e6 * our_time,
        "jax.jit, µs": 1e6 * jax_time,
        "CasADi, µs": 1e6 * times["casadi"] if "casadi" in times else None,
        "x JAX": jax_time / our_time,
        "x best peer": min(times.values()) / our_time,
        "longest call, s": longest,
        "compiles, s": seconds_per_call(lambda: pb.explain(ours, *points[0])),
        "JAX compiles, s": theirs.compile_seconds,
    }


def draw(rows, file):
    """Bars from 1, on a logarithmic axis: those that point left are where a peer wins."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 1.2 + 0.36 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for peer, offset, colour in (("jax.jit", -0.2, "tab:blue"), ("CasADi", 0.2, "tab:orange")):
        timed = {i: row for i, row in enumerate(rows.values()) if row[f"{peer}, µs"]}
        if timed:
            ratios = np.array([row[f"{peer}, µs"] / row["pullback, µs"] for row in timed.values()])
            bars = axes.barh(
                np.array([*timed]) + offset, ratios - 1, 0.4, left=1, color=colour, label=f"against {peer}"
            )
            axes.bar_label(
                bars, [f"{ratio:.1f}" if ratio >= 1 else f"{ratio:.2f}" for ratio in ratios], padding=2, size=8
            )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.use_sticky_edges = False
    axes.margins(x=0.1, y=0.02)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.invert_yaxis()
    axes.set_xlabel("pullback's speed, as a multiple of the peer's (value and gradient, warm)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(file, dpi=150)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--set", default="first", choices=SETS, help="the later sets were written after the compiler")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the ratios into a .svg or .png file")
    options = parser.parse_args()
    module, jax_versions = (importlib.import_module(SETS[options.set] + name) for name in ("workloads", "jax_versions"))
    workloads, report = module.WORKLOADS, Report(options.only)
    start_compilers()
    rows = report.table(
        "Workload", workloads, lambda name: measure(name, workloads[name], jax_versions, options.engine)
    )
    if rows:
        over_jax, over_best = (
            statistics.geometric_mean(row[x] for row in rows.values()) for x in ("x JAX", "x best peer")
        )
        print(f"\nGeometric mean of these {len(rows)}: {over_jax:.2f}x JAX, {over_best:.2f}x the faster peer on each.")
        if options.chart:
            draw(rows, options.chart)
    report.finish()


if __name__ == "__main__":
    main()
