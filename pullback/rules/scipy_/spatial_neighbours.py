"""Trees, hulls and triangulations. SciPy decides which points are neighbours; the distances have derivatives."""

import math
from typing import Any

import numpy as np
from scipy import spatial

from ..arrays import array
from ..indexing import getitem
from ..op import Array, Wrapper, no_rule
from ..table import defines, on_values
from .common import define_methods, double
from .spatial_distance import minkowski


class _Structure(Wrapper):
    """Around SciPy's own object, made from the values of the points."""

    _discrete: list[str]  # the members that have no derivative

    def __init__(self, plain: Any, points: Array) -> None:
        self._plain, self._points = plain, points

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr(self._plain, name)
        if name not in self._discrete:
            raise no_rule(f"scipy.spatial.{type(self._plain).__name__}.{name}")
        if not callable(member):
            return member
        return lambda *args, **kwargs: on_values(member)(
            *(arg._plain if isinstance(arg, _Structure) else arg for arg in args), **kwargs
        )


class Tree(_Structure):
    _discrete = "n m query_pairs query_ball_point query_ball_tree".split()

    def __init__(self, plain: Any, points: Array, box: Array) -> None:
        super().__init__(plain, points)
        self.data, self.boxsize = points, box

    def query(
        self, x: Array, k: Any = 1, *, p: Array = 2, distance_upper_bound: Array = np.inf, workers: int = 1
    ) -> Any:
        x = double(x)
        _, nearest = on_values(self._plain.query)(x, k, 0, p, distance_upper_bound, workers)
        offsets = getitem(self.data, index=np.minimum(nearest, self.n - 1))
        offsets = offsets - (x if np.ndim(nearest) < x.ndim else x[..., None, :])
        if self.boxsize is not None:
            offsets = offsets - self.boxsize * np.rint(offsets / np.where(self.boxsize > 0, self.boxsize, np.inf))
        return np.where(nearest < self.n, minkowski(offsets, 0, p), np.inf)[()], nearest


class Triangulation(_Structure):
    _discrete = "ndim npoints nsimplex simplices neighbors convex_hull find_simplex vertex_neighbor_vertices".split()

    @property
    def points(self) -> Array:
        return self._points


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


def _define_tree(kind: type) -> None:
    @defines(kind)
    def tree(data: Array, leafsize: int = 16, *, boxsize: Array = None) -> Tree:
        points, box = array(double(data)), None if boxsize is None else double(boxsize)
        return Tree(on_values(kind)(points, leafsize, copy_data=True, boxsize=box), points, box)


_define_tree(spatial.KDTree)
_define_tree(spatial.cKDTree)
define_methods(spatial.cKDTree, lambda plain: Tree(plain, plain.data, plain.boxsize), "query", "query_ball_point")
defines(spatial.ConvexHull)(lambda points: Hull(on_values(spatial.ConvexHull)(points), array(double(points))))
defines(spatial.Delaunay)(lambda points: Triangulation(on_values(spatial.Delaunay)(points), array(double(points))))
