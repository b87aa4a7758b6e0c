import copy

import numpy as np
import scipy.sparse as sp
from sample_calls import complex_normal, normal, positive, row, well_conditioned
from scipy.sparse import linalg

ROWS_OF, COLUMNS_OF = np.array([2, 0, 1, 2, 0, 2]), np.array([2, 0, 1, 0, 1, 2])  # (2, 2) comes twice
FIXED = sp.csr_array([[2.0, 0, -1], [0, 3, 0], [1, 0, 4]])
OLD = sp.csc_matrix(FIXED)
WIDE = sp.coo_array(([1.0, 2, 3], ([0, 1, 1], [2, 0, 1])), shape=(2, 3))


def built(data, kind=sp.csr_array):
    return kind((data, (ROWS_OF, COLUMNS_OF)), shape=(3, 3))


def dense(*matrices):
    return [matrix.toarray() for matrix in matrices]


def assembled(k, kind):
    stiffness = kind((4, 4))
    stiffness[3, 3] = 1.0
    for e in range(3):
        ends = [e, e + 1]
        stiffness[np.ix_(ends, ends)] += k[e] * np.array([[1.0, -1.0], [-1.0, 1.0]])
        stiffness[e, e] += k[e] ** 2
    stiffness[0, :] = 0
    stiffness[0, 0] = 1
    stiffness *= 2
    return linalg.spsolve(stiffness.tocsr(), np.arange(4.0)), stiffness[1:, 1:].toarray(), stiffness[-1, -2]


def constant_assembly(x):
    matrix = sp.lil_array((3, 3))
    matrix.setdiag(2.0)
    matrix[0, 1:] = np.ones(2)
    largest = linalg.svds(matrix, 1, return_singular_vectors=False, v0=np.ones(3))
    return matrix @ x * largest, matrix.dot(x), x @ (matrix + matrix).tocsc(), linalg.spsolve(matrix.tocsr(), x)


def with_boundary(v):
    new, old = FIXED.tolil(), OLD.tolil()
    new.setdiag(v[:2], 1)
    old[2, :] = v
    changed = built(np.tile(v, 2))
    changed[0, 0] = 5.0
    return dense(new, old, changed, sp.lil_matrix(changed), sp.dok_array(np.outer(v, v)))


def through_storage(v):
    listed, by_column = built(v, sp.coo_array), built(v, sp.csc_array)
    by_column.data[:2] = v[0] ** 2
    by_column.data *= by_column.indices + 1
    again = sp.csc_array((by_column.data, by_column.indices, by_column.indptr))
    return listed.data * listed.row, by_column.T.data, built(v).data, again.toarray(), v * listed.nnz


def into_scipy_s_own(v):
    replaced, filled = FIXED.copy(), OLD.copy()
    replaced.data = v * FIXED.data
    filled.data[:] = v**2 * OLD.data
    return linalg.spsolve(replaced, np.ones(3)), linalg.spsolve(filled, np.ones(3)), filled @ v[:3]


def with_replaced_data(v):
    replaced = FIXED.copy()
    replaced.data = v * FIXED.data
    return replaced.T @ v[:3], replaced.tocsc().toarray(), replaced.sum(axis=0), replaced.diagonal()


def changed_in_place(v):
    scaled, listed = built(v, sp.csr_matrix), sp.lil_matrix((3, 3))
    names, kept = [scaled, listed], copy.deepcopy(scaled)
    scaled *= v[0]
    listed += scaled
    listed /= v[1]
    return *dense(*names, kept.getrow(2), kept.getcol(0)), np.sum(kept), np.ravel(kept.sum(axis=0))


ROWS = [
    row(with_replaced_data, positive(5)),
    row(into_scipy_s_own, positive(5)),
    row(changed_in_place, positive(6)),
    row(lambda x, m: [FIXED @ x, x @ OLD, WIDE @ m, m.T @ WIDE.T, OLD * x, x * OLD], normal(3), normal(3, 2)),
    row(lambda x: [FIXED.dot(x), OLD.dot(x), *dense(FIXED.multiply(x), OLD.multiply(x[:, None]))], normal(3)),
    row(lambda a, x: dense(a * FIXED, OLD / a, FIXED * x, x * FIXED, FIXED / x), positive(), positive(3)),
    row(lambda m: [FIXED + m, m - FIXED, np.asarray(OLD + m), np.ones((3, 3)) - m[0, 0] * FIXED], normal(3, 3)),
    row(lambda v: dense(*(built(v, kind) for kind in (sp.csr_matrix, sp.csc_matrix, sp.coo_matrix))), normal(6)),
    row(lambda v: dense(sp.csr_array((v, [2, 0, 2], [0, 1, 3])), sp.csr_matrix(np.diag(v))), normal(3)),
    row(lambda v: dense((a := built(v)) + FIXED, OLD - a, a - a.T, -a, abs(a), sum([a, a])), normal(6)),
    row(lambda v: dense((a := built(v)) @ a, WIDE @ a, a @ WIDE.T, a * FIXED, FIXED * a, a**2), normal(6)),
    row(lambda v: dense((a := built(v, sp.csr_matrix)) * a, OLD * a, a**3, a.multiply(a), a.power(2)), normal(6)),
    row(lambda v, x: [(a := built(v)) @ x, x @ a, a.dot(x), np.ones((2, 3)) @ a], normal(6), normal(3)),
    row(lambda v: [(a := built(v)).sum(), a.sum(0), a.mean(axis=1), a.diagonal(1), a.trace()], normal(6)),
    row(lambda v: [(a := built(v, sp.csr_matrix)).sum(1).A1, np.array(a.todense()), linalg.norm(a)], normal(6)),
    row(lambda v: [(a := built(v))[2, 2], a[1, 0], a[[0, 2], [1, 0]], *dense(a[1:][:, [2, 0]])], normal(6)),
    row(lambda z: dense((a := built(z)).conj().T, a.real, a.tocoo().reshape(9, 1).tocsc()), complex_normal(6)),
    row(lambda v, a: dense(sp.diags([v, -1.0, [a, 1]], [0, 1, -1], (3, 3)), sp.diags(v)), normal(3), normal()),
    row(lambda m: dense(sp.diags_array(m[0], offsets=1, format="csc"), sp.spdiags(m, [0, 1], 3, 3)), normal(2, 3)),
    row(lambda m: dense(*(kind((m, [0, -1]), (3, 3)) for kind in (sp.dia_array, sp.dia_matrix))), normal(2, 3)),
    row(lambda v: dense(sp.vstack([a := built(v), WIDE]), sp.hstack((a, a), "csr"), sp.triu(a, 1)), normal(6)),
    row(lambda v: dense(sp.bmat([[a := built(v), None], [WIDE, WIDE]]), sp.block_array([[a]])), normal(6)),
    row(lambda v: dense(sp.block_diag([a := built(v), v[:4].reshape(2, 2)]), sp.tril(a)), normal(6)),
    row(lambda v: dense(sp.kron(built(v), WIDE), sp.kron(sp.eye(2), v[None], "csr")), normal(6)),
    row(lambda v: v * sp.issparse(built(v)) * isinstance(built(v), sp.csr_array), normal(6)),
    row(lambda v, b: linalg.spsolve(built(v), b), positive(6), normal(3)),
    row(lambda b: [linalg.spsolve(FIXED, b), linalg.spsolve(OLD, b[:, :1])], normal(3, 2)),
    row(lambda z, b: linalg.spsolve(built(z) + 3 * FIXED, b), complex_normal(6), normal(3)),
    row(lambda z, b: linalg.splu((built(z) + 3 * FIXED).tocsc()).solve(b, "H"), complex_normal(6), normal(3)),
    row(lambda a, b: linalg.splu(sp.csc_array(a)).solve(b, trans="T"), well_conditioned(3), normal(3, 2)),
    row(lambda b: [linalg.splu(OLD).solve(b), linalg.factorized(b[0] * OLD)(b)], positive(3)),
    row(lambda v, b: linalg.spsolve_triangular(sp.tril(built(v), format="csr"), b), positive(6), normal(3)),
    row(
        lambda v, b: [
            solver(sp.diags(v) + FIXED + FIXED.T, b, rtol=1e-14)[0]
            for solver in (linalg.cg, linalg.bicgstab, linalg.gmres, linalg.minres)
        ],
        positive(3),
        normal(3),
    ),
    row(lambda k: [assembled(k, kind) for kind in (sp.lil_matrix, sp.lil_array, sp.dok_matrix)], positive(3)),
    row(constant_assembly, normal(3)),
    row(with_boundary, normal(3)),
    row(through_storage, normal(6)),
    row(lambda v: dense(sp.vstack(blocks=[built(v), WIDE]), sp.triu(A=built(v))), normal(6)),
]
