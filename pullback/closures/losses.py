"""Ways of losing a derivative that no operation shows: a memo, a reference to the original, a trip through text."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from numbers import Integral, Number
from typing import Any

import numpy as np

from ..errors import PullbackError
from ..rules.op import Tracer, current_trace, refuse
from ..values.reachable import refers_to_itself
from ..values.trees import leaves_of, structure_of
from .traced import is_live, plain

MOST_PASSED_OVER = 32  # numbers that were formatted after the one being printed
_READERS = re.compile(r"load|read_|genfromtxt|fromfile")
_DIGIT = re.compile(r"\d")
_FRACTION = re.compile(r"\d\.\d")
Paths = tuple[str, ...]  # of variables and their attributes


def _numbers_in(value: Any) -> list[Any]:
    try:
        return [*leaves_of(structure_of(value), value)]
    except PullbackError:  # it contains itself
        return []


def _values(paths: Paths, sources: dict[str, Paths], variables: dict[str, Any], is_key: bool = False) -> Iterator[Any]:
    """A key, or a variable that the skipped code would have set, stands for what it is computed from."""
    for name, *attributes in (path.split(".") for path in paths):
        if is_key or name not in variables:
            yield from _values(sources.pop(name, ()), sources, variables, is_key)
        if name not in variables:
            continue
        value = variables[name]
        for attribute in attributes:
            value = getattr(value, "__dict__", {}).get(attribute, value)
        yield value


def _may_name_a_point(key: Any) -> bool:
    """Under a name or a count there is a total, a default or a base case, and not the result at some point."""
    return isinstance(key, bytes) or bool(_FRACTION.search(key) if isinstance(key, str) else _numbers_in(key))


def memo_test(outcome: Any, hit: bool, kept: Callable[[], Any], inputs: Paths, keys: Paths, sources: Any) -> Any:
    """The outcome of a test that may find a memo. What it finds must not be plain if its inputs are differentiated."""
    if (outcome := bool(outcome)) != hit:
        return outcome
    variables = sys._getframe(1).f_locals
    if not any(map(_may_name_a_point, _values(keys, dict(sources), variables, is_key=True))):
        return outcome
    if not any(map(is_live, _numbers_in([*_values(inputs, dict(sources), variables, inputs == keys)]))):
        return outcome
    try:
        numbers = _numbers_in(kept())
    except (LookupError, AttributeError, NameError):
        return outcome
    if numbers and not any(isinstance(number, Tracer) for number in numbers):
        raise refuse(
            "This memo answers with the result of a plain call, which holds no derivative.",
            "Clear the memo before differentiating, or use functools.lru_cache.",
        )
    return outcome


def require_no_way_back(original: Any, twin: Any, name: str) -> None:
    """An attribute of the caller's object is read. That is a constant, unless the function came to it by its copy."""
    held = vars(twin).get(name) if hasattr(twin, "__dict__") else getattr(twin, name, None)
    if (
        held is not getattr(original, "__dict__", {}).get(name)
        and any(map(is_live, _numbers_in(held)))
        and refers_to_itself(original)
    ):
        raise refuse(
            f"{type(twin).__name__}.{name} is read through a stored reference to the object itself, such as a lambda "
            "over self, which does not follow the copy that is being differentiated.",
            "Make the lambda a method, or hand the object to its helper at each call.",
        )


def _shown(args: tuple[Any, ...]) -> None:
    """These have been printed or logged, so they are no reason to suspect a number that is read later."""
    written, lines = getattr(current_trace.get(), "written", []), "\n".join(x for x in args if isinstance(x, str))
    shown, others = Counter[str](), list[str]()
    while written and len(others) < MOST_PASSED_OVER:
        text = written.pop()
        shown[text.strip()] += 1
        if shown[text.strip()] > lines.count(text.strip()):  # the same digits may have gone to a file as well
            others.append(text)
    written.extend(reversed(others))
    getattr(current_trace.get(), "shown", []).extend(shown)


def _has_digits(value: Any) -> bool:
    if type(value) in (list, tuple):
        return bool(value) and _has_digits(value[0])
    if type(value) is np.ndarray:
        return value.dtype.kind in "SU"
    return isinstance(value, str | bytes) and bool(_DIGIT.search(str(value)))


def require_unwritten(function: Any, source: Any, result: Any) -> None:
    """`function` made `result` from `source`. Whether those are the digits of a differentiated number is unknown."""
    written = getattr(tape := current_trace.get(), "written", None)
    if written is not None and type(source) is str and getattr(function, "__name__", "").startswith("write"):
        written += [text for text in getattr(tape, "shown", ()) if text in source]  # printed, and now saved too
    if not written:
        return
    is_number = isinstance(result, Number) and not isinstance(result, Integral)
    if _READERS.match(getattr(function, "__name__", "")) or _has_digits(source) and (is_number or _numbers_in(result)):
        raise refuse(
            f"A number is read from text, after a differentiated one was written as text ({written[-1].strip()}). "
            "If the one depends on the other, the derivative is lost.",
            "Give the step that writes and reads a rule with @pb.pullback_of(function). "
            "If the two are unrelated, write out pb.without_derivative(x).",
        )


def formatted(template: str, values: Any) -> str:
    text: str = template % plain(values)
    if any(map(is_live, _numbers_in(values))):
        getattr(current_trace.get(), "written", []).append(text)
    return text


def showing(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    _shown((*args, *kwargs.values()))
    return function(*plain(args), **plain(kwargs))


def printing(*args: Any, **kwargs: Any) -> None:
    if kwargs.get("file") not in (None, sys.stdout, sys.stderr):
        return print(*args, **kwargs)
    print(*(lines := tuple(map(str, args))), **kwargs)
    return _shown(lines)


def evaluating(source: Any, /, globals: Any = None, locals: Any = None) -> Any:
    if globals is None:
        frame = sys._getframe(1)
        globals, locals = frame.f_globals, frame.f_locals if locals is None else locals
    result = eval(source, globals, locals)
    require_unwritten(eval, source, result)
    return result
