"""Choices that turn on a fraction of a degree, which bins of 1° would blur."""

from collections.abc import Mapping

import numpy as np

from likelihoods.interpolation import interpolate
from motionsim.circular import BINS, COS, Array
from observers.model.conditions import distinct
from observers.model.design import Part
from observers.model.landing import AT_HIGH, AT_LOW, Landing, Target
from observers.model.percepts import Percepts, Rows
from observers.model.stage import Stage
from observers.pipeline.arcs import Arcs
from observers.pipeline.modifiers import Values
from observers.pipeline.priors import log_priors
from observers.pipeline.responses import Response
from observers.pipeline.slopes import Sloped, Slopes, differenced
from observers.pipeline.structure import Structure

_BROAD, _NARROW = 8.0, 4.0  # standard deviations of the evidence in bins; see `ThroughPrior`
_EDGE_STEP = 1e-3  # bins, over which an edge's effect on its crossing is measured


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


class ThroughPrior:
    """Reads a posterior's mode or mean for choices, when the evidence is narrow.

    The posterior then has one narrow peak. That lies on an edge between options when the pull of
    the evidence, κ·sin(evidence − edge), cancels the slope of the log prior there. So each edge has
    a crossing among the directions of the evidence, and the chance of an option is that of the
    likelihood's peak landing between two crossings. Broader evidence is read from the bins.
    """

    def __init__(
        self, structure: Structure, part: Part, percepts: Percepts, binned: Landing, near: Array
    ) -> None:
        """`near` is 1 for the cases whose direction is near an edge, and otherwise 0."""
        self._binned, self._near, self._errors = binned, near, percepts.errors()
        self._fine = FineLanding(self._errors, structure.response, part.situation.direction)
        self._shapes, self._period = structure.at("shape"), part.situation.period
        self._strengths = percepts.strengths
        means = part.situation.prior_mean.astype(int)
        examples, self._prior = distinct(self._strengths.moment_of_case, means)
        self._means, self._moments = means[examples], self._strengths.moment_of_case[examples]
        of_prior = [*self._strengths.at_moments.parameters, *structure.parameters_at("shape")]
        self._slopes = Stage(of_prior, self._log_prior_slopes)
        self._kappas = Stage(self._errors.masses.parameters, self._peak_kappas)

    def _log_prior_slopes(self, values: Values) -> Array:
        """Per radian, as (prior, bin)."""
        kappas = self._strengths.at_moments(values)[self._moments]
        logs = log_priors(self._means, kappas, self._shapes, values, self._period)
        return (np.roll(logs, -1, axis=1) - np.roll(logs, 1, axis=1)) / (2 * np.sin(np.radians(1)))

    def _peak_kappas(self, values: Values) -> Array:
        """For each row of errors, the κ of the von Mises that falls as fast from its top."""
        logs = np.log(np.maximum(self._errors.masses(values)[:, [-1, 0, 1]], 1e-300))
        return (logs[:, 1] - (logs[:, 0] + logs[:, 2]) / 2).clip(1e-12) / (1 - COS[1])

    def _crossing(self, edge: Array, slopes: Array, kappa: Array) -> Array:
        share, below = np.modf(edge % BINS)
        around = (slopes[self._prior, (below.astype(int) + step) % BINS] for step in (0, 1))
        slope = (1 - share) * next(around) + share * next(around)
        return edge - np.degrees(np.arcsin((slope / kappa).clip(-1, 1)))

    def chance(self, values: Mapping[str, Sloped], target: Target) -> Sloped:
        layout = self._errors.layout
        kappa = self._kappas.with_slopes(values)[layout.rows]
        if (weights := layout.weights(values)) is not None:
            kappa *= weights
        kappa = differenced(lambda terms: terms.sum(axis=0).clip(1e-12), kappa)
        narrow = differenced(_how_narrow, kappa) * self._near
        binned = self._binned.chance(values, target)
        if not narrow.value.any():
            return binned

        slopes, ends = self._slopes.with_slopes(values), (target.low, target.high)
        low, high = (differenced(self._crossing, Sloped(end), slopes, kappa) for end in ends)
        fine = self._fine.chance(
            values, target._replace(low=low.value, high=high.value, moving=True)
        )
        at_low, at_high = fine.slopes.pop(AT_LOW), fine.slopes.pop(AT_HIGH)
        fine += Sloped(0.0, high.slopes) * at_high + Sloped(0.0, low.slopes) * -at_low
        if target.moving:
            for key, end, crossing, density in zip(
                (AT_LOW, AT_HIGH), ends, (low, high), (at_low, at_high), strict=True
            ):
                moved = self._crossing(end + _EDGE_STEP, slopes.value, kappa.value)
                fine.slopes[key] = density * (moved - crossing.value) / _EDGE_STEP
        return narrow * fine + (1 - narrow) * binned


def _how_narrow(kappa: Array) -> Array:
    """From 0 for broad evidence to 1 for narrow, so that one reading gives way to the other."""
    return ((_BROAD - np.degrees(kappa**-0.5)) / (_BROAD - _NARROW)).clip(0, 1)
