"""Eigenproblems, orthogonal factors and least squares: NumPy's routines, with SciPy's conventions."""

from typing import Any

import numpy as np

from ..elementary import require_real
from ..numpy_.floating import adjoint, is_complex, real_if_exact
from ..op import Array, dtype_of
from ..shaping import cast
from ..table import defines, general, on_values
from .common import defines_by_keyword, inexact, option, unsupported
from .library import linalg
from .linalg_functions import sylvester
from .linalg_solving import cholesky, matrices, mirrored, require_single, solve_triangular


def change_to_scipy_basis(vectors: Array, a: Array, b: Array, lower: bool, subset: Any, driver: Any) -> Array:
    """SciPy calls another LAPACK routine than NumPy, so its eigenvectors differ in sign, or within an eigenspace."""
    theirs = linalg.eigh(a, b, lower=lower, subset_by_index=subset, driver=driver)[1]
    change = np.linalg.solve(vectors, theirs)
    return np.where(np.abs(change) > np.sqrt(np.finfo(change.dtype).eps), change, 0)


def _subset(first_and_last: Any, n: Any) -> slice:
    if first_and_last is None:
        return slice(None)
    first, last = first_and_last
    if not 0 <= first <= last < n:
        raise ValueError(f"Requested eigenvalue indices are not valid. Valid range is [0, {n - 1}] and start <= end.")
    return slice(first, last + 1)


@defines(linalg.eigh)
def eigh(
    a: Array,
    b: Array = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    subset_by_index: Any = None,
    driver: str | None = None,
) -> Any:
    (a,) = matrices(check_finite, a)
    standard = mirrored(a, lower)
    if b is not None:
        factor = cholesky(mirrored(b := inexact(b), lower), lower=True, check_finite=check_finite)
        for _ in range(2):
            standard = adjoint(solve_triangular(factor, standard, lower=True, check_finite=False))
    chosen = _subset(subset_by_index, a.shape[-1])
    if eigvals_only:
        return np.linalg.eigvalsh(standard)[..., chosen]
    values, vectors = np.linalg.eigh(standard, "L" if lower else "U")
    if b is not None:
        vectors = solve_triangular(factor, vectors, trans="C", lower=True, check_finite=False)
    subset = None if subset_by_index is None else tuple(subset_by_index)
    change = on_values(change_to_scipy_basis)(vectors, a, b, lower, subset, driver)
    vectors, change = vectors[..., chosen], change[..., chosen, :]
    # A product would tie a simple eigenvalue's vector to those of repeated ones, which have no derivative.
    is_simple = np.sum(change != 0, axis=-2, keepdims=True) == 1
    signs = np.expand_dims(np.linalg.diagonal(change), -2)
    return values[..., chosen], np.where(is_simple & (signs != 0), vectors * signs, vectors @ change)


@defines(linalg.eigvalsh)
def eigvalsh(
    a: Array,
    b: Array = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    subset_by_index: Any = None,
    driver: str | None = None,
) -> Array:
    return eigh(a, b, lower=lower, eigvals_only=True, check_finite=check_finite, subset_by_index=subset_by_index)


def _tridiagonal(d: Array, e: Array) -> Array:
    d, e = inexact(d), inexact(e)
    require_single("eigh_tridiagonal", d[..., None], e[..., None])
    return np.diag(d) + np.diag(e, -1) + np.diag(e, 1)


def tridiagonal_signs(vectors: Array, d: Array, e: Array, select: str, select_range: Any) -> Array:
    return np.sign(np.sum(vectors * linalg.eigh_tridiagonal(d, e, False, select, select_range)[1], axis=0))


@defines(linalg.eigh_tridiagonal)
def eigh_tridiagonal(
    d: Array, e: Array, eigvals_only: bool = False, select: str = "a", select_range: Any = None
) -> Any:
    if select not in ("a", "i"):
        raise unsupported("linalg.eigh_tridiagonal", f"with select={select!r}", 'Select by index, with "i".')
    matrix = _tridiagonal(d, e)
    chosen = _subset(None if select == "a" else select_range, matrix.shape[0])
    if eigvals_only:
        return np.linalg.eigvalsh(matrix)[chosen]
    values, vectors = (part[..., chosen] for part in np.linalg.eigh(matrix))
    return values, vectors * on_values(tridiagonal_signs)(vectors, inexact(d), inexact(e), select, select_range)


defines(linalg.eigvalsh_tridiagonal)(
    lambda d, e, select="a", select_range=None: eigh_tridiagonal(d, e, True, select, select_range)
)


def _standard_problem(name: str, a: Array, b: Array, check_finite: bool) -> Array:
    if b is not None:
        raise unsupported(f"linalg.{name}", "with b", "Use eigh if both are symmetric, or else pass solve(b, a).")
    return matrices(check_finite, a)[0]


def _as_complex(values: Array) -> Array:
    return cast(values, np.promote_types(dtype_of(values), np.complex64))


@defines(linalg.eig)
def eig(a: Array, b: Array = None, *, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Array, Array]:
    values, vectors = np.linalg.eig(a := _standard_problem("eig", a, b, check_finite))
    is_real = not is_complex(a) and not is_complex(real_if_exact(_as_complex(values)))
    return _as_complex(values), vectors.real if is_real else vectors


@defines_by_keyword(linalg.eigvals)  # SciPy 1.18 put another parameter before check_finite
def eigvals(a: Array, b: Array = None, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return _as_complex(np.linalg.eigvals(_standard_problem("eigvals", a, b, check_finite)))


@defines(linalg.svd)
def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    (a,) = matrices(check_finite, a)
    return tuple(np.linalg.svd(a, full_matrices)) if compute_uv else np.linalg.svdvals(a)


defines(linalg.svdvals)(lambda a, overwrite_a=False, check_finite=True: svd(a, False, False, False, check_finite))


@defines(linalg.qr)
def qr(a: Array, overwrite_a: bool = False, *, mode: str = "full", check_finite: bool = True) -> Any:
    if mode not in ("full", "economic", "r"):
        raise unsupported("linalg.qr", f"with mode={mode!r}", 'Use "full", "economic" or "r".')
    factors = tuple(np.linalg.qr(matrices(check_finite, a)[0], "reduced" if mode == "economic" else "complete"))
    return factors[1:] if mode == "r" else factors


@defines(linalg.lstsq)
def lstsq(
    a: Array,
    b: Array,
    cond: float | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> Any:
    a, b = matrices(check_finite, a, b)
    require_single("lstsq", a, b)
    x, residues, rank, s = np.linalg.lstsq(a, b, float(np.finfo(a.dtype).eps) if cond is None else cond)
    if lapack_driver == "gelsy":
        return x, residues[:0], rank, None
    return x, residues[0] if b.ndim == 1 and residues.size else residues, rank, s


@defines(linalg.pinv)
def pinv(a: Array, *, rtol: Any = None, check_finite: bool = True) -> Array:
    return np.linalg.pinv(matrices(check_finite, a)[0], rtol=rtol)


@defines(linalg.pinvh)
def pinvh(a: Array, *, rtol: float | None = None, lower: bool = True, check_finite: bool = True) -> Array:
    return pinv(mirrored(inexact(a), lower), rtol=rtol, check_finite=check_finite)


@defines(linalg.norm)
def norm(a: Array, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True) -> Array:
    return np.linalg.norm(matrices(check_finite, a)[0], ord, axis, keepdims)


def polar_factor(a: Array) -> Array:
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return u @ vh


def _polar_pullback(g: Array, u: Array, a: Array) -> Array:
    """A Sylvester equation gives the turn. Singular vectors would fail at a rotation, whose singular values tie."""
    if a.shape[-2] < a.shape[-1]:
        return _polar_pullback(g.mT, u.mT, a.mT).mT
    stretch, inside = u.mT @ a, u.mT @ g
    turn = u @ sylvester(stretch, stretch, inside - inside.mT)
    return turn if a.shape[-2] == a.shape[-1] else turn + np.linalg.solve(stretch.mT, (g - u @ inside).mT).mT


_polar = general(polar_factor, _polar_pullback)


@defines(linalg.polar)
def polar(a: Array, side: str = "right") -> tuple[Array, Array]:
    require_real("scipy.linalg.polar", a := inexact(a))
    u = _polar(a)
    return u, u.mT @ a if option("side", side, {"right": True, "left": False}) else a @ u.mT


@defines(linalg.orthogonal_procrustes)
def orthogonal_procrustes(A: Array, B: Array, check_finite: bool = True) -> tuple[Array, Array]:
    a, b = matrices(check_finite, A, B)
    rotation, stretch = polar(a.mT @ b)
    return rotation, np.linalg.trace(stretch)
