"""The values that the user's code computes with while it is being differentiated."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..rules.indexing import getitem
from ..rules.op import Array, Op, Tracer, current_trace, dtype_of, refuse
from ..rules.surface import Numeric, Sized
from .windows import Plain, Positions


def plain(value: Any) -> Any:
    """The number or array under any number of tapes, or a container with each such part replaced."""
    while isinstance(value, Traced):
        value = value._peek()
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    return {key: plain(part) for key, part in value.items()} if type(value) is dict else value


def is_live(value: Any) -> bool:
    while isinstance(value, Traced):
        if value._trace.is_open and value._read()[1] is not None:
            return True
        value = value._peek()
    return False


class Traced(Numeric):
    """A value on a tape. `_node` numbers it there, or is None if it does not depend on the arguments."""

    __slots__ = ()
    _node: int | None
    _value: Array

    def _read(self) -> tuple[Array, int | None]:
        """The value as it is now, which will never change, and its node."""
        return self._value, self._node

    def _peek(self) -> Array:
        return self._read()[0]

    def _escape(self, conversion: str) -> Any:
        if is_live(self):
            raise refuse(
                f"A value that is being differentiated is converted to a plain {conversion} by code that cannot be "
                "seen through (compiled code, a library, or a function whose source is not available), "
                "which would lose its derivative.",
                "Give that function a rule with @pb.pullback_of(function) on a function that returns "
                "(value, pullback), define your own functions in a file or a notebook cell, "
                "or pass pb.without_derivative(x) if x is a constant here.",
                self._trace,
            )
        return plain(self)

    def __float__(self) -> float:
        return float(self._escape("float"))

    def __complex__(self) -> complex:
        return complex(self._escape("complex number"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Plain:
        if self._is_constant():
            return np.asarray(self._expose(), dtype, copy=copy)
        array = np.array(self._escape("array"), dtype)
        array.flags.writeable = bool(copy)  # a write into this copy would be lost
        return array

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._escape("pickle").__reduce_ex__(protocol)

    def _attribute(self, name: str) -> Any:
        if name != "flat" and (self._is_constant() or not self._trace.is_open):
            return getattr(self._expose() if self._is_constant() else plain(self), name)
        return super()._attribute(name)

    def _without_rule(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._trace.is_open or current_trace.get() is not None:
            return super()._without_rule(function, args, kwargs)
        undispatched = getattr(function, "__wrapped__", function)  # it may be in a container that `plain` leaves
        return undispatched(*plain(args), **plain(kwargs))  # a kept value, such as one that is saved

    def __int__(self) -> int:
        return int(plain(self))

    def __bool__(self) -> bool:
        return bool(plain(self))

    def __format__(self, spec: str) -> str:
        return self._written(format(plain(self), spec))

    def __str__(self) -> str:
        return self._written(str(plain(self)))

    def __repr__(self) -> str:
        return self._written(repr(plain(self)))

    def _written(self, text: str) -> str:
        if is_live(self):
            self._trace.written.append(text)
        return text


class TracedNumber(Traced):
    __slots__ = ()
    shape = ()
    flags = np.float64().flags

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Makes `isinstance` answer as it would in a plain call."""
        return self._value.__class__

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return dtype_of(self._value)

    def __hash__(self) -> int:
        return hash(self._escape("key of a dict, a set or a cache"))

    def is_integer(self) -> bool:
        return float(plain(self)).is_integer()


class Digits(str):
    """All the digits of a traced number. `float` of them is that number again, with its derivative."""

    number: TracedScalar

    def __reduce_ex__(self, protocol: Any) -> Any:
        return str, (str.__str__(self),)


class TracedScalar(TracedNumber):
    __slots__ = ("_node", "_trace", "_value")

    def __format__(self, spec: str) -> str:
        return super().__format__(spec) if spec else str(self)

    def __str__(self) -> str:
        return self._as_digits(super().__str__())

    def __repr__(self) -> str:
        text = super().__repr__()
        return self._as_digits(text) if type(plain(self)) is float else text

    def _as_digits(self, text: str) -> str:
        if not self._trace.is_open:
            return text
        digits = Digits(text)
        digits.number = self
        return digits

    def __init__(self, value: Array, node: int | None, tape: Any) -> None:
        self._value, self._node, self._trace = value, node, tape


class KeptFloat(TracedNumber, float):  # type: ignore[misc]
    """A number that outlived its tape: a real float to compiled code, yet known again by a later tape."""

    def __new__(cls, number: Any) -> Any:
        if type(number) is not TracedScalar:  # `statistics.mean` converts its result to the type of the data
            return float(number)
        self = float.__new__(cls, plain(number))
        self._value, self._node, self._trace = plain(number), number._node, number._trace
        return self


class TracedArray(Traced, Sized):
    """An array on a tape: either a root, which has contents of its own, or a view of one.

    A store gives the root a new node, and changes its value in place unless a pullback shares that value.
    `_window` is a plain array with the layout that a plain call would have; only its strides are read.
    A root that has held only constants is its window itself.
    """

    __slots__ = "_base _constant _exposed _node _positions _shared _step _trace _value _version _window".split()
    __hash__ = None

    def __init__(self, value: Array, node: int | None, tape: Any) -> None:
        self._value, self._node, self._trace = value, node, tape
        self._base: TracedArray | None = None  # for a view: its root, or the array that it was taken of
        self._step: tuple[Op, Any] | None = None  # how it was taken of `_base`
        self._version = 0  # a root counts its stores; a view notes the count at which it was last read
        self._shared = True
        self._constant = False
        self._exposed = False  # whether plain code can reach the window's memory
        self._window: Plain | None = None
        self._positions: Any = None

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._value if self._window is None else self._window).shape  # type: ignore[no-any-return]

    @shape.setter
    def shape(self, shape: Any) -> None:
        raise refuse("Assigning to .shape cannot be followed.", "Write a = a.reshape(shape).", self._trace)

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return (self._value if self._window is None else self._window).dtype  # type: ignore[no-any-return]

    @property
    def flags(self) -> Any:
        return self._layout().flags

    @property
    def strides(self) -> tuple[int, ...]:
        return self._layout().strides

    def _layout(self) -> Plain:
        if self._window is None:
            value = plain(self._value)
            if isinstance(value, Tracer):  # the compiler's, when it transposes a pullback
                value = np.empty(value.shape, value.dtype)
            is_dense = (value.flags.c_contiguous or value.flags.f_contiguous) and value.flags.writeable
            self._window = value if is_dense else np.empty_like(value)
        return self._window

    def _root(self) -> TracedArray:
        while self._base is not None:
            self = self._base
        return self

    def _addresses(self) -> Any:
        window = self._layout()
        offsets = (places * stride for places, stride in zip(np.indices(window.shape), window.strides))
        return np.asarray(sum(offsets, window.__array_interface__["data"][0]))

    def _is_constant(self) -> bool:
        return self._root()._constant

    def _expose(self) -> Plain:
        self._root()._exposed = True
        return self._layout()

    def _view(self, window: Plain, step: tuple[Op, Any] | None) -> TracedArray:
        view = TracedArray(None, None, self._trace)
        view._base, view._window, view._step, view._version = self, window, step, -1
        return view

    def _read(self) -> tuple[Array, int | None]:
        if self._base is None:
            self._shared = True
            return self._value, self._node
        root = self._root()
        if root._constant:
            return self._window, None
        if self._version != root._version:
            step = self._step
            if step and (self._base is root or not root._version or not root.shape or self.dtype != root.dtype):
                self._value, self._node = root._trace.take(self._base, *step)
            else:
                self._value, self._node = root._trace.take(root, getitem, {"index": self._in_root(...)})
            self._version = root._version
        return self._value, self._node

    def _in_root(self, index: Any) -> Any:
        """The index into the root that names the same elements as `index` does in this view."""
        root = self._root()
        if self._base is root and self._step and self._step[0] is getitem:
            first = self._step[1]["index"]
            if index is ...:
                return first
            if type(first) is int and type(index) is int:
                return first, index
        if self.dtype != root.dtype:
            raise refuse("A store through .real or .imag cannot be followed.", "Assign whole complex values.")
        if root._positions is None:
            root._positions = Positions(root._layout())
        if self._positions is None or self._positions[0] is not root._positions:  # a shadow may have become the root
            self._positions = root._positions, root._positions.of(self._window)
        flat = self._positions[1][index]
        if not root.shape:
            return (None,) * flat.ndim
        if flat.size and flat.ndim > 1 and 0 < abs(flat.strides[0]) < abs(flat.strides[-1]):  # keep the view's layout
            return tuple(part.T for part in np.unravel_index(flat.T.copy(), root.shape))
        return np.unravel_index(flat, root.shape) if flat.size else (flat,) * root.ndim


def wrap(value: Array, node: int | None, tape: Any) -> Traced:
    is_array = type(value) is np.ndarray or isinstance(value, Tracer) and isinstance(value, np.ndarray)
    return TracedArray(value, node, tape) if is_array else TracedScalar(value, node, tape)
