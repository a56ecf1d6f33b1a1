"""Cubic interpolation between evenly spaced nodes."""

import numpy as np

from motionsim.circular import Array


def cubic_weights(offset: float | Array) -> Array:
    """The weights of four nodes, at `offset` nodes past the first."""
    a, b, c, d = offset, offset - 1, offset - 2, offset - 3
    return np.array([-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6])


def stencil(position: float | Array, nodes: int) -> tuple[Array, Array]:
    """The first of four nodes around `position` (counted in nodes), and their weights."""
    first = np.maximum(np.minimum(np.asarray(position).astype(int) - 1, nodes - 4), 0)
    return first, cubic_weights(position - first)
