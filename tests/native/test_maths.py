"""The vectorised functions, against mpmath, and against NumPy and SciPy at the edges."""

import functools
import math
import runpy
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import pullback as pb
from pullback.native import maths
from pullback.native.llvm import machine
from pullback.rules.scipy_ import special_gamma

rng = np.random.default_rng(0)
SIGNS = rng.choice([-1, 1], 300)
MODERATE = np.concatenate([rng.uniform(-limit, limit, 200) for limit in (0.01, 0.5, 1, 2, 4, 10, 40)])
NEAR_ONE = 1 + SIGNS * 10 ** rng.uniform(-16, 0, 300)
QUARTER_TURNS = np.concatenate([np.arange(1, 300), rng.integers(300, 70_000, 600), 29 * 2 ** np.arange(12)]) * np.pi / 2
TURNS = [QUARTER_TURNS, rng.uniform(-2e5, 2e5, 500)]
SPECIAL = np.array(
    [0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, -5e-324, 1e-310, -1e-310, 1, -1, 2, -2, 0.5, 710, -746, -1e300]
)


def erfc(x):
    return mp.erfc(max(x, -30)) if x < 40 else mp.mpf(0)


def erfcx(x):
    return mp.exp(x * x) * mp.erfc(x) if x < 1e4 else (1 - 1 / (2 * x * x) + 3 / (4 * x**4)) / (x * mp.sqrt(mp.pi))


def log_ndtr(x):
    return mp.log1p(-erfc(x / mp.sqrt(2)) / 2) if x > 0 else mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def erfcinv(y):
    return mp.erfinv(1 - y) if y > 0.01 else mp.findroot(lambda t: mp.log(mp.erfc(t) / y), mp.sqrt(-mp.log(y)))


def trigamma(x):
    return special_gamma.zeta(2.0, x)


# By name: the greatest error in ulp, the exact function, and where else to look.
CASES = {
    "exp": (
        2,
        mp.exp,
        [
            rng.uniform(-746, 710, 500),
            rng.uniform(-104, 89, 500),
            rng.uniform(-746, -707, 200),
            [709.782712893384, -745.1332191019411, 88.72283, -103.972],
        ],
    ),
    "exp2": (2, lambda x: 2**x, [rng.uniform(-1076, 1024, 500), rng.uniform(-151, 128, 500)]),
    "expm1": (2, mp.expm1, [rng.uniform(-50, 709, 500), [709.782712893384, 88.72283]]),
    "sinh": (3, mp.sinh, [SIGNS * rng.uniform(700, 711, 300), [710.4758600739439]]),
    "cosh": (2, mp.cosh, [SIGNS * rng.uniform(700, 711, 300), [710.4758600739439]]),
    "tanh": (2, mp.tanh, [rng.uniform(15, 25, 100), rng.uniform(0.17, 0.27, 2000)]),
    "log": (2, mp.log, []),
    "log1p": (2, mp.log1p, [-NEAR_ONE]),
    "log2": (1, lambda x: mp.log(x, 2), []),
    "log10": (1, mp.log10, []),
    "cbrt": (1, lambda x: mp.sign(x) * mp.cbrt(abs(x)), []),
    "arcsinh": (3, mp.asinh, []),
    "arccosh": (3, mp.acosh, []),
    "arctanh": (3, mp.atanh, []),
    "sin": (2, mp.sin, TURNS),
    "cos": (2, mp.cos, TURNS),
    "tan": (4, mp.tan, TURNS),
    "arcsin": (3, mp.asin, []),
    "arccos": (3, mp.acos, [-NEAR_ONE]),
    "arctan": (2, mp.atan, []),
    "logit": (3, lambda p: mp.log(p / (1 - p)), [NEAR_ONE / 2]),
    "erf": (2, mp.erf, []),
    "erfc": (5, erfc, [rng.uniform(26, 28, 100)]),
    "erfcx": (4, erfcx, []),
    "ndtr": (5, lambda x: erfc(-x / mp.sqrt(2)) / 2, [rng.uniform(-39, -37, 100)]),
    "log_ndtr": (5, log_ndtr, []),
    "erfinv": (4, mp.erfinv, []),
    "erfcinv": (4, erfcinv, [2 * NEAR_ONE]),
    "ndtri": (5, lambda p: -mp.sqrt(2) * erfcinv(2 * p), [NEAR_ONE / 2]),
    "gammaln": (5, lambda x: mp.loggamma(x).real, [2 * NEAR_ONE, np.arange(0.25, 10, 0.25)]),
    "psi": (5, mp.digamma, [1.4616321449683623 * NEAR_ONE]),
    "trigamma": (3, lambda x: mp.polygamma(1, x), []),
}
IN_SINGLE = [name for name, function in maths.VECTORISED.items() if function.has_single]


def named(name):
    return trigamma if name == "trigamma" else getattr(np, name, None) or getattr(special, name)


def any_size(dtype, count=600):
    limits, rng = np.finfo(dtype), np.random.default_rng(1)
    sizes = 2 ** rng.uniform(limits.minexp - limits.nmant, limits.maxexp - 0.01, count)
    return np.append(rng.choice([-1, 1], count) * sizes, [limits.smallest_subnormal, limits.max]).astype(dtype)


def exactly(function, *args):
    with mp.workprec(120):
        return [function(*map(mp.mpf, point)) for point in zip(*(arg.tolist() for arg in args))]


def assert_within(bound, found, exact, points, least=0.0):
    """`bound` is in ulp of the exact result, or of `least` where that is larger."""
    limits = np.finfo(found.dtype)
    units = np.spacing(np.clip([abs(float(e)) for e in exact], least, np.nextafter(limits.max, 0)).astype(found.dtype))
    errors = [float(abs(y - e) / unit) for y, e, unit in zip(found.tolist(), exact, units.tolist(), strict=True)]
    assert np.max(errors) <= bound, points[np.argmax(errors)]


@functools.cache
def points_and_values(name, dtype):
    _, exact, others = CASES[name]
    with np.errstate(all="ignore"):
        x = np.concatenate([any_size(dtype), MODERATE, NEAR_ONE, *others]).astype(dtype)
        x = x[x > 0] if name in ("psi", "trigamma") else x[np.abs(x) < 1e4] if name.startswith("exp") else x
        x = x[np.isfinite(named(name)(x))]
    return x, exactly(exact, x)


@pytest.fixture(params=["host", "without fused multiply-add"])
def each_processor(request, monkeypatch):
    if request.param != "host":
        if not (triple := machine.host().triple).startswith("x86_64"):
            pytest.skip("this processor cannot run code for x86-64")
        monkeypatch.setattr(machine, "host", lambda: machine.Target(triple, "x86-64", ""))


@pytest.mark.parametrize(
    "name, dtype", [*((name, "float64") for name in CASES), *((name, "float32") for name in IN_SINGLE)]
)
def test_error_in_ulp(natively, each_processor, name, dtype):
    x, exact = points_and_values(name, dtype)
    (found,) = natively(lambda x: [named(name)(x)], x)
    assert found.dtype == dtype
    assert_within(CASES[name][0], found, exact, x)


@pytest.mark.parametrize("name, exact", [("power", mp.power), ("arctan2", mp.atan2), ("hypot", mp.hypot)])
def test_two_arguments_within_two_ulp(natively, each_processor, name, exact):
    a = np.concatenate([any_size(float), any_size(float), MODERATE, MODERATE, NEAR_ONE])
    b = np.concatenate(
        [any_size(float)[::-1], rng.uniform(-1, 1, 602), MODERATE[::-1], rng.uniform(-33, 33, 1400), SIGNS * 1e3]
    )
    with np.errstate(all="ignore"):
        is_kept = np.isfinite(rough := named(name)(a, b)) & (rough != 0)
    a, b = a[is_kept], b[is_kept]
    assert_within(2, natively(lambda a, b: [named(name)(a, b)], a, b)[0], exactly(exact, a, b), [*zip(a, b)])


def test_betaln_does_not_cancel(natively, each_processor):
    a, b = 10 ** np.hstack([rng.uniform(-2, 2, (2, 600)), rng.uniform(-12, 12, (2, 400))])
    exact = exactly(lambda a, b: mp.log(mp.beta(a, b)), a, b)
    assert_within(16, natively(lambda a, b: [special.betaln(a, b)], a, b)[0], exact, [*zip(a, b)], least=1.0)


@pytest.mark.parametrize("name", ["psi", "trigamma"])
def test_reflection_to_negative_numbers(natively, name):
    """The two terms of digamma cancel at its zeros, so the error is measured against their size."""
    x = -np.abs(np.concatenate([MODERATE[::5], NEAR_ONE[NEAR_ONE != 1][:50] * 4]))
    assert_within(8, natively(lambda x: [named(name)(x)], x)[0], exactly(CASES[name][1], x), x, least=2.0)


def assert_same_at_edges(found, expected, tolerance):
    assert found.dtype == expected.dtype
    assert_allclose(found, expected, tolerance * np.finfo(found.dtype).eps)
    assert_array_equal(np.signbit(found[found == found]), np.signbit(expected[expected == expected]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", CASES)
def test_special_values_in_vectors_and_singly(natively, name, dtype):
    function = named(name)
    with np.errstate(all="ignore"):
        x = SPECIAL.astype(dtype)
        if name in ("gammaln", "erfcinv"):  # SciPy overflows on subnormal numbers
            x = x[(x == 0) | ~(np.abs(x) < 1e-300)]
        expected = function(x)
    if name in ("erfinv", "erfcinv"):  # and gives their zeros a sign by accident
        expected[expected == 0] = x[expected == 0] * (name == "erfinv")
    found, *singly = natively(lambda x: [function(x), *(function(x[i]) for i in range(len(x)))], x)
    assert_array_equal(found, singly, strict=True)
    assert_same_at_edges(found, expected, 4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", "power arctan2 hypot betaln logaddexp2 heaviside rel_entr huber".split())
def test_pairs_of_special_values(natively, name, dtype):
    values = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 2, -3, 0.5, -0.25, -2.5, 20, 20.5]
    values += [5e-324, 1e-310, -1e-310, 1e-30, 1e30, 1e300] * (name != "betaln")  # where SciPy's overflows or cancels
    with np.errstate(all="ignore"):
        a, b = (grid.ravel().astype(dtype) for grid in np.meshgrid(values, values))
        expected = named(name)(a, b)
    (found,) = natively(lambda a, b: [named(name)(a, b)], a, b)
    if name == "betaln":
        assert_allclose(found, expected, *[64 * np.finfo(dtype).eps] * 2, strict=True)
    else:
        assert_same_at_edges(found, expected, 4)


@pytest.mark.parametrize("name", ["entr", "gamma"])
def test_other_functions_follow_scipy(natively, name):
    x = np.concatenate([SPECIAL, MODERATE])
    assert_same_at_edges(natively(lambda x: [named(name)(x)], x)[0], named(name)(x), 8)


@pytest.mark.parametrize(
    "name, x, expected",
    [
        ("log10", [float(f"1e{n}") for n in range(-307, 309)], range(-307, 309)),
        ("log2", 2.0 ** np.arange(-1074, 1024), range(-1074, 1024)),
        ("exp2", range(-1074, 1024), 2.0 ** np.arange(-1074, 1024)),
        ("cbrt", np.arange(-3000, 3000) ** 3, range(-3000, 3000)),
        ("arctan", [1, np.inf], [np.pi / 4, np.pi / 2]),
        ("arccos", [-1, 0, 1], [np.pi, np.pi / 2, 0]),
        ("gammaln", [1, 2], [0, 0]),
        ("ndtr", [0], [0.5]),
        *((name, [0], [1]) for name in ("exp", "cos", "cosh", "erfc", "erfcx")),
    ],
)
def test_results_that_programs_rely_on_are_exact(natively, each_processor, name, x, expected):
    assert_array_equal(natively(lambda x: [named(name)(x)], np.array(x, float))[0], expected)


@pytest.mark.parametrize(
    "function, x", [(math.gamma, -1.0), (math.gamma, 200.0), (math.lgamma, 0.0), (math.acosh, 0.5)]
)
def test_math_raises_what_python_would(function, x):
    with pytest.raises((ValueError, OverflowError)) as expected:
        function(x)
    with pytest.raises(expected.type):
        pb.gradient(pb.differentiable(lambda x: function(x), engine="native"), x)


def likelihood(p):
    counts = np.arange(11.0)
    total = np.sum(special.gammaln(counts + p[0]) + special.betaln(p[1] * counts + 1, p[2]) + special.psi(counts + 2))
    total += np.sum(
        stats.norm.logcdf(p[0] * (counts - 8)) + stats.t.logpdf(counts, p[2]) + special.erfcx(p[1] * counts)
    )
    return total + special.ndtri(p[1]) * special.logit(p[1]) + math.lgamma(p[0]) * math.gamma(p[2])


@pytest.mark.parametrize("operator", [pb.gradient, pb.hessian])
def test_derivatives_of_a_likelihood_make_no_call_into_python(monkeypatch, fallbacks, operator):
    from pullback.native import running

    calls, compile_natively = [], running.compile_natively
    monkeypatch.setattr(running, "compile_natively", lambda program, _, *rest: compile_natively(program, calls, *rest))
    p = np.array([1.3, 0.7, 4.5])
    found, expected = (operator(pb.differentiable(likelihood, engine=e), p) for e in ("native", "closures"))
    assert_allclose(found, expected, rtol=1e-11)
    assert not calls and not fallbacks


def test_coefficients_are_those_that_the_script_fits():
    script = runpy.run_path(str(Path(__file__).with_name("make_coefficients.py")))
    assert script["module_text"]() == script["TARGET"].read_text()
