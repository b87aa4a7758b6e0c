"""A traced column, as a pandas extension array. pandas itself then does all that concerns labels."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype
from pandas.api.indexers import check_array_indexer

from ..arrays import array
from ..callbacks import values_of
from ..indexing import getitem, holding
from ..op import Array, Rule, Tracer, dtype_of, operand, shape_of
from ..ufuncs import store
from . import statistics

_LABELLED = (pd.Series, pd.DataFrame, pd.Index)


class ColumnDtype(ExtensionDtype):  # type: ignore[misc]
    """In a column that `is_nullable`, as those of `Float64` and `Int64` are, NaN stands for `pd.NA`."""

    _metadata = ("numpy_dtype", "is_nullable")
    _is_numeric = True
    na_value = np.nan

    def __init__(self, numpy_dtype: Any = float, is_nullable: bool = False) -> None:
        self.numpy_dtype, self.is_nullable = np.dtype(numpy_dtype), is_nullable

    name = property(lambda self: f"traced[{self.numpy_dtype}]")
    type = property(lambda self: self.numpy_dtype.type)
    kind = property(lambda self: self.numpy_dtype.kind)
    _is_boolean = property(lambda self: self.kind == "b")
    itemsize = property(lambda self: self.numpy_dtype.itemsize)

    @classmethod
    def construct_array_type(cls) -> Any:
        return Column

    @classmethod
    def construct_from_string(cls, string: str) -> ColumnDtype:
        """pandas asks this when it compares a dtype with text."""
        raise TypeError(f"Cannot construct a 'ColumnDtype' from {string!r}")

    def _get_common_dtype(self, dtypes: list[Any]) -> ColumnDtype | None:
        kinds = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
        is_numeric = all(isinstance(kind, np.dtype) and kind.kind in "iufc" for kind in kinds)
        return ColumnDtype(np.result_type(*kinds), any(map(is_nullable, dtypes))) if is_numeric else None


def is_nullable(dtype: Any) -> bool:
    return dtype.is_nullable if isinstance(dtype, ColumnDtype) else getattr(dtype, "na_value", None) is pd.NA


def numbers_of(values: Any) -> Array:
    """A column, or anything that pandas would put in one, as an operand."""
    values = values.array if isinstance(values, pd.Series) else values
    if isinstance(values, Column):
        return values.data
    if type(values) is np.ndarray and values.dtype == object:
        return operand(values.tolist())
    if isinstance(values, ExtensionArray) and not isinstance(values, pd.arrays.NumpyExtensionArray):
        return values.to_numpy(float, na_value=np.nan)
    return np.nan if values is None or values is pd.NA else operand(values)


def as_column(result: Array, *operands: Any) -> Any:
    """What an operation on columns, and on other `operands`, gives pandas."""
    if len(shape_of(result)) != 1:
        return result
    nullable = [x for x in operands if isinstance(x, ExtensionArray | pd.Series) and is_nullable(x.dtype)]
    if nullable and dtype_of(result).kind == "b":
        is_missing = np.any([np.asarray(x.isna()) for x in nullable], axis=0)
        if is_missing.any():  # a comparison with pd.NA is neither true nor false
            return pd.arrays.BooleanArray(np.array(result), is_missing)
    is_held = dtype_of(result).kind in "fc" or isinstance(result, Tracer)  # compiled code traces masks too
    return Column(result, bool(nullable)) if is_held else result


class Column(ExtensionArray):  # type: ignore[misc]
    __array_priority__ = 900

    def __init__(self, data: Array, is_nullable: bool = False) -> None:
        self.data, self.is_nullable = data, is_nullable

    def _with(self, data: Array) -> Column:
        return Column(data, self.is_nullable)

    def _element(self, number: Array) -> Any:
        """Among objects, as in a row of a table with text, pandas would not take a traced NaN for missing."""
        if dtype_of(number).kind == "f" and np.asarray(np.isnan(number)):
            return pd.NA if self.is_nullable else dtype_of(number).type(np.nan)
        return number

    @classmethod
    def _from_sequence(cls, scalars: Any, *, dtype: Any = None, copy: bool = False) -> Column:
        data = numbers_of(scalars)
        kind = np.result_type(dtype_of(data), 1.0) if dtype is None else dtype.numpy_dtype
        return cls(array(data, kind), is_nullable(getattr(scalars, "dtype", None) if dtype is None else dtype))

    @classmethod
    def _from_scalars(cls, scalars: Any, *, dtype: Any) -> Column:
        """Of what a function applied to each element gave: only real numbers stay a column."""
        if not all(isinstance(scalar, float | np.floating) for scalar in scalars):
            raise TypeError("not floating")
        return cls._from_sequence(list(scalars))

    @classmethod
    def _concat_same_type(cls, columns: Sequence[Column]) -> Column:
        return columns[0]._with(np.concatenate([column.data for column in columns]))

    dtype = property(lambda self: ColumnDtype(self.data.dtype, self.is_nullable))
    nbytes = property(lambda self: self.data.nbytes)

    def __len__(self) -> int:
        return len(self.data)

    def _index(self, key: Any) -> Any:
        if isinstance(key, tuple):  # pandas pads an index with full slices and ellipses
            (key,) = [part for part in key if part is not ... and not _is_full_slice(part)] or [slice(None)]
        return check_array_indexer(self, key)

    def __getitem__(self, key: Any) -> Any:
        part = self.data[self._index(key)]
        return self._with(part) if shape_of(part) else self._element(part)

    def __setitem__(self, key: Any, value: Any) -> None:
        value = numbers_of(value)
        self.data = holding(self.data, value)
        store(self.data, self._index(key), value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if dtype is not None and np.dtype(dtype).kind == "O":
            cells = np.fromiter(self.data, object, len(self))
            cells[self.isna()] = self._element(np.nan)
            return cells
        return np.array(self.data, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if any(isinstance(value, _LABELLED) for value in inputs):
            return NotImplemented
        if method == "reduce" or "out" in kwargs:
            return super().__array_ufunc__(ufunc, method, *inputs, **kwargs)
        result = getattr(ufunc, method)(*map(numbers_of, inputs), **kwargs)
        return (
            tuple(as_column(part, *inputs) for part in result)
            if isinstance(result, tuple)
            else as_column(result, *inputs)
        )

    def isna(self) -> Any:
        return np.asarray(np.isnan(self.data))

    def copy(self) -> Column:
        return self._with(self.data.copy())

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        dtype = pd.api.types.pandas_dtype(dtype)
        if (
            isinstance(dtype, ColumnDtype | pd.Float32Dtype | pd.Float64Dtype)
            or isinstance(dtype, np.dtype)
            and dtype.kind in "biufc"
        ):
            converted = self.data.astype(getattr(dtype, "numpy_dtype", dtype))
            return Column(converted, True) if is_nullable(dtype) else as_column(converted)
        return super().astype(dtype, copy)

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> Column:
        indices = np.asarray(indices, np.intp)
        if not allow_fill or not (is_missing := indices < 0).any():
            return self._with(getitem(self.data, index=indices))
        if self.dtype.kind == "b":
            raise statistics.unsupported("alignment of a mask with labels that it lacks")
        dtype = np.result_type(self.data.dtype, 1.0)
        padded = np.concatenate([self.data, np.reshape(numbers_of(fill_value), 1)], dtype=dtype)
        return self._with(padded[np.where(is_missing, len(self), indices)])

    def round(self, decimals: int = 0) -> Column:
        return self._with(np.round(self.data, decimals))

    def interpolate(self, **options: Any) -> Column:
        raise statistics.unsupported("interpolate")

    def _values_for_argsort(self) -> Any:
        return values_of(self.data)

    def _formatter(self, boxed: bool = False) -> Rule:
        return lambda value: format(value, "g")

    def _reduce(self, name: str, *, skipna: bool = True, keepdims: bool = False, **options: Any) -> Any:
        result = statistics.reduced(self.data, name, skipna, **options)
        if keepdims:
            return as_column(np.reshape(result, 1))
        return self._element(result) if self.is_nullable else result

    def _accumulate(self, name: str, *, skipna: bool = True, **options: Any) -> Column:
        return self._with(statistics.accumulated(self.data, name, skipna))

    def _quantile(self, qs: Any, interpolation: str) -> Column:
        return self._with(np.nanquantile(self.data, qs, method=interpolation))  # type: ignore[call-overload]

    def _groupby_op(self, *, how: str, has_dropped_na: bool, ngroups: int, ids: Any, **options: Any) -> Any:
        result = statistics.by_group(self.data, how, ids, ngroups, **options)
        return self._with(result) if dtype_of(result).kind in "fc" else as_column(result)


def _is_full_slice(index: Any) -> bool:
    return isinstance(index, slice) and index == slice(None)


def _operator(function: Rule, reflected: bool = False) -> Rule:
    def method(self: Column, *others: Any) -> Any:
        if others and isinstance(others[0], _LABELLED):
            return NotImplemented
        operands = [self.data, *map(numbers_of, others)]
        return as_column(function(*(operands[::-1] if reflected else operands)), self, *others)

    return method


for _name in "add sub mul truediv floordiv mod pow and or xor".split():
    setattr(Column, f"__r{_name}__", _operator(getattr(operator, f"__{_name}__"), reflected=True))
for _name in "add sub mul truediv floordiv mod pow and or xor neg pos invert abs lt le gt ge eq ne".split():
    setattr(Column, f"__{_name}__", _operator(getattr(operator, f"__{_name}__")))
