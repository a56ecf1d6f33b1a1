"""The log-likelihood as a function of the free parameters, with its derivatives."""

from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from motionsim._support.jit import summing_kernel
from motionsim.circular import Array
from observers.fitting.space import Space
from observers.prediction.predictor import Predictor


class Slope(NamedTuple):
    gradient: Array
    information: Array
    """The sum over trials of each score's outer product, which estimates the curvature."""


@summing_kernel
def _accumulate(
    changed: Array, before: Array, entries: Array, counts: Array, size: int
) -> tuple[Array, Array]:
    """The scores' sum and their products, over runs of cases that depend on the same entries."""
    gradient, information = np.zeros(size), np.zeros((size, size))
    scores, start = np.empty(changed.shape), 0
    for family in range(len(scores)):
        for case in range(len(counts)):  # unlike logs, these stay unbiased in a wide nudge
            scores[family, case] = min(changed[family, case] / before[case], 3.0) - 1
    for end in range(1, len(counts) + 1):
        if end < len(counts):
            same = True
            for family in range(len(scores)):
                same &= entries[family, end] == entries[family, start]
            if same:
                continue
        cases = range(np.uint64(start), np.uint64(end))
        for family in range(len(scores)):
            own, total = entries[family, start], 0.0
            for case in cases:
                total += counts[case] * scores[family, case]
            gradient[own] += total
            for other in range(family + 1):
                total = 0.0
                for case in cases:
                    total += counts[case] * scores[family, case] * scores[other, case]
                information[own, entries[other, start]] += total
                information[entries[other, start], own] += total * (other != family)
        start = end
    return gradient, information


class Family(NamedTuple):
    """Entries of one parameter that can move together, since no case depends on two of them."""

    name: str
    first: int
    """The parameter's first entry."""
    moving: Array
    """Which of its conditions."""
    entry_of_case: Array


def _families(predictor: Predictor, space: Space) -> Iterator[Family]:
    """Later stages come first, as they need the earlier ones' results that are remembered."""
    design = predictor.design
    coupled = design.structure.evidence_parameters if design.structure.source.coupled else []
    for parameter, own in zip(space.parameters[::-1], space.slices[::-1], strict=True):
        level, conditions = design.level_of_case[parameter.name], np.arange(own.stop - own.start)
        stride = len(conditions) if parameter in coupled else parameter.components or 1
        for offset in range(stride):
            if (moving := (conditions % stride == offset) & space.free[own]).any():
                entries = own.start + offset + stride * level * (parameter not in coupled)
                yield Family(parameter.name, own.start, moving, entries)


class Objective:
    def __init__(self, predictor: Predictor, space: Space, nudge: float = 1e-6) -> None:
        self.predictor, self.space, self._nudge = predictor, space, nudge
        self.lower, self.upper = space.lower, space.upper
        self._families = list(_families(predictor, space))
        self._shared: dict[str, Any] = {"evaluations": 0}  # with copies that have other bounds

    @property
    def evaluations(self) -> int:
        return self._shared["evaluations"]

    def within(self, lower: Array, upper: Array) -> "Objective":
        other = copy(self)
        other.lower, other.upper = lower, upper
        return other

    def _at(self, position: Array) -> dict[str, Any]:
        """What is known of this position, if it was the last."""
        if self._shared.get("position") != position.tobytes():
            values = self.space.values(position)
            probabilities = self.predictor.probabilities(values)
            self._shared.update(
                position=position.tobytes(), values=values, probabilities=probabilities, slope=None
            )
            self._shared["evaluations"] += 1
        return self._shared

    def value(self, position: Array) -> float:
        return float(self.predictor.counts @ np.log(self._at(position)["probabilities"]))

    def _moved(self, position: Array, moves: Array) -> tuple[Array, Array]:
        """(move, term): each term's probability after a move, and the entry that changed it."""
        known, moved = self._at(position), self.space.values(position + moves)
        values, changed, entries = known["values"], [], []
        for name, first, moving, entry_of_case in self._families:
            others = values | {name: np.where(moving, moved[name], values[name])}
            for probabilities, conditions in self.predictor.by_condition(
                values, others, name, entry_of_case - first
            ):
                changed.append(probabilities)
                entries.append(first + conditions)
        self._shared["evaluations"] += len(self._families)
        shape = len(changed), len(self.predictor.counts)  # hidden states skip what has not moved
        return np.array(changed).reshape(shape), np.array(entries, int).reshape(shape)

    def gains(self, position: Array, moves: Array) -> Array:
        """What each coordinate's move would gain on its own."""
        (changed, entries), free = self._moved(position, moves), self.space.free
        changes = np.log(changed / self._shared["probabilities"]) * self.predictor.counts
        return np.bincount(entries.ravel(), changes.ravel(), len(free))[free]

    def slope(self, position: Array) -> Slope:
        if self._at(position)["slope"] is None:
            steps = np.where(position + self._nudge > self.space.upper, -self._nudge, self._nudge)
            (changed, entries), free = self._moved(position, steps), self.space.free
            terms = changed, self._shared["probabilities"], entries, self.predictor.counts
            gradient, information = _accumulate(*terms, len(free))
            self._shared["slope"] = (
                gradient[free] / steps,
                information[free][:, free] / (steps * steps[:, None]),
            )
        return Slope(*(each.copy() for each in self._shared["slope"]))
