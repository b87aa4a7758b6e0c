import numpy as np
from sample_calls import normal, row
from scipy import interpolate

X = np.array([0.0, 0.7, 1.2, 2.1, 2.5, 3.4])
Y = normal(6)
INSIDE = np.array([0.3, 1.5, 3.1])
AROUND = np.array([-0.4, 1.5, 2.2, 3.9])
SURFACE = interpolate.RectBivariateSpline(X, X[:5], np.cos(np.outer(X, X[:5])))
SCATTERED = np.array([[-1, -1.2], [1.1, -1], [1.3, 1], [-1, 0.9], [0.1, 0.2]])
KINDS = ("linear", "nearest", "nearest-up", "previous", "next", "zero", "slinear", "quadratic", "cubic")


def through(make, **options):
    """With traced knots, values and queries; and SciPy's own object with traced queries."""
    plain = make(X, Y, **options)
    yield row(lambda x, y, at: make(x, y, **options)(at), X, Y, AROUND)
    yield row(lambda at: plain(at), AROUND)


def calculus(make):
    def function(x, y, a, b):
        curve = make(x, y)
        return curve(a, 2), curve.derivative()(b), curve.antiderivative(2)(b), curve.integrate(a, b)

    plain = make(X, Y)
    return row(function, X, Y, 0.4, 2.8), row(lambda a, b: plain.integrate(a, b), 0.4, 2.8)


def short(n):
    makers = interpolate.CubicSpline, interpolate.PchipInterpolator, interpolate.Akima1DInterpolator
    return row(lambda x, y: [make(x, y)(0.3) for make in makers], X[:n], Y[:n])


def periodic(x, y, at):
    curve = interpolate.CubicSpline(x, np.concatenate([y, y[:1]]), bc_type="periodic")
    return curve(at), curve.integrate(at[0], at[-1])


PLAIN_GRID = interpolate.RegularGridInterpolator((X, X[:3]), normal(6, 3))
PLAIN_TCK = interpolate.splrep(X, Y)
PLAIN_SMOOTH = interpolate.UnivariateSpline(X, Y, s=0.5)

PLAIN_SLOPE = PLAIN_SMOOTH.derivative()


def curves(y):
    return interpolate.CubicSpline(X, y), interpolate.make_interp_spline(X, y)


ROWS = [
    *(
        each
        for kind in KINDS
        for each in through(interpolate.interp1d, kind=kind, bounds_error=False, fill_value=(1, 2))
    ),
    *through(interpolate.interp1d, fill_value="extrapolate"),
    *through(interpolate.interp1d, kind=3, fill_value="extrapolate"),
    *through(interpolate.CubicSpline),
    *through(interpolate.CubicSpline, bc_type="natural"),
    *through(interpolate.CubicSpline, bc_type=("clamped", (2, 0.7))),
    *through(interpolate.PchipInterpolator),
    *through(interpolate.Akima1DInterpolator, extrapolate=True),
    *through(interpolate.Akima1DInterpolator, method="makima", extrapolate=True),
    *through(interpolate.make_interp_spline, k=2),
    *through(interpolate.make_interp_spline, bc_type=("natural", [(1, 0.5)])),
    *through(interpolate.InterpolatedUnivariateSpline, ext="const"),
    *through(interpolate.UnivariateSpline, k=2, s=0, ext=1),
    *calculus(interpolate.CubicSpline),
    *calculus(interpolate.make_interp_spline),
    short(2),
    short(3),
    row(periodic, X, Y[:5], AROUND),
    row(periodic, X[:3], Y[:2], AROUND),
    row(lambda x, y, at: interpolate.interp1d(x, y)(at), X[::-1].copy(), normal(2, 6), INSIDE.reshape(3, 1)),
    row(lambda y, at: interpolate.interp1d(X, y, "cubic", axis=0)(at), normal(6, 2), 1.0),
    row(lambda y, s: interpolate.CubicSpline(X, y, 1, ((1, s), "not-a-knot"))(INSIDE), normal(2, 6), normal(2)),
    row(lambda x, y, s: interpolate.CubicHermiteSpline(x, y, s)(INSIDE), X, Y, normal(6)),
    row(lambda x, y: interpolate.pchip_interpolate(x, y, INSIDE, der=1), X, Y),
    row(lambda c, x: interpolate.PPoly(c, x)(AROUND), normal(3, 5), X),
    row(lambda t, c: interpolate.BSpline(t, c, 2)(AROUND), X, normal(3, 2)),
    row(lambda y, at: interpolate.splev(at, interpolate.splrep(X, y), der=1), Y, AROUND),
    row(lambda at: interpolate.splev(at, PLAIN_TCK) + PLAIN_SMOOTH(at) + PLAIN_SMOOTH.integral(1, at[-1]), AROUND),
    row(lambda y: interpolate.InterpolatedUnivariateSpline(X, y).derivative()(INSIDE), Y),
    row(lambda at: PLAIN_GRID(at) + PLAIN_GRID((at[0], at[1]), method="nearest"), np.array([1.5, 0.3])),
    row(
        lambda x, v, at: interpolate.RegularGridInterpolator((x, [3, 1, 0]), v, bounds_error=False, fill_value=None)(
            at
        ),
        X[:3],
        normal(3, 3, 2),
        AROUND.reshape(2, 2),
    ),
    row(lambda v, at: interpolate.interpn((X,), v, at, bounds_error=False, fill_value=0.0), Y, AROUND),
    row(lambda x, y: (SURFACE(x, y), SURFACE.ev(x, x[::-1], 1, 1), SURFACE(x[0], y[0], grid=False)), INSIDE, AROUND),
    row(lambda x, z, at: interpolate.RectBivariateSpline(x, X[:4], z, ky=2).ev(at, 0.9), X, normal(6, 4), AROUND),
    row(lambda a, v, x: interpolate.griddata(a, v, x, fill_value=0.5), SCATTERED, normal(5, 2), normal(4, 2)),
    row(lambda v, x: interpolate.griddata((*SCATTERED.T,), v, (x[:, None], x)), normal(5), np.array([-0.3, 0.55])),
    row(lambda y: [(c.antiderivative(-1)(1.0), c.derivative(-1)(1.0)) for c in curves(y)], Y),
    row(lambda y: [(c.derivative().c, c.antiderivative().c) for c in curves(y)], Y),
    row(lambda y: interpolate.pchip_interpolate(X, y, INSIDE, der=[0, 1]), Y),
    row(lambda y: interpolate.InterpolatedUnivariateSpline(X, y, ext="const")(AROUND, 1), Y),
    row(lambda at: PLAIN_SLOPE(at), AROUND),
    row(lambda y: interpolate.interp1d(X[[0, 1, 1, 2, 3, 4]], y, fill_value="extrapolate")(X), Y),
    row(lambda y: interpolate.interp1d(X, np.where(X == 1.2, np.nan, y))(X[[1, 3]]), Y),
    row(lambda v: interpolate.griddata(SCATTERED, v, (0.3, 0.4)), normal(5)),
]
