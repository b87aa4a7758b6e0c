"""The library's errors, and finding the user's line that they name."""

import linecache
import os
import sys
import traceback
from types import CodeType, FrameType
from typing import NamedTuple

PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep
_LIBRARIES = frozenset({"pullback", "numpy", "scipy", "pandas", "functools", "contextlib", "copy"})


class PullbackError(Exception):
    """A request that the library cannot meet. The message gives the line, the cause and the remedy."""

    def __init__(self, cause: str, remedy: str | None = None, **details: str) -> None:
        """With a remedy, the message begins with the user's line. Without one, `cause` is the whole message."""
        super().__init__(cause if remedy is None else message(cause, remedy), **details)


class NotDifferentiableError(PullbackError):
    """The derivative does not exist here, or would be lost in code that cannot be seen through."""


class CompileError(PullbackError):
    """The engine that was asked for by name cannot take this function."""


class Site(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}".rstrip(": ")

    @classmethod
    def of_instruction(cls, code: CodeType, offset: int) -> "Site":
        lines = (line for start, end, line in code.co_lines() if start <= offset < end and line)
        return cls(code.co_filename, next(lines, code.co_firstlineno))


def _is_in_a_library(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES


def site_of(error: BaseException) -> Site | None:
    """The user's line at which `error` was raised."""
    places = reversed([*traceback.walk_tb(error.__traceback__)])
    return next((Site(frame.f_code.co_filename, line) for frame, line in places if not _is_in_a_library(frame)), None)


def user_frame(frame: FrameType) -> FrameType:
    """The nearest frame, from `frame` outward, that does not belong to this or a numerical library."""
    while frame.f_back is not None and _is_in_a_library(frame):
        frame = frame.f_back
    return frame


def user_site() -> Site:
    frame = user_frame(sys._getframe())
    return Site(frame.f_code.co_filename, frame.f_lineno)


def message(cause: str, remedy: str, site: Site | None = None) -> str:
    return f"{site or user_site()}\n{cause}\n{remedy}"


def bad_input(cause: str, remedy: str) -> PullbackError:
    return PullbackError(cause, remedy)


def name_of(function: object) -> str:
    """What the user would call `function`."""
    if type(function) is tuple:  # a method, as the table of rules has it
        return f"{name_of(function[0])}.{function[1]}"
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None) or type(function).__name__
    module = getattr(function, "__module__", None) or ""
    if module.partition(".")[0] not in ("numpy", "scipy", "pandas", "math", "cmath", "json"):
        return str(name).rpartition("<locals>.")[2]
    return ".".join([*(part for part in module.split(".") if not part.startswith("_")), name])
