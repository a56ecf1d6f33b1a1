"""Cubic interpolation between evenly spaced nodes."""

import numpy as np

from motionsim.circular import Array


def stencil(position: float, nodes: int) -> tuple[int, Array]:
    """The first of four nodes around `position` (counted in nodes), and their weights."""
    first = min(max(int(position) - 1, 0), nodes - 4)
    a = position - first
    b, c, d = a - 1, a - 2, a - 3
    return first, np.array([-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6])
