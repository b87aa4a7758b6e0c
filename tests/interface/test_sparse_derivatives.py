"""`sparse=True` and `sparsity=`, against the dense operators."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, optimize, sparse

import pullback as pb
from pullback.closures.recording import Recording
from pullback.operators import sparse as sparse_operators

rng = np.random.default_rng(0)
BAND = np.eye(12) - 2 * np.eye(12, k=1)


def stencil(u):
    r = u**3
    r[1:-1, 1:-1] += u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    return r


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def looped(x):
    r = np.zeros(len(x))
    for i in range(1, len(x)):
        r[i] = x[i] * x[i - 1]
        kept = r[i - 1 : i + 1] * 1
    r[3] = 0
    return np.concatenate([r, kept])


def accumulated(x):
    r = np.zeros(4)
    np.add.at(r, np.arange(12) // 3, x**2)
    return r


def dense(operator, f, x):
    return np.reshape(operator(f, x), (-1, np.size(x)))


@pytest.fixture
def directions(monkeypatch):
    """The number of directions in each product that is taken."""
    counts, matrix = [], Recording.matrix

    def counted(self, forward, seed):
        counts.append(seed.shape[forward])
        return matrix(self, forward, seed)

    monkeypatch.setattr(Recording, "matrix", counted)
    return counts


@pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])
@pytest.mark.parametrize(
    "f",
    [
        looped,
        accumulated,
        lambda x: stencil(x.reshape(3, 4)),
        lambda x: BAND @ np.sin(x),
        lambda x: (np.sin(x) @ BAND, np.sum(x), 1.0),
        lambda x: x.reshape(3, 2, 2) @ x.reshape(3, 2, 2).mT,
        lambda x: np.linalg.solve(x.reshape(3, 2, 2), np.ones(2)),
        lambda x: np.linalg.det(x.reshape(3, 2, 2)),
        lambda x: np.prod(x.reshape(3, 4), axis=0) * x[0],
        lambda x: np.cumsum(x.reshape(3, 4), axis=1),
        lambda x: np.convolve(x, [1.0, -2.0, 3.0], "same"),
        lambda x: np.diff(np.pad(np.roll(x, 1), 1)) * np.array([*x, x[0]]),
        lambda x: np.diagonal(x.reshape(3, 4)) * np.bincount([0, 1, 2, 2], x[:4]),
        lambda x: np.lib.stride_tricks.sliding_window_view(x, 3).mean(axis=1),
        lambda x: np.abs(np.fft.fft(x.reshape(3, 4), axis=0)),
        lambda x: ndimage.laplace(x.reshape(3, 4) ** 2),
        lambda x: np.linalg.eigh(np.outer(x[:2], x[2:4]) + np.outer(x[2:4], x[:2]))[0],
    ],
)
def test_pattern_is_exactly_that_of_the_dense_jacobian(f, mode):
    sparse_operators._plans.by_id.clear()
    flat = lambda x: pb.flatten(f(x))[0]
    for x in rng.normal(size=(2, 12)):
        found, expected = pb.jacobian(f, x, sparse=True, mode=mode), dense(pb.jacobian, flat, x)
        assert isinstance(found, sparse.csr_array)
        assert_allclose(found.toarray(), expected, atol=1e-11)
        assert found.nnz == np.count_nonzero(expected)


def test_five_point_stencil_takes_few_directions(directions):
    u, v = rng.normal(size=(2, 300, 300))
    found = pb.jacobian(stencil, u, sparse=True)
    assert found.nnz == 90_000 + 4 * 298**2 and directions[0] <= 10
    assert_allclose(found @ v.ravel(), pb.value_with_differential(stencil, u)[1](v).ravel(), atol=1e-11)


def test_full_row_is_taken_in_reverse(directions):
    found = pb.jacobian(lambda x: np.append(x**2, np.sum(x)), np.ones(500), sparse=True)
    assert directions == [3] and found.sum() == 1500


@pytest.mark.parametrize(
    "f, most",
    [
        (rosenbrock, 4),
        (lambda x: np.sum((x[2:] - x[0]) ** 2 * np.exp(x[1])), 4),
        (lambda x: np.sum(np.logaddexp(x[::2], x[1::2])) + x @ x, 3),
    ],
)
def test_hessian(f, most, directions):
    x = rng.normal(size=40)
    found = pb.hessian(f, x, sparse=True)
    assert directions[0] <= most
    assert_allclose(found.toarray(), [pb.hessian_vector_product(f, x, v) for v in np.eye(40)], atol=1e-10)


def test_zero_at_one_point_stays_in_the_pattern():
    found = pb.jacobian(lambda x: np.where(x > 0, x[::-1], x * np.roll(x, 1)), np.zeros(6), sparse=True)
    assert found.nnz == 16 and not found.toarray().any()


@pytest.mark.parametrize("has_tape", [True, False])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: x**2 if x[0] > 0 else x * np.roll(x, 2),
        lambda x: x**2 + (1e-9 * x[::-1] if x[0] < 0 else 0),
        lambda x: np.sort(x) ** 2,
        lambda x: x[x > 0] ** 2,
        lambda x: np.append(x[x > 0], np.sum(x)),
        lambda x: (np.diag(x > 0) + np.diag(x[1:] < 0, 1)) @ x,
        lambda x: np.multiply(x, np.roll(x, 1 if x[0] > 0 else 2), out=x),
    ],
)
def test_structure_that_changes_between_calls(f, has_tape, monkeypatch):
    sparse_operators._plans.by_id.clear()
    if not has_tape:  # as on a compiled engine
        compressed = sparse_operators.SparseDerivative._compressed
        monkeypatch.setattr(sparse_operators.SparseDerivative, "_compressed", lambda *a: (compressed(*a)[0], None))
    for x in [np.arange(1.0, 9), -np.arange(1.0, 9), *rng.normal(size=(4, 8))]:
        assert_allclose(pb.jacobian(f, x.copy(), sparse=True).toarray(), pb.jacobian(f, x.copy()), rtol=1e-14)


def test_function_runs_once_a_call_and_its_pattern_is_found_once_a_branch(monkeypatch):
    runs, found, find = [], [], sparse_operators.jacobian_pattern
    monkeypatch.setattr(sparse_operators, "jacobian_pattern", lambda tape: found.append(1) or find(tape))

    def f(x):
        runs.append(1)
        return np.sin(x) if x[0] > 0 else x[::-1]

    for sign in (1, 1, -1, 1, -1):
        pb.jacobian(f, sign * rng.uniform(1, 2, 6), sparse=True)
    assert (len(runs), len(found)) == (5, 2)


@pytest.mark.parametrize("operator, f", [(pb.jacobian, looped), (pb.hessian, rosenbrock)])
def test_later_calls_are_compiled(operator, f, directions):
    derivative, points = operator(pb.differentiable(f, engine="source"), sparse=True), rng.normal(size=(3, 9))
    found = [derivative(x).toarray() for x in points]
    assert len(directions) == 1
    sweep = operator(pb.differentiable(f, engine="closures"), sparsity=np.ones(found[0].shape))
    assert_allclose(found, [sweep(x).toarray() for x in points], atol=1e-10)


def test_infinite_slope_spoils_no_other_entry():
    for _ in range(2):
        found = pb.jacobian(lambda x: np.sqrt(x[1:]) + x[:-1], np.array([1.0, 0.0, 4.0]), sparse=True)
        assert_array_equal(found.toarray(), [[1, np.inf, 0], [0, 1, 0.25]])


def test_results_share_no_memory():
    slopes = pb.jacobian(np.sin, sparse=True)
    first = slopes(np.zeros(3))
    first.indices[:] = 0
    assert_array_equal(slopes(np.zeros(3)).toarray(), np.eye(3))


def test_several_arguments_give_blocks():
    x, y = np.arange(1.0, 4), np.array([2.0], np.float32)
    by_x, nothing, by_y = pb.jacobian(lambda x, name, p: x * p["y"], x, "name", {"y": y}, sparse=True)
    assert nothing is None
    assert_allclose(by_x.toarray(), 2 * np.eye(3))
    assert_allclose(by_y.toarray(), x[:, None])
    (xx, xy), (yx, yy) = pb.hessian(lambda x, y: np.sum(x**2 * y), x, y, sparse=True)
    assert_allclose(sparse.block_array([[xx, xy], [yx, yy]]).toarray()[-1], [2, 4, 6, 0])


def test_float32_stays_float32():
    for _ in range(2):
        assert pb.jacobian(stencil, rng.normal(size=(5, 5)).astype(np.float32), sparse=True).dtype == np.float32


def test_known_pattern():
    x = rng.normal(size=12)
    f = lambda x: BAND @ x**2
    for pattern in (BAND, sparse.coo_matrix(BAND), np.ones((12, 12), bool)):
        assert_allclose(pb.jacobian(f, x, sparsity=pattern).toarray(), BAND * 2 * x)
    assert_allclose(pb.hessian(rosenbrock, x, sparsity=BAND).toarray(), optimize.rosen_hess(x), atol=1e-10)


@pytest.mark.parametrize(
    "options, complaint",
    [
        ({"sparsity": np.eye(12)}, "outside the pattern"),
        ({"sparsity": np.eye(11, 12)}, "not that of the derivative"),
        ({"sparsity": np.eye(11, 12), "mode": "reverse"}, "not that of the derivative"),
        ({"sparsity": np.eye(12, 11)}, "12 columns"),
        ({"sparsity": np.ones(12)}, "has shape"),
        ({"sparse": True, "seed": np.ones(12)}, "either seed="),
    ],
)
def test_bad_input(options, complaint):
    with pytest.raises(pb.PullbackError, match=complaint):
        pb.jacobian(lambda x: BAND @ x, np.ones(12), **options)


def test_dense_derivative_is_refused_before_it_fills_memory():
    with pytest.raises(pb.PullbackError, match="not sparse"):
        pb.jacobian(lambda x: x - np.mean(x), np.ones(50_000), sparse=True)


def test_scipy_takes_the_function_as_it_is():
    slopes = pickle.loads(pickle.dumps(pb.jacobian(np.expm1, sparse=True)))
    assert_allclose(optimize.least_squares(np.expm1, np.ones(20), jac=slopes).x, 0, atol=1e-6)
    options = {"jac": pb.gradient(rosenbrock), "hess": pb.hessian(rosenbrock, sparse=True), "method": "trust-constr"}
    assert_allclose(optimize.minimize(rosenbrock, np.full(6, 1.2), **options).x, 1, rtol=1e-5)
