import cmath
import math
import statistics
from statistics import NormalDist

from sample_calls import normal, positive, row

Z = 0.4 - 0.7j

ROWS = [
    row(lambda x: (math.erf(x), math.erfc(x), math.erfc(10 * x)), 0.6),
    row(lambda x: (math.gamma(x), math.lgamma(x), math.lgamma(50 * x), math.gamma(-x), math.lgamma(-9 * x)), 0.6),
    row(lambda x, y: (math.remainder(x, y), math.modf(x), math.frexp(x), math.nextafter(x, y)), 5.3, 1.4),
    row(lambda x: (math.prod(x), math.prod([x[0], 0.0], start=x[1]), math.prod(t + 1 for t in x)), normal(3)),
    row(lambda z: (cmath.exp(z), cmath.log(z), cmath.log(z, z + 2), cmath.log10(z), cmath.sqrt(z)), Z),
    row(lambda x: (cmath.sqrt(x), cmath.log(x), cmath.phase(x)), -0.6),
    row(lambda z: (cmath.sin(z), cmath.cos(z), cmath.tan(z), cmath.sinh(z), cmath.cosh(z), cmath.tanh(z)), Z),
    row(lambda z: (cmath.asin(z), cmath.acos(z), cmath.atan(z), cmath.asinh(z), cmath.acosh(z), cmath.atanh(z)), Z),
    row(lambda z, r: (cmath.phase(z), cmath.polar(z), cmath.rect(r, z.real)), Z, 1.3),
    row(lambda z: (z, cmath.isnan(z), cmath.isinf(z), cmath.isfinite(z), cmath.isclose(z, 1)), Z),
    row(lambda x: (statistics.mean(t * t for t in x), statistics.harmonic_mean(x, x[::-1])), positive(4)),
    row(lambda x: (statistics.variance(x), statistics.pvariance(x, x[0])), normal(4)),
    row(lambda x: (statistics.stdev(x), statistics.pstdev(x.tolist())), normal(4)),
    row(lambda x: (statistics.fmean(x), statistics.median(x), statistics.geometric_mean(x)), positive(4)),
    row(lambda m, s, p: (NormalDist(m, s).inv_cdf(p), NormalDist(m, s).cdf(p)), 0.2, 1.3, 0.9),
    row(lambda x: NormalDist.from_samples(x).quantiles(), normal(4)),
    row(lambda x, w: statistics.fmean(x, w) + statistics.median(v * v for v in x), normal(3), positive(3)),
]
if hasattr(math, "sumprod"):
    ROWS.append(row(lambda x, y: math.sumprod(x, (t * t for t in y)), normal(3), normal(3)))
if hasattr(math, "fma"):
    ROWS.append(row(lambda a, b, c: math.fma(a, b, c), normal(), normal(), normal()))
