"""Recompiling a function with hooks on what overloading cannot see: calls, stores and loads.

With `H` for the hooks, which the new code holds as a constant so that no namespace is touched:

    f(x)        H.call(f)(x)              x           H.load(x) if H.shadows else x
    a + b       H.add(a, b)               a[i]        H.item(a, i)
    a += b      a = H.iadd(a, b)          a[i] = b    H.items(a)[i] = b
    a.b         H.attribute(a, "b")       a.b = c     H.attributes(a)["b"] = c
"""

import ast
import copy
from collections import defaultdict
from types import CodeType
from typing import Any

from .loader import FUTURE_FLAGS, PerCode, Source, compile_quietly, mangled, nested_codes
from .memos import Memo, memos_in

_originals: PerCode[list[CodeType]] = PerCode()
_HOOKS = "\0the hooks"
OPERATOR_NAMES: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
}


def _hook(name: str) -> ast.expr:
    return ast.Attribute(ast.Constant(_HOOKS), name, ast.Load())


def _call(name: str, at: ast.AST, *args: ast.expr) -> Any:
    return ast.copy_location(ast.Call(_hook(name), [*args], []), at)


class _Hooked(ast.NodeTransformer):
    def __init__(self, owner: str | None) -> None:
        self.owner = owner

    def _name(self, node: ast.Attribute) -> ast.expr:
        return ast.Constant(mangled(node.attr, self.owner))

    def visit_Name(self, node: ast.Name) -> Any:
        if not isinstance(node.ctx, ast.Load):
            return node
        return ast.copy_location(ast.IfExp(_hook("shadows"), _call("load", node, node), node), node)

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        node.func = _call("call", node, node.func)
        return _call("result", node, node)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return _call(f"__{OPERATOR_NAMES[type(node.op)]}__", node, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        name = {ast.USub: "negative", ast.UAdd: "positive", ast.Invert: "invert"}.get(type(node.op))
        return _call(name, node, node.operand) if name and not isinstance(node.operand, ast.Constant) else node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return _call("item", node, node.value, node.slice)
        if isinstance(node.ctx, ast.Store):
            node.value = _call("items", node, node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return _call("attribute", node, node.value, self._name(node))
        if isinstance(node.ctx, ast.Store):
            target = ast.Subscript(_call("attributes", node, node.value), self._name(node), ast.Store())
            return ast.copy_location(target, node)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        name, target, value = f"__i{OPERATOR_NAMES[type(node.op)]}__", node.target, self.visit(node.value)
        if isinstance(target, ast.Name):
            current = self.visit(ast.copy_location(ast.Name(target.id, ast.Load()), target))
            return ast.copy_location(ast.Assign([target], _call(name, node, current, value)), node)
        if isinstance(target, ast.Attribute):
            place = _call("attribute_place", target, self.visit(target.value), self._name(target))
        else:
            place = _call("item_place", target, self.visit(target.value), self.visit(target.slice))
        return ast.copy_location(ast.Expr(_call("update", node, place, _hook(name), value)), node)

    def visit_For(self, node: ast.For | ast.comprehension) -> Any:
        self.generic_visit(node)
        node.iter = _call("iterable", node.iter, node.iter)
        return node

    visit_comprehension = visit_For

    def visit_Starred(self, node: ast.Starred | ast.YieldFrom) -> Any:
        self.generic_visit(node)
        if isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            node.value = _call("iterable", node.value, node.value)
        return node

    visit_YieldFrom = visit_Starred

    def visit_Assign(self, node: ast.Assign) -> Any:
        self.generic_visit(node)
        if [type(target) for target in node.targets] == [ast.Tuple] and not isinstance(node.value, ast.Tuple):
            node.value = _call("iterable", node.value, node.value)
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        inner = _Hooked(node.name)
        node.body = [inner.visit(statement) for statement in node.body]
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        memos = memos_in(node)
        node.body = [self.visit(statement) for statement in node.body]  # annotations and decorators stay
        for statement, memo in memos:
            self._check_memo(statement, memo)
        node.args = self.visit(node.args)
        return node

    def _check_memo(self, statement: Any, memo: Memo) -> None:
        kept: Any = ast.parse("lambda: None", mode="eval").body
        kept.body = self.visit(memo.place)
        for part in ast.walk(kept):
            ast.copy_location(part, statement)
        hit, *facts = map(ast.Constant, (memo.hit, memo.inputs, memo.keys, memo.sources))  # type: ignore[arg-type]
        if isinstance(statement, ast.If):
            statement.test = _call("memo_test", statement.test, statement.test, hit, kept, *facts)
        else:
            first = statement.body[0]
            statement.body.insert(0, ast.Expr(_call("memo_test", first, hit, hit, kept, *facts)))

    def visit_arg(self, node: ast.arg) -> Any:
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is not None:
            node.target, node.value = self.visit(node.target), self.visit(node.value)
        return node

    def visit_match_case(self, node: ast.match_case) -> Any:
        node.guard = node.guard and self.visit(node.guard)
        node.body = [self.visit(statement) for statement in node.body]
        return node


def rewritten(code: CodeType, source: Source, hooks: object) -> CodeType:
    """`code` with hooks. It has the same free variables, file name and line numbers."""
    node = copy.deepcopy(source.node)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    if isinstance(node, ast.FunctionDef):
        node.decorator_list, node.returns = [], None
    node = _Hooked(source.owner).visit(node)
    statement: Any = node if isinstance(node, ast.FunctionDef) else ast.Expr(node)
    if source.owner:
        holder: Any = ast.parse(f"class {source.owner}: pass").body[0]
        holder.body, statement = [statement], holder
    # An enclosing function makes the free variables free again; its own name must not capture a global.
    defined = getattr(statement, "name", None)
    declaration = f"global {defined}" if defined and defined not in code.co_freevars else "pass"
    module: Any = ast.parse(f"def scope({', '.join(code.co_freevars)}): {declaration}")
    module.body[0].body.append(statement)
    compiled = compile_quietly(ast.fix_missing_locations(module), code.co_filename, code.co_flags & FUTURE_FLAGS)
    found = next(part for part in [*nested_codes(compiled)][2 if source.owner else 1 :] if part.co_name == code.co_name)
    hooked, originals = _holding(found, hooks).replace(co_qualname=code.co_qualname), defaultdict(list)
    for inner in nested_codes(code):
        originals[inner.co_name, inner.co_firstlineno].append(inner)
    for inner in nested_codes(hooked):
        _originals.get(inner, originals[inner.co_name, inner.co_firstlineno].copy)
    return hooked


def as_written(code: CodeType) -> list[CodeType]:
    """The user's code for a function that rewritten code has made. Lambdas on one line are not told apart."""
    return _originals.by_id.get(id(code)) or [code]


def _holding(code: CodeType, hooks: object) -> CodeType:
    constants = [_holding(c, hooks) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.replace(co_consts=(*(hooks if type(c) is str and c == _HOOKS else c for c in constants), hooks))
