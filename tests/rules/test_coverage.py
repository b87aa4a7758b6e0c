"""Every rule is reached by a sample call, and every NumPy function has a rule or a stated reason."""

import ast
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sample_calls import all_rows, run_watched

from pullback.closures import shortcuts
from pullback.closures.tape import Tape
from pullback.rules import surface, table
from pullback.rules.arithmetic import add

SCRIPT = Path(__file__).parents[2] / "docs" / "make_supported.py"
supported = runpy.run_path(str(SCRIPT))

# No sample call can reach these with closures, where integers are never traced.
OF_INTEGERS = {
    *"eye identity tri indices diag_indices tril_indices triu_indices zeros ones empty".split(),
    *"packbits unpackbits ravel_multi_index unravel_index".split(),
    *"bitwise_and bitwise_or bitwise_xor bitwise_count invert left_shift right_shift gcd lcm".split(),
}
# Finite differences cannot check these, or they warn; `test_rearranging.py` calls them.
TESTED_APART = {"float16", "row_stack"}


@pytest.fixture(scope="module")
def reached():
    """The functions whose definitions or operations run when every row is differentiated."""
    seen = set()
    recorders = [Tape.apply.__code__, *(make(add, None).__code__ for make in (shortcuts.unary, shortcuts.binary))]

    def note(frame, event, argument):  # a wrapper would add a frame, which the engine would take for the user's
        if frame.f_code is table.Definition.__call__.__code__:
            seen.add(frame.f_locals["self"].function)
        elif event == "call" and frame.f_code in recorders:
            op = frame.f_locals["op"]
            seen.update({(op.spells or op).evaluate, op.evaluate})

    run_watched(all_rows(), note)
    return seen


def test_every_rule_has_a_row(reached):
    excused = {getattr(np, name, None) for name in OF_INTEGERS | TESTED_APART}
    missing = supported["functions_with_rules"]() - reached - excused
    assert not missing, "No row reaches " + ", ".join(sorted(map(supported["full_name"], missing)))


def test_every_array_method_has_a_row():
    table.load_families()
    trees = [ast.parse(path.read_text()) for path in Path(__file__).parent.glob("rows_*.py")]
    attributes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    used = {node.attr for node in attributes if ast.unparse(node.value) not in ("np", "np.linalg", "math")}
    assert {*surface.METHODS, *surface.ATTRIBUTES} - used == set()


def test_every_numpy_function_has_a_rule_or_a_reason():
    explained = {name for names in supported["WITHOUT_A_RULE"].values() for name in names.split()}
    lacking = supported["numpy_names_without_rules"]()
    assert lacking - explained == set()
    assert {name for name in explained - lacking if hasattr(np, name)} == set(), "These have rules now"


def test_the_list_in_the_manual_is_current():
    page = SCRIPT.with_name("supported.md").read_text()
    if supported["versions"]() not in page:
        pytest.skip("The page was made with other versions, whose public names differ.")
    made = subprocess.run([sys.executable, SCRIPT, "-"], capture_output=True, text=True, check=True).stdout
    assert made == page, "Run: python docs/make_supported.py"
