"""Cubic interpolation between evenly spaced nodes."""

import numpy as np

from motionsim.circular import Array


def cubic_weights(offset: float | Array) -> Array:
    """The weights of four nodes, at `offset` nodes past the first."""
    a, b, c, d = offset, offset - 1, offset - 2, offset - 3
    return np.array([-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6])


def stencil(position: float, nodes: int) -> tuple[int, Array]:
    """The first of four nodes around `position` (counted in nodes), and their weights."""
    first = min(max(int(position) - 1, 0), nodes - 4)
    return first, cubic_weights(position - first)
