"""Each elementwise operation that has a native form, on the awkward values of each dtype, against NumPy and Python."""

import contextlib
import itertools
import math
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from pullback.compiler.ir import Fault
from pullback.native import elements
from pullback.native.llvm.code import is_supported
from pullback.rules.table import UFUNC_OPS

DTYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64".split()
MIXED = [("int64", "uint64"), ("int8", "uint8"), ("bool", "int8"), ("int64", "float32"), ("uint64", "float64")]
UFUNCS = [ufunc for ufunc in UFUNC_OPS if ufunc.__name__ in elements._NATIVE and ufunc.__name__ in vars(np)]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.1, -0.5, 1.5, 2.5, -3.0, 7.0, 1e-40, 1e30, -1e30, math.inf, -math.inf, math.nan]
# For some dtypes these are left to NumPy.
IN_NUMPY = "fmod nextafter less less_equal greater greater_equal equal not_equal isnan isinf isfinite".split()
IN_NUMPY += "logical_and logical_or logical_xor logical_not reciprocal".split()
SIGN_OF_ZERO_IS_FREE = (np.maximum, np.minimum, np.fmax, np.fmin)


def awkward(dtype):
    if (dtype := np.dtype(dtype)).kind in "fb":
        return np.array(FLOATS if dtype.kind == "f" else [False, True], dtype)
    limits = np.iinfo(dtype)
    return np.array([n for n in (0, 1, -1, 2, -2, 3, -7, 100, limits.min, limits.max) if n >= limits.min], dtype)


def assert_each_matches(natively, functions, *args):
    expected, may_call = {}, any(arg.dtype != np.float64 for arg in args)
    for name, function in functions.items():
        with contextlib.suppress(TypeError), np.errstate(all="ignore"):
            if is_supported((result := function(*args)).dtype):
                expected[name] = result
    results = natively(lambda *args: [functions[name](*args) for name in expected], *args, may_call=IN_NUMPY * may_call)
    for name, found in zip(expected, results, strict=True):
        wanted = expected[name]
        assert found.dtype == wanted.dtype, name
        if wanted.dtype.kind != "f":
            assert_array_equal(found, wanted, name)
            continue
        assert_allclose(
            found, wanted, 4 * np.finfo(wanted.dtype).eps, np.finfo(wanted.dtype).smallest_subnormal, err_msg=name
        )
        if functions[name] not in SIGN_OF_ZERO_IS_FREE:
            assert_array_equal(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0]), name)


@pytest.mark.parametrize("dtype", DTYPES)
def test_unary(natively, dtype):
    functions = {ufunc.__name__: ufunc for ufunc in UFUNCS if ufunc.nin == 1}
    functions |= {f"power {n}": lambda x, n=n: np.power(x, n) for n in (0, 1, 2, 3, -1.0, -2.0)}
    assert_each_matches(natively, functions, awkward(dtype))


@pytest.mark.parametrize("first, second", [*zip(DTYPES, DTYPES), *MIXED])
def test_binary(natively, first, second):
    functions = {ufunc.__name__: ufunc for ufunc in UFUNCS if ufunc.nin == 2}
    functions["where"] = lambda a, b: np.where(a, a, b)
    if np.result_type(first, second).kind != "f":
        del functions["power"]  # stays in Python
    a, b = (np.ravel(grid) for grid in np.meshgrid(awkward(first), awkward(second)))
    assert_each_matches(natively, functions, a, b)


@pytest.mark.parametrize("dtype", DTYPES)
def test_conversions_and_reductions(natively, dtype):
    x = awkward(dtype) if "float" not in dtype else np.array([-0.0, 0.0, 0.9, 1.5, 100.7], dtype)
    functions = {other: lambda x, other=other: x.astype(other) for other in DTYPES}
    for reduce in (np.sum, np.prod, np.max, np.min, np.any, np.all, np.cumsum):
        functions[reduce.__name__] = lambda x, reduce=reduce: reduce(x[1:])
    assert_each_matches(natively, functions, x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_float_becomes_an_unsigned_integer_beyond_the_signed_ones(natively, dtype):
    x = np.array([0, 3.5, 2.0**62, 2.0**63, 1.8e19], dtype)
    assert_each_matches(natively, {"uint64": lambda x: x.astype(np.uint64)}, x)


def test_search_of_a_table_that_holds_only_nan():
    f = pb.differentiable(lambda x, table: x * np.searchsorted(table, x), engine="native")
    assert pb.gradient(f, 1.0, np.array([np.nan]), wrt=0) == 0


@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint64", "float32"])
def test_comparison_with_a_python_number_out_of_range(natively, dtype):
    numbers = [-1, 300, 2**63, 0.1]
    functions = {f"{test} {n}": lambda x, test=test, n=n: test(x, n) for test in (np.less, np.equal) for n in numbers}
    assert_each_matches(natively, functions, awkward(dtype))


@pytest.mark.parametrize("name", ["add", "mul", "truediv", "floordiv", "mod", "lt"])
def test_python_numbers_give_pythons_result_or_a_fault(natively, name):
    function = getattr(operator, name)
    pairs = [*itertools.product([7, -7.5], [-2, 0, 0.0]), (2**62, 2**62), (-(2**63), -1), (1.0, 0.1)]
    for a, b in pairs:
        try:
            expected = function(a, b)
        except ZeroDivisionError:
            expected = None
        if expected is None or (type(expected) is int and not -(2**63) <= expected < 2**63):
            with pytest.raises(Fault):
                natively(lambda a, b: [function(a, b)], a, b)
        else:
            assert repr(natively(lambda a, b: [function(a, b)], a, b)[0]) == repr(expected)
