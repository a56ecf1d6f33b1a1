"""Finding the highest of several optima, and checking that it is one. It knows only positions."""

from collections.abc import Callable, Iterator
from itertools import cycle

import numpy as np

from motionsim.circular import Array
from observers.fitting.climb import climb, newton_step
from observers.fitting.objective import Objective
from observers.fitting.surface import Point, highest

# Tolerances are shares of the objective's `tie`, which is usually a quarter of a nat.
_CLIMBED, _POLISHED, _CONVERGED = 0.04, 0.0004, 0.08
_CLOSE_BEHIND = 40.0  # nats below the best, within which an optimum suggests that there are others
_NEARLY = 15.0  # nats below the best, within which a peak along one coordinate is worth a climb
_PEAK_SCAN = 0.6 * np.sinh(np.linspace(0.3, 3, 10))  # on the search scale: finest near 0, out to 6
_CUSP_SCAN = np.array([-2.2, -1.2, -0.6, -0.2, 0.2, 0.6, 1.2, 2.2])  # standard errors
_CUSP_HEIGHT = 1.0  # nats; about the most that such short moves gain
_WIDEST_ERROR = 0.5  # on the search scale, for the lengths of small moves
_NEAR_HOP = 4.0  # standard errors
_FAR_HOP, _FAR_SHARE = 2.5, 0.35  # on the search scale, for this share of the coordinates
_JITTER = 0.7  # on the search scale, so that a parameter's conditions start apart
_POLISHES = 12


def by_gradient(
    objective: Objective,
    starts: list[Array],
    fresh_start: Callable[[], Array],
    patience: int,
    generator: np.random.Generator,
) -> list[Point]:
    """Where each climb ended. If the starts disagree, more follow until `patience` gain nothing."""
    ends: list[Point] = []
    optima: list[Point] = []

    def gains_from(start: Array) -> bool:
        best = max((point.value for point in optima), default=-np.inf)
        end = climb(objective, start, _CLIMBED * objective.tie, known=optima)
        ends.append(end)
        if all(abs(end.value - optimum.value) > objective.tie for optimum in optima):
            optima.append(end)
        return end.value > best + objective.tie

    def tries_allowed() -> int:
        """Many optima of nearly equal height suggest that there are more."""
        runners_up = (
            sum(point.value > highest(optima).value - _CLOSE_BEHIND for point in optima) - 1
        )
        return patience + 2 * min(runners_up, patience)

    for start in starts:
        gains_from(start)
    if len(optima) == 1:
        return ends
    failures, further = 0, _further_starts(objective, ends, fresh_start, generator)
    while failures < tries_allowed():
        failures = 0 if gains_from(next(further)) else failures + 1
    for start in _other_peaks(objective, highest(ends).position):
        gains_from(start)
    return ends


def _further_starts(
    objective: Objective,
    ends: list[Point],
    fresh_start: Callable[[], Array],
    generator: np.random.Generator,
) -> Iterator[Array]:
    """Large and small hops from the best point so far, and fresh points, in turn."""
    for kind in cycle(("far", "near", "far", "fresh")):
        best, noise = highest(ends).position, generator.normal(size=len(objective.lower))
        if kind == "near":
            sizes, axes = np.linalg.eigh(objective.slope(best).information)
            start = best + _NEAR_HOP * axes @ (_errors(sizes) * noise)
        elif kind == "far":
            start = best + np.where(generator.random(len(best)) < _FAR_SHARE, _FAR_HOP * noise, 0)
        else:
            start = fresh_start() + _JITTER * noise
        yield start.clip(objective.lower, objective.upper)


def _errors(information: Array) -> Array:
    return 1 / np.sqrt(np.maximum(information, _WIDEST_ERROR**-2))


def _moves(objective: Objective, position: Array, wanted: Array) -> Array:
    """Those of the moves (move, coordinate) that the bounds allow."""
    return (position + wanted).clip(objective.lower, objective.upper) - position


def _other_peaks(objective: Objective, position: Array) -> Iterator[Array]:
    """Where one rugged coordinate, moved alone, rises again beyond a valley.

    Hops seldom land on such a peak.
    """
    for side in (-1, 1):
        moves = _moves(objective, position, side * _PEAK_SCAN[:, None])
        gains = objective.gains(position, moves)
        valleys = np.minimum.accumulate(gains, axis=0)
        peaks = np.where(gains > valleys + objective.tie, gains, -np.inf)
        for coordinate in np.flatnonzero(peaks.max(axis=0) > -_NEARLY):
            start = position.copy()
            start[coordinate] += moves[peaks[:, coordinate].argmax(), coordinate]
            yield start


def scan(objective: Objective, point: Point, information: Array) -> Point:
    """The best of a few short moves along the rugged coordinates, which finds cusps nearby."""
    if not objective.rugged.any() or objective.tie > _CUSP_HEIGHT:
        return point
    position = point.position
    moves = _moves(objective, position, np.outer(_CUSP_SCAN, _errors(np.diag(information))))
    gains = objective.gains(position, moves)
    if gains.max() <= 0:
        return point
    best_moves = np.take_along_axis(moves, gains.argmax(axis=0)[None], axis=0)[0]
    together = np.where(gains.max(axis=0) > 0, best_moves, 0)
    alone = np.where(gains.max(axis=0) == gains.max(), best_moves, 0)
    return highest([point, objective.point(position + together), objective.point(position + alone)])


def settle(objective: Objective, point: Point) -> tuple[Point, bool]:
    """Polish a point. It has converged once neither a scan nor a step uphill gains anything."""
    for _ in range(_POLISHES):
        top = climb(objective, point.position, _POLISHED * objective.tie)
        slope, enough = objective.slope(top.position), _CONVERGED * objective.tie
        step = newton_step(objective, top.position, slope, _WIDEST_ERROR)
        nearby = [scan(objective, top, slope.information)]
        if slope.gradient @ step > enough:  # it stopped on a slope, perhaps at a cusp
            nearby += [objective.point(top.position + share * step) for share in (1, 0.1)]
        point = highest(nearby)
        if point.value - top.value < enough:
            return point, True
    return point, False
