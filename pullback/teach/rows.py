"""One row of a trace table: an input, or one result of an operation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..closures.tape import Entry
from ..closures.traced import plain
from ..errors import Site
from ..rules import modes
from ..rules.op import Array
from .formulas import value_text
from .passes import STORES


@dataclass(eq=False, repr=False)
class Row:
    name: str
    formula: str
    operation: str
    parents: tuple[str, ...]
    value: Array
    tangent: Array | None  # None where forward mode cannot be had
    adjoint: Array
    site: Site
    is_output: bool
    _entry: Entry | None = None
    _position: int | None = None  # among the results of an operation that has several

    @cached_property
    def partials(self) -> tuple[Array | None, ...]:
        """The slope of this value in each parent: element by element, or the gradient of a single number.

        None where that would be a whole Jacobian, as for a matrix product.
        """
        if self._entry is None:
            return ()
        _, op, nodes, args, params, y, _, _ = plain(self._entry)
        wanted = [node is not None for node in nodes]
        unit: Any = np.ones_like(self.value)[()]
        if op in STORES or np.iscomplexobj(unit) or (unit.ndim and op.form != "elementwise"):
            return (None,) * len(self.parents)
        if op.form == "elementwise":  # each element has its own slope, so broadcasting is not undone
            args = [np.broadcast_to(x, unit.shape) if want and unit.ndim else x for want, x in zip(wanted, args)]
        seed = unit if self._position is None else [unit if i == self._position else None for i in range(len(y))]
        with np.errstate(all="ignore"):
            slopes = modes.pull(op, wanted, seed, y, args, params)
        return tuple(np.zeros_like(x)[()] if s is None else s for want, s, x in zip(wanted, slopes, args) if want)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.formula}, value {value_text(self.value)}, adjoint {value_text(self.adjoint)}>"


@dataclass(frozen=True, repr=False)
class NonFinite:
    """Where a NaN or an infinity first appears."""

    row: Row
    direction: str  # "forward": in the row's value; "reverse": in what its pullback hands on

    @property
    def site(self) -> Site:
        return self.row.site

    @property
    def cause(self) -> str:
        row = self.row
        if self.direction == "forward":
            return f"In the forward pass, {row.name} ({row.formula}) has the value {value_text(row.value)}."
        return (
            f"In the reverse pass, the pullback of {row.name} ({row.formula}) is not finite, "
            f"at the value {value_text(row.value)} and the adjoint {value_text(row.adjoint)}."
        )

    def __repr__(self) -> str:
        return f"{self.site}\n{self.cause}"
