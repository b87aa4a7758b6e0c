"""What runs when rewritten code calls something: a rewritten function, a definition, or foreign code."""

import contextlib
import contextvars
import functools
import itertools
import operator
import struct
import sys
import threading
import traceback
from collections import deque
from collections.abc import Iterable
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from ..errors import name_of
from ..rules.op import (
    PLAIN,
    SEQUENCES,
    Rule,
    Tracer,
    Wrapper,
    carried,
    current_trace,
    no_rule,
    noted_view,
    operand,
    top_trace,
)
from ..rules.scalars import MATH_OPS
from ..rules.surface import METHODS
from ..rules.table import DEFINITIONS, INTERCEPTORS, UFUNC_OPS, Definition, definition_of, method_definition
from ..syntax.constructors import construct
from ..syntax.loader import PerCode, however_deep, is_opaque, source_of
from ..syntax.rewrite import OPERATOR_NAMES, rewritten
from . import losses, shortcuts
from .keeping import watch
from .shadows import SHADOWS, load_all, require_unseen
from .tape import Tape
from .traced import Digits, Traced

_ALLOCATORS = frozenset[Any](
    (np.zeros, np.ones, np.empty, np.full, np.zeros_like, np.ones_like, np.empty_like, np.full_like)
)
# These move values about without looking inside them, or use only the operators that tracers have.
_TRANSPARENT = frozenset(
    "builtins itertools collections _collections operator _operator functools _functools copy dataclasses typing "
    "types heapq _heapq bisect _bisect contextlib abc pullback".split()
)
_TAKE_ITERABLES: tuple[Any, ...] = (list, tuple, zip, enumerate, itertools.pairwise, itertools.chain, itertools.islice)
_TAKE_ITERABLES += (itertools.product, itertools.combinations, itertools.permutations, itertools.zip_longest)
TAKE_A_FUNCTION: tuple[Any, ...] = (map, filter, functools.reduce, itertools.starmap)  # as their first argument
TAKE_A_FUNCTION += (itertools.takewhile, itertools.dropwhile)
_READ_MEMORY = (memoryview, bytes, bytearray)
_ONLY_SHOW = frozenset({"logging", "warnings", "_warnings", "matplotlib", "tqdm", "pprint"})
_OWN_METHODS = {abs: "__abs__", float: "__float__", complex: "__complex__", iter: "__iter__", next: "__next__"}
CONTEXT_MANAGER = contextlib.contextmanager(lambda: iter(())).__code__
_DISPATCHER = functools.singledispatch(lambda value: None).__code__  # type: ignore[attr-defined]
_UFUNC = np.ufunc
CacheWrapper = type(functools.lru_cache(lambda: None))


def is_traced(value: Any) -> bool:
    """Whether `value` is a tracer, or a list, tuple or dict that holds one."""
    if type(value) in PLAIN:
        return False
    if isinstance(value, Tracer | Wrapper):
        return True
    if isinstance(value, SEQUENCES):
        return not PLAIN.issuperset(map(type, value)) and any(map(is_traced, value))
    if type(value) is slice:
        return is_traced((value.start, value.stop, value.step))
    return any(map(is_traced, value.values())) if type(value) is dict else carried(value) is not None


def _exposed(value: Any) -> Any:
    """`value` with its constant tracers replaced by the arrays that they wrap."""
    if isinstance(value, Traced):
        return value._expose() if value._is_constant() else Tape.revived(value)
    return type(value)(map(_exposed, value)) if type(value) in (list, tuple) and is_traced(value) else value


def _key(value: Any) -> Any:
    if isinstance(value, Tracer):
        return Tracer, id(value)
    return tuple(map(_key, value)) if isinstance(value, tuple) else value


def _library_of(function: Any) -> str:
    if type(function).__module__.startswith("pullback.operators"):
        return "pullback"  # a wrapper has taken the __module__ of what it wraps
    owner = getattr(function, "__self__", None)
    bound = owner is not None and not isinstance(owner, ModuleType)
    module = (type(owner).__module__ if bound else getattr(function, "__module__", None)) or type(function).__module__
    return str(module).partition(".")[0]


def _foreign_call(function: Any, library: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Code with no rule may still move traced values about. If it rejects one, `except` must not hide that."""
    trace = top_trace(*args, *kwargs.values())
    if library in ("scipy", "pandas", "numpy"):
        raise no_rule(name_of(function), trace)
    try:
        return function(*args, **kwargs)
    except Exception as error:
        *_, (raiser, _) = traceback.walk_tb(error.__traceback__)  # it may be the user's own callback
        if not (isinstance(error, TypeError | struct.error) and is_opaque(raiser.f_globals.get("__name__"))):
            raise
        raise no_rule(name_of(function), trace) from error


def _library_call(function: Any, definition: Definition | None, owner: tuple[Any, ...] = ()) -> Rule:
    library = _library_of(function)
    if definition is None and library in _TRANSPARENT and function not in _READ_MEMORY:
        return function  # type: ignore[no-any-return]
    if library in _ONLY_SHOW or str(getattr(function, "__module__", "")).startswith("numpy.testing"):
        return functools.partial(losses.showing, function)
    is_ufunc = isinstance(getattr(function, "__self__", function), np.ufunc)
    allocates = library == "numpy" and not owner and function in _ALLOCATORS
    makes_table = library == "pandas" and isinstance(function, type)

    def run(*args: Any, **kwargs: Any) -> Any:
        if SHADOWS:
            args, kwargs = load_all(args), {name: load_all(value) for name, value in kwargs.items()}
        traced = is_traced(args) or (kwargs and is_traced(kwargs))
        if traced and is_ufunc:
            return function(
                *(operand(arg) if isinstance(arg, SEQUENCES) and is_traced(arg) else arg for arg in args),
                **kwargs,
            )
        for intercept in INTERCEPTORS if traced else ():
            if (outcome := intercept(function, args, kwargs)) is not NotImplemented:
                return outcome
        if definition is not None and (traced or definition.always):
            if library == "numpy" or definition.always or is_traced((_exposed(args), _exposed([*kwargs.values()]))):
                return definition(*owner, *args, **kwargs)
        if traced:
            args, kwargs = _exposed(args), {name: _exposed(value) for name, value in kwargs.items()}
            if is_traced((args, kwargs)):
                return _foreign_call(function, library, args, kwargs)
        if makes_table:  # with copy=False it lies in the memory of its data
            data = args[0] if args else kwargs.get("data")
            for column in data.values() if type(data) is dict else [data]:
                noted_view(column)
        made = function(*args, **kwargs)
        if not allocates and (given := (*owner, *args)):
            losses.require_unwritten(function, given[0], made)
        if allocates and type(made) is np.ndarray and isinstance(tape := current_trace.get(), Tape):
            return tape.hold(made)
        return made

    return run


class Calls:
    def __init__(self, hooks: Any) -> None:
        self.hooks = hooks
        self.codes: PerCode[CodeType | bool] = PerCode()  # True: run as it is; False: a library's
        self.library_calls: dict[Any, tuple[Definition | None, Rule]] = {}
        self.special: dict[Any, Rule] = {
            type: lambda *args: args[0].__class__ if isinstance(args[0], Tracer) else type(*args),
            sum: self._sum,
            print: losses.printing,
            eval: losses.evaluating,
            getattr: self._getattr,
            hasattr: lambda owner, name: (
                hasattr(owner.__class__, name)
                if isinstance(owner, Tracer)
                else self._getattr(owner, name, self) is not self
            ),
            threading.Thread: self._taking_callable(threading.Thread, 1, "target", self._for_thread),
            setattr: lambda owner, name, value: hooks.set_attribute(owner, name, value),
            operator.getitem: lambda container, index: hooks.item(container, index),
            operator.setitem: lambda container, index, value: hooks.set_item(container, index, value),
        }
        function: Any
        for function in TAKE_A_FUNCTION:
            self.special[function] = self._taking_callable(function, 0, None)
        for function in (min, max, sorted):
            self.special[function] = self._taking_callable(function, None, "key")
        self.special[itertools.accumulate] = self._taking_callable(itertools.accumulate, 1, "func")
        for function in _TAKE_ITERABLES:
            self.special[function] = lambda *args, function=function, **kwargs: function(
                *map(hooks.iterable, args), **kwargs
            )
        for name in (f"__{prefix}{name}__" for name in OPERATOR_NAMES.values() for prefix in ("", "i")):
            self.special[getattr(operator, name)] = lambda a, b, name=name: getattr(hooks, name)(a, b)

    def resolve(self, function: Any) -> Rule:
        kind = type(function)
        if kind is _UFUNC:
            return self._library(function)
        if kind is FunctionType:
            return self._function(function)
        if kind is MethodType:
            return self._method(function)
        if kind is BuiltinFunctionType and not isinstance(function.__self__, ModuleType | None):
            return self._library_method(function)
        if isinstance(function, type):
            if function in DEFINITIONS or is_opaque(function.__module__):
                return self._library(function)
            return functools.partial(construct, self.resolve, function)
        if kind is functools.partial:
            return functools.partial(self.resolve(function.func), *function.args, **function.keywords)
        if kind is CacheWrapper and function not in DEFINITIONS:
            return functools.partial(self._cached, function)
        if kind in (MethodDescriptorType, WrapperDescriptorType) and function not in DEFINITIONS:  # np.ndarray.sum(x)
            return lambda owner, /, *args, **kwargs: (
                getattr(owner, function.__name__)(*args, **kwargs)
                if isinstance(owner, Tracer)
                else function(owner, *args, **kwargs)
            )
        if kind in (BuiltinFunctionType, np.ufunc, type(np.sum)):
            return self._library(function)
        if not callable(function):
            return function  # type: ignore[no-any-return]
        if definition := definition_of(function):
            return _library_call(function, definition)
        if not is_opaque(kind.__module__) and type(kind.__call__) is FunctionType:
            return self._method(function.__call__)
        if definition := method_definition(function, "__call__"):
            return _library_call(function, definition, (function,))
        return self._library_method(function) if hasattr(function, "__self__") else _library_call(function, None)

    def _function(self, function: FunctionType) -> Rule:
        code = self.codes.by_id.get(id(function.__code__))
        if code is None:
            definition_of(function)  # loads the family, if any, that defines it
            code = self.codes.get(function.__code__, lambda: self._rewrite(function))
        if code is False or function in DEFINITIONS:
            return _library_call(function, definition_of(function))
        if code is True:
            if function.__code__ is CONTEXT_MANAGER:
                return contextlib.contextmanager(self.resolve(function.__wrapped__))  # type: ignore[attr-defined]
            if function.__code__ is _DISPATCHER:
                return lambda *args, **kwargs: self.resolve(function.dispatch(args[0].__class__))(*args, **kwargs)  # type: ignore[attr-defined]
            if SHADOWS and function.__code__.co_consts[-1:] != (self.hooks,):
                require_unseen(function)
            return function
        hooked = FunctionType(
            code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
        )
        hooked.__kwdefaults__ = function.__kwdefaults__
        return hooked

    def _rewrite(self, function: FunctionType) -> CodeType | bool:
        code, module = function.__code__, function.__globals__.get("__name__")
        if is_opaque(module) and not (module == "dataclasses" and code.co_name in ("replace", "_replace")):
            return module.partition(".")[0] in _TRANSPARENT  # type: ignore[union-attr]
        if code.co_consts and code.co_consts[-1] is self.hooks:
            return True
        source = source_of(code, function.__globals__)
        hooked = source and however_deep(lambda: rewritten(code, source, self.hooks))
        return hooked if hooked and hooked.co_freevars == code.co_freevars else True

    def _method(self, method: MethodType) -> Rule:
        function, owner = method.__func__, method.__self__
        if isinstance(owner, Tracer | Wrapper):
            return method
        if is_opaque(getattr(function, "__module__", None) or type(owner).__module__) and function not in DEFINITIONS:
            return self._library_method(method)
        return MethodType(self.resolve(function), owner)

    def _library_method(self, method: Any) -> Rule:
        owner, name = method.__self__, method.__name__
        if type(owner) in (list, dict, str, tuple):
            if name in ("append", "extend", "update", "setdefault"):
                watch(owner)
            return self._taking_callable(method, None, "key") if name == "sort" else method
        if type(owner) is deque and name in ("append", "extend"):
            watch(owner)
        if name == "write" and (owner is sys.stdout or owner is sys.stderr):
            return functools.partial(losses.showing, method)
        if isinstance(owner, np.ndarray | np.generic) and name in METHODS:
            return _library_call(method, Definition(method, METHODS[name]), (owner,))
        if name in ("submit", "map") and _library_of(method) in ("concurrent", "multiprocessing"):
            is_thread = "Thread" in type(owner).__name__
            return self._taking_callable(method, 0, None, self._for_thread) if is_thread else method
        if definition := method_definition(owner, name):
            return _library_call(method, definition, (owner,))
        return _library_call(method, definition_of(method))

    def _library(self, function: Any) -> Rule:
        known = self.library_calls.get(function)
        if known is None or known[0] is not DEFINITIONS.get(function):
            definition = definition_of(function)
            known = definition, self.special.get(function) or _library_call(function, definition)
            op = MATH_OPS.get(function) if definition else UFUNC_OPS.get(function)
            is_simple = op is not None and op.form == "elementwise" and len(op.pullbacks) == 1
            if op and is_simple and not hasattr(getattr(definition, "body", None), "rule"):
                known = definition, shortcuts.unary(op, known[1])
            if function is float:
                convert = known[1]
                known = definition, lambda x=0.0, /: convert(x.number if type(x) is Digits else x)
            if function in _OWN_METHODS:
                known = definition, self.hooks.by_own_method(_OWN_METHODS[function], known[1])
            if len(self.library_calls) < 4096:
                self.library_calls[function] = known
        return known[1]

    def _taking_callable(
        self, function: Any, position: int | None, keyword: str | None, reach: Rule | None = None
    ) -> Rule:
        reach = reach or self.resolve

        def run(*args: Any, **kwargs: Any) -> Any:
            if position is not None and position < len(args) and args[position] is not None:
                args = (*args[:position], reach(args[position]), *args[position + 1 :])
            if function in (map, filter) or function in (min, max, sorted) and len(args) == 1:
                args = (*args[:-1], self.hooks.iterable(args[-1]))
            if keyword is not None and kwargs.get(keyword) is not None:
                kwargs[keyword] = reach(kwargs[keyword])
            return function(*args, **kwargs)

        return run

    def _cached(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A result from the function's own cache would have lost its derivative, so the tape keeps these."""
        if not is_traced((args, kwargs)):
            return function(*args, **kwargs)
        memo = getattr(current_trace.get(), "memo", {})
        key = function, _key(args), _key(tuple(kwargs.items()))
        if key not in memo:  # the arguments are held, so that their ids stay theirs
            memo[key] = self.resolve(function.__wrapped__)(*args, **kwargs), (args, kwargs)
        return memo[key][0]

    def _for_thread(self, function: Any) -> Rule:
        """`function` with hooks, run as part of the differentiation that handed it to a thread."""
        context, hooked = contextvars.copy_context(), self.resolve(function)
        return lambda *args, **kwargs: context.copy().run(hooked, *args, **kwargs)

    def _sum(self, terms: Iterable[Any], /, start: Any = 0) -> Any:
        seen: list[Any] = []
        for term in (rest := iter(self.hooks.iterable(terms))):
            if type(term) not in (int, float):
                return functools.reduce(self.hooks.__add__, itertools.chain([term], rest), sum(seen, start))
            seen.append(term)
        return sum(seen, start)

    def _getattr(self, owner: Any, name: str, *default: Any) -> Any:
        try:
            return self.hooks.attribute(owner, name)
        except AttributeError:
            if not default:
                raise
            return default[0]
