"""The one interpolator, for ladders of stimuli, for tables, and between bins."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motionsim.circular import Array


class Stencil(NamedTuple):
    """For each wanted value, the nodes that stand for it and their weights, as (point, value)."""

    nodes: Array
    weights: Array


def interpolate(nodes: Array, wanted: ArrayLike, points: int = 4) -> Stencil:
    """Lagrange interpolation from the few nodes around each wanted value.

    Args:
        nodes: Increasing positions, on a scale along which the function is smooth.
        wanted: Positions on that scale. Those beyond the nodes are extrapolated.
        points: How many nodes to use: 2 is linear, and 4 is cubic. With fewer, all are used.
    """
    wanted, points = np.atleast_1d(np.asarray(wanted, float)), min(points, len(nodes))
    first = np.searchsorted(nodes, wanted) - points // 2
    around = np.maximum(np.minimum(first, len(nodes) - points), 0) + np.arange(points)[:, None]
    places, diagonal = nodes[around], np.arange(points)
    gaps = places[:, None] - places
    gaps[diagonal, diagonal] = 1
    factors = (wanted - places) / gaps
    factors[diagonal, diagonal] = 1
    return Stencil(around, factors.prod(axis=1))
