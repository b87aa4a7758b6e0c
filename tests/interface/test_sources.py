"""Functions from a notebook cell, a doctest, an edited file, and with no source at all."""

import doctest
import math
import textwrap
from pathlib import Path

import pytest

import pullback as pb

NEEDS_SOURCE = """\
import math, numpy as np, pullback as pb
def f(x):
    out = np.zeros(2)
    out[0] = math.exp(x)
    return np.array([out[0], 2 * float(x)]).sum()

"""


def test_notebook_cells(run_python, engine):
    pytest.importorskip("IPython")
    show = f"print(pb.gradient(pb.differentiable(f, engine={engine!r}), 0.0))"
    cells = [NEEDS_SOURCE + show, "%config Completer.greedy = False\nf = lambda x: 5 * math.sin(x)", show]
    script = f"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in {cells!r}:
            shell.run_cell(cell, store_history=True).raise_error()
    """
    assert run_python("-c", textwrap.dedent(script)).split() == ["3.0", "5.0"]


def test_autoreload_in_a_notebook(run_python, engine):
    pytest.importorskip("IPython")
    model = "import math\n\ndef f(x): return {0} * math.sin(x)\nclass C:\n  def m(self, x): return {0} * math.exp(x)\n"
    show = f"print(*(pb.gradient(pb.differentiable(g, engine={engine!r}), 0.0) for g in (f, C().m)))"
    cells = [
        f"import os, pathlib, pullback as pb\npathlib.Path('model.py').write_text({model.format(1)!r});",
        "%load_ext autoreload\n%autoreload 2\nfrom model import C, f",
        show,
        f"pathlib.Path('model.py').write_text({model.format(20)!r})\n"
        "os.utime('model.py', (0, os.path.getmtime('model.py') + 5))",
        show,
    ]
    script = f"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in {cells!r}:
            shell.run_cell(cell, store_history=True).raise_error()
    """
    assert run_python("-c", textwrap.dedent(script)).split() == ["1.0", "1.0", "20.0", "20.0"]


def test_doctest(engine):
    text = f"""
    >>> def f(x):
    ...     return math.exp(x) + 2 * float(x)
    >>> print(pb.gradient(pb.differentiable(f, engine={engine!r}), 0.0))
    3.0
    >>> print(pb.gradient(lambda x: math.sin(x), 0.0))
    1.0
    """
    test = doctest.DocTestParser().get_doctest(text, {"math": math, "pb": pb}, "example", None, 0)
    assert tuple(doctest.DocTestRunner().run(test)) == (0, 3)


def test_function_whose_assert_pytest_rewrote(on_engine):
    def f(x):
        assert x > 0, "positive"
        return math.log(x)

    assert pb.gradient(on_engine(f), 2.0) == 0.5


def test_two_lambdas_on_one_line(on_engine):
    pair = (lambda x: 2 * math.exp(x), lambda x: 3 * math.exp(x), (lambda a: lambda x: a * math.exp(x))(4))
    assert [pb.gradient(on_engine(f), 0.0) for f in pair] == [2.0, 3.0, 4.0]


def test_command_line_has_overloading(run_python):
    script = "import numpy as np, pullback as pb; print(pb.gradient(lambda x: np.sum(3 * np.sin(x)), np.zeros(1)))"
    assert run_python("-c", script) == "[3.]\n"


def test_old_repl_is_right_or_says_why(run_python):
    lines = "try: print(pb.gradient(f, 0.0))\nexcept pb.NotDifferentiableError as error: print(error)\n\n"
    printed = run_python("-i", stdin=NEEDS_SOURCE + lines)
    assert printed == "3.0\n" or "source is not available" in printed


@pytest.mark.parametrize(
    "body",
    [
        "return math.exp(x[0])",
        "return float(x[0])",
        "return np.asarray(x).sum()",
        "return np.array([x[0], 1.0]).sum()",
        "a = np.zeros(2); a[0] = x[0]; return a.sum()",
        "a = np.zeros(2); a[:] = x; return a.sum()",
        "a = np.zeros(2); a += x; return a.sum()",
        "a = np.zeros(2); np.sin(x, out=a); return a.sum()",
    ],
)
def test_without_source_a_conversion_says_why(module_from, body):
    namespace = vars(module_from("import math, numpy as np"))
    exec(f"def f(x): {body}", namespace)
    with pytest.raises(pb.NotDifferentiableError, match="source is not available"):
        pb.gradient(namespace["f"], namespace["np"].ones(2))


@pytest.mark.parametrize("edited", ["def f(x):\n    return 3.0 * x\n", "def f(x):\n    return 2.0 + x\n", "", "def ("])
def test_edited_file_is_not_mistaken_for_the_live_function(module_from, edited):
    model = module_from("def f(x):\n    return 2.0 * x\n")
    Path(model.__file__).write_text(edited)
    assert pb.value_with_gradient(model.f, 5.0) == (10.0, 2.0)


def test_reloaded_file_is_read_again(on_engine, module_from):
    model = module_from("import math\ndef f(x):\n    return 2 * math.exp(x)\n")
    old = model.f
    assert pb.gradient(on_engine(old), 0.0) == 2.0
    module_from("import math\ndef f(x):\n    return 30 * math.exp(x)\n", model)
    assert (pb.gradient(on_engine(model.f), 0.0), pb.gradient(on_engine(old), 0.0)) == (30.0, 2.0)


def test_helper_in_another_module(on_engine, module_from):
    helpers = module_from(
        "from numpy import array\nfrom math import *\ndef turn(a):\n    return array([cos(a), sin(a)])"
    )
    assert pb.gradient(on_engine(lambda a: helpers.turn(a)[1]), 0.0) == 1.0


def test_a_line_that_became_an_assert_after_the_import(module_from):
    module = module_from("def f(x):\n    x = x * 5\n    return x\n")
    with open(module.__file__, "w") as file:
        file.write("def f(x):\n    assert x > 0\n    return x\n")
    assert pb.value_with_gradient(module.f, 2.0) == (10, 5)
