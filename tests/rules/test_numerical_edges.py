"""Statistics, interpolation, products and polynomials at ties, zeros and missing values."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

NAN = np.nan


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("mode", ["reverse", "forward"])
@pytest.mark.parametrize(
    "f, at, expected",
    [
        (lambda x: np.std(x), [2.0, 2.0, 2.0], 0),
        (lambda x: np.std(x), [0.1, 0.1, 0.1], 0),
        (lambda x: np.std(x), [1e-200, 3e-200], [-0.5, 0.5]),
        (lambda x: np.median(x), [2.0, 5.0, 2.0], [0.5, 0, 0.5]),
        (lambda x: np.quantile(x, 1), [5.0, 1.0, 5.0], [0.5, 0, 0.5]),
        (lambda x: np.median(x * [1, 1, np.inf]), [1.0, 2.0, 3.0], [0, 1, 0]),
        (lambda x: np.sum(np.clip(x, 0, 1)), [0.0, 0.5, 1.0, 2.0], [0.5, 1, 0.5, 0]),
        (lambda x: np.sum(np.cumprod(x)), [3.0, 0.0, 2.0, 0.0], [1, 9, 0, 0]),
        (lambda x: np.cumprod(x)[-1], [1e-200, 1e-200, 1e150], [1e-50, 1e-50, 0]),
        (lambda x: 1e9 * np.sum(np.sinc(x)), [0.0, 2e-9], [0, -2 * math.pi**2 / 3]),
        (lambda x: np.nansum(x * [2, NAN, -1]), [1.0, 2.0, 3.0], [2, 0, -1]),
        (lambda x: np.nanmean(x * [2, NAN, -1]), [1.0, 2.0, 3.0], [1, 0, -0.5]),
        (lambda x: np.nanstd(x * [1, NAN, 1]), [1.0, 2.0, 3.0], [-0.5, 0, 0.5]),
        (lambda x: np.nanmedian(x * [1, NAN, 1]), [1.0, 2.0, 3.0], [0.5, 0, 0.5]),
        (lambda x: np.nansum(np.nanmean(x * [[1, NAN], [3, NAN]], axis=0)), [1.0, 2.0], [2, 0]),
        (lambda x: np.nansum(np.nanvar(x * [[1, NAN], [3, NAN]], axis=0)), [1.0, 2.0], [2, 0]),
        (lambda x: np.nansum(np.nanmax(x * [[1, NAN], [3, NAN]], axis=0)), [1.0, 2.0], [3, 0]),
        (lambda x: np.nansum(np.nanquantile(x * [[1, NAN], [3, NAN]], 0.25, axis=0)), [1.0, 2.0], [1.5, 0]),
        (lambda x: np.sum(np.interp(x, [0, 1, 2], [0, 2, 6])), [-1.0, 0.0, 1.0, 2.0, 3.0], [0, 1, 3, 2, 0]),
        (lambda x: np.sum(np.interp(x, [0, 1, 1, 2], [0, 2, 5, 6])), [0.5, 1.5], [2, 1]),
        (lambda f: np.interp(0.25, [0, 1, 2], f * [1, 1, NAN]), [1.0, 2.0, 3.0], [0.75, 0.25, 0]),
        (lambda p: np.poly1d(p)(2.0), [0.0, 1.0, 1.0], [4, 2, 1]),
        (lambda c: (np.polynomial.Polynomial(c) + 1)(2.0), [1.0, 1.0, 0.0], [1, 2, 4]),
        (lambda p: np.roots(p)[0], [0.0, 2.0, -6.0], [-4.5, -1.5, -0.5]),
        (lambda x: np.corrcoef(x, [1, 2, 3])[0, 0], [1.0, 5.0, 2.0], 0),
    ],
)
def test_gradient_at_an_edge(f, at, expected, mode):
    found = pb.jacobian(f, np.array(at), mode=mode)
    assert_allclose(np.ravel(found), expected, rtol=1e-9, atol=1e-14 * np.max(np.abs(expected)) or 1e-14)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.median(x * [1, NAN, 1]),
        lambda x: np.median(x[:0]),
        lambda x: np.quantile(x * [1, NAN, 1], [0.1, 0.9]),
        lambda x: np.quantile(x, np.linspace(0, 1, 23)),
        lambda x: np.quantile(x * [1, np.inf, 1], 0.6, method="lower"),
        lambda x: np.nanmedian(x * NAN),
        lambda x: np.nanmin(x * NAN),
        lambda x: np.nanvar(x * [1, NAN, NAN], ddof=1),
        lambda x: np.var(x, ddof=4),
        lambda x: np.interp(x * [np.inf, NAN, -np.inf], [0, 1], [3, 4]),
        lambda x: np.interp([0, 0.5, 1, 1.5, 2], [0, 1, 2], x * [1, -np.inf, 1]),
        lambda x: np.interp([-1, 0, 1], [0], x[:1]),
        lambda x: np.gradient(x * [1, NAN, 1]),
        lambda x: np.linalg.cond(x[0] * np.ones((2, 2)), 1),
        lambda x: np.linalg.norm(x[:0]),
        lambda x: np.cumprod(x[:0]),
    ],
)
def test_special_values_come_out_as_in_numpy(f):
    x = np.array([0.3, 1.7, 0.9])
    assert_array_equal(pb.value_with_pullback(f, x)[0], f(x), strict=True)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.einsum("ij,jk", x, x),
        lambda x: np.einsum("ii", x),
        lambda x: np.einsum("ij->k", x),
        lambda x: np.tensordot(x, x, 1),
        lambda x: np.vecdot(x, x[:, :1]),
        lambda x: np.average(x, weights=[1, 2, 3]),
        lambda x: np.average(x[0], weights=[1, -1, 0]),
        lambda x: np.quantile(x, 1.5),
        lambda x: np.quantile(x, 0.5, method="best"),
        lambda x: np.linalg.norm(x[0], "fro"),
        lambda x: np.linalg.eigh(x),
        lambda x: np.convolve(x[0], x[1], "middle"),
        lambda x: np.fft.fft(x, 0),
        lambda x: np.gradient(x, [0, 1, 2], axis=0),
    ],
)
def test_a_bad_call_raises_what_numpy_raises(f):
    x = np.arange(6.0).reshape(2, 3)
    with pytest.raises((ValueError, TypeError, ZeroDivisionError)) as plain:
        f(x)
    with pytest.raises(plain.type):
        pb.value_with_pullback(f, x)


def test_a_polynomial_method_without_a_rule_is_named():
    with pytest.raises(pb.NotDifferentiableError, match="Polynomial.trim"):
        pb.gradient(lambda c: np.polynomial.Polynomial(c).trim()(1.0), np.ones(2))


def test_einsum_agrees_with_numpy_on_random_subscripts():
    rng = np.random.default_rng(0)
    extents = {"a": 2, "b": 3, "c": 1, "D": 2, "e": 4}
    for _ in range(300):
        inputs = ["".join(rng.choice([*extents], rng.integers(4))) for _ in range(rng.integers(1, 5))]
        stacks = [[(), (), (1,), (2,), (3, 1)][rng.integers(5)] for _ in inputs]
        arrays = [rng.normal(size=(*stack, *map(extents.get, labels))) for stack, labels in zip(stacks, inputs)]
        kept = "".join(
            label for label in rng.permutation([*extents]) if label in "".join(inputs) and rng.random() < 0.5
        )
        subscripts = ",".join(f"...{labels}" for labels in inputs) + (f"->{kept}..." if rng.random() < 0.7 else "")
        found, _ = pb.value_with_pullback(lambda arrays, text=subscripts: np.einsum(text, *arrays), arrays)
        assert_allclose(found, np.einsum(subscripts, *arrays), atol=1e-12, strict=True, err_msg=subscripts)


def test_einsum_orders_a_chain_that_would_not_fit_in_memory():
    x = np.full(100_000, 1e-5)
    assert_allclose(pb.gradient(lambda x: np.einsum("i,j,i,j->", x, x, x, x), x), 4 * (x @ x) * x)


def test_the_slope_of_i0_far_from_zero():
    special = pytest.importorskip("scipy.special")
    x = np.array([-600.0, 1e-200, 40.0])
    assert_allclose(pb.gradient(lambda x: np.sum(np.i0(x)), x), special.i1(x), rtol=1e-12)
