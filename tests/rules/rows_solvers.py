import math

import numpy as np
from sample_calls import normal, positive, row
from scipy import integrate, optimize

TIGHT = {"rtol": 1e-11, "atol": 1e-12}
EXACT = {"xtol": 1e-14}


def cubic(x, a, b):
    return x**3 + a * x - b


def system(v, p):
    return [v[0] ** 3 + p[0] * v[0] - v[1], v[1] + math.sin(v[0]) * 0.1 - p[1]]


def pendulum(t, y, c):
    return [y[1], -c * y[1] - np.sin(y[0]) + t]


def thrown(speed, gravity, floor):
    def lands(t, y):
        return y[0] - floor

    lands.terminal, lands.direction = True, -1
    path = integrate.solve_ivp(lambda t, y: [y[1], -gravity], (0, 20), [1.0, speed], events=lands, **TIGHT)
    return path.t_events[0], path.y_events[0], path.t[-1], path.y[:, -1]


def fitted_to_constants(x):
    """Minimizers run as they are while their problem is constant."""
    scalar, vector = lambda u: (u - 1.0) ** 2, lambda u: (u[0] - 1.0) ** 2
    optima = [
        optimize.minimize(vector, [0.0]).x[0],
        optimize.minimize_scalar(scalar).x,
        optimize.least_squares(lambda u: u - 1, [0.0]).x[0],
        optimize.leastsq(lambda u: u - 1, [0.0])[0][0],
        optimize.curve_fit(lambda t, slope: slope * t, [1.0, 2.0, 3.0], [2.1, 3.9, 6.0])[0][0],
        optimize.brent(scalar),
        optimize.golden(scalar),
        optimize.fminbound(scalar, 0, 3),
        optimize.fmin_l_bfgs_b(vector, [0.0], approx_grad=True)[0][0],
        optimize.fmin(vector, [0.0], disp=False)[0],
        optimize.fmin_bfgs(vector, [0.0], disp=False)[0],
        optimize.fmin_cg(vector, [0.0], disp=False)[0],
        optimize.fmin_powell(vector, [0.0], disp=False)[0],
    ]
    return x * np.array(optima)


ROWS = [
    row(lambda a, b: optimize.brentq(lambda x: cubic(x, a, b), 0, 2 * b + 1, **EXACT), positive(), positive()),
    row(lambda a: optimize.brenth(cubic, 0, 3, (a, 1.0), full_output=True, **EXACT)[1].root, positive()),
    row(lambda a: optimize.ridder(cubic, 0, 3, args=(a, a**2), **EXACT), positive()),
    row(lambda a: optimize.bisect(cubic, 0, 3, args=(a, 1.0), **EXACT), positive()),
    row(lambda a: optimize.toms748(cubic, 0, 3, args=(a, 1.0), **EXACT), positive()),
    row(lambda a: optimize.newton(cubic, a, lambda x, a, b: 3 * x * x + a, (a, 1.0), tol=1e-13), positive()),
    row(lambda a: optimize.newton(lambda x: cubic(x, a, 1.0), np.ones(3), tol=1e-12), positive(3)),
    row(lambda a: optimize.root_scalar(cubic, (a, 2.0), bracket=[0, 3], **EXACT).root, positive()),
    row(lambda a: optimize.root_scalar(lambda x: (x * x - a, 2 * x), x0=1.0, fprime=True).root, positive()),
    row(lambda p: optimize.fsolve(system, p, args=p, xtol=1e-13), positive(2)),
    row(lambda a: optimize.fsolve(lambda x: cubic(x, a, 1.0), 1.0, full_output=True, xtol=1e-13)[0], positive()),
    row(lambda p: optimize.root(lambda v: system(v, p), [1.0, 1.0], method="lm", tol=1e-14).x, positive(2)),
    row(lambda p: optimize.root(lambda v: (v**2 - p, np.diag(2 * v)), p, jac=True, tol=1e-13).x, positive(2)),
    row(lambda a: optimize.fixed_point(lambda x: np.cos(x) / (1 + a), 0.5, xtol=1e-14), positive()),
    row(fitted_to_constants, normal()),
    row(
        lambda y0, c: integrate.solve_ivp(pendulum, (0, 1), y0, "DOP853", [0.3, 1.0], args=(c,), **TIGHT).y,
        normal(2),
        positive(),
    ),
    row(
        lambda a, b: integrate.solve_ivp(pendulum, (a, b), [1.0, 0.0], "DOP853", args=(a * b,), **TIGHT).y[:, -1],
        0.2,
        0.7,
    ),
    row(
        lambda k, t: integrate.solve_ivp(
            lambda t, y: 1j * k * y, (0, 1), [1 + 0j], "DOP853", dense_output=True, vectorized=True, **TIGHT
        ).sol(t),
        positive(),
        0.4,
    ),
    row(thrown, 3.0, 9.8, 0.2),
    row(
        lambda k, t: integrate.odeint(lambda y, t, k: -k * y**2, 1.0, t, (k,), rtol=1e-13, atol=1e-13),
        positive(),
        np.array([0.1, 0.3, 0.4]),
    ),
    row(lambda k, a, b: integrate.quad(lambda x: math.exp(-k * x * x), a, b)[0], positive(), normal(), normal()),
    row(lambda k: integrate.quad(lambda x, k: np.exp(-k * x), 0, np.inf, args=k, epsabs=1e-13)[0], positive()),
    row(lambda k: integrate.quad(lambda x: x**k, 1, 2, weight="cos", wvar=3.0)[0], positive()),
    row(lambda k: integrate.quad(lambda x: np.exp(1j * k * x), 0, 1, complex_func=True)[0], positive()),
    row(lambda k, b: integrate.quad_vec(lambda x: np.sin(k * x), 0, b)[0], positive(2), positive()),
    row(lambda k: integrate.dblquad(lambda y, x: k * k * x * y, 0, 1, 0, lambda x: k * x)[0], positive()),
    row(lambda b: integrate.tplquad(lambda z, y, x: x + z, 0, b, 0, 1, 0, lambda x, y: x * y)[0], positive()),
    row(lambda k: integrate.nquad(lambda x, k: x**k, [lambda k: (1, 1 + k)], (k,), {"limit": 9})[0], positive()),
    row(lambda a: optimize.newton(lambda x: x * x - a, 1.0, x1=2 * a + 1, tol=1e-13), positive()),
    row(lambda k, b: integrate.fixed_quad(lambda x: np.sin(k * x), 0, b, n=4)[0], positive(), positive()),
    row(lambda y, x: integrate.trapezoid(y, x, axis=0), normal(4, 2), normal(4)),
    row(lambda y, x: integrate.cumulative_trapezoid(y, x, axis=0, initial=0), normal(4, 2), normal(4, 2)),
    row(lambda y, dx: integrate.cumulative_trapezoid(y, dx=dx), normal(2, 4), positive()),
    row(lambda y, h: integrate.simpson(y, x=np.cumsum(h)), normal(2, 5), positive(5)),
    row(lambda y, h: integrate.simpson(y, x=np.cumsum(h), axis=0), normal(6, 2), positive(6)),
    row(lambda y, dx: integrate.simpson(y, dx=dx) + integrate.simpson(y[:2]), normal(4), positive()),
    row(lambda cost: cost[optimize.linear_sum_assignment(cost)], normal(3, 4)),
    row(lambda a, b: optimize.nnls(a, b), normal(6, 4), normal(6)),
    row(lambda k: integrate.quad(lambda x: x**k, 1, 2, (), 0, 1e-12, 1e-12)[0], positive()),
    row(lambda k: integrate.quad_vec(lambda x: x**k, 1, 2, 1e-12)[0], positive(2)),
    row(lambda y, dx: integrate.cumulative_trapezoid(y, dx=dx), normal(2, 4), positive(2, 1)),
    row(lambda y: (integrate.cumulative_trapezoid(y), integrate.simpson(y)), normal(3).astype(np.float32)),
]
