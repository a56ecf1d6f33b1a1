"""Dots as images that are only as fine as the filters need."""

from collections.abc import Iterable, Iterator

import numpy as np

from motionsim._support import limits
from motionsim.circular import Array
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.kernels.occlusion import visible_points
from motionsim.filtering.kernels.spread import grid_side, spread
from motionsim.filtering.lattice import Lattice
from motionsim.filtering.spatial import passband
from motionsim.stimuli.dots import DotField, Dots
from motionsim.stimuli.drawing import frame_side, render

_MANY_CYCLES = 10  # across the aperture, from which aliasing averages out over positions


def dot_lattice(filters: FilterBank, field: DotField) -> Lattice:
    """Points on a spline grid where that is accurate, and otherwise drawn pixels."""
    band, extent = passband(filters), (field.aperture, field.aperture)
    layers = field.density * np.pi * field.size**2 / 4
    # A point stands for a partly covered dot, with an error that grows as overlap × detail².
    if field.overlap == "additive" or (layers <= 1 and layers * (band * field.size) ** 2 <= 0.1):
        band = passband(filters, field.size)
        averaged = filters.pooling == "full" and band * field.aperture > _MANY_CYCLES
        pitch = min(1 / ((2.4 if averaged else 3.2) * band), field.aperture / 4)
        side = grid_side(field.aperture, field.size, pitch)
        lattice = Lattice(side, side, pitch, extent, 4, field.size, field.contrast, rim=field.size)
    else:  # the shapes that overlapping dots make matter
        pitch = min(1 / (3.2 * band), field.aperture / 4, field.size / 3)
        side = frame_side(field, 1 / pitch)
        lattice = Lattice(side, side, pitch, extent, blur_order=1, rim=field.size)
    limits.FRAME_PIXELS.check(side * side)
    return lattice


def images_on(lattices: Iterable[Lattice], dots: Dots) -> Iterator[Array]:
    """For each lattice, the dots as (sample, frame, row, column)."""
    (samples, frames, count, _), field, points = dots.shape, dots.field, None
    for lattice in lattices:
        if lattice.dot_size is None:
            yield render(dots, 1 / lattice.pitch)
            continue
        planes, opaque = dots.planes.reshape(-1, 2, count), field.overlap == "opaque"
        points = points or visible_points(planes, field.aperture, field.size, opaque)
        yield spread(*points, lattice.rows, lattice.pitch).reshape(
            samples, frames, lattice.rows, -1
        )
