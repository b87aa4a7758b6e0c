"""Problems whose solution is a choice, which stays the same nearby."""

import numpy as np

from ..op import Array
from ..table import defines, discrete, on_values
from .common import double
from .library import optimize

discrete(optimize.linear_sum_assignment)


@defines(optimize.nnls)
def nnls(A: Array, b: Array, *, maxiter: int | None = None) -> tuple[Array, Array]:
    """A least-squares fit of the columns whose coefficients are positive."""
    A, b = double(A), np.reshape(double(b), -1)
    is_free = on_values(optimize.nnls)(A, b, maxiter=maxiter)[0] > 0
    x = np.where(is_free, np.linalg.lstsq(np.where(is_free, A, 0), b)[0], 0)
    return x, np.linalg.norm(A @ x - b)
