import numpy as np
import pytest

from pullback.compiler.ir import Program, Type, Var, type_of
from pullback.compiler.staging import Staging
from pullback.operators.compiled import has_llvm
from pullback.operators.versions import Versions

collect_ignore_glob = [] if has_llvm() else ["test_*.py"]


@pytest.fixture
def natively():
    """The list of results of a NumPy function, from machine code alone. A Fault is not caught."""
    from pullback.native.running import compile_natively

    def run(function, *args, may_call=()):
        trace, calls = Staging(), []
        inputs = [Var(Type(arg.shape, arg.dtype) if type(arg) is np.ndarray else type_of(arg)) for arg in args]
        outputs = [*map(trace.atom, function(*map(trace.wrap, inputs)))]
        compiled = compile_natively(Program(inputs, trace.builder.scopes[0].body, outputs), calls)
        assert {name for _, name in calls} <= {*may_call}
        return compiled(*args)

    return run


@pytest.fixture
def fallbacks(monkeypatch):
    """The engine of each call that was meant for compiled code, but ran on closures."""
    calls, on_closures = [], Versions.on_closures

    def counted(versions, roots):
        calls.extend({versions.engine} - {"closures"})
        return on_closures(versions, roots)

    monkeypatch.setattr(Versions, "on_closures", counted)
    return calls
