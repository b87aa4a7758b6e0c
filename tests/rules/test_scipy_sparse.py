"""Sparse matrices: entries that are zero, storage, and the errors."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse import linalg

import pullback as pb


@pytest.mark.parametrize(
    "make",
    [
        lambda x: sp.csr_array(np.diag(x)),
        lambda x: sp.diags(x).tocsr(),
        lambda x: sp.diags(x) @ sp.eye(3),
        lambda x: sp.diags(x + 1) - sp.eye(3),
        lambda x: sp.block_diag([x[:1, None], sp.diags(x[1:])]),
    ],
)
def test_entry_that_is_zero_keeps_its_derivative(make):
    gradient = pb.gradient(lambda x: np.sum(linalg.spsolve(make(x) + sp.eye(3), np.arange(1.0, 4))), np.zeros(3))
    assert_allclose(gradient, [-1, -2, -3])


def test_pullback_is_not_changed_by_later_writes_to_the_matrix():
    matrix = sp.csr_array([[1.0, 2.0], [0.0, 3.0]])
    _, pull = pb.value_with_pullback(lambda x: matrix @ x + linalg.spsolve(matrix, x), np.ones(2))
    expected = pull(np.ones(2))
    matrix.data[:], matrix.indices[:] = 7, 0
    assert_allclose(pull(np.ones(2)), expected)
    assert_allclose(expected, [2, 5 - 1 / 3])


def test_float32_stays_float32():
    def f(x):
        return linalg.spsolve(sp.diags(x, format="csc") * 2, x * x)

    value, slopes = pb.value_with_differential(f, ones := np.ones(3, np.float32))
    assert value.dtype == slopes(ones).dtype == np.float32


def test_product_with_a_sparse_matrix_has_a_sparse_jacobian():
    matrix = sp.diags([1.0, -2.0, 1.0], [-1, 0, 1], shape=(2000, 2000), format="csr")
    assert abs(pb.jacobian(lambda x: matrix @ x, np.ones(2000), sparse=True) - matrix).max() == 0


def test_sparse_jacobian_inside_a_differentiation():
    def newton_step(a):
        residual = lambda x: a * x**2 + np.roll(x, 1)
        return np.sum(linalg.spsolve(pb.jacobian(residual, np.ones(5), sparse=True), np.ones(5)))

    for _ in range(2):
        assert_allclose(pb.gradient(newton_step, 1.0), -10 / 9)


@pytest.mark.filterwarnings("ignore::scipy.sparse.linalg.MatrixRankWarning")
@pytest.mark.parametrize(
    "f, complaint",
    [
        (lambda x: (sp.diags(x) + sp.eye(3)).data[0], "storage"),
        (lambda x: np.sum(sp.diags(x).todense() * sp.diags(x).todense()), "np.matrix"),
        (lambda x: np.linalg.inv(sp.diags(x).todense())[0, 0], "np.matrix"),
        (lambda x: linalg.eigsh(sp.diags(x), 1)[0][0], "eigsh"),
        (lambda x: sp.diags(x).tocsr().max(), "csr_matrix.max"),
        (lambda x: linalg.splu(sp.diags(x).tocsc()).U[0, 0], "SuperLU.U"),
        (lambda x: linalg.spsolve(sp.diags(x - 1).tocsc(), x)[0], "singular"),
        (lambda x: sp.eye(3).tocsr().__setitem__((0, 0), x[0]), "__setitem__"),
    ],
)
def test_unsupported_use(f, complaint):
    with pytest.raises(pb.NotDifferentiableError, match=complaint):
        pb.gradient(f, np.arange(1.0, 4))


def test_scaling_in_place_reaches_every_name_of_a_matrix():
    def f(x):
        matrix = alias = sp.eye(2, format="csr")
        matrix *= x[0]
        return np.sum(alias @ x) + matrix.tocsc().sum()

    assert_allclose(pb.gradient(f, np.array([2.0, 3.0])), [9, 2])


@pytest.mark.parametrize("f", [lambda x: sp.diags(x) != sp.diags(x), lambda x: sp.diags(x) > 0])
def test_a_comparison_is_refused(f):
    with pytest.raises(pb.NotDifferentiableError, match="of a sparse matrix has no derivative rule"):
        pb.gradient(lambda x: x[0] if f(x) else x[1], np.ones(2))


def test_a_sparse_vector_is_not_taken_for_a_row():
    with pytest.raises(pb.NotDifferentiableError, match="two axes"):
        pb.gradient(lambda x: sp.csr_array(x).sum(), np.ones(3))


def test_the_places_of_the_entries_cannot_be_stored_in():
    def f(x):
        matrix = sp.csr_array((x, ([0, 1], [1, 0])))
        doubled = 2 * matrix
        matrix.indices[:] = 0
        return doubled.toarray()[0, 1]

    with pytest.raises(ValueError, match="read-only"):
        pb.gradient(f, np.ones(2))


def test_a_dtype_given_by_position_is_honoured():
    assert (
        pb.derivative(lambda a: sp.diags([[a, a]], [0], (2, 2), "csr", np.float32).toarray(), 1.0).dtype == np.float32
    )


def test_a_keyword_that_a_method_lacks_is_refused():
    with pytest.raises(pb.NotDifferentiableError, match="scipy.sparse.dia_matrix.sum .* argument 'dtype'"):
        pb.gradient(lambda x: sp.diags(x).sum(dtype=int), np.ones(2))


def test_a_matrix_with_replaced_data_can_be_copied_and_converted():
    def f(x):
        matrix = sp.eye_array(2, format="csr")
        matrix.data = x * x
        return matrix.copy().trace() + sp.csc_array(matrix).sum() + 4 * matrix.mean()

    assert_allclose(pb.gradient(f, np.array([1.0, 2.0])), [6, 12])


def test_minres_solves_the_shifted_system():
    solution = lambda d, shift: linalg.minres(sp.diags(d), np.ones(2), shift=shift, rtol=1e-14)[0].sum()
    by_diagonal, by_shift = pb.gradient(solution, np.array([1.0, 2.0]), 0.001)
    assert_allclose([*by_diagonal, by_shift], [-(0.999**-2), -(1.999**-2), 0.999**-2 + 1.999**-2])
