"""Report modifiers act between motor noise and lapses. Here users register their own."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial

import numpy as np

from likelihoods import Parameter
from motionsim import InputError
from motionsim.circular import BINS, DEGREES, Array, von_mises
from observers.pipeline.modifiers import Modifier, add_modifier, needs_directions, needs_prior
from observers.pipeline.responses import Situation
from observers.pipeline.slopes import Sloped, nudges_of
from observers.trials import Trials

Chance = Callable[[Sloped, Sloped], Sloped]
"""From the ends of arcs in bins, as (outcome, case), to the probability of a report on each, as
(hidden state, outcome, case)."""
Report = Callable[..., Array]
_UNMODIFIED = von_mises(30, 4)


def running_total(masses: Array) -> Array:
    """The mass below each of the 361 edges of the bins."""
    totals = np.zeros(BINS + 1)
    masses.cumsum(out=totals[1:])
    return totals


def read_off(at_edges: Sloped, angle: Sloped) -> Sloped:
    """A running total at any angle: linear within bins, and continued around the circle.

    The total of a whole turn must not depend on any parameter.
    """
    below = np.floor(angle.value + 0.5)
    into, turns = angle.value + 0.5 - below, np.floor(below * (1 / BINS) + 1e-9)
    edge = (below - BINS * turns).astype(np.intp)
    total = at_edges.map(lambda totals: totals.take(edge))
    if turns.any():
        total += turns * (at_edges.value[-1] - at_edges.value[0])
    if into.any() or angle.slopes:
        masses = at_edges.map(lambda totals: np.diff(totals).take(edge))
        total += masses * Sloped(into, angle.slopes)
    return total


def _with_slopes(
    function: Report,
    chance: Chance,
    low: Sloped,
    high: Sloped,
    situation: Situation,
    *values: Sloped,
) -> Sloped:
    """Call a user's function of plain arrays for each hidden state, and again for each nudge."""
    answers: dict[Hashable, Sloped] = {}

    def answer(state: int, nudge: Hashable, low: Array, high: Array) -> Array:
        low, high, _ = np.broadcast_arrays(low, high, situation.direction)
        key = low.shape, low.tobytes(), high.tobytes()
        if key not in answers:
            answers[key] = chance(*(Sloped(end.reshape(-1, end.shape[-1])) for end in (low, high)))
        return answers[key].nudged(nudge)[state].reshape(low.shape)

    def call(nudge: Hashable, states: int) -> Array:
        low_end, high_end, *numbers = (given.nudged(nudge) for given in (low, high, *values))
        low_end, high_end, _ = np.broadcast_arrays(low_end, high_end, situation.direction)
        results = [
            function(partial(answer, state, nudge), low_end + 0, high_end + 0, situation, *numbers)
            for state in range(states)
        ]
        return np.array(results, float)

    value = call(None, 1)
    states = max((len(answered.value) for answered in answers.values()), default=1)
    if states > 1:
        value = call(None, states)
    nudges = nudges_of([low, high, *values, *answers.values()])
    return Sloped(value, {nudge: call(nudge, states) - value for nudge in nudges})


class _Probe:
    """Three trials to try a modifier on, one of them first in its block. It notes what is read."""

    def __init__(self, options: Sequence[float] = ()) -> None:
        direction, mean = np.full(3, 40.0), np.full(3, 225.0)
        before = np.array([np.nan, 50, 190]), np.array([np.nan, np.nan, 89.5 if options else 70])
        self._situation = Situation(BINS, direction, mean, *before, np.outer(options, np.ones(3)))
        self._outcomes = len(options) or BINS
        self.read: set[str] = set()

    def __getattr__(self, name: str) -> object:
        self.read.add(name)
        return getattr(self._situation, name)

    def masses(self, function: Report, values: Sequence[object]) -> Array:
        """(outcome, trial), when the estimate would otherwise be `_UNMODIFIED`."""

        def chance(low: Array, high: Array) -> Array:
            totals = Sloped(running_total(_UNMODIFIED))
            return (read_off(totals, Sloped(high)) - read_off(totals, Sloped(low))).value

        width = BINS // self._outcomes
        low = np.tile(DEGREES[::width, None] - 0.5, 3)
        return np.asarray(function(chance, low, low + width, self, *values))

    def gives_distributions(self, function: Report, values: Sequence[object]) -> bool:
        masses = self.masses(function, values)
        if masses.shape != (self._outcomes, 3):
            return False
        return masses.min() > -1e-9 and np.allclose(masses.sum(axis=0), 1)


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
    lowest, highest = ({p.name: p.typical[end] for p in parameters} for end in (0, 1))

    def values(given: Mapping[str, float]) -> list[object]:
        return [np.full(p.components or (), given.get(p.name, p.middle)) for p in parameters]

    def register(function: Report) -> Report:
        estimates, choices = _Probe(), _Probe(options=(89.5, 269.5))
        tried = [values(given) for given in ({}, highest, lowest)]
        if not all(estimates.gives_distributions(function, given) for given in tried):
            raise InputError(
                f'The probabilities of "{name}" must sum to 1 over the bins, with none negative, '
                "on a block's first trial too."
            )
        if not np.allclose(estimates.masses(function, values(vanishing)).T, _UNMODIFIED):
            raise InputError(f'"{name}" must have no effect at {vanishing}.')
        suits_choices = all(choices.gives_distributions(function, given) for given in tried)

        read_on_estimates, read_on_choices = estimates.read, choices.read

        def needs(trials: Trials) -> str | None:
            if trials.has_choices and not suits_choices:
                return f"estimates, since the probabilities of +{name} do not sum to 1 over options"
            if "prior_mean" in (read_on_choices if trials.has_choices else read_on_estimates):
                return needs_prior(trials)
            return needs_directions(trials)

        modifier = Modifier(
            name,
            "report",
            partial(_with_slopes, function),
            tuple(parameters),
            vanishing,
            (highest,),
            effort=0.3,
            uses_previous=True,  # no probe can show that it never does
            needs=needs,
        )
        add_modifier(modifier)
        return function

    return register
