"""Trees, hulls and triangulations. SciPy decides which points are neighbours; the distances have derivatives."""

import math
from typing import Any

import numpy as np

from ..arrays import array
from ..indexing import getitem
from ..op import Array
from ..table import defines, on_values
from .common import StandIn, define_methods, double
from .library import spatial
from .spatial_distance import minkowski


class _Structure(StandIn):
    """Around SciPy's own object, made from the values of the points."""

    _discrete: list[str]  # the members that have no derivative

    def __init__(self, plain: Any) -> None:
        self._plain = plain

    def _title(self) -> str:
        return f"spatial.{type(self._plain).__name__}"

    def _has(self, name: str) -> bool:
        return hasattr(self._plain, name)

    def __getattr__(self, name: str) -> Any:
        if name not in self._discrete:
            return super().__getattr__(name)
        if not callable(member := getattr(self._plain, name)):
            return member
        return lambda *args, **kwargs: on_values(member)(
            *map(_opened, args), **{key: _opened(value) for key, value in kwargs.items()}
        )


def _opened(value: Any) -> Any:
    return value._plain if isinstance(value, _Structure) else value


class Tree(_Structure):
    _discrete = "n m query_pairs query_ball_point query_ball_tree".split()

    def __init__(self, plain: Any, points: Array, box: Array) -> None:
        super().__init__(plain)
        self.data, self.boxsize = points, box

    def query(
        self, x: Array, k: Any = 1, eps: Array = 0, p: Array = 2, distance_upper_bound: Array = np.inf, workers: int = 1
    ) -> Any:
        x = double(x)
        _, nearest = on_values(self._plain.query)(x, k, eps, p, distance_upper_bound, workers)
        offsets = getitem(self.data, index=np.minimum(nearest, self.n - 1))
        offsets = offsets - (x if np.ndim(nearest) < x.ndim else x[..., None, :])
        if self.boxsize is not None:
            offsets = offsets - self.boxsize * np.rint(offsets / np.where(self.boxsize > 0, self.boxsize, np.inf))
        return np.where(nearest < self.n, minkowski(offsets, 0, p), np.inf)[()], nearest


class Triangulation(_Structure):
    _discrete = "ndim npoints nsimplex simplices neighbors convex_hull find_simplex vertex_neighbor_vertices".split()

    def __init__(self, plain: Any, points: Array) -> None:
        super().__init__(plain)
        self.points = points


class Hull(Triangulation):
    _discrete = "ndim npoints nsimplex simplices neighbors vertices".split()

    @property
    def volume(self) -> Array:
        cones = self.points[self.simplices] - np.mean(self.points[self.vertices], axis=0)
        return np.sum(np.abs(np.linalg.det(cones))) / math.factorial(self.ndim)

    @property
    def area(self) -> Array:
        edges = self.points[self.simplices[:, 1:]] - self.points[self.simplices[:, :1]]
        return np.sum(np.sqrt(np.linalg.det(edges @ edges.mT))) / math.factorial(self.ndim - 1)


def _define_tree(kind: type, default_leafsize: int) -> None:
    @defines(kind)
    def tree(data: Array, leafsize: int = default_leafsize, *, boxsize: Array = None) -> Tree:
        points, box = array(double(data)), None if boxsize is None else double(boxsize)
        return Tree(on_values(kind)(points, leafsize, copy_data=True, boxsize=box), points, box)


_define_tree(spatial.KDTree, 10)
_define_tree(spatial.cKDTree, 16)
define_methods(spatial.cKDTree, lambda plain: Tree(plain, plain.data, plain.boxsize), "query", "query_ball_point")
defines(spatial.ConvexHull)(lambda points: Hull(on_values(spatial.ConvexHull)(points), array(double(points))))
defines(spatial.Delaunay)(lambda points: Triangulation(on_values(spatial.Delaunay)(points), array(double(points))))
