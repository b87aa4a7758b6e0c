import numpy as np
from sample_calls import normal, positive, row, uniform
from scipy import ndimage


def filters(mode):
    yield row(
        lambda x, w, c: ndimage.correlate(x, w, mode=mode, cval=c, origin=(0, 1)), normal(3, 4), normal(2, 3), 0.5
    )
    yield row(lambda x, s: ndimage.gaussian_filter1d(x, s, mode=mode), normal(4), 1.3)


def resampling(mode, order):
    points = np.array([[0.3, 2.6, -0.4, 5.2, 1.2], [1.7, 0.1, 1.1, 3.3, -2.6]])
    return row(lambda x, at: ndimage.map_coordinates(x, at, order=order, mode=mode, cval=0.3), normal(4, 4), points)


MODES = ("reflect", "constant", "nearest", "mirror", "grid-wrap")

GAP = np.where(np.arange(20).reshape(4, 5) == 7, np.nan, 0)
HALVES = np.arange(-9.5, 12)

ROWS = [
    *(each for mode in (*MODES, "wrap") for each in filters(mode)),
    *(resampling(mode, order) for mode in (*MODES, "grid-constant") for order in (0, 1, 3)),
    row(lambda x, w: ndimage.convolve(x, w), normal(4, 5), normal(6, 5)),
    row(lambda x, w: ndimage.convolve1d(x, w, 0, origin=-1) + ndimage.correlate1d(x, w), normal(4, 3), normal(4)),
    row(lambda x: ndimage.gaussian_filter(x, (0.7, 0), order=(1, 0), mode=("wrap", "mirror")), normal(4, 3)),
    row(lambda x, s: ndimage.gaussian_filter(x, s, order=3, radius=2, axes=1), normal(2, 4), 0.8),
    row(lambda x: ndimage.gaussian_filter(x, 1.0), normal(3, 3).astype(np.float32)),
    row(lambda x: ndimage.uniform_filter(x, (2, 3)) + ndimage.uniform_filter1d(x, 4, origin=1), normal(3, 4)),
    row(lambda x: ndimage.laplace(x, output=x.copy(), mode="wrap"), normal(3, 4)),
    row(lambda x: ndimage.sobel(x, 0) * ndimage.prewitt(x), normal(3, 4)),
    row(lambda x: ndimage.gaussian_laplace(x, 0.6) + ndimage.gaussian_gradient_magnitude(x, 0.6), normal(3, 4)),
    row(lambda x: ndimage.center_of_mass(x), positive(3, 2)),
    row(lambda x: ndimage.maximum_filter(x, 2) - ndimage.minimum_filter(x, footprint=np.eye(3)), normal(3, 4)),
    row(lambda x: ndimage.maximum_filter1d(x, 3, 0) - ndimage.minimum_filter1d(x, 2), normal(3, 4)),
    row(lambda x: ndimage.median_filter(x, size=(2, 3), mode="mirror"), normal(3, 4)),
    row(lambda x: ndimage.rank_filter(x, -2, 3) + ndimage.percentile_filter(x, 30, size=3), normal(3, 4)),
    row(lambda x, by: ndimage.shift(x, by, mode="nearest"), normal(3, 4), uniform(0.2, 0.8, 2)),
    row(lambda x, m, b: ndimage.affine_transform(x, m, b, (2, 2), order=1), normal(4, 4), uniform(0.2, 0.8, 2, 2), 0.3),
    row(lambda x: ndimage.zoom(x, (1.5, 2)), normal(4, 3)),
    row(lambda x: ndimage.generic_filter(x, np.std, (2, 3), mode="wrap"), normal(3, 4)),
    row(lambda x: (ndimage.grey_erosion(x, (2, 3)), ndimage.grey_dilation(x, (2, 3), mode="nearest")), normal(3, 4)),
    row(
        lambda x, c: ndimage.grey_dilation(x, footprint=[[1, 1, 0], [0, 1, 0]], mode="constant", cval=c),
        normal(3, 4),
        0.3,
    ),
    row(lambda x, w: np.nan_to_num(ndimage.correlate(x + GAP, w * np.eye(3))), normal(4, 5), normal(3, 3)),
    row(lambda x: np.nan_to_num(ndimage.convolve(x + GAP, np.eye(6, 5))), normal(4, 5)),
    row(lambda x, w: ndimage.correlate1d(x, 1j * w, output=np.complex128), normal(4), normal(3)),
    row(lambda x: ndimage.uniform_filter(x, (1, 3), origin=1), normal(3, 4)),
    row(lambda x: [ndimage.map_coordinates(x, [HALVES], order=0, mode=mode) for mode in MODES], normal(4)),
]
