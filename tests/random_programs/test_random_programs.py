"""A short, repeatable run of the generator, and each failure that a long one has found."""

import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from random_programs import comparing
from random_programs.objects import object_programs
from random_programs.statements import programs

_, *SHRUNK = re.split(r"(?m)^# ", Path(__file__).with_name("shrunk_failures.txt").read_text())
EVERY_OPERATOR = (comparing.reverse, comparing.forward, comparing.pulled_later, comparing.second_order)


@pytest.mark.parametrize(
    "operator, texts",
    [
        *((operator, programs.filter(lambda text: 350 < len(text) < 900)) for operator in EVERY_OPERATOR),
        (comparing.reverse, object_programs.filter(lambda text: "for " in text)),
    ],
    ids=[*(operator.__name__ for operator in EVERY_OPERATOR), "objects"],
)
def test_engines_agree_on_random_programs(operator, texts):
    endings = Counter()

    @settings(
        max_examples=6,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(texts)
    def check(text):
        endings.update(comparing.check(text, [operator]))

    check()
    assert endings["compiled"] > endings.total() / 2, endings


@pytest.mark.parametrize("case", SHRUNK, ids=lambda case: case.partition("\n")[0])
def test_shrunk_failure_stays_mended(case):
    text = case.partition("\n")[2]
    endings = {*comparing.check(text, [comparing.reverse]), *comparing.check(text, EVERY_OPERATOR[1:], ["source"])}
    assert endings == ({"compiled", "fell back"} if "except IndexError" in text else {"compiled"})


def test_an_example_that_raised_is_not_relied_on():
    """The first turn always enters its `except`, so the compiler refuses; it must not break."""
    text = """\
def f(x, y, w, s, k, data, rows, columns):
    j = 1
    while j < len(x) - 1:
        j += 1
        try:
            _ = 1 / int(s)
        except ZeroDivisionError:
            pass
        if s:
            if s == 2 and not w[k, 1]:
                pass
            else:
                a = w[3]
            a[1] += s
    return s
"""
    (ending,) = comparing.check(text, [comparing.reverse], ["source"], is_quick=True)
    assert "ZeroDivisionError" in ending
