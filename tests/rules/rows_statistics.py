import numpy as np
from sample_calls import complex_normal, normal, positive, row

MASK = np.array([[True, False, True, True], [True, True, False, True], [False, True, True, True]])
METHODS = (
    "inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull linear "
    "median_unbiased normal_unbiased lower higher midpoint nearest"
).split()
HOLES = np.where(MASK, 0.0, np.nan)


def single(*shape):
    return normal(*shape).astype(np.float32)


ROWS = [
    row(lambda x: np.var(x) + x.std(), normal(5)),
    row(lambda x: np.var(x, axis=(0, 2), ddof=1, keepdims=True), normal(2, 3, 2)),
    row(lambda x: np.std(x, 1, where=MASK, correction=1), normal(3, 4)),
    row(lambda x, m: np.std(x, axis=0, mean=m, out=np.zeros(4)), normal(3, 4), normal(1, 4)),
    row(lambda x: (np.var(x, ddof=1), np.std(x, axis=0), np.var(x, dtype=float)), single(3, 4)),
    row(lambda z: (np.var(z), np.std(z, ddof=1)), complex_normal(4)),
    row(lambda a, b: np.std([a, b, 1.0]), normal(), normal()),
    row(lambda x: (np.nanvar(x + HOLES, axis=1, ddof=1), np.nanstd(x + HOLES)), normal(3, 4)),
    row(lambda x: np.average(x, axis=0, returned=True), normal(3, 4)),
    row(lambda x, w: np.average(x, weights=w), normal(4), positive(4)),
    row(lambda x, w: np.average(x, 0, w, True, keepdims=True), normal(3, 4), positive(3)),
    row(lambda x, w: np.average(x, axis=(2, 0), weights=w), normal(2, 2, 3), positive(3, 2)),
    row(lambda x: (np.ptp(x), np.ptp(x, axis=1, keepdims=True)), normal(3, 4)),
    row(lambda x: np.cov(x), normal(5)),
    row(lambda x, y: np.cov(x, y, bias=True), normal(5), normal(5)),
    row(lambda x, w: np.cov(x, rowvar=False, fweights=[1, 2, 1, 3], aweights=w), normal(4, 2), positive(4)),
    row(lambda z: np.cov(z, ddof=2), complex_normal(2, 4)),
    row(lambda x: np.cov(x, dtype=np.float32), single(2, 4)),
    row(lambda x, y: np.corrcoef(x, y), normal(2, 5), normal(5)),
    row(lambda x: (np.corrcoef(x, rowvar=False), np.corrcoef(x[0])), normal(5, 3)),
    row(lambda x: (np.cumprod(x), x.cumprod(axis=0), np.cumprod(x, -1)), normal(3, 2)),
    row(lambda x: np.cumprod(x), np.array([3.0, 0.0, 2.0, 0.0, -1.0])),
    row(lambda z: np.cumprod(z), complex_normal(4)),
    row(lambda x: np.cumprod(x), single(4)),
    row(lambda x: np.prod(x, axis=1), normal(2, 4)),
    row(lambda x: np.cumulative_sum(x, axis=1, include_initial=True), normal(2, 3)),
    row(lambda x: (np.cumulative_prod(x), np.cumulative_prod(x, include_initial=True)), normal(3)),
    row(lambda x: (np.median(x), np.median(x, axis=1), np.median(x, axis=0, keepdims=True)), normal(3, 4)),
    row(lambda x: np.median(x, axis=(0, 2)), single(2, 2, 3) * 100),
    row(lambda x: (np.nanmedian(x + HOLES, axis=0), np.nanmedian(x + HOLES)), normal(3, 4)),
    row(lambda x, q: np.quantile(x, q), normal(6), 0.35),
    row(lambda x: (np.quantile(x, [0, 0.3, 1], axis=1, keepdims=True), np.percentile(x, 90, axis=0)), normal(3, 4)),
    row(lambda x: (np.quantile(x, 0.3), np.percentile(x, [30.0])), single(4) * 100),
    row(lambda x, q: [np.quantile(x, q, method=m) for m in METHODS], normal(7), np.array([0.03, 0.41, 0.98])),
    row(lambda x: np.quantile(x, [0.2, 0.7], 1, method="inverted_cdf", weights=[1, 3, 2, 1]), normal(2, 4)),
    row(lambda x, q: np.nanquantile(x + HOLES, q, axis=0), normal(3, 4), np.array([0.2, 0.7])),
    row(lambda x: np.nanpercentile(x + HOLES, 40, axis=1, method="higher"), normal(3, 4)),
    row(lambda x: (np.nansum(x + HOLES), np.nanprod(x + HOLES, 1, keepdims=True, initial=2)), normal(3, 4)),
    row(lambda x: (np.nanmean(x + HOLES, axis=0), np.nanmean(x + HOLES, where=MASK[0])), normal(3, 4)),
    row(
        lambda x: (np.nanmax(x + HOLES, axis=1), np.nanmin(x + HOLES), np.nanmax(x + HOLES, 0, initial=0)), normal(3, 4)
    ),
    row(lambda x: (np.nancumsum(x + HOLES), np.nancumprod(x + HOLES, axis=1)), normal(3, 4)),
]
