"""What stands for the `np.matrix` that some methods of a sparse matrix give."""

from typing import Any

import numpy as np

from ..op import Array, Rule, Wrapper, refuse

# These convert an np.matrix to an array, and give no np.matrix back.
_TAKE_A_MATRIX = (
    *(np.asarray, np.ravel, np.array, np.trace),
    *(np.linalg.det, np.linalg.slogdet, np.linalg.norm, np.linalg.eigvalsh),
)


class DenseMatrix(Wrapper):
    """It serves only to be made an array."""

    def __init__(self, values: Array) -> None:
        self.A, self.A1, self.shape = values, np.reshape(values, -1), values.shape

    def _operand(self) -> Array:
        return self.A

    def refused(self, *args: Any, **kwargs: Any) -> Any:
        raise refuse(
            "An np.matrix holds differentiated values, and only its conversion to an array is supported.",
            "Use np.asarray(m) or .toarray(), or sparse arrays such as csr_array in place of sparse matrices.",
        )

    def __getattr__(self, name: str) -> Any:
        return object.__getattribute__(self, name) if name.startswith("_") else self.refused()

    __array_ufunc__ = __array__ = __getitem__ = __setitem__ = __neg__ = __pow__ = refused
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __matmul__ = __rmatmul__ = __truediv__ = refused


def require_same_as_array(function: Rule, args: tuple[Any, ...]) -> None:
    """NumPy may have a `DenseMatrix` only where an array means the same."""
    if function not in _TAKE_A_MATRIX and str(function.__module__).startswith("numpy"):
        if function is not np.linalg.solve or type(args[1]) is DenseMatrix:
            DenseMatrix.refused(args[0])
