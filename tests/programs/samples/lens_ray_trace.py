"""RMS spot size of a cemented doublet, by tracing skew rays through spherical surfaces."""

import copy
import math

import numpy as np


class Ray:
    __slots__ = ("pos", "dir", "n")

    def __init__(self, pos, direction):
        self.pos = np.array(pos, float)
        self.dir = np.array(direction, float)
        self.dir /= np.linalg.norm(self.dir)
        self.n = 1.0


class Surface:
    def __init__(self, z, radius, n):
        self.centre, self.radius, self.n = np.array([0, 0, z + radius]), float(radius), n

    def refract(self, ray):
        oc = ray.pos - self.centre
        b = oc.dot(ray.dir)
        ray.pos += (-b - math.copysign(math.sqrt(b * b - oc @ oc + self.radius**2), self.radius)) * ray.dir
        normal = (self.centre - ray.pos) / self.radius
        mu, cos_i = ray.n / self.n, np.inner(normal, ray.dir)
        cos_t = math.sqrt(1 - mu**2 * (1 - cos_i**2))
        ray.dir, ray.n = mu * ray.dir + (cos_t - mu * cos_i) * normal, self.n


def objective(p, pupil, field=0.02):
    z = np.insert(np.cumsum(p["thickness"]), 0, 0.0)
    lens = [Surface(*row) for row in zip(z, p["radii"], [p["glass"]["crown"], p["glass"]["flint"], 1.0])]
    hits = []
    for x, y in pupil:
        ray = Ray((x, y, -10), (0, field, 1))
        try:
            for surface in lens:
                surface.refract(ray)
        except ValueError:  # missed the glass, or total internal reflection
            continue
        ray.pos += (z[-1] - ray.pos[2]) / ray.dir[2] * ray.dir
        hits.append(copy.deepcopy(ray))
    return math.sqrt(np.var([h.pos[:2] for h in hits], axis=0).sum())


def inputs(rng):
    p = {
        "radii": [61.0, -44.0, -129.0],
        "thickness": np.array([6.0, 2.5, 93.0]),
        "glass": {"crown": 1.517, "flint": 1.673},
    }
    return p, np.vstack([rng.uniform(-8, 8, (30, 2)), [[0.0, 70.0]]])
