import numpy as np
from sample_calls import complex_normal, normal, row, well_conditioned


def written_through_einsum(a, d):
    a = a.copy()
    np.einsum("ii->i", a)[:] += d
    np.einsum("ij->ji", a)[0] *= d
    return a


ROWS = [
    row(lambda a, b: np.einsum("ij,jk", a, b), normal(2, 3), normal(3, 2)),
    row(lambda a, b: np.einsum("nk,nk->n", a, b), normal(3, 2), normal(3, 2)),
    row(lambda q, k: np.einsum("bhtd,bhsd->bhts", q, k), normal(2, 1, 3, 2), normal(2, 1, 2, 2)),
    row(lambda a, b: np.einsum("...ts, ...sd -> ...dt", a, b), normal(2, 1, 2, 3), normal(3, 3, 2)),
    row(lambda a: (np.einsum("ii", a), np.einsum("ii->i", a), np.einsum("ji", a), np.einsum("ij->", a)), normal(3, 3)),
    row(lambda a, b: np.einsum("iji,j...->i...", a, b), normal(2, 3, 2), normal(3, 2)),
    row(lambda x, a, y: np.einsum("i,ij,j->", x, a, y, optimize=True), normal(2), normal(2, 3), normal(3)),
    row(lambda s, x: np.einsum(",i,j->ji", s, x, x, out=np.zeros((3, 3))), normal(), normal(3)),
    row(lambda a, b: np.einsum(a, [0, 1, ...], b, [1, 2], [..., 2, 0]), normal(2, 3, 2), complex_normal(3, 2)),
    row(lambda x: np.einsum("ij,jk,kl->il", np.ones((2, 9), bool), np.ones((9, 2), bool), x), normal(2, 2)),
    row(written_through_einsum, normal(3, 3), normal(3)),
    row(lambda a, b: np.tensordot(a, b), normal(2, 3, 2), normal(3, 2, 2)),
    row(lambda a, b: (np.tensordot(a, b, ([1, 0], [0, 2])), np.tensordot(a, b, 0)), normal(2, 3), normal(3, 1, 2)),
    row(lambda a, b: np.linalg.tensordot(a, b, axes=1), normal(3), normal(3)),
    row(lambda a, b: np.dot(a, b), normal(2, 3), normal(2, 3, 2)),
    row(lambda a, b, s: (np.inner(a, b), np.inner(a, a), np.inner(s, a)), normal(2, 3), normal(2, 1, 3), normal()),
    row(lambda a, b: np.vdot(a, b), complex_normal(2, 2), complex_normal(4)),
    row(lambda a, b: (np.vecdot(a, b), np.linalg.vecdot(a, a, axis=0)), complex_normal(2, 3), normal(3)),
    row(lambda a, b: np.linalg.outer(a, b), normal(2), normal(3)),
    row(lambda a, b: (np.kron(a, b), np.kron(b, a[0]), np.kron(a[0, 0], b[0, 0])), normal(2, 2), normal(2, 3)),
    row(lambda a, b: (np.cross(a, b), np.cross(a[0], b), np.linalg.cross(a, b)), normal(2, 3), normal(3)),
    row(lambda a, b: (np.cross(a, b, axis=0), np.cross(a, b.T, 0, 1, 1)), normal(3, 2), normal(3, 2)),
    row(lambda x, a, b: np.linalg.multi_dot([x, a, b, a, a.T, x]), normal(2), normal(2, 3), normal(3, 2)),
    row(lambda a, b: (np.linalg.multi_dot([a, b, a]), np.linalg.multi_dot([a, b])), normal(2, 3), normal(3, 2)),
    row(lambda a: [np.linalg.matrix_power(a, n) for n in (-2, 0, 1, 5)], well_conditioned(2, 2)),
    row(lambda a: np.linalg.tensorinv(a.reshape(4, 2, 2), ind=1), well_conditioned(4)),
    row(lambda a, b: np.linalg.tensorsolve(a.reshape(2, 2, 4), b), well_conditioned(4), normal(2, 2)),
    row(lambda a, b: np.linalg.tensorsolve(a.reshape(4, 2, 2), b, axes=(0,)), well_conditioned(4), normal(2, 2)),
]
if hasattr(np, "matvec"):
    ROWS += [row(lambda a, x: (np.matvec(a, x), np.vecmat(x, a.mT)), normal(2, 2, 3), complex_normal(3))]
