"""Numbers that describe each response, and what a fitted observer expects them to be."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from motionsim.circular import BINS, COS, SIN, Array, difference, nearest_bin, rotate
from observers.observer import Applied
from observers.results.accuracy import credit, option_bins
from observers.trials import Trials

OPPOSITE, REPEAT = 30, 10
"""A response within this many bins is opposite to the motion, or repeats the one before."""
_POWERS = np.arange(1, 5)


class Score(NamedTuple):
    """Each trial's score, with its mean, variance and fourth cumulant given the earlier trials."""

    observed: Array
    mean: Array
    variance: Array
    fourth: Array

    def times(self, factor: Array | float) -> "Score":
        """The same score in other units, or with another sign."""
        square = factor * factor
        factors = factor, factor, square, square * square
        return Score(*(each * by for each, by in zip(self, factors, strict=True)))


def _from_moments(observed: Array, moments: Array, term: Array | slice = slice(None)) -> Score:
    """A score, from the predicted means of its first four powers, given as (power, term)."""
    first, second, third, fourth = moments
    square = first * first
    variance = np.maximum(second - square, 0)
    central = fourth - 4 * first * third + square * (6 * second - 3 * square)
    return Score(observed, first[term], variance[term], (central - 3 * variance**2)[term])


class Scorer:
    """Scores these trials' responses under any observer's predictions.

    `precision` is the cosine of the error, or whether a choice was right, and `lean` is the sine
    of the error. `opposite`, `repeat` and each `option N` are 1 if the response was so, else 0.
    """

    def __init__(self, trials: Trials) -> None:
        self.direction, self.response = trials.bins("direction"), trials.bins("estimate")
        previous = np.nan_to_num(trials.previous("estimate")) * (BINS / trials.period)
        self.windows = {
            "opposite": ((self.direction + BINS // 2) % BINS, OPPOSITE),
            "repeat": (nearest_bin(previous), REPEAT),
        }
        self.options = option_bins(trials)
        self.values = {"precision": COS, "lean": SIN}
        if trials.has_choices:
            turns = (trials.options() - trials.table[["direction"]].to_numpy()) / trials.period
            self.values = {"precision": credit(trials), "lean": np.sin(2 * np.pi * turns)}
            self.windows |= {f"option {n}": (own, 0) for n, own in enumerate(self.options.T, 1)}

    def __call__(self, applied: Iterable[Applied]) -> dict[str, Score]:
        by_name = {name: np.empty((4, len(self.response))) for name in self.values | self.windows}
        for rows, model, values in applied:
            masses, term = model.distributions(values), model.term_of_row
            graded = self._of_choices if self.options.size else self._of_estimates
            scores = graded(rows, masses, term) | self._of_windows(rows, masses, term)
            for name, score in scores.items():
                by_name[name][:, rows] = score
        return {name: Score(*each) for name, each in by_name.items()}

    def _of_estimates(self, rows: Array, masses: Array, term: Array) -> dict[str, Score]:
        direction = np.zeros(len(masses), int)
        direction[term] = self.direction[rows]
        errors, error = rotate(masses, -direction), self.response[rows] - self.direction[rows]
        return {
            name: _from_moments(value[error], value ** _POWERS[:, None] @ errors.T, term)
            for name, value in self.values.items()
        }

    def _of_choices(self, rows: Array, masses: Array, term: Array) -> dict[str, Score]:
        chances = masses[term[:, None], self.options[rows]]
        picked = self.options[rows] == self.response[rows, None]
        return {
            name: _from_moments(
                (value[rows] * picked).sum(axis=1),
                (value[rows] ** _POWERS[:, None, None] * chances).sum(axis=2),
            )
            for name, value in self.values.items()
        }

    def _of_windows(self, rows: Array, masses: Array, term: Array) -> dict[str, Score]:
        totals, scores = np.cumsum(masses, axis=1), {}
        for name, (centres, reach) in self.windows.items():
            below, last = (centres[rows] - reach - 1) % BINS, (centres[rows] + reach) % BINS
            chance = totals[term, last] - totals[term, below] + (last < below) * totals[term, -1]
            inside = np.abs(difference(self.response[rows], centres[rows])) <= reach
            scores[name] = _from_moments(inside, np.broadcast_to(chance, (4, len(rows))))
        return scores
