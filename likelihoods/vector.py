"""Evidence that is a vector, whose length says how far its direction can be trusted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likelihoods.curves import Curves, FlatCurves, RingCurves
from likelihoods.evidence import Evidence, Source, Stimulus, add_source
from likelihoods.parameter import Parameter
from motionsim._support import limits
from motionsim._support.jit import kernel
from motionsim.circular import BINS, COS, DEGREES, SIN, Array

FINE, NEAR, ROUGH = 0.07, 0.2, 0.35
"""Standard deviations from one ring to the next, for results, the last climb, and searches."""
_SUMMED = 0.4  # enough for any result that only sums over the rings
_REACH = 5.0  # standard deviations beyond which a cloud needs no ring
_HALF = slice(BINS // 2 + 1)
_UNFOLD = np.minimum(DEGREES, BINS - DEGREES)


class Clouds(NamedTuple):
    """Gaussians for the vector when the motion is at 0°. The arrays have one shape."""

    mean: Array
    """Along the motion."""
    along: Array
    across: Array
    """Standard deviations."""

    def log_densities(self, x: Array, y: Array) -> Array:
        """Up to a constant, with the clouds' axes first and then the points'."""
        mean, along, across = (each.reshape(*each.shape, *[1] * x.ndim) for each in self)
        return -0.5 * (((x - mean) / along) ** 2 + (y / across) ** 2) - np.log(along * across)


def log_mixture(clouds: Clouds, shares: Array, x: Array, y: Array) -> Array:
    """The log density of the points, in a mixture over the clouds' last axis."""
    with np.errstate(divide="ignore"):
        logs = clouds.log_densities(x, y) + np.log(shares).reshape(*shares.shape, *[1] * x.ndim)
    top = logs.max(axis=shares.ndim - 1, keepdims=True)
    return np.log(np.exp(logs - top).sum(axis=shares.ndim - 1)) + top.squeeze(shares.ndim - 1)


@kernel
def _steps(centre: Array, narrow: Array, wide: Array, end: float, spacing: float) -> Array:
    """The rings' lengths, with the edges between them, from 0 outward."""
    length, found = 0.0, [0.0]
    while length < end or len(found) % 2 == 0:
        # Steps are shortest inside a narrow cloud, and near 0, where the prior is soon outweighed.
        scale = np.inf
        for at in range(len(centre)):
            outside = max(abs(length - centre[at]) - (_REACH - 1) * wide[at], 0.0)
            inside = narrow[at] * (1 - 0.6 * np.exp(-length / (1.5 * narrow[at])))
            scale = min(scale, inside + outside)
        length += spacing * scale / 2
        found.append(length)
    return np.array(found)


def rings(clouds: Clouds, spacing: float) -> tuple[Array, Array]:
    """Lengths that cover every cloud and move smoothly with them, and the span of each."""
    mean, along, across = (each.ravel() for each in clouds)
    centre, wide = np.abs(mean), np.maximum(along, across)
    narrow, end = np.minimum(along, across).clip(wide / 4), (centre + _REACH * wide).max()
    steps = _steps(centre, narrow, wide, end, spacing)
    spans = np.diff(steps[::2])
    spans[0] *= 11 / 12  # the midpoint rule's correction for a density that rises from 0
    return steps[1::2], spans


def ring_curves(
    believed: Clouds,
    shares: Array,
    spacing: float,
    actual: tuple[Clouds, Array] | None = None,
) -> Curves:
    """L(θ) = Σ share·p(v | θ, stimulus), for a cloud for each stimulus.

    The vector itself comes from the same clouds, or from `actual`: a mixture for each stimulus,
    as clouds (stimulus, component) and their shares.
    """
    if not believed.mean[shares > 0].any() and (believed.along == believed.across).all():
        return FlatCurves(len(shares))
    clouds, parts = actual or (
        Clouds(*(each[:, None] for each in believed)),
        np.ones((len(shares), 1)),
    )
    lengths, spans = rings(clouds, spacing)
    limits.RING_VALUES.check(len(lengths) * clouds.mean.size)
    x, y = np.outer(lengths, COS[_HALF]), np.outer(lengths, SIN[_HALF])
    log_curves = log_mixture(believed, shares, x, y)
    log_curves -= log_curves.max(axis=1, keepdims=True)
    weights = np.exp(log_mixture(clouds, parts, x, y) + np.log(lengths * spans)[:, None])[
        ..., _UNFOLD
    ]
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    return RingCurves(
        log_curves.take(_UNFOLD, axis=1),
        np.ascontiguousarray(weights.swapaxes(0, 1)),
        spacing == ROUGH,
    )


class RingEvidence(Evidence):
    """Its cost and its error both follow from the spacing of the rings."""

    spacing, settled = FINE, False

    def for_sums(self) -> Evidence:
        return self.with_(spacing=_SUMMED, settled=True)

    def near(self) -> Evidence:
        return self if self.settled else self.with_(spacing=NEAR)

    def rough(self) -> Evidence | None:
        return None if self.settled else self.with_(spacing=ROUGH)


class VectorEvidence(RingEvidence):
    """The projected normal: unit noise around a vector of length `sensitivity`."""

    def curves(self, stimuli: Sequence[Stimulus], shares: Array, **values: Any) -> Curves:
        unit = np.ones(len(stimuli))
        return ring_curves(Clouds(values["sensitivity"] * unit, unit, unit), shares, self.spacing)


_SENSITIVITY = Parameter(
    "sensitivity", (1, 6), (0, 100), per="stimulus", unit="standard deviations"
)
add_source(Source("vector", VectorEvidence, (_SENSITIVITY,), coupled=True))
