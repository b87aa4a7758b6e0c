"""Fixtures shared by all tests."""

import functools
import importlib.util
import itertools
import os
import subprocess
import sys
import textwrap
import traceback
from pathlib import Path

import pytest
from optional import is_absent

import pullback as pb
from pullback.errors import PACKAGE_FOLDER

_module_numbers = itertools.count()


class Module(pytest.Module):
    """A file of tests is skipped if it imports an optional package that is not installed."""

    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            if isinstance(cause := error.__cause__, ImportError) and is_absent(cause.name):
                pytest.skip(f"needs {cause.name}", allow_module_level=True)
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """So is one test. But the library must ask for an extra by name: a bare import that fails in it is a fault."""
    try:
        return (yield)
    except ImportError as error:
        is_in_library = traceback.extract_tb(error.__traceback__)[-1].filename.startswith(PACKAGE_FOLDER)
        if is_absent(error.name) and (isinstance(error, pb.PullbackError) or not is_in_library):
            pytest.skip(f"needs {error.name}")
        raise


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(params=["closures", "source", "native"])
def engine(request):
    """The name of each engine in turn."""
    if request.param == "native":
        pytest.importorskip("llvmlite")
    return request.param


@pytest.fixture
def on_engine(engine):
    """`@pb.differentiable`, with each engine in turn."""
    return functools.partial(pb.differentiable, engine=engine)


@pytest.fixture
def module_from(tmp_path, monkeypatch):
    """Write source to a file and import it. Given a module as well, overwrite its file and run it again."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(source, module=None):
        name = module.__name__ if module else f"written_{next(_module_numbers)}"
        (path := tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        spec = importlib.util.spec_from_file_location(name, path)
        module = module or importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def run_python(tmp_path):
    """Run a fresh interpreter that imports this copy of the package, and give what it printed."""

    def run(*args, stdin=None):
        variables = {**os.environ, "PYTHONPATH": str(Path(pb.__file__).parent.parent), "IPYTHONDIR": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, *args], input=stdin, capture_output=True, text=True, cwd=tmp_path, env=variables
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
