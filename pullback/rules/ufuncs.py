"""Calling a ufunc on traced values, with its keywords; and storing into arrays."""

from typing import Any

import numpy as np

from ..errors import name_of
from .deferring import overrides
from .op import PLAIN, Array, Rule, Tracer, Wrapper, dtype_of, no_rule, operand, refuse, shape_of, top_trace
from .table import DEFINITIONS, UFUNC_METHODS, UFUNC_OPS, load_families, operand_handler

_WEAK = (int, float, complex)


def _in_c_order(index: Any) -> Any:
    """Of several writes to one element the pullback credits the last in C order, but NumPy follows the layout."""
    if type(index) is tuple:
        return tuple(map(_in_c_order, index))
    return np.asarray(index, order="C") if type(index) is np.ndarray else index


def store(target: Array, index: Any, value: Array, accumulate: bool = False) -> None:
    """`target[index] = value`, or `np.add.at`, whichever of the three is traced."""
    value = operand(value)
    trace = top_trace(target, index, value)
    if trace is not None:
        trace.store(target, index, value, accumulate)
    elif accumulate:
        # np.add.at reads past the end of a value that it should broadcast against an index of several axes.
        np.add.at(target, index, np.broadcast_to(value, target[index].shape) if shape_of(value) else value)
    else:
        target[_in_c_order(index) if shape_of(value) else index] = value


def require_cast(value: Array, dtype: np.dtype[Any], casting: Any) -> None:
    """NumPy's check of a `casting=` rule. A Python number has a kind, but no precision to lose."""
    given = np.result_type(value.__class__(0), dtype) if value.__class__ in _WEAK else dtype_of(value)
    if not np.can_cast(given, dtype, casting):
        raise TypeError(f"Cannot cast array data from {given!r} to {dtype!r} according to the rule {casting!r}")


def deliver(result: Array, out: Array | None, casting: str = "same_kind") -> Array:
    """Honour an `out=` keyword."""
    if out is None:
        return result
    require_cast(result, out.dtype, casting)
    if len(shape_of(result)) > out.ndim:
        raise ValueError(f"output of shape {out.shape} does not match the result's shape {result.shape}")
    store(out, ..., result)
    return out


def foreign_handler(inputs: tuple[Any, ...]) -> Rule | None:
    """The handler of an operand that gives operators a meaning of its own, such as a pandas Series."""
    for value in inputs:
        if type(value) not in PLAIN and not isinstance(value, Tracer | list | tuple):
            if handler := operand_handler(value):
                return handler
    return None


def call_ufunc(ufunc: Any, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if any(isinstance(value, Wrapper) and hasattr(value, "__array_ufunc__") for value in inputs):
        return NotImplemented
    if method == "__call__" and not kwargs and (handler := foreign_handler(inputs)):
        return handler(ufunc, *inputs)
    if any(overrides(type(value), "__array_ufunc__") and not operand_handler(value) for value in inputs):
        return NotImplemented
    if method != "__call__" or ufunc not in UFUNC_OPS and ufunc not in DEFINITIONS:
        load_families()
    if method != "__call__":
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        return UFUNC_METHODS[method](ufunc, *inputs, **kwargs)
    body = DEFINITIONS.get(ufunc) or UFUNC_OPS.get(ufunc)
    if body is None:
        raise no_rule(name_of(ufunc), top_trace(*inputs))
    return _with_keywords(ufunc, body, inputs, **kwargs) if kwargs else body(*inputs)


def _as_the_loop_takes(ufunc: Any, inputs: tuple[Any, ...], dtype: Any, casting: str) -> tuple[Array, ...]:
    """`dtype=` is the type of the result. The operands may need another, as those of a comparison do."""
    inputs = tuple(map(operand, inputs))
    given = (value.__class__ if value.__class__ in _WEAK else dtype_of(value) for value in inputs)
    signature = (None,) * ufunc.nin + (dtype if dtype is None else np.dtype(dtype),) * ufunc.nout
    loop = ufunc.resolve_dtypes((*given, *(None,) * ufunc.nout), signature=signature, casting="unsafe")
    for value, needed in zip(inputs, loop):
        require_cast(value, needed, casting)
    return tuple(map(DEFINITIONS[np.asarray], inputs, loop))


def _with_keywords(
    ufunc: Any,
    body: Rule,
    inputs: tuple[Any, ...],
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
    subok: bool = True,
    **others: Any,
) -> Any:
    if others and not (ufunc.signature and ufunc in DEFINITIONS):  # the definition of vecdot takes axis=
        raise refuse(
            f"{name_of(ufunc)} cannot be differentiated with the keyword {next(iter(others))}=.",
            "The keywords out=, where=, dtype= and casting= are supported.",
        )
    if dtype is not None or casting != "same_kind":
        inputs = _as_the_loop_takes(ufunc, inputs, dtype, casting)
    with np.errstate(all=None if where is True else "ignore"):  # NumPy does not compute the entries that it skips
        results = body(*inputs, **others)
    delivered = []
    for result, target in zip(results if ufunc.nout > 1 else [results], out or [None] * ufunc.nout):
        if where is not True:
            result = np.where(where, result, np.zeros((), dtype_of(result)) if target is None else target)
        delivered.append(deliver(result, target, casting))
    return tuple(delivered) if ufunc.nout > 1 else delivered[0]
