"""Taking nested containers apart into their real leaves, and putting them together again."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from types import MethodType
from typing import Any, Literal, NamedTuple

import numpy as np

from ..errors import bad_input
from ..rules.op import PLAIN, Array, Tracer, dtype_of, operand, require_shallow, shape_of
from .fields import MARKED, TangentVector, attribute_names, attribute_traits, is_cached

NUMERIC = "biufc"  # the letters of the dtypes that hold numbers
Kind = Literal["leaf", "constant", "sequence", "record", "mapping", "object"]


class Structure(NamedTuple):
    """Where the real leaves of a value are."""

    kind: Kind
    keys: tuple[Any, ...] = ()
    children: tuple[Structure, ...] = ()
    leaf_count: int = 0
    tuple_type: Any = None  # the class, if it is a tuple


LEAF = Structure("leaf", leaf_count=1)
CONSTANT = Structure("constant")


def number_kind(value: Any) -> str:
    """NumPy's letter for the type of a number or an array; empty for anything else."""
    if type(value) in PLAIN or isinstance(value, Tracer | np.ndarray):
        return dtype_of(value).kind
    return "f" if isinstance(value, float) else ""


def layout_of(value: Any) -> tuple[Kind, tuple[Any, ...]] | None:
    """The kind of a container and the keys of its parts."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return "record", value._fields
    if isinstance(value, list | tuple):
        return "sequence", tuple(range(len(value)))
    if isinstance(value, dict):
        return "mapping", tuple(value)
    if dataclasses.is_dataclass(type(value)) or getattr(type(value), MARKED, False):
        return "object", attribute_names(value)
    return None


def part_of(value: Any, kind: Kind, key: Any) -> Any:
    return getattr(value, key) if kind in ("object", "record") else value[key]


def structure_of(value: Any, kinds: str = "fc", depth: int = 0) -> Structure:
    """The leaves are the numbers and arrays whose dtype is of one of `kinds`."""
    if letter := number_kind(value):
        return LEAF if letter in kinds else CONSTANT
    layout = layout_of(value)
    if layout is None:
        return CONSTANT
    require_shallow(depth)
    kind, keys = layout
    real = attribute_traits(type(value))[1] if kind in ("object", "record") else ()
    children = [structure_of(part_of(value, kind, key), kinds + "iu" * (key in real), depth + 1) for key in keys]
    count = sum(child.leaf_count for child in children)
    return Structure(kind, keys, tuple(children), count, type(value) if isinstance(value, tuple) else None)


def leaves_of(structure: Structure, value: Any) -> Iterator[Any]:
    if structure is LEAF:
        yield value
    for key, child in zip(structure.keys, structure.children):
        if child.leaf_count:
            yield from leaves_of(child, part_of(value, structure.kind, key))


def with_leaves(
    structure: Structure, value: Any, leaves: Iterator[Any], copied: Callable[[Any, Any], None] | None = None
) -> Any:
    """A copy of `value` with other leaves. `copied(original, copy)` hears of each mutable container."""
    if structure is LEAF:
        return next(leaves)
    if not structure.leaf_count:
        return value
    parts = [
        with_leaves(child, part_of(value, structure.kind, key), leaves, copied)
        for key, child in zip(structure.keys, structure.children)
    ]
    if isinstance(value, tuple):
        return tuple.__new__(type(value), parts)
    twin = copy.copy(value)  # not the constructor, which would run `__post_init__` again
    for key, part in zip(structure.keys, parts):
        if structure.kind == "object":
            object.__setattr__(twin, key, part)
        else:
            twin[key] = part
    if structure.kind == "mapping" and type(value).__dictoffset__:
        _share_items_as_attributes(value, twin)
    for name, part in [*getattr(twin, "__dict__", {}).items()]:
        if is_cached(twin, name):
            del vars(twin)[name]
        elif type(part) is MethodType and part.__self__ is value:
            vars(twin)[name] = MethodType(part.__func__, twin)
    if copied is not None:
        copied(value, twin)
    return twin


def _share_items_as_attributes(original: Any, twin: Any) -> None:
    """For a dict whose items are its attributes too, as with `self.__dict__ = self`."""
    if vars(original) is original:
        object.__setattr__(twin, "__dict__", twin)
    else:
        vars(twin).update({key: twin[key] for key, part in vars(original).items() if original.get(key, twin) is part})


def tangent_from(structure: Structure, leaves: Iterator[Any]) -> Any:
    """The tangent that has these leaves. It does not look at the value, which may have been changed since."""
    if structure is LEAF:
        return next(leaves)
    if structure is CONSTANT:
        return None
    parts = [tangent_from(child, leaves) for child in structure.children]
    if structure.kind == "object":
        return TangentVector(**dict(zip(structure.keys, parts)))
    if structure.kind == "mapping":
        return dict(zip(structure.keys, parts))
    return parts if structure.tuple_type is None else tuple.__new__(structure.tuple_type, parts)


def tangent_leaves(structure: Structure, likes: Iterable[Array], tangent: Any, what: str) -> list[Array | None]:
    """The leaves of a tangent that the user gave, checked against the leaves `likes`. None stands for zero."""
    expected, found = iter(likes), list[Array | None]()

    def mismatch(path: str, problem: str) -> Exception:
        return bad_input(f"{what}{path and f' at {path}'} {problem}.", "Give it the structure and shape of its value.")

    def visit(structure: Structure, part: Any, path: str) -> None:
        if part is None or not structure.leaf_count:
            found.extend(None for _ in zip(range(structure.leaf_count), expected))
        elif structure is LEAF:
            like = next(expected)
            if not (number_kind(part) or isinstance(part, list | tuple)):
                raise mismatch(path, f"is a {type(part).__name__}, where a number or an array is needed")
            if shape_of(part := operand(part)) != shape_of(like):
                raise mismatch(path, f"has shape {shape_of(part)}, where shape {shape_of(like)} is needed")
            found.append(part)
        else:
            by_position = structure.kind in ("sequence", "record")
            if by_position and not (
                isinstance(part, list | tuple | np.ndarray) and _length(part) == len(structure.keys)
            ):
                raise mismatch(path, f"must be a sequence of {len(structure.keys)} parts")
            for position, (key, child) in enumerate(zip(structure.keys, structure.children)):
                try:
                    piece = (
                        part[position] if by_position else part[key] if isinstance(part, dict) else getattr(part, key)
                    )
                except (KeyError, AttributeError, TypeError):
                    if child.leaf_count:
                        raise mismatch(path, f"has no part {key!r}") from None
                    piece = None
                visit(child, piece, f"{path}.{key}" if structure.kind == "object" else f"{path}[{key!r}]")

    visit(structure, tangent, "")
    return found


def _length(value: Any) -> int | None:
    return len(value) if getattr(value, "ndim", 1) else None


def map_leaves(function: Callable[[Any], Any], value: Any, kinds: str = "fc") -> Any:
    structure = structure_of(value, kinds)
    return with_leaves(structure, value, map(function, leaves_of(structure, value)))


def map_parts(convert: Callable[[Any], Any], container: Any) -> Any:
    """A list, tuple or dict like `container`, with `convert` of each of its parts."""
    if type(container) is dict:
        return {key: convert(part) for key, part in container.items()}
    parts = [convert(part) for part in container]
    return parts if type(container) is list else tuple.__new__(type(container), parts)


def mapped(convert: Callable[[Any], Any], value: Any) -> Any:
    """`convert` of everything inside nested lists, tuples and dicts."""
    if type(value) in (list, tuple, dict) or isinstance(value, tuple) and hasattr(value, "_fields"):
        return map_parts(lambda part: mapped(convert, part), value)
    return convert(value)
