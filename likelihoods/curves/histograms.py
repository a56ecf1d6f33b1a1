"""Compiled loops that turn the percept for each piece of evidence into distributions of percepts.

For a grid, `angles` (prior, ring, evidence) are the percepts in degrees, and `weights` (ring,
pattern, bin) say how often each piece of evidence is met. The result is `masses` (query, bin).
Queries under one prior have the same angles, so they are counted in groups.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from likelihoods.curves.kernels import CurveTable
from motionsim._support.jit import inner_kernel, kernel
from motionsim._support.lanes import filled, load, store
from motionsim.circular import BINS, Array

NEVER = -1
"""The pattern of a query on a ring that it never meets."""

_JUMP = 3.0  # degrees between the modes of neighbouring bins that mark separate peaks
_GROUP = 8  # queries that are counted side by side, in vector registers


class Meetings(NamedTuple):
    """Which angles and weights apply to each query."""

    priors: Array
    """(query): the prior under which it sees the evidence."""
    patterns: Array
    """(ring, query): its pattern of weights, or `NEVER`."""
    turns: Array
    """(query): by how many bins that pattern is turned, from 0 to 359."""


@kernel
def _wrapped(angle: float) -> float:
    """The same angle between −180° and 180°."""
    return angle - BINS * np.rint(angle * (1 / BINS))


@kernel
def _on_circle(angle: float) -> float:
    """The same angle from 0° to below 360°, even after rounding, so that it is safe to index by."""
    angle -= BINS * np.floor(angle * (1 / BINS))
    return angle if 0 <= angle < BINS else 0.0


@kernel
def count_angles(angles: Array, samples: int) -> Array:
    """The distribution (row, bin) of the first `samples` angles in each row.

    Each angle is shared between its two neighbouring bins.
    """
    masses = np.zeros((len(angles), BINS))
    places, shares = np.empty(samples, np.uint32), np.empty((samples, 2))
    for row in range(len(angles)):
        for sample in range(samples):
            angle = _on_circle(angles[row, sample])
            lower = np.floor(angle)
            places[sample] = 2 * np.int32(lower)
            shares[sample, 0], shares[sample, 1] = 1 - (angle - lower), angle - lower
        parts = np.zeros((BINS, 2))  # what each bin keeps, and what it passes to the next
        for sample in range(samples):
            place = places[sample]
            store(parts, place, load(parts, place, 2) + load(shares, 2 * sample, 2))
        for place in range(BINS):
            masses[row, place] = (parts[place, 0] + parts[place - 1, 1]) / samples
    return masses


@inner_kernel
def _side_by_side(
    weights: Array, patterns: Array, turns: Array, queries: Array, block: Array
) -> None:
    """Write the turned weights of a group of queries on one ring, as (evidence, query)."""
    count = len(block)
    step = BINS // count
    for lane, query in enumerate(queries):
        if patterns[query] == NEVER:
            for evidence in range(count):
                block[evidence, lane] = 0
            continue
        pattern, turn = weights[patterns[query]], turns[query]
        wraps = (turn + step - 1) // step  # the evidence before this reads the pattern's end
        for evidence in range(wraps):
            block[evidence, lane] = pattern[uint64(evidence * step - turn + BINS)]
        for evidence in range(wraps, count):
            block[uint64(evidence), lane] = pattern[uint64(evidence * step - turn)]


@inner_kernel
def _share(sums: Array, position: float, masses: Any) -> None:
    """Add a group's masses to `sums` (bin, query), shared between the bins around a position."""
    place = np.int64(position)
    passed_on = masses * (position - place)
    here, following = place * _GROUP, (place + 1) * _GROUP
    store(sums, here, load(sums, here, _GROUP) + (masses - passed_on))
    store(sums, following, load(sums, following, _GROUP) + passed_on)


@inner_kernel
def _add_columns(sums: Array, queries: Array, masses: Array) -> None:
    """Add a group's `sums` (bin, query) to their rows of `masses`."""
    for lane, query in enumerate(queries):
        for place in range(BINS):
            masses[uint64(query), place] += sums[place, lane]


@kernel
def deposit(angles: Array, weights: Array, meetings: Meetings) -> Array:
    """Weighted histograms, with each angle shared between its two neighbouring bins."""
    masses, positions = np.zeros((len(meetings.priors), BINS)), np.empty(BINS)
    block, sums = np.zeros((BINS, _GROUP)), np.empty((BINS + 1, _GROUP))
    for prior in range(len(angles)):
        under_prior = np.flatnonzero(meetings.priors == prior)
        for ring in range(len(weights)):
            patterns = meetings.patterns[ring]
            queries = under_prior[patterns[under_prior] != NEVER]
            if not len(queries):
                continue
            for evidence in range(BINS):
                positions[evidence] = _on_circle(angles[prior, ring, evidence])
            for start in range(0, len(queries), _GROUP):
                group = queries[start : start + _GROUP]
                _side_by_side(weights[ring], patterns, meetings.turns, group, block)
                sums.fill(0)
                for evidence in range(BINS):
                    _share(sums, positions[evidence], load(block, evidence * _GROUP, _GROUP))
                store(sums, 0, load(sums, 0, _GROUP) + load(sums, BINS * _GROUP, _GROUP))  # 360°
                _add_columns(sums, group, masses)
    return masses


@kernel
def _ring_gaps(angles: Array) -> Array:
    """The change in angle (ring, evidence) from each ring to the next.

    The first and the last gap are repeated twice more, so that every ring has two on either side.
    """
    rings, count = angles.shape
    gaps = np.empty((rings + 3, count))
    for row in range(rings + 3):
        ring = min(max(row - 2, 0), rings - 2)
        for evidence in range(count):
            gaps[row, evidence] = _wrapped(angles[ring + 1, evidence] - angles[ring, evidence])
    return gaps


@kernel
def _reach(behind: float, gap: float, beyond: float, limit: float) -> float:
    """How much of the gap to the next ring a ring covers. The next ring covers the rest.

    That is half, corrected for the bend that the gaps `behind` and `beyond` agree on, and no more
    than `limit` times the greater of those.
    """
    first, second = gap - behind, beyond - gap
    bend = max(min(first, second), 0.0) + min(max(first, second), 0.0)
    most = limit * max(abs(behind), abs(beyond))
    return min(max(gap / 2 - bend * (5 / 24), -most), most)


@inner_kernel
def _boxes(angles: Array, gaps: Array, limit: float, lows: Array, widths: Array) -> None:
    """Write the range of percepts that each piece of evidence on one ring stands for.

    `gaps` are the four around the ring. The `lows` count from the lower edge of bin 0.
    """
    count = len(angles)
    widths[:] = 1  # a box of one bin shares its mass as `deposit` does
    if count < BINS:  # it also stands for the skipped evidence on either side
        for evidence in range(count):
            following = evidence + 1 if evidence + 1 < count else 0
            before = abs(_wrapped(angles[evidence] - angles[evidence - 1]))
            after = abs(_wrapped(angles[following] - angles[evidence]))
            widths[evidence] = max(min(before, after), 1)
    for evidence in range(count):
        inward = _reach(gaps[2, evidence], gaps[1, evidence], gaps[0, evidence], limit)
        outward = _reach(gaps[1, evidence], gaps[2, evidence], gaps[3, evidence], limit)
        width = np.sqrt((outward + inward) ** 2 + widths[evidence] ** 2)
        low = angles[evidence] + (outward - inward - width) / 2 + 0.5
        lows[evidence], widths[evidence] = _on_circle(low), width


@inner_kernel
def _meets(patterns: Array, queries: Array) -> bool:
    """Whether any of these queries meets the ring on which they have these patterns."""
    for query in queries:  # noqa: SIM110 (numba cannot compile `any` of a generator)
        if patterns[query] != NEVER:
            return True
    return False


@inner_kernel
def _add_boxes(lows: Array, widths: Array, block: Array, rises: Array) -> None:
    """Add the two edges of each box to a group's `rises` (bin, query)."""
    count = len(lows)
    step = BINS // count
    for evidence in range(count):
        low, width = lows[evidence], widths[evidence]
        heights = load(block, evidence * _GROUP, _GROUP) * (step / width)
        _share(rises, low, heights)
        _share(rises, low + width, heights * -1.0)


@inner_kernel
def _fill_in(rises: Array) -> None:
    """Replace a group's `rises` by their running sums, with the second lap added to the first."""
    level = filled(0.0, _GROUP)
    for start in range(0, BINS * _GROUP, _GROUP):
        level += load(rises, start, _GROUP)
        store(rises, start, level)
    for start in range(0, BINS * _GROUP, _GROUP):
        level += load(rises, BINS * _GROUP + start, _GROUP)
        store(rises, start, load(rises, start, _GROUP) + level)


@kernel
def smear(angles: Array, weights: Array, meetings: Meetings, limit: float) -> Array:
    """Histograms in which each mass is spread evenly over the angles that its ring stands for.

    Points would leave a ripple for every ring, and a fit would chase the ripples. A box of any
    width costs the same, since only its edges are recorded, and a running sum then fills it in.
    No ring reaches further than `limit` times the gaps between its neighbours. The angles may
    skip bins of the evidence.
    """
    priors, rings, count = angles.shape
    masses, block = np.zeros((len(meetings.priors), BINS)), np.zeros((count, _GROUP))
    lows, widths = np.empty((rings, count)), np.empty((rings, count))
    rises = np.empty((2 * BINS + 2, _GROUP))  # a box may end past 360°
    for prior in range(priors):
        queries, gaps = np.flatnonzero(meetings.priors == prior), _ring_gaps(angles[prior])
        for ring in range(rings):
            if _meets(meetings.patterns[ring], queries):
                _boxes(angles[prior, ring], gaps[ring : ring + 4], limit, lows[ring], widths[ring])
        for start in range(0, len(queries), _GROUP):
            group = queries[start : start + _GROUP]
            rises.fill(0)
            for ring in range(rings):
                patterns = meetings.patterns[ring]
                if _meets(patterns, group):
                    _side_by_side(weights[ring], patterns, meetings.turns, group, block)
                    _add_boxes(lows[ring], widths[ring], block, rises)
            _fill_in(rises)
            _add_columns(rises, group, masses)
    return masses


@kernel
def _is_jump(here: float, there: float, step: int) -> bool:
    """Whether the modes for evidence `step` bins apart lie on separate peaks."""
    return abs(_wrapped(there - here)) > _JUMP * step


@kernel
def rings_with_jumps(angles: Array) -> Array:
    """The rings on which a mode jumps, under any of the priors."""
    priors, rings, count = angles.shape
    step, jumps = BINS // count, np.zeros(rings, np.int64)
    for prior in range(priors):
        for ring in range(rings):
            modes = angles[prior, ring]
            number = 1 if _is_jump(modes[count - 1], modes[0], step) else 0
            for evidence in range(count - 1):
                if _is_jump(modes[evidence], modes[evidence + 1], step):
                    number += 1
            jumps[ring] += number
    return np.flatnonzero(jumps)


@inner_kernel
def _height(values: Array, starts: Array, log_prior: Array, curve: int, angle: float) -> float:
    """A curve's log posterior between bins, by a parabola."""
    nearest = int(np.floor(angle + 0.5))
    offset = angle - nearest
    before, here, after = (nearest - 1) % BINS, nearest % BINS, (nearest + 1) % BINS
    low = log_prior[before] + values[starts[before] + curve]
    middle = log_prior[here] + values[starts[here] + curve]
    high = log_prior[after] + values[starts[after] + curve]
    return middle + offset * (high - low) / 2 + offset * offset * (high + low - 2 * middle) / 2


@inner_kernel
def _add(masses: Array, angle: float, mass: float) -> None:
    lower = np.floor(angle)
    masses[int(lower) % BINS] += mass * (1 - angle + lower)
    masses[int(lower + 1) % BINS] += mass * (angle - lower)


@kernel
def share_jumps(
    table: CurveTable,
    rings: Array,
    log_priors: Array,
    angles: Array,
    weights: Array,
    meetings: Meetings,
    masses: Array,
) -> None:
    """Where the mode jumps between two peaks, split that bin of evidence at the crossing.

    Otherwise the bin would flip whole as parameters change, and the fit would be a staircase.
    This adds the correction to `masses`. The table has every bin of the given `rings`, but the
    angles may skip bins of the evidence.
    """
    count, starts = angles.shape[2], table.starts
    step = BINS // count
    for prior, log_prior in enumerate(log_priors):
        queries = np.flatnonzero(meetings.priors == prior)
        for index, ring in enumerate(rings):
            values, modes = table.values[index], angles[prior, ring]
            for evidence in range(count):
                here, there = modes[evidence], modes[evidence + 1 if evidence + 1 < count else 0]
                if not _is_jump(here, there, step):
                    continue
                # Each peak is the higher on its own side. They tie where these margins cross zero.
                curve, following = evidence * step, (evidence + 1) * step % BINS
                lead = _height(values, starts, log_prior, curve, here)
                lead -= _height(values, starts, log_prior, curve, there)
                lag = _height(values, starts, log_prior, following, there)
                lag -= _height(values, starts, log_prior, following, here)
                if not lead + lag > 0:
                    continue
                crossing = min(max(lead / (lead + lag), 0.0), 1.0)
                split = curve if crossing < 0.5 else following
                for query in queries:
                    pattern, turn = meetings.patterns[ring, query], meetings.turns[query]
                    if pattern != NEVER:
                        mass = step * weights[ring, pattern, (split - turn) % BINS]
                        _add(masses[query], there, (0.5 - crossing) * mass)
                        _add(masses[query], here, (crossing - 0.5) * mass)
