"""From percept to report: motor noise, the modifiers that follow it, and lapses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likelihoods import Parameter
from motionsim import InputError
from motionsim.circular import BINS, DEGREES, Array, von_mises
from observers.pipeline.modifiers import Modifier, add_modifier

KAPPA_MOTOR = Parameter("kappa_motor", (8, 200), unit="concentration")
LAPSE = Parameter("lapse", (0.005, 0.15), (1e-6, 1), most=1, small=1e-3, unit="probability")

Chance = Callable[[Array, Array], Array]
"""Each trial's probability of a report between two angles, given in bins."""
Report = Callable[..., Array]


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


def cumulative(masses: Array, angle: Array) -> Array:
    """The mass from −½ up to each angle: linear within bins, and continued around the circle."""
    position = (angle + 0.5) / BINS
    turns = np.floor(position)
    within = (position - turns) * BINS
    bins = np.minimum(within.astype(np.intp), BINS - 1)
    totals = np.cumsum(masses)
    return turns * totals[-1] + totals[bins] - (bins + 1 - within) * masses[bins]


def with_lapses(chances: Array, guess: Array | float, lapse: float) -> Array:
    return (1 - lapse) * np.maximum(chances, 0) + lapse * guess  # interpolation can dip below 0


def _on_one_trial(function: Report, values: Sequence[object], previous: float) -> Array:
    """The function's distribution, when the estimate would otherwise be a von Mises."""
    masses, low = von_mises(30, 4), DEGREES[:, None] - 0.5
    angles = np.array([[40.0], [225.0], [previous], [previous]])
    return function(
        lambda low, high: cumulative(masses, high) - cumulative(masses, low),
        low,
        low + 1,
        Situation(BINS, angles[0], angles[1], angles[2], angles[3], np.empty((0, 1))),
        *values,
    )


def report_modifier(
    name: str, parameters: Sequence[Parameter], neutral: Mapping[str, float] | None = None
) -> Callable[[Report], Report]:
    """Register `function(chance, low, high, situation, *values)` as `+name`.

    The function returns each trial's probability of a report between `low` and `high`, in bins.
    `chance(low, high)` gives that probability without the modifier, for any interval, so the
    function can move the interval, mix in something else, or both. Trials are the arrays' last
    axis. `situation` is a `Situation`, and `values` are the parameters' in order. Modifiers apply
    after motor noise and before lapses, in the order registered.

    Args:
        name: The word in observers' names.
        parameters: What is fitted.
        neutral: The values at which it has no effect. By default, 0 for the first parameter.

    Returns:
        A decorator, which checks that the probabilities sum to 1 and that `neutral` is so.
    """
    vanishing = neutral or {parameter.name: 0.0 for parameter in parameters[:1]}

    def values(given: Mapping[str, float]) -> list[object]:
        return [np.full(p.components or (), given.get(p.name, p.middle)) for p in parameters]

    def register(function: Report) -> Report:
        first, later = (_on_one_trial(function, values({}), angle) for angle in (np.nan, 70))
        if not all(
            np.shape(each) == (BINS, 1) and np.isclose(each.sum(), 1) for each in (first, later)
        ):
            raise InputError(
                f'The probabilities of "{name}" must sum to 1 over the bins, on a block\'s first '
                "trial too."
            )
        if not np.allclose(_on_one_trial(function, values(vanishing), 70)[:, 0], von_mises(30, 4)):
            raise InputError(f'"{name}" must have no effect at {vanishing}.')
        starts = ({p.name: p.typical[1] for p in parameters},)
        remembers = not np.array_equal(first, later)
        add_modifier(
            Modifier(
                name, "report", function, tuple(parameters), vanishing, starts, 0.3, True, remembers
            )
        )
        return function

    return register
