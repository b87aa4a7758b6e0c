"""Short text for values, arguments and operations."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..closures.stores import ASSIGN
from ..rules.indexing import getitem
from ..rules.op import Op
from ..values.point import POSITIONAL, Point, parameters_of
from ..values.trees import LEAF, Structure
from .passes import STORES

SHOWN_ELEMENTS = 4  # of a larger array, only the shape is shown
_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**", "remainder": "%", "matmul": "@"}
_PREFIX = {"negative": "-", "positive": "+"}


def _shape_text(array: Any) -> str:
    return "x".join(map(str, array.shape))


def value_text(value: Any, digits: int = 6) -> str:
    if value is None:
        return ""
    array = np.asarray(value)
    if array.ndim == 0:
        return str(value) if array.dtype.kind in "biu" else format(array.item() + 0.0, f".{digits}g")  # no "-0"
    if array.size <= SHOWN_ELEMENTS:
        return f"[{', '.join(value_text(part, min(digits, 4)) for part in array)}]"
    flaw = " with nan" if np.isnan(array).any() else " with inf" if np.isinf(array).any() else ""
    return f"<array {_shape_text(array)}{flaw}>"


def constant_text(value: Any) -> str:
    """An operand that is not differentiated. The tape may not have kept an array's contents, only its shape."""
    return f"<const {_shape_text(value)}>" if np.ndim(value) else value_text(value)


def _parameter_text(value: Any) -> str:
    if isinstance(value, slice):
        ends = ["" if end is None else str(end) for end in (value.start, value.stop, value.step)]
        return ":".join(ends).removesuffix(":")
    if isinstance(value, np.ndarray | list):
        return value_text(value)
    return "..." if value is ... else getattr(value, "__name__", str(value))


def _index_text(index: Any) -> str:
    return ", ".join(map(_parameter_text, index)) if isinstance(index, tuple) and index else _parameter_text(index)


def operation_name(op: Op) -> str:
    return op.name.lstrip("_")


def formula(op: Op, operands: Sequence[str], params: Mapping[str, Any]) -> str:
    if op is getitem:
        return f"{operands[0]}[{_index_text(params['index'])}]"
    if op in STORES:
        return f"{operands[0]}[{_index_text(params['index'])}] {'=' if op is ASSIGN else '+='} {operands[1]}"
    if op.form != "closure" and op.name in _INFIX:
        left = f"({operands[0]})" if op.name == "power" and operands[0].startswith("-") else operands[0]
        return f"{left} {_INFIX[op.name]} {operands[1]}"
    if op.form != "closure" and op.name in _PREFIX:
        return _PREFIX[op.name] + operands[0]
    options = [
        f"{key}={_parameter_text(part)}" for key, part in params.items() if part is not None and part is not False
    ]
    return f"{operation_name(op)}({', '.join([*operands, *options])})"


def input_names(point: Point) -> list[str]:
    """How the user would spell each leaf of the point: `x`, `spring.mass`, `weights['b'][0]`."""
    names = [parameter.name for parameter in parameters_of(point.function) if parameter.kind in POSITIONAL]
    names += [f"args[{position}]" for position in range(len(point.args) - len(names))]
    roots = [names[slot] if isinstance(slot, int) else slot for slot in point.slots]
    return [path for root, child in zip(roots, point.structure.children) for path in _paths(child, root)]


def _paths(structure: Structure, path: str) -> Iterator[str]:
    if structure is LEAF:
        yield path
    for key, child in zip(structure.keys, structure.children):
        yield from _paths(child, f"{path}.{key}" if structure.kind in ("object", "record") else f"{path}[{key!r}]")
