"""Python's object protocols under staging: attributes, items, operators, truth and iteration."""

from __future__ import annotations

import functools
import inspect
import logging
import operator
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from enum import Enum
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ...rules.op import Wrapper, operand
from ...rules.table import method_definition
from ...syntax.constructors import has_plain_setattr
from ...syntax.loader import is_opaque, source_of
from ..calls import mapped
from ..ir import CannotStage
from ..layouts import layout_of
from ..staged import Staged, StagedArray
from .context import Context
from .data_objects import DataObjects, is_sparse_matrix
from .effects import Deferred, Effects
from .functions import Function, Generator, Home
from .heap import MISSING, Maybe, Place, Unknown, Variables, is_users
from .outside import BoundOutside, Module, Namespace, Outside
from .outsiders import Foreign, Outsider, Records
from .sequences import StagedList, Turns, is_mixed_numbers, is_table, table_of
from .tables import Table

ATTRIBUTES = "{}.{}"


def is_staged(value: Any) -> bool:
    """Whether `value` holds anything that is known only at run time."""
    if isinstance(value, Staged):
        return getattr(value._read(), "const", True) is None
    if is_sparse_matrix(value):
        return isinstance(value, Wrapper) or isinstance(vars(value).get("data"), Staged)
    if isinstance(value, list | tuple | deque | dict):
        return any(map(is_staged, value.values() if isinstance(value, dict) else value))
    if type(value) is slice:
        return is_staged((value.start, value.stop, value.step))
    return isinstance(value, Wrapper | Deferred | Turns)


class Objects:
    def __init__(self, context: Context, roots: dict[str, Any]) -> None:
        self.context, self.trace, self.heap = context, context.trace, context.heap
        self.data = DataObjects(self)
        self.outside = Outside(
            context, roots, lambda real, name: Function(self, real.__name__, real, name), self.data.root
        )
        self.effects = Effects(context, self.outside)

    def call(self, function: Any, args: Iterable[Any] = (), kwargs: dict[str, Any] | None = None) -> Any:
        raise NotImplementedError

    def call_on_data(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A library call that involves a table or a sparse matrix; NotImplemented for any other."""
        return self.data.call(function, args, kwargs)

    def definition_of(self, function: Function) -> Any:
        if function.definition is None:
            real, name, outside = function.real, function._name, self.outside
            source = source_of(real.__code__, real.__globals__)
            if source is None:
                raise CannotStage(f"The source of {function.__name__} is not available, or was changed after it ran.")
            cells = {
                free: outside.namespace(f"{name}.__closure__[{i}]", ATTRIBUTES)
                for i, free in enumerate(real.__code__.co_freevars)
            }
            outside.cells.update((outside.path_of(f"{cell._name}.cell_contents"), free) for free, cell in cells.items())
            self.effects.shared.compiled.append(source.node)
            home = Home(real.__code__.co_filename, source.owner, outside.namespace(f"{name}.__globals__"), cells)
            defaults = outside.load(f"{name}.__defaults__") if real.__defaults__ else ()
            keywords = outside.load(f"{name}.__kwdefaults__") if real.__kwdefaults__ else {}
            function.definition = source.node, home, None, defaults, keywords
        return function.definition

    def current(self, value: Any) -> Any:
        """What a value that was just read from some place stands for."""
        kind = type(value)
        if kind is Unknown:
            raise value.error
        if kind is Maybe:
            self.trace.builder.check(self.trace.atom(value.is_set), "a variable is read before it is set")
            return value.value
        if kind is list and id(value) in self.context.tables:
            return self.context.tables[id(value)][1]
        if kind is tuple and self.context.tables and any(id(part) in self.context.tables for part in value):
            return tuple(self.current(part) if type(part) is list else part for part in value)
        if kind is np.ndarray and value.dtype.kind in "biufc":
            return self.trace.arrays.freeze(self.trace.hold(value), "An array that a library owns is changed.")
        return value

    def as_table(self, items: list[Any]) -> StagedList:
        """Make a list that a staged loop changes into an array, just before the outermost such loop."""
        self.heap.require_unfrozen(items)
        regions = self.heap.younger_regions(items)
        loop = next((region for region in regions if region.is_loop), None)
        is_touched = any(identity[0] == id(items) for region in regions for identity in region.earlier)
        if loop is None or is_touched or id(items) in self.outside.origins:
            raise CannotStage("A list is changed in a way that depends on data.", regions[-1].node if regions else None)
        with self.trace.builder.at_depth(loop.depth - 1):
            empty = table_of(self.context, [])
            rows = [*map(empty.packed, items)]
            if items and not (is_table(rows) and len({type(item) in (tuple, list) for item in items}) == 1):
                raise CannotStage("A list of mixed items is changed in a loop.", regions[-1].node)
            table = table_of(self.context, rows)
            table.packing = empty.packing
        self.trace.arrays.surprises.append(loop.depth - 1)
        self.heap.births[id(table)] = table, self.heap.birth(items)
        self.context.tables[id(items)] = items, table
        self.heap.substitute(items, table)
        items[:] = [Outsider(items, "")]  # anything that still reads the list itself fails
        return table

    def read(self, holder: Any, key: str) -> Any:
        return holder._get(key) if isinstance(holder, Namespace) else holder.get(key, MISSING)

    def write(self, holder: Any, key: Any, value: Any, is_attribute: bool = False) -> None:
        regions = self.heap.regions
        if self.trace.builder.depth > (regions[-1].depth if regions else 0) and type(holder) is not Variables:
            raise CannotStage("A hook changes an object from inside the reverse pass of a loop or a branch.")
        if isinstance(holder, Namespace):
            holder._get(key)
            holder._written.add(key)
            self.heap.write(Place(holder._values, key), value)
            return self.effects.write(holder, holder._name, Place(holder, key, holder._pattern == ATTRIBUTES), value)
        self.heap.write(place := Place(holder, key, is_attribute), value)
        if name := self.outside.origins.get(id(holder)):
            self.effects.write(holder, name, place, value)
        return None

    def _class_attribute(self, kind: type, name: str, after: type | None = None) -> Any:
        """An attribute of the user's class, as it stands in the class and unbound."""
        order = kind.__mro__ if after is None else kind.__mro__[kind.__mro__.index(after) + 1 :]
        owner, outside = next((base for base in order if name in vars(base)), None), self.outside
        for base in order[: None if owner is None else order.index(owner)]:
            if not is_opaque(base.__module__):
                if name in (space := outside.namespace(outside.constant(base), ATTRIBUTES))._written:
                    return space._get(name)
                outside.require(f"{name!r} not in {outside.constant(base)}.__dict__")
        if owner is None or is_opaque(owner.__module__) and not hasattr(owner, "__pullback_differentiable__"):
            return MISSING
        held = vars(owner)[name]
        if isinstance(held, property | staticmethod | classmethod | functools.cached_property):
            place = f"static_attribute({outside.constant(kind if after is None else owner)}, {name!r})"
            if isinstance(held, functools.cached_property):
                return functools.cached_property(outside.load(f"{place}.func"))
            if isinstance(held, property):
                return property(
                    *(
                        part and outside.load(f"{place}.{role}")
                        for part, role in ((held.fget, "fget"), (held.fset, "fset"))
                    )
                )
            return type(held)(outside.load(f"{place}.__func__"))
        if (
            inspect.ismemberdescriptor(held)
            or type(held).__name__ == "_tuplegetter"
            or name in ("__dict__", "__class__")
        ):
            return MISSING
        if type(held) is FunctionType and held.__code__.co_filename.startswith("<string"):  # made by dataclasses
            return MISSING
        return outside.namespace(outside.constant(owner), ATTRIBUTES)._get(name)

    def _bound(self, held: Any, instance: Any, kind: type) -> Any:
        if type(held) is property:
            return held if instance is None else self.call(held.fget, [instance])
        if isinstance(held, Outsider):
            return held
        return held.__get__(instance, kind) if hasattr(type(held), "__get__") else held

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Staged):
            return getattr(owner, name)
        if type(owner) is Module:
            found = owner._namespace._get(name)
        elif type(owner) is Function and owner._name and name not in ("__name__", "__qualname__", "__call__"):
            found = self.outside.namespace(owner._name, ATTRIBUTES)._get(name)
        elif handler := self.data.handler(owner):
            found = handler.attribute(owner, name)
        elif type(owner) is Records or type(owner) is Foreign and not callable(getattr(type(owner._real), name, None)):
            found = getattr(owner, name)
        elif isinstance(owner, Outsider):
            found = BoundOutside(owner, name) if callable(getattr(owner._real, name, None)) else owner._refuse()
        elif type(owner) is super:
            instance, kind = owner.__self__, owner.__self_class__  # type: ignore[attr-defined]
            held = self._class_attribute(kind, name, owner.__thisclass__)  # type: ignore[attr-defined]
            found = getattr(owner, name) if held is MISSING else self._bound(held, instance, kind)
        elif isinstance(owner, type) and not is_opaque(owner.__module__):
            held = self._class_attribute(owner, name)
            found = getattr(owner, name) if held is MISSING else self._bound(held, None, owner)
        elif isinstance(owner, ModuleType):
            found = self._library_attribute(owner, name)
        elif isinstance(owner, Enum | logging.Logger) and (name == "value" or name in vars(owner)):
            found = self.outside.load(f"{self.outside.constant(owner)}.{name}")  # these objects are not mirrored
        elif is_users(owner):
            found = self._instance_attribute(owner, name)
        else:
            found = getattr(owner, name)
        if found is MISSING:
            raise AttributeError(name)
        return self.current(found)

    def _library_attribute(self, module: ModuleType, name: str) -> Any:
        """A library's code is taken to stay as it is, but not its data, such as `os.environ` or `sys.stdout`."""
        found, outside = getattr(module, name), self.outside
        if callable(found) or isinstance(found, ModuleType) or module.__name__ in ("numpy", "math", "cmath"):
            return found
        place = f"{outside.constant(module)}.{name}"
        if isinstance(found, Mapping | list):
            raise CannotStage(f"{module.__name__}.{name} may change between calls.")
        if hasattr(found, "flush"):
            return outside.load(place)
        outside.require(f"{place} is {outside.constant(found)}")
        return found

    def _instance_attribute(self, owner: Any, name: str) -> Any:
        kind = type(owner)
        if name == "__dict__" and id(owner) in self.outside.origins:
            self.heap.frozen[id(vars(owner))] = vars(owner), None  # a write to it would not reach the real object
        is_own = name in getattr(owner, "__dict__", ()) and not isinstance(getattr(kind, name, None), property)
        held = MISSING if is_own else self._class_attribute(kind, name)
        if type(held) is functools.cached_property:
            self.heap.write(Place(vars(owner), name), value := self.call(held.func, [owner]))
            return value
        if held is not MISSING:
            return self._bound(held, owner, kind)
        try:
            return object.__getattribute__(owner, name)
        except AttributeError:
            fallback = self.special(owner, "__getattr__")
            return MISSING if fallback is None else self.call(fallback, [name])

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        if type(owner) is Module:
            return self.write(owner._namespace, name, value)
        if isinstance(owner, type) or (type(owner) is Function and owner._name):
            holder = self.outside.constant(owner) if isinstance(owner, type) else str(owner._name)
            return self.write(self.outside.namespace(holder, ATTRIBUTES), name, value)
        if isinstance(owner, Staged):
            return self.set_item(owner.flat, slice(None), value) if name == "flat" else setattr(owner, name, value)
        if handler := self.data.handler(owner):
            return handler.set_attribute(owner, name, value)  # type: ignore[no-any-return]
        if isinstance(owner, Outsider) or not has_plain_setattr(owner):
            raise CannotStage(f"An attribute of a {type(getattr(owner, '_real', owner)).__name__} is set.")
        if isinstance(getattr(type(owner), name, None), property):
            self.call(self._class_attribute(type(owner), name).fset, [owner, value])
            return None
        return self.write(owner, name, value, True)

    def special(self, value: Any, name: str) -> Any:
        """A special method that the user's class or a table has, bound."""
        if type(value) is Table:
            return BoundOutside(value, name) if hasattr(type(value._real), name) else None
        held = self._class_attribute(type(value), name) if is_users(value) else MISSING
        return None if held is MISSING else MethodType(held, value)

    def item(self, container: Any, index: Any) -> Any:
        if method := self.special(container, "__getitem__"):
            return self.call(method, [index])
        if is_sparse_matrix(container):
            return self.data.matrices.item(container, index)
        if (
            type(container) in (list, tuple)
            and isinstance(index, Staged)
            and is_staged(index)
            and (is_table(container) or is_mixed_numbers(container))
        ):
            container = table_of(self.context, container)
        elif type(container) is dict and self._is_numbered_table(container, index):
            matches = np.array([*container]) == index
            self.trace.builder.check(self.trace.atom(np.any(matches)), "a key is missing")
            container, index = table_of(self.context, [*container.values()]), np.argmax(matches)
        elif type(container).__module__.startswith("numpy") and (
            definition := method_definition(container, "__getitem__")
        ):
            return self.adopted(definition(container, index) if is_staged(index) else container[self.known(index)])
        elif type(container) is np.ndarray:
            index = self.known(index)
        elif type(container) is defaultdict and index not in container:
            self.require_changeable(container, "A defaultdict gains a key")
        value = container[index.now() if type(index) is Deferred else index]
        return self.current(
            self.heap.born(value, deeply=True) if type(index) is slice or type(container) is defaultdict else value
        )

    def _is_numbered_table(self, items: dict[Any, Any], key: Any) -> bool:
        """Whether a loop looks numbers up by an integer that changes from turn to turn."""
        is_varying = isinstance(key, Staged) and not key.shape and self.trace.varying_in(self.trace.atom(key))
        return (
            bool(is_varying)
            and all(type(each) is int and abs(each) < 2**53 for each in items)
            and all(isinstance(value, float | int) for value in items.values())
            and (is_table([*items.values()]) or is_mixed_numbers([*items.values()]))
        )

    def set_item(self, container: Any, index: Any, value: Any) -> None:
        if method := self.special(container, "__setitem__"):
            self.call(method, [index, value])
        elif is_sparse_matrix(container):
            self.data.matrices.set_item(container, index, value)
        elif type(container) is list and isinstance(index, Staged) and self.trace.varying_in(self.trace.atom(index)):
            self.as_table(container)[index] = value
        elif isinstance(container, list) and type(index) is not slice:
            self.write(container, range(len(container))[index], value)
        elif isinstance(container, dict):
            key = index.now() if type(index) is Deferred else self.known(index)
            self.write(container, key, value)
        else:
            if not isinstance(container, Staged | Wrapper):
                self.require_changeable(container, "A container is changed")
            container[index] = value

    def require_changeable(self, container: Any, what: str) -> None:
        if id(container) in self.outside.origins or isinstance(container, Outsider):
            raise CannotStage(f"{what}, and it belongs to the world outside the function.")
        self.heap.require_young(container, what)

    def known(self, value: Any) -> Any:
        """`value` with its staged parts replaced by what they are in this call. Arrays come read-only."""
        return mapped(self._known_part, value)

    def _known_part(self, value: Any) -> Any:
        if type(value) is slice:
            return slice(*self.known((value.start, value.stop, value.step)))
        if type(value) is not StagedArray:
            return self.trace.assume(value) if isinstance(value, Staged) else value
        found = self.trace.assume(value)
        laid = (
            np.empty(np.shape(found), value.dtype)
            if value._layout is None
            else np.empty_like(value._layout, shape=np.shape(found))
        )
        laid[...], laid.flags.writeable = found, False
        return laid

    def adopted(self, value: Any) -> Any:
        """A library's result, with its new arrays staged so that they can be written and indexed at run time."""
        if type(value) is np.ndarray and value.dtype.kind in "biufc":
            array = self.trace.hold(value)
            array._layout = layout_of(value)
            return array
        if isinstance(value, list | tuple) and id(value) not in self.heap.births:
            parts = [*map(self.adopted, value)]
            if any(new is not old for new, old in zip(parts, value)):
                value = parts if isinstance(value, list) else tuple.__new__(type(value), parts)
        return self.heap.born(value, deeply=not is_sparse_matrix(value))  # a DOK matrix passes for a dict

    def binary(self, name: str, a: Any, b: Any, in_place: bool = False) -> Any:
        if not (is_users(a) or is_users(b)) and (handler := self.data.handler(a, b)):
            if (result := handler.binary(name, a, b, in_place)) is not NotImplemented:
                return result
        for owner, other, special in _special_methods(name, a, b, in_place):
            method = self.special(owner, special)
            if method and (result := self.call(method, [other])) is not NotImplemented:
                return result
        if (
            name in _MIRRORED
            and {type(a), type(b)} & {StagedList, Turns}
            and np.ndarray not in (a.__class__, b.__class__)
        ):
            raise CannotStage("A list or a range that is known only at run time is compared.")
        if type(a) is str and name == "mod" and is_staged(b):
            return self.effects.text(operator.mod, a, b)
        if in_place and type(a) in (list, StagedList) and name == "add":
            self.call(self.attribute(a, "extend"), [b])
            return a
        if in_place and isinstance(a, list | dict | set | deque):
            self.require_changeable(a, "A container is changed")
        if isinstance(a, Staged | np.generic) != isinstance(b, Staged | np.generic):
            a, b = (operand(x) if type(x) is StagedList else x for x in (a, b))
            if name == "mul" and (isinstance(a, list | tuple) or isinstance(b, list | tuple)):
                a, b = (self.known(x) if isinstance(x, int) else x for x in (a, b))
        return self.adopted(getattr(operator, f"__{'i' * in_place}{name}__")(a, b))

    def truth(self, value: Any) -> Any:
        """A bool, or a staged one."""
        if isinstance(value, Staged):
            value = value.reshape(()) if value.shape else value
            value = value[()] if type(value) is StagedArray else value
            return bool(value) if not isinstance(value, Staged) else value if value.dtype == bool else value != 0
        if type(value) is StagedList:
            return value.length > 0
        if type(value) is Turns and not value.is_iterator:
            return value.count > 0
        method = self.special(value, "__bool__") or self.special(value, "__len__")
        return bool(value) if method is None else self.truth(self.call(method))

    def iterate(self, iterable: Any) -> Iterable[Any]:
        if method := self.special(iterable, "__iter__"):
            iterable = self.call(method)
        if type(iterable) is Generator or (is_users(iterable) and not isinstance(iterable, tuple)):
            raise CannotStage(f"A {type(iterable).__name__} is iterated over in a way that cannot be compiled.")
        self.heap.consume(iterable)
        return (self.current(self.heap.born(item) if type(item) is tuple else item) for item in iterable)


_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


def _special_methods(name: str, a: Any, b: Any, in_place: bool) -> list[tuple[Any, Any, str]]:
    """Whose method Python tries for an operator, on what, in order. A subclass may come before its base."""
    reflected = f"__{_MIRRORED[name]}__" if name in _MIRRORED else f"__r{name}__"
    tries = [(a, b, f"__{name}__"), (b, a, reflected)]
    if type(a) is not type(b) and issubclass(type(b), type(a)):
        if name in _MIRRORED or getattr(type(b), reflected, None) is not getattr(type(a), reflected, None):
            tries.reverse()
    return [(a, b, f"__i{name}__")] * in_place + tries
