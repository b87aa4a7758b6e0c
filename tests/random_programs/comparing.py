"""Running a program in plain Python and on each engine, and comparing all that comes of it."""

import contextlib
import itertools
import linecache
import sys
import warnings
from collections import Counter
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import pullback as pb
from pullback.compiler.calling.suspended import Resumption
from pullback.operators.compiled import has_llvm
from pullback.operators.versions import Versions

MOST_LINES = 500_000  # that one plain call may run
COMPILED_ENGINES = ("source", "native") if has_llvm() else ("source",)
HANDLED = (ValueError, ZeroDivisionError, IndexError)  # the compiler refuses a `try` whose body always raises
WRT = (0, 1, 2, 3)
SMALL_SIZES = {
    "compiler.saving.SMALLEST_STATE": 4,
    "native.dividing.LEAST_DIVIDED": 1,
    "native.dividing.SMALLEST_PART": 4,
    "native.dividing.ELEMENTS_PER_PARTIAL": 2,
    "native.expanding.SMALLEST_PADDED": 4,
    "native.bindings.LARGEST_IN_C_ORDER": 16,
    "native.launching.LARGEST_INLINE": 16,
}
PRELUDE = """\
import math
import numpy as np
import pullback as pb
LOG = []
LENGTHS, LAYOUT = [(5, 4)] * 2, "plain"
def squash(a):
    return a / (1 + a * a)
def weighted(a):
    flat = np.ravel(a)
    return np.sum(np.sin(flat + np.arange(flat.size)))
"""
_file_numbers = itertools.count()


class Disagreement(AssertionError):
    """The first line says what differs, and stays the same while the program is shrunk."""


class Outcome(NamedTuple):
    error: Exception | None
    value: Any
    slopes: Any
    effects: Any


@contextlib.contextmanager
def loaded(text):
    file, source = f"<random program {next(_file_numbers)}>", PRELUDE + text
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), module := {"__name__": "random_program"})
    try:
        yield module
    finally:
        del linecache.cache[file]


def directions(seed, n, m):
    rng = np.random.default_rng(seed)
    return [*(rng.uniform(-1, 1, shape) for shape in (n, m, (n, m))), rng.uniform(-1, 1)]


def arguments(module, call, step=0.0):
    """Fresh arguments for a call, moved by `step` along the directions of forward mode."""
    (n, m), layout, rng = module["LENGTHS"][call], module["LAYOUT"], np.random.default_rng(call)
    x, y, w, s = (a + step * t for a, t in zip(directions(100 + call, n, m), directions(0, n, m)))
    if layout == "reversed":
        x, w = x[::-1].copy()[::-1], w[:, ::-1].copy()[:, ::-1]
    elif layout == "strided":
        x, w = np.repeat(x, 2)[::2], np.repeat(w, 2, axis=0)[::2]
    elif layout == "fortran":
        w = np.asfortranarray(w)
    elif layout == "aliased" and call:
        x, y = (x, x) if n == m else (w[:, 0], y)
    return x, y, w, s, (1, 2, 0, 2, 1)[call], rng.normal(size=n), rng.integers(-n, n, n), rng.integers(-n, n, m)


def plain(f, args):
    return f(*args), ()


def reverse(f, args):
    return pb.value_with_gradient(f, *args, wrt=WRT)


def forward(f, args):
    value, differential = pb.value_with_differential(f, *args, wrt=WRT)
    return value, [differential(*directions(0, *args[2].shape))]


def pulled_later(f, args):
    value, pullback = pb.value_with_pullback(f, *args, wrt=WRT)
    return value, [*pullback(1.0), *pullback(-0.5)]


def second_order(f, args):
    return None, [pb.hessian_vector_product(f, args[0], directions(0, *args[2].shape)[0], *args[1:])]


def outcome(operator, f, module, call, step=0.0):
    args, error, value, slopes = arguments(module, call, step), None, None, ()
    module["LOG"].clear()
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            value, slopes = operator(f, args)
    except Exception as raised:
        error = raised
    return Outcome(error, value, slopes, [*args[:3], *map(float, module["LOG"])])


def flat(parts):
    return np.concatenate([np.zeros(0), *(np.ravel(part) for part in parts if part is not None)])


def distance(a, b):
    """Relative to the largest entry, or to 1."""
    a, b = flat(a), flat(b)
    if a.shape != b.shape:
        return np.inf
    differs = (a != b) & ((a == a) | (b == b))
    gaps = np.nan_to_num(np.abs(a[differs] - b[differs]), nan=np.inf)
    return gaps.max(initial=0) / np.max(np.abs(b), where=np.isfinite(b), initial=1)


class RoundedOtherwise:
    """NumPy with its elementary functions off by two ulp, as another library's may be."""

    def __init__(self, error):
        for name in ("exp", "log", "log1p", "sin", "cos", "tanh", "hypot", "logaddexp"):
            setattr(self, name, lambda *args, name=name: getattr(np, name)(*args) * (1 + error))

    def __getattr__(self, name):
        return getattr(np, name)


class Comparison:
    def __init__(self, text, module):
        self.text, self.module, self.is_single = text, module, "float32" in text
        self.tolerance, self.nudge = (1e-3, 1e-6) if self.is_single else (1e-9, 1e-13)
        self.tally = Counter()

    def run(self, operator, engine, call, step=0.0):
        f = self.module["f"]
        return outcome(operator, pb.differentiable(f, engine=engine) if engine else f, self.module, call, step)

    def fit_in_memory(self):
        """Three nested loops over a long array would fill a tape of many gigabytes, so they get shorter arrays."""
        lines = itertools.count()

        def count_lines(frame, event, argument):
            if frame.f_globals is self.module:
                next(lines)
                return count_lines

        earlier = sys.gettrace()
        sys.settrace(count_lines)
        try:
            self.run(plain, None, 0)
        finally:
            sys.settrace(earlier)
        if next(lines) > MOST_LINES:
            self.module["LENGTHS"] = [(3 + n // 4, m) for n, m in self.module["LENGTHS"]]
            self.tally["programs run on shorter arrays, for memory"] += 1

    def is_chaotic(self, operator, call):
        """Whether rounding alone changes the results, so that they cannot be compared."""
        here, *nearby = (self.run(operator, "closures", call, step * self.nudge) for step in (0, 1, -1))
        with mock.patch.dict(self.module, np=RoundedOtherwise(2e-7 if self.is_single else 4e-16)):
            nearby.append(self.run(operator, "closures", call))
        parts = lambda found: ([found.value], found.slopes, found.effects)
        return any(distance(*pair) > self.tolerance / 10 for near in nearby for pair in zip(parts(near), parts(here)))

    def require_close(self, what, found, expected, call, operator=reverse):
        if distance(found, expected) <= self.tolerance:
            return
        if not self.is_chaotic(operator, call):
            raise Disagreement(f"{what}\nin call {call}: {flat(found)} != {flat(expected)}")
        self.tally["comparisons left out as chaotic"] += 1

    def require_same(self, name, found, expected, call, operator):
        if not (isinstance(found.error, type(expected.error)) or isinstance(expected.error, type(found.error))):
            what = f"{name}: {type(found.error).__name__} for {type(expected.error).__name__}"
            raise Disagreement(f"{what}\nin call {call}: {found.error} / {expected.error}") from found.error
        self.require_close(f"{name}: side effects", found.effects, expected.effects, call, operator)
        if found.error is None and found.value is not None:
            self.require_close(f"{name}: value", [found.value], [expected.value], call, operator)
        if len(expected.slopes):
            self.require_close(f"{name}: derivative", found.slopes, expected.slopes, call, operator)

    def rounds_a_step_away(self):
        """Whether a number that reaches the result is too large to show a step of 1e-6."""
        with mock.patch.dict(self.module, weighted=(weighted := mock.Mock(wraps=self.module["weighted"]))):
            self.run(plain, None, 0)
        return any(np.any(np.abs(call.args[0]) > 1e10) for call in weighted.call_args_list)

    def check_closures(self):
        """Against plain Python, itself in forward mode, and finite differences. False if there is no derivative."""
        expected, pulled, pushed = (
            self.run(plain, None, 0),
            *(self.run(way, "closures", 0) for way in (reverse, forward)),
        )
        if isinstance(pulled.error or pushed.error, pb.NotDifferentiableError) and self.is_chaotic(plain, 0):
            return False  # the slopes overflow, and an error is the right answer
        self.require_same("closures reverse", pulled, expected, 0, reverse)
        self.require_same("closures forward", pushed, expected, 0, reverse)
        if expected.error or not np.isfinite(expected.value):
            return True
        slope = flat(pulled.slopes) @ flat(directions(0, *self.module["LENGTHS"][0]))
        self.require_close("closures: the two modes", pushed.slopes, [slope], 0)
        ends = [[self.run(plain, None, 0, sign * step) for sign in (1, -1)] for step in (1e-5, 1e-6)]
        if not self.is_single and not any(end.error for pair in ends for end in pair):
            coarse, fine = ((a.value - b.value) / (2 * step) for (a, b), step in zip(ends, (1e-5, 1e-6)))
            is_smooth = distance([coarse], [fine]) < 1e-6
            if is_smooth and distance([slope], [fine]) > 1e-4 and not self.is_chaotic(reverse, 0):
                if self.rounds_a_step_away():
                    self.tally["finite differences left out, as the numbers are too large"] += 1
                    return True
                raise Disagreement(f"closures: finite differences\n{slope} != {fine}")
        return True

    def check_compiled(self, operator, engines, calls):
        for call in calls:
            expected = self.run(operator, "closures", call)
            if isinstance(expected.error, pb.NotDifferentiableError) and self.is_chaotic(plain, call):
                self.tally["too chaotic to differentiate"] += 1  # the slopes overflow, to NaN or to infinity
                continue
            for engine in engines:
                with counting_fallbacks() as fallbacks:
                    found = self.run(operator, engine, call)
                if isinstance(found.error, pb.CompileError):
                    reason = str(found.error).splitlines()[-2:][0]
                    is_handled = "try:" in self.text and isinstance(found.error.__cause__, HANDLED)
                    would_raise = "rule 'same_kind'" in reason or "raises here" in reason  # if that line were reached
                    if found.error.__cause__ is not None and not (is_handled or would_raise):
                        raise Disagreement(
                            f"{engine} {operator.__name__}: the compiler broke: {reason}"
                        ) from found.error
                    self.tally[f"refused: {reason}"] += 1
                    continue
                self.require_same(f"{engine} {operator.__name__}", found, expected, call, operator)
                self.tally["raised" if found.error else "fell back" if fallbacks else "compiled"] += 1


@contextlib.contextmanager
def counting_fallbacks():
    """Compiled code that gives up is rerun on closures, which would agree with anything."""
    calls = []

    def counted(method):
        return lambda *args: calls.append(method) or method(*args)

    with (
        mock.patch.object(Versions, "on_closures", counted(Versions.on_closures)),
        mock.patch.object(Resumption, "recorded", counted(Resumption.recorded)),
    ):
        yield calls


@contextlib.contextmanager
def as_if_large(applies):
    """The programs' arrays are too small to reach what the compiler does for large ones, unless its sizes shrink."""
    with contextlib.ExitStack() as stack:
        for name, size in SMALL_SIZES.items() if applies and has_llvm() else ():
            stack.enter_context(mock.patch(f"pullback.{name}", size))
        yield


def check(text, operators=(reverse, forward), engines=COMPILED_ENGINES, is_quick=False):
    """Raises a Disagreement, or counts how each call on a compiled engine ended."""
    with loaded(text) as module, as_if_large(module["LENGTHS"][0][1] % 3 == 0):
        comparison = Comparison(text, module)
        comparison.fit_in_memory()
        if not comparison.check_closures():
            return Counter(["too chaotic to differentiate"])
        for operator in operators:
            calls = range(len(module["LENGTHS"]) if operator is reverse else 2)
            comparison.check_compiled(operator, engines, [1] if is_quick else calls)
        return comparison.tally
