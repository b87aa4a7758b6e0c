"""The peak memory of one call, in a process of its own. It reads /proc, so it needs Linux."""

import pickle
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import pullback as pb


class Use(NamedTuple):
    result: Any
    seconds: float  # of the call, with compiling
    peak: float  # MB, of the whole process
    added: float  # MB, beyond what the process held with its inputs made and its compiler loaded


def memory_use(side, objective, point):
    """`side` is "plain" for the function alone; for value and gradient, "jax" or one of pullback's engines."""
    child = subprocess.run(
        [sys.executable, __file__], input=pickle.dumps((side, objective, point), 5), capture_output=True
    )
    assert child.returncode == 0, f"exit status {child.returncode}\n{child.stderr.decode()}"
    return Use(*pickle.loads(child.stdout))


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def prepared(side, objective, point):
    if side == "plain":
        return lambda: objective(*point)
    if side == "jax":
        import jax
        import jax_versions
        from jax_timing import Jitted, on_jax, start_compilers

        start_compilers()
        return Jitted(jax.value_and_grad(on_jax(objective, jax_versions)), [point]).calls["on the device"]
    pb.gradient(pb.differentiable(lambda x: np.sum(x * x), engine=side), np.ones(3))
    return lambda: pb.value_with_gradient(pb.differentiable(objective, engine=side), *point, wrt=0)


def main():
    call = prepared(*pickle.load(sys.stdin.buffer))
    before, start = megabytes("VmRSS"), time.perf_counter()
    result = call()
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM")
    pickle.dump((result, seconds, peak, peak - before), sys.stdout.buffer)


if __name__ == "__main__":
    main()
