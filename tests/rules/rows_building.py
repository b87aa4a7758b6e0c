import numpy as np
from numpy.lib.stride_tricks import as_strided
from sample_calls import complex_normal, normal, positive, row, uniform

MASK = np.array([[True, False, True], [False, True, True]])


def written(write, start, v):
    """What `write(array, v)` makes of a new array, a plain one, and a traced one in Fortran order."""
    targets = np.zeros(start.shape), start.copy(), np.asfortranarray(start * v.sum())
    for target in targets:
        write(target, v)
    return targets


def write_through_flat(a, v):
    a.flat[::2] = v
    a.flat[[-1, 1]] = v[::-1]
    a.flat[3] += a.flat[0] * v[1]


def replace_flat(a, v):
    a.flat = v


def sorted_in_place(a):
    a, b = a.copy(), a.copy()
    a.sort(axis=0)
    b[1].partition(1)
    return a, b


def frozen(a):
    a = a * 2
    a.setflags(write=False)
    return a.to_device(a.device) * a


def iterated(a, v):
    out, total = np.zeros(a.shape), 0.0
    with np.nditer([a, v, out], op_flags=[["readonly"], ["readonly"], ["writeonly"]]) as elements:
        for x, y, z in elements:
            z[...] = x * y
    walk = np.nditer(out.T, ["multi_index"], ["readwrite"])
    while not walk.finished:
        total = 0.5 * total + walk[0] * walk.multi_index[0]
        walk[0] = total
        walk.iternext()
    return out, [x * 1 for x in np.nditer(a, order="F")]


def huber(r, delta=1.0):
    return 0.5 * r * r if abs(r) < delta else delta * (abs(r) - 0.5 * delta)


START = normal(2, 3)

ROWS = [
    row(lambda v: written(write_through_flat, START, v), normal(2)),
    row(lambda v: written(replace_flat, START, v), normal(4)),
    row(lambda v: written(lambda a, v: np.put(a, [0, 4, 0], v), START, v), normal(2)),
    row(lambda v: written(lambda a, v: a.put([-9, 7], v, mode="wrap"), START, v), normal(2)),
    row(lambda v: written(lambda a, v: np.put_along_axis(a, np.array([[2], [0]]), v, 1), START, v), normal(2, 1)),
    row(lambda v: written(lambda a, v: np.put_along_axis(a, np.array([2, 0]), v, None), START[0], v), normal(1)),
    row(lambda v: written(lambda a, v: np.putmask(a, MASK, v), START, v), normal(4)),
    row(lambda v: written(lambda a, v: np.place(a, MASK, v), START, v), normal(3)),
    row(lambda v: written(lambda a, v: np.copyto(a, v), START, v), normal(3)),
    row(lambda v: written(lambda a, v: np.copyto(a, v[0], where=MASK), START, v), normal(1)),
    row(lambda v: written(lambda a, v: np.fill_diagonal(a, v), START, v), normal(2)),
    row(lambda v: written(lambda a, v: np.fill_diagonal(a, v, wrap=True), np.ones((5, 2)), v), normal(3)),
    row(lambda v: written(lambda a, v: np.fill_diagonal(a, v[0]), np.ones((2, 2, 2)), v), normal(1)),
    row(sorted_in_place, normal(3, 4)),
    row(
        lambda a: (a.flat[4], a.T.flat[1:5], a.T.flat[[-1, 0]], sum(a.flat), np.sum(a.flat), a.flat.copy()),
        normal(2, 3),
    ),
    row(lambda a: sum((i + 2 * j) * value**2 for (i, j), value in np.ndenumerate(a)), normal(2, 3)),
    row(
        lambda a: (np.ascontiguousarray(a.T).ravel(), np.asfortranarray(a), np.ascontiguousarray(a[0, 0])), normal(2, 3)
    ),
    row(lambda a: (np.require(a, float, ["F", "W"]), np.asarray_chkfinite([a[0, 0], 1])), normal(2, 3)),
    row(lambda a, b: [x * y / np.broadcast(a, b).size for x, y in np.broadcast(a, b)], normal(2, 1), normal(2)),
    row(lambda a: (a.view(), a.view(complex) ** 2), normal(2, 4)),
    row(lambda z: z.view(float) ** 2, complex_normal(3)),
    row(lambda x: as_strided(x, (3, 2), (2 * x.itemsize, x.itemsize)) ** 2, normal(7)),
    row(lambda a: a.compress([False, True], axis=0), normal(2, 3)),
    row(iterated, normal(2, 3), normal(3)),
    row(frozen, normal(2)),
    row(lambda a, b: (np.linspace(a, b, 4), np.linspace(a, 2, 3, endpoint=False, retstep=True)), normal(), normal()),
    row(lambda a, b: (np.linspace(a, b, 3, axis=-1), np.linspace(a, b, 1), np.linspace(a, b, 0)), normal(2), normal()),
    row(lambda a: np.linspace(0, a, 3), normal(2).astype(np.float32)),
    row(lambda a, b: (np.logspace(a, 1, 3), np.logspace(0, a, 3, False, base=b, axis=1)), normal(), positive(2)),
    row(lambda a, b: (np.geomspace(a, b, 4), np.geomspace(-a, -5, 3, endpoint=False)), positive(), positive(2)),
    row(lambda a, h: (np.arange(a, 2.0, h), np.arange(a + 3) * h, np.arange(0, 1, step=h)), 0.3, 0.45),
    row(lambda a, h: (np.r_[a:2:h], np.r_[a:h:3j]), 0.3, 0.45),
    row(lambda w: (np.bincount([0, 2, 2, 1], w), np.bincount(w > 0, weights=w, minlength=4)), normal(4)),
    row(lambda x, w: np.histogram(x, 3, weights=w, density=True), normal(9), positive(9)),
    row(lambda x, w: np.histogram(x, [-1, 0, x[0] + 5], weights=w), normal(9), normal(9)),
    row(lambda x: (np.histogram(x, 2, (-1, 1)), np.histogram_bin_edges(x, "sturges")), normal(9)),
    row(lambda x, w: np.histogramdd(x, (2, 3), weights=w, density=True), normal(8, 2), positive(8)),
    row(lambda x, w: np.histogram2d(*x, [0, 0.4, 1], weights=w), uniform(0, 1.2, 2, 8), normal(8)),
    row(lambda x, d: np.vectorize(huber)(x, delta=d), normal(2, 3), positive(3)),
    row(lambda s: np.vectorize(lambda k, name: (s**k, len(name)), cache=True)([1, 2], ["a", "bc"]), 0.7),
    row(lambda x: np.vectorize(lambda t, c: c[0] + t * c[1], [float], excluded={1})(x, x[:2]), normal(3)),
    row(lambda a, b: np.vectorize(np.outer, signature="(n),(m)->(n,m)")(a, b), normal(2, 3), normal(2)),
    row(lambda a, s: np.apply_along_axis(lambda line, p: np.outer(line, [s, p]), 0, a, 2.0), normal(3, 2), normal()),
    row(lambda s: np.apply_along_axis(lambda line: line @ line * s, -1, START), normal()),
    row(lambda a: np.apply_over_axes(np.max, a, [0, -1]), normal(2, 3, 2)),
    row(lambda s: np.fromfunction(lambda i, j, k: np.sin(s * i + j * k), (2, 3), k=s), normal()),
    row(lambda x: (np.fromiter((t * t for t in x), float, 2), np.fromiter(zip(x, x), (float, 2))), normal(3)),
]
