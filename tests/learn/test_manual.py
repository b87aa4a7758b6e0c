"""The manual's examples run, and the package keeps to the public names of `pullback`."""

import ast
import re
import runpy
from pathlib import Path

import pullback as pb
from pullback import learn


def test_the_examples_run_as_one_script(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "learn.md").read_text(encoding="utf-8")
    script = tmp_path / "examples.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), encoding="utf-8")
    assert "restored" in runpy.run_path(str(script))


def test_only_public_names_are_used():
    for file in Path(learn.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.level < 2 and not node.module.startswith("pullback"), file
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "pb":
                assert node.attr in pb.__all__, file
