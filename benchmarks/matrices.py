"""Time Jacobians, Hessians and Hessian-vector products beside `jax.jit`, and check that they agree.

JAX is timed in each of its modes, and the best counts. Then come a sparse Jacobian, in plain evaluations of its
function, and the peak memory of a long checkpointed gradient, which always runs on the native engine.
"""

import functools

import jax
import jax_versions
import numpy as np
from jax import jacfwd, jacrev
from jax_timing import Jitted, assert_same_trees, on_jax, start_compilers
from matrix_workloads import bratu, checkpointed_heat, heat_inputs, peak_residuals, predator_prey_path
from peak_memory import memory_use
from timing import Report, assert_agree, best_seconds, command_line, in_turn, two_points, warm_up
from workloads import WORKLOADS, peaks_inputs, rosenbrock

import pullback as pb
from pullback.operators.colouring import colour_jacobian

JACOBIAN = {"forward": jacfwd, "reverse": jacrev}
TALL_JACOBIAN = {"forward": jacfwd}  # in reverse, JAX would make a square matrix of 20 GB
HESSIAN = {
    "forward over reverse": lambda f: jacfwd(jacrev(f)),
    "reverse over reverse": lambda f: jacrev(jacrev(f)),
    "reverse over forward": lambda f: jacrev(jacfwd(f)),
    "forward over forward": lambda f: jacfwd(jacfwd(f)),
}
PRODUCT = {
    "forward over reverse": lambda f: lambda x, v: jax.jvp(jax.grad(f), (x,), (v,))[1],
    "reverse over reverse": lambda f: jax.grad(lambda x, v: jax.grad(f)(x) @ v),
    "reverse over forward": lambda f: jax.grad(lambda x, v: jax.jvp(f, (x,), (v,))[1]),
}
DENSE = {  # our operator, JAX's modes, the function, its inputs
    "jacobian peaks_250": (pb.jacobian, JACOBIAN, peak_residuals, lambda r: peaks_inputs(r, 250)),
    "jacobian peaks_50k": (pb.jacobian, TALL_JACOBIAN, peak_residuals, lambda r: peaks_inputs(r, 50_000)),
    "jacobian predator_prey_500": (
        pb.jacobian,
        JACOBIAN,
        predator_prey_path,
        lambda r: (1 + 0.2 * r.random(4), 500, 0.02),
    ),
    "hessian rosenbrock_100": (pb.hessian, HESSIAN, *WORKLOADS["rosenbrock_100"]),
    "hessian logistic_200x10": (pb.hessian, HESSIAN, *WORKLOADS["logistic_200x10"]),
    "hessian garch_2000": (pb.hessian, HESSIAN, *WORKLOADS["garch_2000"]),
    "product rosenbrock_1e6": (
        pb.hessian_vector_product,
        PRODUCT,
        rosenbrock,
        lambda r: [r.normal(size=10**6) for _ in "xv"],
    ),
}


def dense(name, engine):
    operator, modes, function, make_inputs = DENSE[name]
    points = two_points(make_inputs)
    ours = operator(pb.differentiable(function, engine=engine), wrt=0)
    _, longest = warm_up(in_turn(ours, points))
    theirs = {mode: Jitted(derive(on_jax(function, jax_versions)), points) for mode, derive in modes.items()}
    for jitted in theirs.values():
        jitted.check(ours)
    calls = {(mode, way): call for mode, jitted in theirs.items() for way, call in jitted.calls.items()}
    times = best_seconds({"pullback": in_turn(ours, points), **calls})
    our_time, (mode, way) = times.pop("pullback"), min(times, key=times.get)
    return {
        "pullback, µs": 1e6 * our_time,
        "jax.jit, µs": 1e6 * times[mode, way],
        "x JAX": times[mode, way] / our_time,
        "JAX's best mode": mode,
        "longest call, s": longest,
        "JAX compiles, s": theirs[mode].compile_seconds,
    }


def sparse(name, engine):
    points = two_points(lambda rng: (rng.random((300, 300)), 0.1))
    ours = pb.jacobian(pb.differentiable(bratu, engine=engine), wrt=0, sparse=True)
    first, _ = warm_up(in_turn(ours, points))
    for u, strength in points:  # JAX has no sparse Jacobian, so the check is a product with a random direction
        matrix, direction = ours(u, strength), np.random.default_rng(2).normal(size=u.shape)
        _, expected = jax.jvp(functools.partial(jax_versions.bratu, strength=strength), (u,), (direction,))
        assert_agree([matrix @ direction.ravel()], [expected.ravel()])
    times = best_seconds({"jacobian": in_turn(ours, points), "plain": in_turn(bratu, points)})
    return {
        "entries": f"{matrix.nnz:,}",
        "directions": colour_jacobian(matrix, "auto").count + 1,  # the last one checks the pattern
        "first call, s": first,
        "warm call, µs": 1e6 * times["jacobian"],
        "plain function, µs": 1e6 * times["plain"],
        "plain evaluations": times["jacobian"] / times["plain"],
    }


def checkpointed(name):
    point = heat_inputs(np.random.default_rng(0), 256, 10_000)
    ours, theirs = (memory_use(side, checkpointed_heat, point) for side in ("native", "jax"))
    assert_same_trees(ours.result, theirs.result)
    return {
        "pullback's process, MB": ours.peak,
        "JAX's process, MB": theirs.peak,
        "pullback with compiling, s": ours.seconds,
        "JAX, s": theirs.seconds,
    }


def main():
    options = command_line(__doc__).parse_args()
    report = Report(options.only)
    start_compilers()
    report.table("Dense", DENSE, functools.partial(dense, engine=options.engine))
    report.table("Sparse", ["sparse stencil_300x300"], functools.partial(sparse, engine=options.engine))
    report.table("Peak memory", ["checkpointed heat_256x256x10000"], checkpointed)
    report.finish()


if __name__ == "__main__":
    main()
