"""What depends on the path taken, besides numbers: types, identities, layouts and orders. Also Python's fine print.

Each function is linear or bilinear in `x` on its path, so a plain call and a central difference give exact answers.
"""

import collections
import contextlib
import copy
import dataclasses
import functools
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

X = np.arange(1.0, 9.0)
COMPILES, MAY_REFUSE = [], []


def listed_in(cases):
    return lambda function: cases.append(function) or function


@dataclasses.dataclass(eq=False)
class Body:
    mass: float


class Length:
    def __init__(self, metres):
        self.metres = metres

    def __add__(self, other):
        return self.metres + other.metres

    def __lt__(self, other):
        return True


class Scale(Length):
    def __radd__(self, other):
        return 3 * self.metres * other.metres

    def __gt__(self, other):
        return False


@listed_in(COMPILES)
def numpy_integer_that_wraps_around(x):
    total, state = 0.0, np.int64(5)
    for i in range(8):
        with np.errstate(over="ignore"):
            state = (state % 1000003) * np.int64(6364136223846793005)
        total += x[i] if state < 0 else 2 * x[i]
    return total


@listed_in(COMPILES)
def deque_in_a_sequence_pattern(x):
    match collections.deque([x[0], x[1]]):
        case [a, b]:
            return a * b
    return x[2]


@listed_in(COMPILES)
def subclass_whose_reflected_method_comes_first(x):
    return Length(x[0]) + Scale(x[1]) + (x[3] if Length(1) < Scale(2) else x[4])


@listed_in(COMPILES)
def zero_minus_zero_is_positive(x):
    return np.arctan2(0.0 - np.floor(x[0] / 2), -1.0) * x[1]


@listed_in(COMPILES)
def extended_precision_literal(x):
    return np.sum(x * np.longdouble(1.5))


@listed_in(COMPILES)
def keys_added_in_either_order(x):
    parts = {}
    if x[0] < 0:
        parts["a"], parts["b"] = x[1], x[2]
    else:
        parts["b"], parts["a"] = x[3], x[4]
    return next(iter(parts.values()))


@listed_in(COMPILES)
def reshape_that_is_a_view_on_one_path(x):
    m = x[:4].reshape(2, 2) * 1
    a = m * 2 if x[0] < 0 else m.T * 2
    a.reshape(-1)[1] = 0
    return np.sum(a * m)


@listed_in(COMPILES)
def reshape_that_is_a_view_in_every_other_turn(x):
    m = x[:4].reshape(2, 2) * 1
    a = m * 2
    for _ in range(5):
        a = a.T * 1.5
        a.reshape(-1)[1] = 0
    return np.sum(a * m)


@listed_in(COMPILES)
def object_changed_after_it_was_chosen(x):
    first, second = Body(x[0]), Body(x[1])
    chosen = first if x[0] < 0 else second
    second.mass = x[5]
    return chosen.mass


@listed_in(COMPILES)
def object_changed_in_one_arm_and_replaced_in_the_other(x):
    body = Body(x[0])
    if x[0] > 0:
        body.mass = x[5]
    else:
        body = Body(x[1])
    return body.mass


@listed_in(COMPILES)
def list_changed_after_a_loop_took_it(x):
    current, other = [x[0]], [x[1]]
    for _ in range(6):
        current = other
    other[0] = x[5]
    return current[0]


@listed_in(COMPILES)
def list_changed_in_the_turn_after_a_loop_took_it(x):
    current, other, total = [x[0]], [x[1]], 0
    for i in range(6):
        other[0] = 2 * x[i]
        total += current[0]
        current = other
    return total


@listed_in(COMPILES)
def all_but_the_heaviest(x):
    bodies = [Body(x[0]), Body(x[2]), Body(x[1])]
    heaviest = max(bodies, key=lambda body: body.mass)
    return sum(b.mass for b in bodies if b is not heaviest) + sum(3 * b.mass for b in bodies if b != heaviest)


@listed_in(COMPILES)
def position_of_the_heaviest(x):
    bodies = [Body(x[0]), Body(x[2]), Body(x[1])]
    return x[bodies.index(max(bodies, key=lambda body: body.mass))]


@listed_in(COMPILES)
def grown_lists_seen_through_their_holders(x):
    in_list, in_tuple, in_dict = [[]], ([],), {"a": []}
    for i in range(8):
        in_list[0].append(x[i])
        in_tuple[0].append(x[i])
        in_dict["a"].append(x[i])
    return x[0] * sum(map(len, in_list)) + x[1] * sum(map(len, in_tuple)) + x[2] * sum(map(len, in_dict.values()))


@listed_in(COMPILES)
def text_of_a_list_that_changes_later(x):
    items = [1]
    text = f"{items}"
    items.append(2)
    return x[0] if text == "[1]" else x[1]


@listed_in(COMPILES)
def type_of_a_number_that_may_be_an_integer(x):
    clipped = max(-x[0], 0)
    return x[1] * isinstance(clipped, int) + x[2] * isinstance(clipped + 1, int) + x[3] * (type(clipped) is float)


@listed_in(COMPILES)
def type_of_a_total_that_begins_as_an_integer(x):
    total, count = 0, 0
    for value in x:
        count += isinstance(total, int)
        total += value
    return count * x[0]


@listed_in(COMPILES)
def any_stops_changing_things_at_its_answer(x):
    seen, copy, rest = [], x * 1, iter([x[0], x[2], x[3], x[4]])

    def is_noted(i):
        seen.append(i)
        return x[i] > 2.5

    def is_cleared(i):
        copy[i] = 0
        return x[i] > 2.5

    any(is_noted(i) for i in range(6))
    any(is_cleared(i) for i in range(6))
    all((last := x[i]) < 2.5 for i in range(6))
    any(value > 2.5 for value in rest)
    return x[0] * len(seen) + copy @ x + last + sum(rest)


@listed_in(COMPILES)
def list_of_zeros_filled_with_booleans(x):
    mask = [0] * 8
    for i in range(8):
        mask[i] = x[i] > 2.5
    return np.sum(x[mask])


PLACES = (0, 1) * 20


@listed_in(COMPILES)
def part_of_a_long_tuple_as_an_index(x):
    return np.sum(np.outer(x, x)[PLACES[:2]])


@listed_in(MAY_REFUSE)
def python_integer_that_may_be_a_narrow_one(x):
    n = 100 if x[0] > 0 else np.int8(3)
    return x[0] * (n + n)


@listed_in(MAY_REFUSE)
def python_zero_that_may_be_a_numpy_number(x):
    divisor = 0.0 if x[0] > 0 else x[1]
    try:
        return x[2] + 1 / divisor
    except ZeroDivisionError:
        return x[3]


@listed_in(MAY_REFUSE)
def list_of_arrays_that_stays_empty(x):
    rows = []
    for i in range(8):
        if x[i] > 100:
            rows.append(x[i] * np.ones(2))
    return x[0] * np.array(rows).ndim


SETTINGS, WEIGHTS = types.SimpleNamespace(gain=1.0, last=0.0), np.ones(1)


@listed_in(COMPILES)
def first_state_of_a_trajectory_is_updated_in_place(x):
    state = x * 1
    states = [state]
    for _ in range(12):
        state *= 0.5
        states.append(state.copy())
    return np.sum(np.array(states))


@listed_in(COMPILES)
def array_changed_after_it_was_picked_from_a_list(x):
    arrays, total = [x * 1, x * 2], 0.0
    for i in range(12):
        picked = arrays[i % 2]
        arrays[0] *= 0.5
        total += np.sum(picked)
    return total


@listed_in(COMPILES)
def listed_array_changed_under_another_name(x):
    first, kept = x * 1, []
    chosen = first if x[0] > 0 else x * 2
    for _ in range(12):
        kept.append(first)
    chosen[0] = 9.0
    return np.sum(np.array(kept))


@listed_in(COMPILES)
def copies_of_a_grown_list(x):
    values = [value for value in x for _ in range(2)]
    shallow, deep = copy.copy(values), copy.deepcopy(values)
    for i in range(1, 16):
        values[i] = shallow[i - 1] + deep[i - 1]
    return sum(values)


@listed_in(COMPILES)
def method_taken_before_a_list_grew(x):
    values = []
    add = values.append
    for i in range(16):
        values.append(x[i % 8])
    add(x[0])
    return sum(values)


@listed_in(COMPILES)
def grown_list_handed_over_by_a_library(x):
    lists = collections.deque([[]])
    for i in range(16):
        lists[0].append(x[i % 8])
    return x[0] * sum(map(len, lists))


@listed_in(COMPILES)
def list_repeated_by_a_numpy_integer(x):
    count = np.sum(x > 5.5)
    return len([x[0]] * count) * x[1] + len(count * [x[i % 8] for i in range(16)]) * x[2]


@listed_in(COMPILES)
def differential_called_after_its_data_changed(x):
    weights = np.ones(16)
    for i in range(16):
        weights[i] = i + 1.0

    def inner(z):
        return weights[0] * z[0] ** 2 + sum(weights[i] * z[i % 8] ** 2 for i in range(16))

    _, differential = pb.value_with_differential(inner, x)
    weights[0] = 50.0
    return differential(np.ones(8))


@listed_in(MAY_REFUSE)
def sum_of_booleans_that_may_be_numpys(x):
    left, right = float(x[0]) > 0 or x[1] > 0, float(x[2]) > 0 or x[3] > 0
    flag = x[0] > 0 if x[1] > 0 else 0
    return x[4] * (left + right) + x[5] * (flag + flag)


@listed_in(COMPILES)
def two_buffers_swapped_in_a_long_loop(x):
    old, new = x * 1, np.zeros(8)
    for _ in range(3):
        for _ in range(2501):
            new[0], new[1:] = old[-1], old[:-1]
            old, new = new, old
    return old[0] + 2 * new[3]


@listed_in(COMPILES)
def swapped_buffers_that_may_be_one(x):
    old = x * 1
    new = old if x[0] > 0 else x * 2
    for i in range(12):
        new[i % 8] = 0.5 * old[0]
        old, new = new, old
    return np.sum(old) + 2 * np.sum(new)


@listed_in(COMPILES)
def array_added_to_a_list_in_place(x):
    force = [0.0, 0.0]
    for i in range(7):
        force += x[i : i + 2]
    return force[0] + 2 * force[-1]


def gain():
    return SETTINGS.gain * WEIGHTS[0]


@pb.primitive
def amplified(v):
    factor, SETTINGS.last = gain(), float(np.floor(np.sum(v) + 0.5))
    return factor * v, lambda g: factor * g


@listed_in(MAY_REFUSE)
def primitive_reads_an_attribute_that_was_set(x):
    SETTINGS.gain = 3.0
    total = np.sum(amplified(x))
    SETTINGS.gain = 1.0
    return total


@listed_in(MAY_REFUSE)
def primitive_reads_an_array_that_was_written(x):
    WEIGHTS[0] = 3.0
    total = np.sum(amplified(x))
    WEIGHTS[0] = 1.0
    return total


@listed_in(MAY_REFUSE)
def primitive_sets_what_is_read_next(x):
    total = np.sum(amplified(x)) * SETTINGS.last
    amplified(0 * x)
    return total


def closure_shared_with_a_primitive():
    factor = 1.0
    scaled = pb.primitive(lambda v: (factor * v, (lambda k: lambda g: k * g)(factor)))

    def primitive_reads_a_variable_that_was_set(x):
        nonlocal factor
        factor = 3.0
        total = np.sum(scaled(x))
        factor = 1.0
        return total

    return primitive_reads_a_variable_that_was_set


MAY_REFUSE.append(closure_shared_with_a_primitive())
COUNTS = {"calls": 0}


@listed_in(COMPILES)
def counter_that_a_primitive_does_not_name(x):
    COUNTS["calls"] += 1
    return SETTINGS.gain * np.sum(amplified(x))


@pb.primitive
def doubled(v):
    ROWS, calls = np.zeros(8), 8  # local variables, with the names of things outside
    for i in range(calls):
        ROWS[i] = 2 * v[i]
    return ROWS, lambda g: 2 * g


@listed_in(COMPILES)
def names_that_are_local_to_a_primitive(x):
    COUNTS["calls"] += 1
    return ROWS[0, 1] * np.sum(doubled(x))


@listed_in(MAY_REFUSE)
def array_of_a_number_that_may_be_an_integer(x):
    a = np.full(3, max(-x[1], 0))
    a[0] = 0.5
    return x[0] * a[0]


@listed_in(MAY_REFUSE)
def array_like_one_that_may_be_of_integers(x):
    a = np.zeros_like(2 * np.array([max(-x[0], 0), max(-x[1], 0)])[::-1])
    a[0] = 0.5
    return x[0] * a[0]


@listed_in(COMPILES)
def array_that_a_fraction_or_a_dtype_shows_to_be_floating(x):
    a, b = np.array([max(x[0] / 2, 0), max(-x[1], 0)]), np.full(2, max(-x[1], 0), float)
    a[1] = b[1] = 0.5
    return x[2] * (a[0] + a[1] + b[1])


@listed_in(COMPILES)
def list_of_integers_that_is_filled_with_floats(x):
    values = [0] * 8
    for i in range(8):
        values[i] = x[i]
    a = np.array(values)
    a[0] = 0.5
    return np.sum(a)


@listed_in(MAY_REFUSE)
def array_of_the_integers_in_a_mixed_list(x):
    values = []
    for i in range(8):
        values.append(max(x[i] - 4.5, 0))
    a = np.array(values[:2])
    a[0] = 0.5
    return x[0] * a[0]


@listed_in(MAY_REFUSE)
def type_of_an_item_of_a_mixed_list(x):
    total = 0.0
    for i in range(8):
        total += x[i] * isinstance([0, 0.5][i % 2], int)
    return total


@listed_in(MAY_REFUSE)
def real_on_one_path_and_complex_on_the_other(x):
    return x[1] * np.iscomplexobj(x[0] if x[0] > 0 else 1j * x[0])


@listed_in(MAY_REFUSE)
def root_of_a_negative_number_that_may_be_complex(x):
    with np.errstate(invalid="ignore"):
        return x[1] * np.isnan(np.sqrt(-x[0] if x[0] > 0 else 1j * x[0]))


@listed_in(COMPILES)
def adding_zero_drops_the_sign_of_a_zero(x):
    return x[0] * np.arctan2(-np.floor(x[0] / 4) + 0, -1)


@listed_in(MAY_REFUSE)
def large_integer_compared_with_a_float(x):
    return x[0] * (int(x[0] + 0.5) + 2**53 == float(x[0] > 0) * 2.0**53)


@listed_in(COMPILES)
def list_appended_to_after_enumerate_took_it(x):
    values = [*x, *x]
    pairs = enumerate(values)
    values.append(x[0])
    return sum(i * value for i, value in pairs)


@listed_in(MAY_REFUSE)
def copy_of_a_generator_that_a_loop_drew_from(x):
    rng, total = np.random.default_rng(0), 0.0
    for i in range(8):
        total += x[i] * rng.integers(9)
    return total + x[0] * copy.deepcopy(rng).integers(99)


@listed_in(MAY_REFUSE)
def whether_a_view_owns_its_memory(x):
    return x[0] * (2 * x)[1:].flags.owndata


@listed_in(COMPILES)
def einsum_of_narrow_integers_and_booleans(x):
    narrow = (15 * x + 0.5).astype(np.int8)
    return x[0] * np.einsum("i,i", narrow, narrow) + x[1] * np.einsum("i->", x > 0)


@listed_in(COMPILES)
def joined_into_its_own_memory(x):
    a, m = x * 1, (2 * x).reshape(2, 4)
    np.concatenate([a[1:], a[:1]], out=a)
    np.stack([m[1], m[0]], out=m)
    return (a + m.ravel()) @ X


@pytest.mark.parametrize("f", COMPILES + MAY_REFUSE)
def test_agrees_with_plain_python(f, on_engine):
    try:
        value, gradient = pb.value_with_gradient(on_engine(f), X)
    except pb.CompileError:
        assert f in MAY_REFUSE
        return
    assert value == pytest.approx(f(X), rel=1e-14)
    steps = np.eye(8) / 1024
    assert_allclose(gradient, [float(f(X + step) - f(X - step)) * 512 for step in steps], rtol=1e-11, atol=1e-11)


def test_a_grown_list_is_returned_inside_a_dict(on_engine):
    def history(x):
        kept = {"squares": []}
        for value in x:
            kept["squares"].append(value**2)
        return kept

    value, pullback = pb.value_with_pullback(on_engine(history), X)
    assert value == {"squares": [*X**2]}
    assert_allclose(pullback({"squares": [1.0] * 8}), 2 * X)


ROWS = np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    "read, first, second",
    [
        (lambda d: sum(k / 2 if isinstance(k, float) else k for k in d), {1: 2.0}, {1.0: 2.0}),
        (lambda d: d.maxlen, collections.deque([1.0], 3), collections.deque([1.0], 5)),
        (lambda d: d.copy()["a"], collections.defaultdict(int), collections.defaultdict(lambda: 3.0)),
        (lambda a: sum(i * value for i, value in enumerate(np.nditer(a))), ROWS, np.asfortranarray(ROWS)),
    ],
    ids=["type of a key", "maxlen", "default_factory", "layout"],
)
def test_arguments_that_are_equal_but_not_the_same(read, first, second, on_engine):
    slope = pb.gradient(on_engine(lambda x, data: x * read(data)), wrt=0)
    assert read(first) != read(second)
    assert [slope(1.0, first), slope(1.0, second)] == [read(first), read(second)]


@pytest.mark.parametrize("zero", [0, 0.0])
def test_a_long_list_outside_that_gets_numbers_of_another_type(zero, on_engine):
    totals = [zero] * 40

    def f(x):
        totals[3] += np.float64(0.5)
        return x * totals[3]

    slope = pb.gradient(on_engine(f))
    with contextlib.suppress(pb.CompileError):
        assert [slope(1.0), slope(1.0)] == [0.5, 1.0]


@dataclasses.dataclass
class Record:
    level: float


def test_an_object_changed_after_it_was_kept_outside(on_engine):
    records = []

    def f(x, level):
        records.append(record := Record(level))
        record.level = 2 * level
        return x * level

    with contextlib.suppress(pb.CompileError):
        pb.gradient(on_engine(f), wrt=0)(1.0, 3.0)
        assert records == [Record(6.0)]


def test_a_cached_property_that_compiled_code_is_the_first_to_read_is_kept(on_engine):
    class Model:
        rate = 2.0

        @functools.cached_property
        def doubled(self):
            return 2 * self.rate

    model = Model()
    slope = pb.gradient(on_engine(lambda x: x * model.doubled))
    assert slope(1.0) == 4
    model.rate = 5.0
    assert slope(1.0) == model.doubled == 4
