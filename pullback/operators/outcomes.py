"""How compiling, or a call of compiled code, can end, other than with a result."""

from collections.abc import Callable
from typing import Any

Entry = Callable[[Any, tuple[Any, ...], dict[str, Any], dict[str, Any]], Any]  # function, args, kwargs, options
MISS: Any = object()  # its guard failed: this version was compiled for another kind of call


class Failed(Exception):
    """It gave up, having changed nothing. The cause says why."""


class NotYet(Exception):
    """Compiling would cost more than the work done so far. The argument is how much more would repay it."""
