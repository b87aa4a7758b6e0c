"""Choosing the engine for each call, and keeping the compiled versions of an operator on a function."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..closures.recording import Recording
from ..errors import CompileError, name_of
from ..locks import fork_safe_lock
from ..values.point import Point, Wrt
from ..values.tangents import agree
from .outcomes import MISS, Entry, Failed, NotYet

if TYPE_CHECKING:
    from .compiled import Compiler, Version

# Work is counted in recorded operations, never in time, so that a run repeats exactly.
WORK_BEFORE_COMPILING = 20_000
WORK_OF_A_CALL = 20
ELEMENTS_PER_OPERATION = 400
MAX_VERSIONS = 8

Roots = tuple[Any, tuple[Any, ...], dict[str, Any], dict[str, Any]]  # function, args, kwargs, options
_compiling = fork_safe_lock()


class Versions:
    def __init__(self, compute: Callable[..., Any], wrt: Wrt, engine: str, code: Any) -> None:
        self.compute, self.wrt, self.engine = compute, wrt, engine
        self.versions: list[Version] = []
        self.entries: tuple[Entry, ...] = ()
        self.work, self.work_needed = 0, WORK_BEFORE_COMPILING
        if "recompute" in getattr(code, "co_names", ()):
            self.work = self.work_needed  # even one call on closures might not fit in memory
        self.wants_care = False  # a NaN came out that the careful sweep removed
        self.refusal: CompileError | None = None
        self._compiler: Compiler | None = None

    @property
    def compiler(self) -> Compiler:
        from .compiled import Compiler

        self._compiler = self._compiler or Compiler(self.compute, self.wrt, self._take_care)
        return self._compiler

    def _keep(self, versions: list[Version]) -> None:
        self.versions = versions[:MAX_VERSIONS]
        self.entries = tuple(version.entry for version in self.versions)

    def on_closures(self, roots: Roots) -> Any:
        function, args, kwargs, options = roots
        recordings: list[Recording] = []

        def linearize(point: Point) -> Recording:
            recordings.append(recording := Recording(point))
            return recording

        result = self.compute(linearize, Point(function, args, kwargs, self.wrt), **options)
        self.work += WORK_OF_A_CALL + sum(
            r.sweeps * (r.work[0] + r.work[1] // ELEMENTS_PER_OPERATION) for r in recordings
        )
        if any(recording.was_careful for recording in recordings):
            self._take_care()
        return result

    def _take_care(self) -> None:
        if not self.wants_care:
            self.wants_care = True
            self._keep([])

    def after_failure(self, roots: Roots, entry: Entry, failure: Failed) -> Any:
        """If a value that was assumed has changed, another version may apply. If not, closures say what happens."""
        versions = self.versions
        at = next((i for i, version in enumerate(versions) if version.entry is entry), None)
        if at is not None and versions[at].needs_room(failure) and self.compiler.make_room():
            self._keep(versions[:at] + versions[at + 1 :])
            return self._compiled_anew(roots)
        if at is None or not versions[at].met_change(failure):
            return self.on_closures(roots)
        for version in versions[at + 1 :]:
            try:
                if (result := version.entry(*roots)) is not MISS:
                    return result
            except Failed as another:
                if not version.met_change(another):
                    return self.on_closures(roots)
        return self.after_miss(roots)

    def after_miss(self, roots: Roots) -> Any:
        if self.engine == "closures" or (self.engine == "auto" and self.work < self.work_needed):
            return self.on_closures(roots)
        self.work_needed = 2 * max(self.work, self.work_needed)  # so that compiling never dominates
        return self._compiled_anew(roots)

    def _compiled_anew(self, roots: Roots) -> Any:
        try:
            with _compiling:
                version = self.compiler.version(
                    roots, self.engine, self.wants_care, self.work if self.engine == "auto" else math.inf
                )
        except NotYet as wait:
            self.work_needed = self.work + wait.args[0]
            return self.on_closures(roots)
        except CompileError as error:
            return self._refused(roots, error)
        return self._first_run(roots, version)

    def rehearsed(self, roots: Roots) -> Version:
        """A version for such a call, tried on it unless that would show."""
        with _compiling:
            version = self.compiler.version(roots, self.engine, self.wants_care)
        try:
            if version.is_pure:
                version.entry(*roots)
        except Failed as failure:
            if not (version.met_nan(failure) or version.needs_room(failure)):
                raise version.cannot_run(failure) from None
        return version

    def _refused(self, roots: Roots, error: CompileError, result: Any = MISS) -> Any:
        self.refusal = CompileError(str(error))  # its traceback would keep the arguments alive
        self.work_needed *= 4
        if result is MISS and (self.engine == "auto" or error.__cause__ is not None):
            result = self.on_closures(roots)  # raises the exception, if it is the user's own
        if self.compiler.decisions.fix_extents():  # the next call may compile, as the first ones did
            return self.on_closures(roots) if result is MISS else result
        if self.engine != "auto":
            raise error
        return result

    def _first_run(self, roots: Roots, version: Version) -> Any:
        try:
            result = version.entry(*roots)
        except Failed as failure:
            failed = failure.with_traceback(None)
        else:
            if result is MISS:
                return self._refused(roots, CompileError("What the function reads changes each time that it is read."))
            if self.engine == "auto" and version.is_pure and not agree(result, expected := self.on_closures(roots)):
                cause = f"Compiled code for {name_of(roots[0])} disagrees with the closures engine, which stays in use."
                warnings.warn(f"{cause} This is a bug in pullback: please report it.", RuntimeWarning, stacklevel=4)
                self.refusal, self.engine = CompileError(cause), "closures"
                return expected
            self._keep([version, *self.versions])
            return result
        if version.needs_room(failed) and self.compiler.make_room():
            return self._compiled_anew(roots)
        if version.met_nan(failed):
            self._keep([version, *self.versions])
            return self.on_closures(roots)
        return self._refused(roots, version.cannot_run(failed), self.on_closures(roots))
