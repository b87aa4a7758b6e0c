"""What stands for a pandas object while a function is staged. pandas is not imported here."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from ...rules.op import Array, Wrapper
from ..ir import CannotStage
from .outsiders import Outsider

if TYPE_CHECKING:
    from .table_data import TableData


class Source(NamedTuple):
    """The guard's variable for an object from outside, and the column or list of columns that is taken from it."""

    variable: str
    key: Any = None


class Table(Outsider, Wrapper):
    """A Series or a DataFrame, or what pandas makes of one: an index, a grouping, an accessor.

    While it depends on nothing but tables from outside it is *data*: pandas computes it in the guard, and `_real` is
    what it is in this call. Otherwise `_real` is a pandas object with staged columns, on which the rules run.
    """

    def __init__(self, data: TableData, real: Any, source: Source | None = None, variable: str | None = None) -> None:
        self._data, self._real, self._source, self._variable = data, real, source, variable
        self._parts: dict[Any, Any] = {}  # what has been read from it
        self._recipe: tuple[Any, ...] = ()  # the call that made it
        self._follows: list[tuple[Table, Any]] = []  # the tables that a grouping or an accessor refers to, as they were

    @property
    def _is_data(self) -> bool:
        if any(table._real is not real for table, real in self._follows):
            raise CannotStage("A table is changed between making a grouping or an accessor of it and using that.")
        return self._source is not None or self._variable is not None or bool(self._follows)

    def _become(self, other: Table) -> None:
        vars(self).update(vars(other))

    def _operand(self) -> Array:
        return self._data.numbers(self)


def is_from_pandas(value: Any) -> bool:
    return type(value).__module__.startswith(("pandas", "pullback.rules.pandas_"))


def tables_in(value: Any, depth: int = 4) -> list[Table]:
    if type(value) not in (list, tuple, dict) or not depth:
        return [value] if type(value) is Table else []
    parts = value.values() if type(value) is dict else value
    return [table for part in parts for table in tables_in(part, depth - 1)]
