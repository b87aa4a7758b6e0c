"""The tape: a list of the operations that were run, each with what its pullback needs."""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
import sys
import weakref
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from types import CodeType
from typing import Any

import numpy as np

from ..errors import PACKAGE_FOLDER, NotDifferentiableError, Site, message, user_site
from ..rules.arithmetic import OPERATORS, add, subtract
from ..rules.indexing import getitem
from ..rules.op import NUMBERS, Array, Op, Rule, Trace, Tracer, current_trace, dtype_of, not_a_number, refuse
from ..rules.shaping import reshape
from ..rules.table import on_values
from ..values.trees import number_kind
from . import shadows
from .traced import Traced, TracedArray, TracedScalar, is_live, plain, wrap
from .trials import current_trial, note_decision
from .windows import Snapshots

# node, operation, the nodes of the operands, their values, parameters, result, and the user's code and offset
Entry = tuple[int, Op, Sequence[int | None], Sequence[Array], Mapping[str, Any], Any, CodeType, int]

LARGE = 1 << 14  # a larger array is kept on the tape only if a pullback reads it
NO_PARAMS: Mapping[str, Any] = {}
_ARITHMETIC = frozenset(OPERATORS[name] for name in ("add", "sub", "mul", "truediv", "neg"))
_READ_NO_OPERAND = frozenset({add, subtract, OPERATORS["add"], OPERATORS["sub"]})
_DEFINITIONS_AND_RULES = ("pullback.rules.numpy_.", "pullback.rules.scipy_.", "pullback.closures.sweeps")
_OWN_CODE = (PACKAGE_FOLDER, np.__path__[0])


def _is_inside_a_definition() -> bool:
    """Whether our definition or rule for a NumPy or SciPy function is computing this, and not the user's own line."""
    frame: Any = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(_OWN_CODE):
        if frame.f_globals.get("__name__", "").startswith(_DEFINITIONS_AND_RULES):
            return True
        frame = frame.f_back
    return False


def _outlived_error(g: Array, y: Array) -> list[Array]:
    if np.any(plain(g)):
        raise NotDifferentiableError(
            message(
                "The result depends on a value that was computed during an earlier differentiation, in a solver's "
                "callback or under recompute, and kept (a memo, or a warm start). Its derivative is gone.",
                "Compute it again, or keep pb.without_derivative(value) if it is meant as a constant.",
            )
        )
    return []


OUTLIVED = Op(
    "outlived", lambda: None, "general", joint=_outlived_error, differential=lambda t, y: _outlived_error(1, y)
)
PART = Op("part", lambda whole, position: whole[position], "linear")  # one result of an operation that has several


def with_lost_nodes_marked(
    entries: list[Entry], inputs: Iterable[int | None], results: Iterable[tuple[Array, int | None]]
) -> list[Entry]:
    """A value that was kept from a solver's trial evaluation has lost its entry. Relying on it is an error."""
    known = {None, *inputs, *(entry[0] for entry in entries)}
    used = itertools.chain(results, *(zip(e[3], e[2]) for e in entries if not known.issuperset(e[2])))
    lost = {node: value for value, node in used if node is not None and node not in known}
    return [(node, OUTLIVED, [], [], NO_PARAMS, y, _outlived_error.__code__, 0) for node, y in lost.items()] + entries


@functools.cache
def _arguments_read(rule: Any) -> frozenset[int]:
    """The positions, after the seed, of the arguments that a rule's code refers to."""
    code = rule.__code__
    if code.co_flags & inspect.CO_VARARGS:
        return frozenset(range(8))
    operands = (op.argval for op in dis.get_instructions(code) if op.opname.startswith(("LOAD_", "STORE_FAST_")))
    names = {name for operand in operands for name in (operand if type(operand) is tuple else [operand])}
    return frozenset(i for i, name in enumerate(code.co_varnames[1 : code.co_argcount]) if name in names)


@functools.cache
def _keep_freed_memory() -> None:
    """glibc keeps for reuse twice the largest block that it has seen freed, up to 64 MB. Without that, each tape of
    large arrays would spend most of its time on fresh pages."""
    np.empty(31 << 20, np.uint8)


def _only_what_is_read(op: Op, parents: list[int | None], arrays: list[Array]) -> list[Array]:
    """The result and the operands, with those that no pullback reads left to be freed. Ones stand in for them."""
    rules = [rule for rule, parent in zip(op.pullbacks, parents) if parent is not None and rule is not None]
    read = frozenset().union(*map(_arguments_read, rules))
    return [
        np.broadcast_to(x.dtype.type(1), x.shape) if i not in read and type(x) is np.ndarray else x
        for i, x in enumerate(arrays)
    ]


class Tape(Trace):
    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self.new_node = itertools.count().__next__  # atomic, so the user's threads may share a tape
        self.is_open = True
        self.snapshots = Snapshots()
        self.shadows: list[TracedArray] = []
        self.arguments: list[TracedArray] = []
        self.borrowed: list[tuple[Array, TracedArray]] = []  # arguments that are an outer tape's arrays
        self.watched: dict[int, tuple[Any, int]] = {}  # lists and dicts that were added to, with their old lengths
        self.twins: Any = None  # the `Twins` of the arguments, or of an enclosing differentiation's, if there are any
        self.memo: dict[Any, tuple[Any, Any]] = {}  # stands in for the user's caches, whose keys cannot be traced
        self.written: list[str] = []  # differentiated values that were turned into text, and not just shown
        self.shown: deque[str] = deque(maxlen=32)  # the latest that were
        self.table_views = weakref.WeakValueDictionary[int, Any]()  # what `.values` and `.to_numpy()` have given
        self.elements = 0
        self.trial_entries = 0  # recorded in solvers' callbacks, and dropped
        self.has_lost_nodes = False
        self.memo_hit: Site | None = None  # where a differentiated array was found equal to a stored one

    @property
    def keeps_everything(self) -> bool:
        return type(self.entries) is not list  # a trace table has put its own list here, to show each value

    def record(self, op: Op, parents: list[int | None], values: list[Array], params: Mapping[str, Any], y: Any) -> int:
        frame: Any = sys._getframe(2)
        while frame.f_code.co_filename.startswith(_OWN_CODE) and frame.f_back is not None:
            frame = frame.f_back
        node = self.new_node()
        entries = self.entries if (trial := current_trial.get()) is None else trial.entries_for(self)
        entries.append((node, op, parents, values, params, y, frame.f_code, frame.f_lasti))
        return node

    def apply(self, op: Op, args: tuple[Array, ...], params: Mapping[str, Any]) -> Array:
        if params:
            params = {name: self.frozen(value) for name, value in params.items()}
        if op.view and type(args[0]) is TracedArray:
            return self._view(args[0], op, params)
        if not self.is_open:
            return op(*map(self.revived, args), **params)
        values: list[Array] = []
        parents: list[int | None] = []
        is_active = is_nested = False
        for value in args:
            kind, node = type(value), None
            if kind not in NUMBERS:
                if kind is TracedScalar and value._trace is self:
                    value, node = value._value, value._node
                elif kind is np.ndarray and value.dtype.hasobject:  # a result of objects would pass for a discrete one
                    return op(*(arg.tolist() if arg is value else arg for arg in args), **params)
                else:
                    value, node = self.operand(value, op.form != "linear" and op not in _READ_NO_OPERAND)
                is_active = is_active or node is not None
                is_nested = is_nested or isinstance(value, Tracer)
            values.append(value)
            parents.append(node)
        y = op(*values, **params) if is_nested and op.form != "closure" else op.evaluate(*values, **params)
        if not is_active or not (op.pullbacks or op.joint):
            if is_active and op.role != "stop":
                note_decision(self, plain(y))
                if op.name in ("equal", "not_equal"):
                    self._note_comparison(args)
            return y
        if op not in _ARITHMETIC and op.form != "closure":  # a rule divides as NumPy does, without raising
            values = [np.float64(value) if type(value) is float else value for value in values]
        kind = type(y)
        if kind is np.float64 or kind is float:
            return TracedScalar(y, self.record(op, parents, values, params, y), self)
        if isinstance(y, tuple):
            whole = self.record(op, parents, values, params, y := tuple(y))
            return tuple(self._part(whole, y, position) for position in range(len(y)))
        if (letter := dtype_of(y).kind) not in "fc":
            if letter == "m":
                raise not_a_number(dtype_of(y))
            note_decision(self, plain(y))
            return y
        self.elements += (size := getattr(y, "size", 1))
        if size > LARGE and not is_nested and not self.keeps_everything and op.form == "elementwise":
            _keep_freed_memory()
            kept_y, *values = _only_what_is_read(op, parents, [y, *values])
            return wrap(y, self.record(op, parents, values, params, kept_y), self)
        return wrap(y, self.record(op, parents, values, params, y), self)

    def _note_comparison(self, args: tuple[Any, ...]) -> None:
        stored = [arg for arg in args if type(arg) is np.ndarray and arg.dtype.kind == "f" and arg.any()]
        if len(stored) == 1 and any(map(is_live, args)) and np.array_equal(*plain(args)):
            self.memo_hit = self.memo_hit if _is_inside_a_definition() else user_site()

    def _part(self, whole: int, y: tuple[Any, ...], position: int) -> Any:
        part = y[position]
        if not (isinstance(part, np.ndarray | np.number | float | complex) and dtype_of(part).kind in "fc"):
            return part
        return wrap(part, self.record(PART, [whole], [y], {"position": position}, part), self)

    def operand(self, value: Array, is_kept: bool = True) -> tuple[Array, int | None]:
        """The value under this tape and its node. If the value `is_kept`, later writes do not reach it."""
        if shadows.SHADOWS:
            value = shadows.load(value)
        if isinstance(value, Traced):
            if not value._trace.is_open:
                value = self.revived(value)
            if isinstance(value, Traced) and value._trace is self:
                value, node = value._read()
                if node is not None or type(value) is not np.ndarray:
                    return value, node
        if type(value) is np.ndarray:
            if shadows.SHADOWS:
                shadows.check_unmarked(value)
            return self.snapshots.take(value) if is_kept else value, None
        return value.copy("K") if isinstance(value, np.ndarray) else value, None

    def frozen(self, param: Any) -> Any:
        """An index or another parameter that later writes do not reach."""
        kind = type(param)
        if kind is int or kind is slice:
            return param
        if kind is tuple:
            return tuple(map(self.frozen, param))
        if kind is list:
            return [*map(self.frozen, param)]
        if kind not in NUMBERS and hasattr(kind, "__array__"):
            return self.snapshots.take(np.asarray(plain(param))) if not _is_staged(param) else param
        return param

    @staticmethod
    def revived(value: Any) -> Any:
        """A value that outlived its tape is plain, but the tape now open must notice if it is relied on."""
        if not isinstance(value, Traced) or value._trace.is_open:
            return value
        if type(value) is TracedArray and value._root()._trace.is_open:
            value._trace = value._root()._trace
            return value
        contents, node = value._read()
        tape = current_trace.get()
        if node is None or not isinstance(tape, Tape):
            return contents
        return wrap(contents, tape.record(OUTLIVED, [], [], NO_PARAMS, contents), tape)

    def _view(self, x: TracedArray, op: Op, params: Mapping[str, Any]) -> Array:
        window = x._layout()
        seen = op.evaluate(window, **params)
        root = x._root()
        if type(seen) is np.ndarray and seen.base is not None and np.may_share_memory(seen, window):
            return x._view(seen, (op, params))
        if root._constant:
            return seen
        if op is getitem and x is not root and x._version != root._version and root.shape and x.dtype == root.dtype:
            x, params = root, {"index": x._in_root(params["index"])}  # costs the elements read, not the view
        value, node = root._trace.take(x, op, params)
        if node is None:
            return value.copy() if isinstance(value, np.ndarray) else value
        result = wrap(value, node, root._trace)
        return result if root._trace.is_open else self.revived(result)

    def take(self, x: TracedArray, op: Op, params: Mapping[str, Any]) -> tuple[Array, int | None]:
        """Read part of `x`, in a way that leaves an array that is being stored into free to change in place."""
        source, parent = (x._value, x._node) if x._base is None else x._read()
        value = op.evaluate(source, **params) if type(source) is np.ndarray else op(source, **params)
        if type(value) is not np.float64 and isinstance(value, np.ndarray):
            self.elements += value.size
            if x._base is None and not x._shared:
                value = value.copy("K")
        if parent is None or not self.is_open:
            return value, parent
        return value, self.record(op, [parent], [source], params, value)

    def apply_discrete(self, function: Rule, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        if isinstance(kwargs.get("out"), Tracer):
            raise refuse("out= cannot be a differentiated array here.", "Assign the result: out[...] = f(x).")
        if function in (np.array_equal, np.array_equiv, np.allclose, np.isclose) and len(args) > 1:
            self._note_comparison(args[:2])
        outcome = on_values(function)(*plain(args), **plain(kwargs))
        if current_trial.get() is not None and number_kind(outcome) in ("b", "i") and any(map(is_live, args)):
            note_decision(self, outcome)
        elif type(outcome) is str and any(map(is_live, args)):
            self.written.append(outcome)
        return outcome

    def hold(self, array: Array) -> Array:
        if isinstance(array, Traced) and array._trace is self or dtype_of(array).kind not in "fc":
            return array
        if not isinstance(array, np.ndarray):
            array = reshape(array, shape=()).copy()
        held = TracedArray(array, None, self)
        if type(array) is np.ndarray:
            held._constant, held._window = True, array
        return held


def _is_staged(value: Any) -> bool:
    """Whether `value` belongs to the compiler, which transposes rules on a tape."""
    return isinstance(value, Tracer) and not isinstance(value, Traced)
