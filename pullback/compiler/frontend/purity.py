"""Which of the libraries' functions depend on their arguments alone and change nothing, so that they may be folded."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from ...rules.op import Wrapper
from ...rules.table import Definition
from ..calls import RandomGenerator
from .objects import is_staged

_PURE_BUILTINS = frozenset(
    "abs bool callable chr complex dict divmod enumerate filter float frozenset hash int isinstance issubclass iter "
    "list map next object ord pow range reversed round set slice sorted str repr format tuple zip staticmethod "
    "classmethod property".split()
)
_PURE_MODULES = frozenset(
    {"math", "cmath", "itertools", "collections", "pullback", "copy", "typing", "types", "re", "fractions"}
)
_PURE_ELSEWHERE = frozenset(
    "reduce partial fields astuple asdict is_dataclass itemgetter wraps nlargest nsmallest "
    "cache lru_cache decorating_function".split()
)
_IMPURE_NUMPY: tuple[str, ...] = (
    "load",
    "save",
    "from",
    "gen",
    "set",
    "get",
    "memmap",
    "seed",
    "print",
    "info",
    "open",
)
_IMPURE_NUMPY += ("shares_memory", "may_share_memory")  # compiled code keeps arrays elsewhere
_SAMPLERS = ("scipy.stats._qmc", "scipy.stats._sampling", "scipy.stats._unuran")
_RANDOMNESS = frozenset({"rng", "seed", "random_state"})
_READ_THE_CLOCK = frozenset("now utcnow today astimezone timestamp fromtimestamp".split())  # or the local zone


def module_of(function: Any) -> str:
    return str(getattr(function, "__module__", None) or ("numpy" if isinstance(function, np.ufunc) else ""))


def is_impure_numerical(function: Any, definition: Definition | None, args: Any, kwargs: dict[str, Any]) -> bool:
    name, module = getattr(function, "__name__", ""), module_of(function)
    if isinstance(getattr(function, "__self__", None), RandomGenerator):
        return False  # a generator made inside the function
    if module.startswith("numpy.random"):
        return all(seed is None for seed in (*args, *kwargs.values()))
    if module == "numpy" and any(type(arg) is str and arg.lower() in ("now", "today") for arg in args):
        return True
    if module.startswith(_SAMPLERS):
        return True
    if module.startswith("scipy") and inspect.isroutine(function):
        code = getattr(inspect.unwrap(function), "__code__", None)
        if name == "rvs":
            return type(kwargs.get("random_state")) is not int
        return (
            module.startswith("scipy.io")
            or not _RANDOMNESS.isdisjoint(code.co_varnames if code else ())
            and not (definition and is_staged(args))  # a definition takes no keyword that asks for resampling
        )
    return definition is None and name.startswith(_IMPURE_NUMPY) and name not in ("setdiff1d", "setxor1d")


def is_pure_function(library: str, name: str, owner: Any) -> bool:
    """For anything but NumPy and SciPy, where what is not known to be pure is taken not to be."""
    if library in ("functools", "_functools", "dataclasses", "operator", "heapq"):
        return name in _PURE_ELSEWHERE
    if library == "builtins":
        return name in _PURE_BUILTINS or isinstance(owner, type)
    return library in _PURE_MODULES or (library == "datetime" and name not in _READ_THE_CLOCK)


def is_pure_method(library: str, name: str, owner: Any) -> bool:
    if isinstance(owner, str | tuple | int | float | complex | Wrapper | range) or name == "__init__":
        return True
    return library in ("pullback", "re", "fractions") or (library == "datetime" and name not in _READ_THE_CLOCK)
