"""Keywords, methods and special values that the rows leave out, each against a plain call."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose

import pullback as pb

A = np.array([[0.3, -1.7, 0.9], [2.1, 0.6, -0.4]])


def changed(array, change):
    change(array)
    return array


def with_real_part(a, value):
    a.real = value
    return a


def subtracted_at(a):
    np.subtract.at(a, [0, 0], np.array([3], np.uint8))
    return a


AS_IN_NUMPY = [
    lambda a: a.astype(dtype=np.float32, casting="same_kind", subok=False),
    lambda a: a.clip(0, max=1) + a.clip(min=0.5),
    lambda a: changed(a, lambda a: a.put(indices=[1], values=a[1, 1])),
    lambda a: changed(a, lambda a: a.partition(1, kind="introselect")),
    lambda a: changed(a, lambda a: a.conj().fill(a[0, 0])),
    lambda a: changed(a, lambda a: a.reshape(6, copy=True).fill(0)),
    lambda a: changed(a, lambda a: np.reshape(a, 6, copy=False).fill(a[0, 0])),
    lambda a: changed(a.T.copy("A"), lambda b: b.T.ravel().fill(a[0, 0])),
    lambda a: changed(np.zeros_like(a.T), lambda b: b.T.ravel().fill(a[0, 0])),
    lambda a: changed(np.ones_like(a.T, order="C"), lambda b: b.ravel().fill(a[0, 0])),
    lambda a: changed(np.full((3, 2), a.T), lambda b: b.ravel().fill(a[0, 0])),
    lambda a: changed(np.full((3, 2), a[0, 1], order="F"), lambda b: b.T.ravel().fill(a[0, 0])),
    lambda a: changed(np.take(a, [2, 0], 1), lambda b: b.ravel().fill(a[0, 0])),
    lambda a: changed(np.repeat(a, [2, 0, 1], 1), lambda b: b.ravel().fill(a[0, 0])),
    lambda a: changed(np.pad(a, 1, "wrap"), lambda b: b.ravel().fill(a[0, 0])),
    lambda a: changed(np.insert(a, 1, 5, 1), lambda b: b.ravel().fill(a[0, 0])),
    lambda a: with_real_part(a, a[0] ** 2),
    subtracted_at,
    lambda a: np.zeros(3, like=a) + np.asarray(a, like=a) + np.array(a, subok=True),
    lambda a: np.ones_like(a, device=a.device) * np.broadcast_to(a[0], (2, 3), subok=True),
    lambda a: np.concatenate([a, a], dtype=np.float32, casting="same_kind"),
    lambda a: np.vstack([a, a], dtype=int, casting="unsafe") * a[0],
    lambda a: a * np.less(a, 0.5, dtype=bool),
    lambda a: np.abs(a + 2j, dtype=float),
    lambda a: np.ldexp(a, 2, dtype=float),
    lambda a: a * np.add(a, a, dtype=int, casting="unsafe"),
    lambda a: a * np.multiply(a, 3, out=np.zeros((2, 3), int), casting="unsafe"),
    lambda a: np.divide(1, a - a[0], out=np.zeros((2, 3)), where=[[False], [True]]),
    lambda a: np.log(a, out=np.zeros((2, 3)), where=a > 0),
    lambda a: np.sum(a, dtype=np.float32, out=np.zeros(())),
    lambda a: np.sum(a, 0, dtype=int) * a,
    lambda a: np.mean(a * 10, 0, dtype=int) * a,
    lambda a: np.mean(np.full(1000, a[1, 0] * 100, np.float16)),
    lambda a: np.sum(a[0, 0], axis=0) * np.max(a[0, 1], axis=-1) * np.cumsum(a[0, 2], axis=0),
    lambda a: np.average(a[0], weights=np.float32([1e8, 1, -1e8])),
    lambda a: np.quantile(a.astype(np.float32), [0, 1]),
    lambda a: np.modf(a + [0, 0, np.inf])[0],
    lambda a: np.linalg.slogdet((a[:, :2] + 1j) * 1e200).sign,
    lambda a: np.linalg.slogdet((a[:, :2] + 1j) * 1e-200).sign,
    lambda a: np.polynomial.polynomial.polyval2d(x=a[0], y=a[1], c=a),
    lambda a: np.pad(np.arange(3), 2, "linear_ramp", end_values=-a[1, 0]),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("f", AS_IN_NUMPY, ids=lambda f: f.__code__.co_firstlineno)
def test_the_value_is_that_of_a_plain_call(f):
    assert_allclose(pb.value_with_pullback(f, A.copy())[0], f(A.copy()), rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    "f",
    [
        lambda a: a.astype(int, casting="safe"),
        lambda a: np.array(a, np.float32, copy=False),
        lambda a: np.asarray(a.T, order="C", copy=False),
        lambda a: np.reshape(a.T, 6, copy=False),
        lambda a: np.concatenate([a, a], dtype=int),
        lambda a: np.stack([a, a], dtype=np.float32, casting="safe"),
        lambda a: np.add(a, a, dtype=int),
        lambda a: np.add(a, a, out=np.zeros((2, 3), np.float32), casting="safe"),
        lambda a: np.diagonal(a).fill(0),
        lambda a: np.zeros_like(a, device="gpu"),
        lambda a: as_strided(a, (2,), (8,), writeable=False).fill(0),
        lambda a: np.vsplit(a[0], 3),
        lambda a: np.sort(a, kind="fastest"),
        lambda a: np.select([a], [a]),
        lambda a: np.pad(a, 1.5),
    ],
    ids=lambda f: f.__code__.co_firstlineno,
)
def test_what_numpy_rejects_is_rejected(f):
    with pytest.raises((ValueError, TypeError)) as plain:
        f(A.copy())
    kind = TypeError if isinstance(plain.value, TypeError) else ValueError
    with pytest.raises((kind, pb.NotDifferentiableError)):
        pb.value_with_pullback(f, A.copy())


@pytest.mark.parametrize(
    "write",
    [
        lambda a: a.flat.__setitem__(slice(1, None), a.ravel()[:-1]),
        lambda a: np.place(a, np.arange(4) > 0, a),
        lambda a: np.fill_diagonal(a, a.diagonal()[::-1]),
    ],
)
def test_a_store_that_numpy_does_not_buffer_refuses_a_view_of_its_target(write):
    def f(x):
        write(a := x * 1)
        return np.sum(a)

    with pytest.raises(pb.NotDifferentiableError, match="Store a .copy"):
        pb.gradient(f, np.ones((2, 2)))
