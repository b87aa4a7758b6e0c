"""The incomplete gamma and beta functions, their inverses, and the distribution functions made of them.

The derivative of a tail probability in a shape parameter is that probability times the mean, over the tail, of the
score (the derivative of the log density). The mean is found by quadrature over the tail that lies away from the mode,
where the density falls steadily; the other tail has the opposite derivative. The quadrature is itself
differentiable, which gives the higher orders.
"""

import numpy as np

from ..op import Array, Rule
from ..table import defines, elementwise
from .common import double
from .library import special
from .special_error import normal_log_density
from .special_gamma import digamma_step

# A double-exponential rule on the half line, for an integrand that decays over a distance near one.
_STEPS = np.arange(-36, 45) / 10
NODES = np.exp(_STEPS - np.exp(-_STEPS))
WEIGHTS = NODES * (1 + np.exp(-_STEPS)) / 10


def by_node(*values: Array) -> list[Array]:
    return [np.expand_dims(value, -1) for value in values]


def _mean(values: Array, log_density: Array) -> Array:
    weights = WEIGHTS * np.exp(log_density)
    return np.sum(weights * values, axis=-1) / np.sum(weights, axis=-1)


def _power_at_zero(base: Array, power: Array) -> Array:
    """`base ** power` where the base is zero, and 1 elsewhere. A logarithm there would lose the slopes."""
    return np.power(np.where(base == 0, base, 1), power)


def _vanishing(log: Array, factor: Array) -> Array:
    """exp(log) * factor, with no overflow where the factor is zero."""
    return np.exp(np.where((factor == 0) & (log > 80), 80, log)) * factor


def gamma_density(a: Array, x: Array) -> Array:
    is_infinite = np.isinf(x)
    x = np.where(is_infinite, 1, x)
    log = (a - 1) * np.log(np.where(x == 0, 1, x)) - x - special.gammaln(a)
    return np.where(is_infinite, 0, _vanishing(log, _power_at_zero(x, a - 1)))


def gamma_by_shape(a: Array, x: Array) -> Array:
    """The derivative of gammainc(a, x) in a."""
    at_end = (x == 0) | np.isinf(x)
    a, x = double(a), double(np.where(at_end, 1, x))
    is_lower = x < a + 1
    # Towards zero the density falls slowly if a is small; P(a, x) = P(a + 1, x) + density(a + 1, x) avoids that.
    shape = a + is_lower
    direction = np.where(is_lower, -1.0, 1.0)
    shapes, ends, reach = by_node(shape, x, direction / (direction * (x - shape) + np.sqrt(x + shape)))
    steps = reach * NODES  # in log(x)
    score = np.log(x) - special.psi(shape)
    mean_score = score + _mean(steps, shapes * steps - ends * np.expm1(steps))
    lower = special.gammainc(shape, x) * mean_score + gamma_density(shape, x) * score
    return np.where(at_end, 0, np.where(is_lower, lower, -special.gammaincc(shape, x) * mean_score))


def beta_density(a: Array, b: Array, x: Array) -> Array:
    log = (a - 1) * np.log(np.where(x == 0, 1, x)) + (b - 1) * np.log1p(np.where(x == 1, 0, -x))
    return _vanishing(log - special.betaln(a, b), _power_at_zero(x, a - 1) * _power_at_zero(1 - x, b - 1))


def _lower_beta_by_shapes(a: Array, b: Array, x: Array, rest: Array) -> tuple[Array, Array]:
    """The derivatives of betainc(a, b, x) in a and b, left of the mode. `rest` is 1 - x."""
    is_small: Array = x < 0.5  # only the smaller of x and rest has all its digits
    least: Array = np.where(is_small, x, rest)
    log_x = np.where(is_small, np.log(least), np.log1p(-least))
    log_rest = np.where(is_small, np.log1p(-least), np.log(least))
    shape = a + 1  # as for the gamma function, the recurrence in a makes the density fall fast
    decay = shape * rest - b * x + np.sqrt((shape + b) * x * rest)
    shapes, bs, xs, rests, reach = by_node(shape, b, x, rest, -1 / decay)
    steps = reach * NODES  # in logit(x)
    shrink = xs * np.expm1(steps)
    is_near = shrink > -0.5
    rise = -np.where(is_near, np.log1p(np.where(is_near, shrink, 0)), np.log(rests + xs * np.exp(steps)))
    log_density = shapes * (steps + rise) + bs * rise
    tail = np.where(is_small, special.betainc(shape, b, least), special.betaincc(b, shape, least))
    term = np.exp(a * log_x + b * log_rest - special.betaln(a, b)) / a
    by_a = tail * (log_x + digamma_step(shape, b) + _mean(steps + rise, log_density))
    by_b = tail * (log_rest + digamma_step(b, shape) + _mean(rise, log_density))
    return by_a + term * (log_x + digamma_step(shape, b - 1)), by_b + term * (log_rest + digamma_step(b, a))


def beta_by_shape(a: Array, b: Array, x: Array, which: int) -> Array:
    """The derivative of betainc(a, b, x) in a (`which` is 0) or in b (1)."""
    at_end = (x == 0) | (x == 1)
    a, b, x = double(a), double(b), double(np.where(at_end, 0.5, x))
    is_lower = x * (a + b + 2) < a + 1
    mirrored = [np.where(is_lower, mine, other) for mine, other in ((a, b), (b, a), (x, 1 - x), (1 - x, x))]
    slopes = _lower_beta_by_shapes(*mirrored)
    return np.where(at_end, 0, np.where(is_lower, slopes[which], -slopes[1 - which]))


def _define_tails(lower: np.ufunc, upper: np.ufunc, *slopes: Rule) -> None:
    elementwise(lower, *(lambda g, y, *args, slope=slope: g * slope(*args) for slope in slopes))
    elementwise(upper, *(lambda g, y, *args, slope=slope: -g * slope(*args) for slope in slopes))


def _define_inverse(inverse: np.ufunc, sign: int, *slopes: Rule) -> None:
    """The implicit function theorem. The last of `slopes` is the density."""

    def by_shape(slope: Rule) -> Rule:
        def rule(g: Array, y: Array, *args: Array) -> Array:
            *shapes, p = args
            at_end = (p == 0) | (p == 1)  # the ends of the support do not move
            y = np.where(at_end, 0.5, y)
            return np.where(at_end, 0, -g * (slope(*shapes, y) / slopes[-1](*shapes, y)))

        return rule

    elementwise(inverse, *map(by_shape, slopes[:-1]), lambda g, y, *args: sign * g / slopes[-1](*args[:-1], y))


def student_log_density(df: Array, t: Array) -> Array:
    is_normal = np.isinf(df)
    df = np.where(is_normal, 1, df)
    log = -0.5 * np.log(df) - special.betaln(0.5 * df, 0.5) - 0.5 * (df + 1) * np.log1p(t * t / df)
    return np.where(is_normal, normal_log_density(t), log)


def _student_density(df: Array, t: Array) -> Array:
    return np.exp(student_log_density(df, t))


def _student_by_df(df: Array, t: Array) -> Array:
    """The tail beyond |t| is betainc(df / 2, 1 / 2, x) / 2, where x = df / (df + t**2)."""
    is_infinite, is_central = np.isinf(t), np.abs(t) < 1e-6
    far = np.where(is_infinite | is_central, 1, t)
    x, rest = df / (df + far * far), far * far / (df + far * far)
    is_outer = x < 0.5
    shapes = np.where(is_outer, 0.5 * df, 0.5), np.where(is_outer, 0.5, 0.5 * df), np.where(is_outer, x, rest)
    by_shape = np.where(is_outer, beta_by_shape(*shapes, 0), -beta_by_shape(*shapes, 1))
    slope = -0.25 * np.sign(far) * by_shape - 0.5 * far / df * _student_density(df, far)
    central = np.where(is_central, t, 0) * _student_density(df, 0.0) * 0.5 * (digamma_step(0.5 * df, 0.5) - 1 / df)
    return np.where(is_infinite | is_central, central, slope)


def _count_above(k: Array) -> Array:
    return np.where(np.less(k, 0), np.nan, np.floor(k) + 1)


_GAMMA_SLOPES = gamma_by_shape, gamma_density
_BETA_SLOPES = lambda a, b, x: beta_by_shape(a, b, x, 0), lambda a, b, x: beta_by_shape(a, b, x, 1), beta_density
_define_tails(special.gammainc, special.gammaincc, *_GAMMA_SLOPES)
_define_tails(special.betainc, special.betaincc, *_BETA_SLOPES)
_define_inverse(special.gammaincinv, 1, *_GAMMA_SLOPES)
_define_inverse(special.gammainccinv, -1, *_GAMMA_SLOPES)
_define_inverse(special.betaincinv, 1, *_BETA_SLOPES)
_define_inverse(special.betainccinv, -1, *_BETA_SLOPES)
_define_inverse(special.stdtrit, 1, _student_by_df, _student_density)
elementwise(
    special.stdtr, lambda g, y, df, t: g * _student_by_df(df, t), lambda g, y, df, t: g * _student_density(df, t)
)

defines(special.chdtr)(lambda v, x: special.gammainc(np.divide(v, 2), np.divide(x, 2)))
defines(special.chdtrc)(lambda v, x: special.gammaincc(np.divide(v, 2), np.divide(x, 2)))
defines(special.gdtr)(lambda a, b, x: special.gammainc(b, np.multiply(a, x)))
defines(special.gdtrc)(lambda a, b, x: special.gammaincc(b, np.multiply(a, x)))
defines(special.pdtr)(lambda k, m: special.gammaincc(_count_above(k), m))
defines(special.pdtrc)(lambda k, m: special.gammainc(_count_above(k), m))
