"""Making a failing program small, by removing statements and replacing expressions with their parts.

Each trial compiles the program, so this greedy search on the text is used in place of Hypothesis's own.
"""

import ast
import re


def _smaller_statements(tree):
    for node in ast.walk(tree):
        for field in ("body", "orelse", "finalbody") if node is not tree else ():
            if isinstance(block := getattr(node, field, None), list):
                for at in reversed(range(len(block))):
                    rest = block[:at] + block[at + 1 :]
                    yield node, field, rest or [ast.Pass()] * (field == "body")
                    if isinstance(block[at], ast.If | ast.For | ast.While | ast.Try):
                        yield node, field, block[:at] + block[at].body + block[at + 1 :]


def _parts(node):
    children = [child for child in ast.iter_child_nodes(node) if child is not getattr(node, "func", None)]
    return [child for child in children if isinstance(child, ast.expr)] + [ast.Name(name) for name in "sx"]


def _smaller_expressions(tree):
    for node in ast.walk(tree.body[-1]):
        for field, child in ast.iter_fields(node):
            if isinstance(child, ast.expr) and field != "func":
                yield from ((node, field, part) for part in _parts(child))
            elif field in ("args", "elts") and isinstance(child, list):
                for at, item in enumerate(child):
                    yield from ((node, field, [*child[:at], part, *child[at + 1 :]]) for part in _parts(item))


def _ends(tree):
    """Whether each `while` loop still tests and advances its counter."""
    loops = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.While)]
    return all(re.match(r"while (j\d+) < (n|5) - 1( and .*)?:\n +\1 \+= 1\b", loop) for loop in loops)


def shrunk(text, still_fails):
    text, tried = ast.unparse(ast.parse(text)) + "\n", set()
    for edits in (_smaller_statements, _smaller_expressions, _smaller_statements):
        at = 0
        while at < len(candidates := [*edits(tree := ast.parse(text))]):
            setattr(*candidates[at])
            smaller = ast.unparse(tree) + "\n"
            if len(smaller) < len(text) and smaller not in tried and _ends(tree) and still_fails(smaller):
                text, at = smaller, max(0, at - 2)
            else:
                at += 1
            tried.add(smaller)
    return text
