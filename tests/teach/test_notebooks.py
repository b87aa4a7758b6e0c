import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

TUTORIALS = Path(__file__).parents[2] / "tutorials"
each_notebook = pytest.mark.parametrize("path", sorted(TUTORIALS.glob("*.ipynb")), ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@each_notebook
def test_notebook_runs_without_warnings(path):
    """The solutions to the exercises hold assertions, so running checks them."""
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": TUTORIALS}}).execute()
    errors = [out.text for cell in code_cells(notebook) for out in cell.outputs if out.get("name") == "stderr"]
    assert not [text for text in errors if "Warning" in text]


@each_notebook
def test_notebook_is_saved_after_one_clean_run(path):
    cells = code_cells(nbformat.read(path, as_version=4))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert any(cell.outputs for cell in cells)
    assert not re.search(r"ipykernel_\d|site-packages|[\s\"'](/tmp|/home|/Users)/", path.read_text(encoding="utf-8"))
