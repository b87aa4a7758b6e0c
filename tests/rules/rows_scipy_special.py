import numpy as np
from sample_calls import complex_normal, normal, positive, row, uniform
from scipy import special


def each(names, *args, **traits):
    return [row(calling(getattr(special, name)), *args, **traits) for name in names.split()]


def calling(function):
    return lambda *args: function(*args)


def with_first(first, names, *args):
    return [row(after(getattr(special, name), first), *args) for name in names.split()]


def after(function, first):
    return lambda x: function(*first, x)


WIDE = np.array([-2.3, -0.4, 0.3, 1.7])
DEGREES = np.array([0, 1, 2, 5])

ROWS = [
    *each("gamma gammaln rgamma psi erf erfc erfi erfcx dawsn wofz ndtr log_ndtr expit log_expit softplus", WIDE),
    *each("exprel cosm1 exp10 exp2 expm1 cbrt sindg cosdg tandg j0 j1 i0 i1 i0e i1e airy fresnel expi", WIDE),
    *each("loggamma entr log1p y0 y1 k0 k1 k0e k1e sici exp1 spence lambertw wrightomega factorial", positive(3)),
    *each("erfinv erfcinv ndtri logit ellipk ellipe", uniform(0.1, 0.9, 3)),
    *each("erf erfcx wofz dawsn loggamma", complex_normal(2), order=1),
    *each("erfcx dawsn wofz i0e i1e k0e k1e", np.array([25.0, 120.0])),
    *each("beta betaln poch xlogy xlog1py rel_entr kl_div boxcox boxcox1p kv kve", positive(2, 1), positive(3)),
    *each("gammainc gammaincc chdtr chdtrc", positive(2, 1), np.array([0.2, 1.5, 6.0])),
    *each("huber pseudo_huber owens_t stdtr", positive(2, 1), WIDE),
    *each("inv_boxcox inv_boxcox1p", positive(3), np.array([0.0, -0.2, 1.5])),
    *each("gammaincinv gammainccinv stdtrit", positive(3) + 1, np.array([0.1, 0.5, 0.8])),
    *each("betainc betaincc betaincinv betainccinv", positive(3), positive(3), np.array([0.1, 0.55, 0.9])),
    *each("gdtr gdtrc voigt_profile", positive(2), positive(2), positive(2)),
    *each("binom comb", positive(3) + 3, positive(3)),
    *with_first([1.5], "jv yv iv ive hankel1 hankel2 jvp yvp ivp kvp h1vp h2vp zeta hyp0f1", positive(3)),
    *with_first([DEGREES], "yn kn expn polygamma pdtr pdtrc", positive(4)),
    *with_first([DEGREES], "spherical_jn spherical_yn spherical_in spherical_kn", positive(4)),
    *with_first([DEGREES], "eval_legendre eval_chebyt eval_chebyu eval_hermite eval_hermitenorm eval_laguerre", WIDE),
    *with_first([DEGREES, 0.7], "eval_genlaguerre eval_gegenbauer", WIDE),
    *with_first([DEGREES, 0.7, 1.2], "eval_jacobi", WIDE),
    *with_first([2.0, 1.0], "hyp1f1", positive(2)),
    row(lambda x: special.hyperu(1.0, 3.0, x), positive(2)),
    row(lambda x: special.hyp2f1(0.5, 1.2, 2.1, x), uniform(-0.8, 0.8, 3)),
    row(lambda x: special.gammasgn(x) * x, WIDE),
    row(lambda x: special.rgamma(x), np.array([0.0, -1.0, -3.0])),
    row(lambda x: special.jv(2, x) + special.j1(x) + special.i1(x) + special.spherical_jn(1, x), 0.0),
    row(lambda x: special.jvp(1, x, n=2) + special.spherical_jn(2, x, derivative=True), positive(2)),
    row(lambda x: special.lambertw(x, k=-1).real, uniform(-0.3, -0.1, 2)),
    row(lambda x: special.ndtri_exp(x), -positive(3)),
    row(lambda x, power: special.boxcox(x, power), positive(3), 0.0),
    row(lambda a: special.multigammaln(a, 3), positive(2) + 1),
    row(lambda n: special.comb(n, np.array([2, 9]), repetition=True), 4.5),
    row(lambda a: special.logsumexp(a), normal(2, 3)),
    row(lambda a: special.logsumexp([a, 2 * a, 1.0]), normal()),
    row(lambda a: special.logsumexp(a, axis=(0, 2), keepdims=True), normal(2, 2, 2)),
    row(lambda a, b: special.logsumexp(a, axis=1, b=b, return_sign=True), normal(2, 3), np.array([1.0, 0.0, -2.0])),
    row(lambda x: special.softmax(x, axis=0) + special.softmax(x), normal(2, 3)),
    row(lambda x: special.log_softmax(x, axis=-1), normal(2, 3)),
    row(lambda x: special.log_softmax(x) * special.expit(x) + special.gammaln(x), positive(3).astype(np.float32)),
    row(lambda y, power: special.inv_boxcox(y, power), np.float32([0.1, 0.4]), np.float32(0.5)),
]
