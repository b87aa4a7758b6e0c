"""SciPy's subpackages, for rules to import: `from .library import linalg`, or `sparse_linalg` for `sparse.linalg`.

A name that the installed SciPy lacks gives a placeholder, so that only the rules which need it are lost.
"""

import functools
import importlib
from types import ModuleType
from typing import Any

from ..op import refuse


def lacking(name: str) -> Exception:
    return refuse(
        f"This derivative rule needs {name}, which the installed SciPy does not have.",
        "Upgrade pullback, or install an earlier SciPy.",
    )


class Absent(type):
    """The placeholder is a class with no instances, so it can be a key in the table and a type in `isinstance`."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        raise lacking(f"{cls.__module__}.{cls.__name__}")


class _Subpackage(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(importlib.import_module(self.__name__), name, None)
        vars(self)[name] = found = Absent(name, (), {"__module__": self.__name__}) if found is None else found
        return found


_subpackage = functools.cache(_Subpackage)


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return _subpackage(f"scipy.{name.replace('_', '.')}")
