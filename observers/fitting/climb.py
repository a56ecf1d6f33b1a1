"""Gradient ascent by Fisher scoring, within bounds.

The trials' scores give the curvature at no extra cost (Berndt, Hall, Hall & Hausman 1974), so a
climb takes about a fifth of the steps that L-BFGS-B does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgesv

from motionsim.circular import Array
from observers.fitting.objective import Objective, Slope

_HOPELESS = 0.003  # a step that would close only this share of the gap to the best known top


class Point(NamedTuple):
    value: float
    position: Array


def unblocked(objective: Objective, position: Array, direction: Array) -> Array:
    """Which coordinates are not pushing against a bound."""
    down, up = position > objective.lower, position < objective.upper
    return (down | (direction > 0)) & (up | (direction < 0))


def newton_step(
    objective: Objective, position: Array, gradient: Array, curvature: Array, reach: float
) -> Array:
    """The damping keeps each coordinate's move near `reach` or less, and fades at the top."""
    moving = unblocked(objective, position, gradient)
    damped = curvature + np.diag(np.abs(gradient) / reach + 1e-4)
    while True:
        step = np.zeros(len(moving))
        if moving.any():
            step[moving] = dgesv(damped[moving][:, moving], gradient[moving])[2]
        if ((allowed := unblocked(objective, position, step)) >= moving).all():
            return step
        moving &= allowed


def within_reach(step: Array, reach: float) -> Array:
    return step * min(1, reach / (np.abs(step).max() + 1e-300))


def _leads_to(top: Point, value: float, position: Array, step: Array, slope: Slope) -> bool:
    """Whether a step lands so near a known optimum, in place and height, that it is the same."""
    miss, rise = top.position - position - step, top.value - value
    alike = abs(rise - slope.gradient @ step / 2) < 0.3 * rise
    return alike and rise < 20 and miss @ slope.information @ miss < 1


def climb(
    objective: Objective,
    start: Array,
    tolerance: float,
    steps: int = 60,
    known: Sequence[Point] = (),
    ripple: float = 0.0,
) -> Point:
    """Stops when a step is expected to gain less than `tolerance` nats, or to reach a known top.

    On a rough surface it also stops once a shortened step has gained less than a `ripple`.
    """
    position, value = start, objective.value(start)
    reach, previous, flatter = 1.5, None, 1.0
    highest = max((top.value for top in known), default=-np.inf)
    for _ in range(steps):
        gradient, curvature = objective.slope(position)
        curvature *= flatter
        if previous is not None:
            # The model is never exactly true, so correct the curvature along the last move.
            moved, bend = position - previous[0], previous[1] - gradient
            pushed = curvature @ moved
            if moved @ bend > 0.05 * (moved @ pushed) > 0:
                curvature += np.outer(bend, bend) / (moved @ bend)
                curvature -= np.outer(pushed, pushed) / (moved @ pushed)
        step = newton_step(objective, position, gradient, curvature, 4 * reach)
        step = within_reach(step, 2 * reach)
        for top in known:
            if _leads_to(top, value, position, step, Slope(gradient, curvature)):
                return top
        expected = gradient @ step / 2
        shortened = False
        for _ in range(5):
            if expected < max(tolerance, _HOPELESS * (highest - value)):
                return Point(value, position)
            trial = (position + step).clip(objective.lower, objective.upper)
            if (reached := objective.value(trial)) > value:
                break
            step, expected, shortened = step / 3, expected / 3, True
        else:
            break
        moved, gain = trial - position, reached - value
        if shortened and gain < ripple:
            return Point(reached, trial)
        if gain > 5 and not shortened:  # far from the top, the scores overstate the curvature
            flatter *= 2 * (gradient @ moved - gain) / (moved @ curvature @ moved + 1e-300)
            flatter = min(max(flatter, 0.3), 1)
        else:
            flatter = 1.0
        reach = max(np.abs(step).max(), 0.05) if shortened else min(2 * reach, 1.5)
        previous = (position, gradient) if gain < 30 else None
        position, value = trial, reached
    return Point(value, position)
