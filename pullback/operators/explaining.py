"""`explain`: which engine runs a gradient, and what stands in the way of a faster one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..errors import CompileError, name_of
from ..values.point import Wrt
from .engines import Derived
from .reverse import compute_pullback, compute_value_with_gradient


@dataclass(frozen=True, repr=False)
class Explanation:
    """`engine` is the one that runs such calls once they are warm; `notes` say why, and what would be faster."""

    function: str
    engine: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        notes = ("\n  " + note.replace("\n", "\n    ") for note in self.notes)
        return f'{self.function} runs on the "{self.engine}" engine.{"".join(notes)}'

    def __contains__(self, text: str) -> bool:
        return text in repr(self)


def explain(f: Callable[..., Any], /, *args: Any, wrt: Wrt = None, **kwargs: Any) -> Any:
    """Say which engine differentiates `f` at such arguments, and which line stands in the way of a faster one.

    `f` may also be what an operator returned, such as `pb.hessian(g)`. Its side effects do not happen.
    """
    from .compiled import INSTALL_FAST, has_llvm

    if not args:
        return lambda *args, **kwargs: explain(f, *args, wrt=wrt, **kwargs)
    computes = [compute_value_with_gradient, compute_pullback]
    candidates = [f] if type(f) is Derived else [Derived(compute, f, wrt, {}) for compute in computes]
    name, asked = name_of(candidates[0].function), candidates[0].engine
    if asked == "closures":
        return Explanation(name, asked, ("It was asked for by name.",))
    notes = [] if has_llvm() else [f"Machine code would be faster. {INSTALL_FAST}"]
    for derived in candidates:
        versions = derived._versions
        try:
            if versions.engine == "closures" and versions.refusal is not None:
                raise versions.refusal
            version = versions.rehearsed((derived._target, args, kwargs, derived.options))
        except CompileError as error:
            refusal = error
            continue
        if asked == "auto" and not versions.versions:
            notes.append('Its first calls use "closures", until they have done enough work to repay compiling.')
        if asked == "source":
            notes.append("It was asked for by name.")
        return Explanation(name, version.engine, (*notes, *version.notes))
    return Explanation(name, "closures", (*notes, f"It cannot be compiled:\n{refusal}"))
