"""Saving a model as an `.npz` archive that is keyed by field path, and holds no pickle."""

import copy
import dataclasses
import json
import os
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import pullback as pb

from .checks import Array, LearnError

T = TypeVar("T")
VERSION = 1
HEADER = "__pullback__"  # JSON: the version, and the name of the type or function at each path that holds no data
_DATA = np.ndarray | np.generic | int | float | complex | str


def _parts(value: Any) -> dict[Any, Any] | None:
    """The contents of a container, constants included."""
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, list | tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value))
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if getattr(type(value), "TangentVector", None) is pb.TangentVector:  # a `@pb.differentiable` class
        names = [*vars(pb.zero_tangent(value)), *getattr(value, "__dict__", ())]
        return {name: getattr(value, name) for name in names}
    return None


def _rebuilt(value: Any, parts: dict[Any, Any]) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), parts.values())
    twin = copy.copy(value)
    for key, part in parts.items():
        if isinstance(value, list | dict):
            twin[key] = part
        else:
            object.__setattr__(twin, key, part)
    return twin


def _mapped(visit: Callable[[str, Any], Any], value: Any, path: str = "model") -> Any:
    """`value` with `visit(path, part)` in the place of each part that is no container. Containers are visited too."""
    visited, parts = visit(path, value), _parts(value)
    if parts is None:
        return visited
    is_indexed = isinstance(value, dict | list | tuple) and not hasattr(value, "_fields")
    paths = {key: f"{path}[{key!r}]" if is_indexed else f"{path}.{key}" for key in parts}
    return _rebuilt(value, {key: _mapped(visit, part, paths[key]) for key, part in parts.items()})


def _name(value: Any) -> str:
    return str(getattr(value, "__name__", type(value).__name__))


def _summary(array: Array) -> str:
    return "text" if array.dtype.kind == "U" else f"{array.dtype} of shape {array.shape}"


def save(path: str | os.PathLike[str], model: Any) -> None:
    """Write the numbers and text of `model` to exactly `path`. A failure leaves any earlier file there whole."""
    arrays: dict[str, Array] = {}
    names: dict[str, str] = {}

    def collect(field: str, value: Any) -> Any:
        if not isinstance(value, _DATA):
            names[field] = _name(value)
        elif np.asarray(value).dtype.hasobject:
            raise LearnError(f"{field} holds Python objects, which only pickle can save.", "Store numbers in it.")
        else:
            arrays[field] = np.asarray(value)
        return value

    _mapped(collect, model)
    if not arrays and _parts(model) is None:
        raise LearnError(
            f"A {type(model).__name__} has no fields to save.", "Make it a dataclass, or @pb.differentiable."
        )
    arrays[HEADER] = np.array(json.dumps({"version": VERSION, "names": names}))
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with open(draft, "xb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Array], dict[str, str]]:
    with open(path, "rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(str(arrays.pop(HEADER)))
            version = header["version"]
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise LearnError(
                f"{path} is damaged, or is not a saved model.", "Give a file that `save` wrote."
            ) from error
    if version != VERSION:
        raise LearnError(f"{path} has format {version}, and this release reads format {VERSION}.", "Upgrade pullback.")
    return arrays, header["names"]


def load(path: str | os.PathLike[str], like: T) -> T:
    """A copy of `like` with the saved numbers and text. Its structure, shapes and functions must be those saved."""
    arrays, names = _read(path)

    def mismatch(field: str, saved: str, wanted: str) -> LearnError:
        return LearnError(
            f"{field} is {saved} in {path}, but {wanted} in `like`.", "Build `like` as the saved model was built."
        )

    def take(field: str) -> tuple[Array, str]:
        array = arrays.pop(field, None)
        return array, names.pop(field, "absent") if array is None else _summary(array)

    def restore(field: str, value: Any) -> Any:
        array, saved = take(field)
        wanted = _summary(np.asarray(value)) if isinstance(value, _DATA) else _name(value)
        is_number = isinstance(value, int | float) and array is not None and not array.shape
        if saved != wanted and not (is_number and array.dtype.kind in "iuf"):  # a start of 0 may have become 0.5
            raise mismatch(field, saved, wanted)
        if array is None:
            return value
        return array if isinstance(value, np.ndarray) else array[()] if isinstance(value, np.generic) else array.item()

    model: T = _mapped(restore, like)
    for field in [*names, *arrays]:
        raise mismatch(field, take(field)[1], "absent")
    return model
