"""A derivative is right or there is an error: through aliases, buffers, caches, threads and foreign code."""

import array
import concurrent.futures
import contextlib
import ctypes
import dataclasses
import decimal
import fractions
import functools
import math
import pickle
import queue
import statistics
import struct
import threading
import types

import numpy as np
import pandas as pd
import pytest
from finite_differences import assert_derivatives_are_right, cases

import pullback as pb

on_every_engine = cases(ALIASING := [])
right = cases(RIGHT := [])
right_or_refused = cases(HOSTILE := [])
WORK = np.zeros(3)
GRID = np.zeros((2, 3), order="F")
ROW = GRID[1]
STATE = types.SimpleNamespace(buffers={"a": np.zeros(3)})


@on_every_engine
def overlapping_shift(x):
    y = x * x
    y[1:] += y[:-1]
    y[:] = y[::-1]
    return y @ x


@on_every_engine
def store_through_views_of_views(x):
    m = np.zeros((3, 4))
    flat = m.reshape(-1)
    m.T[1:][::-1][0] = x
    flat[::5] += x * x
    return np.sum(m[:, 2:] ** 2) + flat[0] * flat[3]


@on_every_engine
def reshape_that_copies(x):
    m = x[:, None] * x[:2]
    m.T.reshape(-1)[0] = 0
    m.ravel()[1] = x[2]
    m[[0, 1]][0] = 0
    return np.sum(m * m)


@on_every_engine
def buffers_swapped_in_a_loop(x):
    old, new = x.copy(), np.empty(3)
    for _ in range(3):
        np.multiply(old, x[::-1], out=new)
        new[0] += old[1]
        old, new = new, old
    return old @ new


@on_every_engine
def one_buffer_appended_many_times(x):
    state, path = np.zeros(3), []
    for _ in range(3):
        state += x * x
        path.append(state)
    return np.sum(np.array(path))


@on_every_engine
def index_changed_after_use(x):
    index = np.array([0, 1])
    first = x[index] ** 2
    index += 1
    return first @ x[index]


@on_every_engine
def repeated_index_updated_once(x):
    y = x.copy()
    y[[0, 0, 1]] *= x
    y[y < 0] = x[0] ** 2
    return y @ y


@on_every_engine
def rows_changed_while_iterating(x):
    m = np.ones((2, 3))
    for row in m:
        row *= x + m[0]
    return np.sum(m)


@on_every_engine
def helper_writes_into_its_argument(x):
    def normalise(v):
        v /= np.sum(v * v)

    normalise(x[1:])
    return x @ x


@on_every_engine
def scalar_does_not_alias(x):
    a = b = x[0]
    a += x[1]
    c = d = np.array(x[2])
    c *= a
    return b * d


@on_every_engine
def layout_of_a_constant_decides_whether_ravel_copies(x):
    m = np.sin(np.ones((3, 3), order="F"))
    m.ravel()[:3] = x
    return np.sum(m * x)


@on_every_engine
def row_added_at_several_rows_of_a_view(x):
    m = np.ones(9).reshape(3, 3)
    np.add.at(m, [0, 1, 0], x)
    return np.sum(m * m)


@right
def global_buffer_and_its_view(x):
    GRID[...] = 1
    GRID[1] = x * x
    ROW[0] *= x[1]
    return ROW @ x + GRID.sum()


@right
def buffer_read_through_a_container(x):
    STATE.buffers["a"][:] = x
    return np.sum(sum(STATE.buffers.values()) ** 2) + np.sum(np.stack(list(STATE.buffers.values())))


@right
def buffer_cleared_by_a_method(x):
    WORK[:] = x
    first = WORK @ WORK
    WORK.fill(2.0)
    return first + WORK @ x


@right
def buffers_that_were_not_allocated_empty(x):
    a, b, c = np.linspace(1, 2, 3), np.array([1.0, 2, 3]), np.eye(3)
    a *= x
    np.add(a, x, b)
    c[0] = b
    return sum(map(np.sum, (a, b * b, c.T.copy()))) + max(a) + c.tolist()[0][1] + [*b][0]


@right
def constant_view_handed_to_numpy(x):
    y = np.zeros(3)
    views = [np.asarray(y), np.flip(y), np.atleast_2d(y), y.view(), np.broadcast_to(y, (2, 3)), *np.split(y, 3)]
    y[:] = x
    return sum(np.sum(view**2) for view in views)


@right
def constant_made_from_an_allocated_array(x):
    y = np.zeros(3) + 1
    alias = y[1:]
    y *= x
    return alias @ alias


@right
def allocated_array_filled_by_a_generator(x):
    noise = np.empty(3)
    np.random.default_rng(0).standard_normal(out=noise)
    first = noise @ x
    np.random.default_rng(1).shuffle(noise)
    noise *= x
    return first * noise.sum()


@right
def integer_array_cuts_the_slope(x):
    whole = np.zeros(3, int)
    whole[:] = 3.3 * x
    return whole @ x + (3.3 * x).astype(int) @ x


@functools.lru_cache
def cached_exp(v):
    return math.exp(v)


@functools.lru_cache
def cached_buffer(n):
    return np.zeros(n)


@right
def cached_helpers(x):
    cached_buffer(3)[:] = x
    return cached_exp(x[0]) * cached_exp(float(x[1])) + cached_buffer(3) @ x


@right
def cache_local_to_the_call(x):
    @functools.cache
    def term(n):
        return x[0] if n == 0 else math.sin(term(n - 1)) * x[1]

    return term(3) + term(2)


def exp_square(v):
    return math.exp(v) ** 2


def fill_slot(out, i, v):
    out[i] = math.exp(v)


@right
def thread_pool(x):
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        return sum(pool.map(exp_square, x)) * pool.submit(math.sin, x[0]).result()


@right
def threads_writing_results(x):
    out = np.zeros(3)
    for i, v in enumerate(x):
        (worker := threading.Thread(target=fill_slot, args=(out, i, v))).start()
        worker.join()
    return out @ x


@right
def value_through_a_queue(x):
    (line := queue.Queue()).put(x * x)
    return line.get() @ x


@right_or_refused
def thread_that_fails_on_a_traced_value(x):
    out = [0.0]

    def work():
        with contextlib.suppress(Exception):
            out[0] = struct.unpack("d", struct.pack("d", x[0]))[0]

    (worker := threading.Thread(target=work)).start()
    worker.join()
    return out[0] * x[1]


@right_or_refused
def thread_that_meets_a_missing_rule(x):
    out = [0.0]

    def work():
        with contextlib.suppress(Exception):
            out[0] = np.frombuffer(x)[0]

    (worker := threading.Thread(target=work)).start()
    worker.join()
    return out[0] * x[1]


def _with_fallback(convert):
    def f(x):
        try:
            return convert(x) * x[1]
        except Exception:
            return x[1]

    return f


ESCAPES = {
    "pickle": lambda x: pickle.loads(pickle.dumps(x))[0],
    "array": lambda x: array.array("d", x)[0],
    "ctypes": lambda x: ctypes.c_double(x[0]).value,
    "memoryview": lambda x: memoryview(x)[0],
    "bytes": lambda x: np.frombuffer(bytes(x))[0],
    "data": lambda x: x.data[0],
    "fraction": lambda x: float(fractions.Fraction(x[0])),
    "decimal": lambda x: float(decimal.Decimal(x[0])),
    "ratio": lambda x: np.divide(*map(float, x[0].as_integer_ratio())),
    "hex": lambda x: float.fromhex(x[0].hex()),
    "unbound": lambda x: float.__mul__(x[0], 2.0),
    "unbound_method": lambda x: np.ndarray.sum(x),
    "integer_view": lambda x: x.view(np.int64).view(float)[0],
    "set": lambda x: sum({x[0], x[2]}),
    "stdev": lambda x: statistics.stdev(x),
    "mean": lambda x: statistics.mean(x),
    "objects": lambda x: np.sum(np.array([x[0], None], dtype=object)[:1]),
    "masked": lambda x: np.ma.masked_less(x, 0).sum(),
    "eval": lambda x: eval("math.exp(v)", {"math": math, "v": x[0]}),
    "base": lambda x: (x * x)[1:].base[0],
    "nditer": lambda x: sum(v * v for v in np.nditer(x)),
}
for _name, _convert in ESCAPES.items():
    right_or_refused(_with_fallback(_convert)).__name__ = f"escape_by_{_name}"


@right_or_refused
def buffer_read_by_foreign_code(x):
    WORK[:] = x
    return struct.unpack("3d", memoryview(WORK))[0] * x[1]


@right_or_refused
def buffer_overwritten_by_foreign_code(x):
    raw = memoryview(WORK)
    WORK[:] = x
    raw[0] = 5.0
    return WORK @ x


@right_or_refused
def buffer_read_by_a_function_that_has_no_file(x):
    WORK[:] = x
    return eval("lambda: np.nansum(WORK) + np.sum(WORK > 0)")() * x[0]


@right_or_refused
def buffer_in_a_dict_given_to_a_library_that_skips_nan(x):
    STATE.buffers["a"][:] = x
    return pd.DataFrame(STATE.buffers)["a"].sum() * x[0]


@right_or_refused
def allocated_array_read_by_foreign_code(x):
    y = np.zeros(3)
    raw = memoryview(np.asarray(y))
    y[:] = x
    return raw[0] * x[1]


@right_or_refused
def array_subclass_as_buffer(x):
    class Tagged(np.ndarray):
        pass

    out = np.zeros(3).view(Tagged)
    out[:] = x
    return out @ x


@right_or_refused
def record_array_as_buffer(x):
    out = np.zeros(3, [("a", float), ("b", float)])
    out["a"] = x
    return out["a"] @ x


@right_or_refused
def two_arrays_over_one_bytearray(x):
    memory = bytearray(24)
    a, b = np.frombuffer(memory), np.frombuffer(memory)
    a[:] = x
    return b @ x


@right_or_refused
def shape_assigned(x):
    y = x * x
    y.shape = (3, 1)
    return np.sum(y * x)


@pytest.mark.parametrize("f", ALIASING, ids=lambda f: f.__name__)
def test_aliasing(on_engine, f):
    assert_derivatives_are_right(on_engine(f))


def test_argument_written_through_another_name_is_refused():
    def f(x, out):
        out[0] = 7.0
        return x @ x

    same = np.array([1.0, 2.0])
    with pytest.raises(pb.NotDifferentiableError, match="another name"):
        pb.gradient(f, same, same, wrt=0)


@pytest.mark.parametrize("f", RIGHT, ids=lambda f: f.__name__)
def test_right(f):
    assert_derivatives_are_right(f)


@pytest.mark.parametrize("f", HOSTILE, ids=lambda f: f.__name__)
def test_right_or_refused(f):
    try:
        assert_derivatives_are_right(f)
    except pb.NotDifferentiableError as error:
        assert ".py:" in str(error) or "<string>" in str(error)
    assert not np.isnan(WORK).any()


@pytest.mark.parametrize("text_of", [str, repr, format])
def test_number_read_back_from_its_digits_keeps_its_derivative(text_of):
    assert pb.gradient(lambda x: x * float(text_of(x)), 3.0) == 6.0


@pytest.mark.parametrize("is_same", [np.array_equal, np.allclose, lambda a, b: (a == b).all()])
def test_result_from_a_memo_that_a_plain_call_filled_is_an_error(is_same):
    memo = {"x": np.zeros(2)}

    def remembering(x):
        if not is_same(memo["x"], x):
            memo.update(x=x.copy(), value=np.sum(x * x))
        return memo["value"]

    remembering(np.ones(2))
    with pytest.raises(pb.NotDifferentiableError, match="memo"):
        pb.gradient(remembering, np.ones(2))


def test_attribute_derived_with_an_init_var_is_an_error():
    @dataclasses.dataclass
    class Beam:
        width: float
        aspect: dataclasses.InitVar[float]

        def __post_init__(self, aspect):
            self.height = aspect * self.width

    with pytest.raises(pb.PullbackError, match="InitVar"):
        pb.gradient(lambda beam: beam.height, Beam(2.0, 3.0))
    assert pb.gradient(lambda width: Beam(width, 3.0).height, 2.0) == 3
