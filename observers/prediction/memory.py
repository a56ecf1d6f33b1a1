"""Remembering a stage's result until a parameter that it read changes.

A derivative moves one parameter at a time, and most stages do not depend on it.
"""

from collections.abc import Callable, Hashable
from typing import Any

from observers.pipeline.modifiers import Values

_KEPT = 4


class _Watched(dict[str, Any]):
    def __init__(self, values: Values) -> None:
        super().__init__(values)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)


def remembered(stage: Callable[..., Any]) -> Any:
    """Wrap `stage(model, values, *arguments)`, keeping its last results in `model.memory`."""

    def recall(model: Any, values: Values, *arguments: Hashable) -> Any:
        kept = model.memory.setdefault((stage.__name__, *arguments), [])
        for at, (inputs, result) in enumerate(kept):
            for name, value in inputs:
                if values[name].tobytes() != value:
                    break
            else:
                kept.insert(0, kept.pop(at))
                return result
        watched = _Watched(values)
        result = stage(model, watched, *arguments)
        kept.insert(0, ([(name, values[name].tobytes()) for name in watched.read], result))
        del kept[_KEPT:]
        return result

    return recall
