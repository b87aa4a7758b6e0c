"""Calls that mix pandas objects with traced values."""

import functools
import inspect
from collections.abc import Iterable
from types import FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from ..callbacks import values_of
from ..op import Rule, Tracer, carried, operand, reach, refuse, top_trace, unwrapped
from ..table import DEFINITIONS, INTERCEPTORS, defines, definition_of, discrete, method_definition
from .column import Column
from .labelled import LABELLED, for_pandas, has_labels_of, is_traced, labelled, operate, promoted, tidied
from .statistics import unsupported
from .stores import overwrite

# NumPy hands these to the method of the same name, so they have pandas' meaning.
DELEGATED = frozenset(
    getattr(np, name)
    for name in "sum mean prod max min amax amin std var cumsum cumprod round around any all argmax argmin "
    "take repeat squeeze transpose".split()
)
# These are no ufuncs, but they are made of them, so their results have labels.
_ELEMENTWISE = frozenset("fix isneginf isposinf lambertw softplus zeta jvp yvp ivp kvp h1vp h2vp".split())
_COMPARING = "lt le gt ge eq ne between isin searchsorted cut".split()
_ARITHMETIC = "add sub mul div truediv floordiv mod pow".split()
_FILLING = "clip fillna where mask".split()
# These put their argument's numbers among the object's own.
_MIXING = {
    *_FILLING,
    *"shift subtract multiply divide".split(),
    *_ARITHMETIC,
    *(f"r{n}" for n in _ARITHMETIC),
}
_SIGNATURES = {kind: inspect.signature(kind) for kind in LABELLED}


def _constructed(kind: Any, *args: Any, **options: Any) -> Any:
    options |= _SIGNATURES[kind].bind_partial(*args).arguments
    given, dtype = options.pop("data", None), options.pop("dtype", None)
    if kind is pd.Series and type(given) is dict:
        data = pd.Series(for_pandas([*given.values()]), [*given])
    else:
        data = for_pandas(given, copy=options.get("copy") is not False)
    if kind is pd.DataFrame and isinstance(data, pd.DataFrame) and data is not given:  # the labels are new ones
        for name in ("index", "columns"):
            if (labels := options.pop(name, None)) is not None:
                setattr(data, name, labels)
    table = tidied(kind(data, **options))
    return table if dtype is None else table.astype(dtype)


def _compared(values: Iterable[Any]) -> list[Any]:
    return [values_of(value) if isinstance(value, Tracer) else value for value in values]


def _mixed(name: str, owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def like_owner(value: Any) -> Any:
        if not isinstance(value, Tracer) or value.shape not in (owner.shape, () if name in _FILLING else None):
            return for_pandas(value)
        return labelled(np.broadcast_to(operand(value), owner.shape).copy(), *owner.axes)

    args, kwargs = tuple(map(like_owner, args)), {key: like_owner(value) for key, value in kwargs.items()}
    operands = [value for value in (*args, *kwargs.values()) if not pd.api.types.is_scalar(value)]
    if (
        owner.ndim == 1
        or name not in _FILLING
        or "axis" in kwargs
        or not all(has_labels_of(x, owner) for x in operands)
    ):
        return getattr(promoted(owner), name)(*args, **kwargs)
    result = owner.copy(deep=False)
    for i in range(owner.shape[1]):  # pandas would make one plain array of a table of fillers

        def part(value: Any, i: int = i) -> Any:
            return value.iloc[:, i] if isinstance(value, pd.DataFrame) else value

        options = {key: part(value) for key, value in kwargs.items()}
        result.isetitem(i, _mixed(name, part(owner), tuple(map(part, args)), options))
    return result


def pandas_call(function: Rule, owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function is pd.Series or function is pd.DataFrame:
        return _constructed(function, *args, **kwargs)
    if isinstance(owner, LABELLED) and function.__name__ in _MIXING:
        is_in_place = kwargs.pop("inplace", False)
        result = _mixed(function.__name__, owner, args, kwargs)
        if is_in_place:
            overwrite(owner, result)
        return owner if is_in_place else result
    if kwargs.get("retbins"):
        raise unsupported(f"{function.__name__} with retbins=True")
    if function.__name__ in _COMPARING:
        return function(*_compared(args), **dict(zip(kwargs, _compared(kwargs.values()))))
    takes_numbers = function.__name__ in ("insert", "map", "get")
    for value in (*args, *kwargs.values()):
        parts = value.values() if type(value) is dict else [value]
        if not takes_numbers and any(isinstance(part, Tracer) and not part.shape for part in parts):
            raise unsupported(f"{function.__name__} with a differentiated number")
        if isinstance(value, Tracer) and len(value.shape) > 1:
            raise refuse(f"pandas' {function.__name__} is given a differentiated matrix.", "Give it a DataFrame of it.")
    return tidied(function(*map(for_pandas, args), **for_pandas(kwargs)))


def _library_of(function: Rule, owner: Any) -> str:
    module = getattr(function, "__module__", None) or type(function if owner is None else owner).__module__
    return str(module).partition(".")[0]


def _as_arrays(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, LABELLED) and not is_traced(value) else unwrapped(value)


def _holds_pandas(value: Any) -> bool:
    if type(value) in (list, tuple):
        return any(carried(part) is not None for part in value)
    return isinstance(value, (*LABELLED, Column))


def keeps_labels(function: Rule, args: tuple[Any, ...]) -> bool:
    """Whether a function of NumPy's or SciPy's that pandas does not handle gives a labelled result all the same."""
    if function in (np.argsort, np.flip):
        return bool(args) and isinstance(args[0], pd.Series)
    return getattr(function, "__name__", "") in _ELEMENTWISE and any(isinstance(arg, LABELLED) for arg in args)


def intercept(function: Rule, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """pandas gets traced arrays as columns. NumPy and SciPy get columns as arrays."""
    owner = getattr(function, "__self__", None)
    library = _library_of(function, owner)
    if library not in ("pandas", "numpy", "scipy") or (
        library != "pandas" and not any(map(_holds_pandas, (*args, *kwargs.values())))
    ):
        return NotImplemented
    definition = (
        method_definition(owner, function.__name__) if type(function) is MethodType else definition_of(function)
    )
    if library == "pandas":
        return NotImplemented if definition else pandas_call(function, owner, args, kwargs)
    if definition is not None and definition.always:  # its arguments may be meant for a callback
        return NotImplemented
    if keeps_labels(function, args):
        if function is np.flip:
            return args[0].iloc[::-1]
        return operate(lambda *numbers: reach(function)(*numbers, **kwargs), *args)
    if args and isinstance(args[0], LABELLED):
        if function in DELEGATED:
            return function(*args, **kwargs)
        if function is np.clip:
            names = {"a_min": "lower", "min": "lower", "a_max": "upper", "max": "upper"}
            return DEFINITIONS[pd.Series, "clip"](*args, **{names.get(k, k): v for k, v in kwargs.items()})
    return reach(function)(*map(_as_arrays, args), **{name: _as_arrays(value) for name, value in kwargs.items()})


INTERCEPTORS.append(intercept)
discrete(pd.isna, pd.notna)


def _reached(value: Any) -> Any:
    if (
        type(value) not in (FunctionType, MethodType, functools.partial)
        and getattr(value, "__module__", None) != "math"
    ):
        return value
    function = reach(value)
    return functools.wraps(value)(lambda *args, **kwargs: for_pandas(function(*args, **kwargs)))


def _define_applying(kind: type, name: str) -> None:
    """A method that calls a function of the user's, which may hold traced values."""

    @defines((kind, name), always=True)
    def apply(owner: Any, *args: Any, **kwargs: Any) -> Any:
        if name == "pipe":
            return reach(args[0])(owner, *args[1:], **kwargs) if callable(args[0]) else owner.pipe(*args, **kwargs)
        if name == "map" and args and type(args[0]) is dict and top_trace(*args[0].values()) is not None:
            args = (_constructed(pd.Series, args[0]), *args[1:])  # one look-up for all rows
        if name == "assign":
            kwargs = for_pandas(kwargs)
        return tidied(getattr(owner, name)(*map(_reached, args), **{k: _reached(v) for k, v in kwargs.items()}))


for _kind, _names in {
    pd.Series: "apply map pipe",
    pd.DataFrame: "apply assign map pipe",
    SeriesGroupBy: "apply aggregate transform",
    DataFrameGroupBy: "apply",
}.items():
    for _name in _names.split():
        _define_applying(_kind, _name)
