"""Containers and objects as arguments, and their tangents."""

import collections
import contextlib
import dataclasses
import functools
import pickle
import random
import types
from typing import Annotated

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

Pair = collections.namedtuple("Pair", "a b")


@dataclasses.dataclass(frozen=True)
class Line:
    slope: np.ndarray
    offset: float
    decay: float = pb.no_derivative(0.5)
    scale: Annotated[float, pb.no_derivative] = 2.0

    def __call__(self, x):
        return self.scale * (self.slope @ x + self.decay * self.offset)


@pb.differentiable
class Spring:
    def __init__(self, stiffness, rest):
        self.stiffness, self.rest, self.name = stiffness, rest, "coil"

    def energy(self, x):
        return 0.5 * self.stiffness * (x - self.rest) ** 2


def test_derivative_has_the_structure_of_its_value(on_engine):
    def f(p):
        return p["pair"].a * np.sum(p["pair"].b) + p["list"][0] * p["list"][1][0]

    found = pb.gradient(on_engine(f), {"pair": Pair(2.0, np.ones(2)), "list": [3.0, (4.0,)], "unused": 1.0, "s": "a"})
    assert type(found["pair"]) is Pair and found["pair"].a == 2.0
    assert_array_equal(found["pair"].b, [2.0, 2.0])
    assert (found["list"], found["unused"], found["s"]) == ([4.0, (3.0,)], 0.0, None)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (2, 1, 3)])
def test_derivative_has_the_shape_and_dtype_of_its_value(on_engine, dtype, shape):
    found = pb.gradient(on_engine(lambda x: np.sum(np.real(x * np.float64(3)))), np.ones(shape, dtype))
    assert type(found) is np.ndarray
    assert_array_equal(found, np.full(shape, 3, dtype), strict=True)


def test_results_share_memory_with_nothing(on_engine):
    x, y, seed = np.ones(3), np.ones(3), np.ones(3)
    (value, same), pull = pb.value_with_pullback(on_engine(lambda x, y: (x + y, x)), x, y)
    arrays = [x, y, seed, value, same, *pull((seed, None)), *pull((seed, None))]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])
    assert all(a.flags.writeable for a in arrays)


def test_gradient_of_a_sum_can_be_written_entry_by_entry(on_engine):
    found = pb.gradient(on_engine(lambda x: np.sum(x)), np.ones(3))
    found[0] = 5
    assert_array_equal(found, [5, 1, 1])


@pytest.mark.parametrize(
    "arrange", [np.asfortranarray, lambda a: a[::-1, ::-1], lambda a: np.broadcast_to(a[0], (2, 3))]
)
def test_layout_of_the_argument_does_not_matter(on_engine, arrange):
    f, x = on_engine(lambda x: np.sum(x.ravel() ** 2 * np.arange(6))), np.arange(6.0).reshape(2, 3)
    for at in (x, arrange(x)):
        assert_allclose(pb.gradient(f, at), 2 * at * x)


def test_one_array_passed_twice_has_two_derivatives(on_engine):
    x = np.array([1.0, 2.0])
    assert_allclose(pb.gradient(on_engine(lambda a, b: np.sum(a * b * b)), x, x), [x**2, 2 * x**2])


def test_dataclass_gives_a_tangent_vector_without_the_constant_fields(on_engine):
    found = pb.gradient(on_engine(lambda line, x: line(x)), Line(np.ones(2), 3), np.array([1.0, 2.0]), wrt=0)
    assert found == pb.TangentVector(slope=np.array([2.0, 4.0]), offset=1.0)


def test_marked_class_is_differentiated_and_left_alone(on_engine):
    spring = Spring(2.0, 1.0)
    found, slope = pb.gradient(on_engine(Spring.energy), spring, 4.0)
    assert (found.stiffness, found.rest, slope) == (4.5, -6.0, 6.0)
    assert vars(spring) == {"stiffness": 2.0, "rest": 1.0, "name": "coil"} and type(spring.rest) is float


def test_unmarked_class_is_refused_with_the_remedy():
    class Plain:
        weight = 1.0

    with pytest.raises(pb.PullbackError, match="@pb.differentiable"):
        pb.gradient(lambda model: model.weight, Plain())


def test_tangent_vectors_add_subtract_and_scale():
    t = pb.TangentVector(a=np.array([1.0, 2.0]), inner={"b": 3.0}, name=None)
    assert t + t == 2 * t == t * 2 == np.float64(2) * t == sum([t, t]) == t / 0.5
    assert t - 3 * t == -(2 * t) and (t + t).inner == {"b": 6.0}
    with pytest.raises(pb.PullbackError, match="different structures"):
        t + pb.TangentVector(a=1.0)


def test_zero_tangent_and_move():
    line = Line(np.array([1.0, 2.0], np.float32), 3.0, decay=0.25)
    assert pb.zero_tangent(line) == pb.TangentVector(slope=np.zeros(2), offset=0.0)
    moved = pb.move(line, pb.TangentVector(slope=np.ones(2), offset=2.0), by=-0.5)
    assert (type(moved), moved.offset, moved.decay, line.offset) == (Line, 2.0, 0.25, 3.0)
    assert_array_equal(moved.slope, np.float32([0.5, 1.5]), strict=True)


def test_flatten_round_trips_and_is_differentiable(on_engine):
    vector, unflatten = pb.flatten({"line": Line(np.array([1.0, 2.0]), 3.0), "z": 4 + 5j})
    assert_array_equal(vector, [1, 2, 3, 4, 5])
    back = pickle.loads(pickle.dumps(unflatten))(2 * vector)
    assert (back["line"].offset, back["line"].decay, back["z"]) == (6.0, 0.5, 8 + 10j)
    assert_allclose(pb.gradient(on_engine(lambda v: unflatten(v)["line"](np.ones(2))), vector), [2, 2, 1, 0, 0])
    with pytest.raises(pb.PullbackError, match="length 5"):
        unflatten(np.ones(4))


def test_without_derivative_holds_a_value_constant(on_engine):
    assert pb.gradient(on_engine(lambda x: x * pb.without_derivative({"a": [x]})["a"][0]), 3.0) == 3.0


def test_value_that_contains_itself_is_refused():
    loop = [1.0]
    loop.append(loop)
    with pytest.raises(pb.PullbackError, match="contains itself"):
        pb.gradient(lambda p: p[0], loop)


@dataclasses.dataclass
class Cached:
    sigma: float

    @functools.cached_property
    def variance(self):
        return self.sigma**2


@dataclasses.dataclass
class Derived:
    sigma: float

    def __post_init__(self):
        self.variance = self.sigma**2
        self.grid = np.arange(3.0)


@pytest.mark.parametrize("kind", [Cached, Derived])
def test_attribute_computed_from_the_fields_follows_them(kind):
    p = kind(3.0)
    assert p.variance == 9.0
    for _ in range(2):
        assert pb.gradient(lambda p: p.variance + p.sigma, p) == pb.TangentVector(sigma=7.0)
    assert type(p.variance) is float
    assert pb.move(p, pb.TangentVector(sigma=1.0)).variance == 16.0
    assert pb.gradient(lambda v: pb.flatten(p)[1](v).variance, np.array([5.0])) == [10.0]


class Holder:
    def __init__(self, held):
        self.held = held


def series_of(p):
    return pytest.importorskip("pandas").Series([p.sigma**2])


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (lambda p: [Holder(p.sigma**2)], lambda part: part[0].held),
        (lambda p: Holder(Holder(p.sigma**2)), lambda part: part.held.held),
        (lambda p: {"law": lambda: p.sigma**2}, lambda part: part["law"]()),
        (series_of, lambda part: part.sum()),
    ],
    ids=["list of objects", "object in an object", "dict of functions", "series"],
)
def test_attribute_follows_the_fields_wherever_it_holds_its_numbers(make, read):
    @dataclasses.dataclass
    class Model:
        sigma: float

        def __post_init__(self):
            self.part = make(self)

    assert pb.gradient(lambda p: read(p.part), Model(3.0)).sigma == 6.0
    with contextlib.suppress(pb.CompileError):
        assert pb.gradient(pb.differentiable(lambda p: read(p.part), engine="source"), Model(3.0)).sigma == 6.0
    assert read(pb.move(Model(3.0), pb.TangentVector(sigma=1.0)).part) == 16.0


def test_attribute_that_does_not_come_from_the_fields_is_kept():
    @dataclasses.dataclass
    class Noisy:
        scale: float

        def __post_init__(self):
            self.noise = np.random.default_rng().normal(size=2)
            self.law = lambda v: self.scale * v

    p = Noisy(2.0)
    assert pb.gradient(lambda p: p.law(p.noise[0]), p).scale == p.noise[0]
    assert pb.move(p, pb.TangentVector(scale=1.0)).noise is p.noise


def test_attribute_that_cannot_be_worked_out_again_is_an_error():
    p = Derived(3.0)
    p.sigma = 4.0
    with pytest.raises(pb.PullbackError, match="Derived.variance"):
        pb.gradient(lambda p: p.variance, p)


def test_a_field_is_a_variable_of_its_own_even_if_the_constructor_computes_it(on_engine):
    @dataclasses.dataclass
    class Layer:
        scale: float
        weights: np.ndarray = dataclasses.field(init=False)

        def __post_init__(self):
            self.weights = self.scale * np.ones(2)

    slope = pb.gradient(on_engine(lambda layer: np.sum(3 * layer.weights)), Layer(2.0))
    assert slope == pb.TangentVector(scale=0.0, weights=np.full(2, 3.0))


@pb.differentiable
class Lazy:
    def __init__(self, w):
        self.w, self._square, self._bias = w, None, None

    def square(self):
        if self._square is None:
            self._square = self._computed()
        return self._square

    def _computed(self):
        return self.w**2

    def shifted(self, x):
        if self._bias is None:
            self._bias = self.w * np.ones(len(x))
        return np.sum(x + self._bias)


def test_attribute_that_was_filled_on_first_use_is_an_error(on_engine):
    slope, model = pb.gradient(on_engine(Lazy.square)), Lazy(3.0)
    assert slope(model).w == 6
    with pytest.raises(pb.PullbackError, match=r"Lazy._square was filled on first use by square"):
        slope(model)


def test_parameter_that_was_made_to_fit_the_first_input_is_a_variable():
    (model := Lazy(3.0)).shifted(np.ones(2))
    assert_array_equal(pb.gradient(lambda model: model.shifted(np.ones(2)), model)._bias, [1, 1])


def doubles_one_and_reads_the_other(a, b):
    a["w"] = 2 * a["w"]
    return b["w"]


@pytest.mark.parametrize("wrt, slope", [(0, {"w": 2}), ((0, 1), ({"w": 2}, {"w": 0}))])
def test_a_store_in_a_container_that_is_passed_twice_is_seen_by_both_ways(wrt, slope, on_engine):
    shared = {"w": 1.0}
    assert pb.value_with_gradient(on_engine(doubles_one_and_reads_the_other), shared, shared, wrt=wrt) == (2, slope)
    assert shared == {"w": 2}


def test_a_store_through_the_original_of_an_argument():
    model = {"w": 3.0}

    def square_after(p, change):
        model["w"] = change(model["w"])
        return p["w"] ** 2

    assert pb.gradient(square_after, model, abs, wrt=0) == {"w": 6}
    assert pb.hessian(square_after, model, abs, wrt=0) == {"w": {"w": 2}}
    with pytest.raises(pb.NotDifferentiableError, match="through another reference"):
        pb.gradient(square_after, model, lambda w: 2 * w, wrt=0)


def test_appending_to_a_list_that_is_passed_twice_is_an_error():
    shared = [1.0]
    with pytest.raises(pb.NotDifferentiableError, match="in two ways"):
        pb.gradient(lambda a, b: a.append(2.0) or a[0] * len(b), shared, shared)


def test_an_argument_whose_fields_are_stepped(on_engine):
    def step(state):
        state["v"] = state["v"] - 0.5 * state["x"]
        state["x"] = state["x"] + 0.5 * state["v"]
        return state["x"]

    slope, state = pb.value_with_gradient(on_engine(step)), {"x": 4.0, "v": 0.0}
    assert [slope(state), slope(state)] == [(x, {"x": 0.75, "v": 0.5}) for x in (3, 1.25)]


def test_container_that_is_passed_twice_and_only_read(on_engine):
    shared = {"w": 3.0}
    assert pb.gradient(on_engine(lambda a, b: a["w"] * b["w"] ** 2), shared, shared) == ({"w": 9}, {"w": 18})


def test_method_stored_on_its_object_sees_the_differentiated_attributes():
    @pb.differentiable
    class Model:
        def __init__(self, rate):
            self.rate, self.law = rate, self.linear

        def linear(self, x):
            return self.rate * x

    assert pb.gradient(lambda model: model.law(3.0), Model(2.0)).rate == 3.0


class OwnNamespace(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class CopiedNamespace(dict):
    def __init__(self, **items):
        super().__init__(items)
        vars(self).update(items)


@pytest.mark.parametrize("kind", [OwnNamespace, CopiedNamespace])
def test_dict_whose_items_are_attributes_too(kind):
    p = kind(rate=3.0, name="decay")
    assert pb.gradient(lambda p: p.rate**2 + p["rate"], p) == {"rate": 7.0, "name": None}
    assert (pb.move(p, {"rate": 1.0}).rate, p.rate) == (4.0, 3.0)


@pb.differentiable
class RefersToItself:
    def __init__(self, rate):
        self.rate, self.steps = rate, 2
        self.law, self.terms, self.count = lambda: self.rate**2, [self.energy], lambda: self.steps
        self.helper = types.SimpleNamespace(model=self)

    def energy(self):
        return self.rate**2


@pytest.mark.parametrize("read", [lambda m: m.law(), lambda m: m.terms[0](), lambda m: m.helper.model.rate])
def test_a_stored_reference_to_the_original_object_is_refused(read, on_engine):
    with pytest.raises(pb.PullbackError, match="stored reference to the object itself"):
        pb.gradient(on_engine(read), RefersToItself(3.0))


def test_such_a_reference_may_read_constants(on_engine):
    assert pb.gradient(on_engine(lambda m: m.count() * m.energy()), RefersToItself(3.0)).rate == 12


@dataclasses.dataclass
class Scaled:
    size: float
    unit: float = pb.no_derivative(1.0)


def test_without_derivative_stops_a_field_that_is_no_leaf(on_engine):
    assert pb.gradient(on_engine(lambda x: x * pb.without_derivative(Scaled(x, x)).unit), 3.0) == 3


@pb.differentiable
class SharesItsParts:
    def __init__(self):
        self.rates, self.line = (rates := {"a": 2.0, "b": 3.0}), Line(np.ones(2), 5.0)
        self.helper, self.law, self.method = types.SimpleNamespace(rates=rates), lambda: rates["b"], self.line.__call__
        self.settings, self.chosen = types.SimpleNamespace(steps=4), self.rate

    def rate(self):
        return self.rates["a"]


@pytest.mark.parametrize("read", [lambda m: m.helper.rates["b"], lambda m: m.law(), lambda m: m.method(np.ones(2))])
def test_a_helper_that_holds_a_part_of_the_original_is_refused(read, on_engine):
    with pytest.raises(pb.PullbackError, match="keeps a reference of its own"):
        pb.gradient(on_engine(lambda m: m.rates["a"] * read(m)), SharesItsParts())


@pytest.mark.parametrize("make", [SharesItsParts, lambda: RefersToItself(3.0)])
@pytest.mark.parametrize(
    "differentiate",
    [
        lambda m: pb.hessian(lambda m: m.law() ** 2, m),
        lambda m: pb.gradient(lambda m: pb.gradient(lambda x: x * m.law(), 1.0), m),
        lambda m: pb.gradient(lambda m: pb.recompute(lambda m: m.law())(m), m),
    ],
)
def test_a_way_round_the_copy_is_refused_under_other_operators_too(make, differentiate):
    with pytest.raises(pb.NotDifferentiableError, match="reference"):
        differentiate(make())


def test_such_a_helper_does_no_harm_unless_it_is_used(on_engine):
    slope = pb.gradient(on_engine(lambda m: m.chosen() * m.settings.steps), SharesItsParts())
    assert slope.rates == {"a": 4, "b": 0}


def test_a_gradient_has_the_structure_that_the_argument_had_at_the_call():
    def f(p):
        p["x"] = tuple(p["x"][:1])
        return p.pop("a") * p["x"][0]

    assert pb.gradient(f, {"a": 3.0, "x": [2.0, 5.0]}) == {"a": 2, "x": [3, 0]}


def test_an_argument_may_be_emptied_before_its_pullback_is_called(on_engine):
    _, pull = pb.value_with_pullback(on_engine(lambda p: p["a"] * p["b"]), p := {"a": 3.0, "b": 2.0})
    p.clear()
    assert pull(1.0) == {"a": 2, "b": 3}


@pytest.mark.parametrize("source", [np.random.default_rng(0), np.random.RandomState(0), np.random, random])
def test_following_post_init_draws_none_of_the_users_random_numbers(source):
    @dataclasses.dataclass
    class Noisy:
        rate: float

        def __post_init__(self):
            self.doubled, self.noise = 2 * self.rate, source.uniform(0, 1)

    def restart():
        if isinstance(source, np.random.Generator):
            source.bit_generator.state = np.random.PCG64(1).state
        else:
            source.seed(1)

    model, f = Noisy(3.0), lambda m: m.doubled * (m.noise + source.uniform(0, 1))
    restart()
    expected = f(model)
    restart()
    value, slope = pb.value_with_gradient(f, model)
    assert_allclose([value, slope.rate], [expected, expected / 3])
