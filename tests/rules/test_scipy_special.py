"""scipy.special where finite differences cannot follow: tails, large arguments and edges, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special

import pullback as pb


def exact_slope(function, x):
    with mp.workdps(60):
        return float(mp.diff(function, mp.mpf(x), h=mp.mpf(10) ** -20 * (abs(x) or 1)))


@pytest.mark.parametrize(
    "function, exact, x",
    [
        (special.log_ndtr, lambda x: mp.log(mp.ncdf(x)), -1e4),
        (special.log_ndtr, lambda x: mp.log1p(-mp.ncdf(-x)), 30.0),
        (special.erfcx, lambda x: mp.exp(x * x) * mp.erfc(x), 20.5),
        (special.erfcx, lambda x: mp.exp(x * x) * mp.erfc(x), 1e7),
        (special.expit, lambda x: -1 / (1 + mp.exp(x)), 200.0),
        (special.log_expit, lambda x: -mp.log1p(mp.exp(-x)), -800.0),
        (special.i0e, lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), -1e7),
        (special.i0e, lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), 51.0),
        (special.k1e, lambda x: mp.besselk(1, x) * mp.exp(x), 1e7),
        (special.exprel, lambda x: mp.expm1(x) / x, 1e-9),
        (special.ellipk, mp.ellipk, 1e-12),
        (lambda a: special.betaln(a, 0.5), lambda a: mp.log(mp.beta(a, 0.5)), 1e9),
        (lambda a: special.betaln(a, 3.0), lambda a: mp.log(mp.beta(a, 3)), 101.0),
    ],
)
def test_slope_keeps_its_digits(function, exact, x):
    assert pb.gradient(function, x) == pytest.approx(exact_slope(exact, x), rel=1e-11, abs=0)


@pytest.mark.parametrize("a", [1e-4, 0.3, 1.0, 7.5, 300.0])
@pytest.mark.parametrize("x", [1e-8, 0.2, 1.2, 9.0, 290.0, 500.0])
def test_incomplete_gamma_by_its_shape(a, x):
    tail = lambda a: mp.gammainc(a, 0, x, regularized=True) if x < a else -mp.gammainc(a, x, regularized=True)
    assert pb.gradient(special.gammainc, a, x)[0] == pytest.approx(exact_slope(tail, a), rel=1e-10, abs=1e-300)


@pytest.mark.parametrize("a, b", [(0.01, 0.02), (0.5, 200.0), (2.0, 3.0), (150.0, 0.5), (80.0, 120.0)])
@pytest.mark.parametrize("x", [1e-9, 0.01, 0.41, 0.9, 0.9999])
def test_incomplete_beta_by_its_shapes(a, b, x):
    def tail(p, q):
        is_lower = x < a / (a + b)
        return mp.betainc(p, q, 0, x, True) if is_lower else -mp.betainc(q, p, 0, 1 - mp.mpf(x), True)

    expected = exact_slope(lambda p: tail(p, b), a), exact_slope(lambda q: tail(a, q), b)
    assert pb.gradient(special.betainc, a, b, x)[:2] == pytest.approx(expected, rel=1e-10, abs=1e-300)


@pytest.mark.parametrize("v", [-1.3, 0.01, 2.5, 20.0])
@pytest.mark.parametrize("x", [1e-6, 0.7, 30.0, 600.0])
def test_bessel_k_by_its_order(v, x):
    assert pb.gradient(special.kv, v, x)[0] == pytest.approx(
        exact_slope(lambda v: mp.besselk(v, x), v), rel=1e-10, abs=0
    )


def test_shapes_do_not_move_the_ends_of_a_distribution():
    assert pb.gradient(lambda a: special.gammainc(a, np.array([0.0, np.inf])).sum(), 0.5) == 0
    assert pb.gradient(lambda a: special.betainc(a, 0.5, np.array([0.0, 1.0])).sum(), 0.5) == 0


def test_zero_times_log_zero_is_constant():
    counts = np.array([0.0, 2.0])
    np.testing.assert_array_equal(pb.gradient(lambda p: special.xlogy(counts, p).sum(), np.array([0.0, 0.5])), [0, 4])


def test_logsumexp_of_impossible_events_spoils_nothing():
    def forward(x):
        log_transition = np.array([[0.0, -np.inf], [0.0, -np.inf]])
        return special.logsumexp(special.logsumexp(x[:, None] + log_transition, axis=0))

    np.testing.assert_allclose(pb.gradient(forward, np.array([1000.0, 1000.0])), [0.5, 0.5])


def test_an_unknown_partial_is_refused_only_when_asked_for():
    assert pb.gradient(special.jv, 0.0, 1.0, wrt=1) == pytest.approx(-special.j1(1.0))
    with pytest.raises(pb.NotDifferentiableError, match="jv cannot be differentiated with respect to its argument v"):
        pb.gradient(special.jv, 0.0, 1.0)
