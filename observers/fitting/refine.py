"""From an optimum on a rough guide to the true one."""

import numpy as np

from motionsim.circular import Array
from observers.fitting import search
from observers.fitting.climb import Point, climb
from observers.fitting.objective import Objective
from observers.pipeline.priors import KAPPA_PRIOR

_SCAN = np.array([0.3, 0.8, 1.6])  # standard errors
_RIVAL_WITHIN = 30.0  # nats on rough tables, within which an optimum may really be the best
_REFINING_GAINS = 6.0  # nats that leaving the tables is seldom seen to exceed


def climb_directly(objective: Objective, start: Array) -> Point:
    """Each step is costly, and gains below a few hundredths of a nat are the samples' noise."""
    return climb(objective, start, tolerance=0.05, steps=20, ripple=0.15)


def settle_directly(objective: Objective, point: Point) -> tuple[Point, bool]:
    """Climb again until that gains nothing, and say whether it came to that."""
    for _ in range(6):
        top = climb_directly(objective, point.position)
        if top.value - point.value < search.SAME_OPTIMUM:
            return top, True
        point = top
    return point, False


def refine(
    objective: Objective, guide: Objective, found: list[Point], simpler: list[Array]
) -> Point:
    """Climb without tables, from each optimum that the tables cannot rule out."""
    rivals: list[Point] = []
    for point in sorted(found, key=lambda point: -point.value):
        distinct = all(abs(point.value - rival.value) > 1 for rival in rivals)
        if distinct and point.value > found[0].value - _RIVAL_WITHIN and len(rivals) < 3:
            rivals.append(point)
    direct = [Point(objective.value(rival.position), rival.position) for rival in rivals]
    best, *others = sorted(direct, key=lambda point: -point.value)
    best = climb_directly(objective, best.position)
    for other in others:
        if other.value > best.value - _REFINING_GAINS:
            best = search.highest([best, climb_directly(objective, other.position)])
    for position in simpler:
        near = guide.value(position) > found[0].value - 3 * _RIVAL_WITHIN
        if near and objective.value(position) > best.value:
            best = climb_directly(objective, position)
    if not guide.predictor.evidence.tabulated:
        return best
    # Only the prior's strengths have cusps, and only they are cheap to scan without tables.
    errors = search.coordinate_errors(guide.slope(best.position).information)
    errors *= objective.space.belongs_to(KAPPA_PRIOR)[objective.space.free]
    for _ in range(3):
        scanned = search.scan(objective, best, errors, _SCAN)
        if scanned.value < best.value + search.SAME_OPTIMUM:
            return scanned
        best = climb_directly(objective, scanned.position)
    return best
