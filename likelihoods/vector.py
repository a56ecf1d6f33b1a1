"""Evidence that is a vector, whose length says how far its direction can be trusted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from likelihoods.curves import Curves, FlatCurves, ShiftedCurves
from likelihoods.evidence import Evidence, Source, Stimulus, add_source
from likelihoods.parameter import Parameter
from motionsim.circular import BINS, COS, DEGREES, SIN, Array

FINE, ROUGH = leggauss(8), leggauss(3)
"""Rings in each band of lengths, for results and for searches."""
_BAND, _REACH = 3.0, 5.5  # standard deviations in a band, and those beyond which none is needed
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


def rings(clouds: Clouds, quadrature: tuple[Array, Array]) -> tuple[Array, Array]:
    """Lengths that cover every cloud, and the span that each stands for.

    Bands are narrow where a narrow cloud lies, and their edges move smoothly with the clouds.
    """
    centre, wide = np.abs(clouds.mean).ravel(), np.maximum(clouds.along, clouds.across).ravel()
    narrow, start, bands = np.minimum(clouds.along, clouds.across).ravel(), 0.0, []
    narrow = np.maximum(narrow, wide / 4)
    inner, outer = centre - _REACH * wide, centre + _REACH * wide
    while start < outer.max():
        width = np.maximum(_BAND * narrow, np.maximum(inner - start, 20 * (start - outer))).min()
        if ((inner < start + 0.999 * width) & (start < outer)).any():
            bands.append((start + width / 2, width / 2))
        start += width
    middle, half = np.array(bands).T[..., None]
    return (middle + half * quadrature[0]).ravel(), (half * quadrature[1]).ravel()


def ring_curves(
    believed: Clouds,
    shares: Array,
    quadrature: tuple[Array, Array],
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
    lengths, spans = rings(clouds, quadrature)
    x, y = np.outer(lengths, COS[_HALF]), np.outer(lengths, SIN[_HALF])
    log_curves = log_mixture(believed, shares, x, y)
    log_curves -= log_curves.max(axis=1, keepdims=True)
    weights = np.exp(log_mixture(clouds, parts, x, y) + np.log(lengths * spans)[:, None])[
        ..., _UNFOLD
    ]
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    return ShiftedCurves(log_curves[:, _UNFOLD], np.ascontiguousarray(weights.swapaxes(0, 1)))


class VectorEvidence(Evidence):
    """The projected normal: unit noise around a vector of length `sensitivity`."""

    def __init__(self, banks: Any = None, quadrature: tuple[Array, Array] = FINE) -> None:
        self._quadrature = quadrature

    def rough(self) -> Evidence:
        return VectorEvidence(quadrature=ROUGH)

    def curves(self, stimuli: Sequence[Stimulus], shares: Array, **values: Any) -> Curves:
        unit = np.ones(len(stimuli))
        return ring_curves(
            Clouds(values["sensitivity"] * unit, unit, unit), shares, self._quadrature
        )


_SENSITIVITY = Parameter(
    "sensitivity", (1, 6), (0, 100), per="stimulus", unit="standard deviations"
)
add_source(Source("vector", VectorEvidence, (_SENSITIVITY,), coupled=True))
