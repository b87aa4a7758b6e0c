"""What the runners share: timing, checking against a peer, the command line, and Markdown tables."""

import argparse
import importlib.metadata
import itertools
import os
import platform
import re
import sys
import time
import traceback
import types
from pathlib import Path

import numpy as np

import pullback as pb

ROUNDS, SECONDS_A_ROUND, SECONDS_OF_WARMING = 5, 0.08, 1.0
PACKAGES = ("pullback", "numpy", "scipy", "llvmlite", "jax", "casadi", "autograd", "torch")
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def with_numpy_as(module, function):
    """The same source, with `np` meaning a peer's module."""
    return types.FunctionType(function.__code__, {**function.__globals__, "np": module})


def on_engine(engine, objective):
    return pb.value_with_gradient(pb.differentiable(objective, engine=engine), wrt=0)


def two_points(make_inputs):
    return [make_inputs(np.random.default_rng(seed)) for seed in range(2)]


def in_turn(function, points):
    """A call of `function` on each of `points` in turn, so that remembering a result gains nothing."""
    cycle = itertools.cycle(points)
    return lambda: function(*next(cycle))


def seconds_per_call(call, budget=0.0):
    """The mean over as many calls as fill `budget` seconds. Batches grow, so that reading the clock costs nothing."""
    start, count = time.perf_counter(), 0
    while True:
        batch = 1 + count // 4
        for _ in range(batch):
            call()
        count += batch
        if (elapsed := time.perf_counter() - start) >= budget:
            return elapsed / count


def warm_up(call):
    """Call until "auto" has had time to compile. Gives the seconds of the first call, and of the longest."""
    times, end = [], time.perf_counter() + SECONDS_OF_WARMING
    while len(times) < 3 or time.perf_counter() < end:
        times.append(seconds_per_call(call))
    return times[0], max(times)


def engine_in_use(derivative, point):
    explanation = pb.explain(derivative, *point)
    return "closures, as yet" if "Its first calls use" in explanation else explanation.engine


def best_seconds(calls, rounds=ROUNDS):
    """The best time of each labelled call. They take turns, so that a busy moment slows none of them alone."""
    results = [{label: seconds_per_call(call, SECONDS_A_ROUND) for label, call in calls.items()} for _ in range(rounds)]
    return {label: min(result[label] for result in results) for label in calls}


def assert_agree(ours, theirs):
    """Two lists of arrays are equal, up to the rounding of their precision."""
    for got, want in zip(ours, theirs, strict=True):
        got, want = np.asarray(got), np.asarray(want)
        assert got.shape == want.shape, f"shape {got.shape}, where the peer has {want.shape}"
        assert got.dtype == want.dtype, f"dtype {got.dtype}, where the peer has {want.dtype}"
        relative, absolute = (1e-3, 1e-5) if want.dtype == np.float32 else (1e-7, 1e-9)
        np.testing.assert_allclose(got, want, rtol=relative, atol=absolute * np.max(np.abs(want)), equal_nan=False)


def command_line(description, engine=True):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="WORD", help="run the rows whose names hold one of these")
    if engine:
        parser.add_argument("--engine", default="auto", choices=["auto", "closures", "source", "native"])
    return parser


class Report:
    """Prints tables a row at a time. A row that fails says so, and the others still run."""

    def __init__(self, only):
        self.only, self.rows, self.failures = only, 0, []

    def table(self, title, names, measure):
        """Print `measure(name)`, a dict from heading to cell, for each chosen name. Gives the rows by name."""
        rows = {}
        for name in names:
            if self.only and not any(word in name for word in self.only):
                continue
            self.rows += 1
            try:
                row = measure(name)
            except Exception:
                self.failures.append(f"{name} failed:\n{traceback.format_exc(limit=-3, chain=False)}")
                continue
            if not rows:
                print(f"\n| {title} | {' | '.join(row)} |\n|---|{'---:|' * len(row)}")
            print(f"| {name} | {' | '.join(map(shown, row.values()))} |", flush=True)
            rows[name] = row
        return rows

    def finish(self):
        if not self.rows:
            sys.exit(f"No row's name holds {' or '.join(self.only)}.")
        print(f"\n{hardware()}\n{versions()}")
        sys.exit("\n\n".join(self.failures) or 0)


def shown(cell):
    """A measurement to three figures, with no exponent."""
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    return f"{cell:,.0f}" if cell >= 100 else np.format_float_positional(cell, 3, fractional=False, trim="-")


def hardware():
    listing = Path("/proc/cpuinfo")
    model = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [f"{name}={os.environ[name]}" for name in THREAD_LIMITS if name in os.environ]
    system = f"{platform.system()} {platform.machine()}"
    return ", ".join([model[1] if model else platform.processor(), f"{cores} cores", system, *limits]) + "."


def versions():
    found = (
        found for package in PACKAGES for found in itertools.islice(importlib.metadata.distributions(name=package), 1)
    )
    return ", ".join([f"Python {platform.python_version()}", *(f"{one.name} {one.version}" for one in found)]) + "."
