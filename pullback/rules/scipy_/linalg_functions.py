"""Functions of a matrix, and the matrix equations of control theory."""

from typing import Any

import numpy as np

from ..elementary import require_real
from ..numpy_.floating import adjoint, is_complex
from ..op import NUMBERS, Array, Op
from ..shaping import conjugate
from ..table import defines, general, on_values
from .common import inexact, unsupported
from .library import linalg


def frechet_derivative(a: Array, direction: Array, name: str) -> Array:
    """The corner of f([[a, direction], [0, a]]). The direction is scaled so as not to disturb the algorithm."""
    if name == "logm" and np.iscomplexobj(direction) and not np.iscomplexobj(a):
        # Complex rounding would move a negative eigenvalue to either side of the branch cut.
        return frechet_derivative(a, direction.real, name) + 1j * frechet_derivative(a, direction.imag, name)
    n = a.shape[-1]
    size = np.max(np.abs(direction), axis=(-2, -1), keepdims=True)
    if not np.all(np.isfinite(size)):
        return (a + direction) * np.nan
    size = np.where(size == 0, 1, size) / (1 if name == "expm" else np.max(np.abs(a), axis=(-2, -1), keepdims=True))
    doubled = np.block([[a, direction / size], [np.zeros_like(a), a]])
    return getattr(linalg, name)(doubled)[..., :n, n:] * size


def _frechet_by_matrix(g: Array, y: Array, a: Array, direction: Array, name: str) -> Array:
    n, zero = a.shape[-1], np.zeros_like(a)
    both = _frechet(_upper_blocks(a, direction).mT, _upper_blocks(zero, g), name=name)
    return both[..., :n, :n] + both[..., n:, n:]


def _upper_blocks(diagonal: Array, corner: Array) -> Array:
    top, bottom = np.concatenate([diagonal, corner], -1), np.concatenate([np.zeros_like(diagonal), diagonal], -1)
    return np.concatenate([top, bottom], -2)


_frechet: Op = general(frechet_derivative, _frechet_by_matrix, lambda g, y, a, _, name: _frechet(a.mT, g, name=name))
exponential = general(linalg.expm, lambda g, y, a: _frechet(a.mT, g, name="expm"))
_logarithm = general(linalg.logm, lambda g, y, a: _frechet(a.mT, g, name="logm"))


def sylvester_solution(a: Array, b: Array, q: Array) -> Array:
    """SciPy's solver, which mistakes a real Schur form for a complex one unless all three have one type."""
    if not np.all(np.isfinite(q)):
        return q * np.nan
    dtype = np.result_type(a, b, q)
    return linalg.solve_sylvester(a.astype(dtype), b.astype(dtype), q.astype(dtype)).astype(dtype)


def _sylvester_pullback(g: Array, x: Array, a: Array, b: Array, q: Array) -> list[Array]:
    dq = sylvester(a.mT, b.mT, g)
    return [-dq @ x.mT, -x.mT @ dq, dq]


def _square_root_pullback(g: Array, y: Array, a: Array) -> Array:
    """A singular matrix's root has no derivative, but LAPACK would perturb the equation and return a large one."""
    is_singular = on_values(np.linalg.cond)(y) * np.finfo(y.dtype).eps > 0.1
    return sylvester(y.mT, y.mT, g) * np.expand_dims(np.where(is_singular, np.nan, 1), (-2, -1))


def _stein_pullback(g: Array, x: Array, a: Array, q: Array, method: str | None) -> list[Array]:
    dq = _stein(a.mT, g, method=method)
    return [dq @ conjugate(a) @ x.mT + conjugate(dq.mT @ a @ x), dq]


sylvester: Op = general(sylvester_solution, joint=_sylvester_pullback)
_stein: Op = general(linalg.solve_discrete_lyapunov, joint=_stein_pullback)
_square_root = general(linalg.sqrtm, _square_root_pullback)

defines(linalg.expm)(lambda A: exponential(np.atleast_2d(inexact(A))))
defines(linalg.logm)(lambda A: _logarithm(inexact(A)))
defines(linalg.sqrtm)(lambda A: _square_root(inexact(A)))
defines(linalg.sinhm)(lambda A: 0.5 * (exponential(inexact(A)) - exponential(-inexact(A))))
defines(linalg.coshm)(lambda A: 0.5 * (exponential(inexact(A)) + exponential(-inexact(A))))
defines(linalg.solve_sylvester)(lambda a, b, q: sylvester(*map(inexact, (a, b, q))))
defines(linalg.solve_discrete_lyapunov)(lambda a, q, method=None: _stein(inexact(a), inexact(q), method=method))


@defines(linalg.cosm)
def cosm(A: Array) -> Array:
    a = inexact(A)
    return 0.5 * (exponential(1j * a) + exponential(-1j * a)) if is_complex(a) else exponential(1j * a).real


@defines(linalg.sinm)
def sinm(A: Array) -> Array:
    a = inexact(A)
    return -0.5j * (exponential(1j * a) - exponential(-1j * a)) if is_complex(a) else exponential(1j * a).imag


@defines(linalg.fractional_matrix_power)
def fractional_power(A: Array, t: Array) -> Array:
    if type(t) in NUMBERS and t == int(t):
        return np.linalg.matrix_power(inexact(A), int(t))
    return exponential(t * _logarithm(inexact(A)))


@defines(linalg.solve_continuous_lyapunov, linalg.solve_lyapunov)
def solve_continuous_lyapunov(a: Array, q: Array) -> Array:
    a = np.atleast_2d(inexact(a))
    return sylvester(a, adjoint(a), np.atleast_2d(inexact(q)))


def _continuous_riccati_pullback(g: Array, x: Array, a: Array, b: Array, q: Array, r: Array, **_: Any) -> list[Array]:
    """The gain is optimal, so to first order only the Lyapunov equation of the closed loop matters."""
    gain = np.linalg.solve(r, b.mT @ x)
    dq = solve_continuous_lyapunov(a - b @ gain, -0.5 * (g + g.mT))
    da = 2 * x @ dq
    return [da, -da @ gain.mT, dq, gain @ dq @ gain.mT]


def _discrete_riccati_pullback(g: Array, x: Array, a: Array, b: Array, q: Array, r: Array, **_: Any) -> list[Array]:
    gain = np.linalg.solve(r + b.mT @ x @ b, b.mT @ x @ a)
    closed_loop = a - b @ gain
    dq = _stein(closed_loop, 0.5 * (g + g.mT), method=None)
    da = 2 * x @ closed_loop @ dq
    return [da, -da @ gain.mT, dq, gain @ dq @ gain.mT]


def _define_riccati(op: Op) -> None:
    @defines(op.evaluate)
    def body(a: Array, b: Array, q: Array, r: Array, e: Array = None, s: Array = None, balanced: bool = True) -> Array:
        if e is not None or s is not None:
            raise unsupported(f"linalg.{op.name}", "with e or s", "Substitute them into a, b and q.")
        operands = [np.atleast_2d(inexact(value)) for value in (a, b, q, r)]
        require_real(f"scipy.linalg.{op.name}", *operands)
        return op(*operands, balanced=balanced)


_define_riccati(general(linalg.solve_continuous_are, joint=_continuous_riccati_pullback))
_define_riccati(general(linalg.solve_discrete_are, joint=_discrete_riccati_pullback))
