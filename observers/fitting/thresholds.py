"""Thresholds of a fit to choices, with profile intervals.

A coherence is inside the interval if the fit is hardly worse when the psychometric curve is made
to pass through 81.6% there. That needs no extrapolation, even for a threshold beyond the range.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from likelihoods.thresholds import THRESHOLD_ACCURACY, AccuracyCurve
from motionsim.circular import Array
from observers.fitting.climb import climb
from observers.fitting.objective import Objective
from observers.fitting.profiles import (
    AIM,
    FIRST_REACH,
    Z_95,
    covariance,
    distance_to_end,
    top_near,
    z_of,
)
from observers.fitting.subjects import Subjects
from observers.fitting.surface import Point, Slope, Surface, WithPenalty
from observers.model.psychometric import Psychometric, curves_of
from observers.trials.columns import is_option

COLUMNS = [
    *("subject", "observer", "threshold", "ci_low", "ci_high", "beyond"),
    *("threshold_without_lapses", "ci_low_without_lapses", "ci_high_without_lapses"),
    "beyond_without_lapses",
]
Curve = Callable[..., AccuracyCurve]
"""`Psychometric.curve`, with or without lapses."""
_BESIDE = np.array([-0.01, 0.01])  # log coherences, between which a curve's steepness is measured
_LOOSE = 0.7  # a standard error on the search scale
_NEAR_CEILING = 0.93  # accuracy at the highest coherence
_TOLERANCE = 0.04  # of a tie; the valleys between gain, exponent and lapses are long and flat
_STIFFNESS = 3.0  # the curve is held to within its own error, divided by this
_TIGHTEST, _LOOSEST = 1e-4, 0.3  # probits; an error outside these comes from a plateau


class _Person(NamedTuple):
    """One subject's trials within a fit."""

    objective: Objective
    surface: Surface
    """The whole fit's log-likelihood, over the coordinates of `objective`."""
    top: Point
    further_error: Callable[[Array], float]
    """What differences between pooled subjects add to the error of a quantity with a gradient."""


def _in_probits(curves: AccuracyCurve, place: float) -> Array:
    """By how much each curve is above 81.6% at a log coherence."""
    return ndtri(curves.at(np.exp(place)).clip(1e-15, 1 - 1e-15)) - ndtri(THRESHOLD_ACCURACY)


class _Through:
    """A penalty that makes the curve pass through 81.6% at one log coherence.

    Missing that by `slack` probits costs half a nat.
    """

    def __init__(self, objective: Objective, curve: Curve, place: float, slack: float) -> None:
        self._objective, self._curve, self._place, self._slack = objective, curve, place, slack
        self._misses: dict[bytes, float] = {}
        self._gradients: dict[bytes, Array] = {}

    def miss(self, position: Array) -> float:
        if (key := position.tobytes()) not in self._misses:
            curve = self._curve(self._objective.space.values(position))
            self._misses[key] = _in_probits(curve, self._place).item()
        return self._misses[key]

    def gradient_of_miss(self, position: Array) -> Array:
        if (key := position.tobytes()) not in self._gradients:
            values, steps, changes = self._objective.nudges(position)
            miss, *nudged = _in_probits(self._curve(values, changes=changes), self._place)
            self._misses[key], self._gradients[key] = miss, (np.array(nudged) - miss) / steps
        return self._gradients[key]

    def value(self, position: Array) -> float:
        return -((self.miss(position) / self._slack) ** 2) / 2

    def slope(self, position: Array) -> Slope:
        gradient = self.gradient_of_miss(position) / self._slack
        return Slope(-self.miss(position) / self._slack * gradient, np.outer(gradient, gradient))


def _other_starts(person: _Person, spread: Array, best_accuracy: float) -> list[Array]:
    """Where else to climb from, if the data leave the evidence or the lapse rate open."""
    space, structure = person.objective.space, person.objective.model.design.structure
    of_evidence, starts = space.belongs_to(structure.evidence_parameters), []
    open_lapses = best_accuracy < _NEAR_CEILING
    if open_lapses or (np.diag(spread)[of_evidence] > _LOOSE**2).any():
        # Evidence at ceiling or at chance has no slope to follow.
        starts.append(np.where(of_evidence, person.surface.typical, person.top.position))
    if open_lapses:
        starts += map(space.position_of, structure.starts)
    return starts


def _interval(person: _Person, curve: Curve, shown: Array, threshold: float) -> list[float]:
    """Its ends. It reaches 0 or infinity if the threshold may lie beyond the coherences shown."""
    objective, surface, top, further_error = person
    edges = np.log(shown[[0, -1]])
    centre = np.log(np.clip(threshold, shown[0], shown[-1]))

    # The usual error, from the slopes, gives the first guess.
    gradient = _Through(objective, curve, centre, 1).gradient_of_miss(top.position)
    spread = covariance(surface.slope(top.position).information)
    error = np.sqrt(gradient @ spread @ gradient)
    error = error if _TIGHTEST < error < _LOOSEST else _LOOSEST
    fitted, beside = curve(objective.space.values(top.position)), (centre + _BESIDE).clip(*edges)
    rise = _in_probits(fitted, beside[1]).item() - _in_probits(fitted, beside[0]).item()
    steepness = max(rise / (beside[1] - beside[0]), 1e-6)

    other_starts = _other_starts(person, spread, fitted.at(shown[-1]).item())

    def z_at(side: int, inside: list[Array], distance: float) -> float:
        """How much worse the best fit is whose threshold is this far from the centre."""
        if distance == 0 and 0 < threshold < np.inf:
            return 0.0
        through = _Through(objective, curve, centre + side * distance, error / _STIFFNESS)
        held = WithPenalty(surface, through)
        z = np.inf
        for start in [inside[-1], *other_starts]:
            end = climb(held, start, _TOLERANCE * objective.tie)
            # Going the rest of the way would cost about as much again as the penalty does.
            z = min(z, z_of(top.value, end.value + through.value(end.position)))
            if z < Z_95:
                inside.append(end.position)
                break
        return z

    ends, guess = [], min(AIM * error / steepness, FIRST_REACH)
    for side, edge, beyond in zip((-1, 1), edges, (0, np.inf), strict=True):
        room, distance = abs(edge - centre), np.inf
        if threshold != beyond:
            distance = distance_to_end(partial(z_at, side, [top.position]), guess, room)
            distance = np.hypot(distance, Z_95 * further_error(gradient) / steepness)
        ends.append(float(np.exp(centre + side * distance)) if distance <= room else float(beyond))
    return ends


def _people(coarse: Objective, position: Array, subjects: Subjects | None) -> Iterator[_Person]:
    if not subjects:
        top = top_near(coarse, position)
        yield _Person(coarse, coarse, top, lambda _: 0.0)
        return
    for number, subject in enumerate(subjects.members):
        further_error = partial(subjects.further_error, number)
        yield _Person(subject.objective, *subjects.surface(number), further_error)


def thresholds(
    coarse: Objective, finer: Objective, position: Array, subjects: Subjects | None
) -> list[dict[str, Any]]:
    """Rows of `thresholds.csv`, for each subject and curve. Estimates have none."""
    design, values = coarse.model.design, coarse.space.values(position)
    if not any(map(is_option, design.table)) or design.table["coherence"].dtype.kind != "f":
        return []
    rows = []
    for person in _people(coarse, position, subjects):
        model = person.objective.model
        for labels, table in curves_of(model.design):
            psychometric = Psychometric(model, table)
            reported = psychometric if finer is coarse else Psychometric(finer.model, table)
            row = {"subject": table["subject"].iloc[0]}
            for suffix, with_lapses in (("", True), ("_without_lapses", False)):
                found = _columns(person, psychometric, reported, values, with_lapses)
                row |= {name + suffix: cell for name, cell in found.items()}
            # A user's column must not take the place of one of ours.
            rows.append(row | {f"file_{c}" if c in COLUMNS else c: v for c, v in labels.items()})
    return rows


def _columns(
    person: _Person,
    searched: Psychometric,
    reported: Psychometric,
    values: Array,
    with_lapses: bool,
) -> dict[str, Any]:
    row: dict[str, Any] = {"threshold": np.nan, "ci_low": np.nan, "ci_high": np.nan, "beyond": ""}
    if len(searched.coherences) < 2:
        return row
    threshold = reported.curve(values, with_lapses).threshold()
    if 0 < threshold < np.inf:
        row["threshold"] = threshold
    else:
        row["beyond"] = "above" if threshold else "below"
    if len(person.top.position):  # with every value fixed, there is no interval
        curve = partial(searched.curve, with_lapses=with_lapses)
        # The interval is traced at the coarse accuracy, whose own threshold is a little apart.
        traced = curve(person.objective.space.values(person.top.position)).threshold()
        centre = traced if 0 < traced < np.inf and not row["beyond"] else threshold
        ends = np.array(_interval(person, curve, searched.coherences, centre))
        row["ci_low"], row["ci_high"] = (
            ends if row["beyond"] else ends * threshold / centre
        ).tolist()
    return row
