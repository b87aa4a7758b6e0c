"""Drawing a trace as a graph that runs down the page. Lengths are in inches."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..extras import require
from .formulas import value_text
from .rows import Row

FORWARD, BACKWARD = "#1565a7", "#c2410c"
FONT_SIZE, CHARACTER_WIDTH = 9, 0.076
BOX_HEIGHT, LAYER_HEIGHT, LANE_WIDTH, GAP = 0.62, 1.25, 0.15, 0.3

Edge = tuple[str, str]  # the names of a parent and of its child
Places = dict[Hashable, tuple[float, float]]


def _labels(row: Row) -> tuple[str, str, str]:
    is_store = row.operation in ("assign", "add_at")
    heading = f"{row.name}{':' if is_store else ' ='} {row.formula}"
    return heading, f"value {value_text(row.value, 4)}", f"adjoint {value_text(row.adjoint, 4)}"


def layout(rows: Sequence[Row], widths: dict[Hashable, float]) -> tuple[Places, dict[Edge, list[Hashable]]]:
    """Where each box is, and the stops of each edge, which has a free lane in each layer that it passes."""
    depths: dict[Hashable, int] = {}
    routes: dict[Edge, list[Hashable]] = {}
    above: dict[Hashable, list[Hashable]] = defaultdict(list)
    for row in rows:
        parents = [parent for parent in dict.fromkeys(row.parents) if parent in depths]
        depths[row.name] = depth = max((depths[parent] + 1 for parent in parents), default=0)
        for parent in parents:
            lanes = {(parent, level): level for level in range(depths[parent] + 1, depth)}  # shared by its edges
            depths.update(lanes.items())
            routes[parent, row.name] = [parent, *lanes, row.name]
            for upper, lower in itertools.pairwise(routes[parent, row.name]):
                above[lower].append(upper)
    places: Places = {}
    for depth in range(max(depths.values()) + 1):
        layer = [stop for stop in depths if depths[stop] == depth]
        wishes = {stop: statistics.fmean([places[upper][0] for upper in above[stop]] or [0]) for stop in layer}
        layer.sort(key=wishes.__getitem__)  # under its parents, so that few edges cross
        spans = np.array([widths.get(stop, LANE_WIDTH) + GAP for stop in layer])
        centres = np.cumsum(spans) - spans / 2 - spans.sum() / 2
        places.update((stop, (x, -depth * LAYER_HEIGHT)) for stop, x in zip(layer, centres))
    return places, routes


def _edge_points(route: list[Hashable], places: Places, widths: dict[Hashable, float]) -> Any:
    stops = np.array([places[stop] for stop in route])
    half = np.array([0, BOX_HEIGHT / 2])
    points = np.stack([stops + half, stops - half], axis=1).reshape(-1, 2)[1:-1]
    for end, neighbour in ((0, 1), (-1, -2)):  # leave a box on the side that faces the next stop
        reach = 0.4 * widths[route[end]]
        points[end, 0] += np.clip(0.3 * (stops[neighbour, 0] - stops[end, 0]), -reach, reach)
    return points


def _slope_text(child: Row, parent: str) -> str:
    slopes = [slope for name, slope in zip(child.parents, child.partials) if name == parent]
    return "" if any(slope is None or np.ndim(slope) for slope in slopes) else value_text(sum(slopes), 3)


def draw_graph(rows: Sequence[Row], title: str, ax: Any) -> Any:
    patches, path = require("matplotlib.patches", "teach"), require("matplotlib.path", "teach").Path
    widths: dict[Hashable, float] = {row.name: CHARACTER_WIDTH * max(map(len, _labels(row))) + 0.25 for row in rows}
    places, routes = layout(rows, widths)
    half_width = max(2.2, *(abs(x) + widths.get(stop, LANE_WIDTH) / 2 + 0.1 for stop, (x, _) in places.items()))
    bottom, top = min(y for _, y in places.values()) - BOX_HEIGHT / 2 - 0.45, BOX_HEIGHT / 2 + 0.1 + 0.3 * bool(title)
    if ax is None:
        ax = require("matplotlib.pyplot", "teach").figure(figsize=(2 * half_width, top - bottom)).add_axes((0, 0, 1, 1))
    ax.set(xlim=(-half_width, half_width), ylim=(bottom, top))
    ax.set_axis_off()
    scale = min(1, *(ax.bbox.size / ax.figure.dpi / (2 * half_width, top - bottom)))  # the caller's axes may be small

    def write(x: float, y: float, text: str, color: str, size: float = FONT_SIZE, **style: Any) -> None:
        centred = {"ha": "center", "va": "center", "family": "monospace", "parse_math": False}
        ax.text(x, y, text, color=color, size=size * scale, **centred, **style)

    by_name = {row.name: row for row in rows}
    for (parent, child), route in routes.items():
        points = _edge_points(route, places, widths)
        for line, color in ((points - (0.04, 0), FORWARD), (points[::-1] + (0.04, 0), BACKWARD)):
            ax.add_patch(
                patches.FancyArrowPatch(
                    path=path(line), arrowstyle="-|>", mutation_scale=9 * scale, color=color, lw=0.8
                )
            )
        backing = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none"}
        x, y = 0.55 * points[-1] + 0.45 * points[-2]
        write(x, y, _slope_text(by_name[child], parent), "0.2", FONT_SIZE - 1, bbox=backing)
    for row in rows:
        (x, y), width = places[row.name], widths[row.name]
        fill = "#e3f0fb" if row.operation == "input" else "#fdebdd" if row.is_output else "#f6f6f6"
        ax.add_patch(patches.Rectangle((x - width / 2, y - BOX_HEIGHT / 2), width, BOX_HEIGHT, fc=fill, ec="0.4"))
        for shift, text, color in zip((0.18, 0, -0.18), _labels(row), ("black", FORWARD, BACKWARD)):
            write(x, y + shift, text, color)
    key = ((-1.45, "↓ values", FORWARD), (-0.45, "↑ adjoints", BACKWARD), (1.1, "on edges: partials", "0.2"))
    for x, text, color in key:
        write(x, bottom + 0.18, text, color, FONT_SIZE - 1)
    if title:
        write(0, top - 0.18, title, "black")
    return ax
