"""Python's builtins, where staged values need more than the real ones would do."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import operator
import warnings
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np

from ...errors import name_of
from ...rules import scalars
from ...rules.op import operand
from ..ir import CannotStage
from ..staged import Staged, StagedArray, StagedScalar, class_of
from .branches import branch
from .effects import Deferred
from .functions import Function, Generator
from .heap import MISSING, Place, Variables
from .objects import Objects
from .outsiders import Outsider, Records, Sink
from .sequences import StagedList, Turns, turns_of


def _giving(value: Any) -> Callable[[], Any]:
    return lambda: value


class Builtins:
    def __init__(self, objects: Objects) -> None:
        self.objects, self.context, self.trace, self.heap = objects, objects.context, objects.trace, objects.heap
        self.effects = objects.effects
        self.quiet = 0  # open `warnings.catch_warnings` blocks
        self.table: dict[Any, Callable[..., Any]] = {
            len: self._len,
            range: self._range,
            zip: self._zip,
            enumerate: self._enumerate,
            reversed: self._reversed,
            itertools.product: self._product,
            sum: self._sum,
            min: functools.partial(self._extreme, min, "lt"),
            max: functools.partial(self._extreme, max, "gt"),
            all: functools.partial(self._quantifier, True),
            any: functools.partial(self._quantifier, False),
            bool: lambda value=False: scalars.to_bool(objects.truth(value)),
            list: self._list,
            type: lambda value: self._ask_class(value, lambda kind: kind),
            isinstance: self._isinstance,
            getattr: self._getattr,
            hasattr: lambda owner, name: self._getattr(owner, name, MISSING) is not MISSING,
            setattr: lambda owner, name, value: objects.set_attribute(owner, name, value),
            object.__setattr__: lambda owner, name, value: objects.write(owner, name, value, True),
            abs: lambda value: objects.call(method) if (method := objects.special(value, "__abs__")) else abs(value),
            bisect.bisect_left: lambda items, x: self._bisect(items, x, "left"),
            bisect.bisect_right: lambda items, x: self._bisect(items, x, "right"),
            operator.getitem: objects.item,
            operator.attrgetter: self._attrgetter,
            vars: lambda owner: objects.attribute(owner, "__dict__"),
            print: functools.partial(self.effects.show, "print", print),
            warnings.warn: self._warn,
        }
        for name in "add sub mul truediv floordiv mod pow matmul lt le gt ge eq ne".split():
            self.table[getattr(operator, name)] = functools.partial(objects.binary, name)
        self.table[operator.neg] = operator.neg

    def _warn(self, *args: Any, **kwargs: Any) -> None:
        if self.quiet:
            raise CannotStage("A warning is given inside warnings.catch_warnings.")
        self.effects.emit("warn", warnings.warn, *args, **kwargs)

    def _len(self, value: Any) -> Any:
        if method := self.objects.special(value, "__len__"):
            return self.objects.call(method)
        if type(value) is Records:
            return value.shape[0]
        if type(value) is Sink:
            raise CannotStage("A list outside is both appended to and read.")
        if type(value) is StagedArray and value.ndim:
            return value.shape[0]
        return value.length if type(value) is StagedList else value.count if type(value) is Turns else len(value)

    def _range(self, *limits: Any) -> Any:
        if not any(isinstance(limit, Staged) for limit in limits):
            return range(*limits)
        if any(
            np.result_type(limit.dtype if isinstance(limit, Staged) else limit).kind not in "iu" for limit in limits
        ):
            raise TypeError("a range needs integers")
        start, stop, step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
        return Turns(scalars.to_int(start), scalars.to_int(stop), operator.index(step))

    def _zip(self, *iterables: Any, strict: bool = False) -> Any:
        parts = [turns_of(self.context, iterable) for iterable in iterables]
        if not parts or None in parts:
            return self.heap.born(zip(*map(self.objects.iterate, iterables), strict=strict))
        turns = [part.taken() for part in parts if part is not None]
        count = turns[0].count
        for other in turns[1:]:
            if strict:
                self.trace.builder.check(self.trace.atom(count == other.count), "zip's arguments differ in length")
            count = scalars.to_int(np.minimum(count, other.count))
        return Turns(0, count, 1, lambda i: tuple(part.nth(i) for part in turns)).once()

    def _enumerate(self, iterable: Any, start: Any = 0) -> Any:
        if type(iterable) is Generator:
            count = Place(self.heap.born(Variables(count=start)), "count")

            def number(receive: Callable[[Any], None], item: Any) -> None:
                self.heap.write(count, (position := count.get()) + 1)
                receive((position, item))

            return self.heap.born(Generator(lambda receive: iterable.feed(functools.partial(number, receive))))
        turns = turns_of(self.context, iterable)
        if turns is None:
            return self.heap.born(enumerate(self.objects.iterate(iterable), start))
        numbered = Turns(start, start + turns.taken().count, 1, lambda i: (i, turns.nth(i - start))).once()
        numbered.is_checkpointed = turns.is_checkpointed
        return numbered

    def _product(self, *iterables: Any, repeat: int = 1) -> Any:
        parts = [
            turns_of(self.context, iterable) if type(iterable) in (range, Turns) else None for iterable in iterables
        ]
        if not parts or None in parts:
            return self.heap.born(itertools.product(*map(self.objects.iterate, iterables), repeat=repeat))
        turns = [part.taken() for part in parts if part is not None] * repeat

        def item(i: Any) -> tuple[Any, ...]:
            items: list[Any] = []
            for part in turns[:0:-1]:
                i, items = i // part.count, [part.nth(i % part.count), *items]
            return turns[0].nth(i), *items

        return Turns(0, math.prod(part.count for part in turns), 1, item).once()

    def _reversed(self, iterable: Any) -> Any:
        turns = turns_of(self.context, iterable)
        if turns is None:
            return self.heap.born(reversed(iterable))
        last = turns.start + turns.step * (turns.taken().count - 1)
        return Turns(last, turns.start - turns.step, -turns.step, turns.item).once()

    def _list(self, iterable: Any = ()) -> Any:
        return iterable[:] if type(iterable) is StagedList else self.heap.born([*self.objects.iterate(iterable)])

    @staticmethod
    def _as_array(iterable: Any) -> Any:
        is_rows = type(iterable) is StagedArray or (type(iterable) is StagedList and iterable.packing is None)
        return operand(iterable) if is_rows else None

    def _sum(self, terms: Iterable[Any], /, start: Any = 0) -> Any:
        array = self._as_array(terms)
        if array is not None and (array.dtype.kind in "bfc" or array.dtype == int):  # np.sum would widen other integers
            if array.dtype == int and type(terms) is StagedList:
                fits = np.all(np.abs(np.sum(array.astype(float), axis=0)) < 2.0**62)
                self.trace.builder.check(self.trace.atom(fits), "a sum of Python integers overflows")
            return start + np.sum(array, axis=0)
        return functools.reduce(functools.partial(self.objects.binary, "add"), self.objects.iterate(terms), start)

    def _extreme(self, builtin: Any, beats: str, *args: Any, key: Any = None, **default: Any) -> Any:
        objects = self.objects
        array = self._as_array(args[0]) if len(args) == 1 and key is None else None
        if array is not None and array.ndim == 1 and not (type(array.shape[0]) is int and array.shape[0] <= 16):
            self.trace.builder.check(self.trace.atom(np.all(array == array)), "a builtin compares with NaN")
            return array[np.argmin(array) if builtin is min else np.argmax(array)]  # the first of a tie takes all
        items = [*(objects.iterate(args[0]) if len(args) == 1 else args)]
        if not items:
            return builtin(items, **default)
        best, *others = ((item if key is None else objects.call(key, [item]), item) for item in items)
        for other in others:
            wins = objects.truth(objects.binary(beats, other[0], best[0]))
            best = branch(self.context, (builtin, self.trace.builder.site), wins, *map(_giving, (other, best)))
        return best[1]

    def _quantifier(self, is_all: bool, iterable: Any) -> Any:
        """Every item is evaluated, unless that shows. Then the place where Python would stop is assumed."""
        if (array := self._as_array(iterable)) is not None and array.ndim == 1:
            return scalars.to_bool(np.all(array) if is_all else np.any(array))
        heap, key, answer = self.heap, (all if is_all else any, self.trace.builder.site), cast(Any, is_all)
        began, first, counts = heap.call_began, len(heap.changed), (self.effects.count, self.trace.arrays.writes)
        for item in self.objects.iterate(iterable):
            answer = answer & self.objects.truth(item) if is_all else answer | self.objects.truth(item)
            answer = bool(answer) if self.context.decisions.retreats[key] else answer
            if not isinstance(answer, Staged) and answer != is_all:
                break
        has_changed = any(birth < began for birth in heap.changed[first:])
        if isinstance(answer, Staged) and (has_changed or counts != (self.effects.count, self.trace.arrays.writes)):
            raise CannotStage("An item of any or all has side effects, and data decides whether it is reached.", key)
        return scalars.to_bool(answer)

    def _class_of(self, value: Any) -> Any:
        if type(value) is StagedList and (origin := self.objects.outside.origins.get(id(value))):
            return type(self.objects.outside.values[origin])
        if isinstance(value, Outsider):
            return type(value._real)
        stand_ins = {StagedList: list, Turns: range, Deferred: str, Function: type(name_of)}
        return stand_ins.get(type(value), value.__class__)

    def _isinstance(self, value: Any, kinds: Any) -> bool:
        return bool(self._ask_class(value, lambda kind: issubclass(kind, kinds)))

    def _ask_class(self, value: Any, question: Callable[[type], Any]) -> Any:
        if type(value) is not StagedScalar:
            return question(self._class_of(value))
        types, region = self.trace.mixed.of(value._read())
        answer, *others = {question(class_of(kind)) for kind in types}
        if others:
            raise CannotStage("The type of a number is asked for, and depends on the path that is taken.", region)
        return answer

    def _getattr(self, owner: Any, name: Any, *default: Any) -> Any:
        try:
            return self.objects.attribute(owner, name.now() if type(name) is Deferred else name)
        except AttributeError:
            if not default:
                raise
            return default[0]

    def _attrgetter(self, *paths: str) -> Callable[[Any], Any]:
        def get(owner: Any) -> Any:
            found = tuple(functools.reduce(self.objects.attribute, path.split("."), owner) for path in paths)
            return found if len(found) > 1 else found[0]

        return get

    def _bisect(self, items: Any, x: Any, side: Any) -> Any:
        position = scalars.to_int(np.searchsorted(self.trace.hold(operand(items)), x, side))
        if isinstance(position, Staged):
            self.trace.builder.check(self.trace.atom(x == x), "bisect compares with NaN")
        return position
