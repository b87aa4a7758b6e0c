"""Operations, and the two small interfaces through which an engine sees them."""

from __future__ import annotations

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from ..errors import NotDifferentiableError, bad_input, message

Array: TypeAlias = Any  # a number, an ndarray, or a tracer that stands for one
Shape: TypeAlias = tuple[Any, ...]  # an extent is an int, or in compiled code a run-time integer
Rule: TypeAlias = Callable[..., Any]
Form: TypeAlias = Literal["elementwise", "linear", "bilinear", "general", "discrete", "closure"]
# What an engine must know of a few operations. A name will not do: a user's primitive may have any.
Role: TypeAlias = Literal[
    "draw",  # takes numbers from a random generator
    "stop",  # `without_derivative`, which has no derivative and yet is no step function
    "slope",  # computes a first derivative out of the compiler's sight
    "given_slope",  # a value whose Jacobians are among its operands
    "plumbing",  # only moves values about
]

PYTHON_NUMBERS = frozenset({bool, int, float, complex})
NUMBERS = PYTHON_NUMBERS | {np.dtype(code).type for code in "?bBhHiIlLqQefdgFDG"}
PLAIN = NUMBERS | {np.ndarray}
SEQUENCES = (list, tuple, deque)  # NumPy makes an array of their items
MAX_NESTING = 100

_levels = itertools.count(1)


class Trace:
    """One differentiation or compilation in progress. A trace begun later has a higher level and acts first."""

    def __init__(self) -> None:
        self.level = next(_levels)
        self.refusal: NotDifferentiableError | None = None

    def apply(self, op: Op, args: tuple[Array, ...], params: Mapping[str, Any]) -> Array:
        raise NotImplementedError

    def apply_discrete(self, function: Rule, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        """Call a function whose result has no derivative."""
        raise NotImplementedError

    def hold(self, array: Array) -> Array:
        """`array`, which the caller gives up, as an array into which this trace's values can be stored."""
        raise NotImplementedError

    def store(self, target: Array, index: Any, value: Array, accumulate: bool) -> None:
        """`target[index] = value`, or `np.add.at(target, index, value)`. The target may be a plain array."""
        raise NotImplementedError

    def reach(self, function: Rule) -> Rule:
        """The user's `function`, in the form in which this trace sees all that it does."""
        raise NotImplementedError

    def callback(self, function: Rule, keeps_stores: bool) -> Any:
        """`function` as a `callbacks.Callback`, which a solver may call many times."""
        raise NotImplementedError


current_trace: ContextVar[Trace | None] = ContextVar("current_trace", default=None)


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """Code in here runs as it would outside every differentiation."""
    token = current_trace.set(None)
    try:
        yield
    finally:
        current_trace.reset(token)


def reach(function: Rule) -> Rule:
    """What a rule calls in place of a function that the user handed to it."""
    trace = current_trace.get()
    return function if trace is None else trace.reach(function)


class Tracer:
    """A value that stands for a number or an array in a trace. `surface.py` makes it behave as one."""

    __slots__ = ()
    _trace: Any
    shape: Shape
    dtype: np.dtype[Any]

    def _is_constant(self) -> bool:
        """Whether this only wraps a plain array, which any code may have."""
        return False

    def _root(self) -> Any:
        """The array of which this is a view, or else itself."""
        return self

    def _addresses(self) -> Any:
        """Where each element would be in the memory of a plain call, if that is known."""
        return None


def are_views_of_one_array(a: Array, b: Array) -> bool:
    return isinstance(a, Tracer) and isinstance(b, Tracer) and a._root() is b._root()


class Wrapper:
    """An object with tracers inside that stands for a library's own type, such as a sparse matrix."""

    __slots__ = ()

    def _operand(self) -> Array:
        """The array that NumPy would convert this object to."""
        raise no_rule(f"converting a {type(self).__name__} to an array")


# A library's own types that can hold tracers, such as a pandas Series: type -> its traced array, or None.
CARRIERS: dict[type, Rule] = {}
CARRIED_READS: dict[type, frozenset[str]] = {}  # the attributes that are looked up on what such a type carries


def carried(value: Any) -> Array | None:
    return CARRIERS[type(value)](value) if type(value) in CARRIERS else None


def noted_view(array: Array) -> Array:
    """A table's own numbers, which a later store in the table must reach."""
    if type(array) is np.ndarray and (views := getattr(current_trace.get(), "table_views", None)) is not None:
        views[id(array)] = array
    return array


def require_shallow(depth: int) -> None:
    if depth > MAX_NESTING:
        raise bad_input(
            f"This value contains itself, or is nested more than {MAX_NESTING} deep.",
            "Pass a tree of containers, or mark the attribute that points back with no_derivative.",
        )


def unwrapped(value: Any, depth: int = 0) -> Any:
    """`value` with the array in place of each wrapper or carrier, in lists, tuples and dicts too."""
    if type(value) in (list, tuple, dict):
        require_shallow(depth)
        before = [*(value.values() if type(value) is dict else value)]
        after = [part if type(part) in PLAIN else unwrapped(part, depth + 1) for part in before]
        if all(new is old for new, old in zip(after, before)):
            return value
        return dict(zip(value, after)) if type(value) is dict else type(value)(after)
    if isinstance(value, Wrapper):
        return value._operand()
    return value if (array := carried(value)) is None else array


def top_trace(*values: Any) -> Trace | None:
    """The innermost trace among `values`, looking inside sequences and slices."""
    top = None
    for value in values:
        kind = type(value)
        if kind in PLAIN:
            continue
        if isinstance(value, Tracer):
            found = value._trace
        elif kind is slice:
            found = top_trace(value.start, value.stop, value.step)
        else:
            found = top_trace(*value) if isinstance(value, SEQUENCES) else None
        if found is not None and (top is None or found.level > top.level):
            top = found
    return top


def refuse(cause: str, remedy: str, trace: Trace | None = None) -> NotDifferentiableError:
    """The error to raise. The trace keeps it and raises it again at its end, so `except` cannot hide it."""
    error = NotDifferentiableError(message(cause, remedy))
    trace = trace or current_trace.get()
    if trace is not None and trace.refusal is None:
        trace.refusal = error
    return error


def no_rule(name: str, trace: Trace | None = None) -> NotDifferentiableError:
    return refuse(
        f"{name} has no derivative rule, and its argument is being differentiated.",
        f"Give it one with @pb.pullback_of({name}) on a function that returns (value, pullback), "
        "or pass pb.without_derivative(x) if x is a constant here.",
        trace,
    )


def not_a_number(dtype: np.dtype[Any]) -> NotDifferentiableError:
    return refuse(
        f"A {dtype} meets a value that is being differentiated, and is not a number.",
        'Make it one first, as `duration / np.timedelta64(1, "s")` does.',
    )


@dataclass(eq=False, slots=True, repr=False)
class Op:
    """A primitive operation: `op(*operands, **parameters)`.

    `pullbacks[i](g, y, *operands, **parameters)` gives the cotangent of operand `i` from the cotangent `g`
    of the result `y`; None marks an operand with no derivative. For complex values a rule is the plain
    transpose: the operators conjugate once, at the boundary.
    """

    name: str
    evaluate: Rule
    form: Form
    pullbacks: tuple[Rule | None, ...] = ()
    joint: Rule | None = None  # in place of `pullbacks`: one rule that returns a cotangent for every operand
    differential: Rule | None = None  # (tangents, y, *operands, **parameters), where transposing will not do
    view: bool = False  # the result may share memory with the only operand
    selects: bool = False  # the pullback routes g through np.where, so its zeros are structural
    overflows: bool = False  # an infinite result at a non-zero operand is an overflow, not a pole
    spells: Op | None = None  # the NumPy operation of which this is Python's spelling: `+`, `math.exp`
    role: Role | None = None

    def __call__(self, /, *args: Array, **params: Any) -> Array:
        top = None
        for arg in args:
            if type(arg) in PLAIN:
                continue
            if not isinstance(arg, Tracer):
                if isinstance(arg, np.generic) and arg.dtype.kind not in "biufc":
                    raise not_a_number(arg.dtype)
                return self(*map(operand, args), **params)
            if top is None or arg._trace.level > top.level:
                top = arg._trace
        if top is None and (not params or (top := top_trace(*params.values())) is None):
            return self.evaluate(*args, **params)
        return top.apply(self, args, params)

    def spelled(self, evaluate: Rule) -> Op:
        """The same operation and rules, computed by Python's own operator or `math` function."""
        return replace(self, evaluate=evaluate, spells=self)

    def __repr__(self) -> str:
        return self.name


def _has_its_own_arithmetic(kind: type) -> bool:
    """As a masked array, an `np.matrix` and an array with units have."""
    return issubclass(kind, np.ndarray) and any(
        getattr(kind, name) is not getattr(np.ndarray, name) for name in ("__array_ufunc__", "__add__", "__mul__")
    )


def operand(value: Any) -> Array:
    """`value` as a number, a plain array or a tracer."""
    if type(value) in PLAIN or isinstance(value, Tracer):
        return value
    if _has_its_own_arithmetic(type(value)):
        raise refuse(
            f"A {type(value).__name__} meets a value that is being differentiated, and would lose its meaning.",
            "Use a plain array: np.asarray(m), or for a masked array m.filled(0) and np.where(m.mask, ...).",
        )
    if isinstance(value := unwrapped(value), Tracer):
        return value
    if isinstance(value, SEQUENCES) and top_trace(*value) is not None:
        return np.stack([*map(operand, value)])
    array = np.asarray(value)
    if array.dtype == object:
        items = array.tolist()
        return operand(items) if top_trace(items) is not None else array.astype(float)
    return array[()] if array.ndim == 0 else array


def shape_of(value: Array) -> Shape:
    return getattr(value, "shape", ())


def dtype_of(value: Array) -> np.dtype[Any]:
    return np.dtype(type(value)) if type(value) in PYTHON_NUMBERS else value.dtype
