"""What a decorated function keeps from the function that it wraps."""

import sys
from types import MethodType
from typing import Any


class Wraps:
    """Binds as a method and pickles by name, as a function does."""

    __qualname__: str

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)  # type: ignore[arg-type]

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.__module__ == "__main__" and "cloudpickle" in sys._getframe(1).f_globals.get("__name__", ""):
            return super().__reduce_ex__(protocol)  # it sends a script's functions whole: the receiver lacks the script
        found: Any = sys.modules.get(self.__module__)
        for name in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        return self.__qualname__ if found is self else super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {getattr(self, '__qualname__', '')}>"
