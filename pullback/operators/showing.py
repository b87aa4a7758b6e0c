"""`source`: the derivative as Python that can be read, and run without this library."""

from collections.abc import Callable
from typing import Any

from ..errors import bad_input
from ..values.point import Wrt
from .marking import unmarked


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
    f, wrt = unmarked(f, wrt)
    from ..compiler.showing.drafting import Writer

    writer = Writer(f, kwargs, wrt, mode == "forward", form == "pullback", canonicalize, reductions)
    return Source(writer.text(args))
