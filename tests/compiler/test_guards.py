"""What compiled code cannot guard or repeat exactly, it refuses: a result is never stale, nor an effect lost."""

import collections
import contextlib
import dataclasses
import enum
import os
import sys
import types

import numpy as np
import pytest

import pullback as pb

world = types.SimpleNamespace(k=1.0)


class Implicit:
    def __float__(self):
        return world.k

    def __array__(self, dtype=None, copy=None):
        return np.array(world.k)

    def __lt__(self, other):
        return world.k > 1


@dataclasses.dataclass
class Made:
    k: float = dataclasses.field(default_factory=lambda: world.k)


class Base:
    k = 1.0


class Child(Base):
    pass


class Mode(enum.Enum):
    FAST = 1


key, other, child = Base(), Base(), Child()
table, first, second = {key: 1.0}, Implicit(), Implicit()
long_tuple, long_list = (1.0,) * 50, [1.0] * 50


def through_a_base_class(x):
    Base.k = world.k
    return x * child.k


class Cell:
    def __init__(self):
        self.k = world.k


@dataclasses.dataclass
class Nested:
    made: Cell = dataclasses.field(default_factory=Cell)


@dataclasses.dataclass
class Defaulted:
    shared: Base = key


def writing_ahead(x):
    items = [x] * 10
    for i, item in zip(range(9), items):
        items[i + 1] = 2 * item
    return items[-1]


def growing_ahead(x):
    items, total = [x] * 10, 0.0
    for item in items:
        total += item
        if len(items) < 14:
            items.append(item)
    return total


def counting(x):
    counts = collections.Counter(a=2)
    counts.update(a=3)
    return x * counts["a"]


READERS = {
    "class as a factory": lambda x: x * Nested().made.k,
    "class in a defaultdict": lambda x: x * collections.defaultdict(Cell)[0].k,
    "object as a default": lambda x: x * Defaulted().shared.k,
    "list written ahead of its loop": writing_ahead,
    "list grown by its loop": growing_ahead,
    "update of a Counter": counting,
    "float": lambda x: x * float(first),
    "asarray": lambda x: x * np.asarray(first),
    "sorted": lambda x: x * (2 if sorted([first, second])[0] is first else 3),
    "default factory": lambda x: x * Made().k,
    "attribute of a key": lambda x: sum(x * part.k for part in table),
    "object as a key": lambda x: x * table.get(key, 5.0),
    "attribute of an enum": lambda x: x * Mode.FAST.k,
    "environment": lambda x: x * float(os.environ["RATE"]),
    "new class attribute": lambda x: x * getattr(child, "late", 7.0),
    "base class": through_a_base_class,
    "identity": lambda x: x * (2 if key is other else 3),
    "long tuple": lambda x: x * (2 if isinstance(long_tuple, tuple) else 3),
    "equal lists": lambda x: x * (2 if long_list == [1.0] * 50 else 3),
    "empty range": lambda x: x * (2 if range(int(x) - 1) else 3),
}


@pytest.mark.parametrize("name", READERS)
def test_a_result_is_fresh_or_refused(on_engine, monkeypatch, name):
    for k in (1.0, 2.0):
        for owner in (world, key, Mode.FAST):
            monkeypatch.setattr(owner, "k", k, raising=False)
        monkeypatch.setenv("RATE", str(k))
        if k > 1:
            monkeypatch.setattr(Child, "late", k, raising=False)
            monkeypatch.setitem(globals(), "other", key)
        with contextlib.suppress(pb.CompileError):
            assert pb.gradient(on_engine(READERS[name]), 1.0) == READERS[name](1.0)
    assert sys.getprofile() is None


def test_a_history_that_is_already_long_keeps_growing(on_engine):
    history = [0.0] * 100

    @on_engine
    def f(x):
        history.append(float(x))
        return x * x

    for x in (1.0, 2.0, 3.0):
        pb.gradient(f, x)
    assert history[99:] == [0.0, 1.0, 2.0, 3.0]


def test_a_record_is_filled_after_it_is_kept(on_engine):
    history = []

    @on_engine
    def f(x):
        history.append(record := {})
        record["step"] = 1
        return x * x

    try:
        pb.gradient(f, 1.0)
    except pb.CompileError:
        assert not history
    else:
        assert history == [{"step": 1}]


def test_printing_an_object_shows_what_was_stored_in_its_array(on_engine, capsys):
    state = {"w": np.zeros(1)}

    @on_engine
    def f(x):
        state["w"] += 1
        print(state)
        return x * x

    pb.gradient(f, 1.0)
    assert capsys.readouterr().out == "{'w': array([1.])}\n"


def test_any_stops_at_the_first_true_item(on_engine, capsys):
    f = on_engine(lambda x: x * any(print(limit) or x > limit for limit in (0, 1, 2)))
    try:
        pb.gradient(f, 0.5)
    except pb.CompileError:
        assert not capsys.readouterr().out
    else:
        assert capsys.readouterr().out == "0\n"


@pytest.mark.parametrize(
    "count",
    [
        lambda x: (not x[0] < 0) + (not x[1] < 0),
        lambda x: bool(x[0] > 0) + bool(x[1] > 0),
        lambda x: any(x > 0) + all(v > 0 for v in x),
        lambda x: (1.0 in x) + (x[1] not in (3.0, 4.0)),
        lambda x: (x[0] > 0).item() + (x[1] > 0).item(),
    ],
)
def test_python_truth_values_add_up(on_engine, count):
    assert pb.gradient(on_engine(lambda x: x[0] * count(x)), np.ones(2))[0] == 2


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("terms", [np.full(50, 100, np.int8), [3] * 100])
def test_sum_of_integers_is_pythons(on_engine, terms):
    assert pb.gradient(on_engine(lambda x, terms: x * sum(terms)), 1.0, terms, wrt=0) == sum(terms)


def test_sum_of_python_integers_never_wraps(on_engine):
    with contextlib.suppress(pb.CompileError):
        assert pb.gradient(on_engine(lambda x, terms: x * sum(terms)), 1.0, [2**62] * 100, wrt=0) == 100 * 2.0**62


def test_call_whose_result_is_dropped_still_raises(on_engine):
    @on_engine
    def total(k):
        np.linalg.cholesky(k)
        return k.sum()

    assert np.array_equal(pb.gradient(total, np.eye(3)), np.ones((3, 3)))
    with pytest.raises(np.linalg.LinAlgError):
        pb.gradient(total, -np.eye(3))


def test_constructor_added_later_is_run(on_engine):
    class Scale:
        k = 2.0

    slope = pb.gradient(on_engine(lambda x: Scale().k * x))
    assert slope(1.0) == 2
    Scale.__init__ = lambda self: setattr(self, "k", 5.0)
    assert slope(1.0) == 5


class Delegate:
    def __getattr__(self, name):
        return getattr(world, name)


def test_getattr_follows_its_source(on_engine, monkeypatch):
    delegate = Delegate()
    slope = pb.gradient(on_engine(lambda x: x * delegate.k))
    for k in (2.0, 3.0):
        monkeypatch.setattr(world, "k", k)
        assert slope(1.0) == k


def test_getattr_that_a_library_calls_is_never_stale(on_engine, monkeypatch):
    delegate, template = Delegate(), "{0.k}"
    slope = pb.gradient(on_engine(lambda x: x * len(template.format(delegate))))
    for k in (1, 1000):
        monkeypatch.setattr(world, "k", k)
        with contextlib.suppress(pb.CompileError):
            assert slope(1.0) == len(str(k))
