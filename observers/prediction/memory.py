"""Remembering a stage's result until a parameter that it read changes.

A derivative moves one parameter at a time, and most stages do not depend on it.
"""

from collections.abc import Callable, Hashable
from typing import Any

from observers.pipeline.modifiers import Values


class Keyed(dict[str, Any]):
    """Values that note which of them are read, each with its bytes to recognise it by."""

    def __init__(self, values: Values) -> None:
        super().__init__(values)
        self.keys_of = {name: value.tobytes() for name, value in values.items()}
        self.read: dict[str, bytes] = {}

    def __getitem__(self, name: str) -> Any:
        self.read[name] = self.keys_of[name]
        return dict.__getitem__(self, name)


def remembered(stage: Callable[..., Any], most: int = 4) -> Any:
    """Wrap `stage(model, values, *arguments)`, keeping its last results in `model.memory`."""

    def recall(model: Any, values: Values, *arguments: Hashable) -> Any:
        keyed = values if isinstance(values, Keyed) else Keyed(values)
        kept, now, outer = model.memory[stage, *arguments], keyed.keys_of.items(), keyed.read
        for at, entry in enumerate(kept):
            if entry[0].items() <= now:
                del kept[at]
                break
        else:
            keyed.read = {}
            entry = keyed.read, stage(model, keyed, *arguments)
            keyed.read = outer
            del kept[most - 1 :]
        kept.insert(0, entry)
        outer.update(entry[0])
        return entry[1]

    return recall
