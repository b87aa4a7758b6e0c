"""Rotations in three dimensions, held as unit quaternions (x, y, z, w)."""

import functools
import operator
from typing import Any

import numpy as np

from ..op import Array, no_rule
from ..table import defines
from .common import StandIn, checked, define_methods, double
from .library import spatial_transform as transform

SMALL = 1e-4  # of a squared angle: below it the series are exact to rounding, and unlike a root are smooth at zero


def _turned(quaternion: Array, vectors: Array) -> Array:
    axis, w = quaternion[..., :3], quaternion[..., 3:]
    twice = 2 * np.cross(axis, vectors)
    return vectors + w * twice + np.cross(axis, twice)


class Rotation(StandIn):
    """`scipy.spatial.transform.Rotation`."""

    def __init__(self, quaternion: Array) -> None:
        self._quaternion = quaternion

    def _title(self) -> str:
        return "spatial.transform.Rotation"

    def _has(self, name: str) -> bool:
        return hasattr(transform.Rotation, name)

    def __bool__(self) -> bool:
        return True

    def __pow__(self, n: Array) -> "Rotation":
        raise no_rule("scipy.spatial.transform.Rotation.__pow__")

    def __len__(self) -> int:
        if self._quaternion.ndim == 1:
            raise TypeError("Single rotation has no len().")
        return len(self._quaternion)

    def __getitem__(self, index: Any) -> "Rotation":
        return Rotation(self._quaternion[index, :])

    def __mul__(self, other: Any) -> "Rotation":
        p, q = self._quaternion, other.as_quat()
        axis = p[..., 3:] * q[..., :3] + q[..., 3:] * p[..., :3] + np.cross(p[..., :3], q[..., :3])
        w = p[..., 3:] * q[..., 3:] - np.sum(p[..., :3] * q[..., :3], axis=-1, keepdims=True)
        return Rotation(np.concatenate([axis, w], axis=-1))

    def __rmul__(self, other: Any) -> "Rotation":
        return Rotation(other.as_quat()) * self

    def inv(self) -> "Rotation":
        return Rotation(self._quaternion * np.array([-1, -1, -1, 1]))

    def apply(self, vectors: Array, inverse: bool = False) -> Array:
        return _turned((self.inv() if inverse else self)._quaternion, double(vectors))

    def as_quat(self, *, scalar_first: bool = False) -> Array:
        return np.roll(self._quaternion, int(scalar_first), axis=-1)

    def as_matrix(self) -> Array:
        return _turned(self._quaternion[..., None, :], np.eye(3)).mT

    def as_rotvec(self, degrees: bool = False) -> Array:
        quaternion = self._quaternion * np.where(self._quaternion[..., 3:] < 0, -1, 1)
        axis, cosine = quaternion[..., :3], quaternion[..., 3:]
        squared = np.sum(axis * axis, axis=-1, keepdims=True)
        sine = np.sqrt(np.where(squared < SMALL, 1, squared))
        series = 1 + squared * (1 / 6 + squared * (3 / 40 + squared * 5 / 112))
        vector = 2 * axis * np.where(squared < SMALL, series, np.arctan2(sine, cosine) / sine)
        return np.degrees(vector) if degrees else vector

    def magnitude(self) -> Array:
        return np.linalg.norm(self.as_rotvec(), axis=-1)


def _rows(name: str, values: Array, length: int) -> Array:
    if (values := double(values)).shape[-1:] != (length,):
        raise ValueError(f"Expected `{name}` to have shape (..., {length}), got {values.shape}.")
    return values


def from_quat(quat: Array, *, scalar_first: bool = False) -> Rotation:
    quaternion = np.roll(_rows("quat", quat, 4), -int(scalar_first), axis=-1)
    norm = np.linalg.norm(quaternion, axis=-1, keepdims=True)
    return Rotation(quaternion / checked(norm, norm == 0, complaint="Found zero norm quaternions in `quat`."))


def from_rotvec(rotvec: Array, degrees: bool = False) -> Rotation:
    rotvec = _rows("rotvec", rotvec, 3)
    half = (np.radians(rotvec) if degrees else rotvec) / 2
    squared = np.sum(half * half, axis=-1, keepdims=True)
    angle = np.sqrt(np.where(squared < SMALL, 1, squared))
    ratio = np.where(squared < SMALL, 1 - squared / 6 * (1 - squared / 20 * (1 - squared / 42)), np.sin(angle) / angle)
    cosine = np.where(squared < SMALL, 1 - squared / 2 * (1 - squared / 12 * (1 - squared / 30)), np.cos(angle))
    return Rotation(np.concatenate([ratio * half, cosine], axis=-1))


def from_euler(seq: str, angles: Array, degrees: bool = False) -> Rotation:
    angles = _rows("angles", np.atleast_1d(double(angles)), len(seq))
    if not (set(seq) <= set("xyz") or set(seq) <= set("XYZ")):
        raise ValueError(f"Expected axes from xyz or from XYZ, got {seq!r}.")
    axes = [np.eye(3)["xyz".index(name)] for name in seq.lower()]
    turns = [from_rotvec(angles[..., i, None] * axis, degrees) for i, axis in enumerate(axes)]
    return functools.reduce(operator.mul, turns if seq.isupper() else turns[::-1])


for _maker in (from_quat, from_rotvec, from_euler):
    defines(getattr(transform.Rotation, _maker.__name__))(_maker)
define_methods(transform.Rotation, lambda plain: Rotation(plain.as_quat()), "apply")
