"""A decorated function looks like itself to `help`, editors and type checkers."""

import inspect
import pydoc
from pathlib import Path

import pytest

import pullback as pb


def energy(x: float, stiffness: float = 2.0, *, label: str = "") -> float:
    """The energy of a spring."""
    return stiffness * x * x / 2


@pytest.mark.parametrize("decorate", [pb.differentiable, pb.differentiable(wrt="x", engine="source"), pb.primitive])
def test_help_shows_the_name_signature_and_docstring(decorate):
    decorated = decorate(energy)
    assert inspect.signature(decorated) == inspect.signature(energy)
    assert (decorated.__name__, decorated.__module__) == ("energy", __name__)
    shown = pydoc.render_doc(decorated, renderer=pydoc.plaintext)
    assert f"energy{inspect.signature(energy)}" in shown
    assert energy.__doc__ in shown


def test_a_decorated_method_loses_only_self():
    class Spring:
        @pb.differentiable
        def energy(self, x: float) -> float:
            return x * x

    assert str(inspect.signature(Spring().energy)) == "(x: float) -> float"


TYPED = """\
from collections.abc import Callable
import pullback as pb

@pb.differentiable
def bare(x: float) -> float:
    return x * x

@pb.differentiable(wrt="x")
def chosen(x: float, label: str) -> float:
    return x * x

class Spring:
    @pb.differentiable
    def energy(self, x: float) -> float:
        return x * x

@pb.primitive
def square(x: float) -> tuple[float, Callable[[float], float]]:
    return x * x, lambda v: 2 * x * v

right: float = bare(1.0) + chosen(1.0, label="a") + Spring().energy(1.0) + Spring.energy(Spring(), 1.0) + square(1.0)
chained = square >> square >> bare
Spring().energy("text")  # type: ignore[arg-type]
square(1.0, 2.0)  # type: ignore[call-arg]
text: str = square.with_pullback(1.0)[0]  # type: ignore[assignment]
bare("text")  # type: ignore[arg-type]
chosen(1.0)  # type: ignore[call-arg]
wrong: str = bare(1.0)  # type: ignore[assignment]
"""


def test_a_type_checker_sees_the_signature(run_python, monkeypatch):
    """Under --strict, an `ignore` that hides no error is itself an error."""
    pytest.importorskip("mypy")
    monkeypatch.setenv("MYPYPATH", str(Path(pb.__file__).parents[1]))
    assert "Success" in run_python("-m", "mypy", "--strict", "--follow-imports=silent", "-c", TYPED)
