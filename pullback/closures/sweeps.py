"""Walking a tape: backwards with cotangents, forwards with tangents.

Each sweep has a careful variant, run only after a NaN has come out. It carries a second channel, a probe that
is NaN wherever the derivative is not a structural zero, and reports the line at which a real NaN arose.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..errors import NotDifferentiableError, Site, user_site
from ..rules import modes
from ..rules.arrays import array
from ..rules.indexing import add_into, getitem, holding, stored_cotangent, zeros_for
from ..rules.op import Array
from ..rules.shaping import fit
from ..rules.ufuncs import store
from .stores import ADD_AT, ASSIGN
from .tape import OUTLIVED, PART, Entry
from .traced import plain

Seeds = Iterable[tuple[int, Array]]
STRUCTURAL = frozenset({getitem, ASSIGN, ADD_AT, PART})
_F64, _ARRAY = np.float64, np.ndarray
_FLOATS = (_F64, float)


class Channel:
    """A derivative for each node. An array in `owned` is referred to by nothing else, so it may change in place."""

    def __init__(self, seeds: Seeds) -> None:
        self.values: dict[int | None, Any] = {}
        self.owned: set[int | None] = set()
        for node, seed in seeds:
            self.add(node, seed)

    def add(self, node: int | None, part: Array) -> None:
        total = self.values.get(node)
        if total is None:
            self.values[node] = part
        elif node in self.owned and type(total) is type(part) is np.ndarray:
            total += part
        else:
            self.values[node] = total = total + part
            self.owned.add(node) if type(total) is np.ndarray else self.owned.discard(node)

    def writable(self, node: int | None, value: Array | None, like: Array) -> Array:
        return zeros_for(like) if value is None else value if node in self.owned else array(value)

    def pull_in_place(self, entry: Entry, g: Any) -> None:
        node, op, parents, args, params, y = entry[:6]
        source = parents[0]
        if op is PART:
            self.values.setdefault(source, [None] * len(args[0]))[params["position"]] = g
        elif op is getitem:
            self.values[source] = add_into(self.writable(source, self.values.get(source), args[0]), params["index"], g)
            self.owned.add(source)
        else:
            g = self.writable(node, g, y)
            if parents[1] is not None:
                part = g[params["index"]]
                part = part.copy() if isinstance(part, np.ndarray) else part
                self.add(parents[1], stored_cotangent(part, args[1], params.get("survives")))
            if source is not None:
                if op is ASSIGN:
                    g[params["index"]] = 0
                if source not in self.values:
                    self.owned.add(source)
                self.add(source, g)

    def push_in_place(self, entry: Entry) -> None:
        node, op, parents, _, params, y = entry[:6]
        t: Any = self.values.get(parents[0])
        if op is PART:
            t = t[params["position"]]
        elif op is getitem:
            t = getitem(t, **params)
            t = t.copy() if parents[0] in self.owned and isinstance(t, np.ndarray) else t
        else:
            stored = self.values.get(parents[1], 0)
            t = holding(self.writable(parents[0], t, y), stored)
            store(t, params["index"], stored, accumulate=op is ADD_AT)
            self.owned.add(node)
        if t is not None:
            self.values[node] = t


def without(entries: list[Entry], inputs: set[int | None]) -> list[Entry]:
    """The tape as it would be had `inputs` been constants."""
    constant, kept = {None, *inputs}, []
    for node, op, parents, *rest in entries:
        if parents and constant.issuperset(parents):
            constant.add(node)
        else:
            kept.append((node, op, [None if parent in constant else parent for parent in parents], *rest))
    return kept  # type: ignore[return-value]


def _locate(error: NotDifferentiableError, entry: Entry) -> None:
    """A rule that refuses during a sweep should name the line of its operation, not that of the operator's call."""
    site, _, rest = str(error).partition("\n")
    if site == str(user_site()):
        error.args = (f"{Site.of_instruction(entry[6], entry[7])}\n{rest}",)


def backward(entries: list[Entry], seeds: Seeds) -> dict[int | None, Array]:
    cotangents = Channel(seeds)
    values, add = cotangents.values, cotangents.add
    for entry in reversed(entries):
        g = values.pop(entry[0], None)
        if g is None:
            continue
        _, op, parents, args, params, y, _, _ = entry
        if op in STRUCTURAL:
            cotangents.pull_in_place(entry, g)
        elif op.joint is not None:
            for parent, part in zip(parents, modes.pull(op, [p is not None for p in parents], g, y, args, params)):
                if part is not None:
                    add(parent, part)
        else:
            position, is_pair = -1, not params and len(args) == 2
            for rule in op.pullbacks:  # `modes.pull`, unrolled for speed
                position += 1
                if rule is None or (parent := parents[position]) is None:
                    continue
                try:
                    part = rule(g, y, args[0], args[1]) if is_pair else rule(g, y, *args, **params)
                except NotDifferentiableError as error:
                    _locate(error, entry)
                    raise
                kind, x = type(part), args[position]
                if kind is _F64 and type(x) in _FLOATS:
                    values[parent] = values[parent] + part if parent in values else part
                elif not (kind is _ARRAY is type(x) and part.dtype is x.dtype and part.shape == x.shape):
                    add(parent, fit(part, x))
                elif parent in values:
                    add(parent, part)
                else:
                    values[parent] = part
    return values


def forward(entries: list[Entry], seeds: Seeds, transpose: modes.Transposer) -> dict[int | None, Array]:
    tangents = Channel(seeds)
    for entry in entries:
        node, op, parents, args, params, y, _, _ = entry
        if op is OUTLIVED:
            tangents.values[node] = probe_of(y, None)  # an error only if it reaches the result
        elif any(parent in tangents.values for parent in parents):
            if op in STRUCTURAL:
                tangents.push_in_place(entry)
            else:
                tangents.owned.difference_update(parents)
                try:
                    t = modes.push(op, [*map(tangents.values.get, parents)], y, args, params, transpose)
                except NotDifferentiableError as error:
                    _locate(error, entry)
                    raise
                if t is not None:
                    tangents.values[node] = t
    return tangents.values


def probe_of(like: Any, live: modes.Mask) -> Any:
    if isinstance(like, tuple | list):
        return [None if part is None or callable(part) else probe_of(part, None) for part in like]
    return modes.probe(live, like)


def _live(probe: Any) -> modes.Mask:
    return None if isinstance(probe, list) else np.isnan(probe)


def has_nan(value: Any) -> bool:
    value = plain(value)
    if isinstance(value, tuple | list):
        return any(part is not None and has_nan(part) for part in value)
    return bool(np.isnan(value).any())


class CarefulSweep:
    def __init__(self, entries: list[Entry], seeds: Seeds, varying: dict[int, Array] | None = None) -> None:
        seeds = list(seeds)
        self.entries, self.varying = entries, varying or {}  # outside its mask, a derivative is a structural zero
        self.derivatives = Channel(seeds)
        self.probes = Channel((node, probe_of(seed, plain(seed) != 0)) for node, seed in seeds)
        self.origins: dict[int | None, Entry] = {}  # for each node whose derivative has a NaN, where that arose

    def origin(self, node: int | None) -> tuple[Site, str]:
        entry = self.origins.get(node, self.entries[-1])
        if entry[1] is OUTLIVED:
            OUTLIVED.joint(1, None)  # type: ignore[misc]
        return Site.of_instruction(entry[6], entry[7]), entry[1].name

    def _note(self, node: int | None, entry: Entry, sources: Iterable[int | None]) -> None:
        inherited = next((self.origins[source] for source in sources if source in self.origins), None)
        if inherited is not None and entry[1] in STRUCTURAL or has_nan(self.derivatives.values.get(node, 0.0)):
            self.origins.setdefault(node, inherited or entry)

    def _where_varying(self, node: int, derivative: Array, live: modes.Mask) -> tuple[Array, modes.Mask]:
        if (mask := self.varying.get(node)) is None:
            return derivative, live
        return np.where(mask, derivative, 0), mask if live is None else mask & live

    def backward(self) -> dict[int | None, Array]:
        for entry in reversed(self.entries):
            node, op, parents, args, params, y, _, _ = entry
            if (g := self.derivatives.values.pop(node, None)) is None:
                continue
            probe = self.probes.values.pop(node)
            if op in STRUCTURAL:
                self.derivatives.pull_in_place(entry, g)
                self.probes.pull_in_place(entry, probe)
                self.origins.update({p: self.origins[node] for p in parents if p is not None and node in self.origins})
                continue
            g, live = self._where_varying(node, g, _live(probe))
            if live is not None and not np.any(live):
                continue
            wanted = [parent is not None for parent in parents]
            for parent, pair in zip(parents, modes.pull_carefully(op, wanted, g, live, y, args, params)):
                if pair is not None:
                    self.derivatives.add(parent, pair[0])
                    self.probes.add(parent, probe_of(plain(pair[0]), pair[1]))
                    self._note(parent, entry, [node] if node in self.origins and has_nan(g) else [])
        return self.derivatives.values

    def forward(self, transpose: modes.Transposer) -> dict[int | None, Array]:
        tangents, probes = self.derivatives.values, self.probes.values
        for entry in self.entries:
            node, op, parents, args, params, y, _, _ = entry
            if op is OUTLIVED:
                tangents[node], probes[node], self.origins[node] = probe_of(y, None), probe_of(y, None), entry
            elif any(parent in tangents for parent in parents):
                if op in STRUCTURAL:
                    self.derivatives.push_in_place(entry)
                    self.probes.push_in_place(entry)
                else:
                    self.derivatives.owned.difference_update(parents)
                    pairs = [(tangents[p], _live(probes[p])) if p in tangents else None for p in parents]
                    t, live = modes.push_carefully(op, pairs, y, args, params, transpose)
                    if t is not None:
                        t, live = self._where_varying(node, t, live)
                        tangents[node], probes[node] = t, probe_of(plain(t), live)
                self._note(node, entry, parents)
        return tangents
