"""Choosing the text of `pb.source`: the plainest that is right at the example, for as many arguments as it can be."""

import copy
import itertools
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...errors import CompileError
from ...values.point import Point, Wrt
from ...values.trees import NUMERIC, leaves_of, map_leaves, structure_of, tangent_from
from ..calling.staged_call import Request, compile_error
from ..calls import RandomGenerator
from ..frontend.context import Decisions
from ..ir import CannotStage
from .exposition import exposed
from .listing import Form, Listing, described, named_arguments


@dataclass(frozen=True)
class _Draft:
    preamble: str
    function: str
    holds_for: str  # the arguments, in words
    fixed: str  # those of them whose values are written into the text
    run: Callable[[tuple[Any, ...]], tuple[list[Any], list[Any]]]  # the leaves of the value and of a derivative

    def has_needless_nan(self, args: tuple[Any, ...]) -> bool:
        try:
            value, derivative = self.run(args)
        except Exception:  # the text is still worth reading where the function fails
            return False
        return all(np.all(np.isfinite(x)) for x in value) and any(np.any(np.isnan(x)) for x in derivative)


@dataclass(frozen=True)
class Writer:
    f: Callable[..., Any]
    kwargs: dict[str, Any]
    wrt: Wrt
    is_forward: bool
    is_nested: bool
    canonicalize: bool | None
    reductions: bool
    is_careful: bool = False
    reads_integers: bool = False  # an integer argument stays a variable, as in `range(steps)`

    def text(self, args: tuple[Any, ...]) -> str:
        writer, draft = self.best(args)
        comment = f"Holds for {draft.holds_for}."
        if self.reductions and (general := writer.for_any_shapes(args, draft)):
            draft, comment = general, "Holds for arrays of any shapes that broadcast, and for scalars"
            comment += f", with {general.fixed}." if general.fixed else "."
        elif self.reductions and writer.is_same(
            map_leaves(lambda x: np.tile(x, (2,) * x.ndim) if np.ndim(x) else x, args), draft
        ):
            comment = f"Holds for arguments with as many axes as these, of any lengths: {draft.holds_for}."
        if writer.is_careful:
            comment += " NaNs mark the entries that the seed reaches; the others are dropped, whatever their slope."
        lines = textwrap.wrap(comment, 110, break_long_words=False, break_on_hyphens=False)
        return draft.preamble + "".join(f"# {line}\n" for line in lines) + draft.function

    def draft(self, args: tuple[Any, ...]) -> _Draft:
        point = Point(self.f, map_leaves(_separate, args, NUMERIC), self.kwargs, self.wrt)
        given, keywords = point.arguments_with(
            x if isinstance(x, np.ndarray) else np.array(x)[()] for x in point.leaves
        )
        arguments = named_arguments(self.f, tuple(given), keywords)
        paths = [*(f"args[{i}]" for i in range(len(args))), *(f"kwargs[{name!r}]" for name in keywords)]
        variable = {
            path: name for path, name in zip(paths, arguments) if self.reads_integers and type(arguments[name]) is int
        }
        request = Request(exposed, self.wrt, "push" if self.is_forward else "pull", self.is_careful, self.reductions)
        roots: tuple[Any, ...] = (self.f, tuple(given), keywords, {})
        call = exposed(
            request, roots, Decisions(dynamic=set(variable), always_unrolled=1), self.is_nested, [*arguments]
        )
        slots = [slot if isinstance(slot, str) else [*arguments][slot] for slot in point.slots]
        tangents = tangent_from(point.structure, iter(point.leaves))
        listing = Listing(call, arguments, len(args), Form(self.is_forward, self.is_nested, self.canonicalize))
        try:
            preamble, function = listing.text(tangents, slots)
        except CannotStage as failure:
            raise compile_error(str(failure), None) from None

        def run(args: tuple[Any, ...]) -> tuple[list[Any], list[Any]]:
            if not self.is_nested:
                return replace(self, is_nested=True).draft(tuple(given)).run(args)
            at = Point(self.f, args, self.kwargs, self.wrt)
            space: dict[str, Any] = {}
            exec(preamble + function, space)
            with np.errstate(all="ignore"):
                derived = space[function.removeprefix("def ").partition("(")[0]]
                positional, named = at.arguments_with(np.array(x)[()] for x in at.leaves)
                value, linear = derived(*map(_isolated, (*positional, *named.values())))
                seeds = tangent_from(at.structure, iter(at.leaves)) if self.is_forward else [value]
                derivative = linear(*(map_leaves(np.ones_like, seed) for seed in seeds if seed is not None))
            return _leaves(value), _leaves(derivative)

        shown = {name: int if name in variable.values() else value for name, value in arguments.items()}
        fixed = {name: value for name, value in shown.items() if value is not int and not _leaves(value)}
        return _Draft(preamble, function, described(shown), described(fixed), run)

    def best(self, args: tuple[Any, ...]) -> tuple["Writer", _Draft]:
        writer, draft = self, self.draft(args)
        if any(type(value) is int for value in (*args, *self.kwargs.values())):
            other = replace(self, reads_integers=True)
            if (freer := other._attempt(args)) and freer.function.count("assert ") <= draft.function.count("assert "):
                writer, draft = other, freer
        if not self.is_forward and draft.has_needless_nan(args):
            other = replace(writer, is_careful=True, reductions=False)
            if (careful := other._attempt(args)) and not careful.has_needless_nan(args):
                writer, draft = other, careful
        return writer, draft

    def _attempt(self, args: tuple[Any, ...]) -> _Draft | None:
        try:
            return self.draft(args)
        except CompileError:
            return None

    def is_same(self, args: tuple[Any, ...], draft: _Draft) -> bool:
        """A function that reads a shape, or indexes, has that shape written into its derivative."""
        other = self._attempt(args) if self.reductions else None
        return other is not None and (other.preamble, other.function) == (draft.preamble, draft.function)

    def for_any_shapes(self, args: tuple[Any, ...], draft: _Draft) -> _Draft | None:
        """The text for matrices, if it is also that for operands that all broadcast, and it is right at `args`."""
        axes = itertools.cycle(range(6))
        crossed = map_leaves(lambda x: np.resize(x, np.roll([2, 1, 1, 1, 1, 1], next(axes))), args)
        general = self._attempt(map_leaves(lambda x: np.resize(x, (3, 5)), args))
        if general is None or not self.is_same(crossed, general):
            return None
        try:
            found, expected = (sum(text.run(args), []) for text in (general, draft))
        except Exception:
            return None
        agree = all(np.shape(a) == np.shape(b) and np.allclose(a, b, equal_nan=True) for a, b in zip(found, expected))
        return general if agree else None


def _leaves(value: Any) -> list[Any]:
    return [*leaves_of(structure_of(value), value)]


def _separate(leaf: Any) -> Any:
    """The text must not rely on two examples being one array."""
    return np.array(leaf) if isinstance(leaf, np.ndarray) else leaf


def _isolated(value: Any) -> Any:
    """Trying the text must not use up the caller's random numbers."""
    return copy.deepcopy(value) if isinstance(value, RandomGenerator) else value
