"""The table of sample calls. Each `rules/rows_*.py` holds a list `ROWS`; `rules/test_rows.py` checks every row."""

import copy
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from optional import is_absent

import pullback as pb

_rng = np.random.default_rng(0)


@dataclass(frozen=True, eq=False)
class Row:
    function: Callable
    args: tuple
    order: int  # 1 where the second derivative is refused

    @property
    def name(self):
        code = self.function.__code__
        return f"{Path(code.co_filename).stem.removeprefix('rows_')}:{code.co_firstlineno}"


def row(function, *args, order=2):
    """`function` is a lambda or a def. Every floating argument is differentiated."""
    return Row(function, args, order)


def normal(*shape):
    return _rng.normal(size=shape) if shape else float(_rng.normal())


def uniform(low, high, *shape):
    return _rng.uniform(low, high, shape) if shape else float(_rng.uniform(low, high))


def positive(*shape):
    return uniform(0.5, 2.0, *shape)


def complex_normal(*shape):
    return normal(*shape) + 1j * normal(*shape)


def well_conditioned(*shape):
    """Square matrices; the last number is their size."""
    return 0.3 * normal(*shape, shape[-1]) + 2 * np.eye(shape[-1])


def positive_definite(*shape):
    a = well_conditioned(*shape)
    return a @ a.mT


@cache
def all_rows():
    global _rng
    rows = []
    for path in sorted((Path(__file__).parent / "rules").glob("rows_*.py")):
        _rng = np.random.default_rng(0)  # a file's samples do not depend on the other files
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except ModuleNotFoundError as error:
            if not is_absent(error.name):
                raise
        else:
            rows += module.ROWS
    return rows


def run_watched(rows, profile):
    """Differentiate each row on closures, under a profile function."""
    previous = sys.getprofile()
    sys.setprofile(profile)
    try:
        for row in rows:
            pb.value_with_pullback(pb.differentiable(row.function, engine="closures"), *copy.deepcopy(row.args))
    finally:
        sys.setprofile(previous)
