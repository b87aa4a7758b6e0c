import numpy as np
from sample_calls import normal, positive, positive_definite, row, uniform
from scipy import special, stats

SHAPES = {
    **dict.fromkeys("norm uniform expon maxwell cauchy halfcauchy halfnorm laplace logistic".split(), ()),
    **dict.fromkeys("gumbel_r gumbel_l rayleigh".split(), ()),
    **dict.fromkeys("gamma chi2 chi nakagami invgamma t fisk weibull_min invweibull pareto lomax".split(), (2.6,)),
    **dict.fromkeys("lognorm gompertz powerlaw triang genextreme genpareto".split(), (0.4,)),
    **dict.fromkeys("beta betaprime f loguniform truncnorm".split(), (1.3, 3.4)),
    "skewnorm": (3.0,),
    "invgauss": (0.7,),
}
WITHOUT_QUANTILES = {"skewnorm", "invgauss", "triang"}
COUNTS = np.array([0, 1, 3, 4])


def continuous(name):
    dist = getattr(stats, name)
    inside = dist.ppf([0.02, 0.3, 0.95], *SHAPES[name], 0.2, 1.5)
    parameters = (*SHAPES[name], 0.2, 1.5)
    yield row(lambda x, *p: dist.logpdf(x, *p) + dist.pdf(x, *p), inside, *parameters)
    yield row(
        lambda x, *p: [dist.cdf(x, *p), dist.sf(x, *p), dist.logcdf(x, *p), dist.logsf(x, *p)], inside, *parameters
    )
    if name not in WITHOUT_QUANTILES:
        yield row(lambda q, *p: [dist.ppf(q, *p), dist.isf(q, *p)], np.array([0.1, 0.7]), *parameters)


def counting(dist, *parameters):
    k = COUNTS + dist.support(*parameters, 0)[0]
    yield row(lambda *p: dist.logpmf(k, *p) + dist.pmf(k, *p), *parameters)
    yield row(lambda *p: [dist.cdf(k, *p), dist.sf(k + 0.5, *p), dist.logcdf(k, *p), dist.logsf(k, *p)], *parameters)
    yield row(lambda *p: [dist.mean(*p), dist.var(*p)], *parameters)


def summaries(names, methods):
    return [summary(getattr(stats, name), SHAPES[name], methods.split()) for name in names.split()]


def summary(dist, shapes, methods):
    return row(lambda *p: [getattr(dist, method)(*p) for method in methods], *shapes, 0.2, 1.5)


PLAIN_KDE = stats.gaussian_kde([0.3, -1.0, 0.9])
PLAIN_POISSON = stats.poisson(2.0)
PLAIN_GAMMA = stats.gamma(2.0, scale=0.7)
PLAIN_NORMAL = stats.multivariate_normal(normal(2), positive_definite(2))
PLAIN_STUDENT = stats.multivariate_t(normal(2), positive_definite(2), df=4)
PLAIN_DIRICHLET = stats.dirichlet([1.5, 2.0, 0.7])

ROWS = [
    *(each for name in SHAPES for each in continuous(name)),
    *counting(stats.poisson, 2.3),
    *counting(stats.binom, 6, 0.3),
    *counting(stats.nbinom, 2.5, 0.4),
    *counting(stats.geom, 0.3),
    *summaries("norm uniform expon gamma beta lognorm laplace logistic gumbel_r", "mean var entropy"),
    *summaries("chi2 invgamma t halfnorm invgauss gumbel_l weibull_min rayleigh", "mean std"),
    *summaries("truncnorm pareto triang", "mean median"),
    *summaries("uniform beta", "support"),
    row(lambda p: stats.bernoulli.logpmf([0, 1], p) + stats.bernoulli.cdf([0, 1], p) + stats.bernoulli.var(p), 0.3),
    row(lambda a, b: stats.betabinom.logpmf(COUNTS, 5, a, b) + stats.betabinom.mean(5, a, b), 1.2, 2.5),
    row(lambda p: stats.logser.logpmf(COUNTS + 1, p), 0.4),
    row(lambda x, b: stats.gennorm.logpdf(x, b) + stats.rice.logpdf(x, b) + stats.vonmises.pdf(x, b), positive(3), 1.4),
    row(lambda x: stats.erlang.logpdf(x, 3) + stats.t.logpdf(x, np.inf), positive(3)),
    row(lambda x, c: stats.genextreme.logpdf(x, c) + stats.genpareto.logsf(x, c), positive(3), 0.0),
    row(lambda x, a: stats.truncnorm.logpdf(x, a, np.inf) + stats.truncnorm.cdf(x, -np.inf, a + 3), positive(3), 0.2),
    row(lambda x, df: stats.t.cdf(x, df), np.array([0.0, 1e-7, -30.0]), 3.5),
    row(lambda x, s: stats.expon.pdf(x, scale=s) + stats.beta.cdf(x, s, 2) + stats.lognorm.sf(x, s), normal(6), 1.3),
    row(lambda x, m, s: stats.norm.logpdf(x=x, loc=m, scale=s), normal(3, 1), normal(2), positive()),
    row(lambda mu: stats.poisson.pmf(k=[-1, 0, 2.5, 3], mu=mu, loc=1), positive()),
    row(lambda m, s: stats.norm.interval(0.9, m, s), normal(), positive()),
    row(lambda m, s: stats.norm.rvs(m, s, size=3, random_state=0), normal(), positive()),
    row(lambda s: stats.t(4, scale=s).rvs(random_state=1), positive(3)),
    row(lambda x: PLAIN_GAMMA.logpdf(x) + PLAIN_GAMMA.cdf(x) + PLAIN_GAMMA.ppf(x / 3), positive(3)),
    row(lambda a, s: stats.gamma(a, scale=s).logpdf([0.5, 2.0]) + stats.poisson(a).pmf(2), positive(), positive()),
    row(lambda x, m, c: stats.multivariate_normal.logpdf(x, m, c), normal(4, 2), normal(2), positive_definite(2)),
    row(lambda x, c: stats.multivariate_normal.pdf(x, [0, 1], c, allow_singular=True), normal(2), positive(2)),
    row(lambda x, m, c: stats.multivariate_normal(mean=m, cov=c).logpdf(x), normal(3), normal(), positive()),
    row(lambda c: stats.multivariate_normal.entropy(cov=c), positive_definite(2)),
    row(lambda x: PLAIN_NORMAL.logpdf(x) + PLAIN_STUDENT.pdf(x), normal(2, 3, 2)),
    row(lambda x, s, df: stats.multivariate_t.logpdf(x, [0, 1], s, df), normal(3, 2), positive_definite(2), 3.5),
    row(lambda x, a: stats.dirichlet.logpdf(special.softmax(x, axis=0), a), normal(3, 2), positive(3)),
    row(lambda x: PLAIN_DIRICHLET.pdf(x), uniform(0.1, 0.4, 2)),
    row(lambda a: stats.dirichlet.mean(a) + stats.dirichlet.var(a) + stats.dirichlet(a).entropy(), positive(3)),
    row(lambda x: stats.multinomial.logpmf([[1, 0, 3], [2, 1, 1]], 4, special.softmax(x)), normal(3)),
    row(lambda x, df, s: stats.wishart.logpdf(x, df, s), positive_definite(2), 3.5, positive_definite(2)),
    row(lambda x, df, s: stats.invwishart(df, s).logpdf(x), positive_definite(2), 3.5, positive_definite(2)),
    row(lambda x: stats.skew(x) + stats.skew(x, bias=False) + stats.moment(x, 3) + stats.sem(x), normal(5, 2)),
    row(lambda x: stats.kurtosis(x, None) + stats.kurtosis(x, 1, fisher=False, bias=False), normal(2, 5)),
    row(lambda x: stats.zscore(x, ddof=1) * stats.rankdata(x), normal(4)),
    row(lambda x, w: stats.gmean(x, weights=w) + stats.hmean(x), positive(4), positive(4)),
    row(lambda p, q: stats.entropy(p, base=2) + stats.entropy(p, q), positive(3, 2), positive(3, 1)),
    row(lambda x, power: stats.boxcox(x, power), positive(3), 0.4),
    row(lambda x, y: (*stats.pearsonr(x, y), *stats.linregress(x, y)), normal(5), normal(5)),
    row(lambda mu: stats.poisson.pmf(COUNTS, mu * np.array([[0], [1]])) + stats.poisson.cdf(2, 0 * mu), 1.5),
    row(lambda m, s: stats.norm.pdf([-np.inf, 0, np.inf], m, s), normal(), positive()),
    row(lambda data, x: stats.gaussian_kde(data)(x) + PLAIN_KDE.logpdf(x), normal(4), normal(2)),
    row(lambda data, h, w: stats.gaussian_kde(data, h, w).pdf([0.0, 1.0]), normal(2, 4), 0.7, positive(4)),
    row(lambda data: stats.gaussian_kde(data, "silverman").evaluate(data), normal(2, 4)),
    row(lambda x: PLAIN_KDE(x) + PLAIN_KDE.pdf(x) + PLAIN_KDE.evaluate(x), normal(2)),
    row(lambda x: [getattr(PLAIN_GAMMA, name)(x) for name in ("pdf", "sf", "logcdf", "logsf", "isf", "interval")], 0.4),
    row(
        lambda k, mu: PLAIN_POISSON.pmf(np.rint(k)) * PLAIN_POISSON.logpmf(np.rint(k)) * stats.poisson.freeze(mu).std(),
        2.0,
        1.5,
    ),
    row(lambda m, s: stats.truncnorm(-m / s, (np.inf - m) / s, m, s).logpdf([0.5, 1.0]), normal(), positive()),
    row(lambda x: stats.t.cdf(x, np.inf), normal(2)),
    row(lambda x: (stats.variation(x, ddof=1), stats.trim_mean(x, 0.2), stats.trim_mean(x, 0.1, None)), positive(6, 2)),
    row(lambda x: (stats.iqr(x), stats.iqr(x, 0, (10, 80), "normal")), normal(6, 2)),
    row(lambda x: (stats.median_abs_deviation(x), stats.median_abs_deviation(x, None, scale="normal")), normal(5, 2)),
    row(lambda x, y: (*stats.ttest_1samp(x, 0.2, alternative="less"), *stats.ttest_rel(x, y)), normal(5), normal(5)),
    row(lambda x, y: (*stats.ttest_ind(x, y, axis=1, alternative="greater"),), normal(2, 4), normal(2, 3)),
    row(lambda x, y: stats.ttest_ind(x, y, equal_var=False).statistic, normal(4), normal(3)),
    row(lambda x, y: x * stats.spearmanr(x, y).statistic + y * stats.kendalltau(x, y)[0], normal(5), normal(5)),
    row(lambda x, w: stats.gmean(x, weights=w) + stats.hmean(x, 1, weights=w), positive(3, 3), positive(3)),
    row(lambda x: (stats.moment(x, [2, 3]), stats.sem(x, axis=(0, 1))), normal(3, 2)),
    row(lambda x, y: stats.ttest_ind(x, y).statistic, normal(4), normal(1)),
    row(
        lambda x, s: [stats.multivariate_t(x, s, df).logpdf([0, 1]) for df in (np.inf, None)],
        normal(2),
        positive_definite(2),
    ),
]
