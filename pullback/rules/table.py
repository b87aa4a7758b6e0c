"""The table from a function that users call to its definition, and the forms in which rules are written."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ..errors import name_of
from ..locks import fork_safe_lock
from .op import SEQUENCES, Op, Rule, refuse, top_trace

F = TypeVar("F", bound=Rule)


def _idle_keywords(function: Any, kwargs: Mapping[str, Any]) -> set[str]:
    """Those that choose among kinds of array. They change nothing for a tracer, which stands for a plain one."""
    if not name_of(function).startswith("numpy.") or kwargs.get("device") not in (None, "cpu"):
        return set()
    return kwargs.keys() & {"device", "like", "subok"}


@dataclass(frozen=True, slots=True)
class Definition:
    """What runs in place of `function` when an argument is traced."""

    function: Any
    body: Rule
    discrete: bool = False  # the result has no derivative
    always: bool = False  # runs on plain arguments too, because a callback may hold traced values

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.body(*args, **kwargs)
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            if idle := _idle_keywords(self.function, kwargs):
                return self(*args, **{name: value for name, value in kwargs.items() if name not in idle})
            self._refuse_unhandled(args, kwargs)
            raise

    def _refuse_unhandled(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        signature = inspect.signature(self.body)
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise refuse(
                f"{name_of(self.function)} cannot be differentiated with these arguments: {error}.",
                f"It is supported as ({', '.join(signature.parameters)}).",
            ) from None


DEFINITIONS: dict[Any, Definition] = {}
UFUNC_OPS: dict[Any, Op] = {}
UFUNC_METHODS: dict[str, Rule] = {}  # "reduce" -> body(ufunc, *args, **kwargs)
OPERAND_HANDLERS: dict[type, Rule] = {}  # a foreign type -> handler(operator or ufunc, *operands)
INTERCEPTORS: list[Rule] = []  # (function, args, kwargs) -> the result of a call with tracers, or NotImplemented
revision = [0]  # raised when a user adds a rule, which outdates compiled code

# A family loads at the first look-up that misses after the user has imported its library.
_unloaded = {"numpy": "numpy_", "scipy": "scipy_", "pandas": "pandas_"}
_NEVER_IN_A_FAMILY = frozenset({"builtins", "itertools", "pullback", "__main__"})
_waiting: dict[str, str] = {}
_loading = fork_safe_lock()


def load_families() -> None:
    """Import `<library>_/<part>.py` for each `library.part` that is in use; every part, for NumPy and pandas."""
    with _loading:
        for library in [name for name in _unloaded if sys.modules.get(name)]:
            family = importlib.import_module(f"{__package__}.{_unloaded.pop(library)}")
            for part in pkgutil.iter_modules(family.__path__):
                needs = f"scipy.{part.name.partition('_')[0]}" if library == "scipy" else library
                _waiting[f"{family.__name__}.{part.name}"] = needs
        for module in [name for name, needs in _waiting.items() if sys.modules.get(needs)]:
            if needs := _waiting.pop(module, ""):
                try:
                    importlib.import_module(module)
                except KeyboardInterrupt:
                    _waiting[module] = needs
                    raise


def _may_be_in_a_family(value: Any) -> bool:
    module = getattr(value, "__module__", None) or type(value).__module__
    return not isinstance(module, str) or module.partition(".")[0] not in _NEVER_IN_A_FAMILY


def definition_of(function: Any) -> Definition | None:
    try:
        if function not in DEFINITIONS and function not in UFUNC_OPS and _may_be_in_a_family(function):
            load_families()
        return DEFINITIONS.get(function)
    except TypeError:  # an unhashable callable has no entry
        return None


def method_definition(owner: Any, name: str) -> Definition | None:
    """The definition of a library object's method, registered as `defines((its class, name))`."""
    if _may_be_in_a_family(type(owner)):
        load_families()
    return next((DEFINITIONS[kind, name] for kind in type(owner).__mro__ if (kind, name) in DEFINITIONS), None)


def operand_handler(value: Any) -> Rule | None:
    load_families()
    return next((OPERAND_HANDLERS[kind] for kind in type(value).__mro__ if kind in OPERAND_HANDLERS), None)


def defines(*functions: Any, always: bool = False) -> Callable[[F], F]:
    """A composite: state what `functions` compute in terms of other operations. Its derivative follows."""

    def register(body: F) -> F:
        for function in functions:
            DEFINITIONS[function] = Definition(function, body, always=always)
        return body

    return register


def discrete(*functions: Any) -> None:
    """Functions whose results have no derivative, such as `argsort`: they see only the values."""
    for function in functions:
        DEFINITIONS[function] = Definition(function, on_values(function), discrete=True)


def _as_lists(value: Any) -> Any:
    """With a list for each deque or named tuple of tracers, since the engines look inside built-in containers only."""
    if not isinstance(value, SEQUENCES) or top_trace(*value) is None:
        return value
    return (tuple if type(value) is tuple else list)(map(_as_lists, value))


def on_values(function: Rule) -> Rule:
    """`function`, given the values of traced arguments. Its result is a constant."""

    def body(*args: Any, **kwargs: Any) -> Any:
        if (trace := top_trace(*args, *kwargs.values())) is None:
            return function(*args, **kwargs)
        return trace.apply_discrete(function, _as_lists(args), {name: _as_lists(x) for name, x in kwargs.items()})

    return body


def elementwise(function: Any, *partials: Rule | None, **traits: Any) -> Op:
    """One expression `(g, y, *operands)` for each operand; none at all for a step function. Both modes use it."""
    op = Op(function.__name__, function, "elementwise", partials, **traits)
    if isinstance(function, np.ufunc):
        UFUNC_OPS[function] = op
    return op


def linear(evaluate: Rule, transpose: Rule, **traits: Any) -> Op:
    """An operation linear in its one operand. `transpose(g, x, **parameters)` may read only x's shape and dtype."""
    pullback = lambda g, y, x, **params: transpose(g, x, **params)
    return Op(evaluate.__name__, evaluate, "linear", (pullback,), **traits)


def bilinear(evaluate: Rule, left: Rule, right: Rule, **traits: Any) -> Op:
    """An operation linear in each of two operands, with the transposes `(g, y, a, b, **parameters)`."""
    return Op(evaluate.__name__, evaluate, "bilinear", (left, right), **traits)


def general(evaluate: Rule, *pullbacks: Rule | None, **traits: Any) -> Op:
    """Any other operation. If it returns a tuple then so is `g`, with None for each part that was not used."""
    return Op(evaluate.__name__, evaluate, "general", pullbacks, **traits)
