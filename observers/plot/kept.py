"""Predictions that several figures share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from observers.results.fit_result import FitResult

Kept = TypeVar("Kept")


def kept(function: Callable[[FitResult, Any], Kept]) -> Callable[[FitResult, Any], Kept]:
    """Remember a function's answers for as long as the result lives.

    Args:
        function: Of a result and an observer's name.

    Returns:
        The same function, which works each answer out once.
    """
    answers: WeakKeyDictionary[FitResult, dict[Any, Kept]] = WeakKeyDictionary()

    @wraps(function)
    def recall(result: FitResult, observer: Any) -> Kept:
        by_observer = answers.setdefault(result, {})
        if observer not in by_observer:
            by_observer[observer] = function(result, observer)
        return by_observer[observer]

    return recall
