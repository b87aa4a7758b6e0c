"""The package keeps to the public names of `pullback`."""

import ast
from pathlib import Path

import pullback as pb
from pullback import learn


def test_only_public_names_are_used():
    for file in Path(learn.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.level < 2 and not node.module.startswith("pullback"), file
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "pb":
                assert node.attr in pb.__all__, file
