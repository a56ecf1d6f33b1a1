"""Evidence that is a vector, whose length says how far its direction can be trusted."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from likelihoods.curves import Curves, FlatCurves, RingCurves
from likelihoods.curves.shifts import Rings
from likelihoods.curves.shown import ShownCurves
from motionsim._support import limits
from motionsim._support.jit import kernel
from motionsim.circular import BINS, COS, DEGREES, SIN, Array

FINE, NEAR, ROUGH = 0.07, 0.2, 0.35
"""Standard deviations from one ring to the next, for results, the last climb, and searches."""
_REACH = 5.0  # standard deviations beyond which a cloud needs no ring
_BODY = 4.0  # standard deviations within which nearly all of a cloud's vectors lie
_LOG_PRECISION = 37.0  # a term this far below the greatest, in logs, cannot change a sum
_LOG_UNDERFLOW = 600.0  # smaller densities count as 0, since subnormal numbers are slow

# Clouds are symmetric about the motion, so only the directions from 0° to 180° are computed.
_COS, _SIN = COS[: BINS // 2 + 1], SIN[: BINS // 2 + 1]
_UNFOLD = np.minimum(DEGREES, BINS - DEGREES)


class Clouds(NamedTuple):
    """Gaussians for the vector when the motion is at 0°. The arrays have one shape."""

    mean: Array
    """The mean along the motion. Across it, the mean is 0."""
    along: Array
    """The standard deviation along the motion."""
    across: Array
    """The standard deviation across the motion."""


def _as_rows(clouds: Clouds, shares: Array) -> tuple[Clouds, Array]:
    """Mixtures as the kernels take them: floats of shape (mixture, component)."""
    mean, along, across, shares = (
        np.array(values, float, order="C").reshape(-1, shares.shape[-1])
        for values in (*clouds, shares)
    )
    return Clouds(mean, along, across), shares


@kernel
def _log_mixtures(clouds: Clouds, shares: Array, x: Array, y: Array) -> Array:
    """The log densities (mixture, point), for clouds and shares (mixture, component)."""
    mixtures, components = shares.shape
    logs, terms = np.empty((mixtures, len(x))), np.empty(components)
    for mixture in range(mixtures):
        mean = clouds.mean[mixture]
        per_along, per_across = 1 / clouds.along[mixture], 1 / clouds.across[mixture]
        log_heights = np.log(shares[mixture] * per_along * per_across)
        for point in range(len(x)):
            top = -np.inf
            for component in range(components):
                along = (x[point] - mean[component]) * per_along[component]
                across = y[point] * per_across[component]
                terms[component] = log_heights[component] - (along**2 + across**2) / 2
                top = max(top, terms[component])
            total = 0.0
            for term in terms:
                if term == top:
                    total += 1
                elif term > top - _LOG_PRECISION:
                    total += np.exp(term - top)
            logs[mixture, point] = top + np.log(total)
    return logs


def log_mixture(clouds: Clouds, shares: Array, x: Array, y: Array) -> Array:
    """The log density of the points, up to a constant, in a mixture over the clouds' last axis.

    The result has the clouds' other axes first, and then the points'.
    """
    x, y = np.broadcast_arrays(x, y)
    logs = _log_mixtures(*_as_rows(clouds, shares), x.flatten(), y.flatten())
    return logs.reshape(*shares.shape[:-1], *x.shape)


@kernel
def _half_steps(centre: Array, narrow: Array, wide: Array, end: float, spacing: float) -> Array:
    """From 0 outward, an edge, a ring's length, the next edge and so on, ending with an edge."""
    length, lengths = 0.0, [0.0]
    while length < end or len(lengths) % 2 == 0:
        # Steps are shortest inside a narrow cloud, and near 0, where the prior is soon outweighed.
        scale = np.inf
        for cloud in range(len(centre)):
            outside = max(abs(length - centre[cloud]) - _BODY * wide[cloud], 0.0)
            inside = narrow[cloud] * (1 - 0.6 * np.exp(-length / (1.5 * narrow[cloud])))
            scale = min(scale, inside + outside)
        length += spacing * scale / 2
        lengths.append(length)
    return np.array(lengths)


def rings(clouds: Clouds, spacing: float) -> tuple[Array, Array]:
    """Lengths that cover every cloud and move smoothly with them, and the span of each."""
    mean, along, across = (values.ravel() for values in clouds)
    centre, wide = np.abs(mean), np.maximum(along, across)
    narrow = np.minimum(along, across).clip(wide / 4)  # or a thin cloud would need endless rings
    steps = _half_steps(centre, narrow, wide, (centre + _REACH * wide).max(), spacing)
    spans = np.diff(steps[::2])
    spans[0] *= 11 / 12  # the midpoint rule's correction for a density that rises from 0
    return steps[1::2], spans


def _log_curves(believed: Clouds, shares: Array, lengths: Array) -> Array:
    """The log likelihood (length, bin) of a vector at each angle to the motion, topping at 0."""
    logs = log_mixture(believed, shares, np.outer(lengths, _COS), np.outer(lengths, _SIN))
    logs -= logs.max(axis=1, keepdims=True)
    return logs.take(_UNFOLD, axis=1)


@kernel
def _ring_weights(clouds: Clouds, parts: Array, lengths: Array, spans: Array) -> Array:
    """How often each stimulus's mixture gives a vector in each cell, as (ring, stimulus, bin)."""
    stimuli, components = parts.shape
    weights, totals = np.empty((len(lengths), stimuli, BINS)), np.zeros(stimuli)
    half = np.empty(len(_COS))
    for ring, length in enumerate(lengths):
        for stimulus in range(stimuli):
            half[:] = 0
            for component in range(components):
                mean = clouds.mean[stimulus, component]
                per_along = 1 / clouds.along[stimulus, component]
                per_across = 1 / clouds.across[stimulus, component]
                height = parts[stimulus, component] * per_along * per_across * length * spans[ring]
                if height == 0:
                    continue
                for place in range(len(half)):
                    along = (length * _COS[place] - mean) * per_along
                    across = length * _SIN[place] * per_across
                    depth = (along**2 + across**2) / 2
                    if depth < _LOG_UNDERFLOW:
                        half[place] += height * np.exp(-depth)
            for place in range(BINS):
                weights[ring, stimulus, place] = half[_UNFOLD[place]]
            totals[stimulus] += 2 * half.sum() - half[0] - half[-1]
    for ring in range(len(lengths)):
        for stimulus in range(stimuli):
            scale = 1 / totals[stimulus]
            for place in range(BINS):
                weights[ring, stimulus, place] *= scale
    return weights


def _direction_masses(clouds: Clouds, parts: Array) -> Array:
    """The distribution (stimulus, bin) of the vector's direction: a mixture of projected normals.

    Measure the plane in a cloud's standard deviations. If the cloud's centre is then m from the
    origin, t along a direction's ray and s to the side of it, the density of that direction is
    proportional to exp(−s²/2)·(φ(t) + t·Φ(t)), for the normal density φ and its integral Φ.
    """
    mean, along, across = (values[..., None] for values in clouds)
    x, y, m = _COS / along, _SIN / across, mean / along
    stretch = np.hypot(x, y)
    t, s = m * x / stretch, m * y / stretch
    # φ(t) + t·Φ(t) = max(t, 0) + φ(t)·(1 − |t|·Φ(−|t|)/φ(t)). That last ratio comes from erfcx, so
    # that the far side of the circle keeps its precision.
    remainder = 1 - np.abs(t) * np.sqrt(np.pi / 2) * erfcx(np.abs(t) / np.sqrt(2))
    densities = np.sqrt(2 * np.pi) * np.maximum(t, 0) * np.exp(-(s**2) / 2)
    densities += np.exp(-(m**2) / 2) * np.maximum(remainder, 0)
    masses = (densities / stretch**2).take(_UNFOLD, axis=-1)
    masses *= parts[..., None] / masses.sum(axis=-1, keepdims=True)
    return masses.sum(axis=1)


def ring_curves(
    believed: Clouds,
    shares: Array,
    spacing: float,
    actual: tuple[Clouds, Array] | None = None,
    shown: tuple[Array, float] | None = None,
) -> Curves:
    """The curves L(θ) = Σ share·p(v | θ, stimulus), and how often each stimulus gives each.

    Args:
        believed: The cloud that the observer takes each stimulus to give.
        shares: How often the observer expects each stimulus, which may be never.
        spacing: Standard deviations from one ring to the next, such as `FINE`.
        actual: Where the vectors really come from, if not from the believed clouds: a mixture for
            each stimulus, as clouds (stimulus, component) and their shares.
        shown: Each trial's own vector, as a complex number measured from its direction of motion,
            and the standard deviation of the noise that is added to it. A query's stimulus is then
            the trial, though `kappas` are still for the stimuli.
    """
    is_expected = shares > 0
    expected = Clouds(*(values[is_expected] for values in believed))
    is_round = (expected.along == expected.across).all()
    if is_round and not expected.mean.any():
        return FlatCurves(len(shares))
    log_curves_at = partial(_log_curves, expected, shares[is_expected])
    if actual is None:
        clouds, parts = _as_rows(believed, np.ones((len(shares), 1)))
    else:
        clouds, parts = _as_rows(*actual)

    def build() -> Rings:
        lengths, spans = rings(clouds, spacing)
        limits.RING_VALUES.check(len(lengths) * parts.size)
        return Rings(log_curves_at(lengths), _ring_weights(clouds, parts, lengths, spans))

    peaks = None
    if is_round and (expected.mean >= 0).all():  # each curve peaks at the vector's own direction
        peaks = partial(_direction_masses, clouds, parts)
    curves = RingCurves(build, peaks, coarse=spacing == ROUGH)
    if shown is None:
        return curves
    vectors, spread = shown
    usual_lengths = np.abs(expected.mean) + _BODY * np.maximum(expected.along, expected.across)
    return ShownCurves(curves, log_curves_at, usual_lengths.max(), vectors, float(spread))
