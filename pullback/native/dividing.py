"""Dividing a large kernel into parts for several threads.

The parts depend on the extents alone, so results do not depend on how many threads there are.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..compiler.integers import greatest
from ..compiler.ir import Atom
from .llvm.code import Code, Int
from .nests import Nest, Segment, guess

# In the units of `Nest.cost`, of which a core does about ten million in a millisecond.
LEAST_DIVIDED = 1 << 17
SMALLEST_PART = 1 << 15
LARGEST_PART = 1 << 28  # Ctrl-C is noticed between parts
USUAL_PARTS = 32
ENOUGH_PARTS = 8  # the outermost loop that allows so many is the one to divide
ELEMENTS_PER_PARTIAL = 16  # so that combining the parts' reductions costs little
MOST_PARTIALS = 1 << 23  # elements of them in the parts beyond the usual number


class Division(NamedTuple):
    axis: int
    parts: Int

    def own_turns(self, code: Code, segments: list[Segment]) -> list[Segment]:
        """What `%part` does: a share of the main segment, and those before it if it is first, or after it if last."""
        main = max(segments, key=lambda s: s.stop - s.start if type(s.start) is type(s.stop) is int else s.start == 0)
        step, own = main.lanes * main.copies, []
        turns = code.quotient(code.add(main.stop, code.mul(main.start, -1)), step)

        def boundary(part: Int) -> Int:
            return code.add(main.start, code.mul(code.quotient(code.mul(turns, part), self.parts), step))

        for at, segment in enumerate(segments):
            if segment is main:
                own.append(main._replace(start=boundary("%part"), stop=boundary(code.add("%part", 1))))
            else:
                owner = 0 if at < segments.index(main) else code.add(self.parts, -1)
                own.append(segment._replace(only_if=code.test(f"icmp eq i64 %part, {owner}")))
        return own


def divided(code: Code, nest: Nest, space: Sequence[Atom], extents: Sequence[Int], follows: bool) -> Division | None:
    """`code` is where the kernel is called from.

    It `follows` a divided kernel of its size, whose arrays are in the helpers' caches, and so is divided however cheap.
    """
    cost, bounds = nest.cost(nest.vector_axis), [greatest(n) for n in space]
    cost = max(cost, LEAST_DIVIDED / math.prod(space)) if follows else cost
    if not nest.axes or 0 in extents or any(statement.target.lookups for statement in nest.statements):
        return None
    if None not in bounds and math.prod(bounds) * cost < LEAST_DIVIDED and not follows:  # type: ignore[arg-type]
        return None
    enough = max(ENOUGH_PARTS, math.prod(n for n in extents if type(n) is int) * cost / LARGEST_PART)
    axis = max(nest.axes, key=lambda axis: min(enough, _most_parts(nest, axis)))

    def extent_of(axes: Iterable[int]) -> Int:
        return functools.reduce(code.mul, [1, *(extents[own] for axis in axes for own in nest.merged[axis])])

    elements, smallest = extent_of(nest.axes), max(1, int(SMALLEST_PART / cost))
    more = code.quotient(elements, smallest * (LARGEST_PART // SMALLEST_PART))
    for target in (statement.target for statement in nest.statements if axis not in statement.target.axes):
        more = code.least(more, code.quotient(MOST_PARTIALS, code.add(extent_of(target.axes & {*nest.axes}), 1)))
    parts = code.add(code.least(code.quotient(elements, smallest), USUAL_PARTS), more)
    if type(parts) is int:
        parts = min(parts, _most_parts(nest, axis))
        return Division(axis, 1 << parts.bit_length() - 1) if parts > 1 else None
    return Division(axis, code.add(code.least(parts, code.quotient(extent_of([axis]), ELEMENTS_PER_PARTIAL)), 1))


def _most_parts(nest: Nest, axis: int) -> int:
    extents = [*map(guess, nest.extents)]
    most = extents[axis] // (nest.copies[axis] * (nest.width if axis == nest.vector_axis else 1))
    most //= 8 if axis == nest.axes[-1] else 1
    for statement in nest.statements:
        if axis not in statement.target.axes:
            reduced = math.prod(extents[other] for other in nest.axes if other not in statement.target.axes)
            most = min(most, reduced // ELEMENTS_PER_PARTIAL)
    return most
