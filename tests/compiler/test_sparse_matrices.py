"""Programs on SciPy's sparse matrices compile, and notice every change to a matrix from outside."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import factorized, splu, spsolve

import pullback as pb
from pullback.operators.versions import Versions

N = 12


def network(kind=sp.csr_matrix):
    rng = np.random.default_rng(0)
    return kind(np.where(rng.random((N, N)) < 0.25, rng.uniform(0.5, 1.5, (N, N)), 0) + np.eye(N, k=1) + np.eye(N))


def logistic_regression(p, X):
    labels = np.arange(N) % 2
    z = X @ p
    return np.sum(np.logaddexp(0, z) - labels * z) + 0.1 * np.sum((X.T @ labels) * p)


def page_rank(p, links):
    out = np.asarray(links.sum(axis=1)).ravel()
    walk = sp.diags(1 / out) @ links
    rank = np.full(N, 1 / N)
    for _ in range(30):
        rank = 0.85 * (walk.T @ rank) + 0.15 * p / p.sum()
    return np.log(rank[:4]).sum()


def implicit_heat_steps(p, coupling):
    laplacian = sp.diags([1, -2, 1], [-1, 0, 1], shape=(N, N), dtype=float)
    solve = factorized((sp.identity(N) - 0.1 * sp.diags(p) @ laplacian + 0.01 * coupling).tocsc())
    u = np.sin(np.linspace(0, 3, N))
    for _ in range(20):
        u = solve(u)
    return u @ u


ELEMENTS = np.column_stack([np.arange(N), np.arange(1, N + 1)])


def finite_elements(p, springs):
    local = np.array([1.0, -1.0, -1.0, 1.0])
    rows, columns = np.repeat(ELEMENTS, 2, axis=1).ravel(), np.tile(ELEMENTS, 2).ravel()
    K = sp.coo_matrix((np.outer(p, local).ravel(), (rows, columns)), shape=(N + 1, N + 1)).tocsr()
    free = np.arange(1, N + 1)
    u = spsolve(K[free][:, free] + 0.1 * springs.T @ springs, np.ones(N))
    return u.sum()


def assembled_entry_by_entry(p, load):
    K = sp.lil_matrix((N + 1, N + 1))
    for e, (i, j) in enumerate(ELEMENTS):
        K[i, i] += p[e]
        K[j, j] += p[e]
        K[i, j] -= p[e]
        K[j, i] -= p[e]
    K[0, :] = 0
    K[0, 0] = 1
    return np.sum(spsolve(K.tocsr(), np.append(0, load.diagonal())) ** 2)


def newton_iterations(p, A):
    u = np.zeros(N)
    for _ in range(8):
        residual = (A.T @ A) @ u + np.exp(u) - p
        u = u - spsolve((A.T @ A + sp.diags(np.exp(u))).tocsc(), residual)
    return np.sum(u**2)


def reweighted_graph(p, graph):
    W = graph.tocoo(copy=True)
    W.data = W.data * np.exp(-((p[W.row] - p[W.col]) ** 2))
    W = W + W.T
    L = sp.diags(np.ravel(W.sum(axis=0))) - W
    return p @ L @ p + splu((L + sp.eye(N)).tocsc()).solve(p)[0]


def explicit_steps_with_a_boundary(p, A):
    M, u = sp.diags(p, format="csr") + A, np.ones(N)
    M[0, 0] = 1
    for _ in range(6000):  # too many to unroll
        u = u - 1e-4 * (M @ u)
    return u @ u


def smoothness_on_edges(p, A):
    i, j = A.nonzero()
    weights = sp.eye(N, format="csr")
    weights.data = p**2
    banded = sum(p[k] * sp.eye(N, k=k) for k in range(5))
    return np.sum((p[i] - p[j]) ** 2) / A.max() + np.sum((weights.T @ banded @ (A > 0)) @ p)


PROGRAMS = [
    explicit_steps_with_a_boundary,
    smoothness_on_edges,
    logistic_regression,
    page_rank,
    implicit_heat_steps,
    finite_elements,
    assembled_entry_by_entry,
    newton_iterations,
    reweighted_graph,
]
P = np.linspace(0.5, 1.5, N)


@pytest.fixture(params=["source", "native"])
def on_compiled(request):
    if request.param == "native":
        pytest.importorskip("llvmlite")
    return lambda function: pb.differentiable(function, engine=request.param, wrt=0)


def assert_right(derived, function, p, *data):
    """Against SciPy's own value, and its central differences."""
    value, gradient = derived(p, *data)
    slopes = [(function(p + h, *data) - function(p - h, *data)) / 2e-6 for h in 1e-6 * np.eye(len(p))]
    assert_allclose(value, function(p, *data), rtol=1e-11)
    assert_allclose(gradient, slopes, rtol=0, atol=1e-6 * np.max(np.abs(slopes)))


@pytest.mark.parametrize("function", PROGRAMS)
def test_program_reads_new_entries_without_compiling_again(function, on_compiled, monkeypatch):
    monkeypatch.setattr(Versions, "on_closures", lambda *_: pytest.fail("fell back on closures"))
    derived, matrix = pb.value_with_gradient(on_compiled(function)), network()
    assert_right(derived, function, P, matrix)
    monkeypatch.setattr(Versions, "after_miss", lambda *_: pytest.fail("compiled again"))
    matrix.data *= np.linspace(0.5, 2, matrix.nnz)
    assert_right(derived, function, P[::-1].copy(), matrix)


@pytest.mark.parametrize("function", [implicit_heat_steps, newton_iterations])
def test_second_derivatives_of_solutions(function, on_compiled):
    expected = pb.hessian(pb.differentiable(function, engine="closures", wrt=0), P, network())
    assert_allclose(pb.hessian(on_compiled(function), P, network()), expected, rtol=1e-8, atol=1e-12)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("name", ["csr", "csc", "coo", "dia", "bsr", "lil", "dok"])
def test_a_new_pattern_is_noticed(name, on_compiled):
    derived, matrix = pb.value_with_gradient(on_compiled(logistic_regression)), network(getattr(sp, f"{name}_array"))
    assert_right(derived, logistic_regression, P, matrix)
    if name in ("lil", "dok"):
        matrix[N - 1, 0], matrix[0, 0] = 3.0, 0.0
    else:
        positions = getattr(matrix, {"coo": "col", "dia": "offsets"}.get(name, "indices"))
        positions[:2] = positions[1::-1].copy()
    assert_right(derived, logistic_regression, P, matrix)


@pytest.mark.parametrize("dtype", [bool, np.uint8, int, np.float32])
def test_adjacency_matrices_of_any_dtype(dtype, on_compiled):
    def function(p, A):
        degrees = np.asarray(A.sum(axis=1)).ravel()
        return p @ (sp.diags(degrees * p) - A) @ p + np.sum((A @ A + A.T) @ p)

    assert_right(pb.value_with_gradient(on_compiled(function)), function, P, (network() > 0).astype(dtype))


def test_factors_from_outside_are_read_anew(on_compiled):
    function = lambda p, lu, solve: np.sum(lu.solve(p**2) * solve(p))
    derived = pb.value_with_gradient(on_compiled(function))
    for scale in (1.0, 2.0):
        matrix = scale * network(sp.csc_array)
        assert_right(derived, function, P, splu(matrix), factorized(matrix.T.tocsc()))


def changed_in_a_loop(p):
    constant, varying = sp.eye(N, format="csr"), sp.diags(p, format="csr")
    names = [constant, varying]
    for _ in range(6):
        constant *= 1.5
        varying[0, 0] = varying[0, 0] * p[1]
    if p[2] > 1:
        varying.setdiag(p[:3], 1)
    return p @ names[0] @ names[1] @ p


def test_changes_in_loops_and_branches_happen_as_often_as_in_scipy(on_compiled):
    derived = pb.value_with_gradient(on_compiled(changed_in_a_loop))
    for p in (P, 2 * P):
        assert_right(derived, changed_in_a_loop, p)


def scales(p, A):
    A *= 2
    return np.sum(A @ p)


def scales_a_transpose(p, A):
    B = A.T
    B *= 2
    return np.sum(A @ p)


def stores(p, A):
    A[0, 0] = 2.0
    return np.sum(A @ p)


def stores_data(p, A):
    A.data[0] = 2.0
    return np.sum(A @ p)


def scales_a_conversion(p, A):
    B = sp.csr_array(A, dtype=float)
    B *= 2
    return np.sum(A @ p)


def stores_data_of_a_conversion(p, A):
    A.tocoo().data[0] = 2.0
    return np.sum(A @ p)


@pytest.mark.parametrize(
    "function", [scales, scales_a_transpose, scales_a_conversion, stores_data_of_a_conversion, stores, stores_data]
)
def test_changing_a_matrix_from_outside_is_refused(function, on_compiled):
    with pytest.raises(pb.CompileError, match="outside the function"):
        pb.gradient(on_compiled(function), P, network())


def test_a_matrix_that_becomes_singular_raises_as_scipy_does(on_compiled):
    derived = pb.gradient(on_compiled(lambda p: splu(sp.diags(p, format="csc")).solve(np.ones(N)).sum()))
    assert_allclose(derived(P), -1 / P**2)
    with pytest.raises(RuntimeError, match="singular"):
        derived(P - P[0])


def unsorted():
    """Its second row has two entries at one place."""
    return sp.csr_matrix((np.arange(1.0, 7), [2, 0, 1, 1, 2, 0], [0, 2, 4, 6]))


def test_the_guard_leaves_an_unsorted_matrix_as_it_is(on_compiled):
    function = lambda p, A: np.sum((A @ p) ** 2) / A.max()
    derived = pb.value_with_gradient(on_compiled(function))
    for _ in range(2):
        assert_right(derived, function, P[:3], unsorted())
    with pytest.raises((pb.CompileError, pb.NotDifferentiableError), match="storage"):
        pb.gradient(on_compiled(lambda p, A: A.max() * A.data[:3] @ p), P[:3], unsorted())


def scales_what_is_shared(p, A):
    B = p[0] * A
    transposed, converted, numbers, listed = B.T, sp.csr_array(B), B.data, A.tocoo()
    B *= p[1]
    listed.data = listed.data * p[2]
    return np.sum((transposed @ p + converted @ p + listed @ p + A @ p) ** 2) + numbers[0] * converted.data[1]


def stores_in_what_is_shared(p, A):
    B = p[0] * A
    transposed = B.T
    B[0, 0] = p[1]
    return np.sum(transposed @ p)


def test_matrices_share_their_numbers_as_in_scipy(on_compiled):
    assert_right(pb.value_with_gradient(on_compiled(scales_what_is_shared)), scales_what_is_shared, P[:3], unsorted())
    with pytest.raises(pb.NotDifferentiableError, match="shares its numbers"):
        pb.gradient(on_compiled(stores_in_what_is_shared), P, network())
    with pytest.raises((pb.CompileError, pb.NotDifferentiableError), match="storage"):
        pb.gradient(on_compiled(lambda p, A: A.tocsc().data[:3] @ p), P[:3], unsorted())
