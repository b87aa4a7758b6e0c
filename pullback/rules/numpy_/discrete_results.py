"""Functions whose results have no derivative: positions, counts, tests, types and text."""

from typing import Any

import numpy as np

from ..arrays import is_fortran
from ..op import PYTHON_NUMBERS, Rule, Tracer, dtype_of, operand
from ..table import defines, discrete

_POSITIONS = (
    "argsort argpartition argmax argmin nanargmax nanargmin argwhere flatnonzero lexsort searchsorted digitize "
    "count_nonzero ravel_multi_index unravel_index diag_indices_from tril_indices_from triu_indices_from"
)
_TESTS = "allclose isclose array_equal array_equiv isin isposinf isneginf iscomplex isreal"
_TEXT = "array2string array_repr array_str format_float_positional format_float_scientific"
discrete(*(getattr(np, name) for name in f"{_POSITIONS} {_TESTS} {_TEXT}".split()))
discrete(np.packbits, np.unpackbits, np.min_scalar_type, np.einsum_path, np.linalg.matrix_rank)
# These take only integers, which are traced in compiled code alone.
discrete(np.eye, np.identity, np.tri, np.indices, np.diag_indices, np.tril_indices, np.triu_indices)


def _of_same_type(value: Any) -> Any:
    """A plain stand-in for a tracer, which promotes as the tracer does."""
    if not isinstance(value, Tracer | list):
        return value
    x = operand(value)
    kind: Any = x.__class__
    if kind in PYTHON_NUMBERS:
        return kind(0)
    return np.zeros((), dtype_of(x)) if isinstance(x, np.ndarray) else dtype_of(x).type(0)


def _define_by_type(function: Rule) -> None:
    """These read only types, so compiled code knows their answers beforehand."""
    defines(function)(lambda *args, **kwargs: function(*map(_of_same_type, args), **kwargs))


for _function in (np.result_type, np.common_type, np.can_cast, np.iscomplexobj, np.isrealobj, np.finfo):
    _define_by_type(_function)
defines(np.isscalar)(lambda element: isinstance(element, np.generic | int | float | complex))
defines(np.iterable)(lambda y: not isinstance(y, Tracer) or bool(y.shape))
defines(np.isfortran)(lambda a: is_fortran(a))
