"""Finding the highest of several optima, and checking that it is one."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from motionsim.circular import Array
from observers.fitting.climb import Point, climb
from observers.fitting.objective import Objective
from observers.fitting.starts import spread_starts
from observers.pipeline.priors import KAPPA_PRIOR

SAME_OPTIMUM = 0.25  # nats
_CLIMB_TOLERANCE = 0.01
_SCAN = np.array([0.15, 0.4, 0.7, 1.1, 1.6, 2.5])  # standard errors
_FACTORS = 2 ** np.linspace(-1.5, 1.5, 13)
_NEARLY = 8.0  # nats
_CONVERGED = 0.02  # nats that a step from a converged fit may still gain


def by_gradient(
    objective: Objective,
    starts: list[Array],
    patience: int,
    generator: np.random.Generator,
    same: float,
) -> list[Point]:
    """Climb from each start. If they disagree, keep trying until `patience` tries gain nothing.

    Optima within `same` nats are taken to be one.
    """
    found: list[Point] = []
    tops: list[Point] = []

    def gain_from(start: Array) -> float:
        best = max((point.value for point in tops), default=-np.inf)
        found.append(climb(objective, start, _CLIMB_TOLERANCE * same / SAME_OPTIMUM, known=tops))
        if all(abs(found[-1].value - top.value) > same for top in tops):
            tops.append(found[-1])
        return found[-1].value - best

    for start in starts:
        gain_from(start)
    failures, further = 0, _further_starts(objective, found, generator)
    # Many optima of nearly equal height suggest that there are more.
    while len(tops) > 1 and failures < patience + 2 * min(_rivals(tops), patience):
        failures = 0 if gain_from(next(further)) > same else failures + 1
    if len(tops) > 1 and not objective.predictor.evidence.tabulated:
        for start in _other_cusps(objective, highest(found).position):
            gain_from(start)
    return found


def _other_cusps(objective: Objective, position: Array) -> list[Array]:
    """Where one prior's strength, moved alone, has another peak that is nearly as high.

    It has a cusp wherever it cancels one coherence's evidence, and hops seldom land on those.
    """
    space, name = objective.space, KAPPA_PRIOR.name
    values, own = space.values(position), space.belongs_to(KAPPA_PRIOR)[space.free]
    if not own.any():
        return []
    places = [space.position(values | {name: values[name] * factor}) for factor in _FACTORS]
    moves = (np.array(places) - position) * own
    gains = np.array([objective.gains(position, move) for move in moves])
    beside = np.maximum(gains[:-2], gains[2:]) + SAME_OPTIMUM
    peaks = (gains[1:-1] > beside.clip(min=-_NEARLY)) & (_FACTORS[1:-1, None] != 1)
    axes = np.eye(len(position))
    return [position + axes[at] * moves[step + 1] for step, at in np.argwhere(peaks)]


def _rivals(tops: list[Point]) -> int:
    return sum(top.value > highest(tops).value - 40 for top in tops) - 1


def highest(points: list[Point]) -> Point:
    return max(points, key=lambda point: point.value)


def _further_starts(
    objective: Objective, found: list[Point], generator: np.random.Generator
) -> Iterator[Array]:
    """Small hops, large hops and fresh points, in turn."""
    for kind in cycle(("far", "near", "far", "fresh")):
        start = highest(found).position.copy()
        if kind == "near":
            axes = _axes(objective.slope(start).information)
            start += 4 * axes @ generator.normal(size=len(start))
        elif kind == "far":
            start += generator.normal(0, 2.5, len(start)) * (generator.random(len(start)) < 0.35)
        else:
            start = spread_starts(objective.space, 1, generator)[0]
            start += generator.normal(0, 0.7, len(start))
        yield start.clip(objective.lower, objective.upper)


def _axes(curvature: Array) -> Array:
    """Principal directions as columns, each one standard error long, but no longer than ½."""
    sizes, directions = np.linalg.eigh(curvature)
    return directions / np.sqrt(np.maximum(sizes, 4))


def scan(objective: Objective, point: Point, errors: Array, steps: Array = _SCAN) -> Point:
    """The best of several steps along each coordinate, in units of `errors`.

    This finds the cusps that read-outs make where a prior and a likelihood nearly cancel.
    """
    position = point.position
    moves = (position + np.outer([*steps, *-steps], errors)).clip(
        objective.lower, objective.upper
    ) - position
    gains = np.array([objective.gains(position, move) for move in moves])
    together = moves[gains.argmax(axis=0), np.arange(len(position))] * (gains.max(axis=0) > 0)
    alone = together * (np.arange(len(position)) == gains.max(axis=0).argmax())
    return _best_of(objective, point, np.array([together, alone]))


def coordinate_errors(information: Array) -> Array:
    """Each coordinate's standard error with the others held, but no more than ½."""
    return 1 / np.sqrt(np.maximum(np.diag(information), 4))


def _best_of(objective: Objective, point: Point, moves: Array) -> Point:
    places = (point.position + moves).clip(objective.lower, objective.upper)
    return highest([point, *(Point(objective.value(place), place) for place in places)])


def _best_neighbour(objective: Objective, point: Point) -> Point:
    information = objective.slope(point.position).information
    principal = 0.3 * _axes(information).T
    scanned = scan(objective, point, coordinate_errors(information))
    return highest([scanned, _best_of(objective, point, np.vstack([principal, -principal]))])


def settle(objective: Objective, point: Point) -> tuple[Point, bool]:
    """Polish a point. It has converged if nothing near it is better."""
    for _ in range(12):
        top = climb(objective, point.position, 1e-4)
        point = _best_neighbour(objective, top)
        if point.value - top.value < _CONVERGED:
            return point, True
    return point, False
