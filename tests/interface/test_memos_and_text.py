"""A memo that a plain call filled, and a number that goes through text, hold no derivative."""

import ast
import decimal
import io
import json
import logging
import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb


def last_call(state, x):
    if x != state.x:
        state.x, state.y = x, math.sin(x)
    return state.y


def early_return(state, x):
    if state.x is not None and np.allclose(x, state.x):
        return state.y
    result = math.sin(x)
    state.x = x
    state.y = result
    return result


def updated_elsewhere(state, x):
    def update(at):
        if not at == state.x:
            state.x = at
            state.y = math.sin(at)

    update(x)
    return state.y


def one_pair(state, x):
    if state.pair[0] != x:
        state.pair = x, math.sin(x)
    return state.pair[1]


def rounded_key(state, x):
    key = round(x, 12)
    if key not in state.table:
        state.table[key] = math.sin(x)
    return state.table[key]


def looked_up(state, x):
    found = state.table.get(f"{x:.15g}")
    if found is None:
        found = state.table[f"{x:.15g}"] = math.sin(x)
    return found


def tried(state, x):
    try:
        return state.table[str(x)]
    except KeyError:
        state.table[str(x)] = value = math.sin(x)
        return value


def forgotten_when_the_point_moves(state, x):
    if x != state.x:
        state.x = x
        state.table.clear()
    if "sine" not in state.table:
        state.table["sine"] = math.sin(x)
    return state.table["sine"]


def keyed_by_the_caller(state, x):
    def kept(key, at):
        if key not in state.table:
            state.table[key] = math.sin(at)
        return state.table[key]

    return kept(f"sine at {x}", x)


def stored_in_place(state, x):
    if not np.array_equal([x], state.point):
        state.point[:] = x
        state.values[...] = math.sin(x)
    return state.values[0]


def copied_into_place(state, x):
    if not np.array_equal([x], state.point):
        np.copyto(state.point, x)
        np.sin(np.full(1, x), out=state.values)
    return state.values[0]


def new_state():
    return SimpleNamespace(x=None, y=None, pair=(None, None), table={}, stalls=0, point=np.zeros(1), values=np.zeros(1))


@pytest.mark.parametrize(
    "memo",
    [last_call, early_return, updated_elsewhere, one_pair, rounded_key, looked_up, tried]
    + [forgotten_when_the_point_moves, keyed_by_the_caller, stored_in_place, copied_into_place],
)
def test_a_memo_is_followed_when_it_misses_and_refused_when_a_plain_call_filled_it(memo):
    state = new_state()
    f = lambda x: x * memo(state, x) + memo(state, x)
    f(1.0)
    assert pb.gradient(f, 2.0) == pytest.approx(math.sin(2) + 3 * math.cos(2))
    f(3.0)
    with pytest.raises(
        pb.NotDifferentiableError, match=r"test_memos_and_text.py:\d+: (if|return state.table).*\n.*memo"
    ):
        pb.gradient(f, 3.0)


def weights_by_length(state, x):
    if len(x) not in state.table:
        state.table[len(x)] = np.ones(x.shape) * len(x)
    return state.table[len(x)] @ x / 2


def weights_by_count(state, x):
    count = int(x[0]) + 1
    if count not in state.table:
        state.table[count] = np.ones(count)
    return state.table[count] @ x


def counts_repeats(state, x):
    if np.array_equal(x, state.x):
        state.stalls += 1
    else:
        state.x = x.copy()
    return x.sum()


def keeps_the_best(state, x):
    if state.y is None or x.sum() < state.y:
        state.x, state.y = x.copy(), x.sum()
    return x.sum()


def recurs_to_a_base_case(state, x):
    def total(n):
        if n in found:
            return found[n]
        found[n] = result = total(n - 1) + x[n - 1] + total(0) if n else 0.0
        return result

    found = {}
    return total(2)


def adds_to_a_total(state, x):
    def add(name, amount):
        if name in totals:
            totals[name] += amount
        else:
            totals[name] = amount

    totals = {"cash": 1.0}
    add("cash", x.sum())
    return totals["cash"]


def switches_phase(state, x):
    phase = "high" if x[0] > 1 else "low"
    if phase != state.x:
        state.x, state.y = phase, x[0]
    return x.sum()


@pytest.mark.parametrize(
    "f",
    [weights_by_length, weights_by_count, counts_repeats, keeps_the_best]
    + [recurs_to_a_base_case, adds_to_a_total, switches_phase],
)
def test_other_state_is_not_taken_for_a_memo(f):
    state, x = new_state(), np.array([1.5, 2.0])
    f(state, x)
    assert_allclose(pb.gradient(f, state, x, wrt=1), [1, 1])


def shown_and_saved(x):
    print(line := f"load {x}")
    (file := io.StringIO()).write(line)
    return float(file.getvalue().split()[1])


def through_a_file(x):
    file = io.StringIO()
    print("load", x, file=file)
    return np.loadtxt(io.StringIO(file.getvalue()), usecols=1)


def through_a_file_with_progress(x):
    text = f"{x:.6f}"
    print(f"running at {x:.6f}")
    return float(text + " ")


@pytest.mark.parametrize(
    "copied",
    [
        lambda x: float(f"x = {x}".split()[-1]),
        lambda x: float("%.17g" % x),  # noqa: UP031
        lambda x: np.float64(f"{x:.17e}"),
        lambda x: np.array([f"{x} "], dtype=float)[0],
        lambda x: np.array([f"{x} "]).astype(float)[0],
        lambda x: json.loads(f'{{"x": {x}}}')["x"],
        lambda x: ast.literal_eval(f"({x},)")[0],
        lambda x: eval(f"2 * {x}") / 2,
        lambda x: float(decimal.Decimal(f"{x:.12f}")),
        lambda x: json.loads(str(x)),
        lambda x: float(np.array2string(np.array([x])).strip("[]")),
        through_a_file,
        shown_and_saved,
        through_a_file_with_progress,
    ],
)
def test_a_number_read_back_from_text_is_an_error(copied):
    with pytest.raises(pb.NotDifferentiableError, match="read from text"):
        pb.gradient(lambda x: x * copied(x), 3.0)


def test_showing_a_number_does_not_stop_others_being_read(capsys):
    def f(x):
        print(f"at {x:6.2f} and {2 * x}", x, [x])
        for line in [f"at {x}", f"and {2 * x}"]:
            logging.debug(line)
        sys.stderr.write(f"\rat {x:.1f}")
        return x * float("2.5") * eval("x")

    assert pb.gradient(f, 3.0) == 15
    assert capsys.readouterr().out == "at   3.00 and 6.0 3.0 [3.0]\n"


def test_a_comparison_inside_a_pullback_is_not_taken_for_a_memo():
    assert pb.hessian(lambda x: np.sum(np.minimum(x, np.array([0.5]))), np.array([2.0])) == 0
