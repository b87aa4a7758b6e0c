"""Between traced arrays and labelled ones: conversions, and operators with a Series or a DataFrame on one side."""

import operator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import no_default

from ..arithmetic import UFUNC_OF_OPERATOR
from ..arrays import array
from ..in_place import OPERATOR_OF_IN_PLACE
from ..op import CARRIERS, Array, Rule, Tracer, Wrapper, dtype_of, noted_view, operand, refuse, shape_of, top_trace
from ..scalars import item
from ..table import OPERAND_HANDLERS, defines
from .column import Column, ColumnDtype, as_column, is_nullable, numbers_of

LABELLED = (pd.Series, pd.DataFrame)
COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3  # so that a change to one table reaches no other
_ARITHMETIC = (np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power)


def _columns(frame: Any) -> list[Any]:
    return [column for _, column in frame.items()]


def _has_loose_tracers(series: Any) -> bool:
    """pandas collects the numbers that a function returns as objects."""
    if series.dtype != object or pd.api.types.infer_dtype(series) == "string":
        return False
    return any(isinstance(value, Tracer) for value in series.to_numpy())


def _holds_numbers(series: Any) -> bool:
    return series.dtype.kind in "biufc" or (series.dtype == object and all(map(_is_numeric, series.to_numpy())))


def is_traced(value: Any) -> bool:
    if isinstance(value, pd.Series):
        return isinstance(value.dtype, ColumnDtype) or _has_loose_tracers(value)
    kinds = value.dtypes.tolist()
    return any(isinstance(kind, ColumnDtype) for kind in kinds) or any(
        _has_loose_tracers(value.iloc[:, i]) for i, kind in enumerate(kinds) if kind == np.dtype(object)
    )


def array_of(value: Any) -> Array:
    """The numbers of a Series or a DataFrame; anything else as an operand."""
    if isinstance(value, pd.Series):
        if not _holds_numbers(value):
            raise refuse(f"The column {value.name!r} is not numeric.", "Select the numeric columns first.")
        return numbers_of(value)
    return np.stack([*map(array_of, _columns(value))], axis=1) if isinstance(value, pd.DataFrame) else operand(value)


def labelled(values: Array, index: Any = None, columns: Any = None, *, name: Any = None) -> Any:
    """A Series or a DataFrame, which takes `values` for its own."""
    if not isinstance(values, Tracer):
        return pd.Series(values, index, name=name) if values.ndim == 1 else pd.DataFrame(values, index, columns)
    if len(values.shape) == 1:
        return pd.Series(Column(values), index, name=name, copy=False)
    frame = pd.DataFrame({i: Column(column) for i, column in enumerate(operand(values).T)}, copy=False)
    frame.index = frame.index if index is None else index
    frame.columns = pd.RangeIndex(values.shape[1]) if columns is None else columns
    return frame


def has_labels_of(value: Any, table: Any) -> bool:
    is_alike = isinstance(value, LABELLED) and value.ndim == table.ndim
    return is_alike and all(map(pd.Index.equals, value.axes, table.axes))


def labelled_like(values: Array, like: Any, *operands: Any) -> Any:
    """With the labels of `like`, and `pd.NA` for missing in each column where one of the `operands` has that."""
    tables = [value for value in operands if isinstance(value, LABELLED)]
    name = like.name if like.ndim == 1 else None
    if not any(is_nullable(kind) for table in tables for kind in np.ravel([table.dtypes])):
        return labelled(values, *like.axes, name=name)
    if like.ndim == 1:
        return pd.Series(as_column(values, *tables), like.index, name=name, copy=False)
    columns = {i: as_column(part, *(table.iloc[:, i] for table in tables)) for i, part in enumerate(values.T)}
    return pd.DataFrame(columns, like.index, copy=False).set_axis(like.columns, axis=1)


def replace_contents(target: Any, source: Any) -> None:
    """Change a Series or a DataFrame in place, dtypes and all. pandas has no public way."""
    if not hasattr(type(target), "_update_inplace"):
        raise refuse(
            "With this version of pandas, differentiated values cannot be stored in a plain Series or DataFrame.",
            "Make a new one, with .where(), .mask() or .assign().",
        )
    target._update_inplace(source)


def by_column(value: Any, convert: Rule) -> Any:
    if isinstance(value, pd.Series):
        return convert(value)
    frame = value.copy(deep=False)
    for i, column in enumerate(_columns(value)):
        if (converted := convert(column)) is not column:
            frame.isetitem(i, converted)
    return frame


def _as_traced(series: Any) -> Any:
    return pd.Series(Column._from_sequence(series), series.index, name=series.name, copy=False)


def promoted(value: Any) -> Any:
    """A copy whose numeric columns can take traced values."""
    return by_column(value, lambda series: _as_traced(series) if series.dtype.kind in "iufc" else series)


def _tidied_column(series: Any) -> Any:
    if not _has_loose_tracers(series):
        return series
    cells = series.to_numpy()
    if all(cell is None or _is_numeric(cell) for cell in cells):
        return _as_traced(series)
    # Among text they stay objects, and pandas would not take a traced NaN for missing.
    return series.mask([isinstance(cell, Tracer) and bool(cell != cell) for cell in cells])


def tidied(value: Any) -> Any:
    """With a traced column in place of each that holds traced numbers as objects."""
    return by_column(value, _tidied_column) if isinstance(value, LABELLED) and is_traced(value) else value


def with_numbers_mapped(value: Any, function: Rule) -> Any:
    """With `function` of the array of each traced column."""

    def mapped(series: Any) -> Any:
        return labelled_like(function(array_of(series)), series, series) if is_traced(series) else series

    return by_column(value, mapped)


def for_pandas(value: Any, copy: bool = True) -> Any:
    """An argument of a pandas call, with traced arrays in the form that pandas can hold."""
    if type(value) is dict:
        return {key: for_pandas(part, copy) for key, part in value.items()}
    if type(value) in (list, tuple) and top_trace(*value) is not None and all(map(_is_numeric, value)):
        value = operand(value)
    if not isinstance(value, Tracer) or not value.shape:
        return value
    if copy and value._is_constant():
        return np.asarray(value)
    value = array(value) if copy else value
    return as_column(value) if len(value.shape) == 1 else labelled(value)


def _is_numeric(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, int | float | complex | np.number | np.ndarray)


@defines((pd.Series, "dot"), (pd.DataFrame, "dot"), always=True)
def dot(a: Any, other: Any) -> Any:
    if isinstance(a, LABELLED) and isinstance(other, LABELLED) and not a.axes[-1].equals(other.index):
        if len(a.axes[-1].symmetric_difference(other.index)):
            raise ValueError("matrices are not aligned")
        other = other.reindex(a.axes[-1])
    product = array_of(a) @ array_of(other)
    rows, columns = (value.axes[i] if isinstance(value, pd.DataFrame) else None for value, i in ((a, 0), (other, 1)))
    if rows is None and columns is None:
        return product
    return (
        labelled(product, rows, columns) if product.ndim == 2 else labelled(product, columns if rows is None else rows)
    )


def operate(function: Rule, *operands: Any) -> Any:
    """An operator or a ufunc of a labelled operand and a traced array, which pandas too would pair by position."""
    if function in OPERATOR_OF_IN_PLACE:
        from .stores import overwrite  # which is built on this module

        store = replace_contents if COPIES_ON_WRITE or operands[0].ndim == 2 else overwrite
        store(operands[0], operate(OPERATOR_OF_IN_PLACE[function], *operands))
        return operands[0]
    if function in (operator.matmul, np.matmul):
        return operands[0] @ array_of(operands[1]) if isinstance(operands[0], Wrapper) else dot(*operands)
    like, *others = (value for value in operands if isinstance(value, LABELLED))
    if not all(has_labels_of(other, like) for other in others):
        raise refuse(
            "These operands have different labels, so pairing them by position would change the result.",
            "Align them first, with .align() or .reindex().",
        )

    def relabelled(result: Array) -> Any:
        if shape_of(result) != like.shape:
            raise ValueError(f"Unable to coerce a result of shape {shape_of(result)} to labels of shape {like.shape}")
        return labelled_like(result, like, *operands)

    numbers = [*map(array_of, operands)]
    if UFUNC_OF_OPERATOR.get(function, function) in _ARITHMETIC and any(dtype_of(x) == np.float32 for x in numbers):
        numbers = [x if shape_of(x) else item(x) for x in numbers]  # pandas lets no single number widen a column
    result = function(*numbers)
    return tuple(map(relabelled, result)) if isinstance(result, tuple) else relabelled(result)


@defines((pd.Series, "to_numpy"), (pd.DataFrame, "to_numpy"), always=True)
def to_numpy(value: Any, dtype: Any = None, copy: bool = False, na_value: Any = no_default, **options: Any) -> Array:
    if not is_traced(value):
        return noted_view(value.to_numpy(dtype, copy, na_value, **options))
    return array(array_of(value if na_value is no_default else value.fillna(na_value)), dtype, copy=copy or None)


class _MixedTable(Wrapper):
    """The array of a traced DataFrame that has text or dates too."""

    def _operand(self, *args: Any, **kwargs: Any) -> Array:
        raise refuse("A table with differentiated columns has others that are not numeric.", "Select the numeric ones.")

    __array__ = __getitem__ = __iter__ = _operand


def _carried(value: Any) -> Array | None:
    if not is_traced(value):
        return None
    return array_of(value) if value.ndim == 1 or all(map(_holds_numbers, _columns(value))) else _MixedTable()


for _kind in LABELLED:
    OPERAND_HANDLERS[_kind], CARRIERS[_kind] = operate, _carried
CARRIERS[Column] = lambda column: column.data
