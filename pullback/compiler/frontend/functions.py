"""Functions and their frames, as the evaluator sees them."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Iterator
from types import MethodType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ...syntax.loader import FunctionNode, PerCode
from .heap import Variables

if TYPE_CHECKING:
    from .objects import Objects
    from .outsiders import Namespace

T = TypeVar("T")
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Home(NamedTuple):
    """Where a function from outside lives. The functions nested in it share this."""

    file: str
    owner: str | None  # the class with which private names are mangled
    globals: Namespace
    cells: dict[str, Namespace]


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes under `node` that are not inside a nested function or class."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, FunctionNode | ast.ClassDef):
            yield from own_nodes(child)


def _kept_with_the_node(find: Callable[[ast.AST], T]) -> Callable[[ast.AST], T]:
    known: PerCode[T] = PerCode()
    return lambda node: known.get(node, lambda: find(node))


@_kept_with_the_node
def names_of(node: ast.AST) -> tuple[frozenset[str], frozenset[str]]:
    """A scope's local names, and those that it declares global."""
    if isinstance(node, COMPREHENSIONS):
        targets = (part for loop in node.generators for part in ast.walk(loop.target))
        return frozenset(part.id for part in targets if isinstance(part, ast.Name)), frozenset()
    local, outer, declared, hidden = set[str](), set[str](), set[str](), set[ast.AST]()
    for part in own_nodes(node):
        if isinstance(part, ast.comprehension):
            hidden.update(ast.walk(part.target))
        elif isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load) and part not in hidden:
            local.add(part.id)
        elif isinstance(part, ast.arg | ast.FunctionDef | ast.ClassDef | ast.alias):
            local.add(getattr(part, "arg", None) or getattr(part, "asname", None) or part.name.partition(".")[0])  # type: ignore[union-attr]
        elif isinstance(part, ast.MatchAs | ast.MatchStar) and part.name:
            local.add(part.name)
        elif isinstance(part, ast.Global | ast.Nonlocal):
            (declared if isinstance(part, ast.Global) else outer).update(part.names)
    return frozenset(local - outer - declared), frozenset(declared)


class Frame:
    def __init__(self, node: ast.AST, home: Home, parent: Frame | None) -> None:
        self.node, self.home, self.parent = node, home, parent
        self.locals, self.globals = names_of(node)
        self.values = Variables()
        self.receive: Callable[[Any], None] | None = None  # in a generator, what becomes of each value it yields

    def holder_of(self, name: str) -> tuple[Variables | Namespace, str]:
        frame: Frame | None = self
        while frame is not None and name not in frame.globals:
            if name in frame.locals:
                return frame.values, name
            frame = frame.parent
        if frame is None and name in self.home.cells:
            return self.home.cells[name], "cell_contents"
        return self.home.globals, name


@_kept_with_the_node
def is_generator(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Yield | ast.YieldFrom) for part in own_nodes(node))


class Generator:
    """A call of a generator function. It is run from the inside out: each `yield` runs its consumer's next step."""

    def __init__(self, run: Callable[[Callable[[Any], None]], Any]) -> None:
        self.run, self.is_spent = run, False

    def feed(self, receive: Callable[[Any], None]) -> None:
        if not self.is_spent:
            self.is_spent = True
            self.run(receive)


class FunctionDefinition(NamedTuple):
    node: FunctionNode
    home: Home
    parent: Frame | None  # for a nested function, the frame that made it
    defaults: tuple[Any, ...]
    keyword_defaults: dict[str, Any]


class Function:
    """A Python function of the user's. Calling it, from anywhere, evaluates its syntax tree."""

    def __init__(self, objects: Objects, name: str, real: Any = None, variable: str | None = None) -> None:
        self.objects, self.__name__, self.__qualname__, self.real, self._name = objects, name, name, real, variable
        self.definition: FunctionDefinition | None = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.objects.call(self, args, kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __deepcopy__(self, memo: Any) -> Function:
        return self

    @functools.cached_property
    def __signature__(self) -> inspect.Signature:
        node, _, _, defaults, keyword_defaults = self.objects.definition_of(self)
        spec, kinds = node.args, inspect.Parameter
        positional = [*spec.posonlyargs, *spec.args]
        given = dict(zip([arg.arg for arg in positional[::-1]], defaults[::-1])) | keyword_defaults
        groups: list[tuple[Any, Any]] = [
            (spec.posonlyargs, kinds.POSITIONAL_ONLY),
            (spec.args, kinds.POSITIONAL_OR_KEYWORD),
            ([spec.vararg], kinds.VAR_POSITIONAL),
            (spec.kwonlyargs, kinds.KEYWORD_ONLY),
            ([spec.kwarg], kinds.VAR_KEYWORD),
        ]
        return inspect.Signature(
            [
                kinds(
                    arg.arg,
                    kind,
                    default=given.get(arg.arg, kinds.empty),
                    annotation=ast.unparse(arg.annotation).strip("'") if arg.annotation else kinds.empty,
                )
                for group, kind in groups
                for arg in group
                if arg is not None
            ]
        )
