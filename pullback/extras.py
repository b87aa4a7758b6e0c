"""Importing a package that only an extra installs."""

import importlib
from typing import Any

from .errors import PullbackError


class MissingExtraError(PullbackError, ImportError):
    """A feature needs a package that is not installed."""


def require(module: str, extra: str) -> Any:
    """The module, or an error with the command that installs it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise  # the package is there, and something that it needs is not
        raise MissingExtraError(
            f'This needs {package}, which is not installed.\nIn a clone of pullback, run: pip install ".[{extra}]"',
            name=package,
        ) from None
