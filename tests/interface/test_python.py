"""Python's own features, each in a function that must be differentiated as it stands."""

import cmath
import collections
import contextlib
import copy
import dataclasses
import functools
import io
import itertools
import json
import logging
import math
import numbers
import operator
import statistics
import typing

import numpy as np
import pytest
from finite_differences import assert_derivatives_are_right, cases

import pullback as pb

case = cases(FUNCTIONS := [])


@case
def loops_with_break_continue_and_else(x):
    root = 1.0
    while abs(root * root - x[1]) > 1e-15:
        root = (root + x[1] / root) / 2
    for v in x:
        if v > 1:
            continue
        if v < 0:
            break
        root *= v
    else:
        root = 0
    return root


def continued_fraction(terms):
    return math.exp(terms[0]) if len(terms) == 1 else terms[0] + 1 / continued_fraction(terms[1:])


@case
def recursion(x):
    return continued_fraction(x)


def running_mean():
    total, count, mean = 0.0, 0, None
    while True:
        total += math.exp((yield mean))
        count += 1
        mean = total / count


@case
def generator_with_send(x):
    next(means := running_mean())
    return [means.send(v) for v in x][-1]


@case
def comprehensions_and_unpacking(x):
    first, *others = x
    table = {i: math.sin(v) for i, v in enumerate(others) if (square := v * v) > 1}
    return first * sum(table.values()) + square + max(*others, first) + min((v * v for v in x), default=0)


@case
def higher_order_builtins(x):
    ordered = sorted(map(math.exp, x), key=lambda v: -v)
    damped = functools.partial(math.hypot, x[0])
    folded = functools.reduce(math.atan2, filter(None, ordered))
    return damped(folded) + sum(itertools.starmap(math.pow, zip(ordered, reversed(x)))) + math.prod(x)


@case
def list_sorted_in_place_by_a_library_key(x):
    values = x.tolist()
    values.sort(key=math.fabs)
    return values[0] * values[-1] ** 2 + values.index(max(values))


@case
def sums_with_a_start(x):
    rows = [np.ones(3), x, x * x]
    return np.sum(sum(rows)) + sum(x, x[0]) + sum([1, 2.5], start=x[1]) + sum([[x[0]], [x[2]]], [])[1] ** 2


@case
def rounding_and_remainders(x):
    whole, part = divmod(x[1], x[0])
    assert type(round(x[1])) is int and type(math.floor(x[1])) is int and type(int(x[1])) is int
    return whole * part**2 + round(x[1]) * x[0] + round(x[0] / 3, 2) + divmod(5, x[1])[1] + np.sum(divmod(x, 0.4)[1])


@case
def type_tests_answer_as_in_a_plain_call(x):
    v, w = x[0], float(x[1])
    answers = [isinstance(x, np.ndarray), type(x) is np.ndarray, not np.isscalar(x), np.iterable(x)]
    answers += [isinstance(v, float), isinstance(v, np.floating), isinstance(v, numbers.Real), np.isscalar(v)]
    answers += [type(w) is float, not isinstance(w, np.generic), np.isscalar(w), not np.iterable(w), not callable(w)]
    answers += [not hasattr(w, "__len__"), not hasattr(w, "shape"), not hasattr(v, "__iter__"), np.ndim(w) == 0]
    answers += [not isinstance(v, collections.abc.Iterable), not isinstance(x, numbers.Number), type(w)(w) == w]
    assert all(answers), answers
    return v * w


@case
def duck_typing_by_exception(x):
    def size(v):
        try:
            return len(v)
        except TypeError:
            with contextlib.suppress(TypeError):
                return len([*v])
            return 7

    return size(x) * x[0] + size(x[1]) * x[1] + size(float(x[2])) * x[2]


@functools.singledispatch
def energy(v):
    return math.exp(v)


@energy.register
def _(v: np.ndarray):
    return math.fsum(v * v)


@case
def dispatch_on_type(x):
    match x[0]:
        case float(v):
            return energy(x) * energy(v)
    return 0.0


@case
def printing_and_formatting(x):
    text = io.StringIO()
    print(x[0], f"{x[0]:.1f} {x[0]!s}", "%.1f" % x[0], f"{float(x[0]):.1f}", x, [x[0]], file=text)  # noqa: UP031
    text.write(np.array2string(x, precision=2))
    logging.getLogger(__name__).info("%g %s", x[0], x)
    assert text.getvalue().split()[1] == "0.7"
    return x @ x


@case
def try_finally_and_errstate(x):
    try:
        with np.errstate(all="raise"):
            y = np.sum(np.log(x))
    except FloatingPointError:
        y = np.sum(x**3)
    finally:
        scale = x[0]
    return scale * y


@case
def real_math(x):
    a, b, c = x
    mantissa, exponent = math.frexp(b)
    parts = [math.erf(a), math.erfc(b), math.gamma(b), math.lgamma(a), math.log(b, a), math.modf(b)[0], mantissa]
    parts += [math.remainder(b, a), math.fmod(b, a), math.copysign(a, c), math.ldexp(a, exponent), pow(b, c)]
    return math.fsum(part * part for part in parts)


@case
def complex_math(x):
    z = complex(x[0], x[1])
    size, angle = cmath.polar(cmath.sqrt(z) + cmath.exp(z) * cmath.log(z))
    return size * angle + (z.conjugate() ** x[2]).imag


@case
def statistics_module(x):
    return statistics.fmean(x) * statistics.median(x) + statistics.NormalDist(x[0], x[1]).pdf(x[2])


class Shape:
    registry = {"sides": 4}

    def __init__(self, size):
        self.size = size

    @property
    def size(self):
        return math.exp(self.__log_size)

    @size.setter
    def size(self, value):
        self.__log_size = math.log(value)

    @property
    def area(self):
        return math.pow(self.size, 2)

    @staticmethod
    def rounded(v):
        return math.tanh(v)


class Ring(Shape):
    def __init__(self, size, *, hole):
        super().__init__(size)
        self.hole = float(hole)

    @property
    def area(self):
        return super().area - math.pow(self.hole, 2)

    @functools.cached_property
    def ratio(self):
        return math.sqrt(self.hole / self.size)


@case
def properties_and_super(x):
    ring = Ring(x[1], hole=x[0])
    ring.size *= 2
    return ring.area * ring.ratio * ring.rounded(x[2])


class Quantity:
    def __init__(self, value):
        self.value = value

    def __abs__(self):
        return math.fabs(self.value)

    def __float__(self):
        return float(self.value)

    def __neg__(self):
        return math.exp(self.value)

    def __invert__(self):
        return math.atan(self.value)

    def __lt__(self, other):
        return self.value < other.value

    def __rmul__(self, other):
        return math.pow(other, self.value)

    def __iter__(self):
        yield from (math.sin(self.value), math.cos(self.value))

    def __getattr__(self, name):
        return getattr(math, name)(self.value)


@case
def operator_methods(x):
    q = min(Quantity(v) for v in x)
    return x[0] * q + abs(q) * -q + ~q


@case
def conversion_and_attribute_methods(x):
    return float(Quantity(x[0])) * Quantity(x[1]).cosh


@case
def iteration_methods(x):
    s, c = Quantity(x[0])
    return s * c + math.atan2(*Quantity(x[1])) + sum(Quantity(x[2])) + next(itertools.pairwise(Quantity(x[2])))[0]


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * float(function(*args, **kwargs))

    return wrapper


@contextlib.contextmanager
def scaled(v):
    yield math.exp(v)


@case
def decorated_helpers(x):
    @doubled
    def helper(v, shift=math.sin(x[0])):  # noqa: B008
        return math.cos(v + shift)

    with scaled(x[2]) as scale:
        return scale * helper(x[1])


@dataclasses.dataclass(slots=True)
class Particle:
    speed: float
    mass: dataclasses.InitVar[float]
    momentum: float = dataclasses.field(init=False)

    def __post_init__(self, mass):
        self.momentum = mass * math.sinh(self.speed)


@dataclasses.dataclass(frozen=True)
class Polar:
    angle: float

    def __post_init__(self):
        object.__setattr__(self, "xy", np.array([math.cos(self.angle), math.sin(self.angle)]))


class Bounds(typing.NamedTuple):
    low: float
    high: float

    def width(self):
        return math.fabs(self.high - self.low)


@case
def records(x):
    turned = dataclasses.replace(Polar(0.0), angle=x[2])
    return Particle(x[0], x[1]).momentum * turned.xy[1] * Bounds(*x[:2])._replace(low=x[2]).width()


@case
def copies(x):
    state = {"x": x * x, "ring": Ring(x[1], hole=x[0])}
    state["same"] = state["x"]
    twin = copy.deepcopy(state)
    twin["same"] *= x
    shallow = copy.copy(state["x"])
    shallow[0] = 0
    return twin["x"] @ state["x"] * twin["ring"].area + shallow.sum() + dataclasses.astuple(Polar(x[0]))[0]


@case
def containers_of_the_standard_library(x):
    window, totals = collections.deque(x, maxlen=2), collections.Counter()
    totals["a"] += x[0] * x[1]
    named = collections.OrderedDict(zip("abc", x))
    return np.mean(window) * totals.total() + np.sum(list(named.values())) + operator.itemgetter(2)(x) ** 2


@case
def conversions_to_python(x):
    a, b, c = x.tolist()
    return a * x.item(1) * (x[:1] * c).item() + float(np.array(b)) + np.float64(a) * complex(c).real


@case
def arrays_from_ranges_and_lists(x):
    return np.sum(np.array([range(3), x, [x[0], 1, True]]) ** 2) + np.sum(x[0] * np.array([1, 2])) + x @ range(3)


@case
def list_repeated_and_joined(x):
    return np.sum(np.array([x[0]] * np.int64(2) + [x[1]]) ** 2)


@functools.cache
def legendre(n, v):
    return v**n if n < 2 else ((2 * n - 1) * v * legendre(n - 1, v) - (n - 1) * legendre(n - 2, v)) / n


@case
def recursion_that_needs_its_cache(x):
    return legendre(12, x[0])


@pytest.mark.parametrize("f", FUNCTIONS, ids=lambda f: f.__name__)
def test_python_feature(f):
    assert_derivatives_are_right(f)


def test_cached_recursion_runs_each_call_once():
    calls = []

    @functools.cache
    def fibonacci(n, v):
        calls.append(n)
        return v if n < 2 else fibonacci(n - 1, v) + fibonacci(n - 2, v)

    assert pb.gradient(lambda v: fibonacci(10, v), 1.0) == 89.0
    assert len(calls) == 11


def test_library_that_needs_a_real_float_is_refused_with_the_remedy():
    with pytest.raises(pb.NotDifferentiableError, match="(?s)json.dumps.*without_derivative"):
        pb.gradient(lambda x: json.loads(json.dumps(x)), 1.0)
    assert pb.gradient(lambda x: x * len(json.dumps(pb.without_derivative(x))), 1.0) == 3.0
