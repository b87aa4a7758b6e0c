"""The values that the user's code and the rules compute with while they are being compiled."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..rules.op import Op
from ..rules.surface import Numeric, Sized
from .ir import Atom, CannotStage, Type, Var, type_of
from .layouts import Layout, laid_out

if TYPE_CHECKING:
    from .staging import Staging

_PYTHON_TYPES = {"b": bool, "i": int, "f": float, "c": complex, "O": object}


def class_of(kind: Type) -> type:
    """Of a number."""
    return _PYTHON_TYPES[kind.dtype.kind] if kind.weak else kind.dtype.type


class Staged(Numeric):
    """Stands for a run-time value. Where Python needs the value itself, the present one is assumed and checked."""

    __slots__ = ("_trace",)
    _trace: Staging

    def _read(self) -> Atom:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return bool(self._trace.assume(self if self.dtype == bool else self != 0))

    def __index__(self) -> int:
        if self.dtype.kind not in "iub":
            raise TypeError(f"{self.__class__.__name__!r} object cannot be interpreted as an integer")
        return operator.index(self._trace.assume(self))

    def __int__(self) -> int:
        return int(self._trace.assume(self))

    def __float__(self) -> float:
        return float(self._trace.assume(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._trace.assume(self), dtype)

    def __format__(self, spec: str) -> str:
        return format(self._trace.assume(self), spec)

    def __repr__(self) -> str:
        raise CannotStage("The text of a run-time value is needed.")


class StagedScalar(Staged):
    __slots__ = ("_var",)
    shape = ()
    flags = np.float64().flags

    def __init__(self, var: Var, trace: Staging) -> None:
        self._var, self._trace = var, trace

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return class_of(type_of(self._var))

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self._var.dtype

    def _read(self) -> Atom:
        return self._var

    def __hash__(self) -> int:
        return hash(self._trace.assume(self))


class StagedArray(Staged, Sized):
    """A root holds a value, and from its first awkward store a cell. A view holds the way to it from another array."""

    __slots__ = (
        "_atom",
        "_base",
        "_cell",
        "_frozen",
        "_home",
        "_layout",
        "_name",
        "_spoiled",
        "_step",
        "_twins",
        "_writes",
    )
    __hash__ = None

    def __init__(self, atom: Atom, trace: Staging, base: StagedArray | None = None, step: Any = None) -> None:
        self._atom, self._trace = atom, trace  # for a view, or once there is a cell, only the atom's type holds
        self._base = base
        self._step: tuple[Op, dict[str, Any]] = step
        self._cell: Var | None = None
        self._home = trace.builder.scopes[-1]
        self._layout: Layout = None
        self._twins: list[StagedArray] = []  # roots that may or may not be the same array at run time
        self._spoiled: CannotStage | None = None  # set when a twin is written: the contents are then unknown
        self._frozen: CannotStage | None = None  # set when a copy stands in for it, which a write would not reach
        self._name: str | None = None
        self._writes = 0

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return np.ndarray

    @property
    def shape(self) -> tuple[Any, ...]:  # type: ignore[override]
        return tuple(n if type(n) is int else StagedScalar(n, self._trace) for n in self._extents)

    @property
    def _extents(self) -> tuple[Atom, ...]:
        return getattr(self._atom, "shape", ())

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self._atom.dtype  # type: ignore[no-any-return]

    @property
    def flags(self) -> Any:
        self._trace.arrays.layout_is_read |= self.ndim > 1
        return laid_out(self._atom, self._layout).flags

    def _root(self) -> StagedArray:
        return self if self._base is None else self._base._root()

    def _read(self) -> Atom:
        return self._trace.arrays.read(self)
