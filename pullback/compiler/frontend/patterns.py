"""The patterns of a `match` statement. They are decided while staging; one that tests a run-time value assumes it."""

import ast
from collections.abc import Sequence
from typing import Any

from ..ir import CannotStage
from .expressions import Expressions
from .functions import Frame

_MATCH_THEMSELVES = (bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)


def matches(evaluator: Expressions, pattern: ast.pattern, subject: Any, frame: Frame) -> bool:
    def bind(name: str | None, value: Any) -> bool:
        if name is not None:
            evaluator.assign(ast.Name(name, ast.Store()), value, frame)
        return True

    def is_a(kinds: Any) -> Any:
        return evaluator.call(isinstance, [subject, kinds])

    def all_match(patterns: Any, subjects: Any) -> bool:
        return all(matches(evaluator, part, value, frame) for part, value in zip(patterns, subjects, strict=True))

    match pattern:
        case ast.MatchValue(value):
            return bool(evaluator.binary("eq", subject, evaluator.value(value, frame)))
        case ast.MatchSingleton(value):
            return bool(evaluator.compared(ast.Is(), subject, value))
        case ast.MatchAs(inner, name):
            return (inner is None or all_match([inner], [subject])) and bind(name, subject)
        case ast.MatchStar(name):
            return bind(name, subject)
        case ast.MatchOr(patterns):
            return any(all_match([part], [subject]) for part in patterns)
        case ast.MatchSequence(patterns):
            if not is_a(Sequence) or is_a(str | bytes | bytearray):
                return False
            items = evaluator.unpacked(subject, [isinstance(part, ast.MatchStar) for part in patterns])
            return len(items) == len(patterns) and all_match(patterns, items)
        case ast.MatchClass(cls, patterns, keywords, keyword_patterns):
            kind = evaluator.value(cls, frame)
            if not is_a(kind):
                return False
            if patterns and issubclass(kind, _MATCH_THEMSELVES) and not hasattr(kind, "__match_args__"):
                return all_match(patterns, [subject])
            names = [*getattr(kind, "__match_args__", ())[: len(patterns)], *keywords]
            return all_match([*patterns, *keyword_patterns], (evaluator.attribute(subject, name) for name in names))
    raise CannotStage("A mapping pattern cannot be compiled.")
