"""Attributes that an object works out from its others, in `__post_init__` or on first use. They must follow those."""

import contextlib
import copy
import dataclasses
import inspect
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import bad_input
from ..rules.op import Array, Tracer, reach, top_trace
from ..syntax.lazy_attributes import LazyAttribute, lazy_attributes
from ..syntax.touching import Touched
from .fields import attribute_names, attribute_traits
from .reachable import floats_in
from .trees import leaves_of, structure_of


def rederive(original: Any, twin: Any) -> None:
    """Bring such attributes up to date in `twin`, a copy of `original` with other values in its fields."""
    if lazy := filled_attribute(original):
        raise bad_input(
            f"{type(original).__name__}.{lazy.name} was filled on first use by {lazy.method}, and would not follow "
            "the attributes that it was computed from.",
            "Make it a functools.cached_property. If it is a variable of its own, set it in the constructor.",
        )
    repeat_post_init(original, twin)


def filled_attribute(value: Any) -> LazyAttribute | None:
    for lazy in () if isinstance(value, list | dict) else lazy_attributes(type(value)):
        is_empty = (
            isinstance(held := getattr(value, lazy.name, None), int | str | None) or type(held) is float and not held
        )
        if not is_empty and lazy.name not in attribute_traits(type(value))[0]:
            read = lazy.reads.intersection(attribute_names(value))
            if any(structure_of(getattr(value, name)).leaf_count for name in read):
                return lazy
    return None


def repeat_post_init(original: Any, twin: Any) -> None:
    if not (dataclasses.is_dataclass(twin) and hasattr(twin, "__post_init__")):
        return
    fields = {field.name for field in dataclasses.fields(twin)}
    held = {name: part for name, part in getattr(twin, "__dict__", {}).items() if name not in fields}
    names = [name for name, part in held.items() if callable(part) or _numbers(original, part, fields)]
    if not names:
        return
    if inspect.signature(twin.__post_init__).parameters:  # the value of an InitVar is gone
        if top_trace(*leaves_of(structure_of(twin), twin)) is not None:
            raise bad_input(
                f"{type(twin).__name__}.{names[0]} is set by a __post_init__ that takes an InitVar, "
                "so it cannot be made to follow the fields.",
                "Make it a property, or a field; if it is a constant, a field marked pb.no_derivative(init=False).",
            )
        return
    with _draws_undone(original):
        again, fresh = _initialised(original, fields), _initialised(twin, fields)
    for name in names:
        old, new = _numbers(original, held[name], fields), _numbers(fresh, vars(fresh)[name], fields)
        is_traced = any(isinstance(leaf, Tracer) and not leaf._is_constant() for leaf in new)
        if not _equal(_numbers(again, vars(again)[name], fields), old):  # drawn at random, or changed since
            if is_traced:
                raise bad_input(
                    f"{type(twin).__name__}.{name} is computed from the fields by __post_init__, "
                    "but running that again gives another value.",
                    "Make it a property, or a field of its own.",
                )
        elif is_traced or not old or not _equal(new, old):
            vars(twin)[name] = vars(fresh)[name]


@contextlib.contextmanager
def _draws_undone(value: Any) -> Iterator[None]:
    """A plain call does not run `__post_init__`, so the user's random numbers must go on as if we had not."""
    touched = Touched().note(value, type(value).__post_init__)
    named = [*touched.visited.values(), *vars(value).values()]
    generators = [x.bit_generator for x in named if isinstance(x, np.random.Generator)]
    with contextlib.ExitStack() as undo:
        for generator in generators:
            undo.callback(setattr, generator, "state", generator.state)
        for older in named + [np.random] * ("random" in touched.mentioned):
            if isinstance(older, np.random.RandomState) or older is np.random:
                undo.callback(older.set_state, older.get_state(legacy=False))
            elif isinstance(older, random.Random) and type(older) is not random.SystemRandom or older is random:
                undo.callback(older.setstate, older.getstate())
        yield


def _initialised(value: Any, fields: set[str]) -> Any:
    scratch = copy.copy(value)
    vars(scratch).update({name: copy.copy(part) for name, part in vars(value).items() if name in fields})
    reach(scratch.__post_init__)()
    return scratch


def _numbers(owner: Any, part: Any, fields: set[str]) -> list[Array]:
    """A part that refers back to its owner, as `lambda t: self.rate * t` does, depends on all the fields."""
    return floats_in(part, owner, [getattr(owner, name, None) for name in sorted(fields)])


def _equal(a: list[Array], b: list[Array]) -> bool:
    return len(a) == len(b) and all(np.array_equal(x, y, equal_nan=True) for x, y in zip(a, b))
