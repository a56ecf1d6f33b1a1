"""From the optima at one accuracy to the optimum at the next."""

import numpy as np

from motionsim.circular import Array
from observers.fitting.climb import climb
from observers.fitting.objective import Objective
from observers.fitting.profiles import covariance
from observers.fitting.surface import Point, highest

_MAY_BE_BEST = 30.0  # nats at the coarser accuracy, within which an optimum may really be best
_MOST_CANDIDATES = 3
_REFINING_GAINS = 6.0  # nats that climbing at the finer accuracy is seldom seen to exceed
_TOLERANCE, _STALLED = 0.05, 0.15  # nats; each step is costly, and smaller gains are noise
_STEPS, _CLIMBS = 20, 6
_HOP, _PATIENCE = 0.5, 4  # standard errors, and how many hops in a row may gain nothing


def _climb(finer: Objective, start: Array) -> Point:
    return climb(finer, start, _TOLERANCE, _STEPS, stalled=_STALLED)


def _candidates(optima: list[Point]) -> list[Point]:
    """The best few that are more than a nat apart."""
    best, *others = sorted(optima, key=lambda point: -point.value)
    candidates = [best]
    for point in others:
        if best.value - _MAY_BE_BEST < point.value < candidates[-1].value - 1:
            candidates.append(point)
    return candidates[:_MOST_CANDIDATES]


def refine(finer: Objective, coarser: Objective, optima: list[Point]) -> tuple[Point, bool]:
    """The top at the finer accuracy, and whether it came to where another climb gains nothing.

    It climbs from each optimum that the coarser accuracy cannot rule out.
    """
    best = highest(optima).position
    if finer.disagreement(coarser, best) < finer.tie:
        return finer.point(best), True
    candidates = [finer.point(candidate.position) for candidate in _candidates(optima)]
    first, *others = sorted(candidates, key=lambda point: -point.value)
    top = _climb(finer, first.position)
    for other in others:
        if other.value > top.value - _REFINING_GAINS:
            top = highest([top, _climb(finer, other.position)])
    for _ in range(_CLIMBS):
        higher = _climb(finer, top.position)
        if higher.value - top.value < finer.tie:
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
        failures = 0 if end.value > best.value + exact.tie else failures + 1
        best = highest([best, end])
    position = top.position.copy()
    position[rippled] = best.position
    return Point(best.value, position)


def not_below(objective: Objective, top: Point, simpler: list[Point]) -> Point:
    """The top, or else a climb from a simpler observer's optimum that is higher after all.

    The `simpler` have the heights of a coarser accuracy, which is enough to rule most out.
    """
    for point in simpler:
        if point.value > top.value - _MAY_BE_BEST and objective.value(point.position) > top.value:
            top = _climb(objective, point.position)
    return top
