"""Values from outside the call: arguments, globals, closures, attributes.

Data becomes an input, read anew at each call. Everything else is mirrored and folded in, and a line of the
guard checks that it is still the same.
"""

from __future__ import annotations

import copy
import datetime
import functools
import inspect
import logging
import re
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from enum import Enum
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ...closures.calls import CacheWrapper
from ...closures.traced import Traced
from ...rules.op import NUMBERS
from ...rules.table import DEFINITIONS, definition_of
from ...syntax.constructors import is_partial
from ...syntax.loader import is_opaque
from ...values.trees import Structure
from ..ir import PYTHON_INT, CannotStage, Type, Var, type_of
from ..layouts import layout_of
from ..staged import Staged, StagedArray
from .context import Context
from .guard import Guard
from .heap import is_users
from .outsiders import BoundOutside, Foreign, Module, Namespace, Outsider, Records, Sink
from .sequences import StagedList

LONG_LIST = 32  # a longer list of numbers is one input, not one for each
VALUES_BEFORE_DYNAMIC = 2  # an integer or an extent that takes more values than this is read at run time
Mirroring = Callable[[Any, str], Any]  # from an object and the guard's variable for it, its stand-in
# Their objects are plain Python, and the rules of their methods read only the attributes.
_MIRRORED_LIBRARIES = ("pullback", "abc", "typing", "scipy.stats._distn_infrastructure")
_SAME_BY_VALUE = (str, bytes, bool, np.bool_, type(None), range, np.dtype, frozenset, Structure)
_TIMES = (datetime.date, datetime.datetime, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def _is_plain_key(key: Any) -> bool:
    """Keys are not mirrored, so one must be neither the user's function nor their object with state."""
    if isinstance(key, tuple | frozenset):
        return all(map(_is_plain_key, key))
    return isinstance(key, type | Enum) or not (is_users(key) or type(key) in (FunctionType, MethodType))


class Outside(Guard):
    def __init__(self, context: Context, roots: dict[str, Any], as_function: Mirroring, as_data: Mirroring) -> None:
        super().__init__(context.trace, roots)
        self.context, self.as_function, self.as_data = context, as_function, as_data
        self.loaded: dict[str, Any] = {}
        self.seen: dict[int, tuple[str, Any]] = {}  # by the id of the real object
        self.origins: dict[int, str] = {}  # by the id of the mirror
        self.arrays: list[tuple[str, StagedArray]] = []
        self.extents: dict[int, tuple[str, Var]] = {}
        self.copied: set[int] = set()  # the ids of the real containers that hold differentiated leaves
        self.referred_back: set[int] = set()  # mirrors of differentiated objects to which their own copies refer
        self.outlived: set[Var] = set()
        self.leafwise = False  # whether long lists are mirrored item by item, as differentiated ones must be

    def load(self, expression: str) -> Any:
        if expression not in self.loaded:
            name = self.bind(expression)
            mirrored = self.loaded[expression] = self._mirror(self.values[name], name)
            *holders, word = re.findall(r"[A-Za-z]\w*", expression)
            if isinstance(mirrored, Staged) and holders and "__" not in word and type(var := mirrored._read()) is Var:
                var.name = var.name or word
        return self.loaded[expression]

    def _mirror(self, value: Any, name: str) -> Any:
        kind = type(value)
        if isinstance(value, Traced):
            if value._trace.is_open:
                raise CannotStage("A value that the closures engine is tracing is used.")
            count, mirrored = len(self.inputs), self.load(f"plain({name})")
            self.outlived.update([*self.inputs][count:] if value._read()[1] is not None else ())
            return self.trace.arrays.freeze(mirrored, "A work array kept from an earlier call is written.")
        if kind is frozenset and not all(map(_is_plain_key, value)):
            return Outsider(value, name)
        if kind in _SAME_BY_VALUE or isinstance(value, np.dtype | np.str_):
            self.require(
                f"{name} is {value}"
                if kind in (bool, type(None))
                else f"type({name}) is {self.constant(kind)} and {name} == {self.constant(value)}"
            )
            return value
        if kind in _TIMES:  # equal ones may differ in their units or zones
            self.require(f"type({name}) is {self.constant(kind)} and repr({name}) == {repr(value)!r}")
            return value
        if kind in NUMBERS:
            return self._number(value, name)
        if id(value) in self.seen and kind is not tuple:
            first, mirrored = self.seen[id(value)]
            self.require(f"{name} is {first}")
            return mirrored
        mirrored = self._object(value, name)
        self._remember(value, name, mirrored)
        return mirrored

    def _remember(self, value: Any, name: str, mirrored: Any) -> Any:
        self.seen[id(value)] = name, mirrored
        if mirrored is not value:
            self.origins[id(mirrored)] = name
            self.context.heap.births[id(mirrored)] = mirrored, 0
        return mirrored

    def is_dynamic(self, path: Any, value: int) -> bool:
        decisions = self.context.decisions
        if path not in decisions.dynamic:
            decisions.integers[path].add(value)
            if len(decisions.integers[path]) > VALUES_BEFORE_DYNAMIC:
                decisions.dynamic.add(path)
        return path in decisions.dynamic

    def _number(self, value: Any, name: str) -> Any:
        self.require(f"type({name}) is {self.constant(type(value))}")
        if isinstance(value, int | np.integer):
            if not self.is_dynamic(self.paths[name], int(value)) or abs(int(value)) >= 2**62:
                self.require(f"{name} == {int(value)}")
                return value
            self.require(f"abs({name}) < 2**62")
        return self.trace.wrap(self.input(name, type_of(value), value))

    def _array(self, value: Any, name: str) -> Any:
        self.require(f"type({name}) is {self.constant(type(value))} and {name}.dtype == {self.constant(value.dtype)}")
        if value.dtype.kind in "iufc" and not value.dtype.isnative:
            swapped = self.load(f"{name}.astype({self.constant(value.dtype.newbyteorder())})")
            return self.trace.arrays.freeze(swapped, "A byte-swapped array is written.")
        if value.dtype.kind not in "biufc":
            is_text = value.dtype == object and all(type(item) is str for item in value.flat)
            if value.dtype.kind not in "USMm" and not is_text:
                return Records(value, name, self) if value.dtype.names else Outsider(value, name)
            self.require(f"np.array_equal({name}, {self.constant(value.copy())}, {value.dtype.kind in 'Mm'})")
            return np.broadcast_to(value.copy(), value.shape)
        if self.paths[name] in self.context.decisions.folded:
            self.require(f"np.array_equal({name}, {self.constant(value.copy())})")
            with self.trace.builder.at_depth(0):
                array = self.trace.arrays.freeze(self.trace.hold(np.array(value)), "An array of positions is changed.")
            array._layout = layout_of(value)
            self.arrays.append((name, array))
            return array
        may_move = self.context.decisions.extents_move
        moving = [
            may_move and self.is_dynamic((self.paths[name], axis), n) and n > 1 for axis, n in enumerate(value.shape)
        ]
        if any(moving):
            self.require(f"{name}.ndim == {value.ndim}")
            shape = tuple(
                self._extent(f"{name}.shape[{axis}]", n, moves)
                for axis, (n, moves) in enumerate(zip(value.shape, moving))
            )
        else:
            self.require(f"{name}.shape == {value.shape}")
            shape = value.shape
        expression = name if type(value) is np.ndarray else f"np.asarray({name})"
        var = self.input(
            expression if shape else f"{name}[()]", Type(shape, value.dtype), np.asarray(value) if shape else value[()]
        )
        with self.trace.builder.at_depth(0):
            array = StagedArray(var, self.trace)
        array._layout = layout_of(value)
        self.arrays.append((name, array))
        return array

    def _extent(self, expression: str, extent: int, moves: bool) -> Any:
        if not moves:
            self.require(f"{expression} == {extent}")
            return extent
        if extent in self.extents:
            self.require(f"{expression} == {self.extents[extent][0]}")
        else:
            self.require(f"{expression} > 1")
            var = self.input(expression, PYTHON_INT, extent)
            var.bounds, var.name, self.extents[extent] = (2, None), "n", (expression, var)
        return self.extents[extent][1]

    def _object(self, value: Any, name: str) -> Any:
        kind = type(value)
        self.context.watch.over(value if issubclass(kind, type) else kind)
        if kind in (np.ndarray, np.memmap, np.recarray):
            return self._array(value, name)
        if isinstance(value, ModuleType) and not is_opaque(value.__name__):
            self.require(f"type({name}) is {self.constant(kind)}")
            return Module(value, name, self.namespace(f"{name}.__dict__"))
        if kind is FunctionType and not is_opaque(value.__globals__.get("__name__")) and value not in DEFINITIONS:
            self.require(f"{name}.__code__ is {self.constant(weakref.ref(value.__code__))}()")
            return self.as_function(value, name)
        if kind is MethodType and (is_users(value.__self__) or isinstance(value.__self__, type)):
            return MethodType(self.load(f"{name}.__func__"), self.load(f"{name}.__self__"))
        if is_partial(value):
            self.require(f"type({name}) is {self.constant(kind)}")
            return functools.partial(
                self.load(f"{name}.func"), *self.load(f"{name}.args"), **self.load(f"{name}.keywords")
            )
        owner = getattr(value, "__self__", None) if kind in (MethodType, BuiltinFunctionType) else None
        if owner is not None and not isinstance(owner, ModuleType | np.ufunc | type):
            self.require(f"{name}.__name__ == {value.__name__!r}")
            return BoundOutside(self.load(f"{name}.__self__"), value.__name__)
        if self._is_fixed(value):
            self.require(f"{name} is {self.constant(value)}" if owner is None else f"{name} == {self.constant(value)}")
            return value
        self.require(f"type({name}) is {self.constant(kind)}")
        if isinstance(value, list | tuple | deque) and (kind in (list, tuple, deque) or hasattr(kind, "_fields")):
            return self._sequence(value, name)
        if kind in (dict, OrderedDict, defaultdict) and all(map(_is_plain_key, value)):
            return self._filled(value, name, self._remember(value, name, copy.copy(value)))
        if kind is set and all(map(_is_plain_key, value)) and [*(mirrored := value.copy())] == [*value]:
            self.require(f"[*{name}] == {self.constant([*value])}")
            return mirrored
        if Foreign._takes(kind):
            return Foreign(value, name, self)
        if kind is slice:
            return slice(*(self.load(f"{name}.{part}") for part in ("start", "stop", "step")))
        if self._is_plain_object(value):
            return self._instance(value, name)
        return Outsider(value, name) if (data := self.as_data(value, name)) is None else data

    @staticmethod
    def _is_fixed(value: Any) -> bool:
        """Whether the object is code, or a library's constant, so that its identity is all that matters."""
        kind = type(value)
        if kind in (FunctionType, BuiltinFunctionType, np.ufunc, type(np.sum), CacheWrapper) or value is ...:
            return True
        if callable(value) and (definition_of(value) or kind.__name__.startswith("cython_")):
            return True
        if isinstance(value, type | ModuleType | Enum | logging.Logger) or hasattr(kind, "runs_as_it_is"):
            return True
        is_distribution = kind.__module__.startswith("scipy.stats") and kind.__name__.endswith("_gen")
        return is_distribution or kind.__module__ == "numpy.lib._index_tricks_impl" or kind.__module__ == "typing"

    @staticmethod
    def _is_plain_object(value: Any) -> bool:
        modules = [base.__module__ for base in type(value).__mro__[:-1]]
        is_python = all(not is_opaque(m) or m.startswith(_MIRRORED_LIBRARIES) for m in modules)
        allocate: Any = type(value).__new__
        return bool(modules) and is_python and allocate is object.__new__ or type(value) is SimpleNamespace

    def _sequence(self, value: Any, name: str) -> Any:
        kind = type(value)
        if self.paths[name] in self.context.decisions.sinks:
            return Sink(value, name)
        kinds = set(map(type, value))
        numbers = {float, np.float64} if isinstance(value, tuple) else {float, np.float64, int}  # not an index
        if len(value) > LONG_LIST and len(kinds) == 1 and kinds < numbers and not self.leafwise:
            self.require(f"set(map(type, {name})) == {self.constant(kinds)}")
            items = self.trace.arrays.freeze(self.load(f"np.array({name})"), "A long list from outside is changed.")
            return StagedList(self.context, items, items.shape[0], np.float64 not in kinds)
        self.require(f"len({name}) == {len(value)}")
        if kind is deque:
            self.require(f"{name}.maxlen == {value.maxlen}")
        if isinstance(value, tuple):
            return tuple.__new__(kind, [self.load(f"{name}[{i}]") for i in range(len(value))])
        mirrored = self._remember(value, name, copy.copy(value))
        for i in range(len(value)):
            mirrored[i] = self.load(f"{name}[{i}]")
        return mirrored

    def _filled(self, value: dict[Any, Any], name: str, mirrored: Any) -> Any:
        self.require(f"[*{name}] == {self.constant([*value])}" if value else f"not {name}")
        if any(type(key) is not str for key in value):  # 1, 1.0 and True are equal
            self.require(f"[*map(type, {name})] == {self.constant([*map(type, value)])}")
        if type(value) is defaultdict:
            mirrored.default_factory = self.load(f"{name}.default_factory")
        for key in value:
            mirrored[key] = self.load(
                f"{name}[{key!r}]" if type(key) in (str, int) else f"{name}[{self.constant(key)}]"
            )
        return mirrored

    def _instance(self, value: Any, name: str) -> Any:
        kind = type(value)
        mirrored = self._remember(value, name, SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind))
        slots = [
            slot
            for base in kind.__mro__
            for slot, held in vars(base).items()
            if inspect.ismemberdescriptor(held) and slot[:2] != "__"
        ]
        names = [*getattr(value, "__dict__", ()), *(slot for slot in slots if hasattr(value, slot))]
        for slot in slots:
            if not hasattr(value, slot):
                self.require(f"not hasattr({name}, {slot!r})")
        if hasattr(value, "__dict__") and not kind.__module__.startswith("pullback.operators"):
            self.require(f"len({name}.__dict__) == {len(vars(value))}")
            for key in vars(value):
                if hasattr(kind, key):  # another attribute may have taken its place
                    self.require(f"{key!r} in {name}.__dict__")
        for key in names:
            is_bookkeeping = key.startswith("__") or key in getattr(kind, "unmirrored", ())
            if not is_bookkeeping and not key.isidentifier():
                raise CannotStage(f"An object has the attribute {key!r}.")
            object.__setattr__(mirrored, key, getattr(value, key) if is_bookkeeping else self.load(f"{name}.{key}"))
        return mirrored

    def namespace(self, expression: str, pattern: str = "{}[{!r}]") -> Namespace:
        """The variables of a module, or with the pattern for attributes, of a class, a function or a closure cell."""
        if (key := f"{expression} as {pattern}") not in self.loaded:
            name = expression if expression in self.space else self.bind(expression)
            real = eval(name, self.space, self.values)
            first, found = self.seen.get(-id(real), (name, None))
            if found is None:
                found = Namespace(real, name, pattern, self)
                self.seen[-id(real)] = name, found
            else:
                self.require(f"{name} is {first}")
            self.loaded[key] = found
        return self.loaded[key]  # type: ignore[no-any-return]
