"""Every Python example in the manual runs, and prints what the manual says."""

import ast
import pkgutil
import re
import runpy
from doctest import ELLIPSIS, NORMALIZE_WHITESPACE, OutputChecker

import numpy as np
import pytest
from manual import END_OF_EXAMPLE, PAGES, ROOT, examples_of, script_of

import pullback as pb

GEOMETRY = "def length(p):\n    squared = np.sum(p * p)\n    return np.sqrt(squared)\nimport numpy as np\n"
ROSENBROCK = "rosenbrock = lambda p: 100 * (p[1] - p[0] ** 2) ** 2 + (1 - p[0]) ** 2\n"
IMPORTS = "import numpy as np\nimport pullback as pb\n"  # which the pages take for granted
GIVEN = {"teaching.md": "from geometry import length\nfrom scipy.optimize import minimize\n" + ROSENBROCK}
NEEDS = {
    "guide.md": ["scipy"],
    "learn.md": ["scipy", "sklearn"],
    "scipy-and-pandas.md": ["scipy", "pandas"],
    "teaching.md": ["scipy", "matplotlib"],
}


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=lambda page: page.name)
def test_a_page_runs_as_one_script(page, tmp_path, run_python, monkeypatch):
    for package in NEEDS.get(page.name, ()):
        pytest.importorskip(package)
    monkeypatch.setenv("MPLBACKEND", "agg")
    examples = examples_of(page)
    (tmp_path / "geometry.py").write_text(GEOMETRY)
    script = tmp_path / "example.py"
    script.write_text(IMPORTS + GIVEN.get(page.name, "") + script_of(examples), encoding="utf-8")
    for example, printed in zip(examples, run_python(script).split(END_OF_EXAMPLE)[:-1], strict=True):
        if example.output is not None:
            assert OutputChecker().check_output(example.output, printed, ELLIPSIS | NORMALIZE_WHITESPACE), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes_being_run(page):
    """Such as one that is indented, or is marked `py`."""
    text = re.sub(r"^```(python|sh)?\n.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
    assert "```" not in text


@pytest.mark.parametrize("module", [pb, pb.learn, pb.plot], ids=lambda module: module.__name__)
def test_the_reference_has_every_public_name(module):
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in module.__all__ if not re.search(rf"`@?{name}\b", reference)] == []


def test_the_stated_limits_are_those_of_the_code():
    pytest.importorskip("scipy")  # one limit is in the module for sparse matrices
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = re.findall(r"\| ([\d,]+) \|.* `([\w.]+)` \|$", page, re.MULTILINE)
    assert stated
    for number, constant in stated:
        assert pkgutil.resolve_name(f"pullback.{constant}") == int(number.replace(",", "")), constant


def test_the_quoted_errors_are_those_of_the_code():
    quoted = re.findall(r'^\| "(.*?)" \|', (ROOT / "docs" / "errors.md").read_text(encoding="utf-8"), re.MULTILINE)
    trees = [ast.parse(file.read_text(encoding="utf-8")) for file in (ROOT / "pullback").rglob("*.py")]
    texts = "\n".join(str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    assert quoted
    assert [phrase for phrase in quoted if phrase not in texts] == []


@pytest.mark.parametrize(
    "call",
    [
        lambda: pb.gradient(lambda x, n: sum(x for _ in range(n)), 2, 3),
        lambda: pb.gradient(lambda x: x, 2.0, engine="source"),
    ],
)
def test_the_quoted_type_errors_are_those_that_python_raises(call):
    quoted = re.findall(r"^\| `(.*?)`", (ROOT / "docs" / "errors.md").read_text(encoding="utf-8"), re.MULTILINE)
    with pytest.raises(TypeError, match="|".join(map(re.escape, quoted))):
        call()


def test_the_trace_table_is_the_one_shown(tmp_path, capsys):
    """It has line numbers, so its example runs as a file of its own."""
    page = ROOT / "docs" / "teaching.md"
    example = next(example for example in examples_of(page) if "pb.trace(f" in example.code)
    (script := tmp_path / "example.py").write_text(example.code, encoding="utf-8")
    runpy.run_path(str(script), {"np": np, "pb": pb})
    assert f"```\n{capsys.readouterr().out}```" in page.read_text(encoding="utf-8")
