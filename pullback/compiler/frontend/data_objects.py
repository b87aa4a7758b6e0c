"""Which part of the front end takes a pandas or a sparse object. Each is imported only once its library is in use."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from ...values.trees import leaves_of, structure_of
from ..ir import vars_in
from ..staged import Staged
from .context import Restart
from .outsiders import BoundOutside
from .tables import Table, tables_in

if TYPE_CHECKING:
    from .objects import Objects

_SPARSE = ("scipy.sparse", "pullback.rules.scipy_.sparse")


def is_sparse_object(value: Any) -> bool:
    """A matrix, or something else that SciPy's sparse functions or their rules give."""
    kind = type(value)
    return kind.__module__.startswith(_SPARSE) or (kind.__module__, kind.__name__) == ("builtins", "SuperLU")


def is_sparse_matrix(value: Any) -> bool:
    return is_sparse_object(value) and hasattr(value.__class__, "tocsr")


class DataObjects:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects

    @functools.cached_property
    def tables(self) -> Any:
        from .table_calls import Tables

        return Tables(self.objects)

    @functools.cached_property
    def matrices(self) -> Any:
        from .sparse import SparseMatrices

        return SparseMatrices(self.objects)

    def root(self, real: Any, variable: str) -> Any:
        """The stand-in for an object from outside, or None."""
        if type(real).__module__.startswith("pandas"):
            return self.tables.root(real, variable)
        return self.matrices.root(real, variable) if is_sparse_object(real) else None

    def handler(self, *operands: Any) -> Any:
        """What takes an item, an attribute or an operator of these, or None."""
        if Table in map(type, operands) and not is_sparse_matrix(operands[0]):
            return self.tables
        return self.matrices if any(map(is_sparse_matrix, operands)) else None

    def settled(self, key: Any) -> Any:
        """A key with its present value.

        A loop may take thousands of keys from one array outside. That array is then folded in, and checked just once.
        """
        outside, decisions = self.objects.outside, self.objects.context.decisions
        leaves = leaves_of(structure_of(key, "iu"), key)
        pending = vars_in(tuple(leaf._read() for leaf in leaves if isinstance(leaf, Staged)))
        seen, paths = set(), set()
        while pending:
            if (var := pending.pop()) not in seen:
                seen.add(var)
                pending += var.instr.reads() if var.instr is not None and var.dtype.kind in "iu" else ()
                if var.shape and var.dtype.kind in "iu" and outside.inputs.get(var) in outside.paths:
                    paths.add(outside.paths[outside.inputs[var]])
        if paths - decisions.folded:
            decisions.folded |= paths
            raise Restart
        return self.objects.known(key)

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """NotImplemented if the call has nothing to do with either library."""
        if type(function) is BoundOutside:
            is_method = type(function.owner) is Table
            return self.tables.method(function.owner, function.name, args, kwargs) if is_method else NotImplemented
        module = str(getattr(function, "__module__", None))
        if module.startswith("pandas") or tables_in((args, kwargs)):
            return self.tables.call(function, args, kwargs)
        involved = (getattr(function, "__self__", None), *args, *kwargs.values())
        if module.startswith("scipy.sparse") or any(map(is_sparse_object, involved)):
            return self.matrices.call(function, args, kwargs)
        return NotImplemented
