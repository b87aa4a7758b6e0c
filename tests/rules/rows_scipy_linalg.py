import numpy as np
from sample_calls import complex_normal, normal, positive, positive_definite, row, well_conditioned
from scipy import linalg


def complex_square(n):
    return well_conditioned(n) + 0.2j * normal(n, n)


def band(rows, diagonal, n=5):
    return 0.3 * normal(rows, n) + 3.0 * (np.arange(rows) == diagonal)[:, None]


def assuming(structure):
    return row(lambda a, b: linalg.solve(a, b, assume_a=structure), positive_definite(4), normal(4))


def riccati(solver):
    return row(lambda a, b, q, r: solver(a, b, q @ q.T, r @ r.T), normal(2, 2), *map(well_conditioned, [2] * 3))


def unsigned(values, vectors):
    """The signs that SciPy chooses can jump between neighbouring matrices."""
    return values, vectors * vectors[0]


PLAIN_LU = linalg.lu_factor(normal(3, 3))

ROWS = [
    row(lambda a, b: linalg.solve(a, b, transposed=True, check_finite=False), well_conditioned(3), normal(3, 2)),
    *map(assuming, ["gen", "sym", "pos", "her", "diagonal", "tridiagonal", "upper triangular", "lower triangular"]),
    row(lambda a, b: linalg.solve(a, b, lower=True, assume_a="sym"), complex_square(2), normal(2)),
    row(lambda a, b: linalg.solve_triangular(a, b), well_conditioned(3), normal(3)),
    row(lambda a, b: linalg.solve_triangular(a, b, "T", True, True), well_conditioned(3), normal(3, 2)),
    row(lambda a, b: linalg.solve_triangular(a, b, trans=2), complex_square(2), normal(2)),
    row(lambda a: linalg.cholesky(a) + linalg.cholesky(a, lower=True), positive_definite(3)),
    row(lambda a: np.tril(linalg.cho_factor(a, lower=True)[0]), positive_definite(3)),
    row(lambda a, b: linalg.cho_solve(linalg.cho_factor(a), b), positive_definite(3), normal(3)),
    row(lambda c, b: linalg.cho_solve((c, True), b), well_conditioned(3), normal(3, 2)),
    row(lambda a: linalg.inv(a) * linalg.det(a), well_conditioned(3)),
    row(lambda a: linalg.inv(a, assume_a="sym", lower=True), well_conditioned(3)),
    row(lambda a: linalg.lu(a), normal(4, 4)),
    row(lambda a: linalg.lu(a, permute_l=True), normal(4, 2)),
    row(lambda a: linalg.lu(a, p_indices=True), normal(2, 4)),
    row(lambda a, b: linalg.lu_solve(linalg.lu_factor(a), b), well_conditioned(3)[[1, 2, 0]], normal(3)),
    row(lambda a, b: linalg.lu_solve(linalg.lu_factor(a), b, trans=2), complex_square(3)[[1, 2, 0]], normal(3)),
    row(lambda b: linalg.lu_solve(PLAIN_LU, b, trans=1), normal(3, 2)),
    row(lambda ab, b: linalg.solve_banded((1, 2), ab, b), band(4, 2), normal(5)),
    row(lambda ab, b: linalg.solveh_banded(ab, b), band(3, 2), normal(5, 2)),
    row(lambda ab, b: linalg.solveh_banded(ab, b, lower=True), band(2, 0), normal(5)),
    row(lambda ab: linalg.cholesky_banded(ab, lower=True), band(2, 0)),
    row(lambda ab, b: linalg.cho_solve_banded((linalg.cholesky_banded(ab), False), b), band(3, 2), normal(5)),
    row(lambda a: linalg.expm(a), normal(3, 3)),
    row(lambda a: linalg.expm(a), normal(2, 2, 2)),
    row(lambda a: linalg.expm(-1j * a), complex_normal(2, 2)),
    row(lambda a: linalg.expm(a), np.zeros((2, 2))),
    row(lambda a: linalg.expm(a), normal(2, 2).astype(np.float32)),
    row(lambda a: linalg.logm(a), well_conditioned(2)),
    row(lambda a: linalg.sqrtm(a), well_conditioned(3)),
    row(lambda a: linalg.sqrtm(a), np.eye(2)),
    row(lambda a: linalg.sinm(a) + linalg.cosm(a) * linalg.sinhm(a) - linalg.coshm(a), normal(2, 2)),
    row(lambda a: linalg.fractional_matrix_power(a @ a.T, 0.3), well_conditioned(2)),
    row(lambda a, b, q: linalg.solve_sylvester(a, b, q), well_conditioned(3), well_conditioned(2), normal(3, 2)),
    row(lambda a, q: linalg.solve_continuous_lyapunov(a, q), complex_square(2), normal(2, 2)),
    row(lambda a, q: linalg.solve_discrete_lyapunov(a, q), 0.3 * normal(3, 3), normal(3, 3)),
    row(lambda a, q: linalg.solve_discrete_lyapunov(a, q, "bilinear"), 0.2 * complex_normal(2, 2), normal(2, 2)),
    riccati(linalg.solve_continuous_are),
    riccati(linalg.solve_discrete_are),
    row(lambda c, r: (linalg.toeplitz(c, r), linalg.toeplitz(c), linalg.circulant(c)), normal(3), normal(4)),
    row(lambda c, r: (linalg.hankel(c, r), linalg.hankel(c), linalg.companion(r)), normal(3), positive(4)),
    row(lambda a, b, c: linalg.block_diag(a, [[1.0]], b, c), normal(2, 3), normal(2), normal()),
    row(lambda a, b: linalg.khatri_rao(a, b), normal(2, 3), normal(3, 3)),
    row(lambda c, b: linalg.solve_toeplitz(c, b) + linalg.solve_circulant(c, b), np.array([3, 0.5, 1]), normal(3)),
    row(lambda c, r, x: linalg.matmul_toeplitz((c, r), x), normal(3), normal(2), normal(2)),
    row(lambda a: unsigned(*linalg.eigh(a)), normal(4, 4)),
    row(lambda a: unsigned(*linalg.eigh(a, lower=False, subset_by_index=[1, 2])), normal(4, 4)),
    row(lambda a, b: linalg.eigh(a, b), normal(3, 3), positive_definite(3)),
    row(lambda a: np.abs(linalg.eigh(a)[1]), complex_normal(2, 2)),
    row(lambda a, b: linalg.eigvalsh(a, b, subset_by_index=(0, 1)), normal(3, 3), positive_definite(3)),
    row(lambda d, e: linalg.eigh_tridiagonal(d, e, select="i", select_range=(0, 1)), normal(4), normal(3)),
    row(lambda d, e: linalg.eigvalsh_tridiagonal(d, e), normal(4), normal(3)),
    row(lambda a: linalg.eig(a), np.diag([1.0, 3.0, 6.0]) + 0.2 * normal(3, 3)),
    row(lambda a: linalg.eigvals(a), np.array([[0.3, 1.0], [-2.0, 0.1]])),
    row(lambda a: (linalg.svd(a, full_matrices=False), linalg.svdvals(a)), normal(3, 2)),
    row(lambda a: (linalg.qr(a, mode="economic"), linalg.qr(a, mode="r")), normal(3, 2)),
    row(lambda a, b: [linalg.lstsq(a, b)[i] for i in (0, 1, 3)], normal(4, 2), normal(4)),
    row(lambda a, b: linalg.lstsq(a, b, lapack_driver="gelsy")[0], normal(2, 3), normal(2, 2)),
    row(lambda a, b: (linalg.pinv(a), linalg.pinvh(b)), normal(3, 2), positive_definite(2)),
    row(lambda a: linalg.norm(a) * linalg.norm(a, 1, axis=0, keepdims=True), normal(3, 2)),
    row(lambda a: linalg.polar(a), np.eye(2)),
    row(lambda a: linalg.polar(a, "left"), normal(2, 3)),
    row(lambda a, b: linalg.orthogonal_procrustes(a, b), normal(4, 2), normal(4, 2)),
    row(lambda x: linalg.eigh(np.outer(x, x) + np.eye(3))[1][:, -1] ** 2, normal(3), order=1),
    row(lambda a: (linalg.solve(a, 2.0), linalg.cholesky(a), linalg.solve_continuous_lyapunov(a, 1.0)), positive()),
    row(lambda a: linalg.inv(a, assume_a="pos"), positive_definite(3)),
    row(lambda a: linalg.logm(-a), np.array([[2.0, 0.3, 0.1], [-0.5, 2.0, 0.2], [0.1, 0.0, 1.0]]), order=1),
    row(lambda a: linalg.eigvals(a, check_finite=False), np.diag([1.0, 3.0]) + 0.2 * normal(2, 2)),
]
