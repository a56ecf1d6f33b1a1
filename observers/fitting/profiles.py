"""How far one coordinate can move, with all others free to follow, before the fit is worse."""

from typing import NamedTuple

import numpy as np

from motionsim.circular import Array
from observers.fitting.climb import Point, climb, newton_step, unblocked, within_reach
from observers.fitting.objective import Objective

Z_95 = 1.959964
_AIM = 2.15  # a little past the interval's end, so that a profile which levels off is seen to
_WIDEST = 2.0  # standard deviation on the search scale, so that a flat direction can be inverted
_LEFT_TO_GAIN = 0.6  # nats that Newton's estimate is trusted for


class Interval(NamedTuple):
    low: float
    high: float
    split: bool
    """Whether another optimum, far away, fits as well."""
    moved: list[int]
    """The other coordinates that had to follow."""


def covariance(information: Array) -> Array:
    return np.linalg.inv(information + np.eye(len(information)) / _WIDEST**2)


def _unbounded_inverse(information: Array) -> Array:
    """As if no coordinate had a bound, or levelled off."""
    sizes = np.sqrt(np.diag(information)) + 1e-6
    scaled = information / np.outer(sizes, sizes) + 1e-4 * np.eye(len(sizes))
    return np.linalg.inv(scaled) / np.outer(sizes, sizes)


def _best_with(objective: Objective, at: int, position: Array) -> Point:
    """The highest point with this coordinate held, the last of its height by Newton's estimate."""
    lower, upper = objective.lower.copy(), objective.upper.copy()
    lower[at] = upper[at] = position[at]
    held, typical = objective.within(lower, upper), objective.space.position({})
    point = climb(held, position, _LEFT_TO_GAIN, steps=3)
    for _ in range(6):
        gradient, information = held.slope(point.position)
        step = within_reach(newton_step(held, point.position, gradient, information, 1.5), 3)
        # Far out on a log scale a parameter has almost no slope, yet much to gain by coming in.
        homeward = typical - point.position
        far = np.abs(homeward) > 2
        free = unblocked(held, point.position, gradient) & ((gradient * homeward > 0) | ~far)
        undamped = _unbounded_inverse(information[np.ix_(free, free)]) @ gradient[free]
        gain = gradient @ step / 2
        trusted = gradient[free] @ undamped < 3 * gain + 0.5 or not (far & free).any()
        if trusted and gain < 2 * _LEFT_TO_GAIN:
            reached = (point.position + step).clip(lower, upper)
            return Point(point.value + min(gain, _LEFT_TO_GAIN), reached)
        if (higher := climb(held, point.position, 1e-3, steps=2)).value <= point.value:
            break
        point = higher
    return point


def _is_quadratic(objective: Objective, top: Point, at: int, step: Array) -> float | None:
    """The interval's end, if a step to about there loses what the scores say it should."""
    position = top.position + step
    if (position < objective.lower).any() or (position > objective.upper).any():
        return None
    z = np.sqrt(2 * max(top.value - objective.value(position), 0))
    return top.position[at] + step[at] * Z_95 / z if 0.88 < z / _AIM < 1.15 else None


def _end(objective: Objective, top: Point, at: int, step: Array) -> tuple[float, Array]:
    """The interval's end on the side of `step`, and the last position that was tried."""
    side, centre = np.sign(step[at]), top.position[at]
    bound = (objective.upper if side > 0 else objective.lower)[at]
    room, distance = abs(bound - centre), min(abs(step[at]), 1.5)
    near, near_z, last, far, far_z = 0.0, 0.0, top.position, np.inf, np.inf
    for attempt in range(10):
        distance = min(distance, room)
        start = (last + step * (distance - near) / abs(step[at])).clip(
            objective.lower, objective.upper
        )
        start[at] = bound if distance == room else centre + side * distance
        point = _best_with(objective, at, start) if distance else top
        z = np.sqrt(2 * max(top.value - point.value, 0))
        if z < Z_95 and distance == room:
            return bound, point.position
        if 0.97 * Z_95 < z < (3.3 if attempt < 3 else 2.6):
            return centre + side * (
                near + (distance - near) * (Z_95 - near_z) / (z - near_z + 1e-9)
            ), point.position
        if z < Z_95:
            step = point.position - last
            near, near_z, last = distance, z, point.position
        else:
            far, far_z = distance, z
        if np.isinf(far):
            distance *= np.clip(_AIM / (z + 1e-9), 1.3 + 0.2 * attempt, 4)
        else:
            distance = near + (far - near) * np.clip((_AIM - near_z) / (far_z - near_z), 0.2, 0.8)
    if far == room:  # perhaps only the bound itself fits worse, as a flat prior does on no evidence
        start = last.copy()
        start[at] = bound - side * 1e-6
        if _best_with(objective, at, start).value > top.value - Z_95**2 / 2:
            return bound, last
    return bound if np.isinf(far) else centre + side * (near + far) / 2, last


def profile_interval(
    objective: Objective,
    top: Point,
    information: Array,
    at: int,
    rivals: list[Point],
) -> Interval:
    """The 95% interval of one coordinate. It takes in `rivals`, optima that fit about as well."""
    inside = unblocked(objective, top.position, np.zeros_like(top.position))
    inside[at] = True
    block, own, spread = np.ix_(inside, inside), inside[:at].sum(), np.zeros(len(inside))
    spread[inside] = covariance(information[block])[own]
    step = _AIM * spread / np.sqrt(spread[at])
    # The scores miss what others at a bound, or on a plateau, could do by moving far.
    alone = _unbounded_inverse(information)[at, at] < 1.5 * spread[at]

    def end(step: Array) -> tuple[float, Array]:
        found = _is_quadratic(objective, top, at, step) if alone else None
        return _end(objective, top, at, step) if found is None else (found, top.position + step)

    (low, below), (high, above) = end(-step), end(step)
    others = np.array([below, above, *(rival.position for rival in rivals)])
    places = others[2:, at]
    split = bool(((places < low - (high - low)) | (places > high + (high - low))).any())
    ends = others[[0, 1, *(2 + np.flatnonzero((places < low) | (places > high)))]]
    moves = np.abs(ends - top.position)

    def followed(other: int) -> bool:
        farthest, move = ends[moves[:, other].argmax()].copy(), moves[:, other].max()
        if move * np.sqrt(information[other, other]) > 4:
            return True
        farthest[other] = top.position[other]  # on a plateau the scores say nothing, so try it
        return bool(move > 2 and objective.value(farthest) < top.value - 8)

    moved = [other for other in range(len(inside)) if other != at and followed(other)]
    return Interval(places.min(initial=low), places.max(initial=high), split, moved)
