"""What the rules assume of SciPy, checked against the installed one."""

import copy
import importlib
import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, interpolate, linalg, ndimage, optimize, signal, sparse, special, stats
from scipy.spatial import distance
from scipy.spatial.transform import Rotation

import pullback as pb
from pullback.rules import table

SUBPACKAGES = "fft integrate interpolate linalg ndimage optimize signal sparse sparse.linalg spatial special stats"

rng = np.random.default_rng(0)
SQUARES = 0.3 * rng.normal(size=(3, 3, 3)) + 2 * np.eye(3)
POSITIVES = SQUARES @ SQUARES.mT
A, POSITIVE, B = SQUARES[0][[1, 2, 0]], POSITIVES[0], rng.normal(size=3)
BANDS = SQUARES[:, [1, 0]] * 0.1 + [[0], [3]]  # upper form, for symmetric matrices with one diagonal on each side
X = np.array([0.0, 1.0, 2.0, 4.0])


def value_of(function, *args):
    return pb.value_with_pullback(function, *args)[0]


def signatures():
    """Of each function, class and method with a definition: its name, SciPy's signature, and the definition's."""
    for name in SUBPACKAGES.split():
        importlib.import_module(f"scipy.{name}")
    table.load_families()
    for key, definition in [*table.DEFINITIONS.items()]:
        function = getattr(*key, None) if type(key) is tuple else key
        if (getattr(function, "__module__", None) or "").startswith("scipy") and not isinstance(function, np.ufunc):
            try:
                theirs, ours = inspect.signature(function), inspect.signature(definition.body)
            except ValueError:  # compiled, and with no signature
                continue
            skipped = int(type(key) is tuple)  # the instance
            yield function.__qualname__, [*theirs.parameters.values()][skipped:], [*ours.parameters.values()][skipped:]


def by_position(parameters):
    return [parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]


def test_positional_parameters_have_scipy_s_names_and_order():
    found = [*signatures()]
    assert len(found) > 250
    for name, theirs, ours in found:
        if not any(parameter.kind is parameter.VAR_POSITIONAL for parameter in theirs):
            assert by_position(ours) == by_position(theirs)[: len(by_position(ours))], name


def test_defaults_are_scipy_s():
    for name, theirs, ours in signatures():
        defaults = {parameter.name: parameter.default for parameter in theirs}
        for parameter in ours:
            if parameter.name in defaults and parameter.default is not parameter.empty:
                expected = defaults[parameter.name]
                assert parameter.default == expected or repr(parameter.default) == repr(expected), (name, parameter)


WITHOUT_SOME_NAMES = """
import importlib, sys
import numpy as np
import pullback as pb
from pullback.rules import table

KEPT = "betainc betaincc betaln exprel gammainc gammaincc gammaln log_ndtr ndtr psi xlog1py xlogy".split()
KEPT += ["eigh", "cholesky"]  # SciPy's own distributions call these
modules = [importlib.import_module("scipy." + name) for name in sys.argv[1].split()]
remaining = []
for module in modules:
    names = [name for name in module.__all__ if callable(vars(module).get(name)) and name not in KEPT]
    remaining += [vars(module)[name] for name in names[1 - int(sys.argv[2]) :: 2]]
    for name in names[int(sys.argv[2]) :: 2]:
        vars(module).pop(name, None)
table.load_families()
print(sum(function in table.DEFINITIONS or function in table.UFUNC_OPS for function in remaining))
"""


@pytest.mark.parametrize("half", ["0", "1"])
def test_the_rules_load_when_scipy_has_lost_half_of_its_names(half, run_python):
    assert int(run_python("-c", WITHOUT_SOME_NAMES, SUBPACKAGES, half)) > 150


WITHOUT_A_HELPER = """
import scipy.spatial, scipy.special, scipy.spatial.distance as distance
import pullback as pb

vars(scipy.spatial).pop("distance_matrix", None)
del scipy.special.j1
print(pb.gradient(distance.euclidean, [3.0, 4.0], [0.0, 0.0])[0][0])
try:
    pb.gradient(scipy.special.j0, 1.0)
except pb.NotDifferentiableError as error:
    print(error)
"""


def test_only_a_rule_that_needs_a_lost_name_fails(run_python):
    slope, complaint = run_python("-c", WITHOUT_A_HELPER).split("\n", 1)
    assert float(slope) == pytest.approx(0.6) and "needs scipy.special.j1" in complaint


def test_a_lost_private_attribute_is_named():
    curve = interpolate.interp1d(X, X)
    del curve._kind
    with pytest.raises(pb.NotDifferentiableError, match="needs interp1d._kind"):
        pb.gradient(lambda at: curve(at), 1.5)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        lambda a, lower: linalg.cholesky(a, lower),
        lambda a, lower: linalg.cho_solve(linalg.cho_factor(a, lower), B),
        lambda a, lower: linalg.cho_solve((a, lower), B),
        lambda a, lower: linalg.solve_triangular(a, B, "T", lower),
        lambda a, lower: linalg.solve(a, B, lower, assume_a="sym"),
        lambda a, lower: linalg.solve(a, B, lower, assume_a="pos"),
        lambda a, lower: linalg.inv(a, assume_a="pos", lower=lower),
        lambda a, lower: linalg.eigvalsh(a, a * a, lower=lower),
        lambda a, lower: linalg.pinvh(a, lower=lower),
        lambda a, lower: stats.multivariate_normal.logpdf(B, cov=a if lower else a.T),
    ],
)
def test_only_one_triangle_is_read(function, lower):
    is_unread = ~np.tri(3, dtype=bool) if lower else np.tri(3, k=-1, dtype=bool)
    lopsided = np.where(is_unread, 7.0, POSITIVE)
    assert_allclose(function(lopsided, lower), function(POSITIVE, lower))
    value, pull = pb.value_with_pullback(lambda a: function(a, lower), lopsided)
    assert_allclose(value, function(POSITIVE, lower))
    assert not pull(np.ones_like(value))[is_unread].any()


def test_the_permission_to_overwrite_is_not_used():
    def f(a, b):
        return linalg.solve(a, b, overwrite_a=True, overwrite_b=True) + linalg.det(a, overwrite_a=True)

    a, b = np.asfortranarray(A), B.copy()
    assert_allclose(value_of(f, a, b), linalg.solve(A, B) + linalg.det(A))
    assert_array_equal([*a, b], [*A, B])


@pytest.mark.parametrize(
    "function", [linalg.inv, linalg.det, linalg.cholesky, linalg.eigvalsh, linalg.svdvals, linalg.pinv, linalg.norm]
)
def test_input_that_is_not_finite_raises_by_default(function):
    for call in (function, pb.value_with_pullback(function)):
        with pytest.raises(ValueError, match="infs or NaNs"):
            call(np.triu(POSITIVE) + np.tril(np.full((3, 3), np.nan), -1))


@pytest.mark.parametrize(
    "function, args",
    [
        (lambda a, b: linalg.solve(a, b), (SQUARES, B)),
        (lambda a, b: linalg.solve(a, b), (SQUARES, A)),  # two axes make a matrix, not a stack of vectors
        (lambda a, b: linalg.solve_triangular(a, b), (A, SQUARES)),
        (lambda a, b: linalg.cho_solve(linalg.cho_factor(a), b), (POSITIVES, B)),
        (lambda a, b: linalg.cho_solve((a, np.array([True] * 3)), b), (SQUARES, B)),
        (lambda a, b: linalg.lu_solve(linalg.lu_factor(a), b), (A, SQUARES)),
        (lambda ab, b: linalg.solve_banded((0, 1), ab, b), (BANDS, B)),
        (lambda ab, b: linalg.solve_banded((0, 1), ab, b), (BANDS[0], SQUARES)),
        (lambda ab, b: linalg.solveh_banded(ab, b), (BANDS, A)),
        (lambda cb, b: linalg.cho_solve_banded((cb, False), b), (BANDS, B)),
        (lambda a, q: linalg.solve_sylvester(a, a, q), (SQUARES, A)),
        (lambda a, b: linalg.solve_continuous_are(a, b, POSITIVE, POSITIVE), (SQUARES[:2], A)),
        (lambda a, b: linalg.solve_discrete_are(a, b, POSITIVE, POSITIVE), (SQUARES[:2], A)),
        (lambda a, b: linalg.block_diag(a, b), (SQUARES, A)),
        (lambda a: [linalg.det(a), linalg.inv(a), linalg.sqrtm(a), linalg.eigvalsh(a), linalg.polar(a)[0]], (SQUARES,)),
    ],
)
def test_leading_axes_are_a_batch(function, args):
    assert_allclose(pb.flatten(value_of(function, *args))[0], pb.flatten(function(*args))[0], atol=1e-12)
    pb.check_derivatives(function, *args, order=1)


@pytest.mark.parametrize(
    "function",
    [
        linalg.lu_factor,
        linalg.cholesky_banded,
        linalg.toeplitz,
        lambda a: linalg.lstsq(a, B),
        lambda a: linalg.solve_circulant(B, a),
        lambda a: linalg.eigvalsh_tridiagonal(a, a[..., :2]),
    ],
)
def test_a_batch_that_has_no_rule_is_refused(function):
    with pytest.raises(pb.NotDifferentiableError, match="on a stack of"):
        value_of(function, SQUARES)


@pytest.mark.parametrize(
    "function, names",
    [
        (lambda x: stats.pearsonr(x, X), "statistic pvalue correlation"),
        (lambda x: stats.linregress(x, X), "slope intercept rvalue pvalue stderr intercept_stderr"),
        (lambda x: stats.ttest_ind(x, X, equal_var=False), "statistic pvalue df"),
        (lambda x: stats.ttest_rel(x, X), "statistic pvalue df"),
    ],
)
def test_a_result_unpacks_to_some_attributes_and_has_others(function, names):
    def parts(x):
        return [*(result := function(x)), *(1.0 * getattr(result, name) for name in names.split())]

    assert_allclose(value_of(parts, np.cos(X)), parts(np.cos(X)))
    pb.check_derivatives(parts, np.cos(X), order=1)
    assert_allclose(value_of(pb.differentiable(parts, engine="source"), np.cos(X)), parts(np.cos(X)))


@pytest.mark.parametrize(
    "solve",
    [
        lambda f, a: integrate.solve_ivp(f, (0, 1), [1.0], args=(a,)),
        lambda f, a: integrate.solve_ivp(f, (0, 1), [1.0], args=[a], vectorized=True),
        lambda f, a: integrate.odeint(f, [1.0], [0, 1], (a,)),
        lambda f, a: integrate.odeint(f, [1.0], [0, 1], (a,), tfirst=True),
        lambda f, a: integrate.quad(f, 0, 1, a),
        lambda f, a: integrate.dblquad(f, 0, 1, 2, 3, (a,)),
        lambda f, a: integrate.tplquad(f, 0, 1, 2, 3, 4, 5, (a,)),
        lambda f, a: integrate.nquad(f, [(0, 1), (2, 3)], (a,)),
        lambda f, a: integrate.fixed_quad(f, 0, 1, (a,)),
        lambda f, a: optimize.brentq(f, 0, 1, a),
        lambda f, a: optimize.newton(f, 1.0, args=(a,)),
        lambda f, a: optimize.fsolve(f, [1.0], a),
        lambda f, a: optimize.root(f, [1.0], [a]),  # a list is one argument
    ],
)
def test_a_callback_is_given_what_scipy_gives_it(solve):
    class Called(Exception):
        pass

    def first_call(*args):
        raise Called(copy.deepcopy(pb.without_derivative(args)))

    calls = []
    for run in (lambda a: solve(first_call, a), pb.gradient(lambda a: solve(first_call, a))):
        with pytest.raises(Called) as caught:
            run(0.5)
        calls.append([(np.shape(arg), np.ravel(arg).tolist()) for arg in caught.value.args[0]])
    assert calls[0] == calls[1]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: signal.welch(x, nperseg=2, detrend=lambda part: part - np.mean(part))[1],  # a segment at a time
        lambda x: signal.spectrogram(x, 1.0, "boxcar", 2, detrend=lambda part: part - np.mean(part))[2],  # all at once
        lambda x: ndimage.generic_filter(x, lambda window, k: np.sum(window**k), 2, extra_arguments=(x[1],)),
    ],
)
def test_a_filter_calls_back_as_scipy_does(function):
    assert_allclose(value_of(function, X + 1), function(X + 1))
    pb.check_derivatives(function, X + 1, order=1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: integrate.simpson(x, x=X[:3]),
        lambda x: interpolate.CubicSpline(X, x, bc_type="level"),
        lambda x: interpolate.PPoly(np.outer(x, x), X),
        lambda x: interpolate.BSpline([0, 0, 1, 1, 2, 2], x, 1).derivative(),
        lambda x: interpolate.make_interp_spline(X, x, 0, bc_type="natural"),
        lambda x: interpolate.InterpolatedUnivariateSpline(X, x, ext=5),
        lambda x: interpolate.RegularGridInterpolator([[0, 2, 1, 3]], x)([1.5]),
        lambda x: interpolate.RegularGridInterpolator([X], x)([np.nan]),
        lambda x: linalg.lu_solve(linalg.lu_factor(A), x),
        lambda x: linalg.inv(-np.diag(x), assume_a="pos"),
        lambda x: linalg.eigvalsh(np.diag(x), subset_by_index=(2, 1)),
        lambda x: linalg.companion(x - x[0]),
        lambda x: linalg.khatri_rao(A, x[:, None]),
        lambda x: ndimage.gaussian_filter1d(x, 1.0, order=-1),
        lambda x: ndimage.percentile_filter(x, 120, 3),
        lambda x: signal.fftconvolve(np.outer(x, B), np.outer(B, x), "valid", axes=(0, 1)),
        lambda x: signal.lfilter([1, 2, 3], 1, x, zi=[0.0]),
        lambda x: signal.sosfilt([1, 0, 0, 1, 0], x),
        lambda x: signal.hilbert(1j * x),
        lambda x: signal.medfilt(x, 2),
        lambda x: signal.welch(x, nperseg=0),
        lambda x: sparse.csr_array(np.diag(x)).power(0),
        lambda x: sparse.csr_array(np.diag(x), shape=(5, 5)),
        lambda x: bool(sparse.diags_array(x)),
        lambda x: distance.squareform(np.outer(x, B), checks=False),
        lambda x: Rotation.from_quat(0 * x),
        lambda x: Rotation.from_rotvec(x),
        lambda x: stats.norm.interval(x),
        lambda x: stats.gaussian_kde(x)(A),
        lambda x: stats.dirichlet.logpdf([1.0], x),
        lambda x: stats.multivariate_t.logpdf(x, df=-1),
        lambda x: stats.ttest_1samp(x, X),
        lambda x: special.multigammaln(x, 3),
        lambda x: special.jvp(1, x, -1),
    ],
)
def test_input_that_scipy_rejects_is_rejected(function):
    with pytest.raises((ValueError, RuntimeError)) as expected:
        function(X + 1)
    with pytest.raises(expected.type) as found:
        value_of(lambda x: (function(x), x)[1], X + 1)
    assert not isinstance(found.value, pb.PullbackError)
