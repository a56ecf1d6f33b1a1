"""Dots as cubic B-splines on a coarse grid, which is all that the filters can see of them."""

import numpy as np
from numpy import float32, uint32, uint64

from motionsim._support.jit import inner_kernel, kernel
from motionsim._support.lanes import lane, load, store
from motionsim.circular import Array

_STREAMS = 4


@kernel
def _spline(offset: float32) -> tuple[float32, float32, float32, float32]:
    """Six times the spline's weights on the four nearest nodes."""
    rest = float32(1) - offset
    return (
        rest * rest * rest,
        float32(4) + offset * offset * (float32(3) * offset - float32(6)),
        float32(4) + rest * rest * (float32(3) * rest - float32(6)),
        offset * offset * offset,
    )


@inner_kernel
def _shares(
    x: Array, y: Array, weight: Array, count: int, pitch: float32, side: int, corner: Array,
    across: Array, down: Array,
) -> None:  # fmt: skip
    """Each dot's first node, and its four weights along each axis."""
    centre, per_degree = float32((side - 1) / 2 - 1), float32(1) / pitch
    for dot in range(count):
        column, row = centre + x[dot] * per_degree, centre - y[dot] * per_degree
        left, top = np.floor(column), np.floor(row)
        corner[dot] = np.int32(top) * side + np.int32(left)
        at, scale = 4 * dot, weight[dot] * float32(1 / 36)
        a, b, c, d = _spline(column - left)
        across[at], across[at + 1], across[at + 2], across[at + 3] = a, b, c, d
        a, b, c, d = _spline(row - top)
        down[at], down[at + 1] = a * scale, b * scale
        down[at + 2], down[at + 3] = c * scale, d * scale


@inner_kernel
def _deposit(grid: Array, side: int, corner: Array, across: Array, down: Array, count: int) -> None:
    # Neighbours in x share nodes, and would wait for each other's stores. Take turns.
    share = -(-count // _STREAMS)
    for step in range(share):
        for stream in range(_STREAMS):
            dot = step + stream * share
            at, row = np.int64(corner[uint64(dot)]), load(across, 4 * dot, 4)
            column = load(down, 4 * dot, 4)
            a = load(grid, at, 4) + row * lane(column, 0)
            b = load(grid, at + side, 4) + row * lane(column, 1)
            c = load(grid, at + 2 * side, 4) + row * lane(column, 2)
            d = load(grid, at + 3 * side, 4) + row * lane(column, 3)
            for node, sums in enumerate((a, b, c, d)):
                store(grid, at + node * side, sums)


@inner_kernel
def _spread(
    points: Array, counts: Array, pitch: float32, side: int, corner: Array, shares: Array,
    grids: Array,
) -> None:  # fmt: skip
    across, down = shares[0], shares[1]
    for frame in range(len(points)):
        x, y, weight, count = points[frame, 0], points[frame, 1], points[frame, 2], counts[frame]
        _shares(x, y, weight, count, pitch, side, corner, across, down)
        for at in range(4 * count, 4 * (count + _STREAMS)):  # the last turn may run over
            down[at] = 0
        for at in range(side * side):
            grids[frame, at] = 0
        _deposit(grids[frame], side, corner, across, down, count)


def grid_side(aperture: float, size: float, pitch: float) -> int:
    """Nodes across a grid that holds every dot's spline."""
    return int((aperture * (1 + 1e-5) + size) / pitch) + 4


def spread(points: Array, counts: Array, side: int, pitch: float) -> Array:
    """`visible_points` as counts on a grid (frame, row, column) of `pitch` degrees."""
    grids, room = np.empty((len(points), side * side), float32), points.shape[2] + _STREAMS
    work = np.zeros(room, uint32), np.zeros((2, 4 * room), float32)
    _spread(points, counts, float32(pitch), side, *work, grids)
    return grids.reshape(-1, side, side)
