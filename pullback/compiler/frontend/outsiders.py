"""Objects from outside the function that are not mirrored. From those that hold data, the guard takes what is read."""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ir import CannotStage
from ..staged import Staged
from .heap import MISSING, Variables

if TYPE_CHECKING:
    from .outside import Outside

ATTRIBUTES = "{}.{}"  # the pattern of a Namespace that is not a dict
_LIBRARIES = (
    "numpy.polynomial",
    "scipy.interpolate",
    "scipy.spatial.transform",
    "scipy.stats._kde",
    "scipy.stats._multivariate",
)
_READING_METHODS = frozenset(
    "as_euler as_matrix as_quat as_rotvec inv magnitude antiderivative derivative get_coeffs get_knots roots "
    "entropy mean var deriv integ compressed count filled".split()
)


class Outsider:
    """An object that is not mirrored. Only the few things that the evaluator knows to be safe are done with it."""

    def __init__(self, real: Any, name: str) -> None:
        self._real, self._name = real, name

    def _refuse(self, *args: Any) -> Any:
        raise CannotStage(f"A {type(self._real).__name__} from outside the function is used, which cannot be compiled.")

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("__") else self._refuse()

    __bool__ = __len__ = __iter__ = __getitem__ = __array__ = __eq__ = __hash__ = __call__ = __repr__ = _refuse


class Foreign(Outsider):
    """Stands in for the object in the rules of its methods, which read only attributes and `_READING_METHODS`."""

    def __init__(self, real: Any, name: str, outside: Outside) -> None:
        super().__init__(real, name)
        self._outside = outside

    @staticmethod
    def _takes(kind: type) -> bool:
        return kind in (np.vectorize, np.poly1d, np.ma.MaskedArray) or kind.__module__.startswith(_LIBRARIES)

    def _read(self, step: str) -> Any:
        found = self._outside.load(self._name + step)
        return self._outside.trace.arrays.freeze(found, "An array that a library's object owns is changed.")

    def _call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values())
        if method not in _READING_METHODS or not all(
            type(x) in (str, int, bool) or type(x) is float and math.isfinite(x) for x in given
        ):
            self._refuse()
        return self._read(f".{method}(*{args!r}, **{kwargs!r})")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(self._real, name):
            raise AttributeError(name)
        is_method = callable(getattr(type(self._real), name, None))
        return functools.partial(self._call, name) if is_method else self._read(f".{name}")


class Records(Outsider):
    """A structured array, or what `path`, a chain of indices, takes from it. Each field is an array of its own."""

    def __init__(self, real: Any, name: str, outside: Outside, path: tuple[Any, ...] = ()) -> None:
        super().__init__(real, name)
        self._outside, self._path = outside, path

    def _field(self, name: str) -> Any:
        freeze = functools.partial(self._outside.trace.arrays.freeze, reason="A structured array is changed.")
        column = freeze(self._outside.load(f"np.asarray({self._name}[{name!r}])"))
        return freeze(functools.reduce(operator.getitem, self._path, column))

    def _shape(self) -> tuple[Any, ...]:
        first = self._real.dtype.names[0]
        shape: tuple[Any, ...] = np.shape(self._field(first))
        return shape[: len(shape) - self._real.dtype[first].ndim]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._field(str(key))
        if self._real.ndim != 1 or not self._shape() or not isinstance(key, Staged | int | np.integer | slice):
            raise CannotStage("A structured array is indexed other than by a field or by rows.")
        if isinstance(key, Staged) and key.shape:
            key = key.copy()
        return Records(self._real, self._name, self._outside, (*self._path, key))

    def __iter__(self) -> Any:
        if shape := self._shape():
            return map(self.__getitem__, range(shape[0]))
        return map(self._field, self._real.dtype.names)

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "size") and self._real.ndim == 1:
            return self._shape() if name == "shape" else (*self._shape(), 1)[0]
        is_field = type(self._real) is np.recarray and not hasattr(np.recarray, name) and name in self._real.dtype.names
        return self._field(name) if is_field else super().__getattr__(name)


class Flags(Outsider):
    """Those of a staged array. They come from a stand-in that has its layout, and not its memory."""

    def __init__(self, real: Any, outside: Outside) -> None:
        super().__init__(real, "")
        self._outside = outside

    def __getattr__(self, name: str) -> Any:
        if name == "writeable":
            for held, _ in self._outside.arrays:
                self._outside.demand(f"{held}.flags.writeable", "An input is read-only, and flags are looked at.")
        elif not name.endswith("contiguous") and hasattr(self._real, name):
            raise CannotStage(f"Compiled code does not keep an array's flags.{name}.")
        return getattr(self._real, name)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}.get(name, name.lower()))


class Namespace(Outsider):
    """Variables outside, each fetched when it is first read."""

    def __init__(self, real: Any, name: str, pattern: str, outside: Outside) -> None:
        super().__init__(real, name)
        self._pattern, self._outside = pattern, outside
        self._values = Variables()
        self._fetched: dict[str, Any] = {}
        self._written: set[str] = set()

    def _get(self, key: str) -> Any:
        if key not in self._fetched:
            outside, real = self._outside, self._real
            is_there = key in real if type(real) is dict else hasattr(real, key)
            if not is_there:
                outside.require(
                    f"{key!r} not in {self._name}" if type(real) is dict else f"not hasattr({self._name}, {key!r})"
                )
            self._fetched[key] = outside.load(self._pattern.format(self._name, key)) if is_there else MISSING
            if is_there:
                self._values[key] = self._fetched[key]
        return self._values.get(key, MISSING)


class Sink(Outsider):
    """A list outside that the function appends to."""


class Module(Outsider):
    def __init__(self, real: Any, name: str, namespace: Namespace) -> None:
        super().__init__(real, name)
        self._namespace = namespace


class BoundOutside:
    """A library method that is bound to an object from outside, such as `history.append`."""

    def __init__(self, owner: Any, name: str) -> None:
        self.owner, self.name = owner, name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise CannotStage(f"The method {self.name} of an outside object is handed to a library.")
