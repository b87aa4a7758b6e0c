"""Distributions outside their support, at its ends and far in their tails."""

import numpy as np
import pytest
from scipy import special, stats

import pullback as pb
from pullback.rules.scipy_.stats_continuous import CONTINUOUS
from pullback.rules.scipy_.stats_discrete import DISCRETE

POINTS = np.array([-np.inf, -9.0, -1.0, 0.0, 1e-6, 0.3, 1.0, 2.0, 5.0, 14.0, np.inf, np.nan])
SPECIAL_SHAPES = {"binom": (5, 0.3), "betabinom": (5, 1.5, 2.0), "nbinom": (2.5, 0.3), "erlang": (3,)}
SPECIAL_SHAPES |= dict.fromkeys(["bernoulli", "geom", "logser", "triang", "genextreme"], (0.3,))


def cases():
    for name, family in (CONTINUOUS | DISCRETE).items():
        densities = ["logpmf", "pmf"] if name in DISCRETE else ["logpdf", "pdf"]
        yield from ((name, method) for method in densities + ["cdf", "sf", "logcdf", "logsf"] * bool(family.tails))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name, method", [*cases()])
def test_values_are_scipys_everywhere_and_slopes_are_not_nan(name, method):
    dist = getattr(stats, name)
    shapes = SPECIAL_SHAPES.get(name, (1.5, 2.5)[: dist.numargs])
    points = POINTS if method.endswith(("cdf", "sf")) else POINTS[~np.isinf(POINTS)]
    function = lambda loc, *shapes: getattr(dist, method)(points, *shapes, loc)
    expected = function(0.0, *shapes)
    value, pull = pb.value_with_pullback(function, 0.0, *shapes)
    is_settled = ~(
        (expected == -np.inf) & np.isfinite(value) & (value < -700)
    )  # SciPy takes the logarithm of what has underflowed
    np.testing.assert_allclose(value[is_settled], expected[is_settled], rtol=1e-8, atol=1e-15)
    assert not np.isnan([slope for slope in np.atleast_1d(pull(1.0 * np.isfinite(value))) if slope is not None]).any()


@pytest.mark.parametrize("dist, shape, slope", [(stats.genextreme, 1.0, 1), (stats.genpareto, -1.0, 0)])
def test_a_density_that_is_finite_at_its_upper_end_for_one_shape(dist, shape, slope):
    assert pb.value_with_gradient(lambda x: dist.pdf(x, shape), 1.0) == (dist.pdf(1.0, shape), slope)


def test_a_density_that_vanishes_at_zero_has_no_slope_there():
    response = lambda a, scale, t: stats.gamma.pdf(t, a, scale=scale).sum()
    t = np.linspace(0, 4, 5)
    assert pb.gradient(response, 6.0, 0.9, t, wrt=(0, 1)) == pytest.approx(pb.gradient(response, 6.0, 0.9, t[1:])[:2])


def test_a_mixture_ignores_the_component_that_cannot_have_made_a_point():
    mixture = lambda s: np.logaddexp(stats.lognorm.logpdf(-1.0, s), stats.norm.logpdf(-1.0, scale=s))
    assert pb.gradient(mixture, 2.0) == pytest.approx(-1 / 2 + 1 / 8)


@pytest.mark.parametrize(
    "function, x, expected",
    [
        (stats.norm.logsf, 1e4, -1e4 - 1e-4),
        (stats.norm(1.0, 2.0).logcdf, -19999.0, (1e4 + 1e-4) / 2),
        (stats.logistic.logcdf, -900.0, 1.0),
        (stats.laplace.cdf, 0.0, 0.5),
        (stats.gumbel_r.logsf, 100.0, -1.0),
        (stats.cauchy.logsf, 1e30, -1e-30),
        (stats.weibull_min(2.0).logsf, 100.0, -200.0),
        (stats.gamma(2.0).logsf, 500.0, -500 / 501),
        (stats.poisson(3.0).logpmf, 2.0, 0.0),
    ],
)
def test_slopes_in_the_tails(function, x, expected):
    assert pb.gradient(lambda x: function(x), x) == pytest.approx(expected, rel=1e-11, abs=0)


def test_a_mass_has_its_slope_where_it_is_zero():
    np.testing.assert_allclose(
        pb.jacobian(lambda p: stats.binom.pmf([0, 1, 2, 1000], 2000, p), 0.0), [-2000, 2000, 0, 0]
    )
    np.testing.assert_allclose(pb.jacobian(lambda mu: stats.poisson.pmf([0, 1, 2], mu), 0.0), [-1, 1, 0])


def test_invalid_parameters_give_nan():
    assert np.isnan(pb.value_with_gradient(lambda s: stats.norm.logpdf(1.0, scale=s), -1.0)).all()


class Tilted(type(stats.norm)):
    def _logpdf(self, x):
        return -(x**4)


TILTED = Tilted(name="tilted")


@pytest.mark.parametrize(
    "function, name",
    [
        (lambda x: stats.levy.pdf(x), "levy"),
        (lambda x: stats.rice.cdf(x, 1.0), "rice.cdf"),
        (lambda x: stats.norm(x).expect(), "norm.expect"),
        (lambda x: stats.gamma.rvs(x), "shape parameter"),
        (lambda x: TILTED.logpdf(x), "tilted"),
        (lambda x: stats.vonmises_line.pdf(x, 1.0), "vonmises_line"),  # the class of vonmises, on another support
        (lambda x: stats.gaussian_kde([0.0, x]).integrate_box_1d(0, 1), "integrate_box_1d"),
    ],
)
def test_what_has_no_rule_is_named(function, name):
    with pytest.raises(pb.NotDifferentiableError, match=name):
        pb.gradient(function, 1.0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "function",
    [
        lambda x: stats.trim_mean([x, 2.0, 3.0, 4.0, np.nan], 0.2),
        lambda x: stats.hmean([x, -2.0]),
        lambda x: special.pdtr(-0.5, x),
        lambda x: special.polygamma(-1, x),
    ],
)
def test_nan_where_scipy_gives_nan(function):
    assert np.isnan(function(1.0)) and np.isnan(pb.value_with_pullback(function, 1.0)[0])
