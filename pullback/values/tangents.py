"""Working with a differentiable value as a point of a vector space."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import bad_input, name_of
from ..rules.arrays import array, is_array
from ..rules.op import Array, dtype_of, operand, shape_of
from ..rules.scalars import item
from ..rules.shaping import cast, convert, reshape
from .derived import rederive
from .trees import CONSTANT, Structure, leaves_of, number_kind, structure_of, tangent_from, tangent_leaves, with_leaves


def real_structure(value: Any) -> Structure:
    """Integers count as real numbers in a value that has no floating leaf."""
    structure = structure_of(value)
    return structure if structure.leaf_count else structure_of(value, "iu")


def result_structure(value: Any, function: Any) -> Structure:
    """An integer in a result is a number with slope zero: `max(x, 0)` is one at some points only."""
    structure = structure_of(value, "fciu")
    if structure is CONSTANT and not number_kind(value):
        raise bad_input(
            f"{name_of(function)} returned a {value.__class__.__name__}, which has no derivative.",
            "Return floats, arrays, or tuples, lists, dicts or dataclasses of them.",
        )
    return structure


def as_real(leaf: Array) -> Array:
    if number_kind(leaf) in "fc":
        return operand(leaf)
    leaf = convert(leaf, dtype=np.dtype(float))
    return leaf if is_array(leaf) else item(leaf)


def shaped_like(new: Array, leaf: Array) -> Array:
    """`new`, with the dtype of `leaf`, as the same kind of thing: an array, or a scalar."""
    if type(new) is type(leaf) is np.ndarray and new.dtype is leaf.dtype:
        return new
    new = cast(new, dtype_of(leaf))
    if is_array(leaf):
        return new if is_array(new) else array(new)
    return new[()] if is_array(new) else new


def require_real(directions: Sequence[Array], likes: Sequence[Array]) -> None:
    """A real number cannot move in an imaginary direction, and dropping that part would be silently wrong."""
    for direction, like in zip(directions, likes):
        if number_kind(direction) == "c" and number_kind(like) != "c" and np.any(np.imag(direction) != 0):
            raise bad_input(
                "A complex direction is given for a real value.", "Give its real and imaginary parts in two calls."
            )


def zero_like(leaf: Array) -> Array:
    return shaped_like(np.zeros_like(leaf, order="C") if type(leaf) is np.ndarray else np.zeros_like(leaf), leaf)


def zero_tangent(value: Any) -> Any:
    """The tangent of `value` that is zero everywhere."""
    structure = real_structure(value)
    return tangent_from(structure, (zero_like(as_real(leaf)) for leaf in leaves_of(structure, value)))


def move(value: Any, along: Any, by: float = 1.0) -> Any:
    """A new value: `value + by * along`, where `along` is a tangent of it."""
    structure = real_structure(value)
    leaves = [*map(as_real, leaves_of(structure, value))]
    steps = tangent_leaves(structure, leaves, along, "The tangent")
    moved = (shaped_like(leaf + by * (0 if step is None else step), leaf) for leaf, step in zip(leaves, steps))
    return with_leaves(structure, value, moved, rederive)


def joined(leaves: Sequence[Array]) -> Array:
    """The leaves' elements as one real vector. A complex leaf gives its real parts, then its imaginary ones."""
    parts = [part for leaf in leaves for part in ((leaf.real, leaf.imag) if number_kind(leaf) == "c" else (leaf,))]
    return np.concatenate([reshape(part, shape=(np.size(part),)) for part in parts]) if parts else np.zeros(0)


def real_size(leaf: Array) -> int:
    return np.size(leaf) * (2 if number_kind(leaf) == "c" else 1)


def spans_of(leaves: Sequence[Array]) -> list[slice]:
    """Where each leaf is in `joined(leaves)`."""
    return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(map(real_size, leaves))])]


def parted(vector: Array, likes: Sequence[Array]) -> list[Array]:
    """The inverse of `joined`."""
    parts = []
    for like, span in zip(likes, spans_of(likes)):
        part = vector[span]
        if number_kind(like) == "c":
            part = part[: np.size(like)] + 1j * part[np.size(like) :]
        parts.append(shaped_like(reshape(part, shape=shape_of(like)).copy(), like))
    return parts


def agree(a: Any, b: Any) -> bool:
    """To rounding, which a long or ill-conditioned computation magnifies."""
    first, second = ([*leaves_of(structure_of(x), x)] for x in (a, b))
    if [*map(np.shape, first)] != [*map(np.shape, second)]:
        return False
    sizes = [np.max(np.abs(x), where=np.isfinite(x), initial=0.0) for x in second]
    for x, y, size in zip(first, second, sizes):
        tolerance = float(np.finfo(np.result_type(y)).eps) ** (1 / 3)
        if not np.allclose(x, y, rtol=0, atol=tolerance * size + tolerance**2 * max(*sizes, 1e-3), equal_nan=True):
            return False
    return True


class Unflatten:
    """Makes a value like the flattened one from a vector. It can be differentiated and pickled."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self, vector: Array) -> Any:
        structure, vector = real_structure(self.value), operand(vector)
        likes = [*map(as_real, leaves_of(structure, self.value))]
        if shape_of(vector) != (size := sum(map(real_size, likes)),):
            raise bad_input(f"This vector has shape {shape_of(vector)}.", f"Give unflatten a vector of length {size}.")
        return with_leaves(structure, self.value, iter(parted(vector, likes)), rederive)


def flatten(value: Any) -> tuple[Array, Callable[[Array], Any]]:
    """The real numbers of `value` as one vector, and the function that turns such a vector back into a value."""
    structure = real_structure(value)
    leaves = [*leaves_of(structure, value)]
    return joined([*map(as_real, leaves)]), Unflatten(with_leaves(structure, value, iter(leaves)))
