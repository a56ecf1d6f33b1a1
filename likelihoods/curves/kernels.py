"""Compiled loops that read a percept from every pairing of a prior and a likelihood curve.

They work on `LANES` neighbouring curves at once, in the processor's vector registers, so they take
the curves as a `CurveTable`. Indices are cast to `uint64` where that spares numba from checking
for negative ones, which would keep it from vectorising.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.polynomial import Chebyshev, Polynomial

from likelihoods.curves.posteriors import underflow
from motionsim._support.jit import inner_kernel, kernel
from motionsim._support.lanes import filled, load, store
from motionsim.circular import BINS, COS, SIN, Array

LANES = 32
"""How many curves the kernels take at once."""
PRIORS_AT_ONCE = 4
"""How many priors `modes` takes at once. Fewer would cost as much."""

# A rank is a 32-bit integer, level × _PLACES + place. The level is a rounded height, and the place
# counts down with the direction, so the greatest rank also says where the peak is.
_PLACES = 512  # the first power of two above the number of bins
_LEVELS = 4_000_000  # nearly as many as fit beside the place
_ROUNDING = 1e-13  # log heights that differ by less are equal

_LIFT = 2.0**100  # keeps products clear of subnormal numbers, which are slow
_LOG_PRECISION = 36  # a term this far below the greatest, in logs, cannot change a sum


class CurveTable(NamedTuple):
    """Log likelihood curves on some rings, laid out so that neighbouring curves are adjacent.

    On a ring, curve `c` at the `d`th direction is `values[ring, starts[d] + c]`. The directions
    are evenly spaced around the circle, from 0°.

    For a matrix (direction, curve) that has been flattened, `starts` is 0, size, 2·size and so on.
    Curves that are all shifts of one, L(θ) = curve(e − θ), need no matrix: `values` holds that
    curve twice over, and `starts` is 360 − θ.
    """

    values: Array
    starts: Array
    size: int
    """The number of curves on each ring."""

    @classmethod
    def of_matrices(cls, matrices: Array) -> "CurveTable":
        """Lay out log curves that are given as (ring, direction, curve)."""
        rings, directions, size = matrices.shape
        values = np.ascontiguousarray(matrices).reshape(rings, -1)
        return cls(values, size * np.arange(directions), size)


@kernel
def _extent(values: Array) -> tuple[float, float]:
    """The least and the greatest of at least `LANES` values."""
    low = high = load(values, values.size - LANES, LANES)
    for start in range(0, values.size - LANES, LANES):
        block = load(values, start, LANES)
        low, high = min(low, block), max(high, block)
    ends = np.empty(2 * LANES, values.dtype)
    store(ends, 0, low)
    store(ends, LANES, high)
    least = most = ends[0]
    for end in ends:
        least, most = min(least, end), max(most, end)
    return least, most


@kernel
def _rank_priors(log_priors: Array, scale: float, ranks: Array) -> None:
    """Write the priors' ranks, which carry the places."""
    for prior in range(len(log_priors)):
        highest = _extent(log_priors[prior])[1]
        for direction in range(log_priors.shape[1]):
            level = (log_priors[prior, direction] - highest) * scale
            level = max(level, -1.01 * _LEVELS)  # no curve can make up for so deep a trough
            ranks[prior, direction] = np.int32(level) * _PLACES + (_PLACES - 1 - direction)


@inner_kernel
def _highest_ranks(
    ranks: Array, starts: Array, offset: int, prior_ranks: Array, first_prior: int, tops: Array
) -> None:
    """Write the greatest rank of each posterior, for `PRIORS_AT_ONCE` priors and `LANES` curves."""
    a = b = c = d = filled(np.int32(-(2**31)), LANES)
    for direction in range(len(starts)):
        curves = load(ranks, starts[direction] + offset, LANES)
        a = max(a, curves + prior_ranks[first_prior, direction])
        b = max(b, curves + prior_ranks[first_prior + 1, direction])
        c = max(c, curves + prior_ranks[first_prior + 2, direction])
        d = max(d, curves + prior_ranks[first_prior + 3, direction])
    for prior, top in enumerate((a, b, c, d)):
        store(tops, prior * LANES, top)


@inner_kernel
def _place_peaks(
    values: Array, starts: Array, first: int, log_prior: Array, tops: Array, angles: Array
) -> None:
    """Write the modes of the curves from `first`, by a parabola through their exact heights."""
    directions = len(starts)
    for lane in range(len(angles)):
        curve, peak = first + lane, ~tops[lane] & (_PLACES - 1)
        for _ in range(directions):  # rounding may have stopped just short of the top, so climb
            before = uint64(peak - 1 if peak > 0 else directions - 1)
            after = uint64(peak + 1 if peak + 1 < directions else 0)
            height = log_prior[uint64(peak)] + values[uint64(starts[uint64(peak)] + curve)]
            rise = height - log_prior[before] - values[uint64(starts[before] + curve)]
            fall = height - log_prior[after] - values[uint64(starts[after] + curve)]
            if not min(rise, fall) < -_ROUNDING:
                break
            peak = np.int64(before if rise < fall else after)
        vertex = min(max((rise - fall) / (2 * (rise + fall) + 1e-300), -0.5), 0.5)
        angles[lane] = (peak + vertex) * (BINS / directions)


@kernel
def modes(table: CurveTable, log_priors: Array) -> Array:
    """Posterior modes (prior, ring, curve) in degrees, for log priors at the table's directions.

    Heights are ranked as whole numbers that carry their direction, so that one addition and one
    maximum find the peak. It is then placed between directions, from the exact heights.
    """
    (priors, directions), starts = log_priors.shape, table.starts
    angles = np.empty((priors, len(table.values), table.size))
    prior_ranks = np.zeros((priors + PRIORS_AT_ONCE - 1, directions), np.int32)
    tops = np.empty((PRIORS_AT_ONCE, LANES), np.int32)
    # A small table is ranked whole. A large one is ranked `LANES` curves at a time, so that the
    # ranks stay in the processor's cache.
    is_small = table.values.shape[1] <= directions * LANES
    ranks = np.zeros((directions + 1) * LANES, np.int32)
    rank_starts = starts if is_small else LANES * np.arange(directions)
    scale = 0.0
    for ring in range(len(table.values)):
        values = table.values[ring]
        least, most = _extent(values)
        depth = np.float64(most) - least + 1e-290
        if not _LEVELS / 3 < scale * depth <= _LEVELS:  # otherwise the last ring's scale will do
            scale = _LEVELS / 1.5 / depth
            _rank_priors(log_priors, scale, prior_ranks)
        if is_small:
            for index in range(len(values)):
                ranks[index] = np.int32((values[index] - least) * scale) * _PLACES
        for first in range(0, table.size, LANES):
            stop = min(first + LANES, table.size)
            if not is_small:
                for direction in range(directions):
                    source, target = uint64(starts[direction] + first), uint64(direction * LANES)
                    for lane in range(uint64(stop - first)):
                        level = (values[source + lane] - least) * scale
                        ranks[target + lane] = np.int32(level) * _PLACES
            offset = first if is_small else 0
            for prior in range(priors):
                if prior % PRIORS_AT_ONCE == 0:
                    _highest_ranks(ranks, rank_starts, offset, prior_ranks, prior, tops)
                top, block = tops[prior % PRIORS_AT_ONCE], angles[prior, ring, first:stop]
                _place_peaks(values, starts, first, log_priors[prior], top, block)
    return angles


def padded_exp(log_values: Array) -> Array:
    """The exponentials of a table's values, with room for a last block of `LANES` to overrun."""
    values = np.empty((len(log_values), log_values.shape[1] + LANES), log_values.dtype)
    values[:, -LANES:] = 0
    np.exp(log_values, out=values[:, :-LANES])
    return values


@inner_kernel
def _resultant_in_logs(
    log_values: Array, starts: Array, curve: int, log_prior: Array
) -> tuple[float, float]:
    """The y and x of one resultant, for a curve and a prior so far apart that products vanish."""
    step, top = BINS // len(starts), -np.inf
    for direction in range(len(starts)):
        top = max(top, log_prior[direction] + log_values[uint64(starts[direction] + curve)])
    y = x = 0.0
    for direction in range(len(starts)):
        height = log_prior[direction] + log_values[uint64(starts[direction] + curve)] - top
        if height > -_LOG_PRECISION:
            mass = np.exp(height)
            y, x = y + mass * SIN[direction * step], x + mass * COS[direction * step]
    return y, x


@kernel
def _resultants(
    table: CurveTable, likelihoods: Array, log_priors: Array, smallest: float
) -> tuple[Array, Array]:
    """The y and x (prior, ring, curve) of the posteriors' resultants, each at an arbitrary scale.

    Sums below `smallest` may have lost terms to underflow, so they are redone in logs.
    """
    (priors, directions), starts = log_priors.shape, table.starts
    step = BINS // directions
    shape = priors, len(likelihoods), table.size + -table.size % LANES
    ys, xs = np.empty(shape, likelihoods.dtype), np.empty(shape, likelihoods.dtype)
    sines = np.empty((priors, directions), likelihoods.dtype)  # each weighted by the prior
    cosines = np.empty_like(sines)
    for prior in range(priors):
        for direction in range(directions):
            mass = np.exp(log_priors[prior, direction])
            mass = mass * _LIFT if mass > smallest * 1e-12 else 0.0
            sines[prior, direction] = mass * SIN[direction * step]
            cosines[prior, direction] = mass * COS[direction * step]
    for ring in range(len(likelihoods)):
        values = likelihoods[ring]
        for first in range(0, table.size, LANES):
            for prior in range(0, priors, 2):  # two priors share each load of the curves
                other = min(prior + 1, priors - 1)
                y = x = other_y = other_x = load(values, 0, LANES) * 0
                for direction in range(directions):
                    curves = load(values, starts[direction] + first, LANES)
                    y += curves * sines[prior, direction]
                    x += curves * cosines[prior, direction]
                    other_y += curves * sines[other, direction]
                    other_x += curves * cosines[other, direction]
                store(ys[prior, ring], first, y)
                store(xs[prior, ring], first, x)
                store(ys[other, ring], first, other_y)
                store(xs[other, ring], first, other_x)
        for prior in range(priors):
            for curve in range(table.size):
                if abs(ys[prior, ring, curve]) + abs(xs[prior, ring, curve]) < smallest * _LIFT:
                    ys[prior, ring, curve], xs[prior, ring, curve] = _resultant_in_logs(
                        table.values[ring], starts, curve, log_priors[prior]
                    )
    return ys[..., : table.size], xs[..., : table.size]


_ARCTAN_TERMS = 17
# arctan(t)/t in degrees, as a polynomial in t² for t from 0 to 1. It is right to 13 digits.
_ARCTAN = np.array(
    Chebyshev.interpolate(
        lambda s: np.degrees(np.arctan(s**0.5)) / s**0.5, _ARCTAN_TERMS - 1, [0, 1]
    )
    .convert(kind=Polynomial)
    .coef[::-1]
)


@kernel
def _directions(y: Array, x: Array) -> Array:
    """`np.arctan2` in degrees. Unlike it, this fills vector registers, and so is far quicker."""
    angles = np.empty(len(y))
    for at in range(len(y)):
        rise, run = abs(np.float64(y[at])), abs(np.float64(x[at]))
        ratio, series = min(rise, run) / max(rise, run, 1e-300), 0.0
        for term in range(_ARCTAN_TERMS):
            series = series * (ratio * ratio) + _ARCTAN[term]
        angle = 90 - ratio * series if rise > run else ratio * series
        angle = 180 - angle if x[at] < 0 else angle
        angles[at] = -angle if y[at] < 0 else angle
    return angles


def means(table: CurveTable, log_priors: Array, likelihoods: Array | None = None) -> Array:
    """Posterior means (prior, ring, curve) in degrees, for log priors at the table's directions.

    A caller who uses one table many times can pass `padded_exp(table.values)` as `likelihoods`.
    """
    if likelihoods is None:
        likelihoods = padded_exp(table.values)
    y, x = _resultants(table, likelihoods, log_priors, underflow(likelihoods))
    return _directions(y.ravel(), x.ravel()).reshape(y.shape)
