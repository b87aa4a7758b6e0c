"""Noticing when Python or a library would run one of the user's methods behind the evaluator's back.

`sorted` calls `__lt__`, `np.asarray` calls `__array__`, and so on without end. What such a method reads would not be
guarded, and its side effects would happen once and for all. A profile function stops it before its first line.
"""

import dataclasses
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from ...syntax.loader import is_generated, is_opaque
from ..ir import CannotStage

_EVALUATED_OR_HARMLESS = frozenset({"__init__", "__post_init__", "__del__", "__init_subclass__"})


def _constructors(kind: Any) -> list[Any]:
    return [getattr(kind, name, None) for name in ("__init__", "__post_init__")] if isinstance(kind, type) else []


def _implicitly_called(kind: type) -> Iterator[Any]:
    for base in (*kind.__mro__, *type(kind).__mro__):
        for name, held in () if is_opaque(base.__module__) else vars(base).items():
            if isinstance(held, property):
                yield held.fget
            elif name.startswith("__") and name not in _EVALUATED_OR_HARMLESS:
                yield held.__func__ if isinstance(held, staticmethod | classmethod) else held
            elif not is_opaque(type(held).__module__):  # perhaps a descriptor
                yield getattr(type(held), "__get__", None)
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        yield from (field.default_factory, *_constructors(field.default_factory))


def _is_probe(frame: FrameType) -> bool:
    """Whether `__getattr__` is only being asked about a protocol, as NumPy and the evaluator ask of any object."""
    asked = (value for value in frame.f_locals.values() if type(value) is str)
    return frame.f_code.co_name == "__getattr__" and any(name.startswith("__") for name in asked)


class Watch:
    def __init__(self) -> None:
        self.kinds: set[type] = set()
        self.codes: set[CodeType] = set()
        self.earlier: Any = sys.getprofile()
        self.failure: CannotStage | None = None  # kept, because C code may swallow it

    def over(self, kind: type) -> None:
        """A profile function slows staging, so there is none until a class with such methods is met."""
        if kind not in self.kinds and not is_opaque(kind.__module__):
            self.kinds.add(kind)
            self._add(_implicitly_called(kind))

    def over_constructor(self, value: Any) -> None:
        """For what is handed to a library, as in `defaultdict(Cell)`."""
        self._add(_constructors(value))

    def _add(self, methods: Iterable[Any]) -> None:
        for method in methods:
            is_users = type(method) is FunctionType and not is_opaque(method.__globals__.get("__name__"))
            if is_users and not is_generated(method.__code__):
                self.codes.add(method.__code__)
                sys.setprofile(self._notice)

    def _notice(self, frame: FrameType, event: str, _: Any) -> None:
        if (
            event == "call"
            and frame.f_code in self.codes
            and not (_is_probe(frame) or self._is_inside_users_code(frame))
        ):
            name = frame.f_code.co_qualname
            self.failure = CannotStage(f"{name} is called by Python or a library, where it cannot be compiled.")
            raise self.failure

    def _is_inside_users_code(self, frame: FrameType) -> bool:
        """Such as a primitive, which runs as it is at every call."""
        caller = frame.f_back
        while caller is not None and caller is not self.entered_in:
            if not is_generated(caller.f_code) and not is_opaque(caller.f_globals.get("__name__")):
                return True
            caller = caller.f_back
        return False

    def __enter__(self) -> None:
        self.entered_in: FrameType | None = sys._getframe(1)

    def __exit__(self, *raised: object) -> None:
        self.entered_in = None
        if self.codes:
            sys.setprofile(self.earlier if callable(self.earlier) else None)
            if self.earlier is not None and not callable(self.earlier):
                self.earlier.enable()  # cProfile
        if self.failure is not None:
            raise self.failure
