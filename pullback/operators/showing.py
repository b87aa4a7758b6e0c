"""`source`: the derivative as Python that can be read, and run without this library."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import CompileError, bad_input
from ..values.point import Point, Wrt
from ..values.trees import map_leaves, tangent_from
from .marking import Differentiable
from .primitives import NUMERIC

ANY_SHAPES = "Holds for arguments of any shapes for which the function does."


class Source(str):
    """Text that shows itself as code, highlighted in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from pygments import formatters, highlight, lexers  # every notebook has it

        return highlight(str(self), lexers.PythonLexer(), formatters.HtmlFormatter(noclasses=True))  # type: ignore[no-any-return]


def source(
    f: Callable[..., Any],
    /,
    *args: Any,
    wrt: Wrt = None,
    mode: str = "reverse",
    form: str = "pullback",
    canonicalize: bool | None = None,
    reductions: bool = False,
    **kwargs: Any,
) -> Any:
    """The derivative of `f` for arguments like these, as a module that needs only NumPy. Side effects are left out.

    `form="pullback"` gives `f_with_pullback`, or with `mode="forward"` `f_with_differential`. `form="adjoint"` gives
    `a_f(a, b, a_z) -> (a_a, a_b, z)`, or `g_f(g_a, a, g_b, b) -> (g_z, z)`. `canonicalize=True` writes one operation
    a statement; `False` writes one nested expression for each variable. `reductions=True` undoes broadcasting
    wherever it could occur, not only where these arguments need it.
    """
    if mode not in ("reverse", "forward") or form not in ("pullback", "adjoint"):
        raise bad_input(
            f"mode={mode!r}, form={form!r} is not a choice.",
            'mode is "reverse" or "forward"; form is "pullback" or "adjoint".',
        )
    options = {"wrt": wrt, "mode": mode, "form": form, "canonicalize": canonicalize, "reductions": reductions}
    if not args:
        return lambda *args, **kwargs: source(f, *args, **options, **kwargs)  # type: ignore[arg-type]
    from ..compiler.frontend.context import Decisions
    from ..compiler.ir import CannotStage
    from ..compiler.listing import Form, Listing, named_arguments, shapes_comment
    from ..compiler.staged_call import Request, compile_error, stage

    wrt, f = (f.wrt if wrt is None else wrt, f.function) if isinstance(f, Differentiable) else (wrt, f)
    chosen = Form(mode == "forward", form == "pullback", canonicalize)

    def listed(args: tuple[Any, ...]) -> tuple[str, str]:
        point = Point(f, map_leaves(_separate, args, NUMERIC), kwargs, wrt)
        args, keywords = point.arguments_with(
            leaf if isinstance(leaf, np.ndarray) else np.array(leaf)[()] for leaf in point.leaves
        )  # type: ignore[assignment]
        request = Request(source, wrt, "push" if chosen.is_forward else "pull", fits_at_run_time=reductions)
        call = stage(request, (f, tuple(args), keywords, {}), Decisions())
        arguments = named_arguments(f, tuple(args), keywords)
        slots = [slot if isinstance(slot, str) else [*arguments][slot] for slot in point.slots]
        tangents = tangent_from(point.structure, point.selected, iter(point.leaves))
        try:
            return Listing(call, arguments, len(args), chosen).text(tangents, slots)
        except CannotStage as failure:
            raise compile_error(str(failure), None) from None

    preamble, function = listed(args)
    comment = shapes_comment(named_arguments(f, args, kwargs))
    if reductions and _is_same_for_other_shapes(function, listed, args):
        comment = ANY_SHAPES
    return Source(preamble + "".join(f"# {line}\n" for line in textwrap.wrap(comment, 110)) + function)


def _separate(leaf: Any) -> Any:
    """The text must not rely on two examples being one array."""
    return np.array(leaf) if isinstance(leaf, np.ndarray) else leaf


def _is_same_for_other_shapes(text: str, listed: Callable[[Any], tuple[str, str]], args: tuple[Any, ...]) -> bool:
    """A function that reads a shape, or indexes, has that shape written into its derivative."""
    larger = map_leaves(lambda leaf: np.tile(leaf, (2,) * max(np.ndim(leaf), 1)), args)
    try:
        return listed(larger)[1] == text
    except CompileError:
        return False
