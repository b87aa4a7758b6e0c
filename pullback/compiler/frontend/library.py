"""Calls of functions that are not the user's. Only what is known to be pure is run; effects are deferred."""

from __future__ import annotations

import bisect
import copy
import functools
import heapq
import itertools
import logging
import operator
import warnings
from collections import Counter, deque
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ...closures.calls import CONTEXT_MANAGER, TAKE_A_FUNCTION, CacheWrapper
from ...errors import NotDifferentiableError, name_of
from ...rules.op import SEQUENCES, Op, Tracer, operand
from ...rules.surface import METHODS
from ...rules.table import DEFINITIONS, Definition, definition_of, method_definition
from ...values.reachable import reached
from ...values.trees import NUMERIC, layout_of, leaves_of, map_parts, mapped, structure_of
from ..calls import RandomGenerator
from ..ir import ALIAS, PYTHON_OBJECT, CannotStage, type_of
from ..staged import Staged, StagedArray
from .attributes import STALE_GENERATOR
from .builtins_ import Builtins
from .context import Restart
from .effects import Deferred
from .functions import Function
from .heap import MISSING, is_users
from .objects import Objects, is_staged
from .outsiders import BoundOutside, Foreign, Outsider, Sink
from .purity import is_impure_numerical, is_pure_function, is_pure_method, module_of
from .sequences import StagedList, Turns, turns_of
from .solvers import SolverCall, is_callback

_CHANGE_A_LIST: tuple[Any, ...] = (
    heapq.heapify,
    heapq.heappush,
    heapq.heappop,
    bisect.insort_left,
    bisect.insort_right,
)
_READ_THE_DTYPE: tuple[Any, ...] = (np.zeros_like, np.ones_like, np.empty_like, np.full_like, np.result_type)
_READ_THE_DTYPE += (np.iscomplexobj, np.isrealobj, np.pad, np.insert)
_READS_ONLY = frozenset("get keys values items copy index count union intersection difference issubset".split())
_LOG_METHODS = frozenset("debug info warning error critical log".split())


class Library:
    def __init__(self, objects: Objects) -> None:
        self.objects, self.context, self.trace, self.heap = objects, objects.context, objects.trace, objects.heap
        self.effects = objects.effects
        self.generators = self.context.generators
        self.builtins = Builtins(objects)
        self.trace.draw = self.draw

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        args = tuple(self.objects.current(arg) if type(arg) is list else arg for arg in args)
        names_dtype = kwargs.get("dtype") is not None or any(isinstance(arg, type | np.dtype) for arg in args)
        if not names_dtype and any(function is reader for reader in _READ_THE_DTYPE):
            for value in (self._deep(arg) for arg in args[:1] if isinstance(arg, Staged | StagedList | list | tuple)):
                if self.trace.mixed and is_staged(value):
                    self.trace.mixed.require_as_held(self.trace.atom(value))
        result = self._call(function, args, kwargs)
        if names_dtype and type(result) is StagedArray:
            self.trace.mixed.narrower.pop(result._root()._atom, None)
        return result

    def _call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if (result := self.objects.data.call(function, args, kwargs)) is not NotImplemented:
            return result
        if type(function) is BoundOutside:
            if not isinstance(function.owner, Outsider):
                return self.objects.call(self.objects.attribute(function.owner, function.name), args, kwargs)
            return self._outside_method(function.owner, function.name, args, kwargs)
        if type(function) is Foreign:
            return self._outside_method(function, "__call__", args, kwargs)
        if type(function).__hash__ is not None and function in self.builtins.table:
            return self.builtins.table[function](*args, **kwargs)
        if (
            type(function) is FunctionType
            and hasattr(function, "checkpoints_loops")
            and type(args[0]) in (range, Turns)
        ):
            turns = copy.copy(turns_of(self.context, args[0]))
            turns.is_checkpointed = True  # type: ignore[union-attr]
            return turns
        if (
            type(function) is FunctionType
            and function in (warnings.simplefilter, warnings.filterwarnings)
            and self.builtins.quiet
            and args[:1] == ("ignore",)
        ):
            return None
        if type(function) is FunctionType and function.__code__ is CONTEXT_MANAGER:
            outside = self.objects.outside
            return self.objects.call(outside.load(f"{outside.constant(function)}.__wrapped__"), args, kwargs)
        if type(function) is CacheWrapper and function not in DEFINITIONS:
            return self._cached(function, args, kwargs)
        if hasattr(type(function), "runs_as_it_is") or hasattr(
            getattr(definition_of(function), "body", None), "runs_as_it_is"
        ):
            return self._primitive(function, args, kwargs)
        if type(function).__module__.startswith("pullback.") and not isinstance(function, Outsider | type):
            return self._natively(function, args, kwargs)
        if not isinstance(function, type | Outsider) and (call := method_definition(function, "__call__")):
            return self._numerical(function, call, args, kwargs, (function,))
        owner = getattr(function, "__self__", None)
        if owner is not None and not isinstance(owner, ModuleType | type):
            return self._method(function, owner, args, kwargs)
        module = module_of(function if owner is None or isinstance(owner, ModuleType) else owner)
        name = getattr(function, "__name__", "")
        library, definition = module.partition(".")[0], definition_of(function)
        if function in (str, repr, format) and is_staged(args):
            return self.effects.text(function, *args)
        if library in ("numpy", "scipy", "math", "cmath") or definition is not None:
            return self._numerical(function, definition, args, kwargs)
        if function in _CHANGE_A_LIST and type(args[0]) is list:
            self.objects.require_changeable(args[0], f"A list is changed by {name}")
            return self.objects.current(self._natively(function, args, kwargs))
        if not is_pure_function(library, name, owner):
            raise CannotStage(f"{name_of(function)} may have side effects, or depend on more than its arguments.")
        return self._natively(function, args, kwargs)

    def _primitive(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The user's rule runs at each call, on real values, even if its arguments are known now."""
        outside, builder = self.objects.outside, self.trace.builder

        def real(value: Any) -> Any:
            if type(value) is Function and value.real is not None:
                outside.require(f"{value._name} is {outside.constant(value.real)}")
                return value.real
            if isinstance(value, Function | Outsider | BoundOutside | StagedList | Deferred):
                raise CannotStage(
                    f"{getattr(function, 'name', name_of(function))} cannot be handed this argument by compiled code."
                )
            self.effects.shared.gets_objects |= (
                is_users(value) and not layout_of(value) or type(value) is SimpleNamespace
            )
            if type(value) in (float, np.float64):
                return self.trace.wrap(builder.append(ALIAS, [value], kinds=[type_of(value)])[0])
            return value

        given, keywords, args = args, kwargs, mapped(real, args)
        kwargs = {name: value if type(value) is float else mapped(real, value) for name, value in kwargs.items()}
        self.effects.shared.note(getattr(definition_of(function), "body", function), *args, *kwargs.values())
        if not any(isinstance(leaf, Staged) for leaf in leaves_of(structure_of(args, NUMERIC), args)):
            raise CannotStage(f"{name_of(function)} is called with no number or array.")
        if definition := definition_of(function):
            return self.objects.adopted(definition(*args, **kwargs))
        return self.objects.adopted(
            function.apply(args, kwargs, lambda: self.objects.call(given[0], given[1:], keywords))
        )

    def _natively(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.generators and module_of(function) == "copy" and any(id(x) in self.generators for x in reached(args)):
            raise CannotStage(STALE_GENERATOR)
        for arg in args:
            self.heap.consume(arg)
            self.context.watch.over_constructor(arg)
            if module_of(function) in ("itertools", "builtins") and self.objects.special(arg, "__iter__"):
                raise CannotStage(f"A {type(arg).__name__} is iterated over in a way that cannot be compiled.")
        if function is itertools.accumulate:
            args = (args[0], self.trace.reach(args[1] if args[1:] else kwargs.pop("func", operator.add)))
        if function in TAKE_A_FUNCTION and args[0] is not None:
            args = (self.trace.reach(args[0]), *args[1:])
        if kwargs.get("key") is not None:
            kwargs = {**kwargs, "key": self.trace.reach(kwargs["key"])}
        return self.objects.adopted(function(*args, **kwargs))

    def _deep(self, value: Any) -> Any:
        value = self.objects.current(value) if type(value) is list else value
        if type(value) is Turns or (
            type(value).__name__ in ("generator", "map", "zip", "dict_values", "odict_values")
            and not isinstance(value, Tracer)
        ):
            return [*self.objects.iterate(value)]
        if type(value) is StagedList:
            return operand(value)
        return type(value)(map(self._deep, value)) if type(value) in (list, tuple) else value

    def _numerical(
        self,
        function: Any,
        definition: Definition | None,
        args: Any,
        kwargs: dict[str, Any],
        owner: tuple[Any, ...] = (),
    ) -> Any:
        module = module_of(function)
        args, kwargs = self._deep(args), map_parts(self._deep, kwargs)
        has_callback = any(map(is_callback, (*args, *kwargs.values())))
        is_solver = definition and definition.always and module.startswith(("scipy.integrate", "scipy.optimize"))
        has_callback = has_callback or bool(is_solver and is_staged((args, kwargs)))  # it may be a library's function
        if definition and is_solver and has_callback and self.trace.make_runner:
            return SolverCall(self.objects, definition, args, kwargs).result()
        if is_impure_numerical(function, definition, args, kwargs):
            raise CannotStage(f"{name_of(function)} has side effects, or depends on more than its arguments.")
        if has_callback and (definition is None or module.startswith("scipy")) and function is not np.vectorize:
            raise CannotStage(f"{name_of(function)} calls a function back, which cannot be compiled.")
        is_mirrored = bool(owner) and id(owner[0]) in self.objects.outside.origins
        if is_mirrored and definition is None:
            raise CannotStage(f"{name_of(function)} has no rule, and belongs to an object outside the function.")
        if (
            not (has_callback or is_mirrored)
            and not is_staged((args, kwargs))
            and (result := self._folded(function, args, kwargs)) is not MISSING
        ):
            return result
        if isinstance(getattr(function, "__self__", function), np.ufunc):
            sequences = (list,) if function.__name__ == "at" else SEQUENCES  # for `at`, a tuple is an index
            operands = (operand(x) if isinstance(x, sequences) else x for x in args)
            return self.objects.adopted(function(*operands, **kwargs))
        if definition is not None:
            try:
                return self.objects.adopted(definition(*owner, *args, **kwargs))
            except NotDifferentiableError:  # a case without a rule does no harm if nothing in it is differentiated
                if owner or definition.always or has_callback or isinstance(function, type):
                    raise
        if isinstance(function, type):
            return self.objects.adopted(function(*self.objects.known(args), **self.objects.known(kwargs)))
        return self.objects.adopted(self.trace.call_at_run_time(function, args, kwargs, "general"))

    def _folded(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """The result of a call on known values, unless it writes into one of them or gives a view of one."""
        values = self.objects.known((args, kwargs))
        arrays = [x for x in (*values[0], *values[1].values()) if type(x) is np.ndarray and x.dtype.kind in "biufc"]
        if arrays and getattr(function, "__name__", "") == "at":  # ufunc.at does not heed a read-only flag
            return MISSING
        try:
            with np.errstate(all="ignore"):
                result = function(*values[0], **values[1])
        except ValueError as error:
            if "read-only" in str(error):
                return MISSING
            raise
        parts = [x for x in (result if isinstance(result, list | tuple) else [result]) if type(x) is np.ndarray]
        if any(np.may_share_memory(part, array) for part in parts for array in arrays):
            return MISSING
        is_blank = function in (np.empty, np.empty_like)
        return self.objects.adopted(np.zeros_like(result) if is_blank else result)

    def _method(self, method: Any, owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = method.__name__
        if isinstance(owner, Staged):
            return self.objects.adopted(method(*self._deep(args), **kwargs))
        is_long_list = type(owner) is StagedList and id(owner) in self.objects.outside.origins
        if isinstance(owner, list | dict | set | deque) or is_long_list:
            return self._container_method(method, owner, args, kwargs)
        if isinstance(owner, logging.Logger) and name in _LOG_METHODS:
            return self.effects.show(name, method, *args, **kwargs)
        if isinstance(owner, RandomGenerator):
            return self._random(owner, name, args, kwargs)
        if isinstance(owner, str) and is_staged((args, kwargs)):
            return self.effects.text(method, *args, **kwargs)
        if isinstance(owner, np.ndarray | np.generic) and name in METHODS and is_staged((args, kwargs)):
            return self.objects.adopted(METHODS[name](owner, *args, **kwargs))
        library = type(owner).__module__.partition(".")[0]
        if definition := definition_of(getattr(method, "__func__", None)):
            return self._numerical(method, definition, args, kwargs, (owner,))
        if library in ("numpy", "scipy"):
            return self._numerical(method, method_definition(owner, name), args, kwargs, (owner,))
        if not is_pure_method(library, name, owner):
            raise CannotStage(f"The method {name} of a {type(owner).__name__} may have side effects.")
        return self._natively(method, args, kwargs)

    def _random(self, rng: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if name == "shuffle" and type(args[0]) is not StagedArray:
            raise CannotStage("A list is shuffled.")
        definition, is_known = method_definition(rng, name), not is_staged((args, kwargs))
        if (
            is_known
            and id(rng) in self.heap.births
            and not (id(rng) in self.generators or self.heap.younger_regions(rng))
        ):
            return self._numerical(getattr(rng, name), definition, args, kwargs, (rng,))
        if definition is None or is_known and name != "shuffle":
            return self.draw(rng, name, args, kwargs)
        args, kwargs = self._deep(args), map_parts(self._deep, kwargs)
        return self.objects.adopted(definition(rng, *args, **kwargs))

    def draw(self, rng: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        outside = self.objects.outside
        if id(rng) in self.heap.births:
            handle = self._at_run_time(rng)
        else:  # from outside, or NumPy's global one
            handle = self.effects.generator(
                outside.seen[id(rng)][0] if id(rng) in outside.seen else outside.constant(rng)
            )
        return self.effects.draw(handle, name, args, kwargs)

    def _at_run_time(self, rng: Any) -> Any:
        """For a generator made in the function, each call starts from a copy."""
        if id(rng) not in self.generators:
            start = Op("draw", functools.partial(copy.deepcopy, copy.deepcopy(rng)), "closure", role="draw")
            depth = next((region.depth - 1 for region in self.heap.younger_regions(rng)), None)
            (handle,) = self.trace.builder.append(start, kinds=[PYTHON_OBJECT], depth=depth)
            self.generators[id(rng)] = self.trace.wrap(handle)
        return self.generators[id(rng)]

    def _container_method(self, method: Any, owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, objects = method.__name__, self.objects
        if id(owner) in self.context.tables:  # the method was taken before a loop made the list an array
            return objects.call(objects.attribute(objects.current(owner), name), args, kwargs)
        origin = objects.outside.origins.get(id(owner))
        if name in ("append", "extend") and origin is not None:
            self.context.decisions.sinks.add(objects.outside.paths[origin])
            raise Restart
        if name in ("append", "extend") and type(owner) is list and self.heap.younger_regions(owner):
            table = objects.as_table(owner)
            return table.append(*args) if name == "append" else table.extend(*args)
        if name == "update" and isinstance(owner, dict) and not isinstance(owner, Counter):
            for key, value in dict(*args, **kwargs).items():
                objects.set_item(owner, key, value)
            return None
        if name not in ("append", "insert"):
            self.heap.require_identities(*args, by_equality=True)
        if name not in _READS_ONLY:
            objects.require_changeable(owner, f"A {type(owner).__name__} is changed by {name}")
        return objects.current(self._natively(method, args, kwargs))

    def _outside_method(self, owner: Outsider, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if isinstance(owner._real, RandomGenerator):
            return self._random(owner._real, name, args, kwargs)
        if type(owner) is Foreign:
            if definition := method_definition(owner._real, name):
                args, kwargs = self._deep(args), map_parts(self._deep, kwargs)
                return self.objects.adopted(definition(owner, *args, **kwargs))
            return owner._call(name, *args, **kwargs)
        if (
            type(owner) is Sink
            and name in ("append", "extend")
            or name in ("write", "flush")
            and hasattr(owner._real, "flush")
        ):
            return self.effects.call_method(owner, name, args, kwargs)
        return owner._refuse()

    def _cached(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if id(function) in self.heap.births:  # made inside the function, so it starts empty at every call
            self.heap.require_young(function, "A cache is used")
            return self._natively(function, args, kwargs)
        outside = self.objects.outside
        name = outside.constant(function)
        if is_staged((args, kwargs)):
            return self.objects.call(outside.load(f"{name}.__wrapped__"), args, kwargs)
        return outside.load(f"{name}(*{outside.constant(args)}, **{outside.constant(kwargs)})")
