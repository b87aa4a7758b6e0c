"""What the rules and the engines assume of NumPy: signatures, promotion, views, overlap and dispatch.

The installed NumPy is the reference in every test, so a release that changes one of these is noticed.
"""

import copy
import inspect
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recorded_calls import filled, recorded_calls

import pullback as pb
from pullback.errors import name_of
from pullback.rules import table

both_engines = pytest.mark.parametrize("engine", ["closures", "source"])


def value_on(engine, f, *args, **options):
    return pb.value_with_pullback(pb.differentiable(f, engine=engine), *copy.deepcopy(args), **options)[0]


def assert_right(f, marked, x):
    assert_allclose(pb.value_with_pullback(marked, x)[0], f(x), rtol=1e-13)
    pb.check_derivatives(f, x, order=1)
    assert_allclose(pb.jacobian(marked, x), pb.jacobian(f, x), rtol=1e-12)


# Signatures

OTHER_DEFAULTS = {"step", "density", "k", "maxpower"}  # each means the same as NumPy's, or lifts a limit


def differences_of_signature(function, body):
    try:
        theirs, ours = (inspect.signature(f).parameters for f in (function, body))
    except ValueError:  # older NumPy gives its compiled functions none
        return
    positional = ([p for p in each.values() if p.kind <= p.POSITIONAL_OR_KEYWORD] for each in (theirs, ours))
    yield from (a.name for a, b in zip(*positional) if a.kind == a.POSITIONAL_OR_KEYWORD and a.name != b.name)
    for name in theirs.keys() & ours.keys() - OTHER_DEFAULTS:
        a, b = theirs[name].default, ours[name].default
        if a is not np._NoValue and inspect.Parameter.empty not in (a, b) and repr(a) != repr(b):
            yield f"{name}={b!r}"


def test_definitions_have_numpys_names_order_and_defaults():
    table.load_families()
    functions = [
        f for f in table.DEFINITIONS if name_of(f).startswith("numpy.") and not isinstance(f, np.ufunc | type | tuple)
    ]
    found = {name_of(f): [*differences_of_signature(f, table.DEFINITIONS[f].body)] for f in functions}
    assert len(found) > 400
    assert {name: differences for name, differences in found.items() if differences} == {}


# Promotion in ufuncs

NUMBERS = [np.ones(2, code) for code in ("f8", "f4", "c8", "i8", "u1", "?")] + [np.float64(1), np.float32(1), 1.0, 1]


def has_a_loop(ufunc, operands):
    try:
        ufunc(*operands)
    except TypeError:
        return False
    return True


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@both_engines
def test_every_ufunc_promotes_as_in_numpy(engine):
    """Python's numbers are weak, NumPy's are strong, and integers divide to floats."""
    for ufunc in {f for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature} - {np.isnat}:
        partners = itertools.product(range(len(NUMBERS)), *[(1, 3, 8)] * (ufunc.nin - 1))
        choices = [choice for choice in partners if has_a_loop(ufunc, [NUMBERS[i] for i in choice])]

        def types(numbers, ufunc=ufunc, choices=choices):
            results = [ufunc(*[numbers[i] for i in choice]) for choice in choices]
            return [(result[0] if ufunc.nout > 1 else result).dtype.num * 1.0 for result in results]

        assert value_on(engine, types, NUMBERS) == types(NUMBERS), ufunc


# The result of every function: its type, and whether it is a view


def single(x):
    return x.astype("c8" if x.dtype.kind == "c" else "f4") if isinstance(x, np.ndarray | np.generic) else x


def variants(operands):
    """(layout, operands, the position of one that is held constant as integers)"""
    yield from ((layout, operands, None) for layout in ("C", "F", "strided"))
    singles = [*map(single, operands)]
    yield "C", singles, None
    for i, x in enumerate(operands[:2]):
        yield "C", [*singles[:i], np.ravel(x)[0].item() if np.size(x) else x, *singles[i + 1 :]], None
        if len(operands) > 1 and np.all(np.isfinite(x)):
            yield "C", [*singles[:i], np.asarray(x)[()], *singles[i + 1 :]], None
            yield "C", singles, i


def laid_out(x, layout):
    if not isinstance(x, np.ndarray) or not x.ndim:
        return x
    return x.T.copy().T if layout == "F" else np.repeat(x, 2, -1)[..., ::2] if layout == "strided" else x.copy()


def numbers_in(value):
    if isinstance(value, list | tuple):
        return [number for part in value for number in numbers_in(part)]
    return [value] if isinstance(value, np.ndarray | np.generic | int | float | complex) else []


def observer(call, layout, operands, constant):
    integers = None if constant is None else np.ceil(3 * np.real(operands[constant])).astype(int)

    def observe(operands):
        """The results; the same after the operands are overwritten; and the flags of each."""
        operands = [integers.copy() if i == constant else laid_out(x, layout) for i, x in enumerate(operands)]
        kwargs = {name: filled(value, operands) for name, value in call.kwargs.items()}
        results = numbers_in(call.function(*filled(call.args, operands), **kwargs))
        before = [np.copy(result) for result in results]
        for x in operands:
            if isinstance(x, np.ndarray):
                x[...] = 2 * x + 1
        arrays = [result for result in results if np.ndim(result) and np.size(result)]
        flags = [(result.flags.writeable, result.flags.c_contiguous) for result in arrays]
        return before, [np.copy(result) for result in results], flags

    return observe


def differences_of_result(call, layout, found, expected):
    for name, ours, theirs in zip(("value", "view"), found, expected):
        for a, b in zip(ours, theirs, strict=True):
            if a.shape != b.shape or not np.allclose(a, b, rtol=1e-3, atol=1e-4, equal_nan=True):
                yield name
            # NumPy's own types for these follow no rule, and differ between its versions.
            if a.dtype != b.dtype and not call.name.startswith(("polynomial.", "quantile")):
                yield "dtype"
    for (is_writeable, is_contiguous), (can_write, must_be_contiguous) in zip(found[2], expected[2], strict=True):
        if is_writeable != can_write and not call.name.startswith("broadcast_"):  # of a number, or deprecated
            yield "writeable"
        if layout == "C" and can_write and must_be_contiguous > is_contiguous and call.name != "linalg.eig":
            yield "layout"  # a store through `ravel` would be lost


def cases_for(engine):
    """Compiling takes longer, so that engine has one variant of each function, and every layout of each view."""
    calls = [call for call in recorded_calls() if call.name != "empty_like"]
    if engine == "source":
        calls = [*{call.name: call for call in calls}.values()]
    for number, call in enumerate(calls):
        cases = [*variants(call.operands)]
        for i, case in enumerate(cases):
            try:
                expected = observer(call, *case)(copy.deepcopy(case[1]))
            except Exception:  # NumPy does not take this variant
                continue
            is_view = not all(np.array_equal(a, b, equal_nan=True) for a, b in zip(*expected[:2]))
            if engine == "closures" or i == number % len(cases) or is_view and i < 3:
                yield call, case, expected


@pytest.mark.filterwarnings("ignore")
@both_engines
def test_every_result_has_numpys_type_and_is_a_view_where_numpys_is(engine):
    differences, refused, compared = set(), 0, 0
    for call, case, expected in cases_for(engine):
        try:
            found = value_on(engine, observer(call, *case), case[1])
        except (pb.CompileError, pb.NotDifferentiableError):
            refused += 1
        else:
            compared += 1
            differences |= {
                (call.name, case[0], what) for what in differences_of_result(call, case[0], found, expected)
            }
    assert differences == set()
    assert compared > 300 and refused < compared / 10


# Overlap


def overlapping_stores(a):
    a[1:] = a[:-1]
    a[:] = a[::-1]
    a[:3] = a[::2]
    a[[1, 2, 3]] = a[:3]
    a[np.arange(6) > 1] = a[:4] * a[5]
    square = a[:4].reshape(2, 2)
    square[...] = square.T


def overlapping_ufuncs(a):
    a[1:] += a[:-1]
    a[::2] *= a[:3]
    np.subtract(a[::-1], a, out=a, where=np.arange(6) != 2)
    np.cumsum(a[:5], out=a[1:])
    square = a[:4].reshape(2, 2)
    square += square.T
    square @= square
    np.modf(a[:3], out=(a[1:4], None))


def repeated_indices(a):
    a[[0, 0, 1]] = a[3:] ** 2  # the last one stays
    a[[2, 2]] += a[4:]  # and is added once
    np.add.at(a, [5, 5, 0], a[3:])  # each is added, as it was before the call
    np.multiply.at(a, [1, 1, 2], a[:3])
    np.put(a, [1, 2, 1], a[:3])


@pytest.mark.parametrize("change", [overlapping_stores, overlapping_ufuncs, repeated_indices])
def test_operands_are_read_before_the_output_is_written(change, on_engine):
    def f(x):
        a = np.sin(x)
        change(a)
        return a

    assert_right(f, on_engine(f), np.arange(1.0, 7.0))


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda a: a[::-1].copy()[::-1]])
def test_the_write_that_stays_is_the_one_with_the_derivative(layout, on_engine):
    """NumPy does not say which of several writes to an element stays, and it depends on the layouts."""

    def f(x, index):
        a = np.zeros(3)
        a[index] = x
        return np.sum(a)

    x, index = layout(np.array([[1.0, 2, 4], [8, 16, 32]])), layout(np.array([[0, 1, 2], [1, 2, 0]]))
    value, slopes = pb.value_with_gradient(on_engine(f), x, index, wrt=0)
    assert value == np.sum(slopes * x)


# Dispatch


class Doubled:
    """Converting it to an array would lose its meaning."""

    def __init__(self, numbers):
        self.numbers = numbers

    def __array__(self, dtype=None, copy=None):
        return self.numbers

    def __rmul__(self, other):
        return 2 * self.numbers * other


class OptingOut(Doubled):
    __array_ufunc__ = None


class Outranking(Doubled):
    __array_priority__ = 1.0


class Dispatching(Doubled):
    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return getattr(ufunc, method)(*[2 * x.numbers if x is self else x for x in inputs], **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        return function(*[2 * x.numbers if x is self else x for x in args], **kwargs)


@pytest.mark.parametrize(
    "kind, f",
    [
        *((kind, lambda x, other: np.sum(x * other)) for kind in (OptingOut, Outranking, Dispatching)),
        (Dispatching, lambda x, other: np.sum(x - other)),
        (Dispatching, lambda x, other: np.sum(np.hypot(x, other))),
        (Dispatching, lambda x, other: np.sum(np.multiply.outer(x, other))),
        (Dispatching, lambda x, other: np.dot(x, other)),
    ],
)
def test_another_kind_of_array_has_its_say(kind, f, on_engine):
    x, other = np.array([1.0, 2.0]), kind(np.array([3.0, 5.0]))
    for _ in range(2):
        try:
            value, slopes = pb.value_with_gradient(on_engine(f), x, other, wrt=0)
        except pb.CompileError:
            value, slopes = pb.value_with_gradient(f, x, other, wrt=0)
        assert value == f(x, other)
        assert_allclose(slopes, [(f(x + step, other) - f(x - step, other)) / 2e-6 for step in 1e-6 * np.eye(2)])
        other.numbers += 1


def test_a_ufunc_gives_back_the_outputs_that_it_was_given(on_engine):
    def f(x):
        whole, kept = np.zeros(2), np.ones(2)
        first, second = np.divmod(x, 2, out=(whole, None))
        third = np.multiply(x, x, kept, where=np.array([True, False]))
        first += second
        third += 1
        return whole * kept

    assert_right(f, on_engine(f), np.array([2.5, 7.25]))


def test_a_list_times_a_run_time_integer_is_repeated():
    def f(c, m):
        return np.polynomial.polynomial.polyint(c, m)

    for m in range(1, 5):
        assert_allclose(value_on("source", f, np.ones(2), m, wrt=0), f(np.ones(2), m), strict=True)
