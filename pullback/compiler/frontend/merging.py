"""One variable for the several values that a place may hold after a branch or in a loop: a cell for each leaf."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...values.trees import CONSTANT, LEAF, NUMERIC, Structure, leaves_of, part_of, structure_of, with_leaves
from ..integers import same_shape
from ..ir import Atom, CannotStage, Type, Var, type_of
from ..staged import StagedArray
from ..staging import Staging
from .heap import Heap, Maybe, Unknown


class Mismatch(Exception):
    """Two values differ in more than their numbers."""


class Flat:
    """A value taken apart. Its leaves are read at once, in the block where it is."""

    def __init__(self, trace: Staging, value: Any) -> None:
        self.value, self.structure = value, structure_of(value, NUMERIC)
        self.leaves = [*leaves_of(self.structure, value)]
        self.atoms = [*map(trace.atom, self.leaves)]

    def require_like(self, other: Flat) -> None:
        if self.structure != other.structure or not _same_constants(self.structure, self.value, other.value):
            raise Mismatch
        if any(_is_array(a) != _is_array(b) for a, b in zip(self.leaves, other.leaves)):
            raise Mismatch

    def rebuilt(self, heap: Heap, leaves: list[Any], node: Any) -> Any:
        """With other leaves. Its containers are copies, so neither they nor the originals may change any more."""

        def note(original: Any, twin: Any) -> None:
            heap.frozen.update((id(container), (container, node)) for container in (original, twin))
            heap.stand_ins.add(id(twin))

        return with_leaves(self.structure, self.value, iter(leaves), note)

    def freeze(self, heap: Heap, node: Any) -> list[Any]:
        """For a value that another's copy will stand for. Gives the containers that were not frozen before."""
        containers: list[Any] = []
        with_leaves(self.structure, self.value, iter(self.leaves), lambda original, _: containers.append(original))
        containers = [container for container in containers if id(container) not in heap.frozen]
        heap.frozen.update((id(container), (container, node)) for container in containers)
        return containers


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray)


def _same_constants(structure: Structure, a: Any, b: Any) -> bool:
    if structure is LEAF or a is b:
        return True
    if structure is CONSTANT:
        return type(a) is type(b) is str and a == b
    hidden = getattr(a, "__dict__", {}).keys() - set(structure.keys)
    return (
        type(a) is type(b)
        and bool(structure.leaf_count or isinstance(a, tuple))  # two empty lists are not one list
        and all(vars(a)[name] is vars(b).get(name) for name in hidden)
        and all(
            _same_constants(child, part_of(a, structure.kind, key), part_of(b, structure.kind, key))
            for key, child in zip(structure.keys, structure.children)
        )
    )


def joined_type(a: Type, b: Type, depth: int) -> Type:
    """A type that holds both, with extents that are known outside the block at `depth`."""
    if not same_shape(a.shape, b.shape) or any(type(n) is Var and n.depth >= depth for n in a.shape):
        raise Mismatch
    if a.shape and a.dtype != b.dtype:
        raise Mismatch
    return Type(
        a.shape, np.result_type(*(t.dtype.type(0).item() if t.weak else t.dtype for t in (a, b))), a.weak and b.weak
    )


def root_of(leaf: Any) -> list[StagedArray]:
    return [leaf._root()] if type(leaf) is StagedArray else []


def merged_leaf(trace: Staging, atom: Atom, like: Any, roots: list[StagedArray], node: Any) -> Any:
    if not _is_array(like):
        return trace.wrap(atom)
    array = StagedArray(atom, trace)
    array._layout = getattr(like, "_layout", None)
    array._frozen = next((root._frozen for root in roots if root._frozen), None)
    return trace.arrays.entangled(array, roots, node)


def blank_like(trace: Staging, flat: Flat, depth: int) -> Any:
    """A value of the same structure, all zeros, for the paths on which a variable is not set."""
    kinds = [joined_type(type_of(atom), type_of(atom), depth) for atom in flat.atoms]
    zeros = (merged_leaf(trace, trace.builder.zeros(kind), leaf, [], None) for kind, leaf in zip(kinds, flat.leaves))
    return with_leaves(flat.structure, flat.value, zeros)


def as_maybe(value: Any) -> Maybe:
    return value if type(value) is Maybe else Maybe(True, value)


def unknown(key: Any, blame: Any) -> Unknown:
    return Unknown(CannotStage(f"The type or shape of {key!r} depends on the path that the program takes.", blame))
