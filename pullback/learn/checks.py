"""Conversions and checks that are safe inside a differentiated function."""

from typing import Any, TypeAlias

import numpy as np

import pullback as pb

Array: TypeAlias = Any


class LearnError(pb.PullbackError, ValueError):
    """Data, a setting or a file that cannot be used. The message gives the line, the cause and the remedy."""


def as_array(values: Any) -> Array:
    return values if isinstance(values, np.ndarray | np.generic) else np.asarray(values)


def as_floats(values: Any) -> Array:
    """Integers become floats: as parameters they would have no derivative, and as data they could wrap around."""
    if isinstance(values, float):
        return values
    array = as_array(values)
    return array if array.dtype.kind in "fc" else array.astype(float)


def as_rows(values: Any) -> Array:
    """A matrix with one row for each sample. A vector is a single column, and further axes are flattened."""
    array = as_array(values)
    if array.ndim == 0:
        raise LearnError("A single number is not a batch.", "Pass an array with one row for each sample.")
    return array if array.ndim == 2 else np.reshape(array, (len(array), -1) if array.ndim > 2 else (len(array), 1))


def as_batch(values: Any, columns: int | None = None) -> Array:
    batch = as_rows(as_floats(values))
    if columns is not None and batch.shape[1] != columns:
        raise LearnError(
            f"A batch of shape {np.shape(values)} is given where {columns} column(s) are needed.",
            "Pass one row for each sample (`sample[None]` for a single one), and match the sizes of joined models.",
        )
    return batch


def logarithm_of_positive(name: str, value: Any) -> Array:
    """A positive parameter is stored as its logarithm, so that no step of an optimizer can make it negative."""
    value = as_floats(value)
    if not np.all((value > 0) & (value < np.inf)):
        raise LearnError(f"{name} is {value}.", f"Give a positive, finite {name}.")
    return np.log(value)


def require_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise LearnError(f"{name} is {value!r}.", f"Give a whole number, {least} or more.")


def refuse_rows(is_wrong: Array, values: Array, first_row: int, what: str, remedy: str) -> None:
    """Name the first entry of `values` that `is_wrong`, if there is one."""
    if np.any(is_wrong):
        place = np.unravel_index(np.argmax(is_wrong), is_wrong.shape)
        column = f", column {place[1]}" if is_wrong.ndim == 2 and is_wrong.shape[1] > 1 else ""
        found = "NaN" if np.isnan(values[place]) else values[place]
        raise LearnError(f"The {what} hold {found} in row {first_row + place[0]}{column}.", remedy)


def require_finite(what: str, values: Array, first_row: int = 0) -> None:
    refuse_rows(~np.isfinite(values), values, first_row, what, "Drop that row or fill in its value.")


def require_same_rows(name: str, count: int, other_name: str, other_count: int) -> None:
    if count != other_count:
        raise LearnError(
            f"The {name} have {count} rows but the {other_name} have {other_count}, "
            f"so row {min(count, other_count)} has no partner.",
            "Give both one row for each sample.",
        )
