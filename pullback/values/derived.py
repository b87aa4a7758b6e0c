"""Attributes that an object works out from its others: in a dataclass's `__post_init__`, or on first use."""

import copy
import dataclasses
import inspect
from typing import Any

import numpy as np

from ..errors import bad_input
from ..rules.op import Array, Tracer, reach, top_trace
from ..syntax.assignments import Assignment, assignments_of
from .fields import MARKED, attribute_names, attribute_traits
from .reachable import floats_in
from .trees import leaves_of, structure_of


def rederive(original: Any, twin: Any) -> None:
    """Bring such attributes up to date in `twin`, a copy of `original` with other values in its fields."""
    is_dataclass = dataclasses.is_dataclass(twin)
    if is_dataclass and hasattr(twin, "__post_init__"):
        _repeat_post_init(original, twin)
    if is_dataclass or hasattr(type(twin), MARKED):
        _require_unfilled(original)


def _reads_floats(value: Any, assignment: Assignment) -> bool:
    read = assignment.reads.intersection(attribute_names(value)) - {assignment.name}
    return any(structure_of(getattr(value, name)).leaf_count for name in read)


def _require_unfilled(value: Any) -> None:
    """An attribute that a method has filled on first use would stay as it is while the others move."""
    kind = type(value)
    for lazy in (assignment for assignment in assignments_of(kind) if assignment.is_lazy):
        name, field = lazy.name, getattr(kind, "__dataclass_fields__", {}).get(lazy.name)
        if isinstance(getattr(value, name, None), int | str | None) or name in attribute_traits(kind)[0]:
            continue
        is_state = any(other.name == name and other is not lazy and not other.is_none for other in assignments_of(kind))
        is_given = field is not None and field.init and not name.startswith("_")
        if not (is_state or is_given) and _reads_floats(value, lazy):
            raise bad_input(
                f"{kind.__name__}.{name} was filled on first use by {lazy.method}, and would not follow the "
                "attributes that it was computed from.",
                "Make it a functools.cached_property. If it is a variable of its own, set it in the constructor.",
            )


def _computed_fields(value: Any) -> set[str]:
    """Those marked `init=False` that are computed from differentiated ones. The rest are variables of their own."""
    marked = {field.name for field in dataclasses.fields(value) if not field.init} & {*attribute_names(value)}
    return {each.name for each in assignments_of(type(value)) if each.name in marked and _reads_floats(value, each)}


def _repeat_post_init(original: Any, twin: Any) -> None:
    computed = _computed_fields(original)
    fields = {field.name for field in dataclasses.fields(twin)} - computed
    held = {name: part for name, part in getattr(twin, "__dict__", {}).items() if name not in fields}
    held |= {name: getattr(original, name) for name in sorted(computed)}
    names = [name for name, part in held.items() if callable(part) or _numbers(original, part, fields)]
    if not names:
        return
    if inspect.signature(twin.__post_init__).parameters:  # the value of an InitVar is gone
        if top_trace(*leaves_of(structure_of(twin), twin)) is not None:
            raise bad_input(
                f"{type(twin).__name__}.{names[0]} is set by a __post_init__ that takes an InitVar, "
                "so it cannot be made to follow the fields.",
                "Make it a property, or a field that the constructor is given; "
                "if it is a constant, a field marked pb.no_derivative(init=False).",
            )
        return
    again, fresh = _initialised(original, fields), _initialised(twin, fields)
    for name in names:
        old, new = _numbers(original, held[name], fields), _numbers(fresh, getattr(fresh, name), fields)
        is_traced = any(isinstance(leaf, Tracer) and not leaf._is_constant() for leaf in new)
        if not _equal(_numbers(again, getattr(again, name), fields), old):  # drawn at random, or changed since
            if is_traced and name not in computed:
                raise bad_input(
                    f"{type(twin).__name__}.{name} is computed from the fields by __post_init__, "
                    "but running that again gives another value.",
                    "Make it a property, or a field of its own.",
                )
        elif is_traced or not old or not _equal(new, old):
            object.__setattr__(twin, name, getattr(fresh, name))


def _initialised(value: Any, fields: set[str]) -> Any:
    scratch = copy.copy(value)
    for name in (name for name in fields if hasattr(value, name)):
        object.__setattr__(scratch, name, copy.copy(getattr(value, name)))
    reach(scratch.__post_init__)()
    return scratch


def _numbers(owner: Any, part: Any, fields: set[str]) -> list[Array]:
    """A part that refers back to its owner, as `lambda t: self.rate * t` does, depends on all the fields."""
    return floats_in(part, owner, [getattr(owner, name, None) for name in sorted(fields)])


def _equal(a: list[Array], b: list[Array]) -> bool:
    return len(a) == len(b) and all(np.array_equal(x, y, equal_nan=True) for x, y in zip(a, b))
