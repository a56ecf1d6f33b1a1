"""From percept to report: motor noise, the modifiers that follow it, and lapses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from likelihoods import Parameter
from motionsim import InputError
from motionsim._support.jit import kernel
from motionsim.circular import BINS, DEGREES, Array, von_mises
from observers.pipeline.modifiers import Modifier, add_modifier, needs_directions, needs_prior
from observers.trials import Trials

KAPPA_MOTOR = Parameter("kappa_motor", (8, 200), unit="concentration")
LAPSE = Parameter("lapse", (0.005, 0.15), (1e-6, 1), most=1, small=1e-3, unit="probability")

Chance = Callable[[Array, Array], Array]
"""Each trial's probability of a report between two angles, given in bins."""
Report = Callable[..., Array]
_UNMODIFIED = von_mises(30, 4)
_HISTORY = {"previous_direction", "previous_estimate", "distances"}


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
    flat = np.asarray(angle, float).ravel()
    return _cumulative(masses, flat).reshape(np.shape(angle))


@kernel
def _cumulative(masses: Array, angles: Array) -> Array:
    totals, found = np.cumsum(masses), np.empty(len(angles))
    for at, angle in enumerate(angles):
        turns = np.floor((angle + 0.5) * (1 / BINS))
        within = angle + 0.5 - turns * BINS
        place = np.uint64(min(max(int(within), 0), BINS - 1))
        found[at] = turns * totals[-1] + totals[place] - (place + 1 - within) * masses[place]
    return found


def with_lapses(chances: Array, guess: Array | float, lapse: float) -> Array:
    return (1 - lapse) * np.maximum(chances, 0) + lapse * guess  # interpolation can dip below 0


class _Probe:
    """Three trials to try a modifier on, one of them first in its block. It notes what is read."""

    def __init__(self) -> None:
        direction, mean = np.full(3, 40.0), np.full(3, 225.0)
        before = np.array([np.nan, 50, 190]), np.array([np.nan, np.nan, 70])
        self._situation = Situation(BINS, direction, mean, *before, np.empty((0, 3)))
        self.read: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        self.read.add(name)
        return getattr(self._situation, name)

    def masses(self, function: Report, values: Sequence[object], width: int = 1) -> Array:
        """(interval, trial), when the estimate would otherwise be `_UNMODIFIED`."""

        def chance(low: Array, high: Array) -> Array:
            return cumulative(_UNMODIFIED, high) - cumulative(_UNMODIFIED, low)

        low = np.tile(DEGREES[::width, None] - 0.5, 3)
        return np.asarray(function(chance, low, low + width, self, *values))


def _are_distributions(masses: Array, outcomes: int) -> bool:
    return masses.shape == (outcomes, 3) and masses.min() > -1e-9 and np.allclose(masses.sum(0), 1)


def report_modifier(
    name: str, parameters: Sequence[Parameter], neutral: Mapping[str, float] | None = None
) -> Callable[[Report], Report]:
    """Register `function(chance, low, high, situation, *values)` as `+name`.

    The function returns each trial's probability of a report between `low` and `high`, in bins.
    `chance(low, high)` gives that probability without the modifier, for any interval, so the
    function can move the interval, mix in something else, or both. Trials are the arrays' last
    axis. `situation` is a `Situation`, and `values` are the parameters' in order. Modifiers apply
    after motor noise and before lapses, in the order registered. For a choice, the interval is
    the arc that is nearest to the option.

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
        probe, top = _Probe(), {p.name: p.typical[1] for p in parameters}
        tried = [values(each) for each in ({}, top, {p.name: p.typical[0] for p in parameters})]
        if not all(_are_distributions(probe.masses(function, own), BINS) for own in tried):
            raise InputError(
                f'The probabilities of "{name}" must sum to 1 over the bins, with none negative, '
                "on a block's first trial too."
            )
        if not np.allclose(probe.masses(function, values(vanishing)).T, _UNMODIFIED):
            raise InputError(f'"{name}" must have no effect at {vanishing}.')
        wide = all(_are_distributions(probe.masses(function, own, 180), 2) for own in tried)
        uses_prior = "prior_mean" in probe.read

        def needs(trials: Trials) -> str | None:
            if trials.has_choices and not wide:
                return f"estimates, since the probabilities of +{name} do not sum to 1 over options"
            return (uses_prior and needs_prior(trials)) or needs_directions(trials)

        modifier = Modifier(
            name,
            "report",
            function,
            tuple(parameters),
            vanishing,
            (top,),
            effort=0.3,
            uses_previous=bool(probe.read & _HISTORY),
            needs=needs,
        )
        add_modifier(modifier)
        return function

    return register
