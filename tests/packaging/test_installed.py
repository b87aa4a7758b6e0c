"""Installed from a wheel or a git URL, in a new environment outside the checkout that has no extra."""

import os
import shutil
import subprocess
import sys
import textwrap
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from manual import END_OF_EXAMPLE, ROOT, examples_of, script_of

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-build-isolation", "--no-index")


def output_of(*command, folder):
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    pytest.importorskip("setuptools", "70.1")  # which builds a wheel by itself
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "pullback", folder / "pullback", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def environment(home, requirement):
    """A function that runs a script where `requirement` is installed. What it needs is linked in, not downloaded."""
    venv.create(home / "env", symlinks=os.name != "nt")
    python = home / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
    packages = Path(output_of(python, "-c", "import sysconfig as s; print(end=s.get_path('purelib'))", folder=home))
    for required in map(distribution, ("numpy", "typing-extensions", "setuptools")):
        for top in {file.parts[0] for file in required.files} - {"..", "__pycache__"}:
            (packages / top).symlink_to(required.locate_file(top))
    output_of(*PIP, "--python", python, "install", *OFFLINE, "--no-compile", requirement, folder=home)

    def run(text):
        (home / "script.py").write_text(textwrap.dedent(text), encoding="utf-8")
        return output_of(python, "script.py", folder=home)

    return run


@pytest.fixture(scope="module")
def run_installed(source, tmp_path_factory):
    output_of(*PIP, "wheel", "--no-deps", *OFFLINE, ".", folder=source)
    return environment(tmp_path_factory.mktemp("home"), *source.glob("*.whl"))


@pytest.fixture
def run_installed_from_git(source, tmp_path):
    if not shutil.which("git"):
        pytest.skip("needs git")
    git = "git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    for command in ("init", "add pullback pyproject.toml README.md", "commit --message Import"):
        output_of(*git, *command.split(), folder=source)
    return environment(tmp_path, f"git+{source.as_uri()}")


@pytest.mark.parametrize("way", ["run_installed", "run_installed_from_git"], ids=["wheel", "git"])
def test_the_whole_package_is_installed_and_the_readme_needs_no_extra(way, request):
    run = request.getfixturevalue(way)
    installed = Path(run("import pullback; print(end=pullback.__path__[0])"))

    def files(folder):
        return {file.relative_to(folder) for file in folder.rglob("*") if file.suffix in (".py", ".typed")}

    assert not installed.is_relative_to(ROOT)
    assert files(installed) == files(ROOT / "pullback")
    examples = examples_of(ROOT / "README.md")
    printed = run(script_of(examples)).split(END_OF_EXAMPLE)
    assert [text.strip() for text in printed[:-1]] == [(example.output or "").strip() for example in examples]


DECAY = """
    import numpy as np
    import pullback as pb

    def decayed(rate):
        amount = np.ones(3)
        for _ in range(1000):
            amount[:] = amount * (1 - rate)
        return amount.sum()
"""


def test_without_llvmlite_generated_source_runs_and_explain_says_what_to_install(run_installed):
    printed = run_installed(f"""{DECAY}
    import sys

    for _ in range(30):
        assert np.isclose(pb.gradient(decayed, 0.001), -3000 * 0.999**999, rtol=1e-10)
    assert "pullback.compiler" in sys.modules
    assert np.isclose(pb.hessian(pb.differentiable(decayed, engine="source"), 0.001), 3000 * 999 * 0.999**998)
    print(pb.explain(decayed, 0.001))
    """)
    assert 'runs on the "source" engine' in printed
    assert "pip install llvmlite" in printed


@pytest.mark.parametrize(
    "call, remedy",
    [
        ("pb.gradient(pb.differentiable(decayed, engine='native'), 0.001)", "[fast]"),
        ("pb.jacobian(np.sin, np.ones(3), sparse=True)", "[scipy]"),
        ("pb.learn.minimize(decayed, 0.001)", "[learn]"),
        ("pb.plot.derivatives(np.sin, (0, 1), points=2)", "[teach]"),
    ],
)
def test_a_feature_that_needs_an_extra_names_it(run_installed, call, remedy):
    assert remedy in run_installed(f"""{DECAY}
    try:
        {call}
    except pb.PullbackError as error:
        print(error)
    """)
