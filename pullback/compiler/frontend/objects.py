"""Python's object protocols under staging: variables, items, operators, truth and iteration."""

from __future__ import annotations

import operator
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...rules.deferring import converts_operand
from ...rules.op import Wrapper, operand
from ...rules.table import method_definition
from ...syntax.loader import source_of
from ...values.trees import mapped
from ..ir import CannotStage
from ..layouts import layout_of
from ..staged import Staged, StagedArray
from .attributes import Attributes
from .context import Context
from .data_objects import DataObjects, is_sparse_matrix
from .effects import Deferred, Effects
from .functions import Function, FunctionDefinition, Generator, Home
from .heap import MISSING, Maybe, Place, Unknown, Variables, is_users
from .merging import root_of
from .outside import Outside
from .outsiders import ATTRIBUTES, Namespace, Outsider
from .sequences import SHARED, StagedList, Turns, is_mixed_numbers, is_table, table_of

LONGEST_IN_A_BRANCH = 1_000_000
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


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
        self.attributes = attributes = Attributes(self)
        self.attribute, self.set_attribute, self.special = attributes.get, attributes.set, attributes.special

    def call(self, function: Any, args: Iterable[Any] = (), kwargs: dict[str, Any] | None = None) -> Any:
        raise NotImplementedError

    def definition_of(self, function: Function) -> FunctionDefinition:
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
            function.definition = FunctionDefinition(source.node, home, None, defaults, keywords)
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
        self.heap.note_change(items)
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
        for item in items:
            self.trace.arrays.freeze(item, SHARED, loop.node)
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
        if (twins := self.context.twins) is not None and id(holder) in twins.known:
            for other, part in twins.repeats(holder, key, value):
                self.heap.write(Place(other, key, is_attribute), part)
        if name := self.outside.origins.get(id(holder)):
            self.effects.write(holder, name, place, value)
        return None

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
            row = table_of(self.context, container)[index]
            roots = [root for each in container for root in root_of(each)]
            region = self.trace.varying_in(self.trace.atom(index))
            return self.trace.arrays.entangled(row, roots, region) if type(row) is StagedArray else row
        if type(container) is dict and self._is_numbered_table(container, index):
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
        if type(a) in (list, StagedList) and isinstance(b, np.ndarray):
            in_place = False  # NumPy's reflected method comes first, and gives an array
        if in_place and type(a) in (list, StagedList) and name == "add":
            self.call(self.attribute(a, "extend"), [b])
            return a
        if in_place and isinstance(a, list | dict | set | deque):
            self.require_changeable(a, "A container is changed")
        if isinstance(a, Staged | np.generic) != isinstance(b, Staged | np.generic):
            repeats = name == "mul" and any(isinstance(x, int | np.integer) for x in (a, b))
            a, b = (x if type(x) is not StagedList else [*x] if repeats else operand(x) for x in (a, b))
            if repeats and (isinstance(a, list | tuple) or isinstance(b, list | tuple)):
                a, b = (self.known(x) if isinstance(x, Staged) else x for x in (a, b))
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
        if type(iterable) is range and iterable[LONGEST_IN_A_BRANCH:] and self.heap.regions:
            raise CannotStage("A long range would be run through while compiling, though it may never be reached.")
        self.heap.consume(iterable)
        return (self.current(self.heap.born(item) if type(item) is tuple else item) for item in iterable)


def _special_methods(name: str, a: Any, b: Any, in_place: bool) -> list[tuple[Any, Any, str]]:
    """Whose method Python tries for an operator, on what, in order. A subclass may come before its base."""
    reflected = f"__{_MIRRORED[name]}__" if name in _MIRRORED else f"__r{name}__"
    tries = [(a, b, f"__{name}__"), (b, a, reflected)][: 1 if is_users(b) and converts_operand(a, b) else 2]
    if type(a) is not type(b) and issubclass(type(b), type(a)):
        if name in _MIRRORED or getattr(type(b), reflected, None) is not getattr(type(a), reflected, None):
            tries.reverse()
    return [(a, b, f"__i{name}__")] * in_place + tries
