"""Reading and setting attributes under staging, with the user's properties and special methods evaluated."""

from __future__ import annotations

import functools
import inspect
import logging
from collections.abc import Mapping
from enum import Enum
from types import FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

from ...closures.arguments import bypassed
from ...syntax.constructors import has_plain_setattr
from ...syntax.loader import is_generated, is_opaque
from ...values.reachable import is_bypass
from ...values.trees import NUMERIC, structure_of
from ..ir import CannotStage
from ..staged import Staged
from .functions import Function
from .heap import MISSING, Place, is_users
from .outsiders import ATTRIBUTES, BoundOutside, Flags, Foreign, Module, Outsider, Records
from .tables import Table

if TYPE_CHECKING:
    from .objects import Objects

STALE_GENERATOR = "The state of a generator is read after draws that happen only at run time."


class Attributes:
    def __init__(self, objects: Objects) -> None:
        self.objects, self.outside, self.heap = objects, objects.outside, objects.heap

    def of_class(self, kind: type, name: str, after: type | None = None) -> Any:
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
        if type(held) is FunctionType and is_generated(held.__code__):  # made by dataclasses
            return MISSING
        return outside.namespace(outside.constant(owner), ATTRIBUTES)._get(name)

    def _bound(self, held: Any, instance: Any, kind: type) -> Any:
        if type(held) is property:
            return held if instance is None else self.objects.call(held.fget, [instance])
        if isinstance(held, Outsider):
            return held
        return held.__get__(instance, kind) if hasattr(type(held), "__get__") else held

    def get(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Staged):
            if name == "dtype":
                self.objects.trace.mixed.require_as_held(owner._read())
            return Flags(owner.flags, self.outside) if name == "flags" else getattr(owner, name)
        if name == "bit_generator" and id(owner) in self.objects.context.generators:
            raise CannotStage(STALE_GENERATOR)
        if type(owner) is Module:
            found = owner._namespace._get(name)
        elif type(owner) is Function and owner._name and name not in ("__name__", "__qualname__", "__call__"):
            found = self.outside.namespace(owner._name, ATTRIBUTES)._get(name)
        elif handler := self.objects.data.handler(owner):
            found = handler.attribute(owner, name)
        elif (
            type(owner) in (Records, Flags)
            or type(owner) is Foreign
            and not callable(getattr(type(owner._real), name, None))
        ):
            found = getattr(owner, name)
        elif isinstance(owner, Outsider):
            found = BoundOutside(owner, name) if callable(getattr(owner._real, name, None)) else owner._refuse()
        elif type(owner) is super:
            instance, kind = owner.__self__, owner.__self_class__  # type: ignore[attr-defined]
            held = self.of_class(kind, name, owner.__thisclass__)  # type: ignore[attr-defined]
            found = getattr(owner, name) if held is MISSING else self._bound(held, instance, kind)
        elif isinstance(owner, type) and not is_opaque(owner.__module__):
            held = self.of_class(owner, name)
            found = getattr(owner, name) if held is MISSING else self._bound(held, None, owner)
        elif isinstance(owner, ModuleType):
            found = self._of_library(owner, name)
        elif isinstance(owner, Enum | logging.Logger) and (name == "value" or name in vars(owner)):
            found = self.outside.load(f"{self.outside.constant(owner)}.{name}")  # these objects are not mirrored
        elif is_users(owner):
            found = self._of_instance(owner, name)
        else:
            found = getattr(owner, name)
        if found is MISSING:
            raise AttributeError(name)
        return self.objects.current(found)

    def _of_library(self, module: ModuleType, name: str) -> Any:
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

    def _of_instance(self, owner: Any, name: str) -> Any:
        kind = type(owner)
        if (
            id(owner) in self.outside.referred_back
            and structure_of(getattr(owner, "__dict__", {}).get(name)).leaf_count
        ):
            raise CannotStage(f"{kind.__name__}.{name} is read through a stored reference to the object itself.")
        real, copied = self.outside.values.get(self.outside.origins.get(id(owner), "")), self.outside.copied
        if id(real) in copied and is_bypass(real, name, copied, copied):
            raise CannotStage(bypassed(owner, name))
        if name == "__dict__" and id(owner) in self.outside.origins:
            self.heap.frozen[id(vars(owner))] = vars(owner), None  # a write to it would not reach the real object
        is_own = name in getattr(owner, "__dict__", ()) and not isinstance(getattr(kind, name, None), property)
        held = MISSING if is_own else self.of_class(kind, name)
        if type(held) is functools.cached_property:
            self.heap.write(Place(vars(owner), name), value := self.objects.call(held.func, [owner]))
            is_callers = id(owner) in self.outside.origins and not self.heap.birth(owner)
            if is_callers and structure_of(value, NUMERIC).leaf_count:
                self.objects.effects.remember(owner, name, value)
            return value
        if held is not MISSING:
            return self._bound(held, owner, kind)
        try:
            return object.__getattribute__(owner, name)
        except AttributeError:
            fallback = self.special(owner, "__getattr__")
            return MISSING if fallback is None else self.objects.call(fallback, [name])

    def set(self, owner: Any, name: str, value: Any) -> None:
        if type(owner) is Module:
            return self.objects.write(owner._namespace, name, value)
        if isinstance(owner, type) or (type(owner) is Function and owner._name):
            holder = self.outside.constant(owner) if isinstance(owner, type) else str(owner._name)
            return self.objects.write(self.outside.namespace(holder, ATTRIBUTES), name, value)
        if isinstance(owner, Staged):
            return (
                self.objects.set_item(owner.flat, slice(None), value) if name == "flat" else setattr(owner, name, value)
            )
        if handler := self.objects.data.handler(owner):
            return handler.set_attribute(owner, name, value)  # type: ignore[no-any-return]
        if isinstance(owner, Outsider) or not has_plain_setattr(owner):
            raise CannotStage(f"An attribute of a {type(getattr(owner, '_real', owner)).__name__} is set.")
        if isinstance(getattr(type(owner), name, None), property):
            self.objects.call(self.of_class(type(owner), name).fset, [owner, value])
            return None
        return self.objects.write(owner, name, value, True)

    def special(self, value: Any, name: str) -> Any:
        """A special method that the user's class or a table has, bound."""
        if type(value) is Table:
            return BoundOutside(value, name) if hasattr(type(value._real), name) else None
        held = self.of_class(type(value), name) if is_users(value) else MISSING
        return None if held is MISSING else MethodType(held, value)
