"""The syntax tree of a live function. Source is used only if it compiles to the instructions that are running."""

from __future__ import annotations
import __future__

import ast
import contextlib
import dis
import functools
import linecache
import sys
import textwrap
import warnings
import weakref
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, Generic, NamedTuple, TypeVar

from ..locks import fork_safe_lock

T = TypeVar("T")
FunctionNode = ast.FunctionDef | ast.Lambda
FUTURE_FLAGS = __future__.annotations.compiler_flag
EXTRA_FRAMES = 12_000  # four for each level of the deepest tree that Python compiles by default

# These are reached through rules alone, or hold no mathematics. The rest of the standard library is opaque too.
_OPAQUE = frozenset(
    "pullback numpy scipy pandas matplotlib sklearn tqdm dask distributed jax torch numba llvmlite sympy mpmath "
    "pytest _pytest hypothesis IPython ipykernel typing_extensions".split()
)
_READABLE = ("pullback.learn", "statistics", "random", "colorsys")


def is_opaque(module: str | None) -> bool:
    """Whether the functions of a module run as they are, and are never rewritten or compiled."""
    top = (module or "").partition(".")[0]
    if top.startswith(("_cython", "uarray")):  # the types of NumPy's and SciPy's compiled functions
        return True
    if top not in _OPAQUE and top not in sys.stdlib_module_names or f"{module}.".startswith(_PREFIXES):
        return False
    folder = getattr(sys.modules.get(top), "__file__", None)
    return top in _OPAQUE or folder is None or folder.startswith(_STANDARD_LIBRARY)  # a user's own `signal.py`


_PREFIXES = tuple(f"{name}." for name in _READABLE)
_STANDARD_LIBRARY = ast.__file__[: -len("ast.py")]


def is_generated(code: CodeType) -> bool:
    """Whether it was made by `exec`, as the methods of dataclasses are."""
    return code.co_filename.startswith("<string")


class PerCode(Generic[T]):
    """A cache by the identity of a code object (equal ones may come from different files), freed with it."""

    def __init__(self) -> None:
        self.by_id: dict[int, T] = {}

    def get(self, code: Any, make: Callable[[], T]) -> T:
        if id(code) not in self.by_id:
            self.by_id[id(code)] = make()
            weakref.finalize(code, self.by_id.pop, id(code), None).atexit = False
        return self.by_id[id(code)]


class Source(NamedTuple):
    node: FunctionNode
    owner: str | None  # the enclosing class, which private names are mangled with


_sources: PerCode[Source | None] = PerCode()
_deepening = fork_safe_lock()


def however_deep(walk: Callable[[], T]) -> T | None:
    """A sum of a thousand terms is a tree a thousand deep. None if even more room does not do for walking it."""
    with _deepening:
        sys.setrecursionlimit((usual := sys.getrecursionlimit()) + EXTRA_FRAMES)
        try:
            return walk()
        except RecursionError:
            return None
        finally:
            sys.setrecursionlimit(usual)


def source_of(code: CodeType, namespace: dict[str, Any]) -> Source | None:
    def load() -> Source | None:
        # cloudpickle, with which joblib and Dask send a script's functions, keeps the file's name only in the globals.
        file = namespace.get("__file__", "") if code.co_filename == "<dynamic-code>" else code.co_filename
        found = _verified(code, "".join(linecache.getlines(file, namespace)))
        if found is None:
            linecache.checkcache(file)  # the module may have been edited and reloaded
            text = "".join(linecache.getlines(file, namespace))
            found = _verified(code, text) or _autoreloaded(code, text)
        return found

    return _sources.get(code, lambda: however_deep(load))


def mangled(name: str, owner: str | None) -> str:
    is_private = name.startswith("__") and not name.endswith("__")
    return f"_{owner.lstrip('_')}{name}" if is_private and owner else name


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_codes(constant)


def compile_quietly(tree: ast.Module, file: str, flags: int) -> CodeType:
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # the user has seen these already
        code: CodeType = compile(tree, file, "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


class _File:
    def __init__(self, text: str, file: str, flags: int) -> None:
        self.file, self.flags = file, flags
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            self.tree = ast.parse(text)
        self.codes = [*nested_codes(compile_quietly(self.tree, file, flags))]

    def candidates(self, statement: ast.stmt) -> Iterator[CodeType]:
        yield from self.codes
        # A notebook compiles each statement alone, which changes how calls on imported modules are encoded.
        yield from nested_codes(compile_quietly(ast.Module([statement], []), self.file, self.flags))


_parsed = functools.lru_cache(maxsize=32)(_File)


def _verified(code: CodeType, text: str) -> Source | None:
    try:
        file = _parsed(text, code.co_filename, code.co_flags & FUTURE_FLAGS)
    except (SyntaxError, ValueError):
        return None
    for statement in file.tree.body:
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            sources = [source for source in _functions(statement, None) if _is_at(source.node, code)]
            if sources and any(_reproduces(other, code, sources[-1].node) for other in file.candidates(statement)):
                return sources[-1]  # of nested lambdas, the innermost
    return None


def _autoreloaded(code: CodeType, text: str) -> Source | None:
    """IPython's %autoreload compiles an edited function alone, from a text that it prints from the tree."""
    with contextlib.suppress(SyntaxError, ValueError):
        for node, owner in _functions(_parsed(text, code.co_filename, code.co_flags & FUTURE_FLAGS).tree, None):
            if getattr(node, "name", None) in code.co_qualname.split("."):
                alone = ast.unparse(node)
                in_class = "class __autoreload_class__:\n" + textwrap.indent(alone, "    ")
                if found := _verified(code, in_class if owner else alone):
                    return found
    return None


def _first_line(node: Any) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])  # type: ignore[no-any-return]


def _functions(node: ast.AST, owner: str | None) -> Iterator[Source]:
    if isinstance(node, FunctionNode):
        yield Source(node, owner)
    for child in ast.iter_child_nodes(node):
        yield from _functions(child, node.name if isinstance(node, ast.ClassDef) else owner)


def _is_at(node: FunctionNode, code: CodeType) -> bool:
    if _first_line(node) != code.co_firstlineno or getattr(node, "name", "<lambda>") != code.co_name:
        return False
    if isinstance(node, ast.FunctionDef):
        return True
    start, end = (node.body.lineno, node.body.col_offset), (node.body.end_lineno, node.body.end_col_offset)
    spans = [
        ((p.lineno, p.col_offset), (p.end_lineno, p.end_col_offset))
        for op in dis.get_instructions(code)
        if (p := op.positions) and p.end_col_offset and op.opname != "RETURN_VALUE"
    ]
    if not spans and isinstance(node.body, ast.Constant):  # Python 3.12 gives the return of a constant no position
        names = {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
        return repr(node.body.value) == repr(code.co_consts[-1]) and names == {*code.co_varnames}
    return bool(spans) and all(start <= first and last <= end for first, last in spans)


def _reproduces(candidate: CodeType, live: CodeType, node: FunctionNode) -> bool:
    if (candidate.co_name, candidate.co_firstlineno) != (live.co_name, live.co_firstlineno):
        return False
    if candidate == live and [*candidate.co_positions()] == [*live.co_positions()]:
        return True
    asserts = [range(n.lineno, (n.end_lineno or 0) + 1) for n in ast.walk(node) if isinstance(n, ast.Assert)]
    names = (name for part in [live, *nested_codes(live)] for name in (*part.co_names, *part.co_varnames))
    ignored = asserts if any(name.startswith("@py") for name in names) else []  # the variables that pytest adds
    return _fingerprint(candidate, ignored) == _fingerprint(live, ignored)


def _fingerprint(code: CodeType, ignored: list[range]) -> set[Any]:
    """What the code does at which position, apart from the lines of `assert`s, which pytest rewrites."""
    marks: set[Any] = {code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]}
    for part in [code, *nested_codes(code)]:
        for op in dis.get_instructions(part):
            line = op.positions and op.positions.lineno
            if line is None or op.opname in ("EXTENDED_ARG", "NOP") or any(line in lines for lines in ignored):
                continue
            is_place = op.opcode in dis.hasjrel or isinstance(op.argval, CodeType)
            marks.add((op.opname, None if is_place else repr(op.argval), op.positions))
    return marks
