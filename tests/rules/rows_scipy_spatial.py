import numpy as np
import scipy.spatial
from sample_calls import normal, positive, positive_definite, row
from scipy.spatial import distance
from scipy.spatial.transform import Rotation

TURN = Rotation.from_rotvec([0.3, -0.2, 0.8])
TREE = scipy.spatial.KDTree([[0, 0], [1, 0], [2, 2]])
WEIGHTED = "euclidean sqeuclidean cityblock cosine correlation canberra braycurtis".split()


def by_metric(name):
    yield row(lambda a, b: distance.cdist(a, b, name), positive(4, 3), positive(2, 3))
    if name in WEIGHTED:
        yield row(lambda u, v, w: getattr(distance, name)(u, v, w=w), normal(3), normal(3), positive(3))


ROWS = [
    *(
        each
        for name in [*WEIGHTED, "chebyshev", "seuclidean", "mahalanobis", "jensenshannon"]
        for each in by_metric(name)
    ),
    row(lambda x: distance.cdist(x, x), normal(3, 2)),
    row(lambda x, p: distance.pdist(x, "minkowski", p=p), normal(3, 2), 2.5),
    row(lambda x: distance.pdist(x, lambda u, v: np.sum(u * v)), normal(3, 2)),
    row(lambda x: distance.squareform(distance.pdist(x)), normal(4, 2)),
    row(lambda x: distance.squareform(x, checks=False), normal(3, 3)),
    row(lambda x: distance.squareform(distance.cdist(x, x)), normal(3, 2)),
    row(lambda a, b: scipy.spatial.distance_matrix(a, b), normal(3, 2), normal(2, 2)),
    row(lambda u, v: distance.chebyshev(u, v) + distance.minkowski(u, v, 3), normal(3), normal(3)),
    row(lambda u, v, s: distance.seuclidean(u, v, s), normal(2), normal(2), positive(2)),
    row(lambda u, v, m: distance.mahalanobis(u, v, m), normal(2), normal(2), positive_definite(2)),
    row(lambda p, q: distance.jensenshannon(p, q, 2.0), positive(3, 2), positive(3, 2)),
    row(lambda r, v: Rotation.from_rotvec(r).apply(v), normal(2, 3), normal(3)),
    row(lambda r: (Rotation.from_rotvec(r).as_matrix(), Rotation.from_rotvec(r).as_rotvec()), np.zeros(3)),
    row(lambda r: Rotation.from_rotvec(r, degrees=True).as_rotvec(degrees=True), np.array([0.3, -0.4, 0.9])),
    row(lambda q: Rotation.from_quat(q, scalar_first=True)[1].inv().as_rotvec(), normal(2, 4)),
    row(lambda a: (Rotation.from_euler("ZYX", a) * TURN).as_quat(), normal(3)),
    row(lambda a: (TURN * Rotation.from_euler("xz", a)).magnitude(), normal(2, 2)),
    row(
        lambda a, v: Rotation.from_euler("z", a, degrees=True).apply(v) + TURN.apply(v, inverse=True),
        30.0,
        normal(2, 3),
    ),
    row(lambda a, x: scipy.spatial.KDTree(a).query(x, 2)[0], normal(6, 2), normal(3, 2)),
    row(lambda a: scipy.spatial.cKDTree(a % 1, boxsize=1.0).query(a % 1, [2], p=1)[0], normal(5, 2)),
    row(lambda a: a[scipy.spatial.cKDTree(a).query_pairs(1.5, output_type="ndarray")], normal(6, 2)),
    row(lambda x: (TREE.query(x)[0], x * len(TREE.query_ball_point(x, 1.0))), normal(2)),
    row(lambda x: np.exp(-TREE.query(x, 3, distance_upper_bound=1.2)[0]), np.array([0.1, 0.3])),
    row(lambda a: [(hull.area, hull.volume) for hull in map(scipy.spatial.ConvexHull, (a, a[:, :2]))], normal(7, 3)),
    row(lambda a: (mesh := scipy.spatial.Delaunay(a)).points[mesh.simplices], normal(5, 2)),
    row(lambda u, v: distance.euclidean(u=u + 1j * v, v=v), normal(3), normal(3)),
    row(lambda p, q: distance.jensenshannon(p, q, axis=1), positive(2, 3), positive(2, 3)),
    row(lambda a, b: distance.cdist(a, b, distance.seuclidean), normal(3, 2), normal(2, 2)),
]
