"""Error of an unrolled primal-dual total variation denoiser as a function of its weight map."""

import numpy


def grad(u):
    g = numpy.zeros((2,) + u.shape, dtype=u.dtype)
    g[0, :-1] = numpy.diff(u, axis=0)
    numpy.subtract(u[:, 1:], u[:, :-1], out=g[1, :, :-1])
    return g


def div(q):
    qy, qx = q
    return qy - numpy.roll(qy, 1, axis=0) + qx - numpy.roll(qx, 1, axis=1)


def objective(p, noisy, clean, n_iter=25, tau=0.3, sigma=0.4):
    block = noisy.shape[0] // p.shape[0]
    weight = numpy.logaddexp(0, p).repeat(block, axis=0).repeat(block, axis=1)
    u = noisy.astype(float)
    u_bar = u.copy()
    q = numpy.zeros((2, *u.shape))
    for _ in range(n_iter):
        q += sigma * grad(u_bar)
        scale = numpy.sqrt(numpy.square(q).sum(0) + 1e-12) / weight
        numpy.maximum(scale, 1, out=scale)
        q /= scale
        numpy.copyto(u_bar, u)
        u += tau * (div(q) + noisy)
        u /= 1 + tau
        u_bar[...] = 2 * u - u_bar
    u[u < 0] = 0
    gy, gx = numpy.gradient(u - clean)
    mse = ((u - clean) ** 2).mean() + 0.1 * numpy.mean(gx**2 + gy**2)
    return 10 * numpy.log10(mse)


def inputs(rng):
    clean = numpy.zeros((16, 16))
    clean[4:11, 5:13] = 1.0
    return rng.normal(-2.0, 0.3, (4, 4)), clean + 0.15 * rng.standard_normal(clean.shape), clean
