"""What makes a tracer behave as a number or an array: operators, attributes, methods and NumPy's protocols."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import name_of
from . import arrays, scalars, shaping
from .arithmetic import OPERATORS, UFUNC_OF_OPERATOR, magnitude
from .deferring import claims_operators, is_array_like, leaves_to_operand, overrides, repeats
from .indexing import getitem
from .op import PLAIN, PYTHON_NUMBERS, SEQUENCES, Array, Rule, Tracer, Wrapper, no_rule, operand, top_trace
from .products import matrix_product
from .table import DEFINITIONS, UFUNC_OPS, definition_of, load_families
from .ufuncs import call_ufunc, deliver, foreign_handler, store

# ndarray's methods, each `body(array, ...)`. The array is a plain one when only an argument is traced.
METHODS: dict[str, Rule] = {
    "reshape": lambda a, *shape, **options: shaping.reshaped(a, shape[0] if len(shape) == 1 else shape, **options),
    "transpose": lambda a, *axes: shaping.transpose(a, (axes[0] if len(axes) == 1 else axes) if axes else None),
    "flatten": lambda a, order="C": arrays.array(shaping.reshaped(a, -1, order)),
    "copy": lambda a, order="C": arrays.array(a, order=order) if arrays.is_array(a) else a,
    "astype": arrays.astype,
    "item": lambda a, *index: scalars.item(a[index] if len(index) > 1 else a.reshape(-1)[index[0]] if index else a),
    "tolist": lambda a: [METHODS["tolist"](row) for row in a] if a.ndim else scalars.item(a),
    "fill": lambda a, value: store(a, ..., value),
    "conj": shaping.conjugate,  # unlike the function, it gives a real array itself
    "conjugate": shaping.conjugate,
    "clip": lambda a, min=None, max=None, out=None: np.clip(a, min, max, out),
    "put": lambda a, indices, values, mode="raise": np.put(a, indices, values, mode),
}
_AS_FUNCTIONS = (
    "all any argmax argmin argpartition argsort choose cumprod cumsum diagonal max mean min "
    "nonzero prod ravel repeat round searchsorted squeeze std sum swapaxes take trace var"
)
METHODS.update({name: getattr(np, name) for name in _AS_FUNCTIONS.split()})
METHODS["dot"] = lambda a, b, out=None: np.dot(a, operand(b) if isinstance(b, SEQUENCES) else b, out)
ATTRIBUTES: dict[str, Rule] = {}  # further attributes, such as `flat`, each `body(array)`


def _binary(body: Rule, function: Rule, reflected: bool) -> Rule:
    def method(self: Array, other: Any) -> Any:
        operands = (other, self) if reflected else (self, other)
        if type(other) in PLAIN or isinstance(other, Tracer):
            return body(*operands)
        if handler := foreign_handler(operands):
            return handler(function, *operands)
        is_repetition = function is operator.__mul__ and repeats(self, other)
        if is_repetition or claims_operators(other) or leaves_to_operand(self, other):
            return NotImplemented
        if overrides(type(other), "__array_ufunc__") and not isinstance(other, Wrapper):
            return NotImplemented if self.__class__ in PYTHON_NUMBERS else UFUNC_OF_OPERATOR[function](*operands)
        return body(*operands) if isinstance(other, int | float) or is_array_like(other) else NotImplemented

    return method


def _in_place(function: Rule) -> Rule:
    def method(self: Array, other: Any) -> Any:
        result = function(self, other)
        if type(result) in PLAIN or isinstance(result, Tracer):
            return deliver(result, self) if arrays.is_array(self) else result
        if arrays.is_array(self):  # as in NumPy, `array += series` writes the array and gives a Series
            deliver(operand(result), self)
        return result

    return method


def _set_real_part(a: Array, value: Array) -> None:
    store(a, ..., operand(value) + 1j * a.imag if a.dtype.kind == "c" else value)


def _unary(body: Rule) -> Callable[[Any], Any]:
    return lambda self: body(self)


class Numeric(Tracer):
    """The part of a tracer that is the same in every engine."""

    __slots__ = ()
    __array_priority__ = 1000.0
    __pandas_priority__ = 5000
    __iter__: Any = None  # or Python would iterate over a number by indexing, and find it empty

    if TYPE_CHECKING:  # the operators are attached below

        def __eq__(self, other: object) -> Any: ...
        def __ne__(self, other: object) -> Any: ...
        def __getattr__(self, name: str) -> Any: ...

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs and ufunc not in DEFINITIONS and (op := UFUNC_OPS.get(ufunc)):
            if len(inputs) == 1 or all(type(value) in PLAIN or isinstance(value, Tracer) for value in inputs):
                return op(*inputs)
        return call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if len(types) > 1 and any(overrides(kind, "__array_function__") for kind in types):
            return NotImplemented
        definition = definition_of(function)
        if definition is None:
            return self._without_rule(function, args, kwargs)
        return definition(*args, **kwargs)

    def _without_rule(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise no_rule(name_of(function), top_trace(*args, self))

    def _attribute(self, name: str) -> Any:
        if not hasattr(self.__class__, name):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        load_families()
        if name in ATTRIBUTES:
            return ATTRIBUTES[name](self)
        if name in METHODS:
            return METHODS[name].__get__(self)
        raise no_rule(f"{self.__class__.__name__}.{name}", self._trace)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    T = property(shaping.transpose)
    mT = property(shaping.matrix_transpose)  # noqa: N815
    real = property(shaping.real_part, _set_real_part)
    imag = property(shaping.imaginary_part, lambda self, value: store(self, ..., self.real + 1j * operand(value)))

    def __getitem__(self, index: Any) -> Array:
        return getitem(self, index=index)

    def __divmod__(self, other: Any) -> Any:
        return operator.floordiv(self, other), operator.mod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return operator.floordiv(other, self), operator.mod(other, self)

    def __abs__(self) -> Array:
        return magnitude(self) if self.dtype.kind == "c" else OPERATORS["abs"](self)

    def __round__(self, digits: int | None = None) -> Array:
        return (
            scalars.to_int(np.rint(self)) if digits is None else self._trace.apply_discrete(round, (self, digits), {})
        )

    def __copy__(self) -> Array:
        return METHODS["copy"](self, "K")

    def __deepcopy__(self, memo: Any) -> Array:
        return self.__copy__()


class Sized(Numeric):
    """What an array has and a number lacks."""

    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))

    def __setitem__(self, index: Any, value: Array) -> None:
        store(self, index, value)


def _method(body: Rule) -> Rule:
    return lambda self, *args, **kwargs: body(self, *args, **kwargs)


for _name, _body in METHODS.items():
    setattr(Numeric, _name, _method(_body))
for _name in ("neg", "pos", "invert"):
    setattr(Numeric, f"__{_name}__", _unary(OPERATORS[_name]))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Numeric, f"__{_name}__", _binary(OPERATORS[_name], OPERATORS[_name].evaluate, False))
for _name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split():
    _body, _function = OPERATORS.get(_name, matrix_product), getattr(operator, f"__{_name}__")
    setattr(Numeric, f"__{_name}__", _binary(_body, _function, False))
    setattr(Numeric, f"__r{_name}__", _binary(_body, _function, True))
    setattr(Sized, f"__i{_name}__", _in_place(_function))
# A `__getattr__` would slow the reading of every other attribute.
_PUBLIC = {name for kind in (np.ndarray, np.float64, np.int64, int) for name in dir(kind) if name[0] != "_"}
LOOKED_UP = _PUBLIC - {*dir(Numeric), "shape", "dtype"}
for _name in LOOKED_UP:
    setattr(Numeric, _name, property(operator.methodcaller("_attribute", _name)))
