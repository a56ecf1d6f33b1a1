"""The log-likelihood as a function of the free parameters, with its derivatives."""

from typing import NamedTuple

import numpy as np

from motionsim._support.jit import summing_kernel
from motionsim.circular import Array
from observers.fitting.space import Space
from observers.prediction.model import Model


class Slope(NamedTuple):
    gradient: Array
    information: Array
    """The sum over trials of each score's outer product, which estimates the curvature."""


@summing_kernel
def _accumulate(scores: Array, entries: Array, counts: Array, size: int) -> tuple[Array, Array]:
    """Sum over runs of cases that depend on the same entries."""
    gradient, information = np.zeros(size), np.zeros((size, size))
    start = 0
    for end in range(1, len(counts) + 1):
        if end < len(counts):
            same = True
            for family in range(len(scores)):
                same &= entries[family, end] == entries[family, start]
            if same:
                continue
        weights = counts[start:end]
        for family in range(len(scores)):
            own = scores[family, start:end]
            total = 0.0
            for case in range(len(weights)):
                total += weights[case] * own[case]
            gradient[entries[family, start]] += total
            for other in range(len(scores)):
                theirs = scores[other, start:end]
                total = 0.0
                for case in range(len(weights)):
                    total += weights[case] * own[case] * theirs[case]
                information[entries[family, start], entries[other, start]] += total
        start = end
    return gradient, information


class Objective:
    def __init__(self, model: Model, space: Space, counts: Array, nudge: float = 1e-6) -> None:
        self.model, self.space, self._counts, self._nudge = model, space, counts, nudge
        self.lower, self.upper = space.lower, space.upper
        self.evaluations = 0
        pieces = zip(space.parameters, space.slices, strict=True)
        self._families = [(parameter, own) for parameter, own in pieces if space.free[own].any()]
        self._entries = np.array(
            [own.start + model.design.condition_of_case(p) for p, own in self._families]
        )
        self._last: tuple[bytes, Array, Array] | None = None

    def _at(self, position: Array) -> tuple[Array, Array]:
        if self._last is None or self._last[0] != position.tobytes():
            flat = self.space.flat_values(position)
            logs = self.model.log_probabilities(self.space.unflatten(flat))
            self._last = position.tobytes(), flat, logs
            self.evaluations += 1
        return self._last[1:]

    def value(self, position: Array) -> float:
        return float(self._counts @ self._at(position)[1])

    def _changes(self, position: Array, moves: Array) -> Array:
        """(parameter, case): the change in log probability when only that parameter moves.

        Each trial depends on one condition of a parameter, so one evaluation serves them all.
        """
        flat, logs = self._at(position)
        values, moved = self.space.unflatten(flat), self.space.values(position + moves)
        changes = np.empty((len(self._families), len(logs)))
        for family, (parameter, _) in enumerate(self._families):
            changed = values | {parameter.name: moved[parameter.name]}
            np.subtract(self.model.log_probabilities(changed), logs, changes[family])
        self.evaluations += len(changes)
        return changes

    def gains(self, position: Array, moves: Array) -> Array:
        """What each coordinate's move would gain on its own."""
        changes, free = self._changes(position, moves) * self._counts, self.space.free
        return np.bincount(self._entries.ravel(), changes.ravel(), len(free))[free]

    def slope(self, position: Array) -> Slope:
        steps = np.where(position + self._nudge > self.upper, -self._nudge, self._nudge)
        changes, free = self._changes(position, steps), self.space.free
        np.expm1(changes.clip(max=1), changes)  # unlike logs, ratios stay unbiased in a wide nudge
        gradient, information = _accumulate(changes, self._entries, self._counts, len(free))
        return Slope(
            gradient[free] / steps, information[np.ix_(free, free)] / np.outer(steps, steps)
        )
