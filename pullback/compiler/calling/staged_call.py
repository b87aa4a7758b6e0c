"""Staging one call of an operator: the program, the guard that says when it applies, and the form of its result."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...closures.arguments import Twins
from ...errors import CompileError, PullbackError, Site, message
from ...rules import table
from ...rules.op import current_trace
from ...values.point import Point, Wrt
from ...values.reachable import refers_to_itself
from ...values.trees import NUMERIC, leaves_of, structure_of, tangent_from
from .. import ir
from ..activity import active_in
from ..frontend.branches import Raised
from ..frontend.context import Context, Decisions, Restart
from ..frontend.evaluator import Evaluator
from ..frontend.heap import is_users
from ..frontend.outside import Outside
from ..frontend.outsiders import Outsider
from ..ir import Atom, CannotStage, Program
from ..linearization import StagedLinearization, require_numbers
from ..simplify import simplified

MAX_ATTEMPTS = 200
ROOTS = ("function", "args", "kwargs", "options")


@dataclass(frozen=True)
class Request:
    """An operator. With `suspends`, it returns a linear function: the "pull" or "push" of its Linearization."""

    compute: Callable[..., Any]
    wrt: Wrt
    suspends: str | None = None
    is_careful: bool = False
    fits_at_run_time: bool = False
    make_runner: Callable[[Program], Any] | None = None  # for the callbacks of solvers


@dataclass
class StagedCall:
    program: Program
    outside: Outside
    result: Any  # the operator's result, with staged leaves; if it suspends, the function's value
    generators: list[str]
    has_effects: bool
    inputs: list[str]  # for each input of the program, the guard's expression for it
    sources: list[Atom]  # the differentiated leaves
    later: Any = None  # if it suspends, what the linear function returns


def compile_error(reason: str, site: Site | None) -> CompileError:
    return CompileError(
        message(reason, 'Use engine="auto" or "closures", which take any code, or rewrite this line.', site)
    )


def stage(request: Request, roots: tuple[Any, ...], decisions: Decisions) -> StagedCall:
    """`roots` are the function, its arguments, its keywords and the operator's options."""
    first: CannotStage | None = None
    for _ in range(MAX_ATTEMPTS):
        context = Context(decisions)
        token = current_trace.set(context.trace)
        try:
            with context.watch:
                return _attempt(context, request, roots)
        except Restart:
            continue
        except CannotStage as failure:
            failure.site = failure.site or context.trace.builder.site
            if failure.region is None or decisions.retreats[failure.region] >= 2:
                follows = first is not None and "unroll" in str(failure)
                raise compile_error(
                    f"{first} {failure}" if follows else str(failure), (first or failure if follows else failure).site
                ) from None
            first = first or failure
            decisions.retreats[failure.region] += 1
        except Exception as error:
            lines = str(error).splitlines() or [""]
            cause = f"{type(error).__name__}: {lines[-2] if isinstance(error, PullbackError) else lines[0]}"
            reason = "The function raises here." if isinstance(error, Raised) else f"This cannot be compiled ({cause})."
            raise compile_error(reason, context.trace.builder.site) from error  # it may be the user's own
        finally:
            current_trace.reset(token)
    raise compile_error(
        f"{first} Too many of its loops and branches need special treatment.", first.site if first else None
    )


def _attempt(context: Context, request: Request, roots: tuple[Any, ...]) -> StagedCall:
    evaluator, trace = Evaluator(context, dict(zip(ROOTS, roots))), context.trace
    outside, builder = evaluator.outside, trace.builder
    outside.require(f"{outside.constant(table.revision)}[0] == {table.revision[0]}")
    real = Point(roots[0], roots[1], roots[2], request.wrt)
    outside.leafwise = True
    for slot, child in zip(real.slots, real.structure.children):
        if child.leaf_count and (isinstance(slot, int) or slot in roots[2]):
            mirrored = outside.load(f"args[{slot}]" if isinstance(slot, int) else f"kwargs[{slot!r}]")
            if isinstance(mirrored, Outsider):
                mirrored._refuse()
    outside.leafwise = False
    function, args, kwargs, options = map(outside.load, ROOTS)

    trace.fits_at_run_time, trace.make_runner = request.fits_at_run_time, request.make_runner

    def linearize(point: Point, is_inside: bool = False) -> StagedLinearization:
        """An operator `is_inside` the function if that calls it. The code after it would not see its copies change."""
        context.twins = twins = Twins(point, context.twins)

        def copied(original: Any, twin: Any) -> None:
            context.heap.born(twin)
            twins.add(original, twin)
            if origin := outside.origins.get(id(original)):
                outside.origins[id(twin)] = origin
                outside.copied.add(id(outside.values[origin]))
                if is_users(original) and refers_to_itself(outside.values[origin]):
                    outside.referred_back.add(id(original))

        linear = StagedLinearization(trace, point, request.is_careful, copied)
        context.twins = twins.outer
        twins.require_agreement()
        if is_inside and twins.are_changed():
            raise CannotStage("A function that is differentiated inside another changes a container that it is given.")
        return linear

    trace.linearize = functools.partial(linearize, is_inside=True)
    point = Point(function, args, kwargs, request.wrt)
    sources, linear, later = [*map(trace.atom, point.leaves)], None, None
    if request.suspends:
        result = (linear := linearize(point)).value
    else:
        result = request.compute(linearize, point, **options)
    leaves = [*leaves_of(structure_of(result, NUMERIC), result)]
    outputs = [*map(trace.atom, leaves)]
    builder.site = None
    _require_nothing_stale(context, outside, sources, outputs)
    evaluator.effects.finish()
    if linear is not None:
        leaves = linear.suspended(forward := request.suspends == "push")
        later = tangent_from(linear.structure, iter(leaves)) if forward else point.tangent(leaves)
        outputs += map(trace.atom, leaves)
        body = builder.scopes[0].body
        if any(instr.op is ir.EFFECT for instr in ir.walk(body[ir.resume_at(body) :])):
            raise CannotStage("A hook has side effects, which a compiled pullback cannot have.")
    require_numbers(trace, leaves)
    name = getattr(function, "__name__", "f")
    program = Program([*outside.inputs], builder.scopes[0].body, outputs, name if name.isidentifier() else "f")
    program = simplified(replace(program, deferred=len(leaves) if linear else 0))
    used = program.reads()
    used |= set(ir.vars_in(tuple(sources))) if linear else set()
    used |= {n for var in used for n in ir.vars_in(var.shape)}
    program.inputs = [var for var in program.inputs if var in used]
    effects = evaluator.effects
    return StagedCall(
        program,
        outside,
        result,
        effects.generators,
        effects.log is not None,
        [outside.inputs[var] for var in program.inputs],
        sources,
        later,
    )


def _require_nothing_stale(context: Context, outside: Outside, sources: list[Atom], outputs: list[Any]) -> None:
    """A number that an earlier call computed and kept has lost its derivative, unless it is differentiated anew."""
    kept = tuple(context.decisions.kept)
    stale = outside.outlived | {
        var
        for var, expression in outside.inputs.items()
        if var.dtype.kind in "fc" and outside.path_of(expression).startswith(kept)
    }
    stale -= {*ir.vars_in(tuple(sources))}
    if stale and active_in(context.trace.builder.scopes[0].body, stale, ir.vars_in(tuple(outputs))):
        raise CannotStage("The result depends on a number that an earlier call computed and kept.")
