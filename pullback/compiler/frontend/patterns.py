"""The patterns of a `match` statement. They are decided while staging; one that tests a run-time value assumes it."""

import ast
from typing import Any

from ..ir import CannotStage
from .expressions import Expressions
from .functions import Frame

_MATCH_THEMSELVES = (bool, bytes, dict, float, int, list, set, str, tuple)


def matches(evaluator: Expressions, pattern: ast.pattern, subject: Any, frame: Frame) -> bool:
    def bind(name: str | None, value: Any) -> bool:
        if name is not None:
            evaluator.assign(ast.Name(name, ast.Store()), value, frame)
        return True

    def all_match(patterns: Any, subjects: Any) -> bool:
        return all(matches(evaluator, part, value, frame) for part, value in zip(patterns, subjects))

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
            if not evaluator.call(isinstance, [subject, (list, tuple, range)]):
                return False
            items = evaluator.unpacked(subject, [isinstance(part, ast.MatchStar) for part in patterns])
            return len(items) == len(patterns) and all_match(patterns, items)
        case ast.MatchClass(cls, patterns, keywords, keyword_patterns):
            kind = evaluator.value(cls, frame)
            if not evaluator.call(isinstance, [subject, kind]):
                return False
            if kind in _MATCH_THEMSELVES:
                return all_match(patterns, [subject])
            names = [*getattr(kind, "__match_args__", ())[: len(patterns)], *keywords]
            return all_match([*patterns, *keyword_patterns], (evaluator.attribute(subject, name) for name in names))
    raise CannotStage("A mapping pattern cannot be compiled.")
