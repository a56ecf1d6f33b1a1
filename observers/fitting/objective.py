"""The log-likelihood as a surface over the free entries."""

from dataclasses import dataclass

import numpy as np

from motionsim._support.jit import summing_kernel
from motionsim.circular import Array
from observers.fitting.space import Space
from observers.fitting.surface import Slope, Surface
from observers.model.accuracy import Accuracy
from observers.model.model import Model


@summing_kernel
def _accumulate(
    probabilities: Array, slopes: Array, entries: Array, starts: Array, counts: Array, size: int
) -> tuple[Array, Array]:
    """For `Terms`: the sum over trials of the scores, and of their outer products.

    It overwrites the slopes.
    """
    gradient, information = np.zeros(size), np.zeros((size, size))
    scores, weighted = slopes, np.empty(len(counts))
    for row in range(len(slopes)):
        for term in range(len(counts)):  # a nudge may at most remove a chance, or triple it
            scores[row, term] = min(max(slopes[row, term] / probabilities[term], -1.0), 2.0)
    for run, start in enumerate(starts):
        stop = starts[run + 1] if run + 1 < len(starts) else len(counts)
        terms = range(np.uint64(start), np.uint64(stop))
        for row in range(len(scores)):
            entry, total = entries[row, run], 0.0
            for term in terms:
                weighted[term] = counts[term] * scores[row, term]
                total += weighted[term]
            gradient[entry] += total
            for other in range(row + 1):
                total = 0.0
                for term in terms:
                    total += weighted[term] * scores[other, term]
                information[entry, entries[other, run]] += total
                if other != row:
                    information[entries[other, run], entry] += total
    return gradient, information


@dataclass
class _Latest:
    """What is known of the last position. Copies of an objective with other bounds share it."""

    key: bytes | None = None
    probabilities: Array | None = None
    slope: Slope | None = None
    evaluations: int = 0


class Objective(Surface):
    def __init__(self, model: Model, space: Space) -> None:
        self.model, self.space, self.tie = model, space, model.accuracy.tie
        self.lower, self.upper, self.typical = space.lower, space.upper, space.position_of({})
        self.rugged = space.belongs_to(model.rugged)
        """The coordinates along which there can be cusps and small peaks."""
        of_percepts = space.belongs_to(model.of_percepts)
        self._nudges = np.where(of_percepts, model.accuracy.nudge, Accuracy.nudge)
        self._latest = _Latest()

    @property
    def evaluations(self) -> int:
        """How often it has worked out the responses' probabilities, with slopes or without."""
        return self._latest.evaluations

    def _at(self, position: Array) -> _Latest:
        latest = self._latest
        if latest.key != position.tobytes():
            latest.key, latest.probabilities, latest.slope = position.tobytes(), None, None
        return latest

    def probabilities(self, position: Array) -> Array:
        latest = self._at(position)
        if latest.probabilities is None:
            latest.probabilities = self.model.probabilities(self.space.values(position))
            latest.evaluations += 1
        return latest.probabilities

    def value(self, position: Array) -> float:
        return float(self.model.counts @ np.log(self.probabilities(position)))

    def nudges(self, position: Array) -> tuple[Array, Array, Array]:
        """The values, each coordinate's nudge, and the change that makes in each value."""
        steps = self.space.steps_from(position, self._nudges)
        values = self.space.values(position)
        return values, steps, self.space.values(position + steps) - values

    def slope(self, position: Array) -> Slope:
        """The information is the sum of the trials' scores' outer products, which needs no
        second derivatives (Berndt, Hall, Hall & Hausman 1974)."""
        latest, free = self._at(position), self.space.free
        if latest.slope is None:
            values, steps, changes = self.nudges(position)
            terms = self.model.terms(values, changes)
            gradient, information = _accumulate(*terms, self.model.counts, len(values))
            latest.slope = Slope(
                gradient[free] / steps, information[free][:, free] / (steps * steps[:, None])
            )
            latest.probabilities = terms.probabilities
            latest.evaluations += 1
        return Slope(latest.slope.gradient.copy(), latest.slope.information.copy())

    def gains(self, position: Array, moves: Array) -> Array:
        """About what each rugged coordinate would gain by making each move alone.

        `moves` and the result are (move, coordinate). A parameter's conditions all move at once,
        and each is credited with the change in its own trials.
        """
        before, gains = self.probabilities(position), np.zeros(moves.shape)
        for parameter in self.model.rugged:
            moving = self.space.belongs_to([parameter])
            entries, size = self.model.entry_of_term(parameter), len(self.space.conditions.entries)
            for at, move in enumerate(moves if moving.any() else ()):
                after = self.probabilities(np.where(moving, position + move, position))
                by_entry = np.bincount(entries, self.model.counts * np.log(after / before), size)
                gains[at, moving] = by_entry[self.space.free[moving]]
        return gains

    def disagreement(self, other: "Objective", position: Array) -> float:
        """About the most nats that can be lost by taking another accuracy's optimum for this one's.

        Unlike the difference between their heights, it cannot be small by chance.
        """
        if other is self:
            return 0.0
        differences = np.log(self.probabilities(position) / other.probabilities(position))
        return float(self.model.counts @ differences**2 / 2)
