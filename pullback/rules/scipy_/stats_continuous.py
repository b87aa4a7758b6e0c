"""The continuous distributions, by their names in scipy.stats."""

import math

import numpy as np
from scipy.special import betaln, exprel, gammaln, log_ndtr, ndtr, psi, xlog1py, xlogy

from . import stats_formulas as formulas
from .library import special
from .special_entropy import log1p_scaled
from .special_error import LOG_ROOT_TWO_PI, normal_log_density
from .special_incomplete import student_log_density
from .stats_formulas import LN2, PI
from .stats_tails import (
    BETA,
    EXPONENTIAL,
    GAMMA,
    LOGISTIC,
    NORMAL,
    UNIFORM,
    Family,
    from_both,
    from_logs,
    mapped,
    symmetric,
)

LINE, UNIT = (-np.inf, np.inf), (0, 1)
EULER = float(np.euler_gamma)
ROOT_HALF = math.sqrt(0.5)


GUMBEL = mapped(EXPONENTIAL.swapped(), lambda z: np.exp(-z), lambda u: -np.log(u))
GAMMA_FAMILY = Family(
    formulas.gamma_log_density,
    GAMMA,
    mean=lambda a: a,
    var=lambda a: a,
    entropy=lambda a: a + gammaln(a) + (1 - a) * psi(a),
)

CONTINUOUS: dict[str, Family] = {
    "norm": Family(normal_log_density, NORMAL, LINE, lambda: 0.0, lambda: 1.0, lambda: LOG_ROOT_TWO_PI + 0.5),
    "uniform": Family(lambda z: 0.0 * z, UNIFORM, UNIT, lambda: 0.5, lambda: 1 / 12, lambda: 0.0),
    "expon": Family(lambda z: -z, EXPONENTIAL, mean=lambda: 1.0, var=lambda: 1.0, entropy=lambda: 1.0),
    "gamma": GAMMA_FAMILY,
    "erlang": GAMMA_FAMILY,
    "chi2": Family(
        lambda z, df: formulas.gamma_log_density(z / 2, df / 2) - LN2,
        mapped(GAMMA, lambda z, df: z / 2, lambda u, df: 2 * u, lambda df: (df / 2,)),
        mean=lambda df: df,
        var=lambda df: 2 * df,
    ),
    "chi": Family(
        lambda z, df: xlogy(df - 1, z) - 0.5 * z * z + (1 - df / 2) * LN2 - gammaln(df / 2),
        formulas.square_root_of_gamma(lambda df: 0.5, lambda df: df / 2),
    ),
    "maxwell": Family(
        lambda z: 2 * np.log(z) + normal_log_density(z) + LN2, formulas.square_root_of_gamma(lambda: 0.5, lambda: 1.5)
    ),
    "nakagami": Family(
        lambda z, nu: LN2 + nu * np.log(nu) - gammaln(nu) + xlogy(2 * nu - 1, z) - nu * z * z,
        formulas.square_root_of_gamma(lambda nu: nu, lambda nu: nu),
    ),
    "invgamma": Family(
        lambda z, a: -(a + 1) * np.log(z) - 1 / z - gammaln(a),
        mapped(GAMMA.swapped(), lambda z, a: 1 / z, lambda u, a: 1 / u, lambda a: (a,)),
        mean=lambda a: formulas.moment(a > 1, 1, a - 1),
        var=lambda a: formulas.moment(a > 2, 1, (a - 1) ** 2 * (a - 2)),
        is_open=True,
    ),
    "beta": Family(
        lambda z, a, b: xlogy(a - 1, z) + xlog1py(b - 1, -z) - betaln(a, b),
        BETA,
        UNIT,
        lambda a, b: a / (a + b),
        lambda a, b: a * b / ((a + b) ** 2 * (a + b + 1)),
        lambda a, b: betaln(a, b) - (a - 1) * psi(a) - (b - 1) * psi(b) + (a + b - 2) * psi(a + b),
    ),
    "betaprime": Family(formulas.odds_log_density, formulas.odds_of_beta(), is_open=True),
    "f": Family(
        lambda z, m, n: formulas.odds_log_density(m / n * z, m / 2, n / 2) + np.log(m / n),
        mapped(
            formulas.odds_of_beta(), lambda z, m, n: m / n * z, lambda u, m, n: n / m * u, lambda m, n: (m / 2, n / 2)
        ),
    ),
    "t": Family(
        lambda z, df: student_log_density(df, z),
        symmetric(lambda z, df: special.stdtr(df, z), lambda q, df: special.stdtrit(df, q)),
        LINE,
        lambda df: np.where(df > 1, 0.0, np.inf),
        lambda df: formulas.moment(df > 2, 1, 1 - 2 / df, np.where(df > 1, np.inf, np.nan)),
    ),
    "cauchy": Family(
        lambda z: -2 * np.log(np.hypot(1, z)) - math.log(PI),
        symmetric(lambda z: np.arctan2(1, -z) / PI, formulas.cauchy_ppf),
        LINE,
    ),
    "halfcauchy": Family(
        lambda z: math.log(2 / PI) - np.log1p(z * z),
        from_both(
            lambda z: 2 / PI * np.arctan(z),
            lambda z: 2 / PI * np.arctan2(1, z),
            lambda q: np.tan(PI / 2 * q),
            lambda q: 1 / np.tan(PI / 2 * q),
        ),
    ),
    "halfnorm": Family(
        lambda z: normal_log_density(z) + LN2,
        from_both(
            lambda z: special.erf(ROOT_HALF * z),
            lambda z: 2 * ndtr(-z),
            lambda q: special.erfinv(q) / ROOT_HALF,
            lambda q: -special.ndtri(q / 2),
        ),
        mean=lambda: math.sqrt(2 / PI),
        var=lambda: 1 - 2 / PI,
    ),
    "lognorm": Family(
        lambda z, s: normal_log_density(np.log(z) / s) - np.log(s * z),
        mapped(NORMAL, lambda z, s: np.log(z) / s, lambda u, s: np.exp(s * u)),
        mean=lambda s: np.exp(s * s / 2),
        var=lambda s: np.exp(s * s) * np.expm1(s * s),
        entropy=lambda s: np.log(s) + LOG_ROOT_TWO_PI + 0.5,
        is_open=True,
    ),
    "truncnorm": Family(
        lambda z, a, b: normal_log_density(z) - formulas.normal_log_mass(a, b),
        from_logs(
            lambda z, a, b: formulas.normal_log_mass(a, z) - formulas.normal_log_mass(a, b),
            lambda z, a, b: formulas.normal_log_mass(z, b) - formulas.normal_log_mass(a, b),
            formulas.truncated_ppf,
            lambda q, a, b: -formulas.truncated_ppf(q, -b, -a),
        ),
        lambda a, b: (a, b),
        formulas.truncated_mean,
        valid=lambda a, b: a < b,
    ),
    "skewnorm": Family(
        lambda z, a: normal_log_density(z) + log_ndtr(a * z) + LN2,
        from_both(formulas.skewed_cdf, lambda z, a: formulas.skewed_cdf(-z, -a)),
        LINE,
        valid=np.isfinite,
    ),
    "invgauss": Family(
        lambda z, mu: -LOG_ROOT_TWO_PI - 1.5 * np.log(z) - (z / mu - 1) ** 2 / (2 * z),
        formulas.wald_tails(),
        mean=lambda mu: mu,
        var=lambda mu: mu**3,
        is_open=True,
    ),
    "laplace": Family(
        lambda z: -np.abs(z) - LN2,
        symmetric(lambda z: np.exp(formulas.laplace_logcdf(z)), formulas.laplace_ppf, formulas.laplace_logcdf),
        LINE,
        lambda: 0.0,
        lambda: 2.0,
        lambda: 1 + LN2,
    ),
    "logistic": Family(
        lambda z: special.log_expit(z) + special.log_expit(-z),
        LOGISTIC,
        LINE,
        lambda: 0.0,
        lambda: PI**2 / 3,
        lambda: 2.0,
    ),
    "fisk": Family(
        lambda z, c: np.log(c) + xlogy(c - 1, z) - 2 * np.log1p(np.power(z, c)),
        mapped(LOGISTIC, lambda z, c: c * np.log(z), lambda u, c: np.exp(u / c)),
    ),
    "gumbel_r": Family(lambda z: -z - np.exp(-z), GUMBEL, LINE, lambda: EULER, lambda: PI**2 / 6, lambda: EULER + 1),
    "gumbel_l": Family(
        lambda z: z - np.exp(z), mapped(EXPONENTIAL, np.exp, np.log), LINE, lambda: -EULER, lambda: PI**2 / 6
    ),
    "genextreme": Family(
        formulas.extreme_log_density,
        mapped(GUMBEL, lambda z, c: log1p_scaled(z, -c), lambda u, c: u * exprel(-c * u)),
        formulas.extreme_support,
        valid=np.isfinite,
        is_open=True,
        limit=lambda z, c: ((c == 1) & (z == 1), z - 1),
    ),
    "genpareto": Family(
        lambda z, c: -(c + 1) * log1p_scaled(z, c),
        mapped(EXPONENTIAL, log1p_scaled, lambda u, c: u * exprel(c * u)),
        lambda c: (0, formulas.extreme_support(-c)[1]),
        valid=np.isfinite,
        limit=lambda z, c: ((c == -1) & (z == 1), 0),
    ),
    "weibull_min": Family(
        lambda z, c: np.log(c) + xlogy(c - 1, z) - np.power(z, c),
        mapped(EXPONENTIAL, np.power, lambda u, c: np.power(u, 1 / c)),
        mean=lambda c: special.gamma(1 + 1 / c),
        var=lambda c: special.gamma(1 + 2 / c) - special.gamma(1 + 1 / c) ** 2,
    ),
    "invweibull": Family(
        lambda z, c: np.log(c) - (c + 1) * np.log(z) - np.power(z, -c),
        mapped(EXPONENTIAL.swapped(), lambda z, c: np.power(z, -c), lambda u, c: np.power(u, -1 / c)),
        is_open=True,
    ),
    "rayleigh": Family(
        lambda z: np.log(z) - 0.5 * z * z,
        mapped(EXPONENTIAL, lambda z: 0.5 * z * z, lambda u: np.sqrt(2 * u)),
        mean=lambda: math.sqrt(PI / 2),
        var=lambda: 2 - PI / 2,
        is_open=True,
    ),
    "pareto": Family(
        lambda z, b: np.log(b) - (b + 1) * np.log(z),
        mapped(EXPONENTIAL, lambda z, b: b * np.log(z), lambda u, b: np.exp(u / b)),
        (1, np.inf),
        lambda b: formulas.moment(b > 1, b, b - 1),
    ),
    "lomax": Family(
        lambda z, c: np.log(c) - (c + 1) * np.log1p(z),
        mapped(EXPONENTIAL, lambda z, c: c * np.log1p(z), lambda u, c: np.expm1(u / c)),
    ),
    "gompertz": Family(
        lambda z, c: np.log(c) + z - c * np.expm1(z),
        mapped(EXPONENTIAL, lambda z, c: c * np.expm1(z), lambda u, c: np.log1p(u / c)),
    ),
    "powerlaw": Family(
        lambda z, a: np.log(a) + xlogy(a - 1, z),
        mapped(EXPONENTIAL.swapped(), lambda z, a: -a * np.log(z), lambda u, a: np.exp(-u / a)),
        UNIT,
    ),
    "loguniform": Family(
        lambda z, a, b: -np.log(z) - np.log(np.log(b / a)),
        mapped(UNIFORM, lambda z, a, b: np.log(z / a) / np.log(b / a), lambda u, a, b: a * np.power(b / a, u)),
        lambda a, b: (a, b),
        valid=lambda a, b: (a > 0) & (b > a),
    ),
    "triang": Family(
        lambda z, c: np.log(2 * formulas.triangle(z, c, z, 1 - z)[1]),
        from_both(
            lambda z, c: formulas.triangle_tail(z, c, False),
            lambda z, c: formulas.triangle_tail(z, c, True),
            lambda q, c: np.where(q < c, np.sqrt(c * q), 1 - np.sqrt((1 - c) * (1 - q))),
        ),
        UNIT,
        lambda c: (c + 1) / 3,
        valid=lambda c: (c >= 0) & (c <= 1),
    ),
    "gennorm": Family(lambda z, beta: np.log(beta / 2) - gammaln(1 / beta) - np.power(np.abs(z), beta), None, LINE),
    "rice": Family(
        lambda z, b: np.log(z) - 0.5 * (z - b) ** 2 + np.log(special.i0e(z * b)), None, valid=lambda b: b >= 0
    ),
    "vonmises": Family(
        lambda z, kappa: kappa * special.cosm1(z) - np.log(2 * PI * special.i0e(kappa)),
        None,
        LINE,
        valid=lambda kappa: kappa >= 0,
    ),
}
