"""The controls on what the derivative sees: `without_derivative` and `with_derivative`."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..closures.shadows import load
from ..closures.traced import Traced, is_live
from ..rules.arrays import array
from ..rules.op import CARRIERS, Array, Op, Tracer, Wrapper, reach, refuse, top_trace
from ..rules.table import elementwise
from ..values.derived import repeat_post_init
from ..values.fields import attribute_names
from ..values.reachable import floats_in
from ..values.tangents import shaped_like, zero_like
from ..values.trees import layout_of, leaves_of, number_kind, structure_of, tangent_from, tangent_leaves, with_leaves

T = TypeVar("T")


def constant(x: Array) -> Array:
    return x.copy() if type(x) is np.ndarray else x


_stop = elementwise(constant, role="stop")


def without_derivative(value: T) -> T:
    """`value`, as a constant: no derivative passes through it."""
    if not number_kind(value) and layout_of(value) is None:
        return _stopped_object(value)  # type: ignore[no-any-return]
    structure = structure_of(value)
    _require_only_leaves(value)
    leaves = (_stop(leaf) if isinstance(leaf, Tracer) else leaf for leaf in map(load, leaves_of(structure, value)))
    return with_leaves(structure, value, leaves, _stop_derived)  # type: ignore[no-any-return]


def _stop_derived(original: Any, twin: Any) -> None:
    """Attributes that hold no leaves: those marked `no_derivative`, and what `__post_init__` has computed."""
    for name in [] if isinstance(twin, dict) else getattr(twin, "__dict__", {}).keys() - {*attribute_names(twin)}:
        if _tracers_in(part := vars(twin)[name]):
            vars(twin)[name] = without_derivative(part)


def _stopped_object(value: Any) -> Any:
    """A table, a sparse matrix or a plain object."""
    if not (tracers := _tracers_in(value)):
        return value
    if all(isinstance(tracer, Traced) for tracer in tracers):
        if type(value) in CARRIERS and hasattr(value, "index"):
            from ..rules.pandas_.labelled import with_numbers_mapped

            return with_numbers_mapped(value, _stop)
        if isinstance(value, Wrapper) and hasattr(type(value), "_with"):  # a sparse matrix
            return value._with(without_derivative(value._current().data))  # type: ignore[attr-defined]
        stopped = copy.deepcopy(value, {id(tracer): _stop(tracer) for tracer in tracers})
        if not any(map(is_live, floats_in(stopped))):
            return stopped
    raise _out_of_reach(value)


def _tracers_in(value: Any) -> list[Array]:
    held = [] if callable(value) and not isinstance(value, Wrapper) else floats_in(value)  # a function stays as it is
    return [x for x in held if isinstance(x, Tracer) and (is_live(x) or not isinstance(x, Traced))]


def _require_only_leaves(value: Any) -> None:
    if isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            _require_only_leaves(part)
    elif not (number_kind(value) or layout_of(value)) and _tracers_in(value):
        raise _out_of_reach(value)


def _out_of_reach(value: Any) -> Exception:
    return refuse(
        f"The differentiated values in this {value.__class__.__name__} are out of reach.",
        "Pass them one by one, or as arrays in a tuple, list, dict or dataclass.",
    )


def unchanged(*leaves: Array) -> tuple[Array, ...]:
    return leaves


def with_derivative(value: T, hook: Callable[[Any], Any]) -> T:
    """`value`, whose cotangent is shown to `hook` on its way back. What the hook returns, if anything, replaces it."""
    structure = structure_of(value)
    leaves = [*leaves_of(structure, value)]
    _require_only_leaves(value)

    def pullback(g: Any, y: Any, *operands: Array) -> list[Array | None]:
        parts = (zero_like(x) if part is None else shaped_like(array(part), x) for part, x in zip(g, operands))
        cotangent = tangent_from(structure, parts)
        changed = reach(hook)(cotangent)
        return tangent_leaves(structure, operands, cotangent if changed is None else changed, "What the hook returns")

    if top_trace(leaves) is None:
        return value
    op = Op("with_derivative", unchanged, "general", joint=pullback, differential=lambda t, y, *operands: tuple(t))
    return with_leaves(structure, value, iter(op(*leaves)), repeat_post_init)  # type: ignore[no-any-return]
