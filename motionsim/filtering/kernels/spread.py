"""Dots as cubic B-splines on a coarse grid, which is all that the filters can see of them."""

import numpy as np
from numpy import float32, uint32, uint64

from motionsim._support.jit import add_four, inner_kernel, kernel
from motionsim.circular import Array
from motionsim.filtering.kernels.occlusion import PADDING, occlude, probe_tables, sort_by_x

_STREAMS = 3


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
def _deposit(
    grid: Array, side: int, corner: Array, across: Array, down: Array, dot: uint64
) -> None:
    start, at = np.int64(corner[dot]), uint64(4) * dot
    for node in range(4):
        add_four(grid, start + node * side, across, np.int64(at), down[at + uint64(node)])


@kernel
def _spread(
    planes: Array, radius: float32, size: float32, pitch: float32, opaque: bool, masks: Array,
    moments: Array, grids: Array,
) -> None:  # fmt: skip
    dots, side = planes.shape[2], grids.shape[1]
    points = np.full((3, 2 * dots + PADDING), 1e9, float32)
    x, y, weight = points[0], points[1], points[2]
    work = np.empty((3, dots + PADDING), uint32)
    corner = work[0]
    covered, left_over = np.zeros(dots, uint64), np.empty(4, float32)
    across, down = np.empty(4 * dots, float32), np.empty(4 * dots, float32)
    starts = np.empty(dots // 2 + 4, uint32)
    reach = size + (radius + radius) / float32(starts.size - 3)  # a strip is not sorted inside
    for frame in range(len(planes)):
        count = sort_by_x(planes[frame, 0], planes[frame, 1], radius, starts, corner, x, y)
        weight[:dots] = 1
        if opaque:
            occlude(x, y, weight, count, size, reach, masks, moments, work, covered, left_over)
        _shares(x, y, weight, count, pitch, side, corner, across, down)
        grid = grids[frame].ravel()
        grid[:] = 0
        # Neighbours in x share nodes, and would wait for each other's stores. Take turns.
        share = count // _STREAMS
        for step in range(share):
            for stream in range(_STREAMS):
                _deposit(grid, side, corner, across, down, uint64(stream * share + step))
        for dot in range(share * _STREAMS, count):
            _deposit(grid, side, corner, across, down, uint64(dot))


def grid_side(aperture: float, size: float, pitch: float) -> int:
    """Nodes across a grid that holds every dot's spline."""
    return int((aperture * (1 + 1e-5) + size) / pitch) + 4


def spread(planes: Array, aperture: float, size: float, pitch: float, opaque: bool) -> Array:
    """Dots (..., xy, dot) as counts on a grid (..., row, column) of `pitch` degrees."""
    side = grid_side(aperture, size, pitch)
    frames = planes.reshape(-1, *planes.shape[-2:])
    grids = np.empty((len(frames), side, side), float32)
    lengths = float32(aperture / 2), float32(size), float32(pitch)
    _spread(frames, *lengths, opaque, *probe_tables(), grids)
    return grids.reshape(*planes.shape[:-2], side, side)
