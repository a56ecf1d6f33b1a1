"""Intervals and errors of fitted values that the likelihood bears out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from likelihoods.parameter import Parameter, from_scale
from motionsim.circular import Array
from observers.fitting.objective import Objective
from observers.fitting.precision import overall_precision
from observers.fitting.profiles import Z_95, End, Profiles, top_near, z_of
from observers.fitting.record import Fit, FittedValue
from observers.fitting.subjects import Subjects
from observers.fitting.surface import Point
from observers.fitting.thresholds import thresholds
from observers.fitting.twins import with_noises_swapped, with_states_in_order

_LOPSIDED = 2.0  # ratio of an interval's two sides, past which the error is the longer one's
_CHECKS, _CHECKED_WITHIN = 4, 0.12  # tries at an end on a finer surface, until z is this close
_MOST_RESCALED = 2.0


class _Span(NamedTuple):
    """An interval on the search scale, as distances from the optimum. It may be infinite."""

    below: float
    above: float
    has_distant_twin: bool = False
    """Whether another optimum, far away, fits as well."""
    partners: tuple[int, ...] = ()
    """If it is unbounded, the coordinates that make up for it."""
    between_subjects: float = 0.0
    """The least error, on the search scale, that the differences between subjects allow."""


Rescale = Callable[[End], float]
"""The factor that a finer accuracy applies to the distance to an end."""


def with_errors(
    fit: Fit, coarse: Objective, finer: Objective, position: Array, ends: list[Point]
) -> Fit:
    """The fit with its intervals, thresholds and overall precision.

    Args:
        fit: Without them.
        coarse: What was searched, on which the profiles are traced.
        finer: The next accuracy, on which their ends are checked. It may be the same.
        position: The optimum.
        ends: Where the search's climbs ended.
    """
    space = coarse.space
    if not len(position):
        return replace(fit, thresholds=thresholds(coarse, finer, position, None))
    top = top_near(coarse, position)
    rivals = _rivals(coarse, top, ends)
    subjects = None
    if coarse.model.design.table["subject"].nunique() > 1:
        subjects = Subjects(coarse, top.position)
    rescale = _rescaling(coarse, finer, top, position)

    fitted = list(fit.fitted)
    for at, span in _spans(Profiles(coarse, top), rivals, rescale, subjects):
        entry, bounds = space.free[at], (space.lower[at], space.upper[at])
        row = _with_interval(fitted[entry], space.parameters[at], position[at], bounds, span)
        if np.isinf([row.se, row.ci_low, row.ci_high]).any() or span.has_distant_twin:
            partners = (space.conditions.entries[space.free[other]] for other in span.partners)
            row = replace(row, inseparable_from=", ".join(partner.key for partner in partners))
        fitted[entry] = row
    return replace(
        fit,
        fitted=fitted,
        precision=overall_precision(fitted, coarse, position, subjects),
        thresholds=thresholds(coarse, finer, position, subjects),
    )


def _rivals(objective: Objective, top: Point, ends: list[Point]) -> list[Array]:
    """The optima that fit too well to be outside an interval, each once."""
    candidates = ends + with_noises_swapped(objective, top)
    optima = {point.position.round(1).tobytes(): point for point in candidates}
    good = (point for point in optima.values() if z_of(top.value, point.value) < Z_95)
    return [with_states_in_order(objective, point).position for point in good]


def _rescaling(coarse: Objective, finer: Objective, top: Point, position: Array) -> Rescale:
    if finer.disagreement(coarse, position) < finer.tie:
        return lambda end: 1.0
    height = finer.value(position)

    def rescale(end: End) -> float:
        # The line from the optimum to the end is close to the ridge of the finer surface too.
        move, factor, tried = end.position - top.position, 1.0, {0.0: 0.0}
        for _ in range(_CHECKS):
            z = tried[factor] = z_of(height, finer.point(position + factor * move).value)
            inside = max(each for each in tried if tried[each] < Z_95)
            outside = min((each for each in tried if each > inside), default=None)
            if outside is None:
                factor = min(factor * Z_95 / (z + 1e-9), _MOST_RESCALED)
            else:
                factor = np.interp(Z_95, [tried[inside], tried[outside]], [inside, outside])
            if abs(z / Z_95 - 1) < _CHECKED_WITHIN:
                break
        return float(factor)

    return rescale


def _spans(
    profiles: Profiles, rivals: list[Array], rescale: Rescale, subjects: Subjects | None
) -> Iterator[tuple[int, _Span]]:
    """Each coordinate's interval."""
    whole = partial(_span, profiles, rivals, rescale)
    if not subjects:
        yield from ((at, whole(at)) for at in range(len(profiles.top.position)))
        return
    errors = np.sqrt(np.diag(subjects.covariance))
    for at, error in zip(np.flatnonzero(subjects.is_shared).tolist(), errors, strict=True):
        # A group of one says nothing of how people differ.
        alone = subjects.counts[at] == 1
        yield at, _Span(np.inf, np.inf) if alone else whole(at)._replace(between_subjects=error)
    for number, subject in enumerate(subjects.members):
        coordinates = subject.coordinates
        if subjects.is_shared[coordinates].all():
            continue
        local = Profiles(*subjects.surface(number))
        for at in np.flatnonzero(~subjects.is_shared[coordinates]).tolist():
            span = _span(local, [rival[coordinates] for rival in rivals], lambda end: 1.0, at)
            further = Z_95 * subjects.further_error(number, np.eye(len(coordinates))[at])
            yield (
                coordinates[at],
                span._replace(
                    below=np.hypot(span.below, further),
                    above=np.hypot(span.above, further),
                    partners=tuple(coordinates[list(span.partners)]),
                ),
            )


def _span(profiles: Profiles, rivals: list[Array], rescale: Rescale, at: int) -> _Span:
    """The profile's interval, which also takes in `rivals`: other optima that fit about as well."""
    low, high = profiles.interval(at)
    centre, surface = profiles.top.position[at], profiles.surface
    bounds = surface.lower[at], surface.upper[at]
    below, above = (
        np.inf if end.place == bound else abs(end.place - centre) * rescale(end)
        for end, bound in zip((low, high), bounds, strict=True)
    )
    outside = [rival for rival in rivals if not low.place <= rival[at] <= high.place]
    width, offsets = high.place - low.place, [rival[at] - centre for rival in outside]
    distant = any(not low.place - width <= rival[at] <= high.place + width for rival in outside)
    span = _Span(max([below, *(-each for each in offsets)]), max([above, *offsets]), distant)
    if distant or np.isinf([below, above]).any():
        positions = [low.position, high.position, *outside]
        span = span._replace(partners=tuple(profiles.followers(at, positions)))
    return span


def _with_interval(
    row: FittedValue, parameter: Parameter, place: float, bounds: tuple[float, float], span: _Span
) -> FittedValue:
    """Where the search's bound is reached, the interval runs on as far as a value can."""
    ends = np.array([place - span.below, place + span.above])
    reached = np.array([ends[0] <= bounds[0], ends[1] >= bounds[1]])
    low, high = from_scale(parameter, ends.clip(*bounds))
    if span.between_subjects:
        wider = _between_subjects(parameter, place, Z_95 * span.between_subjects)
        low, high = min(low, wider[0]), max(high, wider[1])
        least, most = from_scale(parameter, bounds)
        reached |= [low <= least, high >= most]
    if reached[0]:
        low = -np.inf if parameter.limits[0] < 0 else parameter.limits[0]
    if reached[1]:
        high = 1.0 if parameter.is_probability else np.inf
    shorter, longer = sorted([row.value - low, high - row.value])
    error = (longer if longer > _LOPSIDED * shorter else (shorter + longer) / 2) / Z_95
    if reached.all() or span.has_distant_twin:
        error = np.inf
    return replace(
        row,
        se=np.nan if row.at_bound else float(error),
        ci_low=float(min(low, row.value)),
        ci_high=float(max(high, row.value)),
    )


def _between_subjects(parameter: Parameter, place: float, half_width: float) -> Array:
    """An interval from a half-width on the search scale that holds only near the optimum.

    It is taken on a scale that is linear over that half-width, and logarithmic beyond. On the
    search scale itself, it would run far too high from a value near 0.
    """
    value, nudged = from_scale(parameter, [place, place + 1e-6])
    half = half_width * (nudged - value) / 1e-6
    small = max(parameter.small, half)
    reach = half / np.hypot(value, small) * np.array([-1, 1])
    return small * np.sinh(np.arcsinh(value / small) + reach)
