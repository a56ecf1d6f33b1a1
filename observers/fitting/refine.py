"""From the optima at one accuracy to the optimum at the next."""

import numpy as np

from motionsim.circular import Array
from observers.fitting.climb import climb
from observers.fitting.objective import Objective
from observers.fitting.profiles import covariance
from observers.fitting.surface import Point, highest

_RIVAL_WITHIN = 30.0  # nats at the coarser accuracy, within which an optimum may really be best
_MOST_RIVALS = 3
_REFINING_GAINS = 6.0  # nats that climbing at the finer accuracy is seldom seen to exceed
_TOLERANCE, _RIPPLE = 0.05, 0.15  # nats; each step is costly, and smaller gains are noise
_STEPS, _CLIMBS = 20, 6
_HOP, _PATIENCE = 0.5, 4  # standard errors, and how many hops in a row may gain nothing


def _climb(finer: Objective, start: Array) -> Point:
    return climb(finer, start, _TOLERANCE, _STEPS, ripple=_RIPPLE)


def _rivals(optima: list[Point]) -> list[Point]:
    """The best few that are more than a nat apart."""
    best, *others = sorted(optima, key=lambda point: -point.value)
    rivals = [best]
    for point in others:
        if best.value - _RIVAL_WITHIN < point.value < rivals[-1].value - 1:
            rivals.append(point)
    return rivals[:_MOST_RIVALS]


def refine(finer: Objective, coarser: Objective, optima: list[Point]) -> tuple[Point, bool]:
    """The top at the finer accuracy, and whether it came to where another climb gains nothing.

    It climbs from each optimum that the coarser accuracy cannot rule out.
    """
    best = highest(optima).position
    if finer.disagreement(coarser, best) < finer.ripple:
        return finer.point(best), True
    rivals = [finer.point(rival.position) for rival in _rivals(optima)]
    first, *others = sorted(rivals, key=lambda point: -point.value)
    top = _climb(finer, first.position)
    for other in others:
        if other.value > top.value - _REFINING_GAINS:
            top = highest([top, _climb(finer, other.position)])
    for _ in range(_CLIMBS):
        higher = _climb(finer, top.position)
        if higher.value - top.value < finer.ripple:
            return higher, True
        top = higher
    return top, False


def over_ripples(exact: Objective, top: Point, generator: np.random.Generator) -> Point:
    """The highest of the small peaks around the top, along the coordinates that have them."""
    rippled = np.flatnonzero(exact.space.belongs_to(exact.model.rippled))
    if not rippled.size:
        return top
    along = Objective(exact.model, exact.space.only(rippled, top.position))
    best, failures = Point(top.value, top.position[rippled]), 0
    axes = np.linalg.cholesky(covariance(along.slope(best.position).information))
    while failures < _PATIENCE:
        start = best.position + _HOP * axes @ generator.normal(size=len(rippled))
        end = _climb(along, start.clip(along.lower, along.upper))
        failures = 0 if end.value > best.value + exact.ripple else failures + 1
        best = highest([best, end])
    position = top.position.copy()
    position[rippled] = best.position
    return Point(best.value, position)


def not_below(objective: Objective, top: Point, floors: list[Point]) -> Point:
    """The top, or else a climb from a simpler observer's optimum that is higher after all.

    The `floors` have the heights of a coarser accuracy, which is enough to rule most out.
    """
    for floor in floors:
        if floor.value > top.value - _RIVAL_WITHIN and objective.value(floor.position) > top.value:
            top = _climb(objective, floor.position)
    return top
