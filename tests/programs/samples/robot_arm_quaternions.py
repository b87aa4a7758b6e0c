"""Pose error and clearance of a robot arm, with a hand-made quaternion class."""

import operator
from functools import cached_property
from itertools import accumulate, pairwise
from math import acos, cos, dist, radians, sin

import numpy as np


class Quaternion:
    __slots__ = ("w", "v")

    def __init__(self, w=1.0, v=(0, 0, 0)):
        self.w, self.v = float(w), np.asarray(v, dtype=float)

    @classmethod
    def about(cls, axis, angle):
        return cls(cos(angle / 2), sin(angle / 2) * np.divide(axis, np.linalg.norm(axis)))

    def __mul__(self, o):
        return Quaternion(self.w * o.w - self.v @ o.v, self.w * o.v + o.w * self.v + np.cross(self.v, o.v))

    def __invert__(self):
        return Quaternion(self.w, -self.v)

    def __call__(self, point):
        return (self * Quaternion(0, point) * ~self).v


class Arm:
    def __init__(self, axes, degrees, lengths):
        self.joints = [Quaternion.about(axis, radians(d)) for axis, d in zip(axes, degrees)]
        self.lengths = lengths

    @cached_property
    def frames(self):
        return list(accumulate(self.joints, operator.mul))

    def __iter__(self):
        tip = np.zeros(3)
        yield tip.copy()
        for frame, length in zip(self.frames, self.lengths):
            tip += frame([length, 0, 0])
            yield tip.copy()


def objective(p, target, obstacle):
    arm = Arm(**p)
    *_, hand = arm
    twist = 2 * acos(min(1.0, abs((~Quaternion.about((0, 1, 1), 0.7) * arm.frames[-1]).w)))
    nearest = min(((a + b) / 2 for a, b in pairwise(arm)), key=lambda middle: dist(middle, obstacle))
    return dist(hand, target) ** 2 + 0.1 * twist**2 + 0.05 / dist(nearest, obstacle)


def inputs(rng):
    axes = np.eye(3)[[2, 1, 1, 0, 1]] + rng.normal(0, 0.05, (5, 3))
    p = {"axes": axes, "degrees": rng.uniform(-60, 60, 5), "lengths": [0.3, 0.45, 0.4, 0.1, 0.08]}
    return p, (0.7, 0.4, 0.3), np.array([0.5, 0.1, -0.2])
