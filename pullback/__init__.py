"""Automatic differentiation of the NumPy code that you already have."""

import importlib
from typing import TYPE_CHECKING

from .errors import CompileError, NotDifferentiableError, PullbackError
from .operators.combinators import chain, compose, fan_out, parallel
from .operators.elementary import log, sigmoid
from .operators.forward import derivative, value_with_derivative, value_with_differential
from .operators.marking import differentiable
from .operators.recomputing import recompute
from .operators.reverse import gradient, value_with_gradient, value_with_pullback
from .operators.stopping import with_derivative, without_derivative
from .values.fields import TangentVector, no_derivative
from .values.tangents import flatten, move, zero_tangent

__all__ = [
    "CompileError",
    "NotDifferentiableError",
    "PullbackError",
    "TangentVector",
    "chain",
    "check_derivatives",
    "compose",
    "derivative",
    "differentiable",
    "differential_of",
    "explain",
    "fan_out",
    "flatten",
    "gradient",
    "hessian",
    "hessian_vector_product",
    "jacobian",
    "log",
    "move",
    "no_derivative",
    "parallel",
    "primitive",
    "pullback_of",
    "recompute",
    "sigmoid",
    "source",
    "trace",
    "value_with_derivative",
    "value_with_differential",
    "value_with_gradient",
    "value_with_pullback",
    "with_derivative",
    "without_derivative",
    "zero_tangent",
]

if TYPE_CHECKING:
    from . import learn as learn
    from . import plot as plot
    from .operators.checking import check_derivatives
    from .operators.explaining import explain
    from .operators.matrices import hessian, hessian_vector_product, jacobian
    from .operators.primitives import differential_of, primitive, pullback_of
    from .operators.showing import source
    from .teach.tracing import trace
else:
    # What a first gradient does not need loads on first use.
    _LATER = {
        "check_derivatives": "operators.checking",
        "explain": "operators.explaining",
        **dict.fromkeys(("hessian", "hessian_vector_product", "jacobian"), "operators.matrices"),
        **dict.fromkeys(("differential_of", "primitive", "pullback_of"), "operators.primitives"),
        "source": "operators.showing",
        "trace": "teach.tracing",
    }

    def __getattr__(name):
        if name in ("learn", "plot"):
            return importlib.import_module(f"{__name__}.{name}")
        if name in _LATER:
            return globals().setdefault(name, getattr(importlib.import_module(f"{__name__}.{_LATER[name]}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
