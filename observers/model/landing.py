"""The chance that one read-out's percept, after any motor noise, lands on an arc."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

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
