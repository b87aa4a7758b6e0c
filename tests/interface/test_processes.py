"""Derivatives in other processes."""

import os
import textwrap

import pytest

FORKS_WHILE_COMPILING = """
    import os, signal, threading, time, warnings
    import pullback as pb

    warnings.simplefilter("ignore", DeprecationWarning)  # of a fork with threads
    has_begun = threading.Event()

    @pb.primitive
    def slow(x):  # the compiler runs it for an example
        has_begun.set()
        time.sleep(0.3)
        return x, lambda dy: dy

    compiled = pb.differentiable(engine="source")
    threading.Thread(target=pb.gradient, args=(compiled(lambda x: 2 * slow(x)), 1.0)).start()
    assert has_begun.wait(60)
    if not os.fork():
        signal.alarm(20)
        print(pb.gradient(compiled(lambda x: x * x), 3.0), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_a_thread_compiles_can_compile(run_python, tmp_path):
    (tmp_path / "script.py").write_text(textwrap.dedent(FORKS_WHILE_COMPILING))
    assert run_python("script.py").split() == ["6.0"]


SENDS_ITS_FUNCTIONS = """
    import math, pathlib
    import cloudpickle
    import pullback as pb

    @pb.primitive
    def square(x):
        return x * x, lambda dy: 2 * x * dy

    @pb.differentiable(engine="source")
    def wave(x):
        return math.sin(x) + square(x)

    slopes = [pb.gradient(wave), pb.gradient(lambda x: math.exp(x) * wave(x))]
    pathlib.Path("sent").write_bytes(cloudpickle.dumps(slopes))
"""


def test_functions_of_a_script_keep_their_source_in_a_worker_of_joblib_or_dask(run_python, tmp_path):
    pytest.importorskip("cloudpickle")
    (tmp_path / "script.py").write_text(textwrap.dedent(SENDS_ITS_FUNCTIONS))
    run_python("script.py")
    printed = run_python("-c", "import pickle; print(*(f(0.0) for f in pickle.load(open('sent', 'rb'))))")
    assert printed.split() == ["1.0", "1.0"]
