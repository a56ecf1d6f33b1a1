"""The kinds of response, and how each comes from a percept.

Each kind says which arc of directions a response stands for, what happens to a percept before it
lands there, and how often a guess does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likelihoods import Parameter
from motionsim.circular import BINS, DEGREES, Array, difference
from observers.pipeline.arcs import Arcs, blurred_at, motor_window, without_gaps
from observers.trials import Trials

KAPPA_MOTOR = Parameter("kappa_motor", (8, 200), unit="concentration")
LAPSE = Parameter("lapse", (0.005, 0.15), (1e-6, 1), most=1, small=1e-3, unit="probability")
_BESIDE_LAPSES = 1e-6  # motor noise is cut off where it is this share of what lapses give

Spread = Callable[[Array, Mapping[str, Any], float], Array]
"""From rows of percepts, the response's parameters and the least lapse rate, to the flat array
that arcs run along."""


@dataclass(frozen=True)
class Situation:
    """What a report modifier may know of the trials, with an entry for each.

    Angles are in bins: degrees for directions, and doubled degrees for orientations.
    """

    period: int
    """360 for directions, and 180 for orientations."""
    direction: Array
    """Of the stimulus."""
    prior_mean: Array
    """The learnt prior's mean."""
    previous_direction: Array
    """On the trial before in the block; NaN if there was none."""
    previous_estimate: Array
    """The same for the response; NaN also if it was missing."""
    options: Array
    """(option, trial) for choices, and empty for estimates."""

    @cached_property
    def distances(self) -> Array:
        """Whole bins, 0 to 359, from the direction to the previous direction and to the previous
        estimate, as (2, trial). It is 360 where that is unknown."""
        apart = np.rint(
            np.array([self.previous_direction, self.previous_estimate]) - self.direction
        )
        return np.nan_to_num(apart % BINS, nan=BINS).astype(np.intp)


class Outcomes(NamedTuple):
    """Responses that a case may have. The arrays broadcast to (outcome, case)."""

    angle: Array
    """The response as it is recorded, in bins."""
    low: Array
    high: Array
    """The ends of the arc that it stands for."""
    guess: Array
    """How often a lapse gives it."""

    def some(self, outcomes: slice) -> "Outcomes":
        return Outcomes(*(array[outcomes] for array in self))


class Response:
    """A kind of response."""

    parameters: tuple[Parameter, ...] = ()
    """What is fitted between the percept and the response, apart from lapses."""
    lapsing: float | None = None
    """A high lapse rate, if that can pass for weak evidence and so needs a start of its own."""
    resolves_fractions = False
    """Whether a fraction of a bin can matter, so that directions must not be rounded."""

    def outcomes(self, situation: Situation) -> Outcomes:
        """Every response that each case can have."""
        raise NotImplementedError

    def observed(self, situation: Situation, angle: Array) -> Outcomes:
        """The one response that each case had, given in bins."""
        raise NotImplementedError

    def spread_over(self, arcs: Arcs, rows: int) -> tuple[Arcs, Spread]:
        """How these arcs read `rows` rows of percepts."""
        raise NotImplementedError


class Estimates(Response):
    """A direction, which is the percept plus motor noise, rounded to a bin."""

    parameters = (KAPPA_MOTOR,)

    def outcomes(self, situation: Situation) -> Outcomes:
        return self._bins(DEGREES[:, None])

    def observed(self, situation: Situation, angle: Array) -> Outcomes:
        return self._bins(angle[None])

    def _bins(self, angle: Array) -> Outcomes:
        return Outcomes(angle, angle - 0.5, angle + 0.5, np.full((len(angle), 1), 1 / BINS))

    def spread_over(self, arcs: Arcs, rows: int) -> tuple[Arcs, Spread]:
        arcs, touched = without_gaps(arcs, rows)

        def with_motor_noise(percepts: Array, values: Mapping[str, Any], lapse: float) -> Array:
            window = motor_window(values[KAPPA_MOTOR.name], _BESIDE_LAPSES * lapse / BINS)
            return blurred_at(percepts, touched, window)

        return arcs, with_motor_noise


class Choices(Response):
    """The option that is nearest to the percept."""

    lapsing, resolves_fractions = 0.33, True

    def outcomes(self, situation: Situation) -> Outcomes:
        options = situation.options
        gaps = (options[:, None] - options) % BINS
        gaps[np.diag_indices(len(options))] = BINS
        low, high = options - gaps.min(axis=1) / 2, options + gaps.min(axis=0) / 2
        return Outcomes(options, low, high, np.full(options.shape, 1 / len(options)))

    def observed(self, situation: Situation, angle: Array) -> Outcomes:
        outcomes = self.outcomes(situation)
        picked = np.abs(difference(outcomes.angle, angle)).argmin(axis=0)[None]
        return Outcomes(*(np.take_along_axis(array, picked, axis=0) for array in outcomes))

    def spread_over(self, arcs: Arcs, rows: int) -> tuple[Arcs, Spread]:
        return arcs, lambda percepts, *_: np.concatenate([percepts, percepts], axis=1).ravel()


class RightOrWrong(Choices):
    """Only whether the first option, which is the direction, was picked."""

    def outcomes(self, situation: Situation) -> Outcomes:
        angle, low, high, guess = super().outcomes(situation)
        # Every wrong option together stands for the rest of the circle.
        return Outcomes(
            angle[:2],
            np.array([low[0], high[0]]),
            np.array([high[0], low[0] + BINS]),
            np.array([guess[0], 1 - guess[0]]),
        )


def response_of(trials: Trials) -> Response:
    if trials.only_correctness:
        return RightOrWrong()
    return Choices() if trials.has_choices else Estimates()
