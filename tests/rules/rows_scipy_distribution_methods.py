"""The ways to reach a distribution's method: unfrozen, frozen on plain parameters, and frozen on traced ones."""

from sample_calls import normal, positive, positive_definite, row
from scipy import special, stats

NORMAL, POISSON = stats.norm(0.3, 1.2), stats.poisson(2.0)
GAUSSIAN, STUDENT = stats.multivariate_normal([0, 1], 2), stats.multivariate_t([0, 1], 2, df=4)
DIRICHLET, MULTINOMIAL = stats.dirichlet([1.5, 2.0, 0.7]), stats.multinomial(3, [0.4, 0.6])
WISHARTS = (stats.wishart, stats.invwishart)
FROZEN_WISHARTS = [family(3.5, positive_definite(2)) for family in WISHARTS]

ROWS = [
    row(
        lambda x: [f(x) for f in (NORMAL.pdf, NORMAL.sf, NORMAL.logcdf, NORMAL.logsf, NORMAL.isf, NORMAL.interval)], 0.3
    ),
    row(lambda x: x * POISSON.pmf(2 + 0 * x) + POISSON.logpmf(1 + 0 * x), normal()),
    row(lambda m: stats.norm.freeze(m).cdf(0.1) + stats.poisson.freeze(m).pmf(1), positive()),
    row(lambda m: stats.poisson.std(m) * stats.poisson.support(m, loc=1)[0], positive()),
    row(lambda x: (GAUSSIAN.pdf(x), STUDENT.logpdf(x), stats.multivariate_t.pdf(x, [0, 1], df=3)), normal(2)),
    row(lambda m: stats.multivariate_t(m, df=3).pdf([0, 1]), normal(2)),
    row(lambda a: (stats.dirichlet.entropy(a), stats.dirichlet.pdf([0.2, 0.3, 0.5], a)), positive(3)),
    row(lambda x: DIRICHLET.logpdf(special.softmax(x)), normal(3)),
    row(lambda p: stats.multinomial.pmf([1, 2], 3, [p, 1 - p]) + stats.multinomial(3, [p, 1 - p]).pmf([3, 0]), 0.3),
    row(lambda x: x[0] * MULTINOMIAL.pmf([1, 2] + 0 * x) + MULTINOMIAL.logpmf([1, 2] + 0 * x), normal(2)),
    row(
        lambda a: [(w.pdf(a @ a.T, 3.5, a.T @ a), w.logpdf(a @ a.T, 3, a.T @ a)) for w in WISHARTS],
        positive_definite(2),
    ),
    row(lambda a: [(w.pdf(a @ a.T), w.logpdf(a @ a.T)) for w in FROZEN_WISHARTS], positive_definite(2)),
    row(lambda a: stats.wishart(3.5, a @ a.T).logpdf(a.T @ a), positive_definite(2)),
]
