"""Other values that fit exactly as well, because two parts of an observer can change places."""

import numpy as np

from likelihoods.formulas import KAPPA_EVIDENCE
from motionsim.circular import Array
from observers.fitting.objective import Objective
from observers.fitting.surface import Point
from observers.pipeline.responses import KAPPA_MOTOR, LAPSE
from observers.pipeline.states import STATE_LAPSE, SWAPPED

_SAME_FIT = 1e-6  # nats


def _swapped(objective: Objective, position: Array, *pairs: tuple[str, str]) -> Array | None:
    """The position with each pair's values exchanged, if the observer has such pairs."""
    space = objective.space
    values = space.conditions.by_name(space.values(position))
    for first, second in pairs:
        if not {first, second} <= values.keys() or values[first].size != values[second].size:
            return None
        values[first], values[second] = values[second], values[first]
    return space.position_of(values)


def with_noises_swapped(objective: Objective, top: Point) -> list[Point]:
    """Sensory and motor noise can change places, however many trials there are."""
    position = _swapped(objective, top.position, (KAPPA_EVIDENCE.name, KAPPA_MOTOR.name))
    return [] if position is None else [objective.point(position)]


def with_states_in_order(objective: Objective, point: Point) -> Point:
    """If only their lapses tell two hidden states apart, the second is the one with more."""
    swapped, space = _swapped(objective, point.position, *SWAPPED), objective.space
    if swapped is None:
        return point
    values = space.conditions.by_name(space.values(point.position))
    reversed_order = values[STATE_LAPSE.name] < values[LAPSE.name]
    if not reversed_order.any():
        return point
    # If all four are split alike, as by subject, each condition has a pair of states of its own.
    chosen = np.ones(len(space.conditions.entries), bool)
    names = [name for pair in SWAPPED for name in pair]
    if len({values[name].size for name in names}) == 1:
        for name in names:
            chosen[space.conditions.slices[name]] = reversed_order
    twin = objective.point(np.where(chosen[space.free], swapped, point.position))
    return twin if abs(twin.value - objective.value(point.position)) < _SAME_FIT else point
