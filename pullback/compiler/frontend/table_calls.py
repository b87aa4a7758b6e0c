"""Attributes, items, operators and calls of pandas objects under staging."""

from __future__ import annotations

import datetime
import functools
import inspect
import operator
from collections.abc import Callable, Generator, KeysView, ValuesView
from types import MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ...closures.calls import is_traced
from ...errors import name_of
from ...rules.op import NUMBERS, Tracer, operand
from ...rules.pandas_.calls import DELEGATED, intercept, keeps_labels
from ...rules.pandas_.column import Column
from ...rules.pandas_.labelled import COPIES_ON_WRITE, LABELLED, by_column, operate
from ...rules.table import definition_of, method_definition
from ...values.trees import NUMERIC, mapped
from ..ir import CannotStage
from ..staged import Staged, StagedArray, StagedScalar
from .effects import Deferred
from .objects import is_staged
from .outsiders import BoundOutside
from .sequences import StagedList
from .table_data import (
    CALLBACKS,
    CONTAINERS,
    FROZEN,
    Method,
    TableData,
    has_numbers,
    is_literal,
    is_opaque_array,
)
from .tables import Table, is_from_pandas

_PURE_FUNCTIONS = frozenset(
    "Series DataFrame Index RangeIndex Categorical concat merge get_dummies factorize cut qcut crosstab pivot_table "
    "isna notna to_numeric unique Timestamp Timedelta to_datetime to_timedelta date_range".split()
)
# These draw random numbers, write or show something, read the caller's variables, or change an array.
_IMPURE = frozenset(
    "sample plot hist boxplot info style attrs flags eval pop update sort fill put resize partition setflags dump "
    "tofile to_csv to_excel to_json to_html to_xml to_latex to_markdown to_string to_pickle to_parquet to_feather "
    "to_orc to_hdf to_sql to_stata to_iceberg to_clipboard isetitem now today utcnow".split()
)
_ITERATING = frozenset("zip enumerate tuple set frozenset map filter reversed iter product".split())
_CALL_BY_NAME = frozenset("apply agg aggregate transform".split())
_TAKE_LABELS = frozenset("__getitem__ groupby reindex isin drop take".split())
_TAKE_ANY_NUMBERS = frozenset("sum mean any all astype to_numpy dot where mask __invert__ __neg__ __abs__".split())
_CONSTANTS = (str, bytes, slice, range, set, frozenset, np.dtype, np.ndarray, np.generic, type(...), type(None))
_TIMES = (datetime.date, datetime.time, datetime.timedelta)
_INDEXERS = tuple(type(getattr(pd.Series(dtype=float), name)) for name in ("loc", "iloc", "at", "iat"))


def _on_a_copy(change: Callable[..., Any]) -> Callable[..., Any]:
    def changed(table: Any, /, *args: Any, **kwargs: Any) -> Any:
        change(copy := table.copy(), *args, **kwargs)
        return copy

    return changed


def _is_pure(function: Any) -> bool:
    """Whether it is one of NumPy's, SciPy's or Python's functions that depend on their arguments alone."""
    if isinstance(function, np.ufunc) or any(function is kind for kind in (str, bool, int, float, object, len, abs)):
        return True
    module = getattr(function, "__module__", None) or ""
    if isinstance(function, type):
        return issubclass(function, np.generic)
    is_free = callable(function) and isinstance(getattr(function, "__self__", None), ModuleType | None)
    return is_free and module.startswith(("numpy", "scipy", "math")) and definition_of(function) is not None


def _has_nullable_gaps(value: Any) -> bool:
    """Compiled code has no place for pd.NA, which compares otherwise than NaN."""
    real = value._real if type(value) is Table else None
    columns = [real] if isinstance(real, pd.Series) else []
    columns += [column for _, column in real.items()] if isinstance(real, pd.DataFrame) else []
    return any(getattr(column.dtype, "na_value", None) is pd.NA and column.hasnans for column in columns)


def _by_rules(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A call on pandas objects with staged columns, made as the closures engine makes it."""
    owner: tuple[Any, ...] = ()
    if type(function) is Method:
        function, args = function.of(args[0]), args[1:]
        owner = (function.__self__,) if type(function) is MethodType else ()
    elif getattr(function, "__module__", None) == "_operator":
        is_handled = function is operator.matmul or (isinstance(args[0], LABELLED) and isinstance(args[1], Tracer))
        return operate(function, *args) if is_handled else function(*args)
    if isinstance(function, np.ufunc):
        return function(*args, **kwargs)
    traced = is_traced((args, kwargs))
    if traced and (result := intercept(function, args, kwargs)) is not NotImplemented:
        return result
    definition = method_definition(owner[0], function.__name__) if owner else definition_of(function)
    if definition is not None and (traced or definition.always):
        return definition(*owner, *args, **kwargs)
    return function(*args, **kwargs)


class Tables(TableData):
    def attribute(self, table: Table, name: str) -> Any:
        real = table._real
        if name in _IMPURE or name.startswith("_"):
            raise CannotStage(f"pandas' {name} may have side effects, or depend on more than the table.")
        if table._source is not None and table._source.key is None and not hasattr(type(real), name):
            reason = f"The attribute {name} was set on a table, and is not one of its columns."
            self.outside.demand(f"{name!r} not in getattr({table._source.variable}, '__dict__', ())", reason)
        if name in ("dtype", "dtypes", "select_dtypes") and not table._is_data and isinstance(real, LABELLED):
            if real.ndim == 2 or not isinstance(real.array, Column):
                raise CannotStage("The dtypes of a table with run-time columns are read.")
            return real.dtype.numpy_dtype
        if not hasattr(type(real), name) and (column := self.selected(table, name)) is not None:
            return column
        if not hasattr(type(real), name) and (narrow := self.narrowed(table, name)) is not table:
            return self.computed(getattr, narrow, name)
        if name in ("loc", "at") and table._source is not None and isinstance(real, pd.DataFrame):
            return self.deferred(getattr, table, name)
        if table._is_data and not hasattr(real, name):
            self.computed(hasattr, table, name)  # so that the guard notices when it comes
        if inspect.isroutine(getattr(real, name)):
            return BoundOutside(table, name)
        if name == "values":
            self.note_view(table)
        if isinstance(real, LABELLED) and name == "values" and (has_numbers(real) or is_traced(real)):
            return self.numbers(table)
        if isinstance(real, LABELLED) and name in ("shape", "index", "columns") and table._is_data:
            return self.measure(table, name)
        if not table._is_data:
            result = self._closed(getattr(real, name))
        else:
            result = self.computed(getattr, table, name)
        if isinstance(getattr(result, "_real", None), _INDEXERS):
            result._recipe = getattr, (table, name), {}
        return result

    def set_attribute(self, table: Table, name: str, value: Any) -> None:
        real = table._real
        if name in ("index", "columns", "name") and hasattr(type(real), name):
            self._change(Method("__setattr__"), (table, name, value), {}, "")
        elif real.ndim == 2 and not hasattr(type(real), name) and self.method(table, "__contains__", (name,), {}):
            self.method(table, "__setitem__", (name, value), {})
        else:
            raise CannotStage(f"The attribute {name} of a table is set.")

    def binary(self, name: str, a: Any, b: Any, in_place: bool) -> Any:
        function = getattr(operator, f"__{'i' * in_place}{name}__")
        if any(map(_has_nullable_gaps, (a, b))) and not self._is_data((a, b)):
            raise CannotStage(
                "A column with pd.NA meets a run-time value. Use .astype(float), which gives NaN instead."
            )
        kinds = "fc" if name in ("floordiv", "mod") else NUMERIC  # pandas divides integers by zero in its own way
        if in_place and type(a) is Table:
            self._change(function, (a, b), {}, kinds)
            alias = object.__new__(Table)  # not `a` itself, or `frame.x += 1` would be taken to need no store
            alias.__dict__, self.heap.births[id(alias)] = vars(a), (alias, self.heap.birth(a))
            return alias
        if in_place and type(a) is StagedArray:
            return self._closed(function(a, self._opened(b, kinds)))
        if (in_place and isinstance(a, list | set)) or (type(a) is str and name == "mod"):
            return NotImplemented
        return self._apply(getattr(operator, f"__{name}__"), (a, b), {}, kinds)

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A function of pandas, or a call that is given a table."""
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        module = getattr(function, "__module__", None) or type(function if owner is None else owner).__module__
        library = module.partition(".")[0]
        if library == "pandas":
            reads_clock = any(type(arg) is str and arg in ("now", "today") for arg in (*args, *kwargs.values()))
            if name not in _PURE_FUNCTIONS or reads_clock or not isinstance(owner, ModuleType | None):
                raise CannotStage(f"{name_of(function)} may have side effects, or depend on more than its arguments.")
            parts = (
                part for arg in (*args, *kwargs.values()) for part in (arg.values() if type(arg) is dict else [arg])
            )
            if kwargs.get("copy") is False and any(isinstance(part, StagedArray) for part in parts):
                raise CannotStage("A table is made with copy=False, so it may change with its array.")
            return self._apply(function, args, kwargs)
        if library in ("builtins", "itertools") and name in _ITERATING and Table in map(type, args):
            args = tuple(self._listing(arg) if type(arg) is Table else arg for arg in args)
            return self.objects.call(function, args, kwargs)
        if not (module.startswith(("numpy", "scipy", "math", "pullback.rules")) or isinstance(function, np.ufunc)):
            return NotImplemented
        if function is np.asarray and args and type(args[0]) is Table:
            self.note_view(args[0])
        if _is_pure(function) and "out" not in kwargs and len(args) <= getattr(function, "nin", len(args)):
            if isinstance(function, np.ufunc):
                return self._apply(function, args, kwargs, NUMERIC)
            if keeps_labels(function, tuple(arg._real if type(arg) is Table else arg for arg in args)):
                return self._apply(function, args, kwargs)
            is_led = bool(args) and (type(args[0]) is Table or type(args[0]) in (list, tuple))
            if is_led and (function in DELEGATED or function is np.clip or self._is_data((args, kwargs))):
                return self._apply(function, args, kwargs, NUMERIC if function in (np.sum, np.mean) else "fc")
        as_arrays = functools.partial(mapped, lambda value: self.numbers(value) if type(value) is Table else value)
        return self.objects.call(function, as_arrays(args), as_arrays(kwargs))

    def method(self, table: Table, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        real = table._real
        if name == "__iter__":
            return self._listing(table)
        if name == "__len__" and isinstance(real, LABELLED) and table._is_data:
            return self.measure(table, "shape")[0]
        if name == "__contains__" and isinstance(real, pd.DataFrame) and table._is_data:
            table = self.measure(table, "columns")
        if name == "__getitem__":
            for found in (self.selected(table, args[0]), self._element(table, args[0])):
                if found is not None:
                    return found
            table = self.narrowed(table, args[0])
        if name == "groupby" and table._source is not None and args and is_literal([*args, *kwargs.values()]):
            return self.deferred(Method(name), table, *args, **kwargs)
        if name == "to_numpy" and not kwargs.get("copy"):
            self.note_view(table)
        if name == "to_numpy" and has_numbers(real) and not (args or kwargs):
            return self.numbers(table)
        if name in _CALL_BY_NAME and any(type(arg) is str and arg in _IMPURE for arg in (*args, *kwargs.values())):
            raise CannotStage(f"pandas' {name} is given a method that may have side effects.")
        if name == "query" and ("@" in str(args[0]) or kwargs):
            raise CannotStage("A query reads variables by their names.")
        if name == "__setitem__" and isinstance(real, _INDEXERS):
            self.require_unviewed(table._recipe[1][0], args[0])
            return self._change(Method(name, real.name), (table._recipe[1][0], *args), kwargs)
        if kwargs.get("inplace") or (name == "__setitem__" and isinstance(real, pd.Series)):
            self.require_unviewed(table, None)
        if name == "__setitem__" or kwargs.get("inplace") or (name == "insert" and isinstance(real, pd.DataFrame)):
            return self._change(Method(name), (table, *args), kwargs)
        takes_any = name in _TAKE_ANY_NUMBERS and (isinstance(real, pd.Series) or name == "dot")
        return self._apply(Method(name), (table, *args), kwargs, NUMERIC if takes_any else "fc")

    def _element(self, table: Table, key: Any) -> Any:
        """One number at a run-time position, as a loop over the rows reads it. None for any other look-up."""
        via = table._real.name if isinstance(table._real, _INDEXERS) else "loc"
        if table._recipe and isinstance(table._real, _INDEXERS):
            table = table._recipe[1][0]
            if type(key) is tuple and len(key) == 2 and via in ("loc", "at") and type(key[0]) is StagedScalar:
                table, key = self.method(table, "__getitem__", key[1:], {}), key[0]
        series = getattr(table, "_real", None)
        if type(key) is not StagedScalar or key.dtype.kind not in "iu" or not isinstance(series, pd.Series):
            return None
        if not (has_numbers(series) or is_traced(series)):
            return None
        if via in ("loc", "at"):
            labels = self._opened(self.attribute(table, "index"), "")
            if labels.dtype != int or not labels.equals(pd.RangeIndex(len(labels))):
                return None
            self.trace.builder.check(self.trace.atom(np.greater_equal(key, 0)), "a label is not in the index")
        return self.numbers(table)[key]

    def _listing(self, table: Table) -> Any:
        found = self.listing(table)
        return self._closed([*table._real]) if found is None else found

    def _is_data(self, value: Any) -> bool:
        """Whether the guard can have all of `value`."""
        if type(value) in (list, tuple, dict):
            return all(map(self._is_data, value.values() if type(value) is dict else value))
        if type(value) is Table:
            return value._is_data
        if isinstance(value, Staged) or type(value) is slice:
            return not is_staged(value)
        return type(value) in NUMBERS or isinstance(value, _CONSTANTS + _TIMES) or _is_pure(value)

    def _apply(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], kinds: str = "fc") -> Any:
        """Columns and arrays of these `kinds` stay run-time values. Others are folded in."""
        args, kwargs = mapped(self._plain_container, (args, kwargs))
        if self._is_data((args, kwargs)):
            return self.computed(function, *args, **kwargs)
        return self._closed(self._run(function, args, kwargs, kinds))

    def _run(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], kinds: str) -> Any:
        others = "" if type(function) is Method and function.__name__ in _TAKE_LABELS else kinds
        first, (rest, options) = self._opened(args[:1], kinds), self._opened((args[1:], kwargs), others)
        return _by_rules(function, first + rest, options)

    def _change(self, change: Any, args: tuple[Any, ...], kwargs: dict[str, Any], kinds: str = "fc") -> None:
        table, (args, kwargs) = args[0], mapped(self._plain_container, (args[1:], kwargs))
        if id(table) in self.outside.origins or not (COPIES_ON_WRITE and isinstance(table._real, LABELLED)):
            raise CannotStage("A table is changed, and it may belong to the world outside the function.")
        self.heap.require_young(table, "A table is changed")
        if self._is_data((table, args, kwargs)):
            table._become(self.computed(_on_a_copy(change), table, *args, **kwargs))
        else:
            held = self._opened(table, "fc")
            _by_rules(change, (held, *self._opened(args, kinds)), self._opened(kwargs, kinds))
            table._become(Table(self, held))

    def _plain_container(self, value: Any) -> Any:
        if isinstance(value, KeysView | ValuesView | Generator | zip | map) and type(value) is not Table:
            return [*self.objects.iterate(value)]
        return value.now() if type(value) is Deferred else operand(value) if type(value) is StagedList else value

    def _opened(self, values: Any, kinds: str) -> Any:
        """Arguments as pandas and the rules take them."""
        return mapped(functools.partial(self._opened_part, kinds=kinds), values)

    def _opened_part(self, value: Any, kinds: str) -> Any:
        if type(value) is Table:
            return self._opened_table(value, kinds)
        if type(value) is StagedScalar and value.dtype.kind in "iu" and "i" not in kinds:
            return self.objects.data.settled(value)
        if isinstance(value, Staged):
            return value if is_staged(value) and value.dtype.kind in f"{kinds}fc" else self.objects.known(value)
        if type(value) in CALLBACKS:
            call = lambda *args, **kwargs: self._opened(self.objects.call(value, *self._closed((args, kwargs))), "fc")
            call.__name__ = getattr(value, "__name__", "partial")
            return call
        if type(value) is slice or self._is_data(value):
            return self.objects.known(value)
        raise CannotStage(f"A {type(getattr(value, '_real', value)).__name__} is handed to pandas.")

    def _opened_table(self, table: Table, kinds: str) -> Any:
        real = table._real
        if table._is_data and isinstance(real, LABELLED):
            return self.staged(table, kinds)
        if table._is_data and (isinstance(real, CONTAINERS) or pd.api.types.is_scalar(real)):
            return self.folded(table)
        if table._is_data:
            function, args, kwargs = table._recipe
            return self._run(function, args, kwargs, "fc")

        def settled(series: Any) -> Any:
            if not isinstance(series.array, Column) or series.dtype.kind in f"{kinds}fc":
                return series
            return pd.Series(self.objects.known(series.array.data), series.index, name=series.name)

        is_settled = not isinstance(real, LABELLED) or not any(
            dtype.kind in "biu" and not isinstance(dtype, np.dtype) for dtype in np.ravel([real.dtypes])
        )
        return real if is_settled else by_column(real, settled)

    def _closed(self, results: Any) -> Any:
        """What pandas or a rule gave, as the user's code is to have it."""

        def closed(value: Any) -> Any:
            if type(value) is Column:
                return self.trace.arrays.freeze(self.trace.hold(value.data.copy()), FROZEN)
            if isinstance(value, Generator | zip | map):
                return self.heap.born(iter(self._closed([*value])))
            is_table = is_from_pandas(value) or is_opaque_array(value)
            return self.heap.born(Table(self, value)) if is_table else self.objects.adopted(value)

        return self.heap.born(mapped(closed, results), deeply=True)
