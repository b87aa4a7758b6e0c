"""Trading time for memory: `recompute`."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, TypeVar

import numpy as np

from ..closures.arguments import Twins
from ..closures.tape import Tape
from ..closures.traced import TracedArray, plain
from ..closures.trials import Trial, current_trial
from ..errors import bad_input, name_of
from ..rules.op import Array, reach, refuse, top_trace
from ..syntax.touching import Touched
from ..values.derived import filled_attribute
from ..values.reachable import floats_in
from ..values.tangents import agree
from ..values.trees import NUMERIC, leaves_of, map_leaves, mapped, structure_of, with_leaves
from .combinators import Function
from .forward import value_with_differential
from .primitives import Primitive, with_own_arrays
from .reverse import value_with_pullback
from .wrappers import Wraps

T = TypeVar("T")
_WRITES = object()


class _NotByItsLeaves(Exception):
    """The function hands on numbers besides the leaves of its result, so it must be traced as any other is."""


def _floats(value: Any) -> list[Array]:
    return [*map(plain, floats_in(value))]


def _own(value: Any) -> Any:
    """With copies of its arrays, and of its lists and dicts even if they hold no numbers yet."""
    return mapped(with_own_arrays, value)


def _plain_run(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """The result, and the arguments as the function leaves them."""
    args, kwargs = _own((args, kwargs))
    return reach(function)(*args, **kwargs), (args, kwargs)


def _require_same(function: Function, first: Any, again: Any) -> None:
    if not agree(_floats(again), _floats(first)):
        raise refuse(
            f"{name_of(function)}, under recompute, gives another result when it is run again.",
            "Pass it as arguments all that changes between the runs: loop variables, attributes, random numbers.",
        )


def _confirm(outputs: Sequence[Array], again: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    if not agree(_floats(_leaves(again)), _floats(outputs)):  # compiled code may only have rounded differently
        _require_same(args[0], outputs, _leaves(_plain_run(args[0], args[1:], kwargs)[0]))


def _leaves(value: Any) -> list[Array]:
    return [*leaves_of(structure_of(value, NUMERIC), value)]


def _tried_on_the_tape(tape: Tape, function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The result, from a run whose entries are dropped. Relying on what that stores elsewhere is then an error."""
    for leaf in _leaves((args, kwargs)):
        tape.operand(leaf, is_kept=False)  # a view is read anew after a store, and that entry must last
    token, tape.has_lost_nodes = current_trial.set(Trial(tape)), True
    try:
        value = _required_result(function, args, kwargs)
        return map_leaves(lambda leaf: tape.operand(leaf)[0], value)
    finally:
        current_trial.reset(token)


def _needs_this_tape(value: Any, twins: Twins | None) -> bool:
    """Only here is it known what a filled attribute was computed from, and which helper holds an original."""
    parts, structure = list[Any](), structure_of(value)
    with_leaves(structure, value, leaves_of(structure, value), lambda part, _: parts.append(part))
    return any(map(filled_attribute, parts)) or twins is not None and any(map(twins.has_bypass, parts))


def _result_without_writes(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A write counts even if it leaves the numbers as they were, so plain arrays are locked against it."""
    given, keywords = _own((args, kwargs))
    for leaf in (leaves := _leaves((given, keywords))):
        if type(leaf) is np.ndarray:
            leaf.flags.writeable = False
    versions = [leaf._version for leaf in leaves if type(leaf) is TracedArray]
    parts = mapped(id, (given, keywords))
    try:
        value = reach(function)(*given, **keywords)
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        return _WRITES
    is_rebound = [*map(id, leaves)] != [*map(id, _leaves((given, keywords)))]
    is_rebound = is_rebound or parts != mapped(id, (given, keywords))
    is_written = versions != [leaf._version for leaf in leaves if type(leaf) is TracedArray]
    return _WRITES if is_rebound or is_written else value


def _required_result(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    value = _result_without_writes(function, args, kwargs)
    if value is _WRITES or _hides_floats(value):
        _require_same(function, *(_plain_run(function, args, kwargs) for _ in range(2)))
        raise _NotByItsLeaves
    return value


def _with_pullback(function: Function, /, *args: Any, **kwargs: Any) -> tuple[Any, Function]:
    return _paired(_required_result(function, args, kwargs), function, *args, **kwargs)


def _paired(value: Any, function: Function, /, *args: Any, **kwargs: Any) -> tuple[Any, Function]:
    outputs = _leaves(value)

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        again, pull = value_with_pullback(function, *args, **kwargs)
        _confirm(outputs, again, (function, *args), kwargs)
        return (None, pull(cotangent)) if len(args) == 1 else (None, *pull(cotangent))

    return value, pullback


def _hides_floats(value: Any) -> bool:
    """Whether it holds some that are no leaves, as a table, a sparse matrix or a plain object does."""
    return len(floats_in(value)) > structure_of(value).leaf_count


def _with_differential(function: Function, /, *args: Any, **kwargs: Any) -> tuple[Any, Function]:
    value, differential = value_with_differential(function, *args, **kwargs)
    return value, lambda _, *tangents: differential(*tangents)


class _Recomputing(Primitive):
    confirm = staticmethod(_confirm)

    def __init__(self, rule: Function) -> None:
        super().__init__(rule)
        self.name, self.forward_rule = "A function under recompute", _with_differential

    def apply(self, args: tuple[Any, ...], kwargs: dict[str, Any], otherwise: Callable[[], Any]) -> Any:
        (function, *given), primitive = args, self
        trace = top_trace(_leaves((given, kwargs)))
        if trace is not None and not _needs_this_tape((given, kwargs), getattr(trace, "twins", None)):
            with contextlib.suppress(_NotByItsLeaves):
                if isinstance(trace, Tape) and trace.is_open and Touched().note(*args, *kwargs.values()).written:
                    value = _tried_on_the_tape(trace, function, given, kwargs)
                    primitive = _Recomputing(functools.partial(_paired, value))
                return Primitive.__call__(primitive, *args, **kwargs)
        return otherwise()

    def __call__(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        return self.apply((function, *args), kwargs, lambda: reach(function)(*args, **kwargs))


_recomputed = _Recomputing(_with_pullback)


class Recomputed(Wraps, functools.partial[Any]):
    """To the engines a partial call of the primitive; to the user, the function that was decorated."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """A ufunc or a bound method does not bind to an instance, so neither does this."""
        binds = hasattr(type(self.args[0]), "__get__") and not isinstance(self.args[0], MethodType)
        return super().__get__(instance, owner) if binds else self


def recompute(what: T) -> T:
    """Save memory in reverse mode by computing things twice.

    `recompute(f)` is `f`, keeping only its arguments and running again in the reverse pass; pass it every
    differentiated value as an argument. `for t in recompute(range(n))` makes compiled code keep about
    2 sqrt(n) turns of the loop in place of all n.
    """
    if isinstance(what, range):
        return what  # the compiler knows this call
    if not callable(what):
        raise bad_input(f"recompute got a {type(what).__name__}.", "Give it a function, or the range of a loop.")
    return functools.update_wrapper(Recomputed(_recomputed, what), what, updated=())  # type: ignore[return-value]


recompute.checkpoints_loops = True  # type: ignore[attr-defined]
