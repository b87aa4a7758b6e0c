"""Tables that are data: computing them in the guard, and bringing their numbers and labels into the program."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any

import numpy as np
import pandas as pd

from ...rules.op import Array, operand
from ...rules.pandas_.column import Column
from ...rules.pandas_.labelled import COPIES_ON_WRITE, LABELLED, array_of, labelled
from ...values.trees import NUMERIC, mapped
from ..calls import Hole
from ..ir import CannotStage, Var
from ..staged import StagedArray
from .functions import Function
from .objects import Objects
from .sequences import StagedList
from .snapshots import Snapshot, Step, column_array, is_same
from .tables import Source, Table, is_from_pandas, tables_in

CONTAINERS = (*LABELLED, pd.Index, pd.api.extensions.ExtensionArray, np.ndarray)  # these hold their own contents
CALLBACKS = (Function, functools.partial, MethodType)
FROZEN = "A column of a table is changed."


def is_opaque_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind not in NUMERIC


def has_numbers(value: Any, kinds: str = NUMERIC) -> bool:
    return isinstance(value, pd.Series) and isinstance(value.dtype, np.dtype) and value.dtype.kind in kinds


def is_literal(value: Any) -> bool:
    return all(map(is_literal, value)) if type(value) in (list, tuple) else type(value) in (str, int, bool, type(None))


class Method:
    """A method of the first argument, or of its indexer `via`."""

    def __init__(self, name: str, via: str | None = None) -> None:
        self.__name__, self.via = name, via

    def of(self, owner: Any) -> Any:
        return getattr(owner if self.via is None else getattr(owner, self.via), self.__name__)

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self.of(owner)(*args, **kwargs)


class _Listed:
    """`function`, with a list in place of an iterator, which could be run through only once."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__name__, self.gives_iterator = function, function.__name__, False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        result = self.function(*args, **kwargs)
        if is_opaque_array(result):
            result = np.broadcast_to(result, result.shape)  # read-only, because a step keeps it
        self.gives_iterator = isinstance(result, Iterator)
        return [*result] if self.gives_iterator else result


class TableData:
    def __init__(self, objects: Objects) -> None:
        self.objects, self.outside, self.trace, self.heap = objects, objects.outside, objects.trace, objects.heap
        self.arrays: dict[str, Array] = {}  # the columns that are read directly, by the guard's expression
        self.viewed: set[Any] = set()  # the names of the function's own columns whose arrays it has taken

    def root(self, real: Any, variable: str) -> Table | None:
        """The stand-in for a pandas object from outside."""
        return Table(self, real, Source(variable)) if isinstance(real, CONTAINERS) else None

    def _variable(self, table: Table) -> str:
        """The guard's variable that holds the table, and holds the same object until its contents change."""
        if table._variable is None and table._source is None:
            function, args, kwargs = table._recipe
            table._variable = self.computed(function, *args, **kwargs)._variable
        elif table._variable is None and table._source is not None:
            snapshot = self.outside.constant(Snapshot(table._source.key))
            table._variable = self.outside.bind(f"{snapshot}({table._source.variable})", self._path(table))
        return str(table._variable)

    def _path(self, table: Table) -> str:
        if table._source is None:
            return self.outside.paths[self._variable(table)]
        variable, key = table._source
        return self.outside.paths[variable] + f"[{key!r}]" * (key is not None)

    def _path_of_call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        """Python that `pb.source` can print, where that is simple. Otherwise a name, and it prints the value."""
        name, tables = function.__name__, tables_in((args, kwargs))
        if len(tables) == 1 and args and args[0] is tables[0] and is_literal([*args[1:], *kwargs.values()]):
            first, rest = self._path(args[0]), [*map(repr, args[1:]), *(f"{k}={v!r}" for k, v in kwargs.items())]
            if function is getattr:
                return f"{first}.{args[1]}"
            if type(function) is Method:
                return f"{first}[{rest[0]}]" if name == "__getitem__" else f"{first}.{name}({', '.join(rest)})"
            if vars(np).get(name) is function:
                return f"np.{name}({', '.join([first, *rest])})"
        return f"<{name} of {', '.join(map(self._path, tables))}>"

    def _step(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        variables: list[str] = []

        def template(value: Any) -> Any:
            if type(value) is not Table:
                return copy.copy(value) if type(value) in (set, np.ndarray) else self.objects.known(value)
            variables.append(self._variable(value))
            return Hole(len(variables) - 1)

        step = Step(function, *mapped(template, (args, kwargs)))
        return f"{self.outside.constant(step)}({', '.join(variables)})"

    def computed(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """The result of a pure call on data and constants, which the guard makes."""
        outside, listed = self.outside, _Listed(function)
        variable = outside.bind(self._step(listed, args, kwargs), self._path_of_call(function, args, kwargs))
        real = outside.values[variable]
        if not (is_from_pandas(real) or is_opaque_array(real)):
            result = self._loaded(variable)
            if COPIES_ON_WRITE and type(real) is np.ndarray and real.flags.writeable:  # so it is no view of a table
                return result.copy("K")
            return self.heap.born(iter(result)) if listed.gives_iterator else result
        outside.require(f"type({variable}) is {outside.constant(type(real))}")
        table = self.heap.born(Table(self, real, variable=variable))
        if not isinstance(real, CONTAINERS):
            table._recipe = function, args, kwargs
            for owner in tables_in((args, kwargs)):
                table._follows += [(owner, owner._real), *owner._follows]
        return table

    def deferred(self, function: Callable[..., Any], frame: Table, /, *args: Any, **kwargs: Any) -> Table:
        """A grouping or an indexer of a frame from outside. It is not computed yet: few columns may be asked of it."""
        table: Table = self.heap.born(Table(self, function(frame._real, *args, **kwargs)))
        table._recipe, table._follows = (function, (frame, *copy.deepcopy(args)), kwargs), [(frame, frame._real)]
        return table

    def narrowed(self, table: Table, key: Any) -> Table:
        """A deferred table on just the columns that `table[key]` reads, if they can be told; otherwise `table`."""
        if not table._follows or table._variable is not None:
            return table
        function, (frame, *args), kwargs = table._recipe
        if function is getattr:
            names = [key[1]] if type(key) is tuple and len(key) == 2 and type(key[0]) not in CALLBACKS else [None]
        else:
            names = [args[0], key]
        flat = [name for part in names for name in (part if type(part) is list else [part])]
        part = self.selected(frame, [*dict.fromkeys(flat)]) if all(type(name) is str for name in flat) else None
        return table if part is None else self.deferred(function, part, *args, **kwargs)

    def _loaded(self, expression: str) -> Any:
        """In containers of its own, so that no change reaches what a step keeps."""

        def detached(value: Any) -> Any:
            return value[:] if type(value) is StagedList else self.trace.arrays.freeze(value, FROZEN)

        return self.heap.born(mapped(detached, self.outside.load(expression)), deeply=True)

    def selected(self, table: Table, key: Any) -> Table | None:
        """Columns of a frame from outside, which are read without a look at the others. None for any other key."""
        frame, source, keys = table._real, table._source, key if type(key) is list else [key]
        if source is None or not isinstance(frame, pd.DataFrame) or not frame.columns.is_unique:
            return None
        if frame.columns.nlevels > 1 or not all(type(part) in (str, int) and part in frame.columns for part in keys):
            return None
        key = [*key] if type(key) is list else key
        part: Table = self.heap.born(Table(self, frame[key], Source(source.variable, key)))
        return part

    def measure(self, table: Table, name: str) -> Any:
        """The `shape`, `index` or `columns` of a Series or a DataFrame that is data."""
        source, outside = table._source, self.outside
        if source is None or (source.key is not None and name == "columns"):
            return self.computed(getattr, table, name)
        if name != "shape":
            variable = f"{source.variable}.{name}"
            if variable not in outside.loaded:  # unlike `load`, this does not ask that frames go on sharing an index
                outside.loaded[variable] = self.root(getattr(table._real, name), outside.bind(variable))
            return outside.loaded[variable]
        if source.key is None and table._real.ndim == 2:
            return outside.load(f"{source.variable}.shape")
        return outside.load(f"len({source.variable}.index)"), *table._real.shape[1:]

    def folded(self, table: Table) -> Any:
        """A copy of the table as it is in this call. The guard requires that it stay so."""
        if "folded" not in table._parts:
            real = self.outside.values[self._variable(table)]
            self.outside.require(self._step(is_same, (table, real), {}))
            table._parts["folded"] = real
        real = table._parts["folded"]
        return real.copy() if isinstance(real, CONTAINERS) else real

    def numbers(self, table: Table) -> Array:
        """What NumPy makes of a table. Its labels play no part."""
        real, source = table._real, table._source
        if not table._is_data:
            return self.trace.arrays.freeze(self.trace.hold(operand(array_of(real)).copy()), FROZEN)
        if source is None or not has_numbers(real):
            numbers = self.computed(np.asarray, table)
        else:
            read = self.outside.constant(column_array)
            array = f"{source.variable}._values" if source.key is None else f"{read}({source.variable}, {source.key!r})"
            if array not in self.arrays:
                self.arrays[array] = self._loaded(self.outside.bind(array, f"{self._path(table)}.to_numpy()"))
            numbers = self.arrays[array]
        if type(numbers) is not StagedArray:
            raise CannotStage("A table that is not all numbers is used as an array.")
        if isinstance(real, pd.Series) and str(real.name).isidentifier() and type(var := numbers._read()) is Var:
            var.name = var.name or str(real.name)
        return numbers

    def note_view(self, table: Table) -> None:
        """pandas gives a view of a column, which shows later stores. Here it is a copy."""
        if table._source is None and isinstance(table._real, LABELLED):
            self.viewed |= _names(table._real)

    def require_unviewed(self, table: Table, key: Any) -> None:
        """Before a store in the cells at `key`."""
        is_named = table._real.ndim == 2 and type(key) is tuple and len(key) == 2 and type(key[1]) is str
        if self.viewed & ({key[1]} if is_named else _names(table._real)):
            raise CannotStage("A column is stored in after its array was taken. Take that with .to_numpy(copy=True).")

    def staged(self, table: Table, kinds: str) -> Any:
        """A Series or a DataFrame that is data, with inputs for its columns of these `kinds`. The rest is folded in."""
        real, source = table._real, table._source
        if real.ndim == 1 and not has_numbers(real, kinds):
            return self.folded(table)
        index = self.folded(self.measure(table, "index"))
        if real.ndim == 1:
            name = self.computed(getattr, table, "name") if source is None else source.key
            name = self.outside.load(f"{source.variable}.name") if source and source.key is None else name
            numbers = self.numbers(table)
            if type(numbers.shape[0]) is not int:
                numbers = numbers.reshape(len(index))
            return labelled(numbers.copy(), index, name=self.objects.known(name))
        names = self.folded(self.measure(table, "columns"))
        columns = {}
        for i, name in enumerate(names):
            if (column := self.selected(table, name)) is None:
                column = self.computed(_column_at, table, i)
            held = self.staged(column, kinds)
            columns[i] = held if not isinstance(held.array, Column) else held.array
        frame = pd.DataFrame(columns, index, copy=False)
        frame.columns = names
        return frame

    def listing(self, table: Table) -> Any:
        """What iterating over a table gives."""
        real = table._real
        is_numbers = isinstance(real, pd.Series) and getattr(real.dtype, "numpy_dtype", real.dtype) in (float, int)
        if is_numbers:
            numbers = self.numbers(table)
            return self.heap.born(StagedList(self.objects.context, numbers.copy(), numbers.shape[0], True))
        if table._is_data and isinstance(real, pd.DataFrame):
            return self.listing(self.measure(table, "columns"))
        if isinstance(real, pd.Index):
            labels = self.folded(table) if table._is_data else real
            if isinstance(labels, pd.RangeIndex):
                return range(labels.start, labels.stop, labels.step)
            if not any(map(is_from_pandas, labels)):
                return self.heap.born([*labels])
        return self.computed(list, table) if table._is_data else None


def _names(table: Any) -> set[Any]:
    return {table.name} if table.ndim == 1 else {*table.columns}


def _column_at(frame: Any, position: int) -> Any:
    return frame.iloc[:, position]
