"""How far one quantity can move, with everything else free to follow, before the fit is worse.

Drops in the log-likelihood are measured as z = √(2·drop), which grows in step with the distance
if the top is a quadratic. A 95% interval ends where z is 1.96.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from motionsim.circular import Array
from observers.fitting.climb import LONGEST_STEP, climb, newton_step
from observers.fitting.surface import Point, Surface

Z_95 = 1.959964
AIM = 2.1
"""The z that a first try aims for: a little past the end, so that a levelling off is seen."""
FIRST_REACH = 1.5
"""On the search scale, the furthest that a first try goes."""
_CLOSE_ENOUGH = 0.15  # a z within this share of its aim is scaled to the end, with no more tries
_GROWTH = 1.5, 4.0  # the least and the most that a try goes further than the last
_NARROWINGS, _MIDDLE = 8, (0.2, 0.8)  # further tries, each in this part of the gap that is left
_STRAIGHT = 0.35  # on the search scale; over a longer move, a ridge may bend away from a line
_UNHELPED = 1.5  # the most that bounds and plateaus may hide of a regular coordinate's variance
_WIDEST = 2.0  # standard deviation on the search scale, so that a flat direction can be inverted
_LEFT_TO_GAIN = 0.5  # nats that Newton's estimate is trusted for
_STEPS = 12
_PLATEAU = 2.0  # further than this from its typical value, a coordinate may be on a plateau
_FOLLOWED = 4.0  # standard errors that a coordinate must move to count as making up for another


class End(NamedTuple):
    """One end of an interval."""

    place: float
    position: Array
    """Where all the coordinates are there."""


def z_of(top: float, value: float) -> float:
    return float(np.sqrt(2 * max(top - value, 0)))


def covariance(information: Array) -> Array:
    return np.linalg.inv(information + np.eye(len(information)) / _WIDEST**2)


def _unbounded_inverse(information: Array) -> Array:
    """The covariance if no coordinate had a bound, or levelled off."""
    sizes = np.sqrt(np.diag(information)) + 1e-6
    correlations = information / np.outer(sizes, sizes) + 1e-4 * np.eye(len(sizes))
    return np.linalg.inv(correlations) / np.outer(sizes, sizes)


def distance_to_end(z_at: Callable[[float], float], guess: float, room: float) -> float:
    """The distance at which z reaches 1.96, or infinity if it has not within `room`."""
    z_at = cache(z_at)
    short, long = 0.0, min(guess, room)
    while (z := z_at(long)) < Z_95:
        if long == room:
            return np.inf
        short, long = long, min(long * np.clip(AIM / (z + 1e-9), *_GROWTH), room)
    if z_at(short) >= Z_95:
        return short
    # Close in until one of the two is near enough to the end for a line through them to be trusted.
    for _ in range(_NARROWINGS):
        if z_at(long) < AIM * (1 + _CLOSE_ENOUGH) or z_at(short) > Z_95 * (1 - _CLOSE_ENOUGH / 4):
            break
        share = np.clip((AIM - z_at(short)) / (z_at(long) - z_at(short)), *_MIDDLE)
        between = short + share * (long - short)
        short, long = (between, long) if z_at(between) < Z_95 else (short, between)
    return float(np.interp(Z_95, [z_at(short), z_at(long)], [short, long]))


def top_near(surface: Surface, position: Array) -> Point:
    """The top beside an optimum, which at a coarse accuracy lies a little to one side."""
    return climb(surface, position, 1e-3) if len(position) else surface.point(position)


def best_from(surface: Surface, start: Array) -> Point:
    """The top of a surface that has been held or tilted, the last of it by Newton's estimate."""
    point = climb(surface, start, _LEFT_TO_GAIN, _STEPS)
    for _ in range(_STEPS):
        slope = surface.slope(point.position)
        step = newton_step(surface, point.position, slope, LONGEST_STEP)
        gain = slope.gradient @ step / 2
        if not _has_hidden_gain(surface, point.position, gain):
            break
        higher = climb(surface, point.position, 1e-3, steps=2)
        if higher.value <= point.value:
            break
        point = higher
    if gain > _LEFT_TO_GAIN:  # the climb could not have it, so the estimate is wrong
        return point
    return Point(point.value + gain, (point.position + step).clip(surface.lower, surface.upper))


def _has_hidden_gain(surface: Surface, position: Array, gain: float) -> bool:
    """Far out on a log scale a parameter has almost no slope, yet much to gain by coming in."""
    gradient, information = surface.slope(position)
    homeward = surface.typical - position
    far = np.abs(homeward) > _PLATEAU
    free = surface.unblocked(position, gradient) & (~far | (gradient * homeward > 0))
    if not (far & free).any():
        return False
    undamped = gradient[free] @ _unbounded_inverse(information[np.ix_(free, free)]) @ gradient[free]
    return undamped / 2 > gain + _LEFT_TO_GAIN


class Interval(NamedTuple):
    low: End
    high: End


class Profiles:
    """The 95% intervals of a surface's coordinates, around its top."""

    def __init__(self, surface: Surface, top: Point) -> None:
        self.surface, self.top = surface, top
        self.information = surface.slope(top.position).information
        self._off_bounds = surface.unblocked(top.position, np.zeros_like(top.position))
        self._unbounded = np.diag(_unbounded_inverse(self.information))

    def interval(self, at: int) -> Interval:
        """An end is at the coordinate's bound if the fit is still good there."""
        free = self._off_bounds.copy()
        free[at] = True
        following = np.zeros(len(free))
        following[free] = covariance(self.information[np.ix_(free, free)])[free[:at].sum()]
        step = AIM * following / np.sqrt(following[at])
        # The information misses what others at a bound, or on a plateau, could do by moving far.
        is_regular = self._unbounded[at] < _UNHELPED * following[at]
        is_regular &= np.abs(step).max() < _STRAIGHT
        return Interval(
            *(
                (self._if_quadratic(at, move) if is_regular else None) or self._walk(at, move)
                for move in (-step, step)
            )
        )

    def _if_quadratic(self, at: int, step: Array) -> End | None:
        """The end, if one step to about there loses what the information says it should."""
        position = self.top.position + step
        if (position < self.surface.lower).any() or (position > self.surface.upper).any():
            return None
        z = z_of(self.top.value, self.surface.value(position))
        if abs(z / AIM - 1) > _CLOSE_ENOUGH:
            return None
        position = self.top.position + step * Z_95 / z
        return End(position[at], position)

    def _walk(self, at: int, step: Array) -> End:
        """The end on the side of `step`, by holding the coordinate and climbing with the others."""
        surface, top = self.surface, self.top
        centre, side = top.position[at], np.sign(step[at])
        bound = surface.upper[at] if side > 0 else surface.lower[at]
        room, tried, accepted = abs(bound - centre), [top], [top.position - step, top.position]

        def z_at(distance: float) -> float:
            if distance == 0:
                return 0.0
            # Just short of the bound, since the bound alone may fit worse, as a flat prior does
            # on no evidence. The others start on a line through the last two points inside.
            place = centre + side * min(distance, room * (1 - 1e-9))
            before, last = accepted[-2:]
            start = last + (last - before) * (place - last[at]) / (last[at] - before[at])
            lower, upper = surface.lower.copy(), surface.upper.copy()
            lower[at] = upper[at] = place
            tried.append(best_from(surface.within(lower, upper), start.clip(lower, upper)))
            z = z_of(top.value, tried[-1].value)
            if z < Z_95:
                accepted.append(tried[-1].position)
            return z

        distance = distance_to_end(z_at, min(abs(step[at]), FIRST_REACH), room)
        if np.isinf(distance):
            return End(bound, tried[-1].position)
        path = np.array(sorted((point.position for point in tried), key=lambda p: side * p[at]))
        position = [np.interp(distance, side * (path[:, at] - centre), axis) for axis in path.T]
        return End(centre + side * distance, np.array(position))

    def followers(self, at: int, positions: list[Array]) -> list[int]:
        """The other coordinates that must move far for this one to reach these positions."""
        top, places = self.top, np.array(positions)
        moves = np.abs(places - top.position)

        def follows(other: int) -> bool:
            farthest, move = places[moves[:, other].argmax()].copy(), moves[:, other].max()
            if move * np.sqrt(self.information[other, other]) > _FOLLOWED:
                return True
            farthest[other] = top.position[other]  # on a plateau the information says nothing
            return move > _PLATEAU and z_of(top.value, self.surface.value(farthest)) > _FOLLOWED

        return [other for other in range(len(top.position)) if other != at and follows(other)]
