"""Python's integers have no limit, and NumPy refuses those that a dtype cannot hold. Machine code must notice both."""

import numpy as np
import pytest

import pullback as pb
from pullback.native.llvm import machine

BYTES = np.array([1, 2], np.uint8)


def after_a_remainder(x, n):
    return x * (n % 2**62 * 8)


def counting_down(x, n):
    for i in range(n, 0, -1):
        x = x * (i * 8)
        if x != 0.123:
            break
    return x


def counting_up_from_far(x, n):
    for i in range(n, 2**62):
        x = x * (i * 8)
        if x != 0.123:
            break
    return x


def in_steps_that_pass_the_largest_integer(x, n):
    for _ in range(0, 3 * n, 2**62):
        x = 2 * x
    return x


def opposite_of_the_least(x, n):
    return x * -(n * -4)


def size_of_the_least(x, n):
    return x * abs(n * -4)


def from_unsigned(x, n):
    return x * int(np.uint64(n) * np.uint64(5))


def warmed(f):
    """With so many values that `n` is known only at run time."""
    compiled = pb.value_with_gradient(pb.differentiable(f, engine="native"), wrt=0)
    for n in range(3, 8):
        assert compiled(1.0, n)[0] == f(1.0, n)
    return compiled


@pytest.mark.parametrize(
    "f",
    [
        after_a_remainder,
        counting_down,
        counting_up_from_far,
        in_steps_that_pass_the_largest_integer,
        opposite_of_the_least,
        size_of_the_least,
        from_unsigned,
    ],
)
def test_integers_never_wrap_around(f, fallbacks):
    compiled = warmed(f)
    assert not fallbacks
    assert compiled(1.0, 2**61) == (f(1.0, 2**61),) * 2


def stored(x, n):
    numbers = np.zeros(3, np.int8)
    numbers[0] = n
    return x * np.sum(numbers)


def stored_as_a_float(x, n):
    return stored(x, n + 0.5)


@pytest.mark.parametrize(
    "f, largest",
    [
        (stored, 127),
        (stored_as_a_float, 127),
        (lambda x, n: x * np.sum(BYTES + n), 255),
        (lambda x, n: x * np.sum(BYTES * (10 - n)), 10),
        (lambda x, n: x * (BYTES[0] * n), 255),
    ],
)
def test_a_number_that_a_dtype_cannot_hold_raises_as_in_numpy(f, largest, fallbacks):
    compiled = warmed(f)
    assert compiled(1.0, largest)[0] == f(1.0, largest) and not fallbacks
    for function in (f, compiled):
        with pytest.raises(OverflowError):
            function(1.0, largest + 1)


def test_arithmetic_on_indices_is_not_checked(monkeypatch):
    def f(x):
        total = 0.0
        for i in range(1, len(x) - 1):
            for j in range(i - 1, 0, -2):
                total += x[i + 1] * x[j - 1] * (3 * i + j)
        return total

    texts, build = [], machine.builtin_function
    monkeypatch.setattr(machine, "builtin_function", lambda text, *rest: texts.append(text) or build(text, *rest))
    for length in range(30, 34):
        pb.gradient(pb.differentiable(f, engine="native"), np.ones(length))
    assert len(texts) == 3 and "add.with.overflow" not in texts[-1] and "sub.with.overflow" not in texts[-1]
