"""`np.einsum`, as transposes, sums, elementwise products and matrix products."""

import itertools
import math
import string
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ..arrays import asarray, is_array
from ..indexing import scatter
from ..op import Array, Shape, Tracer
from ..reductions import as_dtype
from ..shaping import same_extent, same_shape
from ..table import defines, linear
from ..ufuncs import deliver

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_UNKNOWN_EXTENT = 64  # what a run-time extent counts as, in choosing the order of the products


class Term(NamedTuple):
    """An array with one character to name each axis."""

    array: Array
    labels: str

    def extents(self, labels: str) -> Shape:
        return tuple(self.array.shape[self.labels.index(label)] for label in labels)

    def arranged(self, labels: str) -> Array:
        """The array with its axes in the order of `labels`, and a new axis for each label that it lacks."""
        axes = tuple(self.labels.index(label) for label in labels if label in self.labels)
        moved = self.array if axes == tuple(range(len(axes))) else np.transpose(self.array, axes)
        if len(axes) in (0, len(labels)):
            return moved
        return moved[tuple(slice(None) if label in self.labels else None for label in labels)]

    def grouped(self, batch: str, *groups: str) -> Array:
        """The array with the axes of `batch`, and then one axis for each group."""
        moved = self.arranged(batch + "".join(groups))
        shape = (*self.extents(batch), *(math.prod(self.extents(group)) for group in groups))
        return moved if same_shape(moved.shape, shape) else np.reshape(moved, shape)

    def summed_to(self, wanted: str) -> "Term":
        axes = tuple(i for i, label in enumerate(self.labels) if label not in wanted)
        return Term(np.sum(self.array, axis=axes), _among(self.labels, wanted)) if axes else self


def _among(labels: str, others: str) -> str:
    return "".join(label for label in labels if label in others)


def _without(labels: str, others: str) -> str:
    return "".join(label for label in labels if label not in others)


def _distinct(labels: str) -> str:
    return "".join(dict.fromkeys(labels))


def _from_sublists(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """`einsum(a, [0, 1], b, [1], [0])` in the form with a string."""

    def spelled(sublist: Any) -> str:
        return "".join("..." if label is ... else _LETTERS[label] for label in sublist)

    inputs = ",".join(map(spelled, arguments[1::2]))
    return inputs + (f"->{spelled(arguments[-1])}" if len(arguments) % 2 else ""), *arguments[:-1:2]


def _parsed(subscripts: str, arrays: list[Array]) -> tuple[list[Term], str]:
    """The terms and the labels of the result, with characters of their own for the axes under an ellipsis."""
    # NumPy checks the subscripts, on stand-ins with one entry, and words the error.
    np.einsum(subscripts, *(np.zeros((1,) * x.ndim) for x in arrays))
    inputs, arrow, output = subscripts.replace(" ", "").replace("...", ".").partition("->")
    spanned = [x.ndim - len(labels) + 1 if "." in labels else 0 for x, labels in zip(arrays, inputs.split(","))]
    ellipsis = "".join(chr(0x100 + i) for i in range(max(spanned)))
    terms = [
        Term(x, labels.replace(".", ellipsis[len(ellipsis) - count :]))
        for x, labels, count in zip(arrays, inputs.split(","), spanned)
    ]
    if not arrow:
        output = "." + "".join(
            sorted(label for label, count in Counter(inputs).items() if count == 1 and label.isalpha())
        )
    return terms, output.replace(".", ellipsis)


def _diagonal_index(labels: tuple[int, ...], shape: Shape) -> tuple[Array, ...]:
    """The entries at which the axes that share a number agree. The numbers are those of the result's axes."""
    return tuple(np.arange(n)[(slice(None),) + (None,) * (max(labels) - label)] for label, n in zip(labels, shape))


def einsum_diagonal(x: Array, labels: tuple[int, ...]) -> Array:
    return np.einsum(x, labels, list(range(max(labels) + 1)))


_diagonal_view = linear(
    einsum_diagonal, lambda g, x, labels: scatter(g, index=_diagonal_index(labels, x.shape), shape=x.shape), view=True
)


def _on_diagonals(term: Term, as_view: bool) -> Term:
    distinct = _distinct(term.labels)
    if distinct == term.labels:
        return term
    if term.array.shape != term.extents(term.labels):
        raise ValueError(f"dimensions in an operand of shape {term.array.shape} don't match for a repeated index")
    numbers = tuple(map(distinct.index, term.labels))
    if as_view:
        return Term(_diagonal_view(term.array, labels=numbers), distinct)
    return Term(term.array[_diagonal_index(numbers, term.array.shape)], distinct)


def _without_repeated_axes(terms: list[Term]) -> list[Term]:
    """Drop each axis of length one that broadcasts against a longer one."""
    long = "".join(label for x, labels in terms for label, n in zip(labels, x.shape) if not same_extent(n, 1))
    squeezed = []
    for x, labels in terms:
        dropped = "".join(label for label, n in zip(labels, x.shape) if same_extent(n, 1) and label in long)
        index = tuple(0 if label in dropped else slice(None) for label in labels)
        squeezed.append(Term(x[index], _without(labels, dropped)) if dropped else Term(x, labels))
    return squeezed


def _product(a: Term, b: Term, wanted: str) -> Term:
    a, b = a.summed_to(wanted + b.labels), b.summed_to(wanted + a.labels)
    shared = _among(a.labels, b.labels)
    batch, inner = _among(shared, wanted), _without(shared, wanted)
    rows, columns = _without(a.labels, shared), _without(b.labels, shared)
    if not inner or batch and not (rows and columns):  # a stack of thin matrix products is slower than this
        labels = _distinct(a.labels + b.labels if len(a.labels) >= len(b.labels) else b.labels + a.labels)
        return Term(a.arranged(labels) * b.arranged(labels), labels).summed_to(wanted)
    if a.extents(inner) != b.extents(inner):
        raise ValueError(f"einsum operands of shapes {a.array.shape} and {b.array.shape} could not be broadcast")
    left = a.grouped(batch, *filter(None, (rows, inner)))
    found = left @ b.grouped(batch, *filter(None, (inner, columns)))
    shape = a.extents(batch + rows) + b.extents(columns)
    return Term(found if same_shape(found.shape, shape) else np.reshape(found, shape), batch + rows + columns)


def _contracted(terms: list[Term], output: str) -> Term:
    """Multiply pair by pair, always the pair that shrinks the most."""
    extents = {
        label: _UNKNOWN_EXTENT if isinstance(n, Tracer) else n
        for x, labels in terms
        for label, n in zip(labels, x.shape)
    }

    def size(labels: str) -> int:
        return math.prod(extents[label] for label in set(labels))

    def wanted_after(pair: tuple[int, int]) -> str:
        return output + "".join(term.labels for i, term in enumerate(terms) if i not in pair)

    def growth(pair: tuple[int, int]) -> int:
        a, b = (terms[i].labels for i in pair)
        return size(_among(a + b, wanted_after(pair))) - size(a) - size(b)

    while len(terms) > 1:
        pair = min(itertools.combinations(range(len(terms)), 2), key=growth)
        product = _product(terms[pair[0]], terms[pair[1]], wanted_after(pair))
        terms = [product, *(term for i, term in enumerate(terms) if i not in pair)]
    return terms[0].summed_to(output)


@defines(np.einsum)
def einsum(*operands: Any, out: Array = None, dtype: Any = None, optimize: Any = False) -> Array:
    """`optimize` has no bearing on the result: the order of the products is always chosen."""
    subscripts, *arrays = operands if isinstance(operands[0], str) else _from_sublists(operands)
    arrays = [*map(asarray, arrays)]
    if dtype is None:  # a product of two masks must count, as it does beside a floating operand
        dtype = np.result_type(*(x.dtype for x in arrays))
    terms, output = _parsed(subscripts, [as_dtype(x, dtype) for x in arrays])
    is_view = len(terms) == 1 and not _without(terms[0].labels, output)
    terms = _without_repeated_axes([_on_diagonals(term, is_view) for term in terms])
    found = as_dtype(_contracted(terms, output).arranged(output), dtype)  # a sum widens integers
    return deliver(found[()] if is_array(found) and not output else found, out)
