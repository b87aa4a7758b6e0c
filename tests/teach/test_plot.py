import itertools
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.quiver import Quiver
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb


@pytest.fixture(autouse=True)
def drawn_and_closed():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def test_derivatives_of_a_function_that_branches():
    given = plt.subplots()[1]
    assert pb.plot.derivatives(lambda x: math.sin(x) if x > 0 else x, (-1, 2), order=2, points=20, ax=given) is given
    xs = np.linspace(-1, 2, 20)
    expected = np.where(xs > 0, [np.sin(xs), np.cos(xs), -np.sin(xs)], [xs, xs**0, 0 * xs])
    assert_allclose([line.get_ydata() for line in given.lines], expected)


def test_a_point_with_no_derivative_is_a_gap():
    with pytest.warns(UserWarning, match="1 point"):
        ax = pb.plot.derivatives(lambda x: np.sqrt(x * x), (-1, 1), points=3)
    assert_array_equal(ax.lines[1].get_ydata(), [-1, np.nan, 1])


@pytest.mark.parametrize("at, slope, normal", [(1, 2, -0.5), (0, 0, np.inf)])
def test_tangent_and_normal(at, slope, normal):
    ax = pb.plot.tangent(lambda x: x * x, (-2, 2), at=at)
    assert [(line.get_xy1(), line.get_slope()) for line in ax.lines[1:3]] == [((at, at), slope), ((at, at), normal)]
    assert ax.get_aspect() == 1


@pytest.mark.parametrize(
    "f, maxima, minima",
    [
        (lambda x: x**3 - 3 * x, [-1], [1]),
        (lambda x: x**3, [], []),
        (lambda x: abs(x - 0.3), [], [0.3]),
        (lambda x: -np.sqrt(abs(x - 0.3)), [0.3], []),
        (lambda x: 1 / (x - 0.3) ** 2, [], []),
        (lambda x: np.log(abs(x - 0.3)), [], []),
        (lambda x: x if x < 0.3 else 5 - x, [], []),
    ],
)
def test_extrema_are_found_and_poles_and_jumps_are_not(f, maxima, minima):
    found = {label: list(line.get_xdata()) for label, line in lines(pb.plot.extrema(f, (-2, 2), points=41)).items()}
    assert found.get("maximum", []) == pytest.approx(maxima)
    assert found.get("minimum", []) == pytest.approx(minima)


def test_bands_show_where_it_rises_and_falls():
    bands = {band.get_label(): band.get_paths() for band in pb.plot.extrema(np.cos, (-2, 2), points=40).collections}
    assert_allclose(bands["rising"][0].get_extents().intervalx, [-2, 0], atol=1e-12)
    assert_allclose(bands["falling"][0].get_extents().intervalx, [0, 2], atol=1e-12)


def test_contours_with_gradients_and_a_path():
    path = [[1.0, 1.0], [0.5, 0.1]]
    ax = pb.plot.contours(lambda p: p[0] ** 2 + 3 * p[1] ** 2, (-2, 2), (-1, 1), path=path, arrows=4, points=60)
    field = next(part for part in ax.collections if isinstance(part, Quiver))
    assert_allclose(np.arctan2(field.V, field.U), np.arctan2(6 * field.Y, 2 * field.X))
    x, y = ax.collections[0].allsegs[1][0].T
    assert_allclose(x**2 + 3 * y**2, ax.collections[0].levels[1], rtol=0.01)
    assert_array_equal(lines(ax)["path"].get_xydata(), path)


def test_sparsity_counts_entries_that_are_zero_only_at_this_point():
    ax = pb.plot.sparsity(lambda u, k: k * u[1:] * u[:-1], np.zeros(5), 2.0, wrt="u")
    assert_array_equal(ax.lines[0].get_xydata()[:, ::-1], np.argwhere(np.eye(4, 5) + np.eye(4, 5, 1)))


@pytest.mark.parametrize(
    "draw, complaint",
    [
        (lambda: pb.plot.derivatives(np.sin, (1, 0)), "not an interval"),
        (lambda: pb.plot.extrema(lambda x: np.array([x, x]), (0, 1)), "one number"),
        (lambda: pb.plot.tangent(lambda x: x + np.inf, (0, 1), at=0.5), "no tangent"),
        (lambda: pb.plot.contours(np.sum, (0, 1), (0, 1), path=[1, 2]), "path has shape"),
        (lambda: pb.trace(np.sin, 1.0).graph(rows=slice(5, 9)), "none of the 2 rows"),
    ],
)
def test_bad_input(draw, complaint):
    with pytest.raises(pb.PullbackError, match=complaint):
        draw()


def test_graph_has_a_box_for_each_row_and_an_arrow_each_way_for_each_edge():
    ax = pb.trace(lambda x, d: np.sin(x * x) + x * d["$^$"], 3.0, {"$^$": 2.0}).graph()
    boxes = [patch.get_bbox() for patch in ax.patches if isinstance(patch, Rectangle)]
    assert len(boxes) == 6
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert sum(isinstance(patch, FancyArrowPatch) for patch in ax.patches) == 2 * 6
    expected = {"v2 = d['$^$']", "v3 = v1 * v1", "value 9", f"adjoint {math.cos(9):.4g}", "6"}
    assert expected <= {text.get_text() for text in ax.texts}


def test_graph_of_part_of_a_trace_says_so():
    ax = pb.trace(lambda x: sum(x**n for n in range(50)), 0.5).graph(rows=slice(-5, None))
    assert "v97 to v101, of 101 rows" in {text.get_text() for text in ax.texts}
