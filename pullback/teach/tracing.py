"""`pb.trace`: turning one recorded call into rows."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..closures.recording import Recording
from ..closures.tape import PART
from ..closures.traced import plain
from ..errors import NotDifferentiableError, Site, user_site
from ..operators.engines import Linearize, operate
from ..operators.marking import differentiable
from ..rules.op import Array
from ..values.point import Point, Wrt
from ..values.tangents import shaped_like
from ..values.trees import number_kind, tangent_leaves
from .formulas import constant_text, formula, input_names, operation_name
from .passes import ByNode, adjoints_of, record, tangents_of
from .rows import Row
from .table import TraceTable


def _definition_site(function: Any) -> Site:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return user_site()
    site = Site(code.co_filename, code.co_firstlineno)
    while site.text.startswith("@"):
        site = Site(site.file, site.line + 1)
    return site


def _rows(point: Point, recording: Recording, values: ByNode, tangents: ByNode | None, adjoints: ByNode) -> list[Row]:
    rows: dict[int | None, Row] = {}
    outputs, site_at = set(recording.output_nodes), functools.cache(Site.of_instruction)

    def add(node: int | None, text: str, operation: str, parents: tuple[str, ...], site: Site, *origin: Any) -> None:
        value = plain(values[node])
        zero = np.zeros_like(value)[()]
        tangent = None if tangents is None else plain(tangents.get(node, zero))
        adjoint, name = adjoints.get(node, zero), f"v{len(rows) + 1}"
        rows[node] = Row(name, text, operation, parents, value, tangent, adjoint, site, node in outputs, *origin)

    for node, name in zip(recording.input_nodes, input_names(point)):
        add(node, name, "input", (), _definition_site(point.function))
    # An operation with several results has no row of its own: each result has one.
    wholes = {entry[0]: entry for entry in recording.entries if isinstance(entry[5], tuple)}
    for entry in recording.entries:
        if (node := entry[0]) in wholes:
            continue
        entry, position = (wholes[entry[2][0] or 0], entry[4]["position"]) if entry[1] is PART else (entry, None)
        _, op, parents, args, params, y, code, offset = entry
        operands = [
            constant_text(plain(x)) if parent is None else rows[parent].name for parent, x in zip(parents, args)
        ]
        text = formula(op, operands, params)
        if position is not None and sum(bool(number_kind(part)) for part in y) > 1:
            text += f"[{position}]"
        names = tuple(rows[parent].name for parent in parents if parent is not None)
        add(node, text, operation_name(op), names, site_at(code, offset), entry, position)
    return [*rows.values()]


def _typed(seeds: Sequence[Array | None], likes: Sequence[Array]) -> list[Array | None]:
    return [None if seed is None else shaped_like(np.array(seed), like) for seed, like in zip(seeds, likes)]


def compute_trace(_: Linearize, point: Point, tangent: Any, cotangent: Any) -> TraceTable:
    recording, values = record(point)
    inputs, outputs = plain(recording.inputs), plain(recording.outputs)
    pushed: list[Array | None] = [*map(np.ones_like, inputs[:1])]
    if tangent is not None:
        pushed = tangent_leaves(point.structure, inputs, [tangent] if point.is_bare else tangent, "The tangent")
    pulled: list[Array | None] = [*map(np.ones_like, outputs)]
    if cotangent is not None:
        pulled = tangent_leaves(recording.structure, outputs, cotangent, "The cotangent")
    adjoints, culprit = adjoints_of(recording, _typed(pulled, outputs))
    try:
        tangents, note = tangents_of(recording, _typed(pushed, inputs)), ""
    except NotDifferentiableError as error:
        if tangent is not None:
            raise
        tangents, note = None, f"No tangents: {' '.join(str(error).splitlines()[-2:])}"
    rows = _rows(point, recording, values, tangents, adjoints)
    culprit_row = next((row for row in rows if row._entry and row._entry[0] == culprit), None)
    return TraceTable(rows, recording.value, culprit_row, note)


def trace(
    f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, tangent: Any = None, cotangent: Any = None, **kwargs: Any
) -> Any:
    """A table of one call of `f`, with a row for each input and each operation.

    `tangent` seeds forward mode, and has the form of a gradient; by default it is 1 in the first input and 0 in
    the others. `cotangent` seeds reverse mode, and has the form of the result; by default it is 1 throughout.
    """
    stepwise = differentiable(f, engine="closures")  # no other engine runs the operations one by one
    return operate(compute_trace, stepwise, args, kwargs, wrt, tangent=tangent, cotangent=cotangent)
