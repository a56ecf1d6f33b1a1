"""The chance that one read-out's percept, after any motor noise, lands on an arc."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from likelihoods.interpolation import interpolate
from motionsim.circular import BINS, Array
from observers.model.percepts import Rows
from observers.model.stage import Stage
from observers.pipeline.arcs import Arcs, place_arcs
from observers.pipeline.responses import Response, Spread
from observers.pipeline.slopes import Sloped, Slopes

AT_LOW, AT_HIGH = "density at low", "density at high"
"""A density at an arc's end is the slope of its chance for a move of that end. So it travels among
the slopes, under these keys, and is weighed and summed as they are."""


class Target(NamedTuple):
    """The arcs that percepts may land on."""

    low: Array
    high: Array
    """Their ends in bins, as (outcome, case)."""
    moving: bool
    """Whether the ends have slopes, so that the densities there are needed."""
    lapse: float
    """The least lapse rate. Motor noise is cut off where it is negligible beside that."""


class Landing:
    """Reads rows of percepts that have a bin for each degree."""

    bins = BINS

    def __init__(self, rows: Rows, response: Response) -> None:
        self.layout, self.percepts, self._response = rows.layout, rows.masses, response
        self._last: tuple[Array, Array, Arcs, Spread] | None = None

    def _starts(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Where each arc begins in its row, and its width, as (alternative, outcome, case)."""
        signs, turns = self.layout.signs[:, None], self.layout.turns[:, None]
        width = high - low
        starts = signs * ((low + high) / 2 - turns) + (1 - width) / 2
        return starts, width + np.zeros_like(starts)

    def _arcs(self, low: Array, high: Array, with_edge: bool) -> tuple[Arcs, Spread]:
        """Unless a modifier moves them, the arcs are the same at every step of a fit."""
        if self._last and not with_edge:
            last_low, last_high, arcs, spread = self._last
            if np.array_equal(low, last_low) and np.array_equal(high, last_high):
                return arcs, spread
        arcs = place_arcs(self.layout.rows, *self._starts(low, high), self.bins, with_edge)
        arcs, spread = self._response.spread_over(arcs, len(self.layout.stimuli))
        self._last = low, high, arcs, spread
        return arcs, spread

    def chance(self, values: Mapping[str, Sloped], target: Target) -> Sloped:
        """The chance of landing on each arc, as (outcome, case)."""
        arcs, spread = self._arcs(target.low, target.high, target.moving)
        spread_out = Stage(
            [*self.percepts.parameters, *self._response.parameters],
            lambda plain: spread(self.percepts(plain), plain, target.lapse),
            remembers=False,
        ).with_slopes(values)
        chance = spread_out.map(arcs.masses)
        if target.moving:
            chance.slopes |= self._densities(spread_out.value, arcs)
        if (weights := self.layout.weights(values)) is None:
            return chance[0]
        return (chance * weights[:, None]).map(lambda array: array.sum(axis=0))

    def _densities(self, flat: Array, arcs: Arcs) -> Slopes:
        first, last, upright = flat[arcs.first], flat[arcs.last], self.layout.signs[:, None] > 0
        return {AT_LOW: np.where(upright, first, last), AT_HIGH: np.where(upright, last, first)}


def _fine_edges() -> Array:
    """Edges of cells that are a fiftieth of a bin wide at 0, and grow to a whole bin."""
    edges = [0.0]
    while edges[-1] < BINS / 2:
        edges.append(edges[-1] + min(0.02 * (1 + edges[-1]), 1))
    half = np.array(edges) * (BINS / 2 / edges[-1])
    return np.concatenate([-half[:0:-1], half])


_EDGES = _fine_edges()
_WIDTHS, _CENTRES = np.diff(_EDGES), (_EDGES[1:] + _EDGES[:-1]) / 2
_AROUND = np.arange(-BINS // 2 - 2, BINS // 2 + 3)
_STENCIL = interpolate(_AROUND.astype(float), _CENTRES)


def _in_fine_cells(masses: Array) -> Array:
    """Densities that are sampled at whole bins, as masses in the fine cells.

    Their logarithms are interpolated. That is exact for a Gaussian, however narrow it is.
    """
    logs = np.log(np.maximum(masses, 1e-300))[:, _AROUND[_STENCIL.nodes] % BINS]
    between = np.einsum("rpc,pc->rc", logs, _STENCIL.weights)
    # Beside an abrupt fall, a cubic would rise above the two bins that it lies between.
    cells = np.exp(np.minimum(between, np.maximum(logs[:, 1], logs[:, 2]))) * _WIDTHS
    return cells / cells.sum(axis=1, keepdims=True)


class FineLanding(Landing):
    """Reads the likelihood's peak for choices, which can turn on a fraction of a degree.

    The rows are for motion at 0°, and so hold errors, in cells that are finest around no error.
    """

    bins = len(_WIDTHS)

    def __init__(self, rows: Rows, response: Response, direction: Array) -> None:
        refined = Stage(rows.masses.parameters, lambda values: _in_fine_cells(rows.masses(values)))
        super().__init__(Rows(rows.layout, refined), response)
        self._direction = (direction + rows.layout.turns)[:, None]

    def _in_cells(self, angle: Array) -> Array:
        """An angle's place among the cells, counting on around the circle."""
        turns, error = np.divmod(angle - self._direction + BINS / 2, BINS)
        return turns * self.bins + np.interp(error - BINS / 2, _EDGES, np.arange(len(_EDGES)))

    def _starts(self, low: Array, high: Array) -> tuple[Array, Array]:
        starts = self._in_cells(low)
        return starts, self._in_cells(high) - starts

    def _densities(self, flat: Array, arcs: Arcs) -> Slopes:
        at_low, at_high = (flat[end] / _WIDTHS[end % self.bins] for end in (arcs.first, arcs.last))
        return {AT_LOW: at_low, AT_HIGH: at_high}
